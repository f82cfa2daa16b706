//! What generated code names, the kernel language's part of this crate's surface, and how its types are passed.

use falx_core::backend::ir;
pub use falx_lang::__lang::*;
use falx_lang::{Atomic, Const, Local};

pub use crate::closure::{Borrowing, Capture, Function, Lend, Lent, capture, launch};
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
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn histogram(item: Item<1>, values: &[u32], counts: &[Atomic<u32>]) {
    ///     let [i] = item.id();
    ///     counts[values[i] as usize].fetch_add(1);
    /// }
    ///
    /// let mut counts = [0; 3];
    /// histogram(&[2, 0, 2, 2], &mut counts).range(4).run()?;
    /// assert_eq!(counts, [1, 0, 3]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Atomic;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn sums(item: Item<1>, Const(width): Const<usize>, values: &[u32], out: &mut [u32]) {
    ///     let [i] = item.id();
    ///     #[unroll]
    ///     for offset in 0..width {
    ///         out[i] += values[i + offset];
    ///     }
    /// }
    ///
    /// let mut out = [0; 2];
    /// sums(Const(3), &[1, 2, 3, 4], &mut out).range(2).run()?;
    /// assert_eq!(out, [6, 9]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Const;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn times_table(item: Item<2>, out: &mut [usize]) {
    ///     let [row, column] = item.id();
    ///     out[item.linear_id()] = (row + 1) * (column + 1);
    /// }
    ///
    /// let mut out = [0; 6];
    /// times_table(&mut out).range([2, 3]).run()?;
    /// assert_eq!(out, [1, 2, 3, 2, 4, 6]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Item;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn rotate_groups(item: NdItem<1>, mut tile: Local<u32>, data: &mut [u32]) {
    ///     let ([i], [in_group]) = (item.id(), item.local_id());
    ///     tile[in_group] = data[i];
    ///     item.barrier();
    ///     data[i] = tile[(in_group + 1) % tile.len()];
    /// }
    ///
    /// let mut data = [1, 2, 3, 4, 5, 6];
    /// rotate_groups(Local::new(3), &mut data).range(NdRange::new([6], [3])).run()?;
    /// assert_eq!(data, [2, 3, 1, 5, 6, 4]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Local;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn reverse_groups(item: NdItem<1>, data: &mut [u32]) {
    ///     let ([i], [in_group], tile) = (item.id(), item.local_id(), item.local::<[u32; 3]>());
    ///     tile[in_group] = data[i];
    ///     item.barrier();
    ///     data[i] = tile[2 - in_group];
    /// }
    ///
    /// let mut data = [1, 2, 3, 4, 5, 6];
    /// reverse_groups(&mut data).range(NdRange::new([6], [3])).run()?;
    /// assert_eq!(data, [3, 2, 1, 6, 5, 4]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::NdItem;
    /// ```
    /// use falx::Operator;
    /// use falx::prelude::*;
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
    /// let values = [4u32, 0, 9, 0];
    /// assert_eq!(launch!(|item: Item<1>, &values| values[item.linear_id()]).range(4).reduce(Latest).run()?, 9);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Operator;
    /// ```
    /// use falx::prelude::*;
    ///
    /// #[kernel]
    /// fn transpose(item: Item<2>, from: &Shaped<u32, 2>, to: &mut Shaped<u32, 2>) {
    ///     let [row, column] = item.id();
    ///     to[[column, row]] = from[[row, column]];
    /// }
    ///
    /// let queue = Device::best()?.queue()?;
    /// let (from, mut to) = (queue.upload(&[1, 2, 3, 4, 5, 6])?, queue.zeros(6)?);
    /// transpose(from.shaped([2, 3])?, to.shaped_mut([3, 2])?).range([2, 3]).run()?;
    /// assert_eq!(to.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::Shaped;
    /// ```
    /// use falx::prelude::*;
    ///
    /// let (a, x, mut y) = (2.0f32, [1.0f32, 2.0], [10.0f32, 20.0]);
    /// launch!(|item: Item<1>, a, &x, &mut y| y[item.linear_id()] += a * x[item.linear_id()]).range(2).run()?;
    /// assert_eq!(y, [12.0, 24.0]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    #[doc(inline)]
    pub use falx_lang::launch;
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
        Atomic, Const, DeviceType, Float, Integer, Item, Local, NdItem, Number, Shaped, device, kernel, launch,
    };
}

