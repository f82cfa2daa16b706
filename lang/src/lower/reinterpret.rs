//! Reads the bytes of one type as another.
//!
//! A variable has no layout, so a value is taken apart into scalars, and the other is put together from their bits.

use std::collections::BTreeMap;

use falx_ir::{self as ir, BinaryOp, Scalar};

use super::{Flow, Gather, Lowering, Place, Record, Value};
use crate::types::{Kind, Type};

/// The scalars of a value, by their offsets in bytes.
pub(super) type Layout = BTreeMap<u64, ir::Value>;

/// The one kind of scalar that a type is made of, if it has only one.
fn sole_scalar(ty: &Type) -> Option<Scalar> {
    match &*ty.kind {
        Kind::Scalar(scalar) => Some(*scalar),
        Kind::Array(element, _) => sole_scalar(element),
        Kind::Record(_, fields) => {
            fields.iter().map(|(_, field)| sole_scalar(field)).reduce(|a, b| a.filter(|_| a == b))?
        }
        _ => None,
    }
}

impl Lowering {
    /// `value` as a `to`, which has the size of a `from`.
    pub fn transmute(&mut self, from: &Type, to: &Type, value: &Value) -> Flow<Value> {
        if let Some((adt, held)) = to.fieldless() {
            let bits = self.transmute(from, &Type::scalar(held), value)?;
            return self.scalar(&bits).map(|bits| self.fieldless_of(adt, bits));
        }
        self.check_plain(from, to)?;
        let mut layout = Layout::new();
        self.take_scalars(from, &Place::Fixed(value.clone()), 0, &mut layout)?;
        self.value_at(to, 0, &layout)
    }

    /// A slice whose one element is what a reference points to.
    pub fn alone(&mut self, reference: &Value) -> Flow<Value> {
        let place = match self.referent(reference)? {
            element @ Place::Memory { .. } => Place::Run(element.into(), self.size(1)),
            other => match self.load(&other)? {
                copy if self.has_interior(&copy) => {
                    return self.error("device code cannot see one `Cell` as a slice; keep it in an array of one");
                }
                copy => Place::Fixed(Value::Array([copy].into())),
            },
        };
        Ok(Value::reference(place))
    }

    /// A slice of `from` as one of `to`. `args` are the slice, the new length, and whether the result is a `&mut`.
    pub fn view(&mut self, from: &Type, to: &Type, args: &[Value]) -> Flow<Value> {
        self.check_plain(from, to)?;
        let slice = self.referent(&args[0])?;
        let len = self.scalar(&args[1])?;
        let is_written = self.scalar(&args[2]).map(|is_written| self.known(is_written) != Some(0))?;
        // A driver's compiler may assume that a store leaves values of every other type as they were.
        if let Place::Run(..) | Place::Memory { .. } = slice
            && let (Place::Memory { root, index, .. }, _) = self.run(&slice)?
            && to.align <= from.align
            && (self.b.kernel()[root].space.is_read_only()
                || sole_scalar(from).is_some_and(|own| sole_scalar(to) == Some(own)))
        {
            let index = self.b.binary_imm(BinaryOp::Mul, index, from.align / to.align);
            return Ok(Value::reference(Place::Run(Place::Memory { root, ty: to.clone(), index }.into(), len)));
        }
        match self.known(len) {
            Some(len) if !is_written => self.copy_as(from, to, &slice, len as u64),
            _ => self.error(
                "device code can cast a slice of unknown length only if it is of a buffer that the kernel does not \
                 write and the new type is no more aligned, and a `&mut` only if it is of a buffer and keeps its kind \
                 of number; cast each element with `bytemuck::cast` or `pod_read_unaligned`",
            ),
        }
    }

    /// The value whose bytes are all zero, of a type that can be reinterpreted.
    pub fn zeroed_numbers(&mut self, ty: &Type) -> Flow<Value> {
        self.check_plain(ty, ty).map(|()| self.zeroed(ty))
    }

