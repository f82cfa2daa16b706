//! Computes an index into an argument in 32 bits, even where its parts may not fit, as those of a shaped view may not.
//!
//! ```text
//! x = a[z * plane + y * row + 1]   =>   at = (z as u32) * (plane as u32) + (y as u32) * (row as u32)
//!                                       x = a[at as i32 as u64 + 1]
//! ```
//!
//! **It assumes** that no argument has 4 GiB, so that one has at most 2^30 words.
//!
//! **It is right** because an index is in bounds wherever it is accessed, so its low half says all. The low half of a
//! wrapping sum or product depends only on those of its operands. What is checked stays as it was.

use std::collections::HashSet;

use super::stepped::Stepped;
use crate::{BinaryOp, Builder, Expr, Kernel, Op, Scalar, Source, Space, Value};

/// How deep an index is followed. That of a wrapped neighbour in four dimensions takes seven steps.
const MAX_DEPTH: u32 = 9;

/// A constant offset below this stays in full width, where an address adds it for nothing.
const MAX_OFFSET: u64 = 1 << 20;

pub(super) fn narrow_addresses(kernel: &mut Kernel) {
    let stepped = Stepped::of(kernel);
    let mut compared = Compared(HashSet::new());
    kernel.walk(|inst| {
        if let Op::Let(_, Expr::Compare(_, x, y)) = inst.op {
            compared.0.extend([x, y]);
        }
    });
    kernel.rewrite(|b, mut op| {
        if let Some((place, value)) = op.access()
            && matches!(b.kernel()[place.root].space, Space::Global(global) if global.source == Source::Argument)
            && b.ty(value).size() >= 4
            && !stepped.value(place.index)
            && compared.has_product(b, place.index, MAX_DEPTH)
        {
            let (base, offset) = without_offset(b, place.index);
            let low = compared.low_half(b, base, MAX_DEPTH);
            // Without its offset, an index may be just below zero.
            let low = b.cast(Scalar::I32, low);
            let base = b.cast(Scalar::U64, low);
            op.move_access(b.binary_imm(BinaryOp::Add, base, offset));
        }
        b.push(op);
    });
}

fn without_offset(b: &Builder, mut index: Value) -> (Value, u64) {
    let mut offset = 0;
    while let Some(Expr::Binary(BinaryOp::Add, rest, term)) = b.definition(index)
        && let Some(term) = b.as_const(term).filter(|term| term.bits() < MAX_OFFSET - offset)
    {
        index = rest;
        offset += term.bits();
    }
    (index, offset)
}

/// The values that are needed in full width anyway, so that it gains nothing to compute them again.
struct Compared(HashSet<Value>);

impl Compared {
    /// How a 64-bit `value` is made, if it is worth following.
    fn definition(&self, b: &Builder, value: Value, depth: u32) -> Option<Expr> {
        b.definition(value).filter(|_| depth > 0 && b.ty(value).size() == 8 && !self.0.contains(&value))
    }

    /// Whether it takes a 64-bit product of two variables, which costs a GPU several instructions.
    fn has_product(&self, b: &Builder, value: Value, depth: u32) -> bool {
        match self.definition(b, value, depth) {
            Some(Expr::Binary(BinaryOp::Mul, x, y)) if b.as_const(x).or(b.as_const(y)).is_none() => true,
            Some(Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, x, y)) => {
                self.has_product(b, x, depth - 1) || self.has_product(b, y, depth - 1)
            }
            _ => false,
        }
    }

    fn low_half(&self, b: &mut Builder, value: Value, depth: u32) -> Value {
        match self.definition(b, value, depth) {
            Some(Expr::Cast(inner)) if b.ty(inner).is_int() => self.low_half(b, inner, depth - 1),
            Some(Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), x, y)) => {
                let [x, y] = [x, y].map(|operand| self.low_half(b, operand, depth - 1));
                b.binary(op, x, y)
            }
            Some(Expr::Select(condition, x, y)) => {
                let [x, y] = [x, y].map(|operand| self.low_half(b, operand, depth - 1));
                b.select(condition, x, y)
            }
            _ => b.cast(Scalar::U32, value),
        }
    }
}
