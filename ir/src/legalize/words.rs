//! Memory as an array of words, for targets whose arrays have one element type and no narrow ones.

use crate::{AtomicOp, BinaryOp, Builder, Expr, Kernel, Op, Place, Root, RootInfo, Scalar, Space, Value};

/// Leaves each `chosen` root accessed with a single type of 32 or 64 bits, and pads it to a whole number of those.
///
/// A root that is so already stays as it is. Any other becomes `u64` words if it has a 64-bit atomic or nothing
/// narrower, and else `u32` words; a global one must then be bound at a multiple of the word's size. A store to part
/// of a word that other items can reach is made of atomics, so it never undoes a neighbour's.
pub fn words(kernel: &mut Kernel, chosen: impl Fn(Root, &RootInfo) -> bool) {
    let words = word_types(kernel, chosen);
    for (root, word) in kernel.roots.iter_mut().zip(&words) {
        let size = word.map_or(1, Scalar::size);
        match &mut root.space {
            Space::Global(_) => {}
            Space::Local(bytes) | Space::Private(bytes) => *bytes = bytes.next_multiple_of(size.into()),
            Space::Constant(bytes) => {
                let padding = bytes.len().next_multiple_of(size as usize) - bytes.len();
                *bytes = bytes.iter().copied().chain(std::iter::repeat_n(0, padding)).collect();
            }
        }
    }
    kernel.rewrite(|b, op| match op.access().and_then(|(place, _)| words[place.root.index()]) {
        Some(word) => access_as_words(b, op, word),
        None => b.push(op),
    });
}

/// Appends `op`, with any access that it makes as accesses to `word`s.
pub(super) fn access_as_words(b: &mut Builder, op: Op, word: Scalar) {
    match op.access().map(|(place, value)| (place, b.ty(value))) {
        Some((place, ty)) if ty != word => Access { place, ty, word }.rewrite(b, op),
        _ => b.push(op),
    }
}

/// The word type of each root that has to change.
fn word_types(kernel: &Kernel, chosen: impl Fn(Root, &RootInfo) -> bool) -> Vec<Option<Scalar>> {
    let mut has_atomic64 = vec![false; kernel.roots.len()];
    kernel.walk(|inst| {
        if let Some((place, value)) = inst.op.access() {
            has_atomic64[place.root.index()] |= inst.op.is_atomic() && kernel.ty(value).size() == 8;
        }
    });
    let roots = kernel.roots().zip(kernel.access_types()).zip(has_atomic64);
    let word = |(((root, info), types), has_atomic64): ((_, Vec<Scalar>), bool)| {
        let changes = types.len() > 1 || types.iter().any(|ty| ty.size() < 4);
        let long = has_atomic64 || types.iter().all(|ty| ty.size() == 8);
        (changes && chosen(root, info)).then_some(if long { Scalar::U64 } else { Scalar::U32 })
    };
    roots.map(word).collect()
}

/// An access of type `ty` to a root of `word`s.
#[derive(Clone, Copy)]
struct Access {
    place: Place,
    ty: Scalar,
    word: Scalar,
}

