//! Which passes a target needs, and their one order.
//!
//! [The late passes](crate::optimize_late) come first, since they would undo what the workarounds hide. After them, a
//! pass may produce what another removes, so each stage uses only what the stages after it provide:
//!
//! 1. Matrix units, and then floats, whose expansions use casts, bit counts, remainders and loops.
//! 2. Single operations on integers, which may be of any width.
//! 3. Memory, and then narrow integers, which can go only once no access has one.
//! 4. Workarounds, which must see all the arithmetic that the stages before have made.
//! 5. The arithmetic of 64-bit integers, which every stage so far may use.
//! 6. Remainders and shifts, which nearly every pass produces, and last the jumps, which make loops of blocks.

use crate::{Capabilities as Has, Expr, FloatMode, Grid, Kernel, MathOp, Scalar, Space, Target, Value, Workarounds};

/// The values that [`legalize`] has made to stand in for what a target lacks.
#[derive(Clone, Copy, Debug)]
pub struct Expansions {
    first: usize,
}

impl Expansions {
    /// Whether `value` is one. It must then be rounded just as it is written, whatever [`Kernel::floats`] allows.
    pub fn contains(self, value: Value) -> bool {
        value.index() >= self.first
    }
}

/// Rewrites a kernel in device form so that it uses only what `target` has, steers around its bugs, and leaves its
/// compiler nothing that it would optimise badly.
///
/// The kernel keeps its meaning, the layout of its parameter block, and its bindings.
pub fn legalize(kernel: &mut Kernel, target: &Target) -> Expansions {
    if let Grid::Groups(_) = kernel.grid {
        if let Some(subgroups) = target.subgroups.filter(|subgroups| subgroups.in_order) {
            super::lanes::locate_in_subgroups(kernel, subgroups.size);
        }
        crate::optimize_late(kernel, target.tuning.late);
    }
    if target.packed_halves && target.has(Has::TYPE_PUNNING) && kernel.late_passes {
        super::pack_halves(kernel);
    }
    if kernel.floats != FloatMode::Exact && target.has(Has::FUSED_MUL_ADD) && !target.has(Has::CONTRACTION) {
        super::fuse_products(kernel);
    }
    let first = kernel.values.len();
    expand(kernel, &usable(*target));
    Expansions { first }
}

fn expand(kernel: &mut Kernel, target: &Target) {
    let unless = |capability, pass: fn(&mut Kernel), kernel: &mut Kernel| {
        if !target.has(capability) {
            pass(kernel);
        }
    };

    if target.cooperative.is_none() {
        super::cooperative(kernel);
    }
    if target.matrices.is_none() && !kernel.has_cooperative_matrices() {
        super::matrices(kernel);
    }
    if !target.bfloat_conversions {
        super::bfloat(kernel);
    }
    division(kernel, target);
    math(kernel, target);
    f64_precision(kernel, target);
    unless(Has::HALF_CONVERSIONS, super::half, kernel);
    float_atomics(kernel, target);
    unless(Has::SATURATING_CASTS, super::saturating_casts, kernel);
    unless(Has::FLOAT_MIN_MAX, super::float_min_max, kernel);

    unless(Has::MUL_HIGH, super::mul_high, kernel);
    unless(Has::BIT_COUNTS, super::word_bit_counts, kernel);
    unless(Has::REVERSE_BITS, super::reverse_bits, kernel);

    unless(Has::WIDE_ACCESSES, super::scalar_accesses, kernel);
    if !target.long_integers {
        super::long::accesses(kernel);
    }
    words(kernel, target);
    unless(Has::NARROW_INTEGERS, super::narrow_integers, kernel);

    workarounds(kernel, target);

    if !target.long_integers {
        super::long::arithmetic(kernel);
    }

    unless(Has::SIGNED_REMAINDER, super::signed_remainder, kernel);
    unless(Has::MASKED_SHIFTS, super::masked_shifts, kernel);
    unless(Has::MULTI_LEVEL_JUMPS, super::single_level_jumps, kernel);
    if target.workarounds.contains(Workarounds::KEEP_EXITS_FLAT) {
        super::keep_exits_flat(kernel);
    }
    if target.workarounds.contains(Workarounds::SPARE_LOOP_EXITS) {
        super::spare_exits(kernel);
    }
}

/// A capability that covers integers of every width is of no use where the widest are missing.
fn usable(mut target: Target) -> Target {
    if !target.long_integers {
        target.capabilities -= Has::SATURATING_CASTS | Has::MUL_HIGH | Has::BIT_COUNTS;
    }
    target
}

fn division(kernel: &mut Kernel, target: &Target) {
    if target.has(Has::FLOAT_DIVISION) || kernel.floats == FloatMode::Fast {
        return;
    }
    if target.has(Has::FUSED_MUL_ADD | Has::EXACT_F64_DIVISION) {
        super::rounded_division(kernel);
    } else {
        super::full_range_division(kernel);
    }
}

