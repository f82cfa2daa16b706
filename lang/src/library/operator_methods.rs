//! `a.add(b)` and its kin, on Rust's own numbers.
//!
//! The host has these only where their traits are in scope, and may be calling another trait's method. So
//! [`reach`](crate::reach) checks each call. They take `&mut self`, so that rustc finds that of a `#[device]` trait first.

use std::ops;

use super::operators::*;
use crate::instance::{Callee, callee_of};
use crate::reach::Foreign;
use crate::shadow::{__Call, __Define, Slot};
use crate::types::Literal;

/// Stands for a number. It has the traits of the operators, and no others.
pub struct HasOperators;

macro_rules! methods {
    ($($host:ident $version:ident $defined:ident $method:ident $method_version:ident $(($right:ident))?;)*) => {
        #[doc(hidden)]
        pub trait OperatorMethods: Literal + Sized {
            $(
                fn $method_version<$($right)?>(
                    &mut self $(, _: $right)?
                ) -> __Call<<Self as ops::$host<$($right)?>>::Output, $defined<Self $(, $right)?>, Foreign<HasOperators, ()>>
                where
                    Self: ops::$host<$($right)?>,
                {
                    unreachable!("a shadow never runs")
                }
            )*
        }

        $(
            pub struct $defined<L $(, $right)?>(Slot<(L, $($right)?)>);

            impl<L: $version<$($right)?> $(, $right)?> __Define for $defined<L $(, $right)?> {
                const CALLEE: Callee = methods!(@callee <L as $version<$($right)?>>::$method_version $(, $right)?);
            }

            impl ops::$host for HasOperators {
                type Output = Self;

                fn $method(self $(, _: methods!(@operand $right))?) -> Self {
                    self
                }
            }
        )*
    };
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

impl<T: Literal> OperatorMethods for T {}
