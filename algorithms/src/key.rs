//! Numbers as unsigned integers that have the same order.

use falx::prelude::*;

use crate::Element;

/// What can be sorted: the integers and floats, or anything of yours that has a rank.
///
/// Floats are in the order of `total_cmp`: -0.0 is below 0.0, and a NaN is beyond the infinity of its sign.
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
    // Every bit of a negative float is inverted, and only the sign of a positive one.
    f32: |x| (x.to_bits() ^ ((x.to_bits() as i32 >> 31) | i32::MIN) as u32) as u64;
    f64: |x| x.to_bits() ^ ((x.to_bits() as i64 >> 63) | i64::MIN) as u64;
}
