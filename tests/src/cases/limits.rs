//! Deep nesting, much private memory and large tables. Within a device's limits they give the host's results, and past them
//! they are refused with the limit and the line.
//!
//! Each case runs alone, which also keeps its kernels from the compilers that must take all the others.

use std::marker::PhantomData;

use falx::prelude::*;

use crate::compare::refused;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(deep_nesting_runs_or_is_refused).alone(),
    case!(a_hundred_early_exits_in_a_row_are_no_nesting).alone(),
    case!(a_large_private_array_runs_or_is_refused).alone(),
    case!(a_large_private_array_across_a_barrier_runs_or_is_refused).alone(),
    case!(many_scalars_across_a_barrier_run_or_are_refused).alone(),
    case!(a_large_table_runs_or_is_refused).alone(),
];

#[track_caller]
fn too_large(launched: falx::Result<()>, what: &str, limit: u64) {
    refused(launched, ErrorKind::Compile, &[what, &format!("the limit is {limit};"), concat!(file!(), ":")]);
}

#[device]
trait Nest {
    /// Goes up to `levels` branches deep, and changes `v` both on the way in and on the way out.
    fn descend(levels: u32, v: u32) -> u32;
}

struct Floor;

#[device]
impl Nest for Floor {
    fn descend(_levels: u32, v: u32) -> u32 {
        v
    }
}

struct Four<N>(PhantomData<N>);
type Sixteen<N> = Four<Four<Four<Four<N>>>>;
type FortyEight<N> = Sixteen<Sixteen<Sixteen<N>>>;

#[device]
impl<N: Nest> Nest for Four<N> {
    fn descend(levels: u32, mut v: u32) -> u32 {
        if levels > 0 {
            v = v.wrapping_mul(3);
            if levels > 1 {
                v = v.wrapping_add(5);
                if levels > 2 {
                    v = v.rotate_left(7);
                    if levels > 3 {
                        v = N::descend(levels - 4, v) / 3;
                    }
                    v ^= 11;
                }
                v = v.wrapping_mul(13);
            }
            v = v.wrapping_add(17);
        }
        v
    }
}

fn deep_nesting_runs_or_is_refused(on: &Target) -> Result {
    #[kernel]
    fn descend<N: Nest>(item: Item<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = N::descend(y[i], y[i]);
    }
    fn check<N: Nest + 'static>(on: &Target, depth: u32) -> Result {
        let mut y: Vec<u32> = (0..=depth).collect();
        let launched = descend::<N>(&mut y).range(depth as usize + 1).on(&on.queue).run();
        let limit = on.device.target().limits.nesting;
        if depth > limit {
            too_large(launched, "nest", limit.into());
        } else {
            launched?;
            assert_eq!(y, (0..=depth).map(|levels| N::descend(levels, levels)).collect::<Vec<_>>());
        }
        Ok(())
    }
    check::<FortyEight<Floor>>(on, 48)?;
    check::<FortyEight<FortyEight<Floor>>>(on, 96)?;
    check::<FortyEight<FortyEight<FortyEight<FortyEight<FortyEight<FortyEight<Floor>>>>>>>(on, 288)
}

macro_rules! early_exits {
    ($($n:literal)*) => {
        /// Each `if` is a way out of the same block.
        #[device]
        fn leave_early(v: u32, x: &[u32]) -> u32 {
            let mut sum = 0;
            for turn in 0..x[0] {
                $(
                    if v + turn == $n {
                        continue;
                    }
                    sum += x[(sum as usize + $n) % 4];
                )*
            }
            $(
                if v == $n {
                    return sum;
                }
                sum += x[sum as usize % 4];
            )*
            sum
        }
    };
}
early_exits!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38
    39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64 65 66 67 68 69 70 71 72 73 74 75 76 77
    78 79 80 81 82 83 84 85 86 87 88 89 90 91 92 93 94 95 96 97 98 99);

fn a_hundred_early_exits_in_a_row_are_no_nesting(on: &Target) -> Result {
    #[kernel]
    fn leave(item: Item<1>, x: &[u32], y: &mut [u32]) {
        let [i] = item.id();
        y[i] = leave_early(y[i], x);
    }
    let x = [2, 3, 5, 7];
    let mut y: Vec<u32> = (0..102).collect();
    leave(&x, &mut y).range(102).on(&on.queue).run()?;
    assert_eq!(y, (0..102).map(|v| leave_early(v, &x)).collect::<Vec<_>>());
    Ok(())
}

/// Fills an array from `seed`, and gives the entry that `seed` picks once `between` has run.
#[device]
fn through_array<const WORDS: usize>(seed: u32, between: impl Fn()) -> u32 {
    let mut own = [seed; WORDS];
    for k in 0..16 {
        own[(WORDS - 1 - k) ^ (seed as usize & 1)] += k as u32;
    }
    between();
    own[WORDS - 1 - seed as usize % 16]
}

fn expected(items: usize) -> Vec<u32> {
    (0..items as u32).map(|seed| seed + ((seed % 16) ^ (seed & 1))).collect()
}

