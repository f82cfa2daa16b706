//! `falx-algorithms`, against plain loops on the host.

use falx::prelude::*;
use falx::{bf16, f16};
use falx_algorithms::{self as algorithms, Element, Key, Operator, Sum, function};

use crate::compare::{refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(sorts_are_stable),
    case!(a_sort_by_some_bits_ignores_the_others),
    case!(floats_sort_in_their_total_order),
    case!(scans_match_a_loop),
    case!(operands_keep_their_order),
    case!(float_sums_repeat_to_the_bit),
    case!(reductions_find_sums_and_extremes),
    case!(select_keeps_the_order),
    case!(histograms_count_each_bin),
    case!(map_and_zip_call_a_device_function),
    case!(matrices_are_transposed_and_multiplied),
    case!(a_product_of_halves_sums_in_f32),
    case!(sums_and_scans_of_halves_round_once),
    case!(philox_gives_its_published_vectors),
    case!(wrong_lengths_are_refused),
    // In the group that slow tools skip.
    Case::new("large::algorithms_take_lengths_past_four_billion", past_four_billion).alone(),
];

/// Nothing, one, a ragged tile and several tiles; on a real GPU, also enough for several levels and long look-backs.
fn lengths(on: &Target) -> impl Iterator<Item = usize> {
    // Tiles are shorter on a software driver.
    [0, 1, 1000, if on.info().software { 8_193 } else { 24_577 }]
        .into_iter()
        .chain(on.is_thorough().then_some(5_000_011))
}

pub(super) fn noise(len: usize) -> Vec<u32> {
    crate::compare::noise(8).take(len).map(|word| word as u32).collect()
}

/// The `len` elements that `fill` writes.
pub(super) fn output<T: Element>(
    on: &Target,
    len: usize,
    fill: impl FnOnce(&mut Buffer<T>) -> falx::Result<Event>,
) -> Result<Vec<T>> {
    let mut out = on.queue.filled(falx::bytemuck::pod_read_unaligned(&vec![0xa5; size_of::<T>()]), len)?;
    fill(&mut out)?.wait()?;
    Ok(out.to_vec()?)
}

fn running<T: Copy>(values: &[T], identity: T, combine: impl Fn(T, T) -> T) -> Vec<T> {
    let totals = values.iter().scan(identity, |total, &value| {
        *total = combine(*total, value);
        Some(*total)
    });
    [identity].into_iter().chain(totals).collect()
}

fn sorts_are_stable(on: &Target) -> Result {
    for len in lengths(on) {
        let host: Vec<_> = noise(len).into_iter().map(|bits| bits as i16 | 0x0f0).collect();
        let mut order: Vec<_> = (0..len as u32).collect();
        let mut keys = on.queue.upload(&host)?;
        let mut values = on.queue.upload(&order)?;
        algorithms::sort_pairs(&mut keys, &mut values)?.wait()?;
        order.sort_by_key(|&at| host[at as usize]);
        same(format_args!("{len} values"), &values.to_vec()?, &order);
        same(
            format_args!("{len} keys"),
            &keys.to_vec()?,
            &order.iter().map(|&at| host[at as usize]).collect::<Vec<_>>(),
        );
    }
    Ok(())
}

fn a_sort_by_some_bits_ignores_the_others(on: &Target) -> Result {
    let host: Vec<_> = noise(lengths(on).last().unwrap_or_default()).into_iter().map(|bits| bits as i16).collect();
    for bits in [5..5, 3..4, 2..13, 9..16] {
        let mut order: Vec<_> = (0..host.len() as u32).collect();
        let mut keys = on.queue.upload(&host)?;
        let mut values = on.queue.upload(&order)?;
        algorithms::sort_pairs_by_bits(&mut keys, &mut values, bits.clone())?.wait()?;
        order.sort_by_key(|&at| (host[at as usize].rank() % (1 << bits.end)) >> bits.start);
        same(format_args!("values by {bits:?}"), &values.to_vec()?, &order);
        same("keys", &keys.to_vec()?, &order.iter().map(|&at| host[at as usize]).collect::<Vec<_>>());
    }
    refused(
        algorithms::sort_by_bits(&mut on.queue.upload(&host)?, 8..=16),
        ErrorKind::InvalidArgument,
        &["8..17", "0..16"],
    );
    Ok(())
}

