//! Expressions. A statement is one too.
//!
//! What Rust's grammar nests but a reader takes as a list, such as `else if` or `a && b && c`, is a list here, so that
//! nothing has to recurse along it.

use serde::{Deserialize, Serialize};

use crate::{Location, Pat, Query, Target, Variable, VariantName};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Expr {
    /// Says where the expression is, for faults and errors.
    At(Location, Box<Expr>),
    /// Its digits in base 10, with any sign. `false` and `true` are 0 and 1.
    Number(String, NumberType),
    Text(String),
    /// A constant, or a name in camel case, whose value is asked for.
    Constant(Query),
    Local(Variable),
    /// One of several variables that are spelled alike, between which `macro_rules!` hygiene decides.
    Hygienic(Query),
    /// A function, as a value.
    Function(Callee),
    Closure(Box<Closure>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        element: Box<Expr>,
        length: Query,
    },
    Construct(Box<Construct>),
    Range {
        closed: bool,
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
    },
    Field(Box<Expr>, String),
    Index {
        /// With none, the base is an array, a slice or a `Shaped`.
        overload: Option<Query>,
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    /// A value that rustc may dereference to reach the type that is asked for.
    Coerce(Box<Expr>, Query),
    Cast(Box<Expr>, ScalarType),
    Unary {
        op: UnaryOperator,
        /// With none, the operand is a scalar.
        overload: Option<Query>,
        operand: Box<Expr>,
    },
    Binary(Box<Binary>),
    /// `+=` and its kin.
    Update(Box<Binary>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Assign(Box<Pat>, Box<Expr>),
    Call(Callee, Vec<Expr>),
    Method {
        callee: Callee,
        receiver: Box<Expr>,
        args: Vec<Expr>,
    },
    /// A call of a closure or of a function value.
    Apply(Box<Expr>, Vec<Expr>),
    /// A call of an intrinsic, which only the kernel library makes.
    Native(Query, Vec<Expr>),
    /// Operators of the kernel library that check for overflow if its caller's do.
    AsCaller(Box<Expr>),
    /// A `debug_assert!`, as the `if` that it stands for.
    DebugAssertion(Box<Expr>),
    /// Statements, and the expression that gives the block's value.
    Block(Vec<Expr>, Option<Box<Expr>>),
    Labelled(Target, Box<Expr>),
    Let {
        pattern: Box<Pat>,
        value: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// A `let` with no value.
    Declare(Box<Pat>),
    /// An `if` and each `else if` after it, and then any last `else`.
    If(Vec<Clause>, Option<Box<Expr>>),
    /// A `let` in a condition.
    Matches(Box<Expr>, Box<Pat>),
    Match(Box<Expr>, Vec<Arm>),
    /// A `loop`. That of a `while` holds an `if` that breaks.
    Loop(Unroll, Target, Box<Expr>),
    For(Box<For>),
    /// A `break` or a `return`.
    Break(Target, Option<Box<Expr>>),
    Continue(Target),
    /// The operator `?`.
    Try {
        value: Box<Expr>,
        function: Target,
        conversion: Query,
    },
    Panic(Format),
    Print {
        format: Format,
        /// Whether it goes to standard error.
        is_error: bool,
    },
    /// A call of a user's macro. What it expands to is asked for, and shares this function's variables.
    Expansion(Query),
    /// Gives a variable a second number, by which the caller of a macro knows it.
    Alias {
        new: Variable,
        of: Variable,
    },
}

/// A function or a method that is named.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Callee {
    /// Asks for the device version that the name leads to.
    pub version: Query,
    pub lookup: Lookup,
}

/// How rustc looks a function up, and so how it might find another for the host than for the device.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Lookup {
    /// The name leaves it no choice.
    Exact,
    /// By a type or a receiver. An inherent method that only the host has would come before a trait's.
    Member,
    /// By a name that may lead to the library's version of another function, such as one of `std`'s. This asks which function the host calls.
    LikeStd(Query),
}

/// A primitive type that kernels have. `usize` and `isize` have 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Primitive {
    Bool,
    Char,
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    U128,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScalarType {
    Spelled(Primitive),
    Asked(Query),
}

/// The type of a literal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum NumberType {
    Exact(ScalarType),
    /// That of the other operand, or of the value that is matched.
    Peer,
    /// That of an enclosing cast if both are integers or both floats, and otherwise `i32` or `f64`.
    Under {
        cast: ScalarType,
        is_float: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum UnaryOperator {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BinaryOperator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    BitAnd,
    BitOr,
    BitXor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub op: BinaryOperator,
    /// With none, the operands are scalars.
    pub overload: Option<Query>,
    pub left: Expr,
    pub right: Expr,
}

/// A struct or a variant that is made.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Construct {
    pub name: VariantName,
    /// With none, it is an `Option` or a `Result`.
    pub ty: Option<Query>,
    pub fields: Vec<(String, Expr)>,
    /// What follows `..`.
    pub rest: Option<Expr>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Closure {
    pub moves: bool,
    pub params: Vec<Pat>,
    pub body: Expr,
    pub captures: Vec<Variable>,
    /// Whether it moves a `mut` variable into itself.
    pub owns_mutable: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Clause {
    pub condition: Expr,
    pub then: Expr,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Arm {
    pub pattern: Pat,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct For {
    pub pattern: Pat,
    pub source: Expr,
    /// With none, the source is written as `a..b` or `a..=b`.
    pub iterator: Option<Query>,
    pub unroll: Unroll,
    pub target: Target,
    pub body: Expr,
}

/// What `#[unroll]` says of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unroll {
    Auto,
    Full,
    By(u32),
}

/// The arguments of `panic!` or `print!`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Format {
    pub args: Vec<Expr>,
    pub pieces: Vec<Piece>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Piece {
    Text(String),
    Argument {
        position: usize,
        /// What follows the colon.
        spec: String,
    },
}
