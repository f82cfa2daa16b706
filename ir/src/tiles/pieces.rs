//! Stores halves 16 bytes at a time, in the layout of matrix units.
//!
//! There four neighbouring lanes each hold one word of every piece of a row, and storing those would write half of each
//! sector of memory at once. So they first trade words, until each has whole pieces.

use super::Lowering;
use super::layout::BLOCK;
use super::memory::Reach;
use crate::{BinaryOp, CompareOp, MatrixOp, Op, Place, Scalar, Value, Window};

/// The lanes that share a row, and the words in a piece.
const LANES: usize = 4;

/// The halves in a piece.
const PIECE: usize = 2 * LANES;

impl Lowering<'_> {
    pub(super) fn can_store_pieces(&self, shape: [u32; 2], ty: Scalar) -> bool {
        self.plan.units.is_some() && ty.size() == 2 && self.layout.counts(shape)[1].is_multiple_of(PIECE)
    }

    /// Stores an item's slots in one row, which is whole and aligned if it is in the window at all.
    pub(super) fn store_pieces(&mut self, window: Window, row: Reach, len: u32, values: &[Value]) {
        let offsets = self.layout.axes[1].offsets(len);
        // Lane `n` gets the `n`th of four pieces. Two make up a block, and the next two are in the subgroup's next.
        let mut column = self.b.binary_imm(BinaryOp::And, self.first[1], !(BLOCK - 1));
        for (bit, distance) in [(0, offsets[2]), (1, offsets[4])] {
            let shifted = self.b.binary_imm(BinaryOp::Shr, self.item, bit);
            let is_set = self.b.binary_imm(BinaryOp::And, shifted, 1);
            let skipped = self.b.binary_imm(BinaryOp::Mul, is_set, distance);
            column = self.b.add(column, skipped);
        }
        let column = self.b.cast(Scalar::U64, column);
        let start = self.b.add(window.corner.index, row.distance);
        let start = self.b.add(start, column);

        let pieces: Vec<_> = values.chunks(PIECE).map(|halves| self.trade(halves)).collect();
        self.when(row.is_inside, |this| {
            for (words, offset) in pieces.into_iter().zip(offsets.into_iter().step_by(PIECE)) {
                let index = this.b.binary_imm(BinaryOp::Add, start, offset);
                let place = this.pair_place(Place { index, ..window.corner });
                this.b.push(Op::StoreWide(place, words));
            }
        });
    }

    /// The same values. Where they are sums that have been rounded, one operation now rounds two. An assembler may move
    /// the rounding of a single one above the wait for it, and then has every step of the product wait instead.
    pub(super) fn round_in_pairs(&mut self, values: &[Value]) -> Vec<Value> {
        let ty = self.b.ty(values[0]);
        let (pairs @ [_, ..], []) = values.as_chunks::<2>() else { return values.into() };
        if self.plan.units.is_none() || ty.size() != 2 {
            return values.into();
        }
        let unpack = |&pair| {
            let word = self.pack(pair);
            self.unpack(ty, word)
        };
        pairs.iter().flat_map(unpack).collect()
    }

    /// Transposes the square of words that four lanes hold.
    fn trade(&mut self, halves: &[Value]) -> Vec<Value> {
        let mut words: Vec<_> = halves.chunks(2).map(|pair| self.pack([pair[0], pair[1]])).collect();
        for bit in [1, 2] {
            let own_bit = self.b.binary_imm(BinaryOp::And, self.item, bit as u32);
            let is_lower = self.b.compare_imm(CompareOp::Eq, own_bit, 0);
            for lower in (0..LANES).filter(|position| position & bit == 0) {
                let upper = lower | bit;
                let given = self.b.select(is_lower, words[upper], words[lower]);
                let taken = self.matrix(MatrixOp::Exchange(bit as u32), &[], &[given], &[Scalar::U32])[0];
                words[lower] = self.b.select(is_lower, words[lower], taken);
                words[upper] = self.b.select(is_lower, taken, words[upper]);
            }
        }
        words
    }
}
