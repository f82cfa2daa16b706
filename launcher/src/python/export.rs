//! Gives a buffer to Python.

use std::sync::Arc;

use falx_memory::MemInfoExt;
use falx_scheduler::threads::Pool;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::capsule::Owned;
use super::exchange::Exchange;
use super::queues::Site;
use super::{Element, gil, libraries};
use crate::cuda::dlpack::{self, DataType, RowMajor};
use crate::queue::{Action, Command};
use crate::{Buffer, Device, Error, ErrorKind, MemInfo, Queue, cuda, process};

/// Makes a row-major tensor of `buffer` that any library's `from_dlpack` takes, with no copy.
///
/// The buffer is on CUDA or the CPU. This waits for the work on it, and reports any failure of that.
/// [`Tensor::like`](super::Tensor::like) gives a library's own type, and with PyTorch does not wait.
pub fn export<'py, T: Element>(py: Python<'py>, buffer: Buffer<T>, shape: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    gil::enter(py)?;
    let layout = RowMajor::of(shape, buffer.len())?;
    let device = buffer.queue().device().clone();
    let site = match device.backend() {
        "cpu" => Site::Cpu,
        "cuda" => Site::Cuda { ordinal: cuda::ordinal(&device)? as i32 },
        _ => {
            let message = format!("Python cannot reach the memory of {device}; use a CUDA device or the CPU");
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        }
    };
    buffer.queue().submit(Command::new(Action::Nothing, [buffer.span().used(true)]))?.wait()?;
    buffer.span().report_failures()?;
    let loan = Loan { memory: buffer.meminfo().clone(), gpu: (site != Site::Cpu).then_some(device) };
    Ok(Bound::new(py, Exported { loan: Arc::new(loan), site, dtype: T::DATA_TYPE, layout })?.into_any())
}

/// A tensor of a library that works on `queue`'s stream.
pub(super) fn on_stream<'py, T: Element>(
    py: Python<'py>,
    mut buffer: Buffer<T>,
    shape: &[usize],
    exchange: &Exchange,
    queue: &Queue,
) -> PyResult<Bound<'py, PyAny>> {
    let managed = dlpack::export_as(T::DATA_TYPE, &mut buffer, shape, queue)?;
    // SAFETY: the tensor is new.
    unsafe { exchange.give(py, managed) }
}

/// A tensor of the library that `model` is from.
pub(super) fn into_library_of<'py, T: Element>(
    model: &Bound<'py, PyAny>,
    buffer: Buffer<T>,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let exported = export(model.py(), buffer, shape)?;
    if model.is_instance_of::<Exported>() { Ok(exported) } else { libraries::from_dlpack(model)?.call1((exported,)) }
}

/// Memory that Python holds.
struct Loan {
    memory: MemInfo,
    gpu: Option<Device>,
}

impl Drop for Loan {
    /// A library lets go of a tensor while its kernels may still be running, on streams that may be gone by then.
    fn drop(&mut self) {
        let Some(gpu) = self.gpu.take() else { return };
        let memory = self.memory.clone();
        if process::check().is_err() {
            return std::mem::forget(memory);
        }
        Pool::Destructors.spawn(move || {
            if cuda::synchronize(&gpu).is_err() {
                std::mem::forget(memory);
            }
        });
    }
}

/// A buffer whose work has ended, as a tensor.
#[pyclass(frozen, module = "falx", name = "Tensor")]
struct Exported {
    loan: Arc<Loan>,
    site: Site,
    dtype: DataType,
    layout: RowMajor,
}

#[pymethods]
impl Exported {
    fn __dlpack_device__(&self) -> (i32, i32) {
        self.site.to_dlpack()
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // There is no work left for it to wait for.
        drop(stream);
        let device = self.site.to_dlpack();
        if copy == Some(true) || dl_device.is_some_and(|wanted| wanted != device) {
            return Err(PyBufferError::new_err("falx makes no copy; take the tensor as it is, and copy that"));
        }
        let managed = self.layout.clone().manage(self.loan.memory.address(), device, self.dtype, self.loan.clone());
        let owned = Owned::Versioned(managed);
        if max_version.is_some_and(|(major, _)| major >= 1) { owned } else { owned.without_version()? }.into_capsule(py)
    }
}
