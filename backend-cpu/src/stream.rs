//! A stream is a thread that takes commands from a channel, one after another.
//!
//! Waking that thread costs far more than a short copy. So while it is idle, the caller does such a command itself.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use falx_core::backend::{Dispatch, Mark, Region, Stream, downcast};
use falx_core::{Error, ErrorKind, Result};
use parking_lot::{Condvar, Mutex};

use crate::memory::HostMemory;
use crate::program::{CpuProgram, Launch};
use crate::team::{self, Scratch};

/// Copies and fills are spread over the cores in pieces of this many bytes.
const PIECE: usize = 1 << 20;

/// A copy or a fill of up to this many bytes takes less time than handing it to another thread.
const SHORT: usize = 16 << 10;

pub(crate) struct CpuStream {
    commands: Sender<Command>,
    /// The mark that follows all the commands that have been sent, if there is one.
    end: Option<Arc<Point>>,
    /// The size of the scratch space that the thread has once it has taken every command.
    scratch_bytes: u64,
}

enum Command {
    /// Replaces the thread's scratch space. The caller allocates it, so that a failure is the launch's error.
    Scratch(HostMemory),
    Launch(Launch),
    Copy {
        from: Address,
        to: Address,
        bytes: usize,
    },
    Fill {
        to: Address,
        bytes: usize,
        word: u32,
    },
    Reach(Arc<Point>),
    Wait(Arc<Point>),
}

/// The start of a region, which stays alive until the command that holds this has run.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Address(*mut u8);

// SAFETY: the callers of `Stream`'s methods order all conflicting uses of the memory.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    pub(crate) fn of(region: Region<'_>) -> Self {
        Self(downcast::<HostMemory>(region.memory).start().wrapping_add(region.offset as usize))
    }

    fn at(self, offset: usize) -> *mut u8 {
        self.0.wrapping_add(offset)
    }
}

impl CpuStream {
    pub(crate) fn start() -> Result<Self> {
        let (commands, inbox) = mpsc::channel::<Command>();
        let serve = move || {
            let mut scratch = None;
            // SAFETY: each command comes from a method of `Stream`, whose caller's promises hold until a later mark.
            inbox.into_iter().for_each(|command| unsafe { command.run(&mut scratch) });
        };
        std::thread::Builder::new().name("falx-cpu-queue".into()).spawn(serve).map_err(|error| {
            Error::new(ErrorKind::Driver, format!("cannot start a thread for a CPU queue ({error}); use fewer queues"))
        })?;
        Ok(Self { commands, end: None, scratch_bytes: 0 })
    }

    /// Runs a command here and now if it is short and its turn has come, and otherwise sends it.
    ///
    /// # Safety
    ///
    /// The promises of the method of [`Stream`] that it stands for.
    unsafe fn run_or_send(&mut self, command: Command) -> Result<()> {
        let is_idle = self.end.as_ref().is_some_and(|end| end.reached.get().is_some());
        if !(is_idle && command.is_short()) {
            return self.send(command);
        }
        // SAFETY: the caller's promise, and every earlier command has run.
        unsafe { command.run(&mut None) };
        Ok(())
    }

    fn send(&mut self, command: Command) -> Result<()> {
        self.end = if let Command::Reach(point) = &command { Some(Arc::clone(point)) } else { None };
        self.commands.send(command).map_err(|_| Error::new(ErrorKind::DeviceLost, "the CPU queue's thread has ended"))
    }
}

impl Command {
    fn is_short(&self) -> bool {
        match *self {
            Self::Copy { bytes, .. } | Self::Fill { bytes, .. } => bytes <= SHORT,
            Self::Reach(_) => true,
            Self::Scratch(_) | Self::Launch(_) | Self::Wait(_) => false,
        }
    }

