//! Adds, subtracts and multiplies halves without widening them, and two at a time where they are stored side by side.
//!
//! ```text
//! x = to_f16(from_f16(a) * from_f16(b))          w = packed_mul(a | c << 16, b | d << 16)
//! y = to_f16(from_f16(c) * from_f16(d))    =>    wide out[i / 2] = w
//! wide out[i] = x, y
//! ```
//!
//! **It is right** because an `f32` has more than twice a half's bits, so rounding a sum or a product to it first never
//! changes which half is the nearest. Where a product of `bf16`s loses bits as a subnormal `f32`, it is well below half
//! the least `bf16`. A fused product and sum has no such rule, and is left alone.

use std::collections::HashMap;

use super::words::access_as_words;
use crate::{BinaryOp, Builder, Expr, Factors, Half, Kernel, MatrixOp, Op, Packed, Place, Scalar, UnaryOp, Value};

/// How far back from a store its operations are paired.
const MOST_DEPTH: u32 = 128;

/// Makes a [`BinaryOp::Packed`] of each operation that it can. The target must allow type punning.
pub fn pack_halves(kernel: &mut Kernel) {
    if !kernel.contains(|op| matches!(op, Op::Let(_, Expr::Unary(UnaryOp::ToF16 | UnaryOp::ToBf16, _)) | Op::Matrix(_)))
    {
        return;
    }
    let mut packed = kernel.clone();
    if pack(&mut packed) {
        crate::remove_dead_code(&mut packed);
        *kernel = packed;
    }
}

/// Says whether there was any operation to pack.
fn pack(kernel: &mut Kernel) -> bool {
    let mut has_any = false;
    kernel.rewrite(|b, op| {
        let word = match &op {
            Op::Let(_, Expr::Unary(UnaryOp::ToF16, float)) => alone(b, Half::F16, *float),
            Op::Let(_, Expr::Unary(UnaryOp::ToBf16, float)) => alone(b, Half::Bf16, *float),
            Op::Matrix(matrix) if let MatrixOp::Pack(format) = matrix.op => {
                let half = if format == Factors::F16 { Half::F16 } else { Half::Bf16 };
                let halves = alone(b, half, matrix.args[0]).zip(alone(b, half, matrix.args[1]));
                halves.map(|halves| Pairs::default().join(b, halves.into(), 0))
            }
            // An assembler does not see that halves which are taken out of a word and joined again are that word.
            Op::LoadWide(values, _) if b.ty(values[0]) == Scalar::U16 => return access_as_words(b, op, Scalar::U32),
            Op::StoreWide(place, values) if b.ty(values[0]) == Scalar::U16 => {
                let mut pairs = Pairs::default();
                let words = values.chunks(2).map(|pair| pairs.join(b, [pair[0], pair[1]], 0)).collect();
                let index = b.binary_imm(BinaryOp::Shr, place.index, 1);
                return b.push(Op::StoreWide(Place { index, ..*place }, words));
            }
            _ => None,
        };
        has_any |= word.is_some();
        match word {
            Some(word) => b.alias(op.results()[0], word),
            None => b.push(op),
        }
    });
    has_any
}

/// A `u32` that holds the half nearest to a float, if that is a packed operation on halves. Its upper half is idle.
fn alone(b: &mut Builder, half: Half, float: Value) -> Option<Value> {
    let Expr::Binary(op, x, y) = b.definition(float)? else { return None };
    let packed = Packed::of(op, half)?;
    let x = narrow(b, half, x)?;
    let y = narrow(b, half, y)?;
    let word = b.binary(BinaryOp::Packed(packed), x, y);
    Some(b.binary_imm(BinaryOp::And, word, 0xffff))
}

/// A `u32` whose low half equals a float, if that is known to be a half.
fn narrow(b: &mut Builder, half: Half, float: Value) -> Option<Value> {
    match (half, b.definition(float)?) {
        (_, Expr::Const(constant)) => {
            let bits = half.round(f32::from_bits(constant.bits() as u32));
            (u64::from(half.widen(bits).to_bits()) == constant.bits()).then(|| b.constant(u32::from(bits)))
        }
        (Half::F16, Expr::Unary(UnaryOp::FromF16, bits)) => Some(bits),
        (Half::Bf16, Expr::Bitcast(bits)) => match b.definition(bits)? {
            Expr::Binary(BinaryOp::Shl, bits, count) if b.as_const(count) == Some(16_u32.into()) => Some(bits),
            _ => None,
        },
        _ => None,
    }
}

/// The words that have been made of pairs of integers, for one store. Each has the low halves of the two.
#[derive(Default)]
struct Pairs(HashMap<[Value; 2], Value>);

impl Pairs {
    fn join(&mut self, b: &mut Builder, halves: [Value; 2], depth: u32) -> Value {
        let halves = halves.map(|half| before_casts(b, half));
        if let Some(&word) = self.0.get(&halves) {
            return word;
        }
        let word = match halves.map(|half| b.definition(half)) {
            [_, Some(Expr::Binary(BinaryOp::Shr, word, count))]
                if word == halves[0] && b.as_const(count) == Some(16_u32.into()) =>
            {
                word
            }
            [Some(Expr::Binary(op, x, y)), Some(Expr::Binary(other, z, w))]
                if op == other && keeps_halves_apart(op) && depth < MOST_DEPTH =>
            {
                let [left, right] = [[x, z], [y, w]].map(|operands| self.join(b, operands, depth + 1));
                b.binary(op, left, right)
            }
            _ => b.formula(halves, |halves| {
                let [low, high] = halves.map(|half| half.cast(Scalar::U32));
                (low & 0xffff) | (high << 16)
            }),
        };
        self.0.insert(halves, word);
        word
    }
}

