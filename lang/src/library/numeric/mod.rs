//! The device versions of the traits in `num-traits`, for Rust's own numbers. Only a bound brings them into scope.

pub mod functions;
pub mod guessed;
pub mod opaque;

use std::num::FpCategory;
use std::ops::{Shl, Shr};

use falx_ir::Const;
// rustc's error for a path that this gives back quotes the name that it was called by.
pub use falx_macros::a_trait_that_is_named_here_needs_the_device_attribute as if_this_is_a_trait_of_num_traits_start_the_path_with_num_traits;
use falx_macros::device;
pub use num_traits::float::FloatCore;
pub use num_traits::real::Real;
pub use num_traits::{
    AsPrimitive, Bounded, CheckedAdd, CheckedDiv, CheckedMul, CheckedNeg, CheckedRem, CheckedShl, CheckedShr,
    CheckedSub, ConstOne, ConstZero, Euclid, Float, FloatConst, FromPrimitive, Inv, MulAdd, Num, NumAssign,
    NumAssignOps, NumCast, One, PrimInt, Saturating, SaturatingAdd, SaturatingMul, SaturatingSub, Signed, ToPrimitive,
    Unsigned, WrappingAdd, WrappingMul, WrappingNeg, WrappingShl, WrappingShr, WrappingSub, Zero,
};
pub use num_traits::{abs, abs_sub, cast::cast, checked_pow, clamp, clamp_max, clamp_min, one, pow::pow, signum, zero};

use self::opaque::Marked;
use super::cmp::{DeviceOrd, DevicePartialEq, DevicePartialOrd};
use super::convert::exactly;
use super::float::{Float as OwnFloat, classify};
use super::integer::{Integer, unsigned};
use super::number::{self, Number};
use super::operators::*;
use crate::types::{DeviceType, Literal};

/// Each function has a type of its own, so this says that it is the function `F`.
#[diagnostic::on_unimplemented(
    message = "device code takes this for a function of `num-traits`, and it is another",
    label = "start its path with `self::`, and put `#[device]` on it or on its trait"
)]
pub trait IsFunction<F> {}

#[diagnostic::do_not_recommend]
impl<F> IsFunction<F> for F {}

/// Checks a macro's guess that a path names a function of that crate.
pub fn confirm<F, G: IsFunction<F>>(_guessed: F, _written: G) {}

/// One of Rust's own numbers.
#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code has the traits of `num-traits` only for Rust's own numbers, not for a `{Self}`",
    note = "bound the function by `falx::Number`, or by a `#[device]` trait of your own"
)]
pub trait Plain: Number + Literal {
    const LEAST: Self;
    const GREATEST: Self;

    /// The number as a `U`, unless that is an integer and it is out of range.
    fn checked<U: Plain>(self) -> Option<U>;

    fn of_integer<I: Integer>(value: I) -> Option<Self> {
        Some(number::cast(value))
    }

    fn of_float<F: OwnFloat + Literal>(value: F) -> Option<Self> {
        Some(number::cast(value))
    }
}

#[device]
fn integer_of_float<F: OwnFloat + Literal, U: Integer>(value: F) -> Option<U> {
    // The greatest integer may be no float, but the power of two after it is.
    let half: F = number::cast((U::MAX >> 1u32) + U::ONE);
    (value.trunc() >= number::cast(U::MIN) && value < half + half).then_some(number::cast(value))
}

macro_rules! plain {
    ($($ty:ident)* => $from:ident $own:tt) => {$(plain!(@ $ty $from $own);)*};
    (@ $ty:ident $from:ident { $($own:tt)* }) => {
        #[device(foreign)]
        impl Plain for $ty {
            const LEAST: Self = Self::MIN;
            const GREATEST: Self = Self::MAX;

            fn checked<U: Plain>(self) -> Option<U> { U::$from(self) }
            $($own)*
        }
    };
}
plain!(f32 f64 => of_float {});
plain!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize => of_integer {
    fn of_integer<I: Integer>(value: I) -> Option<Self> { exactly(value) }
    fn of_float<F: OwnFloat + Literal>(value: F) -> Option<Self> { integer_of_float(value) }
});

