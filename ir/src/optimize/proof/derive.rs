//! Derives the steps of a proof, by following each side of each check back to the launch's range and scalars.

use std::collections::{BTreeMap, HashMap};

use super::survey::{Facts, Survey};
use super::{Bounds, Step};
use crate::analysis::Interval;
use crate::{BinaryOp, Builtin, CompareOp, Const, Expr, Grid, Kernel, Scalar, Shape, Space, Value, Var};

/// How deep an expression is followed, and how many bounds are derived in all.
const MAX_DEPTH: u32 = 32;
const MAX_DERIVED: usize = 20_000;

/// A variable with more assignments may hold anything.
const MAX_ASSIGNMENTS: usize = 8;

/// There are none if no launch could prove some check.
pub(super) fn steps(kernel: &Kernel, shape: &Shape, mut survey: Survey<'_>) -> Option<Vec<Step>> {
    let required = std::mem::take(&mut survey.required);
    let mut deriver = Deriver {
        kernel,
        shape,
        survey,
        steps: Vec::new(),
        positions: HashMap::new(),
        derived: HashMap::new(),
        vars: HashMap::new(),
        floors: BTreeMap::new(),
    };
    for (condition, outcome, facts) in required {
        deriver.require(condition, outcome, facts, MAX_DEPTH)?;
    }
    for (bounds, floor) in std::mem::take(&mut deriver.floors) {
        let floor = deriver.step(Step::Fixed(Interval::only(floor)));
        deriver.step(Step::Require(CompareOp::Le, floor, bounds));
    }
    Some(without_unused(deriver.steps))
}

/// Keeps the requirements, and the steps that they rest on.
fn without_unused(mut steps: Vec<Step>) -> Vec<Step> {
    let mut used: Vec<_> = steps.iter().map(|step| matches!(step, Step::Require(..))).collect();
    for (at, step) in steps.iter_mut().enumerate().rev() {
        if used[at] {
            step.operands().for_each(|operand| used[*operand] = true);
        }
    }
    let mut kept = Vec::new();
    let mut moved_to = Vec::new();
    for (mut step, is_used) in steps.into_iter().zip(used) {
        moved_to.push(kept.len());
        step.operands().for_each(|operand| *operand = moved_to[*operand]);
        kept.extend(is_used.then_some(step));
    }
    kept
}

struct Deriver<'a> {
    kernel: &'a Kernel,
    shape: &'a Shape,
    survey: Survey<'a>,
    steps: Vec<Step>,
    positions: HashMap<Step, Bounds>,
    derived: HashMap<(Value, Facts), Bounds>,
    /// The bounds on each variable. They are those of its type while they are being derived.
    vars: HashMap<Var, Bounds>,
    /// The greatest constant that each of some steps must reach. One test then serves a whole unrolled loop.
    floors: BTreeMap<Bounds, i128>,
}

