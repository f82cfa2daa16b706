//! Arithmetic on the two halves in a word at once.

use crate::{BinaryOp, Const, eval};

/// What a [`BinaryOp::Packed`] does to each pair of halves. The result is the nearest half, ties to even, or any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packed {
    /// The sum.
    Add(Half),
    /// The difference.
    Sub(Half),
    /// The product.
    Mul(Half),
}

/// A float of 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    /// IEEE 754's.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

impl Packed {
    /// The one that does `op`, if any does.
    pub(crate) fn of(op: BinaryOp, half: Half) -> Option<Self> {
        let known =
            [(BinaryOp::Add, Self::Add(half)), (BinaryOp::Sub, Self::Sub(half)), (BinaryOp::Mul, Self::Mul(half))];
        known.into_iter().find_map(|(known, packed)| (known == op).then_some(packed))
    }

    pub(crate) fn evaluate(self, a: Const, b: Const) -> Const {
        let (Self::Add(half) | Self::Sub(half) | Self::Mul(half)) = self;
        let [low, high] = [0, 16].map(|shift| {
            let [x, y] = [a, b].map(|word| half.widen((word.bits() >> shift) as u16));
            u32::from(half.round(match self {
                Self::Add(_) => x + y,
                Self::Sub(_) => x - y,
                Self::Mul(_) => x * y,
            }))
        });
        (low | high << 16).into()
    }
}

impl Half {
    pub(crate) fn widen(self, bits: u16) -> f32 {
        match self {
            Self::F16 => eval::from_f16(bits.into()),
            Self::Bf16 => f32::from_bits(u32::from(bits) << 16),
        }
    }

    pub(crate) fn round(self, float: f32) -> u16 {
        match self {
            Self::F16 => eval::to_f16(float) as u16,
            Self::Bf16 => eval::to_bf16(float) as u16,
        }
    }
}
