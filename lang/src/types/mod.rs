//! Describes Rust's types to lowering, and flattens their values.

mod callable;
mod dropping;
mod foreign;
mod pointee;
mod storable;

use std::any::TypeId;
use std::rc::Rc;

use falx_ir::{Const, Scalar};

pub use self::callable::Callable;
pub use self::dropping::DeviceTypesCannotImplementDrop;
pub(crate) use self::foreign::{
    OPTION, RANGE, RANGE_FROM, RANGE_FULL, RANGE_INCLUSIVE, RANGE_TO, RANGE_TO_INCLUSIVE, RESULT, adts, device_type,
};
pub(crate) use self::pointee::Pointee;
pub use self::storable::{Element, Repair, Storable, bytes_of, repair_fieldless};
use crate::library::cell::CELL;

/// A type that a kernel can take as an argument, keep in memory, or read from a constant.
///
/// Scalars, tuples, arrays, `Option`, `Result`, `Range` and `Cell` are device types. For a struct or an enum, derive
/// it:
///
/// ```
/// # extern crate falx_lang as falx;
/// # use falx::DeviceType;
/// #[derive(Clone, Copy, DeviceType)]
/// struct Particle {
///     position: [f32; 3],
///     mass: f32,
/// }
/// ```
///
/// # Safety
/// Kernels access memory by what it says of the type's layout, so only the derive may implement it.
#[diagnostic::on_unimplemented(
    message = "device code cannot use a `{Self}`",
    note = "a struct or an enum needs `#[derive(DeviceType)]`, and a generic parameter the bound `DeviceType`",
    note = "a device has no `Vec`, `Box`, `String`, `dyn` or atomic of `std`, and takes no raw pointer; pass a buffer as `&[T]`, `&mut [T]` or `&[Atomic<T>]`"
)]
pub unsafe trait DeviceType {
    /// Whether it holds a reference.
    #[doc(hidden)]
    const BORROWS: bool = false;

    #[doc(hidden)]
    fn describe() -> Type;

    /// Gives `sink` each scalar, depth first. An enum gives its tag and then the fields of every variant.
    #[doc(hidden)]
    fn flatten(&self, sink: &mut impl Sink);

    /// Flattens a value that the host passes as it is, which must hold no reference.
    #[doc(hidden)]
    #[inline]
    fn flatten_argument(&self, sink: &mut impl Sink) {
        const {
            assert!(
                !Self::BORROWS,
                "a kernel's parameter has to show its `&` or its lifetime; do not hide it in an alias"
            )
        };
        self.flatten(sink);
    }

    /// Flattens a placeholder, for a field of a variant that is absent.
    #[doc(hidden)]
    fn blank(sink: &mut impl Sink);
}

/// Takes the scalars of a value.
pub trait Sink {
    /// Takes one that is passed when the kernel runs.
    fn scalar(&mut self, value: Const);

    /// Takes a `usize` that is passed so, which is likely to be small.
    fn count(&mut self, value: Const) {
        self.scalar(value);
    }

    /// Takes one that is known when the kernel is lowered.
    fn constant(&mut self, bits: u64);

    /// Takes the position of an enum's variant.
    #[inline]
    fn tag(&mut self, position: u32) {
        self.scalar(position.into());
    }
}

impl Sink for Vec<u64> {
    fn scalar(&mut self, value: Const) {
        self.push(value.bits());
    }

    fn constant(&mut self, bits: u64) {
        self.push(bits);
    }
}

/// One of Rust's own scalar types that the IR has too.
#[diagnostic::on_unimplemented(
    message = "device code cannot use a `{Self}` here",
    note = "this takes `bool`, `f32`, `f64`, and the integers of 8 to 64 bits"
)]
pub trait Primitive: Copy {
    /// What it is in the IR.
    const SCALAR: Scalar;
}

/// The type of a literal, or what a cast gives.
#[diagnostic::on_unimplemented(
    message = "device code has no `{Self}`",
    note = "its scalars are `bool`, `char`, `f32`, `f64`, and the integers"
)]
pub trait Literal {
    /// What it is in lowering.
    const TYPE: Numeric;
}

#[diagnostic::do_not_recommend]
impl<T: Primitive> Literal for T {
    const TYPE: Numeric = Numeric::Scalar(T::SCALAR);
}

/// Such a type.
#[derive(Clone, Copy)]
pub enum Numeric {
    /// One that the IR has.
    Scalar(Scalar),
    /// A `char`.
    Char,
    /// An integer of 128 bits.
    Wide {
        /// Whether it is `i128`.
        signed: bool,
    },
}

/// A struct or an enum that device code can make.
#[diagnostic::on_unimplemented(
    message = "device code cannot make a `{Self}`",
    note = "add `#[derive(DeviceType)]` to it",
    note = "call an associated function whose name has a capital as `<Type>::Name(..)`"
)]
// The supertrait makes rustc leave out its error beside this one.
pub trait Composite: crate::names::Named<()> {
    /// Its names.
    const ADT: &'static Adt;

    /// The position of its variant.
    fn __position(&self) -> usize {
        0
    }

    /// The position of the variant whose constructor has this type.
    fn __made_by(_function: TypeId) -> Option<usize> {
        None
    }
}

