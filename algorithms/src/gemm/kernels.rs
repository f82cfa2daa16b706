//! The kernels of a product.

use falx::prelude::*;
use falx::{Factor, Group, Tile};

use super::epilogue::{Epilogue, in_batch};
use super::sums::Summation;
use crate::Element;

/// Stores what the epilogue makes of the sums whose first is at `[batch, row, column]`.
#[device]
fn finish<S: Element, C: Element, O: Element, F: Epilogue<S, C, O>, const R: usize, const N: usize>(
    epilogue: F,
    sums: Tile<S, R, N>,
    corner: [usize; 3],
    c: &Shaped<C, 3>,
    out: &mut Shaped<O, 3>,
) {
    let [batch, top, left] = corner;
    let rows = (out.shape()[1] - top).min(R) as u32;
    let columns = (out.shape()[2] - left).min(N) as u32;
    let is_inside = Tile::from_fn(|[i, j]| ((i as u32) < rows) & ((j as u32) < columns));
    out.at_mut(batch).store([top, left], epilogue.finish(sums, is_inside, c, corner));
}

/// A group takes `R` rows and `N` columns of the product, and `K` of the inner dimension at a time.
#[kernel]
pub(super) fn multiply_tiles<
    T: Element,
    S: Number + Element,
    C: Element,
    O: Element,
    M: Summation<T, S>,
    F: Epilogue<S, C, O>,
    const R: usize,
    const K: usize,
    const N: usize,
>(
    group: Group<3>,
    summation: M,
    epilogue: F,
    a: &Shaped<T, 3>,
    b: &Shaped<T, 3>,
    c: &Shaped<C, 3>,
    out: &mut Shaped<O, 3>,
) {
    let [batch, down, across] = group.id();
    let [top, left] = [R * down, N * across];
    let a = in_batch(a, batch);
    let b = in_batch(b, batch);
    let mut sums = Tile::<S, R, N>::splat(S::ZERO);
    for step in 0..a.shape()[1].div_ceil(K) {
        sums = summation.mma::<R, K, N>(sums, a.load([top, K * step]), b.load([K * step, left]));
    }
    finish(epilogue, sums, [batch, top, left], c, out);
}

/// For an `a` of one row. Each element of `b` is used once, so only the loads matter.
///
/// A group takes `N` columns, `K` rows at a time. If `b` is stored `BY_COLUMNS`, it is given the transposes of `b`, `c`
/// and `out`, and otherwise that of `a`. So no tile is narrower than the loads, which would then be as narrow.
#[kernel(fma)]
pub(super) fn multiply_row<
    T: Element,
    S: Number + Element,
    C: Element,
    O: Element,
    M: Summation<T, S>,
    F: Epilogue<S, C, O>,
    const BY_COLUMNS: bool,
    const N: usize,
    const K: usize,
>(
    group: Group<2>,
    summation: M,
    epilogue: F,
    a: &Shaped<T, 3>,
    b: &Shaped<T, 3>,
    c: &Shaped<C, 3>,
    out: &mut Shaped<O, 3>,
) {
    let [batch, across] = group.id();
    let left = N * across;
    let a = in_batch(a, batch);
    let b = in_batch(b, batch);
    let steps = a.shape()[usize::from(BY_COLUMNS)].div_ceil(K);
    let pair = |a: T, b: T| (a, b);
    let add = |sum: S, (a, b): (T, T)| summation.step(sum, a, b);
    // Unlike `+`, this wraps in every build.
    let combine = |x: S, y: S| <S as Factor<S>>::multiply_add(x, y, S::ONE);
    if BY_COLUMNS {
        let mut terms = Tile::<S, N, K>::splat(S::ZERO);
        for step in 0..steps {
            let row = a.load::<1, K>([0, K * step]).broadcast_down::<N>();
            terms = terms.zip(row.zip(b.load([left, K * step]), pair), add);
        }
        finish(epilogue, terms.reduce_rows(combine), [batch, left, 0], c, out);
    } else {
        let mut terms = Tile::<S, K, N>::splat(S::ZERO);
        for step in 0..steps {
            let column = a.load::<K, 1>([K * step, 0]).broadcast::<N>();
            terms = terms.zip(column.zip(b.load([K * step, left]), pair), add);
        }
        finish(epilogue, terms.reduce_columns(combine), [batch, 0, left], c, out);
    }
}

#[kernel]
pub(super) fn copy_tiles<T: Element, const R: usize, const C: usize>(
    group: Group<3>,
    from: &Shaped<T, 3>,
    to: &mut Shaped<T, 3>,
) {
    let [batch, down, across] = group.id();
    to.at_mut(batch).store([R * down, C * across], from.at(batch).load::<R, C>([R * down, C * across]));
}
