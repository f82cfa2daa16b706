//! Loops.

use falx_ir::{self as ir, BinaryOp, Const, Op};
use falx_syntax::{Expr, For, Pat, Target, Unroll};

use super::control::Scope;
use super::{Flow, Lowering, Place, Record, Static, Stop, Value};
use crate::library::text::CHAR;
use crate::queries::Answer;

/// How often one loop is lowered again before lowering gives up. Each time, some variable has gained a case.
const MOST_ATTEMPTS: usize = 64;

/// The loops that are being lowered, and a clock that ticks at the start of each.
#[derive(Default)]
pub(super) struct Loops {
    clock: u32,
    /// Outermost first: when each started, and whether it has to be lowered again.
    open: Vec<(u32, bool)>,
}

impl Loops {
    pub fn now(&self) -> u32 {
        self.clock
    }

    /// Moves the clock on, so that every variable so far is older than the time that this gives.
    pub fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }

    /// When the outermost loop started whose turns a variable outlives.
    pub fn outermost_after(&self, born: u32) -> Option<u32> {
        self.open.iter().map(|&(started, _)| started).find(|&started| started > born)
    }

    pub fn is_open(&self, started: u32) -> bool {
        self.open.iter().any(|open| open.0 == started)
    }

    /// A variable has widened. The outermost loop that it outlives is out of date if it has read the variable.
    pub fn invalidate(&mut self, born: u32, last_read: u32) {
        if let Some((started, stale)) = self.open.iter_mut().find(|(started, _)| *started > born) {
            *stale |= last_read >= *started;
        }
    }
}

fn hint(unroll: Unroll) -> ir::Unroll {
    match unroll {
        Unroll::Auto => ir::Unroll::Auto,
        Unroll::Full => ir::Unroll::Full,
        Unroll::By(times) => ir::Unroll::By(times),
    }
}

impl Lowering {
    /// Lowers a loop, given one turn of it, until no variable that it reads widens any more.
    pub(super) fn repeat(
        &mut self,
        unroll: Unroll,
        target: Target,
        mut turn: impl FnMut(&mut Self, usize) -> Flow<()>,
    ) -> Flow<Value> {
        let exit = self.b.label();
        let result = self.result_cell();
        let position = self.scopes.len();
        for _ in 0..MOST_ATTEMPTS {
            let started = self.loops.tick();
            self.loops.open.push((started, false));
            let next = Some((Op::Continue(exit), false));
            self.scopes.push(Scope { target: Some(target), exit, next, result: result.clone() });
            let (body, _) = self.apart(|cx| turn(cx, position))?;
            self.scopes.truncate(position);
            if let Some((_, false)) = self.loops.open.pop() {
                self.b.push(Op::Loop(exit, body, hint(unroll)));
                return self.load(&Place::Cell(result, None));
            }
            self.loans.discard_since(started);
        }
        self.error(
            "a reference outside this loop keeps being pointed at a variable inside it; declare both inside, or if a \
             closure holds the reference, write `move` before that",
        )
    }

    pub(super) fn go_on<T>(&mut self, target: Target) -> Flow<T> {
        let position = self.scope_of(target);
        let (jump, taken) = self.scopes[position].next.as_mut().expect("`continue` is inside a loop");
        *taken = true;
        self.b.push(jump.clone());
        Err(Stop::Diverged)
    }

    pub(super) fn each(&mut self, each: &'static For) -> Flow<Value> {
        let source = self.eval(&each.source)?;
        let (iterator, pull) = match each.iterator.map(|query| self.answer(query)) {
            Some(&Answer::Iterate(start, pull)) => (self.call(start, vec![source])?, pull),
            Some(_) => unreachable!("a `for` asks for its iterator"),
            None if let Some(pull) = super::wide::pull_of_range(&source) => (source, pull),
            None => return self.count(each, &source),
        };
        let iterator = Value::reference(self.spill("", &iterator)?);
        self.repeat(each.unroll, each.target, |cx, position| {
            let item = cx.call(pull, vec![iterator.clone(), Value::Static(Static::Exit(position))])?;
            cx.bind(&each.pattern, &Place::Fixed(item))?;
            cx.eval(&each.body).map(drop)
        })
    }

    /// `for` over `a..b` or `a..=b`: a plain counted loop, with one test and the step at its end.
    fn count(&mut self, each: &'static For, range: &Value) -> Flow<Value> {
        let (Some(start), Some(mut end), mut closed) = self.bounds(range)? else { return self.unexpected("a range") };
        if matches!(range, Value::Record(_, bounds) if matches!(bounds[0], Value::Record(Record::Struct(adt), _) if adt == CHAR))
        {
            return self.error("device code cannot count through `char`s; count through bytes, as in `b'a'..=b'z'`");
        }
        let ty = self.b.ty(start);
        if let (Unroll::Full, Some(first), Some(last)) = (each.unroll, self.known(start), self.known(end)) {
            return self.leavable(Some(each.target), |cx, position| {
                for counter in first..last + i128::from(closed) {
                    let counter = cx.b.int(ty, counter);
                    cx.turn(each, position, counter)?;
                }
                Ok(Value::unit())
            });
        }
        if closed && self.known(end).is_some_and(|end| end < Const::max(ty).as_int()) {
            end = self.b.binary_imm(BinaryOp::Add, end, 1);
            closed = false;
        }
        let name = if let Pat::Bind { name, .. } = &each.pattern { name } else { "" };
        let counter = self.b.var_from(name, start);
        self.repeat(each.unroll, each.target, |cx, position| {
            let current = cx.b.get(counter);
            let more = if closed { cx.b.le(current, end) } else { cx.b.lt(current, end) };
            cx.leave_unless(more, position)?;
            cx.turn(each, position, current)?;
            if closed {
                // The step would wrap if the range ends at the type's greatest value.
                let more = cx.b.ne(current, end);
                cx.leave_unless(more, position)?;
            }
            let next = cx.b.binary_imm(BinaryOp::Add, current, 1);
            cx.b.set(counter, next);
            Ok(())
        })
    }

    pub(super) fn leave_unless(&mut self, holds: ir::Value, position: usize) -> Flow<()> {
        self.branch(holds, |_| Ok(Value::unit()), |cx| cx.leave(position, &Value::unit())).map(drop)
    }

    /// The body of a counted loop, in which `continue` goes to the end.
    fn turn(&mut self, each: &'static For, position: usize, counter: ir::Value) -> Flow<()> {
        let end = self.b.label();
        self.scopes[position].next = Some((Op::Break(end), false));
        let (body, finishes) = self.apart(|cx| {
            cx.bind(&each.pattern, &Place::Fixed(counter.into()))?;
            cx.eval(&each.body)
        })?;
        if let Some((_, true)) = self.scopes[position].next {
            self.b.push(Op::Block(end, body));
            return Ok(());
        }
        self.append(body);
        finishes.map(drop).ok_or(Stop::Diverged)
    }

    pub(super) fn plain_loop(&mut self, unroll: Unroll, target: Target, body: &'static Expr) -> Flow<Value> {
        self.repeat(unroll, target, |cx, _| cx.eval(body).map(drop))
    }
}
