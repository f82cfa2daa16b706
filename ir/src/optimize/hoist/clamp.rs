//! Checks indices that come from memory, as in `x[columns[k]]`, without a branch in the loop.
//!
//! ```text
//! j = columns[k]            loaded = columns[k]
//! check j < len        =>   greatest = max(greatest, loaded)
//! sum += x[j]               j = min(loaded, len - 1)
//!                           sum += x[j]
//! ```
//!
//! If `greatest` is past `len - 1` at the end, the caller restores the variables and runs the checked loop, which faults.
//!
//! **It assumes** that no earlier pass knows anything of a loaded value but its type, and what later tests of it say.
//!
//! **It is right** because the clamp is on the loaded value itself, ahead of all its uses. The loop then runs as the
//! original would if memory had held the clamped value, and in that run every check passes. So whatever `simplify`
//! concluded from a check, or from the way that an index is computed, still holds. That would not be so if an index
//! such as `START + j` were clamped, which may fall below `START`, so a loop with such a check is left alone.
//!
//! A run that is thrown away is never seen, since the loop changes only variables. It also ends soon, since the guard
//! admits only [`MAX_TURNS`].

use std::collections::{HashMap, HashSet};

use crate::analysis::CountedLoop;
use crate::inspect::any_contains;
use crate::{BinaryOp, Block, Builder, CompareOp, Const, Expr, Flow, Label, Op, Value, Var};

/// The most turns that an item may take between a bad index and its fault. A longer loop keeps its checks.
const MAX_TURNS: u64 = 1 << 16;

/// What a loop with clamps needs of its caller.
pub(super) struct Clamps {
    /// The condition under which the loop may run.
    pub guard: Value,
    /// For each loaded value, a variable that it raises, and the limit that it is clamped to.
    greatest: Vec<(Var, Value)>,
}

impl Clamps {
    /// Appends the loop, and gives whether no clamp has changed a value.
    pub fn run(&self, b: &mut Builder, fast: Op) -> Value {
        for &(greatest, limit) in &self.greatest {
            let zero = b.int(b.ty(limit), 0);
            b.set(greatest, zero);
        }
        b.push(fast);
        let always = b.constant(true);
        self.greatest.iter().fold(always, |all, &(greatest, limit)| {
            let greatest = b.get(greatest);
            let is_within = b.le(greatest, limit);
            b.and(all, is_within)
        })
    }
}

/// Replaces all the checks in the body of the loop `label` with clamps, or none.
pub(super) fn clamp_loaded_indices(
    b: &mut Builder,
    counted: &mut CountedLoop,
    label: Label,
    body: &mut Block,
) -> Option<Clamps> {
    if !can_be_undone(label, body) {
        return None;
    }
    let (guard, limits) = limits(b, counted, body)?;
    let mut greatest = Vec::new();
    *body = b.nested(|b| {
        b.rewrite(std::mem::take(body), &mut |b, op| match op {
            Op::Check(..) => {}
            Op::Let(loaded, _) if let Some(&limit) = limits.get(&loaded) => {
                b.push(op);
                greatest.push((clamp(b, loaded, limit), limit));
            }
            op => b.push(op),
        });
    });
    Some(Clamps { guard, greatest })
}

/// Whether a loop changes nothing but variables, and has no way out but its one test.
fn can_be_undone(label: Label, body: &Block) -> bool {
    let mut exits = Vec::new();
    for inst in body {
        inst.exits(|jump| exits.extend((*jump != Op::Continue(label)).then(|| jump.clone())));
    }
    let irreversible = any_contains(body, &mut |op| match op.effects().flow {
        Flow::Next => !op.effects().is_plain() || op.writes(),
        Flow::MayFault | Flow::Nested => false,
        Flow::Jump => *op == Op::Return,
    });
    !irreversible && exits == [Op::Break(label)]
}

