//! The methods and functions of raw pointers. [`lower`](crate::lower) says what one is on a device.

use std::cmp::Ordering;

use falx_macros::device;

use super::disguise;
use crate::instance::callee_of;
use crate::lower::{Flow, Lowering, Value};
use crate::queries::{Answer, Queries};
use crate::shadow::Slot;
use crate::types::Pointee;

/// What `as` can make a raw pointer of, and what it can make.
#[diagnostic::on_unimplemented(
    message = "device code has no pointer cast of a `{Self}`; cast a reference to a value or an array, or a slice's `as_ptr()`"
)]
pub trait Address {
    /// What it points to.
    type Pointee;
}

macro_rules! addresses {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T> Address for $ty {
            type Pointee = T;
        }
    )*};
}
addresses!(&T, &mut T, *const T, *mut T);

impl Queries {
    /// The function that does `from as *const _`.
    pub fn pointer_cast<From: Address, To: Address>(&mut self) -> Slot<(From, To)> {
        self.record(Answer::Callee(callee_of(retyped::__device_version::<From::Pointee, To::Pointee>)))
    }
}

#[device]
fn retyped<T, U>(pointer: *const T) -> *mut U {
    native!(|cx, args| Ok(cx.pointer(&args[0], Pointee::of::<T>())?.cast(Pointee::of::<U>()).into()), pointer)
}

fn advance(cx: &mut Lowering, pointee: Pointee, args: &[Value]) -> Flow<Value> {
    let mut pointer = cx.pointer(&args[0], pointee)?;
    let bytes = cx.scalar(&args[1])?;
    pointer.offset = cx.b.add(pointer.offset, bytes);
    Ok(pointer.into())
}

/// The pointer that is so many bytes further on, modulo 2⁶⁴.
#[device]
fn advanced<T>(pointer: *const T, bytes: usize) -> *mut T {
    native!(|cx, args| advance(cx, Pointee::of::<T>(), args), pointer, bytes)
}

fn subtract(cx: &mut Lowering, pointee: Pointee, args: &[Value]) -> Flow<Value> {
    let to = cx.pointer(&args[0], pointee.clone())?;
    let from = cx.pointer(&args[1], pointee)?;
    cx.distance(&to, &from).map(Value::Scalar)
}

/// In bytes.
#[device]
fn distance<T>(to: *const T, from: *const T) -> isize {
    native!(|cx, args| subtract(cx, Pointee::of::<T>(), args), to, from)
}

fn load(cx: &mut Lowering, pointee: Pointee, args: &[Value], is_aligned: bool) -> Flow<Value> {
    let pointer = cx.pointer(&args[0], pointee)?;
    cx.read(&pointer, is_aligned)
}

fn store(cx: &mut Lowering, pointee: Pointee, args: &[Value], is_aligned: bool) -> Flow<Value> {
    let pointer = cx.pointer(&args[0], pointee)?;
    cx.write(&pointer, &args[1], is_aligned).map(|()| Value::unit())
}

fn slice(cx: &mut Lowering, pointee: Pointee, args: &[Value]) -> Flow<Value> {
    let pointer = cx.pointer(&args[0], pointee)?;
    let len = cx.scalar(&args[1])?;
    cx.slice_at(&pointer, len).map(Value::reference)
}

fn start(cx: &mut Lowering, element: Pointee, args: &[Value]) -> Flow<Value> {
    let slice = cx.referent(&args[0])?;
    cx.pointer_to(slice, element, false).map(Value::from)
}

#[device(foreign = SlicePointerMethods)]
impl<T> [T] {
    fn as_ptr(&self) -> *const T {
        native!(|cx, args| start(cx, Pointee::of::<T>(), args), self)
    }

    fn as_mut_ptr(&mut self) -> *mut T {
        disguise(self.as_ptr())
    }
}

