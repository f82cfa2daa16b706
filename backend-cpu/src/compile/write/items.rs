//! The loops over the items of a group.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, Value, types};
use cranelift_frontend::FunctionBuilder;
use falx_ir::Op;

use super::{IN_BOUNDS, Item};
use crate::compile::Plan;
use crate::program::{Deferred, Frame};

/// A kernel of no more operations, cold ones aside, spends much of its time on the loop over x.
const LIGHT: usize = 24;

/// The items that such a kernel takes in one turn. More gain nothing.
const UNROLLED: u32 = 4;

/// How many items a turn of the loop over x takes.
pub(super) fn unrolling(plan: &Plan<'_>) -> u32 {
    let Plan { kernel, flow, partition, layout, .. } = plan;
    let is_computed = |op: &&&Op| op.results().iter().all(|result| layout.free[result.index()].is_none());
    let warm_ops = flow.nodes.iter().filter(|node| !node.cold).flat_map(|node| &node.ops).filter(is_computed);
    let is_light = partition.functions.len() == 1 && flow.loops.is_empty() && warm_ops.count() <= LIGHT;
    if is_light && kernel.group()[0].is_multiple_of(UNROLLED) { UNROLLED } else { 1 }
}

/// A loop for each axis that takes more than one turn, with x innermost.
pub(in crate::compile) struct ItemLoops {
    size: [u32; 3],
    /// How many items of each axis a turn takes.
    steps: [u32; 3],
    heads: [Option<Block>; 3],
    /// The `i64` id of a turn's first item on each axis.
    first: [Value; 3],
}

impl ItemLoops {
    /// `unrolled` divides the size of axis x.
    pub(in crate::compile) fn open(b: &mut FunctionBuilder<'_>, size: [u32; 3], unrolled: u32) -> Self {
        let zero = b.ins().iconst(types::I64, 0);
        let steps = [unrolled, 1, 1];
        let mut loops = Self { size, steps, heads: [None; 3], first: [zero; 3] };
        for axis in (0..3).rev().filter(|&axis| size[axis] > steps[axis]) {
            let head = *loops.heads[axis].insert(b.create_block());
            loops.first[axis] = b.append_block_param(head, types::I64);
            b.ins().jump(head, &[zero.into()]);
            b.switch_to_block(head);
        }
        loops
    }

    /// The id of the item that is `offset` along x from the turn's first.
    pub(in crate::compile) fn id(&self, b: &mut FunctionBuilder<'_>, offset: u32) -> [Value; 3] {
        let [x, y, z] = self.first;
        [b.ins().iadd_imm_u(x, i64::from(offset)), y, z]
    }

    pub(in crate::compile) fn close(self, b: &mut FunctionBuilder<'_>) {
        for axis in 0..3 {
            let Some(head) = self.heads[axis] else { continue };
            let next = b.ins().iadd_imm_u(self.first[axis], i64::from(self.steps[axis]));
            let more = b.ins().icmp_imm_u(IntCC::UnsignedLessThan, next, i64::from(self.size[axis]));
            let after = b.create_block();
            b.ins().brif(more, head, &[next.into()], after, &[]);
            b.switch_to_block(after);
        }
    }
}

/// Where the fields of a [`Deferred`] are, from an address that [`deferred_entry`] gives: its start, its end, y and z.
const DEFERRED_FIELDS: [usize; 4] = [
    offset_of!(Frame, deferred) + offset_of!(Deferred, start),
    offset_of!(Frame, deferred) + offset_of!(Deferred, end),
    offset_of!(Frame, deferred) + offset_of!(Deferred, y),
    offset_of!(Frame, deferred) + offset_of!(Deferred, z),
];

fn deferred_entry(b: &mut FunctionBuilder<'_>, frame: Value, number: Value) -> Value {
    let offset = b.ins().imul_imm_u(number, size_of::<Deferred>() as i64);
    b.ins().iadd(frame, offset)
}

/// Adds to [`Frame::deferred`] the items from `start` to just before `end`, in the row of `item`.
pub(in crate::compile) fn defer(b: &mut FunctionBuilder<'_>, item: &Item<'_>, [start, end]: [Value; 2]) {
    let count = b.ins().load(types::I64, IN_BOUNDS, item.frame, offset_of!(Frame, deferred_count) as i32);
    let entry = deferred_entry(b, item.frame, count);
    for (field, offset) in [start, end, item.id[1], item.id[2]].into_iter().zip(DEFERRED_FIELDS) {
        b.ins().istore16(IN_BOUNDS, field, entry, offset as i32);
    }
    let count = b.ins().iadd_imm_u(count, 1);
    b.ins().store(IN_BOUNDS, count, item.frame, offset_of!(Frame, deferred_count) as i32);
}

/// Writes the loops over the items in [`Frame::deferred`], which has at least one entry.
pub(super) fn each_deferred(
    b: &mut FunctionBuilder<'_>,
    plan: &Plan<'_>,
    frame: Value,
    item: impl FnOnce(&mut FunctionBuilder<'_>, [Value; 3]),
) {
    let [entries, items, next_entry, after] = [(); 4].map(|()| b.create_block());
    let [number, x] = [entries, items].map(|head| b.append_block_param(head, types::I64));
    let zero = b.ins().iconst(types::I64, 0);
    b.ins().jump(entries, &[zero.into()]);

    b.switch_to_block(entries);
    let entry = deferred_entry(b, frame, number);
    let [start, end, y, z] = DEFERRED_FIELDS.map(|offset| b.ins().uload16(types::I64, IN_BOUNDS, entry, offset as i32));
    let [y, z] = [(1, y), (2, z)].map(|(axis, id)| if plan.kernel.group()[axis] == 1 { zero } else { id });
    b.ins().jump(items, &[start.into()]);

    b.switch_to_block(items);
    item(b, [x, y, z]);
    let next = b.ins().iadd_imm_u(x, 1);
    let more = b.ins().icmp(IntCC::UnsignedLessThan, next, end);
    b.ins().brif(more, items, &[next.into()], next_entry, &[]);

    b.switch_to_block(next_entry);
    let next = b.ins().iadd_imm_u(number, 1);
    let count = b.ins().load(types::I64, IN_BOUNDS, frame, offset_of!(Frame, deferred_count) as i32);
    let more = b.ins().icmp(IntCC::UnsignedLessThan, next, count);
    b.ins().brif(more, entries, &[next.into()], after, &[]);
    b.switch_to_block(after);
}

/// The `i64` position of an item in a group of this size.
pub(super) fn position(b: &mut FunctionBuilder<'_>, size: [u32; 3], id: [Value; 3]) -> Value {
    (0..2).rev().fold(id[2], |outer, axis| {
        let row = b.ins().imul_imm_u(outer, i64::from(size[axis]));
        b.ins().iadd(row, id[axis])
    })
}
