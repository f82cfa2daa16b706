//! Borrowed parts of a buffer, and the methods that they share with it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use bytemuck::Pod;
use falx_lang::Storable;
use futures::FutureExt;
use futures::future::FusedFuture;

use super::host::HostBytes;
use super::layout::Layout;
use super::sealed::{Arranged, Exclusive, Spanned};
use super::{
    AsElements, AsElementsMut, AsView, AsViewMut, Buffer, ReadGuard, ShapedView, ShapedViewMut, Span, WriteGuard,
    check_lengths, copy, download, strided, upload,
};
use crate::__lang::bytes_of;
use crate::blocking::Blocking;
use crate::{Event, MemInfo, Queue, Result};

/// A part of a [`Buffer`] that can be read: the device's `&[T]`.
pub struct View<'a, T> {
    span: Span<'a>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

/// A part of a [`Buffer`] that can be read and written: the device's `&mut [T]`.
pub struct ViewMut<'a, T> {
    span: Span<'a>,
    len: usize,
    element: PhantomData<fn() -> T>,
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> View<'a, T> {
    pub(crate) fn new(span: Span<'a>, len: usize) -> Self {
        Self { span, len, element: PhantomData }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'a> {
        self.span
    }

    #[track_caller]
    fn part(self, range: impl RangeBounds<usize>) -> Self {
        let range = resolve(range, self.len);
        let bytes = |elements: usize| (elements * size_of::<T>()) as u64;
        Self::new(self.span.part(bytes(range.start), bytes(range.len())), range.len())
    }

    /// The caller must hold the exclusive borrow that this stands for.
    pub(super) fn exclusive(self) -> ViewMut<'a, T> {
        ViewMut { span: self.span, len: self.len, element: PhantomData }
    }
}

/// The indices that `range` means among `len`. Panics as slicing does.
#[track_caller]
pub(super) fn resolve(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    // Asked once, since a program's own range could answer differently after the check.
    let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
    // Rust's own checks and messages, on a slice that needs no memory.
    let count = [(); usize::MAX][..len][bounds].len();
    let start = match bounds.0 {
        Bound::Included(start) => start,
        Bound::Excluded(before) => before + 1,
        Bound::Unbounded => 0,
    };
    start..start + count
}

impl<'a, T> ViewMut<'a, T> {
    pub(super) fn into_view(self) -> View<'a, T> {
        View::new(self.span, self.len)
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_> {
        self.span
    }
}

