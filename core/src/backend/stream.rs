//! The in-order stream of a device, the work that it takes, and the marks that show its progress.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::{Memory, Program};
use crate::{Error, Feature, Result};

/// A sequence of work that takes effect in order: each piece sees all that the earlier ones wrote.
///
/// No method waits for the device, beyond a driver's own back-pressure. A stream may gather work into batches and
/// need not start any until the next [`mark`](Self::mark); falx places one soon after the last piece, and every
/// few hundred. A method that fails leaves the stream usable, unless the device is lost. A stream is dropped only
/// when idle.
///
/// # Safety
///
/// An implementation keeps that order, and touches no memory but the regions that it is given, and those only
/// until a later mark completes. Neighbouring bytes keep their values.
///
/// In return, the caller of each `unsafe` method promises that:
/// - every object came from this stream's context, unless the method allows a [peer's](super::Context::has_peer),
///   and lives until a later mark completes or the device is lost;
/// - every region lies within its memory;
/// - work on other streams and on the host that conflicts with it has been ordered by a mark.
pub unsafe trait Stream: Any + Send {
    /// Runs a kernel.
    ///
    /// # Safety
    ///
    /// The trait's promises hold, and `dispatch` is as its fields describe.
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()>;

    /// Copies bytes, at any alignment. Both regions may be in one allocation, and `from` may be a peer's.
    ///
    /// # Safety
    ///
    /// The trait's promises hold. The regions have the same positive length and do not overlap. At most one is
    /// pinned; if that is `from`, it already holds its final bytes, so it may be read at once.
    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()>;

    /// Sets each 32-bit word of a region to `word`.
    ///
    /// # Safety
    ///
    /// The trait's promises hold. The region is not pinned or empty, and its offset and length are multiples of 4.
    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()>;

    /// Sends all work so far to the device, and gives a mark that completes when that work has.
    ///
    /// The mark must not wait for later work. It is `timed` only on a device with [`Feature::Timestamps`].
    /// This is on the path of every wait, so recycle the driver's objects.
    fn mark(&mut self, timed: bool) -> Result<Arc<dyn Mark>>;

    /// Makes later work wait, on the device, for a mark of another stream, which may be a peer's.
    ///
    /// # Safety
    ///
    /// The trait's promises hold.
    unsafe fn wait(&mut self, mark: &dyn Mark) -> Result<()>;

    /// Prepares `ops` to be replayed on this stream, or gives `None` to have falx issue them one by one each time.
    ///
    /// # Safety
    ///
    /// Each op is valid for its method above, and its objects outlive the graph. No copy is from pinned memory.
    unsafe fn record(&mut self, ops: &[Op<'_>]) -> Result<Option<Box<dyn Graph>>> {
        let _ = ops;
        Ok(None)
    }

    /// Whether to replay one of this stream's graphs this time. Otherwise falx issues its ops one by one, which lets
    /// the stream [split](crate::pace) a graph that might outlast a watchdog.
    fn should_replay(&self, graph: &dyn Graph) -> bool {
        let _ = graph;
        true
    }

    /// Runs a graph's ops in order, after all earlier work and before all later work. An earlier replay of the
    /// same graph may still be running.
    ///
    /// # Safety
    ///
    /// The trait's promises hold for the graph and each of its ops, and this stream recorded it.
    unsafe fn replay(&mut self, graph: &dyn Graph) -> Result<()> {
        let _ = graph;
        unreachable!("a stream that records graphs also replays them")
    }
}

/// A point in a stream. Several threads may use one at once, while another adds work to the stream.
///
/// It may be dropped before it completes, if a later mark of its stream lives on.
///
/// # Safety
///
/// Once it says that it is complete, all work before it has ended, and the calling thread sees what that work
/// wrote to pinned and mapped memory. An error means that the device is lost and touches no memory any more.
pub unsafe trait Mark: Any + Send + Sync {
    /// Whether the work before it has ended. falx spins on this, so it should be cheap, and never blocks.
    fn is_complete(&self) -> Result<bool>;

