//! The index spaces that a kernel is launched over.

/// A grid of independent work-items in 1 to 3 dimensions, of any size. The last dimension varies fastest.
///
/// A `usize` or an array of them serves wherever a `Range` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range<const D: usize>([usize; D]);

impl<const D: usize> Range<D> {
    /// A grid with `size[d]` items along dimension `d`.
    pub const fn new(size: [usize; D]) -> Self {
        const { assert!(D >= 1 && D <= 3, "a range has 1, 2 or 3 dimensions") };
        Self(size)
    }

    /// The number of items along each dimension.
    pub const fn size(&self) -> [usize; D] {
        self.0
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
