//! Expressions that touch no memory.
//!
//! WGSL lets a driver fuse and reorder float arithmetic, and assume that no value is NaN or infinite. It cannot do so
//! with what it cannot see, so such values are *hidden*: their bits pass through an exclusive or with `params.zero`.

use falx_ir::{BinaryOp, Builtin, CompareOp, Const, Expr, FloatMode, Kernel, MathOp, Scalar, UnaryOp, Value, Var};

use crate::pairs::PairStep;

/// Writes the expressions of one kernel.
pub(super) struct Expressions<'a> {
    kernel: &'a Kernel,
    definitions: Vec<Option<Expr>>,
    /// Whether the group is declared as one row, as it must be where subgroup ids are used.
    pub flat: bool,
    /// Whether the device has 64-bit integers. If not, a `u64` is a `vec2u`.
    pub long_integers: bool,
}

/// An identifier that is unique by its letter and number, and ends in what is usable of the user's name.
pub(super) fn name(letter: char, number: u32, given: &str) -> String {
    let given: String = given.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').collect();
    format!("{letter}{number}_{given}")
}

impl<'a> Expressions<'a> {
    pub fn new(kernel: &'a Kernel, long_integers: bool) -> Self {
        Self {
            kernel,
            definitions: kernel.definitions(),
            flat: crate::survey::uses_subgroup_ids(kernel),
            long_integers,
        }
    }

    pub fn variable(&self, var: Var) -> String {
        name('x', var.0, &self.kernel[var].name)
    }

    pub fn write(&self, ty: Scalar, expr: Expr) -> String {
        if !self.long_integers
            && let Some(step) = PairStep::of(self.kernel, ty, expr)
        {
            return pair(step);
        }
        match expr {
            Expr::Const(constant) => literal(constant),
            Expr::Param(n) => format!("params.p{n}"),
            Expr::Builtin(builtin) => self.builtin(builtin),
            Expr::Get(var) => self.variable(var),
            Expr::Unary(op, Value(a)) => unary(op, ty, a),
            Expr::Binary(op, a, b) => self.binary(op, ty, a, b),
            Expr::Math(op, Value(a)) => format!("{}(v{a})", function(op)),
            Expr::Fma(Value(a), Value(b), Value(c)) => self.rounded(ty, format!("fma(v{a}, v{b}, v{c})")),
            Expr::Compare(op, a, b) => self.compare(op, a, b),
            Expr::Select(Value(condition), Value(a), Value(b)) => format!("select(v{b}, v{a}, v{condition})"),
            Expr::Cast(a) => self.cast(self.kernel.ty(a), ty, a.0),
            Expr::Bitcast(Value(a)) => format!("bitcast<{ty}>(v{a})"),
            Expr::Opaque(Value(a)) => hidden(ty, &format!("v{a}")),
            Expr::Shuffle(Value(a), Value(lane)) => format!("subgroupShuffle(v{a}, v{lane})"),
            Expr::Load(_)
            | Expr::AtomicLoad(_)
            | Expr::Atomic(..)
            | Expr::CompareExchange(..)
            | Expr::Ballot(_)
            | Expr::Alloc(_) => unreachable!("{expr:?} is a statement in WGSL, or not in device form"),
        }
    }

    fn builtin(&self, builtin: Builtin) -> String {
        let axis = |axis: u8| ["x", "y", "z"][usize::from(axis)];
        match builtin {
            Builtin::LocalId(n) if self.flat => {
                let group = self.kernel.group();
                let faster = &group[..n.into()];
                let size = group[usize::from(n)];
                format!("local_id.x / {}u % {size}u", faster.iter().product::<u32>())
            }
            Builtin::LocalId(n) => format!("local_id.{}", axis(n)),
            Builtin::GroupId(n) => format!("group_id.{}", axis(n)),
            Builtin::SubgroupSize => "subgroup_size".into(),
            Builtin::SubgroupLane => "lane".into(),
            Builtin::SubgroupId => "subgroup_id".into(),
            Builtin::Id(_)
            | Builtin::Range(_)
            | Builtin::IdInGroup(_)
            | Builtin::GroupSize(_)
            | Builtin::Group(_)
            | Builtin::GroupCount(_)
            | Builtin::OrderedLanes => unreachable!("{builtin:?} is not in device form"),
        }
    }

    fn binary(&self, op: BinaryOp, ty: Scalar, a: Value, b: Value) -> String {
        let left = format!("v{}", a.0);
        let right = self.second(a, b);
        let by_zero = matches!(self.definitions[b.index()], Some(Expr::Const(zero)) if ty.is_int() && zero.bits() == 0);
        let sign = match op {
            // It is never reached, but WGSL would refuse it.
            BinaryOp::Div | BinaryOp::Rem if by_zero => return left,
            BinaryOp::Min => return format!("min({left}, {right})"),
            BinaryOp::Max => return format!("max({left}, {right})"),
            BinaryOp::Shl => return format!("{left} << u32({right})"),
            BinaryOp::Shr => return format!("{left} >> u32({right})"),
            BinaryOp::Add => "+",
            BinaryOp::Sub => "-",
            BinaryOp::Mul => "*",
            BinaryOp::Div => "/",
            BinaryOp::Rem => "%",
            BinaryOp::And => "&",
            BinaryOp::Or => "|",
            BinaryOp::Xor if ty == Scalar::Bool => "!=",
            BinaryOp::Xor => "^",
            BinaryOp::Packed(_) => unreachable!("{op:?} is not offered"),
            BinaryOp::MulHigh | BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::Hypot => unreachable!("{op:?} is expanded"),
        };
        self.rounded(ty, format!("{left} {sign} {right}"))
    }