/// The guard, and for each loaded index the greatest value that passes all of its checks.
///
/// There are none unless the loop has checks, and each compares such an index with an invariant.
fn limits(b: &mut Builder, counted: &mut CountedLoop, body: &Block) -> Option<(Value, HashMap<Value, Value>)> {
    let mut in_loop = HashSet::<Value>::new();
    let mut checks = Vec::new();
    for inst in body {
        inst.walk(&mut |inst| match inst.op {
            Op::Check(condition, _) => checks.push(condition),
            ref op => in_loop.extend(op.results()),
        });
    }
    let mut guard = b.compare_imm(CompareOp::Lt, counted.last_turn, MAX_TURNS);
    let mut limits = HashMap::new();
    for condition in checks {
        let Expr::Compare(CompareOp::Lt, index, len) = b.definition(condition)? else { return None };
        let len = counted.induction.invariant(b, len).filter(|&len| b.ty(len).is_unsigned())?;
        let (loaded, exact_up_to) = loaded_value(b, index).filter(|(loaded, _)| in_loop.contains(loaded))?;

        let nonempty = b.compare_imm(CompareOp::Ne, len, 0);
        guard = b.and(guard, nonempty);
        let last = b.binary_imm(BinaryOp::Sub, len, 1);
        let last = b.binary_imm(BinaryOp::Min, last, exact_up_to);
        let last = b.cast(b.ty(loaded).unsigned(), last);
        limits.entry(loaded).and_modify(|limit| *limit = b.binary(BinaryOp::Min, *limit, last)).or_insert(last);
    }
    let usable = !limits.is_empty() && !limits.keys().any(|&loaded| may_be_marker(b, body, loaded));
    usable.then_some((guard, limits))
}

/// Whether the loop tests `loaded` before its first check, other than to see if it equals some variable. It may then be
/// a marker such as -1, which is never used as an index, but would have the loop run twice.
fn may_be_marker(b: &Builder, body: &Block, loaded: Value) -> bool {
    let is_it = |value| loaded_value(b, value).is_some_and(|(found, _)| found == loaded);
    let mut tests = Vec::new();
    let mut first_check = None;
    any_contains(body, &mut |op| {
        match *op {
            Op::Let(test, Expr::Compare(op, x, y)) if is_it(x) || is_it(y) => {
                let is_ordering = matches!(op, CompareOp::Lt | CompareOp::Le);
                tests.extend((is_ordering || b.as_const(x).or(b.as_const(y)).is_some()).then_some(test));
            }
            Op::Check(test, _) if tests.contains(&test) => first_check = Some(test),
            _ => {}
        }
        first_check.is_some()
    });
    tests.iter().any(|&test| Some(test) != first_check)
}

/// The value from memory that `index` is a widening of, and the greatest number that all those casts leave as it is.
fn loaded_value(b: &Builder, mut index: Value) -> Option<(Value, i128)> {
    let mut exact_up_to = i128::MAX;
    loop {
        exact_up_to = exact_up_to.min(Const::max(b.ty(index)).as_int());
        match b.definition(index)? {
            Expr::Load(_) | Expr::Opaque(_) => return Some((index, exact_up_to)),
            Expr::Cast(from) if b.ty(from).is_int() && b.ty(from).size() <= b.ty(index).size() => index = from,
            _ => return None,
        }
    }
}

/// Has all that follows use `loaded` clamped to `0..=limit`. A negative value counts as a large one.
///
/// It gives the variable that keeps the greatest of them.
fn clamp(b: &mut Builder, loaded: Value, limit: Value) -> Var {
    let unsigned = b.cast(b.ty(limit), loaded);
    let greatest = b.var("clamped", b.ty(limit));
    let before = b.get(greatest);
    let after = b.binary(BinaryOp::Max, before, unsigned);
    b.set(greatest, after);
    let clamped = b.binary(BinaryOp::Min, unsigned, limit);
    let clamped = b.cast(b.ty(loaded), clamped);
    b.alias(loaded, clamped);
    greatest
}
