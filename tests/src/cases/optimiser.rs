//! The optimiser removes and moves checks, but nothing that a check guards runs once it has failed, and a fault ends
//! the launch soon.

use falx::prelude::*;

use super::faults::out_of_bounds;
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_failed_check_is_never_followed_by_an_access),
    case!(a_sparse_product_faults_at_its_first_bad_column),
    case!(a_gather_faults_at_its_true_index_whatever_else_uses_it),
    case!(a_fault_early_in_a_long_loop_ends_it),
    case!(a_faulted_item_loads_nothing_that_its_assertion_guarded),
    case!(what_a_faulted_item_never_wrote_neither_hangs_nor_hides_its_fault),
    case!(a_loop_whose_loads_go_in_batches_does_every_number_of_turns),
    case!(a_strided_loop_takes_a_second_turn_only_if_its_range_has_one),
];

/// The check of `GAIN` is dropped by the bounds of `j`, so `j` must never be clamped below them.
fn a_failed_check_is_never_followed_by_an_access(on: &Target) -> Result {
    const START: usize = 1 << 30;
    const GAIN: [u32; 256] = [3; 256];
    #[kernel]
    fn window(_item: Item<1>, offsets: &[u8], samples: &[u32], out: &mut [u32]) {
        let mut sum = 0;
        for offset in offsets {
            let j = START + 1 + (*offset / 2) as usize;
            sum += samples[j] * GAIN[j - START];
        }
        out[0] = sum;
    }
    let launched = window(&[0, 1], &[7; 10], &mut [0]).range(1).on(&on.queue).run();
    faulted(launched, &out_of_bounds(10, 1_073_741_825));
    Ok(())
}

fn a_sparse_product_faults_at_its_first_bad_column(on: &Target) -> Result {
    #[kernel]
    fn indexed(item: Item<1>, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
        let [row] = item.id();
        let mut sum = 0.0;
        for at in starts[row] as usize..starts[row + 1] as usize {
            sum += values[at] * x[columns[at] as usize];
        }
        y[row] = sum;
    }
    #[kernel]
    fn zipped(item: Item<1>, starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
        let [row] = item.id();
        let start = starts[row] as usize;
        let end = starts[row + 1] as usize;
        let entries = values[start..end].iter().zip(&columns[start..end]);
        y[row] = entries.map(|(&value, &column)| value * x[column as usize]).sum();
    }
    let launch = |zip: bool, columns: &[u32], y: &mut [f32]| {
        let starts = [0, 1, 4];
        let values = [1.0, 2.0, 3.0, 4.0];
        let x = [10.0, 20.0];
        match zip {
            true => zipped(&starts, columns, &values, &x, y).range(2).on(&on.queue).run(),
            false => indexed(&starts, columns, &values, &x, y).range(2).on(&on.queue).run(),
        }
    };
    for zip in [false, true] {
        let mut y = [0.0; 2];
        launch(zip, &[1, 0, 1, 0], &mut y)?;
        assert_eq!(y, [20.0, 120.0]);
        assert_eq!(faulted(launch(zip, &[1, 0, 7, 9], &mut y), &out_of_bounds(2, 7)).id(), [1]);
    }
    Ok(())
}

/// A sparse product, in which a column also picks a weight and divides, where tests of it allow that.
#[kernel]
fn weighted_rows(item: Item<1>, starts: &[u32], columns: &[i32], x: &[u32], y: &mut [u32]) {
    const FAR: i32 = 1 << 30;
    const WEIGHTS: [u32; 4] = [1, 2, 3, 4];
    let [row] = item.id();
    let mut sum = 0;
    for &column in &columns[starts[row] as usize..starts[row + 1] as usize] {
        sum += x[column as usize];
        if column >= FAR {
            sum += WEIGHTS[(column - FAR) as usize % 4];
        }
        if column != 0 {
            sum += (600 / column) as u32;
        }
    }
    y[row] = sum;
}

fn a_gather_faults_at_its_true_index_whatever_else_uses_it(on: &Target) -> Result {
    let launch = |last_column: i32, x: &[u32], y: &mut [u32]| {
        weighted_rows(&[0, 2, 2, 4], &[0, 0, 0, last_column], x, y).range(3).on(&on.queue).run()
    };
    let mut y = [9; 3];
    launch(2, &[10, 20, 30], &mut y)?;
    same("y", &y, &[20, 0, 340]);
    for column in [1, 1 << 30, -1, i32::MIN] {
        let fault = faulted(launch(column, &[10], &mut y), &out_of_bounds(1, column as u64));
        assert_eq!(fault.id(), [2]);
    }
    Ok(())
}

