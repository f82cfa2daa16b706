//! The remainder of signed integers, for targets that leave it undefined on negative operands.

use crate::{BinaryOp, Expr, Kernel};

/// Leaves no [`BinaryOp::Rem`] of signed integers.
pub fn signed_remainder(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| match expr {
        Expr::Binary(BinaryOp::Rem, dividend, divisor) if ty.is_signed() => {
            let quotient = b.div(dividend, divisor);
            let whole = b.mul(quotient, divisor);
            Some(b.sub(dividend, whole))
        }
        _ => None,
    });
}
