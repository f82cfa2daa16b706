//! Writes a stage or a part as a Cranelift function: how an item comes in, moves between nodes, and leaves.

mod item;
mod items;
mod operations;
mod registers;

use std::collections::{BTreeMap, HashMap};
use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, AbiParam, InstBuilder, MemFlagsData, Signature, types};
use cranelift_codegen::isa::CallConv;
use cranelift_frontend::{FunctionBuilder, Switch};
use falx_ir::Scalar;

pub(super) use self::item::Item;
pub(super) use self::items::{ItemLoops, defer};
use self::registers::Registers;
use super::Plan;
use super::flow::{End, NodeId, Pause};
use super::layout::Layout;
use super::partition::Function;
use crate::program::{Frame, PartFn};

/// Every access is in bounds. None claims alignment, which scalars gain nothing from.
pub(super) const IN_BOUNDS: MemFlagsData = MemFlagsData::new().with_notrap();

/// For what stays the same throughout a call. Cranelift shares such loads, and moves them out of loops.
pub(super) const INVARIANT: MemFlagsData = IN_BOUNDS.with_readonly().with_can_move();

/// That of a [`StageFn`](crate::program::StageFn) or of a [`PartFn`].
pub(super) fn signature(function: &Function, call_conv: CallConv) -> Signature {
    if function.stage.is_some() { stage_signature(call_conv) } else { part_signature(call_conv) }
}

pub(super) fn stage_signature(call_conv: CallConv) -> Signature {
    Signature { params: vec![AbiParam::new(types::I64)], returns: Vec::new(), call_conv }
}

fn part_signature(call_conv: CallConv) -> Signature {
    let word = AbiParam::new(types::I64);
    Signature { params: vec![word; 5], returns: vec![word], call_conv }
}

pub(super) fn write(b: &mut FunctionBuilder<'_>, plan: &Plan<'_>, function: &Function) {
    let start = b.create_block();
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let arguments = b.block_params(start).to_vec();
    match (function.stage, &arguments[..]) {
        (Some(stage), &[frame]) if plan.vectors[stage].is_some() => {
            items::each_deferred(b, plan, frame, |b, id| Writer::new(b, plan, function, frame, id).stage(stage));
            b.ins().return_(&[]);
        }
        (Some(stage), &[frame]) => {
            let unrolled = items::unrolling(plan);
            let loops = ItemLoops::open(b, plan.kernel.group(), unrolled);
            for offset in 0..unrolled {
                let id = loops.id(b, offset);
                Writer::new(b, plan, function, frame, id).stage(stage);
            }
            loops.close(b);
            b.ins().return_(&[]);
        }
        (None, &[frame, entry, x, y, z]) => Writer::new(b, plan, function, frame, [x, y, z]).part(entry),
        _ => unreachable!("the function has its `signature`"),
    }
    b.seal_all_blocks();
}

/// Writes what one item does.
struct Writer<'a, 'f> {
    b: &'a mut FunctionBuilder<'f>,
    plan: &'a Plan<'a>,
    function: &'a Function,
    item: Item<'a>,
    /// The item's `i64` lane in the record of its gang.
    lane: clif::Value,
    registers: Registers,
    blocks: HashMap<NodeId, clif::Block>,
    /// The blocks that stand for nodes of other functions.
    exits: BTreeMap<NodeId, clif::Block>,
    /// Reached once the item has paused or ended.
    done: clif::Block,
}

impl<'a, 'f> Writer<'a, 'f> {
    fn new(
        b: &'a mut FunctionBuilder<'f>,
        plan: &'a Plan<'a>,
        function: &'a Function,
        frame: clif::Value,
        id: [clif::Value; 3],
    ) -> Self {
        let item = Item::new(b, plan.kernel, &plan.layout, frame, id);
        let lane = item.lane(b);
        let blocks = function.nodes.iter().map(|&node| (node, b.create_block())).collect();
        let done = b.create_block();
        let registers = Registers::of(plan, function);
        Self { b, plan, function, item, lane, registers, blocks, exits: BTreeMap::new(), done }
    }

    /// Writes the body of the item loops, and leaves its last block open.
    fn stage(mut self, number: usize) {
        let stage = &self.plan.flow.stages[number];
        if stage.after == Some(Pause::Yield) {
            self.skip_unless_yielded_at(number);
        }
        if self.plan.layout.yields {
            self.note_yield(0);
        }
        match stage.after {
            None => self.clear_registers(stage.start),
            Some(_) => self.restore_registers(&[stage.start]),
        }
        self.b.ins().jump(self.blocks[&stage.start], &[]);
        self.function.nodes.iter().for_each(|&node| self.node(node));
        if !self.exits.is_empty() {
            let call = self.b.create_block();
            self.write_exits(|b, entry| _ = b.ins().jump(call, &[entry.into()]));
            self.call_parts(call);
        }
        self.b.switch_to_block(self.done);
    }

