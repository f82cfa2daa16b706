//! The programs that devices and queues keep in memory.
//!
//! Each cache is bounded, and gives up the kernel that was used longest ago. Commands and graphs hold their own
//! references, so a program is unloaded only once they too are done with it.

use std::any::TypeId;
use std::sync::{Arc, OnceLock};

use falx_ir as ir;
use falx_lang::__lang::{Sharing, Usage};
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::Compiled;
use super::args::{Constants, Sizes};
use crate::Result;

/// The most kernels in one cache.
const MOST_KERNELS: usize = 1024;

/// The most memory that their programs may take, by [`Compiled::footprint`].
const MOST_BYTES: u64 = 256 << 20;

/// All that a kernel is compiled for, besides whether its checks are proven.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ProgramKey {
    pub kernel: TypeId,
    pub usage: UsageKey,
    pub constants: Constants,
    /// All if the launch is specialised. Otherwise those that are 1 if it has tiles, or else none.
    pub sizes: Sizes,
    pub shape: ir::Shape,
    /// Whether it is to look for races, if it can.
    pub watched: bool,
}

/// What tells one [`Usage`] of a kernel from another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct UsageKey {
    has_start: bool,
    step: Option<(TypeId, Sharing, Option<TypeId>)>,
}

impl UsageKey {
    #[inline]
    pub fn of(Usage { has_start, step }: &Usage) -> Self {
        let step = step.as_ref().map(|step| (step.reducer.id, step.sharing, step.destination.map(|to| to.id)));
        Self { has_start: *has_start, step }
    }
}

/// A device's programs. Each is compiled by the first thread to want it, while others that do wait.
#[derive(Default)]
pub(crate) struct DeviceKernels(Mutex<Bounded<Arc<DeviceEntry>>>);

/// One kernel on a device.
#[derive(Default)]
pub(super) struct DeviceEntry {
    pub proof: OnceLock<Result<Option<Arc<ir::Proof>>>>,
    /// With checks, and without.
    pub programs: [OnceLock<Result<Compiled>>; 2],
}

impl DeviceKernels {
    pub(super) fn entry(&self, key: &ProgramKey) -> Arc<DeviceEntry> {
        self.0.lock().entry(key).value.clone()
    }

    /// Counts the programs that are now in `key`'s entry, and makes room for them.
    pub(super) fn account(&self, key: &ProgramKey) {
        let footprint = |entry: &Arc<DeviceEntry>| {
            entry.programs.iter().filter_map(OnceLock::get).flatten().map(|program| program.footprint).sum()
        };
        let _dropped_unlocked = self.0.lock().account(key, footprint);
    }

    pub(super) fn forget(&self, key: &ProgramKey) {
        let _dropped_unlocked = self.0.lock().remove(key);
    }
}

/// A queue's own copy of those that it has launched, so that queues share no lock and no counter on the launch path.
#[derive(Default)]
pub(crate) struct QueueKernels(Mutex<Bounded<QueueEntry>>);

#[derive(Default)]
struct QueueEntry {
    proof: Option<Arc<ir::Proof>>,
    programs: [Option<Arc<Compiled>>; 2],
}

impl QueueKernels {
    /// The program for a launch with this range and these scalars.
    #[inline]
    pub(super) fn get(&self, key: &ProgramKey, range: [u64; 3], scalars: &[u8]) -> Option<Arc<Compiled>> {
        let mut kernels = self.0.lock();
        let QueueEntry { proof, programs } = kernels.get(key)?;
        programs[usize::from(proof.as_ref().is_some_and(|proof| proof.holds(range, scalars)))].clone()
    }

    pub(super) fn insert(&self, key: &ProgramKey, proof: Option<Arc<ir::Proof>>, proven: bool, program: Arc<Compiled>) {
        let mut kernels = self.0.lock();
        let entry = &mut kernels.entry(key).value;
        entry.proof = proof;
        let _replaced = entry.programs[usize::from(proven)].replace(program);
        let _evicted = kernels.account(key, |entry| entry.programs.iter().flatten().map(|it| it.footprint).sum());
        // Unloading a program can block, so the lock goes first.
        drop(kernels);
    }
}

/// Entries in the order of their last use.
struct Bounded<T> {
    entries: LruCache<ProgramKey, Weighed<T>, FxBuildHasher>,
    /// The sum over all entries.
    bytes: u64,
}

#[derive(Default)]
struct Weighed<T> {
    value: T,
    bytes: u64,
}

impl<T> Default for Bounded<T> {
    fn default() -> Self {
        Self { entries: LruCache::unbounded_with_hasher(FxBuildHasher), bytes: 0 }
    }
}

impl<T: Default> Bounded<T> {
    #[inline]
    fn get(&mut self, key: &ProgramKey) -> Option<&T> {
        // A loop often launches one kernel again, which needs no hash and no change of order.
        let is_latest = self.entries.peek_mru().is_some_and(|(latest, _)| latest == key);
        let entry = if is_latest { self.entries.peek_mru()?.1 } else { self.entries.get(key)? };
        Some(&entry.value)
    }

    fn entry(&mut self, key: &ProgramKey) -> &mut Weighed<T> {
        self.entries.get_or_insert_mut(key.clone(), Weighed::default)
    }

    /// Weighs an entry again, and gives those that must go to make room. That one stays, however large it is.
    fn account(&mut self, key: &ProgramKey, weigh: impl FnOnce(&T) -> u64) -> Vec<T> {
        if let Some(entry) = self.entries.get_mut(key) {
            self.bytes -= entry.bytes;
            entry.bytes = weigh(&entry.value);
            self.bytes += entry.bytes;
        }
        let mut evicted = Vec::new();
        while (self.entries.len() > MOST_KERNELS || self.entries.len() > 1 && self.bytes > MOST_BYTES)
            && let Some((_, oldest)) = self.entries.pop_lru()
        {
            self.bytes -= oldest.bytes;
            evicted.push(oldest.value);
        }
        evicted
    }

    fn remove(&mut self, key: &ProgramKey) -> Option<T> {
        let entry = self.entries.pop(key)?;
        self.bytes -= entry.bytes;
        Some(entry.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds an entry of so many mebibytes, and gives the sizes of those that it evicts.
    fn add(cache: &mut Bounded<u64>, mebibytes: u64) -> Vec<u64> {
        let constants = Constants::from_slice(&[mebibytes]);
        let key = &ProgramKey {
            kernel: TypeId::of::<()>(),
            usage: UsageKey::default(),
            constants,
            sizes: Sizes::default(),
            shape: ir::Shape::new([1; 3]),
            watched: false,
        };
        cache.entry(key).value = mebibytes;
        cache.account(key, |mebibytes| mebibytes << 20)
    }

    #[test]
    fn large_programs_evict_the_least_recently_used_but_never_themselves() {
        let cache = &mut Bounded::default();
        for mebibytes in [100, 101, 100, 55] {
            assert_eq!(add(cache, mebibytes), [0_u64; 0]);
        }
        assert_eq!(add(cache, 1), [101]);
        assert_eq!(add(cache, 999), [100, 55, 1]);
        assert_eq!(add(cache, 2), [999]);
    }
}
