//! Products of matrices of any layout, in batches, with a function applied to each result.

mod epilogue;
mod kernels;
mod schedule;
mod sums;

use std::marker::PhantomData;

use falx::prelude::*;
use falx::{Error, Result, ShapedView, ShapedViewMut};

pub(crate) use self::epilogue::Total;
use self::epilogue::{Mapped, Zipped};
pub(crate) use self::schedule::{Operands, multiply};
pub(crate) use self::sums::{ByFactor, InF32};
pub use self::sums::{FromSum, Multiplicand};
use crate::{Element, Map, Zip};

/// Sets `out` to the matrix product of `a` and `b`, on matrix units where the device has them.
///
/// Each is a matrix, or a batch of them along a first axis. A factor with one matrix serves the whole batch. Views may
/// have any strides, so a transpose is just [`transpose`](ShapedView::transpose).
///
/// The terms of an element are added in any order, as [`Multiplicand::Sum`]s, and rounded once. On a device with matrix
/// units, a large factor whose rows or columns are not a multiple of 16 bytes apart is first copied to scratch memory.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let (a, mut product) = (queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?, queue.zeros::<f32>(4)?);
/// falx_algorithms::gemm(a.shaped([2, 2])?, a.shaped([2, 2])?.transpose(), product.shaped_mut([2, 2])?)?;
/// assert_eq!(product.to_vec()?, [5.0, 11.0, 11.0, 25.0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn gemm<'a, T: Multiplicand, O: FromSum<T::Sum>>(
    a: impl Into<ShapedView<'a, T, 3>>,
    b: impl Into<ShapedView<'a, T, 3>>,
    out: impl Into<ShapedViewMut<'a, O, 3>>,
) -> Result<Event> {
    let operands = Operands::without_addend(a.into(), b.into(), out.into());
    check(&operands)?;
    multiply::<_, T::Sum, _, _, _, _>(ByFactor, Total(Rounded::<O>(PhantomData)), operands)
}

/// As [`gemm`], but each element of `out` is what `epilogue` makes of its sum.
pub fn gemm_map<'a, T: Multiplicand, O: Element, F: Map<T::Sum, Output = O>>(
    epilogue: F,
    a: impl Into<ShapedView<'a, T, 3>>,
    b: impl Into<ShapedView<'a, T, 3>>,
    out: impl Into<ShapedViewMut<'a, O, 3>>,
) -> Result<Event> {
    let operands = Operands::without_addend(a.into(), b.into(), out.into());
    check(&operands)?;
    multiply::<_, T::Sum, _, _, _, _>(ByFactor, Mapped(epilogue), operands)
}

/// As [`gemm`], but each element of `out` is what `epilogue` makes of its sum and of the element of `c` at its position.
///
/// A bias for each column is a `c` whose rows are 0 apart:
///
/// ```
/// use falx::{ShapedView, prelude::*};
/// use falx_algorithms::{function, gemm_zip};
///
/// #[device]
/// fn neuron(sum: f32, bias: f32) -> f32 {
///     (sum + bias).max(0.0)
/// }
///
/// # fn main() -> falx::Result<()> {
/// let queue = Device::best()?.queue()?;
/// let (x, weights, bias) = (queue.upload(&[1.0f32, 3.0])?, queue.upload(&[2.0, -2.0])?, queue.upload(&[1.0, 5.0])?);
/// let bias = ShapedView::strided(bias.view(), [2, 2], [0, 1])?;
/// let mut y = queue.zeros(4)?;
/// gemm_zip(function!(neuron(f32, f32) -> f32), x.shaped([2, 1])?, weights.shaped([1, 2])?, bias, y.shaped_mut([2, 2])?)?;
/// assert_eq!(y.to_vec()?, [3.0, 3.0, 7.0, 0.0]);
/// # Ok(())
/// # }
/// ```
pub fn gemm_zip<'a, T: Multiplicand, C: Element, O: Element, F: Zip<T::Sum, C, Output = O>>(
    epilogue: F,
    a: impl Into<ShapedView<'a, T, 3>>,
    b: impl Into<ShapedView<'a, T, 3>>,
    c: impl Into<ShapedView<'a, C, 3>>,
    out: impl Into<ShapedViewMut<'a, O, 3>>,
) -> Result<Event> {
    let operands = Operands { a: a.into(), b: b.into(), c: c.into(), out: out.into() };
    check(&operands)?;
    check_batch("c", operands.c.shape(), operands.out.shape())?;
    multiply::<_, T::Sum, _, _, _, _>(ByFactor, Zipped(epilogue), operands)
}

fn check<T: Element, C, O: Element>(Operands { a, b, out, .. }: &Operands<'_, T, C, O>) -> Result<()> {
    let [batch, m, n] = out.shape();
    let [_, _, k] = a.shape();
    check_batch("a", a.shape(), [batch, m, k])?;
    check_batch("b", b.shape(), [batch, k, n])
}

/// Fails unless the argument `name` has the shape that is needed, or is one matrix of it.
fn check_batch(name: &str, shape: [usize; 3], needed: [usize; 3]) -> Result<()> {
    if shape != needed && shape != [1, needed[1], needed[2]] {
        let message = format!(
            "`{name}` has the shape {shape:?}, as [batch, rows, columns], but `a` and `out` need {needed:?}; slice or \
             transpose it"
        );
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}

/// Makes an `O` of a sum.
#[derive(Clone, Copy, DeviceType)]
struct Rounded<O>(PhantomData<O>);

#[device]
impl<S, O: FromSum<S>> Map<S> for Rounded<O> {
    type Output = O;

    fn apply(self, sum: S) -> O {
        O::from_sum(sum)
    }
}
