//! Makes values of what comes from the host: a kernel's arguments, and constants.
//!
//! Both are read in the order in which [`DeviceType::flatten`](crate::DeviceType) gives their scalars.

use std::collections::BTreeMap;

use falx_ir::{self as ir, Const, Root, Scalar, Space};
use falx_syntax::Query;

use super::interior::IN_CONSTANT;
use super::value::Fields;
use super::{Flow, Gather, Lowering, Name, Param, Place, Record, Static, Value};
use crate::library::cell::CELL;
use crate::library::{CONST, SHAPED};
use crate::queries::Answer;
use crate::types::{Kind, Type};

/// A constant array of at most this length stays a value, so that its elements are known.
const MOST_LISTED: u64 = 16;

/// What local memory is called until a variable refers to it.
const UNNAMED_LOCAL: Name = "local";

/// The size of an array's elements, then that of theirs, and so on.
fn strides(ty: &Type) -> impl Iterator<Item = u64> {
    fn element(ty: &Type) -> Option<&Type> {
        if let Kind::Array(element, _) = &*ty.kind { Some(element) } else { None }
    }
    std::iter::successors(element(ty), |&outer| element(outer)).map(|element| element.size)
}

/// The launch-time constants that no parameter has taken yet.
pub(super) type Constants<'a, 'b> = &'a mut std::slice::Iter<'b, u64>;

/// Reads one input.
struct Input<'a> {
    name: Name,
    /// The bits of each scalar that is known now.
    words: std::slice::Iter<'a, u64>,
    /// Whether every scalar is among those, and none is a parameter.
    is_constant: bool,
}

impl Input<'_> {
    fn word(&mut self) -> u64 {
        self.words.next().copied().unwrap_or(0)
    }

    /// Writes the next value in Rust's layout.
    fn lay_out(&mut self, ty: &Type, bytes: &mut [u8]) {
        match &*ty.kind {
            Kind::Record(_, fields) => {
                fields.iter().for_each(|(offset, field)| self.lay_out(field, &mut bytes[*offset as usize..]));
            }
            Kind::Array(element, len) => self.lay_out_all(element, *len, bytes),
            _ => {
                let word = self.word();
                let discriminant = ty.fieldless().and_then(|(adt, _)| adt.variants[word as usize].discriminant);
                let bits = discriminant.map_or(word, |discriminant| discriminant as u64);
                bytes[..ty.size as usize].copy_from_slice(&bits.to_le_bytes()[..ty.size as usize]);
            }
        }
    }

    fn lay_out_all(&mut self, element: &Type, len: u64, bytes: &mut [u8]) {
        (0..len).for_each(|position| self.lay_out(element, &mut bytes[(position * element.size) as usize..]));
    }
}

impl Lowering {
    /// Declares the next of the kernel's parameters and buffers, and gives their values.
    pub(super) fn parameters(&mut self, params: &[Param], constants: Constants<'_, '_>) -> Flow<Vec<Value>> {
        let mut input = Input { name: "", words: constants.clone(), is_constant: false };
        let values = params.iter().map(|(name, describe)| {
            input.name = name;
            self.input(&describe(), &mut input)
        });
        let values = values.gather();
        *constants = input.words;
        values
    }

    pub(super) fn constant(&mut self, query: Query) -> Flow<Value> {
        self.constant_or_static(query).and_then(|value| self.unchanging(value))
    }

    /// Refuses a `Cell` that may be in a `static`, where every use of it would have to see the same one.
    fn unchanging(&self, value: Value) -> Flow<Value> {
        if self.has_interior(&value) { self.error(IN_CONSTANT) } else { Ok(value) }
    }

    /// A copy of what a name stands for.
    pub(super) fn constant_or_static(&mut self, query: Query) -> Flow<Value> {
        let instance = self.frame.instance.clone();
        match instance[query] {
            Answer::Constant(ref ty, ref words) => {
                self.input(ty, &mut Input { name: "constant", words: words.iter(), is_constant: true })
            }
            Answer::Unit(adt, position) if adt.variants[position].fields.is_empty() => {
                Ok(self.variant(adt, position, []))
            }
            Answer::Unit(adt, _) => {
                self.error(format!("in device code, name a constant of type `{}` in capitals", adt.name))
            }
            Answer::Constructor(adt, position) => Ok(Value::Static(Static::Constructor(adt, position))),
            Answer::Callee(callee) => Ok(Value::Static(Static::Function(callee))),
            Answer::HostFunction(path) => self.error(format!(
                "device code takes `{path}` for a constructor, since it has a capital; give it `#[device]`, and call it \
                 from a closure, or as `<Type>::Name(..)` if it belongs to a type"
            )),
            _ => unreachable!("a constant asks for its value"),
        }
    }

    fn input_scalar(&mut self, ty: Scalar, input: &mut Input<'_>) -> ir::Value {
        if input.is_constant { self.b.constant(Const::from_bits(ty, input.word())) } else { self.b.param(ty) }
    }

