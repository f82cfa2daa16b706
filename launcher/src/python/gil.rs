//! Keeps falx's threads and Python's lock out of each other's way.
//!
//! A wait releases the GIL. And no thread of falx's ever takes it: Python ends a thread that asks for the GIL while it is
//! finalising, which aborts the process from inside a C++ deleter. So a tensor is always deleted on one of Python's.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use falx_scheduler::process;
use parking_lot::{Mutex, MutexGuard};
use pyo3::exceptions::PyRuntimeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::capsule::Owned;

/// The tensors that falx has done with. There is no list once Python has begun to exit, and they are leaked.
static SPENT: Mutex<Option<Vec<Owned>>> = Mutex::new(Some(Vec::new()));

/// Whether Python has been asked to delete them. It has room for few such requests, and only its main thread serves them.
static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// Runs a wait. It is set when Python first calls, so that a program which has no Python need not link with it.
static AROUND_WAITS: OnceLock<fn(&mut dyn FnMut())> = OnceLock::new();

unsafe extern "C" {
    /// Every CPython has this, though pyo3 declares it only outside the stable ABI.
    safe fn PyGILState_Check() -> c_int;
}

/// Call whenever Python does.
pub(super) fn enter(py: Python<'_>) -> PyResult<()> {
    static STARTED: PyOnceLock<()> = PyOnceLock::new();
    if process::is_forked() {
        return Err(PyRuntimeError::new_err(
            "this process was forked after falx had started, and drivers do not survive a fork; start it with \
             `multiprocessing.get_context(\"spawn\")`, or fork before the first call",
        ));
    }
    STARTED.get_or_try_init(py, || {
        AROUND_WAITS.get_or_init(|| detach);
        py.import("atexit")?.call_method1("register", (wrap_pyfunction!(stop_deleting, py)?,)).map(drop)
    })?;
    delete_spent();
    Ok(())
}

/// Runs `wait`, without the GIL if this thread has it.
pub(crate) fn released<T>(wait: impl FnOnce() -> T) -> T {
    let Some(around) = AROUND_WAITS.get() else { return wait() };
    let mut wait = Some(wait);
    let mut result = None;
    around(&mut || result = wait.take().map(|wait| wait()));
    result.expect("the wait has run")
}

fn detach(wait: &mut dyn FnMut()) {
    struct OnThisThread<'a>(&'a mut dyn FnMut());
    // SAFETY: `detach` runs its closure on the calling thread. It asks for `Send` only to keep Python's objects out, and
    // falx's waits touch none.
    unsafe impl Send for OnThisThread<'_> {}
    impl OnThisThread<'_> {
        fn run(&mut self) {
            self.0();
        }
    }

    let mut wait = OnThisThread(wait);
    if PyGILState_Check() == 0 || Python::try_attach(|py| py.detach(|| wait.run())).is_none() {
        wait.run();
    }
}

/// Has Python delete a tensor soon. Any thread may call this.
pub(super) fn delete_later(tensor: Owned) {
    extern "C" fn when_python_can(_: *mut c_void) -> c_int {
        IS_ASKED.store(false, Relaxed);
        delete_spent();
        0
    }
    let mut spent = lock_spent();
    let Some(Some(spent)) = spent.as_deref_mut() else { return std::mem::forget(tensor) };
    spent.push(tensor);
    // SAFETY: this needs no GIL, and the lock keeps Python from finalising.
    if !IS_ASKED.swap(true, Relaxed) && unsafe { ffi::Py_AddPendingCall(Some(when_python_can), null_mut()) } != 0 {
        // Its queue is full, so the next call from Python deletes the tensor.
        IS_ASKED.store(false, Relaxed);
    }
}

/// Deletes the spent tensors when it is dropped, which can only be on a thread that has the GIL.
pub(super) struct Sweep<'py> {
    _py: Python<'py>,
}

impl<'py> Sweep<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self { _py: py }
    }
}

impl Drop for Sweep<'_> {
    fn drop(&mut self) {
        delete_spent();
    }
}

fn delete_spent() {
    // A deleter may run any Python code, so the lock is let go first.
    let spent = lock_spent().and_then(|mut spent| spent.as_mut().map(std::mem::take));
    drop(spent);
}

/// In a forked child, the lock may be held by a thread that no longer exists.
fn lock_spent() -> Option<MutexGuard<'static, Option<Vec<Owned>>>> {
    (!process::is_forked()).then(|| SPENT.lock())
}

#[pyfunction]
fn stop_deleting() {
    let spent = lock_spent().and_then(|mut spent| spent.take());
    drop(spent);
}
