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
//! [An overlapping product](super::overlap) has the barrier and the scout among its own steps.
//!
//! A load that the copy engine does has a signal for each stage, and is awaited where the loop has it.
//!
//! **It is right** because the stage that the scout fills was last read in an earlier turn, which every item has finished
//! by the barrier.

use super::Lowering;
use super::boxes::{MOST_SIGNALS, PROMPT_SIGNAL};
use super::layout::LANE_BITS;
use super::memory::Source;
use super::overlap::Overlap;
use super::scout::Scout;
use super::staging::{Footprint, RING, Staged};
use crate::{BinaryOp, Block, CompareOp, Label, Matrices, MatrixOp, Op, Root, Scalar, TileOp, Unroll, Value, Var};

/// The subgroups that a compute unit runs side by side. Any more take turns with those.
const PARALLEL_SUBGROUPS: u32 = 4;

/// A loop that loads ahead.
#[derive(Clone)]
pub(super) struct Pipeline {
    /// Its loads, in order.
    loads: Vec<Load>,
    ring: Root,
    pub stage_bytes: u32,
    /// How many turns ahead the scout is.
    pub lead: u32,
    pub scout: Scout,
    /// Whether the item fills a stage at the end of a turn, and not at its start.
    fills_late: Value,
    /// The number of the stage that the scout fills next, and of that which the loop takes next.
    pub filling: Var,
    pub taking: Var,
    /// That of the present turn's, once the turn has reached its first load.
    pub stage: Option<Value>,
    /// The variable of a product that may still be running when the next turn starts.
    pub running_sum: Option<Var>,
    /// The product that has the turn's barrier and its scout, if one does.
    pub overlap: Option<Overlap>,
}

#[derive(Clone, Copy)]
struct Load {
    tile: Value,
    footprint: Footprint,
    /// The axis that is contiguous in its array.
    along: usize,
    /// Where it is in a stage.
    offset: u32,
    boxes: Option<Boxes>,
}

/// How the copy engine does a load.
#[derive(Clone, Copy)]
struct Boxes {
    map: u32,
    /// That of the first stage. The others' follow.
    signal: u32,
}

impl Pipeline {
    pub fn tiles(&self) -> impl Iterator<Item = Value> {
        self.loads.iter().map(|load| load.tile)
    }

    /// Whether the items copy anything themselves.
    fn has_copies(&self) -> bool {
        self.loads.iter().any(|load| load.boxes.is_none())
    }
}

