//! Arrays and slices: their elements, their parts, and the checks on both.

use std::rc::Rc;

use falx_ir::{self as ir, BinaryOp, Message, Op, Scalar, Space, Unroll};

use super::cell::Shape;
use super::place::Outline;
use super::{Flow, Gather, Lowering, Name, Place, Record, Stop, Value};
use crate::library::SHAPED;
use crate::types::{Kind, RANGE_INCLUSIVE, RANGE_TO_INCLUSIVE, Type};

/// An array value of at most this length is indexed by choosing among its elements, and so stays out of memory.
const MOST_CHOSEN: usize = 4;

/// An array of at most this length is copied element by element, and a longer one by a loop.
const MOST_UNROLLED: u64 = 16;

pub(super) fn message(template: &str, operands: &[ir::Value]) -> Message {
    Message::new(template, operands.to_vec()).expect("the template has a placeholder for each operand")
}

impl Lowering {
    /// The length of the array or slice in a place.
    pub fn len(&mut self, place: &Place) -> Flow<ir::Value> {
        match place {
            Place::Fixed(Value::Array(elements)) => Ok(self.size(elements.len() as u64)),
            Place::Fixed(Value::Repeat(_, len)) => Ok(self.size(*len)),
            _ => Ok(self.run(place)?.1),
        }
    }

    /// The first element and the length of the array or slice in a place.
    pub fn run(&mut self, place: &Place) -> Flow<(Place, ir::Value)> {
        let (first, len) = match place {
            Place::Run(first, len) => return Ok(((**first).clone(), *len)),
            Place::Fixed(Value::Stored(first, len)) => ((**first).clone(), *len),
            Place::Fixed(array @ (Value::Array(_) | Value::Repeat(..))) => {
                let stored = self.in_memory("", array)?;
                return self.run(&stored);
            }
            Place::Memory { root, ty, index } if let Kind::Array(element, len) = &*ty.kind => {
                let index = self.b.binary_imm(BinaryOp::Mul, *index, ty.align / element.align);
                (Place::Memory { root: *root, ty: element.clone(), index }, *len)
            }
            Place::Cell(cell, copy) if let Shape::Array(element, len) = self.shape(cell) => {
                let copy = copy.unwrap_or_else(|| self.size(0));
                (Place::Cell(element, Some(self.b.binary_imm(BinaryOp::Mul, copy, len))), len)
            }
            Place::Either(tag, places) => {
                let mut len = None;
                let first = self.each_of(*tag, places, |cx, each| match cx.outline(each) {
                    Outline::Nothing => Ok(Place::Nowhere),
                    _ => cx.run(each).map(|(first, its_len)| (first, len = Some(its_len)).0),
                })?;
                return Ok((first, len.ok_or(Stop::Diverged)?));
            }
            _ if matches!(self.outline(place), Outline::Nothing) => return Err(Stop::Diverged),
            _ => return self.unexpected("an array or a slice"),
        };
        Ok((first, self.size(len)))
    }

    /// The element that is `count` after this one.
    pub fn advance(&mut self, element: &Place, count: ir::Value) -> Flow<Place> {
        match element {
            Place::Memory { root, ty, index } => {
                let distance = self.b.binary_imm(BinaryOp::Mul, count, ty.size / ty.align);
                Ok(Place::Memory { root: *root, ty: ty.clone(), index: self.b.add(*index, distance) })
            }
            Place::Cell(cell, Some(copy)) => Ok(Place::Cell(cell.clone(), Some(self.b.add(*copy, count)))),
            Place::Run(first, len) => {
                let distance = self.b.mul(count, *len);
                Ok(Place::Run(self.advance(first, distance)?.into(), *len))
            }
            Place::Either(tag, places) => self.each_of(*tag, places, |cx, each| cx.advance(each, count)),
            Place::Nowhere => Ok(Place::Nowhere),
            _ => self.unexpected("an element of an array"),
        }
    }