impl Access {
    fn rewrite(self, b: &mut Builder, op: Op) {
        let first = self.word_place(b);
        let partial = self.ty.size() < self.word.size();
        let double = self.ty.size() > self.word.size();
        match op {
            Op::LoadWide(values, _) => {
                let count = values.len() as u32 * self.ty.size() / self.word.size();
                let words: Vec<_> = (0..count).map(|_| b.value(self.word)).collect();
                b.push(if count == 1 {
                    Op::Let(words[0], Expr::Load(first))
                } else {
                    Op::LoadWide(words.clone(), first)
                });
                for (old, new) in values.into_iter().zip(regroup(b, &words, self.ty)) {
                    b.alias(old, new);
                }
            }
            Op::StoreWide(_, values) => match regroup(b, &values, self.word) {
                words if words.len() == 1 => b.store(first, words[0]),
                words => b.push(Op::StoreWide(first, words)),
            },
            Op::Store(_, value) if double => {
                let words = regroup(b, &[value], self.word);
                let second = following(b, first);
                b.store(first, words[0]);
                b.store(second, words[1]);
            }
            Op::Store(_, value) if partial => self.store_part(b, first, value),
            Op::Store(_, value) => {
                let word = b.bitcast(self.word, value);
                b.store(first, word);
            }
            Op::AtomicStore(_, value) if partial => _ = self.update(b, first, |_, _| value),
            Op::AtomicStore(_, value) => {
                let word = b.bitcast(self.word, value);
                b.push(Op::AtomicStore(first, word));
            }
            Op::Let(old, Expr::Load(_)) if double => {
                let words = [first, following(b, first)].map(|place| b.load(self.word, place));
                let new = regroup(b, &words, self.ty)[0];
                b.alias(old, new);
            }
            Op::Let(old, expr) => {
                let word = self.read(b, first, expr, partial);
                let new = self.extract(b, word);
                b.alias(old, new);
            }
            Op::Set(..)
            | Op::Barrier
            | Op::Fence(_)
            | Op::Call { .. }
            | Op::Check(..)
            | Op::Print(_)
            | Op::Tile(_)
            | Op::Matrix(_)
            | Op::Cold
            | Op::If(..)
            | Op::Block(..)
            | Op::Loop(..)
            | Op::Break(_)
            | Op::Continue(_)
            | Op::Return => unreachable!("{op:?} is no access to a scalar"),
        }
    }

    /// Does a load or an atomic, and gives the word as it was before.
    fn read(self, b: &mut Builder, place: Place, expr: Expr, partial: bool) -> Value {
        match expr {
            Expr::Load(_) => b.load(self.word, place),
            Expr::AtomicLoad(_) => b.emit(self.word, Expr::AtomicLoad(place)),
            Expr::Atomic(op, _, value) if partial || !works_on_bits(op, self.ty) => {
                self.update(b, place, |b, old| apply(b, op, old, value))
            }
            Expr::Atomic(op, _, value) => {
                let word = b.bitcast(self.word, value);
                b.atomic(op, place, word)
            }
            Expr::CompareExchange(_, expected, new) if partial => self.update(b, place, |b, old| {
                let matches = b.eq(old, expected);
                b.select(matches, new, old)
            }),
            Expr::CompareExchange(_, expected, new) => {
                let [expected, new] = [expected, new].map(|value| b.bitcast(self.word, value));
                b.compare_exchange(place, expected, new)
            }
            Expr::Const(_)
            | Expr::Param(_)
            | Expr::Builtin(_)
            | Expr::Get(_)
            | Expr::Unary(..)
            | Expr::Binary(..)
            | Expr::Math(..)
            | Expr::Fma(..)
            | Expr::Compare(..)
            | Expr::Select(..)
            | Expr::Cast(_)
            | Expr::Bitcast(_)
            | Expr::Opaque(_)
            | Expr::Shuffle(..)
            | Expr::Ballot(_)
            | Expr::Alloc(_) => unreachable!("{expr:?} is no access"),
        }
    }

    /// The first word that the access touches.
    fn word_place(self, b: &mut Builder) -> Place {
        let from = self.ty.size().ilog2();
        let to = self.word.size().ilog2();
        let op = if from > to { BinaryOp::Shl } else { BinaryOp::Shr };
        Place { index: b.binary_imm(op, self.place.index, from.abs_diff(to)), ..self.place }
    }

    /// How many bits of its word lie below the value.
    fn shift(self, b: &mut Builder) -> Value {
        let per_word = self.word.size() / self.ty.size();
        b.formula([self.place.index], |[index]| (index.cast(self.word) & (per_word - 1)) * self.ty.bits())
    }

    fn extract(self, b: &mut Builder, word: Value) -> Value {
        let shift = self.shift(b);
        b.formula([word, shift], |[word, shift]| (word >> shift).cast(self.ty.unsigned()).bitcast(self.ty))
    }

