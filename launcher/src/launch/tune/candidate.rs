//! A launch that borrows nothing, and one timed run of it on copies of what it writes.

use std::fmt;
use std::time::{Duration, Instant};

use falx_memory::{MemInfoExt, Request};
use smallvec::SmallVec;

use crate::backend::ALIGNMENT;
use crate::buffer::Span;
use crate::launch::plan::Checked;
use crate::launch::{Packer, Plan, Slice};
use crate::queue::{Action, Command};
use crate::{Error, ErrorKind, Feature, MemInfo, Queue, Result};

/// A launch for [`tune`](crate::tune) to time, which [`Launch::candidate`](crate::Launch::candidate) makes.
///
/// It borrows nothing, so a closure can give one launch after another over the same buffers.
#[must_use = "a candidate does nothing until `falx::tune` times it"]
pub struct Candidate {
    /// Without its slices.
    pub(super) plan: Plan<'static>,
    pub(super) arguments: Vec<Argument>,
    pub(super) queue: Result<Queue>,
    /// What came of checking it with its true arguments.
    pub(super) checked: Result<Checked>,
}

impl From<Candidate> for Result<Candidate> {
    fn from(candidate: Candidate) -> Self {
        Ok(candidate)
    }
}

/// A [`Slice`] that owns its memory.
pub(super) enum Argument {
    Device {
        memory: MemInfo,
        home: Queue,
        offset: u64,
        len: u64,
        write: bool,
    },
    /// A launch has a copy of its own of this, which nothing writes back.
    Host(Vec<u8>),
}

/// How a candidate fared.
pub(super) enum Trial {
    Took(Duration),
    Refused(Error),
}

impl Candidate {
    pub(in crate::launch) fn new(plan: Plan<'_>) -> Self {
        let queue = plan.queue().cloned();
        let checked = queue.clone().and_then(|queue| plan.check(&queue));
        let arguments = plan.args.slices.iter().map(Argument::new).collect();
        Self { plan: with_arguments(plan, &[]), arguments, queue, checked }
    }

    /// Runs it once, from the same contents as every other time.
    pub(super) fn try_out(self) -> Result<Trial> {
        let Self { plan, mut arguments, queue, checked } = self;
        let queue = queue?;
        if let Err(error) = checked {
            return Trial::refused(error);
        }
        // A failure of the work before it must not pass for a refusal.
        let inputs = arguments.iter().filter_map(Argument::span).map(|span| span.used(false));
        queue.submit(Command::new(Action::Nothing, inputs).after(&plan.after))?.wait()?;
        for argument in &mut arguments {
            argument.divert(&queue).map_err(|error| error.context("a scratch copy of what it writes"))?;
        }

        let mut plan = with_arguments(plan, &arguments);
        plan.is_trial = true;
        plan.timed = queue.device().has(Feature::Timestamps);
        plan.queue = Some(queue.clone());
        time(&plan, &queue).map_or_else(Trial::refused, |time| Ok(Trial::Took(time)))
    }
}

fn time(plan: &Plan<'_>, queue: &Queue) -> Result<Duration> {
    if plan.timed {
        return Ok(plan.submit()?.times()?.elapsed());
    }
    plan.kernel(queue, &plan.check(queue)?)?;
    queue.submit(Command::new(Action::Nothing, []))?.wait()?;
    let start = Instant::now();
    plan.submit()?.wait()?;
    Ok(start.elapsed())
}

/// The same plan, with other memory behind its slices.
pub(super) fn with_arguments<'b>(plan: Plan<'_>, arguments: &'b [Argument]) -> Plan<'b> {
    let slices: SmallVec<_> = arguments.iter().map(Argument::slice).collect();
    Plan { args: Packer { slices, ..plan.args }, ..plan }
}

impl Trial {
    /// Fails unless `error` says that the device cannot run this candidate, which another may avoid.
    fn refused(error: Error) -> Result<Self> {
        use ErrorKind::{Compile, Driver, InvalidLaunch, OutOfMemory, Unsupported};
        match error.kind() {
            InvalidLaunch | Unsupported | Compile | OutOfMemory | Driver => Ok(Self::Refused(error)),
            _ => Err(error),
        }
    }
}

impl Argument {
    fn new(slice: &Slice<'_>) -> Self {
        match *slice {
            Slice::Device { span: Span { memory, home, offset, len }, write } => {
                Self::Device { memory: memory.clone(), home: home.clone(), offset, len, write }
            }
            Slice::Host(bytes) => Self::Host(bytes.to_vec()),
            Slice::HostMut(ref bytes) => Self::Host(bytes.to_vec()),
        }
    }

    fn slice(&self) -> Slice<'_> {
        match *self {
            Self::Device { ref memory, ref home, offset, len, write } => {
                Slice::Device { span: Span { memory, home, offset, len }, write }
            }
            Self::Host(ref bytes) => Slice::Host(bytes),
        }
    }

    fn span(&self) -> Option<Span<'_>> {
        match self.slice() {
            Slice::Device { span, .. } => Some(span),
            Slice::Host(_) | Slice::HostMut(_) => None,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Device { len, .. } => *len,
            Self::Host(bytes) => bytes.len() as u64,
        }
    }

    /// If it is written, makes it a copy. That is of the same kind and as aligned, since both bear on the time.
    fn divert(&mut self, queue: &Queue) -> Result<()> {
        let Self::Device { memory, offset, len, write: true, .. } = self else { return Ok(()) };
        let start = (memory.address() + *offset) % ALIGNMENT;
        let copy = queue.take_memory(Request::scratch(start + *len, memory.kind()))?;
        let uses = [memory.used_part(*offset, *len, false), copy.used_part(start, *len, true)];
        queue.submit(Command::new(if *len > 0 { Action::Copy } else { Action::Nothing }, uses))?;
        *memory = copy;
        *offset = start;
        Ok(())
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidate").field("kernel", &self.plan.name()).finish_non_exhaustive()
    }
}
