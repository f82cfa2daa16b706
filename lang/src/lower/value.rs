//! What an expression evaluates to while a kernel is lowered.

use std::collections::BTreeMap;
use std::rc::Rc;

use falx_ir::{self as ir, Scalar};
use falx_syntax as tree;

use super::{Flow, Frame, Lowering, Place};
use crate::instance::Callee;
use crate::library::text::CHAR;
use crate::types::Adt;

pub(crate) type Fields = Rc<[Value]>;

/// A Rust value, as a structure that is known now around scalars that may not be.
#[derive(Clone)]
pub(crate) enum Value {
    Scalar(ir::Value),
    Record(Record, Fields),
    /// The `u32` position of the variant, and the fields of each variant that it can be.
    Enum(&'static Adt, ir::Value, Rc<BTreeMap<usize, Fields>>),
    Array(Fields),
    /// An array of so many copies of one value.
    Repeat(Rc<Value>, u64),
    /// An array of so many elements, in memory that nothing writes while it lives, from this first one on.
    Stored(Rc<Place>, u64),
    Ref(Rc<Place>),
    Static(Static),
}

/// What has fields, and no variants.
#[derive(Clone)]
pub(crate) enum Record {
    Tuple,
    Struct(&'static Adt),
    /// Its fields are what it captured. Each of its calls starts from this frame.
    Closure(&'static tree::Closure, Rc<Frame>),
}

/// A value that is wholly known now.
#[derive(Clone)]
pub(crate) enum Static {
    Text(Rc<str>),
    /// All that is known of a string that is chosen at run time. The value of one is [its number](super::text).
    UnknownText,
    Function(Callee),
    /// The function that makes the struct or the variant at this position.
    Constructor(&'static Adt, usize),
    /// The right to leave this scope, which is how an iterator ends.
    Exit(usize),
    /// Part of a raw pointer.
    Pointer(Rc<super::pointer::Types>),
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tuple, Self::Tuple) => true,
            (Self::Struct(a), Self::Struct(b)) => a == b,
            (Self::Closure(a, of_a), Self::Closure(b, of_b)) => {
                std::ptr::eq(*a, *b) && of_a.instance.callee == of_b.instance.callee
            }
            _ => false,
        }
    }
}

impl PartialEq for Static {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::Function(a), Self::Function(b)) => a == b,
            (Self::Constructor(a, a_variant), Self::Constructor(b, b_variant)) => (a, a_variant) == (b, b_variant),
            (Self::UnknownText, Self::UnknownText) => true,
            (Self::Exit(a), Self::Exit(b)) => a == b,
            (Self::Pointer(a), Self::Pointer(b)) => a == b,
            _ => false,
        }
    }
}

impl From<ir::Value> for Value {
    fn from(scalar: ir::Value) -> Self {
        Self::Scalar(scalar)
    }
}

impl Value {
    pub fn unit() -> Self {
        Self::tuple([])
    }

    pub fn tuple(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Record(Record::Tuple, fields.into_iter().collect())
    }

    pub fn reference(place: Place) -> Self {
        Self::Ref(Rc::new(place))
    }

    pub(super) fn is_unit(&self) -> bool {
        matches!(self, Self::Record(Record::Tuple, fields) if fields.is_empty())
    }
}

impl Lowering {
    /// The variant at `position`, or else the struct.
    pub fn variant(&mut self, adt: &'static Adt, position: usize, fields: impl IntoIterator<Item = Value>) -> Value {
        let fields: Fields = fields.into_iter().collect();
        if !adt.is_enum {
            return Value::Record(Record::Struct(adt), fields);
        }
        Value::Enum(adt, self.b.int(Scalar::U32, position as u64), BTreeMap::from([(position, fields)]).into())
    }

    /// The value behind any references.
    pub fn behind(&mut self, value: &Value) -> Flow<Value> {
        match value {
            Value::Ref(place) => {
                let inner = self.load(place)?;
                self.behind(&inner)
            }
            _ => Ok(value.clone()),
        }
    }

    /// The scalar behind any references. That of a `char` is its code.
    pub fn scalar(&mut self, value: &Value) -> Flow<ir::Value> {
        match self.behind(value)? {
            Value::Scalar(scalar) => Ok(scalar),
            Value::Record(Record::Struct(adt), code) if adt == CHAR => self.scalar(&code[0]),
            _ => self.unexpected("a number or a `bool`"),
        }
    }

    /// The place that a value refers to, through any number of references.
    pub fn referent(&mut self, value: &Value) -> Flow<Place> {
        self.peel(Place::Fixed(value.clone()))
    }
}
