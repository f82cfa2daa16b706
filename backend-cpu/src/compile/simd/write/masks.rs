//! Masks, in which each lane is all ones or all zeros, and the subgroup operations.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, Opcode, types};
use cranelift_frontend::Variable;
use falx_ir::{Expr, Scalar, Value};

use super::conversions::reinterpret;
use super::{Vector, Writer, integer, vector_type};
use crate::SUBGROUP_SIZE;
use crate::compile::scalar;
use crate::compile::simd::shapes::Shape;
use crate::compile::simd::{VECTOR_BYTES, VectorStage};

/// The size of what a stage compares most often. Masks of that size need the fewest conversions.
pub(super) fn usual_size(stage: &VectorStage) -> u32 {
    let mut counts = [0; 4];
    for expr in stage.shapes.definitions() {
        if let Expr::Compare(_, x, y) = expr
            && [x, y].iter().any(|&operand| stage.shapes.of(operand) == Shape::Varying)
            && stage.kernel.ty(x) != Scalar::Bool
        {
            counts[stage.kernel.ty(x).size().ilog2() as usize] += 1;
        }
    }
    [8u32, 1, 2, 4].into_iter().max_by_key(|size| counts[size.ilog2() as usize]).unwrap_or(4)
}

impl Writer<'_, '_> {
    pub(super) fn declare_mask(&mut self) -> Vec<Variable> {
        (0..self.parts(self.mask_size)).map(|_| self.b.declare_var(vector_type(integer(self.mask_size)))).collect()
    }

    pub(super) fn constant_mask(&mut self, is_set: bool) -> Vector {
        self.sequence(integer(self.mask_size), |_| -i64::from(is_set))
    }

    pub(super) fn splat_mask(&mut self, is_set: clif::Value) -> Vector {
        let ty = integer(self.mask_size);
        let one = scalar::cast(self.b, Scalar::Bool, ty, is_set);
        let ones = self.b.ins().ineg(one);
        self.splat(ty, ones)
    }

    pub(super) fn active(&mut self) -> Vector {
        if self.is_full { self.constant_mask(true) } else { self.read(&self.active.clone()) }
    }

    pub(super) fn activate(&mut self, lanes: &[clif::Value]) {
        self.assign(&self.active.clone(), lanes);
    }

    pub(super) fn among_active(&mut self, lanes: &[clif::Value]) -> Vector {
        if self.is_full {
            return lanes.to_vec();
        }
        let active = self.active();
        self.zip(&active, lanes, |b, x, y| b.ins().band(x, y))
    }

    /// A `bool`, in lanes of the usual size.
    pub(super) fn mask(&mut self, value: Value) -> Vector {
        let mask = self.vector(value);
        self.resize_mask(mask, self.mask_size)
    }

    /// The same, but with no vector comparisons where the lanes agree as they are likely to.
    pub(super) fn quick_mask(&mut self, value: Value) -> Vector {
        if !matches!(self.shape(value), Shape::Likely(_)) {
            return self.mask(value);
        }
        let conditions = self.conditions(value);
        self.either(conditions, |this| this.splat_mask(this.first(value)), |this| this.mask(value))
    }

    pub(super) fn lane_size(&self, vector: &[clif::Value]) -> u32 {
        self.b.func.dfg.value_type(vector[0]).lane_type().bytes()
    }

    pub(super) fn resize_mask(&mut self, mut mask: Vector, size: u32) -> Vector {
        while self.lane_size(&mask) < size {
            mask = self.widen(&mask, true);
        }
        while self.lane_size(&mask) > size {
            mask = match self.lane_size(&mask) {
                8 => self.truncate(&mask),
                _ => self.pairs(&mask, |b, x, y| b.ins().snarrow(x, y)),
            };
        }
        mask
    }

    /// `x` in the lanes of `mask`, and `y` in the others.
    pub(super) fn blend(&mut self, mask: &[clif::Value], x: &[clif::Value], y: &[clif::Value]) -> Vector {
        let mask = self.resize_mask(mask.to_vec(), self.lane_size(x));
        (0..x.len()).map(|at| self.blend_part(mask[at], x[at], y[at])).collect()
    }

