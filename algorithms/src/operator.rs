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

    /// Whether it is associative to the last bit, unlike the sum of floats, and [`encode`](Self::encode) and
    /// [`decode`](Self::decode) are given. That allows a faster scan, which groups the elements differently each time.
    const ENCODES: bool = false;

    /// The element that changes no other when combined with it.
    fn identity(self) -> T;

    /// Combines two elements, or the results of two neighbouring runs of them.
    fn combine(self, earlier: T, later: T) -> T;

    /// A result as a number below 2^62, which one atomic can hand to another group.
    fn encode(self, _result: T) -> u64 {
        0
    }

    /// The result that was encoded.
    fn decode(self, _packed: u64) -> T {
        self.identity()
    }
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

/// Adds counts of elements, which never reach 2^62.
#[derive(Clone, Copy, DeviceType)]
pub(crate) struct Count;

/// With a type after `encodes as`, a result travels as that unsigned integer.
macro_rules! operator {
    ($operator:ident on $ty:ident $(encodes as $bits:ident)?, $identity:expr, |$a:ident, $b:ident| $combined:expr) => {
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
operator!(Count on usize encodes as usize, 0, |a, b| a + b);

macro_rules! integers {
    ($($ty:ident $(encodes as $bits:ident)?),*) => {$(
        operator!(Sum on $ty $(encodes as $bits)?, 0, |a, b| a.wrapping_add(b));
        operator!(Min on $ty $(encodes as $bits)?, $ty::MAX, |a, b| a.min(b));
        operator!(Max on $ty $(encodes as $bits)?, $ty::MIN, |a, b| a.max(b));
    )*};
}
integers!(i8 encodes as u8, i16 encodes as u16, i32 encodes as u32, u8 encodes as u8, u16 encodes as u16, u32 encodes as u32);
integers!(i64, u64, usize);

// The lesser of two zeros may have either sign, so not even `Min` and `Max` are associative to the last bit.
macro_rules! floats {
    ($($ty:ident)*) => {$(
        operator!(Sum on $ty, 0.0, |a, b| a + b);
        operator!(Min on $ty, $ty::INFINITY, |a, b| a.min(b));
        operator!(Max on $ty, $ty::NEG_INFINITY, |a, b| a.max(b));
    )*};
}
floats!(f32 f64);
