//! Ends the inlining of a function that calls itself, since a device has no call stack.
//!
//! Constants may end a recursion, or `#[unroll(N)]` may bound it. Failing both it is refused, unless it is a *reflection*:
//! one that only negates, mirrors or swaps its arguments, as in `if x < 0.5 { PI / gamma(1.0 - x) }`. Made twice, such a
//! call gets back to where it was. So it is inlined once, and is a fault the second time.

use std::iter::successors;
use std::ptr;
use std::slice::from_ref;

use falx_ir::{self as ir, BinaryOp, Scalar, UnaryOp};
use falx_syntax::{self as tree, Expr};

use super::array::message;
use super::{Flow, Lowering, Name, Place, Value};
use crate::instance::Callee;

/// Calls that nest deeper than this are taken to be recursion with no end that is known now.
pub(super) const DEEPEST_CALL: usize = 256;

/// A function or a closure that is being inlined.
pub(super) struct Inlined {
    pub name: Name,
    pub body: &'static Expr,
    pub called_at: ir::Location,
    /// Whether `#[unroll(N)]` bounds it.
    pub is_bounded: bool,
    /// None unless it was called by its name, and with arguments.
    pub call: Option<Call>,
}

impl Inlined {
    pub fn new(name: Name, body: &'static Expr, called_at: ir::Location) -> Self {
        Self { name, body, called_at, is_bounded: false, call: None }
    }
}

pub(super) struct Call {
    /// Its first argument, which tells it from the function's other calls.
    pub site: &'static Expr,
    pub callee: Callee,
    pub args: Vec<Value>,
}

/// The scalars in one place of two calls' arguments.
#[derive(Clone, Copy)]
struct Change {
    before: ir::Value,
    after: ir::Value,
    /// Whether it is a `bool`, or says which variant an enum is.
    is_choice: bool,
}

impl Lowering {
    /// Faults if so many calls of a function are being inlined already.
    pub(super) fn check_depth(&mut self, function: &tree::Function, depth: u32) -> Flow<()> {
        if self.calls.iter().filter(|call| ptr::eq(call.body, &function.body)).count() < depth as usize {
            return Ok(());
        }
        self.stop(&format!("`{}` recurses deeper than its `#[unroll({depth})]` allows", function.name))
    }

    /// Faults if a call is a reflection that is being inlined already.
    pub(super) fn check_reflection(&mut self, name: Name, call: &Call) -> Flow<()> {
        let unbounded = self.calls.iter().rev().take_while(|outer| !outer.is_bounded);
        let mut rounds = unbounded
            .filter_map(|outer| outer.call.as_ref())
            .filter(|outer| ptr::eq(outer.site, call.site) && outer.callee == call.callee)
            .map(|outer| self.changes(&outer.args, &call.args))
            .peekable();
        // One that changes nothing is no reflection, but a mistake.
        let moves = |changes: &Vec<Change>| changes.iter().any(|change| !self.is_kept(change));
        let has_moved = rounds.peek().is_some_and(|latest| latest.as_ref().is_some_and(moves));
        if !(has_moved && rounds.flatten().any(|changes| self.reflects(&changes))) {
            return Ok(());
        }
        self.stop(&format!(
            "this call of `{name}` is made again from inside itself; if at most N calls of `{name}` nest, put \
             `#[unroll(N)]` on it"
        ))
    }

    /// The error for calls that nest too deeply, at the first call of a function that was already being inlined.
    pub(super) fn refuse_recursion<T>(&mut self) -> Flow<T> {
        let calls = &self.calls;
        let depth_of = |call: &Inlined| calls.iter().filter(|other| ptr::eq(other.body, call.body)).count();
        // A function that nests in itself a few times, as an iterator's adapter does, is not the one.
        let deepest = calls.iter().map(depth_of).max().unwrap_or(0);
        let first = calls.iter().position(|call| depth_of(call) + 1 >= deepest && depth_of(call) > 1);
        let cycle = first.and_then(|first| {
            let len = calls[first + 1..].iter().position(|call| ptr::eq(call.body, calls[first].body))?;
            Some(&calls[first..first + len + 2])
        });
        let Some(cycle @ [.., again]) = cycle else {
            return self.error(format!("calls nest more than {DEEPEST_CALL} deep here; write a loop"));
        };
        let names = Vec::from_iter(cycle.iter().map(|call| call.name)).join(" -> ");
        self.location = again.called_at;
        self.error(format!(
            "this recursion ({names}) has no end that is known before the kernel runs, and a device has no call \
             stack; write a loop, or if at most N calls of `{}` nest, put `#[unroll(N)]` on it",
            again.name
        ))
    }