/// falx chooses the groups here, so it must find a size that fits.
fn a_large_private_array_runs_or_is_refused(on: &Target) -> Result {
    #[kernel]
    fn scratch<const WORDS: usize>(item: Item<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = through_array::<WORDS>(y[i], || ());
    }
    fn check<const WORDS: usize>(on: &Target, items: usize) -> Result {
        let mut y: Vec<u32> = (0..items as u32).collect();
        let launched = scratch::<WORDS>(&mut y).range(items).on(&on.queue).run();
        let limit = on.device.target().limits.private_memory;
        if 4 * WORDS as u64 > limit {
            too_large(launched, &format!("{} bytes for each item", 4 * WORDS), limit);
        } else {
            launched?;
            assert_eq!(y, expected(items));
        }
        Ok(())
    }
    check::<8192>(on, 4096)?;
    check::<{ 1 << 18 }>(on, 32)
}

fn a_large_private_array_across_a_barrier_runs_or_is_refused(on: &Target) -> Result {
    #[kernel]
    fn kept<const WORDS: usize>(item: NdItem<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = through_array::<WORDS>(y[i], || item.barrier());
    }
    fn check<const WORDS: usize>(on: &Target) -> Result {
        const ITEMS: usize = 128;
        let mut y: Vec<u32> = (0..ITEMS as u32).collect();
        let launched = kept::<WORDS>(&mut y).range(NdRange::new([ITEMS], [ITEMS])).on(&on.queue).run();
        let limits = on.device.target().limits;
        let bytes = 4 * WORDS as u64;
        if bytes > limits.private_memory {
            too_large(launched, &format!("{bytes} bytes for each item"), limits.private_memory);
        } else if bytes * ITEMS as u64 > limits.group_private_memory {
            too_large(launched, "for a group of 128", limits.group_private_memory);
        } else {
            launched?;
            assert_eq!(y, expected(ITEMS));
        }
        Ok(())
    }
    check::<2048>(on)?;
    check::<{ 1 << 18 }>(on)
}

/// Works out 256 scalars before `between` runs, and uses them all after it.
#[device]
fn through_scalars(mut state: u64, between: impl Fn()) -> u64 {
    let mut next = || {
        state = (state ^ (state >> 7)).wrapping_mul(31);
        state
    };
    let kept = four(|| four(|| four(|| four(&mut next))));
    between();
    let mut hash = 0_u64;
    each(kept, |kept| each(kept, |kept| each(kept, |kept| each(kept, |one| hash = hash.wrapping_mul(33) ^ one))));
    hash
}

#[device]
fn four<T>(mut make: impl FnMut() -> T) -> (T, T, T, T) {
    (make(), make(), make(), make())
}

#[device]
fn each<T>((a, b, c, d): (T, T, T, T), mut take: impl FnMut(T)) {
    take(a);
    take(b);
    take(c);
    take(d);
}

/// PoCL has groups of 4,096 items, and would keep 8 MiB for one on a stack of that size.
fn many_scalars_across_a_barrier_run_or_are_refused(on: &Target) -> Result {
    #[kernel]
    fn mix(item: NdItem<1>, y: &mut [u64]) {
        let [i] = item.id();
        y[i] = through_scalars(y[i], || item.barrier());
    }
    let limit = on.device.target().limits.group_private_memory;
    // Where there is no such limit, registers may keep a group small.
    let items = if limit == u64::MAX { 32 } else { on.device.info().limits.group_items.min(4096) as usize };
    let mut y: Vec<u64> = (0..items as u64).collect();
    let launched = mix(&mut y).range(NdRange::new([items], [items])).on(&on.queue).run();
    if 256 * 8 * items as u64 > limit {
        too_large(launched, "across its barriers", limit);
    } else if launched.is_err() && items > 32 {
        // Intel's runtime for CPUs has a limit of its own for each kernel, and tells it.
        crate::compare::refused(launched, ErrorKind::InvalidLaunch, &["so many registers", "use smaller groups"]);
    } else {
        launched?;
        assert_eq!(y, (0..items as u64).map(|seed| through_scalars(seed, || ())).collect::<Vec<_>>());
    }
    Ok(())
}

fn a_large_table_runs_or_is_refused(on: &Target) -> Result {
    #[kernel]
    fn look_up<const WORDS: usize>(item: Item<1>, y: &mut [u32]) {
        let [i] = item.id();
        y[i] = Table::<WORDS>::ENTRIES[y[i] as usize];
    }
    fn check<const WORDS: usize>(on: &Target) -> Result {
        let mut y = [WORDS as u32 - 1, 5];
        let launched = look_up::<WORDS>(&mut y).range(2).on(&on.queue).run();
        let limit = on.device.target().limits.tables;
        if 4 * WORDS as u64 > limit {
            too_large(launched, &format!("tables take {} bytes", 4 * WORDS), limit);
        } else {
            launched?;
            assert_eq!(y, [9, 1]);
        }
        Ok(())
    }
    check::<{ 1 << 12 }>(on)?;
    check::<{ 1 << 18 }>(on)
}

struct Table<const WORDS: usize>;

impl<const WORDS: usize> Table<WORDS> {
    const ENTRIES: [u32; WORDS] = {
        let mut entries = [1; WORDS];
        entries[WORDS - 1] = 9;
        entries
    };
}