/// The type of a function, which no other function has. Lifetimes make no difference to it.
pub fn type_of<F>(_: F) -> TypeId {
    typeid::of::<F>()
}

/// The names in a struct or an enum.
#[derive(Debug)]
pub struct Adt {
    /// The type's, with no path.
    pub name: &'static str,
    /// Whether it is an enum.
    pub is_enum: bool,
    /// A struct has one.
    pub variants: &'static [Variant],
}

impl Adt {
    /// What each variant casts to, in an enum with no fields.
    pub(crate) fn discriminants(&self) -> impl Iterator<Item = i128> {
        self.variants.iter().filter_map(|variant| variant.discriminant)
    }
}

impl PartialEq for Adt {
    /// A constant may have several addresses, but seldom has, and an enum may have thousands of variants to compare.
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.name, self.is_enum, self.variants) == (other.name, other.is_enum, other.variants)
    }
}

/// The names in a variant, or in a struct.
#[derive(Debug, PartialEq)]
pub struct Variant {
    /// Its own.
    pub name: &'static str,
    /// Those of a tuple's fields are numbers.
    pub fields: &'static [&'static str],
    /// What it casts to, in an enum with no fields.
    pub discriminant: Option<i128>,
}

/// Conflicts with what the derive emits: rustc would call `deref` where no macro can see it.
pub trait DeviceTypesCannotImplementDeref {}
impl<T: std::ops::Deref> DeviceTypesCannotImplementDeref for T {}

/// The description of a type.
#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) kind: Rc<Kind>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Kind {
    Scalar(Scalar),
    /// A scalar that a shared reference can write.
    Atomic(Scalar),
    /// A struct, or else a tuple: the offset and the type of each field.
    Record(Option<&'static Adt>, Vec<(u64, Type)>),
    Enum(&'static Adt, Vec<Vec<Type>>),
    Array(Type, u64),
    Slice {
        mutable: bool,
        element: Type,
    },
    Shaped {
        mutable: bool,
        element: Type,
        dimensions: usize,
    },
    /// A reference to one value, which only a constant can hold.
    Reference(Type),
    Text,
    Local(Type),
    Tile,
    /// What has a `&dyn Fn` in it, which only device code can make.
    Callable,
    /// A value that is fixed when the kernel is lowered.
    Const(Type),
}

impl Type {
    pub(crate) fn new<T>(kind: Kind) -> Self {
        // A device aligns a scalar to its size, as a 32-bit host may not.
        let align = match kind {
            Kind::Scalar(scalar) | Kind::Atomic(scalar) => scalar.size() as usize,
            _ => align_of::<T>(),
        };
        Self { size: size_of::<T>() as u64, align: align as u64, kind: Rc::new(kind) }
    }

    pub(crate) fn scalar(scalar: Scalar) -> Self {
        let size = scalar.size().into();
        Self { size, align: size, kind: Rc::new(Kind::Scalar(scalar)) }
    }

    fn record<T>(adt: Option<&'static Adt>, fields: &[(usize, Self)]) -> Self {
        Self::new::<T>(Kind::Record(adt, fields.iter().map(|(offset, ty)| (*offset as u64, ty.clone())).collect()))
    }

    /// A struct, given the offset and the type of each field.
    pub fn structure<T: Composite>(fields: &[(usize, Self)]) -> Self {
        Self::record::<T>(Some(T::ADT), fields)
    }

    /// An enum, given the types of each variant's fields.
    pub fn enumeration<T: Composite>(variants: &[&[Self]]) -> Self {
        Self::new::<T>(Kind::Enum(T::ADT, variants.iter().map(|fields| fields.to_vec()).collect()))
    }

    /// Whether it is only scalars at known offsets, each aligned to its size, so that it can be kept in memory.
    pub(crate) fn is_plain(&self) -> bool {
        let fits = |offset: u64, part: &Self| part.is_plain() && (offset | self.align).is_multiple_of(part.align);
        match &*self.kind {
            Kind::Scalar(scalar) | Kind::Atomic(scalar) => self.size == scalar.size().into(),
            // Items would race for it.
            Kind::Record(Some(adt), _) if *adt == CELL => false,
            Kind::Record(_, fields) => fields.iter().all(|(offset, field)| fits(*offset, field)),
            Kind::Array(element, _) => fits(0, element),
            _ => self.fieldless().is_some(),
        }
    }

    /// If it is an enum with no fields that is kept as one integer: its names, and that integer.
    pub(crate) fn fieldless(&self) -> Option<(&'static Adt, Scalar)> {
        let Kind::Enum(adt, _) = *self.kind else { return None };
        let integers = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64];
        let held = integers.into_iter().find(|integer| [self.size, self.align] == [integer.size().into(); 2])?;
        adt.variants[0].discriminant.map(|_| (adt, held))
    }

    pub(crate) fn has_atomic(&self) -> bool {
        match &*self.kind {
            Kind::Atomic(_) => true,
            Kind::Record(_, fields) => fields.iter().any(|(_, field)| field.has_atomic()),
            Kind::Array(element, _) => element.has_atomic(),
            _ => false,
        }
    }
}
