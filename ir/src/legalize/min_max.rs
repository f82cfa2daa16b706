//! The lesser and greater of floats, for targets whose own may give NaN.

use crate::{BinaryOp, Expr, Kernel};

/// Leaves no [`BinaryOp::Min`] or [`BinaryOp::Max`] of floats.
pub fn float_min_max(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, ty, expr| match expr {
        Expr::Binary(op @ (BinaryOp::Min | BinaryOp::Max), x, y) if ty.is_float() => {
            let y_wins = if op == BinaryOp::Min { b.lt(y, x) } else { b.lt(x, y) };
            // Tested on the bits, since such a target may also fold `x != x` away.
            let bits = b.bitcast(ty.unsigned(), x);
            let magnitude = b.binary_imm(BinaryOp::And, bits, (1_u64 << (ty.bits() - 1)) - 1);
            let infinity = b.float(ty, f64::INFINITY);
            let infinity = b.bitcast(ty.unsigned(), infinity);
            let x_is_nan = b.lt(infinity, magnitude);
            let take_y = b.or(y_wins, x_is_nan);
            Some(b.select(take_y, y, x))
        }
        _ => None,
    });
}
