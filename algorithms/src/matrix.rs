//! Dense matrices, in row-major order.

use std::marker::PhantomData;

use falx::prelude::*;
use falx::{AsView, AsViewMut, Error, Result};

use crate::function::Same;
use crate::gemm::{ByFactor, InF32, Operands, Total, multiply};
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

/// Sets the `m`×`n` matrix `out` to the product of the `m`×`k` matrix `a` and the `k`×`n` matrix `b`.
///
/// It is [`gemm`](crate::gemm) for whole buffers, and for any [`Number`]. `f16` and `bf16` are multiplied and summed in
/// `f32` and rounded once, and all else in its own type.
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
    let [a, b] = [a.shaped([1, m, k])?, b.shaped([1, k, n])?];
    let operands = Operands::without_addend(a, b, out.shaped_mut([1, m, n])?);
    if const { T::ACCUMULATES_IN_F32 } {
        let in_f32 = InF32::<T>(PhantomData);
        multiply::<_, f32, _, _, _, _>(in_f32, Total(in_f32), operands)
    } else {
        multiply::<_, T, _, _, _, _>(ByFactor, Total(Same), operands)
    }
}
