//! 64-bit integers as pairs of `u32`s, for targets that have none.
//!
//! Each such value or variable becomes its low and its high word, and each operation a formula in those. The
//! [builder](crate::Builder) folds the words that are constant, and what nothing reads is then removed. An index is
//! only a low word, so the high word of one is never worked out:
//!
//! ```text
//! v1: u64 = cast v0               v4: u32 = add v0, v2.low
//! v3: u64 = add v1, v2      =>    v5: f32 = @0[v4]
//! v5: f32 = @0[v3]
//!
//! v3: u64 = add v1, v2      =>    v3.low: u32 = add v1.low, v2.low
//!                                 v4: bool = lt v3.low, v1.low
//!                                 v5: u32 = cast v4
//!                                 v6: u32 = add v1.high, v2.high
//!                                 v3.high: u32 = add v6, v5
//! ```
//!
//! **It is right** because each formula equals the operation that it replaces, for all operands at which that is
//! defined. A bounds check still compares both words. Only the access after it drops the high one, which is zero
//! there, since such a target has no root of 4 GiB.
//!
//! **It assumes** that [`accesses`] has run, that no high product or count of bits has 64 bits, and that every cast
//! from a float is in range. Faults, printing and the heap are ordinary arithmetic and memory by now, and a shuffle
//! moves one word.
//!
//! **What is left** is listed at [`Target::long_integers`](crate::Target::long_integers).

mod arithmetic;
mod division;
mod floats;
mod interface;

use std::collections::HashMap;

use self::arithmetic::Long;
pub(super) use self::interface::accesses;
use crate::Scalar::{I32, U32, U64};
use crate::optimize::remove_unused_vars;
use crate::{BinaryOp, Builder, CompareOp, Expr, Kernel, Op, Scalar, UnaryOp, Value, Var, remove_dead_code};

/// The low word and the high word, both `u32`s.
type Words = [Value; 2];

/// Leaves no parameter, variable or arithmetic of 64-bit integers.
pub(super) fn arithmetic(kernel: &mut Kernel) {
    interface::parameters(kernel);
    let mut splitter = Splitter::default();
    kernel.rewrite(|b, op| splitter.rewrite(b, op));
    remove_dead_code(kernel);
    remove_unused_vars(kernel);
}

pub(super) fn is_long(ty: Scalar) -> bool {
    ty.is_int() && ty.bits() == 64
}

/// What stands for each 64-bit value and variable that has been met.
#[derive(Default)]
struct Splitter {
    values: HashMap<Value, Words>,
    vars: HashMap<Var, [Var; 2]>,
}

impl Splitter {
    fn rewrite(&mut self, b: &mut Builder, op: Op) {
        if let Op::Set(var, value) = op
            && let Some(&words) = self.values.get(&value)
        {
            for (var, word) in self.halves(b, var).into_iter().zip(words) {
                b.set(var, word);
            }
        } else if let Op::Let(old, expr) = op
            && is_long(b.ty(old))
            && let Some(words) = self.define(b, b.ty(old), expr)
        {
            self.values.insert(old, words);
        } else if let Op::Let(old, expr) = op
            && let Some(new) = self.read(b, b.ty(old), expr)
        {
            b.alias(old, new);
        } else {
            self.keep(b, op);
        }
    }

    /// The words of an expression of the 64-bit type `ty`, unless only the device can work it out.
    fn define(&mut self, b: &mut Builder, ty: Scalar, expr: Expr) -> Option<Words> {
        Some(match expr {
            Expr::Const(constant) => [0, 32].map(|shift| b.constant((constant.bits() >> shift) as u32)),
            Expr::Get(var) => self.halves(b, var).map(|var| b.get(var)),
            Expr::Unary(op, x) => b.formulas(self.values[&x], |x| unary(op, x.into()).into()),
            Expr::Binary(op, x, y) => b.formulas(self.both(x, y), |[a, b, c, d]| {
                binary(op, ty.is_signed(), [a, b].into(), [c, d].into()).into()
            }),
            Expr::Select(condition, x, y) => {
                [0, 1].map(|half| b.select(condition, self.values[&x][half], self.values[&y][half]))
            }
            Expr::Cast(x) if is_long(b.ty(x)) => self.values[&x],
            Expr::Cast(x) if b.ty(x).is_float() => b.formulas([x], |[x]| Long::from_float(x, ty.is_signed()).into()),
            Expr::Cast(x) if b.ty(x).is_signed() => {
                b.formulas([x], |[x]| [x.cast(I32).cast(U32), (x.cast(I32) >> 31).cast(U32)])
            }
            Expr::Cast(x) => [b.cast(U32, x), b.constant(0_u32)],
            Expr::Bitcast(x) => {
                let bits = b.bitcast(U64, x);
                split(b, bits)
            }
            Expr::Opaque(x) => self.values[&x].map(|word| b.emit(U32, Expr::Opaque(word))),
            Expr::Ballot(_) | Expr::Load(_) | Expr::AtomicLoad(_) | Expr::Atomic(..) | Expr::CompareExchange(..) => {
                return None;
            }
            Expr::Param(_)
            | Expr::Builtin(_)
            | Expr::Math(..)
            | Expr::Fma(..)
            | Expr::Compare(..)
            | Expr::Shuffle(..)
            | Expr::Alloc(_) => unreachable!("{expr:?} gives no {ty} in device form, once the parameters are split"),
        })
    }

