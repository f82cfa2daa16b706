//! Iterators over slices and arrays. Each is a source, and the range of the positions in it that are left.

use std::ops::Range;
use std::slice::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, Iter, IterMut, RChunks, RChunksExact,
    RChunksExactMut, RChunksMut, Windows,
};

use falx_macros::device;

use super::{End, disguise};
use crate::library::slice::arrays::array_at;

#[device]
fn chunk<'a, T>(&(slice, size): &(&'a [T], usize), position: usize) -> &'a [T] {
    let start = position * size;
    // SAFETY: the chunk starts within the slice, and is cut to end there.
    unsafe { slice.get_unchecked(start..start + size.min(slice.len() - start)) }
}

#[device]
fn chunk_from_back<'a, T>(&(slice, size): &(&'a [T], usize), position: usize) -> &'a [T] {
    let end = slice.len() - position * size;
    // SAFETY: the chunk ends within the slice, and is cut to start there.
    unsafe { slice.get_unchecked(end.saturating_sub(size)..end) }
}

macro_rules! iterators {
    ($([$($generics:tt)*] $iterator:ty, $indexed:literal: |$source:ident: $state:ty, $position:ident| $item:expr;)*) => {$(
        #[device(foreign)]
        impl<$($generics)*> Iterator for $iterator {
            const SKIPS_FREELY: bool = true;
            const TRUSTED_LEN: bool = true;
            const RANDOM_ACCESS: bool = $indexed;

            fn trusted_len(&self) -> usize {
                let (_, left): &($state, Range<usize>) = disguise(self);
                left.end - left.start
            }

            fn pull(&mut self, end: End) -> Self::Item {
                let ($source, left): &mut ($state, Range<usize>) = disguise(self);
                let $position = left.pull(end);
                disguise($item)
            }

            fn advance(&mut self, count: usize, end: End) {
                let (_, left): &mut ($state, Range<usize>) = disguise(self);
                left.advance(count, end)
            }
        }

        #[device(foreign)]
        impl<$($generics)*> DoubleEndedIterator for $iterator {
            fn pull_back(&mut self, end: End) -> Self::Item {
                let ($source, left): &mut ($state, Range<usize>) = disguise(self);
                let $position = left.pull_back(end);
                disguise($item)
            }

            fn retreat(&mut self, count: usize, end: End) {
                let (_, left): &mut ($state, Range<usize>) = disguise(self);
                left.retreat(count, end)
            }
        }

        #[device(foreign)]
        impl<$($generics)*> ExactSizeIterator for $iterator {
            fn len(&self) -> usize {
                self.trusted_len()
            }
        }
    )*};
}
iterators! {
    [T] Iter<'_, T>, true: |slice: &[T], at| slice.get_unchecked(at);
    [T] IterMut<'_, T>, true: |slice: &[T], at| slice.get_unchecked(at);
    [T] Chunks<'_, T>, true: |source: (&[T], usize), at| chunk(source, at);
    [T] ChunksMut<'_, T>, true: |source: (&[T], usize), at| chunk(source, at);
    [T] ChunksExact<'_, T>, true: |source: (&[T], usize), at| source.0.get_unchecked(at * source.1..).get_unchecked(..source.1);
    [T] ChunksExactMut<'_, T>, true: |source: (&[T], usize), at| source.0.get_unchecked(at * source.1..).get_unchecked(..source.1);
    [T] RChunks<'_, T>, true: |source: (&[T], usize), at| chunk_from_back(source, at);
    [T] RChunksMut<'_, T>, true: |source: (&[T], usize), at| chunk_from_back(source, at);
    [T] RChunksExact<'_, T>, true: |source: (&[T], usize), at| chunk_from_back(source, at);
    [T] RChunksExactMut<'_, T>, true: |source: (&[T], usize), at| chunk_from_back(source, at);
    [T, const N: usize] ArrayWindows<'_, T, N>, true: |source: (&[T], usize), at| array_at::<T, N>(source.0, at);
    [T] Windows<'_, T>, true: |source: (&[T], usize), at| source.0.get_unchecked(at..).get_unchecked(..source.1);
    [T, const N: usize] std::array::IntoIter<T, N>, false: |array: [T; N], at| *array.get_unchecked(at);
}

#[device(foreign)]
fn unvisited<'a, T>((slice, left): (&'a [T], Range<usize>)) -> &'a [T] {
    &slice[left]
}

#[device(foreign)]
fn after_chunks<'a, T>(((slice, size), _): ((&'a [T], usize), Range<usize>)) -> &'a [T] {
    &slice[slice.len() - slice.len() % size..]
}

#[device(foreign)]
fn before_chunks<'a, T>(((slice, size), _): ((&'a [T], usize), Range<usize>)) -> &'a [T] {
    &slice[..slice.len() % size]
}

/// What an iterator has yet to give, or leaves out. The mutable one gives that up, and the shared one lends it.
macro_rules! remainders {
    ($($part:ident: $lends:ident $shared:ident $lend:ident, $gives:ident $mutable:ident $give:ident;)*) => {$(
        #[device(foreign = $lends)]
        impl<'a, T> $shared<'a, T> {
            fn $lend(&self) -> &'a [T] {
                $part(disguise(*self))
            }
        }

        #[device(foreign = $gives)]
        impl<'a, T> $mutable<'a, T> {
            fn $give(self) -> &'a mut [T] {
                disguise($part::<T>(disguise(self)))
            }
        }
    )*};
}
remainders! {
    unvisited: IterMethods Iter as_slice, IterMutMethods IterMut into_slice;
    after_chunks: ChunksMethods ChunksExact remainder, ChunksMutMethods ChunksExactMut into_remainder;
    before_chunks: RChunksMethods RChunksExact remainder, RChunksMutMethods RChunksExactMut into_remainder;
}

macro_rules! into_iterators {
    ($([$($generics:tt)*] $ty:ty;)*) => {$(
        #[device(foreign)]
        impl<$($generics)*> IntoIterator for $ty {
            fn into_iter(self) -> Self::IntoIter {
                let len = self.len();
                disguise((self, 0..len))
            }
        }
    )*};
}
into_iterators! {
    [T] &[T];
    [T] &mut [T];
    [T, const N: usize] &[T; N];
    [T, const N: usize] &mut [T; N];
    [T, const N: usize] [T; N];
}
