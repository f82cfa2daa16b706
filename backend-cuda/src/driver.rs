//! Loading the driver, calling it, and its errors.

use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::OnceLock;

use falx_core::{Error, ErrorKind, Result};
use libloading::Library;

use crate::sys::{self, Status, functions};
use crate::toolkit::Version;

/// The driver's own name.
pub(crate) const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// The name that cudarc tries before that. It is usually a link to the same file.
const LINKER_NAME: &str = if cfg!(windows) { "cuda.dll" } else { "libcuda.so" };

/// Functions that are newer than this are called only behind a check.
const OLDEST: Version = Version { major: 12, minor: 0 };

/// Calls a function of the driver, and gives its [`Status`].
macro_rules! status {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::sys::functions::$function($($argument),*) as $crate::sys::Status
    };
}

/// Calls a function of the driver, and turns its status into a [`Result`].
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check($crate::driver::status!($function($($argument),*)), stringify!($function))
    };
}

/// The same, for a function whose first parameter is where it writes its result.
macro_rules! fetch {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        $crate::driver::call!($function(&mut result, $($argument),*)).map(|()| result)
    }};
}
pub(crate) use {call, fetch, status};

/// Loads and starts the driver, and gives the newest CUDA that it supports.
pub(crate) fn load() -> Result<Version> {
    static DRIVER: OnceLock<Result<Version>> = OnceLock::new();
    DRIVER.get_or_init(start).clone()
}

fn start() -> Result<Version> {
    // cudarc panics if the library or a function is missing, so both are looked for before it is called.
    let library = open()?;
    let library = functions::DRIVER.get_or_init(|| library);

    require(library, "cuDriverGetVersion")?;
    // SAFETY: it writes to an integer of ours.
    let version = unsafe { fetch!(cuDriverGetVersion()) }.map_err(unavailable)?;
    let version = Version::unpack(version as u32);
    if version < OLDEST {
        let message = format!("NVIDIA's driver supports only CUDA {version}; upgrade it to 525 or later");
        return Err(unavailable(message).hiding_gpu(true));
    }

    functions::REQUIRED.iter().try_for_each(|function| require(library, function))?;
    // SAFETY: the flags must be zero.
    let status = unsafe { status!(cuInit(0)) };
    // Any other failure is that of a GPU which is there, as when its kernel module is of another version.
    let has_gpu = !matches!(status, sys::CUDA_ERROR_NO_DEVICE | sys::CUDA_ERROR_STUB_LIBRARY);
    check(status, "cuInit").map_err(|error| unavailable(error).hiding_gpu(has_gpu))?;
    Ok(version)
}

/// Opens the library that cudarc will.
fn open() -> Result<Library> {
    // SAFETY: these are the names of NVIDIA's driver, which is fit to load at any time.
    unsafe { Library::new(LINKER_NAME).or_else(|_| Library::new(LIBRARY)) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        unavailable(format!("NVIDIA's driver does not load ({cause}); install it to use CUDA"))
    })
}

fn require(library: &Library, function: &str) -> Result<()> {
    // SAFETY: any symbol can be read as an address.
    let found = unsafe { library.get::<*const ()>(function) };
    found.map(drop).map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        unavailable(format!("NVIDIA's driver has no {function} ({cause}); install driver 525 or later"))
    })
}

fn unavailable(reason: impl ToString) -> Error {
    Error::new(ErrorKind::Unavailable, reason.to_string())
}

#[inline]
pub(crate) fn check(status: Status, function: &str) -> Result<()> {
    if status == sys::CUDA_SUCCESS { Ok(()) } else { Err(error(status, function)) }
}

#[cold]
fn error(status: Status, function: &str) -> Error {
    use sys::*;
    let (kind, advice) = match status {
        CUDA_ERROR_OUT_OF_MEMORY => (ErrorKind::OutOfMemory, ""),
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES => (ErrorKind::InvalidLaunch, "; use smaller groups"),
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE => (ErrorKind::InvalidLaunch, "; use fewer groups"),
        CUDA_ERROR_ILLEGAL_ADDRESS
        | CUDA_ERROR_MISALIGNED_ADDRESS
        | CUDA_ERROR_INVALID_ADDRESS_SPACE
        | CUDA_ERROR_ILLEGAL_INSTRUCTION
        | CUDA_ERROR_INVALID_PC
        | CUDA_ERROR_HARDWARE_STACK_ERROR
        | CUDA_ERROR_ASSERT
        | CUDA_ERROR_LAUNCH_FAILED
        | CUDA_ERROR_TENSOR_MEMORY_LEAK
        | CUDA_ERROR_MPS_CLIENT_TERMINATED
        | CUDA_ERROR_EXTERNAL_DEVICE
        | CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_CONTAINED
        | CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUDA_ERROR_DEINITIALIZED => (ErrorKind::DeviceLost, "; CUDA is unusable until the process restarts"),
        CUDA_ERROR_LAUNCH_TIMEOUT => (
            ErrorKind::DeviceLost,
            "; the display's watchdog ended a kernel, so restart the process, and split that kernel into shorter launches",
        ),
        CUDA_ERROR_STUB_LIBRARY => {
            (ErrorKind::Unavailable, "; take the toolkit's `stubs` folder off the library path, as it hides the driver")
        }
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND => (
            ErrorKind::Unavailable,
            "; install the driver's `libnvidia-ptxjitcompiler`, or give the container its `compute` capability",
        ),
        CUDA_ERROR_JIT_COMPILATION_DISABLED => (ErrorKind::Unavailable, "; unset CUDA_DISABLE_PTX_JIT"),
        _ => (ErrorKind::Driver, ""),
    };
    let mut description = null();
    // SAFETY: the driver gives a static string, or leaves the pointer null.
    let description = unsafe {
        let _ = status!(cuGetErrorString(status, &mut description));
        string(description)
    };
    Error::new(kind, format!("{function} failed: {description} (CUDA error {status}){advice}"))
}

/// # Safety
///
/// `text` is null or terminated.
pub(crate) unsafe fn string(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned() }
}

/// A handle of the driver's.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Handle<T>(pub T);

// SAFETY: the driver's handles are only names, and its functions take them on any thread.
unsafe impl<T> Send for Handle<*mut T> {}
// SAFETY: as above; the driver does its own locking.
unsafe impl<T> Sync for Handle<*mut T> {}
