//! Closures. A `move` closure holds copies of what it captures. Any other holds references, or [loans](super::loan).

use falx_syntax::{Closure, Variable};

use super::cell::Cell;
use super::place::Outline;
use super::recursion::Inlined;
use super::{Flow, Frame, Gather, Lowering, Place, Record, Static, Stop, Value};

impl Lowering {
    pub(super) fn closure(&mut self, closure: &'static Closure) -> Flow<Value> {
        let captured = closure.captures.iter().map(|&id| self.capture(closure, id)).gather()?;
        Ok(Value::Record(Record::Closure(closure, self.frame.instance.clone()), captured))
    }

    fn capture(&mut self, closure: &'static Closure, id: Variable) -> Flow<Value> {
        let place = self.variable(id);
        match (self.outline(&place), &place, self.frame.loans.get(&id).cloned()) {
            // It is only one of those that a name could have meant, and has no value yet.
            (Outline::Nothing, ..) => Ok(Value::unit()),
            (.., Some(outer)) if closure.moves => self.load_lent(&outer),
            _ if closure.moves => self.load(&place),
            (_, Place::Cell(variable, None), outer) => self.lend(closure, variable, outer.as_ref()),
            _ => Ok(Value::reference(place)),
        }
    }

    /// Checks what a closure without `move` has `captured`, as it is stored in a variable that may outlive a turn of a loop.
    pub(super) fn check_kept(&mut self, captured: &[Value], keeper: &Cell) -> Flow<()> {
        let Some(started) = self.loops.outermost_after(keeper.born) else { return Ok(()) };
        for capture in captured {
            if matches!(capture, Value::Record(..)) && !capture.is_unit() {
                self.keep_loan(&Place::Fixed(capture.clone()), started)?;
            }
            // A reference keeps a copy of any other variable that is not `mut`. An array of numbers is never moved.
            if let Value::Ref(array) = capture
                && matches!(self.outline(array), Outline::Array)
                && let (first @ Place::Cell(element, _), _) = &self.run(array)?
                && element.born >= started
                && !matches!(self.outline(first), Outline::Other)
            {
                return self.refuse_kept(element.name);
            }
        }
        Ok(())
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
                (false, Outline::Record(_, 1..)) => {
                    frame.loans.insert(id, field.clone());
                    self.lent(&field)?
                }
                _ => field,
            };
            frame.locals.insert(id, variable);
        }
        let loans = Vec::from_iter(closure.captures.iter().filter_map(|id| frame.loans.get(id).cloned()));
        let inlined = Inlined::new("a closure", &closure.body, self.location);
        self.with_loans(&loans, |cx| cx.inline(inlined, frame, &closure.params, args))
    }
}
