//! The adapters that change, choose or join items. `DeviceIterator` says what the state of each is.

use std::iter::{Chain, Cloned, Copied, Filter, FilterMap, Map, Rev, SkipWhile, TakeWhile};

use falx_macros::device;

use super::{End, disguise};

/// Implements both directions from one body, in which `$pull` stands for `pull` or `pull_back`.
macro_rules! both_ways {
    (
        [$($generics:tt)*] $adapter:ty, $state:pat_param = $fields:ty, |$pull:ident| $body:expr, { $($forwards:tt)* }
    ) => {
        both_ways!(Iterator pull [$($generics)*] $adapter, $state, $fields, $pull, $body, $($forwards)*);
        both_ways!(DoubleEndedIterator pull_back [$($generics)*] $adapter, $state, $fields, $pull, $body,);
    };
    (
        $kind:ident $method:ident [$($generics:tt)*] $adapter:ty, $state:pat_param, $fields:ty, $pull:ident, $body:expr,
        $($more:tt)*
    ) => {
        #[device(foreign)]
        impl<I: $kind, $($generics)*> $kind for $adapter {
            fn $method(&mut self, end: End) -> Self::Item {
                let $state: &mut $fields = disguise(self);
                let $pull = |inner: &mut I| inner.$method(end);
                $body
            }

            $($more)*
        }
    };
}

both_ways!([B, F: FnMut(I::Item) -> B] Map<I, F>, (inner, f) = (I, F), |pull| f(pull(inner)), {
    const TRUSTED_LEN: bool = I::TRUSTED_LEN;
    const RANDOM_ACCESS: bool = I::RANDOM_ACCESS;

    fn trusted_len(&self) -> usize {
        disguise::<_, &(I, F)>(self).0.trusted_len()
    }

    fn fold<T, G: FnMut(T, Self::Item) -> T>(self, total: T, mut combine: G) -> T {
        let (inner, mut f): (I, F) = disguise(self);
        inner.fold(total, |total, item| combine(total, f(item)))
    }
});

both_ways!([P: FnMut(&I::Item) -> bool] Filter<I, P>, (inner, keep) = (I, P), |pull| loop {
    let item = pull(inner);
    if keep(&item) {
        break item;
    }
}, {
    fn fold<T, G: FnMut(T, Self::Item) -> T>(self, total: T, mut combine: G) -> T {
        let (inner, mut keep): (I, P) = disguise(self);
        inner.fold(total, |total, item| if keep(&item) { combine(total, item) } else { total })
    }
});

both_ways!([B, F: FnMut(I::Item) -> Option<B>] FilterMap<I, F>, (inner, f) = (I, F), |pull| loop {
    if let Some(item) = f(pull(inner)) {
        break item;
    }
}, {
    fn fold<T, G: FnMut(T, Self::Item) -> T>(self, total: T, mut combine: G) -> T {
        let (inner, mut f): (I, F) = disguise(self);
        inner.fold(total, |total, item| if let Some(item) = f(item) { combine(total, item) } else { total })
    }
});

#[device(foreign)]
impl<B, I: ExactSizeIterator, F: FnMut(I::Item) -> B> ExactSizeIterator for Map<I, F> {
    fn len(&self) -> usize {
        disguise::<_, &(I, F)>(self).0.len()
    }
}

#[device(foreign)]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for TakeWhile<I, P> {
    fn pull(&mut self, end: End) -> I::Item {
        let (inner, predicate, taking): &mut (I, P, bool) = disguise(self);
        end.unless(*taking);
        let item = inner.pull(end);
        *taking = predicate(&item);
        end.unless(*taking);
        item
    }
}

#[device(foreign)]
impl<I: Iterator, P: FnMut(&I::Item) -> bool> Iterator for SkipWhile<I, P> {
    fn pull(&mut self, end: End) -> I::Item {
        let (inner, predicate, skipping): &mut (I, P, bool) = disguise(self);
        loop {
            let item = inner.pull(end);
            *skipping = *skipping && predicate(&item);
            if !*skipping {
                break item;
            }
        }
    }
}

