//! The methods of `f32` and `f64`.

use std::cmp::Ordering;
use std::num::FpCategory;
use std::ops::Neg;

use falx_ir::{BinaryOp, MathOp, Scalar, UnaryOp};
use falx_macros::device;

use super::cmp::{Fieldless, compare_fieldless};
use super::integer::Integer;
use super::number::{Number, cast, power};
use super::signs::ByteMethods;
use crate::types::{Adt, Composite, Literal, Variant, adts};

/// The bits of a float's absolute value. Tests of its class use these, which no driver takes liberties with.
#[device]
fn magnitude<T: Float>(value: T) -> T::Bits {
    value.to_bits() << 1u32 >> 1u32
}

/// Keeps other types from being a [`Float`].
pub trait Sealed {}

impl Sealed for f32 {}
impl Sealed for f64 {}

shared_methods! {
    /// `f32`, `f64`, `f16` or `bf16`, for kernels that work on any. Each method that they have too is their own.
    ///
    /// No other type can implement it.
    pub trait Float [Number + Sealed + Neg<Output = Self>] implemented by implement_float {
        /// The distance from 1 to the next value.
        const EPSILON: Self;
        /// The least normal value above zero.
        const MIN_POSITIVE: Self;
        /// The greatest finite value.
        const MAX: Self;
        /// Infinity.
        const INFINITY: Self;
        /// Not a number.
        const NAN: Self;
        /// π.
        const PI: Self;
        /// ln 2.
        const LN_2: Self;
        #[doc(hidden)]
        const DEGREE: Self;
        #[doc(hidden)]
        const RADIAN: Self;
        /// The unsigned integer of this width.
        type Bits: Integer;

        /// `value as Self`.
        fn from_f32(value: f32) -> Self;
        /// `value as Self`. A constant needs no `Feature::F64` unless `Self` does.
        fn from_f64(value: f64) -> Self;
    }

    fn abs(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::Abs, v[0]), self) }
    fn sqrt(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::Sqrt, v[0]), self) }
    fn floor(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::Floor, v[0]), self) }
    fn ceil(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::Ceil, v[0]), self) }
    fn trunc(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::Trunc, v[0]), self) }
    fn round_ties_even(self) -> Self { scalar!(|b, v| b.unary(UnaryOp::RoundEven, v[0]), self) }
    fn exp(self) -> Self { scalar!(|b, v| b.math(MathOp::Exp, v[0]), self) }
    fn exp2(self) -> Self { scalar!(|b, v| b.math(MathOp::Exp2, v[0]), self) }
    fn exp_m1(self) -> Self { scalar!(|b, v| b.math(MathOp::ExpM1, v[0]), self) }
    fn ln(self) -> Self { scalar!(|b, v| b.math(MathOp::Ln, v[0]), self) }
    fn ln_1p(self) -> Self { scalar!(|b, v| b.math(MathOp::Ln1p, v[0]), self) }
    fn log2(self) -> Self { scalar!(|b, v| b.math(MathOp::Log2, v[0]), self) }
    fn log10(self) -> Self { scalar!(|b, v| b.math(MathOp::Log10, v[0]), self) }
    fn cbrt(self) -> Self { scalar!(|b, v| b.math(MathOp::Cbrt, v[0]), self) }
    fn sin(self) -> Self { scalar!(|b, v| b.math(MathOp::Sin, v[0]), self) }
    fn cos(self) -> Self { scalar!(|b, v| b.math(MathOp::Cos, v[0]), self) }
    fn tan(self) -> Self { scalar!(|b, v| b.math(MathOp::Tan, v[0]), self) }
    fn asin(self) -> Self { scalar!(|b, v| b.math(MathOp::Asin, v[0]), self) }
    fn acos(self) -> Self { scalar!(|b, v| b.math(MathOp::Acos, v[0]), self) }
    fn atan(self) -> Self { scalar!(|b, v| b.math(MathOp::Atan, v[0]), self) }
    fn sinh(self) -> Self { scalar!(|b, v| b.math(MathOp::Sinh, v[0]), self) }
    fn cosh(self) -> Self { scalar!(|b, v| b.math(MathOp::Cosh, v[0]), self) }
    fn tanh(self) -> Self { scalar!(|b, v| b.math(MathOp::Tanh, v[0]), self) }

    fn to_bits(self) -> Self::Bits {
        scalar!(|b, v| b.bitcast(b.ty(v[0]).unsigned(), v[0]), self)
    }

    fn from_bits(bits: Self::Bits) -> Self {
        scalar!(|b, v| b.bitcast(if size_of::<Self>() == 8 { Scalar::F64 } else { Scalar::F32 }, v[0]), bits)
    }

    fn mul_add(self, factor: Self, addend: Self) -> Self {
        scalar!(|b, v| b.fma(v[0], v[1], v[2]), self, factor, addend)
    }

    fn min(self, other: Self) -> Self {
        scalar!(|b, v| b.binary(BinaryOp::Min, v[0], v[1]), self, other)
    }

    fn max(self, other: Self) -> Self {
        scalar!(|b, v| b.binary(BinaryOp::Max, v[0], v[1]), self, other)
    }

    fn powf(self, exponent: Self) -> Self {
        scalar!(|b, v| b.binary(BinaryOp::Pow, v[0], v[1]), self, exponent)
    }

    fn atan2(self, other: Self) -> Self {
        scalar!(|b, v| b.binary(BinaryOp::Atan2, v[0], v[1]), self, other)
    }

    fn hypot(self, other: Self) -> Self {
        scalar!(|b, v| b.binary(BinaryOp::Hypot, v[0], v[1]), self, other)
    }

    fn is_nan(self) -> bool {
        magnitude(self) > Self::INFINITY.to_bits()
    }

    fn is_infinite(self) -> bool {
        magnitude(self) == Self::INFINITY.to_bits()
    }

    fn is_finite(self) -> bool {
        magnitude(self) < Self::INFINITY.to_bits()
    }

    fn is_normal(self) -> bool {
        self.is_finite() & (magnitude(self) >= Self::MIN_POSITIVE.to_bits())
    }

    fn is_subnormal(self) -> bool {
        (magnitude(self) != Self::ZERO.to_bits()) & (magnitude(self) < Self::MIN_POSITIVE.to_bits())
    }

    fn is_sign_negative(self) -> bool {
        self.to_bits() != magnitude(self)
    }

    fn is_sign_positive(self) -> bool {
        self.to_bits() == magnitude(self)
    }

    fn copysign(self, sign: Self) -> Self {
        Self::from_bits(magnitude(self) | (sign.to_bits() ^ magnitude(sign)))
    }

    fn signum(self) -> Self {
        if self.is_nan() { self } else { Self::ONE.copysign(self) }
    }

    fn round(self) -> Self {
        let whole = self.trunc();
        if (self - whole).abs() >= Self::from_f32(0.5) { whole + Self::ONE.copysign(self) } else { whole }
    }

    fn fract(self) -> Self {
        self - self.trunc()
    }

    fn recip(self) -> Self {
        Self::ONE / self
    }

    fn clamp(self, min: Self, max: Self) -> Self {
        assert!(min <= max, "min > max, or either was NaN. min = {min:?}, max = {max:?}");
        let raised = if self < min { min } else { self };
        if raised > max { max } else { raised }
    }

    fn powi(self, exponent: i32) -> Self {
        let raised = power(self, exponent.unsigned_abs());
        if exponent < 0 { raised.recip() } else { raised }
    }

    fn log(self, base: Self) -> Self {
        self.ln() / base.ln()
    }

    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    fn asinh(self) -> Self {
        let x = self.abs();
        let near = x + x * x / (Self::ONE + (Self::ONE + x * x).sqrt());
        ln_1p_or_of_twice(near, x).copysign(self)
    }

    fn acosh(self) -> Self {
        let above = self - Self::ONE;
        let near = above + (above * (self + Self::ONE)).sqrt();
        if self < Self::ONE { Self::NAN } else { ln_1p_or_of_twice(near, self) }
    }

    fn atanh(self) -> Self {
        let x = self.abs();
        let ratio = (x + x) / (Self::ONE - x);
        if x > Self::ONE { Self::NAN } else { (Self::from_f32(0.5) * ratio.ln_1p()).copysign(self) }
    }

    fn rem_euclid(self, rhs: Self) -> Self {
        let remainder = self % rhs;
        if remainder < Self::ZERO { remainder + rhs.abs() } else { remainder }
    }

    fn div_euclid(self, rhs: Self) -> Self {
        let quotient = (self / rhs).trunc();
        if self % rhs < Self::ZERO { quotient - Self::ONE.copysign(rhs) } else { quotient }
    }

    fn midpoint(self, other: Self) -> Self {
        let half = Self::from_f32(0.5);
        let is_large = self.abs().max(other.abs()) > Self::MAX * half;
        if is_large { self * half + other * half } else { (self + other) * half }
    }

    fn to_degrees(self) -> Self {
        self * Self::RADIAN
    }

    fn to_radians(self) -> Self {
        self * Self::DEGREE
    }

    fn next_up(self) -> Self {
        let (bits, one) = (self.to_bits(), cast::<u8, Self::Bits>(1));
        let stepped = if self.is_sign_positive() { bits + one } else { bits - one };
        let next = Self::from_bits(if magnitude(self) < one { one } else { stepped });
        if self.is_nan() || bits == Self::INFINITY.to_bits() { self } else { next }
    }

    fn next_down(self) -> Self {
        -(-self).next_up()
    }

    fn total_cmp(&self, other: &Self) -> Ordering {
        rank(*self).cmp(&rank(*other))
    }
}

