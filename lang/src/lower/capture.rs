//! What a closure without `move` holds of a variable.
//!
//! rustc captures only the places that a closure [uses](super::uses). `|i| self.rest[i]` borrows the target of `rest`, so
//! other code may point `rest` elsewhere while the closure lives. Hence each reference on the way to such a place is
//! read as the closure is made. What is held is a tree, whose shape follows from types and not from where values are:
//!
//! | held | of a place that |
//! |---|---|
//! | `()` | is not used |
//! | a reference, or a [loan](super::loan) | is used whole |
//! | a [`THROUGH`] | is a reference, of which only the target is used |
//! | a record of its own kind | has fields that are used. One more field refers to the record itself, or is `()`. |

use falx_syntax::Closure;

use super::cell::Cell;
use super::loan::{LOAN, is_variable};
use super::place::Outline;
use super::uses::{Field, PEEL, Step, Use};
use super::{Flow, Gather, Lowering, Name, Place, Record, Stop, Value};
use crate::types::{Adt, Variant};

/// Its field is what is held of the reference's target.
const THROUGH: &Adt = &Adt {
    name: "captured reference",
    is_enum: false,
    variants: &[Variant { name: "captured reference", fields: &["target"], discriminant: None }],
};

/// A struct or a tuple as a closure sees it.
pub(crate) struct Parts {
    pub(super) record: Record,
    /// Those that were captured by themselves.
    pub(super) fields: Vec<Option<Place>>,
    /// Where the others are, if any is used.
    rest: Option<Place>,
}

/// What a closure needs of a place.
enum Need {
    /// A reference to it, or to the record around it. The latter serves all such fields, and gives no array an address.
    Reference,
    Value(Value),
}

impl Need {
    fn held_of(self, place: Place) -> Value {
        match self {
            Self::Reference => Value::reference(place),
            Self::Value(value) => value,
        }
    }
}

impl<'a> Use<'a> {
    fn is_whole(&self) -> bool {
        self.path.is_empty()
    }

    fn is_ignored(&self) -> bool {
        self.path == [Step::Ignore]
    }

    /// The same use, less any steps that have nothing to do at a place behind so many references.
    fn at_depth(mut self, depth: usize) -> Self {
        while let [Step::DerefTo(left), rest @ ..] = self.path
            && depth <= *left
        {
            self.path = rest;
        }
        self
    }

    /// The use that it makes of a reference's target.
    fn of_target(self) -> Self {
        match self.path {
            _ if self.is_moved => Self { path: &[], ..self },
            [Step::Deref, path @ ..] => Self { path, ..self },
            _ => self,
        }
    }

    /// The use that it makes of one of `count` fields, which have these names unless they are a tuple's.
    fn of_field(self, position: usize, names: &[Name], count: usize) -> Option<Self> {
        let [Step::Field(field), path @ ..] = self.path else { return None };
        let is_it = match *field {
            Field::Named(name) if names.is_empty() => name.parse() == Ok(position),
            Field::Named(name) => names[position] == name,
            Field::After(others) => position == others,
            Field::Before(others) => position + 1 + others == count,
        };
        is_it.then_some(Self { path, ..self })
    }
}

impl Lowering {
    /// What a closure that makes these uses of a variable holds of it.
    pub(super) fn capture(&mut self, closure: &'static Closure, variable: Place, uses: &[Use]) -> Flow<Value> {
        Ok(self.need(&variable, uses, Some(closure))?.held_of(variable))
    }

    /// `mover` is the closure, unless the place is behind a reference, from where nothing can be moved.
    fn need(&mut self, place: &Place, uses: &[Use], mover: Option<&'static Closure>) -> Flow<Need> {
        let uses = Vec::from_iter(uses.iter().filter(|each| !each.is_ignored()).copied());
        if uses.is_empty() {
            return Ok(Need::Value(Value::unit()));
        }
        // A string stands for the reference to it too.
        if uses.iter().all(|each| matches!(each.path, [Step::Deref | PEEL, ..])) && self.holds_text(place) {
            return self.load(place).map(|text| Need::Value(Value::reference(Place::Fixed(text))));
        }
        let depth = self.depth(place);
        let uses = Vec::from_iter(uses.into_iter().map(|each| each.at_depth(depth)));
        let is_taken_apart = uses.iter().all(|each| matches!(each.path, [Step::Field(_) | Step::Open, ..]));
        let value = match (self.outline(place), place, mover) {
            (Outline::Nothing, ..) => return Err(Stop::Diverged),
            (Outline::Ref, ..) if !uses.iter().any(Use::is_whole) => {
                let target = self.deref(place)?;
                let need = self.need(&target, &Vec::from_iter(uses.into_iter().map(Use::of_target)), None)?;
                self.variant(THROUGH, 0, [need.held_of(target)])
            }
            (Outline::Record(record, count), ..) if is_taken_apart => {
                self.capture_fields(place, record, count, &uses, mover)?
            }
            // No pattern has to test it, so it is a struct.
            (Outline::Enum(adt @ Adt { variants: [only], .. }), ..) if is_taken_apart => {
                self.capture_fields(place, Record::Struct(adt), only.fields.len(), &uses, mover)?
            }
            (.., Some(closure)) if is_variable(place) => self.lend(closure, place)?,
            (_, Place::Fixed(_), _) | (.., None) => return Ok(Need::Reference),
            _ => Value::reference(place.clone()),
        };
        Ok(Need::Value(value))
    }

