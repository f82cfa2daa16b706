//! Subgroups: the items that a GPU runs in step, which trade values with no memory and no barrier.

use std::collections::BTreeMap;

use falx_ir::{self as ir, Builder, Builtin, Expr, Scalar};
use falx_macros::{DeviceType, device};

use super::item::NdItem;
use super::number::Number;
use crate::lower::{Flow, Gather, Lowering, Value};

/// The items of a group that the hardware runs in step: a warp in CUDA. It needs `Feature::Subgroups`.
///
/// Each item has a lane in it. All of its items must reach each method that involves the others, or it is a fault.
/// The last subgroup of a group may have fewer lanes than the rest.
#[derive(Clone, Copy, Debug, DeviceType)]
#[non_exhaustive]
pub struct Subgroup {}

#[device]
impl<const D: usize> NdItem<D> {
    /// The subgroup that it is in.
    pub fn subgroup(self) -> Subgroup {
        Subgroup {}
    }
}

/// The IR shuffles only 32-bit words.
fn shuffle_scalar(b: &mut Builder, value: ir::Value, lane: ir::Value) -> ir::Value {
    let ty = b.ty(value);
    let bits = if ty.is_float() { b.bitcast(ty.unsigned(), value) } else { value };
    let word = |b: &mut Builder, bits| {
        let word = b.cast(Scalar::U32, bits);
        b.emit(Scalar::U32, Expr::Shuffle(word, lane))
    };
    let mut moved = word(b, bits);
    if ty.bits() == 64 {
        let high = b.binary_imm(ir::BinaryOp::Shr, bits, 32);
        let [low, high] = [moved, word(b, high)].map(|half| b.cast(Scalar::U64, half));
        let high = b.binary_imm(ir::BinaryOp::Shl, high, 32);
        moved = b.binary(ir::BinaryOp::Or, high, low);
    }
    match ty {
        Scalar::Bool => b.compare_imm(ir::CompareOp::Ne, moved, 0),
        _ if ty.is_float() => b.bitcast(ty, moved),
        _ => b.cast(ty, moved),
    }
}

fn shuffle(cx: &mut Lowering, value: &Value, lane: ir::Value) -> Flow<Value> {
    let mut each = |fields: &[Value]| fields.iter().map(|field| shuffle(cx, field, lane)).gather();
    Ok(match value {
        Value::Record(kind, fields) => Value::Record(kind.clone(), each(fields)?),
        Value::Array(elements) => Value::Array(each(elements)?),
        Value::Repeat(element, len) => Value::Repeat(shuffle(cx, element, lane)?.into(), *len),
        Value::Scalar(scalar) => shuffle_scalar(&mut cx.b, *scalar, lane).into(),
        &Value::Enum(adt, tag, _) if adt.variants.iter().all(|variant| variant.fields.is_empty()) => {
            let count = adt.variants.len();
            let moved = shuffle_scalar(&mut cx.b, tag, lane);
            // A lane that does not exist may give any word, which must still be a variant.
            let tag = cx.b.binary_imm(ir::BinaryOp::Min, moved, count as u64 - 1);
            Value::Enum(adt, tag, BTreeMap::from_iter((0..count).map(|position| (position, [].into()))).into())
        }
        Value::Stored(first, len) => {
            let element = |position| {
                let position = cx.size(position);
                let element = cx.advance(first, position).and_then(|place| cx.load(&place))?;
                shuffle(cx, &element, lane)
            };
            Value::Array((0..*len).map(element).gather()?)
        }
        _ => return cx.error("a subgroup can trade numbers, enums with no fields, and structs, tuples and arrays of them, but nothing else"),
    })
}

#[device]
impl Subgroup {
    /// How many lanes a full subgroup has: a power of two, at most 64.
    pub fn size(self) -> u32 {
        scalar!(|b, _| b.builtin(Builtin::SubgroupSize))
    }

    /// The position of this subgroup in its group.
    pub fn id(self) -> u32 {
        scalar!(|b, _| b.builtin(Builtin::SubgroupId))
    }

