//! What lowering does with the lanes of any of glam's types: operators, indexing, and conversions.

use falx_ir::{self as ir, BinaryOp, Message, UnaryOp};
use falx_macros::device;

use super::Real;
use super::quaternions::{compose, rotate};
use crate::DeviceType;
use crate::instance::callee_of;
use crate::library::operators::{Operators, on_one_scalar, on_scalars};
use crate::lower::{Flow, Gather, Lowering, Place, Record, Value};
use crate::types::{Kind, Type};

/// The operators of a vector or a mask.
pub(super) const LANEWISE: Operators = Operators { binary: lanewise, unary: each_lane };

/// Those of a vector that the host may keep in a SIMD register.
pub(super) const OF_SIMD: Operators = Operators { binary: on_simd, unary: each_lane };

/// Those of a matrix.
pub(super) const OF_MATRICES: Operators = Operators { binary: on_matrix, unary: each_lane };

pub(super) const fn of_quaternions<T: Real>() -> Operators {
    Operators { binary: on_quaternion::<T>, unary: each_lane }
}

/// Lane by lane. A number on either side stands for each lane.
fn lanewise(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    let ((Value::Record(record, lanes), _) | (_, Value::Record(record, lanes))) = (left, right) else {
        return on_scalars(cx, op, left, right);
    };
    let lane =
        |side: &Value, at: usize| if let Value::Record(_, lanes) = side { lanes[at].clone() } else { side.clone() };
    let results = (0..lanes.len()).map(|at| lanewise(cx, op, &lane(left, at), &lane(right, at))).gather()?;
    Ok(Value::Record(record.clone(), results))
}

/// glam's SIMD code floors the quotient of a `%`, where its scalar code truncates. A device does what the host does.
fn on_simd(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    if op != BinaryOp::Rem || (::glam::Vec4::NEG_ONE % 2.0).x < 0.0 {
        return lanewise(cx, op, left, right);
    }
    let quotient = lanewise(cx, BinaryOp::Div, left, right)?;
    let whole = each_lane(cx, UnaryOp::Floor, &quotient)?;
    let multiple = lanewise(cx, BinaryOp::Mul, &whole, right)?;
    lanewise(cx, BinaryOp::Sub, left, &multiple)
}

fn each_lane(cx: &mut Lowering, op: UnaryOp, operand: &Value) -> Flow<Value> {
    let Value::Record(record, lanes) = operand else { return on_one_scalar(cx, op, operand) };
    Ok(Value::Record(record.clone(), lanes.iter().map(|lane| each_lane(cx, op, lane)).gather()?))
}

/// The lanes of `value`, in the type of another.
fn retyped(cx: &mut Lowering, record: &Record, value: Value) -> Flow<Value> {
    let Value::Record(_, lanes) = value else { return cx.unexpected("a vector") };
    Ok(Value::Record(record.clone(), lanes))
}

fn on_matrix(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    let (BinaryOp::Mul, Value::Record(_, columns), Value::Record(record, lanes)) = (op, left, right) else {
        return lanewise(cx, op, left, right);
    };
    if let Value::Record(..) = lanes[0] {
        let products = lanes.iter().map(|column| on_matrix(cx, op, left, column)).gather()?;
        return Ok(Value::Record(record.clone(), products));
    }
    let mut sum = lanewise(cx, op, &columns[0], &lanes[0])?;
    for (column, weight) in columns.iter().zip(lanes.iter()).skip(1) {
        let term = lanewise(cx, op, column, weight)?;
        sum = lanewise(cx, BinaryOp::Add, &sum, &term)?;
    }
    retyped(cx, record, sum)
}

fn on_quaternion<T: Real>(cx: &mut Lowering, op: BinaryOp, left: &Value, right: &Value) -> Flow<Value> {
    let (BinaryOp::Mul, Value::Record(record, lanes)) = (op, right) else { return lanewise(cx, op, left, right) };
    let callee = match lanes.len() {
        4 => callee_of(|(a, b)| compose::__device_version::<T>(a, b)),
        _ => callee_of(|(rotation, vector)| rotate::__device_version::<T>(rotation, vector)),
    };
    let product = cx.call(callee, vec![left.clone(), right.clone()])?;
    retyped(cx, record, product)
}

/// A matrix times a vector or a matrix.
#[device(foreign)]
pub(super) fn product<M, V>(matrix: &M, right: V) -> V {
    native!(|cx, args| on_matrix(cx, BinaryOp::Mul, &args[0], &args[1]), *matrix, right)
}

