//! The one entry for calls that wait, so that each is refused wherever a wait could not end well.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use falx_scheduler::{Point, threads};
use futures::FutureExt;

use crate::graph::recorder;
use crate::profile::{HostActivity, HostSpan};
#[cfg(feature = "pyo3")]
pub(crate) use crate::python::released;
use crate::{Result, process};

/// With no Python, there is no lock of the caller's to release for a wait.
#[cfg(not(feature = "pyo3"))]
#[inline]
pub(crate) fn released<T>(wait: impl FnOnce() -> T) -> T {
    wait()
}

/// Leave to wait. A call takes it before it has any effect, so that a refusal changes nothing.
///
/// There is none in a forked child, or while recording. Each wait then also fails if it is in a host task that the
/// awaited work is ordered after.
#[derive(Clone, Copy)]
pub(crate) struct Blocking(());

impl Blocking {
    /// Begins a call that messages name as `what`, such as "a download".
    #[inline]
    pub fn begin(what: &str) -> Result<Self> {
        process::check()?;
        recorder::refuse(what).map(Self)
    }

    /// Blocks until a command is complete, or fails at the `deadline`.
    #[inline]
    pub fn wait(self, point: &Point, deadline: Option<Instant>) -> Result<()> {
        if point.is_complete() {
            return Ok(());
        }
        let _slice = HostSpan::begin(HostActivity::Wait, &"wait");
        released(|| point.wait(deadline))
    }

    /// As [`wait`](Self::wait), for a future.
    pub fn completion(self, point: &Point) -> Completion {
        let slice = (!point.is_complete()).then(|| HostSpan::begin(HostActivity::Await, &"await")).flatten();
        Completion { inner: point.completion(), slice }
    }

    /// Blocks until one of the runtime's own futures is ready.
    pub fn finish<T>(self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        // Most are ready at once, and then need no alarm, and let go of no lock of Python's.
        let ready = future.as_mut().now_or_never();
        ready.or_else(|| released(|| threads::block_on(future, None))).expect("there is no deadline")
    }

    /// Blocks until a command is no longer held. Nothing says when held work is issued, so this waits for its end.
    #[cfg(any(feature = "falx-backend-cuda", feature = "wgpu"))]
    pub fn wait_until_issued(self, point: &Point) -> Result<()> {
        if point.is_issued() { Ok(()) } else { self.wait(point, None) }
    }
}

/// The future of a command.
#[must_use = "a future does nothing until it is polled"]
pub(crate) struct Completion {
    inner: falx_scheduler::Completion,
    slice: Option<Box<HostSpan>>,
}

impl Future for Completion {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let ended = ready!(Pin::new(&mut self.inner).poll(context));
        self.slice = None;
        Poll::Ready(ended)
    }
}
