//! The ids in and of a subgroup, for a target whose items fill subgroups in order.

use crate::{BinaryOp, Builder, Builtin, Expr, Kernel, Value};

/// Works the ids in and of a subgroup out from the ids in a group, where the optimiser can use them.
pub fn locate_in_subgroups(kernel: &mut Kernel, size: u32) {
    kernel.replace_exprs(|b, _, expr| {
        let parts =
            [(Builtin::SubgroupLane, BinaryOp::And, size - 1), (Builtin::SubgroupId, BinaryOp::Shr, size.ilog2())];
        if let Some((_, op, operand)) = parts.into_iter().find(|&(builtin, ..)| expr == Expr::Builtin(builtin)) {
            let position = position_in_group(b);
            return Some(b.binary_imm(op, position, operand));
        }
        (expr == Expr::Builtin(Builtin::SubgroupSize)).then(|| b.constant(size))
    });
}

/// Appends the item's `u32` position in its group, with axis x fastest.
pub fn position_in_group(b: &mut Builder) -> Value {
    let sizes = b.kernel().group();
    let mut position = b.constant(0_u32);
    for (axis, size) in (0..3).zip(sizes).rev().filter(|&(_, size)| size > 1) {
        let start = b.binary_imm(BinaryOp::Mul, position, size);
        let id = b.builtin(Builtin::LocalId(axis));
        position = b.add(start, id);
    }
    position
}
