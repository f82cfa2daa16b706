//! Raw pointers. One is the slice or the value that it was made from, its *origin*, and an offset in bytes.
//!
//! Every access is checked against the origin, so what is undefined on the host is a fault here. The origin is only ever
//! accessed as its own elements, its *units*, since a variable has no layout and a driver may assume that a store
//! changes no value of another type. Other numbers are put together from the bits of those.

use std::rc::Rc;

use falx_ir::{self as ir, BinaryOp, CompareOp, Scalar};

use super::array::message;
use super::cell::{Cell, Shape};
use super::reinterpret::Layout;
use super::{Flow, Lowering, Place, Record, Static, Value};
use crate::types::{Adt, Kind, Pointee, Type, Variant};

const POINTER: &Adt = &Adt {
    name: "pointer",
    is_enum: false,
    variants: &[Variant { name: "pointer", fields: &["origin", "offset", "types"], discriminant: None }],
};

/// A reference that rustc has coerced to a pointer, at a place where its type is not asked for.
pub(super) const COERCED: &Adt = &Adt {
    name: "pointer",
    is_enum: false,
    variants: &[Variant { name: "pointer", fields: &["to"], discriminant: None }],
};

/// Each root has addresses of its own, `1 << ADDRESS_BITS` from the next one's.
const ADDRESS_BITS: u32 = 48;

const NO_ADDRESS: &str = "device code can compare a pointer, or take its address, only if it is into a buffer, a \
                          constant, or an array of numbers in a `let mut`; use an index";

/// What is known of a pointer now.
#[derive(Clone, PartialEq)]
pub(crate) struct Types {
    unit: Pointee,
    /// Whether the origin is one unit, and no slice.
    is_single: bool,
    pointee: Pointee,
}

pub(crate) struct Pointer {
    origin: Place,
    pub offset: ir::Value,
    types: Types,
}

impl Pointer {
    pub fn cast(self, pointee: Pointee) -> Self {
        Self { types: Types { pointee, ..self.types }, ..self }
    }
}

impl From<Pointer> for Value {
    fn from(Pointer { origin, offset, types }: Pointer) -> Self {
        let fields = [Self::reference(origin), offset.into(), Self::Static(Static::Pointer(Rc::new(types)))];
        Self::Record(Record::Struct(POINTER), fields.into())
    }
}

/// The pointer that a value is, unless it is a coerced reference.
fn as_pointer(value: &Value) -> Option<Pointer> {
    let Value::Record(_, fields) = value else { return None };
    let [Value::Ref(origin), Value::Scalar(offset), Value::Static(Static::Pointer(types))] = &fields[..] else {
        return None;
    };
    Some(Pointer { origin: (**origin).clone(), offset: *offset, types: (**types).clone() })
}

/// The elements of the array that a pointer is into, and where its origin starts, if that is in a variable.
fn in_variable(pointer: &Pointer) -> Option<(&Rc<Cell>, ir::Value)> {
    let Place::Run(first, _) = &pointer.origin else { return None };
    let Place::Cell(elements, start) = &**first else { return None };
    Some((elements, (*start)?))
}

pub(super) fn is_pointer(value: &Value) -> bool {
    matches!(value, Value::Record(Record::Struct(adt), _) if [POINTER, COERCED].contains(adt))
}

impl Lowering {
    /// A pointer to the start of a slice, or to one value.
    pub fn pointer_to(&mut self, mut origin: Place, pointee: Pointee, mut is_single: bool) -> Flow<Pointer> {
        if !is_single {
            let (first, len) = self.run(&origin)?;
            origin = Place::Run(first.into(), len);
        }
        let mut unit = pointee.clone();
        if let Some((number, count)) = pointee.as_array() {
            let (first, len) = if is_single { (origin, self.size(1)) } else { self.run(&origin)? };
            origin = Place::Run(self.run(&first)?.0.into(), self.b.binary_imm(BinaryOp::Mul, len, count));
            unit = number;
            is_single = false;
        }
        Ok(Pointer { origin, offset: self.size(0), types: Types { unit, is_single, pointee } })
    }

