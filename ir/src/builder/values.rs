//! Appends expressions, and folds those whose operands are constants.

use crate::{
    AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Const, Expr, External, MathOp, Op, Place, Root, Scalar, UnaryOp,
    Value, Var,
};

macro_rules! binary_shorthands {
    ($($name:ident => $method:ident($op:path);)*) => {$(
        #[doc = concat!("Appends [`", stringify!($op), "`].")]
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.$method($op, a, b)
        }
    )*};
}

impl Builder {
    /// Appends an expression, or gives a value that is known to equal it.
    pub fn emit(&mut self, ty: Scalar, expr: Expr) -> Value {
        let expr = expr.evaluate(ty, |value| self.as_const(value)).map_or(expr, Expr::Const);
        self.identity(ty, expr).unwrap_or_else(|| {
            let value = self.value(ty);
            self.push(Op::Let(value, expr));
            value
        })
    }

    /// The operand that an expression merely passes on, as in `x * 1`.
    pub(crate) fn identity(&self, ty: Scalar, expr: Expr) -> Option<Value> {
        use BinaryOp::{Add, And, Div, Mul, Or, Shl, Shr, Sub, Xor};
        let is = |value, wanted| self.as_const(value) == Some(Const::int(ty, wanted));
        match expr {
            Expr::Cast(a) | Expr::Bitcast(a) if self.ty(a) == ty => Some(a),
            // Widened, and narrowed back.
            Expr::Cast(wide) if let Some(Expr::Cast(a)) = self.definition(wide) => {
                let lossless = ty.is_int() && self.ty(wide).is_int() && self.ty(wide).size() >= ty.size();
                (lossless && self.ty(a) == ty).then_some(a)
            }
            Expr::Select(_, a, b) if a == b => Some(a),
            Expr::Select(condition, a, b) => self.as_const(condition).map(|known| if known.as_bool() { a } else { b }),
            Expr::Unary(UnaryOp::Not, a) => match self.definition(a)? {
                Expr::Unary(UnaryOp::Not, twice) => Some(twice),
                _ => None,
            },
            Expr::Binary(..) if ty.is_float() => None,
            Expr::Binary(Add | Sub | Or | Xor | Shl | Shr, a, b) if is(b, 0) => Some(a),
            Expr::Binary(Sub, sum, a) if let Some(Expr::Binary(Add, x, y)) = self.definition(sum) => {
                (x == a).then_some(y).or((y == a).then_some(x))
            }
            Expr::Binary(Add | Or | Xor, a, b) if is(a, 0) => Some(b),
            Expr::Binary(Mul | Div, a, b) if is(b, 1) => Some(a),
            Expr::Binary(Mul, a, b) if is(a, 1) || is(b, 0) => Some(b),
            Expr::Binary(Mul | And, a, _) if is(a, 0) => Some(a),
            Expr::Binary(And, a, b) if is(b, 0) || is(a, -1) => Some(b),
            Expr::Binary(And, a, b) if is(b, -1) || a == b => Some(a),
            Expr::Binary(Or, a, b) if is(a, -1) || a == b => Some(a),
            Expr::Binary(Or, _, b) if is(b, -1) => Some(b),
            _ => None,
        }
    }

    /// Appends a constant.
    pub fn constant(&mut self, constant: impl Into<Const>) -> Value {
        let constant = constant.into();
        self.emit(constant.ty(), Expr::Const(constant))
    }

    /// Appends the constant `value as ty`.
    pub fn int(&mut self, ty: Scalar, value: impl Into<i128>) -> Value {
        self.constant(Const::int(ty, value.into()))
    }

