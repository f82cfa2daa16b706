//! Puts a cooperative product's factors in scratch memory, a *slab* of the inner dimension at a time.
//!
//! A factor that is still in its array goes by way of registers, in *pieces* of 16 bytes, so that one slab is on its way
//! while the units work on the one before. No index leaves the array: a piece is fetched only if it is aligned and all
//! inside the window. One that is partly inside, or not aligned, is read later, element by element.

use crate::tiles::layout::Line;
use crate::tiles::memory::{Source, WIDEST};
use crate::tiles::product::RUN;
use crate::tiles::scratch::RESERVED_BYTES;
use crate::tiles::survey::Product;
use crate::tiles::{Held, Lowering};
use crate::{BinaryOp, CompareOp, Factors, Lines, Op, Panels, Place, Root, Scalar, Unroll, Value, Var};

/// The most words of a slab that an item fetches by choice.
const MOST_WORDS: u32 = 32;

/// The most scratch memory that is taken by choice, in bytes.
const MOST_BYTES: u64 = 48 << 10;

/// How a product's factors reach the units.
#[derive(Clone)]
pub(super) struct Feed {
    /// The inner dimension of a slab. It divides the product's.
    pub depth: u32,
    pub slabs: [Slab; 2],
}

/// One factor's part of a [`Feed`].
#[derive(Clone)]
pub(super) struct Slab {
    pub root: Root,
    /// Where it starts, in bytes.
    pub start: u32,
    pub lines: Lines,
    cut: Cut,
    /// Takes the item's pieces, if the factor is in its array.
    pub words: Vec<Var>,
}

/// A slab's size, and how the items share its pieces. Neighbouring items have neighbouring ones.
#[derive(Clone, Copy)]
struct Cut {
    /// 0 for the left factor and 1 for the right. That is also the axis which it shares with the sum.
    side: usize,
    /// The axis that its lines run along.
    along: usize,
    /// The size of an element.
    size: u32,
    shape: [u32; 2],
    items: u32,
}

impl Cut {
    /// The rows and columns of one piece.
    fn piece(self) -> [u32; 2] {
        [0, 1].map(|axis| if axis == self.along { WIDEST / self.size } else { 1 })
    }

    /// The rows and columns that the group covers with one piece for each item.
    fn reach(self) -> [u32; 2] {
        let in_line = self.shape[self.along].div_ceil(WIDEST / self.size).next_power_of_two().min(self.items);
        [0, 1].map(|axis| self.piece()[axis] * if axis == self.along { in_line } else { self.items / in_line })
    }

    /// How many pieces an item has along each axis.
    fn turns(self) -> [u32; 2] {
        [0, 1].map(|axis| self.shape[axis].div_ceil(self.reach()[axis]))
    }

    fn pieces(self) -> u32 {
        self.turns()[0] * self.turns()[1]
    }

    /// How far each is from the item's first.
    fn distances(self) -> impl Iterator<Item = [u32; 2]> {
        let [[_, across], reach] = [self.turns(), self.reach()];
        (0..self.pieces()).map(move |number| [number / across * reach[0], number % across * reach[1]])
    }

    /// Its lines and their bytes in all, with room for every block of sums that are padded to `outer`.
    fn arrangement(self, outer: u32) -> (Lines, u64) {
        let padded = [0, 1].map(|axis| if axis == self.side { outer } else { self.shape[axis] });
        // With an odd number of pieces, eight lines meet every bank once.
        let pitch = ((padded[self.along] * self.size / WIDEST) | 1) * WIDEST;
        (Lines { pitch, transposed: self.along == self.side }, u64::from(pitch) * u64::from(padded[1 - self.along]))
    }
}

impl Slab {
    /// The bytes from an element to the next on each axis.
    fn strides(&self) -> [u32; 2] {
        [0, 1].map(|axis| if axis == self.cut.along { self.cut.size } else { self.lines.pitch })
    }
}

