//! Arithmetic on a generic type.

use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Rem, RemAssign, Sub, SubAssign};

use bytemuck::Pod;
use falx_macros::device;

use super::casting::{Own, Widest};
use crate::types::Literal;

/// An integer or a float, for kernels that work on either.
///
/// A type of your own, such as a fixed-point number, can implement it, with `#[device]` on that and on each operator.
#[device]
pub trait Number:
    Pod
    + Default
    + PartialOrd
    + std::fmt::Debug
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + Sum
    + Product
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;

    /// How to convert it, if it is one of Rust's own.
    #[doc(hidden)]
    const __OWN: Option<Own<Self>> = None;

    /// Whether it is too coarse to hold a running sum, which is then kept in `f32` and rounded once.
    // An associated type would say this better, but stable Rust cannot give one a default for users' numbers.
    #[doc(hidden)]
    const ACCUMULATES_IN_F32: bool = false;

    /// What matrix units that sum in `f32` call it.
    #[doc(hidden)]
    const FACTORS: Option<falx_ir::Factors> = None;

    #[doc(hidden)]
    fn widen_to_accumulator(_value: Self) -> f32 {
        unreachable!()
    }

    #[doc(hidden)]
    fn round_from_accumulator(_sum: f32) -> Self {
        unreachable!()
    }
}

macro_rules! numbers {
    ($($ty:ident)* = $zero:expr, $one:expr, $widest:ident) => {$(
        #[device]
        impl Number for $ty {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const __OWN: Option<Own<Self>> = Some(Own {
                ty: Self::TYPE,
                widen: |value| Widest::$widest(value as _),
                narrow: |widest| match widest {
                    Widest::Signed(value) => value as Self,
                    Widest::Unsigned(value) => value as Self,
                    Widest::Float(value) => value as Self,
                },
            });
        }
    )*};
}
numbers!(i8 i16 i32 i64 i128 isize = 0, 1, Signed);
numbers!(u8 u16 u32 u64 u128 usize = 0, 1, Unsigned);
numbers!(f32 f64 = 0.0, 1.0, Float);

/// `value as U`.
#[device]
pub(super) fn cast<T, U: Literal>(value: T) -> U {
    native!(|cx, args| cx.convert(U::TYPE, &args[0]), value)
}

/// Squares and multiplies in the order that `powi` does on the host. A known exponent leaves no loop.
#[device]
pub(super) fn power<T: Number>(mut square: T, exponent: u32) -> T {
    let mut result = T::ONE;
    #[unroll]
    for bit in 0..32 - exponent.leading_zeros() {
        if exponent >> bit & 1 == 1 {
            result *= square;
        }
        square *= square;
    }
    result
}
