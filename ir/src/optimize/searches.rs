//! Gives a loop whose variables stay small if they start small, as those of a binary search do, a version for that case.
//! `narrow` then keeps them in 32 bits.
//!
//! ```text
//! loop { … low … high … }   =>   if low < 2^31 & high < 2^31 {
//!                                    low' = low; high' = high; loop { … low' … high' … }; low = low'; high = high'
//!                                } else {
//!                                    the loop as it was
//!                                }
//! ```
//!
//! **It is right** because both sides do just the same, on variables that hold the same on the way in and on every way
//! out.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::stepped::Stepped;
use crate::analysis::{BackwardSlice, Ranges};
use crate::inspect::any_contains;
use crate::{Block, Builder, CompareOp, Expr, Inst, Kernel, Label, Op, Scalar, Shape, Unroll, Value, Var};

/// A larger loop is not worth a second copy.
const MAX_INSTRUCTIONS: usize = 200;

/// The variables of each loop that are to be tested.
type Plan = HashMap<Label, BTreeSet<Var>>;

pub(super) fn version_searches(kernel: &mut Kernel, shape: &Shape) {
    let mut plan = candidates(kernel);
    if plan.is_empty() {
        return;
    }
    // Only an attempt shows which of them stay small.
    let mut attempt = kernel.clone();
    let copies = version(&mut attempt, &plan);
    let ranges = Ranges::of(&attempt, shape);
    let fits = |var| ranges.var(var).fits(Scalar::U32);
    plan.retain(|label, _| copies[label].iter().any(|(&var, &copy)| fits(copy) && !fits(var)));
    version(kernel, &plan);
}

/// The `u64`s that an innermost loop both assigns and indexes by, other than its counters.
fn candidates(kernel: &Kernel) -> Plan {
    let mut loops = Vec::new();
    let mut indices = Vec::new();
    kernel.walk(|inst| {
        let Op::Loop(label, body, _) = &inst.op else { return };
        let mut size = 0;
        if !any_contains(body, &mut |op| {
            size += 1;
            size > MAX_INSTRUCTIONS || op.is_collective() || matches!(op, Op::Loop(..))
        }) {
            inst.walk(&mut |inst| indices.extend(inst.op.access().map(|(place, _)| place.index)));
            loops.push((*label, inst));
        }
    });
    if indices.is_empty() {
        return Plan::new();
    }
    let feeding = BackwardSlice::of(kernel, indices);
    let stepped = Stepped::of(kernel);
    let suits = |var: Var| kernel[var].ty == Scalar::U64 && feeding.has_var(var) && !stepped.var(var);
    let plan = loops.into_iter().map(|(label, inst)| {
        let mut vars = BTreeSet::new();
        inst.assignments(|var| vars.extend(suits(var).then_some(var)));
        (label, vars)
    });
    plan.filter(|(_, vars)| !vars.is_empty()).collect()
}

/// Gives, for each loop, the copy of each variable.
fn version(kernel: &mut Kernel, plan: &Plan) -> HashMap<Label, BTreeMap<Var, Var>> {
    let mut all_copies = HashMap::new();
    kernel.rewrite(|b, op| {
        let Op::Loop(label, ref body, _) = op else { return b.push(op) };
        let Some(vars) = plan.get(&label) else { return b.push(op) };
        let starts: Vec<_> = vars.iter().map(|&var| (var, b.get(var))).collect();
        let mut are_small = b.constant(true);
        for &(_, start) in &starts {
            let is_small = b.compare_imm(CompareOp::Le, start, i32::MAX);
            are_small = b.and(are_small, is_small);
        }
        let original = Op::Loop(label, body.clone(), Unroll::By(1));
        let small = |b: &mut Builder| {
            let copy = |(var, start): (Var, Value)| (var, b.var_from(b.kernel()[var].name.clone(), start));
            let copies = starts.into_iter().map(copy).collect();
            let code = b.duplicate(&[Inst { op, span: b.span() }]);
            append_with_copies(b, code, &copies);
            all_copies.insert(label, copies);
        };
        b.if_else(are_small, small, |b| b.push(original));
    });
    all_copies
}

/// Appends a loop that works on `copies`, and assigns them back wherever it ends.
fn append_with_copies(b: &mut Builder, code: Block, copies: &BTreeMap<Var, Var>) {
    let mut exits = Vec::new();
    code.iter().for_each(|inst| inst.exits(|jump| exits.push(jump.clone())));
    let assign_back = |b: &mut Builder| {
        for (&var, &copy) in copies {
            let value = b.get(copy);
            b.set(var, value);
        }
    };
    b.rewrite(code, &mut |b, mut op| {
        if let Op::Set(var, _) | Op::Let(_, Expr::Get(var)) = &mut op {
            *var = copies.get(var).copied().unwrap_or(*var);
        } else if exits.contains(&op) {
            assign_back(b);
        }
        b.push(op);
    });
    assign_back(b);
}
