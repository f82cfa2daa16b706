//! Does one lane at a time what vectors cannot.

use cranelift_codegen::ir::{self as clif, InstBuilder, StackSlotData, StackSlotKind, types};
use falx_ir::{BinaryOp, Expr, Scalar, Value};

use super::{Vector, Writer, vector_type};
use crate::compile::scalar::{self, type_of};
use crate::compile::simd::VECTOR_BYTES;
use crate::compile::simd::shapes::Shape;
use crate::compile::write::IN_BOUNDS;

/// How many operations on an index of 64 bits are done for each lane, since few of those fit in a vector.
const MAX_PEELED: u32 = 3;

#[derive(Clone, Copy)]
enum Lane {
    Known(u32),
    /// An `i64`.
    Counted(clif::Value),
}

impl Writer<'_, '_> {
    /// What one lane has of a number.
    pub(super) fn lane(&mut self, value: Value, lane: u32) -> clif::Value {
        self.scalar(value, Lane::Known(lane), MAX_PEELED)
    }

    fn scalar(&mut self, value: Value, lane: Lane, peeled: u32) -> clif::Value {
        let ty = self.ty(value);
        let expr = self.stage.shapes.definition(value);
        let peeled = match (self.shape(value), lane) {
            (Shape::UNIFORM, _) => return self.first(value),
            (Shape::Linear(stride), Lane::Known(lane)) => {
                return self.offset(ty, self.first(value), stride * i64::from(lane));
            }
            (Shape::Linear(stride), Lane::Counted(lane)) => {
                let distance = self.b.ins().imul_imm_s(lane, stride);
                let distance = scalar::cast(self.b, Scalar::I64, ty, distance);
                let first = self.first(value);
                return self.b.ins().iadd(first, distance);
            }
            (Shape::Likely(_), _) => peeled,
            (Shape::Varying, _) if peeled > 0 && self.is_peeled(ty, expr) => peeled - 1,
            (Shape::Varying, Lane::Known(lane)) => return self.extract(&self.values[value.index()].clone(), lane),
            (Shape::Varying, Lane::Counted(_)) => unreachable!("a loop over lanes has what varies in a buffer"),
        };
        let mut args = Vec::new();
        expr.operands(|operand| args.push(self.scalar(operand, lane, peeled)));
        self.item.expr(self.b, ty, expr, &args)
    }

    fn is_peeled(&self, ty: Scalar, expr: Expr) -> bool {
        let is_simple = match expr {
            Expr::Opaque(_) => true,
            Expr::Cast(x) => self.ty(x).is_int(),
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl, x, y) => {
                self.shape(x) != Shape::Varying || self.shape(y) != Shape::Varying
            }
            _ => false,
        };
        is_simple && ty == Scalar::U64
    }

    pub(super) fn extract(&mut self, vector: &[clif::Value], lane: u32) -> clif::Value {
        let in_part = VECTOR_BYTES / self.lane_size(vector);
        self.b.ins().extractlane(vector[(lane / in_part) as usize], (lane % in_part) as u8)
    }

    /// A vector of what `of_lane` gives for every lane, active or not, with no loop.
    pub(super) fn assemble(&mut self, ty: Scalar, mut of_lane: impl FnMut(&mut Self, u32) -> clif::Value) -> Vector {
        let mut vector = Vector::new();
        for lane in 0..self.lanes {
            let scalar = of_lane(self, lane);
            let position = lane % (VECTOR_BYTES / ty.size());
            match vector.last_mut().filter(|_| position > 0) {
                Some(part) => *part = self.b.ins().insertlane(*part, scalar, position as u8),
                None => vector.push(self.b.ins().splat(vector_type(ty), scalar)),
            }
        }
        vector
    }

    /// Writes a loop over the active lanes, in order. `turn` is given the lane and what it has of each operand. If
    /// there is a `result` type, it gives that lane of the result, which is zero in the others.
    pub(super) fn each_active_lane(
        &mut self,
        operands: &[Value],
        result: Option<Scalar>,
        turn: impl FnOnce(&mut Self, clif::Value, &[clif::Value]) -> Option<clif::Value>,
    ) -> Vector {
        for (buffer, &operand) in (1..).zip(operands) {
            if self.shape(operand) == Shape::Varying {
                let vector = self.vector(operand);
                self.spill(buffer, &vector);
            }
        }
        if let Some(ty) = result {
            let zeros = self.sequence(super::integer(ty.size()), |_| 0);
            self.spill(0, &zeros);
        }
        let [head, done] = [(); 2].map(|()| self.b.create_block());
        if self.b.current_block().is_some_and(|block| self.b.func.layout.is_cold(block)) {
            [head, done].into_iter().for_each(|block| self.b.set_cold_block(block));
        }
        let left = self.b.append_block_param(head, types::I64);
        let active = self.active_bits();
        self.b.ins().jump(head, &[active.into()]);

        self.b.switch_to_block(head);
        let lane = self.b.ins().ctz(left);
        let mut args = Vec::new();
        for (buffer, &operand) in (1..).zip(operands) {
            args.push(if self.shape(operand) == Shape::Varying {
                let address = self.in_buffer(buffer, self.ty(operand), lane);
                self.b.ins().load(type_of(self.stage.kernel.ty(operand)), IN_BOUNDS, address, 0)
            } else {
                self.scalar(operand, Lane::Counted(lane), 0)
            });
        }
        if let Some((scalar, ty)) = turn(self, lane, &args).zip(result) {
            let address = self.in_buffer(0, ty, lane);
            self.b.ins().store(IN_BOUNDS, scalar, address, 0);
        }
        let below = self.b.ins().iadd_imm_s(left, -1);
        let left = self.b.ins().band(left, below);
        self.b.ins().brif(left, head, &[left.into()], done, &[]);

        self.b.switch_to_block(done);
        let Some(ty) = result else { return Vector::new() };
        let start = self.buffer(0);
        let offsets = (0..).step_by(VECTOR_BYTES as usize).take(self.parts(ty.size()));
        offsets.map(|offset: i32| self.b.ins().load(vector_type(ty), IN_BOUNDS, start, offset)).collect()
    }

    fn spill(&mut self, buffer: usize, vector: &[clif::Value]) {
        let start = self.buffer(buffer);
        for (offset, &part) in (0i32..).step_by(VECTOR_BYTES as usize).zip(vector) {
            self.b.ins().store(IN_BOUNDS, part, start, offset);
        }
    }

    fn in_buffer(&mut self, buffer: usize, ty: Scalar, lane: clif::Value) -> clif::Value {
        let start = self.buffer(buffer);
        let offset = self.b.ins().imul_imm_u(lane, i64::from(ty.size()));
        self.b.ins().iadd(start, offset)
    }

    /// The address of a buffer, which has room for lanes of any size.
    fn buffer(&mut self, number: usize) -> clif::Value {
        while self.buffers.len() <= number {
            let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, 8 * self.lanes, VECTOR_BYTES.ilog2() as u8);
            self.buffers.push(self.b.create_sized_stack_slot(slot));
        }
        self.b.ins().stack_addr(types::I64, self.buffers[number], 0)
    }
}
