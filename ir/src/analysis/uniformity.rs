//! Which values are the same for every item of a group.

use crate::{Block, Builtin, Expr, Kernel, Label, Op, Space, Value, Var};

/// Which values and variables are proven uniform: items of a group that run in step all see the same.
///
/// A variable is uniform only if it is never assigned where some items may be elsewhere. An item that has returned no
/// longer counts.
#[derive(Clone, Debug)]
pub(crate) struct Uniformity {
    varying_values: Vec<bool>,
    varying_vars: Vec<bool>,
    split_loops: Vec<bool>,
}

impl Uniformity {
    /// Analyses a kernel in either form.
    pub fn of(kernel: &Kernel) -> Self {
        let mut search = Search {
            kernel,
            found: Self {
                varying_values: vec![false; kernel.values.len()],
                varying_vars: vec![false; kernel.vars.len()],
                split_loops: vec![false; kernel.labels as usize],
            },
            enclosing: Vec::new(),
            changed: true,
        };
        while std::mem::take(&mut search.changed) {
            search.block(&kernel.body, None);
        }
        search.found
    }

    /// Whether a value is uniform. One that was made after the analysis is not.
    pub fn value(&self, value: Value) -> bool {
        self.varying_values.get(value.index()) == Some(&false)
    }

    /// Whether a variable is uniform. One that was made after the analysis is not.
    pub fn var(&self, var: Var) -> bool {
        self.varying_vars.get(var.index()) == Some(&false)
    }

    /// Whether items that enter a loop together take every turn together, and leave it together.
    pub fn turns(&self, label: Label) -> bool {
        self.split_loops.get(label.index()) == Some(&false)
    }
}

struct Search<'a> {
    kernel: &'a Kernel,
    found: Uniformity,
    /// The labels around the current instruction, outermost first, each with whether items have parted inside it.
    enclosing: Vec<(Label, bool)>,
    changed: bool,
}

impl Search<'_> {
    /// `branch` is how many labels enclose the innermost varying branch around `block`.
    fn block(&mut self, block: &Block, branch: Option<usize>) {
        for inst in block {
            match &inst.op {
                Op::Set(var, value) => {
                    let varies = !self.found.value(*value) || self.parted_within(branch).is_some();
                    self.changed |= varies && !std::mem::replace(&mut self.found.varying_vars[var.index()], true);
                }
                Op::If(condition, then, otherwise) => {
                    let branch = if self.found.value(*condition) { branch } else { Some(self.enclosing.len()) };
                    self.block(then, branch);
                    self.block(otherwise, branch);
                }
                Op::Block(label, body) | Op::Loop(label, body, _) => {
                    self.enclosing.push((*label, self.found.split_loops[label.index()]));
                    self.block(body, branch);
                    let parted = self.enclosing.pop().is_some_and(|(_, parted)| parted);
                    if parted && matches!(inst.op, Op::Loop(..)) {
                        self.changed |= !std::mem::replace(&mut self.found.split_loops[label.index()], true);
                    }
                }
                Op::Break(label) | Op::Continue(label) => {
                    // A jump parts the items if they were parted somewhere inside its target.
                    let target = self.enclosing.iter().position(|(enclosing, _)| enclosing == label);
                    if let Some(target) = target.filter(|&target| self.parted_within(branch) > Some(target)) {
                        self.enclosing[target..].iter_mut().for_each(|(_, parted)| *parted = true);
                    }
                }
                op if self.varies(op) => {
                    for result in op.results() {
                        self.changed |= !std::mem::replace(&mut self.found.varying_values[result.index()], true);
                    }
                }
                _ => {}
            }
        }
    }

    /// How many labels enclose the innermost point at which items may have parted.
    fn parted_within(&self, branch: Option<usize>) -> Option<usize> {
        branch.max(self.enclosing.iter().rposition(|&(_, parted)| parted).map(|at| at + 1))
    }

    fn varies(&self, op: &Op) -> bool {
        let mut varies = match op {
            Op::Let(_, Expr::Builtin(builtin)) => matches!(
                builtin,
                Builtin::Id(_)
                    | Builtin::IdInGroup(_)
                    | Builtin::LocalId(_)
                    | Builtin::SubgroupLane
                    | Builtin::SubgroupId
            ),
            Op::Let(_, Expr::Get(var)) => !self.found.var(*var),
            // Another item may write between one item's load and the next one's.
            Op::Let(_, Expr::Load(place)) | Op::LoadWide(_, place) => match self.kernel[place.root].space {
                Space::Global(global) => global.writable,
                Space::Constant(_) => false,
                Space::Local(_) | Space::Private(_) => true,
            },
            Op::Let(_, expr) => !expr.is_pure(),
            _ => true,
        };
        op.operands(|operand| varies |= !self.found.value(operand));
        varies
    }
}
