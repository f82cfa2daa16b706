//! Who owns a DLPack tensor, and the capsules in which Python passes one on.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};

use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::cuda::dlpack::{ManagedTensor, READ_ONLY, Tensor};

const VERSIONED: &CStr = c"dltensor_versioned";
const UNVERSIONED: &CStr = c"dltensor";

/// `DLManagedTensor`, from before DLPack 1. JAX still speaks it.
#[repr(C)]
pub(super) struct Unversioned {
    dl_tensor: Tensor,
    manager_ctx: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// A valid tensor, whose deleter is called when this is dropped.
pub(super) enum Owned {
    Versioned(NonNull<ManagedTensor>),
    Unversioned(NonNull<Unversioned>),
}

// SAFETY: DLPack lets any thread read a tensor, and call its deleter.
unsafe impl Send for Owned {}

impl Owned {
    /// Takes the tensor out of what `__dlpack__` gave.
    pub fn take(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        if let Ok(pointer) = capsule.pointer_checked(Some(VERSIONED)) {
            mark_used(capsule, c"used_dltensor_versioned")?;
            return Ok(Self::Versioned(pointer.cast()));
        }
        let pointer = capsule.pointer_checked(Some(UNVERSIONED))?;
        mark_used(capsule, c"used_dltensor")?;
        Ok(Self::Unversioned(pointer.cast()))
    }

    /// Its description, and whether that says that it is read-only.
    pub fn describe(&self) -> PyResult<(&Tensor, bool)> {
        match self {
            Self::Versioned(managed) => {
                // SAFETY: it is valid, and every version starts with its number.
                let [major, _] = unsafe { managed.cast::<[u32; 2]>().read() };
                if major != 1 {
                    let message = format!("the tensor is of DLPack {major}, but falx reads only DLPack 1");
                    return Err(PyBufferError::new_err(message));
                }
                // SAFETY: it is valid, and of this version.
                let managed = unsafe { managed.as_ref() };
                Ok((&managed.dl_tensor, managed.flags & READ_ONLY != 0))
            }
            // SAFETY: it is valid.
            Self::Unversioned(managed) => Ok((unsafe { &managed.as_ref().dl_tensor }, false)),
        }
    }

    /// The same tensor, for a consumer from before DLPack 1.
    pub fn without_version(self) -> PyResult<Self> {
        unsafe extern "C" fn delete(wrapper: *mut Unversioned) {
            // SAFETY: both boxes are made below, and DLPack has a deleter called once.
            drop(unsafe { Box::from_raw(Box::from_raw(wrapper).manager_ctx.cast::<Owned>()) });
        }
        // SAFETY: a description is plain data, and what it points to lives until `self` is dropped.
        let dl_tensor = unsafe { ptr::read(self.describe()?.0) };
        let manager_ctx = Box::into_raw(Box::new(self)).cast();
        Ok(Self::Unversioned(Box::leak(Box::new(Unversioned { dl_tensor, manager_ctx, deleter: Some(delete) })).into()))
    }

    /// What `__dlpack__` gives.
    pub fn into_capsule(self, py: Python<'_>) -> PyResult<Bound<'_, PyCapsule>> {
        let (pointer, name) = match self {
            Self::Versioned(managed) => (managed.cast(), VERSIONED),
            Self::Unversioned(managed) => (managed.cast(), UNVERSIONED),
        };
        // SAFETY: the name is that of the pointer's type, which is what the destructor and any consumer go by.
        let capsule =
            unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, name, Some(delete_unless_used)) }?;
        let _given = ManuallyDrop::new(self);
        Ok(capsule)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the tensor is valid and owned, and every version keeps its deleter in the same place.
        unsafe {
            match *self {
                Self::Versioned(it) => (*it.as_ptr()).deleter.map(|deleter| deleter(it.as_ptr())),
                Self::Unversioned(it) => (*it.as_ptr()).deleter.map(|deleter| deleter(it.as_ptr())),
            }
        };
    }
}

/// Renaming a capsule tells its destructor that the tensor has a new owner.
fn mark_used(capsule: &Bound<'_, PyCapsule>, name: &'static CStr) -> PyResult<()> {
    // SAFETY: it is a capsule, and the name outlives it.
    match unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), name.as_ptr()) } {
        0 => Ok(()),
        _ => Err(PyErr::fetch(capsule.py())),
    }
}

unsafe extern "C" fn delete_unless_used(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, with the GIL held. A pointer is read only under the name that it has.
    let named = |name: &CStr| unsafe {
        let is_named = ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0;
        is_named.then(|| NonNull::new(ffi::PyCapsule_GetPointer(capsule, name.as_ptr())))?
    };
    drop(named(VERSIONED).map(|pointer| Owned::Versioned(pointer.cast())));
    drop(named(UNVERSIONED).map(|pointer| Owned::Unversioned(pointer.cast())));
}