    /// Appends the constant `value as ty`.
    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.constant(Const::float(ty, value))
    }

    /// Appends [`Expr::Builtin`].
    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.emit(builtin.ty(), Expr::Builtin(builtin))
    }

    /// Appends [`Expr::Get`].
    pub fn get(&mut self, var: Var) -> Value {
        self.emit(self.kernel[var].ty, Expr::Get(var))
    }

    /// Appends [`Expr::Unary`].
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        let ty = match op {
            UnaryOp::FromF16 => Scalar::F32,
            UnaryOp::ToF16 | UnaryOp::ToBf16 => Scalar::U32,
            _ => self.ty(a),
        };
        self.emit(ty, Expr::Unary(op, a))
    }

    /// Appends [`UnaryOp::Not`].
    pub fn not(&mut self, a: Value) -> Value {
        self.unary(UnaryOp::Not, a)
    }

    /// Appends [`Expr::Binary`].
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Expr::Binary(op, a, b))
    }

    /// Appends [`Expr::Binary`], with a constant of the first operand's type as the second.
    pub fn binary_imm(&mut self, op: BinaryOp, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    /// Appends [`Expr::Compare`].
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.emit(Scalar::Bool, Expr::Compare(op, a, b))
    }

    /// Appends [`Expr::Compare`], with a constant of the first operand's type as the second.
    pub fn compare_imm(&mut self, op: CompareOp, a: Value, b: impl Into<i128>) -> Value {
        let b = self.int(self.ty(a), b);
        self.compare(op, a, b)
    }

    binary_shorthands! {
        add => binary(BinaryOp::Add);
        sub => binary(BinaryOp::Sub);
        mul => binary(BinaryOp::Mul);
        div => binary(BinaryOp::Div);
        and => binary(BinaryOp::And);
        or => binary(BinaryOp::Or);
        xor => binary(BinaryOp::Xor);
        shl => binary(BinaryOp::Shl);
        shr => binary(BinaryOp::Shr);
        eq => compare(CompareOp::Eq);
        ne => compare(CompareOp::Ne);
        lt => compare(CompareOp::Lt);
        le => compare(CompareOp::Le);
    }

    /// Appends [`Expr::Math`].
    pub fn math(&mut self, op: MathOp, a: Value) -> Value {
        self.emit(self.ty(a), Expr::Math(op, a))
    }

    /// Appends [`Expr::Fma`].
    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.emit(self.ty(a), Expr::Fma(a, b, c))
    }

    /// Appends [`Expr::Select`].
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(self.ty(a), Expr::Select(condition, a, b))
    }

    /// Converts between any two types: as `as` does, or to `bool` by comparing with zero.
    pub fn cast(&mut self, ty: Scalar, a: Value) -> Value {
        match (self.ty(a), ty) {
            (from, to) if from == to => a,
            (_, Scalar::Bool) => self.compare_imm(CompareOp::Ne, a, 0),
            (Scalar::Bool, Scalar::F32 | Scalar::F64) => {
                let int = self.cast(Scalar::U32, a);
                self.cast(ty, int)
            }
            _ => self.emit(ty, Expr::Cast(a)),
        }
    }

    /// The same bits as any other type of the same size.
    pub fn bitcast(&mut self, ty: Scalar, a: Value) -> Value {
        if ty.is_float() == self.ty(a).is_float() { self.cast(ty, a) } else { self.emit(ty, Expr::Bitcast(a)) }
    }

    /// Appends [`Expr::Load`].
    pub fn load(&mut self, ty: Scalar, place: Place) -> Value {
        self.emit(ty, Expr::Load(place))
    }

    /// Appends [`Expr::Atomic`].
    pub fn atomic(&mut self, op: AtomicOp, place: Place, value: Value) -> Value {
        self.emit(self.ty(value), Expr::Atomic(op, place, value))
    }

    /// Appends [`Expr::CompareExchange`].
    pub fn compare_exchange(&mut self, place: Place, expected: Value, new: Value) -> Value {
        self.emit(self.ty(new), Expr::CompareExchange(place, expected, new))
    }

    /// Appends [`Op::Call`] on scalars.
    pub fn call(&mut self, name: &str, args: Vec<Value>, result: Option<Scalar>) -> Option<Value> {
        self.call_with_pointers(name, args.into_iter().map(|arg| (None, arg)), result)
    }

    /// Appends [`Op::Call`], and declares the function if it is new. An argument with a root is a pointer; see
    /// [`External::pointers`].
    pub fn call_with_pointers(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = (Option<Root>, Value)>,
        result: Option<Scalar>,
    ) -> Option<Value> {
        let (pointers, args): (_, Vec<_>) = args.into_iter().unzip();
        let params = args.iter().map(|&arg| self.ty(arg)).collect();
        let external = External { name: name.into(), params, pointers, result };
        let externals = &mut self.kernel.externals;
        let function = externals.iter().position(|known| *known == external).unwrap_or_else(|| {
            externals.push(external);
            externals.len() - 1
        });
        let result = result.map(|ty| self.value(ty));
        self.push(Op::Call { function: function as u32, args, result });
        result
    }
}
