//! Streams, and the launch path.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use falx_core::backend::{self, Dispatch, Op, Region, downcast};
use falx_core::{Error, ErrorKind, Result};

use crate::batch::Batch;
use crate::copy::copy;
use crate::driver::{Handle, call, fetch, status};
use crate::function::{Arguments, Function};
use crate::graph::Graph;
use crate::mark::{Events, Mark};
use crate::memory::address;
use crate::nvtx::Label;
use crate::primary::Primary;
use crate::sys;

/// `CU_STREAM_PER_THREAD`, which names a different stream on each thread.
const PER_THREAD: sys::CUstream = std::ptr::without_provenance_mut(2);

/// A CUDA stream.
pub struct Stream {
    primary: Arc<Primary>,
    stream: Handle<sys::CUstream>,
    /// What keeps the stream alive, if other code made it.
    owner: Option<Box<dyn Send>>,
    /// The thread whose per-thread stream this one keeps in step with. falx cannot use that stream itself, since it
    /// also adds work and marks from threads of its own.
    companion: Option<ThreadId>,
    events: Arc<Events>,
    arguments: Arguments,
    batch: Batch,
}

impl Stream {
    pub(crate) fn create(primary: &Arc<Primary>) -> Result<Self> {
        let _current = primary.enter();
        // SAFETY: the context is current.
        let stream = unsafe { fetch!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)) }?;
        Ok(Self::new(primary, stream, None))
    }

    /// # Safety
    ///
    /// `stream` is valid for as long as `owner` lives.
    pub(crate) unsafe fn foreign(primary: &Arc<Primary>, stream: sys::CUstream, owner: Box<dyn Send>) -> Result<Self> {
        if stream == PER_THREAD {
            let mut own = Self::create(primary)?;
            own.companion = Some(thread::current().id());
            own.batch.close();
            return Ok(own);
        }
        let _current = primary.enter();
        let mut context = null_mut();
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamGetCtx(stream, &mut context)) }?;
        if context != primary.context.0 {
            let message = "the stream belongs to another CUDA context; falx uses each device's primary context";
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(Self::new(primary, stream, Some(owner)))
    }

    fn new(primary: &Arc<Primary>, stream: sys::CUstream, owner: Option<Box<dyn Send>>) -> Self {
        let events = Events::new(primary);
        let arguments = Arguments::default();
        let mut batch = Batch::default();
        if owner.is_some() {
            batch.close();
        }
        Self { primary: primary.clone(), stream: Handle(stream), owner, companion: None, events, arguments, batch }
    }

    /// Lets `work` add to the `CUstream`, with its context current on this thread.
    pub fn lend<T>(&mut self, work: impl FnOnce(*mut c_void) -> Result<T>) -> Result<T> {
        self.interrupt();
        self.in_step(|| work(self.stream.0.cast()))
    }

    /// The `CUstream`, for other code to keep. From now on each launch is put on it at once.
    pub fn export(&mut self) -> Result<*mut c_void> {
        self.batch.close();
        self.lend(Ok)
    }

    #[inline]
    fn flush(&mut self) {
        // SAFETY: the launches were for this stream, and their memory is kept until a mark, which comes after this.
        unsafe { self.batch.flush(&self.primary, self.stream.0) }
    }

    /// Makes way for anything but a small launch.
    #[inline]
    fn interrupt(&mut self) {
        self.flush();
        self.batch.end_burst();
    }

    #[inline]
    fn in_step<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _current = self.primary.enter();
        if self.companion.is_none_or(|companion| companion != thread::current().id()) {
            return work();
        }
        self.order(PER_THREAD, self.stream.0)?;
        let result = work();
        // Once the work is on the stream it must be reported as issued, or its memory would be let go too soon.
        if let Err(error) = self.order(self.stream.0, PER_THREAD) {
            tracing::error!("the per-thread stream is no longer in step with its queue: {error}");
        }
        result
    }

    fn order(&self, first: sys::CUstream, second: sys::CUstream) -> Result<()> {
        // SAFETY: both streams are live, their context is current, and the mark holds its event through the call.
        unsafe { self.events.record(first, false).and_then(|mark| call!(cuStreamWaitEvent(second, mark.event.0, 0))) }
    }
}

// SAFETY: a CUDA stream is in order. A kernel that is let start early waits for the one before it, first of all.
// Whatever is not added to the batch is preceded by all that is pending in it.
unsafe impl backend::Stream for Stream {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let function = downcast::<Function>(dispatch.program);
        if !function.batches || dispatch.options.is_some() {
            self.interrupt();
        } else if self.batch.wants_next() {
            if self.batch.add(function, dispatch)? {
                self.flush();
            }
            return Ok(());
        }
        let launch = function.launch(dispatch, &mut self.arguments)?;
        // SAFETY: the caller's promise covers the arguments. Nothing is pending before a batch is wanted.
        let send = || self.in_step(|| unsafe { launch.on(self.stream.0) });
        match &function.label {
            Some(label) => label.around(send),
            None => send(),
        }
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.lend(|raw| unsafe { copy(from, to, raw.cast()) })
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        // SAFETY: the caller's promise.
        self.lend(|raw| unsafe { call!(cuMemsetD32Async(address(&to), word, (to.len / 4) as usize, raw.cast())) })
    }

    fn mark(&mut self, timed: bool) -> Result<Arc<dyn backend::Mark>> {
        self.interrupt();
        self.batch.check()?;
        // SAFETY: the stream lives as long as this does, and this is borrowed exclusively.
        Ok(Arc::new(unsafe { self.events.mark(self.stream.0, timed) }?))
    }

    unsafe fn wait(&mut self, mark: &dyn backend::Mark) -> Result<()> {
        self.interrupt();
        let _current = self.primary.enter();
        // SAFETY: the mark holds its event.
        unsafe { call!(cuStreamWaitEvent(self.stream.0, downcast::<Mark>(mark).event.0, 0)) }
    }

    unsafe fn record(&mut self, ops: &[Op<'_>]) -> Result<Option<Box<dyn backend::Graph>>> {
        // SAFETY: the caller's promise.
        let graph = unsafe { Graph::build(&self.primary, ops) };
        // The ops can still be issued one by one, and that reports any error that is not the graph's own.
        let graph = graph.inspect_err(|error| tracing::warn!("replaying without a CUDA graph: {error}"));
        Ok(graph.ok().map(|graph| Box::new(graph) as _))
    }

    unsafe fn replay(&mut self, graph: &dyn backend::Graph) -> Result<()> {
        // SAFETY: the caller's promise.
        let mut send = || self.lend(|raw| unsafe { downcast::<Graph>(graph).launch(raw.cast()) });
        match Label::new("graph") {
            Some(label) => label.around(send),
            None => send(),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owner.is_none() {
            let _current = self.primary.enter();
            // SAFETY: this made the stream.
            let _ = unsafe { status!(cuStreamDestroy_v2(self.stream.0)) };
        }
    }
}
