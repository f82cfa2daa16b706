//! What scalar code and vector code both do for one item: read its ids and parameters, and reach its memory.

#![deny(clippy::wildcard_enum_match_arm)]

use std::mem::offset_of;

use cranelift_codegen::ir::{self as clif, InstBuilder, InstructionData, Opcode, types};
use cranelift_frontend::FunctionBuilder;
use falx_ir::{Builtin, Expr, Kernel, Op, Scalar, Space};

use super::{INVARIANT, items};
use crate::compile::layout::{Home, Layout};
use crate::compile::scalar::{self, type_of};
use crate::compile::{atomic, math};
use crate::program::Frame;

#[derive(Clone, Copy)]
pub(in crate::compile) struct Item<'a> {
    kernel: &'a Kernel,
    layout: &'a Layout,
    pub frame: clif::Value,
    /// Its `i64` id on each axis.
    pub id: [clif::Value; 3],
    /// The address of the record that it shares with its gang.
    record: clif::Value,
}

impl<'a> Item<'a> {
    pub(in crate::compile) fn new(
        b: &mut FunctionBuilder<'_>,
        kernel: &'a Kernel,
        layout: &'a Layout,
        frame: clif::Value,
        id: [clif::Value; 3],
    ) -> Self {
        let scratch = b.ins().load(types::I64, INVARIANT, frame, offset_of!(Frame, scratch) as i32);
        let mut record = b.ins().iadd_imm_u(scratch, layout.records as i64);
        if layout.pauses {
            let [x, y, z] = id;
            let gang = b.ins().ushr_imm_u(x, i64::from(layout.lanes.ilog2()));
            let position = items::position(b, layout.gangs(kernel), [gang, y, z]);
            let offset = b.ins().imul_imm_u(position, layout.record_bytes() as i64);
            record = b.ins().iadd(record, offset);
        }
        Self { kernel, layout, frame, id, record }
    }

    /// The item of its row that is at `x`.
    pub(in crate::compile) fn moved_to(self, b: &mut FunctionBuilder<'_>, x: clif::Value) -> Self {
        Self::new(b, self.kernel, self.layout, self.frame, [x, self.id[1], self.id[2]])
    }

    /// Its `i64` lane in its gang.
    pub(super) fn lane(&self, b: &mut FunctionBuilder<'_>) -> clif::Value {
        match self.layout.lanes {
            1 => b.ins().iconst(types::I64, 0),
            lanes => b.ins().band_imm_u(self.id[0], i64::from(lanes - 1)),
        }
    }

    /// The address of its slot at `offset`, as a base and a displacement.
    pub(super) fn slot(&self, b: &mut FunctionBuilder<'_>, offset: i32, ty: Scalar) -> (clif::Value, i32) {
        if self.layout.lanes == 1 {
            return (self.record, offset);
        }
        let lane = self.lane(b);
        let within = b.ins().imul_imm_u(lane, i64::from(ty.size()));
        (b.ins().iadd(self.record, within), offset * self.layout.lanes as i32)
    }

    /// Reads a field of the [`Frame`] that no stage writes.
    pub(super) fn frame_field(&self, b: &mut FunctionBuilder<'_>, ty: clif::Type, offset: usize) -> clif::Value {
        b.ins().load(ty, INVARIANT, self.frame, offset as i32)
    }

    /// An expression that reads no variable and no memory.
    pub(in crate::compile) fn expr(
        &self,
        b: &mut FunctionBuilder<'_>,
        ty: Scalar,
        expr: Expr,
        args: &[clif::Value],
    ) -> clif::Value {
        match expr {
            Expr::Const(constant) => scalar::constant(b, constant),
            Expr::Param(number) => {
                let block = self.frame_field(b, types::I64, offset_of!(Frame, parameters));
                b.ins().load(type_of(ty), INVARIANT, block, self.kernel.params[number as usize].offset as i32)
            }
            Expr::Builtin(builtin) => self.builtin(b, builtin),
            Expr::Unary(op, _) => scalar::unary(b, op, ty, args[0]),
            Expr::Binary(op, ..) => scalar::binary(b, op, ty, args[0], args[1]),
            Expr::Math(op, _) => math::function(b, op, ty, args[0]),
            Expr::Fma(..) => b.ins().fma(args[0], args[1], args[2]),
            Expr::Compare(op, a, _) => scalar::compare(b, op, self.kernel.ty(a), args[0], args[1]),
            Expr::Select(..) => b.ins().select(args[0], args[1], args[2]),
            Expr::Cast(a) => scalar::cast(b, self.kernel.ty(a), ty, args[0]),
            Expr::Bitcast(_) => scalar::bitcast(b, type_of(ty), args[0]),
            // Cranelift never repeats a load from memory that may change.
            Expr::Opaque(_) => args[0],
            // A stage that has one runs only in vector code, though a part that it shares with others may hold it.
            Expr::Shuffle(..) | Expr::Ballot(_) => b.ins().iconst(type_of(ty), 0),
            Expr::Get(_)
            | Expr::Load(_)
            | Expr::AtomicLoad(_)
            | Expr::Atomic(..)
            | Expr::CompareExchange(..)
            | Expr::Alloc(_) => unreachable!("{expr:?} is not computed from its operands"),
        }
    }

