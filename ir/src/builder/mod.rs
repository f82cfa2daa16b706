//! The builder, and how it declares what a kernel's instructions refer to.

mod speculation;
mod statements;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use crate::{
    Block, Const, Expr, FloatMode, Global, Grid, Kernel, Label, Location, Param, Root, RootInfo, Scalar, Source, Space,
    Span, Value, Var, VarInfo,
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
    /// What stands for each value; at first, itself.
    aliases: Vec<Value>,
}

impl Builder {
    /// Starts an empty kernel.
    pub fn new(name: impl Into<String>, grid: Grid) -> Self {
        Self::extend(Kernel {
            name: name.into(),
            grid,
            floats: FloatMode::Exact,
            few_groups: false,
            max_registers: None,
            late_passes: true,
            simd: crate::Simd::WhereFaster,
            params: Vec::new(),
            roots: Vec::new(),
            values: Vec::new(),
            vars: Vec::new(),
            labels: 0,
            locations: vec![Location::default()],
            externals: Vec::new(),
            array_maps: Vec::new(),
            start: Vec::new(),
            reduction: None,
            body: Block::new(),
        })
    }

    /// Goes on at the end of a kernel's body.
    pub fn extend(kernel: Kernel) -> Self {
        let definitions = kernel.definitions();
        let aliases = (0..).map(Value).take(kernel.values.len()).collect();
        Self { kernel, outer: Vec::new(), span: Span::NONE, spans: HashMap::new(), definitions, aliases }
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
        self.kernel.roots.push(RootInfo {
            name: name.into(),
            space,
            strides: Vec::new(),
            is_trusted: false,
            is_zeroed: false,
        });
        Root(self.kernel.roots.len() as u32 - 1)
    }

    /// Declares the next buffer among the arguments.
    pub fn argument(&mut self, name: impl Into<String>, writable: bool) -> Root {
        self.root(name, Space::Global(Global { source: Source::Argument, writable, restrict: false, aligned: false }))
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
        self.root_once(name, Space::Global(Global { source, writable: true, restrict: false, aligned: false }))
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
        let value = Value(self.kernel.values.len() as u32);
        self.kernel.values.push(ty);
        self.definitions.push(None);
        self.aliases.push(value);
        value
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
        self.aliases[old.index()] = new;
    }

    /// What stands for `value`, after any [`Builder::alias`].
    pub fn resolve(&self, value: Value) -> Value {
        self.aliases[value.index()]
    }
}
