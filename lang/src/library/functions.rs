//! The free functions of `std` that device code can call.

use std::any::type_name;
use std::cmp::Ordering;

use falx_ir::Scalar;
use falx_macros::device;

use super::disguise;
use crate::lower::{Flow, Gather, Lowering, Place, Value};

/// The array of a function's results for each position.
fn tabulate(cx: &mut Lowering, len: usize, function: &Value) -> Flow<Value> {
    let element = |position| {
        let position = cx.size(position);
        cx.apply(Place::Fixed(function.clone()), vec![position.into()])
    };
    (0..len as u64).map(element).gather().map(Value::Array)
}

/// Reads what no other item can write. A loop that waits for another's write would never see it.
fn read_own(cx: &mut Lowering, reference: &Value) -> Flow<Value> {
    let place = cx.deref(&Place::Fixed(reference.clone()))?;
    match place {
        Place::Fixed(_) | Place::Cell(..) => cx.load(&place),
        _ => cx.error("device code can `read_volatile` only a variable or a temporary; to share a value, use `Atomic`"),
    }
}

#[device(foreign)]
#[stands_for(std::cmp::min::<T>)]
pub fn min<T: Ord>(a: T, b: T) -> T {
    a.min(b)
}

#[device(foreign)]
#[stands_for(std::cmp::max::<T>)]
pub fn max<T: Ord>(a: T, b: T) -> T {
    a.max(b)
}

#[device(foreign)]
#[stands_for(std::cmp::min_by::<T, F>)]
pub fn min_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    if compare(&a, &b).is_le() { a } else { b }
}

#[device(foreign)]
#[stands_for(std::cmp::max_by::<T, F>)]
pub fn max_by<T, F: FnOnce(&T, &T) -> Ordering>(a: T, b: T, compare: F) -> T {
    if compare(&a, &b).is_gt() { a } else { b }
}

#[device(foreign)]
#[stands_for(std::cmp::min_by_key::<T, F, K>)]
pub fn min_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
    if key(&b) < key(&a) { b } else { a }
}

#[device(foreign)]
#[stands_for(std::cmp::max_by_key::<T, F, K>)]
pub fn max_by_key<T, F: FnMut(&T) -> K, K: Ord>(a: T, b: T, mut key: F) -> T {
    if key(&b) < key(&a) { a } else { b }
}

#[device(foreign)]
#[stands_for(std::mem::replace::<T>)]
pub fn replace<T>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

#[device(foreign)]
#[stands_for(std::mem::swap::<T>)]
pub fn swap<T>(a: &mut T, b: &mut T) {
    (*a, *b) = (*b, *a);
}

#[device(foreign)]
#[stands_for(std::mem::take::<T>)]
pub fn take<T: Default>(place: &mut T) -> T {
    std::mem::replace(place, T::default())
}

#[device(foreign)]
#[stands_for(std::mem::drop::<T>)]
pub fn drop<T>(_: T) {}

#[device(foreign)]
#[stands_for(std::mem::forget::<T>)]
pub fn forget<T>(_: T) {}

#[device(foreign)]
#[stands_for(std::convert::identity::<T>)]
pub fn identity<T>(value: T) -> T {
    value
}

#[device(foreign)]
#[stands_for(std::hint::black_box::<T>)]
pub fn black_box<T>(value: T) -> T {
    value
}

#[device(foreign)]
#[stands_for(std::hint::cold_path)]
pub fn cold_path() {}

#[device(foreign)]
#[stands_for(std::hint::select_unpredictable::<T>)]
pub fn select_unpredictable<T>(condition: bool, if_true: T, if_false: T) -> T {
    if condition { if_true } else { if_false }
}

#[device(foreign)]
#[stands_for(std::hint::spin_loop)]
pub fn spin_loop() {}

#[device(foreign)]
#[stands_for(std::hint::unreachable_unchecked)]
pub fn unreachable_unchecked() -> ! {
    panic!("`unreachable_unchecked` was reached")
}

#[device(foreign)]
#[stands_for(std::hint::assert_unchecked)]
pub fn assert_unchecked(_: bool) {}

/// Numerical code uses this to keep a computation whose only effect is on the host's floating-point flags.
#[device(foreign)]
#[stands_for(std::ptr::read_volatile::<T>)]
pub fn read_volatile<T>(pointer: *const T) -> T {
    native!(|cx, args| read_own(cx, &args[0]), unsafe { &*pointer })
}

