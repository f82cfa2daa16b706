//! Takes a tensor from Python, and puts the work that has been asked of it before falx's.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::capsule::Owned;
use super::exchange::Exchange;
use super::queues::Site;
use super::{Element, gil, libraries};
use crate::cuda::dlpack::{self, Layout};
use crate::{Buffer, Queue, cuda};

/// A tensor's memory, from its first element to its last, and how its elements lie there.
pub(super) struct Imported<T> {
    pub buffer: Buffer<T>,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    /// Its library's exchange, if the buffer's queue is over that library's own stream.
    pub shares_stream: Option<&'static Exchange>,
}

/// A tensor that its library has handed over.
struct Taken {
    owned: Owned,
    queue: Queue,
    shares_stream: Option<&'static Exchange>,
}

pub(super) fn import<T: Element>(object: &Bound<'_, PyAny>, writes: bool) -> PyResult<Imported<T>> {
    gil::enter(object.py())?;
    if let Some(imported) = in_place(object, writes)? {
        return Ok(imported);
    }
    // A kernel's strides are unsigned.
    if !writes
        && let Some(copy) = libraries::copy(object)?
        && let Some(imported) = in_place(&copy, writes)?
    {
        return Ok(imported);
    }
    Err(PyValueError::new_err(
        "the tensor has a negative stride, as `a[::-1]` does; pass `a[::-1].copy()`, and assign what is written back",
    ))
}

/// Gives nothing if the tensor has a negative stride.
fn in_place<T: Element>(object: &Bound<'_, PyAny>, writes: bool) -> PyResult<Option<Imported<T>>> {
    let object = &libraries::stable_alias(object, T::DATA_TYPE.is_complex())?;
    let Taken { owned, queue, shares_stream } = match Exchange::of(object)? {
        Some(exchange) => by_exchange(object, exchange)?,
        None => by_capsule(object)?,
    };
    let (tensor, is_read_only) = owned.describe()?;
    if tensor.dtype != T::DATA_TYPE {
        let message = format!("the tensor holds {}, but {} is needed; convert it", tensor.dtype, T::DATA_TYPE);
        return Err(PyTypeError::new_err(message));
    }
    if writes && (is_read_only || libraries::is_immutable(object)?) {
        return Err(PyValueError::new_err("the tensor is read-only, but the function writes it; pass a writable copy"));
    }
    // SAFETY: the tensor is valid.
    let Some(Layout { shape, strides, extent }) = unsafe { Layout::of(tensor) }? else { return Ok(None) };

    // The failure of work that an earlier call left running has nowhere else to go. It comes after the check of the
    // type, because a function that takes several types tries each, and forgets the errors once one fits.
    queue.scheduler().report()?;

    let buffer = if extent == 0 {
        queue.allocate(0)?
    } else {
        let address = first_element::<T>(tensor)?;
        // SAFETY: the tensor is this much of the device's memory until it is deleted. Its library's earlier work is before
        // the queue's, and `Tensor` puts its later work after.
        unsafe { queue.adopt(address, extent, || gil::delete_later(owned)) }?
    };
    if queue.device().backend() == "cuda" {
        cuda::take_back(buffer.span(), &queue)?;
    }
    Ok(Some(Imported { buffer, shape, strides, shares_stream }))
}

fn first_element<T>(tensor: &dlpack::Tensor) -> PyResult<u64> {
    let address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    let align = align_of::<T>() as u64;
    if address == 0 {
        Err(PyValueError::new_err("the tensor has elements, but no memory; pass a plain tensor that holds its values"))
    } else if !address.is_multiple_of(align) {
        Err(PyValueError::new_err(format!("the tensor's memory is not aligned to {align} bytes; pass a copy")))
    } else {
        Ok(address)
    }
}

fn by_exchange(object: &Bound<'_, PyAny>, exchange: &'static Exchange) -> PyResult<Taken> {
    let owned = exchange.take(object)?;
    let (tensor, _) = owned.describe()?;
    match Site::of((tensor.device_type, tensor.device_id))? {
        Site::Cpu => Ok(Taken { owned, queue: Site::Cpu.queue()?, shares_stream: None }),
        gpu => {
            let stream = exchange.current_stream(object.py(), gpu.to_dlpack())?;
            // SAFETY: the library works on that stream, and so keeps it for as long as work on it is in flight.
            let queue = unsafe { gpu.queue_over(stream) }?;
            Ok(Taken { owned, queue, shares_stream: Some(exchange) })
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
    Ok(Taken { owned, queue, shares_stream: None })
}
