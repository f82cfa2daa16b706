//! What each pure expression computes. Constant folding and the interpreter both use this.

#![deny(clippy::wildcard_enum_match_arm)]

use crate::{BinaryOp, CompareOp, Const, Expr, MathOp, Scalar, UnaryOp, Value};

/// Evaluates `$body` in the float type of the constants that it names.
macro_rules! in_float {
    (|$first:ident $(, $rest:ident)*| $body:expr) => {
        if $first.ty() == Scalar::F32 {
            let ($first, $($rest),*) = (f32::from_bits($first.bits() as u32), $(f32::from_bits($rest.bits() as u32)),*);
            Const::from($body)
        } else {
            let ($first, $($rest),*) = ($first.as_float(), $($rest.as_float()),*);
            Const::from($body)
        }
    };
}

impl Expr {
    /// The result, of type `ty`, if this is pure, every operand is known, and the operation is defined for them.
    pub fn evaluate(&self, ty: Scalar, known: impl Fn(Value) -> Option<Const>) -> Option<Const> {
        match *self {
            Self::Const(constant) => Some(constant),
            Self::Unary(op, a) => Some(unary(op, known(a)?)),
            Self::Binary(op, a, b) if ty.is_float() => float_binary(op, known(a)?, known(b)?),
            Self::Binary(op, a, b) => int_binary(op, known(a)?, known(b)?),
            Self::Math(op, a) => Some(math(op, known(a)?)),
            Self::Fma(a, b, c) => {
                let a = known(a)?;
                let b = known(b)?;
                let c = known(c)?;
                Some(in_float!(|a, b, c| a.mul_add(b, c)))
            }
            Self::Compare(op, a, b) => Some(compare(op, known(a)?, known(b)?).into()),
            Self::Select(condition, a, b) => known(if known(condition)?.as_bool() { a } else { b }),
            Self::Cast(a) => {
                let a = known(a)?;
                Some(if a.ty().is_float() { Const::float(ty, a.as_float()) } else { Const::int(ty, a.as_int()) })
            }
            Self::Bitcast(a) | Self::Opaque(a) => Some(Const::from_bits(ty, known(a)?.bits())),
            Self::Param(_)
            | Self::Builtin(_)
            | Self::Get(_)
            | Self::Load(_)
            | Self::AtomicLoad(_)
            | Self::Atomic(..)
            | Self::CompareExchange(..)
            | Self::Shuffle(..)
            | Self::Ballot(_)
            | Self::Alloc(_) => None,
        }
    }
}

fn unary(op: UnaryOp, a: Const) -> Const {
    let ty = a.ty();
    let bits = a.bits();
    let spare = 64 - ty.bits();
    let same = |bits: u64| Const::from_bits(ty, bits);
    match op {
        UnaryOp::Neg if ty.is_float() => in_float!(|a| -a),
        UnaryOp::Neg => same(bits.wrapping_neg()),
        UnaryOp::Not => same(!bits),
        UnaryOp::Abs => in_float!(|a| a.abs()),
        UnaryOp::Sqrt => in_float!(|a| a.sqrt()),
        UnaryOp::Floor => in_float!(|a| a.floor()),
        UnaryOp::Ceil => in_float!(|a| a.ceil()),
        UnaryOp::Trunc => in_float!(|a| a.trunc()),
        UnaryOp::RoundEven => in_float!(|a| a.round_ties_even()),
        UnaryOp::CountOnes => same(bits.count_ones().into()),
        UnaryOp::LeadingZeros => same((bits.leading_zeros() - spare).into()),
        UnaryOp::TrailingZeros => same(bits.trailing_zeros().min(ty.bits()).into()),
        UnaryOp::ReverseBits => same(bits.reverse_bits() >> spare),
        UnaryOp::FromF16 => from_f16(bits as u32).into(),
        UnaryOp::ToBf16 => to_bf16(f32::from_bits(bits as u32)).into(),
        UnaryOp::ToF16 => to_f16(f32::from_bits(bits as u32)).into(),
    }
}

