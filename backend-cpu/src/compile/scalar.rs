//! Arithmetic, comparisons and casts, with Rust's results.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, Type, Value, types};
use cranelift_frontend::FunctionBuilder;
use falx_ir::{BinaryOp, CompareOp, Const, Scalar, UnaryOp};

use super::math;

/// A `bool` is a byte that holds 0 or 1.
pub(super) fn type_of(ty: Scalar) -> Type {
    match ty {
        Scalar::Bool | Scalar::I8 | Scalar::U8 => types::I8,
        Scalar::I16 | Scalar::U16 => types::I16,
        Scalar::I32 | Scalar::U32 => types::I32,
        Scalar::I64 | Scalar::U64 => types::I64,
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
    }
}

pub(super) fn constant(b: &mut FunctionBuilder<'_>, constant: Const) -> Value {
    // Cranelift makes a float constant anew in each block, at two instructions a time, but hoists a cast out of loops.
    let ty = type_of(constant.ty());
    let bits = b.ins().iconst(ty.as_int(), constant.bits() as i64);
    bitcast(b, ty, bits)
}

#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn unary(b: &mut FunctionBuilder<'_>, op: UnaryOp, ty: Scalar, x: Value) -> Value {
    match op {
        UnaryOp::Neg if ty.is_float() => b.ins().fneg(x),
        UnaryOp::Neg => b.ins().ineg(x),
        UnaryOp::Not if ty == Scalar::Bool => b.ins().icmp_imm_u(IntCC::Equal, x, 0),
        UnaryOp::Not => b.ins().bnot(x),
        UnaryOp::Abs => b.ins().fabs(x),
        UnaryOp::Sqrt => b.ins().sqrt(x),
        UnaryOp::Floor => b.ins().floor(x),
        UnaryOp::Ceil => b.ins().ceil(x),
        UnaryOp::Trunc => b.ins().trunc(x),
        UnaryOp::RoundEven => b.ins().nearest(x),
        UnaryOp::CountOnes => b.ins().popcnt(x),
        UnaryOp::LeadingZeros => b.ins().clz(x),
        UnaryOp::TrailingZeros => b.ins().ctz(x),
        UnaryOp::ReverseBits => b.ins().bitrev(x),
        UnaryOp::FromF16 | UnaryOp::ToF16 | UnaryOp::ToBf16 => unreachable!("{op:?} has been expanded"),
    }
}

pub(super) fn binary(b: &mut FunctionBuilder<'_>, op: BinaryOp, ty: Scalar, x: Value, y: Value) -> Value {
    if ty.is_float() {
        return float_binary(b, op, ty, x, y);
    }
    match (op, ty.is_signed()) {
        (BinaryOp::Add, _) => b.ins().iadd(x, y),
        (BinaryOp::Sub, _) => b.ins().isub(x, y),
        (BinaryOp::Mul, _) => b.ins().imul(x, y),
        (BinaryOp::MulHigh, _) => b.ins().umulhi(x, y),
        (BinaryOp::Div, true) => b.ins().sdiv(x, y),
        (BinaryOp::Div, false) => b.ins().udiv(x, y),
        (BinaryOp::Rem, true) => b.ins().srem(x, y),
        (BinaryOp::Rem, false) => b.ins().urem(x, y),
        (BinaryOp::And, _) => b.ins().band(x, y),
        (BinaryOp::Or, _) => b.ins().bor(x, y),
        (BinaryOp::Xor, _) => b.ins().bxor(x, y),
        (BinaryOp::Shl, _) => b.ins().ishl(x, y),
        (BinaryOp::Shr, true) => b.ins().sshr(x, y),
        (BinaryOp::Shr, false) => b.ins().ushr(x, y),
        (BinaryOp::Min, true) => b.ins().smin(x, y),
        (BinaryOp::Min, false) => b.ins().umin(x, y),
        (BinaryOp::Max, true) => b.ins().smax(x, y),
        (BinaryOp::Max, false) => b.ins().umax(x, y),
        (BinaryOp::Packed(_), _) => unreachable!("{op:?} is not offered"),
        (BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot, _) => unreachable!("{op:?} takes floats"),
    }
}

