//! A program that is ready to launch, and its unloading.

use std::sync::Arc;

use falx_ir as ir;
use smallvec::SmallVec;

use crate::backend::Program;
use crate::native::Loaded;
use crate::{Fault, process};

/// About what one instruction takes, in the driver's forms of it.
const BYTES_PER_INSTRUCTION: u64 = 256;

/// A program, with what it takes to launch it.
#[derive(Clone)]
pub(crate) struct Compiled {
    pub name: Arc<str>,
    pub program: Arc<dyn Program>,
    /// Without its body. Absent for native code.
    pub prepared: Option<Arc<ir::Prepared>>,
    /// The bindings that follow the arguments'.
    pub(super) added: SmallVec<[ir::Source; 4]>,
    pub can_fault: bool,
    /// What it watches, if it looks for races.
    pub(super) shadow: Option<Arc<ir::Shadow>>,
    pub(super) certain_races: Vec<ir::CertainRace>,
    /// An estimate of the memory that it takes, in bytes.
    pub(super) footprint: u64,
    /// Whether its items know of their groups, so that a fault should name those too.
    in_groups: bool,
    /// Dropped after `program`, so that this is what unloads it.
    _unloader: Arc<Unloader>,
}

/// The last references to a program, and to the native code that it is part of.
struct Unloader {
    program: Option<Arc<dyn Program>>,
    module: Option<Arc<Loaded>>,
}

impl Drop for Unloader {
    fn drop(&mut self) {
        let last = (self.program.take(), self.module.take());
        if process::is_forked() {
            std::mem::forget(last);
        } else {
            // Unloading can wait for the whole device.
            falx_scheduler::destroy(move || drop(last));
        }
    }
}

impl Compiled {
    /// A program that takes the arguments as they are, and records no faults.
    pub fn native(name: &str, program: Arc<dyn Program>, module: Arc<Loaded>) -> Self {
        let _unloader = Arc::new(Unloader { program: Some(program.clone()), module: Some(module) });
        Self {
            name: name.into(),
            program,
            prepared: None,
            added: SmallVec::new(),
            can_fault: false,
            shadow: None,
            certain_races: Vec::new(),
            footprint: 0,
            in_groups: false,
            _unloader,
        }
    }

    /// The program of a Rust kernel over `grid`.
    pub(super) fn new(program: Arc<dyn Program>, mut prepared: ir::Prepared, grid: ir::Grid) -> Self {
        let sources = prepared.kernel.bindings().map(|(_, global)| global.source);
        let added: SmallVec<_> = sources.filter(|&source| source != ir::Source::Argument).collect();
        let footprint = footprint(&prepared.kernel);
        // Launching needs only the kernel's declarations.
        prepared.kernel.body = Vec::new();
        Self {
            name: prepared.kernel.name.as_str().into(),
            _unloader: Arc::new(Unloader { program: Some(program.clone()), module: None }),
            program,
            can_fault: added.iter().any(|source| matches!(source, ir::Source::FaultClaims | ir::Source::FaultRecords)),
            added,
            shadow: None,
            certain_races: Vec::new(),
            footprint,
            in_groups: matches!(grid, ir::Grid::NdRange(_)),
            prepared: Some(Arc::new(prepared)),
        }
    }

    /// The same, keeping alive the native code that it was linked with.
    pub(super) fn part_of(self, module: Option<Arc<Loaded>>) -> Self {
        let _unloader = Arc::new(Unloader { program: Some(self.program.clone()), module });
        Self { _unloader, ..self }
    }

    /// The memory that each launch needs for itself, in the order of its bindings.
    #[inline]
    pub(super) fn scratch(&self) -> impl Iterator<Item = ir::Source> {
        let is_scratch = |source: &_| matches!(source, ir::Source::Heap | ir::Source::PrintLog | ir::Source::Shadow);
        self.added.iter().copied().filter(is_scratch)
    }

    /// The fault in one of its records, if there is one.
    pub fn fault(&self, record: &[u32; ir::Prepared::FAULT_WORDS]) -> Option<Fault> {
        let prepared = self.prepared.as_ref()?;
        let ir::FaultReport { message, location, id, .. } = prepared.fault(record)?;
        let group: Vec<_> = prepared.kernel.group()[..id.len()].iter().rev().map(|&size| size as usize).collect();
        let id = id.into_iter().map(|id| id as usize).collect();
        let fault = Fault::new(&prepared.kernel.name, message, (location.file, location.line, location.column), id);
        Some(if self.in_groups { fault.in_groups_of(&group) } else { fault })
    }
}

fn footprint(kernel: &ir::Kernel) -> u64 {
    let mut bytes = 0;
    kernel.walk(|_| bytes += BYTES_PER_INSTRUCTION);
    for root in &kernel.roots {
        if let ir::Space::Constant(table) = &root.space {
            // The driver has a copy too.
            bytes += 2 * table.len() as u64;
        }
    }
    bytes
}