fn a_fault_early_in_a_long_loop_ends_it(on: &Target) -> Result {
    #[kernel]
    fn chase(_item: Item<1>, hops: usize, next: &[u32], out: &mut [u32]) {
        let mut at = 0;
        for _ in 0..hops {
            at = next[at] as usize;
        }
        out[0] = at as u32;
    }
    #[kernel]
    fn cycle(_item: Item<1>, turns: usize, x: &[u32], out: &mut [u32]) {
        const ORDER: [u32; 4] = [0, 1, 9, 0];
        out[0] = (0..turns).map(|turn| x[ORDER[turn % 4] as usize]).sum();
    }
    for turns in [3, 1 << 40, usize::MAX] {
        faulted(chase(turns, &[1, 9], &mut [0]).range(1).on(&on.queue).run(), &out_of_bounds(2, 9));
        faulted(cycle(turns, &[1, 9], &mut [0]).range(1).on(&on.queue).run(), &out_of_bounds(2, 9));
    }
    Ok(())
}

/// A faulted item still computes what decides its group's barriers, and that must not be a wild load.
fn a_faulted_item_loads_nothing_that_its_assertion_guarded(on: &Target) -> Result {
    #[kernel]
    fn meet(item: NdItem<1>, plan: usize, x: &[u32], out: &mut [u32]) {
        const ROUNDS: [u32; 4] = [1, 2, 3, 4];
        let [i] = item.id();
        if (x[i] == 0) | (plan >= 4) {
            let _unused = ROUNDS[i % 4];
            panic!("no such plan");
        }
        for _ in 0..ROUNDS[plan] {
            item.barrier();
            out[i] += 1;
        }
    }
    let launch = |plan, out: &mut [u32]| meet(plan, &[1; 8], out).range(NdRange::new([8], [8])).on(&on.queue).run();
    faulted(launch(1 << 40, &mut [0; 8]), "no such plan");
    let mut out = [0; 8];
    launch(2, &mut out)?;
    same("out", &out, &[3; 8]);
    Ok(())
}

/// The last item faults before it has replaced an absurd value, which its neighbour takes as a bound or as an index.
fn what_a_faulted_item_never_wrote_neither_hangs_nor_hides_its_fault(on: &Target) -> Result {
    #[kernel]
    fn follow(item: NdItem<1>, as_bound: u32, x: &[u32], out: &mut [u32]) {
        let [lane] = item.local_id();
        let tile = item.local::<[u64; 8]>();
        tile[lane] = u64::MAX;
        item.barrier();
        tile[lane] = x[lane] as u64;
        item.barrier();
        let theirs = tile[(lane + 1) % 8];
        out[lane] = if as_bound == 1 {
            (0..theirs).fold(1, |hash: u32, turn| hash.wrapping_mul(31) ^ turn as u32)
        } else {
            x[theirs as usize]
        };
    }
    for as_bound in [0, 1] {
        let launched = follow(as_bound, &[1; 7], &mut [0; 8]).range(NdRange::new([8], [8])).on(&on.queue).run();
        assert_eq!(faulted(launched, &out_of_bounds(7, 7)).id(), [7]);
    }
    Ok(())
}

#[allow(clippy::needless_range_loop, reason = "the loops are what is tested")]
fn a_loop_whose_loads_go_in_batches_does_every_number_of_turns(on: &Target) -> Result {
    #[device]
    fn walk(turns: usize, x: &[u32], steps: &mut [u32]) -> u32 {
        let mut hash = 1_u32;
        for k in 0..turns {
            hash = hash.wrapping_mul(31) ^ x[3 * k];
            if hash % 2 == 1 {
                steps[k] = hash;
            }
        }
        for k in (1..3 * turns).step_by(3) {
            hash = hash.wrapping_mul(33) ^ x[x[k] as usize];
        }
        (2..3 * turns).step_by(3).fold(hash, |hash, k| hash.rotate_left(1) ^ x[k])
    }
    #[kernel]
    fn walks(item: Item<1>, x: &[u32], steps: &mut [[u32; MOST]], hashes: &mut [u32]) {
        let [turns] = item.id();
        hashes[turns] = walk(turns, x, &mut steps[turns]);
    }
    const MOST: usize = 41;
    let x: Vec<_> = (0..3 * MOST as u32).map(|at| at * at % 113).collect();
    let mut steps = [[0; MOST]; MOST];
    let mut hashes = [0; MOST];
    walks(&x, &mut steps, &mut hashes).range(MOST).on(&on.queue).run()?;
    for turns in 0..MOST {
        let mut expected = [0; MOST];
        assert_eq!(hashes[turns], walk(turns, &x, &mut expected), "{turns} turns");
        same(format_args!("{turns} turns"), &steps[turns], &expected);
    }
    Ok(())
}

fn a_strided_loop_takes_a_second_turn_only_if_its_range_has_one(on: &Target) -> Result {
    #[kernel]
    fn row_sums(item: NdItem<1>, rows: Const<usize>, x: &[u32], sums: &mut [u32]) {
        let [group] = item.group_id();
        let [lane] = item.local_id();
        let first = group * rows.0;
        for row in (first + lane..sums.len().min(first + rows.0)).step_by(4) {
            sums[row] += x[..row].iter().sum::<u32>();
        }
    }
    for rows in [4, 5] {
        let mut sums = [0; 11];
        row_sums(Const(rows), &[2; 11], &mut sums).range(NdRange::new([12], [4])).on(&on.queue).run()?;
        same(format_args!("{rows} rows to a group"), &sums, &[0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20]);
    }
    Ok(())
}
