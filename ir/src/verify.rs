//! Checks that a kernel is well formed: visibility, types, jumps and form.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::{
    AtomicOp, BinaryOp, Block, Builtin, CompareOp, Expr, Grid, Kernel, Label, Location, Message, Op, Place, Root,
    Scalar, Space, Span, UnaryOp, Value, Var,
};

/// A kernel that is not well formed, which is a bug in whatever built it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VerifyError {
    /// The kernel's name.
    pub kernel: String,
    /// Where the instruction came from.
    pub location: Location,
    /// The rule that it breaks.
    pub problem: String,
}

impl std::fmt::Display for VerifyError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kernel, location: Location { file, line, .. }, problem } = self;
        write!(f, "kernel `{kernel}` is malformed at {file}:{line}: {problem}")
    }
}

impl std::error::Error for VerifyError {}

type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($problem:tt)*) => {
        if $holds { Ok(()) } else { Err(format!($($problem)*)) }
    };
}

impl Kernel {
    /// Checks that the kernel keeps every rule that can be seen without running it.
    pub fn verify(&self) -> Result<(), VerifyError> {
        let mut verifier = Verifier {
            kernel: self,
            visibility: vec![Visibility::Undefined; self.values.len()],
            labels: vec![LabelState::Unused; self.labels as usize],
            span: Span::NONE,
        };
        verifier.header().and_then(|()| verifier.block(&self.body)).map_err(|problem| VerifyError {
            kernel: self.name.clone(),
            location: self.locations.get(verifier.span.index()).copied().unwrap_or_default(),
            problem,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Undefined,
    Visible,
    Ended,
}

#[derive(Clone, Copy, PartialEq)]
enum LabelState {
    Unused,
    Block,
    Loop,
    Ended,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    visibility: Vec<Visibility>,
    labels: Vec<LabelState>,
    span: Span,
}

impl Verifier<'_> {
    fn header(&self) -> Checked {
        let mut end = 0u32;
        for param in &self.kernel.params {
            let size = param.ty.size();
            ensure!(size >= 4 && param.offset == end.next_multiple_of(size), "{param:?} is misplaced")?;
            end = param.offset + size;
        }
        match self.kernel.grid {
            Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims) => {
                ensure!((1..=3).contains(&dims), "it has {dims} dimensions")
            }
            Grid::Groups(size) => ensure!(!size.contains(&0), "its groups are empty"),
        }
    }

    fn block(&mut self, block: &Block) -> Checked {
        for (at, inst) in block.iter().enumerate() {
            self.span = inst.span;
            ensure!(inst.span.index() < self.kernel.locations.len(), "a span is not declared")?;
            ensure!(!inst.op.is_jump() || at + 1 == block.len(), "an instruction follows a jump")?;
            self.scoped(&inst.op)?;
            self.op(&inst.op)?;
        }
        for result in block.iter().flat_map(|inst| inst.op.results()) {
            self.visibility[result.index()] = Visibility::Ended;
        }
        Ok(())
    }

    /// Checks that the operands are visible, and then makes the results so.
    fn scoped(&mut self, op: &Op) -> Checked {
        let mut hidden = None;
        op.operands(|value| {
            hidden = hidden.or((self.visibility.get(value.index()) != Some(&Visibility::Visible)).then_some(value))
        });
        if let Some(value) = hidden {
            return Err(format!("{value} is not in scope in {op:?}"));
        }
        for result in op.results() {
            ensure!(
                self.visibility.get(result.index()) == Some(&Visibility::Undefined),
                "{result} cannot be defined here"
            )?;
            self.visibility[result.index()] = Visibility::Visible;
        }
        Ok(())
    }

    fn op(&mut self, op: &Op) -> Checked {
        if let Some((place, value)) = op.access() {
            self.access(op, place, self.kernel.ty(value))?;
        }
        match op {
            Op::Let(value, expr) => {
                let ty = self.kernel.ty(*value);
                ensure!(self.expr(ty, *expr)?, "`{value}: {ty} = {expr}` is ill-typed or out of place")
            }
            Op::Set(var, value) => self.expect(*value, self.var(*var)?),
            Op::LoadWide(values, place) | Op::StoreWide(place, values) => self.wide(*place, values),
            Op::Store(..) | Op::AtomicStore(..) | Op::Barrier | Op::Fence(_) | Op::Cold | Op::Return => Ok(()),
            Op::Call { function, args, result } => {
                let external = self.kernel.externals.get(*function as usize).ok_or("a function is not declared")?;
                let ty = |value: &Value| self.kernel.ty(*value);
                let global = |root: Root| self.kernel.bindings().any(|(binding, _)| binding == root);
                let mut pointers = external.pointers.iter().zip(&external.params);
                let fits = args.iter().map(ty).eq(external.params.iter().copied())
                    && external.pointers.len() == args.len()
                    && pointers.all(|(root, &ty)| root.is_none_or(|root| global(root) && ty == Scalar::U64));
                ensure!(fits && result.as_ref().map(ty) == external.result, "`{}` is called wrongly", external.name)
            }
            Op::Check(holds, message) => {
                ensure!(self.in_source_form(), "a check is left in device form")?;
                ensure!(message.operands.len() <= Message::MAX_FAULT_OPERANDS, "a check has too many operands")?;
                self.expect(*holds, Scalar::Bool)
            }
            Op::Tile(tile) => {
                ensure!(matches!(self.kernel.grid, Grid::Tiles(_)), "a tile is in a kernel of items")?;
                ensure!(!tile.shape.contains(&0), "a tile is empty")?;
                op.blocks().try_for_each(|body| self.block(body))
            }
            Op::Matrix(matrix) => {
                matrix.places.iter().try_for_each(|place| self.expect(place.index, Scalar::U64))?;
                let is_declared = |map: u32| (map as usize) < self.kernel.array_maps.len();
                ensure!(matrix.op.array_map().is_none_or(is_declared), "a map is not declared")?;
                let is_word = |&value: &Value| self.kernel.ty(value).bits() == 32;
                ensure!(matrix.args.iter().chain(&matrix.results).all(is_word), "a matrix unit takes only words")
            }
            Op::Print(_) => ensure!(self.in_source_form(), "a print is left in device form"),
            Op::If(condition, then, otherwise) => {
                self.expect(*condition, Scalar::Bool)?;
                self.block(then)?;
                self.block(otherwise)
            }
            Op::Block(label, body) => self.labelled(*label, LabelState::Block, body),
            Op::Loop(label, body, _) => self.labelled(*label, LabelState::Loop, body),
            Op::Break(label) => {
                ensure!(
                    matches!(self.label_state(*label), LabelState::Block | LabelState::Loop),
                    "{label} does not enclose its break"
                )
            }
            Op::Continue(label) => {
                ensure!(self.label_state(*label) == LabelState::Loop, "{label} is not an enclosing loop")
            }
        }
    }

    fn labelled(&mut self, label: Label, kind: LabelState, body: &Block) -> Checked {
        ensure!(self.label_state(label) == LabelState::Unused, "{label} cannot be used here")?;
        self.labels[label.index()] = kind;
        self.block(body)?;
        self.labels[label.index()] = LabelState::Ended;
        Ok(())
    }

    fn access(&self, op: &Op, Place { root, index }: Place, ty: Scalar) -> Checked {
        if self.in_source_form() || self.kernel.ty(index) != Scalar::U32 {
            self.expect(index, Scalar::U64)?;
        }
        ensure!(ty != Scalar::Bool, "{root} is accessed as bool")?;
        let (writable, shared) = match self.kernel.roots.get(root.index()).ok_or("a root is not declared")?.space {
            Space::Global(global) => (global.writable, true),
            Space::Local(_) => (true, true),
            Space::Private(_) => (true, false),
            Space::Constant(_) => (false, false),
        };
        ensure!(writable || !op.writes(), "{root} is read-only")?;
        ensure!(!op.is_atomic() || (shared && ty.bits() >= 32), "{root} has no atomics of {ty}")
    }

    fn wide(&self, place: Place, values: &[Value]) -> Checked {
        let ty = self.kernel.ty(*values.first().ok_or("a wide access is empty")?);
        values.iter().try_for_each(|&value| self.expect(value, ty))?;
        ensure!(
            matches!(self.kernel[place.root].space, Space::Global(_) | Space::Local(_)),
            "a wide access is neither global nor local"
        )?;
        ensure!(matches!(values.len() * ty.size() as usize, 8 | 16), "a wide access is not of 8 or 16 bytes")
    }

    /// Whether `expr` can define a value of type `ty`.
    fn expr(&self, ty: Scalar, expr: Expr) -> Checked<bool> {
        use Scalar::{Bool, F32, U32, U64};
        let of = |value| self.kernel.ty(value);
        Ok(match expr {
            Expr::Const(constant) => constant.ty() == ty,
            Expr::Param(index) => self.kernel.params.get(index as usize).is_some_and(|param| param.ty == ty),
            Expr::Builtin(builtin) => builtin.ty() == ty && self.has(builtin),
            Expr::Get(var) => self.var(var)? == ty,
            Expr::Unary(UnaryOp::FromF16, a) => (of(a), ty) == (U32, F32),
            Expr::Unary(UnaryOp::ToF16 | UnaryOp::ToBf16, a) => (of(a), ty) == (F32, U32),
            Expr::Unary(op, a) => of(a) == ty && unary_applies(op, ty),
            Expr::Binary(op, a, b) => of(a) == ty && of(b) == ty && binary_applies(op, ty),
            Expr::Math(_, a) => of(a) == ty && ty.is_float(),
            Expr::Fma(a, b, c) => [a, b, c].map(of) == [ty; 3] && ty.is_float(),
            Expr::Compare(op, a, b) => {
                ty == Bool && of(a) == of(b) && (of(a) != Bool || matches!(op, CompareOp::Eq | CompareOp::Ne))
            }
            Expr::Select(condition, a, b) => [condition, a, b].map(of) == [Bool, ty, ty],
            Expr::Cast(a) => of(a) != ty && ty != Bool && (of(a) != Bool || ty.is_int()),
            Expr::Bitcast(a) => of(a).bits() == ty.bits() && of(a).is_float() != ty.is_float(),
            Expr::Opaque(a) => of(a) == ty && ty.is_int(),
            Expr::Load(_) | Expr::AtomicLoad(_) => true,
            Expr::Atomic(op, _, a) => of(a) == ty && (ty.is_int() || op == AtomicOp::Add),
            Expr::CompareExchange(_, expected, new) => [expected, new].map(of) == [ty; 2] && ty.is_int(),
            Expr::Shuffle(a, lane) => [of(a), of(lane), ty] == [U32; 3],
            Expr::Ballot(a) => (of(a), ty) == (Bool, U64),
            Expr::Alloc(bytes) => (of(bytes), ty) == (U64, U64) && self.in_source_form(),
        })
    }

    fn has(&self, builtin: Builtin) -> bool {
        use Builtin::{Group, GroupCount, GroupId, GroupSize, Id, IdInGroup, LocalId, Range};
        match (builtin, self.kernel.grid) {
            (Id(dim) | Range(dim), Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims))
            | (IdInGroup(dim) | GroupSize(dim) | Group(dim) | GroupCount(dim), Grid::NdRange(dims)) => dim < dims,
            (LocalId(axis) | GroupId(axis), Grid::Groups(_)) => axis < 3,
            (LocalId(axis), Grid::Tiles(_)) => axis == 0,
            (Builtin::SubgroupSize | Builtin::SubgroupLane | Builtin::SubgroupId, _) => true,
            (Builtin::OrderedLanes, _) => self.in_source_form(),
            _ => false,
        }
    }

