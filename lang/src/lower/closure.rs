//! Closures. A `move` closure holds copies of its variables. Any other holds [the places that it uses](super::capture).

use falx_syntax::{Closure, Variable};

use super::place::Outline;
use super::recursion::Inlined;
use super::uses::Uses;
use super::{Flow, Frame, Gather, Lowering, Place, Record, Static, Stop, Value};

impl Lowering {
    pub(super) fn closure(&mut self, closure: &'static Closure) -> Flow<Value> {
        let frame = self.frame.inside(closure);
        let variables = frame.named_by(closure).into_iter();
        let captured = if closure.moves {
            variables.map(|id| self.move_in(id)).gather()?
        } else {
            let uses = Uses::of(closure, &frame);
            variables.map(|id| self.capture(closure, self.variable(id), &uses.of_variable(id))).gather()?
        };
        Ok(Value::Record(Record::Closure(closure, frame.into()), captured))
    }

    fn move_in(&mut self, id: Variable) -> Flow<Value> {
        let place = self.variable(id);
        match self.outline(&place) {
            // It is only one of those that a name could have meant, and has no value yet.
            Outline::Nothing => Ok(Value::unit()),
            _ => self.load(&place),
        }
    }

    /// Calls the closure or the function that is in a place, or behind references there.
    pub fn apply(&mut self, function: Place, args: Vec<Value>) -> Flow<Value> {
        let mut function = self.peel(function)?;
        let (closure, mut frame) = match self.outline(&function) {
            Outline::Record(Record::Closure(closure, frame), _) => (closure, Frame::clone(&frame)),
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
        let mut loans = Vec::new();
        for (position, id) in frame.named_by(closure).into_iter().enumerate() {
            let held = self.field(&function, 0, position)?;
            let variable = if closure.moves { held } else { self.captured(&held, &mut loans)? };
            frame.locals.insert(id, variable);
        }
        let inlined = Inlined::new("a closure", &closure.body, self.location);
        self.with_loans(&loans, |cx| cx.inline(inlined, frame, &closure.params, args))
    }
}
