//! Comparisons and defaults of tuples, arrays, slices, ranges, `Option`, `Result` and `PhantomData`, and the methods of `Ordering`.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Range, RangeInclusive};

use falx_macros::device;

use super::disguise;

#[device(foreign = OrderingMethods)]
impl Ordering {
    fn is_lt(self) -> bool {
        matches!(self, Ordering::Less)
    }

    fn is_eq(self) -> bool {
        matches!(self, Ordering::Equal)
    }

    fn is_gt(self) -> bool {
        matches!(self, Ordering::Greater)
    }

    fn is_le(self) -> bool {
        !self.is_gt()
    }

    fn is_ne(self) -> bool {
        !self.is_eq()
    }

    fn is_ge(self) -> bool {
        !self.is_lt()
    }

    fn reverse(self) -> Ordering {
        match self {
            Ordering::Less => Ordering::Greater,
            Ordering::Equal => Ordering::Equal,
            Ordering::Greater => Ordering::Less,
        }
    }

    fn then(self, other: Ordering) -> Ordering {
        if self.is_eq() { other } else { self }
    }

    fn then_with<F: FnOnce() -> Ordering>(self, f: F) -> Ordering {
        if self.is_eq() { f() } else { self }
    }
}

#[device(foreign)]
impl PartialOrd for Ordering {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (*self as i8).partial_cmp(&(*other as i8))
    }
}

#[device(foreign)]
impl Ord for Ordering {}

#[device(foreign)]
impl<T: PartialEq> PartialEq for Range<T> {
    fn eq(&self, other: &Self) -> bool {
        self.start == other.start && self.end == other.end
    }
}

#[device(foreign)]
impl<T: PartialEq> PartialEq for RangeInclusive<T> {
    fn eq(&self, other: &Self) -> bool {
        let (start, end, exhausted): &(T, T, bool) = disguise(self);
        let (its_start, its_end, its_exhausted): &(T, T, bool) = disguise(other);
        *start == *its_start && *end == *its_end && *exhausted == *its_exhausted
    }
}

#[device(foreign)]
impl<T: PartialEq> PartialEq for Option<T> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Some(a), Some(b)) => *a == *b,
            _ => self.is_some() == other.is_some(),
        }
    }
}

#[device(foreign)]
impl<T: PartialOrd> PartialOrd for Option<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Some(a), Some(b)) => T::partial_cmp(a, b),
            _ => self.is_some().partial_cmp(&other.is_some()),
        }
    }
}

#[device(foreign)]
impl<T: Ord> Ord for Option<T> {}

#[device(foreign)]
impl<T: PartialEq, E: PartialEq> PartialEq for Result<T, E> {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Ok(a), Ok(b)) => *a == *b,
            (Err(a), Err(b)) => *a == *b,
            _ => false,
        }
    }
}

#[device(foreign)]
impl<T: PartialOrd, E: PartialOrd> PartialOrd for Result<T, E> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Ok(a), Ok(b)) => T::partial_cmp(a, b),
            (Err(a), Err(b)) => E::partial_cmp(a, b),
            _ => self.is_err().partial_cmp(&other.is_err()),
        }
    }
}

#[device(foreign)]
impl<T: Ord, E: Ord> Ord for Result<T, E> {}

#[device(foreign)]
impl<T: ?Sized> PartialEq for PhantomData<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[device(foreign)]
impl<T: ?Sized> PartialOrd for PhantomData<T> {
    fn partial_cmp(&self, _: &Self) -> Option<Ordering> {
        Some(Ordering::Equal)
    }
}

#[device(foreign)]
impl<T: ?Sized> Ord for PhantomData<T> {}

#[device(foreign)]
impl<T: ?Sized> Default for PhantomData<T> {
    fn default() -> Self {
        PhantomData
    }
}

#[device(foreign)]
impl<T: PartialOrd> PartialOrd for [T] {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other)
    }
}

#[device(foreign)]
impl<T: PartialOrd, const N: usize> PartialOrd for [T; N] {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other)
    }
}

#[device(foreign)]
impl<T: Ord> Ord for [T] {}

#[device(foreign)]
impl<T: Ord, const N: usize> Ord for [T; N] {}

#[device]
fn same_elements<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| *a == *b)
}

macro_rules! sequences {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        #[device(foreign)]
        impl<T: PartialEq, $($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                same_elements(&self[..], &other[..])
            }
        }
    )*};
}
sequences! {
    [] [T], [T];
    [const N: usize] [T; N], [T; N];
    [const N: usize] [T], [T; N];
    [const N: usize] [T; N], [T];
    [const N: usize] &[T], [T; N];
    [const N: usize] [T; N], &[T];
}

macro_rules! tuples {
    ($(($($field:ident $position:tt)*))*) => {$(
        #[device(foreign)]
        impl<$($field: PartialEq),*> PartialEq for ($($field,)*) {
            fn eq(&self, other: &Self) -> bool {
                true $(&& self.$position == other.$position)*
            }
        }

        #[device(foreign)]
        impl<$($field: PartialOrd),*> PartialOrd for ($($field,)*) {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                $(
                    let order = $field::partial_cmp(&self.$position, &other.$position)?;
                    if order.is_ne() {
                        return Some(order);
                    }
                )*
                Some(Ordering::Equal)
            }
        }

        #[device(foreign)]
        impl<$($field: Ord),*> Ord for ($($field,)*) {}

        #[device(foreign)]
        impl<$($field: Default),*> Default for ($($field,)*) {
            fn default() -> Self {
                ($($field::default(),)*)
            }
        }
    )*};
}
tuples! { () (A 0) (A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3) (A 0 B 1 C 2 D 3 E 4) (A 0 B 1 C 2 D 3 E 4 F 5) }
