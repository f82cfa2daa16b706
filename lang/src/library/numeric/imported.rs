//! Methods that the host has only where their trait is imported: those of an associated type, and of a known number.
//!
//! A shadow cannot import the device versions as they are. It would find one where the host calls a user's method of that
//! name, and two for an `f64`, which has its inherent methods from a trait here. So it declares a trait for each name:
//!
//! - That applies only if a call on one of the [`samples`] shows that the host's trait is in scope.
//! - Its version takes `&self`, so one that takes a number by value comes first. Lowering goes by the library's signature.
//! - [`reach`](crate::reach) then makes the call on stand-ins, to see that no other trait comes first on the host.

use super::guessed::When;
use crate::reach::{StandIn, StandIns};
use crate::shadow::{__Call, Slot};

/// Has `HasDeviceMethod` if `T` has the device version of a trait. With a second trait unmet, rustc would drop that one's
/// message.
pub struct Having<Tag, T>(Slot<(Tag, T)>);

/// That, if the trait is in scope. Otherwise it is `T`, which adds nothing to rustc's error.
pub type Imported<const IS_IN_SCOPE: bool, Tag, T> = <Having<Tag, T> as When<IS_IN_SCOPE, T, ()>>::__Chosen;

/// The reach of a method that takes a number by value. A rival could only be ambiguous.
pub enum ByValue {}

/// That of one which borrows a `T`. The shadow calls it on a `T` again, beside a trait that takes one by value.
pub struct ByReference<T>(Slot<T>);

#[diagnostic::do_not_recommend]
impl<Own> StandIns<Own> for ByValue {
    type Bare = StandIn<Own>;
    type WithTrait = Own;
}

#[diagnostic::do_not_recommend]
impl<Own, T> StandIns<Own> for ByReference<T> {
    type Bare = StandIn<Own>;
    type WithTrait = T;
}

/// Gives a version one of those reaches.
pub fn last_resort<R, D, W>(_: __Call<R, D>) -> __Call<R, D, W> {
    unreachable!("nothing calls a device version")
}

/// Values that have one trait each, and its supertraits.
#[expect(non_snake_case, reason = "each has the name of its trait")]
pub mod samples {
    macro_rules! samples {
        ($($value:literal: $($name:ident)*;)*) => {$($(
            #[doc(hidden)]
            pub fn $name() -> impl super::super::$name {
                $value
            }
        )*)*};
    }
    samples! {
        0.0: Float FloatCore Real Inv MulAdd;
        0: PrimInt Signed Euclid ToPrimitive Saturating SaturatingAdd SaturatingSub SaturatingMul
            CheckedAdd CheckedSub CheckedMul CheckedDiv CheckedRem CheckedShl CheckedShr CheckedNeg
            WrappingAdd WrappingSub WrappingMul WrappingShl WrappingShr WrappingNeg;
    }

    #[doc(hidden)]
    pub fn Zero() -> &'static mut impl super::super::Zero {
        Box::leak(Box::new(0))
    }

    #[doc(hidden)]
    pub fn One() -> &'static mut impl super::super::One {
        Box::leak(Box::new(1))
    }
}

/// What a call on a sample finds where its trait is not in scope. Each method takes `self` less directly than that trait's.
pub mod probe {
    /// Its size tells it from the result of any of those traits' methods.
    type Absent = [u8; 101];

    /// Whether a call on a sample goes to its trait.
    pub const fn __finds<R>(_call: &impl Fn() -> R) -> bool {
        size_of::<R>() != size_of::<Absent>()
    }

    macro_rules! absent {
        ($($params:tt: $($method:ident)*;)*) => { $($(absent!(@ $method $params);)*)* };
        (@ $method:ident ($($param:ty),*)) => {
            fn $method(&mut self $(, _: $param)*) -> Absent {
                unreachable!("a probe never runs")
            }
        };
    }

    #[doc(hidden)]
    pub trait __OfSample {
        absent! {
            (): integer_decode atanh inv to_isize checked_neg wrapping_neg;
            (()): signed_shl abs_sub div_rem_euclid saturating_add saturating_sub saturating_mul;
            (()): checked_add checked_sub checked_mul checked_div checked_rem checked_shl checked_shr;
            (()): wrapping_add wrapping_sub wrapping_mul wrapping_shl wrapping_shr;
            ((), ()): mul_add;
        }
    }
    impl<T> __OfSample for T {}

    #[doc(hidden)]
    pub trait __OfBorrowedSample {
        absent!((): set_zero set_one;);
    }
    impl<T: ?Sized> __OfBorrowedSample for &mut T {}
}
