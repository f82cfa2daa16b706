//! Brings a cooperative product's sums to the items, a *patch* of the tile at a time.

use crate::tiles::Lowering;
use crate::tiles::product::RUN;
use crate::tiles::scratch::slabs;
use crate::tiles::survey::Product;
use crate::{BinaryOp, CooperativeOp, Factors, Op, Scalar, Sums, Value};

/// The words after each row of a patch, so that neighbouring rows of a block meet different banks.
const GAP: u32 = 8;

impl Lowering<'_> {
    /// A new set, which has no terms yet.
    pub(super) fn cleared_sums(&mut self, product: Product, format: Factors) -> Sums {
        let cooperation = self.cooperation();
        let sums = Sums {
            number: self.carried.next_number(),
            format,
            lanes: cooperation.units.lanes,
            block: cooperation.units.block,
            depth: self.step_depth(format),
            counts: cooperation.counts(product.shape),
            spacing: cooperation.spacing(),
        };
        self.cooperate(CooperativeOp::Clear(sums), &[]);
        sums
    }

    pub(super) fn step_depth(&self, format: Factors) -> u32 {
        self.cooperation().units.depth(format).expect("the units multiply this format")
    }

    /// Adds the sums to the item's slots of a tile.
    pub(super) fn add_sums(&mut self, product: Product, sums: Sums, mut slots: Vec<Value>) -> Vec<Value> {
        let patch = self.patch(product, sums);
        let pitch = patch[1] + GAP;
        let root = self.scratch(patch[0] * pitch);
        let corner = self.subgroup_corner();
        let [first_block, first_slot] = [corner, self.first].map(|[row, column]| {
            let start = self.b.binary_imm(BinaryOp::Mul, row, pitch);
            self.b.add(start, column)
        });
        let first_block = self.b.binary_imm(BinaryOp::Mul, first_block, 4);
        let [row_slots, column_slots] = [0, 1].map(|axis| self.layout.axes[axis].offsets(product.shape[axis]));

        for rows in slabs(product.shape[0], patch[0]) {
            for columns in slabs(product.shape[1], patch[1]) {
                let words_to = |row: u32, column: u32| (row - rows.start) * pitch + column - columns.start;
                for row in rows.clone().step_by(sums.spacing[0] as usize) {
                    for column in columns.clone().step_by(sums.spacing[1] as usize) {
                        let place = self.place(root, first_block, 4 * words_to(row, column));
                        let block = [row / sums.spacing[0], column / sums.spacing[1]];
                        self.cooperate(CooperativeOp::Store { sums, block, pitch: 4 * pitch }, &[place]);
                    }
                }
                self.b.push(Op::Barrier);
                for (&row, slots) in row_slots.iter().zip(slots.chunks_mut(column_slots.len())) {
                    let runs = column_slots.iter().step_by(RUN as usize).zip(slots.chunks_mut(RUN as usize));
                    for (&column, run) in runs.filter(|(column, _)| rows.contains(&row) && columns.contains(column)) {
                        let place = self.place(root, first_slot, words_to(row, column));
                        for (slot, word) in run.iter_mut().zip(self.load_run(Scalar::U32, place, RUN)) {
                            let term = self.b.bitcast(sums.format.sum(), word);
                            *slot = self.b.add(*slot, term);
                        }
                    }
                }
                self.b.push(Op::Barrier);
            }
        }
        slots
    }

    /// The largest that fits. Every subgroup has the same blocks in each, and every item the same slots.
    fn patch(&self, product: Product, sums: Sums) -> [u32; 2] {
        let mut patch = [0, 1].map(|axis| self.layout.axes[axis].cover(sums.spacing[axis]));
        for axis in [1, 0] {
            while patch[axis] < product.shape[axis] {
                let mut larger = patch;
                larger[axis] *= 2;
                if 4 * u64::from(larger[0]) * u64::from(larger[1] + GAP) > self.cooperative_room() {
                    break;
                }
                patch = larger;
            }
        }
        patch
    }
}
