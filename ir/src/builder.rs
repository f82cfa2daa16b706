//! Appends instructions to a kernel, and folds those whose operands are constants.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{
    AtomicOp, BinaryOp, Block, Builtin, CompareOp, Const, Expr, External, FloatMode, Global, Grid, Inst, Kernel, Label,
    Location, MathOp, Message, Op, Param, Place, Root, RootInfo, Scalar, Scope, Source, Space, Span, UnaryOp, Unroll,
    Value, Var, VarInfo,
};

/// Builds a [`Kernel`]. It checks nothing; [`Kernel::verify`] does.
///
/// Whatever is appended after a jump is unreachable, and is dropped.
///
/// ```
/// use falx_ir::{Builder, Builtin, Grid, Message, Place, Scalar};
///
/// let mut b = Builder::new("double", Grid::Range(1));
/// let (root, len) = (b.argument("data", true), b.param(Scalar::U64));
/// let index = b.builtin(Builtin::Id(0));
/// let in_bounds = b.lt(index, len);
/// b.check(in_bounds, Message::out_of_bounds(len, index));
/// let old = b.load(Scalar::F32, Place { root, index });
/// let new = b.add(old, old);
/// b.store(Place { root, index }, new);
/// b.finish().verify()?;
/// # Ok::<(), falx_ir::VerifyError>(())
/// ```
#[derive(Debug)]
pub struct Builder {
    /// Its body is the block being built.
    kernel: Kernel,
    /// The blocks that enclose that one, outermost first.
    outer: Vec<Block>,
    span: Span,
    spans: HashMap<Location, Span>,
    definitions: Vec<Option<Expr>>,
    aliases: HashMap<Value, Value>,
}

macro_rules! binary_shorthands {
    ($($name:ident => $method:ident($op:path);)*) => {$(
        #[doc = concat!("Appends [`", stringify!($op), "`].")]
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.$method($op, a, b)
        }
    )*};
}

/// Declarations.
impl Builder {
    /// Starts an empty kernel.
    pub fn new(name: impl Into<String>, grid: Grid) -> Self {
        Self::extend(Kernel {
            name: name.into(),
            grid,
            floats: FloatMode::Exact,
            params: Vec::new(),
            roots: Vec::new(),
            values: Vec::new(),
            vars: Vec::new(),
            labels: 0,
            locations: vec![Location::default()],
            externals: Vec::new(),
            body: Block::new(),
        })
    }

    /// Goes on at the end of a kernel's body.
    pub fn extend(kernel: Kernel) -> Self {
        let definitions = kernel.definitions();
        let (spans, aliases) = Default::default();
        Self { kernel, outer: Vec::new(), span: Span::NONE, spans, definitions, aliases }
    }

    /// The kernel. Every block that was opened must have been closed.
    pub fn finish(self) -> Kernel {
        assert!(self.outer.is_empty(), "a block was left open");
        self.kernel
    }

    /// The kernel's tables. Its body is only the block being built.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The kernel's tables, to change them.
    pub fn kernel_mut(&mut self) -> &mut Kernel {
        &mut self.kernel
    }

    /// Declares the next field of the parameter block, and reads it. A narrow type travels as a `u32`.
    pub fn param(&mut self, ty: Scalar) -> Value {
        let stored = if ty.bits() < 32 { Scalar::U32 } else { ty };
        let offset = self.kernel.param_bytes().next_multiple_of(stored.size());
        self.kernel.params.push(Param { ty: stored, offset });
        let value = self.emit(stored, Expr::Param(self.kernel.params.len() as u32 - 1));
        self.cast(ty, value)
    }

    /// Declares a root.
    pub fn root(&mut self, name: impl Into<String>, space: Space) -> Root {
        self.kernel.roots.push(RootInfo { name: name.into(), space });
        Root(self.kernel.roots.len() as u32 - 1)
    }

    /// Declares the next buffer among the arguments.
    pub fn argument(&mut self, name: impl Into<String>, writable: bool) -> Root {
        self.root(name, Space::Global(Global { source: Source::Argument, writable, restrict: false }))
    }

    /// Declares local memory.
    pub fn local(&mut self, name: impl Into<String>, bytes: u64) -> Root {
        self.root(name, Space::Local(bytes.max(1)))
    }

    /// Declares private memory.
    pub fn private(&mut self, name: impl Into<String>, bytes: u64) -> Root {
        self.root(name, Space::Private(bytes.max(1)))
    }

