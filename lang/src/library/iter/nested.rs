//! Iterators that flatten others, or that make each item from a state of their own.

use std::iter::{Empty, FlatMap, Flatten, FromFn, Map, Once, OnceWith, Repeat, RepeatN, RepeatWith, Scan, Successors};
use std::{option, result};

use falx_macros::device;

use super::{End, disguise};

/// The next item of the `current` inner iterator, or of a later one.
#[device]
fn pull_nested<I, U>(outer: &mut I, current: &mut Option<U::IntoIter>, end: End) -> U::Item
where
    I: Iterator<Item = U>,
    U: IntoIterator,
{
    loop {
        if let Some(inner) = current
            && let Some(item) = inner.next()
        {
            return item;
        }
        *current = None;
        let Some(next) = outer.next() else { return end.now() };
        *current = Some(next.into_iter());
    }
}

#[device(foreign)]
impl<I: Iterator, U: IntoIterator, F: FnMut(I::Item) -> U> Iterator for FlatMap<I, U, F> {
    fn pull(&mut self, end: End) -> U::Item {
        let (outer, current): &mut (Map<I, F>, Option<U::IntoIter>) = disguise(self);
        pull_nested(outer, current, end)
    }
}

#[device(foreign)]
impl<I: Iterator<Item = U>, U: IntoIterator> Iterator for Flatten<I> {
    fn pull(&mut self, end: End) -> U::Item {
        let (outer, current): &mut (I, Option<U::IntoIter>) = disguise(self);
        pull_nested(outer, current, end)
    }
}

#[device(foreign)]
impl<B, I: Iterator, S, F: FnMut(&mut S, I::Item) -> Option<B>> Iterator for Scan<I, S, F> {
    fn next(&mut self) -> Option<B> {
        let (inner, state, f): &mut (I, S, F) = disguise(self);
        f(state, inner.next()?)
    }
}

#[device(foreign)]
impl<T, F: FnMut(&T) -> Option<T>> Iterator for Successors<T, F> {
    fn next(&mut self) -> Option<T> {
        let (next, f): &mut (Option<T>, F) = disguise(self);
        let item = next.take()?;
        *next = f(&item);
        Some(item)
    }
}

#[device(foreign)]
impl<T: Clone> Iterator for Repeat<T> {
    fn pull(&mut self, _: End) -> T {
        T::clone(disguise::<_, &T>(self))
    }
}

#[device(foreign)]
impl<T: Clone> Iterator for RepeatN<T> {
    fn pull(&mut self, end: End) -> T {
        let (item, left): &mut (T, usize) = disguise(self);
        end.unless(*left != 0);
        *left -= 1;
        if *left == 0 { *item } else { T::clone(item) }
    }
}

#[device(foreign)]
impl<T, F: FnMut() -> T> Iterator for RepeatWith<F> {
    fn pull(&mut self, _: End) -> T {
        disguise::<_, &mut F>(self)()
    }
}

#[device(foreign)]
impl<T, F: FnMut() -> Option<T>> Iterator for FromFn<F> {
    fn next(&mut self) -> Option<T> {
        disguise::<_, &mut F>(self)()
    }
}

#[device(foreign)]
impl<T, F: FnOnce() -> T> Iterator for OnceWith<F> {
    fn next(&mut self) -> Option<T> {
        Some(disguise::<_, &mut Option<F>>(self).take()?())
    }
}

/// Iterators whose state is an `Option` of their only item.
macro_rules! at_most_one {
    ($($iterator:ty),*) => {$(
        #[device(foreign)]
        impl<T> Iterator for $iterator {
            fn next(&mut self) -> Option<Self::Item> {
                disguise::<_, &mut Option<Self::Item>>(self).take()
            }
        }

        #[device(foreign)]
        impl<T> DoubleEndedIterator for $iterator {
            fn next_back(&mut self) -> Option<Self::Item> {
                self.next()
            }
        }
    )*};
}
at_most_one!(Empty<T>, Once<T>, option::IntoIter<T>, option::Iter<'_, T>, option::IterMut<'_, T>);
at_most_one!(result::IntoIter<T>, result::Iter<'_, T>, result::IterMut<'_, T>);

macro_rules! into_iterators {
    ($([$($generics:tt)*] $ty:ty: |$this:ident| $item:expr;)*) => {$(
        #[device(foreign)]
        impl<$($generics)*> IntoIterator for $ty {
            fn into_iter(self) -> Self::IntoIter {
                let $this = self;
                disguise($item)
            }
        }
    )*};
}
into_iterators! {
    [T] Option<T>: |option| option;
    [T] &Option<T>: |option| option.as_ref();
    [T] &mut Option<T>: |option| option.as_mut();
    [T, E] Result<T, E>: |result| result.ok();
    [T, E] &Result<T, E>: |result| result.as_ref().ok();
}
