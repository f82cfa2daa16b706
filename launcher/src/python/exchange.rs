//! DLPack's C exchange API, which PyTorch has from 2.10 on.
//!
//! It tells which stream the library is working on. falx can then work on that stream too, so that neither side has to
//! wait for the other.

use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3::{ffi, intern};

use super::capsule::Owned;
use crate::cuda::dlpack::ManagedTensor;

/// The start of `DLPackExchangeAPI`. Each function gives 0, or else has set a Python exception.
#[repr(C)]
pub(super) struct Exchange {
    version: [u32; 2],
    previous: *const c_void,
    allocator: *const c_void,
    from_object: unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut ManagedTensor) -> c_int,
    to_object: unsafe extern "C" fn(*mut ManagedTensor, *mut *mut ffi::PyObject) -> c_int,
    borrow_from_object: *const c_void,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

fn check(py: Python<'_>, status: c_int) -> PyResult<()> {
    if status == 0 { Ok(()) } else { Err(PyErr::fetch(py)) }
}

impl Exchange {
    /// That of a tensor's type, if it has one of DLPack 1.
    pub fn of(tensor: &Bound<'_, PyAny>) -> PyResult<Option<&'static Self>> {
        let found = tensor.get_type().getattr_opt(intern!(tensor.py(), "__dlpack_c_exchange_api__"))?;
        let Some(Ok(capsule)) = found.map(Bound::cast_into::<PyCapsule>) else { return Ok(None) };
        let table = capsule.pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: a capsule of this name holds a table that starts with its version, and lives as long as the process.
        Ok(unsafe { (table.cast::<u32>().read() == 1).then(|| table.cast().as_ref()) })
    }

    /// Takes a tensor of the type that this is of, with no change to any stream.
    pub fn take(&self, tensor: &Bound<'_, PyAny>) -> PyResult<Owned> {
        let mut managed = null_mut();
        // SAFETY: the object is live and of the right type, and the GIL is held.
        check(tensor.py(), unsafe { (self.from_object)(tensor.as_ptr(), &mut managed) })?;
        NonNull::new(managed).map(Owned::Versioned).ok_or_else(|| PyBufferError::new_err("its library gave no tensor"))
    }

    /// Makes one of the library's own tensors.
    ///
    /// # Safety
    /// The caller owns `managed`, and gives it up.
    pub unsafe fn give<'py>(&self, py: Python<'py>, managed: NonNull<ManagedTensor>) -> PyResult<Bound<'py, PyAny>> {
        let mut object = null_mut();
        // SAFETY: the caller's promise. On success the function gives a new reference.
        unsafe {
            check(py, (self.to_object)(managed.as_ptr(), &mut object))?;
            Bound::from_owned_ptr_or_err(py, object)
        }
    }

    /// The stream on which the library now works on a device.
    pub fn current_stream(&self, py: Python<'_>, (kind, id): (i32, i32)) -> PyResult<*mut c_void> {
        let mut stream = null_mut();
        // SAFETY: the GIL is held.
        check(py, unsafe { (self.current_stream)(kind, id, &mut stream) }).map(|()| stream)
    }
}
