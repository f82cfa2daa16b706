//! Products on matrix units.
//!
//! The layout is that of the units' sums, so a sum never moves. A left factor of halves has the same layout as a sum, so
//! one that a subgroup has computed goes straight back in.

use super::layout::{BLOCK, LANE_BITS};
use super::plan::TEAM_ROWS;
use super::staging::Staged;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, Factors, LocalFactor, Matrices, MatrixOp, Scalar, TeamProduct, Value};

/// An item's slots along the rows and the columns of a square block.
const BLOCK_SLOTS: [usize; 2] = [2, 4];

/// The fragments of a factor that a block takes in one step.
pub(super) const BLOCK_FRAGMENTS: usize = 4;

/// The left factor of a product.
enum Left {
    /// The item's slots.
    Held(Vec<Value>),
    Staged(Staged),
}

/// The positions, among an item's slots, of its four sums in one half of a block.
fn sum_slots(columns: usize, [down, across]: [usize; 2], half: usize) -> [usize; 4] {
    let first = down * BLOCK_SLOTS[0] * columns + across * BLOCK_SLOTS[1] + 2 * half;
    [first, first + 1, first + columns, first + columns + 1]
}

impl Lowering<'_> {
    pub(super) fn multiply_by_units(
        &mut self,
        product: Product,
        format: Factors,
        sum: Value,
        [left, right]: [Value; 2],
    ) -> Vec<Value> {
        let has_whole_rows = self.layout.axes[1].spread() < BLOCK;
        let left = match &self.tiles[&left] {
            Held::Slots(slots) if has_whole_rows && format.size() == 2 => Left::Held(slots.clone()),
            _ => Left::Staged(self.staged_factor(product, 0, left)),
        };
        // From here on, the columns of both factors are the inner dimension.
        let right = self.staged_factor(product, 1, right).transposed();
        let mut sums = self.slots(sum);
        if self.plan.units == Some(Matrices::Teams) {
            self.multiply_by_teams(product, format, &mut sums, &left, right);
        } else {
            self.multiply_by_subgroups(product, format, &mut sums, &left, right);
        }
        sums
    }

    /// The `u32` number of the item's subgroup, in a form that a compiler knows its lanes to share.
    pub(super) fn subgroup(&mut self) -> Value {
        let var = *self.subgroup.get_or_insert_with(|| self.b.var("subgroup", Scalar::U32));
        self.b.get(var)
    }

    /// Works that out, at the kernel's start.
    pub(super) fn find_subgroup(&mut self) {
        let Some(var) = self.subgroup else { return };
        let own = self.b.binary_imm(BinaryOp::Shr, self.item, LANE_BITS);
        let shared = self.matrix(MatrixOp::Broadcast, &[], &[own], &[Scalar::U32])[0];
        self.b.set(var, shared);
    }

    /// Where each of a subgroup's blocks starts along an axis, counting from its first.
    fn blocks(&self, product: Product, axis: usize) -> Vec<u32> {
        self.layout.axes[axis].offsets(product.shape[axis]).into_iter().step_by(BLOCK_SLOTS[axis]).collect()
    }

    fn multiply_by_subgroups(
        &mut self,
        product: Product,
        format: Factors,
        sums: &mut [Value],
        left: &Left,
        right: Staged,
    ) {
        let step_depth = Factors::STEP_BYTES / format.size();
        let right_line = self.fragment_line(right, 1);
        for step in 0..product.steps(format) {
            let left = match *left {
                Left::Held(ref slots) => (0..self.blocks(product, 0).len())
                    .flat_map(|down| self.held_fragments(product, slots, [down, step as usize]))
                    .collect(),
                Left::Staged(staged) => {
                    let line = self.fragment_line(staged, 0);
                    self.step_fragments(product, 0, staged, line, step)
                }
            };
            for (across, column) in self.blocks(product, 1).into_iter().enumerate() {
                let right = self.load_fragments(right, right_line, [column, step * step_depth]);
                self.multiply_column(product, format, sums, &left, (across, &right));
            }
        }
    }

    /// One step for a column of the subgroup's blocks, given all the left factor's fragments and that column's.
    pub(super) fn multiply_column(
        &mut self,
        product: Product,
        format: Factors,
        sums: &mut [Value],
        left: &[Value],
        (across, right): (usize, &[Value]),
    ) {
        let [_, columns] = self.layout.counts(product.shape);
        for (down, left) in left.chunks(BLOCK_FRAGMENTS).enumerate() {
            for (half, right) in right.chunks(2).enumerate() {
                let slots = sum_slots(columns, [down, across], half);
                let args = [&slots.map(|slot| sums[slot])[..], left, right].concat();
                let results = self.matrix(MatrixOp::Multiply(format), &[], &args, &[format.sum(); 4]);
                slots.into_iter().zip(results).for_each(|(slot, result)| sums[slot] = result);
            }
        }
    }

    /// How many fragments of a factor a step takes.
    pub(super) fn fragment_count(&self, product: Product, side: usize) -> u32 {
        (BLOCK_FRAGMENTS * self.blocks(product, side).len()) as u32
    }

    /// Loads them, block by block.
    pub(super) fn step_fragments(
        &mut self,
        product: Product,
        side: usize,
        factor: Staged,
        line: Value,
        step: u32,
    ) -> Vec<Value> {
        let depth = step * Factors::STEP_BYTES / factor.element.size();
        let blocks = self.blocks(product, side).into_iter();
        blocks.flat_map(|block| self.load_fragments(factor, line, [block, depth])).collect()
    }

    /// The four fragments of a block of a left factor that the items hold.
    fn held_fragments(&mut self, product: Product, slots: &[Value], block: [usize; 2]) -> Vec<Value> {
        let [_, columns] = self.layout.counts([product.shape[0], product.depth]);
        let positions = [0, 1].map(|half| sum_slots(columns, block, half)).concat();
        positions.chunks(2).map(|pair| self.pack([slots[pair[0]], slots[pair[1]]])).collect()
    }

    /// Locates the line that the item names in the subgroup's first block, so that fragments come in the order that the
    /// factor's side needs.
    pub(super) fn fragment_line(&mut self, factor: Staged, side: usize) -> Value {
        let mut lane_bits = |lowest: u32, count: u32, weight: u32| {
            let shifted = self.b.binary_imm(BinaryOp::Shr, self.item, lowest);
            let bits = self.b.binary_imm(BinaryOp::And, shifted, (1_u32 << count) - 1);
            self.b.binary_imm(BinaryOp::Mul, bits, weight)
        };
        // The two bits above a lane's line say which fragment it names.
        let [outer_bit, inner_bit] = if side == 0 { [3, 4] } else { [4, 3] };
        let half_step = Factors::STEP_BYTES / 2 / factor.element.size();
        let mut position = [lane_bits(outer_bit, 1, BLOCK / 2), lane_bits(inner_bit, 1, half_step)];
        let line = lane_bits(0, 3, 1);
        position[1 - factor.along] = self.b.add(position[1 - factor.along], line);
        let block = self.b.binary_imm(BinaryOp::And, self.first[side], !(BLOCK - 1));
        position[0] = self.b.add(position[0], block);
        self.locate(factor, position)
    }

    /// Those of the block that is `distance` from the one which has the item's `line`.
    fn load_fragments(&mut self, factor: Staged, line: Value, distance: [u32; 2]) -> Vec<Value> {
        let place = self.staged_place(factor, line, distance, 1);
        self.matrix(
            MatrixOp::LoadFragments { transposed: factor.along == 0 },
            &[place],
            &[],
            &[Scalar::U32; BLOCK_FRAGMENTS],
        )
    }

    fn multiply_by_teams(&mut self, product: Product, format: Factors, sums: &mut [Value], left: &Left, right: Staged) {
        let [_, columns] = self.layout.counts(product.shape);
        let local = |factor: Staged| LocalFactor { panels: factor.panels(), transposed: factor.along == 0 };
        let team_product = TeamProduct {
            format,
            columns: self.layout.axes[1].cover(product.shape[1]),
            steps: product.steps(format),
            left: if let Left::Staged(staged) = *left { Some(local(staged)) } else { None },
            right: local(right),
        };
        let zero = self.b.constant(0_u32);
        let subgroup = if self.layout.axes[0].spread() < TEAM_ROWS { zero } else { self.subgroup() };
        let team = self.b.binary_imm(BinaryOp::Shr, subgroup, (TEAM_ROWS / BLOCK).ilog2());
        let team_row = self.b.binary_imm(BinaryOp::Mul, team, TEAM_ROWS);

        let rows = self.blocks(product, 0);
        for (down, &row) in rows.iter().enumerate() {
            let halves = 0..2 * columns / BLOCK_SLOTS[1];
            let slots: Vec<_> = halves.flat_map(|half| sum_slots(columns, [down, half / 2], half % 2)).collect();
            let mut args: Vec<_> = slots.iter().map(|&slot| sums[slot]).collect();
            let mut places = Vec::new();
            match *left {
                Left::Held(ref held) => {
                    let steps = 0..team_product.steps as usize;
                    args.extend(steps.flat_map(|step| self.held_fragments(product, held, [down, step])));
                }
                Left::Staged(staged) => {
                    let located = self.locate(staged, [team_row, zero]);
                    places.push(self.staged_place(staged, located, [row, 0], 1));
                }
            }
            let located = self.locate(right, [zero, zero]);
            places.push(self.staged_place(right, located, [0, 0], 1));
            let types = vec![format.sum(); slots.len()];
            let results = self.matrix(MatrixOp::StartTeamProduct(team_product), &places, &args, &types);
            slots.into_iter().zip(results).for_each(|(slot, result)| sums[slot] = result);
        }

        if self.pipeline.as_ref().is_some_and(|pipeline| pipeline.running_sum.is_some()) {
            self.matrix(MatrixOp::AwaitTeamProducts(rows.len() as u32), &[], &[], &[]);
        } else {
            let finished = self.await_team_products(sums);
            sums.copy_from_slice(&finished);
        }
    }

    pub(super) fn await_team_products(&mut self, sums: &[Value]) -> Vec<Value> {
        let types: Vec<_> = sums.iter().map(|&sum| self.b.ty(sum)).collect();
        self.matrix(MatrixOp::AwaitTeamProducts(0), &[], sums, &types)
    }
}