fn float_binary(b: &mut FunctionBuilder<'_>, op: BinaryOp, ty: Scalar, x: Value, y: Value) -> Value {
    match op {
        BinaryOp::Add => b.ins().fadd(x, y),
        BinaryOp::Sub => b.ins().fsub(x, y),
        BinaryOp::Mul => b.ins().fmul(x, y),
        BinaryOp::Div => b.ins().fdiv(x, y),
        // Cranelift's own `fmin` and `fmax` prefer a NaN, where Rust prefers the number.
        BinaryOp::Min | BinaryOp::Max => {
            let (low, high) = if op == BinaryOp::Min { (x, y) } else { (y, x) };
            let x_wins = b.ins().fcmp(FloatCC::LessThan, low, high);
            let winner = b.ins().select(x_wins, x, y);
            let y_is_nan = b.ins().fcmp(FloatCC::Unordered, y, y);
            b.ins().select(y_is_nan, x, winner)
        }
        _ => math::binary(b, op, ty, x, y),
    }
}

/// Compares two values of type `ty`.
pub(super) fn compare(b: &mut FunctionBuilder<'_>, op: CompareOp, ty: Scalar, x: Value, y: Value) -> Value {
    let (float, signed, unsigned) = match op {
        CompareOp::Eq => (FloatCC::Equal, IntCC::Equal, IntCC::Equal),
        CompareOp::Ne => (FloatCC::NotEqual, IntCC::NotEqual, IntCC::NotEqual),
        CompareOp::Lt => (FloatCC::LessThan, IntCC::SignedLessThan, IntCC::UnsignedLessThan),
        CompareOp::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual, IntCC::UnsignedLessThanOrEqual),
    };
    if ty.is_float() {
        b.ins().fcmp(float, x, y)
    } else {
        b.ins().icmp(if ty.is_signed() { signed } else { unsigned }, x, y)
    }
}

pub(super) fn cast(b: &mut FunctionBuilder<'_>, from: Scalar, to: Scalar, x: Value) -> Value {
    let target = type_of(to);
    match (from.is_float(), to.is_float()) {
        _ if type_of(from) == target => x,
        (true, true) if to == Scalar::F64 => b.ins().fpromote(target, x),
        (true, true) => b.ins().fdemote(target, x),
        (false, false) if to.size() < from.size() => b.ins().ireduce(target, x),
        (false, false) if from.is_signed() => b.ins().sextend(target, x),
        (false, false) => b.ins().uextend(target, x),
        (false, true) if from == Scalar::U64 => b.ins().fcvt_from_uint(target, x),
        (false, true) => {
            let wide = cast(b, from, Scalar::I64, x);
            b.ins().fcvt_from_sint(target, wide)
        }
        // Processors saturate only to 32 and 64 bits.
        (true, false) if to.size() < 4 => {
            let wide = b.ins().fcvt_to_sint_sat(types::I32, x);
            let [low, high] =
                [Const::min(to), Const::max(to)].map(|end| constant(b, Const::int(Scalar::I32, end.as_int())));
            let wide = b.ins().smax(wide, low);
            let wide = b.ins().smin(wide, high);
            b.ins().ireduce(target, wide)
        }
        (true, false) if to.is_signed() => b.ins().fcvt_to_sint_sat(target, x),
        (true, false) => b.ins().fcvt_to_uint_sat(target, x),
    }
}

pub(super) fn bitcast(b: &mut FunctionBuilder<'_>, to: Type, x: Value) -> Value {
    if b.func.dfg.value_type(x) == to { x } else { b.ins().bitcast(to, MemFlagsData::new(), x) }
}
