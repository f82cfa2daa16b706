//! Failures follow the data: each one marks the bytes that its command could write, and what is computed from that.
//!
//! A mark goes when the memory is overwritten or downloaded, or when the failed command's own event has reported it.
//! Commands are retired later than they are made, so a mark is kept for as long as an earlier one could still meet it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use falx_core::Result;
use falx_scheduler::{Failures, Scheduler};

use crate::allocation::{State, Tenure};
use crate::bytes::Bytes;
use crate::{Allocation, Use};

/// Past this many marked parts of one buffer, the last grows to cover the next.
const MOST_PARTS: usize = 16;

/// The failures that have reached one block.
#[derive(Default)]
pub(crate) struct Poison(Vec<Layer>);

struct Layer {
    life: u32,
    /// The block's count of reports before the one that took these. Only commands made up to then still see them.
    reported_at: Option<u16>,
    bytes: Range<u64>,
    failures: Failures,
}

impl Layer {
    fn is_seen_by(&self, used: &Use) -> bool {
        self.life == used.life && !self.is_over_for(used) && self.bytes.overlaps(&used.bytes())
    }

    /// Whether it had been reported, or its life had ended, when the command was made.
    fn is_over_for(&self, used: &Use) -> bool {
        match used.life.wrapping_sub(self.life).cast_signed() {
            0 => self.reported_at.is_some_and(|at| at.wrapping_sub(used.reports).cast_signed() < 0),
            lives => lives > 0,
        }
    }

    /// Whether the next download of its bytes, in that life, reports it.
    fn is_current(&self, life: u32) -> bool {
        self.life == life && self.reported_at.is_none()
    }
}

impl Poison {
    fn add(&mut self, new: Layer) {
        if new.failures.is_empty() {
            return;
        }
        let is_alike =
            |layer: &Layer| layer.life == new.life && layer.reported_at.is_some() == new.reported_at.is_some();
        let is_same =
            |layer: &Layer| is_alike(layer) && layer.reported_at == new.reported_at && layer.bytes == new.bytes;
        let last_allowed = || (0..self.0.len()).filter(|&at| is_alike(&self.0[at])).nth(MOST_PARTS - 1);
        let Some(at) = self.0.iter().position(is_same).or_else(last_allowed) else { return self.0.push(new) };
        let layer = &mut self.0[at];
        layer.reported_at = new.reported_at;
        layer.bytes = layer.bytes.hull(&new.bytes);
        layer.failures.add_all(&new.failures);
    }
}

impl Allocation {
    fn edit_poison<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        state.poison.0.retain_mut(|layer| {
            layer.failures.forget_acknowledged();
            !layer.failures.is_empty()
        });
        self.is_poisoned.store(!state.poison.0.is_empty(), Relaxed);
        result
    }

    /// Reports the `failures` that a download of it has inherited, and takes them off all of it.
    pub fn report_only(&self, failures: &Failures) -> Result<()> {
        let Some(error) = failures.report_all() else { return Ok(()) };
        let life = self.life.load(Relaxed);
        self.edit_poison(|State { poison, .. }| {
            let reported_at = Some(self.reports.fetch_add(1, Relaxed));
            let take = |layer: &mut Layer| Layer {
                life,
                reported_at,
                bytes: layer.bytes.clone(),
                failures: layer.failures.take_common(failures),
            };
            let taken: Vec<_> = poison.0.iter_mut().filter(|layer| layer.is_current(life)).map(take).collect();
            taken.into_iter().for_each(|layer| poison.add(layer));
        });
        Err(error)
    }
}

impl Use {
    /// Reports the failures that have reached its bytes so far, and takes them off its block.
    pub fn report(&self) -> Result<()> {
        let mut failures = Failures::default();
        inherit(std::slice::from_ref(self), &mut failures);
        self.allocation.report_only(&failures)
    }
}

/// Adds the failures that had reached the memory of a finished command to `inherited`.
#[inline]
pub fn inherit(uses: &[Use], inherited: &mut Failures) {
    for used in uses.iter().filter(|used| !used.overwrites && used.allocation.is_poisoned.load(Relaxed)) {
        let state = used.allocation.state.lock();
        state
            .poison
            .0
            .iter()
            .filter(|layer| layer.is_seen_by(used))
            .for_each(|layer| inherited.add_all(&layer.failures));
    }
}

/// Marks what command `number` of `queue` could write with `failures`. If it `succeeded`, what it overwrote is first
/// made clean.
#[inline]
pub fn bequeath(uses: &[Use], (queue, number): (&Scheduler, u64), succeeded: bool, failures: &Failures) {
    let is_affected = |used: &&Use| used.writes && !failures.is_empty() || used.allocation.is_poisoned.load(Relaxed);
    for used in uses.iter().filter(is_affected) {
        used.allocation.edit_poison(|State { poison, hazards, tenure, .. }| {
            if used.writes {
                // Nothing will ask again about a layer that is over, once every earlier use of its bytes has ended.
                let bytes = used.bytes();
                let is_last_use = hazards.end_with(queue, number);
                let is_dead = |layer: &Layer| layer.is_over_for(used) && (is_last_use || bytes.covers(&layer.bytes));
                poison.0.retain(|layer| !(is_dead(layer) || used.overwrites && succeeded));
                poison.add(Layer { life: used.life, reported_at: None, bytes, failures: failures.clone() });
            }
            // A spare block must not be what holds a failure back from being printed.
            if matches!(tenure, Tenure::Spare(_)) && hazards.end_with(queue, number) {
                *poison = Poison::default();
            }
        });
    }
}
