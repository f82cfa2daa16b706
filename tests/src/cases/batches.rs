//! The algorithms that give many results at once, against plain loops on the host.

use falx::{ErrorKind, bf16};
use falx_algorithms::{self as algorithms, Operator, Sum};

use super::algorithms::{Compose, noise, output};
use crate::compare::{faulted, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(rows_and_columns_are_reduced_in_order),
    case!(segments_of_any_lengths_are_reduced_in_order),
    case!(arrays_of_halves_are_summed_in_f32),
    case!(searches_find_both_ends_of_equal_keys),
];

fn maps(len: usize) -> Vec<[u32; 2]> {
    noise(len).into_iter().map(|bits| [bits >> 1 | 1, bits >> 7]).collect()
}

fn composed(maps: impl Iterator<Item = [u32; 2]>) -> [u32; 2] {
    maps.fold([1, 0], |a, b| Compose.combine(a, b))
}

fn rows_and_columns_are_reduced_in_order(on: &Target) -> Result {
    let large = [[3, 1_000_003], [2050, 2050], [500_000, 9]].into_iter().filter(|_| on.is_thorough());
    for [rows, len] in [[0, 3], [300, 5], [2, 9001]].into_iter().chain(large) {
        let host = maps(rows * len);
        let input = on.queue.upload(&host)?;
        let matrix = input.shaped([rows, len])?;
        let by_row: Vec<_> = host.chunks(len).map(|row| composed(row.iter().copied())).collect();
        same("rows", &output(on, rows, |out| algorithms::reduce_rows(Compose, matrix, out))?, &by_row);
        let by_column: Vec<_> = (0..len).map(|at| composed(host.iter().copied().skip(at).step_by(len))).collect();
        same("columns", &output(on, len, |out| algorithms::reduce_rows(Compose, matrix.transpose(), out))?, &by_column);
    }
    // In its own type, this sum stops at 256.
    let mut ones = on.queue.filled(bf16::ONE, 2 * 12_288)?;
    let sums = output(on, 2, |out| algorithms::reduce_rows(Sum, ones.shaped([2, 12_288])?, out))?;
    assert_eq!(sums, [bf16::from_f32(12_288.0); 2]);
    let three = on.queue.zeros(3)?;
    refused(algorithms::reduce_rows(Sum, three.shaped([3, 1])?, &mut ones), ErrorKind::InvalidArgument, &["needs 3"]);
    Ok(())
}

fn segments_of_any_lengths_are_reduced_in_order(on: &Target) -> Result {
    let short = |count: usize, most: u32| noise(count).into_iter().map(move |bits| bits % most);
    // Among many short ones, some that end on and around the ends of blocks.
    let skewed: Vec<_> = [1019, 1024, 0, 2047, 1, 5000].into_iter().chain(short(2000, 4)).collect();
    let large = [short(3000, 3000).collect(), vec![4_000_000, 7]].into_iter().filter(|_| on.is_thorough());
    for lengths in [vec![], skewed, short(40, 60).collect()].into_iter().chain(large) {
        let mut offsets = vec![5];
        lengths.iter().for_each(|len| offsets.push(offsets[offsets.len() - 1] + len));
        let host = maps(offsets[lengths.len()] as usize + 3);
        let of_segment = |ends: &[u32]| composed(host[ends[0] as usize..ends[1] as usize].iter().copied());
        let input = on.queue.upload(&host)?;
        let marks = on.queue.upload(&offsets)?;
        let results = output(on, lengths.len(), |out| algorithms::reduce_segments(Compose, &input, &marks, out))?;
        same("segments", &results, &offsets.windows(2).map(of_segment).collect::<Vec<_>>());
    }

    let input = on.queue.upload(&maps(20))?;
    let mut out = on.queue.zeros(2)?;
    let mut reduce =
        |offsets: &[u32]| algorithms::reduce_segments(Compose, &input, &on.queue.upload(offsets)?, &mut out)?.wait();
    faulted(reduce(&[0, 9, 4]), "segment 1 is 9..4, but offsets must rise and be at most 20");
    faulted(reduce(&[0, 9, 21]), "segment 1 is 9..21, but offsets must rise and be at most 20");
    refused(reduce(&[0, 9]), ErrorKind::InvalidArgument, &["`offsets`", "needs 3"]);
    Ok(())
}

fn arrays_of_halves_are_summed_in_f32(on: &Target) -> Result {
    const LEN: usize = 9000;
    let sum_of = |count: usize| [1.0, 3.0].map(|each| bf16::from_f32(each * count as f32));
    let pairs = on.queue.filled(sum_of(1), LEN)?;
    let offsets = on.queue.upload(&[0, LEN])?;
    assert_eq!(output(on, 1, |out| algorithms::reduce_rows(Sum, pairs.shaped([1, LEN])?, out))?, [sum_of(LEN)]);
    assert_eq!(output(on, 1, |out| algorithms::reduce_segments(Sum, &pairs, &offsets, out))?, [sum_of(LEN)]);
    let expected: Vec<_> = (0..LEN).map(sum_of).collect();
    same("a scan", &output(on, LEN, |out| algorithms::exclusive_scan(Sum, &pairs, out))?, &expected);
    Ok(())
}

fn searches_find_both_ends_of_equal_keys(on: &Target) -> Result {
    let keys: Vec<_> = (-130..130).collect();
    let wanted = on.queue.upload(&keys)?;
    for len in [0, 1, 2, 7, 1000] {
        let mut host: Vec<_> = noise(len).into_iter().map(|bits| bits as i32 >> 24).collect();
        host.sort();
        let sorted = on.queue.upload(&host)?;
        let count = |counts: fn(&i32, &i32) -> bool| -> Vec<_> {
            keys.iter().map(|key| host.iter().filter(|element| counts(element, key)).count()).collect()
        };
        same("lower", &output(on, keys.len(), |out| algorithms::lower_bound(&sorted, &wanted, out))?, &count(i32::lt));
        same("upper", &output(on, keys.len(), |out| algorithms::upper_bound(&sorted, &wanted, out))?, &count(i32::le));
    }
    Ok(())
}
