//! Loads and stores of the tiles that items hold.
//!
//! No index leaves its array: a window's corner is inside it, a load clamps its row and column to the window, and a store
//! tests them.

use super::layout::Line;
use super::{Held, Lowering};
use crate::{
    BinaryOp, Capabilities, CompareOp, Expr, Factors, MatrixOp, Op, Place, Scalar, Space, UnaryOp, Value, Window,
};

/// The widest access, in bytes.
pub(super) const WIDEST: u32 = 16;

/// Where a tile is loaded from.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub window: Window,
    pub padding: Value,
    pub shape: [u32; 2],
    /// The axis along which neighbours are next to each other, as far as is known now.
    pub along: usize,
}

impl Source {
    pub fn transposed(mut self) -> Self {
        self.window.strides.reverse();
        self.window.room.reverse();
        self.shape.reverse();
        Self { along: 1 - self.along, ..self }
    }
}

/// A row or a column in a window.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// How far it is from the corner, in elements. For one outside the window, that is of the last inside.
    pub distance: Value,
    pub is_inside: Value,
}

impl Lowering<'_> {
    pub(super) fn source(&self, window: Window, padding: Value, shape: [u32; 2]) -> Source {
        Source { window, padding, shape, along: self.contiguous_axis(window) }
    }

    fn contiguous_axis(&self, window: Window) -> usize {
        usize::from(window.strides.map(|stride| self.b.as_const(stride) == Some(1_u64.into())) != [true, false])
    }

    pub(super) fn load(&mut self, tile: Value, source: Source) -> Held {
        if self.survey.unread.contains(&tile) {
            return self.stage_early(tile, source).map_or(Held::Unread(source), Held::Staged);
        }
        let Source { window, padding, shape, .. } = source;
        let ty = self.b.ty(padding);
        let rows = self.lines(0, shape[0]);
        let rows = self.reaches(window, 0, shape[0], &rows);
        let slots: Vec<_> = (0..self.layout.slots(shape)).map(|_| self.b.var("element", ty)).collect();
        let (run, is_wide) = self.wide_run(window, shape, ty);
        let wide = |this: &mut Self| {
            let places = rows.iter().flat_map(|&row| this.run_places(window, row, shape[1], run)).collect::<Vec<_>>();
            let per_row = places.len() / rows.len();
            for (at, (place, vars)) in places.into_iter().zip(slots.chunks(run as usize)).enumerate() {
                for (value, &var) in this.load_run(ty, place, run).into_iter().zip(vars) {
                    let value = this.b.select(rows[at / per_row].is_inside, value, padding);
                    this.b.set(var, value);
                }
            }
        };
        let narrow = |this: &mut Self| {
            let columns = this.lines(1, shape[1]);
            let columns = this.reaches(window, 1, shape[1], &columns);
            let crossings = rows.iter().flat_map(|&row| columns.iter().map(move |&column| [row, column]));
            for (reaches, &var) in crossings.zip(&slots) {
                let value = this.load_element(source, reaches);
                this.b.set(var, value);
            }
        };
        self.if_else(is_wide, wide, narrow);
        if !self.b.kernel()[window.corner.root].space.is_read_only() {
            self.b.push(Op::Barrier);
        }
        Held::Slots(self.get_all(&slots))
    }

    pub(super) fn store_slots(&mut self, window: Window, shape: [u32; 2], tile: Value) {
        let slots = self.slots(tile);
        let rows = self.own_lines(0, shape[0]);
        let rows = self.reaches(window, 0, shape[0], &rows);
        let by_row = || rows.iter().zip(slots.chunks(slots.len() / rows.len()));
        let ty = self.b.ty(slots[0]);
        let (run, mut is_wide) = self.wide_run(window, shape, ty);
        let in_pieces = self.can_store_pieces(shape, ty);
        if in_pieces {
            let is_aligned = self.is_aligned(window, 1, WIDEST / ty.size());
            is_wide = self.b.and(is_wide, is_aligned);
        }
        let wide = |this: &mut Self| {
            for (&row, values) in by_row() {
                if in_pieces {
                    this.store_pieces(window, row, shape[1], values);
                    continue;
                }
                this.when(row.is_inside, |this| {
                    let places = this.run_places(window, row, shape[1], run);
                    places.into_iter().zip(values.chunks(run as usize)).for_each(|(to, run)| this.store_run(to, run));
                });
            }
        };
        let narrow = |this: &mut Self| {
            by_row().for_each(|(&row, values)| {
                let values = this.round_in_pairs(values);
                this.when(row.is_inside, |this| this.store_row(window, row, shape[1], &values))
            });
        };
        self.if_else(is_wide, wide, narrow);
        self.b.push(Op::Barrier);
    }

    /// Stores an item's slots in one row, one by one. It keeps nothing for each column, since the tile needs the registers.
    fn store_row(&mut self, window: Window, row: Reach, len: u32, values: &[Value]) {
        let room = self.room(window, 1, len);
        let first = self.reach(window, 1, room, self.first[1]);
        let start = self.element_place(window, [row, first]);
        let skipped = self.b.binary(BinaryOp::Min, self.first[1], room);
        let rest = self.b.sub(room, skipped);
        for (offset, &value) in self.layout.axes[1].offsets(len).into_iter().zip(values) {
            let position = self.b.constant(offset);
            let is_inside = self.b.lt(position, rest);
            self.when(is_inside, |this| {
                let distance = this.b.binary_imm(BinaryOp::Mul, window.strides[1], offset);
                let index = this.b.add(start.index, distance);
                this.b.store(Place { index, ..start }, value);
            });
        }
    }

    /// How many of a tile's rows or columns are in a window, as a `u32`.
    pub(super) fn room(&mut self, window: Window, axis: usize, len: u32) -> Value {
        let room = self.b.binary_imm(BinaryOp::Min, window.room[axis], len);
        self.b.cast(Scalar::U32, room)
    }

    fn reaches(&mut self, window: Window, axis: usize, len: u32, lines: &[Line]) -> Vec<Reach> {
        let room = self.room(window, axis, len);
        lines.iter().map(|line| self.reach(window, axis, room, line.index)).collect()
    }

    pub(super) fn reach(&mut self, window: Window, axis: usize, room: Value, index: Value) -> Reach {
        let last = self.b.binary_imm(BinaryOp::Sub, room, 1);
        let clamped = self.b.binary(BinaryOp::Min, index, last);
        let clamped = self.b.cast(Scalar::U64, clamped);
        Reach { distance: self.b.mul(clamped, window.strides[axis]), is_inside: self.b.lt(index, room) }
    }

    fn element_place(&mut self, window: Window, [row, column]: [Reach; 2]) -> Place {
        let start = self.b.add(window.corner.index, row.distance);
        Place { index: self.b.add(start, column.distance), ..window.corner }
    }

    pub(super) fn load_element(&mut self, source: Source, reaches @ [row, column]: [Reach; 2]) -> Value {
        let place = self.element_place(source.window, reaches);
        let value = self.b.load(self.b.ty(source.padding), place);
        let is_inside = self.b.and(row.is_inside, column.is_inside);
        self.b.select(is_inside, value, source.padding)
    }

    /// How many of an item's neighbours in a row one access could take, and the condition under which it can.
    fn wide_run(&mut self, window: Window, shape: [u32; 2], ty: Scalar) -> (u32, Value) {
        let columns = &self.layout.axes[1];
        let run = columns.run(WIDEST / ty.size());
        let needed = match run * ty.size() {
            4 if ty.size() == 2 => Capabilities::WIDE_ACCESSES | Capabilities::TYPE_PUNNING,
            8.. if run > 1 => Capabilities::WIDE_ACCESSES,
            _ => return (1, self.b.constant(false)),
        };
        let is_whole = columns.cover(shape[1]) == shape[1] && shape[1].is_multiple_of(run);
        if !is_whole || !self.options.target.has(needed) || self.contiguous_axis(window) != 1 {
            return (1, self.b.constant(false));
        }
        let is_aligned = self.is_aligned(window, 1, run);
        let len = self.b.constant(u64::from(shape[1]));
        let is_inside = self.b.le(len, window.room[1]);
        (run, self.b.and(is_aligned, is_inside))
    }

    /// Whether a window is contiguous along an axis, and each of its lines starts at a multiple of `run` elements.
    pub(super) fn is_aligned(&mut self, window: Window, along: usize, run: u32) -> Value {
        let space = &self.b.kernel()[window.corner.root].space;
        if !self.options.aligned || !matches!(space, Space::Global(_)) {
            return self.b.constant(false);
        }
        let starts = self.b.or(window.corner.index, window.strides[1 - along]);
        let starts = self.b.cast(Scalar::U32, starts);
        let rest = self.b.binary_imm(BinaryOp::And, starts, run - 1);
        let is_even = self.b.compare_imm(CompareOp::Eq, rest, 0);
        let is_contiguous = self.b.compare_imm(CompareOp::Eq, window.strides[along], 1);
        self.b.and(is_even, is_contiguous)
    }

    /// Where each of the item's runs starts, in a contiguous row.
    fn run_places(&mut self, window: Window, row: Reach, len: u32, run: u32) -> Vec<Place> {
        let start = self.b.add(window.corner.index, row.distance);
        let first = self.b.cast(Scalar::U64, self.first[1]);
        let start = self.b.add(start, first);
        let offsets = self.layout.axes[1].offsets(len).into_iter().step_by(run as usize);
        offsets
            .map(|offset| Place { index: self.b.binary_imm(BinaryOp::Add, start, offset), ..window.corner })
            .collect()
    }

    /// Neighbours that together are of 4, 8 or 16 bytes, and are aligned to that.
    pub(super) fn load_run(&mut self, ty: Scalar, place: Place, run: u32) -> Vec<Value> {
        if run == 1 {
            return vec![self.b.load(ty, place)];
        }
        if run * ty.size() == 4 {
            let place = self.pair_place(place);
            let pair = self.b.load(Scalar::U32, place);
            return self.unpack(ty, pair).into();
        }
        let values: Vec<_> = (0..run).map(|_| self.b.value(ty)).collect();
        self.b.push(Op::LoadWide(values.clone(), place));
        values
    }

    fn store_run(&mut self, place: Place, values: &[Value]) {
        match *values {
            [low, high] if self.b.ty(low).size() == 2 => {
                let place = self.pair_place(place);
                let pair = self.pack([low, high]);
                self.b.store(place, pair);
            }
            _ => self.b.push(Op::StoreWide(place, values.to_vec())),
        }
    }

    /// The word that holds the 16-bit element at an even place, and the next.
    pub(super) fn pair_place(&mut self, Place { root, index }: Place) -> Place {
        let (start, offset) = match self.b.definition(index) {
            Some(Expr::Binary(BinaryOp::Add, start, offset))
                if let Some(offset) = self.b.as_const(offset).filter(|offset| offset.bits() % 2 == 0) =>
            {
                (start, offset.bits())
            }
            _ => (index, 0),
        };
        let start = self.b.binary_imm(BinaryOp::Shr, start, 1);
        Place { root, index: self.b.binary_imm(BinaryOp::Add, start, offset / 2) }
    }

    /// The two 16-bit values in a word.
    pub(super) fn unpack(&mut self, ty: Scalar, word: Value) -> [Value; 2] {
        let halves = [0, 16].map(|shift| self.b.binary_imm(BinaryOp::Shr, word, shift));
        halves.map(|half| self.b.cast(ty, half))
    }

    /// A word of two 16-bit values, the first in its low half.
    pub(super) fn pack(&mut self, halves: [Value; 2]) -> Value {
        let rounding = |half| {
            let Expr::Cast(bits) = self.b.definition(half)? else { return None };
            match self.b.definition(bits)? {
                Expr::Unary(UnaryOp::ToF16, float) => Some((Factors::F16, float)),
                Expr::Unary(UnaryOp::ToBf16, float) => Some((Factors::Bf16, float)),
                _ => None,
            }
        };
        if let [Some((format, low)), Some((other, high))] = halves.map(rounding)
            && format == other
            && self.plan.offered.is_some()
        {
            return self.matrix(MatrixOp::Pack(format), &[], &[low, high], &[Scalar::U32])[0];
        }
        let [low, high] = halves.map(|half| {
            let unsigned = self.b.cast(Scalar::U16, half);
            self.b.cast(Scalar::U32, unsigned)
        });
        let high = self.b.binary_imm(BinaryOp::Shl, high, 16);
        self.b.or(low, high)
    }
}
