//! What a work-group does in one step of a reduction: it runs its share of the items, and delivers their total.
//!
//! [`crate::lower`] puts the kernel's own code behind [`run_item`], and the step's destination behind [`deliver`].
//! How values are grouped depends only on the kernel and on the sizes of the launch, never on timing.

#![allow(clippy::needless_range_loop, reason = "only a loop over a range is unrolled")]

use falx_macros::device;

use super::combine::Operator;
use super::item::NdItem;
use crate::DeviceType;
use crate::lower::Lowering;

/// The items that a thread runs in one turn. All their loads can be in flight at once.
pub const ITEMS_PER_TURN: usize = 8;

/// The threads of a group that goes along rows.
pub const LANES: usize = 16;

/// The largest value of which [`NdItem::reduce`] fits in the local memory of every device.
const LARGEST_SHARED_VALUE: usize = 56;

/// A position or a size on the axes x, y and z. Axis x varies fastest.
type Axes = (usize, usize, usize);

/// Runs the kernel as the item with this id, and gives its value.
#[device]
fn run_item<T, O: Operator<T>>(operator: O, id: Axes) -> T {
    native!(Lowering::run_item, operator, id)
}

/// Stores the total of a group.
#[device]
fn deliver<T, O: Operator<T>>(operator: O, group: usize, total: T) {
    native!(Lowering::deliver, operator, group, total)
}

/// The kernel of each step after the first, whose items are the totals of the step before.
#[device]
pub(crate) fn group_totals<T: Copy>(item: super::item::Item<1>, totals: &[T]) -> T {
    // SAFETY: the launcher's range is the length of `totals`.
    unsafe { *totals.get_unchecked(item.linear_id()) }
}

/// Over an `NdRange`, where each thread is one item.
#[device]
pub(crate) fn over_groups<T: Copy + DeviceType, O: Operator<T>, const D: usize>(item: NdItem<D>, operator: O) {
    finish(item, operator, run_item(operator, (0, 0, 0)));
}

/// Over a `Range`. Each group takes `per_group` consecutive items. Its threads' `run` of those is a whole number, and is
/// less than [`ITEMS_PER_TURN`] or a multiple of it.
///
/// The last three parameters are constants. A thread takes `neighbours` consecutive items at a time, a power of two that
/// is 1 if there are several `dimensions`. Only a kernel that `is_light` is copied for each item of a turn.
#[device]
pub(crate) fn over_range<T: Copy + DeviceType, O: Operator<T>>(
    item: NdItem<1>,
    operator: O,
    range: Axes,
    per_group: usize,
    dimensions: usize,
    neighbours: usize,
    is_light: bool,
) {
    let [thread] = item.local_id();
    let [threads] = item.local_range();
    let [group] = item.group_id();
    let run = per_group / threads;
    // If the order is free, the threads of a group share its items as lanes do, so that their accesses coalesce.
    // Otherwise each thread is the only lane of a share of its own.
    let (share, lanes, lane) = if O::COMMUTATIVE { (group, threads, thread) } else { (group * threads + thread, 1, 0) };
    let mut first = share * lanes * run;
    let end = (first + lanes * run).min(range.0 * range.1 * range.2);

    // In several dimensions a thread's id moves on by a fixed stride, which spares each item a division.
    let stride = unflatten(lanes, range, dimensions);
    let mut next = unflatten(first + lane, range, dimensions);
    let mut value_at = |position: usize| -> T {
        if dimensions == 1 {
            return run_item(operator, (position, 0, 0));
        }
        let id = next;
        next = advance(id, stride, range);
        run_item(operator, id)
    };

    let mut total = operator.identity();
    if is_light {
        let tile = lanes * ITEMS_PER_TURN;
        let tiles = end.saturating_sub(first) / tile;
        #[unroll(1)]
        for number in first / tile..first / tile + tiles {
            // In this form, the optimiser sees that neighbours are aligned, and loads them as one.
            let base = number * tile + lane * neighbours;
            let mut part = value_at(base);
            #[unroll]
            for nth in 1..ITEMS_PER_TURN {
                let offset = nth / neighbours * neighbours * lanes + nth % neighbours;
                part = operator.combine(part, value_at(base + offset));
            }
            // Only this waits for the turn before.
            total = operator.combine(total, part);
        }
        first += tiles * tile;
    }
    let mut position = first + lane;
    #[unroll(1)]
    while position < end {
        total = operator.combine(total, value_at(position));
        position += lanes;
    }
    finish(item, operator, total);
}

