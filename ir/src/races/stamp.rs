//! A stamp is the record of one access, in one word: from the top, its barrier interval, group, item in the group and site.
//!
//! Local memory has no need of the group. No site is 0, so no stamp is. Some intervals have a meaning of their own:
//!
//! | interval | meaning |
//! |---|---|
//! | 0 | It conflicts only with other groups. |
//! | all ones, less one | Likewise: the group has passed more barriers than the bits can count. |
//! | all ones | It is the second of a pair, and of another group than the first. |
//!
//! A *pair* of stamps keeps two of different groups if there have been any, and otherwise up to two of different items in
//! the latest interval. An access that conflicts with any that the pair has seen then conflicts with one that it holds.
//! In a [local cell](super::cell), it simply keeps those of the highest and the lowest item in the latest interval.

use super::cell::{PIECE_BITS, pack, stamp_of};
use crate::{AtomicOp, BinaryOp, Builder, CompareOp, Expr, Place, Scalar, Value, Var};

/// The most bits below the interval. That leaves one interval besides those in the table.
pub(super) const MOST_IDENTITY_BITS: u32 = 30;

/// The greatest interval, which has to fit above a piece of a value too.
pub(super) const LAST_INTERVAL: u32 = u32::MAX >> PIECE_BITS;

/// How an item stamps one kind of memory: local, or global.
pub(super) struct Stamper {
    /// The item's own bits.
    identity: Value,
    /// The bits of its group, where stamps leave those out.
    implied: Value,
    /// Where the interval starts.
    shift: Value,
    /// Selects the bits of the group, where stamps have those.
    group_mask: Option<Value>,
    site_bits: u32,
    local_bits: u32,
    /// The current interval, in its place.
    floor: Var,
    /// How many values the bits below the group have for the other items; zero once intervals have run out.
    neighbours: Var,
    first: Var,
    is_news: Var,
}

/// The item that is running.
#[derive(Clone, Copy)]
pub(super) struct Identity {
    pub group: Value,
    pub local: Value,
    pub local_bits: u32,
    pub site_bits: u32,
}

impl Stamper {
    /// For local memory if there is no `shift`, and otherwise for global memory, whose interval starts there.
    pub fn new(b: &mut Builder, item: Identity, shift: Option<Value>) -> Self {
        let Identity { local_bits, site_bits, .. } = item;
        let group_shift = b.constant(local_bits + site_bits);
        let group = b.shl(item.group, group_shift);
        let local = b.binary_imm(BinaryOp::Shl, item.local, site_bits);
        let group_mask = shift.map(|shift| {
            let [below_interval, below_group] = [shift, group_shift].map(|bits| mask(b, bits));
            b.xor(below_interval, below_group)
        });
        Self {
            identity: if shift.is_some() { b.or(group, local) } else { local },
            implied: if shift.is_some() { b.constant(0u32) } else { group },
            shift: shift.unwrap_or(group_shift),
            group_mask,
            site_bits,
            local_bits,
            floor: b.var("interval", Scalar::U32),
            neighbours: b.var("neighbours", Scalar::U32),
            first: b.var("first_stamp", Scalar::U32),
            is_news: b.var("is_news", Scalar::Bool),
        }
    }

    /// Starts a barrier interval. They count from 1.
    pub fn enter(&self, b: &mut Builder, interval: Value) {
        let all_ones = b.constant(u32::MAX);
        let top = b.shr(all_ones, self.shift);
        let last = b.binary_imm(BinaryOp::Sub, top, 1);
        let last = b.binary_imm(BinaryOp::Min, last, LAST_INTERVAL);
        let counted = b.binary(BinaryOp::Min, interval, last);
        let floor = b.shl(counted, self.shift);
        b.set(self.floor, floor);

        let is_counted = b.lt(interval, last);
        let others = b.int(Scalar::U32, self.item_mask());
        let none = b.constant(0u32);
        let neighbours = b.select(is_counted, others, none);
        b.set(self.neighbours, neighbours);
    }

    /// Selects the bits of the item in its group.
    fn item_mask(&self) -> u64 {
        ((1 << self.local_bits) - 1) << self.site_bits
    }

    /// The current interval, in its place. Every stamp of that interval is greater, and no stamp of an earlier one is.
    pub fn floor(&self, b: &mut Builder) -> Value {
        b.get(self.floor)
    }

    pub fn stamp(&self, b: &mut Builder, floor: Value, site: u32) -> Value {
        let item = b.or(floor, self.identity);
        b.binary_imm(BinaryOp::Or, item, site)
    }

    /// The group, item and site of a stamp.
    pub fn identify(&self, b: &mut Builder, stamp: Value) -> Value {
        let below_interval = mask(b, self.shift);
        let identity = b.and(stamp, below_interval);
        b.or(identity, self.implied)
    }

    /// Whether a word holds a stamp of another group.
    pub fn is_foreign(&self, b: &mut Builder, word: Value) -> Value {
        let Some(group_mask) = self.group_mask else { return b.constant(false) };
        let difference = b.xor(word, self.identity);
        let groups = b.and(difference, group_mask);
        let [differs, is_stamp] = [groups, word].map(|bits| b.compare_imm(CompareOp::Ne, bits, 0));
        b.and(differs, is_stamp)
    }

