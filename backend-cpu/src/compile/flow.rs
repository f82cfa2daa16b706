//! A kernel as a graph of straight-line nodes, cut into stages wherever an item pauses.

use std::collections::BTreeSet;
use std::ops::Range;

use falx_ir::analysis::Dependence;
use falx_ir::{BinaryOp, Expr, Inst, Kernel, Label, Op, Place, Source, Space, UnaryOp, Value};

use super::{cold, rows};

/// The most operations in a node, so that a long run of them can be shared out among functions.
const MAX_OPS: usize = 64;

/// A position in [`Flow::nodes`].
pub(super) type NodeId = usize;

pub(super) struct Flow<'k> {
    /// In the order of the kernel's text, so each value is defined ahead of its uses. Nothing leads to the first.
    pub nodes: Vec<Node<'k>>,
    /// The first is the kernel's start.
    pub stages: Vec<Stage<'k>>,
    /// The nodes of each loop that has no pause, from its head on. A loop is listed after those within it.
    pub loops: Vec<Range<NodeId>>,
}

/// Operations with no control flow among them.
pub(super) struct Node<'k> {
    pub ops: Vec<&'k Op>,
    pub end: End,
    /// Whether an item seldom gets here.
    pub cold: bool,
}

#[derive(Clone, Copy)]
pub(super) enum End {
    Jump(NodeId),
    Branch(Value, NodeId, NodeId),
    /// The item goes on in this stage.
    Pause(usize),
    Return,
    /// Ends the item, and may skip those of its group that have yet to run.
    Abandon,
}

/// All that an item can do from one node until it next pauses. Stages may share nodes.
pub(super) struct Stage<'k> {
    pub start: NodeId,
    /// `None` for the kernel's start.
    pub after: Option<Pause>,
    /// The barrier that it follows, which is known by its address.
    pub barrier: Option<&'k Op>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pause {
    /// Until every item has reached the barrier.
    Barrier,
    /// Until the other items have had a turn, since this one may be waiting for one of them.
    Yield,
}

impl End {
    /// The nodes that come next without a pause.
    pub(super) fn targets(self) -> impl Iterator<Item = NodeId> {
        let targets = match self {
            Self::Jump(to) => [Some(to), None],
            Self::Branch(_, then, otherwise) => [Some(then), Some(otherwise)],
            Self::Pause(_) | Self::Return | Self::Abandon => [None, None],
        };
        targets.into_iter().flatten()
    }

    /// The same end, with each of its targets replaced.
    pub(super) fn redirected(self, replace: impl Fn(NodeId) -> NodeId) -> Self {
        match self {
            Self::Jump(to) => Self::Jump(replace(to)),
            Self::Branch(condition, then, otherwise) => Self::Branch(condition, replace(then), replace(otherwise)),
            Self::Pause(_) | Self::Return | Self::Abandon => self,
        }
    }
}

impl<'k> Flow<'k> {
    pub(super) fn of(kernel: &'k Kernel) -> Self {
        let mut flow = Cutter::new(kernel).finish();
        cold::set_aside(kernel, &mut flow);
        flow
    }

    /// The nodes of a stage.
    pub(super) fn reach(&self, stage: usize) -> Vec<NodeId> {
        let mut reached = BTreeSet::new();
        let mut pending = vec![self.stages[stage].start];
        while let Some(node) = pending.pop() {
            if reached.insert(node) {
                pending.extend(self.nodes[node].end.targets());
            }
        }
        reached.into_iter().collect()
    }

    /// The nodes that may run next, pause or no pause.
    pub(super) fn successors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.nodes[node].end;
        let resumed = if let End::Pause(stage) = end { Some(self.stages[stage].start) } else { None };
        end.targets().chain(resumed)
    }
}

/// Stands for a node until [`Cutter::finish`], so that a jump can name one that is yet to begin.
type Mark = usize;

/// Where a break from a label, and a continue of it, lead.
#[derive(Clone, Copy, Default)]
struct Targets {
    exit: Mark,
    again: Mark,
}

struct Cutter<'k> {
    kernel: &'k Kernel,
    definitions: Vec<Option<Expr>>,
    /// Whether anything reads each value.
    used: Vec<bool>,
    varying_in_row: Dependence,
    /// How many more terms may get a branch of their own. Terms may share terms, which branches would multiply.
    splits_left: usize,
    /// Its ends and stages hold marks. Operations go into its last node.
    flow: Flow<'k>,
    /// The node of each mark.
    marked: Vec<NodeId>,
    labels: Vec<Targets>,
}

impl<'k> Cutter<'k> {
    fn new(kernel: &'k Kernel) -> Self {
        let mut used = vec![false; kernel.values.len()];
        kernel.walk(|inst| inst.op.operands(|value| used[value.index()] = true));
        Self {
            kernel,
            definitions: kernel.definitions(),
            used,
            varying_in_row: rows::varying(kernel),
            splits_left: kernel.values.len(),
            flow: Flow { nodes: Vec::new(), stages: Vec::new(), loops: Vec::new() },
            marked: Vec::new(),
            labels: vec![Targets::default(); kernel.labels as usize],
        }
    }

