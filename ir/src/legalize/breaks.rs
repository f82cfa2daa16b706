//! Jumps for targets whose `break` and `continue` reach only the innermost loop.

use std::collections::HashSet;

use crate::{Block, Builder, Inst, Kernel, Label, Op, Scalar, Unroll, Var};

/// Leaves no [`Op::Block`], and no jump that names a loop other than the innermost.
///
/// A block becomes a loop that runs once. A jump further out sets a flag and leaves its loop, and a test of the flag
/// after each loop passes it on.
pub fn single_level_jumps(kernel: &mut Kernel) {
    drop_final_breaks(&mut kernel.body, &mut Vec::new());
    let mut targets = HashSet::new();
    kernel.walk(|inst| {
        if let Op::Break(label) = inst.op {
            targets.insert(label);
        }
    });
    kernel.rebuild(|b, body| Lowering { targets, loops: Vec::new() }.block(b, body));
}

/// Removes each break that goes where control would fall anyway. `ending` holds the blocks that end with this one.
fn drop_final_breaks(block: &mut Block, ending: &mut Vec<Label>) {
    block.pop_if(|last| matches!(last.op, Op::Break(label) if ending.contains(&label)));
    let count = block.len();
    for (position, Inst { op, .. }) in block.iter_mut().enumerate() {
        let mut none = Vec::new();
        let ending = if position + 1 == count && !matches!(op, Op::Loop(..)) { &mut *ending } else { &mut none };
        let outer = ending.len();
        if let Op::Block(label, _) = op {
            ending.push(*label);
        }
        op.blocks_mut().for_each(|nested| drop_final_breaks(nested, ending));
        ending.truncate(outer);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Jump {
    Break(Label),
    Continue(Label),
}

impl Jump {
    fn target(self) -> Label {
        let (Self::Break(label) | Self::Continue(label)) = self;
        label
    }

    fn op(self) -> Op {
        match self {
            Self::Break(label) => Op::Break(label),
            Self::Continue(label) => Op::Continue(label),
        }
    }
}

/// A loop that is being built, and the jumps that leave it for somewhere further out.
struct Open {
    label: Label,
    passing: Vec<(Jump, Var)>,
}

struct Lowering {
    /// The labels that some break names.
    targets: HashSet<Label>,
    /// Outermost first.
    loops: Vec<Open>,
}

impl Lowering {
    fn block(&mut self, b: &mut Builder, block: Block) {
        for Inst { op, span } in block {
            b.set_span(span);
            match op {
                Op::If(condition, then, otherwise) => {
                    let [then, otherwise] = [then, otherwise].map(|arm| b.nested(|b| self.block(b, arm)));
                    b.push(Op::If(condition, then, otherwise));
                }
                Op::Block(label, body) if !self.targets.contains(&label) => self.block(b, body),
                Op::Block(label, mut body) => {
                    if !body.last().is_some_and(|last| last.op.is_jump()) {
                        body.push(Inst { op: Op::Break(label), span });
                    }
                    self.repeat(b, label, body, Unroll::Auto);
                }
                Op::Loop(label, body, unroll) => self.repeat(b, label, body, unroll),
                Op::Break(label) => self.jump(b, Jump::Break(label)),
                Op::Continue(label) => self.jump(b, Jump::Continue(label)),
                op => b.push(op),
            }
        }
    }

    fn repeat(&mut self, b: &mut Builder, label: Label, body: Block, unroll: Unroll) {
        self.loops.push(Open { label, passing: Vec::new() });
        let body = b.nested(|b| self.block(b, body));
        let passing = self.loops.pop().map_or(Vec::new(), |open| open.passing);
        let outer = self.loops.last().map_or(label, |open| open.label);

        // A flag is cleared right outside the loops that it is carried through, so it never lives across a turn.
        for &(_, flag) in passing.iter().filter(|(jump, _)| jump.target() == outer) {
            let no = b.constant(false);
            b.set(flag, no);
        }
        b.push(Op::Loop(label, body, unroll));
        for (jump, flag) in passing {
            let taken = b.get(flag);
            b.when(taken, |b| b.push(if jump.target() == outer { jump.op() } else { Op::Break(outer) }));
        }
    }

    fn jump(&mut self, b: &mut Builder, jump: Jump) {
        let target = self.loops.iter().rposition(|open| open.label == jump.target()).expect("a jump's label is open");
        let crossed = &mut self.loops[target + 1..];
        let (Some(outermost), Some(innermost)) = (crossed.first(), crossed.last()) else {
            return b.push(jump.op());
        };
        let leave = Op::Break(innermost.label);
        let known = outermost.passing.iter().find(|(passing, _)| *passing == jump);
        let flag = known.map_or_else(|| b.var("jumping", Scalar::Bool), |&(_, flag)| flag);
        for open in crossed.iter_mut().filter(|open| !open.passing.contains(&(jump, flag))) {
            open.passing.push((jump, flag));
        }
        let yes = b.constant(true);
        b.set(flag, yes);
        b.push(leave);
    }
}
