//! Views of a buffer in 1 to 4 dimensions, which a kernel indexes as `a[[i, j]]`.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use falx_lang::{Atomic, Shaped, Storable};

use super::layout::Layout;
use super::sealed::{Arranged, Exclusive};
use super::view::resolve;
use super::{AsElements, AsElementsMut, Span, View, ViewMut, strided};
use crate::__lang::bytes_of;
use crate::launch::Slice;
use crate::{Arg, Error, ErrorKind, Event, Packer, Queue, Result};

/// Elements of a buffer arranged along `D` axes. A kernel takes it as `&Shaped<T, D>`, and each axis is checked.
///
/// Slicing, splitting and transposing change only the view, and copy nothing.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let buffer = queue.upload(&[1, 2, 3, 4, 5, 6])?;
/// let columns = buffer.shaped([2, 3])?.slice(1, 1..).transpose();
/// assert_eq!(columns.to_vec()?, [2, 5, 3, 6]);
/// # Ok::<(), falx::Error>(())
/// ```
pub struct ShapedView<'a, T, const D: usize>(Window<'a, D>, PhantomData<fn() -> T>);

/// As [`ShapedView`], but a kernel can also take it as `&mut Shaped<T, D>` or `&Shaped<Atomic<T>, D>`.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let mut buffer = queue.upload(&[0, 1, 2, 0, 3, 4])?;
/// let (mut halo, inner) = buffer.shaped_mut([2, 3])?.split_at(1, 1);
/// halo.copy_from(&inner.slice(1, 1..))?;
/// assert_eq!(buffer.to_vec()?, [2, 1, 2, 4, 3, 4]);
/// # Ok::<(), falx::Error>(())
/// ```
pub struct ShapedViewMut<'a, T, const D: usize>(Window<'a, D>, PhantomData<fn() -> T>);

/// A shaped view without its type.
#[derive(Clone, Copy)]
pub(super) struct Window<'a, const D: usize> {
    /// From the first element to the end of the last, which is what keeps every checked index in bounds.
    pub span: Span<'a>,
    pub shape: [usize; D],
    /// In elements.
    pub strides: [usize; D],
}

impl<'a, const D: usize> Window<'a, D> {
    /// A window that starts `first` elements into `within`, if it fits there.
    fn new<T>(within: Span<'a>, first: usize, shape: [usize; D], strides: [usize; D]) -> Option<Self> {
        const { assert!(D >= 1 && D <= 4, "a shaped view has 1 to 4 dimensions") };
        if shape.contains(&0) {
            return Some(Self { span: within.part(0, 0), shape, strides });
        }
        let mut steps = shape.iter().zip(strides).map(|(len, stride)| (len - 1).checked_mul(stride));
        let len = steps.try_fold(1, |len: usize, step| len.checked_add(step?))?;
        let size = size_of::<T>() as u64;
        let fits = first.checked_add(len)? as u64 <= within.len / size;
        fits.then(|| Self { span: within.part(first as u64 * size, len as u64 * size), shape, strides })
    }

    pub fn pack<T>(self, packer: &mut Packer<'a>, write: bool) {
        packer.shaped(self.span, size_of::<T>(), write, &self.shape, &self.strides);
    }

    pub fn pack_absent(packer: &mut Packer<'_>) {
        packer.slices.push(Slice::Host(&[]));
        (0..2 * D).for_each(|_| packer.size(0));
    }
}

impl<'a, T: Storable, const D: usize> ShapedView<'a, T, D> {
    /// Arranges `elements` with the last axis varying fastest. It is an error unless `shape` has that many.
    pub fn new(elements: View<'a, T>, shape: [usize; D]) -> Result<Self> {
        let count = |axes: &[usize]| axes.iter().fold(1, |count: usize, &len| count.saturating_mul(len));
        if count(&shape) != elements.len() {
            let message =
                format!("a shape of {shape:?} does not have {} elements; slice the buffer first", elements.len());
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Self::strided(elements, shape, std::array::from_fn(|axis| count(&shape[axis + 1..])))
    }

    /// Arranges `elements` so that a step along each axis skips its stride of them. All must be within `elements`.
    pub fn strided(elements: View<'a, T>, shape: [usize; D], strides: [usize; D]) -> Result<Self> {
        let window = Window::new::<T>(elements.span(), 0, shape, strides).ok_or_else(|| {
            let len = elements.len();
            let message = format!("a shape of {shape:?} with strides {strides:?} reaches past {len} elements");
            Error::new(ErrorKind::InvalidArgument, message)
        })?;
        Ok(Self(window, PhantomData))
    }
}

impl<'a, T: Storable, const D: usize> ShapedViewMut<'a, T, D> {
    /// As [`ShapedView::new`].
    pub fn new(elements: ViewMut<'a, T>, shape: [usize; D]) -> Result<Self> {
        ShapedView::new(elements.into_view(), shape).map(|view| Self(view.0, PhantomData))
    }