fn floats_sort_in_their_total_order(on: &Target) -> Result {
    let special = [f32::NAN, 0.0, f32::NEG_INFINITY, -0.0, -f32::NAN, f32::INFINITY, f32::MIN_POSITIVE];
    let ordinary = noise(lengths(on).last().unwrap_or_default() / 2).into_iter().map(|bits| bits as i32 as f32 / 7.0);
    let mut host: Vec<_> = ordinary.chain(special).collect();
    let mut keys = on.queue.upload(&host)?;
    // The ends stay as they are.
    let inner = 1..host.len() - 1;
    algorithms::sort(&mut keys.slice_mut(inner.clone()))?;
    host[inner].sort_by(f32::total_cmp);
    same("keys", &keys.cast::<u32>()?.to_vec()?, falx::bytemuck::cast_slice(&host));
    assert!(
        [f64::MIN, -1.0, -0.0, 0.0, 2.0].map(Key::rank).is_sorted() && [i64::MIN, -1, 0, 9].map(Key::rank).is_sorted()
    );
    Ok(())
}

fn scans_match_a_loop(on: &Target) -> Result {
    for len in lengths(on) {
        let mut input = on.queue.upload(&noise(len))?;
        let sums = running(&noise(len), 0, u32::wrapping_add);
        same("inclusive", &output(on, len, |out| algorithms::inclusive_scan(Sum, &input, out))?, &sums[1..]);
        same("exclusive", &output(on, len, |out| algorithms::exclusive_scan(Sum, &input, out))?, &sums[..len]);
        algorithms::inclusive_scan_in_place(Sum, &mut input)?;
        same("inclusive in place", &input.to_vec()?, &sums[1..]);
        input.write(&noise(len))?;
        algorithms::exclusive_scan_in_place(Sum, &mut input)?;
        same("exclusive in place", &input.to_vec()?, &sums[..len]);
    }
    Ok(())
}

/// Composes maps `x -> a * x + b` modulo 2^31, which do not commute.
#[derive(Clone, Copy, DeviceType)]
pub(super) struct Compose;

#[device]
impl Operator<[u32; 2]> for Compose {
    const ENCODES: bool = true;

    fn identity(self) -> [u32; 2] {
        [1, 0]
    }

