//! Packing a launch's arguments: scalars into a parameter block, buffers into bindings, and constants into a key.

use falx_ir::ArrayMap;
use falx_lang::Storable;
use smallvec::SmallVec;

use crate::__lang::bytes_of;
use crate::buffer::host::HostBytes;
use crate::buffer::{Footprint, Span};
use crate::{Buffer, View, ViewMut};

/// A host value that serves as a kernel's parameter of type `P`. It borrows host data for `'a`.
///
/// Scalars serve as themselves; `&` and `&mut` of buffers, views, slices, arrays and `Vec`s serve as slices; and
/// tuples, arrays and `Option`s of arguments are arguments. `#[derive(Arg)]` does the same for a struct.
///
/// ```
/// # use falx::{Packer, prelude::*};
/// struct Percent(f32);
///
/// // SAFETY: it packs as an `f32` does.
/// unsafe impl Arg<'_, f32> for Percent {
///     fn pack(self, packer: &mut Packer<'_>) {
///         (self.0 / 100.0).pack(packer);
///     }
///
///     fn pack_absent(packer: &mut Packer<'_>) {
///         f32::pack_absent(packer);
///     }
/// }
///
/// #[kernel(type = Scale)]
/// fn scale(_item: Item<1>, by: f32, value: &mut [f32]) {
///     value[0] *= by;
/// }
///
/// let mut value = [8.0];
/// Launch::new(Scale, (Percent(25.0), &mut value)).range(1).run()?;
/// assert_eq!(value, [2.0]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Safety
///
/// Both methods pack exactly the scalars, slices and constants that `P` flattens to, depth first. The simplest way
/// is to call those of another type that serves as `P`.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be passed to a kernel as `{P}`")]
pub unsafe trait Arg<'a, P> {
    /// Packs this value.
    fn pack(self, packer: &mut Packer<'a>);

    /// Packs placeholders of the same layout, which stand in an `Option` that is `None`.
    fn pack_absent(packer: &mut Packer<'a>);
}

/// Gathers the arguments of one launch. A scalar is packed through its own [`Arg::pack`].
pub struct Packer<'a> {
    pub(crate) scalars: Scalars,
    pub(crate) slices: SmallVec<[Slice<'a>; 4]>,
    pub(crate) constants: Constants,
    /// The lengths and strides.
    pub(super) sizes: Words,
    /// Bit `n` says that word `n` of the scalars is a stride of 1.
    pub(super) unit_strides: u64,
    /// Bit `n` says that slice `n` is a shaped view with a [regular](ArrayMap::is_regular) layout.
    pub(super) regular_layouts: u64,
    /// The `usize`s that are arguments themselves.
    pub(super) counts: Words,
    pub(super) shaped: SmallVec<[ShapedSlice; 4]>,
    /// The word of the scalars from which on they hold the start of the range, if that has ever been other than zero.
    pub(super) start: Option<u32>,
}

/// Where a shaped view lies among the arguments.
pub(super) struct ShapedSlice {
    slice: u32,
    /// The word of the scalars at which its shape starts. Its strides follow.
    word: u32,
    dimensions: u8,
}

/// Some 64-bit words of the scalars.
#[derive(Clone, Copy, Default)]
pub(super) struct Words {
    /// Bit `n` says that word `n` is one.
    positions: u64,
    /// All of them, combined bit by bit.
    bits: u64,
}

impl Words {
    #[inline]
    fn insert(&mut self, position: usize, word: u64) {
        self.positions |= 1u64.unbounded_shl(position as u32);
        self.bits |= word;
    }

    /// Their positions, provided that all are below 2^31.
    #[inline]
    fn if_small(&self) -> u64 {
        if self.bits < 1 << 31 { self.positions } else { 0 }
    }
}

pub(crate) type Constants = SmallVec<[u64; 2]>;

/// Lengths and strides, each with its offset among the scalars.
pub(super) type Sizes = SmallVec<[(u32, u64); 4]>;

/// The memory behind one slice. Public only so that sealed traits can name it.
pub enum Slice<'a> {
    Device { span: Span<'a>, write: bool },
    Host(&'a [u8]),
    HostMut(HostBytes<'a>),
}

impl Slice<'_> {
    #[inline]
    fn bytes(&self) -> u64 {
        match self {
            Self::Device { span, .. } => span.len,
            Self::Host(bytes) => bytes.len() as u64,
            Self::HostMut(bytes) => bytes.len() as u64,
        }
    }
}

/// A parameter block: fields at their natural alignment, in storage that is aligned for all of them.
#[derive(Clone, Default)]
pub(crate) struct Scalars {
    words: SmallVec<[u64; 16]>,
    len: usize,
}

impl Scalars {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    /// Pads it with zeros to `len` bytes, and gives them all.
    #[inline]
    pub fn grow(&mut self, len: usize) -> &mut [u8] {
        (self.words.len()..len.div_ceil(8)).for_each(|_| self.words.push(0));
        self.len = len;
        &mut bytemuck::cast_slice_mut(&mut self.words)[..len]
    }

    #[inline]
    fn push<const N: usize>(&mut self, field: [u8; N]) {
        let start = self.len.next_multiple_of(N);
        if start.is_multiple_of(8) {
            self.words.push(0);
        }
        self.len = start + N;
        bytemuck::cast_slice_mut(&mut self.words)[start..start + N].copy_from_slice(&field);
    }
}

impl<'a> Packer<'a> {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            scalars: Scalars::default(),
            slices: SmallVec::new(),
            constants: Constants::new(),
            sizes: Words::default(),
            unit_strides: 0,
            regular_layouts: 0,
            counts: Words::default(),
            shaped: SmallVec::new(),
            start: None,
        }
    }

    /// A scalar of 32 bits, or a narrower one that has been widened.
    #[inline]
    pub(crate) fn u32(&mut self, bits: u32) {
        self.scalars.push(bits.to_ne_bytes());
    }

    /// A scalar of 64 bits.
    #[inline]
    pub(crate) fn u64(&mut self, bits: u64) {
        self.scalars.push(bits.to_ne_bytes());
    }

    /// A length or a stride.
    #[inline]
    pub(crate) fn size(&mut self, size: u64) {
        self.sizes.insert(self.scalars.words.len(), size);
        self.u64(size);
    }

    /// The id of the range's first item on axes x, y and z. It follows all of the kernel's own arguments.
    #[inline]
    pub(super) fn set_start(&mut self, start: [u64; 3]) {
        if let Some(at) = self.start {
            self.scalars.words[at as usize..].copy_from_slice(&start);
            self.sizes.bits |= start[0] | start[1] | start[2];
        } else if start != [0; 3] {
            self.start = Some(self.scalars.words.len() as u32);
            start.into_iter().for_each(|first| self.size(first));
        }
    }

    /// That id, if the scalars hold one.
    #[inline]
    pub(super) fn start(&self) -> Option<&[u64; 3]> {
        self.scalars.words[self.start? as usize..].first_chunk()
    }

    /// A `usize`.
    #[inline]
    pub(crate) fn count(&mut self, count: u64) {
        self.counts.insert(self.scalars.words.len(), count);
        self.u64(count);
    }

    /// Words of the scalars that are below 2^31, as bits. Each kind is in or out as a whole, so that launches fall
    /// into few classes.
    #[inline]
    pub(super) fn small_words(&self) -> u64 {
        self.sizes.if_small() | self.counts.if_small()
    }

    /// Whether every slice has less than 4 GiB.
    #[inline]
    pub(super) fn has_small_slices(&self) -> bool {
        self.slices.iter().all(|slice| slice.bytes() < 1 << 32)
    }

    /// The slices that a copy engine can describe, as bits.
    pub(super) fn regular_views(&self) -> u64 {
        let is_aligned = |slice: &Slice<'_>| match slice {
            Slice::Device { span, .. } => span.address().is_multiple_of(ArrayMap::PIECE.into()),
            Slice::Host(_) | Slice::HostMut(_) => false,
        };
        let aligned = (0..u64::BITS).zip(&self.slices).map(|(at, slice)| u64::from(is_aligned(slice)) << at);
        self.regular_layouts & aligned.sum::<u64>()
    }

    pub(super) fn sizes(&self) -> Sizes {
        self.words_at(self.sizes.positions)
    }

    /// The words of the scalars whose bits are set in `positions`.
    pub(super) fn words_at(&self, positions: u64) -> Sizes {
        let words = (0..u64::BITS).zip(&self.scalars.words);
        words.filter(|(at, _)| positions >> at & 1 == 1).map(|(at, &size)| (8 * at, size)).collect()
    }

    /// A shaped view of elements of `size` bytes, whose span runs from its first element to the end of its last.
    #[inline]
    pub(crate) fn shaped(&mut self, span: Span<'a>, size: usize, write: bool, shape: &[usize], strides: &[usize]) {
        let is_regular = ArrayMap::is_regular(size, shape, strides, write);
        self.regular_layouts |= u64::from(is_regular).unbounded_shl(self.slices.len() as u32);
        // The others leave no gaps, and most launches have only those.
        let mut axes = shape.iter().zip(strides).rev();
        if axes
            .try_fold(1, |inner: usize, (&len, &stride)| inner.checked_mul(len).filter(|_| stride == inner))
            .is_none()
        {
            let word = self.scalars.words.len() as u32;
            self.shaped.push(ShapedSlice { slice: self.slices.len() as u32, word, dimensions: shape.len() as u8 });
        }
        self.slices.push(Slice::Device { span, write });
        shape.iter().for_each(|&len| self.size(len as u64));
        for &stride in strides {
            self.unit_strides |= u64::from(stride == 1).unbounded_shl(self.scalars.words.len() as u32);
            self.size(stride as u64);
        }
    }

    /// Whether a written argument shares a byte with another. Shaped views may lie in each other's gaps.
    #[cold]
    pub(super) fn has_aliased_writes(&self) -> bool {
        let device_slices = self.slices.iter().enumerate().filter_map(|(at, slice)| match *slice {
            Slice::Device { span, write } => Some((at, span, write)),
            Slice::Host(_) | Slice::HostMut(_) => None,
        });
        device_slices.clone().any(|(at, span, write)| {
            device_slices.clone().take_while(|&(earlier, ..)| earlier < at).any(|(earlier, other, written)| {
                (write || written)
                    && span.overlaps(other)
                    && self.footprint(at, span).meets(&self.footprint(earlier, other))
            })
        })
    }

    fn footprint(&self, slice: usize, span: Span<'_>) -> Footprint {
        let shaped = self.shaped.iter().find(|shaped| shaped.slice as usize == slice);
        let fields = shaped.map_or(&[][..], |it| &self.scalars.words[it.word as usize..][..2 * it.dimensions as usize]);
        let (shape, strides) = fields.split_at(fields.len() / 2);
        Footprint::new(span.address(), span.len, shape.iter().copied().zip(strides.iter().copied()))
    }

    /// A value that the kernel is compiled for.
    #[inline]
    pub fn constant(&mut self, value: u64) {
        self.constants.push(value);
    }

    /// A slice that the kernel reads: its memory, and its length.
    #[inline]
    pub fn slice<T: Storable>(&mut self, elements: &'a (impl AsSlice<T> + ?Sized)) {
        self.slice_of::<T>(elements.slice_memory());
    }

    /// A slice that the kernel may write.
    #[inline]
    pub fn slice_mut<T: Storable>(&mut self, elements: &'a mut (impl AsSliceMut<T> + ?Sized)) {
        self.slice_of::<T>(elements.slice_memory_mut());
    }

    /// A slice of `len` elements of any type.
    #[inline]
    pub(super) fn span(&mut self, span: Span<'a>, len: usize, write: bool) {
        self.slices.push(Slice::Device { span, write });
        self.size(len as u64);
    }

    /// An empty slice, for [`Arg::pack_absent`].
    pub fn absent_slice(&mut self) {
        self.slice_of::<u8>(Slice::Host(&[]));
    }

    #[inline(always)]
    fn slice_of<T>(&mut self, slice: Slice<'a>) {
        const { assert!(size_of::<T>() > 0, "a slice's elements cannot have a size of zero") };
        let bytes = slice.bytes();
        self.slices.push(slice);
        self.size(bytes / size_of::<T>() as u64);
    }
}

