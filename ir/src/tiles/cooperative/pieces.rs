//! Fetches a cooperative product's factors into registers, in *pieces* of 16 bytes, while the units work on earlier ones.
//!
//! No index leaves the array: a piece is fetched only if it is aligned and all inside the window. One that is partly
//! inside, or not aligned, is read later, element by element.

use super::factors::Slab;
use crate::tiles::Lowering;
use crate::tiles::memory::{Source, WIDEST};
use crate::tiles::product::RUN;
use crate::{BinaryOp, CompareOp, Place, Scalar, Unroll, Value};

/// The lines that share the banks of local memory among them, at one piece each.
const BANK_LINES: u32 = 8;

/// A slab's size, and how the items share its pieces. Neighbouring items have neighbouring ones.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// 0 for the left factor and 1 for the right. That is also the axis which it shares with the sum.
    pub side: usize,
    /// The axis that its lines run along.
    pub along: usize,
    /// The size of an element.
    pub size: u32,
    pub shape: [u32; 2],
    pub items: u32,
}

impl Cut {
    /// The rows and columns of one piece.
    fn piece(self) -> [u32; 2] {
        [0, 1].map(|axis| if axis == self.along { WIDEST / self.size } else { 1 })
    }

    /// The items that share a line.
    fn in_line(self) -> u32 {
        self.shape[self.along].div_ceil(WIDEST / self.size).next_power_of_two().min(self.items)
    }

    /// The rows and columns that the group covers with one piece for each item.
    pub fn reach(self) -> [u32; 2] {
        let items = |axis| if axis == self.along { self.in_line() } else { self.items / self.in_line() };
        [0, 1].map(|axis| self.piece()[axis] * items(axis))
    }

    /// How many pieces an item has along each axis.
    fn turns(self) -> [u32; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.reach()[axis]))
    }

    pub fn pieces(self) -> u32 {
        self.turns().iter().product()
    }

    /// How far each is from the item's first.
    pub fn distances(self) -> impl Iterator<Item = [u32; 2]> {
        let [_, across] = self.turns();
        (0..self.pieces()).map(move |number| [number / across * self.reach()[0], number % across * self.reach()[1]])
    }
}

/// The part of a tile that can be read in pieces.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    /// The first word.
    pub corner: Place,
    /// The `u64` number of words from one line to the next.
    pub pitch: Value,
    /// Its `u32` numbers of rows and columns, of which one is zero unless the lines are aligned.
    pub room: [Value; 2],
    /// A word of the elements outside the window.
    pub padding: Value,
}

