//! Remembering which candidate won, in memory and in the disk cache.
//!
//! Both keys cover the device, the choices, and each launch's settings and class of sizes. They differ in how they
//! name a Rust kernel. Its type is enough in one process, but on disk it takes a hash of its IR, and so a lowering.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::num::NonZero;
use std::sync::LazyLock;

use falx_core::cache::{DiskCache, Key};
use lru::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use super::candidate::with_arguments;
use super::{Candidate, Candidates};
use crate::launch::Code;
use crate::{Result, process};

/// The position of each race's winner, by the key's text.
static WINNERS: LazyLock<Mutex<LruCache<String, usize, FxBuildHasher>>> =
    LazyLock::new(|| Mutex::new(LruCache::with_hasher(const { NonZero::new(1024).unwrap() }, FxBuildHasher)));

/// The position of the winner: one that is remembered, or else the one that `race` finds.
pub(super) fn recall_or(
    labels: &[String],
    candidates: Candidates<'_>,
    race: impl FnOnce(Candidates<'_>) -> Result<usize>,
) -> Result<usize> {
    process::check()?;
    let in_memory = key(labels, candidates, kernel_type)?.to_string();
    if let Some(&winner) = WINNERS.lock().get(&in_memory) {
        return Ok(winner);
    }
    let on_disk = key(labels, candidates, kernel_code)?;
    let cache = DiskCache::global();
    let stored = cache.get(&on_disk).and_then(|bytes| bytes.try_into().ok()).map(usize::from_le_bytes);
    let winner = match stored.filter(|&winner| winner < labels.len()) {
        Some(winner) => winner,
        None => race(candidates).inspect(|winner| cache.put(&on_disk, &winner.to_le_bytes()))?,
    };
    WINNERS.lock().put(in_memory, winner);
    Ok(winner)
}

fn key(labels: &[String], candidates: Candidates<'_>, kernel: fn(Candidate) -> u64) -> Result<Key> {
    labels.iter().enumerate().try_fold(Key::new("tune"), |key, (at, label)| {
        let candidate = candidates(at).map_err(|error| error.context(format_args!("candidate `{label}`")))?;
        Ok(key.with(label).with(class(&candidate)?.to_le_bytes()).with(kernel(candidate).to_le_bytes()))
    })
}

/// A hash of all that a launch's time is taken to depend on, but for its Rust kernel.
fn class(Candidate { plan, arguments, queue, checked }: &Candidate) -> Result<u64> {
    let device = queue.as_ref().map_err(Clone::clone)?.device();
    let info = device.info();
    let hardware = (device.backend(), &info.name, &info.driver, info.compute_units);

    let magnitude = |size: u64| size.checked_next_power_of_two().filter(|_| size > 0);
    let range = plan.geometry.map(|geometry| (geometry.range.map(magnitude), geometry.group));
    let bytes: Vec<_> = arguments.iter().map(|argument| magnitude(argument.bytes())).collect();
    let lengths: Vec<_> = plan.args.sizes().into_iter().map(|(_, size)| magnitude(size)).collect();
    // A group may divide one range of a class and not the next.
    let sizes = (range, bytes, lengths, checked.is_ok());

    let native = match &plan.code {
        Code::Rust(_) => plan.compiler.as_ref().map(|compiler| compiler.build()),
        Code::Native(code) => Some(code.build()),
    };
    let options = plan.options.as_ref().map(|options| format!("{options:?}"));
    let settings = (&plan.args.constants[..], plan.max_registers, plan.specialized, options);
    Ok(hash((hardware, sizes, plan.name(), native, settings)))
}

fn kernel_type(candidate: Candidate) -> u64 {
    match &candidate.plan.code {
        Code::Rust(source) => hash(source.id),
        Code::Native(_) => 0,
    }
}

fn kernel_code(Candidate { plan, arguments, checked, .. }: Candidate) -> u64 {
    let plan = with_arguments(plan, &arguments);
    match (&plan.code, checked) {
        (Code::Rust(source), Ok(checked)) => hash(plan.compilation(source, &checked).fingerprint().ok()),
        (Code::Rust(_), Err(_)) | (Code::Native(_), _) => 0,
    }
}

/// The same in each run of one program.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
