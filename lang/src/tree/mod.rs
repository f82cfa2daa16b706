//! The syntax tree of a device function. A number called `tap` is a position among the function's taps.

mod read;

use falx_ir::{Location, Scalar, Unroll};

pub(crate) use self::read::read;
use crate::types::Numeric;

pub(crate) type Name = &'static str;

pub(crate) struct Function {
    pub name: Name,
    pub params: Vec<Pat>,
    pub body: Expr,
}

/// A loop, a labelled block, or the body of a function or closure, numbered by its depth in the function.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Target(pub u32);

/// How a struct or a variant is spelled.
#[derive(Clone, Copy)]
pub(crate) struct VariantName {
    pub spelling: Name,
    pub meaning: Meaning,
}

/// What says which variant a name means. Unless its enum is written before it, `use .. as` may have renamed it.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    Spelling,
    Tap(usize),
    /// Only the names of its fields, since a variant with braces is no value that could be tapped.
    Fields,
}

pub(crate) enum Expr {
    At(Location, Box<Expr>),
    /// An expression whose tap may refuse it.
    Checked {
        tap: usize,
        inner: Box<Expr>,
    },
    Number(&'static str, NumberType),
    Text(&'static str),
    Constant {
        tap: usize,
    },
    Local(u32),
    /// A variable that rustc picked from several that are spelled alike.
    Hygienic {
        tap: usize,
    },
    /// A function, as a value.
    Function {
        tap: usize,
    },
    Closure(Box<Closure>),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat {
        tap: usize,
        element: Box<Expr>,
    },
    /// A struct or a variant; with no tap, a variant of `Option` or `Result`.
    Construct {
        name: VariantName,
        tap: Option<usize>,
        fields: Vec<(Name, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Range {
        closed: bool,
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
    },
    Field(Name, Box<Expr>),
    Index {
        tap: Option<usize>,
        base: Box<Expr>,
        index: Box<Expr>,
    },
    Deref(Box<Expr>),
    Borrow {
        mutable: bool,
        place: Box<Expr>,
    },
    /// A value that becomes a reference of the tapped type.
    Coerce {
        tap: usize,
        value: Box<Expr>,
    },
    Cast(ScalarType, Box<Expr>),
    Unary {
        op: falx_ir::UnaryOp,
        tap: Option<usize>,
        operand: Box<Expr>,
    },
    Binary(Box<Binary>),
    /// `+=` and its kin.
    Update(Box<Binary>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Assign(Box<Pat>, Box<Expr>),
    Call {
        tap: usize,
        args: Vec<Expr>,
    },
    Method {
        tap: usize,
        receiver: Box<Expr>,
        args: Vec<Expr>,
    },
    /// A call of a closure or a function value.
    Apply(Box<Expr>, Vec<Expr>),
    Native {
        tap: usize,
        args: Vec<Expr>,
    },
    Block(Vec<Expr>, Option<Box<Expr>>),
    Labelled(Target, Box<Expr>),
    Let {
        value: Box<Expr>,
        otherwise: Option<Box<Expr>>,
        pattern: Box<Pat>,
    },
    /// A `let` with no value.
    Declare(Box<Pat>),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    /// A `let` in a condition.
    Matches(Box<Expr>, Box<Pat>),
    Match(Box<Expr>, Vec<Arm>),
    Loop(Unroll, Target, Box<Expr>),
    For(Box<For>),
    Break(Target, Option<Box<Expr>>),
    Continue(Target),
    Try {
        function: Target,
        tap: usize,
        value: Box<Expr>,
    },
    Panic(Format),
    Print(Format),
}

#[derive(Clone, Copy)]
pub(crate) enum ScalarType {
    Known(Numeric),
    Tapped(usize),
}

#[derive(Clone, Copy)]
pub(crate) enum NumberType {
    Exact(ScalarType),
    /// That of the other operand, or of the value that is matched.
    Peer,
    /// That of an enclosing cast if both are integers or both floats, and otherwise the fallback.
    Under {
        cast: ScalarType,
        fallback: Scalar,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Arithmetic(falx_ir::BinaryOp),
    Compare(falx_ir::CompareOp),
    /// The comparison with its operands swapped: `>` or `>=`.
    Reversed(falx_ir::CompareOp),
}

pub(crate) struct Binary {
    pub op: Operator,
    /// With none, the operands are scalars.
    pub tap: Option<usize>,
    pub left: Expr,
    pub right: Expr,
}

pub(crate) struct Closure {
    pub moves: bool,
    pub params: Vec<Pat>,
    pub body: Expr,
    pub captures: Vec<u32>,
    /// Whether it moves a `mut` variable into itself.
    pub owns_mutable: bool,
}

pub(crate) struct Arm {
    pub pattern: Pat,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub(crate) struct For {
    /// With none, the source is written as `a..b` or `a..=b`.
    pub tap: Option<usize>,
    pub source: Expr,
    pub pattern: Pat,
    pub unroll: Unroll,
    pub target: Target,
    pub body: Expr,
}

pub(crate) struct Format {
    pub args: Vec<Expr>,
    pub pieces: Vec<Piece>,
}

pub(crate) enum Piece {
    Text(&'static str),
    Argument { position: usize, spec: &'static str },
}

pub(crate) enum Pat {
    Wild,
    Rest,
    Bind {
        id: u32,
        name: Name,
        mode: Mode,
        inner: Option<Box<Pat>>,
    },
    Equals(Expr),
    Range {
        closed: bool,
        start: Option<Expr>,
        end: Option<Expr>,
    },
    Deref(Box<Pat>),
    Unit(VariantName),
    /// A tuple, or the named tuple struct or variant.
    Positional(Option<VariantName>, Vec<Pat>),
    Named(VariantName, Vec<(Name, Pat)>),
    Slice(Vec<Pat>),
    Or(Vec<Pat>),
    /// What an assignment writes to.
    Place(Expr),
}

/// How a name is bound.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Value,
    Mut,
    Ref,
    RefMut,
}
