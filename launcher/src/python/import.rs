//! Takes a tensor from Python, and puts the work that has been asked of it before falx's.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::capsule::Owned;
use super::exchange::Exchange;
use super::queues::Site;
use super::{Element, gil};
use crate::cuda::dlpack::{self, data_type};
use crate::{Buffer, Queue, cuda};

/// A tensor's memory, from its first element to its last, and how its elements lie there.
pub(super) struct Imported<T> {
    pub buffer: Buffer<T>,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// Its library's exchange, if the buffer's queue is over that library's own stream.
    pub shares_stream: Option<&'static Exchange>,
}

pub(super) fn import<T: Element>(object: &Bound<'_, PyAny>, writes: bool) -> PyResult<Imported<T>> {
    gil::enter(object.py())?;
    refuse_lazy_views(object)?;
    let (owned, queue, shares_stream) = match Exchange::of(object)? {
        Some(exchange) => by_exchange(object, exchange)?,
        None => by_capsule(object)?,
    };
    // The failure of work that an earlier call left running has nowhere else to go.
    queue.scheduler().report()?;

    let (tensor, is_read_only) = owned.describe()?;
    if tensor.dtype != data_type::<T>() {
        let message = format!("the tensor holds {}, but {} is needed; convert it", tensor.dtype, data_type::<T>());
        return Err(PyTypeError::new_err(message));
    }
    if writes && (is_read_only || library(&object.get_type())?.starts_with("jax")) {
        return Err(PyValueError::new_err("the tensor is read-only, but the function writes it; pass a writable copy"));
    }
    // SAFETY: the tensor is valid.
    let dlpack::Layout { shape, strides, extent } = unsafe { dlpack::Layout::of(tensor) }?;
    let address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    let buffer = match extent {
        0 => queue.allocate(0)?,
        // SAFETY: the tensor is this much of the device's memory until it is deleted. Its library's earlier work is before
        // the queue's, and `Tensor` puts its later work after.
        _ => unsafe { queue.adopt(address, extent, || gil::delete_later(owned)) }?,
    };
    if queue.device().backend() == "cuda" {
        cuda::take_back(buffer.span(), &queue)?;
    }
    Ok(Imported { buffer, shape, strides, shares_stream })
}

type Taken = (Owned, Queue, Option<&'static Exchange>);

fn by_exchange(object: &Bound<'_, PyAny>, exchange: &'static Exchange) -> PyResult<Taken> {
    let owned = exchange.take(object)?;
    let (tensor, _) = owned.describe()?;
    match Site::of((tensor.device_type, tensor.device_id))? {
        Site::Cpu => Ok((owned, Site::Cpu.queue()?, None)),
        gpu => {
            let stream = exchange.current_stream(object.py(), gpu.to_dlpack())?;
            // SAFETY: the library works on that stream, and so keeps it for as long as work on it is in flight.
            Ok((owned, unsafe { gpu.queue_over(stream) }?, Some(exchange)))
        }
    }
}

/// The library makes the stream that it is given wait for its own.
fn by_capsule(object: &Bound<'_, PyAny>) -> PyResult<Taken> {
    let py = object.py();
    let Some(device) = object.getattr_opt(intern!(py, "__dlpack_device__"))? else {
        let given = object.get_type().name()?;
        return Err(PyTypeError::new_err(format!("a tensor that has `__dlpack__` is needed, not a `{given}`")));
    };
    let site = Site::of(device.call0()?.extract()?)?;
    let queue = site.queue()?;
    let options = PyDict::new(py);
    if site != Site::Cpu {
        options.set_item(intern!(py, "stream"), cuda::raw_stream(&queue)?.addr())?;
    }
    let newer = options.copy()?;
    newer.set_item(intern!(py, "max_version"), (1, 0))?;
    newer.set_item(intern!(py, "copy"), false)?;
    let ask = |options| object.call_method(intern!(py, "__dlpack__"), (), Some(options));
    // The protocol has a library from before DLPack 1 refuse those options so.
    let capsule = ask(&newer)
        .or_else(|error| if error.is_instance_of::<PyTypeError>(py) { ask(&options) } else { Err(error) })?;
    let owned = Owned::take(capsule.cast()?)?;
    let (tensor, _) = owned.describe()?;
    if Site::of((tensor.device_type, tensor.device_id))? != site {
        return Err(PyValueError::new_err("the tensor is not on the device that its `__dlpack_device__` names"));
    }
    Ok((owned, queue, None))
}

/// PyTorch may only note that a tensor is conjugated or negated, and DLPack has no way to say so.
fn refuse_lazy_views(object: &Bound<'_, PyAny>) -> PyResult<()> {
    let py = object.py();
    for (test, cure) in [(intern!(py, "is_conj"), "resolve_conj"), (intern!(py, "is_neg"), "resolve_neg")] {
        if let Some(test) = object.getattr_opt(test)?
            && test.call0()?.is_truthy()?
        {
            return Err(PyValueError::new_err(format!(
                "the tensor's memory does not hold its values; call `{cure}()`"
            )));
        }
    }
    Ok(())
}

/// The name of the package that a class is from.
pub(super) fn library(class: &Bound<'_, pyo3::types::PyType>) -> PyResult<String> {
    Ok(class.module()?.to_cow()?.split('.').next().unwrap_or_default().to_owned())
}
