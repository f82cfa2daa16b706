//! Ordinary kernels that some driver has miscompiled or crashed on, each with others of its kind.

use falx::prelude::*;

use crate::compare::{faulted, noise, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_guarded_wild_index_touches_nothing),
    case!(a_guarded_wild_index_touches_no_array),
    case!(a_guarded_division_never_traps),
    case!(a_short_may_be_rotated_by_a_byte),
    case!(a_conditional_sum_may_repeat_a_shifted_term),
    case!(saturation_parity_and_swaps_survive_among_other_arithmetic),
    case!(a_whole_product_may_be_tested_for_fitting_a_word),
    case!(a_write_past_the_end_after_a_barrier_is_a_fault),
    case!(barriers_may_be_passed_by_and_left_early),
    case!(a_loop_may_choose_an_index),
    case!(what_a_loop_computes_as_it_ends_is_kept),
    case!(one_kernel_runs_on_many_queues_at_many_sizes),
    case!(a_constant_table_of_2048_words_compiles),
    case!(tables_of_every_width_stand_side_by_side),
    case!(a_constant_table_of_512_kib_runs_or_is_refused_with_the_limit).alone(),
];

/// Indices that are far out of bounds, whatever a driver makes of their upper half or their sign.
const WILD: [usize; 4] = [u32::MAX as usize, 1 << 28, (1 << 44) + (1 << 29), usize::MAX / 8];

/// In a group of one, even an item's own id is the same for all.
const GROUPS: [usize; 2] = [1, 16];

fn a_guarded_wild_index_touches_nothing(on: &Target) -> Result {
    #[kernel]
    fn guarded(item: Item<1>, k: usize, x: &[u32], out: &mut [u32]) {
        out[item.linear_id()] = if k < x.len() { x[k] } else { 5 };
    }
    #[kernel]
    fn every_access(item: NdItem<1>, k: usize, x: &[u32], bytes: &[u8], cells: &[Atomic<u32>], out: &mut [u32]) {
        let [i] = item.id();
        let mut sum = bytes.get(k).map_or(1, |&byte| byte as u32);
        sum += x.get(k + i).copied().unwrap_or(10);
        if k < cells.len() {
            sum += cells[k].load();
        }
        if k + 1 < cells.len() {
            cells[k + 1].store(3);
        }
        if k + 2 < cells.len() {
            cells[k + 2].fetch_add(1);
        }
        // Some drivers finish a loop's turn after its last item has left.
        let mut at = k;
        while at < x.len() {
            sum += x[at];
            at += x[at] as usize;
        }
        out[i] = sum;
        if k >= out.len() {
            return;
        }
        out[k] = x[k];
    }
    let x = on.queue.filled(7_u32, 10)?;
    let bytes = on.queue.filled(7_u8, 10)?;
    let mut cells = on.queue.zeros::<u32>(4)?;
    for k in WILD {
        let mut out = [0];
        guarded(k, &x, &mut out).range(1).on(&on.queue).run()?;
        assert_eq!(out, [5]);
        for group in GROUPS {
            let mut out = [0; 16];
            every_access(k, &x, &bytes, &mut cells, &mut out).range(NdRange::new([16], [group])).run()?;
            assert_eq!(out, [11; 16]);
        }
    }
    assert_eq!(cells.to_vec()?, [0; 4]);
    Ok(())
}

fn a_guarded_wild_index_touches_no_array(on: &Target) -> Result {
    #[kernel]
    fn every_array(item: NdItem<1>, k: usize, out: &mut [u32]) {
        let [i] = item.id();
        let [lane] = item.local_id();
        let tile = item.local::<[u32; 16]>();
        let counts = item.local::<[Atomic<u32>; 16]>();
        let mut own = [lane as u32; 100];
        own[lane] = 1;
        tile[lane] = 2;
        counts[lane].store(0);
        item.barrier();
        let mut sum = if k < WORDS.len() { WORDS[k] } else { 1 };
        sum += if k < own.len() { own[k] } else { 10 };
        sum += if k < 16 { tile[k] } else { 100 };
        sum += if k < 15 { counts[k].fetch_add(1) } else { 1000 };
        item.barrier();
        if k < 14 {
            tile[k] = sum;
        }
        if k < 99 {
            own[k] = sum;
        }
        out[i] = sum + own[lane] + tile[lane];
    }
    let mut out = on.queue.zeros::<u32>(16)?;
    for (k, group) in WILD.into_iter().flat_map(|k| GROUPS.map(|group| (k, group))) {
        every_array(k, &mut out).range(NdRange::new([16], [group])).run()?;
        assert_eq!(out.to_vec()?, [1114; 16]);
    }
    Ok(())
}

