//! Dense matrices, in row-major order.

use falx::prelude::*;
use falx::{AsView, AsViewMut, Error, Result};

use crate::accumulator::{Accumulator, NumberInF32, OwnType};
use crate::tile::{GROUP, groups_to_fill};
use crate::{Element, check_len};

/// Fails unless the argument `name` holds a matrix of this shape.
fn check_shape(name: &str, len: usize, [rows, columns]: [usize; 2]) -> Result<()> {
    let overflow = || Error::new(ErrorKind::InvalidArgument, format!("no buffer can hold a {rows}×{columns} matrix"));
    check_len(&format!("a {rows}×{columns} matrix"), name, len, rows.checked_mul(columns).ok_or_else(overflow)?)
}

/// One group for each square of `side` that covers a matrix.
fn squares([rows, columns]: [usize; 2], side: usize) -> NdRange<1> {
    NdRange::new([rows.div_ceil(side) * columns.div_ceil(side) * GROUP], [GROUP])
}

/// The first row and column of this group's square.
#[device]
fn corner(item: NdItem<1>, columns: usize, side: usize) -> [usize; 2] {
    let [square] = item.group_id();
    let across = columns.div_ceil(side).max(1);
    [square / across * side, square % across * side]
}

/// Writes the transpose of a matrix whose shape is `[rows, columns]`. It needs no scratch memory.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let mut turned = queue.zeros(6)?;
/// falx_algorithms::transpose([2, 3], &queue.upload(&[1, 2, 3, 4, 5, 6])?, &mut turned)?;
/// assert_eq!(turned.to_vec()?, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn transpose<T: Element>(shape: [usize; 2], input: &impl AsView<T>, out: &mut impl AsViewMut<T>) -> Result<Event> {
    let input = input.as_view();
    let mut out = out.as_view_mut();
    check_shape("input", input.len(), shape)?;
    check_shape("out", out.len(), shape)?;
    // A software driver would only have one more kernel to compile.
    let is_large = input.len() / (32 * 32) >= groups_to_fill(out.queue()) || out.queue().device().info().software;
    let side = if size_of::<T>() <= 8 && is_large { 32 } else { 16 };
    let square = Local::new(side * (side + 1));
    turn_squares(shape, Const(side), &input, &mut out, square).range(squares(shape, side)).submit()
}

/// Goes through local memory, so that both the reads and the writes run along rows.
#[kernel]
fn turn_squares<T: Element>(
    item: NdItem<1>,
    shape: [usize; 2],
    side: Const<usize>,
    input: &[T],
    out: &mut [T],
    mut square: Local<T>,
) {
    let [lane] = item.local_id();
    let [rows, columns] = shape;
    let side = side.0;
    let [top, left] = corner(item, columns, side);
    let x = lane % side;
    for round in 0..side * side / GROUP {
        let y = (round * GROUP + lane) / side;
        if top + y < rows && left + x < columns {
            square[y * (side + 1) + x] = input[(top + y) * columns + left + x];
        }
    }
    item.barrier();
    for round in 0..side * side / GROUP {
        let y = (round * GROUP + lane) / side;
        if left + y < columns && top + x < rows {
            out[(left + y) * rows + top + x] = square[x * (side + 1) + y];
        }
    }
}

/// The side of the square of the product that a group computes.
const SIDE: usize = 128;
/// How much of the inner dimension a group has in local memory at once.
const DEPTH: usize = 8;
/// The elements of each factor that an item fetches for that.
const FETCHES: usize = SIDE * DEPTH / GROUP;

