//! Marks, which are recycled CUDA events.

use std::sync::Arc;
use std::time::Duration;

use falx_core::backend::{self, downcast};
use falx_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::driver::{Handle, Primary, call, check, fetch, sys};

/// The events of one stream that no mark is using.
pub(crate) struct Events {
    primary: Arc<Primary>,
    /// The untimed ones, then the timed ones.
    spare: Mutex<[Vec<Handle<sys::CUevent>>; 2]>,
}

pub(crate) struct Mark {
    pub event: Handle<sys::CUevent>,
    timed: bool,
    events: Arc<Events>,
}

impl Events {
    pub fn new(primary: &Arc<Primary>) -> Arc<Self> {
        Arc::new(Self { primary: primary.clone(), spare: Mutex::default() })
    }

    /// Marks the present end of `stream`.
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of the context.
    pub unsafe fn record(self: &Arc<Self>, stream: sys::CUstream, timed: bool) -> Result<Mark> {
        use sys::CUevent_flags::{CU_EVENT_DEFAULT, CU_EVENT_DISABLE_TIMING};
        let (_current, spare) = (self.primary.enter(), self.spare.lock()[usize::from(timed)].pop());
        let flags = if timed { CU_EVENT_DEFAULT } else { CU_EVENT_DISABLE_TIMING };
        // SAFETY: the context is current.
        let event = spare.map_or_else(|| unsafe { fetch!(cuEventCreate(flags as u32)) }.map(Handle), Ok)?;
        let mark = Mark { event, timed, events: self.clone() };
        // SAFETY: the caller's promise. A stream that waits for the event's earlier record is not affected by this one.
        unsafe { call!(cuEventRecord(event.0, stream)) }?;
        Ok(mark)
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let _current = self.primary.enter();
        for event in self.spare.get_mut().iter().flatten() {
            // SAFETY: each mark has given its event back.
            let _ = unsafe { sys::cuEventDestroy_v2(event.0) };
        }
    }
}

// SAFETY: an event completes after the work before it, and then the host sees that work's writes.
unsafe impl backend::Mark for Mark {
    fn is_complete(&self) -> Result<bool> {
        let _current = self.events.primary.enter();
        // SAFETY: this holds the event.
        match unsafe { sys::cuEventQuery(self.event.0) } {
            sys::CUresult::CUDA_SUCCESS => Ok(true),
            sys::CUresult::CUDA_ERROR_NOT_READY => Ok(false),
            status => check(status, "work on the GPU")
                .map(|()| true)
                .map_err(|error| Error::new(ErrorKind::DeviceLost, error.message())),
        }
    }

    fn since(&self, earlier: &dyn backend::Mark) -> Result<Duration> {
        let _current = self.events.primary.enter();
        // SAFETY: the marks hold the events.
        let milliseconds: f32 = unsafe { fetch!(cuEventElapsedTime(downcast::<Self>(earlier).event.0, self.event.0)) }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.events.spare.lock()[usize::from(self.timed)].push(self.event);
    }
}
