//! Sees a value as another type: `transmute` and its kin, and bytemuck's casts.

use bytemuck::{AnyBitPattern, NoUninit};
use falx_macros::device;

use super::disguise;
use crate::DeviceType;

/// The bytes of a slice, as `len` elements of another type.
#[device]
fn view<'a, A: DeviceType, B: DeviceType>(slice: &[A], len: usize, is_written: bool) -> &'a mut [B] {
    native!(|cx, args| cx.view(&A::describe(), &B::describe(), args), slice, len, is_written)
}

/// A slice of one element.
#[device]
fn alone<T>(value: &T) -> &[T] {
    native!(|cx, args| cx.alone(&args[0]), value)
}

/// The length of a slice of `B` that has the bytes of `slice`.
#[device]
fn cast_len<A, B>(slice: &[A], caller: &str) -> usize {
    let bytes = size_of_val(slice);
    assert!(bytes.is_multiple_of(size_of::<B>()), "{caller}>OutputSliceWouldHaveSlop");
    if size_of::<A>() == size_of::<B>() { slice.len() } else { bytes / size_of::<B>().max(1) }
}

/// The bytes of a slice, as one value.
#[device]
fn view_one<'a, A: DeviceType, B: DeviceType>(slice: &[A], is_written: bool, caller: &str) -> &'a mut B {
    assert!(size_of_val(slice) == size_of::<B>(), "{caller}>SizeMismatch");
    &mut view(slice, 1, is_written)[0]
}

// rustc lets no generic code name it.
#[device(foreign)]
#[stands_for(std::mem::transmute::<u8, u8>)]
pub fn transmute<A: DeviceType, B: DeviceType>(value: A) -> B {
    native!(|cx, args| cx.transmute(&A::describe(), &B::describe(), &args[0]), value)
}

#[device(foreign)]
#[stands_for(std::mem::transmute_copy::<A, B>)]
pub fn transmute_copy<A: DeviceType, B: DeviceType>(value: &A) -> B {
    assert!(size_of::<A>() >= size_of::<B>(), "cannot transmute_copy if Dst is larger than Src");
    *view_one(&view::<A, u8>(alone(value), size_of::<A>(), false)[..size_of::<B>()], false, "transmute_copy")
}

#[device(foreign)]
#[stands_for(std::mem::zeroed::<T>)]
pub fn zeroed<T: DeviceType>() -> T {
    native!(|cx, _| cx.zeroed_numbers(&T::describe()))
}

#[device(foreign)]
#[stands_for(std::slice::from_ref::<T>)]
pub fn slice_from_ref<T>(value: &T) -> &[T] {
    alone(value)
}

#[device(foreign)]
#[stands_for(std::array::from_ref::<T>)]
pub fn array_from_ref<T>(value: &T) -> &[T; 1] {
    disguise(alone(value))
}

#[device(foreign)]
#[stands_for(bytemuck::cast::<A, B>)]
pub fn cast<A: NoUninit + DeviceType, B: AnyBitPattern + DeviceType>(value: A) -> B {
    assert!(size_of::<A>() == size_of::<B>(), "cast>SizeMismatch");
    native!(|cx, args| cx.transmute(&A::describe(), &B::describe(), &args[0]), value)
}

#[device(foreign)]
#[stands_for(bytemuck::pod_read_unaligned::<T>)]
pub fn pod_read_unaligned<T: AnyBitPattern + DeviceType>(bytes: &[u8]) -> T {
    *view_one(bytes, false, "pod_read_unaligned")
}

#[device(foreign)]
#[stands_for(bytemuck::from_bytes::<T>)]
pub fn from_bytes<T: AnyBitPattern + DeviceType>(bytes: &[u8]) -> &T {
    view_one(bytes, false, "from_bytes")
}

#[device(foreign)]
#[stands_for(bytemuck::bytes_of::<T>)]
pub fn bytes_of<T: NoUninit + DeviceType>(value: &T) -> &[u8] {
    view(alone(value), size_of::<T>(), false)
}

#[device(foreign)]
#[stands_for(bytemuck::cast_ref::<A, B>)]
pub fn cast_ref<A: NoUninit + DeviceType, B: AnyBitPattern + DeviceType>(value: &A) -> &B {
    view_one(alone(value), false, "cast_ref")
}

#[device(foreign)]
#[stands_for(bytemuck::cast_mut::<A, B>)]
pub fn cast_mut<A: NoUninit + AnyBitPattern + DeviceType, B: NoUninit + AnyBitPattern + DeviceType>(
    value: &mut A,
) -> &mut B {
    view_one(alone(value), true, "cast_mut")
}

#[device(foreign)]
#[stands_for(bytemuck::cast_slice::<A, B>)]
pub fn cast_slice<A: NoUninit + DeviceType, B: AnyBitPattern + DeviceType>(slice: &[A]) -> &[B] {
    view(slice, cast_len::<A, B>(slice, "cast_slice"), false)
}

#[device(foreign)]
#[stands_for(bytemuck::cast_slice_mut::<A, B>)]
pub fn cast_slice_mut<A: NoUninit + AnyBitPattern + DeviceType, B: NoUninit + AnyBitPattern + DeviceType>(
    slice: &mut [A],
) -> &mut [B] {
    view(slice, cast_len::<A, B>(slice, "cast_slice_mut"), true)
}