/// What a kernel can take as `&[T]`: a [`Buffer`], [`View`] or [`ViewMut`], or a host slice, array or `Vec`, which
/// is copied to the device.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer, view, slice, array or `Vec` of `{T}`")]
pub trait AsSlice<T>: sealed::Read<T> {}

/// What a kernel can take as `&mut [T]`: a [`Buffer`] or [`ViewMut`], or a host slice, array or `Vec`, which is
/// copied to the device and back.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a writable buffer, view, slice, array or `Vec` of `{T}`")]
pub trait AsSliceMut<T>: AsSlice<T> + sealed::Write<T> {}

/// The bounds are on the methods, so that an element which no buffer holds is an error at the kernel, and not at each call.
mod sealed {
    pub trait Read<T> {
        fn slice_memory(&self) -> super::Slice<'_>
        where
            T: super::Storable;
    }

    pub trait Write<T> {
        fn slice_memory_mut(&mut self) -> super::Slice<'_>
        where
            T: super::Storable;
    }
}

macro_rules! slices {
    ($([$($generics:tt)*] $type:ty, |$this:ident| $read:expr $(, $write:expr)?;)*) => {$(
        impl<T, $($generics)*> AsSlice<T> for $type {}

        impl<T, $($generics)*> sealed::Read<T> for $type {
            #[inline]
            fn slice_memory(&self) -> Slice<'_> where T: Storable {
                let $this = self;
                $read
            }
        }

        slices!(@write [$($generics)*] $type, $this $(, $write)?);
    )*};
    (@write $generics:tt $type:ty, $this:ident) => {};
    (@write [$($generics:tt)*] $type:ty, $this:ident, $write:expr) => {
        impl<T, $($generics)*> AsSliceMut<T> for $type {}

        impl<T, $($generics)*> sealed::Write<T> for $type {
            #[inline]
            fn slice_memory_mut(&mut self) -> Slice<'_> where T: Storable {
                let $this = self;
                $write
            }
        }
    };
}
slices! {
    [] Buffer<T>, |it| Slice::Device { span: it.span(), write: false }, Slice::Device { span: it.span(), write: true };
    [] ViewMut<'_, T>, |it| Slice::Device { span: it.span(), write: false }, Slice::Device { span: it.span(), write: true };
    [] View<'_, T>, |it| Slice::Device { span: it.span(), write: false };
    [] [T], |it| Slice::Host(bytes_of(it)), Slice::HostMut(HostBytes::of(it));
    [const N: usize] [T; N], |it| it[..].slice_memory(), it[..].slice_memory_mut();
    [] Vec<T>, |it| it[..].slice_memory(), it[..].slice_memory_mut();
    [S: AsSlice<T> + ?Sized] &S, |it| S::slice_memory(it);
    [S: AsSliceMut<T> + ?Sized] &mut S, |it| S::slice_memory(it), S::slice_memory_mut(it);
    [S: AsSlice<T> + ?Sized] std::sync::Arc<S>, |it| S::slice_memory(it);
    [] Box<[T]>, |it| it[..].slice_memory(), it[..].slice_memory_mut();
}

