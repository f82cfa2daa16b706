//! Statements and control flow.
//!
//! Short of [`Syntax::DEEPEST_BRACES`], every `goto` leaves a pair of braces for a label just after them, since C++ lets
//! none pass a declaration.

use std::fmt::{Display, Write};

use falx_ir::{Block, Expr, FloatMode, Inst, Kernel, Label, Op, Root, Span, Unroll, Value};

use super::{Emitter, Syntax, Text};

/// An expression that is longer than this gets a name.
const FOLDED_WIDTH: usize = 64;

/// Indentation stops here, so that the text stays linear in the size of the kernel.
const DEEPEST_INDENT: usize = 24;

/// Whether each value is used just once, in the block and on the line that define it.
///
/// A polynomial is never folded into one side of a `?:`. A compiler would then compute it in a branch, and could not share
/// it between the sine and the cosine of one angle.
pub(super) fn foldable(kernel: &Kernel) -> Vec<bool> {
    #[derive(Clone, Copy, Default)]
    struct Uses {
        home: (usize, u32),
        near: u32,
        far: u32,
    }
    fn visit(kernel: &Kernel, block: &Block, blocks: &mut usize, uses: &mut [Uses]) {
        *blocks += 1;
        let id = *blocks;
        for Inst { op, span } in block {
            let here = (id, kernel[*span].line);
            op.operands(|value| {
                let uses = &mut uses[value.index()];
                *(if uses.home == here { &mut uses.near } else { &mut uses.far }) += 1;
            });
            op.results().iter().for_each(|value| uses[value.index()].home = here);
            op.blocks().for_each(|nested| visit(kernel, nested, blocks, uses));
        }
    }
    let mut uses = vec![Uses::default(); kernel.values.len()];
    visit(kernel, &kernel.body, &mut 0, &mut uses);
    let definitions = kernel.definitions();
    kernel.walk(|inst| {
        if let Op::Let(_, Expr::Select(_, then, otherwise)) = inst.op {
            for side in [then, otherwise].map(Value::index) {
                uses[side].far += u32::from(matches!(definitions[side], Some(Expr::Fma(..))));
            }
        }
    });
    uses.iter().map(|uses| (uses.near, uses.far) == (1, 0)).collect()
}

