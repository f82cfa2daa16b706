//! Streams, and the launch path.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use falx_core::backend::{self, Dispatch, Op, Region, downcast};
use falx_core::{Error, ErrorKind, Result};

use crate::driver::{Handle, Primary, call, fetch, sys};
use crate::function::{Arguments, Function, Start};
use crate::graph::Graph;
use crate::mark::{Events, Mark};
use crate::memory::address;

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
            return Ok(own);
        }
        let (_current, mut context) = (primary.enter(), null_mut());
        // SAFETY: the caller's promise.
        unsafe { call!(cuStreamGetCtx(stream, &mut context)) }?;
        if context != primary.context.0 {
            let message = "the stream belongs to another CUDA context; falx uses each device's primary context";
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(Self::new(primary, stream, Some(owner)))
    }

    fn new(primary: &Arc<Primary>, stream: sys::CUstream, owner: Option<Box<dyn Send>>) -> Self {
        let (events, arguments) = (Events::new(primary), Arguments::default());
        Self { primary: primary.clone(), stream: Handle(stream), owner, companion: None, events, arguments }
    }

    /// Lets `work` add to the `CUstream`, with its context current on this thread.
    pub fn lend<T>(&self, work: impl FnOnce(*mut c_void) -> Result<T>) -> Result<T> {
        let _current = self.primary.enter();
        if self.companion.is_none_or(|companion| companion != thread::current().id()) {
            return work(self.stream.0.cast());
        }
        self.order(PER_THREAD, self.stream.0)?;
        let result = work(self.stream.0.cast());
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
unsafe impl backend::Stream for Stream {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        use sys::CUlaunchAttributeID::*;
        let function = downcast::<Function>(dispatch.program);
        let (start, shared_bytes) = function.configure(dispatch)?;
        // SAFETY: zero is a valid attribute, and a valid value of any.
        let mut attribute: sys::CUlaunchAttribute = unsafe { std::mem::zeroed() };
        match start {
            Start::InTurn => {}
            Start::Early => {
                attribute.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
                attribute.value.programmaticStreamSerializationAllowed = 1;
            }
            Start::Together => {
                attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
                attribute.value.cooperative = 1;
            }
        }
        let config = sys::CUlaunchConfig {
            gridDimX: dispatch.groups[0],
            gridDimY: dispatch.groups[1],
            gridDimZ: dispatch.groups[2],
            blockDimX: dispatch.group_size[0],
            blockDimY: dispatch.group_size[1],
            blockDimZ: dispatch.group_size[2],
            sharedMemBytes: shared_bytes,
            hStream: self.stream.0,
            attrs: &mut attribute,
            numAttrs: u32::from(start != Start::InTurn),
        };
        let arguments = self.arguments.point_at(function, dispatch);
        // SAFETY: the caller's promise covers the arguments, which the driver copies before it returns.
        self.lend(|_| unsafe { call!(cuLaunchKernelEx(&config, function.handle.0, arguments, null_mut())) })
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.lend(|_| unsafe { call!(cuMemcpyAsync(address(&to), address(&from), from.len as usize, self.stream.0)) })
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        // SAFETY: the caller's promise.
        self.lend(|_| unsafe { call!(cuMemsetD32Async(address(&to), word, (to.len / 4) as usize, self.stream.0)) })
    }

    fn mark(&mut self, timed: bool) -> Result<Arc<dyn backend::Mark>> {
        // SAFETY: the stream lives as long as this does, and this is borrowed exclusively.
        Ok(Arc::new(unsafe { self.events.mark(self.stream.0, timed) }?))
    }

    unsafe fn wait(&mut self, mark: &dyn backend::Mark) -> Result<()> {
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
        self.lend(|_| unsafe { call!(cuGraphLaunch(downcast::<Graph>(graph).executable.0, self.stream.0)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.owner.is_none() {
            let _current = self.primary.enter();
            // SAFETY: this made the stream.
            let _ = unsafe { sys::cuStreamDestroy_v2(self.stream.0) };
        }
    }
}