    /// Declares a constant table, or finds an equal one.
    pub fn table(&mut self, name: impl Into<String>, bytes: &[u8]) -> Root {
        self.root_once(name, Space::Constant(Arc::from(if bytes.is_empty() { &[0] } else { bytes })))
    }

    /// The root that the offsets from [`Expr::Alloc`] refer to.
    pub fn heap(&mut self) -> Root {
        self.implicit_root("heap", Source::Heap)
    }

    pub(crate) fn implicit_root(&mut self, name: &str, source: Source) -> Root {
        self.root_once(name, Space::Global(Global { source, writable: true, restrict: false }))
    }

    fn root_once(&mut self, name: impl Into<String>, space: Space) -> Root {
        let found = self.kernel.roots().find(|(_, info)| info.space == space).map(|(root, _)| root);
        found.unwrap_or_else(|| self.root(name, space))
    }

    /// Declares a variable.
    pub fn var(&mut self, name: impl Into<String>, ty: Scalar) -> Var {
        self.kernel.vars.push(VarInfo { name: name.into(), ty });
        Var(self.kernel.vars.len() as u32 - 1)
    }

    /// Declares a variable, and assigns to it.
    pub fn var_from(&mut self, name: impl Into<String>, value: Value) -> Var {
        let var = self.var(name, self.ty(value));
        self.set(var, value);
        var
    }

    /// Makes a label, for one block or loop.
    pub fn label(&mut self) -> Label {
        self.kernel.labels += 1;
        Label(self.kernel.labels - 1)
    }

    /// Makes a value that an instruction is yet to define.
    pub fn value(&mut self, ty: Scalar) -> Value {
        self.kernel.values.push(ty);
        self.definitions.push(None);
        Value(self.kernel.values.len() as u32 - 1)
    }

    /// Attributes what is appended from now on to a position in the user's source.
    pub fn at(&mut self, location: Location) {
        self.span = *self.spans.entry(location).or_insert_with(|| {
            self.kernel.locations.push(location);
            Span(self.kernel.locations.len() as u32 - 1)
        });
    }

    /// What instructions are attributed to now.
    pub fn span(&self) -> Span {
        self.span
    }

    /// Attributes what is appended from now on to `span`.
    pub fn set_span(&mut self, span: Span) {
        self.span = span;
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Scalar {
        self.kernel.ty(value)
    }

    /// The expression that defined a value.
    pub fn definition(&self, value: Value) -> Option<Expr> {
        self.definitions[value.index()]
    }

    /// The value, if it is a constant.
    pub fn as_const(&self, value: Value) -> Option<Const> {
        match self.definition(value)? {
            Expr::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// Has [`Builder::splice`] and [`Kernel::rewrite`] put `new` wherever a later instruction reads `old`.
    pub fn alias(&mut self, old: Value, new: Value) {
        self.aliases.insert(old, new);
    }

    /// What stands for `value`, after any [`Builder::alias`].
    pub fn resolve(&self, value: Value) -> Value {
        self.aliases.get(&value).copied().unwrap_or(value)
    }
}

/// Values.
impl Builder {
    /// Appends an expression, or gives a value that is known to equal it.
    pub fn emit(&mut self, ty: Scalar, expr: Expr) -> Value {
        let expr = expr.evaluate(ty, |value| self.as_const(value)).map_or(expr, Expr::Const);
        self.identity(ty, expr).unwrap_or_else(|| {
            let value = self.value(ty);
            self.push(Op::Let(value, expr));
            value
        })
    }

    /// The operand that an expression merely passes on, as in `x * 1`.
    pub(crate) fn identity(&self, ty: Scalar, expr: Expr) -> Option<Value> {
        use BinaryOp::{Add, And, Div, Mul, Or, Shl, Shr, Sub, Xor};
        let is = |value, wanted| self.as_const(value) == Some(Const::int(ty, wanted));
        match expr {
            Expr::Cast(a) | Expr::Bitcast(a) if self.ty(a) == ty => Some(a),
            Expr::Select(_, a, b) if a == b => Some(a),
            Expr::Select(condition, a, b) => self.as_const(condition).map(|known| if known.as_bool() { a } else { b }),
            Expr::Unary(UnaryOp::Not, a) => match self.definition(a)? {
                Expr::Unary(UnaryOp::Not, twice) => Some(twice),
                _ => None,
            },
            Expr::Binary(..) if ty.is_float() => None,
            Expr::Binary(Add | Sub | Or | Xor | Shl | Shr, a, b) if is(b, 0) => Some(a),
            Expr::Binary(Add | Or | Xor, a, b) if is(a, 0) => Some(b),
            Expr::Binary(Mul | Div, a, b) if is(b, 1) => Some(a),
            Expr::Binary(Mul, a, b) if is(a, 1) || is(b, 0) => Some(b),
            Expr::Binary(Mul | And, a, _) if is(a, 0) => Some(a),
            Expr::Binary(And, a, b) if is(b, 0) || is(a, -1) => Some(b),
            Expr::Binary(And, a, b) if is(b, -1) || a == b => Some(a),
            Expr::Binary(Or, a, b) if is(a, -1) || a == b => Some(a),
            Expr::Binary(Or, _, b) if is(b, -1) => Some(b),
            _ => None,
        }
    }

    /// Appends a constant.
    pub fn constant(&mut self, constant: impl Into<Const>) -> Value {
        let constant = constant.into();
        self.emit(constant.ty(), Expr::Const(constant))
    }

    /// Appends the constant `value as ty`.
    pub fn int(&mut self, ty: Scalar, value: impl Into<i128>) -> Value {
        self.constant(Const::int(ty, value.into()))
    }

    /// Appends the constant `value as ty`.
    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.constant(Const::float(ty, value))
    }

    /// Appends [`Expr::Builtin`].
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.emit(builtin.ty(), Expr::Builtin(builtin))
    }

    /// Appends [`Expr::Get`].
    pub fn get(&mut self, var: Var) -> Value {
        self.emit(self.kernel[var].ty, Expr::Get(var))
    }

    /// Appends [`Expr::Unary`].
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        let ty = match op {
            UnaryOp::FromF16 => Scalar::F32,
            UnaryOp::ToF16 => Scalar::U32,
            _ => self.ty(a),
        };
        self.emit(ty, Expr::Unary(op, a))
    }

