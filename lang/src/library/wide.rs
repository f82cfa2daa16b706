//! `i128` and `u128`. The IR has no such type, so each is two words, and lowering calls these functions for operators.

use std::cmp::Ordering;

use falx_ir::{BinaryOp, Scalar};
use falx_macros::device;

use super::cmp::DeviceOrd;
use super::float::Float;
use super::number::cast;
use super::operators::Operand;
use crate::types::{Adt, Composite, Kind, Literal, Numeric, Primitive, Type, Variant, adts, device_type};

/// The low word and the high.
type Words = (u64, u64);

adts! {
    I128: [] i128 = struct i128 { i128(0 1) }
    U128: [] u128 = struct u128 { u128(0 1) }
}

#[device]
pub(crate) fn add(a: Words, b: Words) -> Words {
    let low = a.0 + b.0;
    (low, a.1 + b.1 + (low < a.0) as u64)
}

#[device]
pub(crate) fn subtract(a: Words, b: Words) -> Words {
    (a.0 - b.0, a.1 - b.1 - (a.0 < b.0) as u64)
}

#[device]
pub(crate) fn multiply(a: Words, b: Words) -> Words {
    let carry: u64 = scalar!(|b, v| b.binary(BinaryOp::MulHigh, v[0], v[1]), a.0, b.0);
    (a.0 * b.0, carry + a.0 * b.1 + a.1 * b.0)
}

#[device]
pub(crate) fn less(a: Words, b: Words, signed: bool) -> bool {
    let by_high = if signed { (a.1 as i64) < b.1 as i64 } else { a.1 < b.1 };
    by_high | (a.1 == b.1) & (a.0 < b.0)
}

#[device]
pub(crate) fn sum_fits(a: Words, b: Words, signed: bool) -> bool {
    less(add(a, b), a, signed) == is_negative(b, signed)
}

#[device]
pub(crate) fn difference_fits(a: Words, b: Words, signed: bool) -> bool {
    less(a, subtract(a, b), signed) == is_negative(b, signed)
}

#[device]
pub(crate) fn product_fits(a: Words, b: Words, signed: bool) -> bool {
    let x = negated_if(is_negative(a, signed), a);
    let y = negated_if(is_negative(b, signed), b);
    // Unless one magnitude is a single word the product is too large, so there is one cross term.
    let cross = if x.1 == 0 { multiply((x.0, 0), (y.1, 0)) } else { multiply((x.1, 0), (y.0, 0)) };
    let magnitude = add(multiply((x.0, 0), (y.0, 0)), (0, cross.0));
    let fits_unsigned = ((x.1 == 0) | (y.1 == 0)) & (cross.1 == 0) & (magnitude.1 >= cross.0);
    let is_least = (is_negative(a, signed) != is_negative(b, signed)) & (magnitude.0 == 0) & (magnitude.1 == 1 << 63);
    fits_unsigned & (!is_negative(magnitude, signed) | is_least)
}

/// A word's own shift masks the count, so `!count` there is 63 less the count.
#[device]
pub(crate) fn shift_left(a: Words, count: u64) -> Words {
    let low = a.0 << count;
    if count & 64 == 0 { (low, a.1 << count | a.0 >> 1u64 >> !count) } else { (0, low) }
}

#[device]
pub(crate) fn shift_right(a: Words, count: u64, signed: bool) -> Words {
    let (high, fill) =
        if signed { ((a.1 as i64 >> count) as u64, (a.1 as i64 >> 63) as u64) } else { (a.1 >> count, 0) };
    if count & 64 == 0 { (a.0 >> count | a.1 << 1u64 << !count, high) } else { (high, fill) }
}

#[device]
fn is_negative(a: Words, signed: bool) -> bool {
    signed & ((a.1 as i64) < 0)
}

#[device]
fn negated_if(condition: bool, a: Words) -> Words {
    if condition { subtract((0, 0), a) } else { a }
}

#[device]
pub(super) fn words(a: u128) -> Words {
    (a as u64, (a >> 64) as u64)
}

#[device]
pub(super) fn count_ones(a: Words) -> u32 {
    a.0.count_ones() + a.1.count_ones()
}

#[device]
pub(super) fn trailing_zeros(a: Words) -> u32 {
    if a.0 == 0 { 64 + a.1.trailing_zeros() } else { a.0.trailing_zeros() }
}

#[device]
pub(super) fn reverse_bits(a: Words) -> u128 {
    (a.0.reverse_bits() as u128) << 64 | a.1.reverse_bits() as u128
}

/// The upper half of the whole product.
#[device]
pub(super) fn high_half(a: u128, b: u128) -> u128 {
    const LOW: u128 = u64::MAX as u128;
    let first = (a >> 64) * (b & LOW) + (((a & LOW) * (b & LOW)) >> 64);
    let second = (a & LOW) * (b >> 64) + (first & LOW);
    (a >> 64) * (b >> 64) + (first >> 64) + (second >> 64)
}

