//! Where the words of a cell lie. A cell has one of three forms, which find the same races at different costs.
//!
//! | form | lies in | its words | a first store takes |
//! |---|---|---|---|
//! | portable | shadow memory | the value's pieces, two stores, two loads | one atomic, and one for each piece |
//! | packed | shadow memory | a flag, the second store, two loads; and in another array the first store with its value | one atomic, of 64 bits |
//! | local | local memory | as in the portable form, but each in an array of its own | no atomic that other threads can see |
//!
//! The first word says whether the scalar has been written, and where nothing can race there is no other. An argument
//! is taken to have been, so its packed cells have no flag.

use super::stamp::Identity;
use super::{Kind, Shadow, Watched};
use crate::{BinaryOp, Builder, Expr, Place, Root, Scalar, Value};

/// The bits of a value that one word of a cell holds.
pub(super) const PIECE_BITS: u32 = 16;

/// The most bytes of a value that fit beside a stamp.
pub(super) const PACKED_BYTES: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Portable,
    /// For a target with [`packed_shadow`](crate::Tuning::packed_shadow).
    Packed,
    /// For local memory, on a target with [`serial_groups`](crate::Target::serial_groups). Neighbouring items then
    /// access neighbouring words, as vectors do.
    Local {
        /// How many cells the root has.
        count: u64,
    },
}

/// One of a cell's pairs of stamps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pair {
    Stores,
    Loads,
}

/// Where the cells of one root start. For local memory, they are those of the item's group.
pub(super) struct Cells {
    memory: Root,
    /// The `u32` position of their first word. Local cells have their memory to themselves.
    words: Value,
    /// In the packed form, that of their first `u64`.
    packed: Option<Value>,
}

impl Cells {
    /// For each watched root. It declares their parameters, in the order of [`Shadow::lay_out`].
    pub fn declare(b: &mut Builder, shadow: &Shadow, memory: Root, item: Identity) -> Vec<Self> {
        let declare = |watched: &Watched| {
            if let Form::Local { count } = watched.form {
                let memory = b.local("cells", 4 * count * watched.cell_words());
                b.kernel_mut()[memory].is_trusted = true;
                b.kernel_mut()[memory].is_zeroed = true;
                return Self { memory, words: b.constant(0u32), packed: None };
            }
            let mut start = |per_cell: u64| {
                let all = b.param(Scalar::U32);
                let Kind::Local(bytes) = watched.kind else { return all };
                let before = b.binary_imm(BinaryOp::Mul, item.group, watched.cells_for(bytes).saturating_mul(per_cell));
                b.add(all, before)
            };
            Self {
                memory,
                words: start(watched.cell_words()),
                packed: (watched.form == Form::Packed).then(|| start(1)),
            }
        };
        shadow.watched.iter().map(declare).collect()
    }

    /// The cell at a `u64` index.
    pub fn at(&self, b: &mut Builder, watched: &Watched, index: Value) -> Cell {
        let root = self.memory;
        let start = match watched.form {
            Form::Portable | Form::Packed => {
                let short = b.cast(Scalar::U32, index);
                let offset = b.binary_imm(BinaryOp::Mul, short, watched.cell_words());
                word(b, root, self.words, offset)
            }
            Form::Local { .. } => Place { root, index },
        };
        let packed = self.packed.map(|first| {
            let first = b.cast(Scalar::U64, first);
            Place { root, index: b.add(index, first) }
        });
        Cell { form: watched.form, start, header: watched.header(), packed }
    }
}

/// A word of shadow memory, given two `u32`s.
pub(super) fn word(b: &mut Builder, root: Root, start: Value, offset: Value) -> Place {
    let index = b.add(start, offset);
    Place { root, index: b.cast(Scalar::U64, index) }
}

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub form: Form,
    /// Its first word.
    start: Place,
    /// The words that come before its stamps.
    pub header: u64,
    /// In the packed form, the `u64` that has its first store above that store's value.
    packed: Option<Place>,
}

impl Cell {
    pub fn word(self, b: &mut Builder, nth: u64) -> Place {
        let pitch = match self.form {
            Form::Portable | Form::Packed => 1,
            Form::Local { count } => count,
        };
        Place { index: b.binary_imm(BinaryOp::Add, self.start.index, nth * pitch), ..self.start }
    }

    pub fn pair(self, b: &mut Builder, pair: Pair) -> [Place; 2] {
        let first = match (pair, self.packed) {
            (Pair::Stores, Some(packed)) => return [packed, self.word(b, self.header)],
            (Pair::Stores, None) => self.header,
            (Pair::Loads, Some(_)) => self.header + 1,
            (Pair::Loads, None) => self.header + 2,
        };
        [first, first + 1].map(|nth| self.word(b, nth))
    }

    /// What the words of a pair hold, less any value.
    pub fn read(self, b: &mut Builder, pair: Pair) -> [Value; 2] {
        self.pair(b, pair).map(|place| {
            if self.packed != Some(place) {
                return b.emit(Scalar::U32, Expr::AtomicLoad(place));
            }
            let packed = b.emit(Scalar::U64, Expr::AtomicLoad(place));
            stamp_of(b, packed)
        })
    }
}

pub(super) fn pack(b: &mut Builder, stamp: Value, value: Value) -> Value {
    let [stamp, value] = [stamp, value].map(|word| b.cast(Scalar::U64, word));
    let upper = b.binary_imm(BinaryOp::Shl, stamp, u32::BITS);
    b.or(upper, value)
}

pub(super) fn stamp_of(b: &mut Builder, packed: Value) -> Value {
    let upper = b.binary_imm(BinaryOp::Shr, packed, u32::BITS);
    b.cast(Scalar::U32, upper)
}