/// As [`over_range`], for threads that are the lanes of a processor's vectors, and an order that is free. They all stay in
/// one row at a time, so that their ids are consecutive.
#[device]
pub(crate) fn over_rows<T: Copy + DeviceType, O: Operator<T>>(
    item: NdItem<1>,
    operator: O,
    range: Axes,
    per_group: usize,
    dimensions: usize,
    is_light: bool,
) {
    let [lane] = item.local_id();
    let [group] = item.group_id();
    let mut position = group * per_group;
    let end = (position + per_group).min(range.0 * range.1 * range.2);
    let mut total = operator.identity();
    while position < end {
        let (start, y, z) = unflatten(position, range, dimensions);
        let len = (range.0 - start).min(end - position);
        let mut add =
            |turn: usize| total = operator.combine(total, run_item(operator, (start + turn * LANES + lane, y, z)));
        if is_light {
            // This comes first so that the totals need not be kept through its masks, which takes them out of registers.
            if lane < len % LANES {
                add(len / LANES);
            }
            for turn in 0..len / LANES {
                add(turn);
            }
        } else {
            for turn in 0..len.div_ceil(LANES) {
                if lane < (len - turn * LANES).min(LANES) {
                    add(turn);
                }
            }
        }
        if dimensions == 1 {
            break;
        }
        position += len;
    }

    let totals = item.local::<[T; LANES]>();
    totals[lane] = total;
    item.barrier();
    if lane == 0 {
        #[unroll(1)]
        for other in 1..LANES {
            total = operator.combine(total, totals[other]);
        }
        deliver(operator, group, total);
    }
}

/// The id of the item at a position of the range.
#[device]
fn unflatten(position: usize, range: Axes, dimensions: usize) -> Axes {
    // An empty range runs no item.
    let width = range.0.max(1);
    let height = range.1.max(1);
    match dimensions {
        1 => (position, 0, 0),
        2 => (position % width, position / width, 0),
        _ => (position % width, position / width % height, position / width / height),
    }
}

/// The sum of two ids, each axis carrying into the next.
#[device]
fn advance(id: Axes, stride: Axes, range: Axes) -> Axes {
    let wrap = |sum: usize, size: usize| if sum < size { (sum, 0) } else { (sum - size, 1) };
    let (x, carry) = wrap(id.0 + stride.0, range.0);
    let (y, carry) = wrap(id.1 + stride.1 + carry, range.1);
    (x, y, id.2 + stride.2 + carry)
}

/// Combines one value of each thread, in order, and delivers the result.
#[device]
fn finish<T: Copy + DeviceType, O: Operator<T>, const D: usize>(item: NdItem<D>, operator: O, value: T) {
    let sizes = item.local_range();
    let mut threads = 1;
    #[unroll]
    for dimension in 0..D {
        threads *= sizes[dimension];
    }
    let total = if threads == 1 {
        value
    } else if size_of::<T>() <= LARGEST_SHARED_VALUE {
        item.reduce(value, |earlier, later| operator.combine(earlier, later))
    } else {
        // The threads take turns at one value in local memory.
        let total = item.local::<T>();
        for turn in 0..threads {
            if item.linear_local_id() == turn {
                *total = if turn == 0 { value } else { operator.combine(*total, value) };
            }
            item.barrier();
        }
        *total
    };
    if item.linear_local_id() == 0 {
        deliver(operator, item.linear_group_id(), total);
    }
}
