//! The adapters that count items: `enumerate`, `take`, `skip` and `step_by`.

use std::iter::{Enumerate, Skip, StepBy, Take};
use std::mem::replace;

use falx_macros::device;

use super::{End, disguise};

#[device(foreign)]
impl<I: Iterator> Iterator for Enumerate<I> {
    const SKIPS_FREELY: bool = I::SKIPS_FREELY;
    const COPIES: bool = I::COPIES;
    const TRUSTED_LEN: bool = I::TRUSTED_LEN;
    const RANDOM_ACCESS: bool = I::RANDOM_ACCESS;

    fn trusted_len(&self) -> usize {
        disguise::<_, &(I, usize)>(self).0.trusted_len()
    }

    fn fold<T, F: FnMut(T, Self::Item) -> T>(self, total: T, mut combine: F) -> T {
        let (inner, mut position): (I, usize) = disguise(self);
        inner.fold(total, |total, item| {
            position += 1;
            combine(total, (position - 1, item))
        })
    }

    fn pull(&mut self, end: End) -> Self::Item {
        let (inner, position): &mut (I, usize) = disguise(self);
        let item = inner.pull(end);
        (replace(position, *position + 1), item)
    }

    fn advance(&mut self, count: usize, end: End) {
        let (inner, position): &mut (I, usize) = disguise(self);
        inner.advance(count, end);
        *position += count;
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Enumerate<I> {
    fn pull_back(&mut self, end: End) -> Self::Item {
        let (inner, position): &mut (I, usize) = disguise(self);
        let item = inner.pull_back(end);
        (*position + inner.len(), item)
    }

    fn retreat(&mut self, count: usize, end: End) {
        disguise::<_, &mut (I, usize)>(self).0.retreat(count, end)
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for Enumerate<I> {
    fn len(&self) -> usize {
        disguise::<_, &(I, usize)>(self).0.len()
    }
}

#[device(foreign)]
impl<I: Iterator> Iterator for Take<I> {
    const TRUSTED_LEN: bool = I::TRUSTED_LEN;

    fn trusted_len(&self) -> usize {
        let (inner, left): &(I, usize) = disguise(self);
        inner.trusted_len().min(*left)
    }

    fn fold<T, F: FnMut(T, Self::Item) -> T>(self, mut total: T, mut combine: F) -> T {
        let (inner, mut left): (I, usize) = disguise(self);
        // `std` then goes by index, so it calls no closure for a skipped item unless another item follows.
        if I::RANDOM_ACCESS && !I::SKIPS_FREELY {
            left = left.min(inner.trusted_len());
        }
        for item in inner.take(left) {
            total = combine(total, item);
        }
        total
    }

    fn pull(&mut self, end: End) -> I::Item {
        let (inner, left): &mut (I, usize) = disguise(self);
        end.unless(*left != 0);
        *left -= 1;
        inner.pull(end)
    }

    fn advance(&mut self, count: usize, end: End) {
        let (inner, left): &mut (I, usize) = disguise(self);
        let count = count.min(*left);
        *left -= count;
        inner.advance(count, end)
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Take<I> {
    fn pull_back(&mut self, end: End) -> I::Item {
        let (inner, left): &mut (I, usize) = disguise(self);
        end.unless(*left != 0);
        inner.retreat(inner.len().saturating_sub(*left), end);
        *left -= 1;
        inner.pull_back(end)
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for Take<I> {
    fn len(&self) -> usize {
        let (inner, left): &(I, usize) = disguise(self);
        inner.len().min(*left)
    }
}

// `skip` and `step_by` owe a number of skipped items, which they pay before the next pull. An iterator that skips
// freely has paid in advance, and its loop then holds no trace of the debt.

#[device(foreign)]
impl<I: Iterator> Iterator for Skip<I> {
    const SKIPS_FREELY: bool = I::SKIPS_FREELY;
    const COPIES: bool = I::COPIES;
    const TRUSTED_LEN: bool = I::RANDOM_ACCESS;
    const RANDOM_ACCESS: bool = I::RANDOM_ACCESS;

    fn trusted_len(&self) -> usize {
        let (inner, owed): &(I, usize) = disguise(self);
        if I::SKIPS_FREELY { inner.trusted_len() } else { inner.trusted_len().saturating_sub(*owed) }
    }

    fn fold<T, F: FnMut(T, Self::Item) -> T>(self, total: T, combine: F) -> T {
        let (mut inner, owed): (I, usize) = disguise(self);
        if !I::SKIPS_FREELY && End::catch(|end| inner.advance(owed, end)).is_none() {
            return total;
        }
        inner.fold(total, combine)
    }

    fn pull(&mut self, end: End) -> I::Item {
        let (inner, owed): &mut (I, usize) = disguise(self);
        if !I::SKIPS_FREELY {
            inner.advance(replace(owed, 0), end);
        }
        inner.pull(end)
    }

    fn advance(&mut self, count: usize, end: End) {
        let (inner, owed): &mut (I, usize) = disguise(self);
        inner.advance(if I::SKIPS_FREELY { count } else { count.saturating_add(replace(owed, 0)) }, end)
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for Skip<I> {
    fn pull_back(&mut self, end: End) -> I::Item {
        end.unless(self.len() != 0);
        disguise::<_, &mut (I, usize)>(self).0.pull_back(end)
    }

    fn retreat(&mut self, count: usize, end: End) {
        let count = count.min(self.len());
        disguise::<_, &mut (I, usize)>(self).0.retreat(count, end)
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for Skip<I> {
    fn len(&self) -> usize {
        let (inner, owed): &(I, usize) = disguise(self);
        if I::SKIPS_FREELY { inner.len() } else { inner.len().saturating_sub(*owed) }
    }
}

#[device(foreign)]
impl<I: Iterator> Iterator for StepBy<I> {
    const TRUSTED_LEN: bool = I::RANDOM_ACCESS;

    fn trusted_len(&self) -> usize {
        let (inner, step, owed): &(I, usize, usize) = disguise(self);
        inner.trusted_len().saturating_sub(*owed).div_ceil(*step)
    }

    fn pull(&mut self, end: End) -> I::Item {
        let (inner, step, owed): &mut (I, usize, usize) = disguise(self);
        if I::SKIPS_FREELY {
            return inner.stride(*step, end);
        }
        inner.advance(replace(owed, *step - 1), end);
        inner.pull(end)
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator + ExactSizeIterator> DoubleEndedIterator for StepBy<I> {
    fn pull_back(&mut self, end: End) -> I::Item {
        let (inner, step, owed): &mut (I, usize, usize) = disguise(self);
        end.unless(inner.len() > *owed);
        inner.retreat((inner.len() - *owed - 1) % *step, end);
        inner.pull_back(end)
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for StepBy<I> {
    fn len(&self) -> usize {
        let (inner, step, owed): &(I, usize, usize) = disguise(self);
        inner.len().saturating_sub(*owed).div_ceil(*step)
    }
}