    fn compare(&self, op: CompareOp, a: Value, b: Value) -> String {
        // A driver must not see that `x == x` has one float twice, nor make a `min`, which drops NaN, of `x < y`.
        let left = a.0;
        let right = self.rounded(self.kernel.ty(b), format!("v{}", b.0));
        match op {
            // naga's `!=` is false for NaN.
            CompareOp::Ne if self.kernel.ty(a).is_float() => format!("!(v{left} == {right})"),
            CompareOp::Ne => format!("v{left} != {right}"),
            CompareOp::Eq => format!("v{left} == {right}"),
            // Without the brackets, `<` could start a template.
            CompareOp::Lt => format!("(v{left} < {right})"),
            CompareOp::Le => format!("v{left} <= {right}"),
        }
    }

    /// The second of two operands. A driver must not see that `x - x` has one float twice.
    fn second(&self, a: Value, b: Value) -> String {
        let ty = self.kernel.ty(b);
        let text = format!("v{}", b.0);
        if a == b { self.rounded(ty, text) } else { text }
    }

    fn cast(&self, from: Scalar, to: Scalar, a: u32) -> String {
        if from.is_int() && to.is_int() && from.is_signed() != to.is_signed() && from.size() != to.size() {
            // Resize first, so that the extension goes by the operand's sign.
            let resized = if from.is_signed() { to.signed() } else { to.unsigned() };
            return format!("bitcast<{to}>({resized}(v{a}))");
        }
        // A driver would drop a rounding to `f32` and back.
        if to.size() < from.size() { self.rounded(to, format!("{to}(v{a})")) } else { format!("{to}(v{a})") }
    }

    /// Keeps a float result from being merged into the operations that use it.
    fn rounded(&self, ty: Scalar, text: String) -> String {
        if ty.is_float() && self.kernel.floats == FloatMode::Exact { hidden(ty, &text) } else { text }
    }
}

fn hidden(ty: Scalar, text: &str) -> String {
    let bits = ty.unsigned();
    let zero = if ty.size() == 8 { "u64(params.zero)" } else { "params.zero" };
    if ty == bits { format!("{text} ^ {zero}") } else { format!("bitcast<{ty}>(bitcast<{bits}>({text}) ^ {zero})") }
}

fn literal(constant: Const) -> String {
    let ty = constant.ty();
    let long = if ty.size() == 8 { "l" } else { "" };
    let bits = format!("{:#x}{long}u", constant.bits());
    let float = constant.as_float();
    let is_normal = if ty == Scalar::F32 { (float as f32).is_normal() } else { float.is_normal() };
    match ty {
        Scalar::Bool => constant.to_string(),
        Scalar::F32 | Scalar::F64 if is_normal => format!("{constant}{long}f"),
        // NaN and the infinities have no literal, and a visible zero invites `x * 0.0 == 0.0`.
        Scalar::F32 => format!("bitcast<f32>({bits} ^ params.zero)"),
        Scalar::F64 => format!("bitcast<f64>({bits} ^ u64(params.zero))"),
        Scalar::U32 | Scalar::U64 => format!("{constant}{long}u"),
        Scalar::I32 | Scalar::I64 if constant == Const::min(ty) => format!("bitcast<{ty}>({bits})"),
        Scalar::I32 | Scalar::I64 => format!("{constant}{long}i"),
        Scalar::I8 | Scalar::I16 | Scalar::U8 | Scalar::U16 => unreachable!("{ty} is widened"),
    }
}

fn pair(step: PairStep) -> String {
    match step {
        PairStep::Constant([low, high]) => format!("vec2u({low}u, {high}u)"),
        PairStep::Extend(Value(word)) => format!("vec2u(v{word}, 0u)"),
        PairStep::Truncate(Value(pair)) => format!("v{pair}.x"),
        PairStep::Raise(Value(pair)) => format!("vec2u(0u, v{pair}.x)"),
        PairStep::Lower(Value(pair)) => format!("vec2u(v{pair}.y, 0u)"),
    }
}

fn unary(op: UnaryOp, ty: Scalar, a: u32) -> String {
    let function = match op {
        UnaryOp::Neg if ty.is_unsigned() => return format!("{ty}(0) - v{a}"),
        UnaryOp::Neg => return format!("-v{a}"),
        UnaryOp::Not if ty == Scalar::Bool => return format!("!v{a}"),
        UnaryOp::Not => return format!("~v{a}"),
        UnaryOp::Abs => "abs",
        UnaryOp::Sqrt => "sqrt",
        UnaryOp::Floor => "floor",
        UnaryOp::Ceil => "ceil",
        UnaryOp::Trunc => "trunc",
        UnaryOp::RoundEven => "round",
        UnaryOp::CountOnes => "countOneBits",
        UnaryOp::LeadingZeros => "countLeadingZeros",
        UnaryOp::TrailingZeros => "countTrailingZeros",
        UnaryOp::ReverseBits => "reverseBits",
        UnaryOp::FromF16 | UnaryOp::ToF16 | UnaryOp::ToBf16 => unreachable!("{op:?} is expanded"),
    };
    format!("{function}(v{a})")
}

fn function(op: MathOp) -> &'static str {
    match op {
        MathOp::Exp => "exp",
        MathOp::Exp2 => "exp2",
        MathOp::Ln => "log",
        MathOp::Log2 => "log2",
        MathOp::Sin => "sin",
        MathOp::Cos => "cos",
        MathOp::Tan => "tan",
        MathOp::ExpM1
        | MathOp::Ln1p
        | MathOp::Log10
        | MathOp::Cbrt
        | MathOp::Asin
        | MathOp::Acos
        | MathOp::Atan
        | MathOp::Sinh
        | MathOp::Cosh
        | MathOp::Tanh => unreachable!("{op:?} is expanded"),
    }
}
