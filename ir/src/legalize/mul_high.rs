//! The upper half of a product, for targets that have only the lower.

use crate::BinaryOp::{And, MulHigh, Shr};
use crate::{Builder, Expr, Kernel, Scalar, Value};

/// Leaves no [`MulHigh`].
pub fn mul_high(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| match expr {
        Expr::Binary(MulHigh, x, y) if ty.bits() == 64 => Some(by_halves(b, x, y)),
        Expr::Binary(MulHigh, x, y) => {
            let wide = if ty.bits() == 32 { Scalar::U64 } else { Scalar::U32 };
            let (x, y) = (b.cast(wide, x), b.cast(wide, y));
            let product = b.mul(x, y);
            let high = b.binary_imm(Shr, product, ty.bits());
            Some(b.cast(ty, high))
        }
        _ => None,
    });
}

/// Long multiplication in base 2^32. No partial sum can overflow.
fn by_halves(b: &mut Builder, x: Value, y: Value) -> Value {
    let high = |b: &mut Builder, value| b.binary_imm(Shr, value, 32);
    let low = |b: &mut Builder, value| b.binary_imm(And, value, u32::MAX);
    let mul_add = |b: &mut Builder, x, y, carry| {
        let product = b.mul(x, y);
        b.add(product, carry)
    };
    let (x1, x0, y1, y0) = (high(b, x), low(b, x), high(b, y), low(b, y));
    let lowest = b.mul(x0, y0);
    let carry = high(b, lowest);
    let first = mul_add(b, x1, y0, carry);
    let carry = low(b, first);
    let second = mul_add(b, x0, y1, carry);
    let (first, second) = (high(b, first), high(b, second));
    let carry = b.add(first, second);
    mul_add(b, x1, y1, carry)
}
