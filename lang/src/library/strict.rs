//! The methods of every integer that `Integer` leaves out, most of which are further ways to meet overflow.
//!
//! A method that is added to `Integer` clashes with one of its name in another bound of the user's. These cannot.

use falx_macros::device;

use super::integer::{Integer, unless};

#[device(foreign)]
#[doc(hidden)]
pub trait IntegerMethods: Integer {
    fn strict_add(self, rhs: Self) -> Self {
        self.checked_add(rhs).expect("attempt to add with overflow")
    }

    fn strict_sub(self, rhs: Self) -> Self {
        self.checked_sub(rhs).expect("attempt to subtract with overflow")
    }

    fn strict_mul(self, rhs: Self) -> Self {
        self.checked_mul(rhs).expect("attempt to multiply with overflow")
    }

    fn strict_pow(self, exponent: u32) -> Self {
        self.checked_pow(exponent).expect("attempt to multiply with overflow")
    }

    fn strict_neg(self) -> Self {
        self.checked_neg().expect("attempt to negate with overflow")
    }

    fn strict_shl(self, n: u32) -> Self {
        self.checked_shl(n).expect("attempt to shift left with overflow")
    }

    fn strict_shr(self, n: u32) -> Self {
        self.checked_shr(n).expect("attempt to shift right with overflow")
    }

    fn strict_div(self, rhs: Self) -> Self {
        self / rhs
    }

    fn strict_rem(self, rhs: Self) -> Self {
        self % rhs
    }

    fn strict_div_euclid(self, rhs: Self) -> Self {
        self.div_euclid(rhs)
    }

    fn strict_rem_euclid(self, rhs: Self) -> Self {
        self.rem_euclid(rhs)
    }

    fn unchecked_add(self, rhs: Self) -> Self {
        self.wrapping_add(rhs)
    }

    fn unchecked_sub(self, rhs: Self) -> Self {
        self.wrapping_sub(rhs)
    }

    fn unchecked_mul(self, rhs: Self) -> Self {
        self.wrapping_mul(rhs)
    }

    fn unchecked_shl(self, n: u32) -> Self {
        self.wrapping_shl(n)
    }

    fn unchecked_shr(self, n: u32) -> Self {
        self.wrapping_shr(n)
    }

    fn unbounded_shl(self, n: u32) -> Self {
        self.checked_shl(n).unwrap_or(Self::ZERO)
    }

    fn unbounded_shr(self, n: u32) -> Self {
        self.checked_shr(n).unwrap_or(if self < Self::ZERO { !Self::ZERO } else { Self::ZERO })
    }

    fn overflowing_shl(self, n: u32) -> (Self, bool) {
        (self.wrapping_shl(n), n >= Self::BITS)
    }

    fn overflowing_shr(self, n: u32) -> (Self, bool) {
        (self.wrapping_shr(n), n >= Self::BITS)
    }

    fn overflowing_div(self, rhs: Self) -> (Self, bool) {
        (self.wrapping_div(rhs), quotient_overflows(self, rhs))
    }

    fn overflowing_rem(self, rhs: Self) -> (Self, bool) {
        (self.wrapping_rem(rhs), quotient_overflows(self, rhs))
    }

    fn overflowing_div_euclid(self, rhs: Self) -> (Self, bool) {
        (self.wrapping_div_euclid(rhs), quotient_overflows(self, rhs))
    }

    fn overflowing_rem_euclid(self, rhs: Self) -> (Self, bool) {
        (self.wrapping_rem_euclid(rhs), quotient_overflows(self, rhs))
    }

    fn wrapping_div_euclid(self, rhs: Self) -> Self {
        if quotient_overflows(self, rhs) { self } else { self.div_euclid(rhs) }
    }

    fn wrapping_rem_euclid(self, rhs: Self) -> Self {
        if quotient_overflows(self, rhs) { Self::ZERO } else { self.rem_euclid(rhs) }
    }

    fn saturating_div(self, rhs: Self) -> Self {
        saturating_div(self, rhs)
    }

    fn ilog(self, base: Self) -> u32 {
        assert!(base > Self::ONE, "base of integer logarithm must be at least 2");
        self.checked_ilog(base).expect("argument of integer logarithm must be positive")
    }

    fn checked_ilog(self, base: Self) -> Option<u32> {
        let is_undefined = self <= Self::ZERO || base <= Self::ONE;
        let mut rest = self;
        let mut log = 0u32;
        while !is_undefined && rest >= base {
            rest /= base;
            log += 1;
        }
        unless((log, is_undefined))
    }

    fn checked_ilog10(self) -> Option<u32> {
        if self > Self::ZERO { Some(self.ilog10()) } else { None }
    }

    fn min_value() -> Self {
        Self::MIN
    }

    fn max_value() -> Self {
        Self::MAX
    }

    // Every device is little-endian.

    fn to_le(self) -> Self {
        self
    }

    fn from_le(value: Self) -> Self {
        value
    }

    fn to_be(self) -> Self {
        self.swap_bytes()
    }

    fn from_be(value: Self) -> Self {
        value.swap_bytes()
    }
}

#[device(foreign)]
fn quotient_overflows<T: Integer>(dividend: T, divisor: T) -> bool {
    T::IS_SIGNED && dividend == T::MIN && divisor == !T::ZERO
}

#[device(foreign)]
pub(super) fn saturating_div<T: Integer>(dividend: T, divisor: T) -> T {
    if quotient_overflows(dividend, divisor) { T::MAX } else { dividend / divisor }
}