    /// The pointer that a value is, or refers to, given what its type points to.
    pub fn pointer(&mut self, value: &Value, pointee: Pointee) -> Flow<Pointer> {
        match self.behind(value)? {
            Value::Record(Record::Struct(adt), to) if adt == COERCED => {
                let origin = self.deref(&Place::Fixed(to[0].clone()))?;
                self.pointer_to(origin, pointee, true)
            }
            other => as_pointer(&other).map_or_else(|| self.unexpected("a pointer"), Ok),
        }
    }

    /// What `*pointer` names.
    pub(super) fn pointed_to(&mut self, value: &Value, mutable: bool) -> Flow<Place> {
        let Some(pointer) = as_pointer(value) else {
            return self.field(&Place::Fixed(value.clone()), 0, 0).and_then(|reference| self.deref(&reference));
        };
        if let Some(place) = self.in_place(&pointer)? {
            return Ok(place);
        }
        if mutable {
            return self
                .error("device code cannot assign through a pointer that is cast to another type; call `write`");
        }
        // Borrowing a bare temporary as `mut` would copy it once more, and a write to that would be lost, not refused.
        let copy = Place::Fixed(self.read(&pointer, true)?);
        Ok(Place::Either(self.b.constant(0u32), [copy].into()))
    }

    /// Refuses a reference into a copy that [`Self::pointed_to`] has made. A pointer from it would miss later writes.
    pub(super) fn refuse_copy(&self, reference: &Value) -> Flow<()> {
        match reference {
            Value::Ref(place) if matches!(&**place, Place::Either(_, places) if places.len() == 1) => self
                .error("device code cannot point into what a pointer is cast to; use that pointer's `cast` and `add`"),
            _ => Ok(()),
        }
    }

    /// The `len` elements at a pointer, as a slice.
    pub fn slice_at(&mut self, pointer: &Pointer, len: ir::Value) -> Flow<Place> {
        let Types { unit, is_single, pointee } = &pointer.types;
        let element = pointee.as_array();
        if *is_single || element.as_ref().map_or(pointee, |(number, _)| number) != unit {
            return self.error(
                "device code can make a slice only from a pointer into one of that type; for a cast, use \
                 `bytemuck::cast_slice`",
            );
        }
        let most = u64::MAX / pointee.size.max(1);
        let is_small = self.b.compare_imm(CompareOp::Le, len, most);
        self.check(is_small, message("a slice of {} elements is too long", &[len]))?;
        let bytes = self.b.binary_imm(BinaryOp::Mul, len, pointee.size);
        let first = self.first_unit(pointer, bytes, true).and_then(|index| self.unit(pointer, index, 0))?;
        let first = match element {
            Some((_, count)) => Place::Run(first.into(), self.size(count)),
            None => first,
        };
        Ok(Place::Run(first.into(), len))
    }

    /// `is_aligned` says whether the host needs the pointer to be.
    pub fn read(&mut self, pointer: &Pointer, is_aligned: bool) -> Flow<Value> {
        if let Some(place) = self.for_access(pointer, is_aligned)? {
            return self.load(&place);
        }
        let (ty, unit, is_by_units) = self.reinterpretation(pointer, is_aligned)?;
        let size = self.size(ty.size);
        let index = self.first_unit(pointer, size, is_by_units)?;
        let mut layout = Layout::new();
        for at in (0..ty.size).step_by(if is_by_units { unit.size() as usize } else { 1 }) {
            let part = if is_by_units {
                let place = self.unit(pointer, index, at / u64::from(unit.size()))?;
                self.scalar(&Value::reference(place))?
            } else {
                let (_, bits, shift) = self.around_byte(pointer, at)?;
                let shifted = self.b.binary(BinaryOp::Shr, bits, shift);
                self.b.cast(Scalar::U8, shifted)
            };
            layout.insert(at, part);
        }
        self.value_at(&ty, 0, &layout)
    }