    pub(super) fn blend_part(&mut self, mask: clif::Value, x: clif::Value, y: clif::Value) -> clif::Value {
        let dfg = &self.b.func.dfg;
        let ty = dfg.value_type(x);
        // Cranelift takes one instruction for `bitselect` on x86-64 only if it sees the comparison.
        let is_compared = dfg.value_def(mask).inst().is_some_and(|inst| dfg.insts[inst].opcode() == Opcode::Fcmp);
        if is_compared || !self.isa.has_blendv_lowering(types::I8X16) {
            let mask = reinterpret(self.b, ty, mask);
            return self.b.ins().bitselect(mask, x, y);
        }
        let [mask, x, y] = [mask, x, y].map(|part| reinterpret(self.b, types::I8X16, part));
        let blended = self.b.ins().blendv(mask, x, y);
        reinterpret(self.b, ty, blended)
    }

    /// Whether a mask of the usual size has any lane.
    pub(super) fn any(&mut self, mask: &[clif::Value]) -> clif::Value {
        let all = mask[1..].iter().fold(mask[0], |all, &part| self.b.ins().bor(all, part));
        self.b.ins().vany_true(all)
    }

    pub(super) fn not(&mut self, scalar: clif::Value) -> clif::Value {
        self.b.ins().icmp_imm_u(IntCC::Equal, scalar, 0)
    }

    /// An `i64` with a bit for each lane of a mask of the usual size.
    fn bits(&mut self, mask: Vector) -> clif::Value {
        let mask = self.resize_mask(mask, (VECTOR_BYTES / self.lanes).max(1));
        let mut bits = self.b.ins().iconst(types::I64, 0);
        for (first, part) in (0..).step_by(VECTOR_BYTES as usize).zip(mask) {
            let low = self.b.ins().vhigh_bits(types::I32, part);
            let low = self.b.ins().uextend(types::I64, low);
            let placed = self.b.ins().ishl_imm_u(low, first);
            bits = self.b.ins().bor(bits, placed);
        }
        bits
    }

    /// An `i64` with a bit for each active lane.
    pub(super) fn active_bits(&mut self) -> clif::Value {
        if self.is_full {
            return self.b.ins().iconst(types::I64, (1 << self.lanes) - 1);
        }
        let active = self.active();
        self.bits(active)
    }

    /// Whether every lane is active, unless that is known.
    pub(super) fn all_active(&mut self) -> Option<clif::Value> {
        (!self.is_full).then(|| {
            let bits = self.active_bits();
            self.b.ins().icmp_imm_u(IntCC::Equal, bits, (1 << self.lanes) - 1)
        })
    }

    pub(super) fn ballot(&mut self, vote: Value) -> Vector {
        let votes = self.mask(vote);
        let bits = self.bits(votes);
        let mut result = Vector::new();
        for first in (0..self.lanes).step_by(SUBGROUP_SIZE as usize) {
            let own = self.b.ins().ushr_imm_u(bits, i64::from(first));
            let own = self.b.ins().band_imm_u(own, (1 << SUBGROUP_SIZE) - 1);
            result.extend([self.b.ins().splat(types::I64X2, own); SUBGROUP_SIZE as usize / 2]);
        }
        result
    }

    /// A subgroup's `u32`s are one of Cranelift's vectors, so this picks the four bytes of each from that.
    pub(super) fn shuffle(&mut self, value: Value, from: Value) -> Vector {
        const { assert!(SUBGROUP_SIZE * 4 == VECTOR_BYTES) };
        let [last, word, bytes] = [3, 0x0404_0404, 0x0302_0100].map(|all| self.sequence(Scalar::U32, |_| all)[0]);
        let value = self.vector(value);
        let from = self.vector(from);
        self.zip(&value, &from, |b, value, from| {
            let lane = b.ins().band(from, last);
            let start = b.ins().imul(lane, word);
            let picks = b.ins().iadd(start, bytes);
            let [value, picks] = [value, picks].map(|vector| reinterpret(b, types::I8X16, vector));
            let picked = b.ins().swizzle(value, picks);
            reinterpret(b, types::I32X4, picked)
        })
    }
}