    fn finish(mut self) -> Flow<'k> {
        let start = self.mark();
        self.flow.stages.push(Stage { start, after: None, barrier: None });
        self.begin(start);
        self.block(&self.kernel.body, End::Return);
        let Self { mut flow, marked, .. } = self;
        flow.nodes.iter_mut().for_each(|node| node.end = node.end.redirected(|mark| marked[mark]));
        flow.stages.iter_mut().for_each(|stage| stage.start = marked[stage.start]);
        flow
    }

    fn mark(&mut self) -> Mark {
        self.marked.push(0);
        self.marked.len() - 1
    }

    fn begin(&mut self, mark: Mark) {
        self.marked[mark] = self.flow.nodes.len();
        self.flow.nodes.push(Node { ops: Vec::new(), end: End::Return, cold: false });
    }

    fn node(&mut self) -> &mut Node<'k> {
        self.flow.nodes.last_mut().expect("the first node has begun")
    }

    /// Ends the node with a jump to a new one.
    fn fall_through(&mut self) -> Mark {
        let next = self.mark();
        self.node().end = End::Jump(next);
        self.begin(next);
        next
    }

    fn pause(&mut self, pause: Pause, barrier: Option<&'k Op>, resume: Mark) {
        self.node().end = End::Pause(self.flow.stages.len());
        self.flow.stages.push(Stage { start: resume, after: Some(pause), barrier });
    }

    /// Appends `block`, and ends its last node: with `last`, unless the block ends in a jump.
    fn block(&mut self, block: &'k [Inst], mut last: End) {
        for inst in block {
            match inst.op {
                Op::Break(label) => last = End::Jump(self.labels[label.index()].exit),
                Op::Continue(label) => last = End::Jump(self.labels[label.index()].again),
                Op::Return => last = End::Return,
                Op::Cold => self.node().cold = true,
                Op::Barrier => self.construct(|this, after| this.pause(Pause::Barrier, Some(&inst.op), after)),
                Op::If(condition, ref then, ref otherwise) => {
                    self.construct(|this, after| this.conditional(condition, [then, otherwise], after));
                }
                Op::Block(label, ref body) => self.construct(|this, after| {
                    this.labels[label.index()].exit = after;
                    this.block(body, End::Jump(after));
                }),
                Op::Loop(label, ref body, _) => self.construct(|this, after| this.repeat(label, body, after)),
                Op::Let(..)
                | Op::Set(..)
                | Op::Store(..)
                | Op::AtomicStore(..)
                | Op::LoadWide(..)
                | Op::StoreWide(..)
                | Op::Fence(_)
                | Op::Call { .. }
                | Op::Check(..)
                | Op::Print(_)
                | Op::Tile(_)
                | Op::Matrix(_) => self.append(&inst.op),
            }
        }
        self.node().end = last;
    }

    fn append(&mut self, op: &'k Op) {
        if self.node().ops.len() == MAX_OPS {
            self.fall_through();
        }
        self.node().ops.push(op);
    }

    /// Has `add` end the node and add any more, and then begins the one after them, whose mark it is given.
    fn construct(&mut self, add: impl FnOnce(&mut Self, Mark)) {
        let after = self.mark();
        add(self, after);
        self.begin(after);
    }

    fn conditional(&mut self, condition: Value, sides: [&'k [Inst]; 2], after: Mark) {
        let starts = [self.mark(), self.mark()];
        self.branch(condition, starts);
        for (start, side) in starts.into_iter().zip(sides) {
            self.begin(start);
            self.block(side, End::Jump(after));
        }
    }

    /// Ends the node with a branch for each term of `condition`.
    ///
    /// The processor fuses such a branch with the term's comparison, whereas to combine the terms takes three
    /// instructions apiece. Row-invariant terms stay combined, since that is done once a row.
    fn branch(&mut self, mut condition: Value, [mut then, mut otherwise]: [Mark; 2]) {
        let mut later_terms = Vec::new();
        loop {
            let splits = self.splits_left > 0 && self.varying_in_row.value(condition);
            let definition = self.definitions[condition.index()].filter(|_| splits);
            if let Some(Expr::Unary(UnaryOp::Not, inverse)) = definition {
                condition = inverse;
                std::mem::swap(&mut then, &mut otherwise);
            } else if let Some(Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), first, second)) = definition {
                self.splits_left -= 1;
                let rest = self.mark();
                later_terms.push((rest, (second, then, otherwise)));
                condition = first;
                if op == BinaryOp::And { then = rest } else { otherwise = rest }
            } else {
                self.node().end = End::Branch(condition, then, otherwise);
                let Some((start, term)) = later_terms.pop() else { return };
                self.begin(start);
                (condition, then, otherwise) = term;
            }
        }
    }

    fn repeat(&mut self, label: Label, body: &'k [Inst], after: Mark) {
        let stages_before = self.flow.stages.len();
        let head = self.fall_through();
        let waits = self.may_wait(body, false);
        let again = if waits { self.mark() } else { head };
        self.labels[label.index()] = Targets { exit: after, again };
        self.block(body, End::Jump(again));
        if waits {
            self.begin(again);
            self.pause(Pause::Yield, None, head);
        }
        if self.flow.stages.len() == stages_before {
            self.flow.loops.push(self.marked[head]..self.flow.nodes.len());
        }
    }

    /// Whether `block`, in the body of a loop, reads an atomic through which items can signal to each other.
    ///
    /// A read of local memory does not count once the turn is `past_barrier`, as that of a vote is: the rest of the
    /// group has run since the last such read.
    fn may_wait(&self, block: &[Inst], mut past_barrier: bool) -> bool {
        block.iter().any(|Inst { op, .. }| {
            past_barrier |= *op == Op::Barrier;
            let is_read = op.is_atomic() && op.results().iter().any(|result| self.used[result.index()]);
            let signals = |(place, _): (Place, Value)| match self.kernel[place.root].space {
                Space::Global(global) => global.source == Source::Argument,
                Space::Local(_) => !past_barrier && !self.kernel[place.root].is_trusted,
                Space::Private(_) | Space::Constant(_) => false,
            };
            is_read && op.access().is_some_and(signals) || op.blocks().any(|nested| self.may_wait(nested, past_barrier))
        })
    }
}
