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

mod record;

use std::collections::{HashMap, HashSet};

use falx_ir::{Builder, Const, Expr, Inst, Kernel, Label, Op, Place, Root, Space, Value, Var};

use self::record::Variation;
use super::MAX_OPS;
use crate::compile::flow::{End, Flow, NodeId, Pause};
use crate::compile::layout::{Home, Layout};
use crate::compile::liveness::{Register, Use};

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
    /// There is no need of it in a kernel of one stage.
    variation: Option<Variation>,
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
        let variation = (flow.stages.len() > 1).then(|| Variation::of(kernel));
        let often_written = used(kernel, flow, (0..flow.nodes.len()).filter(|&id| !flow.nodes[id].cold), Use::Write);
        let definitions = kernel.definitions();
        Self { kernel, flow, layout, blank, definitions, recomputation, variation, often_written, room: 4 * ops + 1000 }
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
            read: used(kernel, flow, reach.iter().copied(), Use::Read),
            zeros: HashSet::new(),
            is_first: number == 0,
            may_defer,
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
    read: HashSet<Register>,
    /// The rare variables that were zero as the stage started, and that nothing so far may have assigned.
    zeros: HashSet<Var>,
    is_first: bool,
    may_defer: bool,
}

impl Copier<'_> {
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
        for inst @ Inst { op, .. } in block {
            if self.b.has_jumped() {
                return;
            }
            match *op {
                Op::Barrier => self.pause(op),
                Op::Break(label) => self.jump(self.jumps[&label][0].clone()),
                Op::Continue(label) => self.jump(self.jumps[&label][1].clone()),
                Op::If(condition, ref then, ref otherwise) => {
                    let condition = self.value(condition);
                    if let Some(known) = self.b.as_const(condition) {
                        self.block(if known.as_bool() { then } else { otherwise });
                        continue;
                    }
                    let [then, otherwise] = [then, otherwise].map(|side| self.nested(|this| this.block(side)));
                    let is_passed = falls_through(&then) || falls_through(&otherwise);
                    self.construct(Op::If(condition, then, otherwise), is_passed);
                }
                Op::Block(label, ref body) => self.exit(|this, exit| {
                    this.jumps.insert(label, [Op::Break(exit), Op::Break(exit)]);
                    this.block(body);
                }),
                Op::Loop(label, ref body, unroll) => {
                    inst.assignments(|var| _ = self.zeros.remove(&var));
                    let copy = self.b.label();
                    self.jumps.insert(label, [Op::Break(copy), Op::Continue(copy)]);
                    let body = self.nested(|this| this.block(body));
                    // One that always meets a barrier takes a single turn in this stage.
                    let continues = |inst: &Inst| inst.contains(&mut |op| *op == Op::Continue(copy));
                    let repeats = falls_through(&body) || body.iter().any(continues);
                    let op = if repeats { Op::Loop(copy, body, unroll) } else { Op::Block(copy, body) };
                    self.construct(op, self.left.contains(&copy));
                }
                Op::Let(value, Expr::Get(var)) if self.zeros.contains(&var) => {
                    let zero = self.b.constant(Const::from_bits(self.source.kernel[var].ty, 0));
                    self.values.insert(value, zero);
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
                        self.zeros.remove(&var);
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

    /// The copy of a value. One that an earlier stage defined, and did not keep, is cheap to make again.
    fn value(&mut self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or_else(|| self.recompute(value))
    }

    fn recompute(&mut self, value: Value) -> Value {
        let mut expr = self.source.definitions[value.index()].expect("only an expression defines a value");
        expr.operands_mut(|operand| *operand = self.value(*operand));
        self.b.emit(self.source.kernel.ty(value), expr)
    }
}

fn falls_through(block: &[Inst]) -> bool {
    !block.last().is_some_and(|last| last.op.is_jump())
}