impl Lowering<'_> {
    pub(super) fn extent(&mut self, cut: Cut, source: Source) -> Extent {
        let window = source.window;
        let per_word = 4 / cut.size;
        let [index, pitch] = [window.corner.index, window.strides[1 - cut.along]]
            .map(|elements| self.b.binary_imm(BinaryOp::Shr, elements, per_word.ilog2()));
        let mut room = [0, 1].map(|axis| self.room(window, axis, source.shape[axis]));
        let is_aligned = self.is_aligned(window, cut.along, WIDEST / cut.size);
        room[cut.along] = self.or_zero(is_aligned, room[cut.along]);
        let padding = self.join_factors(&vec![source.padding; per_word as usize]);
        Extent { corner: Place { index, ..window.corner }, pitch, room, padding }
    }

    /// Fetches as many slabs as there are registers for.
    pub(super) fn fetch_first_slabs(&mut self, slab: &Slab, extent: Extent) {
        for number in 0..slab.registers.len() as u32 {
            let first_step = self.b.constant(number * slab.cut.shape[1 - slab.cut.side]);
            self.fetch_pieces(slab, number, extent, first_step);
        }
    }

    /// Starts to load the slab that starts at a step, into the registers of the `number`th. Nothing here waits for it.
    pub(super) fn fetch_pieces(&mut self, slab: &Slab, number: u32, extent: Extent, first_step: Value) {
        let cut = slab.cut;
        let per_word = 4 / cut.size;
        let own = self.own_piece(cut);
        // A step that is known goes into each distance, so that all slabs share the rest.
        let known_step = self.b.as_const(first_step).map(|step| step.bits() as u32);
        let first = if known_step.is_some() { own } else { self.in_tile(cut, own, first_step) };
        let rest = self.rest(extent, first);
        let line = self.b.cast(Scalar::U64, first[1 - cut.along]);
        let to_line = self.b.mul(line, extent.pitch);
        let word = self.b.binary_imm(BinaryOp::Div, first[cut.along], per_word);
        let word = self.b.cast(Scalar::U64, word);
        let to_first = self.b.add(to_line, word);
        let start = self.b.add(extent.corner.index, to_first);

        for (mut distance, vars) in cut.distances().zip(slab.words(number).chunks(RUN as usize)) {
            distance[1 - cut.side] += known_step.unwrap_or(0);
            self.set_all(vars, &[extent.padding; RUN as usize]);
            let is_whole = self.is_within(rest, [0, 1].map(|axis| distance[axis] + cut.piece()[axis]));
            self.when(is_whole, |this| {
                let skipped = this.b.binary_imm(BinaryOp::Mul, extent.pitch, distance[1 - cut.along]);
                let line = this.b.add(start, skipped);
                let index = this.b.binary_imm(BinaryOp::Add, line, distance[cut.along] / per_word);
                let words = this.load_run(Scalar::U32, Place { index, ..extent.corner }, RUN);
                this.set_all(vars, &words);
            });
        }
    }

    /// Whether every piece of a tile is either fetched or all padding.
    pub(super) fn is_all_fetched(&mut self, cut: Cut, source: Source) -> Value {
        let run = WIDEST / cut.size;
        let is_aligned = self.is_aligned(source.window, cut.along, run);
        let room = self.room(source.window, cut.along, source.shape[cut.along]);
        let excess = self.b.binary_imm(BinaryOp::And, room, run - 1);
        let is_even = self.b.compare_imm(CompareOp::Eq, excess, 0);
        self.b.and(is_aligned, is_even)
    }

    /// Reads the item's other pieces of the slab that starts at a step. `visit` gets the position of each in the slab.
    pub(super) fn read_unfetched(
        &mut self,
        cut: Cut,
        source: Source,
        first_step: Value,
        visit: impl FnOnce(&mut Self, [Value; 2], Vec<Value>),
    ) {
        let own = self.own_piece(cut);
        let extent = self.extent(cut, source);
        let room = [0, 1].map(|axis| self.room(source.window, axis, source.shape[axis]));
        // This is the rare way, and must not cost the usual one registers.
        self.count(cut.pieces(), Unroll::By(1), |this, number| {
            let position = [(BinaryOp::Div, 0), (BinaryOp::Rem, 1)].map(|(op, axis)| {
                let turn = this.b.binary_imm(op, number, cut.turns()[1]);
                let distance = this.b.binary_imm(BinaryOp::Mul, turn, cut.reach()[axis]);
                this.b.add(own[axis], distance)
            });
            let first = this.in_tile(cut, position, first_step);
            let rest = this.rest(extent, first);
            let was_fetched = this.is_within(rest, cut.piece());
            let mut is_missing = this.b.not(was_fetched);
            for axis in 0..2 {
                let is_in_slab = this.b.compare_imm(CompareOp::Lt, position[axis], cut.shape[axis]);
                let is_in_window = this.b.lt(first[axis], room[axis]);
                let is_inside = this.b.and(is_in_slab, is_in_window);
                is_missing = this.b.and(is_missing, is_inside);
            }
            this.when(is_missing, |this| {
                let words = this.read_piece(cut, source, room, first);
                visit(this, position, words);
            });
        });
    }

    /// The words of the piece at a position in a tile, element by element.
    fn read_piece(&mut self, cut: Cut, source: Source, room: [Value; 2], first: [Value; 2]) -> Vec<Value> {
        let read = |offset: u32| {
            let mut position = first;
            position[cut.along] = self.b.binary_imm(BinaryOp::Add, first[cut.along], offset);
            let reaches = [0, 1].map(|axis| self.reach(source.window, axis, room[axis], position[axis]));
            self.load_element(source, reaches)
        };
        let elements: Vec<_> = (0..cut.piece()[cut.along]).map(read).collect();
        elements.chunks(4 / cut.size as usize).map(|word| self.join_factors(word)).collect()
    }

    /// The position in a slab of the item's first piece.
    pub(super) fn own_piece(&mut self, cut: Cut) -> [Value; 2] {
        let in_line = cut.in_line();
        let piece = self.b.binary_imm(BinaryOp::Rem, self.item, in_line);
        let along = self.b.binary_imm(BinaryOp::Mul, piece, WIDEST / cut.size);
        let mut line = self.b.binary_imm(BinaryOp::Div, self.item, in_line);
        if in_line < BANK_LINES && cut.items / in_line >= BANK_LINES {
            // Short lines that are written together lie as far apart as they are long, and so meet different banks.
            let low = self.b.binary_imm(BinaryOp::Rem, line, BANK_LINES);
            let high = self.b.sub(line, low);
            let spread = self.b.binary_imm(BinaryOp::Mul, low, in_line);
            let [kept, wrapped] = [BinaryOp::Rem, BinaryOp::Div].map(|op| self.b.binary_imm(op, spread, BANK_LINES));
            let rotated = self.b.add(kept, wrapped);
            line = self.b.add(high, rotated);
        }
        if cut.along == 1 { [line, along] } else { [along, line] }
    }

    fn in_tile(&mut self, cut: Cut, mut position: [Value; 2], first_step: Value) -> [Value; 2] {
        position[1 - cut.side] = self.b.add(position[1 - cut.side], first_step);
        position
    }

    /// The rows and columns of an extent from a position on.
    fn rest(&mut self, extent: Extent, first: [Value; 2]) -> [Value; 2] {
        [0, 1].map(|axis| {
            let skipped = self.b.binary(BinaryOp::Min, first[axis], extent.room[axis]);
            self.b.sub(extent.room[axis], skipped)
        })
    }

    fn is_within(&mut self, rest: [Value; 2], end: [u32; 2]) -> Value {
        let [has_rows, has_columns] = [0, 1].map(|axis| {
            let end = self.b.constant(end[axis]);
            self.b.le(end, rest[axis])
        });
        self.b.and(has_rows, has_columns)
    }

    /// A word of narrow elements, the first lowest.
    pub(super) fn join_factors(&mut self, elements: &[Value]) -> Value {
        let zero = self.b.constant(0_u32);
        (0_u32..).zip(elements).fold(zero, |word, (position, &element)| {
            let ty = self.b.ty(element);
            let bits = self.b.cast(ty.unsigned(), element);
            let bits = self.b.cast(Scalar::U32, bits);
            let placed = self.b.binary_imm(BinaryOp::Shl, bits, position * ty.bits());
            self.b.or(word, placed)
        })
    }
}