/// `ln(1 + near)`, or `ln(2 x)` where `x` is so large that the two are equal and `near` may have overflowed.
#[device]
fn ln_1p_or_of_twice<T: Float>(near: T, x: T) -> T {
    let (argument, offset) = if x > T::EPSILON.recip() { (x, T::LN_2) } else { (near, T::ZERO) };
    argument.ln_1p() + offset
}

/// An integer that sorts as the float does in IEEE 754's total order.
#[device]
fn rank<T: Float>(value: T) -> T::Bits {
    // Not by negation, which on a GPU changes a NaN.
    if value.is_sign_negative() { !value.to_bits() } else { value.to_bits() | (-T::ZERO).to_bits() }
}

adts! {
    CATEGORY: [] FpCategory = enum FpCategory { Nan() = 0, Infinite() = 1, Zero() = 2, Subnormal() = 3, Normal() = 4 }
}

impl Fieldless for FpCategory {
    const VALUES: &'static [Self] = &[Self::Nan, Self::Infinite, Self::Zero, Self::Subnormal, Self::Normal];
}

#[device(foreign)]
impl PartialEq for FpCategory {
    fn eq(&self, other: &Self) -> bool {
        compare_fieldless(self, other)
    }
}

#[device]
pub(super) fn classify<T: Float>(value: T) -> FpCategory {
    match value {
        _ if value.is_normal() => FpCategory::Normal,
        _ if value.is_subnormal() => FpCategory::Subnormal,
        _ if value.is_finite() => FpCategory::Zero,
        _ if value.is_infinite() => FpCategory::Infinite,
        _ => FpCategory::Nan,
    }
}