/// Adapters whose whole state is the inner iterator.
macro_rules! transparent {
    ($(
        [$($generics:tt)*] [$($item:tt)*] $adapter:ty, $forwards:ident $free:literal $indexed:literal,
        $pull:ident $advance:ident, $pull_back:ident $retreat:ident, |$inner_item:ident| $result:expr,
        { $($more:tt)* };
    )*) => {$(
        #[device(foreign)]
        impl<$($generics)* I: $forwards $($item)*> Iterator for $adapter {
            const SKIPS_FREELY: bool = $free && I::SKIPS_FREELY;
            const TRUSTED_LEN: bool = I::TRUSTED_LEN;
            const RANDOM_ACCESS: bool = $indexed && I::RANDOM_ACCESS;

            fn trusted_len(&self) -> usize {
                disguise::<_, &I>(self).trusted_len()
            }

            fn pull(&mut self, end: End) -> Self::Item {
                let $inner_item = disguise::<_, &mut I>(self).$pull(end);
                $result
            }

            fn advance(&mut self, count: usize, end: End) {
                if $free {
                    return disguise::<_, &mut I>(self).$advance(count, end);
                }
                for _ in 0..count {
                    self.pull(end);
                }
            }

            $($more)*
        }

        #[device(foreign)]
        impl<$($generics)* I: DoubleEndedIterator $($item)*> DoubleEndedIterator for $adapter {
            fn pull_back(&mut self, end: End) -> Self::Item {
                let $inner_item = disguise::<_, &mut I>(self).$pull_back(end);
                $result
            }

            fn retreat(&mut self, count: usize, end: End) {
                if $free {
                    return disguise::<_, &mut I>(self).$retreat(count, end);
                }
                for _ in 0..count {
                    self.pull_back(end);
                }
            }
        }

        #[device(foreign)]
        impl<$($generics)* I: $forwards + ExactSizeIterator $($item)*> ExactSizeIterator for $adapter {
            fn len(&self) -> usize {
                disguise::<_, &I>(self).len()
            }
        }
    )*};
}
transparent! {
    [] [] Rev<I>, DoubleEndedIterator true false, pull_back retreat, pull advance, |item| item, {
        const COPIES: bool = I::COPIES;
    };
    ['a, T: Copy + 'a,] [<Item = &'a T>] Copied<I>, Iterator true true, pull advance, pull_back retreat, |item| *item, {
        const COPIES: bool = true;

        fn count(self) -> usize {
            let inner: I = disguise(self);
            inner.count()
        }

        fn last(self) -> Option<Self::Item> {
            let inner: I = disguise(self);
            Some(*inner.last()?)
        }
    };
    ['a, T: Clone + 'a,] [<Item = &'a T>] Cloned<I>, Iterator false true, pull advance, pull_back retreat, |item| T::clone(item), {};
}

#[device(foreign)]
impl<A: Iterator, B: Iterator<Item = A::Item>> Iterator for Chain<A, B> {
    const TRUSTED_LEN: bool = A::TRUSTED_LEN && B::TRUSTED_LEN;

    fn trusted_len(&self) -> usize {
        let (a, b, ..): &(A, B, bool, bool) = disguise(self);
        a.trusted_len().saturating_add(b.trusted_len())
    }

    fn pull(&mut self, end: End) -> A::Item {
        let (a, b, a_lasts, b_lasts): &mut (A, B, bool, bool) = disguise(self);
        if *a_lasts && let Some(item) = a.next() {
            return item;
        }
        *a_lasts = false;
        end.unless(*b_lasts);
        b.pull(end)
    }
}

#[device(foreign)]
impl<A: DoubleEndedIterator, B: DoubleEndedIterator<Item = A::Item>> DoubleEndedIterator for Chain<A, B> {
    fn pull_back(&mut self, end: End) -> A::Item {
        let (a, b, a_lasts, b_lasts): &mut (A, B, bool, bool) = disguise(self);
        if *b_lasts && let Some(item) = b.next_back() {
            return item;
        }
        *b_lasts = false;
        end.unless(*a_lasts);
        a.pull_back(end)
    }
}