// SAFETY: a slice flattens to what `Packer::slice` packs.
unsafe impl<'a, T: Storable, S: AsSlice<T> + ?Sized> Arg<'a, &[T]> for &'a S {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        packer.slice(self);
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        packer.absent_slice();
    }
}

// SAFETY: as above.
unsafe impl<'a, T: Storable, S: AsSliceMut<T> + ?Sized> Arg<'a, &mut [T]> for &'a mut S {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        packer.slice_mut(self);
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        packer.absent_slice();
    }
}

macro_rules! scalars {
    ($($field:ident: $($type:ty),+ => |$value:ident| $bits:expr;)*) => {$($(
        // SAFETY: a scalar is one field, of 32 bits or 64.
        unsafe impl Arg<'_, $type> for $type {
            #[inline]
            fn pack(self, packer: &mut Packer<'_>) {
                let $value = self;
                packer.$field($bits);
            }

            fn pack_absent(packer: &mut Packer<'_>) {
                packer.$field(0);
            }
        }
    )+)*};
}
scalars! {
    u32: bool, u8, u16, u32, i8, i16, i32 => |value| value as u32;
    u64: u64, i64, isize => |value| value as u64;
    count: usize => |value| value as u64;
    u32: f32 => |value| value.to_bits();
    u64: f64 => |value| value.to_bits();
}

