//! Loads a loop's factors some turns before it needs them.
//!
//! A second copy of the loop's scalar code, the *scout*, runs ahead on variables of its own. It starts the copies for its
//! turn into a ring of stages, and stops for good where the loop would end or fault.
//!
//! ```text
//! loop {                         scout; scout
//!     k = next k                 loop {
//!     a = load x[k]        =>        k = next k
//!     sum = mma sum, a, …            wait for the oldest copies; barrier; scout
//! }                                  sum = mma sum, the oldest stage, …
//!                                }
//! ```
//!
//! **It is right** because the scout computes only from constant memory and from its own variables, so it takes the path
//! that the loop will, and passes the same checks before each copy. The stage that it fills was last read in an earlier
//! turn, which every item has finished by the barrier.

use std::collections::BTreeMap;

use super::group::is_shared;
use super::memory::Source;
use super::plan::Method;
use super::staging::{Footprint, Staged};
use super::{Held, Lowering};
use crate::inspect::any_contains;
use crate::{
    BinaryOp, Block, CompareOp, Expr, Inst, Label, Matrices, MatrixOp, Op, Root, Scalar, TileOp, Unroll, Value, Var,
};

/// A loop that loads ahead.
#[derive(Clone)]
pub(super) struct Pipeline {
    /// Its loads, in order.
    loads: Vec<Load>,
    ring: Root,
    stage_bytes: u32,
    /// How many turns ahead the scout is.
    lead: u32,
    /// One turn of the loop, with nothing of tiles but those loads. Each way out of it leaves `stop`.
    scout: Block,
    stop: Label,
    stopped: Var,
    /// Where the stage starts that the scout fills next, and that which the loop takes next.
    filling: Var,
    taking: Var,
    /// Where the present turn's stage starts, once the turn has reached its first load.
    stage: Option<Value>,
    /// The variable of a product that may still be running when the next turn starts.
    pub running_sum: Option<Var>,
}

#[derive(Clone, Copy)]
struct Load {
    tile: Value,
    footprint: Footprint,
    /// Where it is in a stage.
    offset: u32,
}

