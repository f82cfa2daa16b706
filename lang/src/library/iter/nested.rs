//! Iterators that flatten others, or that make each item from a state of their own.

use std::iter::{FlatMap, Flatten, Map, Once, Repeat, Scan, Successors};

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
impl<T> Iterator for Once<T> {
    fn next(&mut self) -> Option<T> {
        disguise::<_, &mut Option<T>>(self).take()
    }
}

#[device(foreign)]
impl<T> Iterator for std::option::IntoIter<T> {
    fn next(&mut self) -> Option<T> {
        disguise::<_, &mut Option<T>>(self).take()
    }
}

#[device(foreign)]
impl<T> IntoIterator for Option<T> {
    fn into_iter(self) -> Self::IntoIter {
        disguise(self)
    }
}
