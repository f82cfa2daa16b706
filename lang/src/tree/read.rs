//! Reads the text that the macros write for a tree: words in prefix form, with `;` to end a list or stand for nothing.
//!
//! The macros are always of the same version as this crate, so malformed text is a bug, and panics.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::{Mutex, PoisonError};

use falx_ir::{BinaryOp, CompareOp, Location, Scalar, UnaryOp, Unroll};

use super::{
    Arm, Binary, Closure, Expr, For, Format, Function, Meaning, Mode, NumberType, Operator, Pat, Piece, ScalarType,
    Target, VariantName,
};
use crate::types::Numeric;

/// Each text is read once, and its tree kept for as long as the text is: until the process ends.
pub(crate) fn read(text: &'static str) -> &'static Function {
    static TREES: Mutex<BTreeMap<(usize, usize), &Function>> = Mutex::new(BTreeMap::new());
    let mut trees = TREES.lock().unwrap_or_else(PoisonError::into_inner);
    trees.entry((text.as_ptr().addr(), text.len())).or_insert_with(|| {
        let mut reader = Reader { rest: text, files: Vec::new() };
        reader.files = reader.list(Reader::text);
        Box::leak(Box::new(Function { name: reader.word(), params: reader.list(Reader::pat), body: reader.expr() }))
    })
}

struct Reader {
    rest: &'static str,
    files: Vec<&'static str>,
}

fn parse<T: FromStr>(word: &str) -> T {
    word.parse().unwrap_or_else(|_| malformed(word))
}

fn malformed(word: &str) -> ! {
    panic!("unexpected {word:?} in a tree; falx-macros and falx-lang must be of one version")
}

fn scalar_type(word: &str) -> ScalarType {
    use Scalar::{Bool, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let word = match word {
        "usize" => "u64",
        "isize" => "i64",
        "i128" | "u128" => return ScalarType::Known(Numeric::Wide { signed: word == "i128" }),
        _ => word,
    };
    let known = [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64].into_iter().find(|ty| ty.name() == word);
    known.map(Numeric::Scalar).map_or_else(|| ScalarType::Tapped(parse(word)), ScalarType::Known)
}

impl Reader {
    fn word(&mut self) -> &'static str {
        let (word, rest) = self.rest.split_once(' ').unwrap_or_else(|| malformed(self.rest));
        self.rest = rest;
        word
    }

    fn parsed<T: FromStr>(&mut self) -> T {
        parse(self.word())
    }

    fn text(&mut self) -> &'static str {
        let len = self.parsed();
        let (text, rest) = self.rest.split_at(len);
        self.rest = &rest[1..];
        text
    }

    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        match self.rest.strip_prefix("; ") {
            Some(rest) => {
                self.rest = rest;
                None
            }
            None => Some(read(self)),
        }
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> T) -> Vec<T> {
        std::iter::from_fn(|| self.optional(&read)).collect()
    }

    fn target(&mut self) -> Target {
        Target(self.parsed())
    }

    fn variant(&mut self) -> VariantName {
        let word = self.word();
        let (spelling, meaning) = match word.split_once('#') {
            None => (word, Meaning::Spelling),
            Some((spelling, "fields")) => (spelling, Meaning::Fields),
            Some((spelling, tap)) => (spelling, Meaning::Tap(parse(tap))),
        };
        VariantName { spelling, meaning }
    }

    fn boxed(&mut self) -> Box<Expr> {
        Box::new(self.expr())
    }

    fn exprs(&mut self) -> Vec<Expr> {
        self.list(Self::expr)
    }

    fn expr(&mut self) -> Expr {
        match self.word() {
            "at" => {
                let file: usize = self.parsed();
                Expr::At(Location { file: self.files[file], line: self.parsed(), column: self.parsed() }, self.boxed())
            }
            "checked" => Expr::Checked { tap: self.parsed(), inner: self.boxed() },
            "number" => Expr::Number(self.word(), self.number_type()),
            "text" => Expr::Text(self.text()),
            "constant" => Expr::Constant { tap: self.parsed() },
            "local" => Expr::Local(self.parsed()),
            "hygienic" => Expr::Hygienic { tap: self.parsed() },
            "function" => Expr::Function { tap: self.parsed() },
            "closure" => Expr::Closure(Box::new(Closure {
                moves: self.parsed(),
                params: self.list(Self::pat),
                body: self.expr(),
                captures: self.list(Self::parsed),
                owns_mutable: self.parsed(),
            })),
            "tuple" => Expr::Tuple(self.exprs()),
            "array" => Expr::Array(self.exprs()),
            "repeat" => Expr::Repeat { tap: self.parsed(), element: self.boxed() },
            "construct" => Expr::Construct {
                name: self.variant(),
                tap: self.optional(Self::parsed),
                fields: self.list(|reader| (reader.word(), reader.expr())),
                rest: self.optional(Self::boxed),
            },
            "range" => Expr::Range {
                closed: self.parsed(),
                start: self.optional(Self::boxed),
                end: self.optional(Self::boxed),
            },
            "field" => Expr::Field(self.word(), self.boxed()),
            "index" => Expr::Index { tap: self.optional(Self::parsed), base: self.boxed(), index: self.boxed() },
            "deref" => Expr::Deref(self.boxed()),
            "borrow" => Expr::Borrow { mutable: self.parsed(), place: self.boxed() },
            "coerce" => Expr::Coerce { tap: self.parsed(), value: self.boxed() },
            "cast" => Expr::Cast(scalar_type(self.word()), self.boxed()),
            "neg" => Expr::Unary { op: UnaryOp::Neg, tap: self.optional(Self::parsed), operand: self.boxed() },
            "not" => Expr::Unary { op: UnaryOp::Not, tap: self.optional(Self::parsed), operand: self.boxed() },
            "binary" => Expr::Binary(self.binary()),
            "update" => Expr::Update(self.binary()),
            "and" => Expr::And(self.boxed(), self.boxed()),
            "or" => Expr::Or(self.boxed(), self.boxed()),
            "assign" => Expr::Assign(Box::new(self.pat()), self.boxed()),
            "call" => Expr::Call { tap: self.parsed(), args: self.exprs() },
            "method" => Expr::Method { tap: self.parsed(), receiver: self.boxed(), args: self.exprs() },
            "apply" => Expr::Apply(self.boxed(), self.exprs()),
            "native" => Expr::Native { tap: self.parsed(), args: self.exprs() },
            word => self.control(word),
        }
    }

    fn control(&mut self, word: &str) -> Expr {
        match word {
            "block" => Expr::Block(self.exprs(), self.optional(Self::boxed)),
            "labelled" => Expr::Labelled(self.target(), self.boxed()),
            "let" => {
                Expr::Let { value: self.boxed(), otherwise: self.optional(Self::boxed), pattern: Box::new(self.pat()) }
            }
            "declare" => Expr::Declare(Box::new(self.pat())),
            "if" => Expr::If(self.boxed(), self.boxed(), self.optional(Self::boxed)),
            "matches" => Expr::Matches(self.boxed(), Box::new(self.pat())),
            "match" => Expr::Match(self.boxed(), self.list(Self::arm)),
            "loop" => Expr::Loop(self.unroll(), self.target(), self.boxed()),
            "for" => Expr::For(Box::new(For {
                tap: self.optional(Self::parsed),
                source: self.expr(),
                pattern: self.pat(),
                unroll: self.unroll(),
                target: self.target(),
                body: self.expr(),
            })),
            "break" => Expr::Break(self.target(), self.optional(Self::boxed)),
            "continue" => Expr::Continue(self.target()),
            "try" => Expr::Try { function: self.target(), tap: self.parsed(), value: self.boxed() },
            "panic" => Expr::Panic(self.format()),
            "print" => Expr::Print(self.format()),
            _ => malformed(word),
        }
    }

    fn number_type(&mut self) -> NumberType {
        match self.word() {
            "peer" => NumberType::Peer,
            "under" => NumberType::Under {
                cast: scalar_type(self.word()),
                fallback: if self.word() == "f64" { Scalar::F64 } else { Scalar::I32 },
            },
            word => NumberType::Exact(scalar_type(word)),
        }
    }

    fn binary(&mut self) -> Box<Binary> {
        let op = match self.word() {
            "add" => Operator::Arithmetic(BinaryOp::Add),
            "sub" => Operator::Arithmetic(BinaryOp::Sub),
            "mul" => Operator::Arithmetic(BinaryOp::Mul),
            "div" => Operator::Arithmetic(BinaryOp::Div),
            "rem" => Operator::Arithmetic(BinaryOp::Rem),
            "shl" => Operator::Arithmetic(BinaryOp::Shl),
            "shr" => Operator::Arithmetic(BinaryOp::Shr),
            "bitand" => Operator::Arithmetic(BinaryOp::And),
            "bitor" => Operator::Arithmetic(BinaryOp::Or),
            "bitxor" => Operator::Arithmetic(BinaryOp::Xor),
            "eq" => Operator::Compare(CompareOp::Eq),
            "ne" => Operator::Compare(CompareOp::Ne),
            "lt" => Operator::Compare(CompareOp::Lt),
            "le" => Operator::Compare(CompareOp::Le),
            "gt" => Operator::Reversed(CompareOp::Lt),
            "ge" => Operator::Reversed(CompareOp::Le),
            word => malformed(word),
        };
        Box::new(Binary { op, tap: self.optional(Self::parsed), left: self.expr(), right: self.expr() })
    }

    fn arm(&mut self) -> Arm {
        Arm { pattern: self.pat(), guard: self.optional(Self::expr), body: self.expr() }
    }

    fn unroll(&mut self) -> Unroll {
        match self.word() {
            "auto" => Unroll::Auto,
            "full" => Unroll::Full,
            times => Unroll::By(parse(times)),
        }
    }

    fn format(&mut self) -> Format {
        let piece = |reader: &mut Self| match reader.word() {
            "text" => Piece::Text(reader.text()),
            position => Piece::Argument { position: parse(position), spec: reader.text() },
        };
        Format { args: self.exprs(), pieces: self.list(piece) }
    }

    fn pat(&mut self) -> Pat {
        match self.word() {
            "_" => Pat::Wild,
            ".." => Pat::Rest,
            "bind" => Pat::Bind {
                id: self.parsed(),
                name: self.word(),
                mode: self.mode(),
                inner: self.optional(Self::pat).map(Box::new),
            },
            "equals" => Pat::Equals(self.expr()),
            "range" => {
                Pat::Range { closed: self.parsed(), start: self.optional(Self::expr), end: self.optional(Self::expr) }
            }
            "&" => Pat::Deref(Box::new(self.pat())),
            "unit" => Pat::Unit(self.variant()),
            "positional" => Pat::Positional(self.optional(Self::variant), self.list(Self::pat)),
            "named" => Pat::Named(self.variant(), self.list(|reader| (reader.word(), reader.pat()))),
            "slice" => Pat::Slice(self.list(Self::pat)),
            "or" => Pat::Or(self.list(Self::pat)),
            "place" => Pat::Place(self.expr()),
            word => malformed(word),
        }
    }

    fn mode(&mut self) -> Mode {
        match self.word() {
            "value" => Mode::Value,
            "mut" => Mode::Mut,
            "ref" => Mode::Ref,
            "ref-mut" => Mode::RefMut,
            word => malformed(word),
        }
    }
}
