//! Has a loop that reads its inputs do several turns at a time, so that their loads can be in flight together.
//!
//! ```text
//! loop { sum += x[k]; k += 32 }   =>   loop { sixteen turns }
//!                                      loop { four turns }
//!                                      the loop as it was
//! ```
//!
//! The late pass `loads` then moves the loads of a batch to its start.
//!
//! **It is right** for the reason that [`loops`](super::loops) gives for a partial unrolling.

use std::collections::HashSet;

use super::loops::{Growth, Guard, append_turn, is_small_and_straight};
use super::rehearsal::{every_turn, work};
use crate::inspect::any_contains;
use crate::{Builder, Inst, Kernel, Label, Op, Space, Unroll};

/// The turns of a batch: the most, and the least, which is also what the turns that are left over go in.
const LONG: u32 = 16;
const SHORT: u32 = 4;

/// The most work that one turn may be, and a batch.
const TURN_WORK: usize = 120;
const BATCH_WORK: usize = 1000;

/// The most bytes that a batch may load, since they are all in registers at once.
const BATCH_BYTES: u32 = 256;

/// Which loops are done in batches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Batched {
    /// Those with a branch, across which a compiler that unrolls by itself moves no load.
    Branching,
    /// All of them.
    All,
}

/// Gives the labels of the loops whose turns are batches.
pub(crate) fn unroll_in_batches(kernel: &mut Kernel, which: Batched, growth: &mut Growth) -> HashSet<Label> {
    let mut batches = HashSet::new();
    kernel.rewrite(|b, op| {
        let Op::Loop(label, ref body, hint) = op else { return b.push(op) };
        let branches = body.iter().filter(|inst| inst.op.blocks().next().is_some()).count() > 1;
        let sizes = if which == Batched::All || branches { sizes(b, label, body, hint) } else { Vec::new() };
        let guard = |turns: u32| Guard::of(b, label, body, turns).filter(|_| growth.admits(turns as usize, body));
        let guards: Vec<_> = sizes.into_iter().filter_map(guard).collect();
        if guards.is_empty() {
            return b.push(op);
        }
        b.block(|b, done| {
            batches.extend(guards.iter().map(|guard| append_batches(b, label, body, guard, done)));
            b.push(Op::Loop(label, body.clone(), Unroll::By(1)));
        });
    });
    batches
}

/// The turns of each size of batch that suits a loop, the longest first.
fn sizes(b: &Builder, label: Label, body: &[Inst], hint: Unroll) -> Vec<u32> {
    let bytes: u32 = every_turn(label, body).iter().map(|inst| input_bytes(b, &inst.op)).sum();
    let waits = any_contains(body, &mut |op| op.effects().synchronizes());
    if bytes == 0 || waits || !is_small_and_straight(label, body, TURN_WORK) {
        return Vec::new();
    }
    let work: usize = body.iter().map(work).sum();
    let fits = |&turns: &u32| turns * bytes <= BATCH_BYTES && turns as usize * work <= BATCH_WORK;
    match hint {
        Unroll::By(turns) => Some(turns).filter(fits).into_iter().collect(),
        Unroll::Auto | Unroll::Full => {
            [LONG, LONG / 2].into_iter().find(fits).into_iter().chain(Some(SHORT).filter(fits)).collect()
        }
    }
}

/// How much an operation loads from a buffer that nothing writes.
pub(crate) fn input_bytes(b: &Builder, op: &Op) -> u32 {
    let is_input = |space: &Space| matches!(space, Space::Global(global) if !global.writable);
    let load = op.access().filter(|(place, _)| is_input(&b.kernel()[place.root].space) && !op.is_atomic());
    load.map_or(0, |(_, value)| b.ty(value).size() * op.results().len() as u32)
}

/// Appends a loop that does the turns of the loop `label` in batches, for as long as `guard` allows. Gives its label.
fn append_batches(b: &mut Builder, label: Label, body: &[Inst], guard: &Guard, done: Label) -> Label {
    let mut untested = body.to_vec();
    untested.remove(guard.test);
    let batches = b.label();
    let batch = b.nested(|b| {
        guard.leave_if_near(b, batches);
        (0..guard.factor).for_each(|_| append_turn(b, &untested, label, done));
    });
    b.push(Op::Loop(batches, batch, Unroll::By(1)));
    batches
}