    /// # Safety
    ///
    /// The memory and code that it points to are alive, and nothing else uses that memory in a way that conflicts.
    unsafe fn run(self, scratch: &mut Option<HostMemory>) {
        match self {
            Self::Scratch(larger) => *scratch = Some(larger),
            // SAFETY: the caller's promise; and `launch` sent enough scratch space ahead.
            Self::Launch(launch) => unsafe {
                launch.run(scratch.as_ref().map_or(std::ptr::null_mut(), HostMemory::start))
            },
            Self::Copy { from, to, bytes } => in_pieces(bytes, |offset, len| {
                // SAFETY: the piece lies within both regions, which do not overlap.
                unsafe { to.at(offset).copy_from_nonoverlapping(from.at(offset), len) }
            }),
            Self::Fill { to, bytes, word } => in_pieces(bytes, |offset, len| {
                let start = to.at(offset);
                let pattern = word.to_ne_bytes();
                if pattern == [pattern[0]; 4] {
                    // SAFETY: the piece lies within the region.
                    unsafe { start.write_bytes(pattern[0], len) }
                } else {
                    // SAFETY: the piece lies within the region, and no other thread has it.
                    unsafe { std::slice::from_raw_parts_mut(start.cast::<[u8; 4]>(), len / 4) }.fill(pattern);
                }
            }),
            Self::Reach(point) => point.reach(),
            Self::Wait(point) => while !point.wait(Duration::from_secs(3600)) {},
        }
    }
}

/// Calls `work` with the offset and length of each piece of `bytes`.
fn in_pieces(bytes: usize, work: impl Fn(usize, usize) + Sync) {
    team::spread(bytes.div_ceil(PIECE) as u64, Scratch::NONE, &|pieces, _| {
        let start = pieces.start as usize * PIECE;
        let end = bytes.min(pieces.end as usize * PIECE);
        work(start, end - start);
    });
}

// SAFETY: the commands run in order, and each has ended before the next starts.
unsafe impl Stream for CpuStream {
    unsafe fn launch(&mut self, dispatch: &Dispatch<'_>) -> Result<()> {
        let program = downcast::<CpuProgram>(dispatch.program);
        let bytes = program.scratch_bytes();
        if bytes > self.scratch_bytes {
            let scratch =
                HostMemory::allocate(bytes).map_err(|error| error.context("a work-group's private arrays"))?;
            self.send(Command::Scratch(scratch))?;
            self.scratch_bytes = bytes;
        }
        self.send(Command::Launch(Launch::new(program, dispatch)))
    }

    unsafe fn copy(&mut self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let copy = Command::Copy { from: Address::of(from), to: Address::of(to), bytes: to.len as usize };
        // SAFETY: the caller's promise.
        unsafe { self.run_or_send(copy) }
    }

    unsafe fn fill(&mut self, to: Region<'_>, word: u32) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run_or_send(Command::Fill { to: Address::of(to), bytes: to.len as usize, word }) }
    }

    fn mark(&mut self, _timed: bool) -> Result<Arc<dyn Mark>> {
        let point = Arc::<Point>::default();
        // SAFETY: a mark uses no memory.
        unsafe { self.run_or_send(Command::Reach(Arc::clone(&point)))? };
        Ok(Arc::new(CpuMark(point)))
    }

    unsafe fn wait(&mut self, mark: &dyn Mark) -> Result<()> {
        self.send(Command::Wait(Arc::clone(&downcast::<CpuMark>(mark).0)))
    }
}

/// A place in a stream, and when its thread got there.
#[derive(Default)]
struct Point {
    reached: OnceLock<Instant>,
    lock: Mutex<()>,
    sleepers: Condvar,
}

impl Point {
    fn reach(&self) {
        self.reached.get_or_init(Instant::now);
        // A waiter that saw no time holds the lock until it sleeps.
        drop(self.lock.lock());
        self.sleepers.notify_all();
    }

    fn wait(&self, timeout: Duration) -> bool {
        self.sleepers.wait_while_for(&mut self.lock.lock(), |()| self.reached.get().is_none(), timeout);
        self.reached.get().is_some()
    }
}

struct CpuMark(Arc<Point>);

// SAFETY: the time is set after all earlier work, and `OnceLock` publishes what that wrote.
unsafe impl Mark for CpuMark {
    fn is_complete(&self) -> Result<bool> {
        Ok(self.0.reached.get().is_some())
    }

    fn wait(&self, timeout: Duration) -> Result<bool> {
        Ok(self.0.wait(timeout))
    }

    fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
        Ok(self.0.reached.wait().saturating_duration_since(*downcast::<Self>(earlier).0.reached.wait()))
    }
}