/// `$life` is how long what is borrowed from `$type` lasts.
macro_rules! readable {
    ($([$($generics:tt)*] $type:ty, $name:literal, $life:lifetime;)*) => {$(
        impl<$($generics)* T: Storable> $type {
            /// How many elements it has.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether it has none.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }

            /// The queue that made the buffer, to which work on it goes by default.
            pub fn queue(&self) -> &$life Queue {
                self.span().home
            }

            /// The allocation that it lies in.
            pub fn meminfo(&self) -> &$life MemInfo {
                self.span().memory
            }

            /// A view of all of it.
            pub fn view(&self) -> View<$life, T> {
                View::new(self.span(), self.len)
            }

            /// A view of some elements.
            ///
            /// # Panics
            /// If the range is out of bounds, as a slice does.
            #[track_caller]
            pub fn slice(&self, range: impl RangeBounds<usize>) -> View<$life, T> {
                self.view().part(range)
            }

            /// Views of the elements before `at`, and of the rest.
            ///
            /// # Panics
            /// If `at` is past the end.
            #[track_caller]
            pub fn split_at(&self, at: usize) -> (View<$life, T>, View<$life, T>) {
                (self.slice(..at), self.slice(at..))
            }

            /// The same bytes as another type. An error unless they are aligned for it, and make a whole number.
            pub fn cast<U: Storable>(&self) -> Result<View<$life, U>> {
                Ok(View::new(self.span(), self.span().len_as::<U>()?))
            }

            /// A view in `D` dimensions, whose last varies fastest. An error unless `shape` has as many elements.
            pub fn shaped<const D: usize>(&self, shape: [usize; D]) -> Result<ShapedView<$life, T, D>> {
                ShapedView::new(self.view(), shape)
            }

            /// Waits for the work that writes it, and copies it to the host.
            ///
            /// If that work failed and its own event has not reported so, the first download gives the failure
            /// instead of what it left behind.
            pub fn to_vec(&self) -> Result<Vec<T>> {
                download::to_vec(self.view())
            }

            /// As [`to_vec`](Self::to_vec), without blocking. Nothing is submitted until the future is polled.
            pub fn download(&self) -> impl FusedFuture<Output = Result<Vec<T>>> + Send + use<$life, T> {
                download::to_vec_async(self.view()).fuse()
            }

            /// As [`to_vec`](Self::to_vec), into memory of the caller's that has the same length.
            pub fn read_into(&self, host: &mut [T]) -> Result<()> {
                check_lengths(self.len, host.len())?;
                download::read(self.span(), HostBytes::of(host))
            }

            /// Reads pinned or mapped memory in place. Waits for the work that writes it, and until the guard is
            /// dropped refuses more that would.
            pub fn host_read(&self) -> Result<ReadGuard<$life, T>>
            where
                T: Pod,
            {
                ReadGuard::new(self.span(), self.len)
            }
        }

        impl<$($generics)* T> Spanned<T> for $type {
            #[inline]
            fn device_span(&self) -> Span<'_> {
                self.span()
            }
        }

        impl<$($generics)* T> Arranged<T> for $type {
            fn layout(&self) -> Layout<'_> {
                Layout::flat(self.span(), size_of::<T>())
            }
        }

        impl<$($generics)* T> AsElements<T> for $type {}

        impl<$($generics)* T> AsView<T> for $type {}

        impl<$($generics)* T> fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (element, device) = (std::any::type_name::<T>(), self.span().home.device());
                write!(f, "{}([{element}; {}] on {device})", $name, self.len)
            }
        }
    )*};
}
readable! {
    [] Buffer<T>, "Buffer", '_;
    ['a,] View<'a, T>, "View", 'a;
    [] ViewMut<'_, T>, "ViewMut", '_;
}

macro_rules! writable {
    ($($type:ty),*) => {$(
        impl<T: Storable> $type {
            /// A writable view of all of it.
            pub fn view_mut(&mut self) -> ViewMut<'_, T> {
                self.view().exclusive()
            }

            /// A writable view of some elements.
            ///
            /// # Panics
            /// If the range is out of bounds, as a slice does.
            #[track_caller]
            pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
                self.slice(range).exclusive()
            }

            /// Writable views of the elements before `at`, and of the rest.
            ///
            /// # Panics
            /// If `at` is past the end.
            #[track_caller]
            pub fn split_at_mut(&mut self, at: usize) -> (ViewMut<'_, T>, ViewMut<'_, T>) {
                (self.slice(..at).exclusive(), self.slice(at..).exclusive())
            }

            /// As [`cast`](Self::cast), but writable.
            pub fn cast_mut<U: Storable>(&mut self) -> Result<ViewMut<'_, U>> {
                self.cast().map(View::exclusive)
            }

            /// As [`shaped`](Self::shaped), but writable.
            pub fn shaped_mut<const D: usize>(&mut self, shape: [usize; D]) -> Result<ShapedViewMut<'_, T, D>> {
                ShapedViewMut::new(self.view_mut(), shape)
            }

            /// Sets every element to `value`.
            pub fn fill(&mut self, value: T) -> Result<Event> {
                copy::fill(self.queue(), self.span(), bytes_of(&[value]))
            }

            /// Sets it to `host`, which has the same length and may be changed as soon as this returns.
            pub fn write(&mut self, host: &[T]) -> Result<Event> {
                check_lengths(host.len(), self.len)?;
                upload::write(Blocking::begin("an upload")?, self.span(), bytes_of(host))
            }

            /// Sets it to `from`, which has the same length and may be on any device. A shaped view is read with
            /// its last axis varying fastest.
            pub fn copy_from(&mut self, from: &impl AsElements<T>) -> Result<Event> {
                strided::copy(self.queue(), from.layout(), self.layout())
            }

            /// Reads and writes pinned or mapped memory in place. Waits for the work that uses it, and until the
            /// guard is dropped refuses more.
            pub fn host_write(&mut self) -> Result<WriteGuard<'_, T>>
            where
                T: Pod,
            {
                WriteGuard::new(self.span(), self.len)
            }
        }

        impl<T> Exclusive for $type {}

        impl<T> AsElementsMut<T> for $type {}

        impl<T> AsViewMut<T> for $type {}
    )*};
}
writable!(Buffer<T>, ViewMut<'_, T>);
