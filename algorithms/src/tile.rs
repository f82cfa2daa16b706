//! What the algorithms share: a group takes one *tile* of the input, and its items work on that together.

use falx::prelude::*;

use crate::Operator;

/// The items in every group.
pub(crate) const GROUP: usize = 256;

/// One group for each tile. There is always one, so that an empty input still gets its result written.
pub(crate) fn groups(len: usize, tile: usize) -> (usize, NdRange<1>) {
    let tiles = len.div_ceil(tile).max(1);
    (tiles, NdRange::new([tiles * GROUP], [GROUP]))
}

/// The length of a tile in local memory: as long as fits, at `bytes` an element beside `other` bytes, with at most
/// `most` elements to an item. Each item has an odd number, so that their runs start in different banks.
pub(crate) fn tile_len(queue: &Queue, bytes: usize, other: usize, most: usize) -> usize {
    // More than this leaves too few groups on a multiprocessor to hide the wait for memory.
    let budget = queue.device().info().limits.local_memory.min(36 << 10) as usize;
    // The rest is for padding, and for the few words that falx takes.
    let fits = budget.saturating_sub(other + 256) / (GROUP * bytes);
    GROUP * ((fits.clamp(1, most) - 1) | 1)
}

/// Calls `visit` with this item's share of `0..count`, where neighbouring items get neighbouring positions.
///
/// `full` is a constant that `count` is at most. When they are equal, all of an item's loads can be in flight at once.
#[device]
pub(crate) fn striped(item: NdItem<1>, count: usize, full: usize, mut visit: impl FnMut(usize)) {
    let [lane] = item.local_id();
    if count == full {
        #[unroll]
        for round in 0..full / GROUP {
            visit(round * GROUP + lane);
        }
    } else {
        let mut at = lane;
        while at < count {
            visit(at);
            at += GROUP;
        }
    }
}

/// The tile with this number: `full` elements, or fewer if it is the last.
#[device]
pub(crate) fn part<T>(all: &[T], number: usize, full: usize) -> &[T] {
    let rest = &all[number * full..];
    &rest[..rest.len().min(full)]
}

/// The side of the square in which [`scan_group`] lays out a group.
const SIDE: usize = 16;

/// The local memory that [`scan_group`] takes.
pub(crate) const fn scan_bytes<T>() -> usize {
    size_of::<[[T; SIDE + 1]; SIDE]>()
}

/// Combines one value from each item, in order. Gives the result for the items before this one, and for all.
///
/// It holds barriers, and another must come before its next turn in a loop.
#[device]
pub(crate) fn scan_group<T: Copy + DeviceType, O: Operator<T>>(item: NdItem<1>, operator: O, value: T) -> (T, T) {
    let [lane] = item.local_id();
    // The extra column holds each row's total, and keeps the rows in different banks.
    let square = item.local::<[[T; SIDE + 1]; SIDE]>();
    square[lane / SIDE][lane % SIDE] = value;
    item.barrier();
    if lane < SIDE {
        let mut running = operator.identity();
        for column in 0..SIDE {
            let next = operator.combine(running, square[lane][column]);
            square[lane][column] = running;
            running = next;
        }
        square[lane][SIDE] = running;
    }
    item.barrier();
    let (mut above, mut total) = (operator.identity(), operator.identity());
    for row in 0..SIDE {
        if row == lane / SIDE {
            above = total;
        }
        total = operator.combine(total, square[row][SIDE]);
    }
    (operator.combine(above, square[lane / SIDE][lane % SIDE]), total)
}
