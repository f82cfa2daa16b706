//! Which launches are refused for a race, and which are watched for one.
//!
//! Watching never makes a launch fail. Where its program or its shadow memory cannot be had, the launch runs unwatched.

use std::collections::BTreeSet;
use std::fmt;

use falx_ir as ir;
use falx_lang::Checking;
use falx_memory::Request;
use falx_scheduler::console;
use parking_lot::Mutex;

use super::args::Slice;
use super::plan::{Checked, Code};
use super::{Compiled, Geometry, Plan};
use crate::graph::recorder;
use crate::{Device, Error, ErrorKind, MemInfo, Queue, Result, settings};

/// Unless `FALX_CHECK=1`, the most items of a watched launch.
const MOST_ITEMS: u64 = 1 << 20;

/// Likewise, the most bytes that it may write: in its arguments, its heap, and the local memory of all its groups.
const MOST_BYTES: u64 = 16 << 20;

/// Likewise, the most accesses in its kernel. Each adds about as much to compile as a small kernel has.
const MOST_ACCESSES: usize = 1000;

fn watches_every_launch() -> bool {
    settings::get().checking == Ok(Checking::EveryLaunch)
}

/// The shadow memory of one launch.
pub(super) struct ShadowMemory {
    pub memory: MemInfo,
    layout: ir::ShadowLayout,
}

impl ShadowMemory {
    /// Gives none if it might take room that the program needs.
    pub fn allocate(queue: &Queue, kernel: &str, layout: ir::ShadowLayout) -> Option<Self> {
        // A graph keeps its memory, so nothing could make room later.
        if recorder::is_recording() && queue.open_device().pool.has_limit() {
            return unwatched(kernel, "it is in a graph, on a device with a memory limit");
        }
        match queue.take_memory(Request::optional(layout.bytes)) {
            Ok(memory) => Some(Self { memory, layout }),
            Err(error) => unwatched(kernel, error),
        }
    }

    /// The arguments' scalars, and after them the parameters that say where its parts are.
    pub fn scalars(&self, arguments: &[u8]) -> Vec<u8> {
        [arguments, bytemuck::cast_slice(&self.layout.params)].concat()
    }
}

/// What to watch in a kernel, unless it needs no watching or is too long for it.
pub(super) fn shadow_of(source: &ir::Kernel, shape: &ir::Shape, device: &Device) -> Option<ir::Shadow> {
    let shadow = ir::Shadow::of(source, shape.group, device.target(), device.info().limits.local_memory)?;
    if shadow.accesses() > MOST_ACCESSES && !watches_every_launch() {
        return unwatched(&source.name, format_args!("it has more than {MOST_ACCESSES} accesses to watch"));
    }
    Some(shadow)
}

/// Tells why a launch goes unwatched. Whoever has asked for every launch is told on stderr, once for each kernel.
#[cold]
pub(super) fn unwatched<T>(kernel: &str, why: impl fmt::Display) -> Option<T> {
    static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    tracing::info!(kernel, %why, "not checked for races");
    if watches_every_launch() && TOLD.lock().insert(kernel.to_owned()) {
        console::warn(format_args!("kernel `{kernel}` runs without the check for races: {why}"));
    }
    None
}

impl Plan<'_> {
    /// Whether to ask for the program that watches for races.
    #[inline]
    pub(super) fn is_watched(&self, geometry: &Geometry) -> Result<bool> {
        let Code::Rust(source) = &self.code else { return Ok(false) };
        let is_wanted = match settings::get().checking {
            Ok(Checking::ByProfile) => source.debug_assertions && self.is_small(geometry),
            Ok(Checking::EveryLaunch) => true,
            Ok(Checking::NoLaunch | Checking::AsRelease) => false,
            Err(message) => return Err(Error::new(ErrorKind::InvalidArgument, message)),
        };
        Ok(is_wanted && !self.is_trial && self.has_anything_to_find(geometry) && self.can_be_watched())
    }

    fn is_small(&self, geometry: &Geometry) -> bool {
        let written = self.args.slices.iter().map(|slice| match slice {
            Slice::Device { span, write: true } => span.len,
            Slice::HostMut(bytes) => bytes.len() as u64,
            Slice::Device { .. } | Slice::Host(_) => 0,
        });
        geometry.items() <= MOST_ITEMS && written.fold(self.scratch.heap, u64::saturating_add) <= MOST_BYTES
    }

    /// A lone item cannot race, but it may read local memory or heap that it has not written.
    fn has_anything_to_find(&self, geometry: &Geometry) -> bool {
        let may_have_unwritten = geometry.group.is_some() || self.scratch.heap > 0;
        geometry.items() > u64::from(!may_have_unwritten)
    }

    /// Native code accesses memory unseen, and a back end's options may suit only the program that was written.
    fn can_be_watched(&self) -> bool {
        let is_plain = self.compiler.is_none() && self.options.is_none();
        is_plain || unwatched(self.name(), "it has native code, or launch options of a back end").unwrap_or(false)
    }

    /// For a launch of a program that watches.
    pub(super) fn shadow_layout(&self, checked: &Checked, shadow: &ir::Shadow) -> Option<ir::ShadowLayout> {
        let sizes = self.args.slices.iter().map(|slice| match slice {
            Slice::Device { span, .. } => span.len,
            Slice::Host(bytes) => bytes.len() as u64,
            Slice::HostMut(bytes) => bytes.len() as u64,
        });
        let heap = self.scratch.heap_with_header();
        match shadow.lay_out(self.item_range(&checked.geometry).items(), &Vec::from_iter(sizes), heap) {
            Some(layout)
                if layout.watched_bytes <= MOST_BYTES + ir::Prepared::HEAP_HEADER || watches_every_launch() =>
            {
                Some(layout)
            }
            _ => unwatched(self.name(), "it has too many items, or too much memory that it may write"),
        }
    }

    /// Fails if the kernel has a certain race, and this launch the items for it.
    #[inline]
    pub(super) fn refuse_race(&self, kernel: &Compiled, geometry: &Geometry, group: [u32; 3]) -> Result<()> {
        kernel.certain_races.iter().try_for_each(|race| self.refuse(race, kernel, geometry, group))
    }

    #[cold]
    fn refuse(&self, race: &ir::CertainRace, kernel: &Compiled, geometry: &Geometry, group: [u32; 3]) -> Result<()> {
        let ir::CertainRace { name, location: ir::Location { file, line, column }, within_groups, .. } = race;
        let (count, who) = match (within_groups, geometry.of_groups) {
            (true, _) => (group.iter().product::<u32>().into(), "items of a work-group"),
            (false, false) => (geometry.items(), "items of its launch"),
            (false, true) => (geometry.items(), "groups of its launch"),
        };
        // Where it takes the arguments to say so, the fault of a watched launch is more telling.
        let is_left_to_shadow = kernel.shadow.is_some() && !race.is_unconditional();
        if count == 1
            || geometry.is_empty()
            || is_left_to_shadow
            || !race.happens(geometry.range, self.args.scalars.bytes())
        {
            return Ok(());
        }
        let message = format!(
            "kernel `{}` has a data race at {file}:{line}:{column}: all {count} {who} update the same element of \
             `{name}`; make its elements `Atomic` and use a method such as `fetch_add`, or use a reduction",
            self.name()
        );
        Err(Error::new(ErrorKind::InvalidLaunch, message))
    }
}
