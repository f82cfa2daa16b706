//! Puts whole factors in local memory, in [`Panels`].

use super::boxes::PROMPT_SIGNAL;
use super::layout::crossings;
use super::memory::{Source, WIDEST};
use super::plan::Method;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, CompareOp, Matrices, MatrixOp, Op, Panels, Place, Root, Scalar, Space, Value};

/// The local memory that holds the stages of every loop.
pub(super) const RING: &str = "stages";

/// The room that a factor takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Footprint {
    /// Its own, padded to take in every slot of the sum.
    shape: [u32; 2],
    element: Scalar,
    /// The axis that its lines must run along, if the product cares.
    along: Option<usize>,
}

impl Footprint {
    pub fn by_rows(shape: [u32; 2], element: Scalar) -> Self {
        Self { shape, element, along: Some(1) }
    }

    /// Its arrangement with its lines along an axis, if they may run so.
    pub fn panels_along(self, axis: usize) -> Option<Panels> {
        self.along.is_none_or(|along| along == axis).then(|| panels(self.shape, self.element, axis))
    }

    pub fn bytes(self) -> u64 {
        let bytes = u64::from(self.shape[0]) * u64::from(self.shape[1]) * u64::from(self.element.size());
        bytes.next_multiple_of(Panels::ALIGNMENT.into())
    }

    fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], along: self.along.map(|axis| 1 - axis), ..self }
    }

    /// A factor that starts so many bytes into a root. Its lines run along the `preferred` axis if they may.
    pub fn at(self, root: Root, start: Value, preferred: usize) -> Staged {
        Staged { root, start, shape: self.shape, element: self.element, along: self.along.unwrap_or(preferred) }
    }
}

fn panels(shape: [u32; 2], element: Scalar, along: usize) -> Panels {
    let line_bytes = shape[along] * element.size();
    Panels { width: 1 << line_bytes.trailing_zeros().min(7), lines: shape[1 - along] }
}

/// A factor in local memory.
#[derive(Clone, Copy)]
pub(super) struct Staged {
    pub root: Root,
    /// A `u32` number of bytes, which is a multiple of [`Panels::ALIGNMENT`].
    pub start: Value,
    pub shape: [u32; 2],
    pub element: Scalar,
    /// The axis that its lines run along.
    pub along: usize,
}

impl Staged {
    pub fn transposed(self) -> Self {
        Self { shape: [self.shape[1], self.shape[0]], along: 1 - self.along, ..self }
    }

    pub fn panels(self) -> Panels {
        panels(self.shape, self.element, self.along)
    }

    /// A position, given its line and how far along that it is.
    fn position<T>(self, line: T, along: T) -> [T; 2] {
        if self.along == 1 { [line, along] } else { [along, line] }
    }
}