pub(crate) fn to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    if value.is_nan() { bits >> 16 | 0x40 } else { (bits + 0x7fff + (bits >> 16 & 1)) >> 16 }
}

/// What an `f32` is scaled by to have the exponent field of the `f16` of the same value, subnormal or not.
const F16_SCALE: f32 = 1.0 / (1_u128 << (127 - 15)) as f32;

pub(crate) fn from_f16(bits: u32) -> f32 {
    let sign = (bits & 0x8000) << 16;
    let magnitude = bits & 0x7fff;
    f32::from_bits(
        sign | match magnitude {
            0x7c00 => 0x7f80_0000,
            0x7c01.. => 0x7fc0_0000 | magnitude << 13,
            _ => (f32::from_bits(magnitude << 13) / F16_SCALE).to_bits(),
        },
    )
}

pub(crate) fn to_f16(x: f32) -> u32 {
    let magnitude = if x.is_nan() {
        0x7e00 | (x.to_bits() >> 13 & 0x3ff)
    } else if x.abs() >= 65520.0 {
        0x7c00
    } else {
        // The distance between neighbouring `f16`s is 2^-10 of a power of two, and never less than 2^-24.
        let step = f32::from_bits(x.abs().to_bits() & 0x7f80_0000).max(1.0 / 16384.0) / 1024.0;
        ((x.abs() / step).round_ties_even() * step * F16_SCALE).to_bits() >> 13
    };
    (x.to_bits() >> 16 & 0x8000) | magnitude
}

fn int_binary(op: BinaryOp, a: Const, b: Const) -> Option<Const> {
    let ty = a.ty();
    let x = a.as_int();
    let y = b.as_int();
    let count = b.bits() as u32 & (ty.bits() - 1);
    let result = match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::MulHigh => x.wrapping_mul(y) >> ty.bits(),
        BinaryOp::Div | BinaryOp::Rem if y == 0 || (y == -1 && a == Const::min(ty)) => return None,
        BinaryOp::Div => x / y,
        BinaryOp::Rem => x % y,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << count,
        BinaryOp::Shr => x >> count,
        BinaryOp::Min => x.min(y),
        BinaryOp::Max => x.max(y),
        BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => return None,
        BinaryOp::Packed(op) => return Some(op.evaluate(a, b)),
    };
    Some(Const::int(ty, result))
}

fn float_binary(op: BinaryOp, a: Const, b: Const) -> Option<Const> {
    Some(in_float!(|a, b| match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        BinaryOp::Rem => a % b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Pow => a.powf(b),
        BinaryOp::Atan2 => a.atan2(b),
        BinaryOp::Hypot => a.hypot(b),
        BinaryOp::MulHigh | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr =>
            return None,
        BinaryOp::Packed(_) => return None,
    }))
}

fn math(op: MathOp, a: Const) -> Const {
    in_float!(|a| match op {
        MathOp::Exp => a.exp(),
        MathOp::Exp2 => a.exp2(),
        MathOp::ExpM1 => a.exp_m1(),
        MathOp::Ln => a.ln(),
        MathOp::Ln1p => a.ln_1p(),
        MathOp::Log2 => a.log2(),
        MathOp::Log10 => a.log10(),
        MathOp::Cbrt => a.cbrt(),
        MathOp::Sin => a.sin(),
        MathOp::Cos => a.cos(),
        MathOp::Tan => a.tan(),
        MathOp::Asin => a.asin(),
        MathOp::Acos => a.acos(),
        MathOp::Atan => a.atan(),
        MathOp::Sinh => a.sinh(),
        MathOp::Cosh => a.cosh(),
        MathOp::Tanh => a.tanh(),
    })
}

fn compare(op: CompareOp, a: Const, b: Const) -> bool {
    let order =
        if a.ty().is_float() { a.as_float().partial_cmp(&b.as_float()) } else { a.as_int().partial_cmp(&b.as_int()) };
    order.map_or(op == CompareOp::Ne, |order| match op {
        CompareOp::Eq => order.is_eq(),
        CompareOp::Ne => order.is_ne(),
        CompareOp::Lt => order.is_lt(),
        CompareOp::Le => order.is_le(),
    })
}
