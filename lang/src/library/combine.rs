//! The operators of reductions and scans.

use falx_macros::device;
#[cfg(feature = "half")]
use half::{bf16, f16};
#[cfg(feature = "num-complex")]
use num_complex::Complex;

use crate::DeviceType;

/// An associative way to combine two elements, with an identity. It need not be commutative.
///
/// A tuple of up to eight operators combines a tuple, and an array of them an array, each position by itself.
/// [`Sum`], [`Min`] and [`Max`] also apply to every position of one.
#[device]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of the type `{T}`",
    note = "`Sum`, `Min` and `Max` combine numbers, and tuples and arrays of them; for anything else, write a `#[device] impl Operator`",
    note = "in generic code, add a bound such as `where Sum: Operator<T>`"
)]
pub trait Operator<T>: Copy + DeviceType + 'static {
    /// Whether the order of the operands makes no difference, which allows a faster reduction.
    const COMMUTATIVE: bool = false;

    /// Whether it is associative to the last bit, unlike the sum of floats, and [`encode`](Self::encode) and
    /// [`decode`](Self::decode) are given. That allows a faster scan, which groups the elements differently each time.
    const ENCODES: bool = false;

    /// The element that changes no other when combined with it.
    fn identity(self) -> T;

    /// Combines two elements, or the results of two neighbouring runs of them.
    fn combine(self, earlier: T, later: T) -> T;

    /// A result as a number below 2^62, which one atomic can hand to another group. It is called only if
    /// [`ENCODES`](Self::ENCODES) is true, and by default it panics.
    fn encode(self, _result: T) -> u64 {
        panic!("an operator that sets `ENCODES` must give `encode` and `decode`")
    }

    /// The result that was encoded.
    fn decode(self, _encoded: u64) -> T {
        panic!("an operator that sets `ENCODES` must give `encode` and `decode`")
    }

    /// Whether it is a sum whose running result is kept in `f32`, by way of the two methods below.
    #[doc(hidden)]
    const SUMS_IN_F32: bool = false;

    #[doc(hidden)]
    fn widen_to_accumulator(self, _element: T) -> f32 {
        unreachable!()
    }

    #[doc(hidden)]
    fn round_from_accumulator(self, _sum: f32) -> T {
        unreachable!()
    }

    /// Whether a running result needs twice the bits of an element. It is then a pair of them, which only the three
    /// methods below can make sense of. Unlike an `f32`, that has a type for tuples and arrays too.
    #[doc(hidden)]
    const RUNS_IN_PAIRS: bool = false;

    #[doc(hidden)]
    fn pair_of(self, element: T) -> (T, T) {
        (element, self.identity())
    }

    #[doc(hidden)]
    fn combine_pairs(self, earlier: (T, T), later: (T, T)) -> (T, T) {
        (self.combine(earlier.0, later.0), earlier.1)
    }

    #[doc(hidden)]
    fn round_pair(self, pair: (T, T)) -> T {
        pair.0
    }
}

pub(crate) type Pair<T> = (T, T);

/// Combines the running results of an operator that keeps them in pairs.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct InPairs<O>(O);

#[device]
impl<T, O: Operator<T>> Operator<Pair<T>> for InPairs<O> {
    const COMMUTATIVE: bool = O::COMMUTATIVE;

    fn identity(self) -> Pair<T> {
        self.0.pair_of(self.0.identity())
    }

    fn combine(self, earlier: Pair<T>, later: Pair<T>) -> Pair<T> {
        self.0.combine_pairs(earlier, later)
    }
}

#[device]
pub(crate) fn widen<T, O: Operator<T>>(operator: InPairs<O>, element: T) -> Pair<T> {
    operator.0.pair_of(element)
}

#[device]
pub(crate) fn narrow<T, O: Operator<T>>(operator: InPairs<O>, total: Pair<T>) -> T {
    operator.0.round_pair(total)
}

/// Adds. `f16` and `bf16` are added in `f32` and rounded once, and all else in its own type. Integers wrap, so cast
/// narrow ones first.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sum;

/// Takes the lesser, and prefers a number to a NaN. Its identity is the type's greatest value, or infinity.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Min;

