//! What is the same for a whole row of a group, and so can be worked out ahead of the innermost loop.

use falx_ir::{BinaryOp, Builder, Builtin, Expr, Kernel, Op, Scalar, Value};

/// How many levels of a condition are taken apart.
const MAX_DEPTH: u32 = 12;

/// Whether each value is the same along a row.
pub(super) fn steady_values(kernel: &Kernel) -> Vec<bool> {
    let mut steady = vec![false; kernel.values.len()];
    kernel.walk(|inst| {
        if let Op::Let(value, expr) = inst.op {
            steady[value.index()] = is_steady(expr, |operand| steady[operand.index()]);
        }
    });
    steady
}

fn is_steady(expr: Expr, steady: impl Fn(Value) -> bool) -> bool {
    let mut all = match expr {
        Expr::Builtin(builtin) => matches!(builtin, Builtin::GroupId(_) | Builtin::LocalId(1 | 2)),
        Expr::Get(_) => false,
        _ => expr.is_cheap(),
    };
    expr.operands(|operand| all &= steady(operand));
    all
}

/// Regroups each branch's condition so that its steady terms are one, as the tests of `y` and `z` in a stencil are.
pub(super) fn gather_steady_terms(kernel: &mut Kernel) {
    let steady = steady_values(kernel);
    kernel.rewrite(|b, mut op| {
        if let Op::If(condition, ..) = &mut op
            && let Some(Expr::Binary(joint @ (BinaryOp::And | BinaryOp::Or), ..)) = b.definition(*condition)
        {
            let mut terms = Vec::new();
            collect_terms(b, joint, *condition, MAX_DEPTH, &mut terms);
            terms.sort_by_key(|term| !steady[term.index()]);
            let join = |all, term| b.emit(Scalar::Bool, Expr::Binary(joint, all, term));
            *condition = terms.into_iter().reduce(join).unwrap_or(*condition);
        }
        b.push(op);
    });
    falx_ir::remove_dead_code(kernel);
}

fn collect_terms(b: &Builder, joint: BinaryOp, condition: Value, depth: u32, terms: &mut Vec<Value>) {
    match b.definition(condition) {
        Some(Expr::Binary(op, x, y)) if op == joint && depth > 0 && terms.len() < MAX_DEPTH as usize => {
            [x, y].into_iter().for_each(|term| collect_terms(b, joint, term, depth - 1, terms));
        }
        _ => terms.push(condition),
    }
}
