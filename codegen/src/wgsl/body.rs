//! The entry point and its statements.

use falx_ir::{AtomicOp, Expr, Inst, Kernel, Op, Place, Value, Var};

use super::Listing;
use super::expression::Expressions;
use super::memory::Arrays;
use crate::barriers::BufferBarriers;

/// Writes the entry point of a kernel whose jumps all name the innermost loop.
pub(super) fn write(source: &mut Listing, kernel: &Kernel, arrays: &Arrays<'_>, long_integers: bool) {
    let expressions = Expressions::new(kernel, long_integers);
    let [x, y, z] = kernel.group();
    let mut inputs = vec!["@builtin(local_invocation_id) local_id: vec3u", "@builtin(workgroup_id) group_id: vec3u"];
    source.line("");
    if expressions.flat {
        source.line(format_args!("@compute @workgroup_size({})", x * y * z));
        inputs.extend([
            "@builtin(subgroup_size) subgroup_size: u32",
            "@builtin(subgroup_invocation_id) lane: u32",
            "@builtin(subgroup_id) subgroup_id: u32",
        ]);
    } else {
        source.line(format_args!("@compute @workgroup_size({x}, {y}, {z})"));
    }
    source.open(format_args!("fn main({})", inputs.join(", ")));
    for (var, info) in (0..).map(Var).zip(&kernel.vars) {
        source.line(format_args!("var {}: {};", expressions.variable(var), info.ty));
    }
    Body { source, kernel, arrays, expressions, buffer_barriers: BufferBarriers::of(kernel) }.block(&kernel.body);
    source.close();
}

struct Body<'a> {
    source: &'a mut Listing,
    kernel: &'a Kernel,
    arrays: &'a Arrays<'a>,
    expressions: Expressions<'a>,
    /// The barriers that order storage too.
    buffer_barriers: BufferBarriers,
}

impl Body<'_> {
    fn block(&mut self, block: &[Inst]) {
        block.iter().for_each(|inst| self.statement(&inst.op));
    }

    fn statement(&mut self, op: &Op) {
        match op {
            Op::Let(value, expr) => self.define(*value, *expr),
            Op::Set(var, Value(value)) => {
                self.source.line(format_args!("{} = v{value};", self.expressions.variable(*var)));
            }
            Op::Store(place, value) | Op::AtomicStore(place, value) => {
                self.source.line(self.arrays.store(*place, 0, *value));
            }
            Op::LoadWide(values, place) => self.load_wide(values, *place),
            Op::StoreWide(place, values) => self.store_wide(*place, values),
            Op::Barrier => {
                if self.buffer_barriers.contains(op) {
                    self.source.line("storageBarrier();");
                }
                self.source.line("workgroupBarrier();");
            }
            Op::If(Value(condition), then, otherwise) => self.branch(*condition, then, otherwise),
            Op::Loop(_, body, _) => self.nested("loop", body),
            Op::Break(_) => self.source.line("break;"),
            Op::Continue(_) => self.source.line("continue;"),
            Op::Return => self.source.line("return;"),
            Op::Cold => {}
            Op::Fence(_)
            | Op::Call { .. }
            | Op::Block(..)
            | Op::Check(..)
            | Op::Print(_)
            | Op::Tile(_)
            | Op::Matrix(_) => {
                unreachable!("{op:?} is refused or expanded, or not in device form")
            }
        }
    }

    fn nested(&mut self, head: impl std::fmt::Display, block: &[Inst]) {
        self.source.open(head);
        self.block(block);
        self.source.close();
    }

    fn branch(&mut self, condition: u32, then: &[Inst], otherwise: &[Inst]) {
        if then.is_empty() {
            return self.nested(format_args!("if !v{condition}"), otherwise);
        }
        self.nested(format_args!("if v{condition}"), then);
        if !otherwise.is_empty() {
            self.nested("else", otherwise);
        }
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "`Expressions::write` is exhaustive, and gets the rest")]
    fn define(&mut self, value: Value, expr: Expr) {
        let n = value.0;
        let text = match expr {
            Expr::Load(place) | Expr::AtomicLoad(place) => self.arrays.load(place, 0),
            Expr::Atomic(op, place, Value(a)) => format!("{}(&{}, v{a})", atomic(op), self.arrays.reference(place, 0)),
            Expr::CompareExchange(place, Value(expected), Value(new)) => {
                // WGSL's may fail although memory held what was expected.
                let place = self.arrays.reference(place, 0);
                self.source.line(format_args!("var found{n}: {};", self.kernel.ty(value)));
                self.source.open("loop");
                self.source.line(format_args!("let tried = atomicCompareExchangeWeak(&{place}, v{expected}, v{new});"));
                self.source.line(format_args!("found{n} = tried.old_value;"));
                self.source.line(format_args!("if tried.exchanged | (tried.old_value != v{expected}) {{ break; }}"));
                self.source.close();
                format!("found{n}")
            }
            Expr::Ballot(Value(a)) if !self.expressions.long_integers => format!("subgroupBallot(v{a}).xy"),
            Expr::Ballot(Value(a)) => {
                self.source.line(format_args!("let ballot{n} = subgroupBallot(v{a});"));
                format!("u64(ballot{n}.x) | (u64(ballot{n}.y) << 32u)")
            }
            _ => self.expressions.write(self.kernel.ty(value), expr),
        };
        self.source.line(format_args!("let v{n} = {text};"));
    }

    fn load_wide(&mut self, values: &[Value], place: Place) {
        let vector = self.arrays.vector(place, values.len());
        let first = values[0].0;
        if let Some(vector) = &vector {
            self.source.line(format_args!("let wide{first} = {vector};"));
        }
        for (lane, Value(n)) in values.iter().enumerate() {
            let text = if vector.is_some() { format!("wide{first}[{lane}]") } else { self.arrays.load(place, lane) };
            self.source.line(format_args!("let v{n} = {text};"));
        }
    }

    fn store_wide(&mut self, place: Place, values: &[Value]) {
        if let Some(vector) = self.arrays.vector(place, values.len()) {
            let lanes: Vec<_> = values.iter().map(|Value(n)| format!("v{n}")).collect();
            return self.source.line(format_args!("{vector} = vec{}({});", lanes.len(), lanes.join(", ")));
        }
        for (lane, &value) in values.iter().enumerate() {
            self.source.line(self.arrays.store(place, lane, value));
        }
    }
}

fn atomic(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Add => "atomicAdd",
        AtomicOp::Min => "atomicMin",
        AtomicOp::Max => "atomicMax",
        AtomicOp::And => "atomicAnd",
        AtomicOp::Or => "atomicOr",
        AtomicOp::Xor => "atomicXor",
        AtomicOp::Swap => "atomicExchange",
    }
}