    fn inputs<'t>(&mut self, types: impl IntoIterator<Item = &'t Type>, input: &mut Input<'_>) -> Flow<Fields> {
        types.into_iter().map(|ty| self.input(ty, input)).gather()
    }

    fn input(&mut self, ty: &Type, input: &mut Input<'_>) -> Flow<Value> {
        Ok(match (&*ty.kind, input.is_constant) {
            (Kind::Scalar(scalar), _) => self.input_scalar(*scalar, input).into(),
            (Kind::Record(Some(adt), fields), _) if *adt == CELL => {
                let value = self.input(&fields[0].1, input)?;
                self.new_interior(value)
            }
            (Kind::Record(adt, fields), _) => {
                let fields = self.inputs(fields.iter().map(|(_, field)| field), input)?;
                Value::Record(adt.map_or(Record::Tuple, Record::Struct), fields)
            }
            (Kind::Enum(adt, variants), _) => {
                let tag = self.input_scalar(Scalar::U32, input);
                let mut possible = BTreeMap::new();
                for (position, fields) in variants.iter().enumerate() {
                    let fields = self.inputs(fields, input)?;
                    if self.known(tag).is_none_or(|known| known == position as i128) {
                        possible.insert(position, fields);
                    }
                }
                Value::Enum(adt, tag, possible.into())
            }
            (Kind::Array(element, len), _) => self.input_array(element, *len, input)?,
            (Kind::Const(inner), was_constant) => {
                input.is_constant = true;
                let value = self.input(inner, input)?;
                input.is_constant = was_constant;
                self.variant(CONST, 0, [value])
            }
            (Kind::Slice { element, .. }, true) => {
                let elements = self.input_array(element, input.word(), input)?;
                Value::reference(Place::Fixed(self.unchanging(elements)?))
            }
            (Kind::Reference(referent), true) => {
                let referent = self.input(referent, input)?;
                Value::reference(Place::Fixed(self.unchanging(referent)?))
            }
            (Kind::Text, true) => {
                let bytes: Vec<_> = (0..input.word()).map(|_| input.word() as u8).collect();
                Value::Static(Static::Text(String::from_utf8_lossy(&bytes).into()))
            }
            // No host has a tile, so this is in a variant that the constant is not.
            (Kind::Tile, true) => Value::unit(),
            (Kind::Slice { mutable, element }, false) => {
                let root = self.b.argument(input.name, *mutable || element.has_atomic());
                let len = self.b.param(Scalar::U64);
                self.slice_of(root, element, len)?
            }
            (Kind::Shaped { mutable, element, dimensions }, false) => {
                let root = self.b.argument(input.name, *mutable || element.has_atomic());
                let unchecked = self.size(u64::MAX);
                let first = self.slice_of(root, element, unchecked)?;
                let mut axes = || Value::Array((0..*dimensions).map(|_| self.b.param(Scalar::U64).into()).collect());
                let fields = [first, axes(), axes()];
                Value::reference(Place::Fixed(self.variant(SHAPED, 0, fields)))
            }
            (Kind::Local(element), false) => {
                let len = input.word();
                let root = self.b.local(input.name, len.saturating_mul(element.size));
                let len = self.size(len);
                self.slice_of(root, element, len)?
            }
            (Kind::Callable, _) => {
                return self.error("device code cannot take a `&dyn Fn` from the host; make the value in device code");
            }
            _ => {
                return self
                    .error(format!("`{}` is of a type that cannot be passed from the host like this", input.name));
            }
        })
    }

    fn input_array(&mut self, element: &Type, len: u64, input: &mut Input<'_>) -> Flow<Value> {
        let is_long = len.saturating_mul(element.size / element.align) > MOST_LISTED;
        if !(input.is_constant && is_long && element.is_plain()) {
            return self.inputs(std::iter::repeat_n(element, len as usize), input).map(Value::Array);
        }
        let mut bytes = vec![0; (len * element.size) as usize];
        input.lay_out_all(element, len, &mut bytes);
        Ok(Value::Stored(self.table(input.name, element, &bytes).into(), len))
    }

    /// The place of a value of a plain type, `index` units of its alignment into a root.
    pub fn memory(&mut self, root: Root, ty: &Type, index: ir::Value) -> Flow<Place> {
        if !ty.is_plain() {
            return self.error(
                "memory that items share can hold only numbers, enums with no fields, and arrays, tuples and structs of \
                 those; keep any other enum as an integer and its fields, and use `Atomic` in place of `Cell`",
            );
        }
        Ok(Place::Memory { root, ty: ty.clone(), index })
    }

    fn slice_of(&mut self, root: Root, element: &Type, len: ir::Value) -> Flow<Value> {
        self.b.kernel_mut()[root].strides = [element.size].into_iter().chain(strides(element)).collect();
        let start = self.size(0);
        Ok(Value::reference(Place::Run(self.memory(root, element, start)?.into(), len)))
    }

    /// Declares local memory, which is to be named after the first variable that refers to it.
    pub fn unnamed_local(&mut self, ty: &Type) -> Root {
        let root = self.b.local(UNNAMED_LOCAL, ty.size);
        self.b.kernel_mut()[root].strides = strides(ty).collect();
        root
    }

    pub(super) fn name_local(&mut self, name: Name, value: &Value) {
        let Value::Ref(referent) = value else { return };
        let first = if let Place::Run(first, _) = &**referent { first } else { referent };
        if let Place::Memory { root, .. } = **first
            && let info = &mut self.b.kernel_mut()[root]
            && matches!(info.space, Space::Local(_))
            && info.name == UNNAMED_LOCAL
        {
            info.name = name.into();
        }
    }
}
