//! Iterators that cut a slice where a predicate says. The state of each starts with a [`Cuts`].

use std::slice::{
    ChunkBy, ChunkByMut, RSplit, RSplitMut, RSplitN, RSplitNMut, Split, SplitInclusive, SplitInclusiveMut, SplitMut,
    SplitN, SplitNMut,
};

use falx_macros::device;

use super::{End, disguise};

/// A slice, the predicate, the bounds of the part that is left, and how many more pieces there may be.
type Cuts<'a, T, P> = (&'a [T], P, usize, usize, usize);

#[device(foreign)]
fn cuts<T, P, I>(slice: &[T], predicate: P, most: usize) -> I {
    disguise((slice, predicate, 0usize, slice.len(), most))
}

/// The piece before the first separator, or after the last. The final piece is all that is left.
#[device(foreign)]
fn between<'a, T, P: FnMut(&T) -> bool>(cuts: &mut Cuts<'a, T, P>, from_back: bool, end: End) -> &'a [T] {
    let (slice, is_separator, start, past, most) = cuts;
    end.unless(*most != 0);
    let left = &slice[*start..*past];
    let found = match (*most, from_back) {
        (1, _) => None,
        (_, false) => left.iter().position(is_separator),
        (_, true) => left.iter().rposition(is_separator),
    };
    let Some(at) = found else {
        *most = 0;
        return left;
    };
    *most -= 1;
    if from_back {
        *past = *start + at;
        &left[at + 1..]
    } else {
        *start += at + 1;
        &left[..at]
    }
}

/// The first or the last piece, given whether there is a cut between two neighbours.
#[device(foreign)]
fn run<'a, T, P>(
    cuts: &mut Cuts<'a, T, P>,
    is_cut: impl Fn(&mut P, &T, &T) -> bool,
    from_back: bool,
    end: End,
) -> &'a [T] {
    let (slice, predicate, start, past, _) = cuts;
    end.unless(*start != *past);
    let left = &slice[*start..*past];
    let mut inner = 1..left.len();
    let cuts_at = |at: &usize| is_cut(predicate, &left[*at - 1], &left[*at]);
    if from_back {
        let at = inner.rfind(cuts_at).unwrap_or(0);
        *past = *start + at;
        &left[at..]
    } else {
        let at = inner.find(cuts_at).unwrap_or(left.len());
        *start += at;
        &left[..at]
    }
}

macro_rules! splits {
    ($(
        $shared:ident $shared_type:ident, $mutable:ident $mutable_type:ident ($($most:ident)?) $predicate:tt:
        $piece:ident $extra:tt, $directions:tt;
    )*) => {
        $(splits!(@both [$shared_type $mutable_type] $predicate $piece $extra $directions);)*

        #[device(foreign = SliceSplitMethods)]
        impl<T> [T] {$(
            fn $shared<P>(&self, $($most: usize,)? predicate: P) -> $shared_type<'_, T, P>
            where
                P: FnMut $predicate -> bool,
            {
                cuts(self, predicate, usize::MAX $(& $most)?)
            }

            fn $mutable<P>(&mut self, $($most: usize,)? predicate: P) -> $mutable_type<'_, T, P>
            where
                P: FnMut $predicate -> bool,
            {
                cuts(self, predicate, usize::MAX $(& $most)?)
            }
        )*}
    };
    (@both [$($iterator:ident)*] $predicate:tt $piece:ident $extra:tt $directions:tt) => {
        $(splits!(@each $iterator $predicate $piece $extra $directions);)*
    };
    (@each $iterator:ident $predicate:tt $piece:ident $extra:tt [$forwards:literal $($backwards:literal)?]) => {
        splits!(@one Iterator pull $iterator $predicate $piece $extra $forwards);
        $(splits!(@one DoubleEndedIterator pull_back $iterator $predicate $piece $extra $backwards);)?
    };
    (@one $kind:ident $pull:ident $iterator:ident $predicate:tt $piece:ident($($extra:expr)?) $from_back:literal) => {
        #[device(foreign)]
        impl<'a, T: 'a, P: FnMut $predicate -> bool> $kind for $iterator<'a, T, P> {
            fn $pull(&mut self, end: End) -> Self::Item {
                disguise($piece::<T, P>(disguise(self), $($extra,)? $from_back, end))
            }
        }
    };
}

// The brackets say whether `next` takes a piece from the back, and then whether `next_back` does, if there is one.
splits! {
    split Split, split_mut SplitMut () (&T): between(), [false true];
    rsplit RSplit, rsplit_mut RSplitMut () (&T): between(), [true false];
    splitn SplitN, splitn_mut SplitNMut (most) (&T): between(), [false];
    rsplitn RSplitN, rsplitn_mut RSplitNMut (most) (&T): between(), [true];
    split_inclusive SplitInclusive, split_inclusive_mut SplitInclusiveMut () (&T):
        run(|ends, before, _| ends(before)), [false true];
    chunk_by ChunkBy, chunk_by_mut ChunkByMut () (&T, &T): run(|joins, a, b| !joins(a, b)), [false true];
}
