//! Wide loads and stores, for targets that have none.

use crate::{BinaryOp, Builder, Expr, Kernel, Op, Place};

/// Leaves no [`Op::LoadWide`] or [`Op::StoreWide`].
pub fn scalar_accesses(kernel: &mut Kernel) {
    kernel.rewrite(|b, op| match op {
        Op::LoadWide(values, first) => {
            for (step, value) in (0..).zip(values) {
                let place = advance(b, first, step);
                b.push(Op::Let(value, Expr::Load(place)));
            }
        }
        Op::StoreWide(first, values) => {
            for (step, value) in (0..).zip(values) {
                let place = advance(b, first, step);
                b.store(place, value);
            }
        }
        op => b.push(op),
    });
}

fn advance(b: &mut Builder, first: Place, step: u32) -> Place {
    Place { index: b.binary_imm(BinaryOp::Add, first.index, step), ..first }
}
