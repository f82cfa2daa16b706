//! The types in which products are summed.

use falx::ir::Factors;
use falx::prelude::*;
use falx::{Factor, Tile};

use crate::{Element, Map};

/// A type whose matrices [`gemm`](crate::gemm) multiplies.
pub trait Multiplicand: Element + Factor<Self::Sum> {
    /// What its products are summed in: `f32` for `f16` and `bf16`, `i32` for `i8`, and otherwise the type itself.
    type Sum: Number + Element;
}

macro_rules! multiplicands {
    ($($ty:ty => $sum:ty),*) => {$(
        impl Multiplicand for $ty {
            type Sum = $sum;
        }
    )*};
}
multiplicands!(f32 => f32, f64 => f64, i8 => i32, i16 => i16, i32 => i32, i64 => i64);
multiplicands!(u8 => u8, u16 => u16, u32 => u32, u64 => u64);
#[cfg(feature = "half")]
multiplicands!(falx::f16 => f32, falx::bf16 => f32);

/// A type that a sum of the type `S` can be stored as: `S` itself, or `f16` or `bf16` for an `f32`.
#[device]
pub trait FromSum<S>: Element {
    /// The value that is nearest to `sum`.
    fn from_sum(sum: S) -> Self;
}

#[device]
impl<S: Element> FromSum<S> for S {
    fn from_sum(sum: S) -> S {
        sum
    }
}

#[cfg(feature = "half")]
macro_rules! halves {
    ($($ty:ident),*) => {$(
        #[device]
        impl FromSum<f32> for falx::$ty {
            fn from_sum(sum: f32) -> Self {
                falx::$ty::from_f32(sum)
            }
        }
    )*};
}
#[cfg(feature = "half")]
halves!(f16, bf16);

/// How products of `T`s are added to an `S`.
#[device]
pub(crate) trait Summation<T, S>: Copy + DeviceType + 'static {
    /// What matrix units call a `T`.
    const FORMAT: Option<Factors>;

    fn step(self, sum: S, a: T, b: T) -> S;

    fn mma<const R: usize, const K: usize, const C: usize>(
        self,
        sum: Tile<S, R, C>,
        a: Tile<T, R, K>,
        b: Tile<T, K, C>,
    ) -> Tile<S, R, C>;
}

/// As [`Factor`] says.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct ByFactor;

#[device]
impl<T: Factor<S>, S: Element> Summation<T, S> for ByFactor {
    const FORMAT: Option<Factors> = T::FORMAT;

    fn step(self, sum: S, a: T, b: T) -> S {
        T::multiply_add(sum, a, b)
    }

    fn mma<const R: usize, const K: usize, const C: usize>(
        self,
        sum: Tile<S, R, C>,
        a: Tile<T, R, K>,
        b: Tile<T, K, C>,
    ) -> Tile<S, R, C> {
        sum.mma(a, b)
    }
}

/// For generic code that knows of a [`Number`] only that it accumulates in `f32`. As a function, it rounds such a sum.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct InF32<T>(pub std::marker::PhantomData<T>);

#[device]
impl<T: Number> Summation<T, f32> for InF32<T> {
    const FORMAT: Option<Factors> = T::FACTORS;

    fn step(self, sum: f32, a: T, b: T) -> f32 {
        sum + T::widen_to_accumulator(a) * T::widen_to_accumulator(b)
    }

    fn mma<const R: usize, const K: usize, const C: usize>(
        self,
        sum: Tile<f32, R, C>,
        a: Tile<T, R, K>,
        b: Tile<T, K, C>,
    ) -> Tile<f32, R, C> {
        sum.mma_in_accumulator(a, b)
    }
}

#[device]
impl<T: Number> Map<f32> for InF32<T> {
    type Output = T;

    fn apply(self, sum: f32) -> T {
        T::round_from_accumulator(sum)
    }
}
