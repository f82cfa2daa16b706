//! Printing, as entries appended to the launch's log.
//!
//! The log is `u32`s: a cursor, and then for each print its site and two words for each operand.

use super::record::{Site, store_wide, to_bits};
use super::{Field, Fields};
use crate::{AtomicOp, BinaryOp, CompareOp, Expr, Kernel, Op, Place, Prepared, Scalar, Source};

/// Items stop advancing the cursor once it is past the end, so it overshoots by no more than those that run at once.
/// This leaves room for that.
const MAX_WORDS: u64 = 1 << 28;

pub(super) fn lower(kernel: &mut Kernel, fields: &mut Fields) -> Vec<Site> {
    let mut sites = Vec::new();
    kernel.rewrite(|b, op| {
        let Op::Print(message) = op else { return b.push(op) };
        let root = b.implicit_root("print_log", Source::PrintLog);
        let bytes = fields.read(b, Field::PrintBytes);
        let words = b.binary_imm(BinaryOp::Div, bytes, 4);
        let words = b.binary_imm(BinaryOp::Min, words, MAX_WORDS);
        let cursor = Place { root, index: b.constant(0u64) };
        let used = b.emit(Scalar::U32, Expr::AtomicLoad(cursor));
        let used = b.cast(Scalar::U64, used);
        let open = b.lt(used, words);
        b.when(open, |b| {
            let len = b.constant(1 + 2 * message.operands.len() as u32);
            let before = b.atomic(AtomicOp::Add, cursor, len);
            let before = b.cast(Scalar::U64, before);
            let start = b.binary_imm(BinaryOp::Add, before, 1);
            // The site is written even where its operands do not fit, so that the host can tell where the log ends.
            let mut stored = vec![(b.constant(sites.len() as u32), 1)];
            stored.extend(message.operands.iter().map(|&operand| (to_bits(b, operand), 2)));
            let mut index = start;
            for (value, size) in stored {
                let end = b.binary_imm(BinaryOp::Add, index, size);
                let fits = b.compare(CompareOp::Le, end, words);
                let place = Place { root, index };
                b.when(fits, |b| if size == 1 { b.store(place, value) } else { store_wide(b, place, value) });
                index = end;
            }
        });
        sites.push(Site::new(b, message));
    });
    sites
}

/// The text in a print log.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// What is for standard output.
    pub output: String,
    /// What is for standard error.
    pub errors: String,
    /// Whether more was printed than fitted.
    pub truncated: bool,
}

impl Prepared {
    /// Reads a print log.
    pub fn printed(&self, log: &[u32]) -> Printed {
        let Some((&used, room)) = log.split_first() else { return Printed::default() };
        let fitted = room.len().min(used as usize).min(MAX_WORDS as usize - 1);
        let mut printed = Printed { truncated: used as usize > fitted, ..Printed::default() };
        let mut entries = &room[..fitted];
        while let Some((&site, rest)) = entries.split_first()
            && let Some(site) = self.prints.get(site as usize)
            && let Some((operands, rest)) = rest.split_at_checked(site.words())
        {
            let text = if site.is_error() { &mut printed.errors } else { &mut printed.output };
            *text += &site.format(operands);
            entries = rest;
        }
        printed
    }
}
