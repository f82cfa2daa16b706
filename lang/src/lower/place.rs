//! Places: what a reference points to, and what an assignment writes.

use std::rc::Rc;

use falx_ir::{self as ir, BinaryOp, Root, Scalar};

use super::capture::Parts;
use super::cell::{Cell, Shape};
use super::text::as_text;
use super::{Flow, Gather, Lowering, Record, Stop, Value};
use crate::types::{Adt, Kind, Type};

#[derive(Clone)]
pub(crate) enum Place {
    /// A variable that is never assigned to, or a temporary.
    Fixed(Value),
    /// Memory in Rust's own layout. The index counts in units of the type's alignment.
    Memory { root: Root, ty: Type, index: ir::Value },
    /// A mutable variable or a part of one; within arrays, with which copy of that part it is.
    Cell(Rc<Cell>, Option<ir::Value>),
    /// The place whose position is a `u32` known only at run time.
    Either(ir::Value, Rc<[Place]>),
    /// A slice: its first element, and its length.
    Run(Rc<Place>, ir::Value),
    /// In a closure, a struct or a tuple of which it has captured only some fields.
    Parts(Rc<Parts>),
    /// A field of a variant that the value cannot be.
    Nowhere,
}

/// What kind of value a place holds.
pub(super) enum Outline {
    Record(Record, usize),
    Enum(&'static Adt),
    Array,
    Ref,
    Other,
    /// It holds nothing, so code that reads it is unreachable.
    Nothing,
}

impl Lowering {
    pub(super) fn outline(&self, place: &Place) -> Outline {
        match place {
            Place::Fixed(value) if as_text(value).is_some() => Outline::Other,
            Place::Fixed(Value::Record(record, fields)) => Outline::Record(record.clone(), fields.len()),
            Place::Fixed(Value::Enum(adt, ..)) => Outline::Enum(adt),
            Place::Fixed(Value::Array(_) | Value::Repeat(..) | Value::Stored(..)) | Place::Run(..) => Outline::Array,
            Place::Fixed(Value::Ref(_)) => Outline::Ref,
            Place::Fixed(Value::Scalar(_) | Value::Static(_)) => Outline::Other,
            Place::Memory { ty, .. } => match &*ty.kind {
                Kind::Record(adt, fields) => Outline::Record(adt.map_or(Record::Tuple, Record::Struct), fields.len()),
                Kind::Array(..) => Outline::Array,
                Kind::Enum(adt, _) => Outline::Enum(adt),
                _ => Outline::Other,
            },
            Place::Cell(cell, _) => match self.shape(cell) {
                Shape::Record(record, fields) => Outline::Record(record, fields.len()),
                Shape::Enum { adt, .. } => Outline::Enum(adt),
                Shape::Array(..) => Outline::Array,
                Shape::Ref(_) => Outline::Ref,
                Shape::Var(_) | Shape::Root(..) | Shape::Text(..) | Shape::Static(_) => Outline::Other,
                Shape::Empty => Outline::Nothing,
            },
            Place::Either(_, places) => {
                let mut outlines = places.iter().map(|place| self.outline(place));
                outlines.find(|outline| !matches!(outline, Outline::Nothing)).unwrap_or(Outline::Nothing)
            }
            Place::Parts(parts) => Outline::Record(parts.record.clone(), parts.fields.len()),
            Place::Nowhere => Outline::Nothing,
        }
    }

    /// How many references lead from a place to something that is not one.
    pub(super) fn depth(&self, place: &Place) -> usize {
        match place {
            Place::Fixed(Value::Ref(inner)) => 1 + self.depth(inner),
            Place::Cell(cell, _) => self.cell_depth(cell),
            Place::Either(_, places) => places.iter().map(|place| self.depth(place)).max().unwrap_or(0),
            _ => 0,
        }
    }

    /// The place that the reference in `place` points to.
    pub fn deref(&mut self, place: &Place) -> Flow<Place> {
        match self.load(place)? {
            Value::Ref(referent) => Ok((*referent).clone()),
            known @ Value::Static(_) => Ok(Place::Fixed(known)),
            text if as_text(&text).is_some() => Ok(Place::Fixed(text)),
            _ => self.unexpected("a reference"),
        }
    }

    /// Follows references until there are none.
    pub(super) fn peel(&mut self, mut place: Place) -> Flow<Place> {
        while matches!(self.outline(&place), Outline::Ref) {
            place = self.deref(&place)?;
        }
        Ok(place)
    }

