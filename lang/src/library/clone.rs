//! The device versions of `Clone` and `Default`.

use std::{iter, ops, slice};

use falx_macros::device;

use crate::instance::{Callee, callee_of};
use crate::lower::{Place, Value};
use crate::shadow::{__Call, __Define, Slot};
use crate::types::Primitive;

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot clone a `{Self}`",
    note = "put `#[device]` above the type's `#[derive(Clone)]`, or on its `impl Clone`",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DeviceClone: Clone {
    const __IS_COPY: bool = false;

    fn clone(&self) -> Self;
}

#[device(foreign)]
impl<T: Copy> Clone for T {
    const __IS_COPY: bool = true;

    fn clone(&self) -> Self {
        *self
    }
}

/// Whatever the host can clone has this, so that `reference.clone()` never falls back to copying the reference.
#[doc(hidden)]
pub trait CloneMethods: Clone {
    fn __device_version_of_clone<How>(&self) -> __Call<Self, Cloning<Self, How>> {
        unreachable!("a shadow never runs")
    }
}

/// Defines that method. The bound is here, where a type that lacks it is one error.
pub struct Cloning<T, How>(Slot<(T, How)>);

impl<T: Cloned<How>, How> __Define for Cloning<T, How> {
    const CALLEE: Callee = callee_of(T::cloned);
}

/// `std` might make its iterators `Copy` one day, so they cannot implement [`DeviceClone`] beside every `Copy` type.
/// The parameter, which rustc infers, keeps the two ways apart.
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot clone a `{Self}`",
    note = "put `#[device]` above the type's `#[derive(Clone)]`, or on its `impl Clone`",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait Cloned<How>: Sized {
    fn cloned(&self) -> __Call<Self, impl __Define> {
        copy::__device_version(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceClone> Cloned<()> for T {
    fn cloned(&self) -> __Call<Self, impl __Define> {
        DeviceClone::__device_version_of_clone(self)
    }
}

/// A type of `std`'s, such as an iterator, that is cloned by copying its state.
pub enum ByCopy {}

#[device]
fn copy<T>(value: &T) -> T {
    native!(|cx, args| cx.referent(&args[0]).and_then(|place| cx.load(&place)), value)
}

macro_rules! cloned_by_copy {
    ($([$($generics:tt)*] $($ty:ty),+;)*) => {$(cloned_by_copy!(@each [$($generics)*] $($ty),+);)*};
    (@each $generics:tt $($ty:ty),+) => {$(cloned_by_copy!(@one $generics $ty);)+};
    (@one [$($generics:tt)*] $ty:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Cloned<ByCopy> for $ty {}
    };
}
cloned_by_copy! {
    [T: Copy] ops::Range<T>, ops::RangeInclusive<T>, ops::RangeFrom<T>;
    [T] slice::Iter<'_, T>, slice::Chunks<'_, T>, slice::ChunksExact<'_, T>, slice::Windows<'_, T>;
    [T] slice::RChunks<'_, T>, slice::RChunksExact<'_, T>;
    [T: Copy] iter::Once<T>, iter::Repeat<T>, iter::RepeatN<T>;
    [T: Copy, const N: usize] std::array::IntoIter<T, N>;
    [I: Cloned<ByCopy>] iter::Cycle<I>, iter::Cloned<I>, iter::Fuse<I>;
    [I: Cloned<ByCopy>] iter::Rev<I>, iter::Copied<I>, iter::Enumerate<I>, iter::StepBy<I>, iter::Take<I>, iter::Skip<I>;
    [I: Cloned<ByCopy>, J: Cloned<ByCopy>] iter::Zip<I, J>, iter::Chain<I, J>;
    [I: Cloned<ByCopy>, F: Copy] iter::Map<I, F>, iter::Filter<I, F>;
}

impl<T: Clone> CloneMethods for T {}

/// What a derived `Clone` calls, since a field may be a range or an iterator.
#[device(foreign)]
pub fn clone_field<T: ::core::clone::Clone + Cloned<How>, How>(field: &T) -> T {
    field.clone()
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code has no default for a `{Self}`",
    note = "put `#[device]` above the type's `#[derive(Default)]`, or on its `impl Default`",
    note = "in `launch!` or `function!`, a generic type needs `Number`, `Integer`, `Float` or a `#[device]` trait as its bound"
)]
pub trait DeviceDefault: Default {
    fn default() -> Self;
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Primitive + ::core::default::Default> Default for T {
    fn default() -> Self {
        scalar!(|b, _| b.constant(falx_ir::Const::from_bits(T::SCALAR, 0)))
    }
}

#[device(foreign)]
impl<T> Default for Option<T> {
    fn default() -> Self {
        None
    }
}

#[device(foreign)]
impl<T: Default, const N: usize> Default for [T; N]
where
    Self: ::core::default::Default,
{
    fn default() -> Self {
        native!(|_, args| Ok(Value::Repeat(args[0].clone().into(), N as u64)), T::default())
    }
}

/// An empty slice that points into nothing, so that a variable which holds it gains no place to point into.
#[device]
fn no_elements<'a, T>() -> &'a mut [T] {
    native!(|cx, _| Ok(Value::reference(Place::Run(Place::Nowhere.into(), cx.size(0)))))
}

macro_rules! empty {
    ($([$($generics:tt)*] $ty:ty: $value:expr;)*) => {$(
        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Default for $ty {
            fn default() -> Self {
                $value
            }
        }
    )*};
}
empty! {
    [T] &[T]: no_elements();
    [T] &mut [T]: no_elements();
    [] &str: "";
    [T: Default] ops::Range<T>: T::default()..T::default();
}