macro_rules! pointers {
    ($($name:ident $kind:tt { $($own:tt)* })*) => {$(
        #[device(foreign = $name)]
        impl<T> *$kind T {
            fn cast<U>(self) -> *$kind U { retyped::<T, U>(self) }
            fn addr(self) -> usize { self as usize }
            fn byte_add(self, bytes: usize) -> Self { advanced(self, bytes) }
            fn byte_sub(self, bytes: usize) -> Self { advanced(self, bytes.wrapping_neg()) }
            fn byte_offset(self, bytes: isize) -> Self { advanced(self, bytes as usize) }
            fn add(self, count: usize) -> Self { advanced(self, count * size_of::<T>()) }
            fn sub(self, count: usize) -> Self { self.add(count.wrapping_neg()) }
            fn offset(self, count: isize) -> Self { self.add(count as usize) }
            fn wrapping_add(self, count: usize) -> Self { self.add(count) }
            fn wrapping_sub(self, count: usize) -> Self { self.sub(count) }
            fn wrapping_offset(self, count: isize) -> Self { self.offset(count) }
            fn offset_from(self, origin: *const T) -> isize { distance(self, origin) / size_of::<T>() as isize }
            fn is_null(self) -> bool { false }
            fn read(self) -> T { native!(|cx, args| load(cx, Pointee::of::<T>(), args, true), self) }
            fn read_unaligned(self) -> T { native!(|cx, args| load(cx, Pointee::of::<T>(), args, false), self) }
            fn copy_to_nonoverlapping(self, to: *mut T, count: usize) { to.copy_from_nonoverlapping(self, count) }
            $($own)*
        }

        #[device(foreign)]
        impl<T> PartialEq for *$kind T {
            fn eq(&self, other: &Self) -> bool {
                distance(*self, *other) == 0
            }
        }

        #[device(foreign)]
        impl<T> PartialOrd for *$kind T {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(distance(*self, *other).cmp(&0))
            }
        }
    )*};
}
pointers! {
    PointerMethods const {
        fn cast_mut(self) -> *mut T { disguise(self) }
    }
    MutPointerMethods mut {
        fn cast_const(self) -> *const T { self }

        fn write(self, value: T) {
            native!(|cx, args| store(cx, Pointee::of::<T>(), args, true), self, value)
        }

        fn write_unaligned(self, value: T) {
            native!(|cx, args| store(cx, Pointee::of::<T>(), args, false), self, value)
        }

        fn copy_from_nonoverlapping(self, from: *const T, count: usize) {
            for position in 0..count {
                self.add(position).write(from.add(position).read());
            }
        }
    }
}

pub mod functions {
    use super::*;

    /// `read` and `write` are common names, so the macro gives these to calls that name `ptr`.
    #[device(foreign)]
    #[stands_for(std::ptr::read::<T>)]
    pub fn ptr_read<T>(pointer: *const T) -> T {
        pointer.read()
    }

    #[device(foreign)]
    #[stands_for(std::ptr::write::<T>)]
    pub fn ptr_write<T>(pointer: *mut T, value: T) {
        pointer.write(value);
    }

    #[device(foreign)]
    #[stands_for(std::ptr::swap::<T>)]
    pub fn ptr_swap<T>(a: *mut T, b: *mut T) {
        let first = a.read();
        a.write(b.read());
        b.write(first);
    }

    #[device(foreign)]
    #[stands_for(std::ptr::read_unaligned::<T>)]
    pub fn read_unaligned<T>(pointer: *const T) -> T {
        pointer.read_unaligned()
    }

    #[device(foreign)]
    #[stands_for(std::ptr::write_unaligned::<T>)]
    pub fn write_unaligned<T>(pointer: *mut T, value: T) {
        pointer.write_unaligned(value);
    }

    #[device(foreign)]
    #[stands_for(std::ptr::copy_nonoverlapping::<T>)]
    pub fn copy_nonoverlapping<T>(from: *const T, to: *mut T, count: usize) {
        to.copy_from_nonoverlapping(from, count);
    }

    #[device(foreign)]
    #[stands_for(std::slice::from_raw_parts::<T>)]
    pub fn from_raw_parts<'a, T>(pointer: *const T, len: usize) -> &'a [T] {
        native!(|cx, args| slice(cx, Pointee::of::<T>(), args), pointer, len)
    }

    #[device(foreign)]
    #[stands_for(std::slice::from_raw_parts_mut::<T>)]
    pub fn from_raw_parts_mut<'a, T>(pointer: *mut T, len: usize) -> &'a mut [T] {
        native!(|cx, args| slice(cx, Pointee::of::<T>(), args), pointer, len)
    }
}
