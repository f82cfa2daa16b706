//! Unrolls loops: fully if their turns are few and known, and otherwise several turns at a time.
//!
//! ```text
//! loop {                    'done: {                            loop {
//!     if n <= k { break }       if n <= k { break 'done }           if n - 1 <= k { break }
//!     …; k += 1         =>      …; k += 1                  or       …; k += 1
//! }                             (and so on)                         …; k += 1
//!                               the loop as it was              }
//!                           }                                   the loop as it was
//! ```
//!
//! **It is right** because the loop itself still follows the copies, and does whatever turns they have not. A full
//! unrolling keeps every test, for `propagate` to decide, so a wrong count would only waste code. A partial one drops a
//! turn's test only where the counter is so far from its bound that the test must pass.

use std::collections::HashSet;

use super::rehearsal::{Appetite, Rehearsal, constants_on_entry, every_turn, work};
use crate::analysis::{CountedLoop, Counter, exit_condition};
use crate::inspect::any_contains;
use crate::{BinaryOp, Builder, CompareOp, Const, Expr, Inst, Kernel, Label, Op, Unroll, Value, Var};

/// The most instructions that unrolling may add to one kernel, even on request.
const MAX_GROWTH: usize = 40_000;

/// How many turns of a loop go together, unless it says, and the most work that each may be.
const FACTOR: u32 = 4;
const SMALL: usize = 40;

/// The same for a tiny loop that is known to take at least `LONG` turns, so that its last few hardly matter.
const LONG_FACTOR: u32 = 16;
const TINY: usize = 20;
const LONG: u64 = 128;

/// How many instructions unrolling has added.
#[derive(Default)]
pub(crate) struct Growth(usize);

impl Growth {
    /// Counts copies of `body`, unless they are too many.
    pub(super) fn admits(&mut self, copies: usize, body: &[Inst]) -> bool {
        let mut size = 0_usize;
        body.iter().for_each(|inst| inst.walk(&mut |_| size += 1));
        let grown = size.saturating_mul(copies).saturating_add(self.0);
        (grown <= MAX_GROWTH).then(|| self.0 = grown).is_some()
    }
}

/// Unrolls the innermost of the loops that it can, and says whether there were any.
pub(super) fn unroll_fully(kernel: &mut Kernel, appetite: Appetite, growth: &mut Growth) -> bool {
    if !kernel.contains(|op| matches!(op, Op::Loop(..))) {
        return false;
    }
    let mut constants = constants_on_entry(kernel);
    let mut unrolled = HashSet::new();
    kernel.rewrite(|b, op| {
        let Op::Loop(label, ref body, hint @ (Unroll::Auto | Unroll::Full)) = op else { return b.push(op) };
        // Its size shows only once what has been unrolled in it is simplified.
        let is_settled = !any_contains(body, &mut |op| matches!(op, Op::Loop(inner, ..) if unrolled.contains(inner)));
        let rehearsal = Rehearsal::new(constants.remove(&label).unwrap_or_default(), appetite);
        let turns = is_settled.then(|| rehearsal.count_turns(b, label, body, hint)).flatten();
        let Some(turns) = turns.filter(|&turns| growth.admits(turns, body)) else { return b.push(op) };
        unrolled.insert(label);
        b.block(|b, done| {
            (0..turns).for_each(|_| append_turn(b, body, label, done));
            b.push(Op::Loop(label, body.clone(), Unroll::By(1)));
        });
    });
    !unrolled.is_empty()
}

/// Has tiny loops of many known turns do several for each test, and says whether there were any.
///
/// The counter is then written as a multiple, so that `widen` can see which neighbouring accesses are aligned.
pub(crate) fn unroll_long_loops(kernel: &mut Kernel, growth: &mut Growth) -> bool {
    unroll_guarded(kernel, growth, |b, label, body, hint| {
        let suits = matches!(hint, Unroll::Auto | Unroll::Full) && is_small_and_straight(label, body, TINY);
        let guard = suits.then(|| Guard::of(b, label, body, LONG_FACTOR))??;
        let is_long = b.as_const(guard.last_turn)?.bits() >= LONG;
        is_long.then_some(Guard { by_multiples: true, ..guard })
    })
}

/// Does the same for other small counted loops, and for those that ask for it.
pub(crate) fn unroll_partly(kernel: &mut Kernel, growth: &mut Growth) -> bool {
    unroll_guarded(kernel, growth, |b, label, body, hint| match hint {
        Unroll::By(factor) => Guard::of(b, label, body, factor),
        Unroll::Auto | Unroll::Full => {
            is_small_and_straight(label, body, SMALL).then(|| Guard::of(b, label, body, FACTOR))?
        }
    })
}

