//! Computes integers in fewer bits where they are proven to fit, so that a vector holds more of them.
//!
//! ```text
//! sum: u32 = (a as u32) + (b as u32)   =>   sum = ((a as i16) + (b as i16)) as u32
//! ```
//!
//! **It is right** because each value is replaced by an equal one. Bounds come from definitions alone, never from a
//! branch, so they hold in lanes that are inactive too.

use falx_ir::analysis::{Dependence, Interval, Origin};
use falx_ir::{BinaryOp, Builder, Expr, Kernel, Op, Scalar, Shape, UnaryOp, Value};

/// The narrowest first, and then the signed, which processors compare more cheaply.
const NARROW_TYPES: [Scalar; 4] = [Scalar::I16, Scalar::U16, Scalar::I32, Scalar::U32];

/// Narrows what is computed from memory, and gives the bounds of every integer. Indices that come from the ids are
/// left alone, since they need no vectors.
pub(super) fn narrow(kernel: &mut Kernel) -> Vec<Option<Interval>> {
    let origin = |op: &Op| if op.access().is_some() { Origin::Source } else { Origin::Operands };
    let loaded = Dependence::of(kernel, origin);
    let mut narrower = Narrower { shape: Shape::new(kernel.group()), bounds: Vec::new() };
    kernel.rewrite(|b, op| {
        let Op::Let(old, expr) = op else { return b.push(op) };
        let bounds = narrower.bounds_of(b, b.ty(old), expr);
        let is_data = loaded.value(old) || b.ty(old).is_float();
        let new = is_data.then(|| narrower.narrowed(b, b.ty(old), expr, bounds)).flatten();
        match new {
            Some(new) => b.alias(old, new),
            None => b.push(op),
        }
        narrower.note(b, new.unwrap_or(old), bounds);
    });
    falx_ir::remove_dead_code(kernel);
    narrower.bounds.resize(kernel.values.len(), None);
    narrower.bounds
}

struct Narrower {
    shape: Shape,
    bounds: Vec<Option<Interval>>,
}

impl Narrower {
    fn note(&mut self, b: &Builder, value: Value, bounds: Option<Interval>) {
        self.bounds.resize(b.kernel().values.len(), None);
        self.bounds[value.index()] = bounds;
    }

    fn known(&self, b: &Builder, value: Value) -> Option<Interval> {
        let noted = self.bounds.get(value.index()).copied().flatten();
        b.ty(value).is_int().then(|| noted.unwrap_or(Interval::all(b.ty(value))))
    }

    fn bounds_of(&self, b: &Builder, ty: Scalar, expr: Expr) -> Option<Interval> {
        if !ty.is_int() {
            return None;
        }
        let known = |value| self.known(b, value);
        let exact = match expr {
            Expr::Cast(x) if b.ty(x) == Scalar::Bool => Some(Interval::below(2)),
            _ if let Some(x) = magnitude_of(expr, |value| b.definition(value)) => {
                known(x).map(|x| Interval { low: 0, high: x.high.max(-x.low) })
            }
            Expr::Unary(UnaryOp::Neg, x) => Interval::only(0).binary(BinaryOp::Sub, known(x)?, ty),
            Expr::Binary(BinaryOp::Mul, x, y) if ty.is_signed() => Some(product(known(x)?, known(y)?)),
            _ => None,
        };
        Some(exact.map_or_else(|| Interval::of(b.kernel(), &self.shape, ty, expr, known), |exact| exact.wrapped(ty)))
    }

