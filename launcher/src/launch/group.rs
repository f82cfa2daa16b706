//! The size of a launch's work-groups, where the program leaves it to falx.
//!
//! The first choice is made at every launch, from the range alone. The size may then shrink, once, when the kernel
//! is compiled and its needs are known.

use falx_ir::{Kernel, Shape, Target, TileOptions, Tuning};

use super::Geometry;
use crate::{DeviceInfo, Limits};

/// A range of one dimension is long from this many items on.
const LONG_RANGE: u64 = 1 << 20;

/// The group for a range of `items`. A small range needs small groups to reach every compute unit.
#[inline]
pub(super) fn choose(geometry: &Geometry, items: u64, device: &DeviceInfo, tuning: &Tuning) -> [u32; 3] {
    let limits = &device.limits;
    let gives_each_unit = |groups: u64, size: u32| items >= groups * u64::from(size) * u64::from(device.compute_units);
    let size = match geometry.dimensions {
        1 if items >= LONG_RANGE => tuning.streaming_group,
        _ if gives_each_unit(4, tuning.group) => tuning.group,
        _ if gives_each_unit(2, tuning.medium_group) => tuning.medium_group,
        _ => tuning.small_group,
    };
    let size = size.min(1 << limits.group_items.ilog2());
    let longest = |axis: usize| 1 << limits.group_size[axis].ilog2();
    if geometry.dimensions == 1 {
        return [size.min(longest(0)), 1, 1];
    }
    let fit = |axis: usize, room: u32| {
        let wanted = geometry.range[axis].min(room.into()).next_power_of_two() as u32;
        wanted.min(longest(axis))
    };
    let row = fit(0, size.min(tuning.row));
    let y = fit(1, size / row);
    let z = fit(2, size / (row * y));
    [(size / (y * z)).min(longest(0)), y, z]
}

/// The largest group that a kernel's tiles may be spread over.
pub(super) fn most_for_tiles(limits: &Limits) -> [u32; 3] {
    [1 << TileOptions::MOST_ITEMS.min(limits.group_items).min(limits.group_size[0]).ilog2(), 1, 1]
}

/// The most items that a group of this kernel should have, as far as its IR tells.
pub(super) fn most_items(kernel: &Kernel, target: &Target) -> u64 {
    let mut instructions = 0;
    kernel.walk(|_| instructions += 1);
    let is_light = instructions <= target.tuning.light_instructions;
    let fitting = target.limits.group_items(kernel);
    if is_light { fitting } else { fitting.min(target.tuning.group.into()) }
}

/// Halves a chosen group, by its slowest axis first, until it has at most `most` items or only one. Says whether it
/// changed.
pub(super) fn shrink(shape: &mut Shape, most: u64) -> bool {
    let before = shape.group;
    while u64::from(shape.group.iter().product::<u32>()) > most
        && let Some(size) = shape.group.iter_mut().rfind(|size| **size > 1)
    {
        *size /= 2;
        // There are now more groups than the launch was checked for.
        shape.split = true;
    }
    shape.group != before
}

#[cfg(test)]
mod tests {
    use falx_lang::Item;

    use super::*;
    use crate::{DeviceKind, IndexSpace};

    fn group_on<const D: usize>(compute_units: u32, tuning: Tuning, range: [usize; D]) -> [u32; 3] {
        let mut device = DeviceInfo::new("test", DeviceKind::Gpu);
        device.compute_units = compute_units;
        device.limits.group_items = 1024;
        device.limits.group_size = [1024, 1024, 64];
        IndexSpace::<Item<D>>::extent(range).0.group_on(&device, &tuning, &"test").unwrap()
    }

    fn group_on_large_gpu<const D: usize>(range: [usize; D]) -> [u32; 3] {
        group_on(132, Tuning::GPU, range)
    }

    #[test]
    fn a_large_range_gets_large_groups_shaped_like_it() {
        assert_eq!(group_on_large_gpu([1 << 20]), [512, 1, 1]);
        assert_eq!(group_on_large_gpu([2048, 2048]), [64, 4, 1]);
        assert_eq!(group_on_large_gpu([1, 1 << 20]), [256, 1, 1]);
        assert_eq!(group_on_large_gpu([1 << 20, 3]), [4, 64, 1]);
        assert_eq!(group_on_large_gpu([1 << 20, 1, 1]), [4, 1, 64]);
    }

    #[test]
    fn a_small_range_is_spread_over_the_compute_units() {
        assert_eq!(group_on_large_gpu([65_536]), [128, 1, 1]);
        assert_eq!(group_on_large_gpu([16_384]), [64, 1, 1]);
        assert_eq!(group_on(8, Tuning::CPU, [4096]), [16, 1, 1]);
    }

    #[test]
    fn a_cpu_gets_long_rows() {
        assert_eq!(group_on(8, Tuning::CPU, [2048, 2048]), [256, 1, 1]);
        assert_eq!(group_on(8, Tuning::CPU, [1 << 20]), [256, 1, 1]);
    }

    #[test]
    fn a_group_shrinks_by_its_slowest_axis_but_keeps_one_item() {
        let shrunk = |most| {
            let mut shape = Shape::new([64, 4, 1]);
            shrink(&mut shape, most).then_some(shape.group)
        };
        assert_eq!([256, 255, 40, 0].map(shrunk), [None, Some([64, 2, 1]), Some([32, 1, 1]), Some([1, 1, 1])]);
    }
}
