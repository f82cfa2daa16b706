//! Ends a loop after its first turn where its stride is as long as its range. Code that suits any size of subgroup or
//! group has such loops once that size is known.
//!
//! ```text
//! row = first + subgroup                 row = first + subgroup
//! loop {                                 loop {
//!     if first + 4 <= row { break }  =>      if first + 4 <= row { break }
//!     …; row += 4                            …; row += 4; break
//! }                                      }
//! ```
//!
//! A compiler would otherwise hoist all that the turns share, and keep it in registers through any inner loop.
//!
//! **It is right** because the counter is proven not to wrap, and to be at its bound or past it after one step. So a second
//! turn would do nothing but leave.

use crate::analysis::{CountedLoop, Interval, Ranges, exit_condition};
use crate::{BinaryOp, Builder, CompareOp, Expr, Inst, Kernel, Label, Op, Shape, Value};

pub(super) fn end_single_turns(kernel: &mut Kernel, shape: &Shape) {
    let has_loop = |inst: &Inst| inst.contains(&mut |op| matches!(op, Op::Loop(..)));
    // An innermost loop has nothing to keep its invariants through, and is better left for `hoist` to count.
    let is_outer = |op: &Op| matches!(op, Op::Loop(_, body, _) if body.iter().any(has_loop));
    if !kernel.contains(is_outer) {
        return;
    }
    let ranges = Ranges::of(kernel, shape);
    kernel.rewrite(|b, mut op| {
        if is_outer(&op)
            && let Op::Loop(label, body, _) = &mut op
            && body.last().is_some_and(|last| !last.op.is_jump())
            && has_one_turn(b, &ranges, *label, body) == Some(true)
        {
            body.push(Inst { op: Op::Break(*label), span: b.span() });
        }
        b.push(op);
    });
}

fn has_one_turn(b: &mut Builder, ranges: &Ranges, label: Label, body: &[Inst]) -> Option<bool> {
    let CountedLoop { counters, test, .. } = CountedLoop::of(b, label, body)?;
    let is_idle = |inst: &Inst| matches!(inst.op, Op::Let(_, expr) if !expr.has_effect());
    let only_leaves = body[test].op.blocks().flatten().all(|inst| inst.op == Op::Break(label));
    let Expr::Compare(CompareOp::Le, bound, read) = b.definition(exit_condition(&body[test])?)? else { return None };
    let counter = counters.iter().find(|counter| counter.read == read)?;
    let step = b.as_const(counter.step)?.as_int();
    let Expr::Binary(BinaryOp::Add, x, y) = b.definition(counter.first)? else { return None };
    let [of_x, of_y] = ranges.operands(counter.first);
    let ty = b.ty(read);
    let stays_in_range = ty.is_unsigned() && of_x.high + of_y.high + step <= Interval::all(ty).high;
    let is_passed = [x, y].into_iter().any(|base| is_at_most(b, bound, base, step));
    Some(body[..test].iter().all(is_idle) && only_leaves && stays_in_range && is_passed)
}

/// Whether an unsigned `value` is plainly at most `base + distance`.
fn is_at_most(b: &Builder, value: Value, base: Value, distance: i128) -> bool {
    let is_near = |value| match b.definition(value) {
        Some(Expr::Binary(BinaryOp::Add, x, y)) => x == base && b.as_const(y).is_some_and(|y| y.as_int() <= distance),
        _ => false,
    };
    match b.definition(value) {
        Some(Expr::Binary(BinaryOp::Min, x, y)) => is_near(x) || is_near(y),
        _ => is_near(value),
    }
}
