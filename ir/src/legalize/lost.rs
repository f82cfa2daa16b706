//! Hides three idioms that a compiler finds and then has no right code for; see
//! [`HIDE_LOST_IDIOMS`](crate::Workarounds::HIDE_LOST_IDIOMS).

use std::collections::HashSet;

use super::idioms::hidden_zero;
use super::long::is_long;
use crate::{BinaryOp, Builder, Builtin, Expr, Kernel, Op, Scalar, Value};

/// Keeps a compiler from finding a saturating sum of 64 bits, the lowest bit of as many, or a swap of two bytes.
pub fn hide_lost_idioms(kernel: &mut Kernel) {
    let search = Search { kernel, definitions: kernel.definitions() };
    let hidden: HashSet<_> =
        [search.saturating_sums(), search.tested_bits(), search.swapped_bytes()].concat().into_iter().collect();
    if hidden.is_empty() {
        return;
    }
    kernel.rewrite(|b, op| match op {
        Op::Let(old, expr) if hidden.contains(&old) => {
            let value = b.emit(b.ty(old), expr);
            let disguised = hide_every_bit(b, value);
            b.alias(old, disguised);
        }
        op => b.push(op),
    });
}

/// A compiler knows that all but two bits of a hidden zero are clear, and finds a swap of bytes in the others.
fn hide_every_bit(b: &mut Builder, value: Value) -> Value {
    let group = b.builtin(Builtin::GroupId(0));
    let zero = hidden_zero(b, group, Scalar::I32);
    let spread = b.binary_imm(BinaryOp::Mul, zero, 0x5e37_79b1);
    let spread = b.cast(b.ty(value), spread);
    b.xor(value, spread)
}

struct Search<'a> {
    kernel: &'a Kernel,
    definitions: Vec<Option<Expr>>,
}

impl Search<'_> {
    /// The sums of 64 bits that are chosen against the greatest value, or are tested for wrapping where anything is.
    fn saturating_sums(&self) -> Vec<Value> {
        let mut capped = Vec::new();
        let mut tested = Vec::new();
        let mut has_cap = false;
        self.kernel.walk(|inst| match inst.op {
            Op::Let(_, Expr::Compare(_, x, y)) => {
                let has_term = |&[sum, term]: &[Value; 2]| self.long_terms(sum).is_some_and(|it| it.contains(&term));
                tested.extend([[x, y], [y, x]].into_iter().filter(has_term).map(|[sum, _]| sum));
            }
            Op::Let(_, Expr::Select(_, x, y)) if self.is(x, u64::MAX) || self.is(y, u64::MAX) => {
                has_cap = true;
                capped.extend([x, y].into_iter().filter(|&arm| self.long_terms(arm).is_some()));
            }
            Op::Set(_, value) => has_cap |= self.is(value, u64::MAX),
            _ => {}
        });
        if has_cap { [capped, tested].concat() } else { Vec::new() }
    }

    /// The lowest bits of 64-bit integers that are compared, or taken as `bool`s.
    fn tested_bits(&self) -> Vec<Value> {
        let mut tested = Vec::new();
        self.kernel.walk(|inst| match inst.op {
            Op::Let(value, expr) if self.kernel.ty(value) == Scalar::Bool => expr.operands(|it| tested.push(it)),
            _ => {}
        });
        let is_of_long = |bits| is_long(self.kernel.ty(self.source(bits)));
        tested.retain(|value| match self.definitions[value.index()] {
            Some(Expr::Binary(BinaryOp::And, x, y)) => self.is(y, 1) && is_of_long(x),
            Some(Expr::Binary(BinaryOp::Rem, x, y)) => self.is(y, 2) && is_of_long(x),
            _ => false,
        });
        tested
    }

    /// The shifts up by a byte of integers that are also shifted down by one.
    fn swapped_bytes(&self) -> Vec<Value> {
        let mut raised = Vec::new();
        let mut lowered = HashSet::new();
        self.kernel.walk(|inst| match inst.op {
            Op::Let(value, Expr::Binary(BinaryOp::Shl, x, y)) if self.is(y, 8) => raised.push((value, self.source(x))),
            Op::Let(_, Expr::Binary(BinaryOp::Shr, x, y)) if self.is(y, 8) => _ = lowered.insert(self.source(x)),
            _ => {}
        });
        raised.into_iter().filter(|(_, source)| lowered.contains(source)).map(|(value, _)| value).collect()
    }

    fn is(&self, value: Value, bits: u64) -> bool {
        matches!(self.definitions[value.index()], Some(Expr::Const(known)) if known.ty().is_int() && known.bits() == bits)
    }

    /// Those of a sum of 64 bits.
    fn long_terms(&self, value: Value) -> Option<[Value; 2]> {
        let Some(Expr::Binary(BinaryOp::Add, x, y)) = self.definitions[value.index()] else { return None };
        is_long(self.kernel.ty(value)).then_some([x, y])
    }

    /// The integer whose low bits a value has, but for any casts and masks.
    fn source(&self, value: Value) -> Value {
        match self.definitions[value.index()] {
            Some(Expr::Cast(x)) if self.kernel.ty(x).is_int() => self.source(x),
            Some(Expr::Binary(BinaryOp::And, x, mask)) if let Some(Expr::Const(_)) = self.definitions[mask.index()] => {
                self.source(x)
            }
            _ => value,
        }
    }
}
