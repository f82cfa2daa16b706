//! Atomics. Those in local memory are plain accesses, so lanes that each have an element of their own can go together.

use falx_ir::{AtomicOp, Expr, Op, Value};

use super::{Vector, Writer};
use crate::compile::layout::Home;
use crate::compile::simd::VectorStage;
use crate::compile::write::IN_BOUNDS;
use crate::compile::{atomic, scalar};

/// The operation and the operand of an atomic that updates neighbouring integers in local memory, one for each lane.
pub(in crate::compile::simd) fn row_update(stage: &VectorStage, op: &Op) -> Option<(AtomicOp, Value)> {
    let Op::Let(result, Expr::Atomic(op, place, operand)) = *op else { return None };
    let is_local = matches!(stage.homes[place.root.index()], Home::Local(_));
    let is_row = stage.shapes.of(place.index).stride() == Some(1);
    (is_local && is_row && stage.kernel.ty(result).is_int()).then_some((op, operand))
}

/// Whether an atomic has no loop over the lanes, where they are all active.
///
/// Beside one that other threads can reach, the loop costs little. But a compare-exchange's result is tested at once, and
/// a vector that the loop has stored lane by lane is slow to load.
pub(in crate::compile::simd) fn is_unrolled(stage: &VectorStage, op: &Op) -> bool {
    let is_local = op.access().is_some_and(|(place, _)| matches!(stage.homes[place.root.index()], Home::Local(_)));
    is_local || matches!(op, Op::Let(_, Expr::CompareExchange(..)))
}

impl Writer<'_, '_> {
    pub(super) fn atomic(&mut self, op: &Op) -> Vector {
        let (place, value) = op.access().expect("an atomic accesses memory");
        let ty = self.ty(value);
        let mut operands = Vec::new();
        op.operands(|operand| operands.push(operand));
        let result = op.results().first().map(|_| ty);
        let general = |this: &mut Self| {
            this.each_active_lane(&operands, result, |this, lane, args| {
                let address = this.address(place, ty, args[0], Some(lane));
                this.item.access(this.b, op, address, args)
            })
        };
        if !is_unrolled(self.stage, op) {
            return general(self);
        }
        if let Op::Let(_, Expr::AtomicLoad(_)) = op {
            return self.load(place, value);
        }
        if let Some((update, operand)) = row_update(self.stage, op) {
            let together = |this: &mut Self| {
                let start = this.first_address(place, ty);
                let old = this.load_row(ty, start, IN_BOUNDS);
                let mut new = this.vector(operand);
                if let Some(op) = atomic::arithmetic(update) {
                    new = this.zip(&old, &new, |b, old, operand| scalar::binary(b, op, ty, old, operand));
                }
                this.store_row(ty, start, &new);
                old
            };
            let (conditions, _) = self.quick_way(place);
            return self.either(conditions, together, general);
        }
        let one = |this: &mut Self, lane| {
            let args: Vec<_> = operands.iter().map(|&operand| this.lane(operand, lane)).collect();
            let address = this.address(place, ty, args[0], None);
            this.item.access(this.b, op, address, &args)
        };
        let in_turn = |this: &mut Self| {
            let results: Vec<_> = (0..this.lanes).filter_map(|lane| one(this, lane)).collect();
            result.map_or(Vector::new(), |ty| this.assemble(ty, |_, lane| results[lane as usize]))
        };
        let conditions = Vec::from_iter(self.all_active());
        self.either(conditions, in_turn, general)
    }
}