macro_rules! float_methods {
    ($($to:ident $from:ident),*) => {
        /// The methods that [`Float`] leaves out, of a float of `N` bytes.
        #[device(foreign)]
        #[doc(hidden)]
        pub trait FloatMethods<const N: usize>: Float<Bits: ByteMethods<N>> {
            $(
                fn $to(self) -> [u8; N] { self.to_bits().$to() }
                fn $from(bytes: [u8; N]) -> Self { Self::from_bits(<Self::Bits>::$from(bytes)) }
            )*

            fn to_int_unchecked<I: Literal>(self) -> I {
                cast(self)
            }

            fn classify(self) -> FpCategory {
                classify(self)
            }
        }
    };
}
float_methods!(to_le_bytes from_le_bytes, to_be_bytes from_be_bytes, to_ne_bytes from_ne_bytes);

impl FloatMethods<4> for f32 {}
impl FloatMethods<8> for f64 {}

macro_rules! floats {
    ($($ty:ident $bits:ident),*) => {$(
        implement_float!($ty {
            const PI: Self = std::$ty::consts::PI;
            const LN_2: Self = std::$ty::consts::LN_2;
            const DEGREE: Self = Self::to_radians(1.0);
            const RADIAN: Self = Self::to_degrees(1.0);
            const EPSILON: Self = Self::EPSILON;
            const MIN_POSITIVE: Self = Self::MIN_POSITIVE;
            const MAX: Self = Self::MAX;
            const INFINITY: Self = Self::INFINITY;
            const NAN: Self = Self::NAN;
            type Bits = $bits;

            fn from_f32(value: f32) -> Self {
                value as $ty
            }

            fn from_f64(value: f64) -> Self {
                value as $ty
            }
        });
    )*};
}
floats!(f32 u32, f64 u64);