/// Takes the greater, and prefers a number to a NaN. Its identity is the type's least value, or minus infinity.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Max;

/// With a type after `as`, a result travels as that unsigned integer.
macro_rules! operator {
    ($operator:ident on $ty:ty $(as $bits:ident)?, $identity:expr, |$a:ident, $b:ident| $combined:expr) => {
        #[device]
        impl Operator<$ty> for $operator {
            const COMMUTATIVE: bool = true;

            fn identity(self) -> $ty {
                $identity
            }

            fn combine(self, $a: $ty, $b: $ty) -> $ty {
                $combined
            }

            $(
                const ENCODES: bool = true;

                fn encode(self, result: $ty) -> u64 {
                    result as $bits as u64
                }

                fn decode(self, encoded: u64) -> $ty {
                    encoded as $ty
                }
            )?
        }
    };
}

macro_rules! integers {
    ($($ty:ident $(as $bits:ident)?),*) => {$(
        operator!(Sum on $ty $(as $bits)?, 0, |a, b| a.wrapping_add(b));
        operator!(Min on $ty $(as $bits)?, $ty::MAX, |a, b| a.min(b));
        operator!(Max on $ty $(as $bits)?, $ty::MIN, |a, b| a.max(b));
    )*};
}
integers!(i8 as u8, i16 as u16, i32 as u32, u8 as u8, u16 as u16, u32 as u32, i64, u64, isize, usize);

// The lesser of two zeros may have either sign, so not even `Min` and `Max` are associative to the last bit.
macro_rules! extremes {
    ($($ty:ident)*) => {$(
        operator!(Min on $ty, $ty::INFINITY, |a, b| a.min(b));
        operator!(Max on $ty, $ty::NEG_INFINITY, |a, b| a.max(b));
    )*};
}
extremes!(f32 f64);
operator!(Sum on f32, 0.0, |a, b| a + b);
operator!(Sum on f64, 0.0, |a, b| a + b);

#[cfg(feature = "half")]
macro_rules! halves {
    ($($ty:ident)*) => {$(
        extremes!($ty);

        /// A pair holds the high and the low bits of an `f32`.
        #[device]
        impl Operator<$ty> for Sum {
            const COMMUTATIVE: bool = true;
            const SUMS_IN_F32: bool = true;
            const RUNS_IN_PAIRS: bool = true;

            fn identity(self) -> $ty {
                $ty::ZERO
            }

            fn combine(self, earlier: $ty, later: $ty) -> $ty {
                earlier + later
            }

            fn widen_to_accumulator(self, element: $ty) -> f32 {
                element.to_f32()
            }

            fn round_from_accumulator(self, sum: f32) -> $ty {
                $ty::from_f32(sum)
            }

            fn pair_of(self, element: $ty) -> Pair<$ty> {
                let (high, low) = split(element.to_f32());
                ($ty::from_bits(high), $ty::from_bits(low))
            }

            fn combine_pairs(self, a: Pair<$ty>, b: Pair<$ty>) -> Pair<$ty> {
                let (high, low) = split(join(a.0.to_bits(), a.1.to_bits()) + join(b.0.to_bits(), b.1.to_bits()));
                ($ty::from_bits(high), $ty::from_bits(low))
            }

            fn round_pair(self, pair: Pair<$ty>) -> $ty {
                $ty::from_f32(join(pair.0.to_bits(), pair.1.to_bits()))
            }
        }
    )*};
}
#[cfg(feature = "half")]
halves!(f16 bf16);

#[cfg(feature = "half")]
#[device]
fn split(sum: f32) -> (u16, u16) {
    ((sum.to_bits() >> 16) as u16, sum.to_bits() as u16)
}

#[cfg(feature = "half")]
#[device]
fn join(high: u16, low: u16) -> f32 {
    f32::from_bits((high as u32) << 16 | low as u32)
}

#[cfg(feature = "num-complex")]
operator!(Sum on Complex<f32>, Complex::new(0.0, 0.0), |a, b| a + b);
#[cfg(feature = "num-complex")]
operator!(Sum on Complex<f64>, Complex::new(0.0, 0.0), |a, b| a + b);
