//! `Sum` and `Product`.

use std::iter::{Product, Sum};

use falx_macros::device;

use super::DeviceIterator;
use crate::DeviceType;
use crate::instance::{Callee, callee_of};
use crate::library::operators::Operand;
use crate::shadow::{__Call, __Define, Slot};

/// Declares the methods that a call finds for whatever the host can total. The bound is on what defines them, where a type
/// that lacks it is one error. On the method, rustc would report it twice.
macro_rules! with_one_error {
    ($($defined:ident: $host:ident $version:ident $method:ident $own:ident;)*) => {
        #[doc(hidden)]
        pub trait HostIterator: DeviceIterator {$(
            fn $method<S: $host<Self::Item>>(self) -> __Call<S, $defined<Self, S>> {
                unreachable!("a shadow never runs")
            }
        )*}

        impl<I: DeviceIterator> HostIterator for I {}

        $(
            pub struct $defined<I, S>(Slot<(I, S)>);

            impl<I: DeviceIterator, S: $version<I::Item>> __Define for $defined<I, S> {
                const CALLEE: Callee = callee_of(I::$own::<S>);
            }
        )*
    };
}
with_one_error! {
    BySum: Sum DeviceSum __device_version_of_sum __own_version_of_sum;
    ByProduct: Product DeviceProduct __device_version_of_product __own_version_of_product;
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot sum `{A}`s to a `{Self}`",
    note = "put `#[device]` on the `impl Sum`"
)]
pub trait DeviceSum<A = Self>: Sum<A> {
    fn sum<I: Iterator<Item = A>>(items: I) -> Self;
}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot multiply `{A}`s to a `{Self}`",
    note = "put `#[device]` on the `impl Product`"
)]
pub trait DeviceProduct<A = Self>: Product<A> {
    fn product<I: Iterator<Item = A>>(items: I) -> Self;
}

/// Totals of `Option`s and of `Result`s, which stop at the first failure.
macro_rules! fallible_totals {
    ($($total:ident $method:ident)*) => {$(
        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<T: $total<U>, U, E> $total<Result<U, E>> for Result<T, E> {
            fn $method<I: Iterator<Item = Result<U, E>>>(items: I) -> Self {
                let mut failure = None;
                let total: T = items.map_while(|item| item.map_err(|error| failure = Some(error)).ok()).$method();
                failure.map_or(Ok(total), |error| Err(error))
            }
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl<T: $total<U>, U> $total<Option<U>> for Option<T> {
            fn $method<I: Iterator<Item = Option<U>>>(items: I) -> Self {
                items.map(|item| item.ok_or(())).$method::<Result<T, ()>>().ok()
            }
        }
    )*};
}
fallible_totals!(Sum sum Product product);

/// A number that can be summed and multiplied up, from its own values or from references to them.
pub trait Total: Operand + DeviceType {
    /// The sum of nothing.
    const EMPTY_SUM: Self;
    /// The product of nothing.
    const EMPTY_PRODUCT: Self;
}

macro_rules! totals {
    ($($ty:ident)* = $zero:literal, $one:literal) => {$(
        impl Total for $ty {
            const EMPTY_SUM: Self = $zero;
            const EMPTY_PRODUCT: Self = $one;
        }
    )*};
}
totals!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize = 0, 1);
totals!(f32 f64 = -0.0, 1.0);

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Total + ::core::iter::Sum<A> + ::core::ops::Add<A, Output = T>, A: Operand> Sum<A> for T {
    fn sum<I: Iterator<Item = A>>(items: I) -> Self {
        items.fold(T::EMPTY_SUM, |total: T, item: A| as_caller!(total + item))
    }
}

#[device(foreign)]
#[diagnostic::do_not_recommend]
impl<T: Total + ::core::iter::Product<A> + ::core::ops::Mul<A, Output = T>, A: Operand> Product<A> for T {
    fn product<I: Iterator<Item = A>>(items: I) -> Self {
        items.fold(T::EMPTY_PRODUCT, |total: T, item: A| as_caller!(total * item))
    }
}
