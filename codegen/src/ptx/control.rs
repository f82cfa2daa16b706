//! Statements, control flow and calls.

use std::fmt::{Display, Write};

use falx_ir::Scalar::{Bool, U8, U32};
use falx_ir::{Expr, Inst, Label, Op, Root, Scope, Span, Unroll, Value, is_cold};

use super::declaration::passed;
use super::operand::{Class, Operand, widened};
use super::{Emitter, list};

impl Emitter<'_> {
    pub(super) fn function_body(&mut self) {
        if self.chained {
            // Waiting first lets only one kernel start early, so a stream never fills the GPU with idle groups.
            self.line("griddepcontrol.wait");
            self.line("griddepcontrol.launch_dependents");
        }
        self.locate_roots();
        self.plan_pointers();
        self.vars = self.kernel.vars.iter().map(|var| self.copy(var.ty, Operand::int(var.ty, 0))).collect();
        if self.statements(&self.kernel.body) {
            self.line("ret");
        }
    }

    /// Says whether control may reach the block's end.
    fn statements(&mut self, block: &[Inst]) -> bool {
        for Inst { op, span } in block {
            self.locate(*span);
            self.statement(op);
            self.update_pointers(op);
        }
        block.last().is_none_or(|last| jump(&last.op).is_none())
    }

    /// Attributes the instructions that follow to a line of Rust.
    fn locate(&mut self, span: Span) {
        if !self.options.line_info || span == Span::NONE || span == std::mem::replace(&mut self.span, span) {
            return;
        }
        let location = self.kernel[span];
        let file = self.files.iter().position(|&file| file == location.file).unwrap_or_else(|| {
            self.files.push(location.file);
            self.files.len() - 1
        });
        let _ = writeln!(self.body, "    .loc {} {} {}", file + 1, location.line, location.column);
    }

    fn statement(&mut self, op: &Op) {
        match *op {
            Op::Let(value, Expr::Get(var)) if self.running_sums.contains(&value) => {
                self.values[value.index()] = Some(self.vars[var.index()]);
            }
            Op::Set(var, value) if self.value(value) == self.vars[var.index()] => {}
            Op::Let(value, expr) => self.values[value.index()] = Some(self.expression(self.kernel.ty(value), expr)),
            Op::Set(var, value) => {
                let bits = Class::of(self.kernel[var].ty).untyped();
                self.line(format!("mov.{bits} {}, {}", self.vars[var.index()], self.value(value)));
            }
            Op::Store(place, value) => self.store(place, value),
            Op::AtomicStore(place, value) => self.atomic_store(place, value),
            Op::LoadWide(ref values, place) => self.load_wide(values, place),
            Op::StoreWide(place, ref values) => self.store_wide(place, values),
            Op::Barrier => self.line("bar.sync 0"),
            Op::Fence(Scope::Group) => self.line("membar.cta"),
            Op::Fence(Scope::Device) => self.line("membar.gl"),
            Op::Call { function, ref args, result } => self.call(function, args, result),
            Op::Cold => {}
            Op::If(condition, ref then, ref otherwise) => self.branch(self.value(condition), then, otherwise),
            Op::Block(label, ref body) => {
                self.statements(body);
                self.label(format_args!("$end{}", label.0));
            }
            Op::Loop(label, ref body, unroll) => self.repeat(label, body, unroll),
            Op::Break(_) | Op::Continue(_) | Op::Return => jump(op).into_iter().for_each(|jump| self.line(jump)),
            Op::Matrix(ref matrix) => self.matrix(matrix),
            Op::Check(..) | Op::Print(_) | Op::Tile(_) => unreachable!("device form has no {op:?}"),
        }
    }

    fn label(&mut self, name: impl Display) {
        let _ = writeln!(self.body, "{name}:");
    }

    fn branch(&mut self, condition: Operand, then: &[Inst], otherwise: &[Inst]) {
        if let [only] = then
            && let Some(jump) = jump(&only.op)
        {
            self.line(format_args!("@{condition} {jump}"));
            self.statements(otherwise);
            return;
        }
        let id = self.branches;
        self.branches += 1;
        if is_cold(then) {
            self.line(format_args!("@{condition} bra $cold{id}"));
            self.out_of_line(id, then);
            self.statements(otherwise);
        } else if otherwise.is_empty() {
            self.line(format_args!("@!{condition} bra $joined{id}"));
            self.statements(then);
        } else {
            self.line(format_args!("@!{condition} bra $otherwise{id}"));
            self.side(id, then);
            self.label(format_args!("$otherwise{id}"));
            self.statements(otherwise);
        }
        self.label(format_args!("$joined{id}"));
    }

    /// Appends a side of branch `id` that does not fall into the code after the branch.
    fn side(&mut self, id: u32, block: &[Inst]) {
        if self.statements(block) {
            self.line(format_args!("bra $joined{id}"));
        }
    }

    /// Puts a cold side of branch `id` after the rest of the kernel.
    fn out_of_line(&mut self, id: u32, block: &[Inst]) {
        let hot = std::mem::take(&mut self.body);
        let span = std::mem::replace(&mut self.span, Span::NONE);
        self.label(format_args!("$cold{id}"));
        self.side(id, block);
        self.cold += &std::mem::replace(&mut self.body, hot);
        self.span = span;
    }

    fn repeat(&mut self, label: Label, body: &[Inst], unroll: Unroll) {
        self.label(format_args!("$next{}", label.0));
        if unroll == Unroll::By(1) {
            self.line(".pragma \"nounroll\"");
        }
        if self.statements(body) {
            self.line(format_args!("bra $next{}", label.0));
        }
        self.label(format_args!("$end{}", label.0));
    }

    /// The C ABI passes a `bool` or a narrow integer as 32 bits.
    fn call(&mut self, function: u32, args: &[Value], result: Option<Value>) {
        let external = &self.kernel.externals[function as usize];
        let operands: Vec<_> =
            args.iter().zip(&external.pointers).map(|(&arg, &root)| self.argument(arg, root)).collect();
        self.body += "    {\n";
        for (n, (operand, &ty)) in operands.into_iter().zip(&external.params).enumerate() {
            self.line(format_args!(".param .{} $argument{n}", passed(ty)));
            self.line(format_args!("st.param.{} [$argument{n}], {operand}", passed(ty)));
        }
        let callee = format!("{}, ({})", external.name, list((0..args.len()).map(|n| format!("$argument{n}"))));
        if let Some(value) = result {
            let ty = self.kernel.ty(value);
            self.line(format_args!(".param .{} $result", passed(ty)));
            self.line(format_args!("call ($result), {callee}"));
            let bits = self.read(widened(ty), format_args!("ld.param.{}", passed(ty)), "[$result]");
            let returned = self.wrap(if ty == Bool { U8 } else { ty }, bits);
            let is_true = (ty == Bool).then(|| self.compute(Bool, "setp.ne.u32", &[returned, Operand::int(U32, 0)]));
            self.values[value.index()] = Some(is_true.unwrap_or(returned));
        } else {
            self.line(format_args!("call {callee}"));
        }
        self.body += "    }\n";
    }

    /// `root` is what the argument points into, if it is a pointer.
    fn argument(&mut self, value: Value, root: Option<Root>) -> Operand {
        match (root, self.kernel.ty(value)) {
            (Some(root), _) => self.pointer(root, value),
            (None, Bool) => self.select(U32, [self.value(value), Operand::int(U32, 1), Operand::int(U32, 0)]),
            (None, _) => self.value(value),
        }
    }
}

/// The instruction of a jump.
fn jump(op: &Op) -> Option<String> {
    if let Op::Break(label) = op {
        Some(format!("bra $end{}", label.0))
    } else if let Op::Continue(label) = op {
        Some(format!("bra $next{}", label.0))
    } else {
        (*op == Op::Return).then(|| "ret".to_owned())
    }
}
