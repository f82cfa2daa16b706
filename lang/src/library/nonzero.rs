//! `NonZero`. To lowering it is the integer inside.
//!
//! Stable Rust cannot be generic over its parameter, so the methods are those of a trait that each width has.

use std::cmp::Ordering;
use std::num::{NonZero, TryFromIntError};

use falx_macros::device;

use super::cmp::DeviceOrd;
use super::convert::{DeviceTryFrom, out_of_range};
use super::disguise;
use super::integer::Integer;
use super::number::Number;
use super::operators::Operand;
use super::signs::{SignedMethods, UnsignedMethods};
use crate::DeviceType;
use crate::types::{Sink, Type};

/// Gives each method what the integer's does. `disguise` puts `NonZero` around any result.
macro_rules! forwarded {
    ($(#[$attribute:meta])* $name:ident: [$($bounds:tt)*] { $($own:tt)* } $({ $($method:ident)* } $params:tt -> $result:ty;)*) => {
        forwarded!(@ $name [$($bounds)*] { $($own)* } $($($method $params $result;)*)*);
    };
    (@ $name:ident [$($bounds:tt)*] { $($own:tt)* } $($method:ident($($param:ident: $ty:ty)?) $result:ty;)*) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $name: $($bounds)* {
            $($own)*
            $(fn $method(self $(, $param: $ty)?) -> $result { disguise(self.get().$method($(disguise($param))?)) })*
        }
    };
}

forwarded! {
    NonZeroMethods: [Copy] {
        type Integer: Integer;
        type Unsigned;

        fn new(value: Self::Integer) -> Option<Self> {
            (value != Self::Integer::ZERO).then_some(disguise(value))
        }

        fn new_unchecked(value: Self::Integer) -> Self {
            disguise(value)
        }

        fn get(self) -> Self::Integer {
            disguise(self)
        }
    }
    {leading_zeros trailing_zeros} () -> u32;
    {count_ones} () -> NonZero<u32>;
    {checked_mul} (other: Self) -> Option<Self>;
    {saturating_mul} (other: Self) -> Self;
    {checked_pow} (exponent: u32) -> Option<Self>;
    {saturating_pow} (exponent: u32) -> Self;
}

forwarded! {
    UnsignedNonZeroMethods: [NonZeroMethods<Integer: UnsignedMethods>] {
        type Signed;
    }
    {ilog2 ilog10} () -> u32;
    {is_power_of_two} () -> bool;
    {isqrt} () -> Self;
    {cast_signed} () -> Self::Signed;
    {checked_next_power_of_two} () -> Option<Self>;
    {checked_add} (other: Self::Integer) -> Option<Self>;
    {saturating_add} (other: Self::Integer) -> Self;
    {midpoint div_ceil} (other: Self) -> Self;
}

forwarded! {
    SignedNonZeroMethods: [NonZeroMethods<Integer: SignedMethods>] {}
    {is_positive is_negative} () -> bool;
    {abs saturating_abs wrapping_abs saturating_neg wrapping_neg} () -> Self;
    {checked_abs checked_neg} () -> Option<Self>;
    {overflowing_abs overflowing_neg} () -> (Self, bool);
    {unsigned_abs cast_unsigned} () -> Self::Unsigned;
}

macro_rules! widths {
    ($($signed:ident $unsigned:ident,)*) => {$(
        widths!($signed: $unsigned);
        widths!($unsigned: $unsigned);
        impl SignedNonZeroMethods for NonZero<$signed> {}
        impl UnsignedNonZeroMethods for NonZero<$unsigned> {
            type Signed = NonZero<$signed>;
        }
    )*};
    ($ty:ident: $unsigned:ident) => {
        impl NonZeroMethods for NonZero<$ty> {
            type Integer = $ty;
            type Unsigned = NonZero<$unsigned>;
        }

        // SAFETY: it has the integer's layout. It is not `Storable`, so the host never reads one that a device wrote.
        unsafe impl DeviceType for NonZero<$ty> {
            fn describe() -> Type {
                <$ty>::describe()
            }

            #[inline]
            fn flatten(&self, sink: &mut impl Sink) {
                self.get().flatten(sink);
            }

            #[inline]
            fn blank(sink: &mut impl Sink) {
                <$ty>::blank(sink);
            }
        }

        impl Operand for NonZero<$ty> {}
        impl Operand for &NonZero<$ty> {}
        impl DeviceOrd for NonZero<$ty> {}

        #[device(foreign)]
        impl PartialEq for NonZero<$ty> {
            fn eq(&self, other: &Self) -> bool {
                self.get() == other.get()
            }
        }

        #[device(foreign)]
        impl PartialOrd for NonZero<$ty> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(Ord::cmp(&self.get(), &other.get()))
            }
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl From<NonZero<$ty>> for $ty {
            fn from(value: NonZero<$ty>) -> Self {
                value.get()
            }
        }

        #[device(foreign)]
        #[diagnostic::do_not_recommend]
        impl DeviceTryFrom<$ty> for NonZero<$ty> {
            fn try_from(value: $ty) -> Result<Self, TryFromIntError> {
                <Self as NonZeroMethods>::new(value).ok_or(out_of_range())
            }
        }
    };
}
widths! { i8 u8, i16 u16, i32 u32, i64 u64, i128 u128, isize usize, }
