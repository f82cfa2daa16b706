//! The checks of a crate that is built with `overflow-checks`.
//!
//! Each compares an operand with a limit where it can, since the optimiser's intervals then see which cannot fail.

use falx_ir::{self as ir, BinaryOp, Builder, CompareOp, Const, Message};
use falx_syntax::{Expr, Overflow};

use super::{Flow, Lowering, Operator, Value};

/// Whether operators check for overflow.
#[derive(Clone, Copy, Default)]
pub(super) struct OverflowChecks {
    /// In the code being lowered.
    here: bool,
    /// In the innermost function of the user's, which some of the library's follow.
    caller: bool,
}

impl OverflowChecks {
    /// Those of a function that is called from here.
    pub fn entering(self, function: Overflow) -> Self {
        match function {
            Overflow::Faults => Self { here: true, caller: true },
            Overflow::Wraps => Self { here: false, caller: false },
            Overflow::InLibrary => Self { here: false, ..self },
        }
    }
}

/// What Rust panics with, for an operator that can overflow. Division always checks for itself.
fn message(op: BinaryOp) -> Option<&'static str> {
    use BinaryOp::*;
    match op {
        Add => Some("attempt to add with overflow"),
        Sub => Some("attempt to subtract with overflow"),
        Mul => Some("attempt to multiply with overflow"),
        Shl => Some("attempt to shift left with overflow"),
        Shr => Some("attempt to shift right with overflow"),
        Div | Rem | MulHigh | And | Or | Xor | Min | Max | Pow | Atan2 | Hypot | Packed(_) => None,
    }
}

impl Lowering {
    /// Whether the user's code that has called into the library checks for overflow.
    pub fn caller_checks_overflow(&self) -> bool {
        self.overflow.caller && !self.as_release
    }

    fn checks_overflow(&self) -> bool {
        self.overflow.here && !self.as_release
    }

    /// Lowers some of the library's operators as if its caller had written them.
    pub fn as_caller<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.overflow;
        self.overflow.here = outer.caller;
        let result = lower(self);
        self.overflow = outer;
        result
    }

    /// An operator on numbers of any width, which faults on overflow if the code around it does.
    pub fn arithmetic(&mut self, op: Operator, left: &Value, right: &Value) -> Flow<Value> {
        if let Operator::Arithmetic(op) = op
            && let Some(message) = message(op).filter(|_| self.checks_overflow())
        {
            let fits = self.result_fits(op, left, right)?;
            self.check(fits, Message::text(message))?;
        }
        self.binary_on(op, left, right)
    }

    /// Checks that a number can be negated. `written` is its syntax, since the `-128` of an `i8` is no negation.
    pub fn check_negation(&mut self, number: &Value, written: Option<&Expr>) -> Flow<()> {
        if !self.checks_overflow() || matches!(written, Some(Expr::Number(..))) {
            return Ok(());
        }
        let zero = self.numeric(number).and_then(|ty| self.integer(ty, 0))?;
        let fits = self.result_fits(BinaryOp::Sub, &zero, number)?;
        self.check(fits, Message::text("attempt to negate with overflow"))
    }

    fn result_fits(&mut self, op: BinaryOp, left: &Value, right: &Value) -> Flow<ir::Value> {
        if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            return self.count_fits(left, right);
        }
        if let Some(fits) = self.wide_result_fits(op, left, right)? {
            return Ok(fits);
        }
        let left = self.scalar(left)?;
        let right = self.scalar(right)?;
        let b = &mut self.b;
        Ok(match op {
            _ if !b.ty(left).is_int() || b.ty(left) != b.ty(right) => b.constant(true),
            BinaryOp::Mul => product_fits(b, left, right),
            BinaryOp::Add if b.as_const(left).is_some() => sum_fits(b, op, right, left),
            _ => sum_fits(b, op, left, right),
        })
    }
}

fn limits(b: &mut Builder, like: ir::Value) -> [ir::Value; 2] {
    [Const::min(b.ty(like)), Const::max(b.ty(like))].map(|limit| b.constant(limit))
}

fn within(b: &mut Builder, value: ir::Value, least: ir::Value, greatest: ir::Value) -> ir::Value {
    // A limit that is the type's own needs no comparison.
    let [above, below] = [(least, value), (value, greatest)].map(|(low, high)| {
        let is_trivial =
            b.as_const(low) == Some(Const::min(b.ty(low))) || b.as_const(high) == Some(Const::max(b.ty(low)));
        if is_trivial { b.constant(true) } else { b.le(low, high) }
    });
    b.and(above, below)
}

/// For a sum or a difference. The limits on `left` are the type's, less what `right` moves it by in their direction.
fn sum_fits(b: &mut Builder, op: BinaryOp, left: ir::Value, right: ir::Value) -> ir::Value {
    let [min, max] = limits(b, left);
    let [negative, positive] = match b.ty(right).is_signed() {
        true => [BinaryOp::Min, BinaryOp::Max].map(|part| b.binary_imm(part, right, 0)),
        false => [min, right],
    };
    let [least, greatest] = match op {
        BinaryOp::Add => [b.sub(min, negative), b.sub(max, positive)],
        _ => [b.add(min, positive), b.add(max, negative)],
    };
    within(b, left, least, greatest)
}

fn product_fits(b: &mut Builder, left: ir::Value, right: ir::Value) -> ir::Value {
    let ty = b.ty(left);
    for (factor, other) in [(right, left), (left, right)] {
        if b.as_const(factor).is_some_and(|known| known.as_int() > 0) {
            let [least, greatest] = limits(b, other).map(|limit| b.div(limit, factor));
            return within(b, other, least, greatest);
        }
    }
    let [x, y] = [left, right].map(|factor| b.cast(ty.unsigned(), factor));
    let high = b.binary(BinaryOp::MulHigh, x, y);
    if !ty.is_signed() {
        return b.compare_imm(CompareOp::Eq, high, 0);
    }
    // Read as unsigned, a negative factor is too large by 2^bits. The true upper half must only extend the sign.
    let mut high = b.cast(ty, high);
    for (factor, other) in [(right, left), (left, right)] {
        let sign = b.binary_imm(BinaryOp::Shr, factor, ty.bits() - 1);
        let excess = b.and(sign, other);
        high = b.sub(high, excess);
    }
    let low = b.mul(left, right);
    let extension = b.binary_imm(BinaryOp::Shr, low, ty.bits() - 1);
    b.eq(high, extension)
}
