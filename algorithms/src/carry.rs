//! How a tile learns the result for all the tiles before it.
//!
//! Where a group may wait for another, the tiles form a *chain* within one launch: each publishes its own total, looks
//! back over those of the others, and then publishes the total up to itself. This is the decoupled look-back of
//! Merrill and Garland (2016). Elsewhere the carries are computed first, which takes another pass over the input.

use falx::Result;
use falx::prelude::*;

use crate::reduce::{Read, reduce_each_tile};
use crate::scan::scan_totals;
use crate::tile::{GROUP, groups, scan_bytes, scan_group};
use crate::{Element, Function, Operator};

/// A link of the chain is one word: a flag above an encoded total. So it needs no fence, which takes microseconds.
pub(crate) const TOTAL: u64 = (1 << 62) - 1;
/// The flag of a tile's own total.
pub(crate) const OWN: u64 = 1 << 62;
/// The flag of the total up to and including a tile.
pub(crate) const RUNNING: u64 = 2 << 62;

/// How far a tile looks back is a matter of timing, which must not show in the result.
pub(crate) fn can_chain<T, O: Operator<T>>(queue: &Queue) -> bool {
    O::ENCODES && queue.device().has(Feature::ForwardProgress) && queue.device().has(Feature::Atomic64)
}

/// The arguments that [`claim_tile`] and [`carry_into`] need.
pub(crate) struct Carries<T> {
    pub chained: bool,
    /// In a chain, a count of the tiles that have been claimed, and then what each tile has published.
    pub links: Buffer<u64>,
    /// Otherwise, the carry into each tile.
    pub totals: Buffer<T>,
}

impl<T: Element> Carries<T> {
    /// The local memory that [`carry_into`] takes.
    pub(crate) const LOCAL_BYTES: usize = scan_bytes::<u64>();

    pub(crate) fn new<A: Element, O: Operator<T>>(
        queue: &Queue,
        read: impl Function<OnDevice: Read<A, T>>,
        operator: O,
        tile: usize,
        input: View<'_, A>,
    ) -> Result<Self> {
        let tiles = groups(input.len(), tile).0;
        let chained = can_chain::<T, O>(queue);
        if chained {
            return Ok(Self { chained, links: queue.zeros(1 + tiles)?, totals: queue.allocate(0)? });
        }
        let mut totals = queue.allocate(tiles)?;
        if tiles > 1 {
            let mut own = queue.allocate(tiles)?;
            reduce_each_tile(read, operator, tile, input, &mut own.view_mut())?;
            scan_totals(operator, Some(own.view()), totals.view_mut())?;
        }
        Ok(Self { chained, links: queue.allocate(0)?, totals })
    }
}

/// The number of this group's tile. In a chain they go out in order, so that no group waits for one yet to start.
#[device]
pub(crate) fn claim_tile(item: NdItem<1>, chained: bool, links: &[Atomic<u64>]) -> usize {
    let [lane] = item.local_id();
    let [group] = item.group_id();
    if !chained {
        return group;
    }
    let claimed = item.local::<[u64; 1]>();
    if lane == 0 {
        claimed[0] = links[0].fetch_add(1);
    }
    item.barrier();
    claimed[0] as usize
}

/// The result for all tiles before tile `number`, whose own is `total`. It holds barriers.
#[device]
pub(crate) fn carry_into<T: Element, O: Operator<T>>(
    item: NdItem<1>,
    operator: O,
    (chained, links, totals): (bool, &[Atomic<u64>], &[T]),
    number: usize,
    total: T,
) -> T {
    let [lane] = item.local_id();
    let since_running = SinceRunning(operator, total);
    if !chained {
        return if number == 0 { operator.identity() } else { totals[number] };
    }
    if lane == 0 {
        links[1 + number].store(OWN | operator.encode(total) & TOTAL);
    }
    // Each item takes one of the tiles just before this one. The farthest has nearly always finished by now, and
    // waiting until it has spares a loop around the barriers.
    let mut link = RUNNING | since_running.identity() & TOTAL;
    if number + lane >= GROUP {
        let other = &links[1 + number + lane - GROUP];
        let least = if lane == 0 { RUNNING } else { OWN };
        link = other.load();
        while link < least {
            link = other.load();
        }
    }
    let carry = operator.decode(scan_group(item, since_running, link).1 & TOTAL);
    if lane == 0 {
        links[1 + number].store(RUNNING | operator.encode(operator.combine(carry, total)) & TOTAL);
    }
    carry
}

/// Combines links, of which a running one already includes all before it. The second field is only there for its type.
#[derive(Clone, Copy, DeviceType)]
struct SinceRunning<O, T>(O, T);

#[device]
impl<T: Element, O: Operator<T>> Operator<u64> for SinceRunning<O, T> {
    fn identity(self) -> u64 {
        OWN | self.0.encode(self.0.identity()) & TOTAL
    }

    fn combine(self, earlier: u64, later: u64) -> u64 {
        let both = || self.0.combine(self.0.decode(earlier & TOTAL), self.0.decode(later & TOTAL));
        if later >= RUNNING { later } else { earlier & !TOTAL | self.0.encode(both()) & TOTAL }
    }
}
