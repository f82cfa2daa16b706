//! The methods of the integer types. Each is written once, for every width and both signs.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, BitXor, BitXorAssign, Not, Shl, ShlAssign, Shr, ShrAssign};

use falx_ir::{BinaryOp, UnaryOp};
use falx_macros::device;

use super::checks_overflow;
use super::number::{Number, cast, power};
use super::signs::{ByteMethods, SignedMethods, UnsignedMethods};
use super::strict::IntegerMethods;
use super::wide;
use crate::types::Literal;

#[device]
pub(super) fn unless<T>((value, overflowed): (T, bool)) -> Option<T> {
    if overflowed { None } else { Some(value) }
}

/// The nearest value to a result that has overflowed in this direction.
#[device]
pub(super) fn saturated<T: Integer>((value, overflowed): (T, bool), downwards: bool) -> T {
    let limit = if downwards { T::MIN } else { T::MAX };
    if overflowed { limit } else { value }
}

#[device]
fn is_minus_one<T: Integer>(value: T) -> bool {
    T::IS_SIGNED && value == !T::ZERO
}

#[device]
fn divides<T: Integer>(dividend: T, divisor: T) -> bool {
    divisor != T::ZERO && !(is_minus_one(divisor) && dividend == T::MIN)
}

#[device]
pub(super) fn unsigned<T: Integer>(value: T) -> T::Unsigned {
    cast(value)
}

/// The upper half of the whole product of two unsigned integers.
#[device]
pub(super) fn high_half<T: Integer>(a: T, b: T) -> T {
    if T::BITS > 64 {
        return cast(wide::high_half(cast(a), cast(b)));
    }
    scalar!(|b, v| b.binary(BinaryOp::MulHigh, v[0], v[1]), a, b)
}

