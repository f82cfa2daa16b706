//! Products whose factors and results lie in views that a copy engine can describe, and in some that it just cannot.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{Group, Pod, ShapedView, ShapedViewMut, Tile, bf16};
use falx_algorithms::FromSum;

use super::{Matrix, ROWS, product_of, small};
use crate::compare::{faulted, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(a_product_keeps_to_its_views_wherever_they_start_and_end),
    case!(loops_of_products_may_end_between_two_loads),
    case!(a_fault_in_a_closure_ends_the_loads_that_are_ahead),
    case!(each_product_of_a_burst_or_a_graph_has_its_own_views),
];

/// What lies around a view.
const MARGIN: i8 = 99;

/// Multiplies the columns of `a` from `skipped` on, and stores the result as many columns into `c`.
#[kernel]
fn skipping<O: FromSum<f32>, const R: usize, const K: usize, const C: usize>(
    group: Group<3>,
    skipped: usize,
    a: &Shaped<bf16, 3>,
    b: &Shaped<bf16, 2>,
    c: &mut Shaped<O, 3>,
) {
    let [batch, down, across] = group.id();
    let mut sum = Tile::<f32, R, C>::splat(0.0);
    for k in (0..b.shape()[0]).step_by(K) {
        sum = sum.mma(a.at(batch).load::<R, K>([R * down, skipped + k]), b.load::<K, C>([k, C * across]));
    }
    c.at_mut(batch).store([R * down, skipped + C * across], sum.map(|sum| O::from_sum(sum)));
}

/// Two matrices whose rows take turns in a buffer, with a margin after each row and after the last.
struct Interleaved {
    shape: [usize; 3],
    /// The elements before the first.
    start: usize,
}

impl Interleaved {
    fn strides(&self) -> [usize; 3] {
        let pitch = (self.shape[2] + 1).next_multiple_of(16);
        [pitch, 2 * pitch, 1]
    }

    /// The buffer in which each row ends with the next `len` of `values`.
    fn holding(&self, values: impl IntoIterator<Item = i32>, len: usize) -> Vec<f32> {
        let [_, rows, columns] = self.shape;
        let [to_matrix, to_row, _] = self.strides();
        let mut buffer = vec![f32::from(MARGIN); self.start + (rows + 2) * to_row];
        for (at, value) in values.into_iter().enumerate() {
            let row = at / len / rows * to_matrix + at / len % rows * to_row;
            buffer[self.start + row + columns - len + at % len] = value as f32;
        }
        buffer
    }
}

/// Both views of two matrices are `start` elements into their buffers, and the results have `beyond` columns more than a
/// tile.
fn check<O: FromSum<f32> + Pod + PartialEq + Debug, const R: usize, const K: usize, const C: usize>(
    on: &Target,
    [start, skipped, beyond]: [usize; 3],
    is_specialized: bool,
) -> Result {
    let [m, k, n] = [R + 3, 5 * K + 3, C + beyond];
    let a = small(2 * m * k, 1);
    let b = small(k * n, 2);
    let left = Interleaved { shape: [2, m, skipped + k], start };
    let out = Interleaved { shape: [2, m, skipped + n], start };
    let factors = left.holding(a.iter().copied().map(i32::from), k).into_iter().map(bf16::from_f32);
    let factors = on.queue.upload(&Vec::from_iter(factors))?;
    let right = Matrix::new(on, &b, [k, n], ROWS, to_bf16)?;
    let expected = Vec::from_iter(out.holding(product_of(&a, &b, [2 * m, k, n]), n).into_iter().map(O::from_sum));
    let mut results = on.queue.filled(O::from_sum(MARGIN.into()), expected.len())?;

    let from = ShapedView::strided(factors.slice(start..), left.shape, left.strides())?;
    let to = ShapedViewMut::strided(results.slice_mut(start..), out.shape, out.strides())?;
    let launch = skipping::<O, R, K, C>(skipped, from, right.view()?, to).range([2, 2, 2]);
    if is_specialized { launch.specialize() } else { launch }.run()?;
    same(format_args!("tiles of {R}×{K}×{C} at {:?}", [start, skipped, beyond]), &results.to_vec()?, &expected);
    Ok(())
}

fn to_bf16(value: i8) -> bf16 {
    bf16::from_f32(value.into())
}

fn a_product_keeps_to_its_views_wherever_they_start_and_end(on: &Target) -> Result {
    // All aligned; with a corner that is not; with rows that end unaligned; and with views that start so.
    for placement in [[8, 8, 8], [0, 3, 5], [0, 0, 5], [1, 0, 8]] {
        check::<bf16, 64, 16, 32>(on, placement, false)?;
    }
    check::<f32, 64, 16, 48>(on, [4, 0, 4], false)?;
    // A corner must still be found once the lengths are constants.
    check::<bf16, 64, 16, 32>(on, [0, 8, 8], true)?;
    if on.is_thorough() {
        check::<bf16, 128, 64, 256>(on, [0, 0, 72], false)?;
        check::<f32, 128, 64, 192>(on, [0, 0, 72], false)?;
        check::<bf16, 384, 32, 16>(on, [0, 0, 8], false)?;
    }
    Ok(())
}