impl Deriver<'_> {
    fn require(&mut self, condition: Value, outcome: bool, facts: Facts, depth: u32) -> Option<()> {
        for part in self.survey.conjuncts(condition, outcome) {
            match part {
                Ok((op, x, y)) => {
                    let x = self.bounds(x, facts, MAX_DEPTH)?;
                    let y = self.bounds(y, facts, MAX_DEPTH)?;
                    self.require_order(op, x, y)?;
                }
                // Either side would do. In the check of a signed division, the second is on the divisor.
                Err((condition, outcome)) => match (self.survey.definitions[condition.index()]?, outcome) {
                    (Expr::Binary(BinaryOp::Or, _, second), true) | (Expr::Binary(BinaryOp::And, _, second), false) => {
                        self.require(second, outcome, facts, depth.checked_sub(1)?)?;
                    }
                    _ => return None,
                },
            }
        }
        Some(())
    }

    fn require_order(&mut self, op: CompareOp, x: Bounds, y: Bounds) -> Option<()> {
        match (op, self.steps[x]) {
            // No buffer is long enough for an index that may be any word.
            (_, Step::Fixed(bounds)) if bounds.high >= u32::MAX.into() => return None,
            (CompareOp::Lt | CompareOp::Le, Step::Fixed(bounds)) => {
                let floor = bounds.high + i128::from(op == CompareOp::Lt);
                self.floors.entry(y).and_modify(|known| *known = floor.max(*known)).or_insert(floor);
            }
            _ => _ = self.step(Step::Require(op, x, y)),
        }
        Some(())
    }

    fn step(&mut self, step: Step) -> Bounds {
        let step = match step {
            Step::Cast(ty, x) if let Step::Fixed(bounds) = self.steps[x] => Step::Fixed(bounds.wrapped(ty)),
            Step::Either(x, y) if let [Step::Fixed(x), Step::Fixed(y)] = [self.steps[x], self.steps[y]] => {
                Step::Fixed(x.union(y))
            }
            step => step,
        };
        *self.positions.entry(step).or_insert_with(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    fn bounds(&mut self, value: Value, facts: Facts, depth: u32) -> Option<Bounds> {
        if let Some(&known) = self.derived.get(&(value, facts)) {
            return Some(known);
        }
        let depth = depth.checked_sub(1).filter(|_| self.derived.len() < MAX_DERIVED)?;
        let mut bounds = self.definition(value, facts, depth)?;
        let is_constant = matches!(self.survey.definitions[value.index()], Some(Expr::Const(_)));
        let latest_first = std::iter::successors(self.survey.split(facts), |&(_, earlier)| self.survey.split(earlier));
        let bearing: Vec<_> = latest_first.filter(|((_, x, y), _)| !is_constant && [*x, *y].contains(&value)).collect();
        // The other side of a fact is bounded by earlier facts alone, so that nothing rests on itself.
        for ((op, x, y), earlier) in bearing.into_iter().rev() {
            let other = self.bounds(if x == value { y } else { x }, earlier, depth)?;
            bounds = self.step(if x == value { Step::Left(op, bounds, other) } else { Step::Right(op, other, bounds) });
        }
        self.derived.insert((value, facts), bounds);
        Some(bounds)
    }

    /// The bounds that follow from how a value is made.
    fn definition(&mut self, value: Value, facts: Facts, depth: u32) -> Option<Bounds> {
        let ty = self.kernel.ty(value);
        let step = match self.survey.definitions[value.index()] {
            Some(Expr::Const(constant)) => Step::Fixed(Interval::only(constant.as_int())),
            Some(Expr::Param(position)) => Step::Param(self.kernel.params[position as usize]),
            Some(Expr::Builtin(builtin)) => return self.builtin(builtin),
            Some(Expr::Get(var)) => return Some(self.var(var, depth)),
            Some(Expr::Cast(x)) if self.kernel.ty(x).is_int() => Step::Cast(ty, self.bounds(x, facts, depth)?),
            Some(Expr::Binary(op, x, y)) => {
                Step::Binary(ty, op, self.bounds(x, facts, depth)?, self.bounds(y, facts, depth)?)
            }
            Some(Expr::Select(condition, x, y)) => {
                let [if_so, if_not] = [true, false].map(|outcome| self.survey.given(facts, condition, outcome));
                Step::Either(self.bounds(x, if_so, depth)?, self.bounds(y, if_not, depth)?)
            }
            Some(Expr::Load(place)) if let Space::Constant(table) = &self.kernel[place.root].space => {
                Step::Fixed(entries(table, ty)?)
            }
            _ => Step::Fixed(Interval::all(ty)),
        };
        Some(self.step(step))
    }

    /// The bounds on all that a variable ever holds.
    fn var(&mut self, var: Var, depth: u32) -> Bounds {
        if let Some(&known) = self.vars.get(&var) {
            return known;
        }
        let anything = self.step(Step::Fixed(Interval::all(self.kernel[var].ty)));
        self.vars.insert(var, anything);
        let assignments = self.survey.assignments.get(&var).cloned().unwrap_or_default();
        let is_counter = assignments.iter().any(|&(value, _)| self.is_step_of(var, value));
        if is_counter || assignments.len() > MAX_ASSIGNMENTS {
            return anything;
        }
        let zero = self.step(Step::Fixed(Interval::only(0)));
        let union = assignments.into_iter().try_fold(zero, |union, (value, facts)| {
            let assigned = self.bounds(value, facts, depth)?;
            Some(self.step(Step::Either(union, assigned)))
        });
        let bounds = union.unwrap_or(anything);
        self.vars.insert(var, bounds);
        bounds
    }

    /// Whether `value` is plainly made of what `var` held before.
    fn is_step_of(&self, var: Var, value: Value) -> bool {
        let definition = |value: Value| self.survey.definitions[value.index()];
        matches!(definition(value), Some(Expr::Binary(_, before, _)) if definition(before) == Some(Expr::Get(var)))
    }

    fn builtin(&mut self, builtin: Builtin) -> Option<Bounds> {
        let (Grid::Range(dims) | Grid::NdRange(dims)) = self.kernel.grid else { return None };
        let axis = |dim: u8| usize::from(dims - 1 - dim);
        let step = match builtin {
            Builtin::Range(dim) if let Some(range) = self.kernel.reduced_range() => {
                Step::Param(self.kernel.params[range[usize::from(dim)] as usize])
            }
            Builtin::Range(dim) => Step::Range(axis(dim)),
            Builtin::GroupSize(dim) => Step::Fixed(Interval::only(self.shape.group[axis(dim)].into())),
            Builtin::GroupCount(dim) => {
                let range = self.builtin(Builtin::Range(dim))?;
                let size = self.builtin(Builtin::GroupSize(dim))?;
                Step::Binary(Scalar::U64, BinaryOp::Div, range, size)
            }
            Builtin::Id(dim) => Step::Below(self.builtin(Builtin::Range(dim))?),
            Builtin::Group(dim) => Step::Below(self.builtin(Builtin::GroupCount(dim))?),
            _ => Step::Fixed(Interval::of(self.kernel, self.shape, builtin.ty(), Expr::Builtin(builtin), |_| None)),
        };
        Some(self.step(step))
    }
}

/// The bounds on the entries of a table.
fn entries(table: &[u8], ty: Scalar) -> Option<Interval> {
    let entries = table.chunks_exact(ty.size() as usize).map(|bytes| Const::from_le_bytes(ty, bytes));
    entries.map(|entry| Interval::only(entry.as_int())).reduce(Interval::union)
}
