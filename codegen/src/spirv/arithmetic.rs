//! The arithmetic that core SPIR-V has instructions for.

use falx_ir::{BinaryOp, CompareOp, Const, Scalar, UnaryOp, Value};
use rspirv::spirv::{Decoration, Op, Word};

use super::function::{Flavour, Function};

/// Whichever instruction belongs to the type.
pub(super) fn by_type(ty: Scalar, unsigned: Op, signed: Op, float: Op) -> Op {
    if ty.is_float() {
        float
    } else if ty.is_signed() {
        signed
    } else {
        unsigned
    }
}

impl<F: Flavour> Function<'_, F> {
    pub(super) fn unary(&mut self, op: UnaryOp, ty: Scalar, a: Value) -> Word {
        let op = match op {
            UnaryOp::Neg => by_type(ty, Op::SNegate, Op::SNegate, Op::FNegate),
            // Intel's GPU compiler ends the process when it meets `OpLogicalNot`.
            UnaryOp::Not if ty == Scalar::Bool => {
                let no = self.w.constant(false);
                return self.w.op(Op::LogicalEqual, ty, &[self.id(a), no]);
            }
            UnaryOp::Not => Op::Not,
            UnaryOp::CountOnes => Op::BitCount,
            UnaryOp::ReverseBits => Op::BitReverse,
            UnaryOp::Abs
            | UnaryOp::Sqrt
            | UnaryOp::Floor
            | UnaryOp::Ceil
            | UnaryOp::Trunc
            | UnaryOp::RoundEven
            | UnaryOp::LeadingZeros
            | UnaryOp::TrailingZeros
            | UnaryOp::FromF16
            | UnaryOp::ToF16
            | UnaryOp::ToBf16 => unreachable!("{op:?} was neither legalized nor translated by the flavour"),
        };
        self.w.op(op, ty, &[self.id(a)])
    }

    pub(super) fn binary(&mut self, op: BinaryOp, result: Value, a: Value, b: Value) -> Word {
        let ty = self.kernel.ty(result);
        let logical = ty == Scalar::Bool;
        let op = match op {
            BinaryOp::Add => by_type(ty, Op::IAdd, Op::IAdd, Op::FAdd),
            BinaryOp::Sub => by_type(ty, Op::ISub, Op::ISub, Op::FSub),
            BinaryOp::Mul => by_type(ty, Op::IMul, Op::IMul, Op::FMul),
            BinaryOp::Div => by_type(ty, Op::UDiv, Op::SDiv, Op::FDiv),
            BinaryOp::Rem => by_type(ty, Op::UMod, Op::SRem, Op::FRem),
            BinaryOp::And if logical => Op::LogicalAnd,
            BinaryOp::Or if logical => Op::LogicalOr,
            BinaryOp::Xor if logical => Op::LogicalNotEqual,
            BinaryOp::And => Op::BitwiseAnd,
            BinaryOp::Or => Op::BitwiseOr,
            BinaryOp::Xor => Op::BitwiseXor,
            BinaryOp::Shl => Op::ShiftLeftLogical,
            BinaryOp::Shr if ty.is_signed() => Op::ShiftRightArithmetic,
            BinaryOp::Shr => Op::ShiftRightLogical,
            BinaryOp::Min | BinaryOp::Max => {
                let less = self.compare(CompareOp::Lt, a, b);
                let [a, b] = [a, b].map(|value| self.id(value));
                return self.w.op(Op::Select, ty, &if op == BinaryOp::Min { [less, a, b] } else { [less, b, a] });
            }
            BinaryOp::MulHigh | BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot | BinaryOp::Packed(_) => {
                unreachable!("{op:?} was neither legalized nor translated by the flavour")
            }
        };
        let id = self.w.op(op, ty, &[self.id(a), self.id(b)]);
        if ty.is_float() && self.flavour.is_exact(result) {
            self.w.decorate(id, Decoration::NoContraction, &[]);
        }
        id
    }

    pub(super) fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Word {
        let ty = self.kernel.ty(a);
        let op = match op {
            CompareOp::Eq if ty == Scalar::Bool => Op::LogicalEqual,
            CompareOp::Ne if ty == Scalar::Bool => Op::LogicalNotEqual,
            CompareOp::Eq => by_type(ty, Op::IEqual, Op::IEqual, Op::FOrdEqual),
            CompareOp::Ne => by_type(ty, Op::INotEqual, Op::INotEqual, Op::FUnordNotEqual),
            CompareOp::Lt => by_type(ty, Op::ULessThan, Op::SLessThan, Op::FOrdLessThan),
            CompareOp::Le => by_type(ty, Op::ULessThanEqual, Op::SLessThanEqual, Op::FOrdLessThanEqual),
        };
        self.w.op(op, Scalar::Bool, &[self.id(a), self.id(b)])
    }

    pub(super) fn cast(&mut self, to: Scalar, a: Value) -> Word {
        let from = self.kernel.ty(a);
        let a = self.id(a);
        let op = match (from.is_float(), to.is_float()) {
            _ if from == Scalar::Bool => {
                let [one, zero] = [1, 0].map(|value| self.w.constant(Const::int(to, value)));
                return self.w.op(Op::Select, to, &[a, one, zero]);
            }
            (_, true) => by_type(from, Op::ConvertUToF, Op::ConvertSToF, Op::FConvert),
            (true, false) if to.is_signed() => Op::ConvertFToS,
            (true, false) => Op::ConvertFToU,
            _ if from.bits() == to.bits() => return a,
            _ if from.is_signed() => Op::SConvert,
            _ => Op::UConvert,
        };
        self.w.op(op, to, &[a])
    }
}