/// A host's processor traps on these, and a software driver computes them for items that are not running.
fn a_guarded_division_never_traps(on: &Target) -> Result {
    #[device]
    fn divided(a: i64, b: i64) -> [i64; 6] {
        let word = (a >> 32) as i32;
        [
            a.checked_div(b).unwrap_or(1),
            a.checked_rem(b).unwrap_or(2),
            word.checked_div(b as i32).unwrap_or(3) as i64,
            word.checked_rem(b as i32).unwrap_or(4) as i64,
            (a as u64).checked_div(b as u64).unwrap_or(5) as i64,
            (word as u32).checked_rem(b as u32).unwrap_or(6) as i64,
        ]
    }
    #[kernel]
    fn divide(item: Item<1>, a: i64, b: i64, out: &mut [[[i64; 6]; 2]]) {
        let [i] = item.id();
        out[i] = [divided(a, b), divided(a, b + i as i64)];
    }
    let mut out = on.queue.zeros(4)?;
    for b in [-1, 0] {
        divide(i64::MIN, b, &mut out).range(4).run()?;
        let expected: Vec<_> = (0..4).map(|i| [divided(i64::MIN, b), divided(i64::MIN, b + i)]).collect();
        same(b, &out.to_vec()?, &expected);
    }
    Ok(())
}

fn a_short_may_be_rotated_by_a_byte(on: &Target) -> Result {
    #[kernel]
    fn spin(item: Item<1>, x: &[u16], counts: &[u8], out: &mut [u32]) {
        let [i] = item.id();
        out[i] = x[i].clamp(25, 100).rotate_left(counts[i] as u32) as u32;
    }
    let mut out = on.queue.zeros(2)?;
    spin(&[7, 900], &[1, 28], &mut out).range(2).run()?;
    assert_eq!(out.to_vec()?, [50, 0x4006]);
    Ok(())
}

fn a_whole_product_may_be_tested_for_fitting_a_word(on: &Target) -> Result {
    #[device]
    fn narrow(way: u32, a: u32, b: u32) -> u32 {
        let product = a as u64 * b as u64;
        let fits = match way {
            0 => product <= u32::MAX as u64,
            1 => product < 1 << 32,
            2 => product as u32 as u64 == product,
            3 => product & 0xffff_ffff == product,
            _ => u32::try_from(product).is_ok(),
        };
        if fits { product as u32 } else { 7 }
    }
    #[kernel]
    fn each(item: Item<1>, Const(way): Const<u32>, factors: &[[u32; 2]], out: &mut [u32]) {
        let [i] = item.id();
        out[i] = narrow(way, factors[i][0], factors[i][1]);
    }
    let factors = [[3, 5], [65_535, 65_537], [65_536, 65_536], [u32::MAX, u32::MAX]];
    for way in 0..5 {
        let mut out = [0; 4];
        each(Const(way), &factors, &mut out).range(4).on(&on.queue).run()?;
        assert_eq!(out, [15, u32::MAX, 7, 7], "way {way}");
    }
    Ok(())
}

fn a_write_past_the_end_after_a_barrier_is_a_fault(on: &Target) -> Result {
    #[kernel]
    fn flip(item: NdItem<1>, k: usize, x: &[u32], y: &mut [u32], mut tile: Local<u32>) {
        let [i] = item.id();
        let [lane] = item.local_id();
        tile[lane] = x[k];
        item.barrier();
        y[i] = tile[3 - lane] + 1;
    }
    let x = on.queue.filled(1_u32, 40)?;
    let mut y = on.queue.zeros::<u32>(12)?;
    let mut launch = |k, len| flip(k, &x, &mut y.slice_mut(..len), Local::new(4)).range(NdRange::new([12], [4])).run();
    faulted(launch(6, 11), "index out of bounds: the len is 11 but the index is 11");
    faulted(launch(40, 12), "index out of bounds: the len is 40 but the index is 40");
    assert_eq!(y.to_vec()?[11], 0);
    Ok(())
}

