//! Arithmetic on a generic type.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Rem, RemAssign, Sub, SubAssign};

use bytemuck::Pod;
use falx_macros::device;

/// An integer or a float, for kernels that work on either.
#[device]
pub trait Number:
    Pod
    + Default
    + PartialOrd
    + std::fmt::Debug
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
{
    /// 0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
}

macro_rules! numbers {
    ($($ty:ty)*) => {$(
        #[device]
        impl Number for $ty {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
        }
    )*};
}
numbers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);
