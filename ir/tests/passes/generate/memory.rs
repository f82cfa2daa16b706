//! Random accesses to buffers, subslices, shaped views, tables and private arrays, checked as the language does it.

use falx_ir::{BinaryOp, Builder, Message, Place, Root, Scalar, Value};
use fastrand::Rng;

use super::{GROUP, Generator, Style};
use crate::launch::{at, check_below};

pub(super) const TABLE_LEN: u64 = 16;
const PRIVATE_LEN: u64 = 8;

/// What a kernel can access. A slice is a root and a length.
pub(super) struct Memory {
    pub input: (Root, Value),
    output: (Root, Value),
    /// The rows, columns and stride of a view of the input.
    pub view: [Value; 3],
    table: Root,
    private: Option<Root>,
    /// A `u64` for each item of a group.
    pub local: Root,
}

impl Memory {
    pub fn new(b: &mut Builder, rng: &mut Rng, lengths: [Value; 2], view: [Value; 3], has_private: bool) -> Self {
        let input = (b.argument("input", false), lengths[0]);
        let output = (b.argument("output", true), lengths[1]);
        let words: Vec<_> = (0..TABLE_LEN).flat_map(|_| rng.u32(..24).to_le_bytes()).collect();
        let table = b.table("table", &words);
        let private = has_private.then(|| b.private("own", 4 * PRIVATE_LEN));
        if let Some(root) = private {
            for position in 0..PRIVATE_LEN {
                let index = b.constant(position);
                let value = b.constant(rng.u32(..12));
                b.store(Place { root, index }, value);
            }
        }
        Self { input, output, view, table, private, local: b.local("shared", 8 * GROUP) }
    }
}

impl Generator<'_> {
    /// Reads a `u64` from any kind of memory. `depth` is for any other index that this takes.
    pub(super) fn read(&mut self, b: &mut Builder, index: Value, depth: u32) -> Value {
        // Most element-wise kernels must stay so.
        let kinds = if self.style == Style::ElementWise { 16 } else { 9 };
        let word = match (self.rng.u32(..kinds), self.memory.private) {
            (0, _) => {
                let index = self.often_below(b, index, TABLE_LEN);
                self.read_table(b, index)
            }
            (1, _) => {
                let other = self.value(b, depth.min(1));
                let coordinates = if self.rng.bool() { [index, other] } else { [other, index] };
                self.read_view(b, coordinates)
            }
            (2, _) => {
                let start = self.value(b, 0);
                self.read_subslice(b, start, index)
            }
            (3 | 4, Some(root)) => {
                let place = self.private_place(b, root, index);
                b.load(Scalar::U32, place)
            }
            _ => self.read_input(b, Scalar::U32, index),
        };
        b.cast(Scalar::U64, word)
    }

    /// Writes to the item's own element of the output, or to its private array.
    pub(super) fn write(&mut self, b: &mut Builder, value: Value) {
        let Some(root) = self.memory.private.filter(|_| self.rng.bool()) else { return self.write_output(b, value) };
        let index = self.value(b, 1);
        let place = self.private_place(b, root, index);
        let value = b.cast(Scalar::U32, value);
        b.store(place, value);
    }

    pub(super) fn write_output(&self, b: &mut Builder, value: Value) {
        let place = at(b, self.memory.output, self.id);
        let value = b.cast(Scalar::U32, value);
        b.store(place, value);
    }

    pub(super) fn read_input(&self, b: &mut Builder, ty: Scalar, index: Value) -> Value {
        let place = at(b, self.memory.input, index);
        b.load(ty, place)
    }

    pub(super) fn read_table(&self, b: &mut Builder, index: Value) -> Value {
        let len = b.constant(TABLE_LEN);
        let place = at(b, (self.memory.table, len), index);
        b.load(Scalar::U32, place)
    }

    /// Each coordinate is checked, and the index that they give is not.
    pub(super) fn read_view(&self, b: &mut Builder, [row, column]: [Value; 2]) -> Value {
        let [rows, columns, stride] = self.memory.view;
        check_below(b, row, rows);
        check_below(b, column, columns);
        let start = b.mul(row, stride);
        let index = b.add(start, column);
        b.load(Scalar::U32, Place { root: self.memory.input.0, index })
    }

    /// `input[start..][index]`
    pub(super) fn read_subslice(&self, b: &mut Builder, start: Value, index: Value) -> Value {
        let (root, len) = self.memory.input;
        let starts_inside = b.le(start, len);
        b.check(starts_inside, Message::new("range start index {} out of range", vec![start]).unwrap());
        let rest = b.sub(len, start);
        check_below(b, index, rest);
        let index = b.add(start, index);
        b.load(Scalar::U32, Place { root, index })
    }

    fn private_place(&mut self, b: &mut Builder, root: Root, index: Value) -> Place {
        let index = match self.counters.last() {
            Some(&counter) => b.binary_imm(BinaryOp::And, counter, PRIVATE_LEN - 1),
            None if self.style == Style::Short => b.constant(self.rng.u64(..PRIVATE_LEN)),
            None => self.often_below(b, index, PRIVATE_LEN),
        };
        let len = b.constant(PRIVATE_LEN);
        at(b, (root, len), index)
    }

    /// An index that is proven to be below `len`, or can just reach it, or is left as it is.
    fn often_below(&mut self, b: &mut Builder, index: Value, len: u64) -> Value {
        match self.rng.u32(..4) {
            0 => b.binary_imm(BinaryOp::And, index, len - 1),
            1 => b.binary_imm(self.pick(&[BinaryOp::Rem, BinaryOp::Min]), index, len),
            _ => index,
        }
    }
}
