//! Placing a device's times on the host's clock.
//!
//! A driver tells only how far apart two marks are, and some lose precision or wrap around over long spans. So each
//! piece of work is placed by its distance from the one before. The host knows two things that keep that chain from
//! drifting: work starts after it was issued, and has ended by the time that it is read.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Result;
use crate::backend::Mark;

/// The clock of one device.
#[derive(Default)]
pub(super) struct Clock {
    /// The start of the work that was placed last.
    latest: Option<(Arc<dyn Mark>, Instant)>,
}

impl Clock {
    /// When the work between two complete marks ran, given that it lay `within` these times.
    pub fn place(
        &mut self,
        start: &Arc<dyn Mark>,
        end: &dyn Mark,
        within: Range<Instant>,
    ) -> Result<(Instant, Duration)> {
        let length = end.since(&**start)?;
        // Work on another queue may have started earlier than the latest, so measure both ways. One gives zero.
        let by_device = match &self.latest {
            Some((mark, time)) => time.checked_add(start.since(&**mark)?).zip(Some(mark.since(&**start)?)),
            None => None,
        };
        let by_device = by_device.and_then(|(time, back)| time.checked_sub(back)).unwrap_or(within.start);
        let latest_possible = within.end.checked_sub(length).unwrap_or(within.start);
        let started = by_device.min(latest_possible).max(within.start);
        self.latest = Some((start.clone(), started));
        Ok((started, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::downcast;

    /// A mark at so many seconds on a device's clock.
    struct At(u64);

    // SAFETY: no work comes before it.
    unsafe impl Mark for At {
        fn is_complete(&self) -> Result<bool> {
            Ok(true)
        }

        fn since(&self, earlier: &dyn Mark) -> Result<Duration> {
            Ok(Duration::from_secs(self.0.saturating_sub(downcast::<Self>(earlier).0)))
        }
    }

    #[test]
    fn work_is_placed_by_the_device_within_what_the_host_has_seen() {
        let zero = Instant::now();
        let mut clock = Clock::default();
        let mut place = |device: Range<u64>, host: Range<u64>| {
            let within = zero + Duration::from_secs(host.start)..zero + Duration::from_secs(host.end);
            let (start, length) = clock.place(&(Arc::new(At(device.start)) as _), &At(device.end), within).unwrap();
            ((start - zero).as_secs(), length.as_secs())
        };
        assert_eq!(place(500..503, 10..20), (10, 3), "the first starts as it is issued");
        assert_eq!(place(507..508, 11..20), (17, 1));
        assert_eq!(place(502..506, 11..20), (12, 4), "another queue's is read later");
        assert_eq!(place(518..519, 30..40), (30, 1), "the first had started late");
        assert_eq!(place(522..523, 30..40), (34, 1));
        assert_eq!(place(900..902, 50..60), (58, 2), "the device's clock has jumped");
        assert_eq!(place(3..5, 70..80), (70, 2), "it has wrapped around");
    }
}