fn loops_of_products_may_end_between_two_loads(on: &Target) -> Result {
    /// Round `n` takes `n` steps, and then starts one more.
    #[kernel]
    fn rounds(_: Group<1>, count: usize, a: &Shaped<bf16, 2>, b: &Shaped<bf16, 2>, c: &mut Shaped<f32, 2>) {
        let mut sum = Tile::<f32, 64, 16>::splat(0.0);
        for round in 0..count {
            for step in 0..count {
                let left = a.load::<64, 16>([0, 16 * step]);
                if step == round {
                    break;
                }
                sum = sum.mma(left, b.load::<16, 16>([16 * step, 0]));
            }
        }
        c.store([0, 0], sum);
    }
    const ROUNDS: usize = 7;
    let shape @ [m, k, n] = [64, 16 * ROUNDS, 16];
    let a = small(m * k, 1);
    let b = small(k * n, 2);
    let left = Matrix::new(on, &a, [m, k], ROWS, to_bf16)?;
    let right = Matrix::new(on, &b, [k, n], ROWS, to_bf16)?;
    let mut out = on.queue.zeros::<f32>(m * n)?;
    rounds(ROUNDS, left.view()?, right.view()?, out.shaped_mut([m, n])?).range(1).run()?;

    let repeated = Vec::from_iter(b.iter().enumerate().map(|(at, &it)| it * (ROUNDS - 1 - at / n / 16) as i8));
    let expected = product_of(&a, &repeated, shape).into_iter().map(|sum| sum as f32);
    same("all rounds", &out.to_vec()?, &Vec::from_iter(expected));
    Ok(())
}

fn a_fault_in_a_closure_ends_the_loads_that_are_ahead(on: &Target) -> Result {
    #[kernel]
    fn bounded(group: Group<1>, most: f32, a: &Shaped<bf16, 2>, c: &mut Shaped<f32, 2>) {
        let mut sum = Tile::<f32, 64, 64>::splat(0.0);
        for k in (0..a.shape()[1]).step_by(16) {
            let factor = a.load::<64, 16>([0, k]);
            sum = sum.mma(factor, factor.transpose()).map(|sum| {
                assert!(sum <= most, "a sum is too large");
                sum
            });
        }
        c.store([64 * group.id()[0], 0], sum);
    }
    let groups = if on.is_thorough() { 2000 } else { 2 };
    let ones = on.queue.filled(bf16::ONE, 64 * 128)?;
    let mut out = on.queue.zeros::<f32>(groups * 64 * 64)?;
    let mut launch =
        |most| bounded(most, ones.shaped([64, 128])?, out.shaped_mut([groups * 64, 64])?).range(groups).run();
    faulted(launch(20.0), "a sum is too large");
    launch(128.0)?;
    same("the next product", &out.to_vec()?, &vec![128.0; groups * 64 * 64]);
    Ok(())
}

fn each_product_of_a_burst_or_a_graph_has_its_own_views(on: &Target) -> Result {
    const LAUNCHES: usize = 50;
    let [m, k, n] = [2, 16, 32];
    let a = small(LAUNCHES * m * k, 1);
    let b = small(k * n, 2);
    let left = on.queue.upload(&Vec::from_iter(a.iter().copied().map(to_bf16)))?;
    let right = Matrix::new(on, &b, [k, n], ROWS, to_bf16)?;
    let sums = product_of(&a, &b, [LAUNCHES * m, k, n]);
    let expected = Vec::from_iter(sums.into_iter().map(|sum| bf16::from_f32(sum as f32)));
    let submit_all = |out: &mut Buffer<bf16>| {
        (0..LAUNCHES).try_for_each(|at| {
            let from = left.shaped([LAUNCHES, m, k])?.slice(0, at..=at);
            let to = out.shaped_mut([LAUNCHES, m, n])?.slice(0, at..=at);
            skipping::<bf16, 64, 16, 32>(0, from, right.view()?, to).range([1; 3]).submit().map(drop)
        })
    };

    let mut out = on.queue.filled(bf16::NAN, expected.len())?;
    submit_all(&mut out)?;
    same("a burst", &out.to_vec()?, &expected);
    let graph = on.queue.record(|| submit_all(&mut out))?;
    for _ in 0..2 {
        out.fill(bf16::NAN)?;
        graph.submit()?;
        same("a graph", &out.to_vec()?, &expected);
    }
    Ok(())
}