    /// An element, with no check.
    pub fn element(&mut self, array: &Place, index: ir::Value) -> Flow<Place> {
        match array {
            Place::Fixed(Value::Repeat(value, _)) => Ok(Place::Fixed((**value).clone())),
            Place::Fixed(Value::Array(elements)) if let Some(known) = self.known(index) => {
                Ok(elements.get(known as usize).cloned().map_or(Place::Nowhere, Place::Fixed))
            }
            Place::Fixed(Value::Array(elements)) if elements.len() <= MOST_CHOSEN => {
                self.switch(index, 0..elements.len(), &mut |_, each| Ok(elements[each].clone())).map(Place::Fixed)
            }
            _ => {
                let (first, _) = self.run(array)?;
                self.advance(&first, index)
            }
        }
    }

    /// `len` elements from `start` on, with no check.
    pub fn part(&mut self, array: &Place, start: ir::Value, len: ir::Value) -> Flow<Place> {
        let (first, _) = self.run(array)?;
        Ok(Place::Run(self.advance(&first, start)?.into(), len))
    }

    /// What `array[index]` names, after Rust's checks.
    pub fn index(&mut self, array: Place, index: &Value) -> Flow<Place> {
        let array = self.peel(array)?;
        match (self.outline(&array), index) {
            (Outline::Record(Record::Struct(adt), _), _) if adt == SHAPED => self.index_shaped(&array, index),
            (_, Value::Scalar(index)) => {
                let len = self.len(&array)?;
                let in_bounds = self.b.lt(*index, len);
                self.check(in_bounds, Message::out_of_bounds(len, *index))?;
                self.element(&array, *index)
            }
            _ => self.index_range(&array, index),
        }
    }

    /// The start and the end of a range, where it has them, and whether the end is included.
    pub fn bounds(&mut self, range: &Value) -> Flow<(Option<ir::Value>, Option<ir::Value>, bool)> {
        let Value::Record(Record::Struct(adt), fields) = range else { return self.unexpected("a range") };
        let mut bound = |name| {
            let position = adt.variants[0].fields.iter().position(|field| *field == name);
            position.map(|position| self.scalar(&fields[position])).transpose()
        };
        let mut start = bound("start")?;
        let end = bound("end")?;
        let exhausted = bound("exhausted")?;
        // An inclusive range that has given its last item starts after it.
        if let (Some(end), Some(exhausted)) = (end, exhausted.filter(|&exhausted| self.known(exhausted) != Some(0))) {
            let past = self.b.binary_imm(BinaryOp::Add, end, 1);
            start = start.map(|start| self.b.select(exhausted, past, start));
        }
        Ok((start, end, [RANGE_INCLUSIVE, RANGE_TO_INCLUSIVE].contains(adt)))
    }

    fn index_range(&mut self, array: &Place, range: &Value) -> Flow<Place> {
        let (start, end, closed) = self.bounds(range)?;
        let len = self.len(array)?;
        if let Some(start) = start {
            let holds = self.b.le(start, len);
            self.check(holds, message("range start index {} out of range for slice of length {}", &[start, len]))?;
        }
        if let Some(end) = end {
            let holds = if closed { self.b.lt(end, len) } else { self.b.le(end, len) };
            self.check(holds, message("range end index {} out of range for slice of length {}", &[end, len]))?;
        }
        let past = end.map_or(len, |end| self.b.binary_imm(BinaryOp::Add, end, closed));
        if let (Some(start), Some(_)) = (start, end) {
            let holds = self.b.le(start, past);
            self.check(holds, message("slice index starts at {} but ends at {}", &[start, past]))?;
        }
        let start = start.unwrap_or_else(|| self.size(0));
        let len = self.b.sub(past, start);
        self.part(array, start, len)
    }

