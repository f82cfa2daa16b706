//! `a.add(b)` and its kin.
//!
//! The host has such a method only where its trait is in scope, and may otherwise be calling a user's of that name. So
//! each call in a shadow declares a trait with the device version, which applies only if a [`Probe`] finds the host's.

use std::ops;

use super::operators::*;
use crate::instance::{Callee, callee_of};
use crate::shadow::{__Define, HasDeviceMethod, Slot};

/// Has every operator. Where a method's trait is not in scope, a call falls back on an inherent one.
pub struct Probe;

/// Whether a call on a [`Probe`] goes to a trait. Only the inherent methods give what has a size.
pub const fn finds_trait<R>(_call: &impl Fn() -> R) -> bool {
    size_of::<R>() == 0
}

/// Has [`HasDeviceMethod`] where a call's trait applies. With a second trait unmet, rustc would drop that one's message.
pub struct Needed<const IS_NEEDED: bool, D>(Slot<D>);

macro_rules! methods {
    ($($host:ident $version:ident $defined:ident $method:ident $method_version:ident $(($right:ident))?;)*) => {$(
        /// Defines the device version of the method.
        pub struct $defined<L $(, $right)?>(Slot<(L, $($right)?)>);

        impl<L: $version<$($right)?> $(, $right)?> __Define for $defined<L $(, $right)?> {
            const CALLEE: Callee = methods!(@callee <L as $version<$($right)?>>::$method_version $(, $right)?);
        }

        #[diagnostic::do_not_recommend]
        impl<L: ops::$host<$($right)?> $(, $right)?> HasDeviceMethod for Needed<true, $defined<L $(, $right)?>> {}

        impl ops::$host for Probe {
            type Output = Self;

            fn $method(self $(, _: methods!(@operand $right))?) -> Self {
                self
            }
        }

        #[doc(hidden)]
        impl Probe {
            pub fn $method(&self $(, _: methods!(@operand $right))?) -> bool {
                false
            }

            pub fn $method_version(&self $(, _: methods!(@operand $right))?) -> bool {
                false
            }
        }
    )*};
    (@callee $version:expr) => { callee_of($version) };
    (@callee $version:expr, $right:ident) => { callee_of(|(left, right)| $version(left, right)) };
    (@operand $right:ident) => { Self };
}
methods! {
    Add DeviceAdd ByAdd add __device_version_of_add(R);
    Sub DeviceSub BySub sub __device_version_of_sub(R);
    Mul DeviceMul ByMul mul __device_version_of_mul(R);
    Div DeviceDiv ByDiv div __device_version_of_div(R);
    Rem DeviceRem ByRem rem __device_version_of_rem(R);
    Shl DeviceShl ByShl shl __device_version_of_shl(R);
    Shr DeviceShr ByShr shr __device_version_of_shr(R);
    BitAnd DeviceBitAnd ByBitAnd bitand __device_version_of_bitand(R);
    BitOr DeviceBitOr ByBitOr bitor __device_version_of_bitor(R);
    BitXor DeviceBitXor ByBitXor bitxor __device_version_of_bitxor(R);
    Neg DeviceNeg ByNeg neg __device_version_of_neg;
    Not DeviceNot ByNot not __device_version_of_not;
}