    fn stop(&mut self, why: &str) -> Flow<()> {
        let never = self.b.constant(false);
        self.check(never, message(why, &[]))
    }

    /// Pairs the scalars of two lists of arguments. None if they differ in shape, or lead to anything that can be assigned.
    fn changes(&self, before: &[Value], after: &[Value]) -> Option<Vec<Change>> {
        let of_pair = |pair| match pair {
            (&Value::Scalar(before), &Value::Scalar(after)) => {
                Some(vec![Change { before, after, is_choice: self.b.ty(after) == Scalar::Bool }])
            }
            (Value::Record(old, before), Value::Record(new, after)) if old == new => self.changes(before, after),
            (Value::Array(before), Value::Array(after)) => self.changes(before, after),
            (&Value::Enum(_, before, ref old), &Value::Enum(_, after, ref new)) => {
                let has_no_fields = old.values().chain(new.values()).all(|fields| fields.is_empty());
                has_no_fields.then(|| vec![Change { before, after, is_choice: true }])
            }
            (Value::Ref(before), Value::Ref(after)) => match (&**before, &**after) {
                (Place::Fixed(before), Place::Fixed(after)) => self.changes(from_ref(before), from_ref(after)),
                _ => None,
            },
            (Value::Static(before), Value::Static(after)) => (before == after).then(Vec::new),
            _ => None,
        };
        let each: Option<Vec<_>> = before.iter().zip(after).map(of_pair).collect();
        each.filter(|_| before.len() == after.len()).map(|each| each.concat())
    }

    fn is_kept(&self, &Change { before, after, .. }: &Change) -> bool {
        before == after || self.b.as_const(before).is_some_and(|known| self.b.as_const(after) == Some(known))
    }

    /// Whether each scalar is kept or reflected, or has changed places with one that is.
    fn reflects(&self, changes: &[Change]) -> bool {
        let mirrors = Vec::from_iter(changes.iter().filter(|it| it.before == it.after).map(|it| it.after));
        let origin = |value| successors(Some(value), |&value| self.reflected(value, &mirrors)).last();
        let moved = Vec::from_iter(changes.iter().filter(|change| !self.is_kept(change)));
        let has_partner = |change: &&Change| {
            let [before, after] = [change.before, change.after].map(origin);
            moved.iter().any(|other| origin(other.before) == after && origin(other.after) == before)
        };
        // A constant that changes may yet end the recursion.
        moved.iter().all(|change| self.b.as_const(change.after).is_none())
            && moved.iter().all(|change| change.is_choice || has_partner(change))
    }

    /// The `x` of `-x`, `!x`, `x.abs()`, `c - x` or `c / x`, where `c` is a constant or one of the `mirrors`.
    fn reflected(&self, value: ir::Value, mirrors: &[ir::Value]) -> Option<ir::Value> {
        let flipped = |value| match self.b.definition(value)? {
            ir::Expr::Unary(UnaryOp::Neg | UnaryOp::Not | UnaryOp::Abs, x) => Some(x),
            ir::Expr::Binary(BinaryOp::Sub | BinaryOp::Div, c, x) => {
                (self.b.as_const(c).is_some() || mirrors.contains(&c)).then_some(x)
            }
            _ => None,
        };
        match self.b.definition(value)? {
            // That is an integer's `abs`.
            ir::Expr::Binary(BinaryOp::Max, x, negated) => (flipped(negated) == Some(x)).then_some(x),
            _ => flipped(value),
        }
    }
}
