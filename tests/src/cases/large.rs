//! Sizes past 32 bits, or past what a driver takes at once. A slow checker, such as Oclgrind, skips this group.

use falx::prelude::*;

use crate::compare::{faulted, refused, same};
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(every_item_of_a_huge_range_runs),
    case!(a_long_transfer_arrives_whole),
    case!(a_buffer_over_4_gib_works_or_is_refused).alone(),
    case!(ever_larger_buffers_reuse_the_device).alone(),
];

/// Counts the items at one in 4,096 positions, and faults at the very last if `fail`.
#[kernel]
fn sample(item: Item<2>, fail: bool, counts: &[Atomic<u32>]) {
    let [y, x] = item.id();
    let [height, width] = item.range();
    let at = y * width + x;
    if at % 4096 == 0 {
        counts[at >> 32].fetch_add(1);
    }
    assert!(!fail || at + 1 != height * width, "the last");
}

fn every_item_of_a_huge_range_runs(on: &Target) -> Result {
    let (items, expected) = if on.is_thorough() { ((1 << 32) + 5, [1 << 20, 1]) } else { ((1 << 24) + 5, [4097, 0]) };
    for size in [[1, items], [items, 1]] {
        let mut counts = on.queue.zeros::<u32>(2)?;
        sample(false, &mut counts).range(size).run()?;
        assert_eq!(counts.to_vec()?, expected, "{size:?}");
        assert_eq!(faulted(sample(true, &mut counts).range(size).run(), "the last").id(), size.map(|n| n - 1));
    }
    Ok(())
}

/// Long enough to be staged in several chunks.
fn a_long_transfer_arrives_whole(on: &Target) -> Result {
    let bytes = Vec::from_iter(0..251u8).repeat(if on.is_thorough() { 1_000_003 } else { 160_001 });
    let buffer = on.queue.upload(&bytes[1..])?;
    same("bytes", &buffer.slice(2..).to_vec()?, &bytes[3..]);
    Ok(())
}

#[kernel]
fn mark_from(item: Item<1>, from: usize, bytes: &mut [u8]) {
    let [i] = item.id();
    bytes[from + i] = ((from >> 28) + i) as u8;
}

fn a_buffer_over_4_gib_works_or_is_refused(on: &Target) -> Result {
    const FAR: usize = 1 << 32;
    let limit = on.info().limits.allocation;
    if limit < FAR as u64 + 256 {
        refused(on.queue.allocate::<u8>(FAR + 256), ErrorKind::OutOfMemory, &[&limit.to_string()]);
        return Ok(());
    }
    let mut bytes = on.queue.allocate::<u8>(FAR + 256)?;
    mark_from(0, &mut bytes).range(256).submit()?;
    mark_from(FAR, &mut bytes).range(256).submit()?;
    mark_from(0, &mut bytes.slice_mut(FAR + 252..)).range(2).submit()?;
    assert_eq!(bytes.slice(FAR + 250..).to_vec()?, [10, 11, 0, 1, 14, 15]);
    assert_eq!(bytes.slice(250..256).to_vec()?, [250, 251, 252, 253, 254, 255]);
    Ok(())
}

fn ever_larger_buffers_reuse_the_device(on: &Target) -> Result {
    let info = on.info();
    // A host shares its memory with everything else, so there a limit stands in for a full device.
    let room = if on.is_thorough() && info.memory > 0 { info.memory } else { 256 << 20 };
    on.device.set_memory_limit((room != info.memory).then_some(room))?;
    for tenths in [2, 4, 7] {
        let total = room / 10 * tenths;
        let mut parts = Vec::new();
        let count = total.div_ceil(info.limits.allocation / 2);
        for _ in 0..count {
            let mut part = on.queue.allocate::<u8>((total / count) as usize)?;
            let last = part.len() - 2;
            mark_from(0, &mut part.slice_mut(last..)).range(2).submit()?;
            assert_eq!(part.slice(last..).to_vec()?, [0, 1]);
            parts.push(part);
        }
    }
    Ok(())
}