shared_methods! {
    /// A primitive integer, for kernels that work on any. Each method is the integer's own of that name.
    ///
    /// No other type can implement it.
    pub trait Integer [
        Number + Literal + Ord + Not<Output = Self>
        + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + BitAndAssign + BitOrAssign + BitXorAssign
        + Shl<u32, Output = Self> + Shr<u32, Output = Self> + ShlAssign<u32> + ShrAssign<u32>
    ] implemented by implement_integer {
        /// The least value.
        const MIN: Self;
        /// The greatest value.
        const MAX: Self;
        /// The width.
        const BITS: u32;
        /// Whether it has negative values.
        const IS_SIGNED: bool;
        /// The signed type of this width.
        type Signed: Integer;
        /// The unsigned type of this width.
        type Unsigned: Integer;
    }

    fn count_ones(self) -> u32 {
        if Self::BITS > 64 {
            return wide::count_ones(wide::words(cast(self)));
        }
        cast::<Self, u32>(scalar!(|b, v| b.unary(UnaryOp::CountOnes, v[0]), self))
    }

    fn leading_zeros(self) -> u32 {
        if Self::BITS > 64 {
            return wide::leading_zeros(wide::words(cast(self)));
        }
        cast::<Self, u32>(scalar!(|b, v| b.unary(UnaryOp::LeadingZeros, v[0]), self))
    }

    fn trailing_zeros(self) -> u32 {
        if Self::BITS > 64 {
            return wide::trailing_zeros(wide::words(cast(self)));
        }
        cast::<Self, u32>(scalar!(|b, v| b.unary(UnaryOp::TrailingZeros, v[0]), self))
    }

    fn count_zeros(self) -> u32 {
        (!self).count_ones()
    }

    fn leading_ones(self) -> u32 {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> u32 {
        (!self).trailing_zeros()
    }

    fn reverse_bits(self) -> Self {
        if Self::BITS > 64 {
            return cast(wide::reverse_bits(wide::words(cast(self))));
        }
        scalar!(|b, v| b.unary(UnaryOp::ReverseBits, v[0]), self)
    }

    fn rotate_left(self, n: u32) -> Self {
        cast(unsigned(self) << n | unsigned(self) >> n.wrapping_neg())
    }

    fn rotate_right(self, n: u32) -> Self {
        self.rotate_left(n.wrapping_neg())
    }

    fn swap_bytes(self) -> Self {
        let mut swapped = Self::ZERO;
        #[unroll]
        for byte in 0..Self::BITS / 8 {
            swapped |= cast::<u8, Self>(cast(self >> (byte * 8))) << (Self::BITS - 8 - byte * 8);
        }
        swapped
    }

    fn wrapping_add(self, rhs: Self) -> Self {
        self + rhs
    }

    fn wrapping_sub(self, rhs: Self) -> Self {
        self - rhs
    }

    fn wrapping_mul(self, rhs: Self) -> Self {
        self * rhs
    }

    fn wrapping_neg(self) -> Self {
        Self::ZERO - self
    }

    fn wrapping_div(self, rhs: Self) -> Self {
        if is_minus_one(rhs) { self.wrapping_neg() } else { self / rhs }
    }

    fn wrapping_rem(self, rhs: Self) -> Self {
        if is_minus_one(rhs) { Self::ZERO } else { self % rhs }
    }

    fn wrapping_shl(self, n: u32) -> Self {
        self << n
    }

    fn wrapping_shr(self, n: u32) -> Self {
        self >> n
    }

    fn wrapping_pow(self, exponent: u32) -> Self {
        power(self, exponent)
    }

    fn pow(self, exponent: u32) -> Self {
        if checks_overflow() {
            assert!(!self.overflowing_pow(exponent).1, "attempt to multiply with overflow");
        }
        power(self, exponent)
    }

    fn overflowing_add(self, rhs: Self) -> (Self, bool) {
        let sum = self + rhs;
        (sum, (sum < self) != (rhs < Self::ZERO))
    }

    fn overflowing_sub(self, rhs: Self) -> (Self, bool) {
        let difference = self - rhs;
        (difference, (difference > self) != (rhs < Self::ZERO))
    }

    fn overflowing_mul(self, rhs: Self) -> (Self, bool) {
        let product = self * rhs;
        let high: Self = cast(high_half(unsigned(self), unsigned(rhs)));
        if !Self::IS_SIGNED {
            return (product, high != Self::ZERO);
        }
        // Read as unsigned, a negative factor is too large by 2^BITS.
        let top = Self::BITS - 1;
        (product, high - (self >> top & rhs) - (rhs >> top & self) != product >> top)
    }

    fn overflowing_neg(self) -> (Self, bool) {
        Self::ZERO.overflowing_sub(self)
    }

    fn overflowing_pow(self, exponent: u32) -> (Self, bool) {
        let (mut exponent, mut square, mut result, mut overflowed) = (exponent, self, Self::ONE, false);
        while exponent != 0 {
            let (product, too_large) = result.overflowing_mul(square);
            if exponent & 1 == 1 {
                (result, overflowed) = (product, overflowed | too_large);
            }
            exponent >>= 1;
            let (product, too_large) = square.overflowing_mul(square);
            (square, overflowed) = (product, overflowed | too_large & (exponent != 0));
        }
        (result, overflowed)
    }

    fn checked_add(self, rhs: Self) -> Option<Self> {
        unless(self.overflowing_add(rhs))
    }

    fn checked_sub(self, rhs: Self) -> Option<Self> {
        unless(self.overflowing_sub(rhs))
    }

    fn checked_mul(self, rhs: Self) -> Option<Self> {
        unless(self.overflowing_mul(rhs))
    }

    fn checked_neg(self) -> Option<Self> {
        unless(self.overflowing_neg())
    }

    fn checked_pow(self, exponent: u32) -> Option<Self> {
        unless(self.overflowing_pow(exponent))
    }

    fn checked_shl(self, n: u32) -> Option<Self> {
        unless((self << n, n >= Self::BITS))
    }

    fn checked_shr(self, n: u32) -> Option<Self> {
        unless((self >> n, n >= Self::BITS))
    }

    fn checked_div(self, rhs: Self) -> Option<Self> {
        if divides(self, rhs) { Some(self / rhs) } else { None }
    }

    fn checked_rem(self, rhs: Self) -> Option<Self> {
        if divides(self, rhs) { Some(self % rhs) } else { None }
    }

    fn checked_div_euclid(self, rhs: Self) -> Option<Self> {
        if divides(self, rhs) { Some(self.div_euclid(rhs)) } else { None }
    }

    fn checked_rem_euclid(self, rhs: Self) -> Option<Self> {
        if divides(self, rhs) { Some(self.rem_euclid(rhs)) } else { None }
    }

    fn checked_ilog2(self) -> Option<u32> {
        unless((Self::BITS - 1 - self.leading_zeros(), self <= Self::ZERO))
    }

    fn saturating_add(self, rhs: Self) -> Self {
        saturated(self.overflowing_add(rhs), rhs < Self::ZERO)
    }

    fn saturating_sub(self, rhs: Self) -> Self {
        saturated(self.overflowing_sub(rhs), !Self::IS_SIGNED || rhs > Self::ZERO)
    }

    fn saturating_mul(self, rhs: Self) -> Self {
        saturated(self.overflowing_mul(rhs), (self ^ rhs) < Self::ZERO)
    }

    fn saturating_pow(self, exponent: u32) -> Self {
        saturated(self.overflowing_pow(exponent), self < Self::ZERO && exponent & 1 == 1)
    }

    fn div_euclid(self, rhs: Self) -> Self {
        let quotient = self / rhs;
        let away = if rhs > Self::ZERO { quotient - Self::ONE } else { quotient + Self::ONE };
        if Self::IS_SIGNED && self - quotient * rhs < Self::ZERO { away } else { quotient }
    }

    fn rem_euclid(self, rhs: Self) -> Self {
        let remainder = self % rhs;
        let raised = if rhs < Self::ZERO { remainder - rhs } else { remainder + rhs };
        if Self::IS_SIGNED && remainder < Self::ZERO { raised } else { remainder }
    }

    fn abs_diff(self, other: Self) -> Self::Unsigned {
        cast(self.max(other) - self.min(other))
    }

    fn midpoint(self, rhs: Self) -> Self {
        let floor = (self & rhs) + ((self ^ rhs) >> 1u32);
        if Self::IS_SIGNED && floor < Self::ZERO { floor + ((self ^ rhs) & Self::ONE) } else { floor }
    }

    fn ilog2(self) -> u32 {
        assert!(self > Self::ZERO, "argument of integer logarithm must be positive");
        Self::BITS - 1 - self.leading_zeros()
    }

    fn ilog10(self) -> u32 {
        assert!(self > Self::ZERO, "argument of integer logarithm must be positive");
        let (ten, mut rest, mut log) = (cast::<u8, Self>(10), self, 0u32);
        while rest >= ten {
            (rest, log) = (rest / ten, log + 1);
        }
        log
    }

    fn isqrt(self) -> Self {
        assert!(self >= Self::ZERO, "argument of integer square root cannot be negative");
        let mut root = unsigned(Self::ZERO);
        for done in 0..Self::BITS / 2 {
            let trial = root | unsigned(Self::ONE) << (Self::BITS / 2 - 1 - done);
            if trial * trial <= unsigned(self) {
                root = trial;
            }
        }
        cast(root)
    }
}

macro_rules! integers {
    ($($signed:ident $unsigned:ident,)*) => {$(
        integers!($signed: $signed $unsigned SignedMethods);
        integers!($unsigned: $signed $unsigned UnsignedMethods);
    )*};
    ($ty:ident: $signed:ident $unsigned:ident $methods:ident) => {
        implement_integer!($ty {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
            const BITS: u32 = Self::BITS;
            const IS_SIGNED: bool = Self::MIN != 0;
            type Signed = $signed;
            type Unsigned = $unsigned;
        });
        impl $methods for $ty {}
        impl IntegerMethods for $ty {}
        impl ByteMethods<{ size_of::<$ty>() }> for $ty {}
    };
}
integers! { i8 u8, i16 u16, i32 u32, i64 u64, i128 u128, isize usize, }