/// Each group takes a way of its own round the barriers, and then only some of its items write.
fn barriers_may_be_passed_by_and_left_early(on: &Target) -> Result {
    #[kernel]
    fn rotate(item: NdItem<1>, ways: &[u32], y: &mut [u32]) {
        let [i] = item.id();
        let [lane] = item.local_id();
        let way = ways[item.group_id()[0]];
        let tile = item.local::<[u32; 4]>();
        let mut value = lane as u32;
        if way == 0 {
            return;
        }
        for turn in 1..way {
            if turn == 2 {
                continue;
            }
            tile[lane] = value;
            item.barrier();
            value = tile[(lane + 1) % 4];
            if turn == 4 {
                break;
            }
            item.barrier();
        }
        item.barrier();
        if way % 2 == 1 {
            tile[lane] = value;
            item.barrier();
            value = tile[3 - lane] + 10;
        } else if way == 4 {
            return;
        }
        if lane != 2 {
            y[i] = value + 100;
        }
    }
    let ways = on.queue.upload(&[0, 1, 2, 3, 4, 7])?;
    let expected =
        [[0; 4], [113, 112, 0, 110], [101, 102, 0, 100], [110, 113, 0, 111], [0; 4], [112, 111, 0, 113]].concat();
    let mut y = on.queue.zeros::<u32>(24)?;
    rotate(&ways, &mut y).range(NdRange::new([24], [4])).run()?;
    assert_eq!(y.to_vec()?, expected);

    let mut y = on.queue.zeros::<u32>(24)?;
    let short = rotate(&ways, &mut y.slice_mut(..23)).range(NdRange::new([24], [4])).run();
    faulted(short, "index out of bounds: the len is 23 but the index is 23");
    assert_eq!(y.to_vec()?[23], 0);
    Ok(())
}

/// Finds where each kind of memory has its maximum.
fn a_loop_may_choose_an_index(on: &Target) -> Result {
    #[kernel]
    fn positions(item: NdItem<1>, bytes: &[u8], words: &[u32], out: &mut [[usize; 5]]) {
        let [i] = item.id();
        let tile = item.local::<[u32; 64]>();
        let mut own = [0; 64];
        tile[i] = words[63 - i];
        item.barrier();
        for j in 0..64 {
            own[j] = words[j ^ i];
        }
        let [mut byte, mut word, mut local, mut private, mut constant] = [0; 5];
        for j in 1..bytes.len().min(words.len()).min(64) {
            byte = if bytes[j] > bytes[byte] { j } else { byte };
            word = if words[j] > words[word] { j } else { word };
            local = if tile[j] > tile[local] { j } else { local };
            private = if own[j] > own[private] { j } else { private };
            constant = if WORDS[j] > WORDS[constant] { j } else { constant };
            // In a loop that only reads, the optimiser would clamp the indices.
            out[i] = [byte, word, local, private, constant];
        }
    }
    let bytes: [u8; 64] = std::array::from_fn(|j| u8::from(j == 5));
    let words: [u32; 64] = std::array::from_fn(|j| u32::from(j == 40));
    let mut out = on.queue.zeros(64)?;
    positions(&bytes, &words, &mut out).range(NdRange::new([64], [64])).run()?;
    same("positions", &out.to_vec()?, &Vec::from_iter((0..64).map(|i| [5, 40, 23, 40 ^ i, 63])));
    Ok(())
}

