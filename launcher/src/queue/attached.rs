//! What a scheduler keeps for the API, for as long as any of its work lives.

use std::any::Any;

use falx_scheduler::Attachment;

use super::Faults;
use crate::Result;
use crate::backend::Stream;
use crate::profile::{self, Activity, Track};

pub(super) struct Attached {
    /// Present if the process is being profiled.
    pub track: Option<Track>,
    pub faults: Faults,
}

impl Attached {
    #[inline]
    pub fn of(attachment: &dyn Attachment) -> &Self {
        (attachment as &dyn Any).downcast_ref().expect("every queue has this attached")
    }

    /// The track of the queue that has `attachment`.
    #[inline]
    pub fn track(attachment: &dyn Attachment) -> Option<&Track> {
        profile::is_on().then(|| Self::of(attachment).track.as_ref())?
    }
}

impl Attachment for Attached {
    unsafe fn before_mark(&self, stream: &mut dyn Stream) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.faults.fetch(stream) }
    }

    fn around_wait(
        &self,
        stream: &mut dyn Stream,
        number: u64,
        wait: &mut dyn FnMut(&mut dyn Stream) -> Result<()>,
    ) -> Result<()> {
        match &self.track {
            Some(track) => track.time(stream, number, Activity::Wait, wait),
            None => wait(stream),
        }
    }
}