    /// As [`ShapedView::strided`].
    pub fn strided(elements: ViewMut<'a, T>, shape: [usize; D], strides: [usize; D]) -> Result<Self> {
        ShapedView::strided(elements.into_view(), shape, strides).map(|view| Self(view.0, PhantomData))
    }

    /// The same view for a shorter time, to slice without giving this one up.
    pub fn reborrow(&mut self) -> ShapedViewMut<'_, T, D> {
        ShapedViewMut(self.0, PhantomData)
    }

    /// A view of the same elements that only reads.
    pub fn view(&self) -> ShapedView<'_, T, D> {
        ShapedView(self.0, PhantomData)
    }

    /// Sets every element to `value`. Those between them in the buffer stay as they are.
    pub fn fill(&mut self, value: T) -> Result<Event> {
        strided::fill(self.queue(), self.layout(), bytes_of(&[value]))
    }

    /// Sets it to `host`, in which the last axis varies fastest. That may be changed as soon as this returns.
    pub fn write(&mut self, host: &[T]) -> Result<Event> {
        strided::write(self.layout(), bytes_of(host))
    }

    /// Sets it to `from`, which may be on any device: a view of the same shape, or a buffer or flat view of as many
    /// elements, in which the last axis varies fastest.
    pub fn copy_from(&mut self, from: &impl AsElements<T>) -> Result<Event> {
        strided::copy(self.queue(), from.layout(), self.layout())
    }

    /// Whether two of its indices name one element.
    #[cfg(feature = "pyo3")]
    pub(crate) fn repeats_elements(&self) -> bool {
        self.layout().repeats_elements()
    }
}

impl<T, const D: usize> Exclusive for ShapedViewMut<'_, T, D> {}

impl<T, const D: usize> AsElementsMut<T> for ShapedViewMut<'_, T, D> {}

macro_rules! shaped_views {
    ($($view:ident),*) => {$(
        impl<T: Storable, const D: usize> $view<'_, T, D> {
            /// The length of each axis.
            pub fn shape(&self) -> [usize; D] {
                self.0.shape
            }

            /// How many elements of the buffer a step along each axis skips.
            pub fn strides(&self) -> [usize; D] {
                self.0.strides
            }

            /// The queue that made the buffer, to which work on it goes by default.
            pub fn queue(&self) -> &Queue {
                self.0.span.home
            }

            /// Only the indices in `range` along `axis`.
            ///
            /// # Panics
            /// If there is no such axis, or the range is out of bounds.
            #[must_use]
            #[track_caller]
            pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Self {
                let Window { span, mut shape, strides } = self.0;
                let range = resolve(range, shape[axis]);
                shape[axis] = range.len();
                let window = Window::new::<T>(span, range.start.wrapping_mul(strides[axis]), shape, strides);
                Self(window.expect("a part fits where the whole did"), PhantomData)
            }

            /// The indices before `at` along `axis`, and the rest. One launch or copy may use both.
            ///
            /// # Panics
            /// If there is no such axis, or `at` is past its end.
            #[must_use]
            #[track_caller]
            pub fn split_at(self, axis: usize, at: usize) -> (Self, Self) {
                (Self(self.0, PhantomData).slice(axis, ..at), self.slice(axis, at..))
            }

            /// Only every `step`th index along `axis`.
            ///
            /// # Panics
            /// If there is no such axis, or `step` is zero.
            #[must_use]
            #[track_caller]
            pub fn step_by(self, axis: usize, step: usize) -> Self {
                let Window { span, mut shape, mut strides } = self.0;
                (shape[axis], strides[axis]) = (shape[axis].div_ceil(step), strides[axis].saturating_mul(step));
                Self(Window::new::<T>(span, 0, shape, strides).expect("a part fits where the whole did"), PhantomData)
            }

            /// The axes in reverse order.
            #[must_use]
            pub fn transpose(self) -> Self {
                self.permute(std::array::from_fn(|axis| D - 1 - axis))
            }

            /// The view whose axis `i` is this one's axis `axes[i]`.
            ///
            /// # Panics
            /// Unless `axes` names each axis once.
            #[must_use]
            #[track_caller]
            pub fn permute(self, axes: [usize; D]) -> Self {
                assert!((0..D).all(|axis| axes.contains(&axis)), "{axes:?} does not name each axis once");
                let (shape, strides) = (axes.map(|axis| self.0.shape[axis]), axes.map(|axis| self.0.strides[axis]));
                Self(Window { shape, strides, ..self.0 }, PhantomData)
            }

            /// Downloads its elements, with its last axis varying fastest.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                let mut host = super::host::zeroed_vec(self.layout().count())?;
                self.read_into(&mut host)?;
                Ok(host)
            }

            /// As [`to_vec`](Self::to_vec), into memory of the caller's that has as many elements.
            pub fn read_into(&self, host: &mut [T]) -> Result<()> {
                strided::read(self.layout(), host)
            }

            /// Downloads it as an array of the same shape.
            #[cfg(feature = "ndarray")]
            pub fn to_ndarray(&self) -> Result<ndarray::Array<T, ndarray::Dim<[usize; D]>>>
            where
                ndarray::Dim<[usize; D]>: ndarray::Dimension,
                [usize; D]: ndarray::IntoDimension<Dim = ndarray::Dim<[usize; D]>>,
            {
                ndarray::Array::from_shape_vec(self.shape(), self.to_vec()?)
                    .map_err(|error| Error::new(ErrorKind::InvalidArgument, format!("ndarray refuses the shape: {error}")))
            }
        }

        impl<T, const D: usize> Arranged<T> for $view<'_, T, D> {
            fn layout(&self) -> Layout<'_> {
                Layout::shaped(self.0.span, size_of::<T>(), &self.0.shape, &self.0.strides)
            }
        }

        impl<T, const D: usize> AsElements<T> for $view<'_, T, D> {}

        impl<T, const D: usize> fmt::Debug for $view<'_, T, D> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let Window { shape, strides, .. } = &self.0;
                f.debug_struct(stringify!($view)).field("shape", shape).field("strides", strides).finish_non_exhaustive()
            }
        }
    )*};
}
shaped_views!(ShapedView, ShapedViewMut);

