//! Statements, conditions, and the jumps out of blocks.

use std::rc::Rc;

use falx_ir::{self as ir, Label, Op};
use falx_syntax::{Arm, Clause, Expr, Pat, Query, Target};

use super::cell::Cell;
use super::ladder::{Ladder, MOST_NESTED_TESTS};
use super::place::Outline;
use super::{Flow, Lowering, Place, Static, Stop, Value};
use crate::types::OPTION;

/// A block or a loop that is being lowered.
pub(super) struct Scope {
    /// None if only an [`Static::Exit`] can leave it.
    pub target: Option<Target>,
    pub exit: Label,
    /// The jump that starts a loop's next turn, and whether anything has taken it.
    pub next: Option<(Op, bool)>,
    /// What it is left with. Empty until something leaves it.
    pub result: Rc<Cell>,
}

/// The parts of `a && b && c`, if one of them is a `let`.
fn let_chain(condition: &'static Expr) -> Option<&'static [Expr]> {
    let parts = match condition {
        Expr::And(parts) => parts,
        only => std::slice::from_ref(only),
    };
    parts.iter().any(|part| matches!(part, Expr::Matches(..))).then_some(parts)
}

/// What one part of a condition binds once it holds.
type Matched = Option<(&'static Pat, Place)>;

impl Lowering {
    /// Lowers a block that can be left early. `lower` is given its position among the scopes.
    pub(super) fn leavable(
        &mut self,
        target: Option<Target>,
        lower: impl FnOnce(&mut Self, usize) -> Flow<Value>,
    ) -> Flow<Value> {
        let exit = self.b.label();
        let result = self.result_cell();
        let position = self.scopes.len();
        self.scopes.push(Scope { target, exit, next: None, result: result.clone() });
        let (mut block, value) = self.apart(|cx| lower(cx, position))?;
        self.scopes.truncate(position);
        if result.is_empty() {
            self.append(block);
            return value.ok_or(Stop::Diverged);
        }
        let result = Place::Cell(result, None);
        if let Some(value) = value {
            block = self.then_store(block, &result, &value)?;
        }
        self.b.push(Op::Block(exit, block));
        self.load(&result)
    }

    /// Lowers code that is given an exit, by which it can leave with a value.
    pub fn with_exit(&mut self, lower: impl FnOnce(&mut Self, Value) -> Flow<Value>) -> Flow<Value> {
        self.leavable(None, |cx, position| lower(cx, Value::Static(Static::Exit(position))))
    }

    /// Leaves the scope of an exit.
    pub fn exit<T>(&mut self, exit: &Value, value: &Value) -> Flow<T> {
        match self.behind(exit)? {
            Value::Static(Static::Exit(position)) => self.leave(position, value),
            _ => self.unexpected("the end of an iterator"),
        }
    }

    pub(super) fn leave<T>(&mut self, position: usize, value: &Value) -> Flow<T> {
        let Scope { exit, ref result, .. } = self.scopes[position];
        self.store(&Place::Cell(result.clone(), None), value)?;
        self.b.push(Op::Break(exit));
        Err(Stop::Diverged)
    }

    /// Targets are lexical, and the scopes of any callee have ended, so the innermost with the number is the one.
    pub(super) fn scope_of(&self, target: Target) -> usize {
        self.scopes.iter().rposition(|scope| scope.target == Some(target)).expect("a jump is inside its target")
    }

    pub(super) fn optional(&mut self, expr: Option<&'static Expr>) -> Flow<Value> {
        expr.map_or_else(|| Ok(Value::unit()), |expr| self.eval(expr))
    }

    pub(super) fn condition(&mut self, condition: &'static Expr) -> Flow<ir::Value> {
        let value = self.eval(condition)?;
        self.scalar(&value)
    }

    pub(super) fn local(
        &mut self,
        value: &'static Expr,
        otherwise: Option<&'static Expr>,
        pattern: &'static Pat,
    ) -> Flow<Value> {
        let place = self.place(value, false)?;
        if let Some(otherwise) = otherwise {
            let matches = self.test(pattern, &place)?;
            self.branch(matches, |_| Ok(Value::unit()), |cx| cx.eval(otherwise))?;
        }
        self.bind(pattern, &place)?;
        Ok(Value::unit())
    }

    /// `a && b && c`.
    pub(super) fn all(&mut self, parts: &'static [Expr]) -> Flow<Value> {
        let first = self.condition(&parts[0])?;
        parts[1..].iter().try_fold(first, |so_far, part| self.both(so_far, |cx| cx.condition(part))).map(Value::Scalar)
    }

    /// `a || b || c`.
    pub(super) fn any(&mut self, parts: &'static [Expr]) -> Flow<Value> {
        let first = self.condition(&parts[0])?;
        parts[1..]
            .iter()
            .try_fold(first, |so_far, part| self.either(so_far, |cx| cx.condition(part)))
            .map(Value::Scalar)
    }

    pub(super) fn conditional(&mut self, clauses: &'static [Clause], otherwise: Option<&'static Expr>) -> Flow<Value> {
        self.ladder(|cx, ladder| {
            for clause in clauses {
                if let Some(value) = cx.clause(ladder, clause)? {
                    return Ok(value);
                }
            }
            cx.optional(otherwise)
        })
    }

    /// Adds one `if` to a ladder.
    fn clause(&mut self, ladder: &mut Ladder, Clause { condition, then }: &'static Clause) -> Flow<Option<Value>> {
        if let Some(parts) = let_chain(condition).filter(|parts| parts.len() > 1) {
            return self.chain(parts, None, then, ladder.done).map(|_| None);
        }
        let (holds, matched) = self.conjunct(condition)?;
        ladder.arm(self, holds, |cx| cx.bind_matched(matched).and_then(|()| cx.eval(then)))
    }

    /// Evaluates a part of a condition, which may be a `let`.
    fn conjunct(&mut self, part: &'static Expr) -> Flow<(ir::Value, Matched)> {
        let Expr::Matches(value, pattern) = part else { return Ok((self.condition(part)?, None)) };
        let place = self.place(value, false)?;
        Ok((self.test(pattern, &place)?, Some((pattern, place))))
    }

    fn bind_matched(&mut self, matched: Matched) -> Flow<()> {
        matched.map_or(Ok(()), |(pattern, place)| self.bind(pattern, &place))
    }

    /// If every part of a `let` chain holds, leaves the scope `done` with the value of `then`. If the chain is a guard,
    /// `arm` is what its arm then binds.
    fn chain(&mut self, parts: &'static [Expr], arm: Matched, then: &'static Expr, done: usize) -> Flow<Value> {
        match parts {
            [] => self.bind_matched(arm).and_then(|()| self.eval(then)).and_then(|value| self.leave(done, &value)),
            [first, rest @ ..] if parts.len() <= MOST_NESTED_TESTS => {
                let (holds, matched) = self.conjunct(first)?;
                let go_on = |cx: &mut Self| cx.bind_matched(matched).and_then(|()| cx.chain(rest, arm, then, done));
                self.branch(holds, go_on, |_| Ok(Value::unit()))
            }
            _ => self.leavable(None, |cx, failed| {
                for part in parts {
                    let (holds, matched) = cx.conjunct(part)?;
                    cx.leave_unless(holds, failed)?;
                    cx.bind_matched(matched)?;
                }
                cx.chain(&[], arm, then, done)
            }),
        }
    }

    pub(super) fn cases(&mut self, value: &'static Expr, arms: &'static [Arm]) -> Flow<Value> {
        let place = self.place(value, false)?;
        self.ladder(|cx, ladder| {
            for arm in arms {
                // Rust tries a guard once for each alternative, with that alternative's bindings.
                let alternatives = match (&arm.pattern, &arm.guard) {
                    (Pat::Or(patterns), Some(_)) => patterns,
                    (pattern, _) => std::slice::from_ref(pattern),
                };
                for pattern in alternatives {
                    if let Some(value) = cx.case(ladder, &place, pattern, arm)? {
                        return Ok(value);
                    }
                }
            }
            // After the last arm there is nothing, so its test is dropped.
            Err(Stop::Diverged)
        })
    }

    /// Adds one arm of a `match` to a ladder.
    fn case(
        &mut self,
        ladder: &mut Ladder,
        place: &Place,
        pattern: &'static Pat,
        arm: &'static Arm,
    ) -> Flow<Option<Value>> {
        let matches = self.test(pattern, place)?;
        let taken = match &arm.guard {
            None => matches,
            Some(guard) if let Some(parts) = let_chain(guard) => {
                let chain = |cx: &mut Self| {
                    cx.bind_for_guard(pattern, place)?;
                    cx.chain(parts, Some((pattern, place.clone())), &arm.body, ladder.done)
                };
                return self.branch(matches, chain, |_| Ok(Value::unit())).map(|_| None);
            }
            Some(guard) => {
                self.both(matches, |cx| cx.bind_for_guard(pattern, place).and_then(|()| cx.condition(guard)))?
            }
        };
        ladder.arm(self, taken, |cx| cx.bind(pattern, place).and_then(|()| cx.eval(&arm.body)))
    }

    /// The operator `?`.
    pub(super) fn attempt(&mut self, function: Target, conversion: Query, value: &'static Expr) -> Flow<Value> {
        let place = Place::Fixed(self.eval(value)?);
        let Outline::Enum(adt) = self.outline(&place) else { return self.unexpected("an enum") };
        let (success, failure) = if adt == OPTION { (1, 0) } else { (0, 1) };
        let succeeded = self.is_variant(&place, success)?;
        let pass_on = |cx: &mut Self| {
            let error = cx.load_fields(&place, failure, usize::from(adt != OPTION))?;
            let error = match cx.overload(Some(conversion)) {
                Some(from) => vec![cx.call(from, error.to_vec())?],
                None => error.to_vec(),
            };
            let failed = cx.variant(adt, failure, error);
            cx.leave(cx.scope_of(function), &failed)
        };
        self.branch(succeeded, |cx| cx.field(&place, success, 0).and_then(|field| cx.load(&field)), pass_on)
    }
}