    /// Sleeps until the mark is complete, or for about `timeout`, and says whether it is.
    ///
    /// A driver that cannot sleep with a timeout keeps this default, which polls.
    fn wait(&self, timeout: Duration) -> Result<bool> {
        let start = std::time::Instant::now();
        while !self.is_complete()? {
            let waited = start.elapsed();
            if waited >= timeout {
                return Ok(false);
            }
            std::thread::sleep((waited / 8).clamp(Duration::from_micros(20), Duration::from_millis(1)));
        }
        Ok(true)
    }

    /// Fails if the device has hung, for a driver that notices this only during a long wait.
    ///
    /// While a stream makes no progress, falx calls this on its oldest mark about once a second, on a thread that
    /// nothing else needs. It may block until the mark is complete.
    fn check_for_hang(&self) -> Result<()> {
        Ok(())
    }

    /// The device's time from `earlier` to this mark, or zero if that is negative.
    ///
    /// Both are timed and complete. They may be on different streams of the context.
    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        let _ = earlier;
        Err(Error::unsupported(Feature::Timestamps, "this device does not time its work"))
    }
}

/// Work that a stream has prepared for replay. It is dropped only once no replay is in flight.
pub trait Graph: Any + Send + Sync {}

/// A run of bytes in one allocation.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// The allocation.
    pub memory: &'a dyn Memory,
    /// Where the run starts, in bytes.
    pub offset: u64,
    /// Its length, in bytes.
    pub len: u64,
}

/// What a kernel does with a binding, for a back end that places its own barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// It only reads.
    Read,
    /// It may read and write.
    Write,
    /// It may read and write, but never in conflict with another launch, so it calls for no barrier between
    /// launches. The fault table is such. It must still be ordered with copies, fills and the host.
    Untracked,
}

/// The memory behind one global root of a kernel.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Binding<'a> {
    /// Never pinned memory. It is aligned only to its element type, and may be empty. Several bindings may lie in
    /// one allocation, and even overlap, but no byte that the kernel writes through one is reached through another.
    pub region: Region<'a>,
    /// What the kernel does with it.
    pub access: Access,
}

impl<'a> Binding<'a> {
    /// A binding of `region`.
    #[inline]
    pub fn new(region: Region<'a>, access: Access) -> Self {
        Self { region, access }
    }
}

/// One run of a kernel over a grid of work-groups.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The kernel.
    pub program: &'a dyn Program,
    /// Groups along x, y and z: positive, and within the device's limit.
    pub groups: [u32; 3],
    /// Items in a group along x, y and z. For a program compiled from IR, this is the size that the IR fixes.
    pub group_size: [u32; 3],
    /// The kernel's 32- and 64-bit scalars in order, each at its natural alignment. The slice is aligned to 8.
    pub parameters: &'a [u8],
    /// The kernel's global roots, in order.
    pub bindings: &'a [Binding<'a>],
    /// Launch options, if the program gave any. A back end ignores those that are not of its own type.
    pub options: Option<&'a (dyn Any + Send + Sync)>,
}

impl<'a> Dispatch<'a> {
    /// A dispatch with no options. A back end that wraps another changes a copy of the one that it is given instead.
    #[inline]
    pub fn new(
        program: &'a dyn Program,
        groups: [u32; 3],
        group_size: [u32; 3],
        parameters: &'a [u8],
        bindings: &'a [Binding<'a>],
    ) -> Self {
        Self { program, groups, group_size, parameters, bindings, options: None }
    }
}

/// One step of a graph.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the fields are the arguments of the method named")]
pub enum Op<'a> {
    /// As [`Stream::launch`].
    Launch(Dispatch<'a>),
    /// As [`Stream::copy`].
    Copy { from: Region<'a>, to: Region<'a> },
    /// As [`Stream::fill`].
    Fill { to: Region<'a>, word: u32 },
}

impl Op<'_> {
    /// Calls the method of `stream` that this op stands for.
    ///
    /// # Safety
    ///
    /// As for that method.
    #[inline]
    pub unsafe fn issue(&self, stream: &mut dyn Stream) -> Result<()> {
        // SAFETY: the caller's promise is the method's own.
        unsafe {
            match *self {
                Self::Launch(ref dispatch) => stream.launch(dispatch),
                Self::Copy { from, to } => stream.copy(from, to),
                Self::Fill { to, word } => stream.fill(to, word),
            }
        }
    }
}