#[device]
pub(super) fn leading_zeros(a: Words) -> u32 {
    if a.1 == 0 { 64 + a.0.leading_zeros() } else { a.1.leading_zeros() }
}

/// The quotient and the remainder, in one turn for each bit that the quotient can have.
#[device]
fn long_division(mut rest: Words, divisor: Words) -> (Words, Words) {
    if rest.1 | divisor.1 == 0 {
        return ((rest.0 / divisor.0, 0), (rest.0 % divisor.0, 0));
    }
    let places = leading_zeros(divisor).saturating_sub(leading_zeros(rest));
    let mut quotient = (0u64, 0u64);
    let mut step = shift_left(divisor, places as u64);
    for _ in 0..places + 1 {
        quotient = shift_left(quotient, 1);
        if !less(rest, step, false) {
            rest = subtract(rest, step);
            quotient.0 |= 1;
        }
        step = shift_right(step, 1, false);
    }
    (quotient, rest)
}

/// `a / b`, or else `a % b`.
#[device]
pub(crate) fn divide(a: Words, b: Words, signed: bool, wants_quotient: bool) -> Words {
    let is_zero = b.0 | b.1 == 0;
    let overflows = signed & (b.0 & b.1 == u64::MAX) & (a.0 == 0) & (a.1 == 1 << 63);
    if wants_quotient {
        assert!(!is_zero, "attempt to divide by zero");
        assert!(!overflows, "attempt to divide with overflow");
    } else {
        assert!(!is_zero, "attempt to calculate the remainder with a divisor of zero");
        assert!(!overflows, "attempt to calculate the remainder with overflow");
    }
    let a_negative = is_negative(a, signed);
    let b_negative = is_negative(b, signed);
    let (quotient, remainder) = long_division(negated_if(a_negative, a), negated_if(b_negative, b));
    if wants_quotient { negated_if(a_negative != b_negative, quotient) } else { negated_if(a_negative, remainder) }
}

/// Rounds once: the top 64 bits, with the last of them set if any below is, round as the whole would.
#[device]
pub(crate) fn to_float<F: Float + Primitive>(a: Words, signed: bool) -> F {
    let negative = is_negative(a, signed);
    let magnitude = negated_if(negative, a);
    let dropped = 64 - magnitude.1.leading_zeros() as u64;
    let top = shift_right(magnitude, dropped, false).0;
    let is_inexact = shift_left((top, 0), dropped).0 != magnitude.0;
    let scale = cast::<u64, F>(1u64 << (dropped / 2)) * cast::<u64, F>(1u64 << (dropped - dropped / 2));
    let value = cast::<u64, F>(top | is_inexact as u64) * scale;
    if negative { -value } else { value }
}

#[device]
pub(crate) fn from_float<F: Float + Primitive>(value: F, signed: bool) -> Words {
    const WORD: f32 = (1u128 << 64) as f32;
    let negative = signed & (value < F::ZERO);
    let magnitude = if negative { -value } else { value };
    let high = cast::<F, u64>(magnitude * cast::<f32, F>(const { 1.0 / WORD }));
    let low = cast::<F, u64>(magnitude - cast::<u64, F>(high) * cast::<f32, F>(WORD));
    if signed & (high >> 63 == 1) {
        if negative { (0, 1 << 63) } else { (u64::MAX, u64::MAX >> 1) }
    } else if high == u64::MAX {
        (high, high)
    } else {
        negated_if(negative, (low, high))
    }
}

macro_rules! wide {
    ($($ty:ident $adt:ident,)*) => {$(
        device_type! {
            [] $ty, borrows: false,
            Kind::Record(Some($adt), [0, 8].map(|offset| (offset, Type::scalar(Scalar::U64))).into()),
            |value, sink| [*value as u64, (*value >> 64) as u64].flatten(sink), blank: <[u64; 2]>::blank(sink),
        }

        impl Literal for $ty {
            const TYPE: Numeric = Numeric::Wide { signed: Self::MIN != 0 };
        }

        impl Operand for $ty {}
        impl Operand for &$ty {}
        impl DeviceOrd for $ty {}

        #[device(foreign)]
        impl PartialEq for $ty {
            const BUILT_IN: bool = true;

            fn eq(&self, other: &Self) -> bool {
                *self == *other
            }
        }

        #[device(foreign)]
        impl PartialOrd for $ty {
            const BUILT_IN_ORDER: bool = true;

            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(Ord::cmp(self, other))
            }
        }

        #[device(foreign)]
        impl Default for $ty {
            fn default() -> Self {
                0
            }
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl From<$ty> for $ty {
            fn from(same: Self) -> Self {
                same
            }
        }

        #[device(foreign)]
        impl<T: Primitive> From<T> for $ty
        where
            Self: ::core::convert::From<T>,
        {
            fn from(value: T) -> Self {
                native!(|cx, args| cx.convert(<$ty>::TYPE, &args[0]), value)
            }
        }
    )*};
}
wide!(i128 I128, u128 U128,);
