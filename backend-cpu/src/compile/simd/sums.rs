//! Finds the weighted sums of bytes that filters are made of. x86-64 has one instruction that widens two bytes, weighs
//! them and adds them.
//!
//! ```text
//! (a + 2 * b) - (c - a)   =>   [2 * a + 2 * b] + [-1 * c]
//! ```
//!
//! **It is right** because sums and products of 16 bits wrap alike in any order, and no pair is so heavy as to saturate.

use std::collections::{BTreeMap, HashMap};

use falx_ir::{BinaryOp, Expr, Kernel, Scalar, Value};

/// The most that the weights of a pair may add up to, on either side of zero.
const MAX_WEIGHT: i32 = i16::MAX as i32 / u8::MAX as i32;

/// A value and its weight.
pub(super) type Term = (Value, i16);

/// The sum of some terms, in 16 bits.
pub(super) struct Sum {
    /// Of `u8`s, with weights that fit an `i8`. There is at least one.
    pub pairs: Vec<[Term; 2]>,
    /// Of `u8`s, or of 16 bits.
    pub others: Vec<Term>,
}

/// The values that are better computed as a [`Sum`].
pub(super) fn of(kernel: &Kernel) -> HashMap<Value, Sum> {
    let mut finder = Finder { kernel, definitions: kernel.definitions(), uses: vec![0; kernel.values.len()] };
    let mut is_term = vec![false; kernel.values.len()];
    let mut sums = Vec::new();
    kernel.walk(|inst| {
        inst.op.operands(|operand| finder.uses[operand.index()] += 1);
        if let &[value] = inst.op.results()
            && let Some(terms) = finder.terms(value)
        {
            terms.into_iter().for_each(|(term, _)| is_term[term.index()] = true);
            sums.push(value);
        }
    });
    sums.retain(|sum| !is_term[sum.index()] || finder.uses[sum.index()] > 1);
    sums.into_iter().filter_map(|value| Some((value, finder.sum(value)?))).collect()
}

struct Finder<'a> {
    kernel: &'a Kernel,
    /// Indexed by value, as is the next.
    definitions: Vec<Option<Expr>>,
    uses: Vec<u32>,
}

impl Finder<'_> {
    /// The operands of a value, if it is their weighted sum in 16 bits.
    fn terms(&self, value: Value) -> Option<Vec<Term>> {
        let is_short = |value| matches!(self.kernel.ty(value), Scalar::I16 | Scalar::U16);
        let weight = |value: Value| match self.definitions[value.index()] {
            Some(Expr::Const(constant)) => Some(constant.bits() as i16),
            _ => None,
        };
        if !is_short(value) {
            return None;
        }
        Some(match self.definitions[value.index()]? {
            Expr::Cast(x) if is_short(x) || self.kernel.ty(x) == Scalar::U8 => vec![(x, 1)],
            Expr::Binary(BinaryOp::Add, x, y) => vec![(x, 1), (y, 1)],
            Expr::Binary(BinaryOp::Sub, x, y) => vec![(x, 1), (y, -1)],
            Expr::Binary(BinaryOp::Mul, x, y) => vec![weight(y).map(|by| (x, by)).or(weight(x).map(|by| (y, by)))?],
            Expr::Binary(BinaryOp::Shl, x, count) => vec![(x, 1i16.wrapping_shl(weight(count)? as u32))],
            _ => return None,
        })
    }

    /// Takes apart what nothing else needs, and pairs the bytes that are then left.
    fn sum(&self, value: Value) -> Option<Sum> {
        let mut weights = BTreeMap::<_, i16>::new();
        let mut pending = self.terms(value)?;
        while let Some((term, weight)) = pending.pop() {
            let is_widened =
                matches!(self.definitions[term.index()], Some(Expr::Cast(x)) if self.kernel.ty(x) == Scalar::U8);
            match self.terms(term).filter(|_| is_widened || self.uses[term.index()] == 1) {
                Some(terms) => pending.extend(terms.into_iter().map(|(inner, by)| (inner, by.wrapping_mul(weight)))),
                None => {
                    let total = weights.entry(term).or_default();
                    *total = total.wrapping_add(weight);
                }
            }
        }
        let is_light_byte = |&(term, weight): &Term| self.kernel.ty(term) == Scalar::U8 && i8::try_from(weight).is_ok();
        let (mut bytes, mut others): (Vec<_>, Vec<_>) = weights.into_iter().partition(is_light_byte);
        let mut pairs = Vec::new();
        while let Some(first) = bytes.pop() {
            match bytes.iter().rposition(|second| (i32::from(first.1) + i32::from(second.1)).abs() <= MAX_WEIGHT) {
                Some(at) => pairs.push([first, bytes.remove(at)]),
                None => others.push(first),
            }
        }
        (!pairs.is_empty()).then_some(Sum { pairs, others })
    }
}
