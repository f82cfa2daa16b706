//! Literals, operators and casts.

use falx_ir::{self as ir, BinaryOp, CompareOp, Const, Message, Scalar, UnaryOp};
use falx_syntax::{Binary, BinaryOperator, Expr, NumberType, Primitive, Query, ScalarType, UnaryOperator};

use super::{Flow, Lowering, Value};
use crate::instance::Callee;
use crate::queries::Answer;
use crate::types::Numeric;

/// One of Rust's binary operators, in the IR's terms.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Arithmetic(BinaryOp),
    Compare(CompareOp),
    /// The comparison with its operands swapped: `>` or `>=`.
    Reversed(CompareOp),
}

impl From<BinaryOperator> for Operator {
    fn from(op: BinaryOperator) -> Self {
        match op {
            BinaryOperator::Add => Self::Arithmetic(BinaryOp::Add),
            BinaryOperator::Sub => Self::Arithmetic(BinaryOp::Sub),
            BinaryOperator::Mul => Self::Arithmetic(BinaryOp::Mul),
            BinaryOperator::Div => Self::Arithmetic(BinaryOp::Div),
            BinaryOperator::Rem => Self::Arithmetic(BinaryOp::Rem),
            BinaryOperator::Shl => Self::Arithmetic(BinaryOp::Shl),
            BinaryOperator::Shr => Self::Arithmetic(BinaryOp::Shr),
            BinaryOperator::BitAnd => Self::Arithmetic(BinaryOp::And),
            BinaryOperator::BitOr => Self::Arithmetic(BinaryOp::Or),
            BinaryOperator::BitXor => Self::Arithmetic(BinaryOp::Xor),
            BinaryOperator::Eq => Self::Compare(CompareOp::Eq),
            BinaryOperator::Ne => Self::Compare(CompareOp::Ne),
            BinaryOperator::Lt => Self::Compare(CompareOp::Lt),
            BinaryOperator::Le => Self::Compare(CompareOp::Le),
            BinaryOperator::Gt => Self::Reversed(CompareOp::Lt),
            BinaryOperator::Ge => Self::Reversed(CompareOp::Le),
        }
    }
}

fn numeric(primitive: Primitive) -> Numeric {
    match primitive {
        Primitive::Bool => Numeric::Scalar(Scalar::Bool),
        Primitive::Char => Numeric::Char,
        Primitive::I8 => Numeric::Scalar(Scalar::I8),
        Primitive::I16 => Numeric::Scalar(Scalar::I16),
        Primitive::I32 => Numeric::Scalar(Scalar::I32),
        Primitive::I64 => Numeric::Scalar(Scalar::I64),
        Primitive::U8 => Numeric::Scalar(Scalar::U8),
        Primitive::U16 => Numeric::Scalar(Scalar::U16),
        Primitive::U32 => Numeric::Scalar(Scalar::U32),
        Primitive::U64 => Numeric::Scalar(Scalar::U64),
        Primitive::F32 => Numeric::Scalar(Scalar::F32),
        Primitive::F64 => Numeric::Scalar(Scalar::F64),
        Primitive::I128 => Numeric::Wide { signed: true },
        Primitive::U128 => Numeric::Wide { signed: false },
    }
}

impl Lowering {
    fn scalar_type(&self, ty: ScalarType) -> Numeric {
        match ty {
            ScalarType::Spelled(primitive) => numeric(primitive),
            ScalarType::Asked(query) if let Answer::Scalar(inferred) = self.answer(query) => *inferred,
            ScalarType::Asked(_) => unreachable!("a literal or a cast asks for its type"),
        }
    }

    /// The literal as rustc reads it: rounded once, or wrapped.
    fn typed_number(&mut self, digits: &str, ty: Numeric) -> Flow<Value> {
        let integer = digits.parse().or_else(|_| digits.parse().map(u128::cast_signed));
        match ty {
            Numeric::Scalar(Scalar::F32) if let Ok(float) = digits.parse::<f32>() => Ok(self.b.constant(float).into()),
            Numeric::Scalar(Scalar::F64) if let Ok(float) = digits.parse::<f64>() => Ok(self.b.constant(float).into()),
            _ if let Ok(integer) = integer => self.integer(ty, integer),
            _ => self.unexpected("an integer literal"),
        }
    }

    pub(super) fn number(&mut self, digits: &str, ty: NumberType) -> Flow<Value> {
        let ty = match ty {
            NumberType::Exact(ty) => self.scalar_type(ty),
            NumberType::Under { cast, is_float } => match self.scalar_type(cast) {
                Numeric::Char => Numeric::Scalar(Scalar::U8),
                cast if is_float == matches!(cast, Numeric::Scalar(cast) if cast.is_float()) => cast,
                _ => Numeric::Scalar(if is_float { Scalar::F64 } else { Scalar::I32 }),
            },
            NumberType::Peer => unreachable!("only an operand takes the type of its peer"),
        };
        self.typed_number(digits, ty)
    }

    /// A number, behind any references.
    fn operand(&mut self, operand: &'static Expr) -> Flow<Value> {
        self.eval(operand).and_then(|value| self.behind(&value))
    }

    /// An operand that may be a literal which takes the type of `peer`.
    pub(super) fn beside(&mut self, operand: &'static Expr, peer: &Value) -> Flow<Value> {
        match operand {
            Expr::Number(digits, NumberType::Peer) => self.numeric(peer).and_then(|ty| self.typed_number(digits, ty)),
            _ => self.operand(operand),
        }
    }

