//! Hides the idioms that a driver's compiler recognises and then gets wrong; see [`Workarounds`](crate::Workarounds).
//!
//! A kernel need not spell an idiom out for a compiler to find it, so all that could become one is disguised.

use std::collections::HashSet;

use super::long::is_long;
use crate::{BinaryOp, Builder, Builtin, Expr, Kernel, Op, Scalar, UnaryOp, Value};

/// How a value is kept from a driver's compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Disguise {
    /// With [`Expr::Opaque`], for a target where that is free and does hide it.
    Opaque,
    /// Through an exclusive or with a zero that is worked out at run time.
    Zero,
}

/// Does the arithmetic of 8- and 16-bit integers in 32 bits, in a way that no compiler can narrow again.
pub fn hide_narrow_arithmetic(kernel: &mut Kernel, disguise: Disguise) {
    use BinaryOp::{Add, And, Div, Mul, Shl, Sub};
    kernel.replace_exprs(|b, ty, expr| {
        if !ty.is_int() || ty.size() >= 4 {
            return None;
        }
        let word = if ty.is_signed() { Scalar::I32 } else { Scalar::U32 };
        let wide = match expr {
            Expr::Cast(x) if b.ty(x).is_int() && b.ty(x).size() > ty.size() => b.cast(word, x),
            Expr::Unary(UnaryOp::Neg, x) => {
                let x = b.cast(word, x);
                b.unary(UnaryOp::Neg, x)
            }
            Expr::Binary(op @ (Add | Sub | Mul | Div | Shl), x, y) => {
                let x = b.cast(word, x);
                let y = b.cast(word, y);
                let y = if op == Shl { b.binary_imm(And, y, ty.bits() - 1) } else { y };
                b.binary(op, x, y)
            }
            _ => return None,
        };
        let hidden = hide(b, wide, disguise);
        Some(b.cast(ty, hidden))
    });
}

/// Keeps a compiler from tying a 64-bit difference to a comparison of its operands.
pub fn hide_long_differences(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| {
        let is_negative = |value| b.as_const(value).is_some_and(|constant| constant.bits() >> 63 == 1);
        let (op, x, y) = match expr {
            _ if !ty.is_int() || ty.size() < 8 => return None,
            Expr::Unary(UnaryOp::Neg, x) => (BinaryOp::Sub, b.int(ty, 0), x),
            Expr::Binary(BinaryOp::Add, x, y) if is_negative(x) => (BinaryOp::Add, y, x),
            Expr::Binary(op, x, y) if op == BinaryOp::Sub || op == BinaryOp::Add && is_negative(y) => (op, x, y),
            _ => return None,
        };
        let x = hide(b, x, Disguise::Zero);
        Some(b.binary(op, x, y))
    });
}

/// Keeps a compiler from finding that all a kernel wants of a 64-bit product is its lower half, and whether that is all.
///
/// A product that is an index, or a term of a sum with another unknown, is needed whole. Those are the ones in
/// addresses, and they stay as they are.
pub fn hide_long_products(kernel: &mut Kernel) {
    let definitions = kernel.definitions();
    let is_unknown = |value: Value| !matches!(definitions[value.index()], Some(Expr::Const(_)));
    let mut whole = HashSet::new();
    kernel.walk(|inst| {
        if let Op::Let(_, Expr::Binary(BinaryOp::Add, x, y)) = inst.op
            && is_unknown(x)
            && is_unknown(y)
        {
            whole.extend([x, y]);
        }
        whole.extend(inst.op.effects().place().map(|place| place.index));
    });
    kernel.rewrite(|b, op| match op {
        Op::Let(old, Expr::Binary(BinaryOp::Mul, x, y))
            if is_long(b.ty(old))
                && !whole.contains(&old)
                && [x, y].iter().all(|&factor| b.as_const(factor).is_none()) =>
        {
            let product = b.binary(BinaryOp::Mul, x, y);
            let hidden = hide(b, product, Disguise::Zero);
            b.alias(old, hidden);
        }
        op => b.push(op),
    });
}

pub(super) fn hide(b: &mut Builder, value: Value, disguise: Disguise) -> Value {
    if disguise == Disguise::Opaque {
        return b.emit(b.ty(value), Expr::Opaque(value));
    }
    let group = b.builtin(Builtin::GroupId(0));
    let zero = hidden_zero(b, group, b.ty(value));
    b.binary(BinaryOp::Xor, value, zero)
}

/// A zero that seems to a compiler to depend on `seed`, which is a `u32`.
pub(super) fn hidden_zero(b: &mut Builder, seed: Value, ty: Scalar) -> Value {
    b.formula([seed], |[seed]| {
        // Of three numbers in a row, one is a multiple of three.
        let n = seed & 1023;
        (n * (n + 1) * (n + 2) % 3).cast(ty)
    })
}
