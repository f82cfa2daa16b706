//! Which registers may be read, from the entry of a function on, before they are written.

use std::collections::BinaryHeap;

use falx_ir::{Expr, Kernel, Op, Scalar, Value, Var};

use super::flow::{End, Flow, Node, NodeId};
use super::partition::Partition;

/// How many registers are followed at once, each as one bit of a mask. With many live across many nodes, following
/// them singly would take longer than all the rest of a compilation.
const BATCH: usize = u64::BITS as usize;

/// A value or a variable, numbered so that both fit one table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Register(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Read,
    Write,
}

impl Register {
    pub(super) fn count(kernel: &Kernel) -> usize {
        kernel.values.len() + kernel.vars.len()
    }

    pub(super) fn of_value(value: Value) -> Self {
        Self(value.index())
    }

    pub(super) fn of_var(kernel: &Kernel, var: Var) -> Self {
        Self(kernel.values.len() + var.index())
    }

    pub(super) fn as_var(self, kernel: &Kernel) -> Option<Var> {
        self.0.checked_sub(kernel.values.len()).map(|number| Var(number as u32))
    }

    pub(super) fn ty(self, kernel: &Kernel) -> Scalar {
        kernel.values.get(self.0).copied().unwrap_or_else(|| kernel.vars[self.0 - kernel.values.len()].ty)
    }

    /// Visits each use of a register in `node`, in order.
    pub(super) fn uses(kernel: &Kernel, node: &Node<'_>, mut visit: impl FnMut(Self, Use)) {
        for &op in &node.ops {
            op.operands(|value| visit(Self::of_value(value), Use::Read));
            if let Op::Let(_, Expr::Get(var)) = *op {
                visit(Self::of_var(kernel, var), Use::Read);
            } else if let Op::Set(var, _) = *op {
                visit(Self::of_var(kernel, var), Use::Write);
            }
            op.results().iter().for_each(|&value| visit(Self::of_value(value), Use::Write));
        }
        if let End::Branch(condition, ..) = node.end {
            visit(Self::of_value(condition), Use::Read);
        }
    }
}

pub(super) struct Liveness {
    /// The registers that some node reads from another, in ascending order. No other is ever live at an entry.
    registers: Vec<Register>,
    /// For each node that is an entry: each batch of those with any that is live there, and its mask.
    live: Vec<Vec<(usize, u64)>>,
}

impl Liveness {
    /// Leaves out the registers that are `ignored`.
    pub(super) fn of(
        kernel: &Kernel,
        flow: &Flow<'_>,
        partition: &Partition,
        ignored: impl Fn(Register) -> bool,
    ) -> Self {
        let mut predecessors = vec![Vec::new(); flow.nodes.len()];
        let mut sites = vec![Sites::default(); Register::count(kernel)];
        for (id, node) in flow.nodes.iter().enumerate() {
            flow.successors(id).for_each(|next| predecessors[next].push(id));
            Register::uses(kernel, node, |register, usage| sites[register.0].add(id, usage));
        }
        let crosses_nodes = |&register: &Register| !sites[register.0].readers.is_empty() && !ignored(register);
        let registers: Vec<_> = (0..sites.len()).map(Register).filter(crosses_nodes).collect();

        let mut is_entry = vec![false; flow.nodes.len()];
        partition.functions.iter().flat_map(|function| &function.entries).for_each(|&node| is_entry[node] = true);
        let mut live = vec![Vec::new(); flow.nodes.len()];
        let mut search = Search { predecessors, masks: vec![Masks::default(); flow.nodes.len()] };
        for (batch, registers) in registers.chunks(BATCH).enumerate() {
            let found = search.run(registers.iter().map(|register| &sites[register.0]));
            found
                .into_iter()
                .filter(|&(node, _)| is_entry[node])
                .for_each(|(node, mask)| live[node].push((batch, mask)));
        }
        Self { registers, live }
    }

    pub(super) fn is_live(&self, register: Register, entry: NodeId) -> bool {
        let Ok(position) = self.registers.binary_search(&register) else { return false };
        let batches = &self.live[entry];
        let found = batches.binary_search_by_key(&(position / BATCH), |&(batch, _)| batch);
        found.is_ok_and(|at| batches[at].1 >> (position % BATCH) & 1 == 1)
    }

    /// The registers that are live at any of `entries`.
    pub(super) fn at_any(&self, entries: impl IntoIterator<Item = NodeId>) -> Vec<Register> {
        let mut masks = vec![0; self.registers.len().div_ceil(BATCH)];
        entries.into_iter().flat_map(|entry| &self.live[entry]).for_each(|&(batch, mask)| masks[batch] |= mask);
        let is_set = |&position: &usize| masks[position / BATCH] >> (position % BATCH) & 1 == 1;
        (0..self.registers.len()).filter(is_set).map(|position| self.registers[position]).collect()
    }
}

/// Where one register is used.
#[derive(Clone, Default)]
struct Sites {
    /// The nodes that read it before any write of their own.
    readers: Vec<NodeId>,
    writers: Vec<NodeId>,
}

impl Sites {
    fn add(&mut self, node: NodeId, usage: Use) {
        match usage {
            Use::Read if self.writers.last() == Some(&node) => {}
            Use::Read => self.readers.push(node),
            Use::Write => self.writers.push(node),
        }
    }
}

struct Search {
    predecessors: Vec<Vec<NodeId>>,
    /// For each node. All are empty between runs, so that a run costs only as much as its registers are live.
    masks: Vec<Masks>,
}

#[derive(Clone, Copy, Default)]
struct Masks {
    written: u64,
    /// At the node's start.
    live: u64,
    /// Those that are live, but have yet to be followed to its predecessors.
    fresh: u64,
}

impl Search {
    /// Walks back from each read of a batch until a write, and gives the mask of each node at which any is live.
    fn run<'s>(&mut self, batch: impl Iterator<Item = &'s Sites>) -> Vec<(NodeId, u64)> {
        let mut touched = Vec::new();
        // The last node goes first, so that it has usually heard from all of its successors.
        let mut pending = BinaryHeap::new();
        for (bit, sites) in batch.enumerate() {
            sites.writers.iter().for_each(|&node| self.masks[node].written |= 1 << bit);
            touched.extend(&sites.writers);
            pending.extend(sites.readers.iter().copied().filter(|&node| self.masks[node].add(1 << bit)));
        }
        while let Some(node) = pending.pop() {
            touched.push(node);
            let fresh = std::mem::take(&mut self.masks[node].fresh);
            for &before in &self.predecessors[node] {
                let masks = &mut self.masks[before];
                if masks.add(fresh & !masks.written) {
                    pending.push(before);
                }
            }
        }
        let masks = touched.into_iter().map(|node| (node, std::mem::take(&mut self.masks[node]).live));
        masks.filter(|&(_, live)| live != 0).collect()
    }
}

impl Masks {
    /// Makes registers live, and says whether the node must now be queued.
    fn add(&mut self, registers: u64) -> bool {
        let was_queued = self.fresh != 0;
        self.fresh |= registers & !self.live;
        self.live |= registers;
        !was_queued && self.fresh != 0
    }
}