    /// Whether a word holds a stamp that conflicts with `mine`.
    pub fn conflicts(&self, b: &mut Builder, word: Value, mine: Value) -> Value {
        let is_foreign = self.is_foreign(b, word);
        if self.local_bits == 0 {
            return is_foreign;
        }
        // A neighbour's stamp differs in the bits of the item, and in none above them.
        let difference = b.xor(word, mine);
        let past_sites = b.binary_imm(BinaryOp::Sub, difference, 1u64 << self.site_bits);
        let neighbours = b.get(self.neighbours);
        let mut is_neighbour = b.lt(past_sites, neighbours);
        if self.group_mask.is_some() {
            // Here `mine` may be of interval 0, like an empty word.
            let is_stamp = b.compare_imm(CompareOp::Ne, word, 0);
            is_neighbour = b.and(is_neighbour, is_stamp);
        }
        b.or(is_foreign, is_neighbour)
    }

    /// Whether a word is empty, or holds a stamp that the group made in an earlier interval.
    pub fn is_stale(&self, b: &mut Builder, word: Value, floor: Value) -> Value {
        let is_older = b.le(word, floor);
        let is_foreign = self.is_foreign(b, word);
        let is_own = b.not(is_foreign);
        b.and(is_older, is_own)
    }

    /// Puts `mine` in a pair, unless what that holds already stands for it. Gives whether it may be news.
    ///
    /// That comes from the result of the atomic, so that whatever it decides is done after the atomic is.
    pub fn record(&self, b: &mut Builder, pair: [Place; 2], floor: Value, mine: Value) -> Value {
        let seen = b.emit(Scalar::U32, Expr::AtomicLoad(pair[0]));
        let is_stale = self.is_stale(b, seen, floor);
        b.set(self.first, seen);
        b.set(self.is_news, is_stale);
        // Whoever gets there sooner is of this interval or another group, so there is no need to try again.
        b.when(is_stale, |b| {
            let found = b.compare_exchange(pair[0], seen, mine);
            b.set(self.first, found);
            let is_news = b.ne(found, mine);
            b.set(self.is_news, is_news);
        });

        let first = b.get(self.first);
        self.record_second(b, pair[1], first, floor, mine);
        b.get(self.is_news)
    }

    /// Likewise for a pair whose first stamp has a `u32` value below it. Also gives the `u64` that it found there.
    pub fn record_packed(
        &self,
        b: &mut Builder,
        pair: [Place; 2],
        floor: Value,
        mine: Value,
        value: Value,
    ) -> [Value; 2] {
        let packed = pack(b, mine, value);
        let empty = b.constant(0u64);
        let seen = b.compare_exchange(pair[0], empty, packed);
        let first = b.var_from("first_store", seen);
        let is_empty = b.eq(seen, empty);
        b.set(self.is_news, is_empty);
        let is_taken = b.not(is_empty);
        b.when_cold(is_taken, |b| {
            let stamp = stamp_of(b, seen);
            let is_stale = self.is_stale(b, stamp, floor);
            b.when(is_stale, |b| {
                let found = b.compare_exchange(pair[0], seen, packed);
                b.set(first, found);
                let is_news = b.ne(found, packed);
                b.set(self.is_news, is_news);
            });
            let found = b.get(first);
            let stamp = stamp_of(b, found);
            self.record_second(b, pair[1], stamp, floor, mine);
        });
        [b.get(self.is_news), b.get(first)]
    }

    /// Puts `mine` in the pair of a local cell, with no branch.
    pub fn record_extremes(&self, b: &mut Builder, pair: [Place; 2], mine: Value) {
        b.atomic(AtomicOp::Max, pair[0], mine);
        let reversed = self.reverse(b, mine);
        b.atomic(AtomicOp::Max, pair[1], reversed);
    }

    /// Numbers a stamp's item from the other end of its group, as the second word of such a pair does.
    pub fn reverse(&self, b: &mut Builder, stamp: Value) -> Value {
        b.binary_imm(BinaryOp::Xor, stamp, self.item_mask())
    }

    /// Puts `mine` in the `second` word of a pair, if it conflicts with the `first` stamp and outranks what is there.
    fn record_second(&self, b: &mut Builder, second: Place, first: Value, floor: Value, mine: Value) {
        let is_second = self.conflicts(b, first, mine);
        b.when(is_second, |b| {
            let is_foreign = self.is_foreign(b, first);
            let all_ones = b.constant(u32::MAX);
            let top = b.shl(all_ones, self.shift);
            let rank = b.select(is_foreign, top, floor);
            let seen = b.emit(Scalar::U32, Expr::AtomicLoad(second));
            let is_free = b.le(seen, rank);
            b.when(is_free, |b| {
                let ranked = b.or(mine, rank);
                let found = b.atomic(AtomicOp::Max, second, ranked);
                let is_news = b.le(found, rank);
                b.set(self.is_news, is_news);
            });
        });
    }
}

/// A `u32` with so many low bits set.
fn mask(b: &mut Builder, bits: Value) -> Value {
    let all_ones = b.constant(u32::MAX);
    let high = b.shl(all_ones, bits);
    b.not(high)
}