/// Sets the `m`×`n` matrix `out` to the product of the `m`×`k` matrix `a` and the `k`×`n` matrix `b`.
///
/// Each element is summed in order; multiplications and additions may be fused. `f16` and `bf16` are multiplied and
/// summed in `f32` and rounded once, and all else in its own type. It needs no scratch memory.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let (a, b, mut product) = (queue.upload(&[1.0, 2.0, 3.0, 4.0])?, queue.upload(&[10.0, 1.0])?, queue.zeros(2)?);
/// falx_algorithms::matmul::<f32>([2, 2, 1], &a, &b, &mut product)?;
/// assert_eq!(product.to_vec()?, [12.0, 34.0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn matmul<T: Number + Element>(
    [m, k, n]: [usize; 3],
    a: &impl AsView<T>,
    b: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    let a = a.as_view();
    let b = b.as_view();
    let mut out = out.as_view_mut();
    check_shape("a", a.len(), [m, k])?;
    check_shape("b", b.len(), [k, n])?;
    check_shape("out", out.len(), [m, n])?;
    let grid = squares([m, n], SIDE);
    if T::ACCUMULATES_IN_F32 {
        multiply_squares::<T, f32, _>(NumberInF32, [m, k, n], &a, &b, &mut out).range(grid).submit()
    } else {
        multiply_squares::<T, T, _>(OwnType, [m, k, n], &a, &b, &mut out).range(grid).submit()
    }
}

/// Where the `nth` of an item's eight rows or columns lies in the square. They come as two runs of four, which
/// local memory can give at once and without a conflict between items.
#[device]
fn spread(position: usize, nth: usize) -> usize {
    nth / 4 * (SIDE / 2) + position * 4 + nth % 4
}

/// Each item keeps 8×8 sums in registers, and fetches the next slab of the factors while it multiplies this one.
#[kernel(fma)]
fn multiply_squares<T: Number + Element, A: Number + Element, C: Accumulator<T, A>>(
    item: NdItem<1>,
    accumulator: C,
    shape: [usize; 3],
    a: &[T],
    b: &[T],
    out: &mut [T],
) {
    let [lane] = item.local_id();
    let [m, k, n] = shape;
    let [top, left] = corner(item, n, SIDE);
    // The first is transposed as it is stored, and padded so that those stores do not conflict.
    let a_slab = item.local::<[[A; SIDE + 4]; DEPTH]>();
    let b_slab = item.local::<[[A; SIDE]; DEPTH]>();
    let in_a = |nth: usize| [nth * (GROUP / DEPTH) + lane / DEPTH, lane % DEPTH];
    let in_b = |nth: usize| [nth * (GROUP / SIDE) + lane / SIDE, lane % SIDE];
    let fetch = |first: usize| {
        let mut fetched = [[T::ZERO; 2]; FETCHES];
        #[unroll]
        for nth in 0..FETCHES {
            let [y, a_depth] = in_a(nth);
            let [b_depth, x] = in_b(nth);
            if top + y < m && first + a_depth < k {
                // SAFETY: the row and column are within the shape, which `matmul` checked against the length.
                fetched[nth][0] = unsafe { *a.get_unchecked((top + y) * k + first + a_depth) };
            }
            if first + b_depth < k && left + x < n {
                // SAFETY: likewise.
                fetched[nth][1] = unsafe { *b.get_unchecked((first + b_depth) * n + left + x) };
            }
        }
        fetched
    };

    let mut sums = [[A::ZERO; 8]; 8];
    let mut next = fetch(0);
    for slab in 0..k.div_ceil(DEPTH) {
        item.barrier();
        #[unroll]
        for nth in 0..FETCHES {
            let [y, a_depth] = in_a(nth);
            let [b_depth, x] = in_b(nth);
            a_slab[a_depth][y] = accumulator.widen(next[nth][0]);
            b_slab[b_depth][x] = accumulator.widen(next[nth][1]);
        }
        item.barrier();
        next = fetch((slab + 1) * DEPTH);
        #[unroll]
        for depth in 0..DEPTH {
            #[unroll]
            for y in 0..8 {
                #[unroll]
                for x in 0..8 {
                    sums[y][x] += a_slab[depth][spread(lane / 16, y)] * b_slab[depth][spread(lane % 16, x)];
                }
            }
        }
    }

    #[unroll]
    for y in 0..8 {
        #[unroll]
        for x in 0..8 {
            let row = top + spread(lane / 16, y);
            let column = left + spread(lane % 16, x);
            if row < m && column < n {
                out[row * n + column] = accumulator.narrow(sums[y][x]);
            }
        }
    }
}
