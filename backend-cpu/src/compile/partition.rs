//! Shares the nodes out among functions of bounded size, with a bounded number of copies of each node.
//!
//! Cranelift's time for a function grows with its blocks times its live values, and its stack frame with those values.
//! So small functions keep the time linear in the kernel's size, and the stack shallow. Two things stand in the way:
//!
//! - A stage may be long.
//! - Stages overlap. After the first barrier of `if a { barrier }; if b { barrier }; …`, an item may skip any number of
//!   the others, so each stage reaches all the code that follows it.
//!
//! A stage's function therefore takes only the nearest of its nodes. An item that goes beyond those is finished by
//! calls to *parts*, each of which has a run of consecutive nodes. Most kernels need none.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::flow::{Flow, NodeId, Stage};

/// The most weight in a function. Running that much takes far longer than a call does.
const MAX_WEIGHT: usize = 2048;

/// The most stages that get a copy of one node.
const MAX_COPIES: usize = 4;

pub(super) struct Partition {
    /// A function for each stage, in their order, and then the parts.
    pub functions: Vec<Function>,
    /// The nodes at which parts are entered, numbered from 1 in their order.
    pub entries: BTreeMap<NodeId, u32>,
    /// Whether each node is in a loop that is never divided among functions.
    pub in_loop: Vec<bool>,
}

pub(super) struct Function {
    /// The stage whose items it loops over. A part has none, and runs one item.
    pub stage: Option<usize>,
    /// Where an item may come in, in ascending order. A stage has only its start.
    pub entries: Vec<NodeId>,
    /// In ascending order. An edge to any other node leads to one of [`Partition::entries`].
    pub nodes: Vec<NodeId>,
}

impl Partition {
    pub(super) fn of(flow: &Flow<'_>) -> Self {
        let Weights { weights, in_loop } = Weights::of(flow);
        let mut functions = stage_functions(flow, &weights);
        let beyond = functions.iter().flat_map(|function| exits(flow, &function.nodes)).collect();
        let parts = parts(flow, &weights, beyond);
        let entries = parts.iter().flat_map(|part| &part.entries).copied().zip(1..).collect();
        functions.extend(parts);
        Self { functions, entries, in_loop }
    }
}

struct Weights {
    /// Roughly the instructions in each node. A loop that fits in a function has all its weight at its head, so that
    /// it is taken whole or not at all, and its turns make no calls.
    weights: Vec<usize>,
    in_loop: Vec<bool>,
}

impl Weights {
    fn of(flow: &Flow<'_>) -> Self {
        let mut weights: Vec<_> = flow.nodes.iter().map(|node| node.ops.len() + 1).collect();
        let mut in_loop = vec![false; weights.len()];
        for nodes in flow.loops.iter().filter(|nodes| nodes.len() <= MAX_WEIGHT) {
            let total = weights[nodes.clone()].iter().sum();
            if total <= MAX_WEIGHT {
                weights[nodes.clone()].fill(0);
                weights[nodes.start] = total;
                in_loop[nodes.clone()].fill(true);
            }
        }
        Self { weights, in_loop }
    }
}

/// A search spreads from the starts of all stages at once, so each node goes to the stages that are nearest to it.
fn stage_functions(flow: &Flow<'_>, weights: &[usize]) -> Vec<Function> {
    let empty = |(number, stage): (usize, &Stage<'_>)| Function {
        stage: Some(number),
        entries: vec![stage.start],
        nodes: Vec::new(),
    };
    let mut functions: Vec<_> = flow.stages.iter().enumerate().map(empty).collect();
    let mut room = vec![MAX_WEIGHT; functions.len()];
    let mut holders = vec![Vec::new(); flow.nodes.len()];
    let starts = flow.stages.iter().enumerate().map(|(number, stage)| (number, stage.start));
    let (cold, warm): (VecDeque<_>, _) = starts.partition(|&(_, start)| flow.nodes[start].cold);
    // Stages that seldom run get what is left.
    for mut pending in [warm, cold] {
        while let Some((stage, node)) = pending.pop_front() {
            let is_wanted = holders[node].len() < MAX_COPIES || node == flow.stages[stage].start;
            if is_wanted && !holders[node].contains(&stage) && weights[node] <= room[stage] {
                holders[node].push(stage);
                room[stage] -= weights[node];
                functions[stage].nodes.push(node);
                pending.extend(flow.nodes[node].end.targets().map(|next| (stage, next)));
            }
        }
    }
    functions.iter_mut().for_each(|function| function.nodes.sort_unstable());
    functions
}

/// Where edges lead out of `nodes`, which are in ascending order.
fn exits(flow: &Flow<'_>, nodes: &[NodeId]) -> impl Iterator<Item = NodeId> {
    let targets = nodes.iter().flat_map(|&node| flow.nodes[node].end.targets());
    targets.filter(|next| nodes.binary_search(next).is_err())
}

/// The parts that hold all that an item can reach from `entries` before it pauses.
fn parts(flow: &Flow<'_>, weights: &[usize], mut entries: BTreeSet<NodeId>) -> Vec<Function> {
    let mut reached = BTreeSet::new();
    let mut pending = Vec::from_iter(entries.iter().copied());
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            pending.extend(flow.nodes[node].end.targets());
        }
    }

    let mut runs: Vec<Vec<NodeId>> = Vec::new();
    let mut room = 0;
    for node in reached {
        match runs.last_mut().filter(|_| weights[node] <= room) {
            Some(run) => run.push(node),
            None => {
                runs.push(vec![node]);
                room = MAX_WEIGHT;
            }
        }
        room -= weights[node];
    }

    entries.extend(runs.iter().flat_map(|run| exits(flow, run)));
    let part = |nodes: Vec<NodeId>| {
        let entries = nodes.iter().copied().filter(|node| entries.contains(node)).collect();
        Function { stage: None, entries, nodes }
    };
    runs.into_iter().map(part).collect()
}
