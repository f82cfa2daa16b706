//! A submission as a plain value, which is issued, held or recorded. This is the work that the scheduler sees.

use std::mem;
use std::sync::Arc;

use falx_memory::{Use, Uses, hazards, poison};
use falx_scheduler::{
    Attachment, Ending, ErasedPayload, Failure, Failures, HostWork, Payload, Scheduler, Terms, Wait, Work,
};

use super::{Attached, Faults};
use crate::backend::Stream;
use crate::graph::Recording;
use crate::launch::{Call, Compiled};
use crate::profile::{Activity, HostActivity, HostSpan, Track};
use crate::{Error, ErrorKind, Event, Events, Result, unwind};

#[derive(Default)]
pub(crate) struct Command<'a> {
    pub body: Body<'a>,
    pub terms: Terms,
    /// Whether it follows a recorded command, which only another may do.
    pub follows_recorded: bool,
}

#[derive(Default)]
pub(crate) struct Body<'a> {
    pub action: Action<'a>,
    pub kept: Kept,
}

/// What a command does on the device. It names memory by position in [`Kept::uses`].
#[derive(Default)]
pub(crate) enum Action<'a> {
    /// Only takes its place in the order.
    #[default]
    Nothing,
    /// The same, and no download overtakes it.
    Barrier,
    /// Runs [`Kept::kernel`], with the uses as its bindings.
    Launch(Call<'a>),
    /// Copies the first use to the second.
    Copy,
    /// Fills the first use with a word.
    Fill(u32),
    /// Replays [`Kept::graph`], and copies its fault records to the last use.
    Replay,
    /// Lets foreign code add work to the stream, with the queue locked.
    #[cfg_attr(not(feature = "falx-backend-cuda"), expect(dead_code, reason = "only CUDA lends its streams"))]
    Native(NativeWork),
}

pub(crate) type NativeWork = Box<dyn FnOnce(&mut dyn Stream) -> Result<()> + Send>;

/// What the queue holds from submission until completion.
#[derive(Default)]
pub(crate) struct Kept {
    pub uses: Uses,
    pub kernel: Option<Arc<Compiled>>,
    pub graph: Option<Arc<Recording>>,
}

impl<'a> Command<'a> {
    #[inline]
    pub fn new(action: Action<'a>, uses: impl IntoIterator<Item = Use>) -> Self {
        let kept = Kept { uses: uses.into_iter().collect(), kernel: None, graph: None };
        Self { body: Body { action, kept }, terms: Terms::default(), follows_recorded: false }
    }

    /// Runs `work` on a worker, once all earlier work has completed.
    pub fn on_host(work: HostWork, uses: impl IntoIterator<Item = Use>) -> Self {
        let mut command = Self::new(Action::Nothing, uses);
        command.terms.on_host = Some(work);
        command
    }

    /// A host task of the program's.
    pub fn task(task: impl FnOnce() + Send + 'static) -> Self {
        let run = || {
            let _span = HostSpan::begin(HostActivity::Task, &"host task");
            task();
            Ok(())
        };
        Self::on_host(HostWork::task(run), [])
    }

    pub fn after(mut self, events: impl Events) -> Self {
        let mut list = Vec::new();
        events.append_to(&mut list);
        self.follow(&list);
        self
    }

    #[inline]
    pub fn follow(&mut self, events: &[Event]) {
        for event in events {
            match event.submission() {
                Ok(submission) => self.terms.after.push(submission.clone()),
                Err(_) => self.follows_recorded = true,
            }
        }
    }
}

