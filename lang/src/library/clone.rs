//! The twins of `Clone` and `Default`.

use falx_macros::device;

use crate::shadow::{__Call, __Define};

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code cannot clone a `{Self}`",
    note = "put `#[device]` above the type's `#[derive(Clone)]`, or on its `impl Clone`"
)]
pub trait DeviceClone: Clone {
    fn clone(&self) -> Self;
}

#[device(foreign)]
impl<T: Copy> Clone for T {
    fn clone(&self) -> Self {
        *self
    }
}

/// Whatever the host can clone has this, so that `reference.clone()` never falls back to copying the reference.
#[doc(hidden)]
pub trait CloneMethods: Clone {
    fn __device_version_of_clone(&self) -> __Call<Self, impl __Define>
    where
        Self: DeviceClone,
    {
        DeviceClone::__device_version_of_clone(self)
    }
}

impl<T: Clone> CloneMethods for T {}

#[device(foreign)]
#[doc(hidden)]
#[diagnostic::on_unimplemented(
    message = "device code has no default for a `{Self}`",
    note = "put `#[device]` above the type's `#[derive(Default)]`, or on its `impl Default`"
)]
pub trait DeviceDefault: Default {
    fn default() -> Self;
}

macro_rules! zeros {
    ($($ty:ty = $zero:literal),*) => {$(
        #[device(foreign)]
        impl Default for $ty {
            fn default() -> Self {
                $zero
            }
        }
    )*};
}
zeros! {
    bool = false, i8 = 0i8, i16 = 0i16, i32 = 0i32, i64 = 0i64, isize = 0isize, f32 = 0f32, f64 = 0f64,
    u8 = 0u8, u16 = 0u16, u32 = 0u32, u64 = 0u64, usize = 0usize
}

#[device(foreign)]
impl<T> Default for Option<T> {
    fn default() -> Self {
        None
    }
}

#[device(foreign)]
impl<T: Default + Copy, const N: usize> Default for [T; N]
where
    Self: ::core::default::Default,
{
    fn default() -> Self {
        [T::default(); N]
    }
}