impl Lowering<'_> {
    pub(super) fn repeat(&mut self, label: Label, body: Block, unroll: Unroll) {
        let Some(pipeline) = self.plan_pipeline(label, &body) else {
            let body = self.nested(|this| this.block(body));
            return self.b.push(Op::Loop(label, body, unroll));
        };
        // All loops share the ring, and the last to use it may have left early.
        self.matrix(MatrixOp::AwaitCopies(0), &[], &[], &[]);
        self.b.push(Op::Barrier);
        self.count(pipeline.lead, Unroll::By(1), |this, _| this.scout(&pipeline));

        let running_sum = pipeline.running_sum;
        self.pipeline = Some(pipeline);
        let body = self.nested(|this| this.block(body));
        self.pipeline = None;
        self.b.push(Op::Loop(label, body, Unroll::By(1)));
        if let Some(sum) = running_sum {
            let vars = self.tile_vars(sum);
            let sums = self.get_all(&vars);
            let sums = self.await_team_products(&sums);
            self.set_all(&vars, &sums);
        }
    }

    /// Where a tile is, if it has been loaded ahead.
    pub(super) fn take_from_pipeline(&mut self, tile: Value, source: Source) -> Option<Staged> {
        let load = *self.pipeline.as_ref()?.loads.iter().find(|load| load.tile == tile)?;
        let mut pipeline = self.pipeline.take()?;
        let stage = pipeline.stage.unwrap_or_else(|| {
            self.matrix(MatrixOp::AwaitCopies(pipeline.lead - 1), &[], &[], &[]);
            self.publish();
            self.scout(&pipeline);
            self.next_stage(&pipeline, pipeline.taking)
        });
        pipeline.stage = Some(stage);
        let staged = self.in_stage(&pipeline, stage, load, source);
        self.pipeline = Some(pipeline);
        Some(staged)
    }

    fn in_stage(&mut self, pipeline: &Pipeline, stage: Value, load: Load, source: Source) -> Staged {
        let start = self.b.binary_imm(BinaryOp::Add, stage, load.offset);
        load.footprint.at(pipeline.ring, start, source.along)
    }

    /// Gives the stage that a variable names, and moves it on to the next.
    fn next_stage(&mut self, pipeline: &Pipeline, var: Var) -> Value {
        let stage = self.b.get(var);
        let next = self.b.binary_imm(BinaryOp::Add, stage, pipeline.stage_bytes);
        let is_in_ring = self.b.compare_imm(CompareOp::Lt, next, self.plan.stages * pipeline.stage_bytes);
        let next = self.or_zero(is_in_ring, next);
        self.b.set(var, next);
        stage
    }

    /// One turn of the scout. It makes one batch of copies, even if it has stopped.
    fn scout(&mut self, pipeline: &Pipeline) {
        let stage = self.next_stage(pipeline, pipeline.filling);
        let stopped = self.b.get(pipeline.stopped);
        let goes_on = self.b.not(stopped);
        self.when(goes_on, |this| {
            let [yes, no] = [true, false].map(|flag| this.b.constant(flag));
            this.b.set(pipeline.stopped, yes);
            let whole = [Inst { op: Op::Block(pipeline.stop, pipeline.scout.clone()), span: this.b.span() }];
            let Some(Inst { op: Op::Block(stop, turn), .. }) = this.b.duplicate(&whole).pop() else {
                unreachable!("a copy of a block is a block")
            };
            let turn = this.nested(|this| {
                this.scout_turn(pipeline, stage, turn);
                this.b.set(pipeline.stopped, no);
            });
            this.b.push(Op::Block(stop, turn));
        });
        self.matrix(MatrixOp::CommitCopies, &[], &[], &[]);
    }

    fn scout_turn(&mut self, pipeline: &Pipeline, stage: Value, turn: Block) {
        let mut loads = pipeline.loads.iter();
        for mut inst in turn {
            inst.op.operands_mut(|value| *value = self.b.resolve(*value));
            if let Op::Tile(tile) = &inst.op
                && let TileOp::Load(window, padding) = tile.op
                && let Some(&load) = loads.next()
            {
                let source = self.source(window, padding, tile.shape);
                let staged = self.in_stage(pipeline, stage, load, source);
                self.copy_in(source, staged);
            } else {
                self.b.splice(vec![inst]);
            }
        }
    }

    /// Sets the scout's variables up, if a loop has factors to load in every turn, and can be scouted.
    fn plan_pipeline(&mut self, label: Label, body: &Block) -> Option<Pipeline> {
        let mut loads = Vec::new();
        let mut stage_bytes = 0_u32;
        for inst in body.iter().filter(|_| self.plan.stages > 1) {
            if let Op::Tile(tile) = &inst.op
                && let TileOp::Load(..) = tile.op
                && let Some(footprint) = self.agreed_footprint(tile.results[0])
            {
                loads.push(Load { tile: tile.results[0], footprint, offset: stage_bytes });
                stage_bytes = stage_bytes.checked_add(footprint.bytes().try_into().ok()?)?;
            }
        }
        if loads.is_empty() || !self.can_scout(label, body) {
            return None;
        }
        let ring = self.local("stages", stage_bytes.checked_mul(self.plan.stages)?.into());
        let stop = self.b.label();
        let mut scout = self.nested(|this| this.strip(body, &loads, stop, &mut Vec::new()));
        self.give_own_variables(&mut scout);

        // A product that runs on into the next turn keeps its stage for that long.
        let running_sum = self.running_sum(label, body, &loads);
        let lead = self.plan.stages - 1 - u32::from(running_sum.is_some());
        let [stopped, filling, taking] = [Scalar::Bool, Scalar::U32, Scalar::U32].map(|ty| {
            let zero = self.zero(ty);
            self.b.var_from("ring", zero)
        });
        Some(Pipeline {
            loads,
            ring,
            stage_bytes,
            lead,
            scout,
            stop,
            stopped,
            filling,
            taking,
            stage: None,
            running_sum,
        })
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
    fn strip(&mut self, block: &Block, loads: &[Load], stop: Label, inner: &mut Vec<Label>) {
        for Inst { op, span } in block {
            self.b.set_span(*span);
            match op {
                Op::Tile(tile) if loads.iter().any(|load| tile.results == [load.tile]) => self.b.push(op.clone()),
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

    /// The variable `sum`, if all that a loop does with tiles is `sum = sum.mma(loaded, loaded)` by teams in every turn,
    /// and the code after the loop is sure to follow it.
    fn running_sum(&self, label: Label, body: &Block, loads: &[Load]) -> Option<Var> {
        let is_held = |op: &Op| {
            self.survey.involves_tiles(op) && !op.results().iter().any(|tile| self.survey.unread.contains(tile))
        };
        let nests_tiles = |op: &Op| op.blocks().any(|nested| any_contains(nested, &mut |op| is_held(op)));
        let mut leaves_further = false;
        for inst in body {
            inst.exits(|jump| leaves_further |= *jump != Op::Break(label));
        }
        if self.plan.units != Some(Matrices::Teams) || self.plan.stages < 3 || leaves_further {
            return None;
        }
        let ops: Vec<_> = body.iter().map(|inst| &inst.op).filter(|op| is_held(op) || nests_tiles(op)).collect();
        let [Op::Let(before, Expr::Get(var)), Op::Tile(tile), Op::Set(same, after)] = ops[..] else { return None };
        let TileOp::Mma { sum, factors, .. } = &tile.op else { return None };
        let is_staged = |factor: Value| {
            let loaded = self.loaded_as(factor, body);
            matches!(self.tiles.get(&loaded), Some(Held::Staged(_))) || loads.iter().any(|load| load.tile == loaded)
        };
        let is_by_teams = matches!(self.plan.method(self.survey.product(tile)?), Method::Units(_));
        let is_update = var == same && *sum == [*before] && tile.results == [*after];
        (is_by_teams && is_update && factors.iter().all(|fields| is_staged(fields[0]))).then_some(*var)
    }

    /// The tile that another is, but for any transposes in a block.
    fn loaded_as(&self, tile: Value, block: &Block) -> Value {
        block.iter().rev().fold(tile, |tile, inst| match &inst.op {
            Op::Tile(turned) if let (TileOp::Transpose(from), true) = (&turned.op, turned.results == [tile]) => *from,
            _ => tile,
        })
    }
}
