//! Runs of bytes in one block.

use std::ops::Range;

/// All of any block.
pub(crate) const WHOLE: Range<u64> = 0..u64::MAX;

/// How two runs, neither of them empty, lie to each other.
pub(crate) trait Bytes {
    fn overlaps(&self, other: &Self) -> bool;

    fn covers(&self, other: &Self) -> bool;

    /// The shortest run that covers both.
    fn hull(&self, other: &Self) -> Self;
}

impl Bytes for Range<u64> {
    #[inline]
    fn overlaps(&self, other: &Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    fn hull(&self, other: &Self) -> Self {
        self.start.min(other.start)..self.end.max(other.end)
    }
}
