//! Where a group keeps its memory, and what each item must keep between functions.
//!
//! A thread's scratch space holds the group's local memory, then a *record* for each item: the stage at which it gave
//! way, the registers that pass from one function to another, and its private arrays. Items that never pause share one
//! record. None of this is on the stack, so its size is limited only by memory.
//!
//! Where a kernel has vector code, the items of a gang interleave their records, so that one vector holds a register of
//! them all. Every offset in a record is then multiplied by the number of lanes.

use std::ops::Range;

use falx_core::{Error, ErrorKind, Result};
use falx_ir::{Expr, Kernel, RootInfo, Space};

use super::flow::{Flow, Pause};
use super::liveness::{Liveness, Register};
use super::partition::Partition;

/// Records start at a multiple of this, so that no vector in them lies across two lines.
const CACHE_LINE: u64 = 64;

/// Where a root starts.
#[derive(Clone, Copy)]
pub(super) enum Home {
    /// At this binding.
    Binding(usize),
    /// This far into the scratch space.
    Local(u64),
    /// This far into the record, with the lanes' copies of each element side by side.
    Interleaved(u64),
    /// This far into the record, with one lane's array after another's. It is accessed with types of several sizes.
    Private { offset: u64, bytes: u64 },
    /// At the [`Frame`](crate::program::Frame).
    Frame,
    /// At this address, in one of [`Layout::tables`].
    Table(usize),
}

pub(super) struct Layout {
    /// The definition of each value that is cheaper to make again than to keep.
    pub free: Vec<Option<Expr>>,
    pub liveness: Liveness,
    /// Whether an item may give way in a loop, so that [`Layout::YIELDED_AT`] is kept.
    pub yields: bool,
    /// For each register that passes from one function to another, its offset in a record.
    pub slots: Vec<Option<i32>>,
    /// Indexed by root.
    pub homes: Vec<Home>,
    /// The constant tables, aligned for any scalar.
    pub tables: Vec<Box<[u64]>>,
    /// The offset of the first record in the scratch space.
    pub records: u64,
    /// What one item takes of a record.
    pub item_bytes: u64,
    /// Whether items pause, so that each gang needs a record of its own.
    pub pauses: bool,
    /// The items in a gang.
    pub lanes: u32,
}

impl Layout {
    /// The offset in a record of the `u32` that names the stage at which the item gave way, or is 0.
    pub(super) const YIELDED_AT: i32 = 0;

    pub(super) fn of(kernel: &Kernel, flow: &Flow<'_>, partition: &Partition) -> Self {
        let mut free = kernel.definitions();
        for expr in &mut free {
            expr.take_if(|expr| !matches!(expr, Expr::Const(_) | Expr::Param(_) | Expr::Builtin(_)));
        }
        let liveness = Liveness::of(kernel, flow, partition, |register| matches!(free.get(register.0), Some(Some(_))));
        let yields = flow.stages.iter().any(|stage| stage.after == Some(Pause::Yield));

        let mut slots = vec![None; Register::count(kernel)];
        let mut record = size_of::<u32>() as u64;
        let later_entries = partition.functions[1..].iter().flat_map(|function| &function.entries);
        for register in liveness.at_any(later_entries.copied()) {
            slots[register.0] = Some(reserve(&mut record, register.ty(kernel).size().into()) as i32);
        }

        let mut bindings = 0..;
        let mut local = 0;
        let mut tables = Vec::new();
        let homes = kernel.roots.iter().zip(kernel.access_types()).map(|(root, types)| match root.space {
            Space::Global(_) => Home::Binding(bindings.next().unwrap_or_default()),
            Space::Local(bytes) => Home::Local(reserve(&mut local, bytes)),
            Space::Private(bytes) if types.iter().all(|ty| ty.size() == types[0].size()) => {
                Home::Interleaved(reserve(&mut record, bytes))
            }
            Space::Private(bytes) => Home::Private { offset: reserve(&mut record, bytes), bytes },
            Space::Constant(ref bytes) => Home::Table(tables.push_mut(aligned(bytes)).as_ptr().expose_provenance()),
        });
        let homes = homes.collect();

        let records = local.checked_next_multiple_of(CACHE_LINE).unwrap_or(u64::MAX);
        let item_bytes = reserve(&mut record, 0);
        let pauses = flow.stages.len() > 1;
        Self { free, liveness, yields, slots, homes, tables, records, item_bytes, pauses, lanes: 1 }
    }

    /// The parts of the scratch space that must be zero when a group starts.
    pub(super) fn zeroed(&self, kernel: &Kernel) -> Vec<Range<u64>> {
        let part = |(root, home): (&RootInfo, &Home)| match (&root.space, *home) {
            (&Space::Local(bytes), Home::Local(start)) if root.is_zeroed => Some(start..start + bytes),
            _ => None,
        };
        kernel.roots.iter().zip(&self.homes).filter_map(part).collect()
    }

    /// How many gangs a group has on each axis, the last of a row perhaps in part.
    pub(super) fn gangs(&self, kernel: &Kernel) -> [u32; 3] {
        let [width, height, depth] = kernel.group();
        [width.div_ceil(self.lanes), height, depth]
    }

    /// A size too large stays too large.
    pub(super) fn record_bytes(&self) -> u64 {
        self.item_bytes.saturating_mul(self.lanes.into())
    }

    pub(super) fn scratch_bytes(&self, kernel: &Kernel) -> Result<u64> {
        let count = if self.pauses { self.gangs(kernel).iter().product() } else { 1u32 };
        let bytes = self.record_bytes().checked_mul(count.into()).and_then(|all| all.checked_add(self.records));
        let message = "its private arrays exceed the address space; use a buffer";
        bytes.ok_or_else(|| Error::new(ErrorKind::OutOfMemory, message))
    }
}

/// Takes `bytes` at the end of a block, aligned for any scalar that fits in them. A size too large stays too large.
fn reserve(end: &mut u64, bytes: u64) -> u64 {
    let alignment = if bytes.is_power_of_two() { bytes.min(8) } else { 8 };
    let start = end.checked_next_multiple_of(alignment).unwrap_or(u64::MAX);
    *end = start.saturating_add(bytes);
    start
}

fn aligned(bytes: &[u8]) -> Box<[u64]> {
    let word = |chunk: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| chunk.get(at).copied().unwrap_or(0)));
    bytes.chunks(8).map(word).collect()
}