impl Body<'_> {
    /// # Safety
    ///
    /// As for [`Work::issue`].
    #[inline]
    unsafe fn run(&mut self, stream: &mut dyn Stream, attachment: &dyn Attachment, number: u64) -> Result<()> {
        let Kept { uses, kernel, graph } = &self.kept;
        // In each call below, the regions were checked when the command was made, hazards have been ordered, and
        // the caller keeps every object until a later mark completes.
        match &self.action {
            Action::Nothing | Action::Barrier => Ok(()),
            Action::Launch(call) => {
                let kernel = kernel.as_deref().expect("a launch has a kernel");
                let table = kernel.can_fault.then(|| Faults::table(attachment));
                // SAFETY: as above, and the table is this stream's.
                unsafe {
                    let slot = table.map(|table| table.claim(stream, number)).transpose()?;
                    call.issue(stream, kernel, uses, slot)
                }
            }
            // SAFETY: as above.
            Action::Copy => unsafe { stream.copy(uses[0].region(), uses[1].region()) },
            // SAFETY: as above.
            Action::Fill(word) => unsafe { stream.fill(uses[0].region(), *word) },
            // SAFETY: as above, and a graph is submitted only to the queue that recorded it.
            Action::Replay => unsafe { graph.as_ref().expect("a replay has a graph").replay(stream, uses) },
            Action::Native(_) => {
                let Action::Native(native) = mem::take(&mut self.action) else { unreachable!() };
                unwind::into_error(ErrorKind::HostTask, "native work", || native(stream))
            }
        }
    }

    /// Runs it as a slice of its queue's `track`.
    ///
    /// # Safety
    ///
    /// As for [`Work::issue`].
    #[cold]
    unsafe fn run_on(
        &mut self,
        track: &Track,
        stream: &mut dyn Stream,
        attachment: &dyn Attachment,
        number: u64,
    ) -> Result<()> {
        let Kept { uses, kernel, graph } = &self.kept;
        let activity = match &self.action {
            Action::Nothing | Action::Barrier => return Ok(()),
            Action::Launch(call) => call.activity(kernel.as_deref().expect("a launch has a kernel"), uses),
            Action::Copy => Activity::copy(&uses[0], &uses[1], uses[1].region().len),
            Action::Fill(_) => Activity::fill(&uses[0]),
            Action::Native(_) => Activity::Native,
            Action::Replay => {
                // SAFETY: the caller's promise, and a graph is submitted only to the queue that recorded it.
                return unsafe { graph.as_ref().expect("a replay has a graph").replay_on(track, stream, uses, number) };
            }
        };
        // SAFETY: the caller's promise.
        track.time(stream, number, activity, &mut |stream| unsafe { self.run(stream, attachment, number) })
    }
}

impl Work for Body<'_> {
    #[inline]
    fn order(&self, queue: &Arc<Scheduler>, number: u64, waits: &mut Vec<Wait>) -> Result<()> {
        hazards::enter(queue, number, &self.kept.uses, waits)
    }

    #[inline]
    unsafe fn issue(&mut self, stream: &mut dyn Stream, attachment: &dyn Attachment, number: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match Attached::track(attachment) {
                None => self.run(stream, attachment, number),
                Some(track) => self.run_on(track, stream, attachment, number),
            }
        }
    }

    #[inline]
    fn take_payload(&mut self) -> ErasedPayload {
        falx_scheduler::erase(mem::take(&mut self.kept))
    }

    fn take_owned(&mut self) -> Box<dyn Work + Send> {
        let action = match mem::take(&mut self.action) {
            Action::Nothing => Action::Nothing,
            Action::Barrier => Action::Barrier,
            Action::Launch(call) => Action::Launch(call.into_owned()),
            Action::Copy => Action::Copy,
            Action::Fill(word) => Action::Fill(word),
            Action::Replay => Action::Replay,
            Action::Native(work) => Action::Native(work),
        };
        Box::new(Body { action, kept: mem::take(&mut self.kept) })
    }

    /// Native code may write memory that its command does not list, such as a module's variables.
    fn is_barrier(&self) -> bool {
        match &self.action {
            Action::Nothing | Action::Copy | Action::Fill(_) => false,
            Action::Barrier | Action::Native(_) => true,
            Action::Launch(call) => call.has_native_code,
            Action::Replay => self.kept.graph.as_ref().is_some_and(|graph| graph.has_native_code()),
        }
    }
}

impl Payload for Kept {
    fn fault(&self, attachment: &dyn Attachment, number: u64, ending: Ending) -> Option<Error> {
        if let Some(track) = Attached::track(attachment) {
            track.retire(number, ending);
        }
        let fault = match (&self.kernel, &self.graph) {
            (Some(kernel), _) if kernel.can_fault => Faults::table(attachment).take(number, kernel, ending),
            (_, Some(graph)) if ending == Ending::Ran => graph.fault(&self.uses),
            _ => None,
        };
        fault.map(Error::from)
    }

    fn inherit(&self, inherited: &mut Failures) {
        poison::inherit(&self.uses, inherited);
    }

    fn bequeath(&self, queue: &Scheduler, number: u64, own: Option<&Failure>, failures: &Failures) {
        poison::bequeath(&self.uses, (queue, number), own.is_none(), failures);
    }
}
