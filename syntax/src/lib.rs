//! The syntax tree of a device function. `falx-macros` writes it, and `falx-lang` reads it. Nothing else should.
//!
//! The tree is Rust's own, less sugar, and with variables and labels resolved to numbers. It has no types, since a macro
//! sees none. Where lowering needs one, the tree holds a [`Query`], which rustc answers for each instance of the function.
//!
//! A tree travels as a byte string in the generated code, which costs rustc far less than an expression would.

#![expect(missing_docs, reason = "a node that is named as in Rust's own grammar needs no more")]

mod expr;
mod pattern;

use serde::{Deserialize, Serialize};

pub use self::expr::*;
pub use self::pattern::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// The files that its [`Location`]s are in.
    pub files: Vec<String>,
    /// Asks when a call that reaches this function would reach another on the host. See [`Lookup`].
    pub caveat: Option<Query>,
    pub overflow: Overflow,
    /// What `#[unroll]` says of it: how many of its calls may be in progress at once.
    pub depth: Option<u32>,
    pub params: Vec<Pat>,
    pub body: Expr,
}

/// What a function's operators do with an integer that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Overflow {
    Wraps,
    /// Its crate is built with `overflow-checks`.
    Faults,
    /// They wrap, except within an [`Expr::AsCaller`].
    InLibrary,
}

impl Function {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, Vec::new()).expect("every tree can be written")
    }

    /// # Panics
    /// Unless this version's [`Function::to_bytes`] gave the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        postcard::from_bytes(bytes).expect("falx-macros and falx-lang are of one version")
    }
}

/// A question for rustc, such as the type of a literal or the target of a call, by its position among the function's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query(pub usize);

/// A variable, numbered in the order in which its function declares them. Each expansion of a macro has a range of
/// numbers of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Variable(pub u128);

/// What a jump can leave: a loop, a labelled block, or the body of a function or closure. The number is its depth.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target(pub usize);

/// A position in the user's source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    /// A position in [`Function::files`].
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

/// How a struct or a variant is named.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct VariantName {
    pub spelling: String,
    pub meaning: Meaning,
}

/// What says which variant a name means. Unless its enum is written before it, `use .. as` may have renamed it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Meaning {
    Spelling,
    Asked(Query),
    /// Only the names of its fields, since a variant with braces is no value that rustc could be asked about.
    Fields,
}
