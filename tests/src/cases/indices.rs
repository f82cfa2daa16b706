//! Indices are narrowed, loops are unrolled, and checks are proven away, but never past the edge where that is right.

use falx::prelude::*;

use super::faults::out_of_bounds;
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_search_finds_its_interval_and_faults_in_an_empty_table),
    case!(a_strided_loop_stops_at_its_end_even_at_the_top_of_its_type),
    case!(rows_are_summed_whether_or_not_they_are_aligned),
    case!(wrapped_neighbours_are_read_only_within_their_view),
    case!(a_list_of_neighbours_may_name_the_item_itself_or_hold_markers),
];

fn a_search_finds_its_interval_and_faults_in_an_empty_table(on: &Target) -> Result {
    #[kernel]
    fn search(item: Item<1>, grid: &[u32], keys: &[u32], out: &mut [u32]) {
        let [i] = item.id();
        let mut low = 0;
        let mut high = grid.len().wrapping_sub(1);
        while low + 1 < high {
            let middle = (low + high) / 2;
            if grid[middle] <= keys[i] {
                low = middle;
            } else {
                high = middle;
            }
        }
        out[i] = low as u32;
    }
    let launch = |grid: &[u32], out: &mut [u32]| search(grid, &[0, 10, 35, 99], out).range(4).on(&on.queue).run();
    let mut out = [9; 4];
    launch(&[0, 10, 20, 30, 40, 50], &mut out)?;
    same("intervals", &out, &[0, 1, 3, 4]);
    faulted(launch(&[], &mut out), "index out of bounds: the len is 0 but the index is 9223372036854775807");
    Ok(())
}

fn a_strided_loop_stops_at_its_end_even_at_the_top_of_its_type(on: &Target) -> Result {
    #[kernel]
    fn count(item: Item<1>, start: usize, end: usize, out: &mut [u32]) {
        let [i] = item.id();
        out[i] = (start + i..end).step_by(7).map(|at| (at - start) as u32).sum();
    }
    for start in [0, (1 << 31) - 17, (1 << 32) - 9, usize::MAX - 16] {
        let mut out = [0; 3];
        count(start, start + 16, &mut out).range(3).on(&on.queue).run()?;
        same(format_args!("from {start}"), &out, &[21, 24, 11]);
    }
    Ok(())
}

fn rows_are_summed_whether_or_not_they_are_aligned(on: &Target) -> Result {
    #[kernel]
    fn weigh(item: Item<1>, stride: usize, weights: &[u64], matrix: &[u32], out: &mut [u64]) {
        let [row] = item.id();
        out[row] = matrix[row * stride..].iter().zip(weights).map(|(&entry, weight)| entry as u64 * weight).sum();
    }
    let matrix: Vec<u32> = (0..36).collect();
    let weights: Vec<u64> = (1..=11).collect();
    for (stride, expected) in [(12, [440, 1232, 2024]), (11, [440, 1166, 1892])] {
        let mut out = [0; 3];
        weigh(stride, &weights, &matrix, &mut out).range(3).on(&on.queue).run()?;
        same(format_args!("rows of {stride}"), &out, &expected);
    }
    Ok(())
}

fn wrapped_neighbours_are_read_only_within_their_view(on: &Target) -> Result {
    const STEPS: [i32; 5] = [0, 1, -1, 1, -1];
    const WEIGHTS: [u32; 5] = [1, 10, 100, 1000, 10_000];
    #[kernel]
    fn gather(item: Item<2>, from: &Shaped<u32, 2>, out: &mut [u32]) {
        let [y, x] = item.id();
        let [rows, columns] = item.range();
        let wrap = |at: usize, step: i32, len: usize| match step {
            1 if at + 1 == len => 0,
            1 => at + 1,
            -1 if at == 0 => len - 1,
            -1 => at - 1,
            _ => at,
        };
        let near: [u32; 5] = std::array::from_fn(|q| {
            if q < 3 { from[[y, wrap(x, STEPS[q], columns)]] } else { from[[wrap(y, STEPS[q], rows), x]] }
        });
        out[item.linear_id()] = near.iter().zip(WEIGHTS).map(|(value, weight)| value * weight).sum();
    }
    let from = on.queue.upload(&[1, 2, 3, 4, 5, 6, 7, 8, 9])?;
    let mut out = on.queue.zeros(12)?;
    gather(from.shaped([3, 3])?, &mut out).range(Range::new([3, 3])).run()?;
    same("sums", &out.to_vec()?[..9], &[74321, 85132, 96213, 17654, 28465, 39546, 41987, 52798, 63879]);
    let launched = gather(from.shaped([3, 3])?, &mut out).range(Range::new([3, 4])).run();
    faulted(launched, "index out of bounds on axis 1: the len is 3 but the index is 3");
    Ok(())
}

fn a_list_of_neighbours_may_name_the_item_itself_or_hold_markers(on: &Target) -> Result {
    #[kernel]
    fn others(item: Item<1>, list: &[u32], charges: &[u32], out: &mut [[u32; 2]]) {
        let [i] = item.id();
        let mut sums = [0; 2];
        for &j in &list[..list.len() - 1] {
            if j as usize == i {
                continue;
            }
            sums[0] += charges[j as usize];
        }
        for &j in list {
            if j != u32::MAX {
                sums[1] += charges[j as usize];
            }
        }
        out[i] = sums;
    }
    let launch = |list: &[u32], out: &mut [[u32; 2]]| others(list, &[1, 10, 100], out).range(2).on(&on.queue).run();
    let mut out = [[0; 2]; 2];
    launch(&[0, 1, 2, 2, 1, 2, u32::MAX], &mut out)?;
    same("sums", &out, &[[320, 321], [301, 321]]);
    faulted(launch(&[0, 1, 2, 7, 5, 2, u32::MAX], &mut out), &out_of_bounds(3, 7));
    Ok(())
}
