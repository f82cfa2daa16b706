//! What the layers above hand to a queue, as far as the scheduler needs to know it.

use std::any::Any;
use std::sync::Arc;

use falx_core::backend::Stream;
use falx_core::{Error, Result};
use smallbox::{SmallBox, smallbox};

use crate::{Failure, Failures, Scheduler, Submission, Wait};

/// What one command does. It may borrow from its submitter, since it is nearly always issued at once.
pub trait Work {
    /// Notes that it is command `number` of `queue`, and adds what it must wait for to `waits`. An error refuses it.
    ///
    /// The queue is locked meanwhile.
    fn order(&self, queue: &Arc<Scheduler>, number: u64, waits: &mut Vec<Wait>) -> Result<()>;

    /// Makes its calls of the driver.
    ///
    /// # Safety
    ///
    /// `stream` and `attachment` are those of the queue that ordered it as `number`, and the stream is ordered after
    /// all its waits. Its payload is taken next, and is kept until a later mark completes or the device is lost.
    unsafe fn issue(&mut self, stream: &mut dyn Stream, attachment: &dyn Attachment, number: u64) -> Result<()>;

    /// Takes out what must outlive it. This is the last call, whether or not it was issued.
    fn take_payload(&mut self) -> ErasedPayload;

    /// Moves it out into a form that borrows nothing, to be held on the host.
    fn take_owned(&mut self) -> Box<dyn Work + Send>;

    /// Whether later work may depend on it in ways that [`order`](Self::order) cannot see, and so must not overtake it.
    fn is_barrier(&self) -> bool;
}

/// What a queue keeps alive from a command's submission until the device has finished with it.
///
/// It is dropped just before the command completes, on any thread. Whatever may block, or runs a program's code,
/// goes through [`destroy`](crate::destroy).
pub trait Payload: Send {
    /// The error that the command met on the device, if any. This is called once, unless the device is lost.
    fn fault(&self, attachment: &dyn Attachment, number: u64, ending: Ending) -> Option<Error>;

    /// Adds the failures that had reached the command's inputs to `inherited`.
    fn inherit(&self, inherited: &mut Failures);

    /// Passes failures on to the outputs of command `number` of `queue`. They include its `own`.
    fn bequeath(&self, queue: &Scheduler, number: u64, own: Option<&Failure>, failures: &Failures);
}

/// A payload of any type, as it lies in a queue's list. One that does not fit in place costs an allocation.
pub type ErasedPayload = SmallBox<dyn Payload, [usize; 20]>;

/// Erases a payload's type.
#[inline]
pub fn erase(payload: impl Payload + 'static) -> ErasedPayload {
    smallbox!(payload)
}

/// How far a command got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The driver took all of it.
    Ran,
    /// It was skipped, or the driver refused it or its batch. Some of it may have run.
    Incomplete,
}

/// What the layers above keep with a queue, for as long as any of its work lives.
pub trait Attachment: Any + Send + Sync {
    /// Adds whatever has to follow the work so far before a mark can stand for it. The queue is locked meanwhile.
    ///
    /// # Safety
    ///
    /// `stream` is its queue's, and a mark is placed next.
    unsafe fn before_mark(&self, stream: &mut dyn Stream) -> Result<()>;

    /// Calls `wait`, which makes the queue's stream wait for other queues ahead of command `number`, and may place
    /// marks around it. The queue is locked meanwhile.
    fn around_wait(
        &self,
        stream: &mut dyn Stream,
        _number: u64,
        wait: &mut dyn FnMut(&mut dyn Stream) -> Result<()>,
    ) -> Result<()> {
        wait(stream)
    }
}

/// The terms on which work is submitted. A plain launch has the defaults.
#[derive(Default)]
pub struct Terms {
    /// The commands that it follows, and whose failure is also its own.
    pub after: Vec<Submission>,
    /// Whether it finishes off the one command that it follows. It then runs even if that failed, and its submission
    /// stands for that command's.
    pub is_epilogue: bool,
    /// Whether the device notes when it starts and ends.
    pub is_timed: bool,
    /// Runs on a worker once all earlier work has completed, in place of [`Work::issue`].
    pub on_host: Option<HostWork>,
}

impl Terms {
    #[inline]
    pub(crate) fn are_plain(&self) -> bool {
        self.after.is_empty() && !self.is_timed && self.on_host.is_none()
    }
}

/// Code that takes a turn on a queue.
pub struct HostWork {
    pub(crate) code: Box<dyn FnOnce() -> Result<()> + Send>,
    pub(crate) is_task: bool,
}

impl HostWork {
    /// A host task: the program's own code, which may wait for anything and take any time.
    pub fn task(code: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self { code: Box::new(code), is_task: true }
    }

    /// The runtime's own code, which ends with nobody's help.
    pub fn internal(code: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self { code: Box::new(code), is_task: false }
    }
}
