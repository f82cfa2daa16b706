//! What falx has to know of Python's libraries, because DLPack does not say it.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

/// A tensor whose memory holds the values of `object`, and goes on doing so whatever is assigned to `object`.
///
/// PyTorch's deleter keeps only the tensor alive, so `x.data = y` would free the memory. A detached tensor keeps the
/// memory too. And PyTorch may only note that a tensor is negated or, if it `is_complex`, conjugated.
pub(super) fn stable_alias<'py>(object: &Bound<'py, PyAny>, is_complex: bool) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    if !object.hasattr(intern!(py, "resolve_neg"))? {
        return Ok(object.clone());
    }
    let conjugated = is_complex.then(|| (intern!(py, "is_conj"), "resolve_conj"));
    for (test, cure) in conjugated.into_iter().chain([(intern!(py, "is_neg"), "resolve_neg")]) {
        if object.call_method0(test)?.is_truthy()? {
            let message = format!("the tensor's memory does not hold its values; call `{cure}()`");
            return Err(PyValueError::new_err(message));
        }
    }
    object.call_method0(intern!(py, "detach"))
}

/// JAX's arrays must never change, but are not marked as read-only.
pub(super) fn is_immutable(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(object.get_type().module()?.to_cow()?.starts_with("jax"))
}

/// A row-major copy, if the tensor's library makes one as NumPy and CuPy do.
pub(super) fn copy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    object.getattr_opt(intern!(object.py(), "copy"))?.map(|copy| copy.call0()).transpose()
}

/// The `from_dlpack` of the library that `model` is from.
pub(super) fn from_dlpack<'py>(model: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = model.py();
    let name = intern!(py, "from_dlpack");
    if let Some(namespace) = model.getattr_opt(intern!(py, "__array_namespace__"))? {
        return namespace.call0()?.getattr(name);
    }
    // A class may name a package that cannot be imported.
    let imported = py.import(intern!(py, "sys"))?.getattr(intern!(py, "modules"))?.cast_into::<PyDict>()?;
    for class in model.get_type().mro() {
        if let Some(package) = imported.get_item(package(class.cast()?)?)?
            && let Some(function) = package.getattr_opt(name)?
        {
            return Ok(function);
        }
    }
    let message =
        format!("the library of `{}` has no `from_dlpack`; use `falx::python::export`", model.get_type().name()?);
    Err(PyTypeError::new_err(message))
}

/// The name of the package that a class is from.
fn package(class: &Bound<'_, PyType>) -> PyResult<String> {
    Ok(class.module()?.to_cow()?.split('.').next().unwrap_or_default().to_owned())
}