impl<T, const D: usize> Clone for ShapedView<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const D: usize> Copy for ShapedView<'_, T, D> {}

macro_rules! args {
    ($($host:ty => $parameter:ty, $write:literal;)*) => {$(
        // SAFETY: `Shaped` flattens to its memory, its shape and its strides, and a window's span holds them all.
        // An atomic has the layout of its value.
        unsafe impl<'a, 'v: 'a, T: Storable, const D: usize> Arg<'a, $parameter> for $host {
            fn pack(self, packer: &mut Packer<'a>) {
                self.0.pack::<T>(packer, $write);
            }

            fn pack_absent(packer: &mut Packer<'a>) {
                Window::<D>::pack_absent(packer);
            }
        }
    )*};
}
args! {
    ShapedView<'v, T, D> => &Shaped<T, D>, false;
    &'a ShapedView<'v, T, D> => &Shaped<T, D>, false;
    &'a ShapedViewMut<'v, T, D> => &Shaped<T, D>, false;
    ShapedViewMut<'v, T, D> => &mut Shaped<T, D>, true;
    &'a mut ShapedViewMut<'v, T, D> => &mut Shaped<T, D>, true;
    ShapedViewMut<'v, T, D> => &Shaped<Atomic<T>, D>, true;
    &'a mut ShapedViewMut<'v, T, D> => &Shaped<Atomic<T>, D>, true;
}

#[cfg(feature = "ndarray")]
impl crate::Queue {
    /// Uploads an array of any layout, with its last axis varying fastest. View it with
    /// [`shaped`](crate::Buffer::shaped).
    pub fn upload_ndarray<T: Storable, D: ndarray::Dimension>(
        &self,
        array: &ndarray::ArrayRef<T, D>,
    ) -> Result<crate::Buffer<T>> {
        self.upload(array.as_standard_layout().as_slice().expect("the standard layout is contiguous"))
    }
}

impl<'a, const D: usize> Window<'a, D> {
    /// The same elements, with a new first axis of length 1. `MORE` is `D + 1`.
    fn with_first_axis<const MORE: usize>(self) -> Window<'a, MORE> {
        let after =
            |first, axes: [usize; D]| std::array::from_fn(|axis| if axis == 0 { first } else { axes[axis - 1] });
        Window { span: self.span, shape: after(1, self.shape), strides: after(0, self.strides) }
    }
}

macro_rules! batches_of_one {
    ($($view:ident: $($from:literal => $to:literal),*;)*) => {$($(
        /// A batch of one: the new first axis has length 1.
        impl<'a, T> From<$view<'a, T, $from>> for $view<'a, T, $to> {
            fn from(view: $view<'a, T, $from>) -> Self {
                Self(view.0.with_first_axis(), PhantomData)
            }
        }
    )*)*};
}
batches_of_one! {
    ShapedView: 1 => 2, 2 => 3, 3 => 4;
    ShapedViewMut: 1 => 2, 2 => 3, 3 => 4;
}