/// An integer that has the same low half.
fn before_casts(b: &Builder, mut value: Value) -> Value {
    while let Some(Expr::Cast(from)) = b.definition(value)
        && [value, from].iter().all(|&it| matches!(b.ty(it), Scalar::U16 | Scalar::U32))
    {
        value = from;
    }
    value
}

/// The bitwise ones are how a half is negated, and loses its sign.
fn keeps_halves_apart(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::Packed(_) | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
}

#[cfg(test)]
mod tests {
    use ::half::{bf16, f16};

    use super::*;
    use crate::legalize::pure::{Function, random_bits};
    use crate::{Grid, Matrix};

    fn format(half: Half) -> Factors {
        if half == Half::F16 { Factors::F16 } else { Factors::Bf16 }
    }

    /// An operation on two `u32`s that hold halves, as the language lowers it.
    fn widened(b: &mut Builder, half: Half, op: BinaryOp, operands: [Value; 2]) -> Value {
        let [x, y] = operands.map(|word| format(half).widen(b, word));
        let float = b.binary(op, x, y);
        b.unary(if half == Half::F16 { UnaryOp::ToF16 } else { UnaryOp::ToBf16 }, float)
    }

    fn packed_operations(kernel: &Kernel) -> usize {
        let mut count = 0;
        kernel.walk(|inst| count += usize::from(matches!(inst.op, Op::Let(_, Expr::Binary(BinaryOp::Packed(_), ..)))));
        count
    }

    /// Stores eight results of `element`, each given a loaded half.
    fn stores(element: impl Fn(&mut Builder, Value) -> Value) -> Kernel {
        let mut b = Builder::new("stores", Grid::Groups([1; 3]));
        let place = Place { root: b.argument("halves", true), index: b.constant(0_u64) };
        let loaded: Vec<_> = (0..8).map(|_| b.value(Scalar::U16)).collect();
        b.push(Op::LoadWide(loaded.clone(), place));
        let result = |half| {
            let word = b.cast(Scalar::U32, half);
            let word = element(&mut b, word);
            b.cast(Scalar::U16, word)
        };
        let results = loaded.into_iter().map(result).collect();
        b.push(Op::StoreWide(place, results));
        let mut kernel = b.finish();
        pack_halves(&mut kernel);
        kernel.verify().unwrap();
        kernel
    }

    #[test]
    fn a_pair_of_products_less_a_term_has_the_bits_of_the_half_crate() {
        let by_f16: fn(u16, u16) -> f32 = |x, y| (f16::from_bits(x) * f16::from_bits(y) - f16::from_bits(x)).to_f32();
        let by_bf16 = |x, y| (bf16::from_bits(x) * bf16::from_bits(y) - bf16::from_bits(x)).to_f32();
        for (half, expected) in [(Half::F16, by_f16), (Half::Bf16, by_bf16)] {
            let function = Function::new(&[Scalar::U32; 4], |b, words| {
                let halves = [0, 2].map(|at| {
                    let product = widened(b, half, BinaryOp::Mul, [words[at], words[at + 1]]);
                    let rounded = widened(b, half, BinaryOp::Sub, [product, words[at]]);
                    let Some(Expr::Unary(_, difference)) = b.definition(rounded) else { unreachable!() };
                    difference
                });
                let word = b.value(Scalar::U32);
                let op = MatrixOp::Pack(format(half));
                b.push(Op::Matrix(Matrix { op, places: Vec::new(), args: halves.into(), results: vec![word] }.into()));
                word
            });
            let function = function.after(|kernel| assert!(pack(kernel)));
            for bits in random_bits().take(2000) {
                let halves = [0, 16, 32, 48].map(|shift| (bits >> shift) as u16);
                let word = function.call(&halves.map(|half| u32::from(half).into())).unwrap().bits();
                for (shift, operands) in [0, 16].into_iter().zip(halves.chunks(2)) {
                    let got = half.widen((word >> shift) as u16);
                    let expected = expected(operands[0], operands[1]);
                    assert!(got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan(), "{operands:x?}");
                }
            }
        }
    }

    #[test]
    fn neighbours_share_each_operation_even_past_a_negation() {
        for half in [Half::F16, Half::Bf16] {
            let kernel = stores(|b, x| {
                let square = widened(b, half, BinaryOp::Mul, [x, x]);
                let negated = b.binary_imm(BinaryOp::Xor, square, 0x8000);
                let constant = b.constant(0x3c00_u32);
                widened(b, half, BinaryOp::Add, [negated, constant])
            });
            assert_eq!(packed_operations(&kernel), 2 * 4, "{kernel}");
        }
    }

    #[test]
    fn a_quotient_stays_wide_and_so_does_a_product_with_what_is_no_half() {
        assert_eq!(packed_operations(&stores(|b, x| widened(b, Half::F16, BinaryOp::Div, [x, x]))), 0);
        let by_a_tenth = stores(|b, x| {
            let float = b.unary(UnaryOp::FromF16, x);
            let tenth = b.constant(0.1_f32);
            let product = b.mul(float, tenth);
            b.unary(UnaryOp::ToF16, product)
        });
        assert_eq!(packed_operations(&by_a_tenth), 0);
    }
}
