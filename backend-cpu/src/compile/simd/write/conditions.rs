//! The conditions under which a value has its stride. Each is tested with scalars, from what the first lane has.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use falx_ir::analysis::Interval;
use falx_ir::{BinaryOp, CompareOp, Const, Expr, Scalar, Value};

use super::Writer;
use crate::MAX_GROUP_ITEMS;
use crate::compile::scalar;
use crate::compile::simd::shapes::{MAX_STRIDE, Shape};

/// Something that holds for some number of neighbouring items, from the first lane on.
#[derive(Clone, Copy)]
pub(super) enum Condition {
    /// For all if this scalar is true, and otherwise for none.
    Is(clif::Value),
    /// For item `n` while `n * rate` compares so with `gap`, which is unsigned. The rate is positive.
    Within { rate: i64, op: CompareOp, gap: clif::Value },
    /// For item `n` while `start + n * rate` compares so with `limit`, with no wrapping.
    Below { ty: Scalar, start: clif::Value, rate: i64, op: CompareOp, limit: clif::Value },
}

impl Writer<'_, '_> {
    /// A scalar that says whether a condition holds for the whole gang.
    pub(super) fn test(&mut self, condition: Condition) -> clif::Value {
        match condition {
            Condition::Is(holds) => holds,
            Condition::Within { rate, op, gap } => {
                let least = rate * i64::from(self.lanes - 1) + i64::from(op == CompareOp::Lt);
                self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, gap, least)
            }
            // All but the comparison is usually done once for the group.
            Condition::Below { ty, start, rate, op, limit } => {
                let room = rate * i64::from(self.lanes - 1) - i64::from(op == CompareOp::Le);
                let lowest = self.int(ty, Const::min(ty).as_int() + i128::from(room));
                let limit = scalar::binary(self.b, BinaryOp::Max, ty, limit, lowest);
                let limit = self.offset(ty, limit, -room);
                scalar::compare(self.b, CompareOp::Lt, ty, start, limit)
            }
        }
    }

    /// For how many of the next `most` items a condition holds. Both numbers are `i64`s.
    pub(super) fn extent(&mut self, condition: Condition, most: clif::Value) -> clif::Value {
        let (holds, count) = match condition {
            Condition::Is(holds) => (holds, most),
            Condition::Within { rate, op, gap } => {
                let gap = if self.b.func.dfg.value_type(gap) == types::I64 {
                    // The sum below must not overflow.
                    let far = self.b.ins().iconst(types::I64, rate * i64::from(MAX_GROUP_ITEMS));
                    self.b.ins().umin(gap, far)
                } else {
                    self.b.ins().uextend(types::I64, gap)
                };
                let padded = self.offset(Scalar::I64, gap, rate - i64::from(op == CompareOp::Lt));
                let rate = self.b.ins().iconst(types::I64, rate);
                let count = self.b.ins().udiv(padded, rate);
                return self.b.ins().umin(count, most);
            }
            Condition::Below { ty, start, rate, op, limit } => {
                let gap = self.b.ins().isub(limit, start);
                let count = self.extent(Condition::Within { rate, op, gap }, most);
                (scalar::compare(self.b, op, ty, start, limit), count)
            }
        };
        let none = self.b.ins().iconst(types::I64, 0);
        self.b.ins().select(holds, count, none)
    }

    /// Scalars that, if all are true, show that a value which does not vary has its stride.
    pub(super) fn conditions(&mut self, value: Value) -> Vec<clif::Value> {
        let mut conditions = Vec::new();
        let mut seen = Vec::new();
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if matches!(self.shape(value), Shape::Likely(_)) && !seen.contains(&value) {
                seen.push(value);
                self.stage.shapes.definition(value).operands(|operand| pending.push(operand));
                conditions.extend(self.own_conditions(value));
            }
        }
        conditions.into_iter().map(|condition| self.test(condition)).collect()
    }

    /// Scalars that, if all are true, show that a `bool` which does not vary is as wanted in every lane.
    pub(super) fn surely(&mut self, value: Value, wanted: bool) -> Vec<clif::Value> {
        // A bounds check takes one comparison.
        if let (Shape::Likely(_), Expr::Compare(op, x, y)) = (self.shape(value), self.stage.shapes.definition(value))
            && let (CompareOp::Lt | CompareOp::Le, [low, high]) = (op, if wanted { [x, y] } else { [y, x] })
            && self.stride(low) > 0
            && self.stride(high) == 0
        {
            let mut conditions = [low, high].map(|operand| self.conditions(operand)).concat();
            let op = if (op == CompareOp::Le) == wanted { CompareOp::Le } else { CompareOp::Lt };
            conditions.push(self.test(self.rises_below(low, op, self.first(high))));
            return conditions;
        }
        let mut conditions = self.conditions(value);
        let first = self.first(value);
        conditions.push(if wanted { first } else { self.not(first) });
        conditions
    }

    /// The conditions that a value adds to those of its operands.
    pub(super) fn own_conditions(&mut self, value: Value) -> Vec<Condition> {
        if !self.stage.shapes.is_conditional(value) {
            return Vec::new();
        }
        let mut conditions = match self.stage.shapes.definition(value) {
            Expr::Cast(_) => Vec::new(),
            Expr::Compare(op, x, y) => Vec::from_iter(self.lanes_agree(op, x, y)),
            Expr::Select(condition, x, _) => {
                let first = self.first(condition);
                vec![Condition::Is(if self.stride(x) == 0 { self.not(first) } else { first })]
            }
            Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), x, y) => {
                let [linear, limit] = if self.stride(x) == 0 { [y, x] } else { [x, y] };
                let limit = self.first(limit);
                vec![if self.stride(linear) < 0 {
                    self.falls_above(linear, limit)
                } else if op == BinaryOp::Min {
                    self.rises_below(linear, CompareOp::Le, limit)
                } else {
                    let first = self.first(linear);
                    Condition::Is(scalar::compare(self.b, CompareOp::Le, self.stage.kernel.ty(x), limit, first))
                }]
            }
            Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), x, y) => {
                let [first, divisor, mut rest] = [x, y, value].map(|operand| self.first(operand));
                if op == BinaryOp::Div {
                    let whole = self.b.ins().imul(rest, divisor);
                    rest = self.b.ins().isub(first, whole);
                }
                let mut conditions = vec![self.stays_in_period(x, rest, CompareOp::Lt, divisor)];
                if self.ty(x).is_signed() {
                    let signs = self.b.ins().bor(first, divisor);
                    conditions.push(Condition::Is(self.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, signs, 0)));
                }
                conditions
            }
            Expr::Binary(BinaryOp::And, x, mask) => {
                let mask = self.first(mask);
                let period = self.b.ins().iadd_imm_u(mask, 1);
                let holes = self.b.ins().band(mask, period);
                vec![Condition::Is(self.not(holes)), self.stays_in_period(x, self.first(value), CompareOp::Le, mask)]
            }
            Expr::Binary(BinaryOp::Shr, x, count) => {
                let [first, count] = [x, count].map(|operand| self.first(operand));
                let one = self.int(self.ty(x), 1);
                let period = self.b.ins().ishl(one, count);
                let mask = self.b.ins().isub(period, one);
                let rest = self.b.ins().band(first, mask);
                vec![self.stays_in_period(x, rest, CompareOp::Le, mask)]
            }
            expr => unreachable!("{expr} has no condition"),
        };
        for operand in self.kept_from_wrapping(value) {
            conditions.push(self.does_not_wrap(operand));
        }
        conditions
    }

    /// The operands that might wrap, and must not if a value is to have its stride.
    pub(super) fn kept_from_wrapping(&self, value: Value) -> Vec<Value> {
        let mut operands = match self.stage.shapes.definition(value) {
            _ if !self.stage.shapes.is_conditional(value) => Vec::new(),
            Expr::Cast(x) | Expr::Binary(BinaryOp::Div | BinaryOp::Rem, x, _) => vec![x],
            Expr::Compare(CompareOp::Lt | CompareOp::Le, x, y) | Expr::Binary(BinaryOp::Max, x, y) => vec![x, y],
            _ => Vec::new(),
        };
        operands.retain(|&operand| self.may_wrap(operand));
        operands
    }

    fn may_wrap(&self, value: Value) -> bool {
        let all = Interval::all(self.ty(value));
        // A step that wraps would land outside such bounds.
        let is_bounded = |bounds: Interval| bounds.high - bounds.low + i128::from(MAX_STRIDE) < all.high - all.low;
        self.stride(value) != 0
            && !self.unwrapped.contains(&value)
            && !self.stage.bounds[value.index()].is_some_and(is_bounded)
    }

    /// That a comparison is the same in every lane. If it is of order, neither operand must wrap.
    fn lanes_agree(&mut self, op: CompareOp, x: Value, y: Value) -> Option<Condition> {
        let ty = self.ty(x).unsigned();
        let rate = Some(self.stride(x) - self.stride(y)).filter(|&rate| rate != 0)?;
        // The result changes only where one operand catches up with the other. Once past it, the gap wraps.
        let [behind, ahead] = (if rate > 0 { [x, y] } else { [y, x] }).map(|operand| self.first(operand));
        let gap = self.b.ins().isub(ahead, behind);
        let (gap, op) = match (op, rate > 0) {
            (CompareOp::Eq | CompareOp::Ne, _) => (gap, CompareOp::Lt),
            (CompareOp::Lt, true) | (CompareOp::Le, false) => (self.offset(ty, gap, -1), CompareOp::Le),
            (CompareOp::Le, true) | (CompareOp::Lt, false) => (gap, CompareOp::Le),
        };
        Some(Condition::Within { rate: rate.abs(), op, gap })
    }

    fn does_not_wrap(&mut self, value: Value) -> Condition {
        let ty = self.ty(value);
        let first = self.first(value);
        let [least, most] = [Const::min(ty), Const::max(ty)].map(|end| scalar::constant(self.b, end));
        let [low, high] = if self.stride(value) > 0 { [first, most] } else { [least, first] };
        Condition::Within { rate: self.stride(value).abs(), op: CompareOp::Le, gap: self.b.ins().isub(high, low) }
    }

    /// For a positive stride.
    fn rises_below(&self, value: Value, op: CompareOp, limit: clif::Value) -> Condition {
        Condition::Below { ty: self.ty(value), start: self.first(value), rate: self.stride(value), op, limit }
    }

    /// For a negative stride. A lane may equal `floor`.
    fn falls_above(&self, value: Value, floor: clif::Value) -> Condition {
        let limit = self.first(value);
        Condition::Below { ty: self.ty(value), start: floor, rate: -self.stride(value), op: CompareOp::Le, limit }
    }

    /// That `rest`, which is what a rising value has beyond whole periods, does not start again.
    fn stays_in_period(&self, value: Value, rest: clif::Value, op: CompareOp, limit: clif::Value) -> Condition {
        Condition::Below { ty: self.ty(value).unsigned(), start: rest, rate: self.stride(value), op, limit }
    }
}