impl Lowering<'_> {
    pub(super) fn repeat(&mut self, label: Label, body: Block, unroll: Unroll) {
        let Some(pipeline) = self.plan_pipeline(label, &body) else {
            return self.repeat_portably(label, body, unroll);
        };
        self.free_ring();
        self.count(pipeline.lead, Unroll::By(1), |this, _| this.fill_stage(&pipeline));
        pipeline.overlap.iter().for_each(|overlap| self.begin_next_turn(&pipeline, overlap));

        self.pipeline = Some(pipeline.clone());
        let body = self.nested(|this| {
            this.block(body);
            if pipeline.overlap.is_none() {
                this.when(pipeline.fills_late, |this| this.fill_stage(&pipeline));
            }
        });
        self.pipeline = None;
        self.b.push(Op::Loop(label, body, Unroll::By(1)));
        pipeline.running_sum.into_iter().for_each(|sum| self.settle(sum));
    }

    /// Waits until nothing uses the ring. All loops share it, and the last may have left early.
    pub(super) fn free_ring(&mut self) {
        self.matrix(MatrixOp::AwaitCopies(0), &[], &[], &[]);
        self.b.push(Op::Barrier);
    }

    /// Where a tile is, if it has been loaded ahead.
    pub(super) fn take_from_pipeline(&mut self, tile: Value) -> Option<Staged> {
        let load = *self.pipeline.as_ref()?.loads.iter().find(|load| load.tile == tile)?;
        let mut pipeline = self.pipeline.take()?;
        let stage = pipeline.stage.unwrap_or_else(|| {
            if pipeline.overlap.is_none() {
                self.await_stage(&pipeline);
                let fills_now = self.b.not(pipeline.fills_late);
                self.when(fills_now, |this| this.fill_stage(&pipeline));
            }
            self.next_stage(pipeline.taking)
        });
        if let Some(boxes) = load.boxes {
            let signal = self.b.binary_imm(BinaryOp::Add, stage, boxes.signal);
            self.await_signal(signal);
        }
        pipeline.stage = Some(stage);
        let staged = self.in_stage(&pipeline, stage, load);
        self.pipeline = Some(pipeline);
        Some(staged)
    }

    /// Waits for every item's oldest copies, and for all to have finished with the stage before those.
    pub(super) fn await_stage(&mut self, pipeline: &Pipeline) {
        if pipeline.has_copies() {
            self.matrix(MatrixOp::AwaitCopies(pipeline.lead - 1), &[], &[], &[]);
            self.publish();
        } else {
            self.b.push(Op::Barrier);
        }
    }

    /// Where each load is in a stage.
    pub(super) fn stage_of(&mut self, pipeline: &Pipeline, stage: Value) -> Vec<Staged> {
        pipeline.loads.iter().map(|&load| self.in_stage(pipeline, stage, load)).collect()
    }

    fn in_stage(&mut self, pipeline: &Pipeline, stage: Value, load: Load) -> Staged {
        let start = self.b.binary_imm(BinaryOp::Mul, stage, pipeline.stage_bytes);
        let start = self.b.binary_imm(BinaryOp::Add, start, load.offset);
        load.footprint.at(pipeline.ring, start, load.along)
    }

    /// Gives the stage that a variable names, and moves it on to the next.
    pub(super) fn next_stage(&mut self, var: Var) -> Value {
        let stage = self.b.get(var);
        let next = self.b.binary_imm(BinaryOp::Add, stage, 1);
        let is_in_ring = self.b.compare_imm(CompareOp::Lt, next, self.plan.stages);
        let next = self.or_zero(is_in_ring, next);
        self.b.set(var, next);
        stage
    }

    /// One turn of the scout. It makes one batch of any copies, even if it has stopped.
    fn fill_stage(&mut self, pipeline: &Pipeline) {
        let stage = self.next_stage(pipeline.filling);
        self.scout(&pipeline.scout, |this, position, source| {
            let load = pipeline.loads[position];
            let staged = this.in_stage(pipeline, stage, load);
            let Some(boxes) = load.boxes else { return this.copy_in(source, staged) };
            let signal = this.b.binary_imm(BinaryOp::Add, stage, boxes.signal);
            this.load_boxes(boxes.map, source, staged, signal);
        });
        if pipeline.has_copies() {
            self.matrix(MatrixOp::CommitCopies, &[], &[], &[]);
        }
    }

    /// Sets the ring up, if a loop has factors to load in every turn, and can be scouted.
    fn plan_pipeline(&mut self, label: Label, body: &Block) -> Option<Pipeline> {
        let mut loads = Vec::new();
        let mut sources = Vec::new();
        let mut stage_bytes = 0_u32;
        for inst in body.iter().filter(|_| self.plan.stages > 1) {
            if let Op::Tile(tile) = &inst.op
                && let TileOp::Load(window, padding) = tile.op
                && let Some(footprint) = self.agreed_footprint(tile.results[0])
            {
                let source @ Source { along, .. } = self.source(window, padding, tile.shape);
                loads.push(Load { tile: tile.results[0], footprint, along, offset: stage_bytes, boxes: None });
                sources.push(source);
                stage_bytes = stage_bytes.checked_add(footprint.bytes().try_into().ok()?)?;
            }
        }
        let ring_bytes = stage_bytes.checked_mul(self.plan.stages)?;
        let tiles = Vec::from_iter(loads.iter().map(|load| load.tile));
        let scout = self.plan_scout(label, body, &tiles)?;
        let ring = self.local(RING, ring_bytes.into());
        self.plan_boxes(&mut loads, &sources);

        // A product that runs on into the next turn keeps its stage for that long.
        let running_sum = self.running_sum(label, body, &tiles);
        let lead = self.plan.stages - 1 - u32::from(running_sum.is_some());
        let zero = self.zero(Scalar::U32);
        let [filling, taking] = [zero; 2].map(|start| self.b.var_from("ring", start));
        let fills_late = self.fills_late(lead);
        let pipeline = Pipeline {
            loads,
            ring,
            stage_bytes,
            lead,
            scout,
            fills_late,
            filling,
            taking,
            stage: None,
            running_sum,
            overlap: None,
        };
        Some(Pipeline { overlap: self.plan_overlap(&pipeline, body), ..pipeline })
    }

    /// Gives the copy engine each load that it can do, while there are signals.
    fn plan_boxes(&mut self, loads: &mut [Load], sources: &[Source]) {
        let mut signal = PROMPT_SIGNAL + 1;
        for (load, &source) in loads.iter_mut().zip(sources) {
            if signal + self.plan.stages <= MOST_SIGNALS
                && let Some(map) = self.map_for_load(source, load.footprint)
            {
                load.boxes = Some(Boxes { map, signal });
                signal += self.plan.stages;
                self.need_signals(signal);
            }
        }
    }

    /// A subgroup's matrix unit would stand idle while it starts its copies. So of two that share one, the second starts
    /// them at the other end of the turn.
    fn fills_late(&mut self, lead: u32) -> Value {
        let takes_turns =
            self.plan.offered == Some(Matrices::Subgroups) && self.layout.items() >> LANE_BITS > PARALLEL_SUBGROUPS;
        if !takes_turns || self.plan.units.is_none() || lead < 2 {
            return self.b.constant(false);
        }
        let subgroup = self.subgroup();
        let is_early = self.b.compare_imm(CompareOp::Lt, subgroup, PARALLEL_SUBGROUPS);
        self.b.not(is_early)
    }
}
