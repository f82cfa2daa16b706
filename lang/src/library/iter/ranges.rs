//! Ranges of integers: their methods, and their iteration.

use std::ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive};

use falx_macros::device;

use super::{End, disguise};
use crate::library::integer::{Integer, unsigned};
use crate::library::number::cast;

/// How far `end` is above `start`, which it is not below, up to `usize::MAX`.
#[device]
fn gap<T: Integer>(start: T, end: T) -> usize {
    let gap = unsigned(end - start);
    cast(if T::BITS > usize::BITS { gap.min(cast(usize::MAX)) } else { gap })
}

/// `count`, or the length of the range if that is less.
#[device]
fn at_most<T: Integer>(count: usize, range: &Range<T>) -> T {
    cast(count.min(gap(range.start, range.end.max(range.start))))
}

#[device(foreign = RangeMethods)]
impl<T: PartialOrd> Range<T> {
    fn contains(&self, item: &T) -> bool {
        self.start <= *item && *item < self.end
    }

    fn is_empty(&self) -> bool {
        !(self.start < self.end)
    }
}

macro_rules! half_open {
    ($($methods:ident $range:ident: |$this:ident, $item:ident| $contains:expr;)*) => {$(
        #[device(foreign = $methods)]
        impl<T: PartialOrd> $range<T> {
            fn contains(&self, $item: &T) -> bool {
                let $this = self;
                $contains
            }
        }
    )*};
}
half_open! {
    RangeFromMethods RangeFrom: |range, item| range.start <= *item;
    RangeToMethods RangeTo: |range, item| *item < range.end;
    RangeToInclusiveMethods RangeToInclusive: |range, item| *item <= range.end;
}

#[device(foreign)]
impl<T: Integer> Iterator for Range<T>
where
    Self: ::core::iter::Iterator<Item = T>,
{
    const SKIPS_FREELY: bool = true;
    const TRUSTED_LEN: bool = true;
    const RANDOM_ACCESS: bool = true;

    fn trusted_len(&self) -> usize {
        gap(self.start, self.end.max(self.start))
    }

    fn pull(&mut self, end: End) -> T {
        let item = self.start;
        end.unless(item < self.end);
        self.start = item + T::ONE;
        item
    }

    fn advance(&mut self, count: usize, _: End) {
        self.start += at_most(count, self);
    }

    fn stride(&mut self, step: usize, end: End) -> T {
        let item = self.start;
        end.unless(item < self.end);
        self.start = item + cast::<usize, T>(step.min(gap(item, self.end)));
        item
    }
}

#[device(foreign)]
impl<T: Integer> DoubleEndedIterator for Range<T>
where
    Self: ::core::iter::DoubleEndedIterator<Item = T>,
{
    fn pull_back(&mut self, end: End) -> T {
        end.unless(self.start < self.end);
        self.end -= T::ONE;
        self.end
    }

    fn retreat(&mut self, count: usize, _: End) {
        self.end -= at_most(count, self);
    }
}

#[device(foreign)]
impl<T: Integer> ExactSizeIterator for Range<T>
where
    Self: ::core::iter::ExactSizeIterator<Item = T>,
{
    fn len(&self) -> usize {
        self.trusted_len()
    }
}

// An inclusive range is its first item, its last, and whether the two have met and been taken.

#[device(foreign = RangeInclusiveMethods)]
impl<T: PartialOrd> RangeInclusive<T> {
    fn new(start: T, end: T) -> RangeInclusive<T> {
        start..=end
    }

    fn into_inner(self) -> (T, T) {
        (*self.start(), *self.end())
    }

    fn start(&self) -> &T {
        let (first, ..): &(T, T, bool) = disguise(self);
        first
    }

    fn end(&self) -> &T {
        let (_, last, _): &(T, T, bool) = disguise(self);
        last
    }

    fn contains(&self, item: &T) -> bool {
        !self.is_empty() && *self.start() <= *item && *item <= *self.end()
    }

    fn is_empty(&self) -> bool {
        let (first, last, exhausted): &(T, T, bool) = disguise(self);
        *exhausted | !(*first <= *last)
    }
}

/// Takes up to `count` items from either end, and gives how far that end is to move.
#[device]
fn shrink<T: Integer>(range: &mut RangeInclusive<T>, count: usize) -> T {
    let is_empty = range.is_empty();
    let (first, last, exhausted): &mut (T, T, bool) = disguise(range);
    let room = if is_empty { 0 } else { gap(*first, *last) };
    *exhausted |= count > room;
    cast(count.min(room))
}

#[device(foreign)]
impl<T: Integer> Iterator for RangeInclusive<T>
where
    Self: ::core::iter::Iterator<Item = T>,
{
    const SKIPS_FREELY: bool = true;
    const TRUSTED_LEN: bool = true;

    fn trusted_len(&self) -> usize {
        if self.is_empty() { 0 } else { gap(*self.start(), *self.end()).saturating_add(1) }
    }

    fn pull(&mut self, end: End) -> T {
        end.unless(!self.is_empty());
        let (first, last, exhausted): &mut (T, T, bool) = disguise(self);
        let item = *first;
        *exhausted = item == *last;
        *first += cast::<bool, T>(item != *last);
        item
    }

    fn advance(&mut self, count: usize, _: End) {
        let distance = shrink(self, count);
        let (first, ..): &mut (T, T, bool) = disguise(self);
        *first += distance;
    }
}

#[device(foreign)]
impl<T: Integer> DoubleEndedIterator for RangeInclusive<T>
where
    Self: ::core::iter::DoubleEndedIterator<Item = T>,
{
    fn pull_back(&mut self, end: End) -> T {
        end.unless(!self.is_empty());
        let (first, last, exhausted): &mut (T, T, bool) = disguise(self);
        let item = *last;
        *exhausted = item == *first;
        *last -= cast::<bool, T>(item != *first);
        item
    }

    fn retreat(&mut self, count: usize, _: End) {
        let distance = shrink(self, count);
        let (_, last, _): &mut (T, T, bool) = disguise(self);
        *last -= distance;
    }
}

#[device(foreign)]
impl<T: Integer> ExactSizeIterator for RangeInclusive<T>
where
    Self: ::core::iter::ExactSizeIterator<Item = T>,
{
    fn len(&self) -> usize {
        if self.is_empty() { 0 } else { gap(*self.start(), *self.end()) + 1 }
    }
}

#[device(foreign)]
impl<T: Integer> Iterator for RangeFrom<T>
where
    Self: ::core::iter::Iterator<Item = T>,
{
    const SKIPS_FREELY: bool = true;
    const TRUSTED_LEN: bool = true;

    fn pull(&mut self, _: End) -> T {
        let item = self.start;
        self.start = as_caller!(item + T::ONE);
        item
    }

    fn advance(&mut self, count: usize, _: End) {
        self.start = as_caller!(self.start + cast::<usize, T>(count));
    }
}
