//! The processor, as the compiler sees it.

use falx_ir::{Capabilities, Rank, Target, Tuning};

use crate::host;

pub(crate) fn target() -> Target {
    let mut target = Target::new(Capabilities::all() - Capabilities::HALF_CONVERSIONS - Capabilities::WIDE_ACCESSES);
    target.serial_groups = true;
    target.tuning = Tuning::CPU;
    // A vector takes up to 32 items at a time, so rows are longer than a scalar loop would need.
    target.tuning.streaming_group = 1024;
    target.tuning.group = 1024;
    target.tuning.row = 1024;
    target.tuning.medium_group = 64;
    target.tuning.gangs = true;
    target.tuning.vectorize = false;
    target.tuning.packed_shadow = true;
    // Arrays are on the heap, where each core keeps those of one group.
    let share = host::memory().map_or(u64::MAX, |bytes| bytes / host::cores() as u64);
    target.limits.private_memory = share;
    target.limits.group_private_memory = share;
    target.native_formats = Some(&[]);
    target.rank = Rank::Fallback;
    target
}
