//! Strings. Each has a number, so one that is chosen at run time can still be compared.

use falx_ir::{self as ir, Scalar};

use super::cell::Shape;
use super::{Flow, Lowering, Place, Record, Static, Value};
use crate::types::{Adt, Variant};

/// A string that is chosen at run time is a struct of its number.
const CHOSEN_TEXT: &Adt = &Adt {
    name: "&str",
    is_enum: false,
    variants: &[Variant { name: "&str", fields: &["number"], discriminant: None }],
};

/// What is known now of a value, if it is a string.
pub(super) fn as_text(value: &Value) -> Option<&Static> {
    match value {
        Value::Static(text @ Static::Text(_)) => Some(text),
        Value::Record(Record::Struct(adt), _) if *adt == CHOSEN_TEXT => Some(&Static::UnknownText),
        _ => None,
    }
}

impl Lowering {
    pub(super) fn holds_text(&self, place: &Place) -> bool {
        match place {
            Place::Fixed(value) => as_text(value).is_some(),
            Place::Cell(cell, _) => matches!(self.shape(cell), Shape::Text(..)),
            Place::Either(_, places) => places.iter().any(|place| self.holds_text(place)),
            _ => false,
        }
    }

    pub(super) fn chosen_text(&mut self, number: ir::Value) -> Value {
        self.variant(CHOSEN_TEXT, 0, [number.into()])
    }

    /// The number of the string behind any references. Only equal strings have the same.
    pub(super) fn text_number(&mut self, text: &Value) -> Flow<ir::Value> {
        match self.behind(text)? {
            Value::Static(Static::Text(text)) => {
                let next = self.texts.len() as u64;
                let number = *self.texts.entry(text).or_insert(next);
                Ok(self.b.int(Scalar::U32, number))
            }
            Value::Record(Record::Struct(adt), number) if adt == CHOSEN_TEXT => self.scalar(&number[0]),
            _ => self.unexpected("a string"),
        }
    }

    /// Whether two strings are equal.
    pub fn same_text(&mut self, a: &Value, b: &Value) -> Flow<ir::Value> {
        let a = self.text_number(a)?;
        let b = self.text_number(b)?;
        Ok(self.b.eq(a, b))
    }
}
