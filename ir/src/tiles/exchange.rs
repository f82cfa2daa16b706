//! The operations that move elements between an item's slots, or between items: broadcasts, transposes and reductions.

use super::formula::by_field;
use super::layout::{LANE_BITS, SharedBit, crossings};
use super::scratch::{slabs, words};
use super::{Held, Lowering};
use crate::tile::TileType;
use crate::{BinaryOp, CompareOp, Formula, MatrixOp, Op, Scalar, Value};

impl Lowering<'_> {
    /// Every item has a copy along an axis of length 1 already.
    pub(super) fn broadcast(&mut self, tile: Value, shape: [u32; 2]) -> Held {
        let slots = &self.slots(tile);
        let [height, width] = self.layout.counts(self.survey.values[&tile].shape);
        let [rows, columns] = self.layout.counts(shape);
        let row = |row: usize| (0..columns).map(move |column| slots[row % height * width + column % width]);
        Held::Slots((0..rows).flat_map(row).collect())
    }

    pub(super) fn transpose(&mut self, tile: Value) -> Held {
        match self.tiles[&tile] {
            Held::Unread(source) => Held::Unread(source.transposed()),
            Held::Staged(staged) => Held::Staged(staged.transposed()),
            Held::Slots(_) => Held::Slots(self.transpose_slots(tile)),
        }
    }

    fn transpose_slots(&mut self, tile: Value) -> Vec<Value> {
        let TileType { shape: [height, width], element } = self.survey.values[&tile];
        // With an odd pitch, neither a row nor a column meets a bank twice.
        let pitch = width | 1;
        let rows = self.lines(0, width);
        let columns = self.lines(1, height);
        let mut turned = vec![self.zero(element); rows.len() * columns.len()];
        for slab in slabs(height, self.scratch_holds(pitch * words(element))) {
            let array = 0..(slab.end - slab.start) * pitch;
            self.write_slab([height, width], &self.slots(tile), 0, &slab, array.clone(), pitch);
            self.b.push(Op::Barrier);
            for ([row, column], slot) in crossings(&rows, &columns).zip(&mut turned) {
                let Some((position, is_in_slab)) = self.in_slab(1, column, &slab) else { continue };
                let start = self.b.binary_imm(BinaryOp::Mul, position, pitch);
                let index = self.b.add(start, row.index);
                let is_there = self.b.and(is_in_slab, row.exists);
                let index = self.or_zero(is_there, index);
                let value = self.read_scratch(array.clone(), index, element);
                *slot = self.b.select(is_in_slab, value, *slot);
            }
            self.b.push(Op::Barrier);
        }
        turned
    }

    /// Each item combines its own slots, and then, for each bit of the axis, its result with another item's.
    pub(super) fn reduce(&mut self, axis: usize, tiles: &[Value], formula: &Formula) -> Vec<Held> {
        let Some(first) = tiles.first() else { return Vec::new() };
        let shape = self.survey.values[first].shape;
        let elements = self.elements(tiles, shape);
        let along = self.lines(axis, shape[axis]);
        let across = self.lines(1 - axis, shape[1 - axis]);
        let slot =
            |line: usize, step: usize| if axis == 1 { line * along.len() + step } else { step * across.len() + line };

        let mut results = Vec::new();
        for (at, line) in across.iter().enumerate() {
            let mut result = elements[slot(at, 0)].clone();
            for (step, next) in along.iter().enumerate().skip(1) {
                result = self.combine(formula, [&result, &elements[slot(at, step)]], next.exists, line.exists);
            }
            results.push(result);
        }

        let layout = &self.layout.axes[axis];
        for &SharedBit { index, item } in layout.bits.iter().filter(|_| shape[axis] > 1) {
            let theirs = self.exchange(&results.concat(), item);
            let own_bit = self.b.binary_imm(BinaryOp::And, self.item, 1_u32 << item);
            let is_lower = self.b.compare_imm(CompareOp::Eq, own_bit, 0);
            let upper_exists = self.upper_exists(axis, shape[axis], index);
            for ((result, theirs), line) in results.iter_mut().zip(theirs.chunks(tiles.len())).zip(&across) {
                // Both items combine the two in one order, so that their copies agree to the bit.
                let lower = self.select_all(is_lower, result, theirs);
                let upper = self.select_all(is_lower, theirs, result);
                *result = self.combine(formula, [&lower, &upper], upper_exists, line.exists);
            }
        }
        by_field(&results)
    }

    /// Whether the upper of the two sets of items that this bit of an index parts has any element of an axis.
    fn upper_exists(&mut self, axis: usize, len: u32, bit: u32) -> Value {
        if self.layout.axes[axis].spread() < len {
            return self.b.constant(true);
        }
        let above = self.b.binary_imm(BinaryOp::And, self.first[axis], u32::MAX << bit);
        let start = self.b.binary_imm(BinaryOp::Or, above, 1_u32 << bit);
        self.b.compare_imm(CompareOp::Lt, start, len)
    }

    /// The formula of two elements, or the first alone unless the second exists.
    fn combine(
        &mut self,
        formula: &Formula,
        pair: [&[Value]; 2],
        second_exists: Value,
        line_exists: Value,
    ) -> Vec<Value> {
        let exists = self.b.and(second_exists, line_exists);
        let combined = self.apply(formula, &pair.concat(), exists);
        self.select_all(second_exists, &combined, pair[0])
    }

    fn select_all(&mut self, condition: Value, then: &[Value], otherwise: &[Value]) -> Vec<Value> {
        then.iter().zip(otherwise).map(|(&then, &otherwise)| self.b.select(condition, then, otherwise)).collect()
    }

    /// Some values as the item has them whose id differs from this one's in one bit.
    fn exchange(&mut self, values: &[Value], bit: u32) -> Vec<Value> {
        let own: Vec<_> = values.iter().flat_map(|&value| self.split_words(value)).collect();
        let theirs = if self.plan.offered.is_some() && bit < LANE_BITS {
            own.iter().map(|&word| self.matrix(MatrixOp::Exchange(1 << bit), &[], &[word], &[Scalar::U32])[0]).collect()
        } else {
            self.exchange_in_scratch(&own, bit)
        };
        let mut theirs = theirs.into_iter();
        let join = |&value| {
            let ty = self.b.ty(value);
            self.join_words(ty, &theirs.by_ref().take(words(ty) as usize).collect::<Vec<_>>())
        };
        values.iter().map(join).collect()
    }

    fn exchange_in_scratch(&mut self, words: &[Value], bit: u32) -> Vec<Value> {
        let items = self.layout.items();
        let other = self.b.binary_imm(BinaryOp::Xor, self.item, 1_u32 << bit);
        let array = |n: u32| n * items..(n + 1) * items;
        let mut theirs = Vec::new();
        for words in words.chunks(self.scratch_holds(items) as usize) {
            (0..).zip(words).for_each(|(n, &word)| self.write_scratch(array(n), self.item, word));
            self.b.push(Op::Barrier);
            theirs.extend((0..words.len() as u32).map(|n| self.read_scratch(array(n), other, Scalar::U32)));
            self.b.push(Op::Barrier);
        }
        theirs
    }
}