    /// The item's position in it.
    pub fn lane(self) -> u32 {
        scalar!(|b, _| b.builtin(Builtin::SubgroupLane))
    }

    /// How many lanes this subgroup has.
    pub fn lanes(self) -> u32 {
        self.ballot(true).count_ones()
    }

    /// A mask whose bit `n` is the `vote` of lane `n`.
    pub fn ballot(self, vote: bool) -> u64 {
        scalar!(|b, v| b.emit(Scalar::U64, Expr::Ballot(v[0])), vote)
    }

    /// Whether any lane votes `true`.
    pub fn any(self, vote: bool) -> bool {
        self.ballot(vote) != 0
    }

    /// Whether every lane votes `true`.
    pub fn all(self, vote: bool) -> bool {
        self.ballot(!vote) == 0
    }

    /// The `value` of `lane`, which each item chooses. It is unspecified if there is no such lane.
    pub fn shuffle<T: Copy>(self, value: T, lane: u32) -> T {
        let lane = lane & (self.size() - 1);
        native!(|cx, args| cx.scalar(&args[1]).and_then(|lane| shuffle(cx, &args[0], lane)), value, lane)
    }

    /// The `value` of the lane that differs from this one in the bits of `mask`.
    pub fn shuffle_xor<T: Copy>(self, value: T, mask: u32) -> T {
        self.shuffle(value, self.lane() ^ mask)
    }

    /// The `value` of the lane that is `distance` lower, or the item's own if there is none.
    pub fn shuffle_up<T: Copy>(self, value: T, distance: u32) -> T {
        self.shuffle(value, self.lane().checked_sub(distance).unwrap_or(self.lane()))
    }

    /// The `value` of the lane that is `distance` higher, or the item's own if there is none.
    pub fn shuffle_down<T: Copy>(self, value: T, distance: u32) -> T {
        let exists = distance < self.lanes() - self.lane();
        self.shuffle(value, if exists { self.lane() + distance } else { self.lane() })
    }

    /// Every lane's `value`, combined in order. `combine` must be associative. All lanes get the same result.
    pub fn reduce<T: Copy>(self, value: T, combine: impl Fn(T, T) -> T) -> T {
        self.shuffle(self.inclusive_scan(value, combine), self.lanes() - 1)
    }

    /// The values of the lanes up to this one, combined in order.
    pub fn inclusive_scan<T: Copy>(self, mut value: T, combine: impl Fn(T, T) -> T) -> T {
        #[unroll]
        for step in 0..self.size().trailing_zeros() {
            let earlier = self.shuffle(value, self.lane().wrapping_sub(1 << step));
            if self.lane() >= 1 << step {
                value = combine(earlier, value);
            }
        }
        value
    }

    /// The values of the lanes before this one, combined in order. Lane 0 gets `identity`.
    pub fn exclusive_scan<T: Copy>(self, value: T, identity: T, combine: impl Fn(T, T) -> T) -> T {
        let before = self.shuffle_up(self.inclusive_scan(value, combine), 1);
        if self.lane() == 0 { identity } else { before }
    }

    /// The sum of every lane's `value`. That of `f16` or `bf16` is kept in `f32`, and rounded once.
    pub fn sum<T: Number>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.reduce(T::widen_to_accumulator(value), |a, b| a + b));
        }
        self.reduce(value, |a, b| as_caller!(a + b))
    }

    /// The [`sum`](Self::sum) of the values up to this lane's.
    pub fn inclusive_sum<T: Number>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.inclusive_scan(T::widen_to_accumulator(value), |a, b| a + b));
        }
        self.inclusive_scan(value, |a, b| as_caller!(a + b))
    }

    /// The [`sum`](Self::sum) of the values before this lane's.
    pub fn exclusive_sum<T: Number>(self, value: T) -> T {
        if T::ACCUMULATES_IN_F32 {
            return T::round_from_accumulator(self.exclusive_scan(T::widen_to_accumulator(value), 0.0, |a, b| a + b));
        }
        self.exclusive_scan(value, T::ZERO, |a, b| as_caller!(a + b))
    }
}