impl Lowering<'_> {
    /// Where a factor is, unless the items hold it.
    pub(super) fn unread(&self, tile: Value) -> Option<Source> {
        match self.tiles[&tile] {
            Held::Unread(source) => Some(source),
            Held::Slots(_) | Held::Staged(_) => None,
        }
    }

    /// The bytes of scratch memory that a cooperative product should keep to.
    pub(super) fn cooperative_room(&self) -> u64 {
        let alignment = u64::from(Panels::ALIGNMENT);
        self.spare_memory.saturating_sub(RESERVED_BYTES).min(MOST_BYTES) / alignment * alignment
    }

    /// Takes the deepest slab that fits. A factor in an array has the axis that is contiguous there.
    pub(super) fn plan_feed(&mut self, product: Product, format: Factors, contiguous: [Option<usize>; 2]) -> Feed {
        let cooperation = self.cooperation();
        let outer = [0, 1].map(|side| product.shape[side].next_multiple_of(cooperation.spacing()[side]));
        let items = self.layout.items();
        let cut = |side: usize, depth: u32| {
            let shape = [0, 1].map(|axis| if axis == side { product.shape[side] } else { depth });
            Cut { side, along: contiguous[side].unwrap_or(1), size: format.size(), shape, items }
        };
        let words = |side: usize, depth| contiguous[side].map_or(0, |_| cut(side, depth).pieces() * RUN);
        let bytes = |side: usize, depth| cut(side, depth).arrangement(outer[side]).1;
        let fits = |&depth: &u32| {
            product.depth.is_multiple_of(depth)
                && bytes(0, depth) + bytes(1, depth) <= self.cooperative_room()
                && words(0, depth) + words(1, depth) <= MOST_WORDS
        };
        let step = self.step_depth(format);
        let depth = (1..=product.depth / step).rev().map(|steps| steps * step).find(fits).unwrap_or(step);

        // No side of a tile is so long that one step of it could overflow these.
        let ends = [bytes(0, depth), bytes(0, depth) + bytes(1, depth)].map(|end| end as u32);
        let root = self.scratch(ends[1] / 4);
        let slabs = [0, 1].map(|side| Slab {
            root,
            start: [0, ends[0]][side],
            lines: cut(side, depth).arrangement(outer[side]).0,
            cut: cut(side, depth),
            words: (0..words(side, depth)).map(|_| self.b.var("fetched", Scalar::U32)).collect(),
        });
        Feed { depth, slabs }
    }

    /// Starts to load the item's pieces of the slab that starts at a step. Nothing here waits for them.
    pub(super) fn fetch_pieces(&mut self, slab: &Slab, source: Source, first_step: Value) {
        let cut = slab.cut;
        let per_word = 4 / cut.size;
        let own = self.own_piece(cut);
        let first = self.in_tile(cut, own, first_step);
        let rest = self.fetchable(cut, source, first);
        let start = self.index_at(source, first);
        let [start, to_next_line] = [start, source.window.strides[1 - cut.along]]
            .map(|elements| self.b.binary_imm(BinaryOp::Shr, elements, per_word.ilog2()));
        let padding = self.join_factors(&vec![source.padding; per_word as usize]);

        for (distance, vars) in cut.distances().zip(slab.words.chunks(RUN as usize)) {
            self.set_all(vars, &[padding; RUN as usize]);
            let is_fetchable = self.is_within(rest, [0, 1].map(|axis| distance[axis] + cut.piece()[axis]));
            self.when(is_fetchable, |this| {
                let skipped = this.b.binary_imm(BinaryOp::Mul, to_next_line, distance[1 - cut.along]);
                let line = this.b.add(start, skipped);
                let index = this.b.binary_imm(BinaryOp::Add, line, distance[cut.along] / per_word);
                let words = this.load_run(Scalar::U32, Place { index, ..source.window.corner }, RUN);
                this.set_all(vars, &words);
            });
        }
    }

    /// Writes the slab of a factor that starts at a step. If it is in an array, it has been fetched.
    pub(super) fn write_factor(&mut self, slab: &Slab, tile: Value, first_step: Value) {
        let Some(source) = self.unread(tile) else {
            let first_step = self.b.as_const(first_step).expect("slots are chosen when the kernel is compiled");
            return self.write_slots(slab, tile, first_step.bits() as u32);
        };
        let own = self.own_piece(slab.cut);
        for (distance, vars) in slab.cut.distances().zip(slab.words.chunks(RUN as usize)) {
            let [has_row, has_column] = [0, 1].map(|axis| {
                let rest = slab.cut.shape[axis] - distance[axis];
                match slab.cut.reach()[axis] <= rest {
                    true => self.b.constant(true),
                    false => self.b.compare_imm(CompareOp::Lt, own[axis], rest),
                }
            });
            let exists = self.b.and(has_row, has_column);
            self.when(exists, |this| {
                let place = this.slab_place(slab, own, distance);
                let words = this.get_all(vars);
                this.b.push(Op::StoreWide(place, words));
            });
        }

        let along = slab.cut.along;
        let run = slab.cut.piece()[along];
        let is_aligned = self.is_aligned(source.window, along, run);
        let room = self.room(source.window, along, source.shape[along]);
        let excess = self.b.binary_imm(BinaryOp::And, room, run - 1);
        let is_even = self.b.compare_imm(CompareOp::Eq, excess, 0);
        let is_done = self.b.and(is_aligned, is_even);
        self.if_else(is_done, |_| {}, |this| this.write_unfetched(slab, source, first_step));
    }

    /// Writes again each of the item's pieces that has elements in the window, but could not be fetched.
    fn write_unfetched(&mut self, slab: &Slab, source: Source, first_step: Value) {
        let cut = slab.cut;
        let own = self.own_piece(cut);
        let room = [0, 1].map(|axis| self.room(source.window, axis, source.shape[axis]));
        // This is the rare way, and must not cost the usual one registers.
        self.count(cut.pieces(), Unroll::By(1), |this, number| {
            let position = [(BinaryOp::Div, 0), (BinaryOp::Rem, 1)].map(|(op, axis)| {
                let turn = this.b.binary_imm(op, number, cut.turns()[1]);
                let distance = this.b.binary_imm(BinaryOp::Mul, turn, cut.reach()[axis]);
                this.b.add(own[axis], distance)
            });
            let first = this.in_tile(cut, position, first_step);
            let rest = this.fetchable(cut, source, first);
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
                let place = this.slab_place(slab, position, [0, 0]);
                this.b.push(Op::StoreWide(place, words));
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

    /// For a factor that the items hold. Each has whole words of it.
    fn write_slots(&mut self, slab: &Slab, tile: Value, first_step: u32) {
        let cut = slab.cut;
        let inner = 1 - cut.side;
        let steps = first_step..first_step + cut.shape[inner];
        let shape = self.survey.values[&tile].shape;
        let [rows, columns] = [0, 1].map(|axis| self.own_lines(axis, shape[axis]));
        let per_word = 4 / cut.size as usize;
        for (&row, slots) in rows.iter().zip(self.slots(tile).chunks(columns.len())) {
            for (&column, elements) in columns.iter().step_by(per_word).zip(slots.chunks(per_word)) {
                let lines: [Line; 2] = [row, column];
                let Some((_, is_in_slab)) = self.in_slab(inner, lines[inner], &steps) else { continue };
                let writes = self.b.and(is_in_slab, lines[cut.side].exists);
                self.when(writes, |this| {
                    let mut position = this.first;
                    let mut distance = lines.map(|line| line.offset);
                    // Only the item's own part of the index takes it into the slab, if its slot's does not.
                    let skipped = first_step.min(distance[inner]);
                    distance[inner] -= skipped;
                    position[inner] = this.b.binary_imm(BinaryOp::Sub, position[inner], first_step - skipped);
                    let place = this.slab_place(slab, position, distance);
                    let word = this.join_factors(elements);
                    this.b.store(place, word);
                });
            }
        }
    }

    /// The position in a slab of the item's first piece.
    fn own_piece(&mut self, cut: Cut) -> [Value; 2] {
        let in_line = cut.reach()[cut.along] / cut.piece()[cut.along];
        [0, 1].map(|axis| {
            let op = if axis == cut.along { BinaryOp::Rem } else { BinaryOp::Div };
            let pieces = self.b.binary_imm(op, self.item, in_line);
            self.b.binary_imm(BinaryOp::Mul, pieces, cut.piece()[axis])
        })
    }

    fn in_tile(&mut self, cut: Cut, mut position: [Value; 2], first_step: Value) -> [Value; 2] {
        position[1 - cut.side] = self.b.add(position[1 - cut.side], first_step);
        position
    }

    /// How many rows and columns, from a position in a tile on, can be read in pieces.
    fn fetchable(&mut self, cut: Cut, source: Source, first: [Value; 2]) -> [Value; 2] {
        let mut rest = [0, 1].map(|axis| {
            let room = self.room(source.window, axis, source.shape[axis]);
            let skipped = self.b.binary(BinaryOp::Min, first[axis], room);
            self.b.sub(room, skipped)
        });
        let is_aligned = self.is_aligned(source.window, cut.along, cut.piece()[cut.along]);
        rest[cut.along] = self.or_zero(is_aligned, rest[cut.along]);
        rest
    }

    fn is_within(&mut self, rest: [Value; 2], end: [u32; 2]) -> Value {
        let [has_rows, has_columns] = [0, 1].map(|axis| {
            let end = self.b.constant(end[axis]);
            self.b.le(end, rest[axis])
        });
        self.b.and(has_rows, has_columns)
    }

    /// The word that is `distance` from a position in a slab.
    fn slab_place(&mut self, slab: &Slab, position: [Value; 2], distance: [u32; 2]) -> Place {
        let strides = slab.strides();
        let [down, across] = [0, 1].map(|axis| self.b.binary_imm(BinaryOp::Mul, position[axis], strides[axis]));
        let byte = self.b.add(down, across);
        let word = self.b.binary_imm(BinaryOp::Shr, byte, 2);
        self.place(slab.root, word, (slab.start + distance[0] * strides[0] + distance[1] * strides[1]) / 4)
    }

    /// A word of narrow elements, the first lowest.
    fn join_factors(&mut self, elements: &[Value]) -> Value {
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
