//! What the compiler makes of a launch's sizes, in proofs, narrowed indices and specialised programs, shows in no result.

use falx::prelude::*;

use super::faults::out_of_bounds;
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_stencil_is_the_same_at_each_size),
    case!(checks_return_when_a_launch_needs_them),
    case!(an_index_below_zero_is_reported_whole),
    case!(specialized_launches_follow_their_lengths_and_strides),
];

fn specialized_if<I>(specialized: bool, launch: Launch<'_, I>) -> Launch<'_, I> {
    if specialized { launch.specialize() } else { launch }
}

/// With no margin, it reads outside the plane.
#[kernel]
fn cross(item: Item<2>, margin: Const<bool>, from: &[u32], to: &mut [u32]) {
    let [y, x] = item.id();
    let [height, width] = item.range();
    let i = y * width + x;
    if margin.0 && (x == 0 || y == 0 || x == width - 1 || y == height - 1) {
        return;
    }
    to[i] = from[i.wrapping_sub(width)] + from[i - 1] * 3 + from[i + 1] * 5 + from[i + width] * 7;
}

fn a_stencil_is_the_same_at_each_size(on: &Target) -> Result {
    // The last is too wide for indices to be proven to fit 32 bits.
    for [height, width] in [[5, 7], [7, 5], [3, 40_000]] {
        let from: Vec<_> = (0..(height * width) as u32).map(|n| n % 251 * (n % 13)).collect();
        let inside = |i: usize| (1..height - 1).contains(&(i / width)) && (1..width - 1).contains(&(i % width));
        let around = |i: usize| from[i - width] + from[i - 1] * 3 + from[i + 1] * 5 + from[i + width] * 7;
        let expected: Vec<_> = (0..from.len()).map(|i| if inside(i) { around(i) } else { 0 }).collect();
        for specialized in [false, true] {
            let mut to = vec![0; from.len()];
            specialized_if(specialized, cross(Const(true), &from, &mut to))
                .range([height, width])
                .on(&on.queue)
                .run()?;
            same(format_args!("{height}×{width}, specialised: {specialized}"), &to, &expected);
        }
    }
    Ok(())
}

#[kernel]
fn row_sums(item: Item<1>, width: usize, matrix: &[u32], sums: &mut [u32]) {
    let [row] = item.id();
    for column in 0..width {
        sums[row] += matrix[row * width + column];
    }
}

fn checks_return_when_a_launch_needs_them(on: &Target) -> Result {
    let matrix = on.queue.upload(&[1, 2, 3, 4, 5, 6])?;
    let mut sums = on.queue.zeros(2)?;
    for _ in 0..2 {
        sums.fill(0)?;
        row_sums(3, &matrix, &mut sums).range(2).run()?;
        assert_eq!(sums.to_vec()?, [6, 15]);
        faulted(row_sums(4, &matrix, &mut sums).range(2).run(), &out_of_bounds(6, 6));
        faulted(row_sums(2, &matrix, &mut sums).range(3).run(), &out_of_bounds(2, 2));
        faulted(row_sums(3, &matrix.slice(1..), &mut sums).range(2).run(), &out_of_bounds(5, 5));
    }
    Ok(())
}

fn an_index_below_zero_is_reported_whole(on: &Target) -> Result {
    let from = on.queue.zeros(3)?;
    let mut to = on.queue.zeros(3)?;
    for specialized in [false, true] {
        let launch = specialized_if(specialized, cross(Const(false), &from, &mut to));
        assert_eq!(faulted(launch.range([1, 1]).run(), &out_of_bounds(3, u64::MAX)).id(), [0, 0]);
    }
    Ok(())
}

#[kernel]
fn flatten(item: Item<2>, add: usize, from: &Shaped<u32, 2>, to: &mut [u32]) {
    let [y, x] = item.id();
    let [_, width] = item.range();
    to[y * width + x] = from[[y, x]] + add as u32;
}

fn specialized_launches_follow_their_lengths_and_strides(on: &Target) -> Result {
    let from = on.queue.upload(&[1, 2, 3, 4])?;
    let mut to = on.queue.zeros(4)?;
    let square = from.shaped([2, 2])?;
    for (add, view, expected) in
        [(0, square, [1, 2, 3, 4]), (10, square, [11, 12, 13, 14]), (0, square.transpose(), [1, 3, 2, 4])]
    {
        flatten(add, view, &mut to).range([2, 2]).specialize().run()?;
        assert_eq!(to.to_vec()?, expected);
    }
    let short = flatten(0, square, &mut to.slice_mut(..3)).range([2, 2]).specialize().run();
    assert_eq!(faulted(short, &out_of_bounds(3, 3)).id(), [1, 1]);
    Ok(())
}