    /// A copy of the bytes of a slice, as `len` elements. Nothing can write to it while a shared reference lives.
    fn copy_as(&mut self, from: &Type, to: &Type, slice: &Place, len: u64) -> Flow<Value> {
        let mut layout = Layout::new();
        self.take_elements(from, (len * to.size).checked_div(from.size).unwrap_or(0), slice, 0, &mut layout)?;
        let elements = (0..len).map(|position| self.value_at(to, position * to.size, &layout)).gather()?;
        self.settle("", Value::Array(elements)).map(Value::reference)
    }

    fn check_plain(&self, from: &Type, to: &Type) -> Flow<()> {
        if [from, to].iter().all(|ty| is_numbers(ty)) {
            return Ok(());
        }
        self.error(
            "device code can reinterpret only numbers, and arrays, tuples and structs of those; convert an enum with \
             `as` or `match`, and a reference with `bytemuck::cast_ref`",
        )
    }

    pub(super) fn take_scalars(&mut self, ty: &Type, place: &Place, offset: u64, layout: &mut Layout) -> Flow<()> {
        self.spend()?;
        match &*ty.kind {
            Kind::Record(_, fields) => fields.iter().enumerate().try_for_each(|(position, (within, ty))| {
                let field = self.field(place, 0, position)?;
                self.take_scalars(ty, &field, offset + within, layout)
            }),
            Kind::Array(element, len) => self.take_elements(element, *len, place, offset, layout),
            _ => {
                layout.insert(offset, self.scalar(&Value::reference(place.clone()))?);
                Ok(())
            }
        }
    }

    fn take_elements(&mut self, ty: &Type, len: u64, array: &Place, offset: u64, layout: &mut Layout) -> Flow<()> {
        (0..len).try_for_each(|position| {
            let index = self.size(position);
            let element = self.element(array, index)?;
            self.take_scalars(ty, &element, offset + position * ty.size, layout)
        })
    }

    /// The value of type `ty` that starts at `offset`.
    pub(super) fn value_at(&mut self, ty: &Type, offset: u64, layout: &Layout) -> Flow<Value> {
        self.spend()?;
        Ok(match &*ty.kind {
            Kind::Record(adt, fields) => {
                let fields = fields.iter().map(|(within, field)| self.value_at(field, offset + within, layout));
                Value::Record(adt.map_or(Record::Tuple, Record::Struct), fields.gather()?)
            }
            Kind::Array(element, len) => {
                let elements =
                    (0..*len).map(|position| self.value_at(element, offset + position * element.size, layout));
                Value::Array(elements.gather()?)
            }
            Kind::Scalar(scalar) => self.scalar_at(*scalar, offset, layout).into(),
            _ => unreachable!("the type is plain"),
        })
    }

    pub(super) fn scalar_at(&mut self, ty: Scalar, offset: u64, layout: &Layout) -> ir::Value {
        if let Some(&whole) = layout.get(&offset).filter(|&&whole| self.b.ty(whole) == ty) {
            return whole;
        }
        let word = if ty == Scalar::Bool { Scalar::U8 } else { ty.unsigned() };
        let mut bits = self.b.int(word, 0);
        // No scalar is longer than 8 bytes, so none that starts earlier than this reaches `offset`.
        for (&start, &part) in layout.range(offset.saturating_sub(7)..offset + u64::from(ty.size())) {
            let part = match self.b.ty(part) {
                own if start + u64::from(own.size()) <= offset => continue,
                Scalar::Bool => self.b.cast(Scalar::U8, part),
                own => self.b.bitcast(own.unsigned(), part),
            };
            let part = self.b.binary_imm(BinaryOp::Shr, part, 8 * offset.saturating_sub(start));
            let part = self.b.cast(word, part);
            let part = self.b.binary_imm(BinaryOp::Shl, part, 8 * start.saturating_sub(offset));
            bits = self.b.or(bits, part);
        }
        if ty == Scalar::Bool { self.b.cast(ty, bits) } else { self.b.bitcast(ty, bits) }
    }
}

fn is_numbers(ty: &Type) -> bool {
    match &*ty.kind {
        Kind::Scalar(_) => ty.is_plain(),
        Kind::Array(element, _) => is_numbers(element),
        Kind::Record(_, fields) => ty.is_plain() && fields.iter().all(|(_, field)| is_numbers(field)),
        _ => false,
    }
}
