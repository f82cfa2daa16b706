//! The adapters that remember something of their own between items: `peekable`, `fuse` and `cycle`, and their kin.

use std::iter::{Cycle, Fuse, Inspect, MapWhile, Peekable};

use falx_macros::device;

use super::{End, disguise};

/// The inner iterator, and what its `next` gave if that has been peeked at.
type Peeking<I> = (I, Option<Option<<I as Iterator>::Item>>);

#[device(foreign = PeekableMethods)]
impl<I: Iterator> Peekable<I> {
    fn peek_mut(&mut self) -> Option<&mut I::Item> {
        let (inner, peeked): &mut Peeking<I> = disguise(self);
        peeked.get_or_insert_with(|| inner.next()).as_mut()
    }

    fn peek(&mut self) -> Option<&I::Item> {
        disguise(self.peek_mut())
    }

    fn next_if(&mut self, is_wanted: impl FnOnce(&I::Item) -> bool) -> Option<I::Item> {
        if self.peek().is_some_and(is_wanted) { self.next() } else { None }
    }

    fn next_if_eq<T>(&mut self, expected: &T) -> Option<I::Item>
    where
        I::Item: PartialEq<T>,
    {
        self.next_if(|item| *item == *expected)
    }
}

#[device(foreign)]
impl<I: Iterator> Iterator for Peekable<I> {
    fn next(&mut self) -> Option<I::Item> {
        let (inner, peeked): &mut Peeking<I> = disguise(self);
        peeked.take().unwrap_or_else(|| inner.next())
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for Peekable<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        let (inner, peeked): &mut Peeking<I> = disguise(self);
        if matches!(peeked, Some(None)) { None } else { inner.next_back().or_else(|| peeked.as_mut()?.take()) }
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for Peekable<I> {
    fn len(&self) -> usize {
        let (inner, peeked): &Peeking<I> = disguise(self);
        if matches!(peeked, Some(None)) { 0 } else { inner.len() + peeked.is_some() as usize }
    }
}

macro_rules! both_ways {
    ($($kind:ident $next:ident $pull:ident,)*) => {$(
        #[device(foreign)]
        impl<I: $kind> $kind for Fuse<I> {
            fn $next(&mut self) -> Option<I::Item> {
                let (inner, lasts): &mut (I, bool) = disguise(self);
                let item = if *lasts { inner.$next() } else { None };
                *lasts = item.is_some();
                item
            }
        }

        #[device(foreign)]
        impl<I: $kind, F: FnMut(&I::Item)> $kind for Inspect<I, F> {
            fn $pull(&mut self, end: End) -> I::Item {
                let (inner, look): &mut (I, F) = disguise(self);
                let item = inner.$pull(end);
                look(&item);
                item
            }
        }
    )*};
}
both_ways!(Iterator next pull, DoubleEndedIterator next_back pull_back,);

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for Fuse<I> {
    fn len(&self) -> usize {
        disguise::<_, &(I, bool)>(self).0.len()
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator, F: FnMut(&I::Item)> ExactSizeIterator for Inspect<I, F> {
    fn len(&self) -> usize {
        disguise::<_, &(I, F)>(self).0.len()
    }
}

#[device(foreign)]
impl<B, I: Iterator, F: FnMut(I::Item) -> Option<B>> Iterator for MapWhile<I, F> {
    fn next(&mut self) -> Option<B> {
        let (inner, f): &mut (I, F) = disguise(self);
        f(inner.next()?)
    }
}

#[device(foreign)]
impl<I: Iterator + ::core::clone::Clone> Iterator for Cycle<I> {
    fn pull(&mut self, end: End) -> I::Item {
        let (current, original, clone): &mut (I, I, fn(&I) -> I) = disguise(self);
        if let Some(item) = current.next() {
            return item;
        }
        *current = clone(original);
        current.pull(end)
    }
}