    /// What an immutable variable is to hold. A long array goes into memory once, not each time it is indexed.
    pub(super) fn settle(&mut self, name: Name, value: Value) -> Flow<Place> {
        match &value {
            _ if self.has_interior(&value) => self.spill(name, &value),
            Value::Array(elements) if elements.len() > MOST_CHOSEN => {
                let stored = self.in_memory(name, &value)?;
                let (first, _) = self.run(&stored)?;
                Ok(Place::Fixed(Value::Stored(first.into(), elements.len() as u64)))
            }
            _ => Ok(Place::Fixed(value)),
        }
    }

    /// Puts an array in a constant table if it can, and otherwise in a variable.
    fn in_memory(&mut self, name: Name, array: &Value) -> Flow<Place> {
        let Value::Array(elements) = array else { return self.spill(name, array) };
        let constant = |element: &Value| match element {
            Value::Scalar(scalar) => self.b.as_const(*scalar),
            _ => None,
        };
        match elements.iter().map(constant).collect::<Option<Vec<_>>>().as_deref() {
            Some(constants @ [first, ..]) => {
                let size = first.ty().size() as usize;
                let bytes = constants.iter().flat_map(|each| each.bits().to_le_bytes().into_iter().take(size));
                let first = self.table(name, &Type::scalar(first.ty()), &bytes.collect::<Vec<_>>());
                Ok(Place::Run(first.into(), self.size(constants.len() as u64)))
            }
            _ => self.spill(name, array),
        }
    }

    /// The first element of a constant table.
    pub(super) fn table(&mut self, name: Name, element: &Type, bytes: &[u8]) -> Place {
        Place::Memory { root: self.b.table(name, bytes), ty: element.clone(), index: self.size(0) }
    }

    pub(super) fn load_array(&mut self, array: &Place) -> Flow<Value> {
        let (first, len) = self.run(array)?;
        let Some(len) = self.known(len).map(|len| len as u64) else { return self.unexpected("an array") };
        if len <= MOST_UNROLLED {
            let load = |position| {
                let position = self.size(position);
                self.advance(&first, position).and_then(|element| self.load(&element))
            };
            return Ok(Value::Array((0..len).map(load).gather()?));
        }
        let stored = Value::Stored(Rc::new(first.clone()), len);
        if matches!(first, Place::Memory { root, .. } if matches!(self.b.kernel()[root].space, Space::Constant(_))) {
            return Ok(stored);
        }
        let copy = self.array_cell("", len);
        self.store_array(&copy, &stored)?;
        Ok(Value::Stored(self.run(&copy)?.0.into(), len))
    }

    pub(super) fn store_array(&mut self, array: &Place, value: &Value) -> Flow<()> {
        let (len, listed) = match value {
            Value::Array(elements) => (elements.len() as u64, true),
            Value::Repeat(_, len) | Value::Stored(_, len) => (*len, false),
            _ => return self.unexpected("a value of the type of the place that it is assigned to"),
        };
        let (first, _) = self.run(array)?;
        let source = Place::Fixed(value.clone());
        let copy = |cx: &mut Self, position| {
            let from = cx.element(&source, position)?;
            let to = cx.advance(&first, position)?;
            let element = cx.load(&from)?;
            cx.store(&to, &element)
        };
        if listed || len <= MOST_UNROLLED {
            return (0..len).try_for_each(|position| {
                let position = self.size(position);
                copy(self, position)
            });
        }
        let counter = self.b.var("", Scalar::U64);
        let label = self.b.label();
        let zero = self.size(0);
        self.b.set(counter, zero);
        let (body, _) = self.apart(|cx| {
            let position = cx.b.get(counter);
            let more = cx.b.compare_imm(ir::CompareOp::Lt, position, len);
            let done = cx.b.not(more);
            cx.b.break_if(done, label);
            copy(cx, position)?;
            let next = cx.b.binary_imm(BinaryOp::Add, position, 1);
            cx.b.set(counter, next);
            Ok(())
        })?;
        self.b.push(Op::Loop(label, body, Unroll::Auto));
        Ok(())
    }
}
