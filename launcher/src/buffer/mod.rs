//! Typed memory: buffers, views of them, and moving data in and out.

mod copy;
mod create;
pub(crate) mod download;
mod footprint;
mod guard;
pub(crate) mod host;
mod layout;
mod shaped;
mod span;
mod staging;
mod strided;
mod upload;
mod view;

use std::marker::PhantomData;

use falx_lang::Storable;
use falx_memory::{MemInfoExt, Readiness};
pub(crate) use footprint::Footprint;
pub use guard::{ReadGuard, WriteGuard};
pub use shaped::{ShapedView, ShapedViewMut};
pub(crate) use span::Span;
pub use view::{View, ViewMut};

use crate::graph::recorder;
use crate::{Error, ErrorKind, MemInfo, Queue, Result};

/// An array of [`Storable`] elements on a device, or in pinned or mapped host memory. A [`Queue`] makes one.
///
/// A kernel takes `&buffer` for a `&[T]` and `&mut buffer` for a `&mut [T]`. The borrow ends when the launch is
/// submitted: from then on falx keeps the memory alive, and orders later work on it, on any queue.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Device::best()?.queue()?;
/// let mut buffer = queue.upload(&[1, 2, 3, 4])?;
/// buffer.slice_mut(2..).fill(0)?;
/// assert_eq!(buffer.to_vec()?, [1, 2, 0, 0]);
/// # Ok::<(), falx::Error>(())
/// ```
pub struct Buffer<T> {
    memory: MemInfo,
    home: Queue,
    len: usize,
    /// What it was allocated with, for `resize`.
    align: u64,
    element: PhantomData<fn() -> T>,
}

impl<T> Buffer<T> {
    #[inline]
    pub(crate) fn span(&self) -> Span<'_> {
        Span::whole(&self.memory, &self.home)
    }
}

impl<T: Storable> Buffer<T> {
    /// A buffer over all of an existing allocation on `queue`'s device. Other buffers may share it.
    pub fn from_meminfo(memory: MemInfo, queue: &Queue) -> Result<Self> {
        if !queue.open_device().pool.holds(&memory) {
            let message = format!("this memory is not on {}; use a queue of its own device", queue.device().describe());
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        let len = Span::whole(&memory, queue).len_as::<T>()?;
        Ok(Self { memory, home: queue.clone(), len, align: align_of::<T>() as u64, element: PhantomData })
    }

    /// Moves it to a new allocation of `len` elements, keeping those that fit and zeroing the rest.
    ///
    /// Work already submitted goes on using the old allocation. If this fails, the buffer is as it was.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        let mut new = self.successor(len)?;
        let kept = len.min(self.len);
        new.slice_mut(..kept).copy_from(&self.slice(..kept))?;
        new.slice_mut(kept..).cast_mut::<u8>()?.fill(0)?;
        self.replace(new);
        Ok(())
    }

    /// As [`resize`](Self::resize), but all the elements are then unspecified.
    pub fn resize_discarding(&mut self, len: usize) -> Result<()> {
        self.successor(len).map(|new| self.replace(new))
    }

    fn successor(&self, len: usize) -> Result<Self> {
        recorder::refuse("a resize")?;
        self.home.new_buffer(len, self.memory.kind(), self.align, Readiness::Issued)
    }

    fn replace(&mut self, new: Self) {
        std::mem::replace(self, new).memory.allocation().set_resized();
    }
}

pub(crate) mod sealed {
    /// Memory of a device, however it is held.
    pub trait Spanned<T> {
        fn device_span(&self) -> super::Span<'_>;
    }

    /// Elements in such memory, however they are arranged.
    pub trait Arranged<T> {
        fn layout(&self) -> super::layout::Layout<'_>;
    }

    /// Either of those, held exclusively.
    pub trait Exclusive {}
}

/// What a copy can read: a [`Buffer`], or a flat or shaped view, of `T`s.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer or a view of `{T}`")]
pub trait AsElements<T>: sealed::Arranged<T> {}

/// What a copy or a fill can write: a [`Buffer`], [`ViewMut`] or [`ShapedViewMut`] of `T`s.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a buffer or a writable view of `{T}`")]
pub trait AsElementsMut<T>: AsElements<T> + sealed::Exclusive {}

/// A [`Buffer`], [`View`] or [`ViewMut`] of `T`s.
pub trait AsView<T>: AsElements<T> + sealed::Spanned<T> {
    /// A view of all of it.
    fn as_view(&self) -> View<'_, T> {
        let span = self.device_span();
        View::new(span, span.len as usize / size_of::<T>())
    }
}

/// A [`Buffer`] or [`ViewMut`] of `T`s.
pub trait AsViewMut<T>: AsView<T> + AsElementsMut<T> {
    /// A writable view of all of it.
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.as_view().exclusive()
    }
}

/// Fails unless the two sides of a copy have the same length.
fn check_lengths(from: usize, to: usize) -> Result<()> {
    if from != to {
        let message = format!("cannot copy {from} elements into {to}; slice one side so that the lengths are equal");
        return Err(Error::new(ErrorKind::InvalidArgument, message));
    }
    Ok(())
}
