//! Finds the accesses to the fields of one small struct or array. A field of every lane is scattered through memory,
//! whereas all the fields together are whole vectors.
//!
//! ```text
//! out[2 * i] = re; out[2 * i + 1] = im   =>   out[2 * i..][..2] = [re, im]
//! ```
//!
//! **It is right** because all such accesses are in one stretch of straight code, and a store passes no access that it
//! could conflict with.

use std::collections::HashMap;

use falx_ir::{BinaryOp, Expr, Kernel, Op, Place, Space, Value};

use super::shapes::{Shape, Shapes};
use super::steps::Step;
use super::write::MAX_SHUFFLED_STRIDE;

/// For each load of a field whose lanes load the first and the last field too, the index of the first and its own
/// number.
pub(super) type Fields = HashMap<Value, (Value, i64)>;

/// Also makes an [`Op::StoreWide`] of the stores that fill an element. Here that has any size, and need not be aligned.
pub(super) fn of(kernel: &Kernel, shapes: &Shapes, steps: &mut Vec<Step>) -> Fields {
    let mut finder = Finder { kernel, shapes, fields: Fields::new() };
    finder.find_loads(steps);
    finder.join_stores(steps);
    finder.fields
}

/// A place, and what is loaded from it or stored there.
type Access = (Place, Value);

struct Finder<'a> {
    kernel: &'a Kernel,
    shapes: &'a Shapes,
    fields: Fields,
}

impl Finder<'_> {
    fn find_loads(&mut self, steps: &[Step]) {
        let shapes = self.shapes;
        // A gang may also be deferred where it assumes a condition.
        let may_leave = |step: &Step| match *step {
            Step::Op(Op::Let(value, _)) => shapes.is_conditional(value) && !shapes.is_positional(value),
            Step::Op(_) | Step::Set { .. } => false,
            Step::Scope(..) | Step::Loop(..) | Step::When { .. } | Step::Jump { .. } => true,
        };
        for straight in steps.split(may_leave) {
            let load = |step: &Step| match *step {
                Step::Op(Op::Let(value, Expr::Load(place))) => Some(((place, value), self.field_count(place)?)),
                _ => None,
            };
            let loads: Vec<_> = straight.iter().filter_map(load).collect();
            for (at, &(first, count)) in loads.iter().enumerate() {
                let later = loads[at..].iter().take(count as usize);
                let fields: Vec<_> = later.filter_map(|&(load, _)| Some((load.1, self.field(first, load)?))).collect();
                if fields.iter().any(|&(_, number)| number == count - 1) {
                    self.fields.extend(fields.into_iter().map(|(value, number)| (value, (first.0.index, number))));
                }
            }
        }
        for step in steps {
            if let Step::Scope(_, body) | Step::Loop(_, body) | Step::When { body, .. } = step {
                self.find_loads(body);
            }
        }
    }

    fn join_stores(&self, steps: &mut Vec<Step>) {
        // The stores since the last step that they may not pass, each with its position.
        let mut stores = Vec::new();
        for mut step in std::mem::take(steps) {
            match step {
                Step::Op(Op::Store(place, value)) => stores.push((steps.len(), (place, value))),
                Step::Op(Op::Let(_, expr)) if expr.effects().place().is_none() => {}
                Step::Op(Op::Let(_, Expr::Load(place))) if self.kernel[place.root].space.is_read_only() => {}
                Step::Set { .. } => {}
                Step::Op(_) | Step::Jump { .. } => stores.clear(),
                Step::Scope(_, ref mut body) | Step::Loop(_, ref mut body) | Step::When { ref mut body, .. } => {
                    self.join_stores(body);
                    stores.clear();
                }
            }
            steps.push(step);
            if let Some((place, fields)) = self.last_element(&stores) {
                stores.drain(..).rev().take(fields.len()).for_each(|(position, _)| _ = steps.remove(position));
                steps.push(Step::Op(Op::StoreWide(place, fields)));
            }
        }
    }

    /// Where an element starts, and its fields, if the last of `stores` fill one in order.
    fn last_element(&self, stores: &[(usize, Access)]) -> Option<(Place, Vec<Value>)> {
        let &(_, (last, _)) = stores.last()?;
        let element = &stores[stores.len().checked_sub(self.field_count(last)? as usize)?..];
        let (_, first) = element[0];
        let is_whole = element.iter().zip(0..).all(|(&(_, store), number)| self.field(first, store) == Some(number));
        is_whole.then(|| (first.0, element.iter().map(|&(_, (_, field))| field).collect()))
    }

    /// How many fields an element has, if neighbouring lanes access neighbouring elements that are small.
    fn field_count(&self, place: Place) -> Option<i64> {
        let Shape::Linear(stride @ 2..=MAX_SHUFFLED_STRIDE) = self.shapes.of(place.index) else { return None };
        (!matches!(self.kernel[place.root].space, Space::Private(_))).then_some(stride)
    }

    /// Which field an access is to, of the element whose first field `first` accesses.
    fn field(&self, (start, first): Access, (place, value): Access) -> Option<i64> {
        let fields = 0..self.field_count(start)?;
        let is_alike = place.root == start.root && self.kernel.ty(value) == self.kernel.ty(first);
        self.distance(start.index, place.index).filter(|number| is_alike && fields.contains(number))
    }

    /// How much must be added to the linear integer `from` to give `to`, if that is a constant.
    fn distance(&self, from: Value, to: Value) -> Option<i64> {
        let shapes = self.shapes;
        let [(from, before), (to, after)] = [from, to].map(|value| match shapes.definition(value) {
            Expr::Binary(BinaryOp::Add, x, y) if let Some(term) = shapes.constant(y) => (x, term.as_int()),
            _ => (value, 0),
        });
        let is_unwrapped = |&cast: &Value| shapes.is_conditional(cast) && matches!(shapes.of(cast), Shape::Linear(_));
        let between = match [from, to].map(|value| shapes.definition(value)) {
            _ if from == to => 0,
            // Neither operand wraps from lane to lane, so nor does a step that is shorter than their stride.
            [Expr::Cast(x), Expr::Cast(y)] if [from, to].iter().all(is_unwrapped) => {
                let stride = shapes.of(x).stride()?;
                self.distance(x, y).filter(|inner| inner.abs() < stride)?
            }
            _ => return None,
        };
        (i128::from(between) + after - before).try_into().ok()
    }
}