    fn capture_fields(
        &mut self,
        place: &Place,
        record: Record,
        count: usize,
        uses: &[Use],
        mover: Option<&'static Closure>,
    ) -> Flow<Value> {
        let names = if let Record::Struct(adt) = record { adt.variants[0].fields } else { &[] };
        let mut held = vec![Value::unit(); count + 1];
        for position in 0..count {
            let uses = Vec::from_iter(uses.iter().filter_map(|each| each.of_field(position, names, count)));
            if uses.is_empty() {
                continue;
            }
            let field = self.field(place, 0, position)?;
            match (self.need(&field, &uses, mover)?, place) {
                (Need::Value(value), _) => held[position] = value,
                (Need::Reference, Place::Parts(parts)) => match (&parts.fields[position], &parts.rest) {
                    (None, Some(rest)) => held[count] = Value::reference(rest.clone()),
                    _ => held[position] = Value::reference(field),
                },
                (Need::Reference, _) => held[count] = Value::reference(place.clone()),
            }
        }
        Ok(Value::Record(record, held.into()))
    }

    /// The place that a closure sees, given where it holds that. Also adds the loans that it has there.
    pub(super) fn captured(&mut self, held: &Place, loans: &mut Vec<Place>) -> Flow<Place> {
        Ok(match self.outline(held) {
            Outline::Record(_, 0) => unused(),
            Outline::Record(Record::Struct(adt), _) if adt == LOAN => {
                loans.push(held.clone());
                self.lent(held)?
            }
            Outline::Record(Record::Struct(adt), _) if adt == THROUGH => {
                let target = self.field(held, 0, 0).and_then(|target| self.captured(&target, loans))?;
                Place::Fixed(Value::reference(target))
            }
            Outline::Record(record, count) => {
                let part = |position| {
                    let part = self.field(held, 0, position)?;
                    let is_used = !matches!(self.outline(&part), Outline::Record(_, 0));
                    is_used.then(|| self.captured(&part, loans)).transpose()
                };
                let mut fields: Vec<_> = (0..count).map(part).gather()?;
                let rest = fields.pop().flatten();
                Place::Parts(Parts { record, fields, rest }.into())
            }
            _ => self.deref(held)?,
        })
    }

    pub(super) fn captured_field(&mut self, parts: &Parts, position: usize) -> Flow<Place> {
        match (&parts.fields[position], &parts.rest) {
            (Some(field), _) => Ok(field.clone()),
            (None, Some(rest)) => self.field(rest, 0, position),
            (None, None) => Ok(unused()),
        }
    }

    /// Checks what a closure holds, as it is stored in a variable that may outlive a turn of a loop.
    pub(super) fn check_kept(&mut self, held: &[Value], keeper: &Cell) -> Flow<()> {
        let Some(started) = self.loops.outermost_after(keeper.born) else { return Ok(()) };
        held.iter().try_for_each(|held| match held {
            Value::Record(Record::Struct(adt), _) if *adt == LOAN => {
                self.keep_loan(&Place::Fixed(held.clone()), started)
            }
            Value::Record(record, fields) if *record != Record::Struct(THROUGH) => self.check_kept(fields, keeper),
            // A reference keeps a copy of any other variable that is not `mut`. An array of numbers is never moved.
            Value::Ref(array)
                if matches!(self.outline(array), Outline::Array)
                    && let (first @ Place::Cell(element, _), _) = &self.run(array)?
                    && element.born >= started
                    && !matches!(self.outline(first), Outline::Other) =>
            {
                self.refuse_kept(element.name)
            }
            _ => Ok(()),
        })
    }
}

/// Stands for a place that a closure may name but does not read.
fn unused() -> Place {
    Place::Fixed(Value::unit())
}
