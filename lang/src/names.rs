//! What a name stands for, where its spelling leaves that open. rustc picks an `impl`, which records the answer.

use std::any::type_name;

use crate::queries::{Answer, Queries};
use crate::resolve::Takes;
use crate::shadow::{__Call, __Define, __VersionOf, HasDeviceAttribute, Slot};
use crate::types::{Composite, DeviceType, Primitive};

/// What a name in camel case can stand for: a unit struct or variant, the constructor of one with fields, or a constant.
/// rustc infers the parameter, which keeps the `impl`s apart.
#[diagnostic::on_unimplemented(
    message = "device code cannot make a `{Self}`",
    note = "add `#[derive(DeviceType)]` to it, or name a constant of this type in capitals",
    note = "to pass on a function whose name has a capital, call it from a closure"
)]
pub trait Named<Which> {
    /// Records which it is.
    fn record(&self, queries: &mut Queries);
}

#[diagnostic::do_not_recommend]
impl<T: Composite> Named<()> for T {
    fn record(&self, queries: &mut Queries) {
        queries.answers.push(Answer::Unit(T::ADT, self.__position()));
    }
}

macro_rules! constructors {
    ($(($($param:ident)*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<F: Fn($($param),*) -> T, T: Composite, $($param),*> Named<($($param,)*)> for F {
            fn record(&self, queries: &mut Queries) {
                queries.answers.push(constructor::<F, T>());
            }
        }
    )*};
}
constructors!((A0) (A0 A1) (A0 A1 A2) (A0 A1 A2 A3));

#[diagnostic::do_not_recommend]
impl<T: Primitive + DeviceType> Named<[T; 0]> for T {
    fn record(&self, queries: &mut Queries) {
        queries.constant(self);
    }
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType, const N: usize> Named<[T; 1]> for [T; N] {
    fn record(&self, queries: &mut Queries) {
        queries.constant(self);
    }
}

/// Stands for the device version of a name in lower case that has none.
pub struct NoVersion;

impl NoVersion {
    /// What a shadow finds in place of the version.
    #[expect(non_upper_case_globals, reason = "it has the name of a function")]
    pub const __device_version: Self = Self;

    /// Refuses a function from around a closure. A variable has no `A`, and has been refused already.
    pub fn __function<G: Takes<A>, A: HasDeviceAttribute, D>(self, _: Slot<D>, _: G) -> G {
        unreachable!("a shadow never runs")
    }
}

/// What a name in lower case can stand for: a `#[device]` function, or a constant. Its type is `G`, and that of its device
/// version is `Self`.
#[diagnostic::on_unimplemented(
    message = "device code cannot use a `{G}`",
    label = "it has no `#[device]`",
    note = "put `#[device]` on a function, and `#[derive(DeviceType)]` on the type of a constant"
)]
pub trait LowerCase<G, Which> {
    /// Records which it is.
    fn record(value: &G, queries: &mut Queries);
}

#[diagnostic::do_not_recommend]
impl<F: __VersionOf<G, A, Define: __Define>, G, A> LowerCase<G, [A; 1]> for F {
    fn record(_: &G, queries: &mut Queries) {
        queries.callee::<F::Define>();
    }
}

#[diagnostic::do_not_recommend]
impl<G: DeviceType> LowerCase<G, ()> for NoVersion {
    fn record(value: &G, queries: &mut Queries) {
        queries.constant(value);
    }
}

/// A constant or a `static` that a method is called on. rustc infers the parameter, and so has to choose an `impl`. If
/// none fits, `Itself` is no type, and it says no more of the call.
#[diagnostic::on_unimplemented(
    message = "device code cannot use a `{Self}`",
    note = "a struct or an enum needs `#[derive(DeviceType)]`, and a generic parameter the bound `DeviceType`",
    note = "a device has no `Vec`, `Box`, `String`, lock or atomic of `std`; pass a buffer as `&[T]`, `&mut [T]` or `&[Atomic<T>]`"
)]
pub trait Receiver<Which> {
    /// `Self`.
    type Itself;

    /// Records its value.
    fn record(&self, _: &mut Queries) {}
}

#[diagnostic::do_not_recommend]
impl<T: DeviceType> Receiver<()> for T {
    type Itself = T;

    fn record(&self, queries: &mut Queries) {
        queries.constant(self);
    }
}

/// Nothing has this `impl`.
#[diagnostic::do_not_recommend]
impl<T: HasDeviceAttribute> Receiver<Constructor> for T {
    type Itself = T;
}

/// The type that has the name of something which is called. That of a `#[device]` function has a method of its own.
pub trait Namesake: Sized {
    /// Any other is made by the call.
    fn __version<A>(self, _arguments: A) -> __Call<Self, Constructor> {
        unreachable!("a shadow never runs")
    }
}
impl<T> Namesake for T {}

/// Stands where the definition of a function would.
pub enum Constructor {}

/// What a name with a capital can stand for when it is called, and gives a `T`. `Self` defines it.
#[diagnostic::on_unimplemented(message = "device code cannot make a `{T}`", note = "add `#[derive(DeviceType)]` to it")]
pub trait Capitalised<T> {
    /// Records which it is, given its type.
    fn record<G>(queries: &mut Queries);
}

#[diagnostic::do_not_recommend]
impl<D: __Define, T> Capitalised<T> for D {
    fn record<G>(queries: &mut Queries) {
        queries.callee::<D>();
    }
}

#[diagnostic::do_not_recommend]
impl<T: Composite> Capitalised<T> for Constructor {
    fn record<G>(queries: &mut Queries) {
        queries.answers.push(constructor::<G, T>());
    }
}

/// The answer for a function `F` that gives a `T`, which may be its constructor.
pub(crate) fn constructor<F, T: Composite>() -> Answer {
    match T::__made_by(typeid::of::<F>()) {
        Some(position) => Answer::Constructor(T::ADT, position),
        None => Answer::HostFunction(type_name::<F>()),
    }
}
