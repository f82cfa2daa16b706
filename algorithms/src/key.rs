//! Numbers as unsigned integers that have the same order.

use falx::prelude::*;
#[cfg(feature = "half")]
use falx::{bf16, f16};

use crate::Element;

/// What can be sorted: the integers and floats, or anything of yours that has a rank.
///
/// Floats are in the order of `total_cmp`: -0.0 is below 0.0, and a NaN is beyond the infinity of its sign.
///
/// ```
/// use falx::bytemuck::{Pod, Zeroable};
/// use falx::prelude::*;
/// use falx_algorithms::{Key, sort};
///
/// #[derive(Clone, Copy, Debug, PartialEq, DeviceType, Pod, Zeroable)]
/// #[bytemuck(crate = "falx::bytemuck")]
/// #[repr(transparent)]
/// struct Descending(u16);
///
/// #[device]
/// impl Key for Descending {
///     const BITS: u32 = 16;
///
///     fn rank(self) -> u64 {
///         !self.0 as u64
///     }
/// }
///
/// let mut keys = Device::best()?.queue()?.upload(&[2, 9, 4].map(Descending))?;
/// sort(&mut keys)?;
/// assert_eq!(keys.to_vec()?, [9, 4, 2].map(Descending));
/// # Ok::<(), falx::Error>(())
/// ```
#[device]
pub trait Key: Element {
    /// How many of a rank's low bits can be set: 1 to 64. A sort takes time in proportion.
    const BITS: u32;

    /// Where it comes in the order. That must depend on `self` alone.
    fn rank(self) -> u64;
}

macro_rules! keys {
    ($($ty:ident: |$x:ident| $rank:expr;)*) => {$(
        #[device]
        impl Key for $ty {
            const BITS: u32 = 8 * size_of::<$ty>() as u32;

            fn rank(self) -> u64 {
                let $x = self;
                $rank
            }
        }
    )*};
}
keys! {
    u8: |x| x as u64;
    u16: |x| x as u64;
    u32: |x| x as u64;
    u64: |x| x;
    usize: |x| x as u64;
    i8: |x| (x ^ i8::MIN) as u8 as u64;
    i16: |x| (x ^ i16::MIN) as u16 as u64;
    i32: |x| (x ^ i32::MIN) as u32 as u64;
    i64: |x| (x ^ i64::MIN) as u64;
    isize: |x| (x ^ isize::MIN) as u64;
    // Every bit of a negative float is inverted, and only the sign of a positive one.
    f32: |x| (x.to_bits() ^ ((x.to_bits() as i32 >> 31) | i32::MIN) as u32) as u64;
    f64: |x| x.to_bits() ^ ((x.to_bits() as i64 >> 63) | i64::MIN) as u64;
}
#[cfg(feature = "half")]
keys! {
    f16: |x| (x.to_bits() ^ ((x.to_bits() as i16 >> 15) | i16::MIN) as u16) as u64;
    bf16: |x| (x.to_bits() ^ ((x.to_bits() as i16 >> 15) | i16::MIN) as u16) as u64;
}
