//! The methods that only some integer types have, or whose signatures depend on the width.

use falx_macros::device;

use super::checks_overflow;
use super::integer::{Integer, high_half, saturated, unless};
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

    fn overflowing_abs(self) -> (Self, bool) {
        (self.wrapping_abs(), self == Self::MIN)
    }

    fn strict_abs(self) -> Self {
        self.checked_abs().expect("attempt to negate with overflow")
    }

    fn unchecked_neg(self) -> Self {
        self.wrapping_neg()
    }

    fn checked_isqrt(self) -> Option<Self> {
        if self < Self::ZERO { None } else { Some(self.isqrt()) }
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

    fn checked_next_multiple_of(self, rhs: Self) -> Option<Self> {
        let remainder = self.checked_rem(rhs)?;
        if remainder == Self::ZERO { Some(self) } else { self.checked_add(rhs - remainder) }
    }

    fn checked_signed_diff(self, rhs: Self) -> Option<Self::Signed> {
        let difference: Self::Signed = cast(self.wrapping_sub(rhs));
        unless((difference, (self < rhs) != (difference < cast(0u8))))
    }

    fn carrying_add(self, rhs: Self, carry: bool) -> (Self, bool) {
        let (sum, first) = self.overflowing_add(rhs);
        let (sum, second) = sum.overflowing_add(cast(carry));
        (sum, first | second)
    }

    fn borrowing_sub(self, rhs: Self, borrow: bool) -> (Self, bool) {
        let (difference, first) = self.overflowing_sub(rhs);
        let (difference, second) = difference.overflowing_sub(cast(borrow));
        (difference, first | second)
    }

    fn carrying_mul(self, rhs: Self, carry: Self) -> (Self, Self) {
        let (low, overflowed) = self.wrapping_mul(rhs).overflowing_add(carry);
        (low, high_half(self, rhs) + cast::<bool, Self>(overflowed))
    }

    fn carrying_mul_add(self, rhs: Self, carry: Self, addend: Self) -> (Self, Self) {
        let (low, high) = self.carrying_mul(rhs, carry);
        let (low, overflowed) = low.overflowing_add(addend);
        (low, high + cast::<bool, Self>(overflowed))
    }
}

/// Sums and differences with the integer of the other sign. Each row has the names of one operation's five forms.
macro_rules! mixed_signs {
    ($($methods:ident: $other:ident { $($op:ident $subtracts:literal $message:literal: $forms:tt)* })*) => {$(
        mixed_signs!(@trait $methods $other $($op $subtracts $message $forms)*);
    )*};
    (
        @trait $methods:ident $other:ident $(
            $op:ident $subtracts:literal $message:literal
            [$overflowing:ident $wrapping:ident $checked:ident $saturating:ident $strict:ident]
        )*
    ) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $methods: Integer {$(
            fn $overflowing(self, rhs: Self::$other) -> (Self, bool) {
                let result = self.$wrapping(rhs);
                let is_downwards = (rhs < cast(0u8)) != $subtracts;
                (result, if is_downwards { result > self } else { result < self })
            }

            fn $wrapping(self, rhs: Self::$other) -> Self {
                self.$op(cast(rhs))
            }

            fn $checked(self, rhs: Self::$other) -> Option<Self> {
                unless(self.$overflowing(rhs))
            }

            fn $saturating(self, rhs: Self::$other) -> Self {
                saturated(self.$overflowing(rhs), (rhs < cast(0u8)) != $subtracts)
            }

            fn $strict(self, rhs: Self::$other) -> Self {
                self.$checked(rhs).expect($message)
            }
        )*}
    };
}
mixed_signs! {
    WithSignedMethods: Signed {
        wrapping_add false "attempt to add with overflow":
            [overflowing_add_signed wrapping_add_signed checked_add_signed saturating_add_signed strict_add_signed]
        wrapping_sub true "attempt to subtract with overflow":
            [overflowing_sub_signed wrapping_sub_signed checked_sub_signed saturating_sub_signed strict_sub_signed]
    }
    WithUnsignedMethods: Unsigned {
        wrapping_add false "attempt to add with overflow":
            [overflowing_add_unsigned wrapping_add_unsigned checked_add_unsigned saturating_add_unsigned strict_add_unsigned]
        wrapping_sub true "attempt to subtract with overflow":
            [overflowing_sub_unsigned wrapping_sub_unsigned checked_sub_unsigned saturating_sub_unsigned strict_sub_unsigned]
    }
}

impl<T: UnsignedMethods> WithSignedMethods for T {}
impl<T: SignedMethods> WithUnsignedMethods for T {}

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

    fn to_ne_bytes(self) -> [u8; N] {
        self.to_le_bytes()
    }

    fn from_ne_bytes(bytes: [u8; N]) -> Self {
        Self::from_le_bytes(bytes)
    }

    fn to_be_bytes(self) -> [u8; N] {
        self.swap_bytes().to_le_bytes()
    }

    fn from_be_bytes(bytes: [u8; N]) -> Self {
        Self::from_le_bytes(bytes).swap_bytes()
    }
}
