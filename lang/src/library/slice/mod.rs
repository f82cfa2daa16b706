//! The methods of slices and arrays. Those here reach elements and parts, and copy them.

pub(super) mod arrays;
pub(super) mod order;

use std::slice::{
    ArrayWindows, Chunks, ChunksExact, ChunksExactMut, ChunksMut, GetDisjointMutError, Iter, IterMut, RChunks,
    RChunksExact, RChunksExactMut, RChunksMut, SliceIndex, Windows,
};

use falx_macros::device;

use super::disguise;
use crate::lower::{Flow, Lowering, Value};
use crate::types::{Adt, Composite, Variant, adts};

adts! {
    DISJOINT: [] GetDisjointMutError = enum GetDisjointMutError { IndexOutOfBounds() = 0, OverlappingIndices() = 1 }
}

fn len(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    cx.len(&slice).map(Value::Scalar)
}

/// A reference to an element or to a range of them, with no check.
fn unchecked(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    if let Value::Scalar(index) = args[1] {
        return cx.element(&slice, index).map(Value::reference);
    }
    let (start, end, closed) = cx.bounds(&args[1])?;
    let len = cx.len(&slice)?;
    let start = start.unwrap_or_else(|| cx.size(0));
    let past = end.map_or(len, |end| cx.b.binary_imm(falx_ir::BinaryOp::Add, end, closed));
    let len = cx.b.sub(past, start);
    cx.part(&slice, start, len).map(Value::reference)
}

/// Whether an index or a range lies within a slice.
fn in_bounds(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    let len = cx.len(&slice)?;
    if let Value::Scalar(index) = args[1] {
        return Ok(cx.b.lt(index, len).into());
    }
    let (start, end, closed) = cx.bounds(&args[1])?;
    let start = start.unwrap_or_else(|| cx.size(0));
    let end = end.unwrap_or(len);
    let ends_inside = if closed { cx.b.lt(end, len) } else { cx.b.le(end, len) };
    let past = cx.b.binary_imm(falx_ir::BinaryOp::Add, end, closed);
    let is_ordered = cx.b.le(start, past);
    Ok(cx.b.and(ends_inside, is_ordered).into())
}

#[device(foreign = SliceMethods)]
impl<T> [T] {
    fn len(&self) -> usize {
        native!(len, self)
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {
        native!(unchecked, self, index)
    }

    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {
        native!(unchecked, self, index)
    }

    fn get<I: SliceIndex<[T]>>(&self, index: I) -> Option<&I::Output> {
        if native!(in_bounds, self, index) { Some(self.get_unchecked(index)) } else { None }
    }

    fn get_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> Option<&mut I::Output> {
        disguise(self.get(index))
    }

    fn first(&self) -> Option<&T> {
        self.get(0usize)
    }

    fn first_mut(&mut self) -> Option<&mut T> {
        self.get_mut(0usize)
    }

    fn last(&self) -> Option<&T> {
        self.get(self.len() - 1)
    }

    fn last_mut(&mut self) -> Option<&mut T> {
        self.get_mut(self.len() - 1)
    }

    fn split_first(&self) -> Option<(&T, &[T])> {
        Some((self.first()?, self.get_unchecked(1usize..)))
    }

    fn split_last(&self) -> Option<(&T, &[T])> {
        Some((self.last()?, self.get_unchecked(..self.len() - 1)))
    }

    fn split_first_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        disguise(self.split_first())
    }

    fn split_last_mut(&mut self) -> Option<(&mut T, &mut [T])> {
        disguise(self.split_last())
    }

