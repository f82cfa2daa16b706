//! Values that step evenly from lane to lane. Only the first lane is computed, and a few scalar comparisons tell
//! whether the others follow from it.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder};
use falx_ir::analysis::Interval;
use falx_ir::{BinaryOp, CompareOp, Const, Expr, Scalar, Value};

use super::Writer;
use crate::compile::scalar;
use crate::compile::simd::shapes::{MAX_STRIDE, Shape};

impl Writer<'_, '_> {
    /// Defines a value that does not vary, and defers the gang if that rests on a condition which fails.
    pub(super) fn define_first_lane(&mut self, value: Value) {
        let ty = self.ty(value);
        let expr = self.stage.shapes.definition(value);
        let is_conditional = self.stage.shapes.is_conditional(value);
        let mut args = Vec::new();
        expr.operands(|operand| args.push(self.first(operand)));
        let first = match expr {
            Expr::Load(place) | Expr::AtomicLoad(place) => {
                let address = self.address(place, ty, args[0], None);
                let op = falx_ir::Op::Let(value, expr);
                self.item.access(self.b, &op, address, &args).expect("a load has a result")
            }
            Expr::Binary(BinaryOp::Min | BinaryOp::Max, x, y) | Expr::Select(_, x, y) if is_conditional => {
                self.first(if self.stride(x) == self.stride(value) { x } else { y })
            }
            // The first lane may be inactive, so this must not trap. The condition excludes what is negative.
            Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), ..) if is_conditional => {
                scalar::binary(self.b, op, ty.unsigned(), args[0], args[1])
            }
            _ => self.item.expr(self.b, ty, expr, &args),
        };
        self.values[value.index()] = vec![first];
        if is_conditional && matches!(self.shape(value), Shape::Linear(_)) {
            let mut conditions = Vec::new();
            let unwrapped = self.own_conditions(value, &mut conditions);
            self.assume(conditions);
            self.unwrapped.extend(unwrapped);
        }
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
                if self.stage.shapes.is_conditional(value) {
                    self.own_conditions(value, &mut conditions);
                }
            }
        }
        conditions
    }

    /// Scalars that, if all are true, show that a `bool` which does not vary is as wanted in every lane.
    pub(super) fn surely(&mut self, value: Value, wanted: bool) -> Vec<clif::Value> {
        // A bounds check takes one comparison.
        if let (Shape::Likely(_), Expr::Compare(op, x, y)) = (self.shape(value), self.stage.shapes.definition(value))
            && let (CompareOp::Lt | CompareOp::Le, [low, high]) = (op, if wanted { [x, y] } else { [y, x] })
            && self.stride(low) != 0
            && self.stride(high) == 0
        {
            let mut conditions = [low, high].map(|operand| self.conditions(operand)).concat();
            conditions.push(self.stays_below(low, self.first(high), (op == CompareOp::Le) == wanted));
            return conditions;
        }
        let mut conditions = self.conditions(value);
        let first = self.first(value);
        conditions.push(if wanted { first } else { self.not(first) });
        conditions
    }

    /// Adds the conditions of a conditional value, and gives the operands that they keep from wrapping.
    fn own_conditions(&mut self, value: Value, conditions: &mut Vec<clif::Value>) -> Vec<Value> {
        let mut unwrapped = Vec::new();
        match self.stage.shapes.definition(value) {
            Expr::Cast(x) => unwrapped.push(x),
            Expr::Compare(op, x, y) => {
                conditions.push(self.lanes_agree(op, x, y));
                if matches!(op, CompareOp::Lt | CompareOp::Le) {
                    unwrapped.extend([x, y]);
                }
            }
            Expr::Select(condition, x, _) => {
                let first = self.first(condition);
                conditions.push(if self.stride(x) == 0 { self.not(first) } else { first });
            }
            Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), x, y) => {
                let [linear, limit] = if self.stride(x) == 0 { [y, x] } else { [x, y] };
                if op == BinaryOp::Min && self.stride(value) != 0 {
                    conditions.push(self.stays_below(linear, self.first(limit), true));
                } else {
                    let least = self.least(linear);
                    conditions.push(self.compare(CompareOp::Le, self.ty(x), self.first(limit), least));
                    unwrapped.push(linear);
                }
            }
            Expr::Binary(op @ (BinaryOp::Div | BinaryOp::Rem), x, y) => {
                let ty = self.ty(x);
                let [first, divisor] = [x, y].map(|operand| self.first(operand));
                if ty.is_signed() {
                    let signs = self.b.ins().bor(first, divisor);
                    conditions.push(self.b.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, signs, 0));
                }
                let rest = if op == BinaryOp::Rem {
                    self.first(value)
                } else {
                    let quotient = self.first(value);
                    let whole = self.b.ins().imul(quotient, divisor);
                    self.b.ins().isub(first, whole)
                };
                conditions.push(self.has_room(ty.unsigned(), rest, self.span(x), divisor));
                unwrapped.push(x);
            }
            Expr::Binary(BinaryOp::And, x, mask) => {
                let mask = self.first(mask);
                let period = self.b.ins().iadd_imm_u(mask, 1);
                let holes = self.b.ins().band(mask, period);
                conditions.push(self.not(holes));
                conditions.push(self.has_room(self.ty(x).unsigned(), self.first(value), self.span(x) - 1, mask));
            }
            Expr::Binary(BinaryOp::Shr, x, count) => {
                let last = self.last(x);
                let last = scalar::binary(self.b, BinaryOp::Shr, self.ty(x), last, self.first(count));
                conditions.push(self.compare(CompareOp::Eq, self.ty(x), self.first(value), last));
                unwrapped.push(x);
            }
            expr => unreachable!("{expr} has no condition"),
        }
        unwrapped.retain(|&operand| self.may_wrap(operand));
        for &operand in &unwrapped {
            let ty = self.ty(operand);
            let least = self.least(operand);
            let most = self.int(ty, Const::max(ty).as_int() - i128::from(self.span(operand)));
            conditions.push(self.compare(CompareOp::Le, ty, least, most));
        }
        unwrapped
    }

    /// Whether a comparison is the same in every lane. If it is of order, neither operand must wrap.
    fn lanes_agree(&mut self, op: CompareOp, x: Value, y: Value) -> clif::Value {
        let ty = self.ty(x);
        let (linear, limit, is_left) = match [x, y].map(|operand| self.stride(operand)) {
            [_, 0] => (x, y, true),
            [0, _] => (y, x, false),
            _ => {
                let firsts = self.compare(op, ty, self.first(x), self.first(y));
                let [x, y] = [x, y].map(|operand| self.last(operand));
                let lasts = self.compare(op, ty, x, y);
                return self.b.ins().icmp(IntCC::Equal, firsts, lasts);
            }
        };
        // The lanes differ only if the limit falls among them. Whether that includes the ends depends on the operation.
        let (skipped, width) = match (op, is_left) {
            (CompareOp::Eq | CompareOp::Ne, _) => (0, self.span(linear) + 1),
            (CompareOp::Lt, true) | (CompareOp::Le, false) => (1, self.span(linear)),
            (CompareOp::Le, true) | (CompareOp::Lt, false) => (0, self.span(linear)),
        };
        let least = self.least(linear);
        let limit = self.offset(ty, self.first(limit), -skipped);
        let distance = self.b.ins().isub(limit, least);
        self.b.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, distance, width)
    }

    /// Whether every lane is less than `limit`, or else at most that. If so, they do not wrap.
    fn stays_below(&mut self, value: Value, limit: clif::Value, may_equal: bool) -> clif::Value {
        let least = self.least(value);
        self.has_room(self.ty(value), least, self.span(value) - i64::from(may_equal), limit)
    }

    /// Whether `start + room < limit`, with no wrapping. All but the comparison is usually done once for the group.
    fn has_room(&mut self, ty: Scalar, start: clif::Value, room: i64, limit: clif::Value) -> clif::Value {
        let lowest = self.int(ty, Const::min(ty).as_int() + i128::from(room));
        let limit = scalar::binary(self.b, BinaryOp::Max, ty, limit, lowest);
        let limit = self.offset(ty, limit, -room);
        self.compare(CompareOp::Lt, ty, start, limit)
    }

    fn may_wrap(&self, value: Value) -> bool {
        let all = Interval::all(self.ty(value));
        // A step that wraps would land outside such bounds.
        let is_bounded = |bounds: Interval| bounds.high - bounds.low + i128::from(MAX_STRIDE) < all.high - all.low;
        self.stride(value) != 0
            && !self.unwrapped.contains(&value)
            && !self.stage.bounds[value.index()].is_some_and(is_bounded)
    }

    pub(super) fn stride(&self, value: Value) -> i64 {
        self.shape(value).stride().expect("the value does not vary")
    }

    /// From the least lane to the greatest.
    fn span(&self, value: Value) -> i64 {
        self.stride(value).abs() * i64::from(self.lanes - 1)
    }

    fn last(&mut self, value: Value) -> clif::Value {
        self.offset(self.ty(value), self.first(value), self.stride(value) * i64::from(self.lanes - 1))
    }

    fn least(&mut self, value: Value) -> clif::Value {
        if self.stride(value) < 0 { self.last(value) } else { self.first(value) }
    }

    pub(super) fn offset(&mut self, ty: Scalar, x: clif::Value, by: i64) -> clif::Value {
        if by == 0 {
            return x;
        }
        let by = self.int(ty, by.into());
        self.b.ins().iadd(x, by)
    }

    pub(super) fn int(&mut self, ty: Scalar, number: i128) -> clif::Value {
        scalar::constant(self.b, Const::int(ty, number))
    }

    fn compare(&mut self, op: CompareOp, ty: Scalar, x: clif::Value, y: clif::Value) -> clif::Value {
        scalar::compare(self.b, op, ty, x, y)
    }
}