    /// A reference to a place. A temporary that is to be changed first moves into a variable.
    pub(super) fn borrow(&mut self, place: Place, mutable: bool) -> Flow<Value> {
        match place {
            Place::Fixed(value) if mutable => self.spill("", &value).map(Value::reference),
            _ => Ok(Value::reference(place)),
        }
    }

    /// Applies `project` to each place that a place may be.
    pub(super) fn each_of(
        &mut self,
        tag: ir::Value,
        places: &[Place],
        mut project: impl FnMut(&mut Self, &Place) -> Flow<Place>,
    ) -> Flow<Place> {
        Ok(Place::Either(tag, places.iter().map(|place| project(self, place)).gather()?))
    }

    /// A field of a struct, a tuple or a closure, or of the given variant of an enum.
    pub fn field(&mut self, place: &Place, variant: usize, position: usize) -> Flow<Place> {
        Ok(match place {
            Place::Fixed(Value::Record(_, fields)) => Place::Fixed(fields[position].clone()),
            Place::Fixed(Value::Enum(_, _, variants)) => {
                variants.get(&variant).map_or(Place::Nowhere, |fields| Place::Fixed(fields[position].clone()))
            }
            Place::Memory { root, ty, index } if let Kind::Record(_, fields) = &*ty.kind => {
                let (offset, field) = &fields[position];
                let start = self.b.binary_imm(BinaryOp::Mul, *index, ty.align / field.align);
                let index = self.b.binary_imm(BinaryOp::Add, start, offset / field.align);
                Place::Memory { root: *root, ty: field.clone(), index }
            }
            Place::Cell(cell, copy) => match self.shape(cell) {
                Shape::Record(_, fields) => Place::Cell(fields[position].clone(), *copy),
                Shape::Enum { ref variants, .. } if let Some(fields) = variants.borrow().get(&variant) => {
                    Place::Cell(fields[position].clone(), *copy)
                }
                _ => Place::Nowhere,
            },
            Place::Either(tag, places) => self.each_of(*tag, places, |cx, each| cx.field(each, variant, position))?,
            Place::Parts(parts) => self.captured_field(parts, position)?,
            Place::Nowhere => Place::Nowhere,
            _ => return self.unexpected("a struct or a tuple"),
        })
    }

    /// The field called `name`, of the struct or tuple that is in a place or behind references there.
    pub(super) fn named_field(&mut self, place: Place, name: &str) -> Flow<Place> {
        let place = self.peel(place)?;
        self.field_position(&place, name).and_then(|position| self.field(&place, 0, position))
    }

    fn field_position(&self, record: &Place, name: &str) -> Flow<usize> {
        let position = match self.outline(record) {
            Outline::Record(Record::Struct(adt), _) => adt.variants[0].fields.iter().position(|field| *field == name),
            Outline::Record(Record::Tuple, len) => name.parse().ok().filter(|&position| position < len),
            Outline::Nothing => return Err(Stop::Diverged),
            _ => None,
        };
        position.map_or_else(|| self.unexpected(&format!("a value with the field `{name}`")), Ok)
    }

    /// Whether the enum in a place is the variant at `position`.
    pub(super) fn is_variant(&mut self, place: &Place, position: usize) -> Flow<ir::Value> {
        let (tag, is_possible, possibilities) = match place {
            Place::Fixed(Value::Enum(_, tag, variants)) => (*tag, variants.contains_key(&position), variants.len()),
            Place::Cell(cell, copy) if let Shape::Enum { tag, variants, .. } = self.shape(cell) => {
                let variants = variants.borrow();
                (self.load_scalar(&tag, *copy)?, variants.contains_key(&position), variants.len())
            }
            Place::Memory { .. } => {
                return self.load(place).and_then(|it| self.is_variant(&Place::Fixed(it), position));
            }
            Place::Either(tag, places) => {
                let test = &mut |cx: &mut Self, each: usize| cx.is_variant(&places[each], position).map(Value::Scalar);
                let holds = self.switch(*tag, 0..places.len(), test)?;
                return self.scalar(&holds);
            }
            _ => return Err(Stop::Diverged),
        };
        Ok(match (is_possible, possibilities) {
            (true, 2..) => self.b.compare_imm(ir::CompareOp::Eq, tag, position as u64),
            (only, _) => self.b.constant(only),
        })
    }