    pub fn write(&mut self, pointer: &Pointer, value: &Value, is_aligned: bool) -> Flow<()> {
        if let Some(place) = self.for_access(pointer, is_aligned)? {
            return self.store(&place, value);
        }
        let (ty, unit, is_by_units) = self.reinterpretation(pointer, is_aligned)?;
        let size = self.size(ty.size);
        let index = self.first_unit(pointer, size, is_by_units)?;
        let mut layout = Layout::new();
        self.take_scalars(&ty, &Place::Fixed(value.clone()), 0, &mut layout)?;
        for at in (0..ty.size).step_by(if is_by_units { unit.size() as usize } else { 1 }) {
            if is_by_units {
                let place = self.unit(pointer, index, at / u64::from(unit.size()))?;
                let part = self.scalar_at(unit, at, &layout);
                self.store(&place, &part.into())?;
            } else {
                let byte = self.scalar_at(Scalar::U8, at, &layout);
                self.write_byte(pointer, at, unit, byte)?;
            }
        }
        Ok(())
    }

    fn write_byte(&mut self, pointer: &Pointer, at: u64, unit: Scalar, byte: ir::Value) -> Flow<()> {
        let (place, bits, shift) = self.around_byte(pointer, at)?;
        // Another item may be writing the rest of the element.
        if !matches!(place, Place::Cell(..)) {
            return self.error("device code can write part of a number only in a variable; write whole elements");
        }
        let old = self.b.binary(BinaryOp::Shr, bits, shift);
        let new = self.b.cast(unit.unsigned(), byte);
        let changed = self.b.binary(BinaryOp::Xor, old, new);
        let changed = self.b.binary_imm(BinaryOp::And, changed, 0xff);
        let changed = self.b.binary(BinaryOp::Shl, changed, shift);
        let bits = self.b.binary(BinaryOp::Xor, bits, changed);
        let value = self.b.bitcast(unit, bits);
        self.store(&place, &value.into())
    }

    /// The unit that holds the byte `at` past a pointer, its bits, and how many of those are below that byte.
    fn around_byte(&mut self, pointer: &Pointer, at: u64) -> Flow<(Place, ir::Value, ir::Value)> {
        let size = pointer.types.unit.size;
        let offset = self.b.binary_imm(BinaryOp::Add, pointer.offset, at);
        let index = self.b.binary_imm(BinaryOp::Div, offset, size);
        let place = self.unit(pointer, index, 0)?;
        let whole = self.scalar(&Value::reference(place.clone()))?;
        let word = self.b.ty(whole).unsigned();
        let within = self.b.binary_imm(BinaryOp::Rem, offset, size);
        let shift = self.b.binary_imm(BinaryOp::Mul, within, 8);
        Ok((place, self.b.bitcast(word, whole), self.b.cast(word, shift)))
    }

    /// As [`Self::in_place`], unless the pointer may be between two units.
    fn for_access(&mut self, pointer: &Pointer, is_aligned: bool) -> Flow<Option<Place>> {
        let is_scalar = pointer.types.unit.numbers.as_ref().is_some_and(|ty| matches!(*ty.kind, Kind::Scalar(_)));
        if is_aligned || !is_scalar { self.in_place(pointer) } else { Ok(None) }
    }

    /// The place at an aligned pointer, if that is a unit or an array of them.
    fn in_place(&mut self, pointer: &Pointer) -> Flow<Option<Place>> {
        let Types { unit, is_single, pointee } = &pointer.types;
        let count = pointee.as_array().filter(|(number, _)| number == unit && !is_single).map(|(_, count)| count);
        if pointee != unit && count.is_none() {
            return Ok(None);
        }
        let size = self.size(pointee.size);
        let first = self.first_unit(pointer, size, true).and_then(|index| self.unit(pointer, index, 0))?;
        Ok(Some(match count {
            Some(count) => Place::Run(first.into(), self.size(count)),
            None => first,
        }))
    }

    /// The type that is accessed, that of the units, and whether it takes up whole ones.
    fn reinterpretation(&self, pointer: &Pointer, is_aligned: bool) -> Flow<(Type, Scalar, bool)> {
        let Types { unit, pointee, .. } = &pointer.types;
        match (&pointee.numbers, unit.numbers.as_ref().map(|unit| &*unit.kind)) {
            (Some(ty), Some(&Kind::Scalar(scalar))) => {
                Ok((ty.clone(), scalar, unit.size == 1 || is_aligned && ty.align >= unit.size))
            }
            _ => self.error(
                "device code can cast a pointer only between numbers and arrays of numbers; for a struct, use \
                 `bytemuck::cast_ref` or `pod_read_unaligned`",
            ),
        }
    }