    fn part(mut self, entry: clif::Value) {
        self.restore_registers(&self.function.entries);
        let (first, others) = self.function.entries.split_first().expect("a part has only nodes that are reached");
        let mut switch = Switch::new();
        others.iter().for_each(|node| switch.set_entry(self.plan.partition.entries[node].into(), self.blocks[node]));
        switch.emit(self.b, entry, self.blocks[first]);
        self.function.nodes.iter().for_each(|&node| self.node(node));
        self.write_exits(|b, entry| _ = b.ins().return_(&[entry]));
        self.b.switch_to_block(self.done);
        let none = self.b.ins().iconst(types::I64, 0);
        self.b.ins().return_(&[none]);
    }

    fn skip_unless_yielded_at(&mut self, stage: usize) {
        let (base, offset) = self.item.slot(self.b, Layout::YIELDED_AT, Scalar::U32);
        let at = self.b.ins().load(types::I32, IN_BOUNDS, base, offset);
        let here = self.b.ins().icmp_imm_u(IntCC::Equal, at, stage as i64);
        let resumed = self.b.create_block();
        self.b.ins().brif(here, resumed, &[], self.done, &[]);
        self.b.switch_to_block(resumed);
    }

    fn node(&mut self, id: NodeId) {
        let node = &self.plan.flow.nodes[id];
        self.open(self.blocks[&id], node.cold);
        node.ops.iter().for_each(|op| self.op(op));
        match node.end {
            End::Jump(to) => {
                let to = self.block_of(to);
                self.b.ins().jump(to, &[])
            }
            End::Branch(condition, then, otherwise) => {
                let condition = self.get(condition);
                let [then, otherwise] = [then, otherwise].map(|node| self.block_of(node));
                self.b.ins().brif(condition, then, &[], otherwise, &[])
            }
            End::Pause(stage) => {
                self.pause(stage);
                self.b.ins().jump(self.done, &[])
            }
            End::Abandon if self.function.stage.is_some() => self.b.ins().return_(&[]),
            End::Return | End::Abandon => self.b.ins().jump(self.done, &[]),
        };
    }

    fn open(&mut self, block: clif::Block, cold: bool) {
        self.b.switch_to_block(block);
        if cold {
            self.b.set_cold_block(block);
        }
    }

    fn block_of(&mut self, node: NodeId) -> clif::Block {
        let own = self.blocks.get(&node).copied();
        own.unwrap_or_else(|| *self.exits.entry(node).or_insert_with(|| self.b.create_block()))
    }

    /// Saves what the item needs in a stage, and says that it goes on there.
    fn pause(&mut self, number: usize) {
        let stage = &self.plan.flow.stages[number];
        self.save_registers(stage.start);
        if stage.after == Some(Pause::Yield) {
            self.note_yield(number);
            self.store_word(self.item.frame, offset_of!(Frame, yielded) as i32, 1);
        } else {
            self.store_word(self.item.frame, offset_of!(Frame, next) as i32, number);
        }
    }

    /// Has each exit save what the item needs, and then `leave` with the number of the entry at which it goes on.
    fn write_exits(&mut self, leave: impl Fn(&mut FunctionBuilder<'_>, clif::Value)) {
        for (node, block) in std::mem::take(&mut self.exits) {
            self.open(block, self.plan.flow.nodes[node].cold);
            self.save_registers(node);
            let entry = self.b.ins().iconst(types::I64, i64::from(self.plan.partition.entries[&node]));
            leave(self.b, entry);
        }
    }

    /// Makes `block` call one part after another, from the entry that it is given, until the item pauses or ends.
    /// Parts never call each other, so the stack stays shallow.
    fn call_parts(&mut self, block: clif::Block) {
        let entry = self.b.append_block_param(block, types::I64);
        // Where it is not cold, it does so much that its place in the code does not matter.
        self.open(block, true);
        let parts = self.item.frame_field(self.b, types::I64, offset_of!(Frame, parts));
        let size = size_of::<PartFn>() as i32;
        let offset = self.b.ins().imul_imm_u(entry, i64::from(size));
        let after_part = self.b.ins().iadd(parts, offset);
        let part = self.b.ins().load(types::I64, IN_BOUNDS, after_part, -size);
        let signature = self.b.import_signature(part_signature(self.b.func.signature.call_conv));
        let [x, y, z] = self.item.id;
        let call = self.b.ins().call_indirect(signature, part, &[self.item.frame, entry, x, y, z]);
        let next = self.b.inst_results(call)[0];
        self.b.ins().brif(next, block, &[next.into()], self.done, &[]);
    }

    fn note_yield(&mut self, stage: usize) {
        let (base, offset) = self.item.slot(self.b, Layout::YIELDED_AT, Scalar::U32);
        self.store_word(base, offset, stage);
    }

    fn store_word(&mut self, base: clif::Value, offset: i32, word: usize) {
        let word = self.b.ins().iconst(types::I32, word as i64);
        self.b.ins().store(IN_BOUNDS, word, base, offset);
    }
}
