//! Stages a loop's factors some turns before it needs them.
//!
//! A [`Scout`] starts the copies for its turn into a ring of stages.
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
//! **It is right** because the stage that the scout fills was last read in an earlier turn, which every item has finished
//! by the barrier.

use super::memory::Source;
use super::plan::Method;
use super::scout::{Scout, loaded_as};
use super::staging::{Footprint, Staged};
use super::{Held, Lowering};
use crate::inspect::any_contains;
use crate::{
    BinaryOp, Block, CompareOp, Expr, Label, Matrices, MatrixOp, Op, Root, Scalar, TileOp, Unroll, Value, Var,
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
    scout: Scout,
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
            return self.repeat_portably(label, body, unroll);
        };
        // All loops share the ring, and the last to use it may have left early.
        self.matrix(MatrixOp::AwaitCopies(0), &[], &[], &[]);
        self.b.push(Op::Barrier);
        self.count(pipeline.lead, Unroll::By(1), |this, _| this.fill_stage(&pipeline));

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
            self.fill_stage(&pipeline);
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
    fn fill_stage(&mut self, pipeline: &Pipeline) {
        let stage = self.next_stage(pipeline, pipeline.filling);
        self.scout(&pipeline.scout, |this, position, source| {
            let staged = this.in_stage(pipeline, stage, pipeline.loads[position], source);
            this.copy_in(source, staged);
        });
        self.matrix(MatrixOp::CommitCopies, &[], &[], &[]);
    }

    /// Sets the ring up, if a loop has factors to load in every turn, and can be scouted.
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
        let ring_bytes = stage_bytes.checked_mul(self.plan.stages)?;
        let scout = self.plan_scout(label, body, &Vec::from_iter(loads.iter().map(|load| load.tile)))?;
        let ring = self.local("stages", ring_bytes.into());

        // A product that runs on into the next turn keeps its stage for that long.
        let running_sum = self.running_sum(label, body, &loads);
        let lead = self.plan.stages - 1 - u32::from(running_sum.is_some());
        let zero = self.zero(Scalar::U32);
        let [filling, taking] = [zero; 2].map(|start| self.b.var_from("ring", start));
        Some(Pipeline { loads, ring, stage_bytes, lead, scout, filling, taking, stage: None, running_sum })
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
            let loaded = loaded_as(factor, body);
            matches!(self.tiles.get(&loaded), Some(Held::Staged(_))) || loads.iter().any(|load| load.tile == loaded)
        };
        let is_by_teams = matches!(self.plan.method(self.survey.product(tile)?), Method::Units(_));
        let is_update = var == same && *sum == [*before] && tile.results == [*after];
        // A way out between the product and the assignment would need the sums from before it, which are overwritten.
        let after_product = body.iter().map(|inst| &inst.op).skip_while(|&op| op != ops[1]);
        let may_be_dropped = after_product.take_while(|&op| op != ops[2]).skip(1).any(|op| op.blocks().count() > 0);
        (is_by_teams && is_update && !may_be_dropped && factors.iter().all(|fields| is_staged(fields[0])))
            .then_some(*var)
    }
}
