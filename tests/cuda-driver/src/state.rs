//! All that the driver knows, under one lock, and the ways that a call fails.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use cudarc::driver::sys::CUresult;

use crate::contexts::Contexts;
use crate::memory::Allocations;
use crate::objects::Objects;
use crate::order::Schedule;
use crate::{Machine, Ran};

/// The driver. A test sets and reads its public fields.
#[derive(Default)]
pub struct Driver {
    /// What it poses as. Set this before the first call.
    pub machine: Machine,
    /// While this is set, no work ends.
    pub is_paused: bool,
    /// Whether other code is capturing a stream into a graph, in CUDA's global mode.
    pub is_capturing: bool,
    /// Asked before each call, with the function's name.
    pub faults: Option<Faults>,
    /// The parameters through which kernels write, by entry name and position. Any other pointer is only read.
    pub written: Vec<(&'static str, usize)>,
    /// The error that every call gives once work has failed on a GPU. A test may clear it.
    pub lost: Option<CUresult>,
    /// Each breach of a rule so far.
    pub violations: Vec<String>,
    /// The launches, copies and fills that have run, in order.
    pub log: Vec<Ran>,
    /// The NVTX ranges that are open, on any thread, if this library has been named as the tool.
    pub ranges: Vec<String>,
    calls: BTreeMap<&'static str, usize>,
    pub(crate) contexts: Contexts,
    pub(crate) objects: Objects,
    pub(crate) allocations: Allocations,
    pub(crate) schedule: Schedule,
}

/// Chooses the calls that fail.
pub type Faults = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

/// How a call fails. One that frees or destroys has its effect all the same.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It gives this error, and does nothing.
    Refuse(CUresult),
    /// It is the first to tell of a [loss](Driver::lose).
    Lose(CUresult),
}

impl Driver {
    /// How often `function` has been called.
    pub fn calls(&self, function: &str) -> usize {
        self.calls.get(function).copied().unwrap_or(0)
    }

    /// Ends all work without running it, as a watchdog or an illegal address does.
    pub fn lose(&mut self, error: CUresult) {
        self.lost = Some(error);
        self.schedule.abandon();
    }

    /// The error that a call is to give, whatever its arguments.
    fn planned_error(&mut self, function: &str) -> Option<CUresult> {
        match self.faults.as_mut().and_then(|faults| faults(function)) {
            Some(Fault::Refuse(error)) => return Some(error),
            Some(Fault::Lose(error)) => self.lose(error),
            None => {}
        }
        let needs_no_gpu = ["Current", "CaptureMode", "cuDeviceGet", "cuGetErrorString"];
        self.lost.filter(|_| !needs_no_gpu.iter().any(|part| function.contains(part)))
    }
}

/// The one symbol that is not CUDA's, through which a test reaches the library that falx has loaded.
///
/// The lock is `std`'s, which has no global state and so works across the two copies of this crate.
#[unsafe(no_mangle)]
fn falx_test_driver() -> &'static Mutex<Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
    &DRIVER
}

pub fn lock() -> MutexGuard<'static, Driver> {
    falx_test_driver().lock().unwrap_or_else(PoisonError::into_inner)
}

pub enum Failure {
    /// An error that a correct program may get.
    Code(CUresult),
    /// The caller broke a rule.
    Violation(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// Gives a violation, with a message as for `format!`, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::state::Failure::Violation(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Makes one call, and gives its status.
pub fn call(function: &'static str, body: impl FnOnce(&mut Driver) -> Outcome) -> CUresult {
    let driver = &mut *lock();
    *driver.calls.entry(function).or_default() += 1;
    let releases = ["Destroy", "Free", "Unload", "Release"].iter().any(|verb| function.contains(verb));
    let outcome = match driver.planned_error(function) {
        None => body(driver),
        Some(error) if releases => body(driver).and(Err(Failure::Code(error))),
        Some(error) => Err(Failure::Code(error)),
    };
    match outcome {
        Ok(()) => CUresult::CUDA_SUCCESS,
        Err(Failure::Code(error)) => error,
        Err(Failure::Violation(violation)) => {
            eprintln!("CUDA violation in {function}: {violation}");
            driver.violations.push(format!("{function}: {violation}"));
            CUresult::CUDA_ERROR_INVALID_VALUE
        }
    }
}

/// Exports functions whose bodies are lent the [`Driver`], trust the caller's pointers, and give an [`Outcome`].
macro_rules! entry_points {
    ($(fn $name:ident($driver:ident $(, $parameter:ident: $type:ty)* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, unused_unsafe)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> cudarc::driver::sys::CUresult {
            // SAFETY: the caller keeps the contract of the function of this name in `cuda.h`.
            $crate::state::call(stringify!($name), |$driver| unsafe { $body })
        }
    )*};
}
pub(crate) use entry_points;

/// Ends a call by writing its result.
///
/// # Safety
///
/// `place` is valid.
pub unsafe fn give<T>(place: *mut T, value: T) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { place.write(value) };
    Ok(())
}

entry_points! {
    fn cuGetErrorString(_driver, _status: u32, text: *mut *const c_char) {
        give(text, c"the test driver says no".as_ptr())
    }
}