    fn in_source_form(&self) -> bool {
        !matches!(self.kernel.grid, Grid::Groups(_))
    }

    fn label_state(&self, label: Label) -> LabelState {
        self.labels.get(label.index()).copied().unwrap_or(LabelState::Ended)
    }

    fn var(&self, var: Var) -> Checked<Scalar> {
        self.kernel.vars.get(var.index()).map(|info| info.ty).ok_or_else(|| format!("{var} is not declared"))
    }

    fn expect(&self, value: Value, ty: Scalar) -> Checked {
        ensure!(self.kernel.ty(value) == ty, "{value} is {}, where {ty} is needed", self.kernel.ty(value))
    }
}

fn unary_applies(op: UnaryOp, ty: Scalar) -> bool {
    match op {
        UnaryOp::Neg => ty != Scalar::Bool,
        UnaryOp::Not => !ty.is_float(),
        UnaryOp::CountOnes | UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::ReverseBits => ty.is_int(),
        UnaryOp::Abs
        | UnaryOp::Sqrt
        | UnaryOp::Floor
        | UnaryOp::Ceil
        | UnaryOp::Trunc
        | UnaryOp::RoundEven
        | UnaryOp::FromF16
        | UnaryOp::ToF16
        | UnaryOp::ToBf16 => ty.is_float(),
    }
}

fn binary_applies(op: BinaryOp, ty: Scalar) -> bool {
    match op {
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => !ty.is_float(),
        BinaryOp::Shl | BinaryOp::Shr => ty.is_int(),
        BinaryOp::MulHigh => ty.is_unsigned(),
        BinaryOp::Packed(_) => ty == Scalar::U32,
        BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => ty.is_float(),
        BinaryOp::Add
        | BinaryOp::Sub
        | BinaryOp::Mul
        | BinaryOp::Div
        | BinaryOp::Rem
        | BinaryOp::Min
        | BinaryOp::Max => ty != Scalar::Bool,
    }
}
