//! The record of a fault: how a kernel writes it, and how the host reads it.
//!
//! A record is `u32`s: the site plus one, a spare word, the item's id in three `u64`s, and a `u64` for each operand.

use super::{Field, Fields};
use crate::{
    AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Const, Expr, Grid, Location, Message, Place, Prepared, Scalar,
    Source, Value, Var,
};

const ID: usize = 2;
const OPERANDS: usize = ID + 2 * 3;

/// A fault, as read from its record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultReport {
    /// What Rust would have panicked with.
    pub message: String,
    /// The check that failed.
    pub location: Location,
    /// The item's id in each dimension of the range.
    pub id: Vec<u64>,
}

impl Prepared {
    /// The `u32`s in one fault record.
    pub const FAULT_WORDS: usize = OPERANDS + 2 * Message::MAX_FAULT_OPERANDS;

    /// The fault in a record, if there is one.
    pub fn fault(&self, record: &[u32; Self::FAULT_WORDS]) -> Option<FaultReport> {
        let site = self.faults.get(record[0].checked_sub(1)? as usize)?;
        let id = wide_words(&record[ID..]).take(self.dimensions).collect();
        let (message, location) = site.message.fault(&site.operands(&record[OPERANDS..]), site.location);
        Some(FaultReport { message, location, id })
    }
}

/// A check or a print, as the host knows it.
#[derive(Clone, Debug)]
pub(super) struct Site {
    message: Message,
    types: Vec<Scalar>,
    location: Location,
}

impl Site {
    pub fn new(b: &Builder, message: Message) -> Self {
        let types = message.operands.iter().map(|&operand| b.ty(operand)).collect();
        Self { message, types, location: b.kernel()[b.span()] }
    }

    pub fn is_error(&self) -> bool {
        self.message.is_error
    }

    /// The `u32`s that its operands take.
    pub fn words(&self) -> usize {
        2 * self.types.len()
    }

    pub fn format(&self, words: &[u32]) -> String {
        self.message.format(&self.operands(words))
    }

    fn operands(&self, words: &[u32]) -> Vec<Const> {
        self.types.iter().zip(wide_words(words)).map(|(&ty, bits)| Const::from_bits(ty, bits)).collect()
    }
}

/// When a faulted item claims the launch's fault, which the first to do so gets to record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Claim {
    /// Where it faults, since other items watch the claim, or may fault because of this one.
    AtOnce,
    /// As it ends, which takes less code.
    AtExit,
}

/// Keeps an item's fault in variables, so that one copy of the code that writes the record serves every check.
pub(super) struct Recorder<'a> {
    fields: &'a mut Fields,
    sites: Vec<Site>,
    /// The site plus one; zero if this item has nothing to record.
    site: Var,
    operands: Vec<Var>,
    /// The item's id, if checks give one.
    id: Vec<Var>,
    when: Claim,
}

impl<'a> Recorder<'a> {
    pub fn new(b: &mut Builder, fields: &'a mut Fields, when: Claim) -> Self {
        let site = b.var("fault_site", Scalar::U32);
        Self { fields, sites: Vec::new(), site, operands: Vec::new(), id: Vec::new(), when }
    }

    /// Notes that the item has faulted here. It must do so at most once.
    pub fn note(&mut self, b: &mut Builder, message: Message) {
        for (at, &operand) in message.operands.iter().enumerate() {
            if at == self.operands.len() {
                self.operands.push(b.var("fault_operand", Scalar::U64));
            }
            let bits = to_bits(b, operand);
            b.set(self.operands[at], bits);
        }
        for (dim, &id) in message.item.iter().enumerate() {
            if dim == self.id.len() {
                self.id.push(b.var("fault_id", Scalar::U64));
            }
            b.set(self.id[dim], id);
        }
        self.sites.push(Site::new(b, message));
        let mut site = b.constant(self.sites.len() as u32);
        if self.when == Claim::AtOnce {
            let won = self.claim(b);
            let none = b.constant(0u32);
            site = b.select(won, site, none);
        }
        b.set(self.site, site);
    }

    /// Writes the record, if this item is the first of the launch to have faulted.
    ///
    /// `item` says which of a thread's items was running.
    pub fn finish(mut self, b: &mut Builder, item: Option<Var>) -> Vec<Site> {
        if !self.sites.is_empty() {
            let site = b.get(self.site);
            let noted = b.compare_imm(CompareOp::Ne, site, 0);
            b.when_cold(noted, |b| {
                let won = if self.when == Claim::AtOnce { b.constant(true) } else { self.claim(b) };
                b.when(won, |b| self.write(b, site, item));
            });
        }
        self.sites
    }

    fn claim(&mut self, b: &mut Builder) -> Value {
        let place = claim_place(b, self.fields);
        let one = b.constant(1u32);
        let before = b.atomic(AtomicOp::Swap, place, one);
        b.compare_imm(CompareOp::Eq, before, 0)
    }

    fn write(&mut self, b: &mut Builder, site: Value, item: Option<Var>) {
        let (Grid::Range(dims) | Grid::NdRange(dims) | Grid::Tiles(dims)) = b.kernel().grid else { return };
        let root = b.implicit_root("fault_records", Source::FaultRecords);
        let slot = self.fields.read(b, Field::FaultSlot);
        let start = b.binary_imm(BinaryOp::Mul, slot, Prepared::FAULT_WORDS as u64);
        let store = |b: &mut Builder, word: usize, value| {
            let index = b.binary_imm(BinaryOp::Add, start, word as u64);
            store_wide(b, Place { root, index }, value);
        };
        for dim in 0..dims.max(self.id.len() as u8) {
            let mut id = match self.id.get(usize::from(dim)) {
                Some(&id) => b.get(id),
                None => b.builtin(Builtin::Id(dim)),
            };
            if let Some(&position) = b.kernel().start.get(usize::from(dim)) {
                let start = b.emit(Scalar::U64, Expr::Param(position));
                id = b.add(id, start);
            }
            if let Some(item) = item.filter(|_| dim + 1 == dims) {
                let item = b.get(item);
                id = b.add(id, item);
            }
            store(b, ID + 2 * usize::from(dim), id);
        }
        for (at, &operand) in self.operands.iter().enumerate() {
            let bits = b.get(operand);
            store(b, OPERANDS + 2 * at, bits);
        }
        b.store(Place { root, index: start }, site);
    }
}

/// The word that is not zero once the launch has faulted.
pub(super) fn claim_place(b: &mut Builder, fields: &mut Fields) -> Place {
    Place { root: b.implicit_root("fault_claims", Source::FaultClaims), index: fields.read(b, Field::FaultSlot) }
}

/// Any value's representation, as a `u64`.
pub(super) fn to_bits(b: &mut Builder, value: Value) -> Value {
    let unsigned = b.bitcast(b.ty(value).unsigned(), value);
    b.cast(Scalar::U64, unsigned)
}

/// Stores a `u64` as two `u32`s, the low one first.
pub(super) fn store_wide(b: &mut Builder, Place { root, index }: Place, value: Value) {
    for half in 0..2 {
        let index = b.binary_imm(BinaryOp::Add, index, half);
        let word = b.binary_imm(BinaryOp::Shr, value, 32 * half);
        let word = b.cast(Scalar::U32, word);
        b.store(Place { root, index }, word);
    }
}

fn wide_words(words: &[u32]) -> impl Iterator<Item = u64> {
    words.chunks_exact(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32)
}
