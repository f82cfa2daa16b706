//! The local memory through which items hand each other values.
//!
//! It is an array of words, since every target has those. Each use of it ends with a barrier, so the next finds it free.

use std::ops::Range;

use super::Lowering;
use super::layout::{Line, crossings};
use crate::{BinaryOp, CompareOp, Place, Root, Scalar, Value};

/// The most scratch memory that is taken by choice, in bytes. More saves few barriers, and leaves room for fewer groups.
const MOST_BYTES: u64 = 17 << 10;

/// The same for gangs, which reload their sums after each barrier, and have a core's cache to themselves.
const MOST_GANG_BYTES: u64 = 200 << 10;

/// What is left of a small local memory for `prepare` and legalising, in bytes.
pub(super) const RESERVED_BYTES: u64 = 256;

/// The words that a scalar takes.
pub(super) fn words(ty: Scalar) -> u32 {
    ty.size().div_ceil(4)
}

/// Cuts the indices below `len` into ranges of at most `most`.
pub(super) fn slabs(len: u32, most: u32) -> impl Iterator<Item = Range<u32>> {
    (0..len).step_by(most as usize).map(move |start| start..len.min(start + most))
}

impl Lowering<'_> {
    /// How many things of so many words fit at once: a power of two, and at least 1.
    pub(super) fn scratch_holds(&self, words: u32) -> u32 {
        let most = if self.options.target.tuning.gangs { MOST_GANG_BYTES } else { MOST_BYTES };
        let bytes = self.spare_memory.saturating_sub(RESERVED_BYTES).min(most);
        1 << (bytes as u32 / 4 / words).max(1).ilog2()
    }

    /// The memory itself, grown to at least so many words.
    pub(super) fn scratch(&mut self, words: u32) -> Root {
        self.local("scratch", 4 * u64::from(words))
    }

    /// Whether a type is kept as it is. A core takes time to move a word between its two kinds of registers.
    fn is_kept_whole(&self, ty: Scalar) -> bool {
        self.options.target.tuning.gangs && ty.size() >= 4
    }

    /// The places of the words of one value. `array` counts words, and has the first words of all its values, and then
    /// any second ones after it. A value that is kept whole has one place in the same room, which starts at an even word.
    fn scratch_places(&mut self, array: Range<u32>, index: Value, offset: u32, ty: Scalar) -> Vec<Place> {
        let len = array.end - array.start;
        let root = self.scratch(array.start + words(ty) * len);
        if self.is_kept_whole(ty) {
            return vec![self.place(root, index, array.start / words(ty) + offset)];
        }
        (0..words(ty)).map(|word| self.place(root, index, array.start + word * len + offset)).collect()
    }

    pub(super) fn write_scratch(&mut self, array: Range<u32>, index: Value, value: Value) {
        self.write_scratch_after(array, index, 0, value);
    }

    /// The same at an index plus a constant.
    pub(super) fn write_scratch_after(&mut self, array: Range<u32>, index: Value, offset: u32, value: Value) {
        let ty = self.b.ty(value);
        let places = self.scratch_places(array, index, offset, ty);
        let parts = if self.is_kept_whole(ty) { vec![value] } else { self.split_words(value) };
        places.into_iter().zip(parts).for_each(|(place, part)| self.b.store(place, part));
    }

    pub(super) fn read_scratch(&mut self, array: Range<u32>, index: Value, ty: Scalar) -> Value {
        self.read_scratch_after(array, index, 0, ty)
    }

    /// The same at an index plus a constant.
    pub(super) fn read_scratch_after(&mut self, array: Range<u32>, index: Value, offset: u32, ty: Scalar) -> Value {
        let places = self.scratch_places(array, index, offset, ty);
        if self.is_kept_whole(ty) {
            return self.b.load(ty, places[0]);
        }
        let words: Vec<_> = places.into_iter().map(|place| self.b.load(Scalar::U32, place)).collect();
        self.join_words(ty, &words)
    }

    /// Writes the part of a tile whose indices along `axis` are in `slab`. Each of those has `pitch` places.
    pub(super) fn write_slab(
        &mut self,
        shape: [u32; 2],
        slots: &[Value],
        axis: usize,
        slab: &Range<u32>,
        array: Range<u32>,
        pitch: u32,
    ) {
        let [rows, columns] = [0, 1].map(|axis| self.own_lines(axis, shape[axis]));
        for (lines, &value) in crossings(&rows, &columns).zip(slots) {
            let Some((position, is_in_slab)) = self.in_slab(axis, lines[axis], slab) else { continue };
            let other = lines[1 - axis];
            let writes = self.b.and(is_in_slab, other.exists);
            self.when(writes, |this| {
                let start = this.b.binary_imm(BinaryOp::Mul, position, pitch);
                let index = this.b.add(start, other.index);
                this.write_scratch(array.clone(), index, value);
            });
        }
    }

    /// How far a line is from the start of a slab, and whether it is in it; unless that is so for no item.
    pub(super) fn in_slab(&mut self, axis: usize, line: Line, slab: &Range<u32>) -> Option<(Value, Value)> {
        let last = line.offset + self.layout.axes[axis].spread();
        if last < slab.start || slab.end <= line.offset {
            return None;
        }
        let position = self.b.binary_imm(BinaryOp::Sub, line.index, slab.start);
        let is_inside = match slab.contains(&line.offset) && slab.contains(&last) {
            true => self.b.constant(true),
            false => self.b.compare_imm(CompareOp::Lt, position, slab.end - slab.start),
        };
        Some((position, is_inside))
    }

    /// An index if `is_valid`, and otherwise one that is safe to read.
    pub(super) fn or_zero(&mut self, is_valid: Value, index: Value) -> Value {
        let zero = self.b.constant(0_u32);
        self.b.select(is_valid, index, zero)
    }

    pub(super) fn split_words(&mut self, value: Value) -> Vec<Value> {
        let ty = self.b.ty(value);
        let bits = self.b.bitcast(ty.unsigned(), value);
        let word = |n: u32| {
            let shifted = self.b.binary_imm(BinaryOp::Shr, bits, 32 * n);
            self.b.cast(Scalar::U32, shifted)
        };
        (0..words(ty)).map(word).collect()
    }

    pub(super) fn join_words(&mut self, ty: Scalar, words: &[Value]) -> Value {
        let mut bits = self.b.cast(ty.unsigned(), words[0]);
        if let Some(&high) = words.get(1) {
            let high = self.b.cast(Scalar::U64, high);
            let high = self.b.binary_imm(BinaryOp::Shl, high, 32);
            bits = self.b.or(bits, high);
        }
        self.b.bitcast(ty, bits)
    }
}
