//! Moves the loads of a batch of turns to its start, ahead of its branches and stores, so that they wait together.
//!
//! ```text
//! j = list[k]                       j = list[k]
//! if near(atoms[j]) { … }      =>   j' = list[k + 1]
//! j' = list[k + 1]                  a = atoms[j]; a' = atoms[j']
//! if near(atoms[j']) { … }          if near(a) { … }; if near(a') { … }
//! ```
//!
//! **It is right** because only loads from memory that nothing writes move, with the cheap steps of their indices, and
//! none passes a jump. So each was going to run anyway, with the same index, and gets the same value.

use std::collections::{HashMap, HashSet};

use crate::optimize::unroll::input_bytes;
use crate::{Block, Builder, Expr, Inst, Kernel, Label, Op, Value};

pub(super) fn advance_loads(kernel: &mut Kernel, batches: &HashSet<Label>) {
    kernel.rewrite(|b, mut op| {
        if let Op::Loop(label, body, _) = &mut op
            && batches.contains(label)
        {
            *body = body.split_inclusive(may_leave).flat_map(|stretch| loads_first(b, stretch)).collect();
        }
        b.push(op);
    });
}

fn may_leave(inst: &Inst) -> bool {
    let mut leaves = inst.contains(&mut |op| *op == Op::Return);
    inst.exits(|_| leaves = true);
    leaves
}

/// Sorts code that is always run to its end: the loads that need no other, then those that need only these, and so on.
fn loads_first(b: &Builder, stretch: &[Inst]) -> Block {
    let mut rounds = rounds(b, stretch);
    // Whatever no load needs keeps its place.
    let mut needed = HashSet::new();
    for (inst, round) in stretch.iter().zip(&mut rounds).rev() {
        let is_wanted = input_bytes(b, &inst.op) > 0 || inst.op.results().iter().any(|value| needed.contains(value));
        *round = round.filter(|_| is_wanted);
        if round.is_some() {
            inst.op.operands(|operand| _ = needed.insert(operand));
        }
    }
    let mut sorted: Vec<_> = rounds.into_iter().zip(stretch).collect();
    sorted.sort_by_key(|(round, _)| round.unwrap_or(u32::MAX));
    sorted.into_iter().map(|(_, inst)| inst.clone()).collect()
}

/// For each instruction that may move, how many loads it waits for, one after another.
fn rounds(b: &Builder, stretch: &[Inst]) -> Vec<Option<u32>> {
    let mut ready = HashMap::<Value, Option<u32>>::new();
    let mut assigned = HashSet::new();
    let round = |inst: &Inst| {
        let is_load = input_bytes(b, &inst.op) > 0;
        let may_move = match inst.op {
            Op::Let(_, Expr::Get(var)) => !assigned.contains(&var),
            Op::Let(_, expr) if expr.is_cheap() => true,
            _ => is_load,
        };
        let mut round = may_move.then_some(0);
        inst.op.operands(|operand| {
            let operand = ready.get(&operand).copied().unwrap_or(Some(0));
            round = round.zip(operand).map(|(latest, operand)| latest.max(operand));
        });
        ready.extend(inst.op.results().iter().map(|&value| (value, round.map(|round| round + u32::from(is_load)))));
        inst.assignments(|var| _ = assigned.insert(var));
        round
    };
    stretch.iter().map(round).collect()
}
