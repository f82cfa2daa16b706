//! The type in which a running result is kept.
//!
//! That is the element's own, except for sums of `f16` and `bf16`. A `bf16` has 8 bits of precision, so adding 1 to 256
//! changes nothing. Those sums are kept in `f32`, and rounded once.

use falx::prelude::*;

use crate::Operator;

/// Converts between elements and running results of the type `A`.
#[device]
pub(crate) trait Accumulator<T, A>: Copy + DeviceType + 'static {
    fn widen(self, element: T) -> A;
    fn narrow(self, result: A) -> T;
}

/// Results are elements.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct OwnType;

#[device]
impl<T> Accumulator<T, T> for OwnType {
    fn widen(self, element: T) -> T {
        element
    }

    fn narrow(self, result: T) -> T {
        result
    }
}

/// For an [`Operator`] that is a sum in `f32`.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct SumInF32<O>(pub O);

#[device]
impl<T, O: Operator<T>> Accumulator<T, f32> for SumInF32<O> {
    fn widen(self, element: T) -> f32 {
        self.0.widen_to_accumulator(element)
    }

    fn narrow(self, result: f32) -> T {
        self.0.round_from_accumulator(result)
    }
}
