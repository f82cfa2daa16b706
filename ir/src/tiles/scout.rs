//! A second copy of a loop's scalar code, the *scout*, which runs ahead on variables of its own.
//!
//! It finds where later turns will load their factors from, and stops for good where the loop would end or fault.
//!
//! **It is right** because the scout computes only from constant memory and from its own variables, so it takes the path
//! that the loop will, and passes the same checks before each load.

use std::collections::BTreeMap;

use super::Lowering;
use super::group::is_shared;
use super::memory::Source;
use crate::{Block, Expr, Inst, Label, Op, TileOp, Value, Var};

#[derive(Clone)]
pub(super) struct Scout {
    /// One turn of the loop, with nothing of tiles but the chosen loads. Each way out of it leaves `stop`.
    turn: Block,
    stop: Label,
    pub stopped: Var,
}

impl Lowering<'_> {
    /// Sets a scout's variables up, if the loop can have one. `loads` are tiles that its body itself loads.
    pub(super) fn plan_scout(&mut self, label: Label, body: &Block, loads: &[Value]) -> Option<Scout> {
        if loads.is_empty() || !self.can_scout(label, body) {
            return None;
        }
        let stop = self.b.label();
        let mut turn = self.nested(|this| this.strip(body, loads, stop, &mut Vec::new()));
        self.give_own_variables(&mut turn);
        let no = self.b.constant(false);
        Some(Scout { turn, stop, stopped: self.b.var_from("stopped", no) })
    }

    /// Appends a turn of the scout. `load` is given the position of each load among them, and its source.
    pub(super) fn scout(&mut self, scout: &Scout, load: impl FnMut(&mut Self, usize, Source)) {
        let stopped = self.b.get(scout.stopped);
        let goes_on = self.b.not(stopped);
        self.when(goes_on, |this| {
            let [yes, no] = [true, false].map(|flag| this.b.constant(flag));
            this.b.set(scout.stopped, yes);
            let (stop, turn) = this.copy_of_turn(scout);
            let turn = this.nested(|this| {
                this.scout_turn(turn, load);
                this.b.set(scout.stopped, no);
            });
            this.b.push(Op::Block(stop, turn));
        });
    }

    /// A scout's turn with values of its own, and the label that it leaves to stop.
    pub(super) fn copy_of_turn(&mut self, scout: &Scout) -> (Label, Block) {
        let whole = [Inst { op: Op::Block(scout.stop, scout.turn.clone()), span: self.b.span() }];
        let Some(Inst { op: Op::Block(stop, turn), .. }) = self.b.duplicate(&whole).pop() else {
            unreachable!("a copy of a block is a block")
        };
        (stop, turn)
    }

    fn scout_turn(&mut self, turn: Block, mut load: impl FnMut(&mut Self, usize, Source)) {
        let mut position = 0;
        for mut inst in turn {
            inst.op.operands_mut(|value| *value = self.b.resolve(*value));
            if let Op::Tile(tile) = &inst.op
                && let TileOp::Load(window, padding) = tile.op
            {
                let source = self.source(window, padding, tile.shape);
                load(self, position, source);
                position += 1;
            } else {
                self.b.splice(vec![inst]);
            }
        }
    }

    /// Whether a loop is innermost, reaches its end in every turn that goes on, and computes its scalars from nothing that
    /// it changes but variables.
    fn can_scout(&self, label: Label, block: &Block) -> bool {
        block.iter().all(|Inst { op, .. }| match op {
            Op::Loop(..) => false,
            Op::Continue(target) => *target != label,
            Op::If(..) | Op::Block(..) => op.blocks().all(|nested| self.can_scout(label, nested)),
            _ if self.survey.involves_tiles(op) => true,
            _ if is_shared(self.b.kernel(), op) => op.results().is_empty(),
            _ => !op.writes(),
        })
    }

    /// Appends the scout's version of a block. `inner` has the labels of the blocks around it, within the loop.
    fn strip(&mut self, block: &Block, loads: &[Value], stop: Label, inner: &mut Vec<Label>) {
        for Inst { op, span } in block {
            self.b.set_span(*span);
            match op {
                Op::Tile(tile) if loads.iter().any(|&load| tile.results == [load]) => self.b.push(op.clone()),
                Op::Check(holds, _) => {
                    let fails = self.b.not(*holds);
                    self.b.break_if(fails, stop);
                }
                Op::Break(label) if inner.contains(label) => self.b.push(op.clone()),
                Op::Break(_) | Op::Continue(_) | Op::Return => self.b.push(Op::Break(stop)),
                Op::If(condition, then, otherwise) => {
                    let [then, otherwise] =
                        [then, otherwise].map(|side| self.nested(|this| this.strip(side, loads, stop, inner)));
                    self.b.push(Op::If(*condition, then, otherwise));
                }
                Op::Block(label, body) => {
                    inner.push(*label);
                    let body = self.nested(|this| this.strip(body, loads, stop, inner));
                    self.b.push(Op::Block(*label, body));
                }
                _ if self.survey.involves_tiles(op) || is_shared(self.b.kernel(), op) => {}
                _ => self.b.push(op.clone()),
            }
        }
    }

    /// Replaces each variable that the scout assigns with a new one, which starts out equal.
    fn give_own_variables(&mut self, scout: &mut Block) {
        let mut own = BTreeMap::new();
        for inst in &*scout {
            inst.assignments(|var| {
                own.entry(var).or_insert_with(|| {
                    let value = self.b.get(var);
                    self.b.var_from("scouted", value)
                });
            });
        }
        for inst in scout {
            inst.walk_mut(&mut |inst| {
                if let Op::Set(var, _) | Op::Let(_, Expr::Get(var)) = &mut inst.op {
                    *var = own.get(var).copied().unwrap_or(*var);
                }
            });
        }
    }
}

/// The tile that another is, but for any transposes in a block, and whether those are odd in number.
pub(super) fn origin(tile: Value, block: &Block) -> (Value, bool) {
    block.iter().rev().fold((tile, false), |(tile, is_transposed), inst| match &inst.op {
        Op::Tile(turned) if let (TileOp::Transpose(from), true) = (&turned.op, turned.results == [tile]) => {
            (*from, !is_transposed)
        }
        _ => (tile, is_transposed),
    })
}