/// None of the values depends on the loop, and there are more of them than a processor has registers.
fn what_a_loop_computes_as_it_ends_is_kept(on: &Target) -> Result {
    #[device]
    fn settle(seed: u32, steps: &[u32]) -> u32 {
        let mut at = seed % 4;
        let [a, b, c, d, e, f, g, h] = loop {
            at = steps[at as usize % 4].wrapping_add(at);
            if at > 20 {
                let mix = |n: u64| (seed as u64 ^ n).wrapping_mul(n << 33 | 77).rotate_left(seed);
                break [mix(1), mix(2), mix(3), mix(4), mix(5), mix(6), mix(7), mix(8)];
            }
        };
        let mut sum = 0_u64;
        while !at.is_multiple_of(8) {
            sum = ((sum ^ a).wrapping_mul(b) ^ c).wrapping_mul(d);
            sum = ((sum ^ e).wrapping_mul(f) ^ g).wrapping_mul(h);
            at += 1;
        }
        (sum >> 32) as u32
    }
    #[kernel]
    fn settle_all(item: Item<1>, steps: &[[u32; 4]], out: &mut [u32]) {
        let [i] = item.id();
        out[i] = settle(i as u32, &steps[0]);
    }
    let steps = [1, 2, 3, 5];
    let mut out = on.queue.zeros(50)?;
    settle_all(&[steps], &mut out).range(50).run()?;
    same("sums", &out.to_vec()?, &Vec::from_iter((0..50).map(|seed| settle(seed, &steps))));
    Ok(())
}

/// A driver may build a kernel anew for a larger range, while smaller launches of it are still running.
fn one_kernel_runs_on_many_queues_at_many_sizes(on: &Target) -> Result {
    #[device]
    fn stirred(turns: u32) -> u32 {
        (0..turns).fold(1_u32, |state, turn| state.wrapping_mul(1_664_525) ^ turn)
    }
    #[kernel]
    fn stir(item: NdItem<1>, turns: u32, out: &mut [u32]) {
        if item.id()[0] == 0 {
            out[0] = stirred(turns);
        }
    }
    let turns = if on.info().name.contains("Oclgrind") { 100 } else { 500_000 };
    let expected = stirred(turns);
    let devices = [on.device.clone(), on.device.independent()];
    let mut outs = (0..8).map(|n| devices[n % 2].queue()?.zeros::<u32>(1)).collect::<falx::Result<Vec<_>>>()?;
    for round in 1..6 {
        for (n, out) in outs.iter_mut().enumerate() {
            stir(turns, out).range(NdRange::new([4 * (round + n / 7)], [4])).submit()?;
        }
        for out in &outs {
            assert_eq!(out.to_vec()?, [expected]);
        }
    }
    Ok(())
}

/// Entry `n` is `3 n + 1`.
const fn counting<const N: usize>() -> [u32; N] {
    let mut table = [0; N];
    let mut n = 0;
    while n < N {
        table[n] = 3 * n as u32 + 1;
        n += 1;
    }
    table
}

const WORDS: [u32; 2048] = counting();

fn a_constant_table_of_2048_words_compiles(on: &Target) -> Result {
    #[kernel]
    fn look_up(item: Item<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = WORDS[y[i] as usize];
    }
    let mut y = on.queue.upload(&[2047, 5])?;
    look_up(&mut y).range(2).run()?;
    assert_eq!(y.to_vec()?, [6142, 16]);
    faulted(look_up(&mut y).range(1).run(), "index out of bounds: the len is 2048 but the index is 6142");
    Ok(())
}

fn tables_of_every_width_stand_side_by_side(on: &Target) -> Result {
    const LEN: usize = 1001;
    macro_rules! table {
        ($n:ident => $entry:expr) => {{
            let mut table = [const {
                let $n = 0_usize;
                $entry
            }; LEN];
            let mut $n = 0;
            while $n < LEN {
                table[$n] = $entry;
                $n += 1;
            }
            table
        }};
    }
    const BYTES: [i8; LEN] = table!(n => n as i8);
    const LONGS: [i64; LEN] = table!(n => n as i64 * -0x1_0000_0001);
    const FLOATS: [f32; LEN] = table!(n => n as f32 - 0.5);
    const PAIRS: [(u16, u64); LEN] = table!(n => (n as u16, (n as u64) << 40));
    #[device]
    fn entries(n: usize) -> [i64; 5] {
        [BYTES[n] as i64, LONGS[n], FLOATS[n].to_bits() as i64, PAIRS[n].0 as i64, PAIRS[n].1 as i64]
    }
    #[kernel]
    fn look_up_all(item: Item<1>, out: &mut [[i64; 5]]) {
        let [i] = item.id();
        out[i] = entries(i);
    }
    let mut out = on.queue.zeros(LEN)?;
    look_up_all(&mut out).range(LEN).run()?;
    same("entries", &out.to_vec()?, &Vec::from_iter((0..LEN).map(entries)));
    Ok(())
}