    pub fn load(&mut self, place: &Place) -> Flow<Value> {
        match place {
            Place::Fixed(value) => Ok(value.clone()),
            Place::Memory { root, ty, index } => match &*ty.kind {
                Kind::Scalar(scalar) | Kind::Atomic(scalar) => {
                    Ok(self.load_from(*scalar, ir::Place { root: *root, index: *index }).into())
                }
                Kind::Record(adt, fields) => Ok(Value::Record(
                    adt.map_or(Record::Tuple, Record::Struct),
                    self.load_fields(place, 0, fields.len())?,
                )),
                _ if let Some((adt, held)) = ty.fieldless() => {
                    Ok(self.load_fieldless(adt, held, ir::Place { root: *root, index: *index }))
                }
                _ => self.load_array(place),
            },
            Place::Cell(cell, copy) => self.load_cell(cell, *copy),
            Place::Either(tag, places) => self.switch(*tag, 0..places.len(), &mut |cx, each| cx.load(&places[each])),
            Place::Run(..) => self.load_array(place),
            Place::Parts(parts) => {
                Ok(Value::Record(parts.record.clone(), self.load_fields(place, 0, parts.fields.len())?))
            }
            Place::Nowhere => Err(Stop::Diverged),
        }
    }

    pub(super) fn load_fields(&mut self, place: &Place, variant: usize, count: usize) -> Flow<Rc<[Value]>> {
        let load = |position| self.field(place, variant, position).and_then(|field| self.load(&field));
        (0..count).map(load).gather()
    }

    pub fn store(&mut self, place: &Place, value: &Value) -> Flow<()> {
        match (place, value) {
            (Place::Cell(cell, copy), _) => self.store_cell(cell, *copy, value),
            (Place::Memory { root, .. }, _) if self.b.kernel()[*root].space.is_read_only() => {
                self.error("this writes through a pointer to what is only read; make the pointer from a `&mut`")
            }
            (Place::Memory { root, ty, index }, Value::Scalar(scalar)) if matches!(*ty.kind, Kind::Scalar(held) | Kind::Atomic(held) if held == self.b.ty(*scalar)) =>
            {
                self.store_to(ir::Place { root: *root, index: *index }, *scalar);
                Ok(())
            }
            (Place::Memory { root, ty, index }, Value::Enum(_, tag, _)) if let Some((adt, held)) = ty.fieldless() => {
                self.store_fieldless(adt, held, ir::Place { root: *root, index: *index }, *tag);
                Ok(())
            }
            (Place::Memory { .. }, Value::Record(_, fields)) => self.store_fields(place, 0, fields),
            (Place::Memory { .. } | Place::Run(..), _) => self.store_array(place, value),
            (Place::Either(tag, places), _) => {
                let store = &mut |cx: &mut Self, each: usize| cx.store(&places[each], value).map(|()| Value::unit());
                self.switch(*tag, 0..places.len(), store).map(drop)
            }
            (Place::Nowhere, _) => Err(Stop::Diverged),
            (Place::Fixed(_) | Place::Parts(_), _) => self.unexpected("a `mut` variable"),
        }
    }

    pub(super) fn store_fields(&mut self, place: &Place, variant: usize, fields: &[Value]) -> Flow<()> {
        fields.iter().enumerate().try_for_each(|(position, value)| {
            let field = self.field(place, variant, position)?;
            self.store(&field, value)
        })
    }

    pub(super) fn load_from(&mut self, ty: Scalar, place: ir::Place) -> ir::Value {
        let held = self.b.load(ty.in_memory(), place);
        self.b.cast(ty, held)
    }

    pub(super) fn store_to(&mut self, place: ir::Place, value: ir::Value) {
        let held = self.b.cast(self.b.ty(value).in_memory(), value);
        self.b.store(place, held);
    }

    /// Runs `access` on the address of the scalar in global or local memory that a value refers to.
    pub fn access(
        &mut self,
        reference: &Value,
        mut access: impl FnMut(&mut Self, ir::Place) -> Flow<Value>,
    ) -> Flow<Value> {
        let place = self.referent(reference)?;
        self.access_place(&place, &mut access)
    }

    fn access_place(
        &mut self,
        place: &Place,
        access: &mut dyn FnMut(&mut Self, ir::Place) -> Flow<Value>,
    ) -> Flow<Value> {
        match place {
            Place::Memory { root, index, .. } => access(self, ir::Place { root: *root, index: *index }),
            Place::Either(tag, places) => {
                self.switch(*tag, 0..places.len(), &mut |cx, each| cx.access_place(&places[each], access))
            }
            Place::Nowhere => Err(Stop::Diverged),
            _ => self.error("an atomic has to be in a buffer or in local memory"),
        }
    }
}