/// The size or the alignment of a type. A shadow's closures capture otherwise than the host's, so theirs is not known.
fn measure(cx: &mut Lowering, type_name: &str, bytes: usize) -> Flow<Value> {
    // The path of what is declared inside a closure goes on.
    if type_name.split("{{closure}}").skip(1).any(|rest| !rest.starts_with("::")) {
        return cx
            .error("device code cannot measure a closure, or what holds one; measure the values that it captures");
    }
    Ok(cx.b.int(Scalar::U64, bytes as u64).into())
}

#[device(foreign)]
#[stands_for(std::mem::size_of::<T>)]
pub fn size_of<T>() -> usize {
    native!(|cx, _| measure(cx, type_name::<T>(), size_of::<T>()))
}

#[device(foreign)]
#[stands_for(std::mem::align_of::<T>)]
pub fn align_of<T>() -> usize {
    native!(|cx, _| measure(cx, type_name::<T>(), align_of::<T>()))
}

/// What has a size: a value, or a slice of them.
#[device(foreign)]
#[diagnostic::on_unimplemented(message = "device code cannot measure a `{Self}`; pass a value or a slice")]
pub trait Measured {
    /// The value, or the slice's element.
    type Unit;

    fn units(&self) -> usize {
        1
    }
}

impl<T> Measured for T {
    type Unit = T;
}

#[device(foreign)]
impl<T> Measured for [T] {
    type Unit = T;

    fn units(&self) -> usize {
        self.len()
    }
}

#[device(foreign)]
#[stands_for(std::mem::size_of_val::<T>)]
pub fn size_of_val<T: Measured + ?Sized>(value: &T) -> usize {
    T::units(value) * size_of::<T::Unit>()
}

#[device(foreign)]
#[stands_for(std::mem::align_of_val::<T>)]
pub fn align_of_val<T: Measured + ?Sized>(_: &T) -> usize {
    align_of::<T::Unit>()
}

/// Takes a value that is not used again, from where a closure could only borrow it.
#[device(foreign)]
fn moved_out<T>(value: &T) -> T {
    *value
}

#[device(foreign)]
#[stands_for(std::array::repeat::<T, N>)]
pub fn array_repeat<T: Clone, const N: usize>(value: T) -> [T; N] {
    let original = &value;
    std::array::from_fn(|at| if at + 1 < N { T::clone(original) } else { moved_out(original) })
}

#[device(foreign)]
#[stands_for(std::array::from_fn::<T, N, F>)]
pub fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut f: F) -> [T; N] {
    native!(|cx, args| tabulate(cx, N, &args[0]), &mut f)
}

#[device(foreign)]
#[stands_for(std::iter::once::<T>)]
pub fn once<T>(item: T) -> std::iter::Once<T> {
    disguise(Some(item))
}

#[device(foreign)]
#[stands_for(std::iter::repeat::<T>)]
pub fn repeat<T: Clone>(item: T) -> std::iter::Repeat<T> {
    disguise(item)
}

#[device(foreign)]
#[stands_for(std::iter::repeat_n::<T>)]
pub fn repeat_n<T: Clone>(item: T, count: usize) -> std::iter::RepeatN<T> {
    disguise((item, count))
}

#[device(foreign)]
#[stands_for(std::iter::repeat_with::<T, F>)]
pub fn repeat_with<T, F: FnMut() -> T>(make: F) -> std::iter::RepeatWith<F> {
    disguise(make)
}

#[device(foreign)]
#[stands_for(std::iter::once_with::<T, F>)]
pub fn once_with<T, F: FnOnce() -> T>(make: F) -> std::iter::OnceWith<F> {
    disguise(Some(make))
}

#[device(foreign)]
#[stands_for(std::iter::empty::<T>)]
pub fn empty<T>() -> std::iter::Empty<T> {
    disguise(None::<T>)
}

/// Arrays have a `from_fn` too, so the macro gives this name to a call of `iter::from_fn`.
#[device(foreign)]
#[stands_for(std::iter::from_fn::<T, F>)]
pub fn iter_from_fn<T, F: FnMut() -> Option<T>>(next: F) -> std::iter::FromFn<F> {
    disguise(next)
}

#[device(foreign)]
#[stands_for(std::iter::successors::<T, F>)]
pub fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> std::iter::Successors<T, F> {
    disguise((first, next))
}

#[device(foreign)]
#[stands_for(std::iter::zip::<A, B>)]
pub fn zip<A: IntoIterator, B: IntoIterator>(a: A, b: B) -> std::iter::Zip<A::IntoIter, B::IntoIter> {
    a.into_iter().zip(b)
}

#[device(foreign)]
#[stands_for(std::iter::chain::<A, B>)]
pub fn iter_chain<A: IntoIterator, B: IntoIterator<Item = A::Item>>(
    a: A,
    b: B,
) -> std::iter::Chain<A::IntoIter, B::IntoIter> {
    a.into_iter().chain(b)
}
