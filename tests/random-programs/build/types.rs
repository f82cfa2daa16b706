//! The types that random programs use. The named ones are declared in `src/library.rs`.

use std::fmt;

pub const INTEGERS: [&str; 10] = ["u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "usize", "isize"];

/// Compound types hold only these, so that programs share their instances of generic code.
pub const ELEMENTS: [&str; 3] = ["u8", "i32", "i64"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Int(&'static str),
    Bool,
    /// This and a `bool`.
    Tuple(&'static str),
    /// Four of this.
    Array(&'static str),
    Option(&'static str),
    /// This, or a `u8`.
    Result(&'static str),
    Pair(&'static str),
    Body,
    Token,
}

pub const U8: Type = Type::Int("u8");
pub const I32: Type = Type::Int("i32");
pub const I64: Type = Type::Int("i64");
pub const USIZE: Type = Type::Int("usize");

impl Type {
    /// Its fields, each as the text that selects it.
    pub fn fields(self) -> Vec<(&'static str, Type)> {
        match self {
            Self::Tuple(int) => vec![(".0", Self::Int(int)), (".1", Self::Bool)],
            Self::Pair(int) => vec![(".x", Self::Int(int)), (".y", Self::Int(int))],
            Self::Array(int) => vec![("[0]", Self::Int(int)), ("[3]", Self::Int(int))],
            Self::Body => vec![
                (".at", Self::Pair("i32")),
                (".at.y", I32),
                (".cells", Self::Array("u8")),
                (".mass.0", Self::Int("u16")),
                (".last", Self::Token),
            ],
            _ => Vec::new(),
        }
    }

    /// The name of an integer type.
    pub fn int(self) -> Option<&'static str> {
        if let Self::Int(name) = self { Some(name) } else { None }
    }

    /// The name of an integer type that compound types hold.
    pub fn element(self) -> Option<&'static str> {
        self.int().filter(|name| ELEMENTS.contains(name))
    }

    pub fn is_signed(self) -> bool {
        self.int().is_some_and(|name| name.starts_with('i'))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(name) => f.write_str(name),
            Self::Bool => f.write_str("bool"),
            Self::Tuple(int) => write!(f, "({int}, bool)"),
            Self::Array(int) => write!(f, "[{int}; 4]"),
            Self::Option(int) => write!(f, "Option<{int}>"),
            Self::Result(int) => write!(f, "Result<{int}, u8>"),
            Self::Pair(int) => write!(f, "Pair<{int}>"),
            Self::Body => f.write_str("Body"),
            Self::Token => f.write_str("Token"),
        }
    }
}
