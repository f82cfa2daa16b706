//! The type in which a running result is kept.
//!
//! That is the element's own, except for sums of `f16` and `bf16`. A `bf16` has 8 bits of precision, so adding 1 to 256
//! changes nothing. Those sums are kept in `f32`, and rounded once. In an array of them, each `f32` lies in two halves.

use falx::prelude::*;

use crate::Operator;

/// Evaluates `$body` with the [`Accumulator`] that suits `$operator`, an `$O`, and with `$operator` replaced by the one
/// that combines its running results.
macro_rules! accumulate {
    (|$accumulator:ident, $operator:ident: $O:ident| $body:expr) => {
        if $O::SUMS_IN_F32 {
            let $accumulator = $crate::accumulator::SumInF32($operator);
            let $operator = $crate::Sum;
            $body
        } else if $O::RUNS_IN_PAIRS {
            let $accumulator = $crate::accumulator::InPairs($operator);
            let $operator = $accumulator;
            $body
        } else {
            let $accumulator = $crate::accumulator::OwnType;
            $body
        }
    };
}
pub(crate) use accumulate;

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

/// For an [`Operator`] that keeps a running result in two elements. It also combines those.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct InPairs<O>(pub O);

#[device]
impl<T: Copy, O: Operator<T>> Accumulator<T, [T; 2]> for InPairs<O> {
    fn widen(self, element: T) -> [T; 2] {
        let (high, low) = self.0.pair_of(element);
        [high, low]
    }

    fn narrow(self, result: [T; 2]) -> T {
        self.0.round_pair((result[0], result[1]))
    }
}

#[device]
impl<T: Copy, O: Operator<T>> Operator<[T; 2]> for InPairs<O> {
    const COMMUTATIVE: bool = O::COMMUTATIVE;

    fn identity(self) -> [T; 2] {
        let (high, low) = self.0.pair_of(self.0.identity());
        [high, low]
    }

    fn combine(self, earlier: [T; 2], later: [T; 2]) -> [T; 2] {
        let (high, low) = self.0.combine_pairs((earlier[0], earlier[1]), (later[0], later[1]));
        [high, low]
    }
}
