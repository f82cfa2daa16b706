//! The lowest layer of falx's runtime: in-order queues of opaque work. Programs use the `falx` crate instead.
//!
//! A [`Scheduler`] gives each piece of [`Work`] the next number on its timeline. It *issues* the work to a back end's
//! stream, or *holds* it on the host until what it waits for has happened. It keeps the work's [`Payload`] alive
//! until the device has finished, and then *retires* it: works out how it ended, drops the payload, and wakes whoever
//! waits for that [`Point`]. It knows nothing of memory or kernels.
//!
//! This crate's tests build all of it on loom, and try the interleavings of its threads.

pub mod console;
mod device;
mod failure;
#[cfg(test)]
mod model;
pub mod process;
mod queue;
mod submission;
pub mod sync;
pub mod threads;
pub mod unwind;
mod work;

pub use device::{DeviceState, Times};
pub use failure::{Failure, Failures};
pub use queue::{Completion, Point, Scheduler, WINDOW, Wait, WeakScheduler, destroy, in_this_task, running_task};
pub use submission::{Steps, Submission};
pub use work::{Attachment, Ending, ErasedPayload, HostWork, Payload, Terms, Work, erase};
