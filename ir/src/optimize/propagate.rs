//! Carries what is known forward through a kernel: constants, variables' values, expressions that have been computed,
//! conditions that have been tested, and bounds on integers. This is what removes the checks that cannot fail.
//!
//! ```text
//! check i < 8              check i < 8
//! check i < 8         =>   x[i] = table[2 * i]
//! check 2 * i < 16
//! x[i] = table[2 * i]
//! ```
//!
//! **It is right** because a fact is used only after the check or inside the branch that gave it, and is forgotten at the
//! end of that block. An item whose check fails runs none of that code.
//!
//! **Later passes rely** on two things that it does not learn:
//! - Nothing of a loaded value but its type, and what tests of it say. `hoist` clamps such values.
//! - Nothing of a uniform value from a divergent check. In a kernel with barriers, a faulted item goes on computing
//!   its group's uniform values, loads among them. So a check's condition is never taken apart, and bounds a value only
//!   by a constant.

use std::collections::HashMap;
use std::hash::Hash;

use crate::analysis::Interval;
use crate::analysis::condition::{opposite, parts};
use crate::{
    BinaryOp, Block, Builder, Builtin, CompareOp, Const, Expr, Inst, Kernel, Op, Scalar, Shape, UnaryOp, Value, Var,
};

/// How far an operand of a comparison is followed back. A neighbour's index in three dimensions takes five steps.
const MAX_DEPTH: u32 = 6;

pub(super) fn propagate(kernel: &mut Kernel, shape: &Shape) {
    let mut assigned = vec![false; kernel.vars.len()];
    kernel.body.iter().for_each(|inst| inst.assignments(|var| assigned[var.index()] = true));
    kernel.rebuild(|b, body| {
        let mut propagator = Propagator {
            shape,
            assigned,
            vars: Scoped::default(),
            computed: Scoped::default(),
            tested: Scoped::default(),
            bounds: Scoped::default(),
        };
        propagator.block(b, body);
    });
}

/// What has been taken from an unsigned `whole` to leave `rest`.
fn subtracted(b: &Builder, whole: Value, rest: Value) -> Option<Value> {
    let Expr::Binary(BinaryOp::Sub, from, part) = b.definition(rest)? else { return None };
    (from == whole && b.ty(whole).is_unsigned()).then_some(part)
}

/// A map whose changes can be undone at the end of a block.
struct Scoped<K, V> {
    map: HashMap<K, V>,
    undo: Vec<(K, Option<V>)>,
}

