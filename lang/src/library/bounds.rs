//! `RangeBounds`, for a function that takes any kind of range.

use std::ops::{Bound, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};

use falx_macros::device;

use super::disguise;
use crate::types::{Adt, Composite, Variant, adts};

adts! {
    BOUND: [T] Bound<T> = enum Bound { Included(0), Excluded(0), Unbounded() }
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot take the bounds of a `{Self}`",
    note = "pass a range of values, or put `#[device]` on the `impl RangeBounds`"
)]
pub trait DeviceRangeBounds<T>: RangeBounds<T> {
    fn start_bound(&self) -> Bound<&T>;

    fn end_bound(&self) -> Bound<&T>;

    fn contains(&self, item: &T) -> bool
    where
        T: PartialOrd,
    {
        let is_past_start = match self.start_bound() {
            Bound::Included(start) => *start <= *item,
            Bound::Excluded(start) => *start < *item,
            Bound::Unbounded => true,
        };
        is_past_start
            && match self.end_bound() {
                Bound::Included(end) => *item <= *end,
                Bound::Excluded(end) => *item < *end,
                Bound::Unbounded => true,
            }
    }
}

#[device(foreign)]
fn borrowed<T>(bound: &Bound<T>) -> Bound<&T> {
    match bound {
        Bound::Included(value) => Bound::Included(value),
        Bound::Excluded(value) => Bound::Excluded(value),
        Bound::Unbounded => Bound::Unbounded,
    }
}

#[device(foreign)]
fn inclusive_end<T>(range: &RangeInclusive<T>) -> Bound<&T> {
    let (_, last, exhausted): &(T, T, bool) = disguise(range);
    if *exhausted { Bound::Excluded(last) } else { Bound::Included(last) }
}

#[device(foreign)]
fn inclusive_start<T>(range: &RangeInclusive<T>) -> Bound<&T> {
    let (first, ..): &(T, T, bool) = disguise(range);
    Bound::Included(first)
}

macro_rules! ranges {
    ($($ty:ty: |$range:ident| $start:expr, $end:expr;)*) => {$(
        #[device(foreign)]
        impl<T> RangeBounds<T> for $ty {
            fn start_bound(&self) -> Bound<&T> {
                let $range = self;
                $start
            }

            fn end_bound(&self) -> Bound<&T> {
                let $range = self;
                $end
            }
        }
    )*};
}
ranges! {
    Range<T>: |range| Bound::Included(&range.start), Bound::Excluded(&range.end);
    RangeInclusive<T>: |range| inclusive_start(range), inclusive_end(range);
    RangeFrom<T>: |range| Bound::Included(&range.start), Bound::Unbounded;
    RangeTo<T>: |range| Bound::Unbounded, Bound::Excluded(&range.end);
    RangeToInclusive<T>: |range| Bound::Unbounded, Bound::Included(&range.end);
    RangeFull: |_all| Bound::Unbounded, Bound::Unbounded;
    (Bound<T>, Bound<T>): |pair| borrowed(&pair.0), borrowed(&pair.1);
}
