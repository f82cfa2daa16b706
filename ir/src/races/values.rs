//! Tells whether a store changes the value of its cell, since stores of one same value are no race.

use super::cell::{Cell, PIECE_BITS, stamp_of};
use super::stamp::Stamper;
use crate::{AtomicOp, BinaryOp, Builder, CompareOp, Scalar, Value};

/// Whether a store's value differs from that of another.
#[derive(Clone, Copy)]
pub(super) struct Change {
    /// From one that it conflicts with, or that its item has made in this interval.
    pub now: Value,
    /// From one of any interval. It is false unless such history is asked for.
    pub ever: Value,
}

/// Puts the lowest `bytes` of an unsigned integer in a cell, in pieces, and compares them with the value before.
///
/// Also gives the bits in which the last piece's word has changed. Those above the piece tell of its interval.
pub(super) fn swap_pieces(
    b: &mut Builder,
    cell: Cell,
    bytes: u64,
    interval: Value,
    bits: Value,
    has_history: bool,
) -> (Change, Value) {
    let piece_mask = (1u32 << PIECE_BITS) - 1;
    let tag = b.binary_imm(BinaryOp::Shl, interval, PIECE_BITS);
    let covered = if bytes == 1 { u8::MAX.into() } else { piece_mask };
    let never = b.constant(false);
    let mut change = Change { now: never, ever: never };
    let mut difference = tag;
    for piece in 0..cell.header as u32 {
        let shifted = b.binary_imm(BinaryOp::Shr, bits, piece * PIECE_BITS);
        let shifted = b.cast(Scalar::U32, shifted);
        let new = b.binary_imm(BinaryOp::And, shifted, covered);
        let new = b.or(new, tag);
        let place = cell.word(b, piece.into());
        let old = b.atomic(AtomicOp::Swap, place, new);
        difference = b.xor(old, new);
        let less_one = b.binary_imm(BinaryOp::Sub, difference, 1);
        let only_in_piece = b.compare_imm(CompareOp::Lt, less_one, piece_mask);
        change.now = b.or(change.now, only_in_piece);
        if has_history {
            let in_piece = b.binary_imm(BinaryOp::And, difference, piece_mask);
            let old_tag = b.binary_imm(BinaryOp::Shr, old, PIECE_BITS);
            let [differs, had_value] = [in_piece, old_tag].map(|bits| b.compare_imm(CompareOp::Ne, bits, 0));
            let changes = b.and(differs, had_value);
            change.ever = b.or(change.ever, changes);
        }
    }
    (change, difference)
}

/// The lowest `bytes` of an unsigned integer, as a `u32`.
pub(super) fn covered(b: &mut Builder, bits: Value, bytes: u64) -> Value {
    let word = b.cast(Scalar::U32, bits);
    b.binary_imm(BinaryOp::And, word, (1u64 << (8 * bytes)) - 1)
}

/// Compares a value with that of the `first` store of a packed cell, if there is one.
///
/// Comparing with the first is as good as with the last: of stores of several values, some differ from either.
pub(super) fn compare_packed(
    b: &mut Builder,
    stamper: &Stamper,
    floor: Value,
    first: Value,
    value: Value,
    has_history: bool,
) -> Change {
    let had_value = b.compare_imm(CompareOp::Ne, first, 0);
    let old = b.cast(Scalar::U32, first);
    let differs = b.ne(old, value);
    let changes = b.and(had_value, differs);
    let stamp = stamp_of(b, first);
    let is_stale = stamper.is_stale(b, stamp, floor);
    let is_current = b.not(is_stale);
    Change { now: b.and(changes, is_current), ever: if has_history { changes } else { b.constant(false) } }
}