impl<K, V> Default for Scoped<K, V> {
    fn default() -> Self {
        Self { map: HashMap::new(), undo: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Scoped<K, V> {
    fn get(&self, key: K) -> Option<V> {
        self.map.get(&key).copied()
    }

    fn set(&mut self, key: K, value: Option<V>) {
        let old = self.replace(key, value);
        self.undo.push((key, old));
    }

    fn replace(&mut self, key: K, value: Option<V>) -> Option<V> {
        match value {
            Some(value) => self.map.insert(key, value),
            None => self.map.remove(&key),
        }
    }

    fn remove(&mut self, key: K) {
        if self.map.contains_key(&key) {
            self.set(key, None);
        }
    }

    /// Undoes all but the first `changes`, and gives the others.
    fn rewind(&mut self, changes: usize) -> Vec<(K, Option<V>)> {
        let undone = self.undo.split_off(changes);
        for &(key, old) in undone.iter().rev() {
            self.replace(key, old);
        }
        undone
    }
}

struct Propagator<'a> {
    shape: &'a Shape,
    /// The variables that are assigned anywhere. The others stay zero.
    assigned: Vec<bool>,
    vars: Scoped<Var, Value>,
    computed: Scoped<(Scalar, Expr), Value>,
    /// The outcomes of conditions, by the expression that defines them.
    tested: Scoped<Condition, bool>,
    bounds: Scoped<Value, Interval>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Condition {
    Value(Value),
    Compare(CompareOp, Value, Value),
}

impl Propagator<'_> {
    fn block(&mut self, b: &mut Builder, block: Block) {
        for Inst { mut op, span } in block {
            if b.has_jumped() {
                return;
            }
            op.operands_mut(|value| *value = b.resolve(*value));
            b.set_span(span);
            self.op(b, op);
        }
    }

    /// Rewrites a nested block, and then forgets what was learnt in it.
    ///
    /// It also gives the variables that may have changed for an item that reaches the block's end, or at least those
    /// whose value was known at its start. Searching the block for them would take time quadratic in the nesting.
    fn nested(&mut self, b: &mut Builder, block: Block, given: Option<(Value, bool)>) -> (Block, Vec<Var>) {
        let changes = [self.vars.undo.len(), self.computed.undo.len(), self.tested.undo.len(), self.bounds.undo.len()];
        if let Some((condition, outcome)) = given {
            self.branch_on(b, condition, outcome);
        }
        let block = b.nested(|b| self.block(b, block));
        let changed = self.vars.rewind(changes[0]).into_iter().map(|(var, _)| var).collect();
        self.computed.rewind(changes[1]);
        self.tested.rewind(changes[2]);
        self.bounds.rewind(changes[3]);
        (block, changed)
    }

    /// For a block that a jump may leave or repeat, after assignments that its end never sees.
    fn forget_assigned(&mut self, block: &Block) {
        block.iter().for_each(|inst| inst.assignments(|var| self.vars.remove(var)));
    }

    fn op(&mut self, b: &mut Builder, op: Op) {
        match op {
            Op::Let(old, expr) => {
                let new = self.value(b, old, expr);
                b.alias(old, new);
            }
            Op::Set(var, value) if self.vars.get(var) == Some(value) => {}
            Op::Set(var, value) => {
                self.vars.set(var, Some(value));
                b.push(op);
            }
            Op::Check(holds, _) if self.outcome(b, holds) == Some(true) => {}
            Op::Check(holds, _) => {
                self.assume(b, holds, true);
                b.push(op);
            }
            Op::If(condition, then, otherwise) => match self.outcome(b, condition) {
                Some(outcome) => self.block(b, if outcome { then } else { otherwise }),
                None => self.branch(b, condition, then, otherwise),
            },
            Op::Block(label, body) => {
                let (body, _) = self.nested(b, body, None);
                self.forget_assigned(&body);
                b.push(Op::Block(label, body));
            }
            Op::Loop(label, body, unroll) => {
                self.forget_assigned(&body);
                let (body, _) = self.nested(b, body, None);
                b.push(Op::Loop(label, body, unroll));
            }
            op => b.push(op),
        }
    }

    fn branch(&mut self, b: &mut Builder, condition: Value, then: Block, otherwise: Block) {
        let (then, changed_by_then) = self.nested(b, then, Some((condition, true)));
        let (otherwise, changed_otherwise) = self.nested(b, otherwise, Some((condition, false)));
        for (side, changed, outcome) in [(&then, changed_by_then, true), (&otherwise, changed_otherwise, false)] {
            if side.last().is_some_and(|last| last.op.is_jump()) {
                self.branch_on(b, condition, !outcome);
            } else {
                changed.into_iter().for_each(|var| self.vars.remove(var));
            }
        }
        b.push(Op::If(condition, then, otherwise));
    }

    /// Defines `value`, or finds another that equals it.
    fn value(&mut self, b: &mut Builder, value: Value, expr: Expr) -> Value {
        let ty = b.ty(value);
        let expr = self.fold(b, ty, expr);
        let repeatable = match expr {
            Expr::Load(place) => b.kernel()[place.root].space.is_read_only(),
            _ => expr.is_pure(),
        };
        let known = match expr {
            Expr::Get(var) => self.vars.get(var),
            _ => b.identity(ty, expr).or_else(|| self.computed.get((ty, expr))),
        };
        if let Some(known) = known {
            return known;
        }
        b.push(Op::Let(value, expr));
        if let Expr::Get(var) = expr {
            self.vars.set(var, Some(value));
        } else if repeatable {
            self.computed.set((ty, expr), Some(value));
        }
        if ty.is_int() {
            let bounds = Interval::of(b.kernel(), self.shape, ty, expr, |operand| self.interval(b, operand));
            self.bounds.set(value, Some(bounds));
        }
        value
    }

    /// The simplest expression that equals `expr` here.
    fn fold(&self, b: &Builder, ty: Scalar, expr: Expr) -> Expr {
        let known = |value| b.as_const(value).or_else(|| self.outcome(b, value).map(Const::from));
        if let Some(constant) = expr.evaluate(ty, known) {
            return Expr::Const(constant);
        }
        match expr {
            Expr::Get(var) if !self.assigned[var.index()] => Expr::Const(Const::from_bits(ty, 0)),
            Expr::Binary(BinaryOp::Rem, _, one) if ty.is_int() && b.as_const(one) == Some(Const::int(ty, 1)) => {
                Expr::Const(Const::int(ty, 0))
            }
            Expr::Compare(CompareOp::Ne, x, no) if b.as_const(no) == Some(false.into()) => Expr::Cast(x),
            // As a test for a borrow is written.
            Expr::Compare(CompareOp::Lt, x, rest) if let Some(y) = subtracted(b, x, rest) => {
                self.fold(b, ty, Expr::Compare(CompareOp::Lt, x, y))
            }
            Expr::Compare(op, x, y) => self.compare(b, op, x, y).map_or(expr, |outcome| Expr::Const(outcome.into())),
            Expr::Unary(UnaryOp::Not, inner) => match b.definition(inner) {
                Some(Expr::Compare(op, x, y)) if b.ty(x).is_int() => {
                    let (op, x, y) = opposite(op, x, y);
                    self.fold(b, ty, Expr::Compare(op, x, y))
                }
                _ => expr,
            },
            Expr::Select(condition, x, y) => match (self.outcome(b, condition), b.as_const(x), b.as_const(y)) {
                (Some(outcome), ..) => Expr::Cast(if outcome { x } else { y }),
                (_, _, Some(no)) if no == false.into() => Expr::Binary(BinaryOp::And, condition, x),
                (_, Some(yes), _) if yes == true.into() => Expr::Binary(BinaryOp::Or, condition, y),
                _ => expr,
            },
            _ => expr,
        }
    }

    fn compare(&self, b: &Builder, op: CompareOp, x: Value, y: Value) -> Option<bool> {
        if let (Some(Expr::Builtin(Builtin::Id(of))), CompareOp::Lt, Some(Expr::Builtin(Builtin::Range(along)))) =
            (b.definition(x), op, b.definition(y))
            && of == along
        {
            return Some(true);
        }
        let bounds = |value| self.sharpened(b, value, MAX_DEPTH);
        self.tested.get(Condition::Compare(op, x, y)).or_else(|| bounds(x)?.compare(op, bounds(y)?))
    }

    fn outcome(&self, b: &Builder, condition: Value) -> Option<bool> {
        if b.ty(condition) != Scalar::Bool {
            return None;
        }
        self.tested.get(Condition::Value(condition)).or_else(|| match b.definition(condition)? {
            Expr::Const(constant) => Some(constant.as_bool()),
            Expr::Compare(op, x, y) => self.compare(b, op, x, y),
            _ => None,
        })
    }

    fn interval(&self, b: &Builder, value: Value) -> Option<Interval> {
        let ty = b.ty(value);
        ty.is_int().then(|| self.bounds.get(value).unwrap_or(Interval::all(ty)))
    }

    /// Bounds on a value that also use what has been learnt of its operands since it was defined.
    fn sharpened(&self, b: &Builder, value: Value, depth: u32) -> Option<Interval> {
        let known = self.interval(b, value)?;
        let Some(expr @ (Expr::Binary(..) | Expr::Cast(_))) = b.definition(value).filter(|_| depth > 0) else {
            return Some(known);
        };
        let now = Interval::of(b.kernel(), self.shape, b.ty(value), expr, |x| self.sharpened(b, x, depth - 1));
        Some(known.given(CompareOp::Eq, now)[0])
    }

    /// Learns from the outcome of a branch, and from those of the conditions that it combines.
    fn branch_on(&mut self, b: &Builder, condition: Value, outcome: bool) {
        let mut pending = vec![(condition, outcome)];
        while let Some((condition, outcome)) = pending.pop() {
            if self.tested.get(Condition::Value(condition)).is_none() {
                self.assume(b, condition, outcome);
                pending.extend(parts(b.definition(condition), outcome).into_iter().flatten().rev());
            }
        }
    }

    /// Learns the outcome of one condition, and nothing of its parts. It bounds a value only by a constant.
    fn assume(&mut self, b: &Builder, condition: Value, outcome: bool) {
        let definition = b.definition(condition);
        if matches!(definition, Some(Expr::Const(_))) {
            return;
        }
        self.tested.set(Condition::Value(condition), Some(outcome));
        let Some(Expr::Compare(op, x, y)) = definition else { return };
        let (Some(of_x), Some(of_y)) = (self.interval(b, x), self.interval(b, y)) else { return };
        let (op, x, y, of_x, of_y) = match outcome {
            true => (op, x, y, of_x, of_y),
            false => (opposite(op, x, y).0, y, x, of_y, of_x),
        };
        self.holds(op, x, y);
        if op == CompareOp::Lt {
            self.holds(CompareOp::Le, x, y);
        }
        let [of_x, of_y] = of_x.given(op, of_y);
        match (b.as_const(x), b.as_const(y)) {
            (_, Some(_)) => self.bounds.set(x, Some(of_x)),
            (Some(_), _) => self.bounds.set(y, Some(of_y)),
            _ => {}
        }
    }

    fn holds(&mut self, op: CompareOp, x: Value, y: Value) {
        self.tested.set(Condition::Compare(op, x, y), Some(true));
        let (op, x, y) = opposite(op, x, y);
        self.tested.set(Condition::Compare(op, x, y), Some(false));
    }
}
