//! How a tile learns the result for all the tiles before it.
//!
//! Where a group may wait for another, the tiles form a *chain* within one launch: each publishes its own total, looks
//! back over those of the others, and then publishes the total up to itself. This is the decoupled look-back of
//! Merrill and Garland (2016). Elsewhere the carries are computed first, which takes another pass over the input.

use std::sync::atomic::Ordering::{Acquire, Release};

use falx::Result;
use falx::prelude::*;

use crate::reduce::{Read, reduce_each_tile};
use crate::tile::{GROUP, groups, scan_bytes, scan_group};
use crate::{Element, Operator, exclusive_scan};

/// A tile has published its own total.
const OWN: u32 = 1;
/// A tile has published the total up to and including itself.
const RUNNING: u32 = 2;

/// The arguments that [`claim_tile`] and [`carry_into`] need.
pub(crate) struct Carries<T> {
    pub chained: bool,
    /// In a chain, a count of the tiles that have been claimed, and then what each tile has published.
    pub flags: Buffer<u32>,
    /// In a chain, both totals of each tile. Otherwise, the carry into each.
    pub totals: Buffer<T>,
}

impl<T: Element> Carries<T> {
    /// The local memory that [`carry_into`] takes.
    pub(crate) const LOCAL_BYTES: usize = scan_bytes::<(u32, T)>();

    pub(crate) fn new<A: Element, O: Operator<T>>(
        queue: &Queue,
        read: impl Read<A, T>,
        operator: O,
        tile: usize,
        input: View<'_, A>,
    ) -> Result<Self> {
        let (tiles, device) = (groups(input.len(), tile).0, queue.device());
        // How far a tile looks back is a matter of timing, which must not show in the result.
        let chained = O::EXACT && device.has(Feature::ForwardProgress) && device.has(Feature::Fences);
        if chained {
            return Ok(Self { chained, flags: queue.zeros(1 + tiles)?, totals: queue.allocate(2 * tiles)? });
        }
        let mut totals = queue.allocate(tiles)?;
        if tiles > 1 {
            let mut own = queue.allocate(tiles)?;
            reduce_each_tile(read, operator, tile, input, &mut own.view_mut())?;
            exclusive_scan(operator, &own, &mut totals)?;
        }
        Ok(Self { chained, flags: queue.allocate(1)?, totals })
    }
}

/// The number of this group's tile. In a chain they go out in order, so that no group waits for one yet to start.
#[device]
pub(crate) fn claim_tile(item: NdItem<1>, chained: bool, flags: &[Atomic<u32>]) -> usize {
    let ([lane], [group]) = (item.local_id(), item.group_id());
    if !chained {
        return group;
    }
    let claimed = item.local::<[u32; 1]>();
    if lane == 0 {
        claimed[0] = flags[0].fetch_add(1);
    }
    item.barrier();
    claimed[0] as usize
}

/// The result for all tiles before tile `number`, whose own is `total`. It holds barriers.
#[device]
pub(crate) fn carry_into<T: Copy + DeviceType, O: Operator<T>>(
    item: NdItem<1>,
    operator: O,
    (chained, flags, totals): (bool, &[Atomic<u32>], &mut [T]),
    number: usize,
    total: T,
) -> T {
    let [lane] = item.local_id();
    if !chained {
        return if number == 0 { operator.identity() } else { totals[number] };
    }
    if lane == 0 {
        totals[2 * number] = total;
        flags[1 + number].with(Release).store(OWN);
    }
    let (mut carry, mut end) = (operator.identity(), number);
    loop {
        // Each item takes one of the tiles that lie just before `end`.
        let mut found = (RUNNING, operator.identity());
        if end + lane >= GROUP {
            let other = end + lane - GROUP;
            let mut flag = flags[1 + other].with(Acquire).load();
            while flag == 0 {
                flag = flags[1 + other].with(Acquire).load();
            }
            found = (flag, totals[2 * other + (flag == RUNNING) as usize]);
        }
        let (_, (flag, window)) = scan_group(item, SinceRunning(operator), found);
        carry = operator.combine(window, carry);
        if flag == RUNNING {
            break;
        }
        end -= GROUP;
        item.barrier();
    }
    if lane == 0 {
        totals[2 * number + 1] = operator.combine(carry, total);
        flags[1 + number].with(Release).store(RUNNING);
    }
    carry
}

/// Combines flagged totals, of which a running one already includes all before it.
#[derive(Clone, Copy, DeviceType)]
struct SinceRunning<O>(O);

#[device]
impl<T: Copy, O: Operator<T>> Operator<(u32, T)> for SinceRunning<O> {
    fn identity(self) -> (u32, T) {
        (OWN, self.0.identity())
    }

    fn combine(self, earlier: (u32, T), later: (u32, T)) -> (u32, T) {
        if later.0 == RUNNING { later } else { (earlier.0, self.0.combine(earlier.1, later.1)) }
    }
}
