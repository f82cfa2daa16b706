//! A Python tensor as a function's argument.

use std::fmt;
use std::ops::Deref;

use pyo3::prelude::*;

use super::gil::Sweep;
use super::import::{Imported, import};
use super::{Element, export};
use crate::blocking::Blocking;
use crate::queue::{Action, Command};
use crate::{Buffer, Error, ErrorKind, Queue, Result, ShapedView, ShapedViewMut, View, ViewMut};

/// A tensor of `T`s that the function reads: one of PyTorch, CuPy or JAX on CUDA, or any on the CPU, such as NumPy's.
///
/// It may be strided or read-only, and is copied only if it has a negative stride. Work on it follows what its library
/// was asked to do before the call, and what the library does after this is dropped follows that work.
pub struct Tensor<'py, T: Element> {
    object: Bound<'py, PyAny>,
    memory: Imported<T>,
    /// Dropped after the memory, so that a tensor whose work has ended is let go before the call returns.
    _sweep: Sweep<'py>,
}

/// A [`Tensor`] that the function may also write.
pub struct TensorMut<'py, T: Element>(Tensor<'py, T>);

impl<'py, T: Element> FromPyObject<'_, 'py> for Tensor<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Self::take(object.to_owned(), false)
    }
}

impl<'py, T: Element> FromPyObject<'_, 'py> for TensorMut<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Tensor::take(object.to_owned(), true).map(Self)
    }
}

impl<'py, T: Element> Tensor<'py, T> {
    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.memory.shape
    }

    /// How many elements it has.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The queue to which work on it goes by default, and which makes buffers on its device.
    pub fn queue(&self) -> &Queue {
        self.memory.buffer.queue()
    }

    /// Its elements, for a `&[T]`. It is an error unless they are contiguous and in row-major order.
    pub fn view(&self) -> Result<View<'_, T>> {
        self.check_contiguous().map(|()| self.memory.buffer.view())
    }

    /// Its elements with any strides, for a `&Shaped<T, D>`. It is an error unless it has `D` axes.
    pub fn shaped<const D: usize>(&self) -> Result<ShapedView<'_, T, D>> {
        let (shape, strides) = self.axes()?;
        ShapedView::strided(self.memory.buffer.view(), shape, strides)
    }

    /// Makes a row-major tensor of this one's library of `buffer`, with no copy.
    pub fn like<U: Element>(&self, buffer: Buffer<U>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
        match self.memory.shares_stream {
            Some(exchange) if buffer.queue().device() == self.queue().device() => {
                export::on_stream(self.object.py(), buffer, shape, exchange, self.queue())
            }
            _ => export::into_library_of(&self.object, buffer, shape),
        }
    }

    fn take(object: Bound<'py, PyAny>, writes: bool) -> PyResult<Self> {
        Ok(Self { memory: import(&object, writes)?, _sweep: Sweep::new(object.py()), object })
    }

    fn axes<const D: usize>(&self) -> Result<([usize; D], [usize; D])> {
        let Imported { shape, strides, .. } = &self.memory;
        let both = shape[..].try_into().ok().zip(strides[..].try_into().ok());
        both.ok_or_else(|| invalid(format!("the tensor has the shape {shape:?}, but one of {D} dimensions is needed")))
    }

    fn check_contiguous(&self) -> Result<()> {
        let Imported { shape, strides, .. } = &self.memory;
        crate::cuda::dlpack::check_contiguous(shape, strides)
    }

    /// Puts whatever its library does next after falx's work on it. DLPack has no call for that, so unless the two share
    /// a stream it takes a wait.
    fn give_back(&self) -> Result<()> {
        let blocking = Blocking::begin("giving a tensor back")?;
        let used = self.memory.buffer.span().used(true);
        if self.memory.shares_stream.is_some() && used.allocation().is_left_to(self.queue().scheduler()) {
            return Ok(());
        }
        let last = self.queue().submit(Command::new(Action::Nothing, [used]))?;
        let point = last.submission()?.point();
        if self.memory.shares_stream.is_some() { blocking.wait_until_issued(point) } else { blocking.wait(point, None) }
    }
}

impl<T: Element> TensorMut<'_, T> {
    /// As [`view`](Tensor::view), for a `&mut [T]`.
    pub fn view_mut(&mut self) -> Result<ViewMut<'_, T>> {
        self.check_contiguous()?;
        Ok(self.0.memory.buffer.view_mut())
    }

    /// As [`shaped`](Tensor::shaped), for a `&mut Shaped<T, D>`. It is an error if two indices name one element.
    pub fn shaped_mut<const D: usize>(&mut self) -> Result<ShapedViewMut<'_, T, D>> {
        let (shape, strides) = self.axes()?;
        let view = ShapedViewMut::strided(self.0.memory.buffer.view_mut(), shape, strides)?;
        if view.repeats_elements() {
            return Err(invalid(format!(
                "the tensor has shape {shape:?} and strides {strides:?}, which name some elements twice, but the \
                 function writes it; pass a copy"
            )));
        }
        Ok(view)
    }
}

impl<'py, T: Element> Deref for TensorMut<'py, T> {
    type Target = Tensor<'py, T>;

    fn deref(&self) -> &Tensor<'py, T> {
        &self.0
    }
}

impl<T: Element> Drop for Tensor<'_, T> {
    fn drop(&mut self) {
        if let Err(error) = self.give_back() {
            PyErr::from(error).write_unraisable(self.object.py(), None);
        }
    }
}

impl<T: Element> fmt::Debug for Tensor<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Imported { shape, strides, .. } = &self.memory;
        f.debug_struct("Tensor").field("shape", shape).field("strides", strides).finish_non_exhaustive()
    }
}

impl<T: Element> fmt::Debug for TensorMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
