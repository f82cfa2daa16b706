//! Makes a kernel of each stage, so that the rest of the vectoriser knows nothing of barriers.
//!
//! It loads what is live from the item's record, goes on from the stage's barrier, and at the next one stores what has
//! changed and returns. The rest of each loop's turn is peeled:
//!
//! ```text
//! loop {                      load
//!     A                       B
//!     barrier        =>       loop {
//!     B                           A
//! }                               store; return
//!                             }
//! ```

use std::collections::{HashMap, HashSet};
use std::mem::offset_of;

use falx_ir::analysis::{Dependence, Origin};
use falx_ir::{Builder, Builtin, CompareOp, Expr, Inst, Kernel, Label, Op, Place, Root, Scalar, Space, Value, Var};

use super::MAX_OPS;
use crate::compile::flow::{End, Flow, NodeId, Pause};
use crate::compile::layout::{Home, Layout};
use crate::compile::liveness::{Register, Use};
use crate::program::Frame;

/// The most operations with which an index is computed again from the ids. Once loaded, its stride is unknown.
const MAX_RECOMPUTED: u32 = 32;

/// A stage as a kernel of its own.
pub(super) struct Standalone {
    pub kernel: Kernel,
    /// Indexed by root.
    pub homes: Vec<Home>,
    /// The private roots that hold the same in every lane.
    pub uniform_roots: Vec<Root>,
    /// Whether it may read what each root held before it. The first stage finds nothing in private arrays.
    pub is_read: Vec<bool>,
}

pub(super) struct Extractor<'k> {
    kernel: &'k Kernel,
    flow: &'k Flow<'k>,
    layout: &'k Layout,
    /// The kernel with no code and no values.
    blank: Kernel,
    definitions: Vec<Option<Expr>>,
    /// For each value, the operations that it takes from the ids and the parameters.
    recomputation: Vec<u32>,
    /// What may differ along a row. There is no need of it in a kernel of one stage.
    varying: Option<Dependence>,
    /// The registers that code which is not cold writes.
    often_written: HashSet<Register>,
    /// How many more operations all the stages may have. They overlap where barriers can be skipped.
    room: usize,
}

impl<'k> Extractor<'k> {
    pub(super) fn new(kernel: &'k Kernel, flow: &'k Flow<'k>, layout: &'k Layout) -> Self {
        let mut blank = kernel.clone();
        blank.body.clear();
        blank.values.clear();
        blank.labels = 0;
        let mut recomputation = vec![u32::MAX; kernel.values.len()];
        let mut ops = 0;
        kernel.walk(|inst| {
            ops += 1;
            if let Op::Let(value, expr) = inst.op
                && expr.is_cheap()
                && !kernel.ty(value).is_float()
            {
                let mut size = 1u32;
                expr.operands(|operand| size = size.saturating_add(recomputation[operand.index()]));
                recomputation[value.index()] = size;
            }
        });
        let origin = |op: &Op| match *op {
            Op::Let(_, Expr::Builtin(Builtin::LocalId(0))) => Origin::Source,
            Op::Let(_, Expr::Load(place)) if !kernel[place.root].space.is_read_only() => Origin::Source,
            _ if op.effects().synchronizes() => Origin::Source,
            _ => Origin::Operands,
        };
        let varying = (flow.stages.len() > 1).then(|| Dependence::of(kernel, origin));
        let often_written = used(kernel, flow, (0..flow.nodes.len()).filter(|&id| !flow.nodes[id].cold), Use::Write);
        let definitions = kernel.definitions();
        Self { kernel, flow, layout, blank, definitions, recomputation, varying, often_written, room: 4 * ops + 1000 }
    }

    /// The stage that has the nodes `reach`, unless it is too large, or its items may wait for each other.
    pub(super) fn stage(&mut self, number: usize, reach: &[NodeId], may_defer: bool) -> Option<Standalone> {
        let Self { kernel, flow, layout, .. } = *self;
        let yields_to = |stage: usize| flow.stages[stage].after == Some(Pause::Yield);
        let yields = |&node: &NodeId| matches!(flow.nodes[node].end, End::Pause(next) if yields_to(next));
        let size: usize = reach.iter().map(|&node| flow.nodes[node].ops.len()).sum();
        if yields_to(number) || reach.iter().any(yields) || size > self.room {
            return None;
        }
        let mut copier = Copier {
            source: self,
            b: Builder::extend(self.blank.clone()),
            homes: layout.homes.clone(),
            uniform_roots: Vec::new(),
            slots: HashMap::new(),
            values: HashMap::new(),
            jumps: HashMap::new(),
            left: HashSet::new(),
            written: used(kernel, flow, reach.iter().copied(), Use::Write),
            is_first: number == 0,
        };
        let warm = reach.iter().copied().filter(|&node| may_defer && !flow.nodes[node].cold);
        copier.enter(number, &used(kernel, flow, warm, Use::Read));
        match flow.stages[number].barrier {
            Some(barrier) => copier.resume(&kernel.body, barrier),
            None => copier.block(&kernel.body),
        }
        let Copier { b, homes, uniform_roots, .. } = copier;
        let mut kernel = b.finish();
        let size = kernel.values.len();
        self.room = self.room.saturating_sub(size);
        falx_ir::remove_dead_code(&mut kernel);
        let mut is_read = vec![false; kernel.roots.len()];
        kernel.walk(|inst| {
            if let Some((Place { root, .. }, _)) = inst.op.access().filter(|_| !inst.op.results().is_empty()) {
                is_read[root.index()] = number > 0 || !matches!(kernel[root].space, Space::Private(_));
            }
        });
        (size <= MAX_OPS).then_some(Standalone { kernel, homes, uniform_roots, is_read })
    }

