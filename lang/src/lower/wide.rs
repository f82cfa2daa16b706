//! Operators and casts on numbers of any width. One of 128 bits is a struct of two words, which the library works on.

use std::ops::{Range, RangeInclusive};

use falx_ir::{self as ir, BinaryOp, CompareOp, Scalar, UnaryOp};

use super::{Flow, Lowering, Operator, Record, Value};
use crate::instance::{Callee, callee_of};
use crate::library::text::CHAR;
use crate::library::wide::{self, I128, U128};
use crate::library::{DeviceIterator, End};
use crate::types::{Adt, Numeric, RANGE};

/// A function of the library's, given names for its parameters.
macro_rules! callee {
    ($function:ident $(::<$float:ty>)? ($($param:ident),*)) => {
        callee_of(|($($param,)*)| wide::$function::__device_version$(::<$float>)?($($param),*))
    };
}

/// Whether it is one of the integers of 128 bits.
pub(super) fn is_wide(adt: &Adt) -> bool {
    adt == I128 || adt == U128
}

/// The words of such an integer, and whether it is signed.
fn split(value: &Value) -> Option<([ir::Value; 2], bool)> {
    match value {
        Value::Record(Record::Struct(adt), fields)
            if let (true, [Value::Scalar(low), Value::Scalar(high)]) = (is_wide(adt), &**fields) =>
        {
            Some(([*low, *high], *adt == I128))
        }
        _ => None,
    }
}

/// The `pull` of `a..b` or `a..=b`, if those are such integers, for which there is no counted loop.
pub(super) fn pull_of_range(range: &Value) -> Option<Callee> {
    fn pull<I: DeviceIterator>() -> Callee {
        callee_of(|(range, end): (&mut I, End)| range.__device_version_of_pull(end))
    }
    let Value::Record(Record::Struct(adt), bounds) = range else { return None };
    Some(match (split(bounds.first()?)?.1, *adt == RANGE) {
        (true, true) => pull::<Range<i128>>(),
        (false, true) => pull::<Range<u128>>(),
        (true, false) => pull::<RangeInclusive<i128>>(),
        (false, false) => pull::<RangeInclusive<u128>>(),
    })
}

fn pair(words: [ir::Value; 2]) -> Value {
    Value::tuple(words.map(Value::Scalar))
}

impl Lowering {
    fn integer_of(&mut self, words: &Value, signed: bool) -> Flow<Value> {
        let Value::Record(_, words) = words else { return self.unexpected("two words") };
        Ok(self.variant(if signed { I128 } else { U128 }, 0, words.iter().cloned()))
    }

    /// The constant `value as ty`, for a type of integer.
    pub fn integer(&mut self, ty: Numeric, value: i128) -> Flow<Value> {
        match ty {
            Numeric::Scalar(ty) => Ok(self.b.int(ty, value).into()),
            Numeric::Char => {
                let code = self.b.int(Scalar::U32, value);
                self.convert(ty, &code.into())
            }
            Numeric::Wide { signed } => {
                let words = [value as u64, (value >> 64) as u64].map(|word| self.b.constant(word));
                self.integer_of(&pair(words), signed)
            }
        }
    }

    /// The type of a number.
    pub(super) fn numeric(&mut self, number: &Value) -> Flow<Numeric> {
        match split(number) {
            Some((_, signed)) => Ok(Numeric::Wide { signed }),
            None => self.scalar(number).map(|scalar| Numeric::Scalar(self.b.ty(scalar))),
        }
    }

    pub fn unary_on(&mut self, op: UnaryOp, operand: &Value) -> Flow<Value> {
        let Some((_, signed)) = split(operand) else {
            return self.scalar(operand).map(|operand| self.b.unary(op, operand).into());
        };
        let minuend = self.integer(Numeric::Wide { signed }, if op == UnaryOp::Neg { 0 } else { -1 })?;
        let op = if op == UnaryOp::Neg { BinaryOp::Sub } else { BinaryOp::Xor };
        self.binary_on(Operator::Arithmetic(op), &minuend, operand)
    }

    pub fn binary_on(&mut self, op: Operator, left: &Value, right: &Value) -> Flow<Value> {
        let is_shift = matches!(op, Operator::Arithmetic(BinaryOp::Shl | BinaryOp::Shr));
        let Some((a, signed)) = split(left) else {
            let right =
                split(right).filter(|_| is_shift).map_or_else(|| self.scalar(right), |([low, _], _)| Ok(low))?;
            let left = self.scalar(left)?;
            return self.operate(op, left, right).map(Value::Scalar);
        };
        let right = if is_shift { &self.convert(Numeric::Wide { signed }, right)? } else { right };
        let Some((b, _)) = split(right) else { return self.unexpected("a second integer of 128 bits") };
        let op = match op {
            Operator::Arithmetic(op) => op,
            Operator::Compare(op) => return self.compare_words(op, a, b, signed),
            Operator::Reversed(op) => return self.compare_words(op, b, a, signed),
        };
        let sign = Value::from(self.b.constant(signed));
        let words = match op {
            BinaryOp::Add => self.call(callee!(add(a, b)), vec![pair(a), pair(b)])?,
            BinaryOp::Sub => self.call(callee!(subtract(a, b)), vec![pair(a), pair(b)])?,
            BinaryOp::Mul => self.call(callee!(multiply(a, b)), vec![pair(a), pair(b)])?,
            BinaryOp::Shl => self.call(callee!(shift_left(a, count)), vec![pair(a), b[0].into()])?,
            BinaryOp::Shr => self.call(callee!(shift_right(a, count, signed)), vec![pair(a), b[0].into(), sign])?,
            BinaryOp::Div | BinaryOp::Rem => {
                let args = vec![pair(a), pair(b), sign, self.b.constant(op == BinaryOp::Div).into()];
                self.call(callee!(divide(a, b, signed, wants_quotient)), args)?
            }
            bitwise => pair([0, 1].map(|word| self.b.binary(bitwise, a[word], b[word]))),
        };
        self.integer_of(&words, signed)
    }

