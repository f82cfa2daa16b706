//! A GPU's primary context, and making it current.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Arc;

use falx_core::Result;

use crate::Compiler;
use crate::copy::Peers;
use crate::driver::{Handle, fetch, status};
use crate::signal::Signals;
use crate::sys;
use crate::toolkit::{BuildTarget, Version};

/// What the back end needs to know of a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Gpu {
    pub device: sys::CUdevice,
    pub driver: Version,
    pub target: BuildTarget,
    /// What compiles Rust kernels, if the program has chosen.
    pub compiler: Option<Compiler>,
    pub multiprocessors: u32,
    /// The most items that one of those runs at once.
    pub resident_items: u32,
    /// The most shared memory that a group can be given.
    pub shared_bytes: u32,
    /// Whether the driver may keep work to itself until it is asked about it, as it does under Windows' WDDM.
    pub may_defer_work: bool,
}

/// A reference to a GPU's primary context, which falx shares with all other CUDA code in the process.
pub(crate) struct Primary {
    pub gpu: Gpu,
    pub context: Handle<sys::CUcontext>,
    pub signals: Signals,
    pub peers: Peers,
}

impl Primary {
    pub fn retain(gpu: Gpu) -> Result<Arc<Self>> {
        // SAFETY: the driver gave this device.
        let context = unsafe { fetch!(cuDevicePrimaryCtxRetain(gpu.device)) }?;
        let mut primary = Self { gpu, context: Handle(context), signals: Signals::default(), peers: Peers::default() };
        primary.signals = {
            let _current = primary.enter_beside_capture();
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
            let _ = status!(cuCtxGetCurrent(&mut before));
            before != self.context.0 && status!(cuCtxPushCurrent_v2(self.context.0)) == sys::CUDA_SUCCESS
        };
        Current { pushed, _borrow: PhantomData }
    }

    /// As [`enter`](Self::enter), in order to query, allocate or free.
    ///
    /// While other code captures a stream into a graph, such a call on any thread fails and spoils the capture, unless
    /// its thread has said that it is unrelated.
    pub fn enter_beside_capture(&self) -> BesideCapture<'_> {
        let current = self.enter();
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it swaps the thread's mode with ours.
        let is_swapped = unsafe { status!(cuThreadExchangeStreamCaptureMode(&mut mode)) } == sys::CUDA_SUCCESS;
        BesideCapture { before: is_swapped.then_some(mode), _current: current }
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        let current = self.enter_beside_capture();
        // SAFETY: whoever held a signal held this too.
        unsafe { self.signals.release() };
        drop(current);
        // SAFETY: this gives back the one reference that `retain` took.
        let _ = unsafe { status!(cuDevicePrimaryCtxRelease_v2(self.gpu.device)) };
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
            let _ = unsafe { status!(cuCtxPopCurrent_v2(&mut null_mut())) };
        }
    }
}

/// Leaves the thread's capture mode as it was found, and its current context.
#[must_use]
pub(crate) struct BesideCapture<'a> {
    before: Option<sys::CUstreamCaptureMode>,
    _current: Current<'a>,
}

impl Drop for BesideCapture<'_> {
    fn drop(&mut self) {
        if let Some(mode) = &mut self.before {
            // SAFETY: this undoes the swap of `enter_beside_capture`, on the same thread.
            let _ = unsafe { status!(cuThreadExchangeStreamCaptureMode(mode)) };
        }
    }
}
