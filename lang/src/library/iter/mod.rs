//! The device versions of the traits in `std::iter`.
//!
//! The library's iterators implement `pull` instead of `next`. Where `next` would give `None`, `pull` jumps out of the
//! loop that called it, so a chain of adapters lowers to the loop that one would write by hand.

mod adapters;
mod counting;
mod nested;
pub(super) mod ranges;
pub(super) mod slices;
pub(super) mod splits;
pub(super) mod stateful;
pub(super) mod totals;
mod zip;

use std::cmp::Ordering;
use std::iter::{self, Product, Sum};

use falx_macros::device;

pub use self::totals::Total;
use super::clone::Cloned;
use super::disguise;
use super::option::Fallible;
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

/// An implementation has `next` or `pull`. `falx_macros::hidden::of_std` lists the methods that `std` has too.
#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot iterate with a `{Self}`",
    note = "an iterator of your own needs `#[device]` on its `impl Iterator`"
)]
pub trait DeviceIterator: Iterator + Sized {
    /// Whether `advance` runs no code of the user's and never jumps, so that it may be done early.
    const SKIPS_FREELY: bool = false;
    /// Whether, though it skips freely, `pull` reads memory. An item too many might then race with a store.
    const COPIES: bool = false;
    /// Whether `std` trusts its length, which `trusted_len` then gives.
    const TRUSTED_LEN: bool = false;
    /// Whether `std` also reaches its items by index.
    const RANDOM_ACCESS: bool = false;

    /// How many items are left, up to `usize::MAX`. It means something only with `TRUSTED_LEN`.
    fn trusted_len(&self) -> usize {
        usize::MAX
    }

    fn next(&mut self) -> Option<Self::Item> {
        End::catch(|end| self.pull(end))
    }

    fn pull(&mut self, end: End) -> Self::Item {
        match self.next() {
            Some(item) => item,
            None => end.now(),
        }
    }

    /// Passes over `count` items. If there are fewer, it may jump to `end` or leave that to the next `pull`.
    fn advance(&mut self, count: usize, end: End) {
        for _ in 0..count {
            self.pull(end);
        }
    }

    /// Gives an item, and passes over the rest of its `step`. It is called only if the iterator skips freely.
    fn stride(&mut self, step: usize, end: End) -> Self::Item {
        let item = self.pull(end);
        self.advance(step - 1, end);
        item
    }

    /// Only an iterator of the user's that overrides it has one.
    fn size_hint(&self) -> (usize, Option<usize>) {
        native!(|cx, _| cx.error("this iterator has no `size_hint` on a device; call `len`, or implement it"))
    }

    fn by_ref(&mut self) -> &mut Self {
        self
    }

    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> iter::Map<Self, F> {
        disguise((self, f))
    }

    fn filter<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> iter::Filter<Self, P> {
        disguise((self, predicate))
    }

    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> iter::FilterMap<Self, F> {
        disguise((self, f))
    }

    fn flat_map<U: IntoIterator, F: FnMut(Self::Item) -> U>(self, f: F) -> iter::FlatMap<Self, U, F> {
        disguise((self.map(f), None::<U::IntoIter>))
    }

    fn flatten(self) -> iter::Flatten<Self>
    where
        Self::Item: IntoIterator,
    {
        disguise((self, None::<()>))
    }

    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(self, state: S, f: F) -> iter::Scan<Self, S, F> {
        disguise((self, state, f))
    }

    fn take_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> iter::TakeWhile<Self, P> {
        disguise((self, predicate, true))
    }

    fn skip_while<P: FnMut(&Self::Item) -> bool>(self, predicate: P) -> iter::SkipWhile<Self, P> {
        disguise((self, predicate, true))
    }

    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> iter::MapWhile<Self, F> {
        disguise((self, f))
    }

    fn inspect<F: FnMut(&Self::Item)>(self, look: F) -> iter::Inspect<Self, F> {
        disguise((self, look))
    }

    fn peekable(self) -> iter::Peekable<Self> {
        disguise((self, None::<()>))
    }

    fn fuse(self) -> iter::Fuse<Self> {
        disguise((self, true))
    }

    fn cycle<How>(self) -> iter::Cycle<Self>
    where
        Self: ::core::clone::Clone + Cloned<How>,
    {
        let clone = |original: &Self| original.clone();
        disguise((clone(&self), self, clone))
    }

    fn zip<U: IntoIterator>(self, other: U) -> iter::Zip<Self, U::IntoIter> {
        disguise((self, other.into_iter()))
    }