    /// Whether a sum, a difference or a product fits, if it is one of 128 bits.
    pub(super) fn wide_result_fits(&mut self, op: BinaryOp, left: &Value, right: &Value) -> Flow<Option<ir::Value>> {
        let (Some((a, signed)), Some((b, _))) = (split(left), split(right)) else { return Ok(None) };
        let callee = match op {
            BinaryOp::Add => callee!(sum_fits(a, b, signed)),
            BinaryOp::Sub => callee!(difference_fits(a, b, signed)),
            _ => callee!(product_fits(a, b, signed)),
        };
        let args = vec![pair(a), pair(b), self.b.constant(signed).into()];
        let fits = self.call(callee, args)?;
        self.scalar(&fits).map(Some)
    }

    /// Whether the count of a shift is less than the width of what is shifted, and not negative.
    pub(super) fn count_fits(&mut self, shifted: &Value, count: &Value) -> Flow<ir::Value> {
        let width = match self.numeric(shifted)? {
            Numeric::Scalar(ty) => ty.bits(),
            Numeric::Wide { .. } => 128,
            Numeric::Char => return self.unexpected("an integer"),
        };
        let [low, high] = match split(count) {
            Some((words, _)) => words,
            None => [self.scalar(count)?, self.b.constant(0u64)],
        };
        let low = self.b.cast(self.b.ty(low).unsigned(), low);
        let is_small = self.b.compare_imm(CompareOp::Lt, low, width);
        let is_one_word = self.b.compare_imm(CompareOp::Eq, high, 0);
        Ok(self.b.and(is_small, is_one_word))
    }

    fn compare_words(&mut self, op: CompareOp, a: [ir::Value; 2], b: [ir::Value; 2], signed: bool) -> Flow<Value> {
        let holds = if let CompareOp::Eq | CompareOp::Ne = op {
            let [low, high] = [0, 1].map(|word| self.b.eq(a[word], b[word]));
            self.b.and(low, high)
        } else {
            let (a, b) = if op == CompareOp::Lt { (a, b) } else { (b, a) };
            let args = vec![pair(a), pair(b), self.b.constant(signed).into()];
            let less = self.call(callee!(less(a, b, signed)), args)?;
            self.scalar(&less)?
        };
        let is_opposite = matches!(op, CompareOp::Ne | CompareOp::Le);
        Ok(if is_opposite { self.b.unary(UnaryOp::Not, holds) } else { holds }.into())
    }

    /// `number as ty`.
    pub fn convert(&mut self, ty: Numeric, number: &Value) -> Flow<Value> {
        match (split(number), ty) {
            (_, Numeric::Char) => {
                let code = self.convert(Numeric::Scalar(Scalar::U32), number)?;
                Ok(self.variant(CHAR, 0, [code]))
            }
            (Some((words, _)), Numeric::Wide { signed }) => self.integer_of(&pair(words), signed),
            (Some((words, signed)), Numeric::Scalar(ty)) => {
                let callee = match ty {
                    Scalar::F32 => callee!(to_float::<f32>(a, signed)),
                    Scalar::F64 => callee!(to_float::<f64>(a, signed)),
                    _ => return Ok(self.b.cast(ty, words[0]).into()),
                };
                let args = vec![pair(words), self.b.constant(signed).into()];
                self.call(callee, args)
            }
            (None, Numeric::Scalar(ty)) => self.scalar(number).map(|scalar| self.b.cast(ty, scalar).into()),
            (None, Numeric::Wide { signed }) => {
                let scalar = self.scalar(number)?;
                let args = vec![scalar.into(), self.b.constant(signed).into()];
                let words = match self.b.ty(scalar) {
                    Scalar::F32 => self.call(callee!(from_float::<f32>(value, signed)), args)?,
                    Scalar::F64 => self.call(callee!(from_float::<f64>(value, signed)), args)?,
                    ty if ty.is_signed() => {
                        let low = self.b.cast(Scalar::I64, scalar);
                        let high = self.b.binary_imm(BinaryOp::Shr, low, 63);
                        pair([low, high].map(|word| self.b.cast(Scalar::U64, word)))
                    }
                    _ => pair([self.b.cast(Scalar::U64, scalar), self.b.constant(0u64)]),
                };
                self.integer_of(&words, signed)
            }
        }
    }
}
