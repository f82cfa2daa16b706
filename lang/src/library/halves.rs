//! `f16` and `bf16`. As in the `half` crate, each is 16 bits that are widened to `f32` for every operation.

use std::cmp::Ordering;

use falx_ir::{Factors, UnaryOp};
use falx_macros::device;
use half::{bf16, f16};

use super::number::Number;
use crate::types::{Adt, Composite, Kind, Variant, adts, device_type};

const SIGN: u16 = 0x8000;

/// The methods that are not those of [`Float`](super::float::Float).
#[device(foreign)]
#[doc(hidden)]
pub trait HalfMethods: Copy {
    fn to_f32(self) -> f32;

    fn to_f64(self) -> f64 {
        self.to_f32() as f64
    }
}

adts! {
    F16: [] f16 = struct f16 { f16(0) }
    BF16: [] bf16 = struct bf16 { bf16(0) }
}

#[device(foreign)]
impl HalfMethods for f16 {
    fn to_f32(self) -> f32 {
        scalar!(|b, v| b.unary(UnaryOp::FromF16, v[0]), self.to_bits() as u32)
    }
}

#[device(foreign)]
impl HalfMethods for bf16 {
    fn to_f32(self) -> f32 {
        f32::from_bits((self.to_bits() as u32) << 16)
    }
}

macro_rules! arithmetic {
    ($ty:ident: $($host:ident $method:ident $host_assign:ident $assign:ident $op:tt,)*) => {$(
        #[device(foreign)]
        impl std::ops::$host for $ty {
            fn $method(self, right: Self) -> Self {
                Self::from_f32(self.to_f32() $op right.to_f32())
            }
        }

        #[device(foreign)]
        impl std::ops::$host_assign for $ty {
            fn $assign(&mut self, right: Self) {
                *self = *self $op right;
            }
        }
    )*};
}

macro_rules! halves {
    ($($ty:ident $adt:ident $format:ident),*) => {$(
        device_type! {
            [] $ty, borrows: false, Kind::Record(Some($adt), vec![(0, u16::describe())]),
            |value, sink| value.to_bits().flatten(sink), blank: u16::blank(sink),
        }

        #[device]
        impl Number for $ty {
            const ZERO: Self = Self::ZERO;
            const ONE: Self = Self::ONE;
            const ACCUMULATES_IN_F32: bool = true;
            const FACTORS: Option<Factors> = Some(Factors::$format);

            fn widen_to_accumulator(value: Self) -> f32 {
                value.to_f32()
            }

            fn round_from_accumulator(sum: f32) -> Self {
                Self::from_f32(sum)
            }
        }

        arithmetic! {
            $ty: Add add AddAssign add_assign +, Sub sub SubAssign sub_assign -, Mul mul MulAssign mul_assign *,
            Div div DivAssign div_assign /, Rem rem RemAssign rem_assign %,
        }

        #[device(foreign)]
        impl std::ops::Neg for $ty {
            fn neg(self) -> Self {
                Self::from_bits(self.to_bits() ^ SIGN)
            }
        }

        #[device(foreign)]
        impl PartialEq for $ty {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        #[device(foreign)]
        impl PartialOrd for $ty {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        #[device(foreign)]
        impl Default for $ty {
            fn default() -> Self {
                Self::from_bits(0)
            }
        }

        #[device(foreign)]
        impl From<$ty> for f32 {
            fn from(value: $ty) -> f32 {
                value.to_f32()
            }
        }

        #[device(foreign)]
        impl std::iter::Sum for $ty {
            fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
                Self::from_f32(items.map(|item| item.to_f32()).sum())
            }
        }

        #[device(foreign)]
        impl<'a> std::iter::Sum<&'a $ty> for $ty {
            fn sum<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                Self::from_f32(items.map(|item| item.to_f32()).sum())
            }
        }

        #[device(foreign)]
        impl<'a> std::iter::Product<&'a $ty> for $ty {
            fn product<I: Iterator<Item = &'a Self>>(items: I) -> Self {
                Self::from_f32(items.map(|item| item.to_f32()).product())
            }
        }

        #[device(foreign)]
        impl std::iter::Product for $ty {
            fn product<I: Iterator<Item = Self>>(items: I) -> Self {
                Self::from_f32(items.map(|item| item.to_f32()).product())
            }
        }
    )*};
}
halves!(f16 F16 F16, bf16 BF16 Bf16);
