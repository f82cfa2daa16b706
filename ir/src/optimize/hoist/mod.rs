//! Loop versioning: takes checks out of innermost loops, where they stop a compiler from unrolling and from batching
//! loads.
//!
//! ```text
//! for k in 0..n {            if n - 1 < len {
//!     check k < len              for k in 0..n { sum += x[k] }
//!     sum += x[k]       =>   } else {
//! }                              for k in 0..n { check k < len; sum += x[k] }
//!                            }
//! ```
//!
//! **It assumes** nothing of earlier passes. Any instruction may rely on any check before it.
//!
//! **It is right** because the guard implies that each check which the fast loop lacks passes in every turn, so that
//! loop does just what the original would. Otherwise the original runs, and a fault reports its true item and index.
//! The guard runs ahead of those checks, so it holds only arithmetic that is defined for any operands. The checks
//! that no guard can decide are left in place, or to [`clamp`], which has an argument of its own.

mod clamp;

use std::collections::{BTreeSet, HashMap};

use self::clamp::Clamps;
use super::unroll::work;
use crate::analysis::{CountedLoop, Counter, exit_condition};
use crate::inspect::any_contains;
use crate::{Block, Builder, Inst, Kernel, Label, Op, Unroll, Value};

/// A loop that loads its indices waits for two loads in each turn. So it asks to be unrolled this many times, if a turn
/// is no more work than this.
const GATHER_FACTOR: u32 = 4;
const GATHER_WORK: usize = 120;

pub(super) fn version_loops(kernel: &mut Kernel) {
    kernel.rewrite(|b, op| match op {
        Op::Loop(label, body, unroll) if is_candidate(&body) => version(b, label, body, unroll),
        op => b.push(op),
    });
}

fn is_candidate(body: &Block) -> bool {
    let gains = has_checks(body) || body.iter().filter_map(exit_condition).count() > 1;
    gains && !any_contains(body, &mut |op| op.is_collective() || matches!(op, Op::Loop(..)))
}

fn has_checks(block: &[Inst]) -> bool {
    any_contains(block, &mut Op::may_fault)
}

/// The version of a loop that has fewer checks.
struct FastLoop {
    /// The condition under which it may run.
    guard: Value,
    code: Op,
    clamps: Option<Clamps>,
}

fn version(b: &mut Builder, label: Label, body: Block, unroll: Unroll) {
    let span = b.span();
    let original = Inst { op: Op::Loop(label, body, unroll), span };
    let fast = fast_loop(b, &original);
    b.set_span(span);
    let Some(FastLoop { guard, code, clamps }) = fast else { return b.push(original.op) };
    b.block(|b, done| {
        b.when(guard, |b| match clamps {
            Some(clamps) => try_clamped(b, &original, code, &clamps, done),
            None => {
                b.push(code);
                b.push(Op::Break(done));
            }
        });
        if let Op::Loop(label, body, _) = original.op {
            // With checks, it seldom runs but on the way to a fault, so small code is worth more than speed.
            let unroll = if unroll != Unroll::Full && has_checks(&body) { Unroll::By(1) } else { unroll };
            b.push(Op::Loop(label, body, unroll));
        }
    });
}

/// Runs a loop that clamps its indices. Jumps to `done` if none was changed, and otherwise undoes the loop.
fn try_clamped(b: &mut Builder, original: &Inst, fast: Op, clamps: &Clamps, done: Label) {
    let mut assigned = BTreeSet::new();
    original.assignments(|var| _ = assigned.insert(var));
    let saved: Vec<_> = assigned.into_iter().map(|var| (var, b.get(var))).collect();
    let in_bounds = clamps.run(b, fast);
    b.break_if(in_bounds, done);
    saved.into_iter().for_each(|(var, value)| b.set(var, value));
}

fn fast_loop(b: &mut Builder, original: &Inst) -> Option<FastLoop> {
    let copy = b.duplicate(std::slice::from_ref(original));
    let Op::Loop(label, mut body, unroll) = b.nested(|b| b.splice(copy)).pop()?.op else { return None };
    let mut counted = CountedLoop::of(b, label, &body)?;

    // Only what follows the test runs in just the turns that were counted.
    let mut after_test = body.split_off(counted.test + 1);
    let proofs = remove_decided(b, &mut counted, &mut after_test);
    body.append(&mut after_test);
    share_counters(b, &counted.counters, &mut body);

    let clamps = clamp::clamp_loaded_indices(b, &mut counted, label, &mut body);
    if proofs.is_empty() && clamps.is_none() {
        return None;
    }
    let conditions = proofs.into_iter().chain(clamps.as_ref().map(|clamps| clamps.guard));
    let guard = conditions.fold(counted.valid, |all, condition| b.and(all, condition));
    let is_small_gather = clamps.is_some() && body.iter().map(work).sum::<usize>() <= GATHER_WORK;
    let unroll = if unroll == Unroll::Auto && is_small_gather { Unroll::By(GATHER_FACTOR) } else { unroll };
    Some(FastLoop { guard, code: Op::Loop(label, body, unroll), clamps })
}

/// Removes the checks and the exits that can be decided ahead of the loop, and gives the conditions for that.
fn remove_decided(b: &mut Builder, counted: &mut CountedLoop, code: &mut Block) -> Vec<Value> {
    let mut proofs = Vec::new();
    let mut prove = |condition, wanted| {
        let proof = counted.induction.guard(b, condition, wanted);
        let proof = proof.filter(|&proof| b.as_const(proof) != Some(false.into()));
        proofs.extend(proof);
        proof.is_some()
    };
    // Zipped iterators each have a test, ahead of any work. They are usually of one length, so the first decides.
    let mut at_head = true;
    code.retain(|inst| {
        let leaves = exit_condition(inst);
        at_head &= leaves.is_some() || (inst.op.effects().is_plain() && inst.op.access().is_none());
        !(at_head && leaves.is_some_and(|leaves| prove(leaves, false)))
    });
    retain_nested(code, &mut |op| !matches!(*op, Op::Check(condition, _) if prove(condition, true)));
    proofs
}

fn retain_nested(block: &mut Block, keep: &mut dyn FnMut(&Op) -> bool) {
    block.retain_mut(|inst| {
        inst.op.blocks_mut().for_each(|nested| retain_nested(nested, keep));
        keep(&inst.op)
    });
}

/// Has counters that are always equal, as those of zipped iterators are, take one register.
fn share_counters(b: &mut Builder, counters: &[Counter], body: &mut Block) {
    let constants = |counter: &Counter| Some((counter.read, (b.as_const(counter.first)?, b.as_const(counter.step)?)));
    let sequences: HashMap<_, _> = counters.iter().filter_map(constants).collect();
    let mut first_reads = HashMap::new();
    for &read in body.iter().flat_map(|inst| inst.op.results()) {
        if let Some(&sequence) = sequences.get(&read) {
            b.alias(read, *first_reads.entry(sequence).or_insert(read));
        }
    }
    *body = b.nested(|b| b.splice(std::mem::take(body)));
}
