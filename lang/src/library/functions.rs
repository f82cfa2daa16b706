//! The free functions of `std` that device code can call.

use std::cmp::Ordering;

use falx_ir::Scalar;
use falx_macros::device;

use super::disguise;
use crate::lower::{Flow, Gather, Lowering, Place, Value};
use crate::shadow::FunctionWithoutDeviceAttribute;

/// The array of a function's results for each position.
fn tabulate(cx: &mut Lowering, len: usize, function: &Value) -> Flow<Value> {
    let element = |position| {
        let position = cx.size(position);
        cx.apply(Place::Fixed(function.clone()), vec![position.into()])
    };
    (0..len as u64).map(element).gather().map(Value::Array)
}

#[device(foreign = StdFunctions)]
impl FunctionWithoutDeviceAttribute {
    #[stands_for(std::cmp::min::<T>)]
    fn min<T: Ord>(a: T, b: T) -> T {
        a.min(b)
    }

    #[stands_for(std::cmp::max::<T>)]
    fn max<T: Ord>(a: T, b: T) -> T {
        a.max(b)
    }

    #[stands_for(std::cmp::min_by::<T, F>)]
    fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
        if compare(&a, &b).is_le() { a } else { b }
    }

    #[stands_for(std::cmp::max_by::<T, F>)]
    fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
        if compare(&a, &b).is_gt() { a } else { b }
    }

    #[stands_for(std::cmp::min_by_key::<T, F, K>)]
    fn min_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
        if key(&b) < key(&a) { b } else { a }
    }

    #[stands_for(std::cmp::max_by_key::<T, F, K>)]
    fn max_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
        if key(&b) < key(&a) { a } else { b }
    }

    #[stands_for(std::mem::replace::<T>)]
    fn replace<T>(place: &mut T, value: T) -> T {
        let old = *place;
        *place = value;
        old
    }

    #[stands_for(std::mem::swap::<T>)]
    fn swap<T>(a: &mut T, b: &mut T) {
        (*a, *b) = (*b, *a);
    }

    #[stands_for(std::mem::take::<T>)]
    fn take<T: Default>(place: &mut T) -> T {
        std::mem::replace(place, T::default())
    }

    #[stands_for(std::mem::drop::<T>)]
    fn drop<T>(_: T) {}

    #[stands_for(std::convert::identity::<T>)]
    fn identity<T>(value: T) -> T {
        value
    }

    #[stands_for(std::hint::black_box::<T>)]
    fn black_box<T>(value: T) -> T {
        value
    }

    #[stands_for(std::hint::spin_loop)]
    fn spin_loop() {}

    #[stands_for(std::mem::size_of::<T>)]
    fn size_of<T>() -> usize {
        scalar!(|b, _| b.int(Scalar::U64, size_of::<T>() as u64))
    }

    #[stands_for(std::mem::align_of::<T>)]
    fn align_of<T>() -> usize {
        scalar!(|b, _| b.int(Scalar::U64, align_of::<T>() as u64))
    }

    #[stands_for(std::array::from_fn::<T, N, F>)]
    fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut f: F) -> [T; N] {
        native!(|cx, args| tabulate(cx, N, &args[0]), &mut f)
    }

    #[stands_for(std::iter::once::<T>)]
    fn once<T>(item: T) -> std::iter::Once<T> {
        disguise(Some(item))
    }

    #[stands_for(std::iter::repeat::<T>)]
    fn repeat<T: Clone>(item: T) -> std::iter::Repeat<T> {
        disguise(item)
    }

    #[stands_for(std::iter::repeat_n::<T>)]
    fn repeat_n<T: Clone>(item: T, count: usize) -> std::iter::RepeatN<T> {
        disguise((item, count))
    }

    #[stands_for(std::iter::repeat_with::<T, F>)]
    fn repeat_with<T, F: FnMut() -> T>(make: F) -> std::iter::RepeatWith<F> {
        disguise(make)
    }

    #[stands_for(std::iter::once_with::<T, F>)]
    fn once_with<T, F: FnOnce() -> T>(make: F) -> std::iter::OnceWith<F> {
        disguise(Some(make))
    }

    #[stands_for(std::iter::empty::<T>)]
    fn empty<T>() -> std::iter::Empty<T> {
        disguise(None::<T>)
    }

    /// Arrays have a `from_fn` too, so the macro gives this name to a call of `iter::from_fn`.
    #[stands_for(std::iter::from_fn::<T, F>)]
    fn iter_from_fn<T, F: FnMut() -> Option<T>>(next: F) -> std::iter::FromFn<F> {
        disguise(next)
    }

    #[stands_for(std::iter::successors::<T, F>)]
    fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> std::iter::Successors<T, F> {
        disguise((first, next))
    }

    #[stands_for(std::iter::zip::<A, B>)]
    fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> std::iter::Zip<A::IntoIter, B::IntoIter> {
        a.into_iter().zip(b)
    }
}