fn unroll_guarded(
    kernel: &mut Kernel,
    growth: &mut Growth,
    guard: fn(&mut Builder, Label, &[Inst], Unroll) -> Option<Guard>,
) -> bool {
    let mut unrolled = false;
    kernel.rewrite(|b, op| {
        let Op::Loop(label, ref body, hint) = op else { return b.push(op) };
        let guard = guard(b, label, body, hint).filter(|guard| growth.admits(guard.factor as usize, body));
        let Some(guard) = guard else { return b.push(op) };
        unrolled = true;
        let mut untested = body.clone();
        untested.remove(guard.test);
        b.block(|b, done| {
            let zero = b.int(b.ty(guard.limit), 0);
            let rounds = guard.by_multiples.then(|| b.var_from("rounds", zero));
            b.repeat(|b, together| {
                if let Some(rounds) = rounds {
                    guard.recompute_counter(b, rounds);
                }
                guard.leave_if_near(b, together);
                (0..guard.factor).for_each(|_| append_turn(b, &untested, label, done));
            });
            b.push(Op::Loop(label, body.clone(), Unroll::By(1)));
        });
    });
    unrolled
}

/// Appends one turn of the loop `label`, which leaves `done` where the loop would end.
pub(super) fn append_turn(b: &mut Builder, body: &[Inst], label: Label, done: Label) {
    let mut start = b.duplicate(body);
    // `propagate` forgets what a block assigns, so the block holds no more than it must.
    let mut rest = start.split_off(every_turn(label, body).len());
    let next = b.label();
    for inst in start.iter_mut().chain(&mut rest) {
        inst.walk_mut(&mut |Inst { op, .. }| match *op {
            Op::Break(target) if target == label => *op = Op::Break(done),
            Op::Continue(target) if target == label => *op = Op::Break(next),
            _ => {}
        });
    }
    b.splice(start);
    if !rest.is_empty() {
        let rest = b.nested(|b| b.splice(rest));
        b.push(Op::Block(next, rest));
    }
}

/// Whether a loop is short, has one exit and no loop in it, and waits for no other item.
pub(super) fn is_small_and_straight(label: Label, body: &[Inst], most_work: usize) -> bool {
    let mut exits = 0;
    for inst in body {
        inst.exits(|jump| exits += usize::from(*jump != Op::Continue(label)));
    }
    exits == 1
        && body.iter().map(work).sum::<usize>() <= most_work
        && !any_contains(body, &mut |op| matches!(op, Op::Loop(..) | Op::Return) || op.is_collective())
}

/// While `counter` is below `limit`, `factor` turns in a row pass the test at position `test` of a loop's body.
pub(super) struct Guard {
    pub factor: u32,
    pub test: usize,
    pub counter: Var,
    limit: Value,
    /// What the counter starts from, and what each turn adds.
    first: Value,
    pub step: i128,
    last_turn: Value,
    /// Whether the counter is to be worked out from a count of the rounds.
    by_multiples: bool,
}

impl Guard {
    /// Appends the limit, if the loop starts by leaving once a rising counter has reached its bound.
    pub fn of(b: &mut Builder, label: Label, body: &[Inst], factor: u32) -> Option<Self> {
        let CountedLoop { mut induction, counters, test, last_turn, .. } = CountedLoop::of(b, label, body)?;
        let Expr::Compare(CompareOp::Le, bound, read) = b.definition(exit_condition(&body[test])?)? else {
            return None;
        };
        let Expr::Get(counter) = b.definition(read)? else { return None };
        let ty = b.ty(read);
        let &Counter { first, step, .. } = counters.iter().find(|counter| counter.read == read)?;
        let step = b.as_const(step)?.as_int();
        let reach = step * i128::from(factor.saturating_sub(1));
        let is_first = body[..test].iter().all(|inst| matches!(inst.op, Op::Let(..)));
        if !is_first || !(1..=Const::max(ty).as_int()).contains(&reach) {
            return None;
        }
        let bound = induction.invariant(b, bound)?;
        let raised = b.binary_imm(BinaryOp::Max, bound, Const::min(ty).as_int() + reach);
        let limit = b.binary_imm(BinaryOp::Sub, raised, reach);
        Some(Self { factor, test, counter, limit, first, step, last_turn, by_multiples: false })
    }

    /// Leaves the loop `label` unless all of the next turns pass the test.
    pub fn leave_if_near(&self, b: &mut Builder, label: Label) {
        let counter = b.get(self.counter);
        let is_near = b.le(self.limit, counter);
        b.break_if(is_near, label);
    }

    /// Counts a round, and assigns to the counter what it already holds.
    fn recompute_counter(&self, b: &mut Builder, rounds: Var) {
        let before = b.get(rounds);
        let after = b.binary_imm(BinaryOp::Add, before, 1);
        b.set(rounds, after);
        let distance = b.binary_imm(BinaryOp::Mul, before, self.step * i128::from(self.factor));
        let counter = b.add(self.first, distance);
        b.set(self.counter, counter);
    }
}
