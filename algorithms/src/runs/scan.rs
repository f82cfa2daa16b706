//! A scan by runs: one pass finds the total of each, and a second goes through each from the total of those before.

use falx::Result;
use falx::prelude::*;

use super::{UNROLLED, each_position, one_each};
use crate::accumulator::Accumulator;
use crate::function::Same;
use crate::reduce::{Read, Widened};
use crate::tile::part;
use crate::{Element, Operator, exclusive_scan_in_place};

/// It is the same for any number of cores, and short enough that a sum of floats along it stays accurate.
pub(super) const RUN: usize = 4096;

/// With no `input`, it scans `out` in place.
pub(crate) fn scan<T: Element, A: Element>(
    accumulator: impl Accumulator<T, A>,
    operator: impl Operator<A>,
    inclusive: bool,
    input: Option<View<'_, T>>,
    mut out: ViewMut<'_, T>,
) -> Result<Event> {
    let (runs, space) = one_each(out.len(), RUN);
    let mut carries = out.queue().allocate(runs)?;
    if runs > 1 {
        total_runs(Widened(Same, accumulator), operator, &input.unwrap_or(out.view()), &mut carries)
            .range(space)
            .submit()?;
        exclusive_scan_in_place(operator, &mut carries)?;
    }
    let nothing = out.queue().allocate(0)?;
    let from = input.unwrap_or(nothing.view());
    scan_runs(accumulator, operator, Const(inclusive), Const(input.is_none()), &from, &mut out, &carries)
        .range(space)
        .submit()
}

/// Sets each of `totals` to the result for one run.
#[kernel]
pub(super) fn total_runs<T: Element, A: Element, R: Read<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    read: R,
    operator: O,
    input: &[T],
    totals: &mut [A],
) {
    let [number] = item.id();
    let run = part(input, number, RUN);
    // SAFETY: both loops stay below the length.
    let operand = |at: usize| read.read(number * RUN + at, unsafe { *run.get_unchecked(at) });
    let mut total = operator.identity();
    for turn in 0..run.len() / UNROLLED {
        // Only the last step of a turn has to wait for the turn before.
        let mut some = operand(turn * UNROLLED);
        #[unroll]
        for nth in 1..UNROLLED {
            some = operator.combine(some, operand(turn * UNROLLED + nth));
        }
        total = operator.combine(total, some);
    }
    #[unroll(1)]
    for at in run.len() / UNROLLED * UNROLLED..run.len() {
        total = operator.combine(total, operand(at));
    }
    totals[number] = total;
}

#[kernel]
fn scan_runs<T: Element, A: Element, C: Accumulator<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    accumulator: C,
    operator: O,
    inclusive: Const<bool>,
    in_place: Const<bool>,
    input: &[T],
    out: &mut [T],
    carries: &[A],
) {
    let [number] = item.id();
    let len = part(out, number, RUN).len();
    let out = &mut out[number * RUN..][..len];
    let input = if in_place.0 { input } else { &input[number * RUN..][..len] };
    let carry = if number == 0 { operator.identity() } else { carries[number] };
    // A small float would vanish in a large carry, so the carry joins last unless the operator is exact.
    let mut running = if O::ENCODES { carry } else { operator.identity() };
    each_position(len, |at| {
        // SAFETY: the position is below `len`, which is the length of `out`, and of `input` if that is read.
        let element = unsafe { if in_place.0 { *out.get_unchecked(at) } else { *input.get_unchecked(at) } };
        let next = operator.combine(running, accumulator.widen(element));
        let own = if inclusive.0 { next } else { running };
        let result = if O::ENCODES { own } else { operator.combine(carry, own) };
        // SAFETY: as above.
        unsafe { *out.get_unchecked_mut(at) = accumulator.narrow(result) };
        running = next;
    });
}
