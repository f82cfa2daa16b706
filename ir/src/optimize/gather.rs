//! Moves checks up past loads and stores, and next to each other. They then share one branch, and the loads behind
//! them can all be in flight at once. Checks keep their order.

use std::collections::HashSet;

use crate::{Block, Expr, Inst, Kernel, Op, Value, Var};

pub(super) fn gather_checks(kernel: &mut Kernel) {
    gather(&mut kernel.body);
}

fn gather(block: &mut Block) {
    let mut run = Run::default();
    for mut inst in std::mem::take(block) {
        inst.op.blocks_mut().for_each(gather);
        match &inst.op {
            Op::Check(..) => {
                if run.feeds(&inst) {
                    run.finish(block);
                }
                run.checks.push(inst);
            }
            Op::Let(_, Expr::Get(var)) if !run.assigned.contains(var) => run.early.push(inst),
            Op::Let(_, expr) if expr.is_cheap() && !run.feeds(&inst) => run.early.push(inst),
            Op::Let(_, expr) if !expr.has_effect() => run.hold_back(inst),
            Op::Set(..) | Op::Store(..) => run.hold_back(inst),
            _ => {
                run.finish(block);
                block.push(inst);
            }
        }
    }
    run.finish(block);
}

/// Straight-line code, sorted into what goes before its checks, the checks, and what must stay behind them.
#[derive(Default)]
struct Run {
    early: Block,
    checks: Block,
    late: Block,
    late_values: HashSet<Value>,
    assigned: HashSet<Var>,
}

impl Run {
    /// Whether `inst` needs a value that stays behind the checks.
    fn feeds(&self, inst: &Inst) -> bool {
        let mut feeds = false;
        inst.op.operands(|operand| feeds |= self.late_values.contains(&operand));
        feeds
    }

    fn hold_back(&mut self, inst: Inst) {
        self.late_values.extend(inst.op.results());
        inst.assignments(|var| _ = self.assigned.insert(var));
        self.late.push(inst);
    }

    fn finish(&mut self, block: &mut Block) {
        let Self { early, checks, late, .. } = std::mem::take(self);
        block.extend(early.into_iter().chain(checks).chain(late));
    }
}
