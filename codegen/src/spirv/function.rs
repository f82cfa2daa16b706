//! The body of the entry point: its statements and control flow.

use std::collections::{HashMap, HashSet};

use falx_ir::{self as ir, Const, Expr, Inst, Kernel, Label, Matrix, Root, Scalar, Unroll, Value};
use rspirv::spirv::{LoopControl, MemorySemantics, Op, Scope, SelectionControl, StorageClass, Word};

use super::Error;
use super::access::{self, Access, Pointer};
use super::writer::{Writer, ids};
use crate::barriers::BufferBarriers;

/// SPIR-V's universal limit.
const MAX_DEPTH: u32 = 1023;

/// What the two flavours do differently.
pub(super) trait Flavour {
    /// Whether branches must declare where they merge. If so, the kernel has only single-level jumps.
    const STRUCTURED: bool;
    /// What a barrier or fence orders, and how.
    const FENCE: MemorySemantics;

    /// Translates an expression that the flavours have no common instruction for, or that this one does better.
    fn expr(&mut self, w: &mut Writer, result: Value, expr: Expr, values: &[Word]) -> Option<Word>;

    /// The pointer to element `index` of a root.
    fn pointer(&mut self, w: &mut Writer, root: Root, index: Word, access: Access) -> Pointer;

    /// Translates an operation of matrix units, and gives its result if it has one.
    fn matrix(&mut self, w: &mut Writer, matrix: &Matrix, values: &[Word]) -> Option<Word>;

    /// Whether a float operation must be marked as rounded on its own.
    fn is_exact(&self, result: Value) -> bool;
}

/// Translates a kernel's body into the function that `w` has open.
pub(super) fn body<F: Flavour>(w: &mut Writer, kernel: &Kernel, flavour: &mut F) -> Result<(), Error> {
    if let Some(external) = kernel.externals.first() {
        return Err(Error::External(external.name.clone()));
    }
    let mut function = Function {
        w,
        kernel,
        flavour,
        values: vec![0; kernel.values.len()],
        vars: HashMap::new(),
        labels: HashMap::new(),
        reached: HashSet::new(),
        volatile: access::feeding_opaque(kernel),
        buffer_barriers: BufferBarriers::of(kernel),
        depth: 0,
    };
    function.declare_vars();
    function.block(&kernel.body)?;
    if w.is_reachable() {
        w.close(Op::Return, &[]);
    }
    Ok(())
}

pub(super) struct Function<'a, F> {
    pub(super) w: &'a mut Writer,
    pub(super) kernel: &'a Kernel,
    pub(super) flavour: &'a mut F,
    /// The id of each value that has been defined.
    pub(super) values: Vec<Word>,
    /// The loads that must happen exactly once.
    pub(super) volatile: HashSet<Value>,
    vars: HashMap<ir::Var, Word>,
    /// Where a break and a continue go.
    labels: HashMap<Label, [Word; 2]>,
    /// The blocks that some reachable branch goes to.
    reached: HashSet<Word>,
    buffer_barriers: BufferBarriers,
    depth: u32,
}

