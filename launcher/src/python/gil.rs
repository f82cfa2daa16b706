//! Keeps falx's threads and Python's lock out of each other's way.
//!
//! A wait releases the GIL. And no thread of falx's ever takes it: Python ends a thread that asks for the GIL while it is
//! finalising, which aborts the process from inside a C++ deleter. So a tensor is always deleted on one of Python's.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use parking_lot::Mutex;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use super::capsule::Owned;

/// The tensors that falx has done with. There is no list once Python has begun to exit, and they are leaked.
static SPENT: Mutex<Option<Vec<Owned>>> = Mutex::new(Some(Vec::new()));

/// Runs a wait. It is set when Python first calls, so that a program which has no Python need not link with it.
static AROUND_WAITS: OnceLock<fn(&mut dyn FnMut())> = OnceLock::new();

unsafe extern "C" {
    /// Every CPython has this, though pyo3 declares it only outside the stable ABI.
    safe fn PyGILState_Check() -> c_int;
}

/// Call whenever Python does.
pub(super) fn enter(py: Python<'_>) -> PyResult<()> {
    static STARTED: PyOnceLock<()> = PyOnceLock::new();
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
        delete_spent();
        0
    }
    let mut spent = SPENT.lock();
    let Some(spent) = &mut *spent else { return std::mem::forget(tensor) };
    spent.push(tensor);
    if spent.len() == 1 {
        // SAFETY: this needs no GIL, and the lock keeps Python from finalising. If its queue is full, the next call
        // from Python deletes the tensor.
        unsafe { ffi::Py_AddPendingCall(Some(when_python_can), null_mut()) };
    }
}

fn delete_spent() {
    // A deleter may run any Python code, so the lock is let go first.
    let spent = SPENT.lock().as_mut().map(std::mem::take);
    drop(spent);
}

#[pyfunction]
fn stop_deleting() {
    let spent = SPENT.lock().take();
    drop(spent);
}
