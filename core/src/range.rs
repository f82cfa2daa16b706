//! The index spaces that a kernel is launched over.

use std::ops;

/// A grid of independent work-items in 1 to 3 dimensions, of any size. The last dimension varies fastest.
///
/// A `usize`, a range of them such as `1..n`, or an array of either serves wherever a `Range` does.
///
/// ```
/// # use falx_core::Range;
/// assert_eq!(Range::from([1..3, 2..7]), Range::new([2, 5]).starting_at([1, 2]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range<const D: usize> {
    start: [usize; D],
    size: [usize; D],
}

impl<const D: usize> Range<D> {
    /// A grid with `size[d]` items along dimension `d`.
    pub const fn new(size: [usize; D]) -> Self {
        const { assert!(D >= 1 && D <= 3, "a range has 1, 2 or 3 dimensions") };
        Self { start: [0; D], size }
    }

    /// A grid of the same size, whose first item has the id `start`.
    #[must_use]
    pub const fn starting_at(self, start: [usize; D]) -> Self {
        Self { start, ..self }
    }

    /// The id of its first item.
    pub const fn start(&self) -> [usize; D] {
        self.start
    }

    /// The number of items along each dimension.
    pub const fn size(&self) -> [usize; D] {
        self.size
    }
}

impl From<usize> for Range<1> {
    fn from(size: usize) -> Self {
        Self::new([size])
    }
}

impl<const D: usize> From<[usize; D]> for Range<D> {
    fn from(size: [usize; D]) -> Self {
        Self::new(size)
    }
}

impl<const D: usize> From<[ops::Range<usize>; D]> for Range<D> {
    fn from(ids: [ops::Range<usize>; D]) -> Self {
        Self::new(ids.each_ref().map(ExactSizeIterator::len)).starting_at(ids.map(|ids| ids.start))
    }
}

impl<const D: usize> From<[ops::RangeInclusive<usize>; D]> for Range<D> {
    fn from(ids: [ops::RangeInclusive<usize>; D]) -> Self {
        // A launch refuses a size that has saturated.
        let size =
            ids.each_ref().map(|ids| if ids.is_empty() { 0 } else { (ids.end() - ids.start()).saturating_add(1) });
        Self::new(size).starting_at(ids.map(|ids| *ids.start()))
    }
}

impl From<ops::Range<usize>> for Range<1> {
    fn from(ids: ops::Range<usize>) -> Self {
        [ids].into()
    }
}

impl From<ops::RangeInclusive<usize>> for Range<1> {
    fn from(ids: ops::RangeInclusive<usize>) -> Self {
        [ids].into()
    }
}

/// A grid of work-items cut into equal work-groups, whose items share local memory and meet at barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange<const D: usize> {
    global: Range<D>,
    local: Range<D>,
}

impl<const D: usize> NdRange<D> {
    /// `global` items in all, in groups of `local`. A launch is refused unless `local` divides `global`.
    pub const fn new(global: [usize; D], local: [usize; D]) -> Self {
        Self { global: Range::new(global), local: Range::new(local) }
    }

    /// The fewest whole groups of `local` that cover `size`. The kernel must skip the items past `size` itself.
    ///
    /// ```
    /// # use falx_core::NdRange;
    /// assert_eq!(NdRange::covering([100], [64]), NdRange::new([128], [64]));
    /// ```
    pub fn covering(size: [usize; D], local: [usize; D]) -> Self {
        // Where there is no such multiple, the launch reports the sizes as they were given.
        Self::new(std::array::from_fn(|d| size[d].checked_next_multiple_of(local[d]).unwrap_or(size[d])), local)
    }

    /// The number of items along each dimension.
    pub const fn global(&self) -> [usize; D] {
        self.global.size()
    }

    /// The number of items in a group along each dimension.
    pub const fn local(&self) -> [usize; D] {
        self.local.size()
    }
}