    /// A word of zeros with `value` in its place, and one of ones with `value` in its place.
    fn position(self, b: &mut Builder, value: Value) -> (Value, Value) {
        let shift = self.shift(b);
        let mask = u64::MAX >> (64 - self.ty.bits());
        let among_zeros =
            b.formula([value, shift], |[x, shift]| x.bitcast(self.ty.unsigned()).cast(self.word) << shift);
        (among_zeros, b.formula([among_zeros, shift], |[x, shift]| x | !(x.like(mask) << shift)))
    }

    fn insert(self, b: &mut Builder, word: Value, value: Value) -> Value {
        let (among_zeros, among_ones) = self.position(b, value);
        b.formula([word, among_zeros, among_ones], |[word, zeros, ones]| (word & ones) | zeros)
    }

    fn store_part(self, b: &mut Builder, place: Place, value: Value) {
        if matches!(b.kernel()[place.root].space, Space::Private(_)) {
            let old = b.load(self.word, place);
            let new = self.insert(b, old, value);
            return b.store(place, new);
        }
        // Neither step clears a bit that the value has or sets one that it lacks, so items that race to store
        // equal values agree.
        let (among_zeros, among_ones) = self.position(b, value);
        b.atomic(AtomicOp::And, place, among_ones);
        b.atomic(AtomicOp::Or, place, among_zeros);
    }

    /// Replaces the value atomically with what `change` makes of it, and gives the word as it was before.
    fn update(self, b: &mut Builder, place: Place, change: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let first = b.emit(self.word, Expr::AtomicLoad(place));
        let seen = b.var_from("seen", first);
        b.repeat(|b, again| {
            let expected = b.get(seen);
            let old = self.extract(b, expected);
            let value = change(b, old);
            let new = self.insert(b, expected, value);
            let found = b.compare_exchange(place, expected, new);
            b.set(seen, found);
            let done = b.eq(found, expected);
            b.break_if(done, again);
        });
        b.get(seen)
    }
}

fn following(b: &mut Builder, place: Place) -> Place {
    Place { index: b.binary_imm(BinaryOp::Add, place.index, 1), ..place }
}

/// Whether `op` does to an unsigned word what it does to a `ty` with the same bits.
fn works_on_bits(op: AtomicOp, ty: Scalar) -> bool {
    match op {
        AtomicOp::Add => ty.is_int(),
        AtomicOp::Min | AtomicOp::Max => ty.is_unsigned(),
        AtomicOp::And | AtomicOp::Or | AtomicOp::Xor | AtomicOp::Swap => true,
    }
}

fn apply(b: &mut Builder, op: AtomicOp, old: Value, value: Value) -> Value {
    let op = match op {
        AtomicOp::Swap => return value,
        AtomicOp::Add => BinaryOp::Add,
        AtomicOp::Min => BinaryOp::Min,
        AtomicOp::Max => BinaryOp::Max,
        AtomicOp::And => BinaryOp::And,
        AtomicOp::Or => BinaryOp::Or,
        AtomicOp::Xor => BinaryOp::Xor,
    };
    b.binary(op, old, value)
}

/// The little-endian bytes of `values`, which have one type, as values of type `ty`.
fn regroup(b: &mut Builder, values: &[Value], ty: Scalar) -> Vec<Value> {
    let from = b.ty(values[0]).unsigned();
    let to = ty.unsigned();
    let values: Vec<_> = values.iter().map(|&value| b.bitcast(from, value)).collect();
    let grouped: Vec<_> = if from.bits() > to.bits() {
        let parts = values
            .iter()
            .flat_map(|&value| (0..from.bits()).step_by(to.bits() as usize).map(move |shift| (value, shift)));
        parts.map(|(value, shift)| b.formula([value], |[x]| (x >> shift).cast(to))).collect()
    } else {
        let join = |parts: &[Value]| {
            let zero = b.int(to, 0);
            let placed = parts.iter().zip((0..).step_by(from.bits() as usize));
            placed.fold(zero, |sum, (&part, shift): (_, u32)| {
                b.formula([sum, part], |[sum, x]| sum | (x.cast(to) << shift))
            })
        };
        values.chunks((to.bits() / from.bits()) as usize).map(join).collect()
    };
    grouped.into_iter().map(|value| b.bitcast(ty, value)).collect()
}
