//! The conversions of halves in integer operations. A shading language's own may round either way and flush subnormals.

use super::term::Term;
use crate::{Expr, Kernel, Scalar, UnaryOp};

/// The difference between the two exponent biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;
const INFINITY: u32 = 0x7f80_0000;
const QUIET: u32 = 0x0040_0000;

/// Expands [`UnaryOp::FromF16`] and [`UnaryOp::ToF16`].
pub fn half(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, _, expr| match expr {
        Expr::Unary(UnaryOp::FromF16, bits) => Some(b.formula([bits], |[bits]| widen(bits))),
        Expr::Unary(UnaryOp::ToF16, float) => Some(b.formula([float], |[float]| shorten(float))),
        _ => None,
    });
}

/// Expands [`UnaryOp::ToBf16`].
pub fn bfloat(kernel: &mut Kernel) {
    kernel.replace_exprs(|b, _, expr| {
        let Expr::Unary(UnaryOp::ToBf16, float) = expr else { return None };
        Some(b.formula([float], |[float]| {
            let bits = float.bitcast(Scalar::U32);
            // The carry rounds to the nearest, and the kept part's last bit breaks a tie.
            let rounded = bits + 0x7fff + ((bits >> 16) & 1);
            rounded.unless((bits & 0x7fff_ffff).gt(INFINITY), bits | QUIET) >> 16
        }))
    });
}

fn widen(half: Term<'_>) -> Term<'_> {
    let magnitude = half & 0x7fff;
    let aligned = magnitude << 13;
    // A subnormal is its mantissa, as a float, with 24 taken from the exponent.
    let subnormal = magnitude.cast(Scalar::F32).bitcast(Scalar::U32) - (24 << 23);
    let bits = (aligned + REBIAS)
        .unless(magnitude.lt(0x0400), subnormal)
        .unless(magnitude.eq(0), 0)
        .unless(magnitude.eq(0x7c00), INFINITY)
        .unless(magnitude.gt(0x7c00), aligned | (INFINITY | QUIET));
    (bits | ((half & 0x8000) << 16)).bitcast(Scalar::F32)
}

fn shorten(float: Term<'_>) -> Term<'_> {
    let bits = float.bitcast(Scalar::U32);
    let magnitude = bits & 0x7fff_ffff;
    let exponent = magnitude >> 23;
    let subnormal = exponent.lt(113);
    let exact = (magnitude - REBIAS).unless(subnormal, (magnitude & 0x007f_ffff) | 0x0080_0000);
    let dropped = bits.like(13).unless(subnormal, bits.like(126) - exponent);
    let below_half = (bits.like(1) << (dropped - 1)) - 1;
    let half = ((exact + below_half + ((exact >> dropped) & 1)) >> dropped)
        .unless(exponent.lt(102), 0)
        .unless(exponent.gt(142), 0x7c00)
        .unless(magnitude.gt(INFINITY), ((magnitude >> 13) & 0x03ff) | 0x7e00);
    half | ((bits >> 16) & 0x8000)
}

#[cfg(test)]
mod tests {
    use ::half::f16;

    use super::*;
    use crate::legalize::pure::{Function, random_bits};

    /// Every subnormal's neighbourhood and every exponent, with odd and even mantissas.
    fn halves() -> impl Iterator<Item = f16> {
        (0..=u16::MAX).filter(|bits| bits % 61 == 0 || matches!(bits & 0x3ff, 0..3 | 0x3fd..)).map(f16::from_bits)
    }

    /// The operation as the host evaluates it, and as the pass expands it.
    fn both_ways(op: UnaryOp, ty: Scalar) -> [Function; 2] {
        let function = || Function::new(&[ty], |b, x| b.unary(op, x[0]));
        [function(), function().after(half)]
    }

    #[test]
    fn a_half_widens_exactly() {
        for widen in both_ways(UnaryOp::FromF16, Scalar::U32) {
            for x in halves() {
                assert_eq!(widen.call(&[u32::from(x.to_bits()).into()]), Some(x.to_f32().into()), "{x}");
            }
        }
    }

    #[test]
    fn a_float_rounds_to_the_nearest_half_with_ties_to_even() {
        let next = |x: f16| f16::from_bits(x.to_bits().wrapping_add(1));
        for shorten in both_ways(UnaryOp::ToF16, Scalar::F32) {
            let ties = halves().map(|x| x.to_f32().midpoint(next(x).to_f32())).chain([65520.0, f32::INFINITY]);
            let near_ties = ties.flat_map(|tie| [tie.next_down(), tie, tie.next_up()]);
            for x in near_ties.chain(random_bits().take(2000).map(|bits| f32::from_bits(bits as u32))) {
                assert_eq!(shorten.call(&[x.into()]), Some(u32::from(f16::from_f32(x).to_bits()).into()), "{x}");
            }
        }
    }
}
