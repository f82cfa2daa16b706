//! The free functions of `std` that device code can call.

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
    fn min<T: Ord>(a: T, b: T) -> T {
        a.min(b)
    }

    fn max<T: Ord>(a: T, b: T) -> T {
        a.max(b)
    }

    fn replace<T>(place: &mut T, value: T) -> T {
        let old = *place;
        *place = value;
        old
    }

    fn swap<T>(a: &mut T, b: &mut T) {
        (*a, *b) = (*b, *a);
    }

    fn take<T: Default>(place: &mut T) -> T {
        std::mem::replace(place, T::default())
    }

    fn drop<T>(_: T) {}

    fn identity<T>(value: T) -> T {
        value
    }

    fn spin_loop() {}

    fn size_of<T>() -> usize {
        scalar!(|b, _| b.int(Scalar::U64, size_of::<T>() as u64))
    }

    fn align_of<T>() -> usize {
        scalar!(|b, _| b.int(Scalar::U64, align_of::<T>() as u64))
    }

    fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut f: F) -> [T; N] {
        native!(|cx, args| tabulate(cx, N, &args[0]), &mut f)
    }

    fn once<T>(item: T) -> std::iter::Once<T> {
        disguise(Some(item))
    }

    fn repeat<T: Clone>(item: T) -> std::iter::Repeat<T> {
        disguise(item)
    }

    fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> std::iter::Successors<T, F> {
        disguise((first, next))
    }

    fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> std::iter::Zip<A::IntoIter, B::IntoIter> {
        a.into_iter().zip(b)
    }
}