impl<D: Syntax> Emitter<'_, D> {
    pub fn line(&mut self, text: impl Display) {
        let location = self.kernel[self.span];
        if self.line_info && self.span != Span::NONE {
            let file = location.file.replace('\\', "/").replace(['"', '\n'], "_");
            let _ = writeln!(self.body, "#line {} \"{file}\"", location.line);
        }
        let _ = writeln!(self.body, "{:indent$}{text}", "", indent = 4 * self.depth.min(DEEPEST_INDENT));
    }

    /// Gives `value` a name.
    pub(super) fn define(&mut self, value: Value, text: &Text) {
        self.line(format!("const {} v{} = {};", self.kernel.ty(value), value.0, text.bare));
        self.values[value.index()] = Some(Text::tight(format!("v{}", value.0)));
    }

    /// Gives `value` a variable that a later statement sets, and gives its name.
    pub fn declare(&mut self, value: Value, initial: Option<Value>) -> Text {
        let name = Text::tight(format!("v{}", value.0));
        let initial = initial.map(|initial| format!(" = {}", self.value(initial).bare)).unwrap_or_default();
        self.line(format!("{} {name}{initial};", self.kernel.ty(value)));
        self.values[value.index()].insert(name).clone()
    }

    pub(super) fn statements(&mut self, block: &[Inst]) {
        for Inst { op, span } in block {
            if *span != Span::NONE {
                self.span = *span;
            }
            self.statement(op);
        }
    }

    fn statement(&mut self, op: &Op) {
        match *op {
            Op::Let(value, expr) => self.bind(value, expr),
            Op::Set(var, value) => self.line(format!("{} = {};", self.names.vars[var.index()], self.value(value).bare)),
            Op::Store(place, value) => self.store(place, value),
            Op::AtomicStore(place, value) => {
                let store = D::atomic_store(self, place, value);
                self.line(store.bare + ";");
            }
            Op::LoadWide(ref values, place) => self.load_wide(values, place),
            Op::StoreWide(place, ref values) => self.store_wide(place, values),
            Op::Barrier => self.line(format!("{};", D::barrier())),
            Op::Fence(scope) => {
                let fence = D::fence(&mut self.prelude, scope);
                self.line(format!("{fence};"));
            }
            Op::Call { function, ref args, result } => self.call(function, args, result),
            Op::If(condition, ref then, ref otherwise) => self.branch(condition, then, otherwise),
            Op::Block(label, ref body) => {
                if self.is_too_deep() {
                    self.statements(body)
                } else {
                    self.braces("{", body)
                }
                self.target(format!("end{}", label.0));
            }
            Op::Loop(label, ref body, unroll) => self.repeat(label, body, unroll),
            Op::Break(label) => self.jump(label, "break", "end"),
            Op::Continue(label) => self.jump(label, "continue", "next"),
            Op::Return => self.line("return;"),
            // Only an exported function has these.
            Op::Check(holds, _) => self.line(format!("if (!{}) {};", self.value(holds), D::trap())),
            Op::Cold => {}
            Op::Matrix(ref matrix) => D::matrix(self, matrix),
            Op::Print(_) | Op::Tile(_) => unreachable!("device form has no {op:?}"),
        }
    }

    fn bind(&mut self, value: Value, expr: Expr) {
        let ty = self.kernel.ty(value);
        let text = self.expression(ty, expr);
        // OpenCL fuses a product only into a sum in the same expression.
        let fusable = self.kernel.floats != FloatMode::Exact && ty.is_float();
        let width = if fusable { 4 * FOLDED_WIDTH } else { FOLDED_WIDTH };
        // The text of an opaque value could be repeated, and then the two copies need not agree.
        let movable = expr.is_pure() && !matches!(expr, Expr::Opaque(_));
        let fold = matches!(expr, Expr::Const(_) | Expr::Param(_))
            || movable && self.foldable[value.index()] && text.bare.len() <= width;
        if fold { self.values[value.index()] = Some(text) } else { self.define(value, &text) }
    }

    fn call(&mut self, function: u32, args: &[Value], result: Option<Value>) {
        let external = &self.kernel.externals[function as usize];
        let argument = |(&value, root): (&Value, &Option<Root>)| match root {
            Some(root) => Text::loose(format!("(u8*){} + {}", self.names.roots[root.index()], self.value(value))),
            None => self.value(value),
        };
        let arguments: Vec<_> = args.iter().zip(&external.pointers).map(argument).collect();
        let call = Text::call(&external.name, &Vec::from_iter(&arguments));
        match result {
            Some(value) => self.define(value, &call),
            None => self.line(format!("{call};")),
        }
    }

    fn branch(&mut self, condition: Value, then: &[Inst], otherwise: &[Inst]) {
        let condition = self.value(condition);
        if self.is_too_deep() {
            // No other branch starts at this length of the text.
            let id = self.body.len();
            self.line(format!("if (!{condition}) goto otherwise{id};"));
            self.statements(then);
            self.line(format!("goto joined{id}; otherwise{id}:;"));
            self.statements(otherwise);
            return self.line(format!("joined{id}:;"));
        }
        if then.is_empty() {
            return self.braces(&format!("if (!{condition}) {{"), otherwise);
        }
        self.line(format!("if ({}) {{", condition.bare));
        self.indented(|emitter| emitter.statements(then));
        if otherwise.is_empty() { self.line("}") } else { self.braces("} else {", otherwise) }
    }

    fn repeat(&mut self, label: Label, body: &[Inst], unroll: Unroll) {
        match unroll {
            Unroll::Full => self.line("#pragma unroll"),
            Unroll::By(times) => self.line(format!("#pragma unroll {}", times.max(1))),
            Unroll::Auto => {}
        }
        self.line("for (;;) {");
        self.loops.push(label);
        self.indented(|emitter| {
            if body.iter().any(|inst| continues_from_inner_loop(inst, label)) {
                emitter.braces("{", body);
                emitter.target(format!("next{}", label.0));
            } else {
                emitter.statements(body);
            }
        });
        self.loops.pop();
        self.line("}");
        self.target(format!("end{}", label.0));
    }

    fn jump(&mut self, label: Label, keyword: &str, prefix: &str) {
        if self.loops.last() == Some(&label) {
            return self.line(format!("{keyword};"));
        }
        self.line(format!("goto {prefix}{};", label.0));
        self.targets.insert(format!("{prefix}{}", label.0));
    }

    fn target(&mut self, name: String) {
        if self.targets.remove(&name) {
            self.line(format!("{name}:;"));
        }
    }

    fn is_too_deep(&self) -> bool {
        self.depth >= D::DEEPEST_BRACES
    }

    fn braces(&mut self, opening: &str, body: &[Inst]) {
        self.line(opening);
        self.indented(|emitter| emitter.statements(body));
        self.line("}");
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        self.depth -= 1;
    }
}

fn continues_from_inner_loop(inst: &Inst, outer: Label) -> bool {
    if let Op::Loop(..) = inst.op {
        inst.contains(&mut |op| *op == Op::Continue(outer))
    } else {
        inst.op.blocks().flatten().any(|inst| continues_from_inner_loop(inst, outer))
    }
}