    fn combine(self, [a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
        [a.wrapping_mul(c) % (1 << 31), b.wrapping_mul(c).wrapping_add(d) % (1 << 31)]
    }

    fn encode(self, [a, b]: [u32; 2]) -> u64 {
        (a as u64) << 31 | b as u64
    }

    fn decode(self, encoded: u64) -> [u32; 2] {
        [(encoded >> 31) as u32, encoded as u32 % (1 << 31)]
    }
}

fn operands_keep_their_order(on: &Target) -> Result {
    for len in lengths(on) {
        let maps: Vec<_> = noise(len).into_iter().map(|bits| [bits >> 1 | 1, bits >> 7]).collect();
        let input = on.queue.upload(&maps)?;
        let expected = running(&maps, [1, 0], |a, b| Compose.combine(a, b));
        same("scan", &output(on, len, |out| algorithms::inclusive_scan(Compose, &input, out))?, &expected[1..]);
        same("reduction", &output(on, 1, |out| algorithms::reduce(Compose, &input, out))?, &expected[len..]);
    }
    Ok(())
}

fn float_sums_repeat_to_the_bit(on: &Target) -> Result {
    let host: Vec<_> =
        noise(lengths(on).last().unwrap_or_default()).into_iter().map(|bits| bits as f32 * 1e-9).collect();
    let input = on.queue.upload(&host)?;
    let len = host.len();
    let sums = || -> Result<Vec<f32>> {
        let scanned = output(on, len, |out| algorithms::inclusive_scan(Sum, &input, out))?;
        Ok([scanned, output(on, 1, |out| algorithms::sum(&input, out))?].concat())
    };
    let first = sums()?;
    let mut exact = running(&host.iter().map(|&x| f64::from(x)).collect::<Vec<_>>(), 0.0, |a, b| a + b);
    exact.push(exact[len]);
    assert!(first.iter().zip(&exact[1..]).all(|(&sum, exact)| (f64::from(sum) - exact).abs() <= 1e-5 * exact));
    same("the second run", &sums()?, &first);
    Ok(())
}

fn reductions_find_sums_and_extremes(on: &Target) -> Result {
    for len in lengths(on) {
        // Few enough distinct values that each extreme is repeated.
        let host: Vec<_> = noise(len).into_iter().map(|bits| bits as i32 >> 24).collect();
        let input = on.queue.upload(&host)?;
        let least = host.iter().min();
        let greatest = host.iter().max();
        let first = |extreme| [host.iter().position(|x| Some(x) == extreme).unwrap_or(usize::MAX)];
        assert_eq!(output(on, 1, |out| algorithms::sum(&input, out))?, [host.iter().sum::<i32>()]);
        assert_eq!(output(on, 1, |out| algorithms::min(&input, out))?, [*least.unwrap_or(&i32::MAX)]);
        assert_eq!(output(on, 1, |out| algorithms::max(&input, out))?, [*greatest.unwrap_or(&i32::MIN)]);
        assert_eq!(output(on, 1, |out| algorithms::arg_min(&input, out))?, first(least));
        assert_eq!(output(on, 1, |out| algorithms::arg_max(&input, out))?, first(greatest));
    }
    Ok(())
}

#[device]
fn is_small(x: u32) -> bool {
    x < u32::MAX / 3
}

fn select_keeps_the_order(on: &Target) -> Result {
    let keep = function!(is_small(u32) -> bool);
    let mut count = on.queue.zeros(1)?;
    for len in lengths(on) {
        let input = on.queue.upload(&noise(len))?;
        let mut kept = noise(len);
        kept.retain(|&x| is_small(x));
        for room in [len, kept.len() / 2] {
            let expected: Vec<_> = kept.iter().copied().chain(std::iter::repeat(0xa5a5_a5a5)).take(room).collect();
            same("kept", &output(on, room, |out| algorithms::select(keep, &input, out, &mut count))?, &expected);
            assert_eq!(count.to_vec()?, [kept.len()]);
        }
    }
    Ok(())
}

#[device]
fn bin_of(x: u32) -> usize {
    x as usize % 6000
}

fn histograms_count_each_bin(on: &Target) -> Result {
    let bin = function!(bin_of(u32) -> usize);
    for len in lengths(on).chain([140_000]) {
        let input = on.queue.upload(&noise(len))?;
        let mut expected = vec![0; 6000];
        noise(len).into_iter().for_each(|x| expected[bin_of(x)] += 1);
        for bins in [0, 300, 5000] {
            same("counts", &output(on, bins, |out| algorithms::histogram(bin, &input, out))?, &expected[..bins]);
        }
    }
    Ok(())
}

#[device]
fn halve(x: i32) -> f32 {
    x as f32 * 0.5
}

#[device]
fn share(total: i32, among: u8) -> i32 {
    total / among as i32
}

fn map_and_zip_call_a_device_function(on: &Target) -> Result {
    let totals = on.queue.upload(&[7, -9, 30])?;
    let share = function!(share(i32, u8) -> i32);
    assert_eq!(output(on, 3, |out| algorithms::map(function!(halve(i32) -> f32), &totals, out))?, [3.5, -4.5, 15.0]);
    assert_eq!(output(on, 3, |out| algorithms::zip(share, &totals, &on.queue.upload(&[2, 3, 4])?, out))?, [3, -3, 7]);
    let by_zero = algorithms::zip(share, &totals, &on.queue.upload(&[2, 0, 4])?, &mut on.queue.zeros(3)?)?;
    let error = by_zero.wait().unwrap_err();
    assert_eq!(error.fault().map(|fault| (fault.file(), fault.id())), Some((file!(), &[1][..])));
    Ok(())
}

fn matrices_are_transposed_and_multiplied(on: &Target) -> Result {
    for [m, k, n] in [[0, 3, 2], [2, 0, 3], [1, 1, 1], [131, 35, 150]] {
        // Small integers, whose sums are exact.
        let [a, b] = [m * k, k * n].map(|len| noise(len).into_iter().map(|x| (x % 9) as f32 - 4.0).collect::<Vec<_>>());
        let left = on.queue.upload(&a)?;
        let right = on.queue.upload(&b)?;
        let turned: Vec<_> = (0..m * k).map(|at| a[at % m * k + at / m]).collect();
        same("the transpose", &output(on, m * k, |out| algorithms::transpose([m, k], &left, out))?, &turned);
        let entry = |at: usize| (0..k).fold(0.0, |sum, inner| sum + a[at / n * k + inner] * b[inner * n + at % n]);
        let product = output(on, m * n, |out| algorithms::matmul([m, k, n], &left, &right, out))?;
        same("the product", &product, &(0..m * n).map(entry).collect::<Vec<_>>());
    }
    Ok(())
}

fn a_product_of_halves_sums_in_f32(on: &Target) -> Result {
    // In its own type, this sum stops at 256.
    let ones = on.queue.filled(bf16::ONE, 1024)?;
    assert_eq!(output(on, 1, |out| algorithms::matmul([1, 1024, 1], &ones, &ones, out))?, [bf16::from_f32(1024.0)]);
    // Both products are beyond the largest `f16`.
    let a = on.queue.upload(&[300.0, 300.0].map(f16::from_f32))?;
    let b = on.queue.upload(&[300.0, -299.0].map(f16::from_f32))?;
    assert_eq!(output(on, 1, |out| algorithms::matmul([1, 2, 1], &a, &b, out))?, [f16::from_f32(300.0)]);
    Ok(())
}

fn sums_and_scans_of_halves_round_once(on: &Target) -> Result {
    for len in lengths(on) {
        // Small integers, whose sums are exact in `f32`.
        let host: Vec<_> = noise(len).into_iter().map(|bits| (bits % 4) as f32).collect();
        let input = on.queue.upload(&host.iter().copied().map(bf16::from_f32).collect::<Vec<_>>())?;
        let sums: Vec<_> = running(&host, 0.0, |a, b| a + b).into_iter().map(bf16::from_f32).collect();
        same("inclusive", &output(on, len, |out| algorithms::inclusive_scan(Sum, &input, out))?, &sums[1..]);
        same("exclusive", &output(on, len, |out| algorithms::exclusive_scan(Sum, &input, out))?, &sums[..len]);
        same("sum", &output(on, 1, |out| algorithms::sum(&input, out))?, &sums[len..]);
    }
    // The partial sums are beyond the largest `f16`.
    let large = on.queue.upload(&[6e4, 6e4, -6e4, -6e4, 3.0].map(f16::from_f32))?;
    assert_eq!(output(on, 1, |out| algorithms::sum(&large, out))?, [f16::from_f32(3.0)]);
    Ok(())
}

fn philox_gives_its_published_vectors(on: &Target) -> Result {
    use algorithms::{philox, random};
    // The known answers of Random123 for philox4x32 with 10 rounds.
    let of_zeros = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
    assert_eq!(philox([!0; 4], [!0; 2]), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    let of_pi = philox([0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344], [0xa409_3822, 0x299f_31d0]);
    assert_eq!(of_pi, [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]);
    assert_eq!(output::<u32>(on, 4, |out| random(0, 0, out))?, of_zeros);
    assert_eq!(output::<u64>(on, 1, |out| random(0, 0, out))?, [0xe169_c58d_6627_e8d5]);

    let words = (0..251).flat_map(|block| philox([block, 0, 4, 3], [2, 1])).take(1001);
    let expected: Vec<_> = words.map(|word| (word >> 8) as f32 / 16_777_216.0).collect();
    same("floats", &output(on, 1001, |out| random(1 << 32 | 2, 3 << 32 | 4, out))?, &expected);
    Ok(())
}

fn wrong_lengths_are_refused(on: &Target) -> Result {
    let three = on.queue.upload(&[1u32, 2, 3])?;
    let mut two = on.queue.upload(&[9u32, 8])?;
    let refusals = [
        algorithms::sum(&three, &mut two),
        algorithms::inclusive_scan(Sum, &three, &mut two),
        algorithms::transpose([1, 3], &three, &mut two),
        algorithms::transpose([usize::MAX, 3], &three, &mut two),
    ];
    assert!(refusals.into_iter().all(|refusal| refusal.is_err_and(|error| error.kind() == ErrorKind::InvalidArgument)));
    assert_eq!(two.to_vec()?, [9, 8]);
    Ok(())
}

#[device]
fn widen(x: u8) -> usize {
    x as usize
}

#[device]
fn is_one(x: u8) -> bool {
    x == 1
}

/// Where that would take minutes, or the device has no buffer so large, it runs at a small length.
fn past_four_billion(on: &Target) -> Result {
    let fits = on.info().limits.allocation > 5 << 30 && on.info().memory > 24 << 30;
    let len = if on.is_thorough() && fits { (1 << 32) + 1000 } else { 1000 };
    let mut input = on.queue.filled(1u8, len)?;
    let mut out = on.queue.zeros::<u8>(len)?;
    let widen = function!(widen(u8) -> usize);
    input.slice_mut(len - 2..).write(&[0, 7])?;
    assert_eq!(output(on, 1, |out| algorithms::map_reduce(widen, Sum, &input, out))?, [len + 5]);
    assert_eq!(output(on, 1, |out| algorithms::arg_max(&input, out))?, [len - 1]);
    assert_eq!(output(on, 2, |out| algorithms::histogram(widen, &input, out))?, [1, len - 2]);
    assert_eq!(
        output(on, 1, |count| algorithms::select(function!(is_one(u8) -> bool), &input, &mut out, count))?,
        [len - 2]
    );
    assert_eq!(out.slice(len - 3..).to_vec()?, [1, 0, 0]);
    algorithms::inclusive_scan(Sum, &input, &mut out)?;
    assert_eq!(out.slice(len - 3..).to_vec()?, [230, 230, 237]);
    algorithms::sort(&mut input)?;
    assert_eq!([input.slice(..2).to_vec()?, input.slice(len - 2..).to_vec()?], [[0, 1], [1, 7]]);
    Ok(())
}