/// Adds each number in a value to a list, through any tuples, arrays and references.
fn list(cx: &mut Lowering, value: &Value, numbers: &mut Vec<ir::Value>) -> Flow<()> {
    match cx.behind(value)? {
        Value::Scalar(number) => numbers.push(number),
        Value::Record(_, parts) | Value::Array(parts) => parts.iter().try_for_each(|part| list(cx, part, numbers))?,
        array => {
            let array = Place::Fixed(array);
            let len = cx.len(&array)?;
            for at in 0..cx.known(len).unwrap_or(0) {
                let at = cx.size(at as u64);
                let element = cx.element(&array, at)?;
                list(cx, &Value::reference(element), numbers)?;
            }
        }
    }
    Ok(())
}

fn fill(cx: &mut Lowering, ty: &Type, numbers: &mut std::vec::IntoIter<ir::Value>) -> Flow<Value> {
    match &*ty.kind {
        Kind::Record(adt, fields) => {
            let fields = fields.iter().map(|(_, field)| fill(cx, field, numbers)).gather()?;
            Ok(Value::Record(adt.map_or(Record::Tuple, Record::Struct), fields))
        }
        Kind::Array(element, len) => (0..*len).map(|_| fill(cx, element, numbers)).gather().map(Value::Array),
        Kind::Scalar(scalar) if let Some(number) = numbers.next() => Ok(cx.b.cast(*scalar, number).into()),
        _ => cx.unexpected("enough numbers for a vector"),
    }
}

/// Makes a `U` of the first numbers in `parts`, in order, each cast with `as`.
#[device(foreign)]
pub(super) fn regroup<A, U: DeviceType>(parts: A) -> U {
    native!(
        |cx, args| {
            let mut numbers = Vec::new();
            list(cx, &args[0], &mut numbers)?;
            fill(cx, &U::describe(), &mut numbers.into_iter())
        },
        parts
    )
}

/// As [`regroup`], but a mask that becomes an array of `u32` has every bit of a true lane set.
#[device(foreign)]
pub(super) fn into_array<V, A: DeviceType>(value: V) -> A {
    native!(
        |cx, args| {
            let mut numbers = Vec::new();
            list(cx, &args[0], &mut numbers)?;
            for number in &mut numbers {
                if cx.b.ty(*number) == ir::Scalar::Bool {
                    let [set, clear] = [u32::MAX, 0].map(|bits| cx.b.constant(bits));
                    *number = cx.b.select(*number, set, clear);
                }
            }
            fill(cx, &A::describe(), &mut numbers.into_iter())
        },
        value
    )
}

#[device(foreign)]
pub(super) fn equal<V>(left: &V, right: &V) -> bool {
    native!(
        |cx, args| {
            let mut numbers = Vec::new();
            args.iter().try_for_each(|side| list(cx, side, &mut numbers))?;
            let (left, right) = numbers.split_at(numbers.len() / 2);
            let all = cx.b.constant(true);
            let and_equal = |all, (&a, &b)| {
                let is_equal = cx.b.eq(a, b);
                cx.b.and(all, is_equal)
            };
            Ok(left.iter().zip(right).fold(all, and_equal).into())
        },
        left,
        right
    )
}

fn lane_of(cx: &mut Lowering, count: usize, args: &[Value]) -> Flow<Value> {
    let whole = cx.referent(&args[0])?;
    let index = cx.scalar(&args[1])?;
    let in_bounds = cx.b.compare_imm(ir::CompareOp::Lt, index, count as u64);
    cx.check(in_bounds, Message::text("index out of bounds"))?;
    let lane = match cx.known(index) {
        Some(known) => cx.field(&whole, 0, known as usize)?,
        None => {
            Place::Either(cx.b.cast(ir::Scalar::U32, index), (0..count).map(|at| cx.field(&whole, 0, at)).gather()?)
        }
    };
    Ok(Value::reference(lane))
}

/// One of `N` lanes.
#[device(foreign)]
pub(super) fn lane<V, L, const N: usize>(whole: &V, index: usize) -> &L {
    native!(|cx, args| lane_of(cx, N, args), whole, index)
}

#[device(foreign)]
pub(super) fn lane_mut<V, L, const N: usize>(whole: &mut V, index: usize) -> &mut L {
    native!(|cx, args| lane_of(cx, N, args), whole, index)
}
