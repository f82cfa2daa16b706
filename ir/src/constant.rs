//! Scalar types, and their values.

use std::fmt;

/// The type of a value. `usize` is [`Scalar::U64`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is the Rust type of the same name")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl Scalar {
    /// The width in bits; 1 for `bool`.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
        }
    }

    /// The size, and so the alignment, in bytes.
    pub const fn size(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Whether this is `f32` or `f64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is an unsigned integer.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether this is an integer.
    pub const fn is_int(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The signed integer of the same size.
    pub const fn signed(self) -> Self {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The type that memory holds it as: a byte for a `bool`, and otherwise itself.
    pub const fn in_memory(self) -> Self {
        if matches!(self, Self::Bool) { Self::U8 } else { self }
    }

    /// The name in Rust.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A value of a scalar type. Equality is of the bits, so a NaN equals itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Const {
    ty: Scalar,
    bits: u64,
}

impl Const {
    /// The scalar that these bytes of memory hold.
    pub(crate) fn from_le_bytes(ty: Scalar, bytes: &[u8]) -> Self {
        Self::from_bits(ty, bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// The value whose representation is the low bits of `bits`.
    pub const fn from_bits(ty: Scalar, bits: u64) -> Self {
        Self { ty, bits: bits & (u64::MAX >> (64 - ty.bits())) }
    }

    /// `value as ty`.
    pub const fn int(ty: Scalar, value: i128) -> Self {
        match ty {
            Scalar::F32 => Self::from_bits(ty, (value as f32).to_bits() as u64),
            Scalar::F64 => Self::from_bits(ty, (value as f64).to_bits()),
            _ => Self::from_bits(ty, value as u64),
        }
    }

    /// `value as ty`.
    pub fn float(ty: Scalar, value: f64) -> Self {
        match ty {
            Scalar::F32 => (value as f32).into(),
            Scalar::F64 => value.into(),
            _ => Self::int(ty, (value as i128).clamp(Self::min(ty).as_int(), Self::max(ty).as_int())),
        }
    }

    /// The least value of an integer type.
    pub const fn min(ty: Scalar) -> Self {
        Self::from_bits(ty, (ty.is_signed() as u64) << (ty.bits() - 1))
    }

    /// The greatest value of an integer type.
    pub const fn max(ty: Scalar) -> Self {
        Self::from_bits(ty, !Self::min(ty).bits)
    }

    /// The type.
    pub const fn ty(self) -> Scalar {
        self.ty
    }

    /// The representation, zero-extended.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value of a `bool`.
    pub const fn as_bool(self) -> bool {
        self.bits != 0
    }

    /// The value of an integer or `bool`.
    pub const fn as_int(self) -> i128 {
        let spare = 64 - self.ty.bits();
        if self.ty.is_signed() { ((self.bits << spare) as i64 >> spare) as i128 } else { self.bits as i128 }
    }

    /// The value of a float.
    pub const fn as_float(self) -> f64 {
        match self.ty {
            Scalar::F32 => f32::from_bits(self.bits as u32) as f64,
            _ => f64::from_bits(self.bits),
        }
    }
}

macro_rules! from_primitives {
    ($($primitive:ty => $ty:ident $(by $to_bits:ident)?),*) => {$(
        impl From<$primitive> for Const {
            fn from(value: $primitive) -> Self {
                Self::from_bits(Scalar::$ty, value$(.$to_bits())? as u64)
            }
        }
    )*};
}
from_primitives! {
    bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    f32 => F32 by to_bits, f64 => F64 by to_bits
}

impl fmt::Display for Const {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Scalar::Bool => write!(f, "{}", self.as_bool()),
            Scalar::F32 => write!(f, "{:?}", self.as_float() as f32),
            Scalar::F64 => write!(f, "{:?}", self.as_float()),
            _ => write!(f, "{}", self.as_int()),
        }
    }
}
