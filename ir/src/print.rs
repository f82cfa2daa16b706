//! The text form of a kernel, for people and for snapshot tests.

#![deny(clippy::wildcard_enum_match_arm)]

use std::fmt::{self, Display, Formatter};

use crate::{Block, Expr, FloatMode, Kernel, Label, Message, Op, Place, Root, Space, Unroll, Value, Var};

macro_rules! display_handles {
    ($($handle:ty => $prefix:literal),*) => {$(
        impl Display for $handle {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                write!(f, "{}{}", $prefix, self.0)
            }
        }
    )*};
}
display_handles!(Value => "v", Var => "$", Root => "@", Label => "'l");

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.root, self.index)
    }
}

impl Display for Message {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.template())?;
        self.operands.iter().try_for_each(|operand| write!(f, ", {operand}"))
    }
}

impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Const(constant) => write!(f, "{constant}"),
            Self::Param(index) => write!(f, "param {index}"),
            Self::Builtin(builtin) => write!(f, "{}", lower(builtin)),
            Self::Get(var) => write!(f, "{var}"),
            Self::Unary(op, a) => write!(f, "{} {a}", lower(op)),
            Self::Binary(op, a, b) => write!(f, "{} {a}, {b}", lower(op)),
            Self::Math(op, a) => write!(f, "{} {a}", lower(op)),
            Self::Fma(a, b, c) => write!(f, "fma {a}, {b}, {c}"),
            Self::Compare(op, a, b) => write!(f, "{} {a}, {b}", lower(op)),
            Self::Select(condition, a, b) => write!(f, "select {condition}, {a}, {b}"),
            Self::Cast(a) => write!(f, "cast {a}"),
            Self::Bitcast(a) => write!(f, "bitcast {a}"),
            Self::Opaque(a) => write!(f, "opaque {a}"),
            Self::Load(place) => write!(f, "{place}"),
            Self::AtomicLoad(place) => write!(f, "atomic load {place}"),
            Self::Atomic(op, place, a) => write!(f, "atomic {} {place}, {a}", lower(op)),
            Self::CompareExchange(place, expected, new) => write!(f, "compare_exchange {place}, {expected}, {new}"),
            Self::Shuffle(a, lane) => write!(f, "shuffle {a}, {lane}"),
            Self::Ballot(a) => write!(f, "ballot {a}"),
            Self::Alloc(bytes) => write!(f, "alloc {bytes}"),
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let params = list(self.params.iter().map(|param| param.ty));
        write!(f, "kernel {}({params}) over {}", self.name, lower(self.grid))?;
        if self.floats != FloatMode::Exact {
            write!(f, ", {} floats", lower(self.floats))?;
        }
        writeln!(f)?;
        for (root, info) in self.roots() {
            write!(f, "{root} {}: ", info.name)?;
            match &info.space {
                Space::Global(global) => {
                    let access = if global.writable { "mut " } else { "" };
                    let restrict = if global.restrict { "restrict " } else { "" };
                    writeln!(f, "{restrict}{access}{}", lower(global.source))
                }
                Space::Local(size) => writeln!(f, "local, {size} bytes"),
                Space::Private(size) => writeln!(f, "private, {size} bytes"),
                Space::Constant(bytes) => writeln!(f, "constant, {} bytes", bytes.len()),
            }?;
        }
        for (position, map) in self.array_maps.iter().enumerate() {
            writeln!(f, "map {position}: {map:?}")?;
        }
        for (var, info) in (0..).map(Var).zip(&self.vars) {
            writeln!(f, "{var} {}: {}", info.name, info.ty)?;
        }
        self.write_block(f, &self.body, 0)?;
        writeln!(f)
    }
}

impl Kernel {
    fn write_block(&self, f: &mut Formatter<'_>, block: &Block, indent: usize) -> fmt::Result {
        writeln!(f, "{{")?;
        for inst in block {
            write!(f, "{:1$}", "", indent + 2)?;
            self.write_op(f, &inst.op, indent + 2)?;
            writeln!(f)?;
        }
        write!(f, "{:indent$}}}", "")
    }

    fn write_op(&self, f: &mut Formatter<'_>, op: &Op, indent: usize) -> fmt::Result {
        if let Some(&first) = op.results().first() {
            write!(f, "{}: {} = ", list(op.results()), self.ty(first))?;
        }
        match op {
            Op::Let(_, expr) => write!(f, "{expr}"),
            Op::Set(var, value) => write!(f, "{var} = {value}"),
            Op::Store(place, value) => write!(f, "{place} = {value}"),
            Op::AtomicStore(place, value) => write!(f, "atomic store {place}, {value}"),
            Op::LoadWide(_, place) => write!(f, "wide {place}"),
            Op::StoreWide(place, values) => write!(f, "wide {place} = {}", list(values)),
            Op::Barrier => write!(f, "barrier"),
            Op::Fence(scope) => write!(f, "fence {}", lower(scope)),
            Op::Call { function, args, .. } => {
                write!(f, "call {}({})", self.externals[*function as usize].name, list(args))
            }
            Op::Check(holds, message) => write!(f, "check {holds}, {message}"),
            Op::Print(message) => write!(f, "print {message}"),
            Op::Tile(tile) => {
                let mut operands = Vec::new();
                op.operands(|operand| operands.push(operand));
                write!(f, "tile {} {:?} {}", tile.op.name(), tile.shape, list(operands))?;
                let Some(formula) = tile.op.formula() else { return Ok(()) };
                write!(f, " |{}| -> {} ", list(&formula.inputs), list(&formula.outputs))?;
                self.write_block(f, &formula.body, indent)
            }
            Op::Matrix(matrix) => {
                let args = matrix.args.iter().map(Value::to_string);
                write!(f, "{} {}", lower(matrix.op), list(matrix.places.iter().map(Place::to_string).chain(args)))
            }
            Op::Cold => write!(f, "cold"),
            Op::If(condition, then, otherwise) => {
                write!(f, "if {condition} ")?;
                self.write_block(f, then, indent)?;
                if otherwise.is_empty() {
                    return Ok(());
                }
                write!(f, " else ")?;
                self.write_block(f, otherwise, indent)
            }
            Op::Block(label, body) => {
                write!(f, "{label}: ")?;
                self.write_block(f, body, indent)
            }
            Op::Loop(label, body, unroll) => {
                write!(f, "{label}: loop ")?;
                if *unroll != Unroll::Auto {
                    write!(f, "unroll {} ", lower(unroll))?;
                }
                self.write_block(f, body, indent)
            }
            Op::Break(label) => write!(f, "break {label}"),
            Op::Continue(label) => write!(f, "continue {label}"),
            Op::Return => write!(f, "return"),
        }
    }
}

/// The name of a variant, in snake case.
fn lower(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
