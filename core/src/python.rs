//! Errors as Python's exceptions.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTimeoutError, PyValueError};

use crate::{Error, ErrorKind};

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::InvalidLaunch | ErrorKind::DeviceMismatch => {
                PyValueError::new_err(message)
            }
            ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
            ErrorKind::Timeout => PyTimeoutError::new_err(message),
            _ => PyRuntimeError::new_err(message),
        }
    }
}