fn a_constant_table_of_512_kib_runs_or_is_refused_with_the_limit(on: &Target) -> Result {
    #[expect(clippy::large_const_arrays, reason = "a kernel can name a `const`, but no `static`")]
    const LARGE: [u32; 1 << 17] = counting();
    #[kernel]
    fn look_far(item: Item<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = LARGE[y[i] as usize];
    }
    let mut y = on.queue.upload(&[0, 70_000, 131_071])?;
    let launched = look_far(&mut y).range(3).run();
    let limit = on.device.target().limits.tables;
    if limit < 512 << 10 {
        assert_ne!(on.device.backend(), "wgpu", "its page promises this much");
        refused(launched, ErrorKind::Compile, &["524288", &limit.to_string(), file!()]);
    } else {
        launched?;
        assert_eq!(y.to_vec()?, [1, 210_001, 393_214]);
    }
    Ok(())
}

fn a_conditional_sum_may_repeat_a_shifted_term(on: &Target) -> Result {
    #[device]
    fn sums([x, y, flags, turns]: [u32; 4]) -> [u32; 5] {
        let is_on = flags & 2 == 0;
        let [mut signed, mut divided, mut straight] = [0_u32; 3];
        let mut byte = 0_i8;
        for _ in 0..turns {
            if is_on {
                signed = (signed ^ y).wrapping_add((x as i32 >> 5) as u32);
            }
        }
        for _ in 0..turns {
            divided = if is_on { (divided ^ y).wrapping_add(x / 7) } else { divided };
        }
        for _ in 0..=turns as usize {
            if is_on {
                byte = byte.wrapping_add((x as u8).reverse_bits() as i8);
            }
        }
        let mut seen = 0;
        #[unroll]
        for step in 0..4 {
            if is_on {
                straight = (straight ^ y ^ step).wrapping_add(x >> 9);
            }
            seen ^= straight.rotate_left(step);
        }
        [signed, divided, byte as f32 as i32 as u32, straight, seen]
    }
    #[kernel]
    fn sum_each(item: Item<1>, inputs: &[[u32; 4]], out: &mut [[u32; 5]]) {
        let [i] = item.id();
        out[i] = sums(inputs[i]);
    }
    let inputs = (0..64).zip(noise(3)).map(|(turns, bits)| [bits as u32, (bits >> 32) as u32, turns % 5, turns]);
    let inputs = Vec::from_iter(inputs);
    let mut out = on.queue.zeros(inputs.len())?;
    sum_each(&inputs, &mut out).range(inputs.len()).run()?;
    same("the sums", &out.to_vec()?, &Vec::from_iter(inputs.into_iter().map(sums)));
    Ok(())
}

/// A driver finds these idioms only in some surroundings, which are like those of the random programs that it got wrong.
fn saturation_parity_and_swaps_survive_among_other_arithmetic(on: &Target) -> Result {
    #[device]
    fn mix([x, y]: [u64; 2]) -> [u64; 3] {
        let terms = (0..y % 4).fold(0_u64, |sum, n| sum.wrapping_add((x as i32).wrapping_mul(n as i32) as u64));
        let saturated = u64::from(y as u32).saturating_add(terms) >> (x % 64);
        let is_even = x & 1 == 0;
        let hashed = (0x811c_9dc5 ^ (24 + is_even as u32)).wrapping_mul(0x0100_0193);
        let word = if y & 2 == 0 { x as i32 } else { (y as i32).wrapping_mul(y as i32) };
        let swapped = ((word as u32).wrapping_add((word as u64 >> 32) as u32 & 3) as u16).swap_bytes();
        [saturated, u64::from(hashed), u64::from(swapped) * 5]
    }
    #[kernel]
    fn mix_each(item: Item<1>, inputs: &[[u64; 2]], out: &mut [[u64; 3]]) {
        let [i] = item.id();
        out[i] = mix(inputs[i]);
    }
    let inputs = Vec::from_iter(noise(4).zip(noise(5)).map(<[u64; 2]>::from).take(64));
    let mut out = on.queue.zeros(inputs.len())?;
    mix_each(&inputs, &mut out).range(inputs.len()).run()?;
    same("the results", &out.to_vec()?, &Vec::from_iter(inputs.into_iter().map(mix)));
    Ok(())
}
