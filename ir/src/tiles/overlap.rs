//! Spreads the rest of a loop's turn among the steps of its product by subgroups.
//!
//! Two subgroups share a matrix unit. It stays busy as long as one has sums to add while the other does anything else, so
//! that comes in short pieces. Each step's fragments are loaded during the step before, even across turns:
//!
//! ```text
//! loop {                                 wait for the oldest copies; barrier; load step 0
//!     wait for the oldest copies         loop {
//!     barrier                     =>         scout; load step 1; multiply step 0
//!     scout; copy a; copy b                  copy a; load step 2; multiply step 1; copy b
//!     load step 0; multiply step 0           wait for the oldest copies; barrier
//!     …                                      load the next stage's step 0; multiply step 2
//! }                                      }
//! ```
//!
//! **It is right** because each turn that goes on does the product once, and nothing else reads a stage. So by the barrier
//! all items have finished with the stage that the scout fills next. What the last turn loads of the next is never used.

use super::Lowering;
use super::copies::FirstPiece;
use super::pipeline::Pipeline;
use super::plan::Method;
use super::scout::origin;
use super::staging::Staged;
use super::survey::Product;
use super::tensor::BLOCK_FRAGMENTS;
use crate::{BinaryOp, Block, Factors, Matrices, MatrixOp, Op, Scalar, TileOp, Value, Var};

/// How much of the work before the barrier is done before each load's copies start. It is the best of those timed on Hopper.
const SIXTHS_BEFORE_COPIES: [usize; 2] = [2, 5];

/// A product whose turns overlap.
#[derive(Clone)]
pub(super) struct Overlap {
    result: Value,
    product: Product,
    format: Factors,
    factors: [Factor; 2],
    /// The item's, in each of the pipeline's loads.
    first_pieces: Vec<FirstPiece>,
}

#[derive(Clone)]
struct Factor {
    /// Its place in the first stage. Its columns are the inner dimension.
    staged: Staged,
    /// Where the line that the item names is, in the subgroup's first block.
    line: Value,
    /// Its fragments for the first step of the next turn.
    first_step: Vec<Var>,
}

impl Lowering<'_> {
    /// There is one if the loads of a pipeline are both factors of a product in every turn, and of no other.
    pub(super) fn plan_overlap(&mut self, pipeline: &Pipeline, body: &Block) -> Option<Overlap> {
        let uses: usize = pipeline.tiles().map(|tile| self.survey.roles(tile).len()).sum();
        // With less of a lead, the copies would have under a turn to arrive.
        if self.plan.offered != Some(Matrices::Subgroups) || pipeline.lead < 2 || uses != 2 {
            return None;
        }
        let first = self.zero(Scalar::U32);
        let loads = self.stage_of(pipeline, first);
        body.iter().find_map(|inst| {
            let Op::Tile(tile) = &inst.op else { return None };
            let TileOp::Mma { factors, .. } = &tile.op else { return None };
            let product = self.survey.product(tile)?;
            let Method::Units(format) = self.plan.method(product) else { return None };
            let [left, right] = factors.each_ref().map(|fields| {
                let (loaded, is_transposed) = origin(fields[0], body);
                let staged = loads[pipeline.tiles().position(|tile| tile == loaded)?];
                Some(if is_transposed { staged.transposed() } else { staged })
            });
            let factors = [(0, left?), (1, right?.transposed())].map(|(side, staged)| {
                let line = self.fragment_line(staged, side);
                Factor { staged, line: self.pin(line), first_step: self.registers(self.fragment_count(product, side)) }
            });
            let pinned = |&staged| {
                let FirstPiece { line, column, offset } = self.first_piece(staged);
                FirstPiece { line: self.pin(line), column: self.pin(column), offset: self.pin(offset) }
            };
            Some(Overlap {
                result: tile.results[0],
                product,
                format,
                factors,
                first_pieces: loads.iter().map(pinned).collect(),
            })
        })
    }

    /// The same `u32`, from an exchange with the lane itself. An assembler would otherwise compute it anew in each turn.
    fn pin(&mut self, value: Value) -> Value {
        self.matrix(MatrixOp::Exchange(0), &[], &[value], &[Scalar::U32])[0]
    }

    /// Waits for the stage that the loop takes next, and loads its first step.
    pub(super) fn begin_next_turn(&mut self, pipeline: &Pipeline, overlap: &Overlap) {
        self.await_stage(pipeline);
        let stage = self.b.get(pipeline.taking);
        for (factor, fragments) in overlap.factors.iter().zip(self.load_step(pipeline, overlap, stage, 0)) {
            self.set_all(&factor.first_step, &fragments);
        }
    }

    /// The slots of a product's result, if it is the one whose turns overlap.
    pub(super) fn multiply_overlapped(&mut self, results: &[Value], sum: &[Value]) -> Option<Vec<Value>> {
        let pipeline = &self.pipeline.clone()?;
        let overlap @ &Overlap { product, format, .. } =
            pipeline.overlap.as_ref().filter(|it| results == [it.result])?;
        let stage = pipeline.stage.expect("a product comes after the loads of its factors");
        let mut sums = self.slots(sum[0]);
        let mut fragments = overlap.factors.each_ref().map(|factor| self.get_all(&factor.first_step));

        let found = self.scout_straight(&pipeline.scout);
        let filled = self.next_stage(pipeline.filling);
        let filled = self.stage_of(pipeline, filled);
        let copy = |this: &mut Self, load: usize| {
            this.copy_in_if(found[load].is_reached, found[load].source, filled[load], overlap.first_pieces[load]);
        };
        let steps = product.steps(format);
        let columns = (steps - 1) as usize * fragments[1].len() / BLOCK_FRAGMENTS;
        let mut loads = (0..filled.len()).peekable();
        let mut done = 0;
        for step in 1..steps {
            let next = self.load_step(pipeline, overlap, stage, step);
            let [left, right] = std::mem::replace(&mut fragments, next);
            for column in right.chunks(BLOCK_FRAGMENTS).enumerate() {
                self.multiply_column(product, format, &mut sums, &left, column);
                done += 1;
                if let Some(load) = loads.next_if(|&load| 6 * done >= SIXTHS_BEFORE_COPIES[load] * columns) {
                    copy(self, load);
                }
            }
        }
        loads.for_each(|load| copy(self, load));
        self.matrix(MatrixOp::CommitCopies, &[], &[], &[]);
        self.begin_next_turn(pipeline, overlap);
        let [left, right] = fragments;
        for column in right.chunks(BLOCK_FRAGMENTS).enumerate() {
            self.multiply_column(product, format, &mut sums, &left, column);
        }
        Some(sums)
    }

    fn load_step(&mut self, pipeline: &Pipeline, overlap: &Overlap, stage: Value, step: u32) -> [Vec<Value>; 2] {
        let skipped = self.b.binary_imm(BinaryOp::Mul, stage, pipeline.stage_bytes);
        [0, 1].map(|side| {
            let factor = &overlap.factors[side];
            let line = self.b.add(skipped, factor.line);
            self.step_fragments(overlap.product, side, factor.staged, line, step)
        })
    }
}
