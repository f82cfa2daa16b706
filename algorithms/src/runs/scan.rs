//! A scan by runs. Each finds its own total, learns the total of those before it, and goes through its elements again.
//!
//! In a [chain](crate::carry) that is one launch, and the second time the elements come from the cache. Otherwise the
//! totals are found and scanned first.

use std::ops;

use falx::__lang::Lent;
use falx::Result;
use falx::prelude::*;

use super::{UNROLLED, each_position, one_each, positions};
use crate::accumulator::Accumulator;
use crate::carry::{OWN, RUNNING, TOTAL, can_chain};
use crate::function::{Borrowed, Same};
use crate::reduce::{Read, Widened};
use crate::scan::scan_totals;
use crate::{Element, Operator};

/// It is the same for any number of cores, and short enough that a sum of floats along it stays accurate.
pub(super) const RUN: usize = 4096;
/// In a chain, a run takes much longer than a link takes to pass between cores, and still fits a core's own cache.
const CHAINED_RUN: usize = 16_384;

/// With no `input`, it scans `out` in place.
pub(crate) fn scan<T: Element, A: Element, O: Operator<A>>(
    accumulator: impl Accumulator<T, A>,
    operator: O,
    inclusive: bool,
    input: Option<View<'_, T>>,
    mut out: ViewMut<'_, T>,
) -> Result<Event> {
    let queue = out.queue().clone();
    let chained = can_chain::<A, O>(&queue) && out.len() > RUN;
    let (runs, space) = one_each(out.len(), if chained { CHAINED_RUN } else { RUN });
    let mut links = queue.zeros(if chained { 1 + runs } else { 0 })?;
    let mut carries = queue.allocate(if chained { 0 } else { runs })?;
    if carries.len() > 1 {
        let read = Widened(Same, accumulator);
        total_runs(Lent(&read), operator, &input.unwrap_or(out.view()), &mut carries).range(space).submit()?;
        scan_totals(operator, None, carries.view_mut())?;
    }
    let nothing = queue.allocate(0)?;
    let from = input.unwrap_or(nothing.view());
    let in_place = Const(input.is_none());
    scan_runs(accumulator, operator, Const(inclusive), in_place, &from, &mut out, Const(chained), &mut links, &carries)
        .range(space)
        .submit()
}

/// The combination of the operands at the positions of `run`, in order.
#[device]
fn total_of<A: Copy, O: Operator<A>>(operator: O, run: ops::Range<usize>, operand: impl Fn(usize) -> A) -> A {
    let mut total = operator.identity();
    let mut first = run.start;
    for _ in 0..(run.end - run.start) / UNROLLED {
        // Only the last step of a turn has to wait for the turn before.
        let mut some = operand(first);
        #[unroll]
        for nth in 1..UNROLLED {
            some = operator.combine(some, operand(first + nth));
        }
        total = operator.combine(total, some);
        first += UNROLLED;
    }
    #[unroll(1)]
    for at in first..run.end {
        total = operator.combine(total, operand(at));
    }
    total
}

/// Sets each of `totals` to the result for one run.
#[kernel]
pub(super) fn total_runs<T: Element, A: Element, R: Read<T, A>, O: Operator<A>>(
    item: NdItem<1>,
    read: Borrowed<'_, R>,
    operator: O,
    input: &[T],
    totals: &mut [A],
) {
    let [number] = item.id();
    // SAFETY: every position is below the length.
    let operand = |at: usize| read.read(at, unsafe { *input.get_unchecked(at) });
    totals[number] = total_of(operator, positions(input.len(), number, RUN), operand);
}

/// Publishes the `total` of run `number`, and gives the result for all the runs before it.
#[device]
fn look_back<A: Copy, O: Operator<A>>(operator: O, links: &[Atomic<u64>], number: usize, total: A) -> A {
    links[1 + number].store(OWN | operator.encode(total) & TOTAL);
    let mut carry = operator.identity();
    let mut left = number;
    while left > 0 {
        let link = links[left].load();
        if link >= OWN {
            carry = operator.combine(operator.decode(link & TOTAL), carry);
            left = if link >= RUNNING { 0 } else { left - 1 };
        }
    }
    links[1 + number].store(RUNNING | operator.encode(operator.combine(carry, total)) & TOTAL);
    carry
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
    chained: Const<bool>,
    links: &[Atomic<u64>],
    carries: &[A],
) {
    assert!(in_place.0 || input.len() == out.len());
    // In a chain the runs go out in order, so that none waits for one yet to start.
    let number = if chained.0 { links[0].fetch_add(1) as usize } else { item.linear_id() };
    let run = positions(out.len(), number, if chained.0 { CHAINED_RUN } else { RUN });
    let operand = |out: &[T], at: usize| {
        // SAFETY: every position is below the length of `out`, and so of `input` if that is read.
        accumulator.widen(unsafe { if in_place.0 { *out.get_unchecked(at) } else { *input.get_unchecked(at) } })
    };
    let carry = if chained.0 {
        look_back(operator, links, number, total_of(operator, run.start..run.end, |at| operand(out, at)))
    } else if number == 0 {
        operator.identity()
    } else {
        carries[number]
    };
    // A small float would vanish in a large carry, so the carry joins last unless the operator is exact.
    let mut running = if O::ENCODES { carry } else { operator.identity() };
    each_position(run, |at| {
        let next = operator.combine(running, operand(out, at));
        let own = if inclusive.0 { next } else { running };
        let result = if O::ENCODES { own } else { operator.combine(carry, own) };
        // SAFETY: every position is below the length.
        unsafe { *out.get_unchecked_mut(at) = accumulator.narrow(result) };
        running = next;
    });
}