impl Sink for Packer<'_> {
    #[inline]
    fn scalar(&mut self, value: ir::Const) {
        if value.ty().bits() > 32 { self.u64(value.bits()) } else { self.u32(value.bits() as u32) }
    }

    #[inline]
    fn count(&mut self, value: ir::Const) {
        Packer::count(self, value.bits());
    }

    #[inline]
    fn constant(&mut self, bits: u64) {
        Packer::constant(self, bits);
    }
}

/// An argument whose type on the host is its type in the kernel.
#[derive(Clone, Copy)]
pub struct Plain<T>(pub T);

// SAFETY: with no reference in it, a value flattens to what lowering declares for its type.
unsafe impl<T: DeviceType> Arg<'_, T> for Plain<T> {
    #[inline]
    fn pack(self, packer: &mut Packer<'_>) {
        self.0.flatten_argument(packer);
    }

    fn pack_absent(packer: &mut Packer<'_>) {
        T::blank(packer);
    }
}

/// A [`Plain`] that needs no bound, so that a kernel's parameter of the wrong type is one error.
pub struct Flattened<T, F>(T, F);

impl<T, F: FnOnce(&T, &mut Packer<'_>)> Flattened<T, F> {
    /// The argument for `value`.
    ///
    /// # Safety
    ///
    /// `flatten` must only call `DeviceType::flatten_argument`.
    #[inline(always)]
    pub unsafe fn new(value: T, flatten: F) -> Self {
        Self(value, flatten)
    }
}

// SAFETY: it packs as `Plain` does.
unsafe impl<'a, T, F: FnOnce(&T, &mut Packer<'_>)> Arg<'a, T> for Flattened<T, F> {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        self.1(&self.0, packer);
    }

    fn pack_absent(_: &mut Packer<'a>) {
        unreachable!("it is a whole parameter, and never inside an `Option`")
    }
}

/// Makes a [`DeviceType`] an [`Arg`] for itself, so that it can travel in a tuple beside a buffer.
#[doc(hidden)]
#[macro_export]
macro_rules! pass_by_value {
    ([$($generics:tt)*] $ty:ty $([$($bounds:tt)*])?) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $crate::__lang::Capture<$ty> for $ty $($($bounds)*)? {}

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
pass_by_value!([] falx_lang::Sum);
pass_by_value!([] falx_lang::Min);
pass_by_value!([] falx_lang::Max);
pass_by_value!([] i128);
pass_by_value!([] u128);
pass_by_value!([T: DeviceType] std::num::Wrapping<T>);
pass_by_value!([T: DeviceType] std::num::Saturating<T>);
#[cfg(feature = "glam")]
macro_rules! glam_by_value {
    ($($ty:ident)*) => {$(pass_by_value!([] falx_lang::glam::$ty);)*};
}
#[cfg(feature = "glam")]
glam_by_value! {
    Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 BVec2 BVec3 BVec4 BVec3A BVec4A
    Mat2 Mat3 Mat3A Mat4 DMat2 DMat3 DMat4 Quat DQuat
}
#[cfg(feature = "half")]
pass_by_value!([] falx_lang::f16);
#[cfg(feature = "half")]
pass_by_value!([] falx_lang::bf16);

// SAFETY: an atomic has the layout of its value, and the buffer is bound as written.
unsafe impl<'a, T: Storable, S: AsSliceMut<T> + ?Sized> Arg<'a, &[Atomic<T>]> for &'a mut S {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        packer.slice_mut(self);
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        packer.absent_slice();
    }
}