fn math(kernel: &mut Kernel, target: &Target) {
    use MathOp::{Cos, Exp, Exp2, Ln, Log2, Sin, Tan};
    if target.has(Has::FUSED_MUL_ADD) && !target.has(Has::QUICK_ANGLES) {
        super::moderate_angles(kernel);
    }
    if target.has(Has::FUSED_MUL_ADD | Has::MATH_LIBRARY) {
        return;
    }
    let fast = kernel.floats == FloatMode::Fast;
    super::math(kernel, |ty, expr| {
        if let Expr::Fma(..) = expr {
            return !fast && !target.has(Has::FUSED_MUL_ADD);
        }
        let may_approximate = matches!(expr, Expr::Math(Exp | Exp2 | Ln | Log2 | Sin | Cos | Tan, _));
        !(target.has(Has::MATH_LIBRARY) || fast && ty == Scalar::F32 && may_approximate)
    });
}

/// It follows the math functions, since they divide too.
fn f64_precision(kernel: &mut Kernel, target: &Target) {
    let is_precise = target.capabilities.intersects(Has::FLOAT_DIVISION | Has::EXACT_F64_DIVISION | Has::PRECISE_F64);
    if !is_precise && kernel.floats != FloatMode::Fast {
        super::refined_f64(kernel);
    }
}

fn float_atomics(kernel: &mut Kernel, target: &Target) {
    if target.has(Has::FLOAT_ATOMICS) {
        return;
    }
    let is_buffer: Vec<_> = kernel.roots.iter().map(|root| matches!(root.space, Space::Global(_))).collect();
    super::float_atomics(kernel, |root, ty| {
        let add = if ty == Scalar::F32 { Has::ATOMIC_ADD_F32 } else { Has::ATOMIC_ADD_F64 };
        target.has(add) && (is_buffer[root.index()] || target.has(Has::LOCAL_ATOMIC_ADD))
    });
}

fn words(kernel: &mut Kernel, target: &Target) {
    let needs_words = |space: &Space, types: &[Scalar]| {
        let is_array = matches!(space, Space::Local(_) | Space::Private(_));
        let mixes_sizes = types.iter().any(|ty| ty.size() != types[0].size());
        !target.has(Has::TYPE_PUNNING)
            || !target.has(Has::MIXED_SIZE_ARRAYS) && is_array && mixes_sizes
            || !target.has(Has::NARROW_INTEGERS) && types.iter().any(|ty| ty.size() < 4)
    };
    let roots = kernel.roots.iter().zip(kernel.access_types());
    let chosen: Vec<_> = roots.map(|(root, types)| needs_words(&root.space, &types)).collect();
    if chosen.contains(&true) {
        super::words(kernel, |root, _| chosen[root.index()]);
    }
}

fn workarounds(kernel: &mut Kernel, target: &Target) {
    let needs = |workaround| target.workarounds.contains(workaround);
    if needs(Workarounds::HIDE_LOST_IDIOMS) {
        super::hide_lost_idioms(kernel);
    }
    if needs(Workarounds::HIDE_NARROW_ARITHMETIC) {
        let disguise = if target.has(Has::OPAQUE_VALUES) { super::Disguise::Opaque } else { super::Disguise::Zero };
        super::hide_narrow_arithmetic(kernel, disguise);
    }
    // After that, since to widen a signed term is a shift too.
    if needs(Workarounds::HIDE_REPEATED_TERMS) {
        super::hide_repeated_terms(kernel);
    }
    if needs(Workarounds::HIDE_LONG_DIFFERENCES) {
        super::hide_long_differences(kernel);
    }
    if needs(Workarounds::HIDE_LONG_PRODUCTS) {
        super::hide_long_products(kernel);
    }
    if needs(Workarounds::ROUND_BY_FLOOR) {
        super::round_by_floor(kernel);
    }
    if needs(Workarounds::HIDE_FLOAT_ZEROS) {
        super::hide_float_zeros(kernel);
    }
    if needs(Workarounds::CONVERT_BY_MAGNITUDE) {
        super::convert_by_magnitude(kernel);
    }
    if needs(Workarounds::DIVERGENT_LOADS) {
        super::divergent_loads(kernel);
    }
    if needs(Workarounds::UNCONDITIONAL_BARRIERS) {
        super::unconditional_barriers(kernel);
    }
    if needs(Workarounds::FEIGN_LOCAL_STORES) {
        super::unwritten::feign_local_stores(kernel);
    }
    if needs(Workarounds::BROADCAST_LOOP_EXITS) {
        super::broadcast::broadcast_exits(kernel);
    }
}
