//! The methods that only some integer types have, or whose signatures depend on the width.

use falx_macros::device;

use super::checks_overflow;
use super::integer::{Integer, saturated, unless};
use super::number::cast;

#[device(foreign)]
#[doc(hidden)]
pub trait SignedMethods: Integer {
    fn abs(self) -> Self {
        if checks_overflow() {
            assert!(self != Self::MIN, "attempt to negate with overflow");
        }
        self.wrapping_abs()
    }

    fn wrapping_abs(self) -> Self {
        self.max(self.wrapping_neg())
    }

    fn unsigned_abs(self) -> Self::Unsigned {
        cast(self.wrapping_abs())
    }

    fn checked_abs(self) -> Option<Self> {
        unless((self.wrapping_abs(), self == Self::MIN))
    }

    fn saturating_abs(self) -> Self {
        self.max(self.saturating_neg())
    }

    fn saturating_neg(self) -> Self {
        saturated(self.overflowing_neg(), false)
    }

    fn signum(self) -> Self {
        self.max(!Self::ZERO).min(Self::ONE)
    }

    fn is_positive(self) -> bool {
        self > Self::ZERO
    }

    fn is_negative(self) -> bool {
        self < Self::ZERO
    }

    fn cast_unsigned(self) -> Self::Unsigned {
        cast(self)
    }
}

#[device]
fn below_next_power_of_two<T: Integer>(value: T) -> T {
    if value <= T::ONE { T::ZERO } else { T::MAX >> (value - T::ONE).leading_zeros() }
}

#[device(foreign)]
#[doc(hidden)]
pub trait UnsignedMethods: Integer {
    fn div_ceil(self, rhs: Self) -> Self {
        let quotient = self / rhs;
        if quotient * rhs == self { quotient } else { quotient + Self::ONE }
    }

    fn is_multiple_of(self, rhs: Self) -> bool {
        Self::ZERO == if rhs == Self::ZERO { self } else { self % rhs }
    }

    fn next_multiple_of(self, rhs: Self) -> Self {
        let remainder = self % rhs;
        if remainder == Self::ZERO { self } else { as_caller!(self + (rhs - remainder)) }
    }

    fn is_power_of_two(self) -> bool {
        self.count_ones() == 1
    }

    fn next_power_of_two(self) -> Self {
        as_caller!(below_next_power_of_two(self) + Self::ONE)
    }

    fn checked_next_power_of_two(self) -> Option<Self> {
        below_next_power_of_two(self).checked_add(Self::ONE)
    }

    fn cast_signed(self) -> Self::Signed {
        cast(self)
    }

    fn wrapping_add_signed(self, rhs: Self::Signed) -> Self {
        self + cast::<_, Self>(rhs)
    }

    fn overflowing_add_signed(self, rhs: Self::Signed) -> (Self, bool) {
        let sum = self.wrapping_add_signed(rhs);
        (sum, (sum < self) != (rhs < cast(0u8)))
    }

    fn checked_add_signed(self, rhs: Self::Signed) -> Option<Self> {
        unless(self.overflowing_add_signed(rhs))
    }

    fn saturating_add_signed(self, rhs: Self::Signed) -> Self {
        saturated(self.overflowing_add_signed(rhs), rhs < cast(0u8))
    }
}

/// The methods whose types depend on the width, which is `N` bytes.
#[device(foreign)]
#[doc(hidden)]
pub trait ByteMethods<const N: usize>: Integer {
    fn to_le_bytes(self) -> [u8; N] {
        let mut bytes = [0u8; N];
        #[unroll]
        for at in 0..N {
            bytes[at] = cast(self >> (at as u32 * 8));
        }
        bytes
    }

    fn from_le_bytes(bytes: [u8; N]) -> Self {
        let mut value = Self::ZERO;
        #[unroll]
        for at in 0..N {
            value |= cast::<u8, Self>(bytes[at]) << (at as u32 * 8);
        }
        value
    }

    fn to_be_bytes(self) -> [u8; N] {
        self.swap_bytes().to_le_bytes()
    }

    fn from_be_bytes(bytes: [u8; N]) -> Self {
        Self::from_le_bytes(bytes).swap_bytes()
    }
}
