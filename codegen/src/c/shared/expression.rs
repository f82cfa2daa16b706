//! Expressions. The C type of each is exactly its IR type, but for `bool`, which may be an `int` that is 0 or 1.

use falx_ir::{BinaryOp, Builtin, CompareOp, Const, Expr, MathOp, Scalar, UnaryOp, Value};

use super::text::{Text, promoted, word};
use super::{Emitter, Syntax};

impl<D: Syntax> Emitter<'_, D> {
    pub fn value(&self, value: Value) -> Text {
        self.values[value.index()].clone().expect("the verifier has checked that a value is defined before its use")
    }

    pub fn literal(&self, constant: impl Into<Const>) -> Text {
        Text::literal::<D>(constant.into())
    }

    /// The text of `expr`, whose type is `ty`.
    pub(super) fn expression(&mut self, ty: Scalar, expr: Expr) -> Text {
        match expr {
            Expr::Const(constant) => self.literal(constant),
            Expr::Param(n) => Text::tight(format!("p{n}")),
            Expr::Builtin(builtin) => self.builtin(builtin),
            Expr::Get(var) => Text::tight(&self.names.vars[var.index()]),
            Expr::Unary(op, a) => self.unary(op, ty, &self.value(a)),
            Expr::Binary(op, a, b) if ty.is_float() => self.float_binary(op, ty, &self.value(a), &self.value(b)),
            Expr::Binary(op, a, b) => self.integer_binary(op, ty, &self.value(a), &self.value(b)),
            Expr::Math(op, a) => self.float_function(math_name(op), ty, &[&self.value(a)]),
            Expr::Fma(a, b, c) => self.float_function("fma", ty, &[&self.value(a), &self.value(b), &self.value(c)]),
            Expr::Compare(op, a, b) => self.value(a).infix(comparison(op), self.value(b)),
            Expr::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|value| self.value(value));
                Text::loose(format!("{condition} ? {a} : {b}")).convert(promoted(ty), ty)
            }
            Expr::Cast(a) if self.kernel.ty(a).is_float() && ty.is_int() => self.saturating_cast(a, ty),
            Expr::Cast(a) => self.value(a).convert(self.kernel.ty(a), ty),
            Expr::Bitcast(a) => self.value(a).bitcast::<D>(self.kernel.ty(a), ty),
            Expr::Opaque(a) => self.opaque(a, ty),
            Expr::Load(place) => self.place(place, ty),
            Expr::AtomicLoad(place) => D::atomic_load(self, place, ty),
            Expr::Atomic(op, place, a) => D::atomic(self, op, place, a),
            Expr::CompareExchange(place, expected, new) => self.compare_exchange(place, expected, new),
            Expr::Shuffle(a, lane) => {
                let [a, lane] = [a, lane].map(|value| self.value(value));
                D::shuffle(self, &a, &lane)
            }
            Expr::Ballot(a) => {
                let vote = self.value(a);
                D::ballot(self, &vote).convert(Scalar::U32, ty)
            }
            Expr::Alloc(_) => unreachable!("device form has no {expr:?}"),
        }
    }

    fn builtin(&self, builtin: Builtin) -> Text {
        use Builtin::{Group, GroupCount, GroupSize, Id, IdInGroup, Range};
        match builtin {
            Builtin::LocalId(axis) if self.kernel.group()[usize::from(axis)] == 1 => self.literal(0u32),
            Builtin::LocalId(axis) => D::local_id(axis),
            Builtin::GroupId(axis) => D::group_id(axis),
            Builtin::SubgroupSize => self.literal(self.dialect.subgroup_size()),
            Builtin::SubgroupLane | Builtin::SubgroupId => {
                let [lane, id] = self.dialect.subgroup_position().unwrap_or_else(|| self.position_in_order());
                if builtin == Builtin::SubgroupLane { lane } else { id }
            }
            Id(_) | Range(_) | IdInGroup(_) | GroupSize(_) | Group(_) | GroupCount(_) | Builtin::OrderedLanes => {
                unreachable!("device form has only the hardware's ids")
            }
        }
    }

    /// The item's lane and its subgroup's id, where items fill subgroups in the order of their ids.
    fn position_in_order(&self) -> [Text; 2] {
        let [x, y, z] = [0, 1, 2].map(D::local_id);
        let linear = match self.kernel.group() {
            [_, 1, 1] => x,
            [width, height, _] => Text::loose(format!("{x} + {width}u * ({y} + {height}u * {z})")),
        };
        ["%", "/"].map(|operator| linear.infix(operator, self.literal(self.dialect.subgroup_size())))
    }

    fn saturating_cast(&mut self, float: Value, to: Scalar) -> Text {
        let from = self.kernel.ty(float);
        let body = D::saturating_cast(from, to).unwrap_or_else(|| {
            // Both bounds are zero or a power of two, so the float holds them exactly.
            let low = self.literal(Const::int(from, Const::min(to).as_int()));
            let high = self.literal(Const::int(from, Const::max(to).as_int() + 1));
            let [min, max] = [Const::min(to), Const::max(to)].map(|bound| self.literal(bound));
            format!("return x != x ? 0 : x <= {low} ? {min} : x >= {high} ? {max} : ({to})x;")
        });
        let function = self.prelude.function(to.name(), &format!("{from}_as_{to}"), &format!("{from} x"), &body);
        Text::call(function, &[&self.value(float)])
    }

    fn opaque(&mut self, value: Value, ty: Scalar) -> Text {
        let word = word(ty);
        let name = format!("opaque_{word}");
        let function = self.prelude.function(word.name(), &name, &format!("{word} n"), &D::opaque(word));
        Text::call(function, &[&self.value(value).convert(ty, word)]).convert(word, ty)
    }

    fn unary(&mut self, op: UnaryOp, ty: Scalar, a: &Text) -> Text {
        match op {
            UnaryOp::Neg if ty.is_float() => Text::loose(format!("-{a}")),
            UnaryOp::Neg => self.integer_binary(BinaryOp::Sub, ty, &self.literal(Const::int(ty, 0)), a),
            UnaryOp::Not if ty == Scalar::Bool => Text::tight(format!("!{a}")),
            UnaryOp::Not => Text::tight(format!("~{a}")).convert(promoted(ty), ty),
            UnaryOp::Abs => self.float_function("fabs", ty, &[a]),
            UnaryOp::Sqrt => self.float_function("sqrt", ty, &[a]),
            UnaryOp::Floor => self.float_function("floor", ty, &[a]),
            UnaryOp::Ceil => self.float_function("ceil", ty, &[a]),
            UnaryOp::Trunc => self.float_function("trunc", ty, &[a]),
            UnaryOp::RoundEven => self.float_function("rint", ty, &[a]),
            UnaryOp::CountOnes => D::count_ones(word(ty), &zero_extended(a, ty)).convert(word(ty), ty),
            UnaryOp::LeadingZeros => without_padding(D::leading_zeros(word(ty), &zero_extended(a, ty)), "-", ty),
            UnaryOp::TrailingZeros => {
                let below = self.integer_binary(BinaryOp::Sub, ty, a, &self.literal(Const::int(ty, 1)));
                let zeros = Text::loose(format!("~{a} & {below}")).convert(promoted(ty), ty);
                self.unary(UnaryOp::CountOnes, ty, &zeros)
            }
            UnaryOp::ReverseBits => {
                without_padding(D::reverse_bits(&mut self.prelude, word(ty), &a.convert(ty, word(ty))), ">>", ty)
            }
            UnaryOp::FromF16 => D::from_f16(&mut self.prelude, &a.convert(Scalar::U32, Scalar::U16)),
            UnaryOp::ToBf16 => D::to_bf16(&mut self.prelude, a),
            UnaryOp::ToF16 => D::to_f16(&mut self.prelude, a),
        }
    }

    fn integer_binary(&mut self, op: BinaryOp, ty: Scalar, a: &Text, b: &Text) -> Text {
        let word = word(ty);
        let promoted = promoted(ty);
        let plain = |operator| a.infix(operator, b).convert(promoted, ty);
        let wrapping = |operator, b| a.convert(ty, word).infix(operator, b).convert(word, ty);
        let extreme =
            |name| Text::call(name, &[&a.convert(ty, promoted), &b.convert(ty, promoted)]).convert(promoted, ty);
        let count = || b.infix("&", ty.bits() - 1);
        match op {
            BinaryOp::Add => wrapping("+", b.convert(ty, word)),
            BinaryOp::Sub => wrapping("-", b.convert(ty, word)),
            BinaryOp::Mul => wrapping("*", b.convert(ty, word)),
            BinaryOp::MulHigh if ty.size() < 4 => {
                a.convert(ty, word).infix("*", b).infix(">>", ty.bits()).convert(word, ty)
            }
            BinaryOp::MulHigh => D::mul_high(word, a, b),
            BinaryOp::Div => plain("/"),
            BinaryOp::Rem => plain("%"),
            BinaryOp::And => plain("&"),
            BinaryOp::Or => plain("|"),
            BinaryOp::Xor => plain("^"),
            BinaryOp::Shl => wrapping("<<", count()),
            BinaryOp::Shr => a.infix(">>", count()).convert(promoted, ty),
            BinaryOp::Min => extreme("min"),
            BinaryOp::Max => extreme("max"),
            BinaryOp::Packed(op) => D::packed(&mut self.prelude, op, a, b),
            BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => unreachable!("{op:?} is only for floats"),
        }
    }

    fn float_binary(&self, op: BinaryOp, ty: Scalar, a: &Text, b: &Text) -> Text {
        let function = |name| self.float_function(name, ty, &[a, b]);
        let fusable = |operator| self.dialect.unfused(op, ty, a, b).unwrap_or_else(|| a.infix(operator, b));
        match op {
            BinaryOp::Add => fusable("+"),
            BinaryOp::Sub => fusable("-"),
            BinaryOp::Mul => fusable("*"),
            BinaryOp::Div => a.infix("/", b),
            BinaryOp::Rem => function("fmod"),
            BinaryOp::Min => function("fmin"),
            BinaryOp::Max => function("fmax"),
            BinaryOp::Pow => function("pow"),
            BinaryOp::Atan2 => function("atan2"),
            BinaryOp::Hypot => function("hypot"),
            BinaryOp::MulHigh
            | BinaryOp::And
            | BinaryOp::Or
            | BinaryOp::Xor
            | BinaryOp::Shl
            | BinaryOp::Shr
            | BinaryOp::Packed(_) => {
                unreachable!("{op:?} is only for integers")
            }
        }
    }

    fn float_function(&self, name: &str, ty: Scalar, arguments: &[&Text]) -> Text {
        Text::call(format!("{name}{}", if ty == Scalar::F32 { D::SINGLE } else { "" }), arguments)
    }
}