    /// A value that equals `expr`, if there is a narrower way to it.
    fn narrowed(&mut self, b: &mut Builder, ty: Scalar, expr: Expr, bounds: Option<Interval>) -> Option<Value> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
        let is_short = |count| b.as_const(count).is_some_and(|count| count.bits() < 16);
        // The operands, and whether more than their low bits matter.
        let (operands, is_whole) = match expr {
            Expr::Cast(x) => return self.cast(b, ty, x),
            Expr::Unary(UnaryOp::Neg, x) => ([x, x], false),
            Expr::Binary(Add | Sub | Mul | And | Or | Xor, x, y) | Expr::Select(_, x, y) => ([x, y], false),
            Expr::Binary(op @ (Shl | Shr), x, y) if is_short(y) => ([x, y], op == Shr),
            Expr::Binary(Min | Max, x, y) | Expr::Compare(_, x, y) => ([x, y], true),
            Expr::Binary(Div | Rem, x, y) if b.as_const(y).is_some_and(|y| ty.is_int() && y.as_int() > 0) => {
                ([x, y], true)
            }
            _ => return None,
        };
        let wide = Some(b.ty(operands[0])).filter(|wide| wide.is_int())?;
        operands.iter().find(|&&operand| b.as_const(operand).is_none())?;
        let suits = |through: Scalar, operand| {
            let is_free = b.as_const(operand).is_some() || b.ty(unwidened(b, operand)).size() <= through.size();
            is_free && (!is_whole || self.known(b, operand).is_some_and(|bounds| bounds.fits(through)))
        };
        let through = NARROW_TYPES.into_iter().find(|&through| {
            through.size() < wide.size()
                && bounds.is_none_or(|bounds| bounds.fits(through))
                && operands.iter().all(|&operand| suits(through, operand))
        })?;
        let mut narrow = expr;
        narrow.operands_mut(|operand| {
            if b.ty(*operand) == wide {
                let known = self.known(b, *operand).map(|bounds| bounds.wrapped(through));
                *operand = b.cast(through, unwidened(b, *operand));
                self.note(b, *operand, known);
            }
        });
        let narrow = b.emit(if ty == Scalar::Bool { ty } else { through }, narrow);
        self.note(b, narrow, bounds);
        Some(b.cast(ty, narrow))
    }

    /// Casts from as few bits as hold `x`.
    fn cast(&mut self, b: &mut Builder, ty: Scalar, x: Value) -> Option<Value> {
        let bounds = self.known(b, x)?;
        let source = unwidened(b, x);
        let keeps_value = b.ty(source).is_unsigned() || b.ty(x).is_signed();
        if source != x && (keeps_value || ty.is_int() && ty.size() <= b.ty(x).size()) {
            return Some(b.cast(ty, source));
        }
        // Vectors convert only 32-bit integers to floats, and signed ones most cheaply.
        let is_costly = ty.is_float() && matches!(b.ty(x), Scalar::U32 | Scalar::I64 | Scalar::U64);
        let through = [Scalar::I32, Scalar::U32].into_iter().find(|&through| is_costly && bounds.fits(through))?;
        let narrow = b.cast(through, x);
        Some(b.cast(ty, narrow))
    }
}

/// The signed integer of which `expr` is the absolute value, with wrapping.
pub(super) fn magnitude_of(expr: Expr, definition: impl Fn(Value) -> Option<Expr>) -> Option<Value> {
    let Expr::Binary(BinaryOp::Max, x, negated) = expr else { return None };
    let Expr::Binary(BinaryOp::Sub, zero, same) = definition(negated)? else { return None };
    let Expr::Const(zero) = definition(zero)? else { return None };
    (same == x && zero.ty().is_signed() && zero.ty().is_int() && zero.bits() == 0).then_some(x)
}

/// The narrower integer that `value` was cast from, or else itself.
fn unwidened(b: &Builder, value: Value) -> Value {
    match b.definition(value) {
        Some(Expr::Cast(narrow)) if b.ty(narrow).is_int() && b.ty(narrow).size() < b.ty(value).size() => narrow,
        _ => value,
    }
}

/// Of signed integers, whose products all fit an `i128`.
fn product(x: Interval, y: Interval) -> Interval {
    let corners = [x.low * y.high, x.high * y.low, x.high * y.high].map(Interval::only);
    corners.into_iter().fold(Interval::only(x.low * y.low), Interval::union)
}