impl Lowering<'_> {
    /// That of a product's left factor or of its right, if it wants them staged.
    fn footprint(&self, product: Product, side: usize) -> Option<Footprint> {
        let along = match self.plan.method(product) {
            Method::Portable | Method::Cooperative(_) => return None,
            // Matrix units transpose only halves.
            Method::Units(format) if format.size() != 2 => Some(1),
            Method::Units(_) | Method::Staged => None,
        };
        let lines = self.layout.axes[side].cover(product.shape[side]).next_multiple_of(8);
        let as_left = Footprint { shape: [lines, product.depth], element: product.element?, along };
        Some(if side == 0 { as_left } else { as_left.transposed() })
    }

    /// That of a loaded tile, if every product that uses it wants the same.
    pub(super) fn agreed_footprint(&self, tile: Value) -> Option<Footprint> {
        let mut wanted = self.survey.roles(tile).iter().map(|role| {
            let footprint = self.footprint(role.product, role.side)?;
            Some(if role.transposed { footprint.transposed() } else { footprint })
        });
        let first = wanted.next()??;
        (self.survey.unread.contains(&tile) && wanted.all(|other| other == Some(first))).then_some(first)
    }

    /// Stages a tile where it is loaded, if its products agree on how.
    pub(super) fn stage_early(&mut self, tile: Value, source: Source) -> Option<Staged> {
        let footprint = self.agreed_footprint(tile)?;
        Some(self.take_from_pipeline(tile, source).unwrap_or_else(|| self.stage_now(footprint, source)))
    }

    /// A product's factor, which is staged now if it has not been.
    pub(super) fn staged_factor(&mut self, product: Product, side: usize, tile: Value) -> Staged {
        let footprint = self.footprint(product, side).expect("the product takes staged factors");
        match self.tiles[&tile] {
            Held::Staged(staged) => staged,
            Held::Unread(source) => self.stage_now(footprint, source),
            Held::Slots(_) => {
                let staged = self.claim(footprint, 1);
                self.write_staged(tile, staged);
                self.publish();
                staged
            }
        }
    }

    /// Memory that only this place in the code uses. A barrier waits for the readers of what it held before.
    fn claim(&mut self, footprint: Footprint, preferred: usize) -> Staged {
        let start = match self.local.get("factors").map(|&root| &self.b.kernel()[root].space) {
            Some(&Space::Local(bytes)) => bytes,
            _ => 0,
        };
        let root = self.local("factors", start + footprint.bytes());
        self.b.push(Op::Barrier);
        footprint.at(root, self.b.int(Scalar::U32, start), preferred)
    }

    fn stage_now(&mut self, footprint: Footprint, source: Source) -> Staged {
        let staged = self.claim(footprint, source.along);
        if let Some(map) = self.map_for_load(source, footprint) {
            self.need_signals(PROMPT_SIGNAL + 1);
            let signal = self.b.constant(PROMPT_SIGNAL);
            self.load_boxes(map, source, staged, signal);
            self.await_signal(signal);
            return staged;
        }
        self.copy_in(source, staged);
        self.matrix(MatrixOp::CommitCopies, &[], &[], &[]);
        self.matrix(MatrixOp::AwaitCopies(0), &[], &[], &[]);
        self.publish();
        staged
    }

    /// Lets every item's products, and the copy engine, see what this one has staged.
    pub(super) fn publish(&mut self) {
        if self.plan.offered == Some(Matrices::Teams) {
            self.matrix(MatrixOp::PublishToTeams, &[], &[], &[]);
        }
        self.b.push(Op::Barrier);
    }

    /// Waits for whatever may still be in flight as the kernel ends.
    pub(super) fn drain(&mut self) {
        if self.local.contains_key(RING) {
            self.matrix(MatrixOp::AwaitCopies(0), &[], &[], &[]);
            if self.plan.units == Some(Matrices::Teams) {
                self.matrix(MatrixOp::AwaitTeamProducts(0), &[], &[], &[]);
            }
        }
        self.close_signals();
    }

    fn write_staged(&mut self, tile: Value, staged: Staged) {
        let shape = self.survey.values[&tile].shape;
        let [rows, columns] = [0, 1].map(|axis| self.own_lines(axis, shape[axis]));
        let start = self.locate(staged, self.first);
        for ([row, column], value) in crossings(&rows, &columns).zip(self.slots(tile)) {
            let exists = self.b.and(row.exists, column.exists);
            self.when(exists, |this| {
                let place = this.staged_place(staged, start, [row.offset, column.offset], staged.element.size());
                this.b.store(place, value);
            });
        }
    }

    /// Starts to fill a staged factor from its array: by copies if its lines are aligned, and else element by element.
    pub(super) fn copy_in(&mut self, source: Source, staged: Staged) {
        let size = staged.element.size();
        let can_copy = match self.pads_with_zero(source) && source.along == staged.along {
            true => self.is_aligned(source.window, staged.along, WIDEST / size),
            false => self.b.constant(false),
        };
        let copy = |this: &mut Self| {
            let [has_rows, has_columns] = [0, 1].map(|axis| {
                let len = this.b.constant(u64::from(source.shape[axis]));
                this.b.le(len, source.window.room[axis])
            });
            let is_unpadded = this.b.constant(source.shape == staged.shape);
            let is_inside = this.b.and(has_rows, has_columns);
            let is_whole = this.b.and(is_unpadded, is_inside);
            this.if_else(
                is_whole,
                |this| this.copy_pieces(source, staged, true),
                |this| this.copy_pieces(source, staged, false),
            );
        };
        self.if_else(can_copy, copy, |this| this.load_staged(source, staged));
    }

    pub(super) fn pads_with_zero(&self, source: Source) -> bool {
        self.b.as_const(source.padding).is_some_and(|padding| padding.bits() == 0)
    }

    /// Fills a staged factor element by element.
    pub(super) fn load_staged(&mut self, source: Source, staged: Staged) {
        let corner = [self.b.constant(0_u32); 2];
        self.load_each(source, corner, source.shape, |this, position, value| {
            let start = this.locate(staged, position);
            let place = this.staged_place(staged, start, [0, 0], staged.element.size());
            this.b.store(place, value);
        });
    }

    /// Has neighbouring items copy neighbouring pieces of a panel. Unless the window is known to hold the whole factor,
    /// each copy reads only what is inside it.
    fn copy_pieces(&mut self, source: Source, staged: Staged, is_whole: bool) {
        let Source { window, shape, along, .. } = source;
        let size = staged.element.size();
        let Panels { width, lines } = staged.panels();
        let items = self.layout.items();
        // The pieces of a line and the lines that the group covers at once.
        let pieces = (width / WIDEST).min(items);
        let lines_at_once = items / pieces;
        let own_line = self.b.binary_imm(BinaryOp::Div, self.item, pieces);
        let own_piece = self.b.binary_imm(BinaryOp::Rem, self.item, pieces);
        let own_column = self.b.binary_imm(BinaryOp::Mul, own_piece, WIDEST / size);
        let to = self.locate(staged, staged.position(own_line, own_column));

        let [wide_line, wide_column] = [own_line, own_column].map(|index| self.b.cast(Scalar::U64, index));
        let distance = self.b.mul(wide_line, window.strides[1 - along]);
        let distance = self.b.add(distance, wide_column);
        let from = self.b.add(window.corner.index, distance);
        let mut from = self.b.binary_imm(BinaryOp::Mul, from, size);
        let step = self.b.binary_imm(BinaryOp::Mul, window.strides[1 - along], lines_at_once * size);
        let room = [1 - along, along].map(|axis| self.room(window, axis, shape[axis]));

        for line in (0..lines).step_by(lines_at_once as usize) {
            let exists = match line + lines_at_once <= lines {
                true => self.b.constant(true),
                false => self.b.compare_imm(CompareOp::Lt, own_line, lines - line),
            };
            self.when(exists, |this| {
                for column in (0..staged.shape[along]).step_by((pieces * WIDEST / size) as usize) {
                    let to = this.staged_place(staged, to, staged.position(line, column), 1);
                    let from = Place { index: this.b.binary_imm(BinaryOp::Add, from, column * size), ..window.corner };
                    if is_whole {
                        this.matrix(MatrixOp::Copy, &[to, from], &[], &[]);
                    } else {
                        let line = this.b.binary_imm(BinaryOp::Add, own_line, line);
                        let column = this.b.binary_imm(BinaryOp::Add, own_column, column);
                        this.copy_part([to, from], [line, column], room, size);
                    }
                }
            });
            from = self.b.add(from, step);
        }
    }

    /// Copies what lies within `room` of the piece at a line and a column.
    fn copy_part(&mut self, [to, from]: [Place; 2], [line, column]: [Value; 2], room: [Value; 2], size: u32) {
        let has_line = self.b.lt(line, room[0]);
        let has_column = self.b.lt(column, room[1]);
        let is_inside = self.b.and(has_line, has_column);
        let rest = self.b.sub(room[1], column);
        let rest = self.b.binary_imm(BinaryOp::Mul, rest, size);
        let bytes = self.b.binary_imm(BinaryOp::Min, rest, WIDEST);
        let bytes = self.or_zero(is_inside, bytes);
        // Even a copy of nothing names a place in its array.
        let start = self.b.constant(0_u64);
        let from = Place { index: self.b.select(is_inside, from.index, start), ..from };
        self.matrix(MatrixOp::Copy, &[to, from], &[bytes], &[]);
    }

    /// How many bytes into its root the element of a factor at a position is.
    pub(super) fn locate(&mut self, staged: Staged, position: [Value; 2]) -> Value {
        let panels = staged.panels();
        let byte = self.b.binary_imm(BinaryOp::Mul, position[staged.along], staged.element.size());
        let panel = self.b.binary_imm(BinaryOp::Shr, byte, panels.width.ilog2());
        let lines_before = self.b.binary_imm(BinaryOp::Mul, panel, panels.lines);
        let line = self.b.add(lines_before, position[1 - staged.along]);
        let line_start = self.b.binary_imm(BinaryOp::Mul, line, panels.width);
        let in_line = self.b.binary_imm(BinaryOp::And, byte, panels.width - 1);
        let offset = self.b.add(line_start, in_line);
        let flips = self.b.binary_imm(BinaryOp::Shr, offset, 3);
        let flips = self.b.binary_imm(BinaryOp::And, flips, panels.flipped_bits());
        let swizzled = self.b.xor(offset, flips);
        self.b.add(staged.start, swizzled)
    }

    /// The place, in units of `size` bytes, of the element that is `distance` from one that has been located.
    ///
    /// On each axis, the distance and that position must have no bit in common. A swizzle is linear in the bits, so the
    /// distance can then be swizzled by itself, now.
    pub(super) fn staged_place(&mut self, staged: Staged, located: Value, distance: [u32; 2], size: u32) -> Place {
        let panels = staged.panels();
        let offset = panels.offset(distance[1 - staged.along], distance[staged.along] * staged.element.size());
        let offset = panels.swizzle(offset);
        let flipped = self.b.binary_imm(BinaryOp::Xor, located, offset & panels.flipped_bits());
        let index = self.b.binary_imm(BinaryOp::Shr, flipped, size.ilog2());
        self.place(staged.root, index, (offset & !panels.flipped_bits()) / size)
    }
}