/// Declares the device version of a trait, and implements it for each `T` that has the trait and some more bounds.
macro_rules! version {
    (
        $name:ident of $host:ident [$($supertraits:tt)*] for [$($bounds:tt)*]
        $(fn $method:ident $(<$param:ident: $bound:ident>)? ($($params:tt)*) -> $result:ty { $($body:tt)* })*
    ) => {
        #[device(foreign)]
        #[doc(hidden)]
        pub trait $name: $host $($supertraits)* {
            $(fn $method $(<$param: $bound>)? ($($params)*) -> $result;)*
        }

        #[device(foreign)]
        impl<T: $host + Plain $($bounds)*> $name for T {
            $(fn $method $(<$param: $bound>)? ($($params)*) -> $result { $($body)* })*
        }
    };
}

version! {
    DeviceZero of Zero [+ DeviceAdd + Marked] for []
    fn zero() -> Self { Self::ZERO }
    fn is_zero(&self) -> bool { *self == Self::ZERO }
    fn set_zero(&mut self) -> () { *self = Self::ZERO; }
}

version! {
    DeviceOne of One [+ DeviceMul + Marked] for []
    fn one() -> Self { Self::ONE }
    fn is_one(&self) -> bool { *self == Self::ONE }
    fn set_one(&mut self) -> () { *self = Self::ONE; }
}

version! {
    DeviceBounded of Bounded [+ Sized + Marked] for []
    fn min_value() -> Self { Self::LEAST }
    fn max_value() -> Self { Self::GREATEST }
}

version!(DeviceNum of Num [+ DeviceZero + DeviceOne + DevicePartialEq + DeviceSub + DeviceDiv + DeviceRem] for []);

version! {
    DeviceNumAssignOps of NumAssignOps
    [+ Sized + DeviceAddAssign + DeviceSubAssign + DeviceMulAssign + DeviceDivAssign + DeviceRemAssign] for []
}

version!(DeviceNumAssign of NumAssign [+ DeviceNum + DeviceNumAssignOps] for []);

version!(DeviceUnsigned of Unsigned [+ DeviceNum] for []);
version!(DeviceConstZero of ConstZero [+ DeviceZero + DeviceType] for []);
version!(DeviceConstOne of ConstOne [+ DeviceOne + DeviceType] for []);

