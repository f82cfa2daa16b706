//! The device versions of the traits in `std::convert`.

use std::any::TypeId;
use std::convert::Infallible;

use falx_macros::{DeviceType, device};

use super::disguise;
use super::integer::Integer;
use super::number::cast;
use crate::instance::{Callee, callee_of};
use crate::shadow::{__Call, __Define, Slot};
use crate::types::{Primitive, type_of};

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot convert a `{T}` to a `{Self}`",
    note = "put `#[device]` on the `impl From`",
    note = "for a type parameter, add the bound `{T}: Into<{Self}>`, even if it converts to itself",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DeviceFrom<T>: From<T> {
    /// Whether it is a derive's, from a type to itself. Nothing checks that no inherent method hides it, so only a
    /// bound, or a path that is known to mean the trait's, may lead to it.
    const __IS_TO_ITSELF: bool = false;

    fn from(value: T) -> Self;
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Primitive, U: Primitive + ::core::convert::From<T>> From<T> for U {
    fn from(value: T) -> U {
        // A `bool` casts only to an integer.
        let is_bool_to_float = const { matches!(T::SCALAR, falx_ir::Scalar::Bool) && U::SCALAR.is_float() };
        if is_bool_to_float { cast(cast::<T, u8>(value)) } else { cast(value) }
    }
}

macro_rules! containers {
    ($([$($generics:tt)*] $from:ty => $to:ty: |$value:pat_param| $converted:expr;)*) => {$(
        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> From<$from> for $to {
            fn from($value: $from) -> Self {
                $converted
            }
        }
    )*};
}
containers! {
    [T] T => Option<T>: |value| Some(value);
    [T] Option<T> => Option<T>: |same| same;
    [T, const N: usize] [T; N] => [T; N]: |same| same;
    [A, B] (A, B) => (A, B): |same| same;
    [A, B, C] (A, B, C) => (A, B, C): |same| same;
    [A, B, C, D] (A, B, C, D) => (A, B, C, D): |same| same;
    [T] (T, T) => [T; 2]: |(a, b)| [a, b];
    [T] (T, T, T) => [T; 3]: |(a, b, c)| [a, b, c];
    [T] (T, T, T, T) => [T; 4]: |(a, b, c, d)| [a, b, c, d];
    [T] [T; 2] => (T, T): |[a, b]| (a, b);
    [T] [T; 3] => (T, T, T): |[a, b, c]| (a, b, c);
    [T] [T; 4] => (T, T, T, T): |[a, b, c, d]| (a, b, c, d);
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot convert a `{Self}` to a `{U}`",
    note = "put `#[device]` on the `impl From`",
    note = "for a type parameter, add the bound `{Self}: Into<{U}>`, even if it converts to itself",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DeviceInto<U>: Into<U> {
    const __IS_TO_ITSELF: bool = false;

    fn into(self) -> U;
}

#[device(foreign)]
impl<T, U: From<T>> Into<U> for T {
    const __IS_TO_ITSELF: bool = <U as DeviceFrom<T>>::__IS_TO_ITSELF;

    fn __is_hidden(method: &str) -> bool {
        <U as DeviceFrom<T>>::__is_hidden(method)
    }

    fn into(self) -> U {
        U::from(self)
    }
}

/// Stands for `std`'s, and is shown as that is.
#[derive(DeviceType)]
struct TryFromIntError(());

#[device(foreign)]
pub(super) fn out_of_range() -> std::num::TryFromIntError {
    disguise(TryFromIntError(()))
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot convert a `{T}` to a `{Self}`",
    note = "put `#[device]` on the `impl TryFrom`",
    note = "for a type parameter, add the bound `{T}: TryInto<{Self}>`, even if it converts to itself"
)]
pub trait DeviceTryFrom<T>: TryFrom<T> {
    const __IS_TO_ITSELF: bool = false;

    fn try_from(value: T) -> Result<Self, Self::Error>;
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Integer, U: Integer + ::core::convert::TryFrom<T>> DeviceTryFrom<T> for U {
    fn try_from(value: T) -> Result<U, U::Error> {
        exactly(value).ok_or(disguise(out_of_range()))
    }
}

/// An integer as another type, if it fits.
#[device]
pub(super) fn exactly<T: Integer, U: Integer>(value: T) -> Option<U> {
    let converted: U = cast(value);
    let fits = cast::<U, T>(converted) == value && (converted < U::ZERO) == (value < T::ZERO);
    if fits { Some(converted) } else { None }
}

#[derive(DeviceType)]
struct TryFromSliceError(());

macro_rules! arrays {
    ($([$($generics:tt)*] $slice:ty => $array:ty: |$found:ident| $result:expr;)*) => {$(
        #[device(foreign)]
        impl<$($generics)*, const N: usize> DeviceTryFrom<$slice> for $array {
            fn try_from(slice: $slice) -> Result<Self, std::array::TryFromSliceError> {
                let Some($found) = slice.as_array::<N>() else { return Err(disguise(TryFromSliceError(()))) };
                Ok($result)
            }
        }
    )*};
}
arrays! {
    [T: Copy] &[T] => [T; N]: |array| *array;
    [T: Copy] &mut [T] => [T; N]: |array| *array;
    ['a, T] &'a [T] => &'a [T; N]: |array| array;
    ['a, T] &'a mut [T] => &'a mut [T; N]: |array| disguise(array);
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot convert a `{Self}` to a `{U}`",
    note = "put `#[device]` on the `impl TryFrom`",
    note = "for a type parameter, add the bound `{Self}: TryInto<{U}>`, even if it converts to itself"
)]
pub trait DeviceTryInto<U>: TryInto<U> {
    const __IS_TO_ITSELF: bool = false;

    fn try_into(self) -> Result<U, Self::Error>;
}

#[device(foreign)]
impl<T, U: DeviceTryFrom<T>> DeviceTryInto<U> for T {
    const __IS_TO_ITSELF: bool = <U as DeviceTryFrom<T>>::__IS_TO_ITSELF;

    fn __is_hidden(method: &str) -> bool {
        <U as DeviceTryFrom<T>>::__is_hidden(method)
    }

    fn try_into(self) -> Result<U, U::Error> {
        U::try_from(self)
    }
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot see a `{Self}` as a `{T}`",
    note = "put `#[device]` on the `impl AsRef`"
)]
pub trait DeviceAsRef<T: ?Sized>: AsRef<T> {
    fn as_ref(&self) -> &T;
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot see a `{Self}` as a `{T}`",
    note = "put `#[device]` on the `impl AsMut`"
)]
pub trait DeviceAsMut<T: ?Sized>: AsMut<T> {
    fn as_mut(&mut self) -> &mut T;
}

macro_rules! views {
    ($($name:ident $method:ident($($borrow:tt)*): [$($generics:tt)*] $ty:ty => $target:ty, |$this:ident| $view:expr;)*) => {$(
        #[device(foreign)]
        impl<$($generics)*> $name<$target> for $ty {
            fn $method($($borrow)* self) -> $($borrow)* $target {
                let $this = self;
                $view
            }
        }
    )*};
}
views! {
    AsRef as_ref(&): [T] [T] => [T], |slice| slice;
    AsMut as_mut(&mut): [T] [T] => [T], |slice| slice;
    AsRef as_ref(&): [T, const N: usize] [T; N] => [T], |array| array.as_slice();
    AsMut as_mut(&mut): [T, const N: usize] [T; N] => [T], |array| array.as_mut_slice();
    AsRef as_ref(&): [] str => [u8], |text| text.as_bytes();
    AsRef as_ref(&): [T: ?Sized + AsRef<U>, U: ?Sized] &T => U, |borrowed| T::as_ref(borrowed);
    AsRef as_ref(&): [T: ?Sized + AsRef<U>, U: ?Sized] &mut T => U, |borrowed| T::as_ref(borrowed);
    AsMut as_mut(&mut): [T: ?Sized + AsMut<U>, U: ?Sized] &mut T => U, |borrowed| T::as_mut(borrowed);
}

/// The body of a derive's `try_from`.
#[device]
#[doc(hidden)]
pub fn infallibly<T>(value: T) -> Result<T, Infallible> {
    Ok(value)
}

#[device]
fn refuse_itself<T>(_value: T) {
    native!(|cx, _| cx.error(
        "this converts a value to its own type, and device code cannot tell that it calls `std`'s method; leave the \
         call out or name its trait, as in `Into::into(x)`, or if it is of an inherent method, add `#[device]`"
    ))
}

/// Declares the function that a call finds for whatever the host can convert. The bound is on what defines it, where a type
/// that lacks it is one error. On the `impl`, rustc would report it two or three times.
macro_rules! with_one_error {
    (may_be_hidden: $may_be_hidden:literal) => {
        with_one_error! {
            $may_be_hidden;
            HostFrom ByFrom: From::from DeviceFrom __device_version_of_from(value: U) -> Self;
            HostInto ByInto: Into::into DeviceInto __device_version_of_into(self) -> U;
            HostTryFrom ByTryFrom: TryFrom::try_from DeviceTryFrom
                __device_version_of_try_from(value: U) -> Result<Self, Self::Error>;
            HostTryInto ByTryInto: TryInto::try_into DeviceTryInto
                __device_version_of_try_into(self) -> Result<U, Self::Error>;
        }
    };
    (
        $may_be_hidden:literal;
        $($found:ident $defined:ident: $host:ident::$method:ident $version:ident
            $function:ident $params:tt -> $result:ty;)*
    ) => {$(
        #[doc(hidden)]
        #[allow(unused_variables, reason = "a shadow never runs")]
        pub trait $found<U>: $host<U> {
            fn $function $params -> __Call<$result, $defined<Self, U>> {
                unreachable!("a shadow never runs")
            }
        }

        impl<T: $host<U>, U> $found<U> for T {}

        pub struct $defined<T, U>(Slot<(T, U)>);

        impl<T: $version<U>, U> __Define for $defined<T, U> {
            const CALLEE: Callee = match $may_be_hidden && <T as $version<U>>::__IS_TO_ITSELF {
                true => callee_of(refuse_itself::__device_version::<()>),
                false => callee_of(<T as $version<U>>::$function),
            };

            const IF_HOST_CALLS: Option<(fn() -> TypeId, Callee)> = match <T as $version<U>>::__IS_TO_ITSELF {
                true => Some((|| type_of(<T as $host<U>>::$method), callee_of(<T as $version<U>>::$function))),
                false => None,
            };
        }
    )*};
}
with_one_error!(may_be_hidden: true);

/// The same, for a path that names the trait, and so cannot lead to an inherent method.
pub mod by_trait {
    use super::*;

    with_one_error!(may_be_hidden: false);
}
