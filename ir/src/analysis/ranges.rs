//! Bounds on every integer of a kernel, which follow its variables around loops and learn from its tests.
//!
//! A variable has one [`Interval`], which covers all that is ever assigned to it. The kernel is walked until none grows.
//! Intervals alone cannot bound `low + (high - low) / 2`, so it also remembers which values were tested to be in order.
//!
//! A check bounds a value only by a constant or a parameter. So nothing is learnt of a uniform value from a divergent
//! check, past which a faulted item may go on.

use super::Interval;
use super::condition::{opposite, parts};
use crate::{BinaryOp, Block, CompareOp, Expr, Kernel, Op, Scalar, Shape, Value, Var};

/// From its second walk on, a bound that grows goes straight to the next of these, or else to the end of its type.
const STOPS: [i128; 3] = [i32::MIN as i128, i32::MAX as i128, u32::MAX as i128];

/// After this many walks, any variable may hold anything.
const MAX_WALKS: usize = 8;

/// How many of the latest tests are searched, how many parts of each are learnt, and how deep a value is followed.
const MAX_ORDERED: usize = 16;
const MAX_PARTS: usize = 16;
const MAX_DEPTH: u32 = 3;

/// The bounds of a value hold where it is defined, given the tests and the checks that lead there.
pub(crate) struct Ranges {
    vars: Vec<Interval>,
    values: Vec<Interval>,
    /// For a binary operation or a comparison of integers, those of its operands there.
    operands: Vec<[Interval; 2]>,
}

impl Ranges {
    pub fn of(kernel: &Kernel, shape: &Shape) -> Self {
        let zero = Interval::only(0);
        let anything = |ty: Scalar| if ty.is_int() { Interval::all(ty) } else { zero };
        let values: Vec<_> = kernel.values.iter().copied().map(anything).collect();
        let mut walk = Walk {
            kernel,
            shape,
            definitions: kernel.definitions(),
            current: values.clone(),
            found: Self { vars: vec![zero; kernel.vars.len()], operands: vec![[zero; 2]; values.len()], values },
            undo: Vec::new(),
            ordered: Vec::new(),
            widens: false,
            has_grown: false,
        };
        for walks in 0.. {
            if walks == MAX_WALKS {
                walk.found.vars = kernel.vars.iter().map(|var| anything(var.ty)).collect();
            }
            walk.widens = walks > 0;
            walk.block(&kernel.body, None);
            if !std::mem::take(&mut walk.has_grown) {
                break;
            }
        }
        walk.found
    }

    /// Of an integer variable, anywhere.
    pub fn var(&self, var: Var) -> Interval {
        self.vars[var.index()]
    }

    /// Of an integer.
    pub fn value(&self, value: Value) -> Interval {
        self.values[value.index()]
    }

    /// Of the two integers that `value` combines or compares.
    pub fn operands(&self, value: Value) -> [Interval; 2] {
        self.operands[value.index()]
    }
}

struct Walk<'a> {
    kernel: &'a Kernel,
    shape: &'a Shape,
    definitions: Vec<Option<Expr>>,
    found: Ranges,
    /// The bounds of each value at the instruction in hand, and what they were before each test so far.
    current: Vec<Interval>,
    undo: Vec<(Value, Interval)>,
    /// Pairs of which the first is at most the second here.
    ordered: Vec<(Value, Value)>,
    widens: bool,
    has_grown: bool,
}

