//! Turns a driver's status codes into errors.

use std::fmt;

use falx_core::{Error, ErrorKind};
use opencl_sys::*;

/// A call that did not succeed.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub function: &'static str,
    pub code: cl_int,
}

/// Stands for an entry point that the loader lacks. No driver uses this code.
const MISSING: cl_int = cl_int::MIN;

impl Failure {
    pub fn missing(function: &'static str) -> Self {
        Self { function, code: MISSING }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { function, code } = *self;
        match name(code) {
            Some(name) => write!(f, "{function} failed with {name}"),
            None if code == MISSING => write!(f, "the OpenCL loader has no {function}; install a newer one"),
            None => write!(f, "{function} failed with status {code}"),
        }
    }
}

impl From<Failure> for Error {
    #[cold]
    fn from(failure: Failure) -> Self {
        let kind = match failure.code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY | CL_INVALID_BUFFER_SIZE => ErrorKind::OutOfMemory,
            CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_INVALID_GLOBAL_WORK_SIZE => {
                ErrorKind::InvalidLaunch
            }
            // Our queues and contexts are valid until the driver ends them, which is how it reports a dead device.
            CL_INVALID_COMMAND_QUEUE | CL_INVALID_CONTEXT => ErrorKind::DeviceLost,
            CL_DEVICE_NOT_AVAILABLE | CL_COMPILER_NOT_AVAILABLE | MISSING => ErrorKind::Unavailable,
            _ => ErrorKind::Driver,
        };
        Error::new(kind, failure.to_string())
    }
}

fn name(code: cl_int) -> Option<&'static str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match code {
                $($name => Some(stringify!($name)),)*
                _ => None,
            }
        };
    }
    names! {
        CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE CL_MEM_OBJECT_ALLOCATION_FAILURE
        CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY CL_PROFILING_INFO_NOT_AVAILABLE CL_MEM_COPY_OVERLAP
        CL_BUILD_PROGRAM_FAILURE CL_MAP_FAILURE CL_MISALIGNED_SUB_BUFFER_OFFSET
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST CL_INVALID_VALUE CL_INVALID_PLATFORM CL_INVALID_DEVICE
        CL_INVALID_CONTEXT CL_INVALID_QUEUE_PROPERTIES CL_INVALID_COMMAND_QUEUE CL_INVALID_HOST_PTR
        CL_INVALID_MEM_OBJECT CL_INVALID_BINARY CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM
        CL_INVALID_PROGRAM_EXECUTABLE CL_INVALID_KERNEL_NAME CL_INVALID_KERNEL_DEFINITION CL_INVALID_KERNEL
        CL_INVALID_ARG_INDEX CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS
        CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE CL_INVALID_EVENT_WAIT_LIST CL_INVALID_EVENT
        CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_GLOBAL_WORK_SIZE CL_PLATFORM_NOT_FOUND_KHR
    }
}