    /// Whether a variable is nearly always zero, as those that note a fault are. It is stored wherever it is assigned.
    fn is_rare(&self, register: Register) -> bool {
        register.as_var(self.kernel).is_some()
            && register.ty(self.kernel).is_int()
            && self.layout.slots[register.0].is_some()
            && !self.often_written.contains(&register)
    }
}

fn used(kernel: &Kernel, flow: &Flow<'_>, nodes: impl Iterator<Item = NodeId>, how: Use) -> HashSet<Register> {
    let mut found = HashSet::new();
    for node in nodes {
        Register::uses(kernel, &flow.nodes[node], |register, usage| found.extend((usage == how).then_some(register)));
    }
    found
}

struct Copier<'a> {
    source: &'a Extractor<'a>,
    b: Builder,
    homes: Vec<Home>,
    uniform_roots: Vec<Root>,
    /// The root that stands for each offset in the record.
    slots: HashMap<i32, Root>,
    /// The latest copy of each value.
    values: HashMap<Value, Value>,
    /// What a break from each label, and a continue of it, have become.
    jumps: HashMap<Label, [Op; 2]>,
    /// The new labels that something breaks from.
    left: HashSet<Label>,
    written: HashSet<Register>,
    is_first: bool,
}

impl Copier<'_> {
    /// Restores what is live. The gang is deferred if a rare variable that is `often_read` is not zero.
    fn enter(&mut self, number: usize, often_read: &HashSet<Register>) {
        let Extractor { kernel, flow, layout, .. } = *self.source;
        if layout.yields {
            let place = self.slot(Layout::YIELDED_AT, Scalar::U32);
            let nowhere = self.b.constant(0u32);
            self.b.store(place, nowhere);
        }
        for register in layout.liveness.at_any([flow.stages[number].start]) {
            match register.as_var(kernel) {
                Some(var) if self.is_first => self.store_if_rare(var),
                Some(var) => {
                    let value = self.load(register);
                    if self.source.is_rare(register) && often_read.contains(&register) {
                        let is_set = self.b.compare_imm(CompareOp::Ne, value, 0);
                        self.b.when_cold(is_set, |b| b.push(Op::Return));
                    } else {
                        self.b.set(var, value);
                    }
                }
                None => {
                    let value = Value(register.0 as u32);
                    let is_quick = self.source.recomputation[value.index()] <= MAX_RECOMPUTED;
                    let copy = if is_quick { self.recompute(value) } else { self.load(register) };
                    self.values.insert(value, copy);
                }
            }
        }
    }

    /// Appends what follows `barrier`, which is somewhere in `block`.
    fn resume(&mut self, block: &[Inst], barrier: &Op) {
        let holds = |inst: &Inst| inst.contains(&mut |op| std::ptr::eq(op, barrier));
        let Some(at) = block.iter().position(holds) else { return };
        match &block[at].op {
            Op::Block(label, body) => self.exit(|this, exit| {
                this.jumps.insert(*label, [Op::Break(exit), Op::Break(exit)]);
                this.resume(body, barrier);
            }),
            Op::Loop(label, body, _) => self.exit(|this, exit| {
                this.exit(|this, again| {
                    this.jumps.insert(*label, [Op::Break(exit), Op::Break(again)]);
                    this.resume(body, barrier);
                });
                this.block(&block[at..=at]);
            }),
            op => op.blocks().for_each(|side| self.resume(side, barrier)),
        }
        self.block(&block[at + 1..]);
    }

    /// Appends as much of `block` as can be reached.
    fn block(&mut self, block: &[Inst]) {
        for Inst { op, .. } in block {
            if self.b.has_jumped() {
                return;
            }
            match *op {
                Op::Barrier => self.pause(op),
                Op::Break(label) => self.jump(self.jumps[&label][0].clone()),
                Op::Continue(label) => self.jump(self.jumps[&label][1].clone()),
                Op::If(condition, ref then, ref otherwise) => {
                    let condition = self.value(condition);
                    let [then, otherwise] = [then, otherwise].map(|side| self.nested(|this| this.block(side)));
                    let is_passed = falls_through(&then) || falls_through(&otherwise);
                    self.construct(Op::If(condition, then, otherwise), is_passed);
                }
                Op::Block(label, ref body) => self.exit(|this, exit| {
                    this.jumps.insert(label, [Op::Break(exit), Op::Break(exit)]);
                    this.block(body);
                }),
                Op::Loop(label, ref body, unroll) => {
                    let copy = self.b.label();
                    self.jumps.insert(label, [Op::Break(copy), Op::Continue(copy)]);
                    let body = self.nested(|this| this.block(body));
                    // One that always meets a barrier takes a single turn in this stage.
                    let continues = |inst: &Inst| inst.contains(&mut |op| *op == Op::Continue(copy));
                    let repeats = falls_through(&body) || body.iter().any(continues);
                    let op = if repeats { Op::Loop(copy, body, unroll) } else { Op::Block(copy, body) };
                    self.construct(op, self.left.contains(&copy));
                }
                Op::Let(value, mut expr) => {
                    expr.operands_mut(|operand| *operand = self.value(*operand));
                    let copy = self.b.emit(self.source.kernel.ty(value), expr);
                    self.values.insert(value, copy);
                }
                _ => {
                    let mut copy = op.clone();
                    copy.operands_mut(|operand| *operand = self.value(*operand));
                    self.b.push(copy);
                    if let Op::Set(var, _) = *op {
                        self.store_if_rare(var);
                    }
                }
            }
        }
    }

    fn jump(&mut self, jump: Op) {
        if let Op::Break(label) = jump {
            self.left.insert(label);
        }
        self.b.push(jump);
    }

    /// Appends a block, whose label `fill` is given.
    fn exit(&mut self, fill: impl FnOnce(&mut Self, Label)) {
        let label = self.b.label();
        let body = self.nested(|this| fill(this, label));
        let is_passed = falls_through(&body) || self.left.contains(&label);
        self.construct(Op::Block(label, body), is_passed);
    }

    /// Appends a construct. If nothing gets past it, a return stops the copying there.
    fn construct(&mut self, op: Op, is_passed: bool) {
        self.b.push(op);
        if !is_passed {
            self.b.push(Op::Return);
        }
    }

    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Vec<Inst> {
        self.b.open();
        fill(self);
        self.b.close()
    }

    /// Saves what the stage after `barrier` needs, and says that the group goes on there.
    fn pause(&mut self, barrier: &Op) {
        let Extractor { kernel, flow, layout, .. } = *self.source;
        let next = flow.stages.iter().position(|stage| stage.barrier.is_some_and(|op| std::ptr::eq(op, barrier)));
        let next = next.expect("a stage follows each barrier");
        for register in layout.liveness.at_any([flow.stages[next].start]) {
            let changed = match register.as_var(kernel) {
                Some(_) if self.source.is_rare(register) => None,
                Some(var) => (self.is_first || self.written.contains(&register)).then(|| self.b.get(var)),
                None => self.written.contains(&register).then(|| self.value(Value(register.0 as u32))),
            };
            if let Some(value) = changed {
                self.store(register, value);
            }
        }
        let root = self.b.argument("frame", true);
        self.homes.push(Home::Frame);
        let index = self.b.constant((offset_of!(Frame, next) / size_of::<u32>()) as u64);
        let next = self.b.constant(next as u32);
        self.b.store(Place { root, index }, next);
        self.b.push(Op::Return);
    }

    /// The copy of a value. One that an earlier stage defined, and did not keep, is cheap to make again.
    fn value(&mut self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or_else(|| self.recompute(value))
    }

    fn recompute(&mut self, value: Value) -> Value {
        let mut expr = self.source.definitions[value.index()].expect("only an expression defines a value");
        expr.operands_mut(|operand| *operand = self.value(*operand));
        self.b.emit(self.source.kernel.ty(value), expr)
    }

    fn store_if_rare(&mut self, var: Var) {
        let register = Register::of_var(self.source.kernel, var);
        if self.source.is_rare(register) {
            let value = self.b.get(var);
            self.store(register, value);
        }
    }

    fn load(&mut self, register: Register) -> Value {
        let kernel = self.source.kernel;
        let (place, stored) = self.slot_of(register);
        let varies = |varying: &Dependence| match register.as_var(kernel) {
            Some(var) => varying.var(var),
            None => varying.value(Value(register.0 as u32)),
        };
        if !self.source.varying.as_ref().is_none_or(varies) {
            self.uniform_roots.push(place.root);
        }
        let value = self.b.load(stored, place);
        self.b.cast(register.ty(kernel), value)
    }

    fn store(&mut self, register: Register, value: Value) {
        let (place, stored) = self.slot_of(register);
        let value = self.b.cast(stored, value);
        self.b.store(place, value);
    }

    /// Where a register is kept, and as what.
    fn slot_of(&mut self, register: Register) -> (Place, Scalar) {
        let ty = register.ty(self.source.kernel);
        let stored = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let offset = self.source.layout.slots[register.0].expect("what is live at a stage has a slot");
        (self.slot(offset, stored), stored)
    }

    fn slot(&mut self, offset: i32, ty: Scalar) -> Place {
        let root = *self.slots.entry(offset).or_insert_with(|| {
            self.homes.push(Home::Interleaved(offset as u64));
            self.b.private("slot", ty.size().into())
        });
        Place { root, index: self.b.constant(0u64) }
    }
}

fn falls_through(block: &[Inst]) -> bool {
    !block.last().is_some_and(|last| last.op.is_jump())
}
