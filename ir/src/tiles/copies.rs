//! Fills a staged factor from its array: by copies of 16 bytes if its lines are aligned, and else element by element.

use super::Lowering;
use super::memory::{Source, WIDEST};
use super::staging::Staged;
use crate::{BinaryOp, CompareOp, MatrixOp, Place, Scalar, Value};

/// The first of the pieces that an item copies. Neighbouring items have neighbouring pieces of a panel.
#[derive(Clone, Copy)]
pub(super) struct FirstPiece {
    /// Its `u32` line, and how many elements along that it is.
    pub line: Value,
    pub column: Value,
    /// How many bytes into the staged factor it goes.
    pub offset: Value,
}

impl Lowering<'_> {
    pub(super) fn first_piece(&mut self, staged: Staged) -> FirstPiece {
        let in_line = self.pieces_in_line(staged);
        let line = self.b.binary_imm(BinaryOp::Div, self.item, in_line);
        let piece = self.b.binary_imm(BinaryOp::Rem, self.item, in_line);
        let column = self.b.binary_imm(BinaryOp::Mul, piece, WIDEST / staged.element.size());
        let start = self.zero(Scalar::U32);
        FirstPiece { line, column, offset: self.locate(Staged { start, ..staged }, staged.position(line, column)) }
    }

    /// Those of one line that the group covers at once.
    fn pieces_in_line(&self, staged: Staged) -> u32 {
        (staged.panels().width / WIDEST).min(self.layout.items())
    }

    /// Starts to fill a staged factor, in the best way that its window allows.
    pub(super) fn copy_in(&mut self, source: Source, staged: Staged) {
        let first = self.first_piece(staged);
        let always = self.b.constant(true);
        self.copy_in_if(always, source, staged, first);
    }

    /// The same under a condition. A whole tile takes just one branch.
    pub(super) fn copy_in_if(&mut self, is_wanted: Value, source: Source, staged: Staged, first: FirstPiece) {
        let can_copy = match self.pads_with_zero(source) && source.along == staged.along {
            true => self.is_aligned(source.window, staged.along, WIDEST / staged.element.size()),
            false => self.b.constant(false),
        };
        let mut conditions = vec![can_copy, self.b.constant(source.shape == staged.shape)];
        for (len, room) in source.shape.into_iter().zip(source.window.room) {
            let len = self.b.constant(u64::from(len));
            conditions.push(self.b.le(len, room));
        }
        let is_whole = conditions.into_iter().fold(is_wanted, |all, condition| self.b.and(all, condition));
        // Were both kinds of copy the two sides of one branch, an assembler might run both under predicates.
        let in_part = |this: &mut Self| {
            this.if_else(
                can_copy,
                |this| this.copy_pieces(source, staged, first, false),
                |this| this.load_staged(source, staged),
            );
        };
        self.if_else(
            is_whole,
            |this| this.copy_pieces(source, staged, first, true),
            |this| this.when(is_wanted, in_part),
        );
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

    /// Unless the window is known to hold the whole factor, each copy reads only what is inside it.
    fn copy_pieces(&mut self, source: Source, staged: Staged, first: FirstPiece, is_whole: bool) {
        let Source { window, shape, along, .. } = source;
        let size = staged.element.size();
        let lines = staged.panels().lines;
        let in_line = self.pieces_in_line(staged);
        let lines_at_once = self.layout.items() / in_line;
        let to = self.b.add(staged.start, first.offset);

        let [wide_line, wide_column] = [first.line, first.column].map(|index| self.b.cast(Scalar::U64, index));
        let distance = self.b.mul(wide_line, window.strides[1 - along]);
        let distance = self.b.add(distance, wide_column);
        let from = self.b.add(window.corner.index, distance);
        let mut from = self.b.binary_imm(BinaryOp::Mul, from, size);
        let step = self.b.binary_imm(BinaryOp::Mul, window.strides[1 - along], lines_at_once * size);
        let room = [1 - along, along].map(|axis| self.room(window, axis, shape[axis]));

        for line in (0..lines).step_by(lines_at_once as usize) {
            let exists = match line + lines_at_once <= lines {
                true => self.b.constant(true),
                false => self.b.compare_imm(CompareOp::Lt, first.line, lines - line),
            };
            self.when(exists, |this| {
                for column in (0..staged.shape[along]).step_by((in_line * WIDEST / size) as usize) {
                    let to = this.staged_place(staged, to, staged.position(line, column), 1);
                    let from = Place { index: this.b.binary_imm(BinaryOp::Add, from, column * size), ..window.corner };
                    if is_whole {
                        this.matrix(MatrixOp::Copy, &[to, from], &[], &[]);
                    } else {
                        let line = this.b.binary_imm(BinaryOp::Add, first.line, line);
                        let column = this.b.binary_imm(BinaryOp::Add, first.column, column);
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
}
