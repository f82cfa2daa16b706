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

/// The bytes of local memory that a group may plan with.
pub(crate) fn local_budget(queue: &Queue) -> usize {
    // More than this leaves too few groups on a multiprocessor to hide the wait for memory.
    let most = queue.device().info().limits.local_memory.min(47 << 10) as usize;
    // The rest is for padding, and for the few words that falx takes.
    most.saturating_sub(256)
}

/// How many groups keep the device busy.
pub(crate) fn groups_to_fill(queue: &Queue) -> usize {
    2 * queue.device().info().compute_units.max(1) as usize
}

/// The length of a tile in local memory, for an input of `len`: as long as fits, at `bytes` an element beside `other`
/// bytes, with at most `most` elements to an item. It is shorter if that would leave the device idle.
///
/// Each item has an odd number, so that their runs start in different banks.
pub(crate) fn tile_len(queue: &Queue, len: usize, bytes: usize, other: usize, most: usize) -> usize {
    let fits = local_budget(queue).saturating_sub(other) / (GROUP * bytes);
    let longest = (fits.clamp(1, most) - 1) | 1;
    // A software driver takes many seconds to compile long unrolled loops, and gains nothing from them.
    if queue.device().info().software {
        return GROUP * longest.min(3);
    }
    // There are few lengths, since each is compiled apart.
    let tiles = [longest, 11, 3, 1].map(|each| GROUP * each.min(longest));
    // Sharing out an input as short as this would cost more, in launches, than it saves.
    if len <= tiles[1] {
        return tiles[1];
    }
    tiles.into_iter().find(|&tile| len / tile >= groups_to_fill(queue)).unwrap_or(GROUP)
}

/// Calls `visit` with each position and element of this item's share of `tile`. Neighbouring items get neighbouring
/// elements, and every position is within `tile`.
///
/// `full` is a constant multiple of [`GROUP`], and no tile is longer. For one of that length, all of an item's loads can be
/// in flight at once.
#[device]
pub(crate) fn striped<T: Copy>(item: NdItem<1>, tile: &[T], full: usize, mut visit: impl FnMut(usize, T)) {
    let lane = item.local_id()[0] % GROUP;
    if tile.len() == full {
        #[unroll]
        for round in 0..full / GROUP {
            let at = round * GROUP + lane;
            // SAFETY: `at` is below `full`. Checked, each load would cost four more instructions.
            visit(at, unsafe { *tile.get_unchecked(at) });
        }
    } else {
        // Only the last tile comes here. With a constant bound the loop need not poll for faults, which takes registers.
        #[unroll(1)]
        for round in 0..full / GROUP {
            let at = round * GROUP + lane;
            if at < tile.len() {
                visit(at, tile[at]);
            }
        }
    }
}

/// The tile with this number: `full` elements, or fewer if it is the last.
#[device]
pub(crate) fn part<T>(all: &[T], number: usize, full: usize) -> &[T] {
    let start = (number * full).min(all.len());
    // SAFETY: both ends are within `all`. A check would put every later barrier under a branch, which PoCL miscompiles.
    unsafe { all.get_unchecked(start..start + (all.len() - start).min(full)) }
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
    let mut above = operator.identity();
    let mut total = operator.identity();
    for row in 0..SIDE {
        if row == lane / SIDE {
            above = total;
        }
        total = operator.combine(total, square[row][SIDE]);
    }
    (operator.combine(above, square[lane / SIDE][lane % SIDE]), total)
}
