//! `f16` and `bf16` as [`Float`]s. Each function is that of `f32`, rounded once more.

use falx_ir::UnaryOp;
use falx_macros::device;
use half::{bf16, f16};

use super::disguise;
use super::float::{Float, Sealed};
use super::halves::{BF16, F16};

/// What [`Float`] needs of a half's own methods, by names that it does not have. [`OnDevice`] has the device versions.
trait OnHost {
    fn bits(self) -> u16;
    fn with_bits(bits: u16) -> Self;
    fn nearest(value: f32) -> Self;
}

#[device(foreign)]
trait OnDevice: Sized {
    fn bits(self) -> u16 {
        disguise::<_, (u16,)>(self).0
    }

    fn with_bits(bits: u16) -> Self;
    fn nearest(value: f32) -> Self;
}

macro_rules! half_floats {
    ($($ty:ident $adt:ident $round:ident),*) => {$(
        half_floats! {
            $ty $adt $round,
            sqrt floor ceil trunc round_ties_even exp exp2 exp_m1 ln ln_1p log2 log10 cbrt sin cos tan asin acos atan
            sinh cosh tanh asinh acosh atanh to_degrees to_radians,
            powf atan2 hypot log rem_euclid div_euclid midpoint
        }
    )*};
    ($ty:ident $adt:ident $round:ident, $($unary:ident)*, $($binary:ident)*) => {
        impl Sealed for $ty {}

        impl OnHost for $ty {
            fn bits(self) -> u16 {
                self.to_bits()
            }

            fn with_bits(bits: u16) -> Self {
                Self::from_bits(bits)
            }

            fn nearest(value: f32) -> Self {
                Self::from_f32(value)
            }
        }

        #[device(foreign)]
        impl OnDevice for $ty {
            fn with_bits(bits: u16) -> Self {
                native!(|cx, args| Ok(cx.variant($adt, 0, args.to_vec())), bits)
            }

            fn nearest(value: f32) -> Self {
                let bits: u32 = scalar!(|b, v| b.unary(UnaryOp::$round, v[0]), value);
                Self::with_bits(bits as u16)
            }
        }

        #[device]
        impl Float for $ty {
            const EPSILON: Self = Self::EPSILON;
            const MIN_POSITIVE: Self = Self::MIN_POSITIVE;
            const MAX: Self = Self::MAX;
            const INFINITY: Self = Self::INFINITY;
            const NAN: Self = Self::NAN;
            const PI: Self = Self::PI;
            const LN_2: Self = Self::LN_2;
            const DEGREE: Self = Self::from_f32_const(<f32 as Float>::DEGREE);
            const RADIAN: Self = Self::from_f32_const(<f32 as Float>::RADIAN);
            type Bits = u16;

            fn from_f32(value: f32) -> Self {
                Self::nearest(value)
            }

            fn from_f64(value: f64) -> Self {
                Self::nearest(value as f32)
            }

            fn to_bits(self) -> u16 {
                self.bits()
            }

            fn from_bits(bits: u16) -> Self {
                Self::with_bits(bits)
            }

            fn abs(self) -> Self {
                Self::with_bits(self.bits() & 0x7fff)
            }

            fn min(self, other: Self) -> Self {
                if self.is_nan() || other.to_f32() < self.to_f32() { other } else { self }
            }

            fn max(self, other: Self) -> Self {
                if self.is_nan() || other.to_f32() > self.to_f32() { other } else { self }
            }

            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Self::nearest(self.to_f32().mul_add(factor.to_f32(), addend.to_f32()))
            }

            fn powi(self, exponent: i32) -> Self {
                Self::nearest(self.to_f32().powi(exponent))
            }

            $(fn $unary(self) -> Self { Self::nearest(self.to_f32().$unary()) })*
            $(fn $binary(self, other: Self) -> Self { Self::nearest(self.to_f32().$binary(other.to_f32())) })*
        }
    };
}
half_floats!(f16 F16 ToF16, bf16 BF16 ToBf16);