    /// Appends [`UnaryOp::Not`].
    pub fn not(&mut self, a: Value) -> Value {
        self.unary(UnaryOp::Not, a)
    }

    /// Appends [`Expr::Binary`].
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Expr::Binary(op, a, b))
    }

    /// Appends [`Expr::Binary`], with a constant of the first operand's type as the second.
    pub fn binary_imm(&mut self, op: BinaryOp, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    /// Appends [`Expr::Compare`].
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.emit(Scalar::Bool, Expr::Compare(op, a, b))
    }

    /// Appends [`Expr::Compare`], with a constant of the first operand's type as the second.
    pub fn compare_imm(&mut self, op: CompareOp, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(self.ty(a), b);
        self.compare(op, a, b)
    }

    binary_shorthands! {
        add => binary(BinaryOp::Add);
        sub => binary(BinaryOp::Sub);
        mul => binary(BinaryOp::Mul);
        div => binary(BinaryOp::Div);
        and => binary(BinaryOp::And);
        or => binary(BinaryOp::Or);
        xor => binary(BinaryOp::Xor);
        shl => binary(BinaryOp::Shl);
        shr => binary(BinaryOp::Shr);
        eq => compare(CompareOp::Eq);
        ne => compare(CompareOp::Ne);
        lt => compare(CompareOp::Lt);
        le => compare(CompareOp::Le);
    }

    /// Appends [`Expr::Math`].
    pub fn math(&mut self, op: MathOp, a: Value) -> Value {
        self.emit(self.ty(a), Expr::Math(op, a))
    }

    /// Appends [`Expr::Fma`].
    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.emit(self.ty(a), Expr::Fma(a, b, c))
    }

    /// Appends [`Expr::Select`].
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Expr::Select(condition, a, b))
    }

    /// Converts between any two types: as `as` does, or to `bool` by comparing with zero.
    pub fn cast(&mut self, ty: Scalar, a: Value) -> Value {
        match (self.ty(a), ty) {
            (from, to) if from == to => a,
            (_, Scalar::Bool) => self.compare_imm(CompareOp::Ne, a, 0),
            (Scalar::Bool, Scalar::F32 | Scalar::F64) => {
                let int = self.cast(Scalar::U32, a);
                self.cast(ty, int)
            }
            _ => self.emit(ty, Expr::Cast(a)),
        }
    }

    /// The same bits as any other type of the same size.
    pub fn bitcast(&mut self, ty: Scalar, a: Value) -> Value {
        if ty.is_float() == self.ty(a).is_float() { self.cast(ty, a) } else { self.emit(ty, Expr::Bitcast(a)) }
    }

    /// Appends [`Expr::Load`].
    pub fn load(&mut self, ty: Scalar, place: Place) -> Value {
        self.emit(ty, Expr::Load(place))
    }

    /// Appends [`Expr::Atomic`].
    pub fn atomic(&mut self, op: AtomicOp, place: Place, value: Value) -> Value {
        self.emit(self.ty(value), Expr::Atomic(op, place, value))
    }

    /// Appends [`Expr::CompareExchange`].
    pub fn compare_exchange(&mut self, place: Place, expected: Value, new: Value) -> Value {
        self.emit(self.ty(new), Expr::CompareExchange(place, expected, new))
    }

    /// Appends [`Op::Call`] on scalars.
    pub fn call(&mut self, name: &str, args: Vec<Value>, result: Option<Scalar>) -> Option<Value> {
        self.call_with_pointers(name, args.into_iter().map(|arg| (None, arg)), result)
    }

    /// Appends [`Op::Call`], and declares the function if it is new. An argument with a root is a pointer; see
    /// [`External::pointers`].
    pub fn call_with_pointers(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = (Option<Root>, Value)>,
        result: Option<Scalar>,
    ) -> Option<Value> {
        let (pointers, args): (_, Vec<_>) = args.into_iter().unzip();
        let params = args.iter().map(|&arg| self.ty(arg)).collect();
        let external = External { name: name.into(), params, pointers, result };
        let externals = &mut self.kernel.externals;
        let function = externals.iter().position(|known| *known == external).unwrap_or_else(|| {
            externals.push(external);
            externals.len() - 1
        });
        let result = result.map(|ty| self.value(ty));
        self.push(Op::Call { function: function as u32, args, result });
        result
    }
}

