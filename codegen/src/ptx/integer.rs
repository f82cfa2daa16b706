//! Arithmetic on integers and `bool`s.

use falx_ir::Scalar::{F32, U32};
use falx_ir::{BinaryOp, Const, Scalar, UnaryOp, Value};

use super::Emitter;
use super::operand::{Class, Operand, held};

impl Emitter<'_> {
    /// Bits are counted and reversed only in a `u32`.
    pub(super) fn unary(&mut self, op: UnaryOp, ty: Scalar, a: Operand) -> Operand {
        match op {
            UnaryOp::Neg if ty.is_float() => self.on_floats("neg", ty, &[a]),
            UnaryOp::Neg => self.wrapping("neg", ty, &[a]),
            UnaryOp::Not => {
                let inverted = self.on_bits("not", ty, &[a]);
                self.wrap(ty, inverted)
            }
            UnaryOp::Abs => self.on_floats("abs", ty, &[a]),
            UnaryOp::Sqrt => self.sqrt(ty, a),
            UnaryOp::Floor => self.round("rmi", ty, a),
            UnaryOp::Ceil => self.round("rpi", ty, a),
            UnaryOp::Trunc => self.round("rzi", ty, a),
            UnaryOp::RoundEven => self.round("rni", ty, a),
            UnaryOp::CountOnes => self.on_bits("popc", ty, &[a]),
            UnaryOp::LeadingZeros => self.on_bits("clz", ty, &[a]),
            UnaryOp::TrailingZeros => {
                let reversed = self.on_bits("brev", ty, &[a]);
                self.on_bits("clz", ty, &[reversed])
            }
            UnaryOp::ReverseBits => self.on_bits("brev", ty, &[a]),
            UnaryOp::FromF16 => {
                let half = self.registers.fresh(Class::Half);
                self.line(format_args!("cvt.u16.u32 {half}, {a}"));
                self.compute(F32, "cvt.f32.f16", &[half])
            }
            UnaryOp::ToBf16 => self.compute(U32, "cvt.rn.bf16x2.f32", &[Operand::literal(0_f32), a]),
            UnaryOp::ToF16 => {
                let half = self.registers.fresh(Class::Half);
                self.line(format_args!("cvt.rn.f16.f32 {half}, {a}"));
                self.compute(U32, "cvt.u32.u16", &[half])
            }
        }
    }

    pub(super) fn integer_binary(&mut self, op: BinaryOp, ty: Scalar, left: Value, right: Value) -> Operand {
        let operands @ [a, b] = [left, right].map(|value| self.value(value));
        match op {
            BinaryOp::Add => self.wrapping("add", ty, &operands),
            BinaryOp::Sub => self.wrapping("sub", ty, &operands),
            BinaryOp::Mul => self.wrapping("mul.lo", ty, &operands),
            BinaryOp::MulHigh if ty.size() < 4 => {
                let product = self.on_numbers("mul.lo", ty, &operands);
                self.on_numbers("shr", ty, &[product, Operand::literal(ty.bits())])
            }
            BinaryOp::MulHigh => self.on_numbers("mul.hi", ty, &operands),
            BinaryOp::Div => self.on_numbers("div", ty, &operands),
            BinaryOp::Rem => self.on_numbers("rem", ty, &operands),
            BinaryOp::And => self.on_bits("and", ty, &operands),
            BinaryOp::Or => self.on_bits("or", ty, &operands),
            BinaryOp::Xor => self.on_bits("xor", ty, &operands),
            BinaryOp::Shl => {
                let count = self.low_word(b);
                let shifted = self.on_bits("shl", ty, &[a, count]);
                self.wrap(ty, shifted)
            }
            BinaryOp::Shr => {
                let count = self.low_word(b);
                self.on_numbers("shr", ty, &[a, count])
            }
            BinaryOp::Min => self.on_numbers("min", ty, &operands),
            BinaryOp::Max => self.on_numbers("max", ty, &operands),
            BinaryOp::Packed(op) => {
                // These instructions take no literals.
                let registers = [self.registers.fresh(Class::of(ty)), self.copy(ty, a), self.copy(ty, b)];
                self.assemble(&crate::packed::assembly(op).1, &registers);
                registers[0]
            }
            BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => unreachable!("{op:?} is only for floats"),
        }
    }

    pub(super) fn integer_cast(&mut self, a: Operand, from: Scalar, to: Scalar) -> Operand {
        if let Some(constant) = a.as_const() {
            return Operand::int(to, constant.as_int());
        }
        let keeps_every_value = [Const::min(from), Const::max(from)]
            .into_iter()
            .all(|end| Const::int(to, end.as_int()).as_int() == end.as_int());
        match (from.size() == 8, to.size() == 8) {
            (true, true) => a,
            (false, true) => self.compute(to, if from.is_signed() { "cvt.s64.s32" } else { "cvt.u64.u32" }, &[a]),
            (false, false) if keeps_every_value => a,
            (_, false) => {
                let word = self.low_word(a);
                self.wrap(to, word)
            }
        }
    }

    /// The low 32 bits of an integer.
    pub(super) fn low_word(&mut self, a: Operand) -> Operand {
        match a {
            Operand::Literal(constant) => Operand::int(U32, constant.as_int()),
            Operand::Register(Class::Long, _) => self.compute(U32, "cvt.u32.u64", &[a]),
            Operand::Register(..) => a,
        }
    }

    /// The narrow integer that starts at bit `position` of a word.
    pub(super) fn field(&mut self, ty: Scalar, word: Operand, position: u32) -> Operand {
        self.on_numbers("bfe", ty, &[word, Operand::literal(position), Operand::literal(ty.bits())])
    }

    /// Brings a result back into the range of `ty`, if that is narrower than its register.
    pub(super) fn wrap(&mut self, ty: Scalar, a: Operand) -> Operand {
        match ty.is_int() && ty.size() < 4 {
            true if ty.is_signed() => self.field(ty, a, 0),
            true => self.on_bits("and", ty, &[a, Operand::Literal(Const::max(ty))]),
            false => a,
        }
    }

    /// An instruction that may overflow, and is the same for signed and unsigned integers.
    fn wrapping(&mut self, name: &str, ty: Scalar, operands: &[Operand]) -> Operand {
        let result = self.on_numbers(name, ty.signed(), operands);
        self.wrap(ty, result)
    }

    pub(super) fn on_numbers(&mut self, name: &str, ty: Scalar, operands: &[Operand]) -> Operand {
        self.compute(ty, format_args!("{name}.{}", held(ty)), operands)
    }

    fn on_bits(&mut self, name: &str, ty: Scalar, operands: &[Operand]) -> Operand {
        self.compute(ty, format_args!("{name}.{}", Class::of(ty).untyped()), operands)
    }
}
