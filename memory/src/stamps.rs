//! Which commands have used which bytes of one allocation, and so what a new command must follow.
//!
//! A queue is in order, so one *stamp* stands for all its uses of one run of bytes. The list may overstate, which
//! only costs overlap. It never understates: a stamp goes only when its work has ended, or when a later command that
//! follows that work has stamped all the same bytes.

use std::ops::Range;

use smallvec::SmallVec;

use crate::bytes::Bytes;

/// Past this many stamps of one queue, its two oldest become one.
const MOST_FOR_A_QUEUE: usize = 16;

/// An in-order queue, as far as stamps need to know it.
pub(crate) trait Timeline {
    fn has_completed(&self, number: u64) -> bool;
}

pub(crate) struct Stamp<Q> {
    pub queue: Q,
    bytes: Range<u64>,
    pub last_use: u64,
    /// Zero if it has only read.
    last_write: u64,
}

impl<Q: Timeline> Stamp<Q> {
    #[inline]
    pub fn is_complete(&self) -> bool {
        self.queue.has_completed(self.last_use)
    }

    #[inline]
    fn renew(&mut self, number: u64, writes: bool) {
        self.last_use = number;
        if writes {
            self.last_write = number;
        }
    }
}

pub(crate) struct Stamps<Q>(SmallVec<[Stamp<Q>; 1]>);

impl<Q> Default for Stamps<Q> {
    fn default() -> Self {
        Self(SmallVec::new())
    }
}

impl<Q: Timeline> Stamps<Q> {
    #[inline]
    pub fn all(&self) -> &[Stamp<Q>] {
        &self.0
    }

    /// The commands that an access to `bytes` must follow, each as a queue and a number. Some may be complete.
    pub fn conflicts(&self, bytes: Range<u64>, writes: bool) -> impl Iterator<Item = (&Q, u64)> {
        let near = self.0.iter().filter(move |stamp| stamp.bytes.overlaps(&bytes));
        near.map(move |stamp| (&stamp.queue, if writes { stamp.last_use } else { stamp.last_write }))
    }

    /// Notes an access if the only stamp is its own queue's, for the same bytes, and says whether it was so. That is
    /// the usual case, in which there is nothing to follow.
    #[inline]
    pub fn repeat(&mut self, is_own: impl Fn(&Q) -> bool, number: u64, bytes: Range<u64>, writes: bool) -> bool {
        match &mut self.0[..] {
            [only] if is_own(&only.queue) && only.bytes == bytes => {
                only.renew(number, writes);
                true
            }
            _ => false,
        }
    }

    /// Notes an access by command `number` of `queue`, which follows all its [`conflicts`](Self::conflicts).
    ///
    /// The queue is told by `is_own`, and is made only if there has to be a new stamp.
    pub fn add(
        &mut self,
        (is_own, queue): (impl Fn(&Q) -> bool, impl FnOnce() -> Q),
        number: u64,
        bytes: Range<u64>,
        writes: bool,
    ) {
        let is_same = |stamp: &Stamp<Q>| stamp.bytes == bytes && is_own(&stamp.queue);
        let is_superseded =
            |stamp: &Stamp<Q>| bytes.covers(&stamp.bytes) && (writes || stamp.last_write == 0 && is_own(&stamp.queue));
        self.0.retain(|stamp| is_same(stamp) || !is_superseded(stamp) && !stamp.is_complete());
        if let Some(same) = self.0.iter_mut().find(|stamp| is_same(stamp)) {
            return same.renew(number, writes);
        }
        if self.0.iter().filter(|stamp| is_own(&stamp.queue)).count() >= MOST_FOR_A_QUEUE {
            self.merge_oldest(is_own);
        }
        self.0.push(Stamp { queue: queue(), bytes, last_use: number, last_write: if writes { number } else { 0 } });
    }