    fn chain<U: IntoIterator<Item = Self::Item>>(self, other: U) -> iter::Chain<Self, U::IntoIter> {
        disguise((self, other.into_iter(), true, true))
    }

    fn copied<'a, T: Copy + 'a>(self) -> iter::Copied<Self>
    where
        Self: ::core::iter::Iterator<Item = &'a T>,
    {
        disguise(self)
    }

    fn cloned<'a, T: Clone + 'a>(self) -> iter::Cloned<Self>
    where
        Self: ::core::iter::Iterator<Item = &'a T>,
    {
        disguise(self)
    }

    fn rev(self) -> iter::Rev<Self> {
        disguise(self)
    }

    fn enumerate(self) -> iter::Enumerate<Self> {
        disguise((self, 0usize))
    }

    fn take(self, count: usize) -> iter::Take<Self> {
        disguise((self, count))
    }

    fn skip(mut self, count: usize) -> iter::Skip<Self> {
        if Self::SKIPS_FREELY {
            End::catch(|end| self.advance(count, end));
        }
        disguise((self, count))
    }

    fn step_by(self, step: usize) -> iter::StepBy<Self> {
        assert!(step != 0);
        disguise((self, step, 0usize))
    }

    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, mut f: F) -> B {
        for item in self {
            total = f(total, item);
        }
        total
    }

    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R: Fallible<Output = B>>(&mut self, mut total: B, mut f: F) -> R {
        for item in self {
            match f(total, item).branch() {
                Ok(next) => total = next,
                Err(failure) => return failure,
            }
        }
        R::from_output(total)
    }

    fn try_for_each<F: FnMut(Self::Item) -> R, R: Fallible<Output = ()>>(&mut self, mut f: F) -> R {
        self.try_fold((), |_, item| f(item))
    }

    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        End::catch(|end| {
            let first = self.pull(end);
            self.fold(first, f)
        })
    }

    fn for_each<F: FnMut(Self::Item)>(self, mut f: F) {
        self.fold((), |_, item| f(item))
    }

    fn sum<S: Sum<Self::Item>>(self) -> S {
        S::sum(self)
    }

    fn product<P: Product<Self::Item>>(self) -> P {
        P::product(self)
    }

    fn count(self) -> usize {
        self.fold(0usize, |count, _| count + 1)
    }

    fn last(self) -> Option<Self::Item> {
        self.reduce(|_, item| item)
    }

    fn nth(&mut self, n: usize) -> Option<Self::Item> {
        End::catch(|end| {
            self.advance(n, end);
            self.pull(end)
        })
    }

    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, f: F) -> Option<B> {
        self.filter_map(f).next()
    }

    fn find<P: FnMut(&Self::Item) -> bool>(&mut self, predicate: P) -> Option<Self::Item> {
        self.filter(predicate).next()
    }

    fn position<P: FnMut(Self::Item) -> bool>(&mut self, mut predicate: P) -> Option<usize> {
        for (position, item) in self.enumerate() {
            if predicate(item) {
                return Some(position);
            }
        }
        None
    }

    fn rposition<P: FnMut(Self::Item) -> bool>(&mut self, predicate: P) -> Option<usize>
    where
        Self: ExactSizeIterator + DoubleEndedIterator,
    {
        let len = Self::len(self);
        Some(len - 1 - self.rev().position(predicate)?)
    }

    fn is_sorted_by<F: FnMut(&Self::Item, &Self::Item) -> bool>(mut self, mut in_order: F) -> bool {
        let Some(first) = self.next() else { return true };
        self.try_fold(first, |last, item| in_order(&last, &item).then_some(item)).is_some()
    }

    fn is_sorted(self) -> bool
    where
        Self::Item: PartialOrd,
    {
        self.is_sorted_by(|a, b| *a <= *b)
    }

    fn is_sorted_by_key<F: FnMut(Self::Item) -> K, K: PartialOrd>(self, key: F) -> bool {
        self.map(key).is_sorted()
    }

    fn cmp<I: IntoIterator<Item = Self::Item>>(self, other: I) -> Ordering
    where
        Self::Item: Ord,
    {
        lexicographic(self, other, |a, b| Some(Ord::cmp(&a, &b))).unwrap_or(Ordering::Equal)
    }

    fn partial_cmp<I: IntoIterator>(self, other: I) -> Option<Ordering>
    where
        Self::Item: PartialOrd<I::Item>,
    {
        lexicographic(self, other, |a, b| PartialOrd::partial_cmp(&a, &b))
    }

    fn eq<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialEq<I::Item>,
    {
        matches!(lexicographic(self, other, |a, b| (a == b).then_some(Ordering::Equal)), Some(Ordering::Equal))
    }

    fn ne<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialEq<I::Item>,
    {
        !self.eq(other)
    }

    fn lt<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_lt)
    }

    fn le<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_le)
    }

    fn gt<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_gt)
    }

    fn ge<I: IntoIterator>(self, other: I) -> bool
    where
        Self::Item: PartialOrd<I::Item>,
    {
        self.partial_cmp(other).is_some_and(Ordering::is_ge)
    }

    fn any<F: FnMut(Self::Item) -> bool>(&mut self, f: F) -> bool {
        self.position(f).is_some()
    }

    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut f: F) -> bool {
        !self.any(|item| !f(item))
    }

    fn min_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { item } else { best })
    }

    fn max_by<F: FnMut(&Self::Item, &Self::Item) -> Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|best, item| if compare(&best, &item).is_gt() { best } else { item })
    }

    fn min_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        let keyed = self.map(|item| (key(&item), item));
        Some(keyed.reduce(|best, next| if next.0 < best.0 { next } else { best })?.1)
    }

    fn max_by_key<B: Ord, F: FnMut(&Self::Item) -> B>(self, mut key: F) -> Option<Self::Item> {
        let keyed = self.map(|item| (key(&item), item));
        Some(keyed.reduce(|best, next| if next.0 < best.0 { best } else { next })?.1)
    }

    fn min(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.reduce(|best, item| Ord::min(best, item))
    }

    fn max(self) -> Option<Self::Item>
    where
        Self::Item: Ord,
    {
        self.reduce(|best, item| Ord::max(best, item))
    }
}

