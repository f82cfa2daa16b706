//! Reductions: of a whole input, by [`Launch::reduce`], and of each tile, for the algorithms that carry totals on.

use falx::__lang::Lent;
use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::accumulator::Accumulator;
use crate::function::{Borrowed, Same};
use crate::tile::{GROUP, groups, part, scan_group, striped};
use crate::{Element, Function, Key, Map, Max, Min, Operator, Sum, check_len};

/// Combines all elements, in order, into the one element of `out`. With no input, that is the operator's identity.
///
/// The result is the same from run to run on one device, even for a sum of floats.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Max, reduce};
///
/// let queue = Device::best()?.queue()?;
/// let mut greatest = queue.zeros(1)?;
/// reduce(Max, &queue.upload(&[3, 9, 4])?, &mut greatest)?;
/// assert_eq!(greatest.to_vec()?, [9]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn reduce<T: Element>(
    operator: impl Operator<T>,
    input: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    map_reduce(Same, operator, input, out)
}

/// As [`reduce`], over `function` of each element.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Sum, function, map_reduce};
///
/// #[device]
/// fn square(x: u8) -> u32 {
///     x as u32 * x as u32
/// }
///
/// # fn main() -> falx::Result<()> {
/// let queue = Device::best()?.queue()?;
/// let mut total = queue.zeros(1)?;
/// map_reduce(function!(square(u8) -> u32), Sum, &queue.upload(&[30, 40])?, &mut total)?;
/// assert_eq!(total.to_vec()?, [2500]);
/// # Ok(())
/// # }
/// ```
pub fn map_reduce<A: Element, T: Element>(
    function: impl Function<OnDevice: Map<A, Output = T>>,
    operator: impl Operator<T>,
    input: &impl AsView<A>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    check_len("a reduction", "out", out.as_view().len(), 1)?;
    let input = input.as_view();
    let queue = out.as_view().queue().clone();
    map_reduce_each(Lent(&function), &input).range(input.len()).on(&queue).reduce(operator).submit_to(out)
}

#[kernel]
fn map_reduce_each<A: Element, T, F: Map<A, Output = T>>(item: Item<1>, function: Borrowed<'_, F>, input: &[A]) -> T {
    let [i] = item.id();
    function.apply(input[i])
}

/// [`reduce`] with [`Sum`].
pub fn sum<T: Element>(input: &impl AsView<T>, out: &mut impl AsViewMut<T>) -> Result<Event>
where
    Sum: Operator<T>,
{
    reduce(Sum, input, out)
}

/// [`reduce`] with [`Min`].
pub fn min<T: Element>(input: &impl AsView<T>, out: &mut impl AsViewMut<T>) -> Result<Event>
where
    Min: Operator<T>,
{
    reduce(Min, input, out)
}

/// [`reduce`] with [`Max`].
pub fn max<T: Element>(input: &impl AsView<T>, out: &mut impl AsViewMut<T>) -> Result<Event>
where
    Max: Operator<T>,
{
    reduce(Max, input, out)
}

/// Sets the one element of `out` to the index of the first least element, in the order of [`Key`], or to
/// `usize::MAX` if there is none.
///
/// Unlike [`min`], it does not pass over a NaN, which in that order is beyond the infinity of its sign.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let mut index = queue.zeros(1)?;
/// falx_algorithms::arg_min(&queue.upload(&[3, -1, 4, -1])?, &mut index)?;
/// assert_eq!(index.to_vec()?, [1]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn arg_min<K: Key>(input: &impl AsView<K>, out: &mut impl AsViewMut<usize>) -> Result<Event> {
    find_extreme(0, input.as_view(), out.as_view_mut())
}

/// As [`arg_min`], for the first greatest element.
pub fn arg_max<K: Key>(input: &impl AsView<K>, out: &mut impl AsViewMut<usize>) -> Result<Event> {
    find_extreme(u64::MAX, input.as_view(), out.as_view_mut())
}

/// Finds the least rank, once the bits of `invert` are inverted in each.
fn find_extreme<K: Key>(invert: u64, input: View<'_, K>, mut out: ViewMut<'_, usize>) -> Result<Event> {
    check_len("a reduction", "out", out.len(), 1)?;
    let mut rank = out.queue().allocate::<u64>(1)?;
    ranks(invert, &input).range(input.len()).reduce(Least).submit_to((&mut rank, &mut out))
}

#[kernel]
fn ranks<K: Key>(item: Item<1>, invert: u64, input: &[K]) -> (u64, usize) {
    let [i] = item.id();
    (input[i].rank() ^ invert, i)
}

/// Sets each element of `out` to the result for one tile, whose length is a multiple of [`GROUP`].
pub(crate) fn reduce_each_tile<A: Element, T: Element>(
    read: impl Function<OnDevice: Read<A, T>>,
    operator: impl Operator<T>,
    tile: usize,
    input: View<'_, A>,
    out: &mut ViewMut<'_, T>,
) -> Result<Event> {
    reduce_tiles(Lent(&read), operator, Const(tile), &input, out).range(groups(input.len(), tile).1).submit()
}

#[kernel]
fn reduce_tiles<A: Element, T: Element, R: Read<A, T>, O: Operator<T>>(
    item: NdItem<1>,
    read: Borrowed<'_, R>,
    operator: O,
    tile: Const<usize>,
    input: &[A],
    out: &mut [T],
) {
    let [lane] = item.local_id();
    let [number] = item.group_id();
    let tile = tile.0;
    let ours = part(input, number, tile);
    let mut result = operator.identity();
    let mut take = |at: usize, element: A| result = operator.combine(result, read.read(number * tile + at, element));
    if O::COMMUTATIVE {
        striped(item, ours, tile, take);
    } else {
        let run = tile / GROUP;
        for at in lane * run..ours.len().min((lane + 1) * run) {
            take(at, ours[at]);
        }
    }
    let (_, total) = scan_group(item, operator, result);
    if lane == 0 {
        out[number] = total;
    }
}

/// Makes an operand of an element and its index.
#[device]
pub(crate) trait Read<A, T>: Copy + DeviceType + 'static {
    fn read(self, index: usize, element: A) -> T;
}

/// Reads a function of an element, widened by an [`Accumulator`].
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Widened<F, C>(pub F, pub C);

#[device]
impl<A, T, F: Map<A>, C: Accumulator<F::Output, T>> Read<A, T> for Widened<F, C> {
    fn read(self, _: usize, element: A) -> T {
        self.1.widen(self.0.apply(element))
    }
}

/// Takes the lesser rank, and of two equal ones the lesser index.
#[derive(Clone, Copy, DeviceType)]
struct Least;

#[device]
impl Operator<(u64, usize)> for Least {
    const COMMUTATIVE: bool = true;

    fn identity(self) -> (u64, usize) {
        (u64::MAX, usize::MAX)
    }

    fn combine(self, a: (u64, usize), b: (u64, usize)) -> (u64, usize) {
        if b.0 < a.0 || b.0 == a.0 && b.1 < a.1 { b } else { a }
    }
}
