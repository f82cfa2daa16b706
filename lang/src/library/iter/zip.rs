//! `zip`, which runs the closures of its two sides as often as `std`'s does.
//!
//! When the second side is the shorter, a plain `zip` takes one item too many from the first. `std`'s does not if it
//! reaches both by index, or if it folds two of trusted length. That item's closure may panic, or its copy may race,
//! so the difference shows.

use std::iter::Zip;

use falx_macros::device;

use super::{End, disguise};

#[device(foreign)]
impl<A: Iterator, B: Iterator> Iterator for Zip<A, B> {
    const TRUSTED_LEN: bool = A::TRUSTED_LEN && B::TRUSTED_LEN;
    const RANDOM_ACCESS: bool = A::RANDOM_ACCESS && B::RANDOM_ACCESS;

    fn trusted_len(&self) -> usize {
        let (a, b): &(A, B) = disguise(self);
        a.trusted_len().min(b.trusted_len())
    }

    fn pull(&mut self, end: End) -> Self::Item {
        if Self::RANDOM_ACCESS && (A::COPIES || !A::SKIPS_FREELY) {
            end.unless(Self::trusted_len(self) != 0);
        }
        let (a, b): &mut (A, B) = disguise(self);
        (a.pull(end), b.pull(end))
    }

    fn fold<T, F: FnMut(T, Self::Item) -> T>(mut self, mut total: T, mut combine: F) -> T {
        if Self::TRUSTED_LEN && (A::COPIES || !A::SKIPS_FREELY) {
            while self.trusted_len() != 0
                && let Some(pair) = self.next()
            {
                total = combine(total, pair);
            }
        } else {
            for pair in self {
                total = combine(total, pair);
            }
        }
        total
    }
}

#[device(foreign)]
impl<A, B> DoubleEndedIterator for Zip<A, B>
where
    A: DoubleEndedIterator + ExactSizeIterator,
    B: DoubleEndedIterator + ExactSizeIterator,
{
    fn pull_back(&mut self, end: End) -> Self::Item {
        let len = self.len();
        // `std` then leaves the longer side alone, and so runs none of its closures.
        if Self::RANDOM_ACCESS {
            end.unless(len != 0);
        }
        let (a, b): &mut (A, B) = disguise(self);
        a.retreat(a.len() - len, end);
        b.retreat(b.len() - len, end);
        (a.pull_back(end), b.pull_back(end))
    }
}

#[device(foreign)]
impl<A: ExactSizeIterator, B: ExactSizeIterator> ExactSizeIterator for Zip<A, B> {
    fn len(&self) -> usize {
        let (a, b): &(A, B) = disguise(self);
        a.len().min(b.len())
    }
}
