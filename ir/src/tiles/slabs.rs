//! Puts a portable product's factors in scratch memory, a *slab* of the inner dimension at a time.
//!
//! A slab of either factor has a line for each step, so an item's neighbouring rows or columns are neighbours there too.
//! Only for gangs is a left factor that lies along the inner dimension left so, since they read it an element at a time.

use std::ops::Range;

use super::layout::{GANG_ROW, Line};
use super::memory::{Source, WIDEST};
use super::product::RUN;
use super::scratch::words;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, Capabilities, CompareOp, Factors, Place, Scalar, Unroll, Value, Var};

/// An item's loads of a slab are all in flight at once if they are no more than this.
const MOST_UNROLLED: u32 = 16;

/// The place of one field of a factor in scratch memory.
pub(super) struct Slab {
    pub tile: Value,
    /// 0 for the left factor and 1 for the right. That is also the axis which it shares with the sum.
    side: usize,
    /// The type in scratch memory, and the format that is widened to it, if one is.
    element: Scalar,
    narrow_format: Option<Factors>,
    array: Range<u32>,
    /// The places from one step to the next, and from one row or column of the sum to the next.
    step_pitch: u32,
    line_pitch: u32,
}

/// A grid of items that covers a part of a tile exactly, with neighbouring items on neighbouring runs of elements.
#[derive(Clone, Copy)]
pub(super) struct Share {
    /// The items on each axis.
    items: [u32; 2],
    /// How often the grid is repeated on each.
    turns: [u32; 2],
    along: usize,
    /// The neighbours that an item takes together.
    run: u32,
}

impl Share {
    fn of(mut shape: [u32; 2], along: usize, all_items: u32, run: u32) -> Option<Self> {
        shape[along] = shape[along].is_multiple_of(run).then_some(shape[along] / run)?;
        let mut items = [all_items.min(1 << shape[along].trailing_zeros()); 2];
        items[1 - along] = all_items / items[along];
        let turns = [0, 1].map(|axis| shape[axis] / items[axis]);
        shape[1 - along].is_multiple_of(items[1 - along]).then_some(Self { items, turns, along, run })
    }

    /// The same, with no more items along a line than a gang needs. Each then takes more from fewer lines.
    ///
    /// Lines are often a power of two apart, and so compete for one set of a cache. A gang that crossed many would evict
    /// each before its neighbour came for the rest of it.
    fn for_gangs(self) -> Self {
        let Self { mut items, mut turns, along, .. } = self;
        while items[along] > GANG_ROW && turns[1 - along].is_multiple_of(2) {
            items[along] /= 2;
            turns[along] *= 2;
            items[1 - along] *= 2;
            turns[1 - along] /= 2;
        }
        Self { items, turns, ..self }
    }

    /// The elements that each item has.
    pub fn len(self) -> u32 {
        self.turns[0] * self.turns[1] * self.run
    }

    /// How far each is from the item's first, line by line. So a transpose has them in the same order.
    fn distances(self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.len()).map(move |element| {
            let number = element / self.run;
            let mut turn = [number / self.turns[self.along]; 2];
            turn[self.along] = number % self.turns[self.along];
            let mut distance = [0, 1].map(|axis| turn[axis] * self.items[axis]);
            distance[self.along] = distance[self.along] * self.run + element % self.run;
            distance
        })
    }
}

/// Runs stay aligned, and items that write along the inner dimension meet different banks.
fn pitches(product: Product) -> [u32; 2] {
    product.shape.map(|len| len.next_multiple_of(RUN) + RUN)
}

