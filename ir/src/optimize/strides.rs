//! Makes a counted loop of one that steps up to its end and never past it, as `step_by` does. Its checks can then be
//! hoisted, and a compiler can unroll it.
//!
//! ```text
//! loop {                                loop {
//!     if end <= i { break }                 if end <= i { break }
//!     i += min(step, end - i)     =>        i += step
//! }                                     }
//! ```
//!
//! **It is right** because the sum is proven not to wrap, so the two differ only once both have reached the end. Nothing
//! but the test sees the counter then, and it is assigned afresh before the loop starts again.

use std::collections::HashMap;

use crate::analysis::{Interval, Ranges, exit_condition};
use crate::{BinaryOp, Block, Builder, CompareOp, Expr, Inst, Kernel, Op, Shape, Value, Var};

pub(super) fn count_strides(kernel: &mut Kernel, shape: &Shape) {
    let has_minimum = |op: &Op| matches!(op, Op::Let(_, Expr::Binary(BinaryOp::Min, ..)));
    if !kernel.contains(has_minimum) || !kernel.contains(|op| matches!(op, Op::Loop(..))) {
        return;
    }
    let ranges = Ranges::of(kernel, shape);
    let mut reads = HashMap::<Var, usize>::new();
    kernel.walk(|inst| {
        if let Op::Let(_, Expr::Get(var)) = inst.op {
            *reads.entry(var).or_default() += 1;
        }
    });
    kernel.rewrite(|b, mut op| {
        if let Op::Loop(_, body, _) = &mut op
            && let Some(head) = Head::of(b, body).filter(|head| reads[&head.counter] == 1 && head.starts_afresh(b))
        {
            *body = b.nested(|b| {
                b.rewrite(std::mem::take(body), &mut |b, op| match op {
                    Op::Set(var, next)
                        if let Some(step) = head.step(b, &ranges, next).filter(|_| var == head.counter) =>
                    {
                        let next = b.add(head.now, step);
                        b.set(var, next);
                    }
                    op => b.push(op),
                });
            });
        }
        b.push(op);
    });
}

/// The start of a loop that reads `counter` as `now`, and leaves if that has reached `end`.
struct Head {
    counter: Var,
    now: Value,
    end: Value,
}

impl Head {
    fn of(b: &Builder, body: &Block) -> Option<Self> {
        let test = body.iter().position(|inst| !matches!(inst.op, Op::Let(..)))?;
        let leaves = exit_condition(&body[test])?;
        let Expr::Compare(CompareOp::Le, end, now) = b.definition(leaves)? else { return None };
        let Expr::Get(counter) = b.definition(now)? else { return None };
        let is_defined_in = |code: &[Inst], value| code.iter().any(|inst| inst.op.results().contains(&value));
        let mut uses = 0;
        for inst in &body[..=test] {
            inst.walk(&mut |inst| inst.op.operands(|operand| uses += usize::from(operand == now)));
        }
        let is_fixed = b.as_const(end).is_some() || !is_defined_in(body, end);
        let suits = b.ty(now).is_unsigned() && uses == 1 && is_defined_in(&body[..test], now) && is_fixed;
        suits.then_some(Self { counter, now, end })
    }

    /// Whether the block that is about to get the loop has assigned its counter.
    fn starts_afresh(&self, b: &Builder) -> bool {
        b.kernel().body.iter().rev().any(|inst| matches!(inst.op, Op::Set(var, _) if var == self.counter))
    }

    /// The step, if `next` is `now + min(step, end - now)` and `end + step` cannot wrap.
    fn step(&self, b: &Builder, ranges: &Ranges, next: Value) -> Option<Value> {
        let Expr::Binary(BinaryOp::Add, now, least) = b.definition(next)? else { return None };
        let Expr::Binary(BinaryOp::Min, step, room) = b.definition(least)? else { return None };
        if now != self.now || b.definition(room)? != Expr::Binary(BinaryOp::Sub, self.end, now) {
            return None;
        }
        let most = ranges.operands(room)[0].high + ranges.operands(least)[0].high;
        (most <= Interval::all(b.ty(now)).high).then_some(step)
    }
}
