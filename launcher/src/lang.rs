//! What generated code names, the kernel language's part of this crate's surface, and how its types are passed.

use falx_core::backend::ir;
pub use falx_lang::__lang::*;
use falx_lang::{Atomic, Const, Local};

pub use crate::pass_by_value;
use crate::{Arg, AsSliceMut, Packer};

/// What the root of `falx` re-exports.
pub mod exports {
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[derive(Arg)]
    /// struct Particles<'a> {
    ///     places: &'a mut [f32],
    ///     speeds: &'a [f32],
    /// }
    ///
    /// #[kernel]
    /// fn advance(item: Item<1>, all: Particles<'_>, step: f32) {
    ///     let [i] = item.id();
    ///     all.places[i] += all.speeds[i] * step;
    /// }
    ///
    /// let mut places = [1.0, 2.0];
    /// advance(ParticlesArg { places: &mut places, speeds: &[10.0, 20.0] }, 0.5).range(2).run()?;
    /// assert_eq!(places, [6.0, 12.0]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Arg;
    pub use falx_lang::*;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[device]
    /// fn square<T: Number>(value: T) -> T {
    ///     value * value
    /// }
    ///
    /// #[kernel]
    /// fn squares(item: Item<1>, data: &mut [u32]) {
    ///     let [i] = item.id();
    ///     data[i] = square(data[i]);
    /// }
    ///
    /// let mut data = [2, 3];
    /// squares(&mut data).range(2).run()?;
    /// assert_eq!(data, [4, square(3)]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::{device, kernel};
}

/// What `falx::prelude` re-exports.
pub mod prelude {
    pub use falx_lang::{
        Atomic, Const, DeviceType, Float, Integer, Item, Local, NdItem, Number, Shaped, device, kernel,
    };
}

impl Sink for Packer<'_> {
    #[inline]
    fn scalar(&mut self, value: ir::Const) {
        if value.ty().bits() > 32 { self.u64(value.bits()) } else { self.u32(value.bits() as u32) }
    }

    #[inline]
    fn constant(&mut self, bits: u64) {
        Packer::constant(self, bits);
    }
}

/// An argument whose type on the host is its type in the kernel.
pub struct Plain<T>(pub T);

// SAFETY: with no reference in it, a value flattens to what lowering declares for its type.
unsafe impl<T: DeviceType> Arg<'_, T> for Plain<T> {
    #[inline]
    fn pack(self, packer: &mut Packer<'_>) {
        const {
            assert!(!T::BORROWS, "a kernel's parameter has to show its `&` or its lifetime; do not hide it in an alias")
        };
        self.0.flatten(packer);
    }

    fn pack_absent(packer: &mut Packer<'_>) {
        T::blank(packer);
    }
}

/// Makes a [`DeviceType`] an [`Arg`] for itself, so that it can travel in a tuple beside a buffer.
#[doc(hidden)]
#[macro_export]
macro_rules! pass_by_value {
    ([$($generics:tt)*] $ty:ty $([$($bounds:tt)*])?) => {
        // SAFETY: it packs as `Plain` does.
        unsafe impl<'__host, $($generics)*> $crate::Arg<'__host, $ty> for $ty $($($bounds)*)? {
            #[inline]
            fn pack(self, packer: &mut $crate::Packer<'__host>) {
                $crate::Arg::pack($crate::__lang::Plain(self), packer);
            }

            fn pack_absent(packer: &mut $crate::Packer<'__host>) {
                <$crate::__lang::Plain<Self> as $crate::Arg<Self>>::pack_absent(packer);
            }
        }
    };
}
pass_by_value!([T: DeviceType] Local<T>);
pass_by_value!([T: DeviceType] Const<T>);
#[cfg(feature = "num-complex")]
pass_by_value!([T: DeviceType] falx_lang::Complex<T>);
pass_by_value!([] i128);
pass_by_value!([] u128);
#[cfg(feature = "half")]
pass_by_value!([] falx_lang::f16);
#[cfg(feature = "half")]
pass_by_value!([] falx_lang::bf16);

// SAFETY: an atomic has the layout of its value, and the buffer is bound as written.
unsafe impl<'a, T: Pod, S: AsSliceMut<T> + ?Sized> Arg<'a, &[Atomic<T>]> for &'a mut S {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        packer.slice_mut(self);
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        packer.absent_slice();
    }
}