    fn builtin(&self, b: &mut FunctionBuilder<'_>, builtin: Builtin) -> clif::Value {
        match builtin {
            Builtin::LocalId(axis) => b.ins().ireduce(types::I32, self.id[usize::from(axis)]),
            Builtin::GroupId(axis) => self.frame_field(b, types::I32, offset_of!(Frame, group) + 4 * usize::from(axis)),
            Builtin::SubgroupSize
            | Builtin::SubgroupLane
            | Builtin::SubgroupId
            | Builtin::Id(_)
            | Builtin::Range(_)
            | Builtin::IdInGroup(_)
            | Builtin::GroupSize(_)
            | Builtin::Group(_)
            | Builtin::GroupCount(_)
            | Builtin::OrderedLanes => unreachable!("{builtin:?} has been replaced"),
        }
    }

    /// Does an access at `address`, and gives its result. `args` are all its operands, the index first.
    pub(in crate::compile) fn access(
        &self,
        b: &mut FunctionBuilder<'_>,
        op: &Op,
        address: clif::Value,
        args: &[clif::Value],
    ) -> Option<clif::Value> {
        let (place, value) = op.access()?;
        let shared = op.is_atomic() && matches!(self.kernel[place.root].space, Space::Global(_));
        let cell = atomic::Cell { address, ty: self.kernel.ty(value), shared };
        if let Op::Let(_, Expr::Atomic(op, ..)) = *op {
            Some(cell.update(b, op, args[1]))
        } else if let Op::Let(_, Expr::CompareExchange(..)) = op {
            Some(cell.compare_exchange(b, args[1], args[2]))
        } else if op.writes() {
            cell.store(b, args[1]);
            None
        } else {
            Some(cell.load(b))
        }
    }

    /// The address of element `index` of a root. A private one is that of an `i64` lane of the item's gang.
    pub(in crate::compile) fn address(
        &self,
        b: &mut FunctionBuilder<'_>,
        home: Home,
        ty: Scalar,
        index: clif::Value,
        lane: clif::Value,
    ) -> clif::Value {
        let lanes = u64::from(self.layout.lanes);
        let size = u64::from(ty.size());
        let mut own = |offset: u64, lane_bytes: u64| {
            let within = b.ins().imul_imm_u(lane, lane_bytes as i64);
            let start = b.ins().iadd(self.record, within);
            b.ins().iadd_imm_u(start, (offset * lanes) as i64)
        };
        let (start, element_bytes) = match home {
            Home::Interleaved(offset) => (own(offset, size), size * lanes),
            Home::Private { offset, bytes } => (own(offset, bytes), size),
            Home::Binding(number) => {
                let bindings = self.frame_field(b, types::I64, offset_of!(Frame, bindings));
                (b.ins().load(types::I64, INVARIANT, bindings, 8 * number as i32), size)
            }
            Home::Local(offset) => {
                let scratch = self.frame_field(b, types::I64, offset_of!(Frame, scratch));
                (b.ins().iadd_imm_u(scratch, offset as i64), size)
            }
            Home::Table(address) => (b.ins().iconst(types::I64, address as i64), size),
            Home::Frame => (self.frame, size),
        };
        let (index, step) = split_constant(b, index).unwrap_or((index, 0));
        let offset = b.ins().ishl_imm_u(index, i64::from(element_bytes.ilog2()));
        let address = b.ins().iadd(start, offset);
        b.ins().iadd_imm_u(address, step.wrapping_mul(element_bytes as i64))
    }
}

/// Takes `i + 1` or `i - 1` apart, since an address adds a constant for free.
fn split_constant(b: &FunctionBuilder<'_>, index: clif::Value) -> Option<(clif::Value, i64)> {
    let made_by = |value| b.func.dfg.value_def(value).inst().map(|inst| b.func.dfg.insts[inst]);
    let InstructionData::Binary { opcode, args: [base, step] } = made_by(index)? else { return None };
    let InstructionData::UnaryImm { opcode: Opcode::Iconst, imm } = made_by(step)? else { return None };
    let step = if opcode == Opcode::Isub { imm.bits().wrapping_neg() } else { imm.bits() };
    matches!(opcode, Opcode::Iadd | Opcode::Isub).then_some((base, step))
}
