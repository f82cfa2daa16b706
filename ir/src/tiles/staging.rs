//! Puts whole factors in local memory, in [`Panels`].

use super::boxes::PROMPT_SIGNAL;
use super::layout::crossings;
use super::memory::Source;
use super::plan::Method;
use super::survey::Product;
use super::{Held, Lowering};
use crate::{BinaryOp, Matrices, MatrixOp, Op, Panels, Place, Root, Scalar, Space, Value};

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
    pub fn position<T>(self, line: T, along: T) -> [T; 2] {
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
        Some(self.take_from_pipeline(tile).unwrap_or_else(|| self.stage_now(footprint, source)))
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