    /// What stands for an expression that makes another type `ty` of 64-bit integers, if it is one.
    fn read(&self, b: &mut Builder, ty: Scalar, expr: Expr) -> Option<Value> {
        let (Expr::Compare(_, x, _) | Expr::Cast(x) | Expr::Bitcast(x)) = expr else { return None };
        let words @ [low, _] = *self.values.get(&x)?;
        let signed = b.ty(x).is_signed();
        Some(if let Expr::Compare(op, _, y) = expr {
            b.formula(self.both(x, y), |[a, b, c, d]| {
                let x = Long::from([a, b]);
                let y = Long::from([c, d]);
                match op {
                    CompareOp::Eq => x.eq(y),
                    CompareOp::Ne => !x.eq(y),
                    CompareOp::Lt => x.lt(y, signed),
                    CompareOp::Le => !y.lt(x, signed),
                }
            })
        } else if let Expr::Bitcast(_) = expr {
            let bits = join(b, U64, words);
            b.bitcast(ty, bits)
        } else if ty.is_float() {
            b.formula(words, |words| Long::from(words).to_float(ty, signed))
        } else {
            b.cast(ty, low)
        })
    }

    /// Appends an operation as it is, with any 64-bit operands joined before it and any such results split after.
    fn keep(&mut self, b: &mut Builder, mut op: Op) {
        // A workaround may have added an access since the others got their indices.
        if let Some(&[low, _]) = op.access().and_then(|(place, _)| self.values.get(&place.index)) {
            op.move_access(low);
        }
        op.operands_mut(|operand| {
            if let Some(&words) = self.values.get(operand) {
                *operand = join(b, b.ty(*operand), words);
            }
        });
        let results: Vec<_> = op.results().iter().copied().filter(|&result| is_long(b.ty(result))).collect();
        b.push(op);
        self.values.extend(results.into_iter().map(|result| (result, split(b, result))));
    }

    fn both(&self, x: Value, y: Value) -> [Value; 4] {
        let [a, b] = self.values[&x];
        let [c, d] = self.values[&y];
        [a, b, c, d]
    }

    fn halves(&mut self, b: &mut Builder, var: Var) -> [Var; 2] {
        *self.vars.entry(var).or_insert_with(|| {
            let name = b.kernel()[var].name.clone();
            ["low", "high"].map(|half| b.var(format!("{name}_{half}"), U32))
        })
    }
}

fn unary(op: UnaryOp, x: Long<'_>) -> Long<'_> {
    match op {
        UnaryOp::Neg => -x,
        UnaryOp::Not => Long { low: !x.low, high: !x.high },
        UnaryOp::CountOnes
        | UnaryOp::LeadingZeros
        | UnaryOp::TrailingZeros
        | UnaryOp::ReverseBits
        | UnaryOp::Abs
        | UnaryOp::Sqrt
        | UnaryOp::Floor
        | UnaryOp::Ceil
        | UnaryOp::Trunc
        | UnaryOp::RoundEven
        | UnaryOp::FromF16
        | UnaryOp::ToF16
        | UnaryOp::ToBf16 => unreachable!("{op:?} is on words by now, or is of floats"),
    }
}

fn binary<'a>(op: BinaryOp, signed: bool, x: Long<'a>, y: Long<'a>) -> Long<'a> {
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x.divide(y, signed).quotient,
        BinaryOp::Rem => x.divide(y, signed).remainder,
        BinaryOp::And => Long { low: x.low & y.low, high: x.high & y.high },
        BinaryOp::Or => Long { low: x.low | y.low, high: x.high | y.high },
        BinaryOp::Xor => Long { low: x.low ^ y.low, high: x.high ^ y.high },
        BinaryOp::Shl => x.shift_left(y.low),
        BinaryOp::Shr => x.shift_right(y.low, signed),
        BinaryOp::Min => x.unless(y.lt(x, signed), y),
        BinaryOp::Max => x.unless(x.lt(y, signed), y),
        BinaryOp::MulHigh | BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot | BinaryOp::Packed(_) => {
            unreachable!("{op:?} is expanded by now, or is of floats")
        }
    }
}

fn join(b: &mut Builder, ty: Scalar, words: Words) -> Value {
    b.formula(words, |[low, high]| (low.cast(U64) | (high.cast(U64) << 32)).cast(ty))
}

fn split(b: &mut Builder, long: Value) -> Words {
    b.formulas([long], |[long]| [long.cast(U32), (long >> 32).cast(U32)])
}