// SAFETY: an `Option` flattens to a tag and then its payload, whether or not there is one.
unsafe impl<'a, P, A: Arg<'a, P>> Arg<'a, Option<P>> for Option<A> {
    fn pack(self, packer: &mut Packer<'a>) {
        packer.u32(self.is_some().into());
        match self {
            Some(payload) => payload.pack(packer),
            None => A::pack_absent(packer),
        }
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        Self::pack(None, packer);
    }
}

// SAFETY: an array flattens to its elements in order.
unsafe impl<'a, P, A: Arg<'a, P>, const N: usize> Arg<'a, [P; N]> for [A; N] {
    #[inline]
    fn pack(self, packer: &mut Packer<'a>) {
        self.into_iter().for_each(|element| element.pack(packer));
    }

    fn pack_absent(packer: &mut Packer<'a>) {
        (0..N).for_each(|_| A::pack_absent(packer));
    }
}

macro_rules! tuples {
    () => {
        // SAFETY: it flattens to nothing.
        unsafe impl Arg<'_, ()> for () {
            fn pack(self, _: &mut Packer<'_>) {}

            fn pack_absent(_: &mut Packer<'_>) {}
        }
    };
    ($a:ident $p:ident $($A:ident $P:ident)*) => {
        // SAFETY: a tuple flattens to its fields in order.
        unsafe impl<'a, $p, $a: Arg<'a, $p>, $($P, $A: Arg<'a, $P>),*> Arg<'a, ($p, $($P,)*)> for ($a, $($A,)*) {
            #[inline]
            #[expect(non_snake_case, reason = "each field is named after its type")]
            fn pack(self, packer: &mut Packer<'a>) {
                let ($a, $($A,)*) = self;
                $a.pack(packer);
                $($A.pack(packer);)*
            }

            fn pack_absent(packer: &mut Packer<'a>) {
                $a::pack_absent(packer);
                $($A::pack_absent(packer);)*
            }
        }

        tuples!($($A $P)*);
    };
}
tuples!(A0 P0 A1 P1 A2 P2 A3 P3 A4 P4 A5 P5 A6 P6 A7 P7 A8 P8 A9 P9 A10 P10 A11 P11 A12 P12 A13 P13 A14 P14 A15 P15);