    fn split_off_first<'a>(self: &mut &'a Self) -> Option<&'a T> {
        let (first, rest) = self.split_first()?;
        *self = rest;
        Some(first)
    }

    fn split_off_first_mut<'a>(self: &mut &'a mut Self) -> Option<&'a mut T> {
        disguise(disguise::<_, &mut &[T]>(self).split_off_first())
    }

    fn split_off_last<'a>(self: &mut &'a Self) -> Option<&'a T> {
        let (last, rest) = self.split_last()?;
        *self = rest;
        Some(last)
    }

    fn split_off_last_mut<'a>(self: &mut &'a mut Self) -> Option<&'a mut T> {
        disguise(disguise::<_, &mut &[T]>(self).split_off_last())
    }

    fn get_disjoint_mut<const N: usize>(&mut self, indices: [usize; N]) -> Result<[&mut T; N], GetDisjointMutError> {
        #[unroll]
        for at in 0..N {
            if indices[at] >= self.len() {
                return Err(GetDisjointMutError::IndexOutOfBounds);
            }
            #[unroll]
            for earlier in 0..at {
                if indices[earlier] == indices[at] {
                    return Err(GetDisjointMutError::OverlappingIndices);
                }
            }
        }
        Ok(indices.map(|index| self.get_unchecked_mut(index)))
    }

    fn split_at_unchecked(&self, mid: usize) -> (&[T], &[T]) {
        (self.get_unchecked(..mid), self.get_unchecked(mid..))
    }

    fn split_at_mut_unchecked(&mut self, mid: usize) -> (&mut [T], &mut [T]) {
        disguise(self.split_at_unchecked(mid))
    }

    fn split_at_checked(&self, mid: usize) -> Option<(&[T], &[T])> {
        if mid <= self.len() { Some(self.split_at_unchecked(mid)) } else { None }
    }

    fn split_at_mut_checked(&mut self, mid: usize) -> Option<(&mut [T], &mut [T])> {
        disguise(self.split_at_checked(mid))
    }

    fn split_at(&self, mid: usize) -> (&[T], &[T]) {
        assert!(mid <= self.len(), "mid > len");
        self.split_at_unchecked(mid)
    }

    fn split_at_mut(&mut self, mid: usize) -> (&mut [T], &mut [T]) {
        disguise(self.split_at(mid))
    }

    fn contains(&self, value: &T) -> bool
    where
        T: PartialEq,
    {
        self.iter().any(|element| *element == *value)
    }

    fn starts_with(&self, start: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.strip_prefix(start).is_some()
    }

    fn ends_with(&self, end: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.strip_suffix(end).is_some()
    }

    fn strip_prefix(&self, prefix: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let (start, rest) = self.split_at_checked(prefix.len())?;
        (*start == *prefix).then_some(rest)
    }

    fn strip_suffix(&self, suffix: &[T]) -> Option<&[T]>
    where
        T: PartialEq,
    {
        let (rest, end) = self.split_at_checked(self.len().wrapping_sub(suffix.len()))?;
        (*end == *suffix).then_some(rest)
    }

    fn fill_with<F: FnMut() -> T>(&mut self, mut make: F) {
        for at in 0..self.len() {
            *self.get_unchecked_mut(at) = make();
        }
    }

    fn clone_from_slice(&mut self, source: &[T])
    where
        T: Clone,
    {
        if T::__IS_COPY {
            // `std` then panics as `copy_from_slice` does. Lowering has no types, so any that is `Copy` serves.
            return disguise::<_, &mut [u8]>(self).copy_from_slice(disguise(source));
        }
        assert!(self.len() == source.len(), "destination and source slices have different lengths");
        for at in 0..self.len() {
            *self.get_unchecked_mut(at) = T::clone(source.get_unchecked(at));
        }
    }

    fn fill(&mut self, value: T)
    where
        T: Copy,
    {
        for at in 0..self.len() {
            *self.get_unchecked_mut(at) = value;
        }
    }

    fn copy_from_slice(&mut self, source: &[T])
    where
        T: Copy,
    {
        let from = source.len();
        let to = self.len();
        assert!(
            from == to,
            "copy_from_slice: source slice length ({from}) does not match destination slice length ({to})"
        );
        for at in 0..to {
            *self.get_unchecked_mut(at) = *source.get_unchecked(at);
        }
    }

    fn iter(&self) -> Iter<'_, T> {
        disguise((self, 0..self.len()))
    }

    fn iter_mut(&mut self) -> IterMut<'_, T> {
        disguise(self.iter())
    }

    fn chunks(&self, size: usize) -> Chunks<'_, T> {
        assert!(size != 0, "chunk size must be non-zero");
        disguise(((self, size), 0..self.len().div_ceil(size)))
    }

    fn chunks_mut(&mut self, size: usize) -> ChunksMut<'_, T> {
        disguise(self.chunks(size))
    }

    fn chunks_exact(&self, size: usize) -> ChunksExact<'_, T> {
        assert!(size != 0, "chunk size must be non-zero");
        disguise(((self, size), 0..self.len() / size))
    }

    fn chunks_exact_mut(&mut self, size: usize) -> ChunksExactMut<'_, T> {
        disguise(self.chunks_exact(size))
    }

    fn rchunks(&self, size: usize) -> RChunks<'_, T> {
        disguise(self.chunks(size))
    }

    fn rchunks_mut(&mut self, size: usize) -> RChunksMut<'_, T> {
        disguise(self.chunks(size))
    }

    fn rchunks_exact(&self, size: usize) -> RChunksExact<'_, T> {
        disguise(self.chunks_exact(size))
    }

    fn rchunks_exact_mut(&mut self, size: usize) -> RChunksExactMut<'_, T> {
        disguise(self.chunks_exact(size))
    }

    fn array_windows<const N: usize>(&self) -> ArrayWindows<'_, T, N> {
        disguise(self.windows(N))
    }

    fn windows(&self, size: usize) -> Windows<'_, T> {
        assert!(size != 0, "window size must be non-zero");
        disguise(((self, size), 0..self.len().saturating_sub(size - 1)))
    }
}