impl Walk<'_> {
    /// Does `work` where a condition has come out as `given`, and then forgets what was learnt there.
    fn scoped<T>(&mut self, given: Option<(Value, bool)>, work: impl FnOnce(&mut Self) -> T) -> T {
        let changes = self.undo.len();
        let ordered = self.ordered.len();
        if let Some((condition, outcome)) = given {
            self.branch_on(condition, outcome);
        }
        let result = work(self);
        for (value, before) in self.undo.drain(changes..).rev() {
            self.current[value.index()] = before;
        }
        self.ordered.truncate(ordered);
        result
    }

    fn block(&mut self, block: &Block, given: Option<(Value, bool)>) {
        self.scoped(given, |walk| block.iter().for_each(|inst| walk.op(&inst.op)));
    }

    fn op(&mut self, op: &Op) {
        match *op {
            Op::Let(value, expr) => self.define(value, expr),
            Op::Set(var, value) if self.kernel.ty(value).is_int() => self.assign(var, value),
            Op::Check(holds, _) => self.check(holds),
            Op::If(condition, ref then, ref otherwise) => {
                let sides = [(then, true), (otherwise, false)];
                sides.into_iter().for_each(|(side, outcome)| self.block(side, Some((condition, outcome))));
                for (side, outcome) in sides {
                    if side.last().is_some_and(|last| last.op.is_jump()) {
                        self.branch_on(condition, !outcome);
                    }
                }
            }
            _ => op.blocks().for_each(|nested| self.block(nested, None)),
        }
    }

    fn bounds(&self, value: Value) -> Interval {
        self.current[value.index()]
    }

    fn define(&mut self, value: Value, expr: Expr) {
        if let Expr::Binary(_, x, y) | Expr::Compare(_, x, y) = expr {
            self.found.operands[value.index()] = [self.bounds(x), self.bounds(y)];
        }
        if !self.kernel.ty(value).is_int() {
            return;
        }
        let bounds = match expr {
            Expr::Get(var) => self.found.vars[var.index()],
            Expr::Select(condition, x, y) => self.side(condition, true, x).union(self.side(condition, false, y)),
            _ => self.derive(value, expr),
        };
        self.current[value.index()] = bounds;
        self.found.values[value.index()] = bounds;
    }

    /// The bounds on one side of a choice, where it is chosen. Those of `x - 1` are far tighter where `x` is not 0.
    fn side(&mut self, condition: Value, outcome: bool, value: Value) -> Interval {
        self.scoped(Some((condition, outcome)), |walk| match walk.definitions[value.index()] {
            Some(expr @ Expr::Binary(..)) => walk.derive(value, expr).given(CompareOp::Eq, walk.bounds(value))[0],
            _ => walk.bounds(value),
        })
    }

    /// The bounds on an integer `value`, from those that its operands have here.
    fn derive(&mut self, value: Value, expr: Expr) -> Interval {
        let ty = self.kernel.ty(value);
        match expr {
            Expr::Binary(BinaryOp::Sub, x, y) if ty.is_unsigned() && self.is_at_most(y, x) => {
                let [x, y] = [x, y].map(|operand| self.bounds(operand));
                Interval { low: (x.low - y.high).max(0), high: (x.high - y.low).max(0) }
            }
            Expr::Binary(BinaryOp::Add, x, y) if let Some(end) = self.end_of_step(x, y).or(self.end_of_step(y, x)) => {
                self.ordered.push((value, end));
                Interval { low: 0, high: self.bounds(end).high.min(self.bounds(x).high + self.bounds(y).high) }
            }
            _ => {
                let known = |operand| self.kernel.ty(operand).is_int().then(|| self.bounds(operand));
                Interval::of(self.kernel, self.shape, ty, expr, known)
            }
        }
    }

    fn assign(&mut self, var: Var, value: Value) {
        let before = self.found.vars[var.index()];
        let mut after = before.union(self.bounds(value));
        if self.widens {
            let all = Interval::all(self.kernel.ty(value));
            if after.low < before.low {
                after.low = STOPS.into_iter().rfind(|&stop| stop <= after.low).map_or(all.low, |it| it.max(all.low));
            }
            if after.high > before.high {
                after.high = STOPS.into_iter().find(|&stop| stop >= after.high).map_or(all.high, |it| it.min(all.high));
            }
        }
        self.has_grown |= after != before;
        self.found.vars[var.index()] = after;
    }

    fn check(&mut self, holds: Value) {
        let Some(Expr::Compare(op, x, y)) = self.definitions[holds.index()] else { return };
        if self.kernel.ty(x).is_int() && matches!(self.definitions[y.index()], Some(Expr::Const(_) | Expr::Param(_))) {
            self.narrow(x, self.bounds(x).given(op, self.bounds(y))[0]);
        }
    }

    fn branch_on(&mut self, condition: Value, outcome: bool) {
        let mut pending = vec![(condition, outcome)];
        for _ in 0..MAX_PARTS {
            let Some((condition, outcome)) = pending.pop() else { return };
            let definition = self.definitions[condition.index()];
            pending.extend(parts(definition, outcome).into_iter().flatten().rev());
            if let Some(Expr::Compare(op, x, y)) = definition
                && self.kernel.ty(x).is_int()
            {
                let (op, x, y) = if outcome { (op, x, y) } else { opposite(op, x, y) };
                let [of_x, of_y] = self.bounds(x).given(op, self.bounds(y));
                self.narrow(x, of_x);
                self.narrow(y, of_y);
                self.ordered.extend((op != CompareOp::Ne).then_some((x, y)));
            }
        }
    }

    fn narrow(&mut self, value: Value, bounds: Interval) {
        self.undo.push((value, std::mem::replace(&mut self.current[value.index()], bounds)));
    }

    /// The `end` that `start + step` does not pass, since the step is at most `end - start`.
    fn end_of_step(&self, start: Value, step: Value) -> Option<Value> {
        if !self.kernel.ty(start).is_unsigned() {
            return None;
        }
        self.find_ceiling(step, MAX_DEPTH, &|ceiling| match self.definitions[ceiling.index()]? {
            Expr::Binary(BinaryOp::Sub, end, from) if from == start && self.is_at_most(start, end) => Some(end),
            _ => None,
        })
    }

    /// Of unsigned integers.
    fn is_at_most(&self, x: Value, y: Value) -> bool {
        let is_tested = |ceiling| self.ordered.iter().rev().take(MAX_ORDERED).any(|&pair| pair == (ceiling, y));
        self.find_ceiling(x, MAX_DEPTH, &|ceiling| (ceiling == y || is_tested(ceiling)).then_some(y)).is_some()
    }

    /// Tries `choose` on an unsigned `value`, and on the operands that it cannot exceed.
    fn find_ceiling(&self, value: Value, depth: u32, choose: &dyn Fn(Value) -> Option<Value>) -> Option<Value> {
        let deeper = |operand| self.find_ceiling(operand, depth.checked_sub(1)?, choose);
        choose(value).or_else(|| match self.definitions[value.index()]? {
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr, x, _) => deeper(x),
            Expr::Binary(BinaryOp::Min | BinaryOp::And, x, y) => deeper(x).or_else(|| deeper(y)),
            _ => None,
        })
    }
}
