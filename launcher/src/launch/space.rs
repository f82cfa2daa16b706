//! From the range that a program asks for to the work-groups that a device runs.

use std::marker::PhantomData;
use std::{fmt, ops};

use falx_ir::Tuning;
use falx_lang::{Group, Item, NdItem};

use super::group;
use crate::{DeviceInfo, Limits, NdRange, Range};

/// What a kernel whose first parameter is `I` can be launched over.
///
/// For an [`Item`], that is a [`Range`], a `usize`, a range of them, an array of either, or an [`NdRange`] to choose the
/// group size oneself. For an [`NdItem`] it is an [`NdRange`]. For a [`Group`] it is a [`Range`] from zero, a `usize` or
/// an array of them, which counts groups. Implement it by calling that of one of those.
#[diagnostic::on_unimplemented(
    message = "a kernel that takes `{I}` cannot be launched over `{Self}`",
    note = "the dimensions must agree, and an `NdItem` needs `NdRange::new(global, local)`"
)]
pub trait IndexSpace<I> {
    /// Its size, and that of its groups.
    fn extent(self) -> Extent<I>;
}

/// The size of an [`IndexSpace`], and where it starts.
#[derive(Debug)]
pub struct Extent<I>(pub(crate) Geometry, pub(super) [u64; 3], pub(super) PhantomData<fn() -> I>);

/// A range on the hardware's axes x, y and z. Its last dimension lies on x, and unused axes have size 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub dimensions: usize,
    pub range: [u64; 3],
    /// The group size, if the program chose it.
    pub group: Option<[u64; 3]>,
    /// Whether the range counts groups, whose size follows from the kernel's tiles.
    pub of_groups: bool,
}

impl<I> Extent<I> {
    #[inline]
    fn new<const D: usize>(range: [usize; D], group: Option<[usize; D]>) -> Self {
        let axes = |size: [usize; D]| std::array::from_fn(|axis| if axis < D { size[D - 1 - axis] as u64 } else { 1 });
        Self(
            Geometry { dimensions: D, range: axes(range), group: group.map(axes), of_groups: false },
            [0; 3],
            PhantomData,
        )
    }
}

impl<const D: usize> IndexSpace<Item<D>> for Range<D> {
    fn extent(self) -> Extent<Item<D>> {
        let start = std::array::from_fn(|axis| if axis < D { self.start()[D - 1 - axis] as u64 } else { 0 });
        Extent(Extent::<Item<D>>::new(self.size(), None).0, start, PhantomData)
    }
}

impl<const D: usize> IndexSpace<Item<D>> for [usize; D] {
    fn extent(self) -> Extent<Item<D>> {
        Range::new(self).extent()
    }
}

macro_rules! ids {
    ($($ids:ty),*) => {$(
        impl<const D: usize> IndexSpace<Item<D>> for [$ids; D] {
            fn extent(self) -> Extent<Item<D>> {
                Range::from(self).extent()
            }
        }

        impl IndexSpace<Item<1>> for $ids {
            #[inline]
            fn extent(self) -> Extent<Item<1>> {
                [self].extent()
            }
        }
    )*};
}
ids!(ops::Range<usize>, ops::RangeInclusive<usize>);

impl IndexSpace<Item<1>> for usize {
    #[inline]
    fn extent(self) -> Extent<Item<1>> {
        [self].extent()
    }
}

impl<const D: usize> IndexSpace<Item<D>> for NdRange<D> {
    fn extent(self) -> Extent<Item<D>> {
        Extent::new(self.global(), Some(self.local()))
    }
}

impl<const D: usize> IndexSpace<NdItem<D>> for NdRange<D> {
    fn extent(self) -> Extent<NdItem<D>> {
        Extent::new(self.global(), Some(self.local()))
    }
}

impl<const D: usize> IndexSpace<Group<D>> for Range<D> {
    fn extent(self) -> Extent<Group<D>> {
        let Extent(geometry, start, _) = IndexSpace::<Item<D>>::extent(self);
        Extent(Geometry { of_groups: true, ..geometry }, start, PhantomData)
    }
}

impl<const D: usize> IndexSpace<Group<D>> for [usize; D] {
    fn extent(self) -> Extent<Group<D>> {
        Range::new(self).extent()
    }
}

impl IndexSpace<Group<1>> for usize {
    fn extent(self) -> Extent<Group<1>> {
        [self].extent()
    }
}

impl Geometry {
    /// How much of the range one group of this size covers on each axis.
    #[inline]
    pub fn covered_by(&self, group: [u32; 3]) -> [u32; 3] {
        if self.of_groups { [1; 3] } else { group }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.range.contains(&0)
    }

    /// How many items it has, once it has been checked.
    #[inline]
    pub fn items(&self) -> u64 {
        self.range.iter().product()
    }

    /// The group size to launch with, or what is wrong with the range, worded to follow a kernel's name.
    #[inline]
    pub fn group_on(&self, device: &DeviceInfo, tuning: &Tuning, name: &dyn fmt::Display) -> Result<[u32; 3], String> {
        let [x, y, z] = self.range;
        let Some(items) = x.checked_mul(y).and_then(|xy| xy.checked_mul(z)).filter(|&all| all <= i64::MAX as u64)
        else {
            return Err(format!(
                "has a range of {:?}, which is more items than can be counted",
                self.sizes(self.range)
            ));
        };
        match self.group {
            None if self.of_groups => Ok(group::most_for_tiles(&device.limits)),
            None => Ok(group::choose(self, items, device, tuning)),
            Some(group) => self.check_group(group, &device.limits, name),
        }
    }

    fn check_group(&self, group: [u64; 3], limits: &Limits, device: &dyn fmt::Display) -> Result<[u32; 3], String> {
        let items = group.iter().fold(1, |items: u64, &size| items.saturating_mul(size));
        let problem = if items == 0 {
            "which are empty; give each dimension at least one item".to_owned()
        } else if items > limits.group_items.into() {
            format!("but {device} allows {} items in a group; use smaller groups", limits.group_items)
        } else if (0..3).any(|axis| group[axis] > limits.group_size[axis].into()) {
            let most = self.sizes(limits.group_size.map(u64::from));
            format!("but {device} allows at most {most:?}; use smaller groups")
        } else if (0..3).any(|axis| !self.range[axis].is_multiple_of(group[axis])) {
            let range = self.sizes(self.range);
            format!("which do not divide its range of {range:?}; round the range up with `NdRange::covering`")
        } else {
            return Ok(group.map(|size| size as u32));
        };
        Err(format!("asks for groups of {:?}, {problem}", self.sizes(group)))
    }

    /// Sizes on the hardware's axes, as the program would write them.
    pub fn sizes(&self, axes: [u64; 3]) -> Vec<u64> {
        axes[..self.dimensions].iter().rev().copied().collect()
    }
}