    /// The user's implementation of an operator, unless it is built in.
    pub(super) fn overload(&self, query: Option<Query>) -> Option<Callee> {
        let Answer::Operator(overload) = *self.answer(query?) else { unreachable!("an operator asks for its `impl`") };
        overload
    }

    pub(super) fn unary(&mut self, op: UnaryOperator, overload: Option<Query>, operand: &'static Expr) -> Flow<Value> {
        let op = match op {
            UnaryOperator::Neg => UnaryOp::Neg,
            UnaryOperator::Not => UnaryOp::Not,
        };
        let value = self.eval(operand)?;
        if let Some(overload) = self.overload(overload) {
            return self.call(overload, vec![value]);
        }
        let number = self.behind(&value)?;
        if op == UnaryOp::Neg {
            self.check_negation(&number, Some(operand))?;
        }
        self.unary_on(op, &number)
    }

    pub(super) fn binary(&mut self, binary: &'static Binary) -> Flow<Value> {
        let Binary { op, overload, left, right } = binary;
        let op = Operator::from(*op);
        if let Some(overload) = self.overload(*overload) {
            let mut operand = |side| match op {
                Operator::Arithmetic(_) => self.eval(side),
                _ => self.place(side, false).map(Value::reference),
            };
            let operands = vec![operand(left)?, operand(right)?];
            return self.call(overload, operands);
        }
        let (left, right) = if let Expr::Number(_, NumberType::Peer) = left {
            let right = self.operand(right)?;
            (self.beside(left, &right)?, right)
        } else {
            let left = self.operand(left)?;
            (left.clone(), self.beside(right, &left)?)
        };
        self.arithmetic(op, &left, &right)
    }

    /// `+=` and its kin. On scalars Rust evaluates the right side first, and otherwise the left.
    pub(super) fn update(&mut self, update: &'static Binary) -> Flow<Value> {
        let Binary { op, overload, left, right } = update;
        let op = Operator::from(*op);
        if let Some(overload) = self.overload(*overload) {
            let operands = vec![Value::reference(self.place(left, true)?), self.eval(right)?];
            return self.call(overload, operands);
        }
        let is_literal = matches!(right, Expr::Number(_, NumberType::Peer));
        let early = (!is_literal).then(|| self.operand(right)).transpose()?;
        let place = self.place(left, true)?;
        let old = self.behind(&Value::reference(place.clone()))?;
        let right = early.map_or_else(|| self.beside(right, &old), Ok)?;
        let new = self.arithmetic(op, &old, &right)?;
        self.store(&place, &new)?;
        Ok(Value::unit())
    }

    /// One of Rust's operators on scalars, with its checks.
    pub fn operate(&mut self, op: Operator, left: ir::Value, right: ir::Value) -> Flow<ir::Value> {
        let ty = self.b.ty(left);
        let is_shift = matches!(op, Operator::Arithmetic(BinaryOp::Shl | BinaryOp::Shr));
        let right = if is_shift { self.b.cast(ty, right) } else { right };
        if self.b.ty(right) != ty {
            return self.unexpected(&format!("a second `{ty}`"));
        }
        Ok(match op {
            Operator::Arithmetic(op @ (BinaryOp::Div | BinaryOp::Rem)) if ty.is_int() => {
                self.check_division(op, left, right)?;
                self.b.binary(op, left, right)
            }
            Operator::Arithmetic(op) => self.b.binary(op, left, right),
            Operator::Compare(op @ (CompareOp::Lt | CompareOp::Le)) if ty == Scalar::Bool => {
                let [left, right] = [left, right].map(|truth| self.b.cast(Scalar::U32, truth));
                self.b.compare(op, left, right)
            }
            Operator::Compare(op) => self.b.compare(op, left, right),
            Operator::Reversed(op) => self.operate(Operator::Compare(op), right, left)?,
        })
    }

    fn check_division(&mut self, op: BinaryOp, dividend: ir::Value, divisor: ir::Value) -> Flow<()> {
        let (by_zero, overflow) = match op {
            BinaryOp::Div => ("attempt to divide by zero", "attempt to divide with overflow"),
            _ => (
                "attempt to calculate the remainder with a divisor of zero",
                "attempt to calculate the remainder with overflow",
            ),
        };
        let nonzero = self.b.compare_imm(CompareOp::Ne, divisor, 0);
        self.check(nonzero, Message::text(by_zero))?;
        let ty = self.b.ty(divisor);
        if ty.is_signed() {
            let not_least = self.b.compare_imm(CompareOp::Ne, dividend, Const::min(ty).as_int());
            let not_minus_one = self.b.compare_imm(CompareOp::Ne, divisor, -1);
            let fits = self.b.or(not_least, not_minus_one);
            self.check(fits, Message::text(overflow))?;
        }
        Ok(())
    }

    pub(super) fn cast(&mut self, ty: ScalarType, operand: &'static Expr) -> Flow<Value> {
        let ty = self.scalar_type(ty);
        match self.eval(operand)? {
            Value::Enum(adt, tag, _) => {
                let discriminants: Option<Vec<_>> = adt.variants.iter().map(|variant| variant.discriminant).collect();
                let Some(discriminants) = discriminants else { return self.unexpected("an enum with no fields") };
                if discriminants.iter().copied().eq(0..discriminants.len() as i128) {
                    return self.convert(ty, &tag.into());
                }
                self.switch(tag, 0..discriminants.len(), &mut |cx, each| cx.integer(ty, discriminants[each]))
            }
            pointer if super::pointer::is_pointer(&pointer) => {
                self.address(&pointer).and_then(|address| self.convert(ty, &address.into()))
            }
            other => self.behind(&other).and_then(|number| self.convert(ty, &number)),
        }
    }
}
