//! The operators of reductions and scans.

use falx::prelude::*;

/// An associative way to combine two elements, with an identity. It need not be commutative.
///
/// ```
/// use falx::prelude::*;
/// use falx_algorithms::{Operator, inclusive_scan};
///
/// /// The last value that is not zero.
/// #[derive(Clone, Copy, DeviceType)]
/// struct Latest;
///
/// #[device]
/// impl Operator<u32> for Latest {
///     fn identity(self) -> u32 {
///         0
///     }
///
///     fn combine(self, earlier: u32, later: u32) -> u32 {
///         if later == 0 { earlier } else { later }
///     }
/// }
///
/// let queue = Device::best()?.queue()?;
/// let mut filled = queue.zeros(5)?;
/// inclusive_scan(Latest, &queue.upload(&[4, 0, 0, 9, 0])?, &mut filled)?;
/// assert_eq!(filled.to_vec()?, [4, 4, 4, 9, 9]);
/// # Ok::<(), falx::Error>(())
/// ```
#[device]
pub trait Operator<T>: Copy + DeviceType + 'static {
    /// Whether the order of the operands makes no difference, which allows a faster reduction.
    const COMMUTATIVE: bool = false;

    /// Whether it is associative to the last bit, unlike the sum of floats. That allows a faster scan, which groups
    /// the elements differently from run to run.
    const EXACT: bool = false;

    /// The element that changes no other when combined with it.
    fn identity(self) -> T;

    /// Combines two elements, or the results of two neighbouring runs of them.
    fn combine(self, earlier: T, later: T) -> T;
}

/// Adds. Integers wrap.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Sum;

/// Takes the lesser, and prefers a number to a NaN. Its identity is the type's greatest value, or infinity.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Min;

/// Takes the greater, and prefers a number to a NaN. Its identity is the type's least value, or minus infinity.
#[derive(Clone, Copy, Debug, DeviceType)]
pub struct Max;

macro_rules! operator {
    ($operator:ident on $ty:ident, exact: $exact:literal, $identity:expr, |$a:ident, $b:ident| $combined:expr) => {
        #[device]
        impl Operator<$ty> for $operator {
            const COMMUTATIVE: bool = true;
            const EXACT: bool = $exact;

            fn identity(self) -> $ty {
                $identity
            }

            fn combine(self, $a: $ty, $b: $ty) -> $ty {
                $combined
            }
        }
    };
}

macro_rules! integers {
    ($($ty:ident)*) => {$(
        operator!(Sum on $ty, exact: true, 0, |a, b| a.wrapping_add(b));
        operator!(Min on $ty, exact: true, $ty::MAX, |a, b| a.min(b));
        operator!(Max on $ty, exact: true, $ty::MIN, |a, b| a.max(b));
    )*};
}
integers!(i8 i16 i32 i64 u8 u16 u32 u64 usize);

// The lesser of two zeros may have either sign, so not even `Min` and `Max` are exact.
macro_rules! floats {
    ($($ty:ident)*) => {$(
        operator!(Sum on $ty, exact: false, 0.0, |a, b| a + b);
        operator!(Min on $ty, exact: false, $ty::INFINITY, |a, b| a.min(b));
        operator!(Max on $ty, exact: false, $ty::NEG_INFINITY, |a, b| a.max(b));
    )*};
}
floats!(f32 f64);
