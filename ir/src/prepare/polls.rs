//! Ends the loops that another item's fault could keep going for ever.
//!
//! A faulted item does no more work, but the others go on. One of them may be waiting for an atomic that the faulted
//! item was to set. Or it may read, after a barrier or from a shuffle, something that the faulted item never wrote, and
//! take that for the bound of a loop. So each loop whose end depends on such a value looks now and then at whether the
//! launch has faulted.
//!
//! ```text
//! loop {                          loop {
//!     if tile[k] == 0 { break } =>    every 256 turns: check that no item has claimed the launch's fault
//! }                                   if tile[k] == 0 { break }
//!                                 }
//! ```

use std::collections::HashSet;

use super::Fields;
use super::record::{Claim, claim_place};
use crate::analysis::{CountedLoop, Dependence, Origin, reads_mutable_state};
use crate::inspect::any_contains;
use crate::{
    BinaryOp, Block, Builder, CompareOp, Expr, Kernel, Label, Level, Message, Op, Scalar, Source, Space, Value,
};

/// How many turns a loop takes between two looks at whether the launch has faulted.
const TURNS_BETWEEN_POLLS: u32 = 256;

/// A loop that is known to take no more turns than this ends soon enough by itself.
const SHORT_LOOP: u64 = 1 << 16;

/// Inserts the polls, and says when a faulted item must claim the launch's fault.
///
/// `exchanges` says whether healthy items may pass a barrier or a subgroup operation with a faulted one. If so, the
/// kernel must have no returns, which [`Dependence`] does not follow.
pub(super) fn insert(kernel: &mut Kernel, fields: &mut Fields, exchanges: bool) -> Claim {
    let origin = |op: &Op| if reads_mutable_state(kernel, op) { Origin::Source } else { Origin::Operands };
    let unreliable = exchanges.then(|| Dependence::of(kernel, origin));
    // A fault that only follows from another's must not be the one that is reported.
    let mut at_once = unreliable.as_ref().is_some_and(|unreliable| decides_a_check(kernel, unreliable));

    let widest = Level::needed_by(&kernel.body);
    let mut used = HashSet::new();
    kernel.walk(|inst| inst.op.operands(|value| _ = used.insert(value)));
    kernel.rewrite(|b, op| {
        let Op::Loop(label, body, unroll) = op else { return b.push(op) };
        // A loop that all the items concerned go through together has a vote instead.
        let may_run_away = unreliable.as_ref().is_some_and(|unreliable| unreliable.turns(label))
            && Level::needed_by(&body) < widest
            && !is_short(b, label, &body);
        if !may_run_away && !any_contains(&body, &mut |op| reads_signal(b.kernel(), op, &used)) {
            return b.push(Op::Loop(label, body, unroll));
        }
        at_once = true;
        let mut polled = every(b, TURNS_BETWEEN_POLLS, |b| poll(b, fields));
        polled.extend(body);
        b.push(Op::Loop(label, polled, unroll));
    });
    if at_once { Claim::AtOnce } else { Claim::AtExit }
}

fn decides_a_check(kernel: &Kernel, dependence: &Dependence) -> bool {
    dependence.controls(kernel, Op::may_fault)
        || kernel.contains(|op| matches!(*op, Op::Check(holds, _) if dependence.value(holds)))
}

/// Whether an operation reads an atomic through which items can signal to each other.
fn reads_signal(kernel: &Kernel, op: &Op, used: &HashSet<Value>) -> bool {
    let Some(place) = op.effects().place().filter(|_| op.is_atomic()) else { return false };
    let is_log = matches!(kernel[place.root].space, Space::Global(global) if global.source == Source::PrintLog);
    !is_log && !kernel[place.root].is_trusted && op.results().iter().any(|result| used.contains(result))
}

/// Whether a loop that is about to be appended is known to end soon enough by itself.
pub(super) fn is_short(b: &mut Builder, label: Label, body: &Block) -> bool {
    let before = b.kernel().body.len();
    let counted = CountedLoop::of(b, label, body);
    // Only constants are of use here, so the values that the analysis appended can go.
    b.kernel_mut().body.truncate(before);
    counted.is_some_and(|counted| {
        b.as_const(counted.valid) == Some(true.into())
            && b.as_const(counted.last_turn).is_some_and(|last| last.bits() < SHORT_LOOP)
    })
}

fn poll(b: &mut Builder, fields: &mut Fields) {
    let claim = claim_place(b, fields);
    let claim = b.emit(Scalar::U32, Expr::AtomicLoad(claim));
    let unclaimed = b.compare_imm(CompareOp::Eq, claim, 0);
    // Never reported: the item that faulted first holds the claim.
    b.check(unclaimed, Message::text("another work-item faulted"));
}

/// Starts a count of turns, and gives the code for a loop's body that does `action` once in every `period`, which is
/// a power of two.
pub(super) fn every(b: &mut Builder, period: u32, action: impl FnOnce(&mut Builder)) -> Block {
    let zero = b.constant(0u32);
    let turns = b.var_from("turns", zero);
    b.nested(|b| {
        let before = b.get(turns);
        let after = b.binary_imm(BinaryOp::Add, before, 1);
        b.set(turns, after);
        let phase = b.binary_imm(BinaryOp::And, after, period - 1);
        let due = b.compare_imm(CompareOp::Eq, phase, 0);
        b.when_cold(due, action);
    })
}
