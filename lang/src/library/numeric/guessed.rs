//! Bounds that give a device version only if a constant says so.
//!
//! A macro cannot tell whose `Float` a bound names, but it can write a constant that does. `T: guessed::Float<true>` implies
//! `T: DeviceFloat`. With `false` the bound lands on another type that has it, and says nothing of `T`.

/// Chooses the type that a guess's bound is on. `Tag` is the guess's own, so that no other hides the `impl`.
pub trait When<const IS: bool, Other, Tag> {
    /// `Self`, or else `Other`.
    type __Chosen: ?Sized;
}

impl<T: ?Sized, Other, Tag> When<true, Other, Tag> for T {
    type __Chosen = T;
}

impl<T: ?Sized, Other, Tag> When<false, Other, Tag> for T {
    type __Chosen = Other;
}

/// The answer where no inherent constant gives one.
pub trait Otherwise {
    /// It is another trait.
    const __HOLDS: bool = false;
}

impl<T> Otherwise for T {}

/// The argument of a guessed [`AsPrimitive`]: `U`, or else one that suits it.
pub type Target<const IS: bool, U> = <U as When<IS, f64, ()>>::__Chosen;

/// `T`, unless the constant has failed. Its subject is known, so rustc can see through it before it has inferred `T`.
pub type Confirmed<const IS: bool, T> = <() as Confirms<IS, T>>::__Itself;

/// See [`Confirmed`].
pub trait Confirms<const IS: bool, T> {
    /// `T`.
    type __Itself;
}

impl<T> Confirms<true, T> for () {
    type __Itself = T;
}

// The supertrait with `false` leaves its type unknown. Known to be a number, its bounds would sway the inference of that
// number's operators.
macro_rules! guesses {
    ($($other:ident: $($name:ident $(<$param:ident = $suited:ty>)? $version:ident),*;)*) => {
        mod tags {
            $($(pub enum $name {})*)*
        }

        $($(
            #[doc(hidden)]
            pub trait $name<const IS: bool $(, $param: Copy + 'static)?>:
                When<true, $other, tags::$name, __Chosen = Self>
                + When<false, $other, tags::$name, __Chosen: super::$version<$($suited)?>>
                + When<IS, $other, tags::$name, __Chosen: super::$version<$($param)?>>
            {
            }

            impl<T: ?Sized, const IS: bool $(, $param: Copy + 'static)?> $name<IS $(, $param)?> for T where
                T: When<IS, $other, tags::$name, __Chosen: super::$version<$($param)?>>
            {
            }
        )*)*
    };
}
guesses! {
    f64: AsPrimitive<U = f64> DeviceAsPrimitive, Bounded DeviceBounded, ConstOne DeviceConstOne, ConstZero DeviceConstZero,
        Float DeviceFloat, FloatConst DeviceFloatConst, FloatCore DeviceFloatCore, FromPrimitive DeviceFromPrimitive,
        Num DeviceNum, NumAssign DeviceNumAssign, NumAssignOps DeviceNumAssignOps, NumCast DeviceNumCast, One DeviceOne,
        Real DeviceReal, Signed DeviceSigned, ToPrimitive DeviceToPrimitive, Zero DeviceZero,
        Euclid DeviceEuclid, Inv DeviceInv, MulAdd DeviceMulAdd;
    u64: CheckedAdd DeviceCheckedAdd, CheckedDiv DeviceCheckedDiv, CheckedMul DeviceCheckedMul,
        CheckedNeg DeviceCheckedNeg, CheckedRem DeviceCheckedRem, CheckedShl DeviceCheckedShl,
        CheckedShr DeviceCheckedShr, CheckedSub DeviceCheckedSub, PrimInt DevicePrimInt, Saturating DeviceSaturating,
        SaturatingAdd DeviceSaturatingAdd, SaturatingMul DeviceSaturatingMul, SaturatingSub DeviceSaturatingSub,
        Unsigned DeviceUnsigned, WrappingAdd DeviceWrappingAdd, WrappingMul DeviceWrappingMul,
        WrappingNeg DeviceWrappingNeg, WrappingShl DeviceWrappingShl, WrappingShr DeviceWrappingShr,
        WrappingSub DeviceWrappingSub;
}