fn zero_extended(value: &Text, ty: Scalar) -> Text {
    value.convert(ty, ty.unsigned()).convert(ty.unsigned(), word(ty))
}

/// Takes a result for a whole word back to `ty`, with `operator` undoing the bits that the word added.
fn without_padding(result: Text, operator: &str, ty: Scalar) -> Text {
    let padding = word(ty).bits() - ty.bits();
    if padding == 0 { result } else { result.infix(operator, padding) }.convert(word(ty), ty)
}

fn comparison(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Lt => "<",
        CompareOp::Le => "<=",
    }
}

fn math_name(op: MathOp) -> &'static str {
    match op {
        MathOp::Exp => "exp",
        MathOp::Exp2 => "exp2",
        MathOp::ExpM1 => "expm1",
        MathOp::Ln => "log",
        MathOp::Ln1p => "log1p",
        MathOp::Log2 => "log2",
        MathOp::Log10 => "log10",
        MathOp::Cbrt => "cbrt",
        MathOp::Sin => "sin",
        MathOp::Cos => "cos",
        MathOp::Tan => "tan",
        MathOp::Asin => "asin",
        MathOp::Acos => "acos",
        MathOp::Atan => "atan",
        MathOp::Sinh => "sinh",
        MathOp::Cosh => "cosh",
        MathOp::Tanh => "tanh",
    }
}
