//! Keeps the paths that items seldom take out of the way of the others. Nothing here changes a result.

use falx_ir::{BinaryOp, Expr, Global, Kernel, Op, Source, Space, UnaryOp};

use super::flow::{End, Flow, Node, NodeId};

pub(super) fn set_aside(kernel: &Kernel, flow: &mut Flow<'_>) {
    let definitions = kernel.definitions();
    mark_cold(kernel, &definitions, flow);
    split_guards(&definitions, flow);
}

/// Marks the nodes that note a fault or record it, and those that lead only to such.
fn mark_cold(kernel: &Kernel, definitions: &[Option<Expr>], flow: &mut Flow<'_>) {
    let records = |op: &Op| {
        let (place, value) = op.access().filter(|_| op.writes())?;
        let space = &kernel[place.root].space;
        matches!(space, Space::Global(Global { source: Source::FaultClaims | Source::FaultRecords, .. }))
            .then_some(value)
    };
    // A fault is noted in the variables that are later recorded.
    let mut notes = vec![false; kernel.vars.len()];
    kernel.walk(|inst| {
        if let Some(Expr::Get(var)) = records(&inst.op).and_then(|value| definitions[value.index()]) {
            notes[var.index()] = true;
        }
    });
    let is_cold = |op: &&Op| records(op).is_some() || matches!(op, Op::Set(var, _) if notes[var.index()]);
    flow.nodes.iter_mut().skip(1).for_each(|node| node.cold = node.ops.iter().any(is_cold));

    let mut changed = true;
    while std::mem::take(&mut changed) {
        for id in (1..flow.nodes.len()).rev() {
            let mut targets = flow.nodes[id].end.targets().peekable();
            if !flow.nodes[id].cold && targets.peek().is_some() && targets.all(|next| flow.nodes[next].cold) {
                (flow.nodes[id].cold, changed) = (true, true);
            }
        }
    }
}

/// Gives each term of a guard a branch of its own. The processor predicts those and fuses each with its comparison,
/// whereas to combine the terms takes three instructions apiece.
fn split_guards(definitions: &[Option<Expr>], flow: &mut Flow<'_>) {
    let is_rare = |node: &Node<'_>| node.cold || node.ops.is_empty() && matches!(node.end, End::Return);
    let is_guard = |&id: &NodeId| flow.nodes[id].end.targets().any(|next| is_rare(&flow.nodes[next]));
    let mut guards: Vec<_> = (0..flow.nodes.len()).filter(|&id| !flow.nodes[id].cold).filter(is_guard).collect();
    // Terms may share terms, which a branch for each would multiply.
    let mut budget = definitions.len();
    while let Some(id) = guards.pop().filter(|_| budget > 0) {
        let End::Branch(condition, then, otherwise) = flow.nodes[id].end else { continue };
        flow.nodes[id].end = match definitions[condition.index()] {
            Some(Expr::Unary(UnaryOp::Not, inverse)) => End::Branch(inverse, otherwise, then),
            Some(Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), first, second)) => {
                let rest = flow.nodes.len();
                flow.nodes.push(Node { ops: Vec::new(), end: End::Branch(second, then, otherwise), cold: false });
                guards.push(rest);
                if op == BinaryOp::And { End::Branch(first, rest, otherwise) } else { End::Branch(first, then, rest) }
            }
            _ => continue,
        };
        guards.push(id);
        budget -= 1;
    }
}
