//! Searching, sorting and rearranging slices.

use std::cmp::Ordering;
use std::mem::swap;
use std::slice::SliceIndex;

use falx_macros::device;

use crate::lower::{Flow, Lowering, Value};

fn start_of(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let (start, ..) = cx.bounds(&args[0])?;
    Ok(start.unwrap_or_else(|| cx.size(0)).into())
}

#[device(foreign = SliceOrderMethods)]
impl<T> [T] {
    fn partition_point<P: FnMut(&T) -> bool>(&self, mut predicate: P) -> usize {
        let mut low = 0usize;
        let mut high = self.len();
        while low < high {
            let middle = low + (high - low) / 2;
            (low, high) = if predicate(self.get_unchecked(middle)) { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Of equal elements it finds the last, as `std` does today.
    fn binary_search_by<'a, F: FnMut(&'a T) -> Ordering>(&'a self, mut compare: F) -> Result<usize, usize>
    where
        T: 'a,
    {
        let past = self.partition_point(|element| compare(element).is_le());
        if past > 0 && compare(self.get_unchecked(past - 1)).is_eq() { Ok(past - 1) } else { Err(past) }
    }

    fn binary_search(&self, value: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|element| T::cmp(element, value))
    }

    fn binary_search_by_key<'a, B: Ord, F: FnMut(&'a T) -> B>(&'a self, value: &B, mut key: F) -> Result<usize, usize>
    where
        T: 'a,
    {
        self.binary_search_by(|element| B::cmp(&key(element), value))
    }

    fn is_sorted(&self) -> bool
    where
        T: PartialOrd,
    {
        self.iter().is_sorted()
    }

    fn is_sorted_by<'a, F: FnMut(&'a T, &'a T) -> bool>(&'a self, mut in_order: F) -> bool
    where
        T: 'a,
    {
        self.iter().is_sorted_by(|a, b| in_order(*a, *b))
    }

    fn is_sorted_by_key<'a, F: FnMut(&'a T) -> K, K: PartialOrd>(&'a self, key: F) -> bool
    where
        T: 'a,
    {
        self.iter().is_sorted_by_key(key)
    }

    /// An insertion sort, which is stable and needs no memory. Every other sort and selection calls it.
    fn sort_by<F: FnMut(&T, &T) -> Ordering>(&mut self, mut compare: F) {
        for sorted in 1..self.len() {
            let element = *self.get_unchecked(sorted);
            let mut at = sorted;
            while at > 0 && compare(&element, self.get_unchecked(at - 1)).is_lt() {
                *self.get_unchecked_mut(at) = *self.get_unchecked(at - 1);
                at -= 1;
            }
            *self.get_unchecked_mut(at) = element;
        }
    }

    fn sort(&mut self)
    where
        T: Ord,
    {
        self.sort_by(|a, b| T::cmp(a, b))
    }

    fn sort_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, mut key: F) {
        self.sort_by(|a, b| K::cmp(&key(a), &key(b)))
    }

    fn sort_unstable(&mut self)
    where
        T: Ord,
    {
        self.sort()
    }

    fn sort_unstable_by<F: FnMut(&T, &T) -> Ordering>(&mut self, compare: F) {
        self.sort_by(compare)
    }

    fn sort_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(&mut self, key: F) {
        self.sort_by_key(key)
    }

    fn select_nth_unstable_by<F: FnMut(&T, &T) -> Ordering>(
        &mut self,
        index: usize,
        compare: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        let len = self.len();
        assert!(index < len, "partition_at_index index {index} greater than length of slice {len}");
        self.sort_by(compare);
        (self.get_unchecked_mut(..index), self.get_unchecked_mut(index), self.get_unchecked_mut(index + 1..))
    }

    fn select_nth_unstable(&mut self, index: usize) -> (&mut [T], &mut T, &mut [T])
    where
        T: Ord,
    {
        self.select_nth_unstable_by(index, |a, b| T::cmp(a, b))
    }

    fn select_nth_unstable_by_key<K: Ord, F: FnMut(&T) -> K>(
        &mut self,
        index: usize,
        mut key: F,
    ) -> (&mut [T], &mut T, &mut [T]) {
        self.select_nth_unstable_by(index, |a, b| K::cmp(&key(a), &key(b)))
    }

    fn swap(&mut self, a: usize, b: usize) {
        swap(&mut self[a], &mut self[b]);
    }

    fn swap_with_slice(&mut self, other: &mut [T]) {
        assert!(self.len() == other.len(), "destination and source slices have different lengths");
        for at in 0..self.len() {
            swap(self.get_unchecked_mut(at), other.get_unchecked_mut(at));
        }
    }

    fn reverse(&mut self) {
        let len = self.len();
        for at in 0..len / 2 {
            swap(self.get_unchecked_mut(at), self.get_unchecked_mut(len - 1 - at));
        }
    }

    fn rotate_left(&mut self, mid: usize) {
        assert!(mid <= self.len(), "assertion failed: mid <= self.len()");
        self.get_unchecked_mut(..mid).reverse();
        self.get_unchecked_mut(mid..).reverse();
        self.reverse();
    }

    fn rotate_right(&mut self, k: usize) {
        assert!(k <= self.len(), "assertion failed: k <= self.len()");
        self.rotate_left(self.len() - k)
    }

    fn copy_within<R: SliceIndex<[T], Output = [T]>>(&mut self, source: R, to: usize) {
        let count = self[source].len();
        let from: usize = native!(start_of, source);
        assert!(to <= self.len() - count, "dest is out of bounds");
        for done in 0..count {
            // Each element is read before it is overwritten.
            let at = if to <= from { done } else { count - 1 - done };
            *self.get_unchecked_mut(to + at) = *self.get_unchecked(from + at);
        }
    }
}