impl<F: Flavour> Function<'_, F> {
    pub(super) fn id(&self, value: Value) -> Word {
        self.values[value.index()]
    }

    fn declare_vars(&mut self) {
        self.kernel.walk(|inst| {
            let (ir::Op::Set(var, _) | ir::Op::Let(_, Expr::Get(var))) = inst.op else { return };
            self.vars.entry(var).or_insert_with(|| {
                let info = &self.kernel[var];
                let ty = self.w.ty(info.ty);
                let zero = self.w.constant(Const::from_bits(info.ty, 0));
                let id = self.w.variable(StorageClass::Function, ty, None);
                self.w.name(id, &info.name);
                self.w.effect(Op::Store, &[id, zero]);
                id
            });
        });
    }

    fn block(&mut self, block: &[Inst]) -> Result<(), Error> {
        if F::STRUCTURED && self.depth > MAX_DEPTH {
            return Err(Error::TooDeep(MAX_DEPTH));
        }
        self.depth += 1;
        for inst in block {
            if !self.w.is_reachable() {
                break;
            }
            self.statement(&inst.op)?;
        }
        self.depth -= 1;
        Ok(())
    }

    fn statement(&mut self, op: &ir::Op) -> Result<(), Error> {
        match *op {
            ir::Op::Let(value, expr) => self.values[value.index()] = self.expr(value, expr),
            ir::Op::Set(var, value) => self.w.effect(Op::Store, &[self.vars[&var], self.id(value)]),
            ir::Op::Store(place, value) => self.store(place, value),
            ir::Op::AtomicStore(place, value) => self.atomic_store(place, value),
            ir::Op::LoadWide(ref values, place) => self.load_wide(values, place),
            ir::Op::StoreWide(place, ref values) => self.store_wide(place, values),
            ir::Op::Barrier => {
                let group = self.w.scope(Scope::Workgroup);
                let mut semantics = F::FENCE;
                if !self.buffer_barriers.contains(op) {
                    semantics.remove(MemorySemantics::UNIFORM_MEMORY);
                }
                let semantics = self.ordering(semantics);
                self.w.effect(Op::ControlBarrier, &[group, group, semantics]);
            }
            ir::Op::Fence(scope) => {
                let scope = self.w.scope(if scope == ir::Scope::Group { Scope::Workgroup } else { Scope::Device });
                let semantics = self.ordering(F::FENCE);
                self.w.effect(Op::MemoryBarrier, &[scope, semantics]);
            }
            ir::Op::If(condition, ref then, ref otherwise) => self.branch(condition, then, otherwise)?,
            ir::Op::Loop(label, ref body, unroll) => self.repeat(label, body, unroll)?,
            ir::Op::Block(label, ref body) => {
                let after = self.w.label();
                self.labels.insert(label, [after; 2]);
                self.block(body)?;
                self.jump(after);
                self.join(after);
            }
            ir::Op::Break(label) => self.jump(self.labels[&label][0]),
            ir::Op::Continue(label) => self.jump(self.labels[&label][1]),
            ir::Op::Return => self.w.close(Op::Return, &[]),
            ir::Op::Matrix(ref matrix) => {
                if let Some(id) = self.flavour.matrix(self.w, matrix, &self.values) {
                    self.values[matrix.results[0].index()] = id;
                }
            }
            ir::Op::Cold => {}
            ir::Op::Call { .. } | ir::Op::Check(..) | ir::Op::Print(_) | ir::Op::Tile(_) => {
                unreachable!("{op:?} is refused, or not in device form")
            }
        }
        Ok(())
    }

    /// The operand of a barrier or a fence.
    fn ordering(&mut self, mut semantics: MemorySemantics) -> Word {
        if self.w.has_vulkan_model {
            semantics |= MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
        }
        self.w.constant(semantics.bits())
    }

    fn expr(&mut self, result: Value, expr: Expr) -> Word {
        if let Some(id) = self.flavour.expr(self.w, result, expr, &self.values) {
            return id;
        }
        let ty = self.kernel.ty(result);
        match expr {
            Expr::Const(constant) => self.w.constant(constant),
            Expr::Get(var) => self.w.op(Op::Load, ty, &[self.vars[&var]]),
            Expr::Unary(op, a) => self.unary(op, ty, a),
            Expr::Binary(op, a, b) => self.binary(op, result, a, b),
            Expr::Compare(op, a, b) => self.compare(op, a, b),
            Expr::Select(test, a, b) => self.w.op(Op::Select, ty, &[self.id(test), self.id(a), self.id(b)]),
            Expr::Cast(a) => self.cast(ty, a),
            Expr::Bitcast(a) => self.w.op(Op::Bitcast, ty, &[self.id(a)]),
            // The loads that it comes from are volatile.
            Expr::Opaque(a) => self.id(a),
            Expr::Load(place) => self.load(result, place),
            Expr::AtomicLoad(place) => self.atomic(Op::AtomicLoad, ty, place, &[]),
            Expr::Atomic(op, place, a) => self.atomic_update(op, ty, place, a),
            Expr::CompareExchange(place, expected, new) => {
                let on_failure = self.w.constant(Const::from_bits(Scalar::U32, 0));
                self.atomic(Op::AtomicCompareExchange, ty, place, &[on_failure, self.id(new), self.id(expected)])
            }
            Expr::Param(_)
            | Expr::Builtin(_)
            | Expr::Math(..)
            | Expr::Fma(..)
            | Expr::Shuffle(..)
            | Expr::Ballot(_)
            | Expr::Alloc(_) => unreachable!("{expr:?} was neither legalized nor translated by the flavour"),
        }
    }

    fn branch(&mut self, condition: Value, then: &[Inst], otherwise: &[Inst]) -> Result<(), Error> {
        let after = self.w.label();
        let [first, second] = [then, otherwise].map(|arm| if arm.is_empty() { after } else { self.w.label() });
        if first == second {
            return Ok(());
        }
        if F::STRUCTURED {
            self.w.effect_with(Op::SelectionMerge, ids(&[after]).chain([SelectionControl::NONE.into()]));
        }
        self.w.close(Op::BranchConditional, &[self.id(condition), first, second]);
        self.reached.extend([first, second]);
        for (label, arm) in [(first, then), (second, otherwise)].into_iter().filter(|(_, arm)| !arm.is_empty()) {
            self.w.open(label);
            self.block(arm)?;
            self.jump(after);
        }
        self.join(after);
        Ok(())
    }

    fn repeat(&mut self, label: Label, body: &[Inst], unroll: Unroll) -> Result<(), Error> {
        let [header, start, next, after] = std::array::from_fn(|_| self.w.label());
        self.labels.insert(label, [after, next]);
        self.jump(header);
        self.w.open(header);
        if F::STRUCTURED {
            let (control, count) = match unroll {
                Unroll::Full => (LoopControl::UNROLL, None),
                Unroll::By(0 | 1) => (LoopControl::DONT_UNROLL, None),
                Unroll::By(count) => (LoopControl::PARTIAL_COUNT, Some(count)),
                Unroll::Auto => (LoopControl::NONE, None),
            };
            self.w.effect_with(Op::LoopMerge, ids(&[after, next]).chain([control.into()]).chain(count.map(Into::into)));
        }
        self.jump(start);
        self.w.open(start);
        self.block(body)?;
        self.jump(next);
        if F::STRUCTURED || self.reached.contains(&next) {
            self.w.open(next);
            self.jump(header);
        }
        self.join(after);
        Ok(())
    }

    /// Ends the open block, if there is one, with a branch.
    fn jump(&mut self, target: Word) {
        if self.w.is_reachable() {
            self.reached.insert(target);
            self.w.close(Op::Branch, &[target]);
        }
    }

    /// Goes on at the block after a construct. A merge instruction has named it, even if nothing gets there.
    fn join(&mut self, after: Word) {
        if self.reached.contains(&after) {
            self.w.open(after);
        } else if F::STRUCTURED {
            self.w.open(after);
            self.w.close(Op::Unreachable, &[]);
        }
    }
}
