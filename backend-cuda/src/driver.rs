//! Loading the driver, its errors, and making a device's context current.

use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::{Arc, OnceLock};

use falx_core::{Error, ErrorKind, Result};

use crate::signal::Signals;
use crate::sys::{self, CUresult};
use crate::toolkit::{Target, Version};

pub(crate) const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

/// Functions that are newer than this are called only behind a check.
const OLDEST: Version = Version { major: 12, minor: 0 };

/// Calls a function of the driver, and turns its status into a [`Result`].
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::driver::check($crate::sys::$function($($argument),*), stringify!($function))
    };
}

/// The same, for a function whose first parameter is where it writes its result.
macro_rules! fetch {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = std::mem::zeroed();
        $crate::driver::call!($function(&mut result, $($argument),*)).map(|()| result)
    }};
}
pub(crate) use {call, fetch};

/// Loads and starts the driver, and gives the newest CUDA that it supports.
pub(crate) fn load() -> Result<Version> {
    static DRIVER: OnceLock<Result<Version>> = OnceLock::new();
    DRIVER.get_or_init(start).clone()
}

fn start() -> Result<Version> {
    let unavailable = |message| Error::new(ErrorKind::Unavailable, message);
    // SAFETY: this is NVIDIA's driver, which is fit to load at any time.
    let library = unsafe { libloading::Library::new(LIBRARY) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        unavailable(format!("NVIDIA's driver does not load ({cause}); install it to use CUDA"))
    })?;
    // SAFETY: that is the name of NVIDIA's driver.
    unsafe { sys::bind(Box::leak(Box::new(library))) };
    // SAFETY: it writes to an integer of ours.
    let version = unsafe { fetch!(cuDriverGetVersion()) }.map_err(|error| unavailable(error.to_string()))?;
    let version = Version::unpack(version as u32);
    if version < OLDEST {
        return Err(unavailable(format!("NVIDIA's driver supports only CUDA {version}; upgrade it to 525 or later")));
    }
    // SAFETY: the flags must be zero.
    unsafe { call!(cuInit(0)) }.map_err(|error| unavailable(error.to_string()))?;
    Ok(version)
}

#[inline]
pub(crate) fn check(status: CUresult, function: &str) -> Result<()> {
    if status == sys::CUDA_SUCCESS { Ok(()) } else { Err(error(status, function)) }
}

#[cold]
fn error(status: CUresult, function: &str) -> Error {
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
        | CUDA_ERROR_LAUNCH_TIMEOUT
        | CUDA_ERROR_ECC_UNCORRECTABLE
        | CUDA_ERROR_NVLINK_UNCORRECTABLE
        | CUDA_ERROR_CONTAINED
        | CUDA_ERROR_CONTEXT_IS_DESTROYED
        | CUDA_ERROR_DEINITIALIZED => (ErrorKind::DeviceLost, "; CUDA is unusable until the process restarts"),
        _ => (ErrorKind::Driver, ""),
    };
    let mut description = null();
    // SAFETY: the driver gives a static string, or leaves the pointer null.
    let description = unsafe {
        let _ = cuGetErrorString(status, &mut description);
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

/// What the back end needs to know of a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub device: sys::CUdevice,
    pub driver: Version,
    pub target: Target,
    pub multiprocessors: u32,
    /// The most shared memory that a group can be given.
    pub shared_bytes: u32,
}

/// A reference to a GPU's primary context, which falx shares with all other CUDA code in the process.
pub(crate) struct Primary {
    pub gpu: Gpu,
    pub context: Handle<sys::CUcontext>,
    pub signals: Signals,
}

impl Primary {
    pub fn retain(gpu: Gpu) -> Result<Arc<Self>> {
        // SAFETY: the driver gave this device.
        let context = unsafe { fetch!(cuDevicePrimaryCtxRetain(gpu.device)) }?;
        let mut primary = Self { gpu, context: Handle(context), signals: Signals::default() };
        primary.signals = {
            let _current = primary.enter();
            // SAFETY: whoever takes a signal holds this, whose drop releases them.
            unsafe { Signals::allocate() }
        };
        Ok(Arc::new(primary))
    }

    /// Makes the context current on this thread, until the guard drops. A failure shows in the call that follows.
    #[inline]
    pub fn enter(&self) -> Current<'_> {
        let mut before = null_mut();
        // SAFETY: this holds a reference to the context.
        let pushed = unsafe {
            let _ = sys::cuCtxGetCurrent(&mut before);
            before != self.context.0 && sys::cuCtxPushCurrent_v2(self.context.0) == sys::CUDA_SUCCESS
        };
        Current { pushed, _borrow: PhantomData }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        let current = self.enter();
        // SAFETY: whoever held a signal held this too.
        unsafe { self.signals.release() };
        drop(current);
        // SAFETY: this gives back the one reference that `retain` took.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.gpu.device) };
    }
}

/// Leaves the thread's current context as it was found.
#[must_use]
pub(crate) struct Current<'a> {
    pushed: bool,
    _borrow: PhantomData<(&'a Primary, *const ())>,
}

impl Drop for Current<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.pushed {
            // SAFETY: this undoes the push of `enter`, on the same thread.
            let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        }
    }
}
