//! Closures. A `move` closure holds copies of what it captures, and any other holds references.

use std::rc::{Rc, Weak};

use falx_syntax::{Closure, Variable};

use super::cell::Cell;
use super::place::Outline;
use super::recursion::Inlined;
use super::{Flow, Frame, Gather, Lowering, Place, Record, Static, Stop, Value};

/// A `mut` variable that a closure without `move` has captured.
pub(super) struct Loan {
    variable: Weak<Cell>,
    /// The closure's pointer to it, which goes when the closure does.
    pointer: Weak<Cell>,
    /// Where its value goes if it turns out to have been moved.
    moved: Place,
}

impl Lowering {
    pub(super) fn closure(&mut self, closure: &'static Closure) -> Flow<Value> {
        let capture = |&id: &Variable| {
            let place = self.variable(id);
            match (self.outline(&place), &place) {
                // It is only one of those that a name could have meant, and has no value yet.
                (Outline::Nothing, _) => Ok(Value::unit()),
                _ if closure.moves => self.load(&place),
                (_, Place::Cell(cell, None)) => self.lend(cell),
                _ => Ok(Value::reference(place)),
            }
        };
        let captured = closure.captures.iter().map(capture).gather()?;
        Ok(Value::Record(Record::Closure(closure, self.frame.instance.clone()), captured))
    }

    /// Calls the closure or the function that is in a place, or behind references there.
    pub fn apply(&mut self, function: Place, args: Vec<Value>) -> Flow<Value> {
        let mut function = self.peel(function)?;
        let (closure, instance) = match self.outline(&function) {
            Outline::Record(Record::Closure(closure, instance), _) => (closure, instance),
            Outline::Nothing => return Err(Stop::Diverged),
            _ => {
                return match self.load(&function)? {
                    Value::Static(Static::Function(callee)) => self.call(callee, args),
                    Value::Static(Static::Constructor(adt, position)) => Ok(self.variant(adt, position, args)),
                    _ => self.unexpected("a closure or a `#[device]` function"),
                };
            }
        };
        // Called once and by value, a closure may change what it owns although no `mut` variable holds it.
        if let (true, Place::Fixed(value)) = (closure.owns_mutable, &function) {
            function = self.spill("", value)?;
        }
        let mut frame = Frame::new(instance);
        for (position, &id) in closure.captures.iter().enumerate() {
            let field = self.field(&function, 0, position)?;
            let variable = match (closure.moves, self.outline(&field)) {
                (false, Outline::Ref) => self.deref(&field)?,
                (false, Outline::Record(_, 1)) => {
                    let loan = self.field(&field, 0, 0).and_then(|loan| self.deref(&loan))?;
                    self.deref(&loan)?
                }
                _ => field,
            };
            frame.locals.insert(id, variable);
        }
        let inlined = Inlined::new("a closure", &closure.body, self.location);
        self.inline(inlined, frame, &closure.params, args)
    }

    /// Captures a `mut` variable, through a pointer that [`Self::recall`] can change.
    fn lend(&mut self, variable: &Rc<Cell>) -> Flow<Value> {
        let pointer = self.cell("");
        let moved = Place::Cell(self.cell(""), None);
        self.frame.loans.push(Loan { variable: Rc::downgrade(variable), pointer: Rc::downgrade(&pointer), moved });
        let pointer = Place::Cell(pointer, None);
        self.store(&pointer, &Value::reference(Place::Cell(variable.clone(), None)))?;
        Ok(Value::tuple([Value::reference(pointer)]))
    }

    /// Refuses to keep a closure past the turn of a loop that has made a `mut` variable which it `captured`.
    ///
    /// rustc lets it outlive that by moving the variable in, or by taking only what the variable points to. Here it has
    /// a loan, through which it would see a later turn's value.
    pub(super) fn check_loans(&mut self, captured: &[Value], keeper: &Cell) -> Flow<()> {
        for field in captured {
            if let Value::Record(Record::Tuple, loan) = field
                && let [Value::Ref(pointer)] = &**loan
                && let Place::Cell(lent, _) = self.deref(pointer)?
                && self.loops.outlives(keeper.born, lent.born)
            {
                return self.error(format!(
                    "this keeps a closure past the turn of the loop that made its `{}`; write `move` before the closure",
                    lent.name
                ));
            }
        }
        Ok(())
    }

    /// A variable is about to be given a new value. A closure that is called after that cannot have borrowed the
    /// variable: it consumes it, so rustc moved the old value in. Each such closure gets that value as its own.
    pub(super) fn recall(&mut self, variable: &Rc<Cell>) -> Flow<()> {
        self.frame.loans.retain(|loan| loan.pointer.strong_count() > 0);
        let loans = self.frame.loans.iter().filter(|loan| loan.variable.as_ptr() == Rc::as_ptr(variable));
        let loans = loans.filter_map(|loan| Some((Place::Cell(loan.pointer.upgrade()?, None), loan.moved.clone())));
        for (pointer, moved) in loans.collect::<Vec<_>>() {
            let old = self.deref(&pointer).and_then(|variable| self.load(&variable))?;
            self.store(&moved, &old)?;
            self.store(&pointer, &Value::reference(moved))?;
        }
        Ok(())
    }
}
