//! `std`'s `Cell`, which a shared reference can write.
//!
//! A [`Place::Fixed`] has no address, and a reference to one keeps a copy. So a value with a `Cell` in it moves into a
//! variable as soon as it is a temporary or has a name, as if that were `mut`. Nothing else has to know of it.

use super::cell::{Cell, Shape};
use super::{Flow, Lowering, Place, Record, Value};
use crate::library::cell::{CELL, LENT_CELL};

pub(super) const IN_CONSTANT: &str =
    "device code cannot take a `Cell` from a constant or a `static`; make the value in a `#[device]` function";

impl Lowering {
    /// `Cell::new`.
    pub fn new_interior(&mut self, value: Value) -> Value {
        self.has_interiors = true;
        self.variant(CELL, 0, [value])
    }

    /// Whether a value has a `Cell` in it, other than behind a reference.
    pub(super) fn has_interior(&self, value: &Value) -> bool {
        let any = |values: &[Value]| values.iter().any(|value| self.has_interior(value));
        self.has_interiors
            && match value {
                Value::Record(record, fields) => *record == Record::Struct(CELL) || any(fields),
                Value::Enum(_, _, variants) => variants.values().any(|fields| any(fields)),
                Value::Array(elements) => any(elements),
                Value::Repeat(element, _) => self.has_interior(element),
                Value::Stored(first, _) => matches!(&**first, Place::Cell(first, _) if self.keeps_interior(first)),
                Value::Scalar(_) | Value::Ref(_) | Value::Static(_) => false,
            }
    }

    /// Likewise, of what a variable holds.
    fn keeps_interior(&self, variable: &Cell) -> bool {
        match self.shape(variable) {
            Shape::Record(record, fields) => {
                record == Record::Struct(CELL) || fields.iter().any(|field| self.keeps_interior(field))
            }
            Shape::Enum { variants, .. } => {
                variants.borrow().values().any(|fields| fields.iter().any(|field| self.keeps_interior(field)))
            }
            Shape::Array(element, _) => self.keeps_interior(&element),
            _ => false,
        }
    }

    /// Refuses a store that only a `Cell` makes possible, and that would go wrong.
    pub(super) fn check_interior_store(&self, variable: &Cell) -> Flow<()> {
        if variable.born < self.formula_started {
            return self.error(
                "this closure may run several times for one element of a tile, so it cannot set a `Cell` from outside \
                 it; make the `Cell` inside",
            );
        }
        Ok(())
    }

    /// The place of the value inside the `Cell` that is in a place.
    pub fn interior(&mut self, cell: &Place) -> Flow<Place> {
        match cell {
            Place::Either(tag, places) => self.each_of(*tag, places, Self::interior),
            Place::Fixed(Value::Record(Record::Struct(adt), lent)) if *adt == LENT_CELL => {
                self.deref(&Place::Fixed(lent[0].clone()))
            }
            Place::Fixed(_) => self.error("device code has only a copy of this `Cell`; borrow it from a variable"),
            _ => self.field(cell, 0, 0),
        }
    }
}
