//! Scans, also known as prefix sums.

use falx::prelude::*;
use falx::{AsView, AsViewMut, Result};

use crate::accumulator::{Accumulator, OwnType, accumulate};
use crate::carry::{Carries, carry_into, claim_tile};
use crate::function::Same;
use crate::reduce::Widened;
use crate::tile::{GROUP, groups, part, scan_bytes, scan_group, striped, tile_len};
use crate::{Element, Operator, check_len, runs};

/// Sets `out[i]` to the combination of `input[..=i]`.
///
/// The result is the same from run to run on one device, even for a sum of floats. Scratch memory is two elements or
/// eight bytes for each tile, which is 256 to some thousands of elements.
///
/// See [`Operator`] for an example.
pub fn inclusive_scan<T: Element>(
    operator: impl Operator<T>,
    input: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    scan(operator, true, Some(input.as_view()), out.as_view_mut())
}

/// As [`inclusive_scan`], but of `input[..i]`, so `out[0]` is the operator's identity.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Sum, exclusive_scan};
///
/// let queue = Device::best()?.queue()?;
/// let mut offsets = queue.zeros(3)?;
/// exclusive_scan(Sum, &queue.upload(&[3, 9, 4])?, &mut offsets)?;
/// assert_eq!(offsets.to_vec()?, [0, 3, 12]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn exclusive_scan<T: Element>(
    operator: impl Operator<T>,
    input: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<Event> {
    scan(operator, false, Some(input.as_view()), out.as_view_mut())
}

/// As [`inclusive_scan`], but the results replace the input.
///
/// ```
/// # use falx::prelude::*;
/// use falx_algorithms::{Sum, inclusive_scan_in_place};
///
/// let mut values = Device::best()?.queue()?.upload(&[3, 9, 4])?;
/// inclusive_scan_in_place(Sum, &mut values)?;
/// assert_eq!(values.to_vec()?, [3, 12, 16]);
/// # Ok::<(), falx::Error>(())
/// ```
pub fn inclusive_scan_in_place<T: Element>(
    operator: impl Operator<T>,
    values: &mut impl AsViewMut<T>,
) -> Result<Event> {
    scan(operator, true, None, values.as_view_mut())
}

/// As [`exclusive_scan`], but the results replace the input.
pub fn exclusive_scan_in_place<T: Element>(
    operator: impl Operator<T>,
    values: &mut impl AsViewMut<T>,
) -> Result<Event> {
    scan(operator, false, None, values.as_view_mut())
}

/// With no `input`, it scans `out` in place.
fn scan<T: Element, O: Operator<T>>(
    operator: O,
    inclusive: bool,
    input: Option<View<'_, T>>,
    out: ViewMut<'_, T>,
) -> Result<Event> {
    check_len("a scan", "out", out.len(), input.map_or(out.len(), |input| input.len()))?;
    accumulate!(|accumulator, operator: O| scan_in(accumulator, operator, inclusive, input, out))
}

/// An exclusive scan of running results, which need no widening. With no `input`, it scans `out` in place.
pub(crate) fn scan_totals<A: Element>(
    operator: impl Operator<A>,
    input: Option<View<'_, A>>,
    out: ViewMut<'_, A>,
) -> Result<Event> {
    scan_in(OwnType, operator, false, input, out)
}

fn scan_in<T: Element, A: Element>(
    accumulator: impl Accumulator<T, A>,
    operator: impl Operator<A>,
    inclusive: bool,
    input: Option<View<'_, T>>,
    mut out: ViewMut<'_, T>,
) -> Result<Event> {
    if runs::suit(out.queue()) {
        return runs::scan::scan(accumulator, operator, inclusive, input, out);
    }
    let len = out.len();
    let tile = tile_len(out.queue(), len, size_of::<A>(), scan_bytes::<A>() + Carries::<A>::LOCAL_BYTES, 43);
    let read = Widened(Same, accumulator);
    let Carries { chained, mut links, totals } =
        Carries::new(out.queue(), read, operator, tile, input.unwrap_or(out.view()))?;
    let nothing = out.queue().allocate(0)?;
    scan_tiles(
        accumulator,
        operator,
        inclusive,
        Const(input.is_none()),
        &input.unwrap_or(nothing.view()),
        &mut out,
        Const(chained),
        &mut links,
        &totals,
        Local::new(tile),
    )
    .range(groups(len, tile).1)
    .submit()
}

/// The tile passes through local memory, where each item takes a run of neighbouring elements.
#[kernel]
fn scan_tiles<T: Element, A: Element, C: Accumulator<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    accumulator: C,
    operator: O,
    inclusive: bool,
    in_place: Const<bool>,
    input: &[T],
    out: &mut [T],
    chained: Const<bool>,
    links: &[Atomic<u64>],
    totals: &[A],
    mut tile: Local<A>,
) {
    let [lane] = item.local_id();
    let full = tile.len();
    let number = claim_tile(item, chained.0, links);
    let ours = part(if in_place.0 { &*out } else { input }, number, full);
    let len = ours.len();
    let run = full / GROUP;
    striped(item, ours, full, |at, element| tile[at] = accumulator.widen(element));
    // Past the end of the input, so that the operator sees nothing that was left in local memory.
    for at in (len + lane..full).step_by(GROUP) {
        tile[at] = operator.identity();
    }
    item.barrier();

    let mut own = operator.identity();
    #[unroll]
    for nth in 0..run {
        own = operator.combine(own, tile[lane * run + nth]);
    }
    let (before, total) = scan_group(item, operator, own);
    let mut running = operator.combine(carry_into(item, operator, (chained.0, links, totals), number, total), before);
    #[unroll]
    for nth in 0..run {
        let next = operator.combine(running, tile[lane * run + nth]);
        tile[lane * run + nth] = if inclusive { next } else { running };
        running = next;
    }
    item.barrier();

    let out = &mut out[number * full..][..len];
    striped(item, &tile[..len], full, |at, result| {
        // SAFETY: every position is below `len`, which is also the length of `out`.
        unsafe { *out.get_unchecked_mut(at) = accumulator.narrow(result) };
    });
}