    /// The oldest end soonest, so what this overstates is soon forgotten.
    #[cold]
    fn merge_oldest(&mut self, is_own: impl Fn(&Q) -> bool) {
        let oldest = |stamps: &[Stamp<Q>]| {
            let own = (0..stamps.len()).filter(|&at| is_own(&stamps[at].queue));
            own.min_by_key(|&at| stamps[at].last_use).expect("the queue has many stamps")
        };
        let first = self.0.remove(oldest(&self.0));
        let at = oldest(&self.0);
        let second = &mut self.0[at];
        second.bytes = second.bytes.hull(&first.bytes);
        second.last_write = second.last_write.max(first.last_write);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use fastrand::Rng;

    use super::*;

    const QUEUES: usize = 3;

    #[derive(Clone, Copy)]
    struct Queue<'a> {
        id: usize,
        completed: &'a Cell<u64>,
    }

    impl Timeline for Queue<'_> {
        fn has_completed(&self, number: u64) -> bool {
            self.completed.get() >= number
        }
    }

    /// For each queue, the last of its commands that a command follows or is.
    type Clock = [u64; QUEUES];

    /// The model forgets nothing.
    struct Command {
        bytes: Range<u64>,
        writes: bool,
        clock: Clock,
    }

    fn join(a: Clock, b: Clock) -> Clock {
        std::array::from_fn(|queue| a[queue].max(b[queue]))
    }

    /// Runs a random program, and compares the order that stamps give each command with the least that it needs.
    fn check(seed: u64, choose_bytes: impl Fn(&mut Rng) -> Range<u64>, is_exact: bool) {
        let mut rng = Rng::with_seed(seed);
        let completed = [const { Cell::new(0) }; QUEUES];
        let mut stamps = Stamps::<Queue<'_>>::default();
        let mut history = Vec::<Command>::new();
        let mut clocks = [(); QUEUES].map(|()| vec![Clock::default()]);
        for _ in 0..300 {
            let id = rng.usize(..QUEUES);
            let queue = Queue { id, completed: &completed[id] };
            let number = clocks[id].len() as u64;
            let bytes = choose_bytes(&mut rng);
            let writes = rng.u8(..3) == 0;

            let mut in_turn = join(clocks[id][number as usize - 1], completed.each_ref().map(Cell::get));
            in_turn[id] = number;
            let conflicts = history.iter().filter(|old| (writes || old.writes) && old.bytes.overlaps(&bytes));
            let needed = conflicts.fold(in_turn, |clock, old| join(clock, old.clock));
            let followed = stamps.conflicts(bytes.clone(), writes);
            let clock = followed.fold(in_turn, |clock, (other, at)| join(clock, clocks[other.id][at as usize]));
            assert_eq!(join(clock, needed), clock, "seed {seed}: a conflict is not ordered");
            assert!(!is_exact || clock == needed, "seed {seed}: it follows {clock:?} and needs only {needed:?}");

            let is_own = |other: &Queue<'_>| other.id == id;
            if !stamps.repeat(is_own, number, bytes.clone(), writes) {
                stamps.add((is_own, || queue), number, bytes.clone(), writes);
            }
            assert!(stamps.all().iter().filter(|stamp| is_own(&stamp.queue)).count() <= MOST_FOR_A_QUEUE);
            clocks[id].push(clock);
            history.push(Command { bytes, writes, clock });

            if rng.u8(..64) == 0 {
                let ended = &history[rng.usize(..history.len())];
                completed.iter().zip(ended.clock).for_each(|(done, at)| done.set(done.get().max(at)));
            }
        }
    }

    #[test]
    fn a_few_parts_get_just_the_order_that_they_need() {
        // There are 15 such runs.
        let bytes = |rng: &mut Rng| {
            let start = rng.u64(..5);
            start..rng.u64(start + 1..=5)
        };
        (0..20).for_each(|seed| check(seed, bytes, true));
    }

    #[test]
    fn many_parts_get_at_least_that_order_from_few_stamps() {
        let bytes = |rng: &mut Rng| {
            let start = rng.u64(..400);
            start..start + rng.u64(1..8)
        };
        (0..20).for_each(|seed| check(seed, bytes, false));
    }
}