/// The order of the first two items that are not equal, or else that of the lengths.
#[device]
fn lexicographic<A: Iterator, B: IntoIterator>(
    left: A,
    right: B,
    compare: impl Fn(A::Item, B::Item) -> Option<Ordering>,
) -> Option<Ordering> {
    let mut right = right.into_iter();
    for a in left {
        let order = right.next().map_or(Some(Ordering::Greater), |b| compare(a, b));
        if !matches!(order, Some(Ordering::Equal)) {
            return order;
        }
    }
    Some(if right.next().is_some() { Ordering::Less } else { Ordering::Equal })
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

    fn nth_back(&mut self, n: usize) -> Option<Self::Item> {
        End::catch(|end| {
            self.retreat(n, end);
            self.pull_back(end)
        })
    }

    fn rfold<B, F: FnMut(B, Self::Item) -> B>(self, total: B, f: F) -> B {
        self.rev().fold(total, f)
    }

    fn try_rfold<B, F: FnMut(B, Self::Item) -> R, R: Fallible<Output = B>>(&mut self, total: B, f: F) -> R {
        self.rev().try_fold(total, f)
    }

    fn rfind<P: FnMut(&Self::Item) -> bool>(&mut self, predicate: P) -> Option<Self::Item> {
        self.rev().find(predicate)
    }

    /// As `advance`, from the back.
    fn retreat(&mut self, count: usize, end: End) {
        for _ in 0..count {
            self.pull_back(end);
        }
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceExactSizeIterator: ExactSizeIterator + DeviceIterator {
    fn len(&self) -> usize {
        self.size_hint().0
    }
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
    fn __is_hidden(method: &str) -> bool {
        <I as DeviceIterator>::__is_hidden(method)
    }

    fn into_iter(self) -> I {
        self
    }
}

#[device(foreign)]
impl<I: Iterator> Iterator for &mut I {
    fn __is_hidden(method: &str) -> bool {
        <I as DeviceIterator>::__is_hidden(method)
    }

    fn pull(&mut self, end: End) -> I::Item {
        (**self).pull(end)
    }
}

#[device(foreign)]
impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn __is_hidden(method: &str) -> bool {
        <I as DeviceDoubleEndedIterator>::__is_hidden(method)
    }

    fn pull_back(&mut self, end: End) -> I::Item {
        (**self).pull_back(end)
    }
}

#[device(foreign)]
impl<I: ExactSizeIterator> ExactSizeIterator for &mut I {
    fn __is_hidden(method: &str) -> bool {
        <I as DeviceExactSizeIterator>::__is_hidden(method)
    }

    fn len(&self) -> usize {
        (**self).len()
    }
}