/// The versions of traits that each have one of the integers' own methods, and take it by reference.
macro_rules! by_reference {
    ($(($($param:ident: $ty:ty => $passed:expr)?) -> $result:ty { $($rows:tt)* })*) => {
        $(by_reference!(@ [$($param: $ty => $passed)?] $result { $($rows)* });)*
    };
    (@ $params:tt $result:ty { $($name:ident of $host:ident $supertraits:tt $bounds:tt $method:ident;)* }) => {
        $(by_reference!(@ $params $result, $name $host $supertraits $bounds $method);)*
    };
    (
        @ [$($param:ident: $ty:ty => $passed:expr)?] $result:ty,
        $name:ident $host:ident $supertraits:tt [$($bounds:tt)*] $method:ident
    ) => {
        version! {
            $name of $host $supertraits for [+ Integer $($bounds)*]
            fn $method(&self $(, $param: $ty)?) -> $result { <Self as Integer>::$method(*self $(, $passed)?) }
        }
    };
}
by_reference! {
    (other: &Self => *other) -> Option<Self> {
        DeviceCheckedAdd of CheckedAdd [+ DeviceAdd] [] checked_add;
        DeviceCheckedSub of CheckedSub [+ DeviceSub] [] checked_sub;
        DeviceCheckedMul of CheckedMul [+ DeviceMul] [] checked_mul;
        DeviceCheckedDiv of CheckedDiv [+ DeviceDiv] [] checked_div;
        DeviceCheckedRem of CheckedRem [+ DeviceRem] [] checked_rem;
    }
    (other: &Self => *other) -> Self {
        DeviceWrappingAdd of WrappingAdd [+ DeviceAdd] [] wrapping_add;
        DeviceWrappingSub of WrappingSub [+ DeviceSub] [] wrapping_sub;
        DeviceWrappingMul of WrappingMul [+ DeviceMul] [] wrapping_mul;
        DeviceSaturatingAdd of SaturatingAdd [+ DeviceAdd] [] saturating_add;
        DeviceSaturatingSub of SaturatingSub [+ DeviceSub] [] saturating_sub;
        DeviceSaturatingMul of SaturatingMul [+ DeviceMul] [] saturating_mul;
    }
    (count: u32 => count) -> Option<Self> {
        DeviceCheckedShl of CheckedShl [+ DeviceShl<u32>] [] checked_shl;
        DeviceCheckedShr of CheckedShr [+ DeviceShr<u32>] [] checked_shr;
    }
    (count: u32 => count) -> Self {
        DeviceWrappingShl of WrappingShl [+ DeviceShl<usize>] [+ Shl<usize, Output = T>] wrapping_shl;
        DeviceWrappingShr of WrappingShr [+ DeviceShr<usize>] [+ Shr<usize, Output = T>] wrapping_shr;
    }
    () -> Option<Self> { DeviceCheckedNeg of CheckedNeg [] [] checked_neg; }
    () -> Self { DeviceWrappingNeg of WrappingNeg [] [] wrapping_neg; }
}

macro_rules! conversions {
    ($($ty:ident $to:ident $from:ident,)*) => {
        version! {
            DeviceToPrimitive of ToPrimitive [+ Sized] for []
            fn to_any<U: Plain>(self) -> Option<U> { self.checked() }
            $(fn $to(&self) -> Option<$ty> { (*self).checked() })*
        }

        version! {
            DeviceFromPrimitive of FromPrimitive [+ Marked] for []
            $(fn $from(value: $ty) -> Option<Self> { value.checked() })*
        }
    };
}
conversions! {
    i8 to_i8 from_i8, i16 to_i16 from_i16, i32 to_i32 from_i32, i64 to_i64 from_i64, i128 to_i128 from_i128,
    u8 to_u8 from_u8, u16 to_u16 from_u16, u32 to_u32 from_u32, u64 to_u64 from_u64, u128 to_u128 from_u128,
    isize to_isize from_isize, usize to_usize from_usize, f32 to_f32 from_f32, f64 to_f64 from_f64,
}

version! {
    DeviceNumCast of NumCast [+ DeviceToPrimitive] for []
    fn from<N: DeviceToPrimitive>(value: N) -> Option<Self> { value.to_any() }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceAsPrimitive<U: Copy + 'static>: AsPrimitive<U> {
    fn as_(self) -> U;
}

