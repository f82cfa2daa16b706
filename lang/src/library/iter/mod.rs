//! The twins of the traits in `std::iter`.
//!
//! The library's iterators implement `pull` instead of `next`. Where `next` would give `None`, `pull` jumps out of the
//! loop that called it, so a chain of adapters lowers to the loop that one would write by hand.

use std::ops::Range;

use falx_macros::device;

use super::disguise;
use super::number::Number;
use crate::lower::Value;

/// Where an iterator jumps to when it has no more items.
#[derive(Clone, Copy)]
pub struct End(());

#[device]
impl End {
    /// Jumps there.
    pub fn now<T>(self) -> T {
        native!(|cx, args| cx.exit(&args[0], &Value::unit()), self)
    }

    /// Jumps there unless there is `more`.
    pub fn unless(self, more: bool) {
        if !more {
            self.now()
        }
    }

    /// What `pull` gives, or `None` if it jumps to the end that it is given.
    pub fn catch<T>(pull: impl FnOnce(Self) -> T) -> Option<T> {
        native!(
            |cx, args| {
                cx.with_exit(|cx, found| {
                    cx.with_exit(|cx, end| {
                        let item = cx.apply(crate::lower::Place::Fixed(args[0].clone()), vec![end])?;
                        let some = cx.variant(crate::types::OPTION, 1, [item]);
                        cx.exit(&found, &some)
                    })?;
                    Ok(cx.variant(crate::types::OPTION, 0, []))
                })
            },
            pull
        )
    }
}

/// An implementation has `next` or `pull`.
#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot iterate with a `{Self}`",
    note = "an iterator of your own needs `#[device]` on its `impl Iterator`"
)]
pub trait DeviceIterator: Iterator + Sized {
    fn next(&mut self) -> Option<Self::Item> {
        End::catch(|end| self.pull(end))
    }

    fn pull(&mut self, end: End) -> Self::Item {
        match self.next() {
            Some(item) => item,
            None => end.now(),
        }
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> std::iter::Map<Self, F> {
        disguise((self, f))
    }
}

/// An implementation has `next_back` or `pull_back`.
#[device(foreign)]
#[doc(hidden)]
pub trait DeviceDoubleEndedIterator: DoubleEndedIterator + DeviceIterator {
    fn next_back(&mut self) -> Option<Self::Item> {
        End::catch(|end| self.pull_back(end))
    }

    fn pull_back(&mut self, end: End) -> Self::Item {
        match self.next_back() {
            Some(item) => item,
            None => end.now(),
        }
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceExactSizeIterator: ExactSizeIterator + DeviceIterator {
    fn len(&self) -> usize;
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot iterate over a `{Self}`",
    note = "an iterator of your own needs `#[device]` on its `impl Iterator`"
)]
pub trait DeviceIntoIterator: IntoIterator<IntoIter: DeviceIterator> {
    fn into_iter(self) -> Self::IntoIter;
}

#[device(foreign)]
impl<I: Iterator> IntoIterator for I {
    fn into_iter(self) -> I {
        self
    }
}

#[device(foreign)]
impl<I: Iterator> Iterator for &mut I {
    fn pull(&mut self, end: End) -> I::Item {
        (**self).pull(end)
    }
}

#[device(foreign)]
impl<T: Number> Iterator for Range<T>
where
    Self: ::core::iter::Iterator<Item = T>,
{
    fn pull(&mut self, end: End) -> T {
        let item = self.start;
        end.unless(item < self.end);
        self.start = item + T::ONE;
        item
    }
}

#[device(foreign)]
impl<T: Number> DoubleEndedIterator for Range<T>
where
    Self: ::core::iter::DoubleEndedIterator<Item = T>,
{
    fn pull_back(&mut self, end: End) -> T {
        end.unless(self.start < self.end);
        self.end -= T::ONE;
        self.end
    }
}

#[device(foreign)]
impl<B, I: Iterator, F: FnMut(I::Item) -> B> Iterator for std::iter::Map<I, F> {
    fn pull(&mut self, end: End) -> B {
        let (inner, f): &mut (I, F) = disguise(self);
        f(inner.pull(end))
    }
}
