//! Flattens control flow, so that the other passes see long straight runs and loops that test at the top.
//!
//! ```text
//! if a | b { check false; return }   =>   check !a; check !b
//! if c { x = p } else { x = q }      =>   x = select c, p, q
//! ```
//!
//! **It is right** because only cheap expressions leave their branch, and their values are used only where it is taken.
//!
//! A panic becomes one check for each part of its condition. While it was a branch, `propagate` may have learnt from each
//! part. If `a` is divergent and `b` uniform, an item that faults on `a` goes on to code that relies on `!b`, so that
//! must be a uniform check, which faulted items make too.

use crate::analysis::condition::{Outcome, conjuncts};
use crate::inspect::any_contains;
use crate::{Block, Builder, Expr, Inst, Kernel, Op, Value, is_cold};

/// A branch whose sides hold no more instructions than this, all cheap, becomes selects.
const MAX_SPECULATED: usize = 10;

pub(super) fn tidy(kernel: &mut Kernel) {
    drop_final_jump(&mut kernel.body, &Op::Return);
    kernel.rewrite(|b, op| match op {
        Op::If(condition, then, otherwise) => branch(b, condition, then, otherwise),
        Op::Block(label, mut body) => {
            drop_final_jump(&mut body, &Op::Break(label));
            if any_contains(&body, &mut |op| *op == Op::Break(label)) {
                b.push(Op::Block(label, body));
            } else {
                append(b, body);
            }
        }
        Op::Loop(label, mut body, unroll) => {
            drop_final_jump(&mut body, &Op::Continue(label));
            b.push(Op::Loop(label, body, unroll));
        }
        op => b.push(op),
    });
}

/// Removes `jump` wherever it is the last thing that `block` does.
fn drop_final_jump(block: &mut Block, jump: &Op) {
    block.pop_if(|last| last.op == *jump);
    if let Some(Inst { op: op @ (Op::If(..) | Op::Block(..)), .. }) = block.last_mut() {
        op.blocks_mut().for_each(|nested| drop_final_jump(nested, jump));
    }
}

fn branch(b: &mut Builder, mut condition: Value, mut then: Block, mut otherwise: Block) {
    let jumps = |block: &Block| block.last().is_some_and(|last| last.op.is_jump());
    let swap = match (jumps(&then), jumps(&otherwise)) {
        (true, true) => (!is_cold(&otherwise), otherwise.len()) < (!is_cold(&then), then.len()),
        (false, false) => then.is_empty() || panics(b, &otherwise),
        (_, otherwise_jumps) => otherwise_jumps,
    };
    if swap {
        condition = b.not(condition);
        std::mem::swap(&mut then, &mut otherwise);
    }
    if panics(b, &then)
        && let Some(required) = conjuncts(b, (condition, false))
    {
        assert_all(b, &required, then);
        append(b, otherwise);
    } else if jumps(&then) {
        b.push(Op::If(condition, then, Block::new()));
        append(b, otherwise);
    } else if can_speculate(&then, &otherwise) {
        b.speculate(condition, then, otherwise);
    } else {
        b.push(Op::If(condition, then, otherwise));
    }
}

/// Turns a block that [`panics`] into checks, which the other passes know how to move.
fn assert_all(b: &mut Builder, required: &[Outcome], panic: Block) {
    for Inst { op, span } in panic.into_iter().filter(|inst| !inst.op.is_jump()) {
        b.set_span(span);
        let Op::Check(_, message) = op else {
            b.push(op);
            continue;
        };
        let conditions: Vec<_> =
            required.iter().map(|&(part, wanted)| if wanted { part } else { b.not(part) }).collect();
        conditions.into_iter().for_each(|holds| b.check(holds, message.clone()));
    }
}

/// Whether `block` does nothing but fault.
fn panics(b: &Builder, block: &Block) -> bool {
    let before_jump = block.split_last().filter(|(last, _)| last.op.is_jump()).map_or(&block[..], |(_, before)| before);
    match before_jump.split_last() {
        Some((Inst { op: Op::Check(holds, _), .. }, before)) => {
            b.as_const(*holds) == Some(false.into())
                && before.iter().all(|inst| matches!(inst.op, Op::Let(..)) && is_cheap(inst))
        }
        _ => false,
    }
}

fn can_speculate(then: &Block, otherwise: &Block) -> bool {
    let work = || then.iter().chain(otherwise).filter(|inst| inst.op != Op::Cold);
    work().nth(MAX_SPECULATED).is_none() && work().all(is_cheap)
}

fn is_cheap(inst: &Inst) -> bool {
    match inst.op {
        Op::Let(_, expr) => matches!(expr, Expr::Get(_)) || expr.is_cheap(),
        ref op => matches!(op, Op::Set(..)),
    }
}

/// Appends instructions that have been rewritten already.
fn append(b: &mut Builder, block: Block) {
    for Inst { op, span } in block {
        b.set_span(span);
        b.push(op);
    }
}