    /// Checks that the origin has so many `bytes` at a pointer, and gives the index of the first unit.
    fn first_unit(&mut self, pointer: &Pointer, bytes: ir::Value, starts_one: bool) -> Flow<ir::Value> {
        let &Pointer { ref origin, offset, types: Types { ref unit, is_single, .. } } = pointer;
        if unit.size == 0 {
            return self.error("device code cannot use a pointer to what has no size; use a reference");
        }
        let len = if is_single { self.size(1) } else { self.len(origin)? };
        let total = self.b.binary_imm(BinaryOp::Mul, len, unit.size);
        let room = self.b.sub(total, offset);
        let starts_inside = self.b.le(offset, total);
        let ends_inside = self.b.le(bytes, room);
        let is_inside = self.b.and(starts_inside, ends_inside);
        let signed = self.b.cast(Scalar::I64, offset);
        let outside = "a pointer is out of bounds: it reaches {} bytes at offset {}, of an origin of {}";
        self.check(is_inside, message(outside, &[bytes, signed, total]))?;
        if starts_one {
            let within = self.b.binary_imm(BinaryOp::Rem, offset, unit.size);
            let is_aligned = self.b.compare_imm(CompareOp::Eq, within, 0);
            self.check(is_aligned, message("a pointer at offset {} is not at the start of an element", &[offset]))?;
        }
        Ok(self.b.binary_imm(BinaryOp::Div, offset, unit.size))
    }

    /// The unit that is `after` the one at `index`, with no check.
    fn unit(&mut self, pointer: &Pointer, index: ir::Value, after: u64) -> Flow<Place> {
        if pointer.types.is_single {
            return Ok(pointer.origin.clone());
        }
        let index = self.b.binary_imm(BinaryOp::Add, index, after);
        self.element(&pointer.origin, index)
    }

    /// `pointer as usize`.
    pub(super) fn address(&mut self, value: &Value) -> Flow<ir::Value> {
        let Some(pointer) = as_pointer(value) else { return self.error(NO_ADDRESS) };
        self.address_of(&pointer)
    }

    /// How many bytes one pointer is past another, as an `i64`.
    pub fn distance(&mut self, to: &Pointer, from: &Pointer) -> Flow<ir::Value> {
        let (to, from) = match (in_variable(to), in_variable(from)) {
            (Some((a, to_start)), Some((b, from_start))) if Rc::ptr_eq(a, b) => {
                let units = self.b.sub(to_start, from_start);
                let bytes = self.b.binary_imm(BinaryOp::Mul, units, to.types.unit.size);
                (self.b.add(bytes, to.offset), from.offset)
            }
            _ => (self.address_of(to)?, self.address_of(from)?),
        };
        let distance = self.b.sub(to, from);
        Ok(self.b.cast(Scalar::I64, distance))
    }

    fn address_of(&mut self, pointer: &Pointer) -> Flow<ir::Value> {
        let first = if pointer.types.is_single { pointer.origin.clone() } else { self.run(&pointer.origin)?.0 };
        let start = self.address_of_unit(&first)?;
        Ok(self.b.add(start, pointer.offset))
    }

    fn address_of_unit(&mut self, place: &Place) -> Flow<ir::Value> {
        let (root, index, stride) = match place {
            Place::Memory { root, ty, index } => (*root, *index, ty.align),
            // One with no name may be one of several copies of a value that nothing changes.
            Place::Cell(cell, Some(index))
                if let (false, Shape::Root(root, ty)) = (cell.name.is_empty(), self.shape(cell)) =>
            {
                (root, *index, ty.size().into())
            }
            Place::Either(tag, places) => {
                let each = &mut |cx: &mut Self, each: usize| cx.address_of_unit(&places[each]).map(Value::Scalar);
                return self.switch(*tag, 0..places.len(), each).and_then(|address| self.scalar(&address));
            }
            _ => return self.error(NO_ADDRESS),
        };
        let within = self.b.binary_imm(BinaryOp::Mul, index, stride);
        Ok(self.b.binary_imm(BinaryOp::Add, within, (root.index() as u64 + 1) << ADDRESS_BITS))
    }
}
