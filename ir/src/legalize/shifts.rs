//! Shifts for targets that leave a count past the width undefined.

use crate::{BinaryOp, Expr, Kernel};

/// Makes the count of every shift less than the width of its type.
pub fn masked_shifts(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| match expr {
        Expr::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), value, count) => {
            let count = b.binary_imm(BinaryOp::And, count, ty.bits() - 1);
            Some(b.binary(op, value, count))
        }
        _ => None,
    });
}
