//! Computes `u64`s, and compares them, in 32 bits where they are proven to fit. A GPU's integers are that wide, so this
//! halves what an index and its check cost.
//!
//! ```text
//! at: u64 = row * n     =>   at: u32 = (row as u32) * (n as u32)
//! check at < len             check at < (len as u32)
//! ```
//!
//! A value that may have wrapped just below zero, as `i - 1` may, counts as negative. Its low half still says all, and
//! orders as the whole does.
//!
//! A variable that fits, such as either end of a binary search, is kept in 32 bits too.
//!
//! **It is right** because each value and comparison is replaced by one that equals it where it stands. [`Ranges`] learns
//! only from the tests and checks that lead there, so it assumes that no check moves down afterwards.

use std::collections::{HashMap, HashSet};

use super::stepped::Stepped;
use crate::analysis::{Interval, Ranges};
use crate::{BinaryOp, Builder, Expr, Kernel, Op, Scalar, Shape, Value, Var};

pub(super) fn narrow_indices(kernel: &mut Kernel, shape: &Shape) {
    let mut narrower = Narrower {
        shape,
        ranges: Ranges::of(kernel, shape),
        stepped: Stepped::of(kernel),
        bounds: HashMap::new(),
        offset: HashSet::new(),
        vars: HashMap::new(),
    };
    kernel.rewrite(|b, op| match op {
        Op::Let(old, expr) => match narrower.expr(b, old, expr) {
            Some(new) => b.alias(old, new),
            None => b.push(op),
        },
        Op::Set(var, value) if let Some(narrow) = narrower.var(b, var) => {
            let low = low_half(b, value);
            b.set(narrow, low);
        }
        op => b.push(op),
    });
}

struct Narrower<'a> {
    shape: &'a Shape,
    ranges: Ranges,
    stepped: Stepped,
    /// They hold wherever a value is visible. A `u64`'s may be negative.
    bounds: HashMap<Value, Interval>,
    /// The sums that have a constant among their terms.
    offset: HashSet<Value>,
    vars: HashMap<Var, Var>,
}

impl Narrower<'_> {
    /// The `u32` variable that stands for `var`, if it fits one.
    fn var(&mut self, b: &mut Builder, var: Var) -> Option<Var> {
        let fits =
            b.kernel()[var].ty == Scalar::U64 && self.ranges.var(var).fits(Scalar::U32) && !self.stepped.var(var);
        fits.then(|| *self.vars.entry(var).or_insert_with(|| b.var(b.kernel()[var].name.clone(), Scalar::U32)))
    }

    /// A value to stand for `value`, if there is a cheaper way to it than `expr`.
    fn expr(&mut self, b: &mut Builder, value: Value, expr: Expr) -> Option<Value> {
        if let Expr::Compare(op, x, y) = expr {
            let both_fit = |ty| self.operands_fit(b, value, [x, y], ty) == [true; 2];
            return (b.ty(x) == Scalar::U64 && (both_fit(Scalar::I32) || both_fit(Scalar::U32))).then(|| {
                let x = low_half(b, x);
                let y = low_half(b, y);
                b.compare(op, x, y)
            });
        }
        let mut bounds = self.bounds_of(b, b.ty(value), expr)?;
        let ranged = self.ranges.value(value);
        if ranged.high - ranged.low < bounds.high - bounds.low && !self.stepped.value(value) {
            bounds = ranged;
        }
        self.bounds.insert(value, bounds);
        if b.ty(value) != Scalar::U64 {
            return None;
        }
        let low = match expr {
            Expr::Get(var) => self.var(b, var).map(|narrow| b.get(narrow))?,
            Expr::Select(condition, x, y) if bounds.fits(Scalar::U32) => {
                let [x, y] = [x, y].map(|side| low_half(b, side));
                b.select(condition, x, y)
            }
            Expr::Binary(op, x, y) => self.binary(b, value, op, [x, y])?,
            _ => return None,
        };
        let new = b.cast(Scalar::U64, low);
        self.bounds.insert(new, bounds);
        Some(new)
    }

    /// The 32-bit integer that widens to `value`, if it can be computed as one.
    fn binary(&mut self, b: &mut Builder, value: Value, op: BinaryOp, [x, y]: [Value; 2]) -> Option<Value> {
        // A constant offset is free in an address, but only if it is added in full width.
        let has_offset = |operand| b.as_const(operand).is_some() || self.offset.contains(&operand);
        if matches!(op, BinaryOp::Add | BinaryOp::Sub) && (has_offset(x) || has_offset(y)) {
            self.offset.insert(value);
            return None;
        }
        let through = [Scalar::U32, Scalar::I32].into_iter().find(|&ty| self.bounds[&value].fits(ty))?;
        let fit = self.operands_fit(b, value, [x, y], Scalar::U32);
        let is_short_shift = self.known(b, y).is_some_and(|count| count.low >= 0 && count.high < 32);
        let narrows = match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => true,
            BinaryOp::Shl => is_short_shift,
            BinaryOp::Shr => fit[0] && is_short_shift,
            // A 64-bit division costs more than any pointer saves.
            BinaryOp::Div | BinaryOp::Rem => {
                fit == [true; 2] || self.ranges.operands(value).iter().all(|operand| operand.fits(Scalar::U32))
            }
            BinaryOp::Min | BinaryOp::Max => fit == [true; 2],
            _ => false,
        };
        narrows.then(|| {
            let x = low_half(b, x);
            let y = low_half(b, y);
            let low = b.binary(op, x, y);
            b.cast(through, low)
        })
    }

    /// Whether each operand of `value` fits `ty` there.
    fn operands_fit(&self, b: &Builder, value: Value, operands: [Value; 2], ty: Scalar) -> [bool; 2] {
        let there = self.ranges.operands(value);
        [0, 1].map(|at| self.fits(b, operands[at], ty) || there[at].fits(ty) && !self.stepped.value(operands[at]))
    }

    fn known(&self, b: &Builder, value: Value) -> Option<Interval> {
        b.ty(value).is_int().then(|| self.bounds.get(&value).copied().unwrap_or(Interval::all(b.ty(value))))
    }

    fn fits(&self, b: &Builder, value: Value, ty: Scalar) -> bool {
        self.known(b, value).is_some_and(|bounds| bounds.fits(ty))
    }

    fn bounds_of(&self, b: &Builder, ty: Scalar, expr: Expr) -> Option<Interval> {
        let unwrapped = match (ty, expr) {
            (Scalar::U64, Expr::Cast(x)) => self.known(b, x),
            (Scalar::U64, Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), x, y)) => {
                self.known(b, x)?.binary(op, self.known(b, y)?, ty)
            }
            _ => None,
        };
        let in_its_type = |value| self.known(b, value).map(|bounds| bounds.wrapped(b.ty(value)));
        let in_general = || ty.is_int().then(|| Interval::of(b.kernel(), self.shape, ty, expr, in_its_type));
        unwrapped.filter(|bounds| bounds.fits(Scalar::I32)).or_else(in_general)
    }
}

/// The low 32 bits of a `u64`, without going through its high ones where it was just made from narrower parts.
fn low_half(b: &mut Builder, value: Value) -> Value {
    match b.definition(value) {
        Some(Expr::Cast(narrow)) if b.ty(narrow).is_int() => b.cast(Scalar::U32, narrow),
        Some(Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), x, y)) if b.as_const(y).is_some() => {
            let x = b.cast(Scalar::U32, x);
            let y = b.cast(Scalar::U32, y);
            b.binary(op, x, y)
        }
        _ => b.cast(Scalar::U32, value),
    }
}
