//! The kinds of kernel parameter that Rust has no type for.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use falx_macros::device;

use super::{disguise, only_in_kernels};
use crate::DeviceType;
use crate::lower::{Flow, Lowering, Value};
use crate::types::{Adt, Composite, Kind, Sink, Variant, adts, device_type};

/// A slice in local memory, whose length is chosen at launch. Each group has its own, at first unspecified.
///
/// The host passes `Local::new(len)`, and the kernel uses it as a `&mut [T]`. The kernel is compiled once for each length.
pub struct Local<T> {
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Local<T> {
    /// Asks for `len` elements in each group.
    pub const fn new(len: usize) -> Self {
        Self { len, element: PhantomData }
    }
}

impl<T> fmt::Debug for Local<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local").field("len", &self.len).finish()
    }
}

/// Only a kernel has the elements. On the host this panics.
impl<T> Deref for Local<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        only_in_kernels()
    }
}

impl<T> DerefMut for Local<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        only_in_kernels()
    }
}

device_type! {
    [T: DeviceType] Local<T>, borrows: false, Kind::Local(T::describe()),
    |local, sink| sink.constant(local.len as u64), blank: sink.constant(0),
}

/// An argument that is fixed when the kernel is compiled, which then happens once for each value.
///
/// The compiler folds it as it does a `const`, and `#[unroll]` can unroll a loop up to it. The host passes
/// `Const(3)`; the kernel's parameter reads well as `Const(radius): Const<usize>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Const<T>(pub T);

/// Turns every scalar into a constant.
struct AsConstants<'a>(&'a mut dyn Sink);

impl Sink for AsConstants<'_> {
    fn scalar(&mut self, value: falx_ir::Const) {
        self.0.constant(value.bits());
    }

    fn constant(&mut self, bits: u64) {
        self.0.constant(bits);
    }
}

device_type! {
    [T: DeviceType] Const<T>, borrows: T::BORROWS, Kind::Const(T::describe()),
    |Const(value), sink| value.flatten(&mut AsConstants(sink)), blank: T::blank(&mut AsConstants(sink)),
}

/// The elements of a buffer as an array of `D` dimensions, with any strides. A kernel takes it as `&Shaped<T, D>` or
/// `&mut Shaped<T, D>`, and indexes it as `a[[i, j]]`, which checks each axis. It takes a writable view of `T`s
/// as `&Shaped<Atomic<T>, D>` too.
#[derive(Debug)]
pub struct Shaped<T, const D: usize> {
    elements: PhantomData<[T]>,
    shape: [usize; D],
    strides: [usize; D],
}

#[device]
impl<T, const D: usize> Shaped<T, D> {
    /// The length of each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// For each axis, how many elements of the buffer apart its neighbours are.
    pub fn strides(&self) -> [usize; D] {
        self.strides
    }
}

fn drop_first_axis(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let view = cx.referent(&args[0])?;
    let index = cx.scalar(&args[1])?;
    cx.drop_first_axis(&view, index).map(Value::reference)
}

fn as_slice(cx: &mut Lowering, args: &[Value]) -> Flow<Value> {
    let view = cx.referent(&args[0])?;
    cx.shaped_as_slice(&view).map(Value::reference)
}

macro_rules! parts {
    ($($dimensions:literal => $fewer:literal),*) => {$(
        #[device]
        impl<T> Shaped<T, $dimensions> {
            /// The part at `index` along the first axis, which it drops: `a.at(i)[[j]]` is `a[[i, j]]`.
            ///
            /// # Panics
            /// If `index` is out of bounds.
            pub fn at(&self, index: usize) -> &Shaped<T, $fewer> {
                native!(drop_first_axis, self, index)
            }

            /// As [`at`](Self::at), but writable.
            pub fn at_mut(&mut self, index: usize) -> &mut Shaped<T, $fewer> {
                native!(drop_first_axis, self, index)
            }
        }
    )*};
}
parts!(2 => 1, 3 => 2, 4 => 3);

#[device]
impl<T> Shaped<T, 2> {
    /// The row at `index`, as a slice.
    ///
    /// # Panics
    /// If `index` is out of bounds, or the elements of a row are not neighbours in the buffer.
    pub fn row(&self, index: usize) -> &[T] {
        self.at(index).as_slice()
    }

    /// As [`row`](Self::row), but writable.
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        disguise(self.row(index))
    }
}

#[device]
impl<T> Shaped<T, 1> {
    /// Its elements as a slice.
    ///
    /// # Panics
    /// If they are not neighbours in the buffer.
    pub fn as_slice(&self) -> &[T] {
        let stride = self.strides[0];
        assert!(
            (stride == 1) | (self.shape[0] <= 1),
            "elements that are {stride} apart are not a slice; index them, or copy them to a buffer of their own"
        );
        native!(as_slice, self)
    }

    /// As [`as_slice`](Self::as_slice), but writable.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        disguise(self.as_slice())
    }
}

impl<T, const D: usize> Index<[usize; D]> for Shaped<T, D> {
    type Output = T;

    fn index(&self, _: [usize; D]) -> &T {
        only_in_kernels()
    }
}

impl<T, const D: usize> IndexMut<[usize; D]> for Shaped<T, D> {
    fn index_mut(&mut self, _: [usize; D]) -> &mut T {
        only_in_kernels()
    }
}

// No host has one of these to flatten: a view packs itself.
device_type! {
    [T: DeviceType, const D: usize] &Shaped<T, D>, borrows: true,
    Kind::Shaped { mutable: false, element: T::describe(), dimensions: D }, |_, _sink| (), blank: (),
}
device_type! {
    [T: DeviceType, const D: usize] &mut Shaped<T, D>, borrows: true,
    Kind::Shaped { mutable: true, element: T::describe(), dimensions: D }, |_, _sink| (), blank: (),
}

adts! {
    CONST: [T] Const<T> = newtype Const { Const(0) }
    SHAPED: [T, const D: usize] Shaped<T, D> = struct Shaped { Shaped(elements shape strides) }
}