impl Lowering<'_> {
    /// The steps in a slab, given the fields of one factor.
    pub(super) fn slab_depth(&self, product: Product, fields: &[Value]) -> u32 {
        let element_words: u32 = fields.iter().map(|field| words(self.survey.values[field].element)).sum();
        let [left, right] = pitches(product);
        self.scratch_holds(element_words * (left + right)).min(product.depth)
    }

    /// Gives each field of each factor its place.
    pub(super) fn place_slabs(&self, product: Product, factors: &[Vec<Value>; 2], depth: u32) -> [Vec<Slab>; 2] {
        let mut end = 0;
        [0, 1].map(|side| {
            let pitch = pitches(product)[side];
            let place = |&tile: &Value| {
                let narrow_format = product.narrow_format();
                let element = narrow_format.map_or(self.survey.values[&tile].element, Factors::sum);
                let array = end..end + depth * pitch;
                end += words(element) * depth * pitch;
                let is_kept_along = side == 0
                    && self.options.target.tuning.gangs
                    && matches!(self.tiles[&tile], Held::Unread(Source { along: 1, .. }));
                let [step_pitch, line_pitch] = if is_kept_along { [1, depth] } else { [pitch, 1] };
                Slab { tile, side, element, narrow_format, array, step_pitch, line_pitch }
            };
            factors[side].iter().map(place).collect()
        })
    }

    /// Writes some steps of a field. If the item has loaded its share ahead, that is in `fetched`.
    pub(super) fn fill_slab(&mut self, slab: &Slab, steps: &Range<u32>, fetched: Option<&[Var]>) {
        match (&self.tiles[&slab.tile], fetched) {
            (&Held::Unread(source), Some(fetched)) => self.write_share(slab, source, fetched),
            (Held::Unread(_), None) => {
                let first_step = self.b.constant(steps.start);
                self.load_slab(slab, first_step, steps.end - steps.start);
            }
            (Held::Slots(_), _) => {
                let slots: Vec<_> = self.slots(slab.tile).into_iter().map(|slot| self.widen(slab, slot)).collect();
                let shape = self.survey.values[&slab.tile].shape;
                self.write_slab(shape, &slots, 1 - slab.side, steps, slab.array.clone(), slab.step_pitch);
            }
            (Held::Staged(_), _) => unreachable!("a factor is staged only if every product wants it so"),
        }
    }

    /// The element in one of the item's lines, so many steps after `first_step`.
    pub(super) fn read_slab(&mut self, slab: &Slab, first_step: Value, step: u32, line: Line) -> Value {
        let (position, offset) = match self.b.as_const(line.exists) {
            Some(always) if always.as_bool() => {
                (self.b.binary_imm(BinaryOp::Sub, line.index, line.offset), line.offset)
            }
            _ => (self.or_zero(line.exists, line.index), 0),
        };
        let index = self.index_in(slab, first_step, position);
        self.read_scratch_after(
            slab.array.clone(),
            index,
            step * slab.step_pitch + offset * slab.line_pitch,
            slab.element,
        )
    }

    fn index_in(&mut self, slab: &Slab, step: Value, line: Value) -> Value {
        let start = self.b.binary_imm(BinaryOp::Mul, step, slab.step_pitch);
        let distance = self.b.binary_imm(BinaryOp::Mul, line, slab.line_pitch);
        self.b.add(start, distance)
    }

    /// Writes the element that is `distance` from a position in the slab's part of the tile.
    fn write_element(&mut self, slab: &Slab, position: [Value; 2], distance: [u32; 2], value: Value) {
        let index = self.index_in(slab, position[1 - slab.side], position[slab.side]);
        let offset = distance[1 - slab.side] * slab.step_pitch + distance[slab.side] * slab.line_pitch;
        let value = self.widen(slab, value);
        self.write_scratch_after(slab.array.clone(), index, offset, value);
    }

    fn widen(&mut self, slab: &Slab, element: Value) -> Value {
        slab.narrow_format.map_or(element, |format| {
            let word = self.b.cast(Scalar::U32, element);
            format.widen(&mut self.b, word)
        })
    }

    /// Writes so many steps of a field that is still in its array.
    pub(super) fn load_slab(&mut self, slab: &Slab, first_step: Value, steps: u32) {
        let Held::Unread(source) = self.tiles[&slab.tile] else { unreachable!("{} has been read", slab.tile) };
        let mut shape = source.shape;
        shape[1 - slab.side] = steps;
        let mut corner = [self.b.constant(0_u32); 2];
        corner[1 - slab.side] = first_step;
        let clamped = |this: &mut Self| {
            this.load_each(source, corner, shape, |this, at, value| this.write_element(slab, at, [0, 0], value));
        };
        // A gang tests each clamp before it loads a vector, which takes longer than the load.
        let share = Share::of(shape, source.along, self.layout.items(), 1).filter(|_| self.options.target.tuning.gangs);
        let Some(share) = share else { return clamped(self) };
        let [has_rows, has_columns] = [0, 1].map(|axis| {
            let end = self.b.binary_imm(BinaryOp::Add, corner[axis], shape[axis]);
            let room = self.room(source.window, axis, source.shape[axis]);
            self.b.le(end, room)
        });
        let is_inside = self.b.and(has_rows, has_columns);
        self.if_else(is_inside, |this| this.load_whole_slab(slab, source, corner, share.for_gangs()), clamped);
    }

    /// For a part of a tile that is all inside its window.
    fn load_whole_slab(&mut self, slab: &Slab, source: Source, corner: [Value; 2], share: Share) {
        let across = 1 - share.along;
        let first = self.first_in(share);
        self.count(share.turns[across], Unroll::By(1), |this, turn| {
            let mut position = first;
            let skipped = this.b.binary_imm(BinaryOp::Mul, turn, share.items[across]);
            position[across] = this.b.add(position[across], skipped);
            let in_tile = [0, 1].map(|axis| this.b.add(position[axis], corner[axis]));
            let start = this.index_at(source, in_tile);
            for distance in share.distances().take(share.turns[share.along] as usize) {
                let value = this.load_after(source, start, distance);
                this.write_element(slab, position, distance, value);
            }
        });
    }

    /// Starts to load the item's share of a tile. Nothing here uses what is loaded, so nothing waits for it.
    pub(super) fn fetch_share(&mut self, source: Source, vars: &[Var]) {
        let share = self.share(source).expect("only such a tile is loaded ahead");
        let mut is_wide = self.b.constant(share.run > 1);
        if share.run > 1 {
            is_wide = self.is_aligned(source.window, share.along, share.run);
            for (room, len) in source.window.room.into_iter().zip(source.shape) {
                let len = self.b.constant(u64::from(len));
                let is_inside = self.b.le(len, room);
                is_wide = self.b.and(is_wide, is_inside);
            }
        }
        self.if_else(is_wide, |this| this.fetch_runs(source, share, vars), |this| this.fetch_each(source, share, vars));
    }

    /// For a tile that is all inside its window, and whose lines are aligned.
    fn fetch_runs(&mut self, source: Source, share: Share, vars: &[Var]) {
        let first = self.first_in(share);
        let start = self.index_at(source, first);
        for (distance, vars) in share.distances().step_by(share.run as usize).zip(vars.chunks(share.run as usize)) {
            let place = self.place_after(source, start, distance);
            let values = self.load_run(self.b.ty(source.padding), place, share.run);
            self.set_all(vars, &values);
        }
    }

    fn fetch_each(&mut self, source: Source, share: Share, vars: &[Var]) {
        let first = self.first_in(share);
        let start = self.index_at(source, first);
        let rest = [0, 1].map(|axis| {
            let room = self.room(source.window, axis, source.shape[axis]);
            let skipped = self.b.binary(BinaryOp::Min, first[axis], room);
            self.b.sub(room, skipped)
        });
        for (distance, &var) in share.distances().zip(vars) {
            let [has_row, has_column] = [0, 1].map(|axis| {
                let distance = self.b.constant(distance[axis]);
                self.b.lt(distance, rest[axis])
            });
            let is_inside = self.b.and(has_row, has_column);
            self.b.set(var, source.padding);
            self.when(is_inside, |this| {
                let value = this.load_after(source, start, distance);
                this.b.set(var, value);
            });
        }
    }

    fn write_share(&mut self, slab: &Slab, source: Source, vars: &[Var]) {
        let share = self.share(source).expect("only such a tile is loaded ahead");
        let first = self.first_in(share);
        for (distance, value) in share.distances().zip(self.get_all(vars)) {
            self.write_element(slab, first, distance, value);
        }
    }

    /// How the items share a tile that is loaded ahead, if they can: in the widest runs, if those may be loaded as one.
    pub(super) fn share(&self, source: Source) -> Option<Share> {
        let size = self.b.ty(source.padding).size();
        let is_wide = self.options.aligned && self.options.target.has(Capabilities::WIDE_ACCESSES) && size >= 4;
        let in_runs = |run| Share::of(source.shape, source.along, self.layout.items(), run);
        in_runs(WIDEST / size).filter(|_| is_wide).or_else(|| in_runs(1))
    }

    /// The position of the item's first element.
    fn first_in(&mut self, share: Share) -> [Value; 2] {
        let op = |axis| if axis == share.along { BinaryOp::Rem } else { BinaryOp::Div };
        let mut first = [0, 1].map(|axis| self.b.binary_imm(op(axis), self.item, share.items[share.along]));
        first[share.along] = self.b.binary_imm(BinaryOp::Mul, first[share.along], share.run);
        first
    }

    /// The index of a `u32` position in a tile, were it inside the window.
    fn index_at(&mut self, source: Source, position: [Value; 2]) -> Value {
        position.into_iter().zip(source.window.strides).fold(source.window.corner.index, |index, (position, stride)| {
            let position = self.b.cast(Scalar::U64, position);
            let distance = self.b.mul(position, stride);
            self.b.add(index, distance)
        })
    }

    /// Loads the element that is `distance` from an index, which must be inside the window.
    fn load_after(&mut self, source: Source, start: Value, distance: [u32; 2]) -> Value {
        let place = self.place_after(source, start, distance);
        self.b.load(self.b.ty(source.padding), place)
    }

    fn place_after(&mut self, source: Source, start: Value, distance: [u32; 2]) -> Place {
        let index = [1 - source.along, source.along].into_iter().fold(start, |index, axis| {
            let distance = self.b.binary_imm(BinaryOp::Mul, source.window.strides[axis], distance[axis]);
            self.b.add(index, distance)
        });
        Place { index, ..source.window.corner }
    }

    /// Has the items share out the loads of a part of a tile, with neighbouring items on neighbouring elements. `visit`
    /// gets each element's position in the part.
    pub(super) fn load_each(
        &mut self,
        source: Source,
        corner: [Value; 2],
        shape: [u32; 2],
        visit: impl FnOnce(&mut Self, [Value; 2], Value),
    ) {
        let items = self.layout.items();
        let elements = shape[0] * shape[1];
        let turns = elements.div_ceil(items);
        let room = [0, 1].map(|axis| self.room(source.window, axis, source.shape[axis]));
        // Where copies do most of the loading, this is the rare way, and must not cost the usual one registers.
        let unroll = if turns <= MOST_UNROLLED && self.plan.stages == 0 { Unroll::Full } else { Unroll::By(4) };
        self.count(turns, unroll, |this, turn| {
            let start = this.b.binary_imm(BinaryOp::Mul, turn, items);
            let number = this.b.add(start, this.item);
            let exists = match elements.is_multiple_of(items) {
                true => this.b.constant(true),
                false => this.b.compare_imm(CompareOp::Lt, number, elements),
            };
            this.when(exists, |this| {
                let op = |axis| if axis == source.along { BinaryOp::Rem } else { BinaryOp::Div };
                let position = [0, 1].map(|axis| this.b.binary_imm(op(axis), number, shape[source.along]));
                let reaches = [0, 1].map(|axis| {
                    let index = this.b.add(position[axis], corner[axis]);
                    this.reach(source.window, axis, room[axis], index)
                });
                let value = this.load_element(source, reaches);
                visit(this, position, value);
            });
        });
    }
}