/// Statements and control flow.
impl Builder {
    /// Appends an operation as it is.
    pub fn push(&mut self, op: Op) {
        if let Op::Let(value, expr) = op {
            self.definitions[value.index()] = Some(expr);
        }
        if !self.has_jumped() {
            self.kernel.body.push(Inst { op, span: self.span });
        }
    }

    /// Whether the block being built has ended in a jump.
    pub fn has_jumped(&self) -> bool {
        self.kernel.body.last().is_some_and(|last| last.op.is_jump())
    }

    /// Appends [`Op::Set`].
    pub fn set(&mut self, var: Var, value: Value) {
        self.push(Op::Set(var, value));
    }

    /// Appends [`Op::Store`].
    pub fn store(&mut self, place: Place, value: Value) {
        self.push(Op::Store(place, value));
    }

    /// Appends [`Op::Fence`].
    pub fn fence(&mut self, scope: Scope) {
        self.push(Op::Fence(scope));
    }

    /// Appends [`Op::Check`], unless it is known to hold.
    pub fn check(&mut self, holds: Value, message: Message) {
        if self.as_const(holds) != Some(true.into()) {
            self.push(Op::Check(holds, message));
        }
    }

    /// Starts a nested block, which takes what is appended until [`Builder::close`].
    pub fn open(&mut self) {
        self.outer.push(std::mem::take(&mut self.kernel.body));
    }

    /// Ends the block that was opened last, and gives it to the caller to put in an operation.
    pub fn close(&mut self) -> Block {
        let outer = self.outer.pop().expect("no block is open");
        std::mem::replace(&mut self.kernel.body, outer)
    }

    /// Gives what `build` appends as a block of its own.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let span = self.span;
        self.open();
        build(self);
        self.span = span;
        self.close()
    }

    /// Appends [`Op::If`] with an empty second block.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    /// Appends [`Op::If`].
    pub fn if_else(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let (then, otherwise) = (self.nested(then), self.nested(otherwise));
        self.push(Op::If(condition, then, otherwise));
    }

    /// Appends [`Op::Block`].
    pub fn block(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let label = self.label();
        let body = self.nested(|b| body(b, label));
        self.push(Op::Block(label, body));
    }

    /// Appends [`Op::Loop`].
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self, Label)) {
        let label = self.label();
        let body = self.nested(|b| body(b, label));
        self.push(Op::Loop(label, body, Unroll::Auto));
    }

    /// Leaves `label` if `condition` is true.
    pub fn break_if(&mut self, condition: Value, label: Label) {
        self.when(condition, |b| b.push(Op::Break(label)));
    }
}

impl Builtin {
    /// The type of its value.
    pub const fn ty(self) -> Scalar {
        match self {
            Self::LocalId(_) | Self::GroupId(_) | Self::SubgroupSize | Self::SubgroupLane | Self::SubgroupId => {
                Scalar::U32
            }
            _ => Scalar::U64,
        }
    }
}