#[device(foreign)]
impl<T: AsPrimitive<U> + Plain, U: Plain> DeviceAsPrimitive<U> for T {
    fn as_(self) -> U {
        number::cast(self)
    }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceSigned: Signed + DeviceNum + DeviceNeg {
    fn abs(&self) -> Self;
    fn abs_sub(&self, other: &Self) -> Self;
    fn signum(&self) -> Self;
    fn is_positive(&self) -> bool;
    fn is_negative(&self) -> bool;
}

macro_rules! signed {
    ($($ty:ident)* => $of:ident $positive:ident $negative:ident) => {$(
        #[device(foreign)]
        impl DeviceSigned for $ty {
            fn abs(&self) -> Self { <Self as $of>::abs(*self) }
            fn abs_sub(&self, other: &Self) -> Self { if *self <= *other { <Self as Number>::ZERO } else { as_caller!(*self - *other) } }
            fn signum(&self) -> Self { <Self as $of>::signum(*self) }
            fn is_positive(&self) -> bool { <Self as $of>::$positive(*self) }
            fn is_negative(&self) -> bool { <Self as $of>::$negative(*self) }
        }
    )*};
}
signed!(i8 i16 i32 i64 i128 isize => SignedMethods is_positive is_negative);
signed!(f32 f64 => OwnFloat is_sign_positive is_sign_negative);

version! {
    DeviceInv of Inv [<Output = Self> + Sized] for [+ Inv<Output = T> + OwnFloat]
    fn inv(self) -> Self { self.recip() }
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceMulAdd: MulAdd<Output = Self> + Sized {
    fn mul_add(self, factor: Self, addend: Self) -> Self;
}

#[device(foreign)]
#[doc(hidden)]
pub trait DeviceEuclid: Euclid + DeviceDiv + DeviceRem {
    fn div_euclid(&self, divisor: &Self) -> Self;
    fn rem_euclid(&self, divisor: &Self) -> Self;
    fn div_rem_euclid(&self, divisor: &Self) -> (Self, Self) {
        (<Self as DeviceEuclid>::div_euclid(self, divisor), <Self as DeviceEuclid>::rem_euclid(self, divisor))
    }
}

macro_rules! arithmetic {
    ($($ty:ident)* => $of:ident $mul_add:tt) => {$(arithmetic!(@ $ty $of $mul_add);)*};
    (@ $ty:ident $of:ident { $($mul_add:tt)* }) => {
        #[device(foreign)]
        impl DeviceMulAdd for $ty {
            $($mul_add)*
        }

        #[device(foreign)]
        impl DeviceEuclid for $ty {
            fn div_euclid(&self, divisor: &Self) -> Self { <Self as $of>::div_euclid(*self, *divisor) }
            fn rem_euclid(&self, divisor: &Self) -> Self { <Self as $of>::rem_euclid(*self, *divisor) }
        }
    };
}
arithmetic!(f32 f64 => OwnFloat {
    fn mul_add(self, factor: Self, addend: Self) -> Self { <Self as OwnFloat>::mul_add(self, factor, addend) }
});
arithmetic!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize => Integer {
    fn mul_add(self, factor: Self, addend: Self) -> Self { as_caller!(self * factor + addend) }
});

/// A [`version!`] with more methods: constants that the host's trait gives, and those that call the number's own.
macro_rules! forwarding {
    (
        $name:ident of $host:ident $supertraits:tt for $bounds:tt
        constants [$($constant:ident)*]
        own $own:ident [$({ $($method:ident)* } $params:tt -> $result:ty;)*]
        $($others:tt)*
    ) => {
        forwarding!(@ [$name of $host $supertraits for $bounds] $host [$($constant)*] $own
            [$($($method $params $result;)*)*] $($others)*);
    };
    (
        @ [$($header:tt)*] $host:ident [$($constant:ident)*] $own:ident
        [$($method:ident($($param:ident: $ty:ty),*) $result:ty;)*] $($others:tt)*
    ) => {
        version! {
            $($header)*
            $(fn $constant() -> Self { scalar!(|b, _| b.constant(<T as $host>::$constant())) })*
            $(fn $method(self $(, $param: $ty)*) -> $result { <Self as $own>::$method(self $(, $param)*) })*
            $($others)*
        }
    };
}

forwarding! {
    DeviceFloatConst of FloatConst [+ Sized + Marked] for [+ ::core::convert::Into<Const>]
    constants [
        E FRAC_1_PI FRAC_1_SQRT_2 FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 LN_10 LN_2
        LOG10_2 LOG10_E LOG2_10 LOG2_E PI SQRT_2 TAU
    ]
    own OwnFloat []
}

/// The version of a trait for floats. Some have what concerns NaNs and infinities, and some the functions of analysis.
macro_rules! floats {
    ($name:ident of $host:ident [special $($rest:ident)?] [$($constant:ident)*] [$($own:tt)*] $($others:tt)*) => {
        floats! {
            $name of $host [$($rest)?] [$($constant)* nan infinity neg_infinity neg_zero] [
                {is_nan is_infinite is_finite is_normal is_subnormal} () -> bool;
                {clamp} (min: Self, max: Self) -> Self;
                $($own)*
            ]
            fn classify(self) -> FpCategory { classify(self) }
            $($others)*
        }
    };
    ($name:ident of $host:ident [analysis] $constants:tt [$($own:tt)*] $($others:tt)*) => {
        floats! {
            $name of $host [] $constants [
                {sqrt cbrt exp exp2 exp_m1 ln ln_1p log2 log10} () -> Self;
                {sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh} () -> Self;
                {powf log hypot atan2} (other: Self) -> Self;
                {mul_add} (factor: Self, addend: Self) -> Self;
                {sin_cos} () -> (Self, Self);
                $($own)*
            ]
            fn abs_sub(self, other: Self) -> Self { if self <= other { Self::ZERO } else { self - other } }
            $($others)*
        }
    };
    ($name:ident of $host:ident [] [$($constant:ident)*] [$($own:tt)*] $($others:tt)*) => {
        forwarding! {
            $name of $host [+ DeviceNum + DeviceNumCast + DevicePartialOrd + DeviceNeg]
            for [+ OwnFloat + ::core::convert::Into<Const>]
            constants [min_value min_positive_value epsilon max_value $($constant)*]
            own OwnFloat [
                {is_sign_positive is_sign_negative} () -> bool;
                {floor ceil round trunc fract abs signum recip to_degrees to_radians} () -> Self;
                {max min} (other: Self) -> Self;
                {powi} (exponent: i32) -> Self;
                $($own)*
            ]
            $($others)*
        }
    };
}

floats!(DeviceFloatCore of FloatCore [special] [] []);
floats!(DeviceReal of Real [analysis] [] []);
floats!(DeviceFloat of Float [special analysis] [] [{copysign} (sign: Self) -> Self;]);

forwarding! {
    DeviceSaturating of Saturating [+ Sized] for [+ Integer]
    constants []
    own Integer [{saturating_add saturating_sub} (other: Self) -> Self;]
}

forwarding! {
    DevicePrimInt of PrimInt [
        + DeviceNum + DeviceNumCast + DeviceBounded + DeviceOrd
        + DeviceCheckedAdd + DeviceCheckedSub + DeviceCheckedMul + DeviceCheckedDiv + DeviceSaturating
        + DeviceNot + DeviceBitAnd + DeviceBitOr + DeviceBitXor + DeviceShl<usize> + DeviceShr<usize>
    ]
    for [+ Integer + Shl<usize, Output = T> + Shr<usize, Output = T>]
    constants []
    own Integer [
        {count_ones count_zeros leading_ones leading_zeros trailing_ones trailing_zeros} () -> u32;
        {swap_bytes reverse_bits} () -> Self;
        {rotate_left rotate_right pow} (n: u32) -> Self;
    ]
    fn to_le(self) -> Self { self }
    fn to_be(self) -> Self { self.swap_bytes() }
    fn from_le(value: Self) -> Self { value }
    fn from_be(value: Self) -> Self { value.swap_bytes() }
    fn signed_shl(self, n: u32) -> Self { as_caller!(self << n) }
    fn unsigned_shl(self, n: u32) -> Self { as_caller!(self << n) }
    fn unsigned_shr(self, n: u32) -> Self { number::cast(as_caller!(unsigned(self) >> n)) }
    fn signed_shr(self, n: u32) -> Self {
        let fill = if self.leading_zeros() == 0 { !Self::ZERO } else { Self::ZERO };
        <Self as DevicePrimInt>::unsigned_shr(self ^ fill, n) ^ fill
    }
}
