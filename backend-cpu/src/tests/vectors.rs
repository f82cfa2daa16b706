//! Which stages get vector code, and what that must not do.

use falx_ir::{
    AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Expr, FloatMode, MathOp, Op, Place, Scalar, Simd, Value,
};

use super::{Way, at, global_id, id, kernel, run};
use crate::compile::vector_stages;

/// Replaces each element with a function of it.
fn in_place(ty: Scalar, function: impl FnOnce(&mut Builder, Value) -> Value) -> Builder {
    let (mut b, root) = kernel([64, 1, 1]);
    let place = Place { root, index: global_id(&mut b) };
    let old = b.load(ty, place);
    let new = function(&mut b, old);
    b.store(place, new);
    b
}

#[test]
fn vectors_are_used_where_they_pay_unless_they_are_switched_off() {
    let mut doubling = in_place(Scalar::F32, |b, x| b.add(x, x)).finish();
    assert_eq!(vector_stages(&doubling), [true]);
    doubling.simd = Simd::Never;
    assert_eq!(vector_stages(&doubling), [false]);

    let (mut b, root) = kernel([64, 1, 1]);
    let index = global_id(&mut b);
    let bin = b.load(Scalar::U64, Place { root, index });
    b.atomic(AtomicOp::Add, Place { root, index: bin }, index);
    let mut counting = b.finish();
    assert_eq!(vector_stages(&counting), [false]);
    counting.simd = Simd::Always;
    assert_eq!(vector_stages(&counting), [true]);
}

#[test]
fn each_stage_between_barriers_gets_vectors() {
    let b = in_place(Scalar::F32, |b, x| {
        let square = b.mul(x, x);
        b.push(Op::Barrier);
        b.add(square, x)
    });
    assert_eq!(vector_stages(&b.finish()), [true, true]);
}

#[test]
fn local_atomics_on_neighbouring_elements_give_the_old_value_and_leave_the_new() {
    type Update = fn(i32, i32) -> i32;
    let updates: [(AtomicOp, Update); 7] = [
        (AtomicOp::Add, i32::wrapping_add),
        (AtomicOp::Min, i32::min),
        (AtomicOp::Max, i32::max),
        (AtomicOp::And, |old, x| old & x),
        (AtomicOp::Or, |old, x| old | x),
        (AtomicOp::Xor, |old, x| old ^ x),
        (AtomicOp::Swap, |_, x| x),
    ];
    // Only the gang with the zero has an inactive lane.
    let data: Vec<i32> = (-20..44).collect();
    for (op, update) in updates {
        let b = in_place(Scalar::I32, |b, x| {
            let root = b.local("cells", 4 * 64);
            let own = Place { root, index: id(b, Builtin::LocalId(0)) };
            let five = b.constant(5i32);
            b.push(Op::AtomicStore(own, five));
            let old = b.var("old", Scalar::I32);
            let takes_part = b.compare_imm(CompareOp::Ne, x, 0);
            b.when(takes_part, |b| {
                let found = b.atomic(op, own, x);
                b.set(old, found);
            });
            let new = b.emit(Scalar::I32, Expr::AtomicLoad(own));
            let old = b.get(old);
            let above = b.binary_imm(BinaryOp::Mul, old, 1000);
            b.add(above, new)
        });
        let expected: Vec<_> = data.iter().map(|&x| if x == 0 { 5 } else { 5000 + update(5, x) }).collect();
        assert_eq!(run(b, [1; 3], &[], &data), expected, "{op:?}");
    }
}

#[test]
fn an_inactive_lane_neither_divides_nor_accesses_memory() {
    // Each odd element is a divisor of zero, and leads to an address that no process has.
    let b = in_place(Scalar::U64, |b, x| {
        let result = b.var_from("result", x);
        let is_zero = b.compare_imm(CompareOp::Eq, x, 0);
        let vast = b.constant(1u64 << 57);
        let own = global_id(b);
        let place = Place { root: falx_ir::Root(0), index: b.select(is_zero, vast, own) };
        let is_usable = b.not(is_zero);
        b.when(is_usable, |b| {
            let thousand = b.constant(1000u64);
            let quotient = b.div(thousand, x);
            b.store(place, quotient);
            b.atomic(AtomicOp::Add, place, x);
            let sum = b.load(Scalar::U64, place);
            b.set(result, sum);
        });
        b.get(result)
    });
    let data: Vec<u64> = (0..64).map(|n| if n % 2 == 0 { n + 1 } else { 0 }).collect();
    let expected: Vec<_> = data.iter().map(|&x| 1000u64.checked_div(x).map_or(0, |quotient| quotient + x)).collect();
    assert_eq!(run(b, [1; 3], &[], &data), expected);
}

#[test]
fn a_gang_that_has_updated_memory_does_not_start_again() {
    let (mut b, root) = kernel([128, 1, 1]);
    let index = global_id(&mut b);
    let own = Place { root, index };
    let old = b.load(Scalar::U32, own);
    let new = b.binary_imm(BinaryOp::Add, old, 1);
    b.store(own, new);
    let is_odd_one_out = b.compare_imm(CompareOp::Eq, index, 37);
    b.when_cold(is_odd_one_out, |b| {
        let last = at(b, root, 128);
        b.store(last, new);
        b.push(Op::Return);
    });
    assert_eq!(run(b, [1; 3], &[], &[5u32; 129]), [6; 129]);
}

#[test]
fn an_item_has_its_effects_once_wherever_an_edge_falls_in_its_row() {
    const ROW: u64 = 100;
    for edge in [0, 1, 15, 16, 17, 40, 98, 99, 100] {
        // A few items count their visits, in a cold branch that defers their gang.
        let (mut b, root) = kernel([ROW as u32, 1, 1]);
        let index = global_id(&mut b);
        let limit = b.param(Scalar::U64);
        let is_past = b.le(limit, index);
        let side = b.cast(Scalar::U32, is_past);
        let out = b.argument("out", true);
        b.store(Place { root: out, index }, side);
        let rest = b.binary_imm(BinaryOp::Rem, index, 37);
        let is_counted = b.compare_imm(CompareOp::Eq, rest, 13);
        b.when_cold(is_counted, |b| {
            let one = b.constant(1u32);
            b.atomic(AtomicOp::Add, Place { root, index }, one);
        });
        let kernel = b.finish();
        for way in Way::all() {
            let mut buffers = [vec![0u32; ROW as usize], vec![9; ROW as usize]];
            way.launch(&kernel, [1; 3], &u64::to_ne_bytes(edge), &mut buffers);
            let visits: Vec<_> = (0..ROW).map(|x| u32::from(x % 37 == 13)).collect();
            let sides: Vec<_> = (0..ROW).map(|x| u32::from(x >= edge)).collect();
            assert_eq!(buffers, [visits, sides], "{way}, with an edge at {edge}");
        }
    }
}

#[test]
fn division_by_a_constant_is_exact_up_to_the_ends_of_the_type() {
    let dividends = |divisor: u32| {
        let multiples = [0, 1, 2, 1000, i32::MAX as u32 / divisor, u32::MAX / divisor].map(|n| divisor.wrapping_mul(n));
        let near = multiples.into_iter().chain([1 << 31, 0]).flat_map(|n| (0..8).map(move |by| n.wrapping_add(by)));
        near.map(|n| n.wrapping_sub(4)).collect::<Vec<u32>>()
    };
    for divisor in [3, 5, 7, 8, 641, 1_000_000_007, i32::MAX as u32] {
        let data = dividends(divisor);
        let divided = |ty| run(in_place(ty, |b, x| b.binary_imm(BinaryOp::Div, x, divisor)), [1; 3], &[], &data);
        assert_eq!(divided(Scalar::U32), data.iter().map(|x| x / divisor).collect::<Vec<_>>());
        assert_eq!(divided(Scalar::I32), data.iter().map(|&x| (x as i32 / divisor as i32) as u32).collect::<Vec<_>>());
    }
}

#[test]
fn a_fused_kernel_rounds_a_product_and_a_sum_once_where_the_processor_can() {
    let x = 1.0 + f32::EPSILON;
    for way in Way::all() {
        let mut b = in_place(Scalar::F32, |b, value| {
            let square = b.mul(value, value);
            let rounded = b.constant(x * x);
            b.sub(square, rounded)
        });
        b.kernel_mut().floats = FloatMode::Fused;
        let expected = if way.isa.has_native_fma() { f32::EPSILON * f32::EPSILON } else { 0.0 };
        assert_eq!(way.run(&b.finish(), [1; 3], &[], &[x; 64]), [expected; 64], "{way}");
    }
}

/// Arguments across the whole range of `f32`, and past it if `scale` is more than 1.
fn arguments(scale: f64) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let edges = [0.0, -0.0, 1.0, -1.0, 88.5, 89.0, -87.0, -110.0, 127.5, 709.5, 1e30, f64::INFINITY, f64::NAN];
    let any = |n| {
        let magnitude = if n % 2 == 0 { 90.0 * rng.f64() * scale } else { (250.0 * (rng.f64() - 0.5) * scale).exp2() };
        if n % 3 == 0 { -magnitude } else { magnitude }
    };
    edges.into_iter().chain([f64::NEG_INFINITY]).chain((0..).map(any)).take(64 * 32).collect()
}

macro_rules! fast_math {
    ($($name:ident: $ty:ident as $scalar:ident, $scale:literal;)*) => {$(
        #[test]
        fn $name() {
            let functions: [(MathOp, fn($ty) -> $ty); 10] = [
                (MathOp::Exp, $ty::exp),
                (MathOp::Exp2, $ty::exp2),
                (MathOp::ExpM1, $ty::exp_m1),
                (MathOp::Ln, $ty::ln),
                (MathOp::Log2, $ty::log2),
                (MathOp::Log10, $ty::log10),
                (MathOp::Sin, $ty::sin),
                (MathOp::Cos, $ty::cos),
                (MathOp::Tan, $ty::tan),
                (MathOp::Tanh, $ty::tanh),
            ];
            let data: Vec<_> = arguments($scale).into_iter().map(|x| x as $ty).collect();
            for way in Way::all() {
                let check = |mut b: Builder, name: &dyn std::fmt::Debug, host: fn($ty) -> $ty, units: $ty| {
                    b.kernel_mut().floats = FloatMode::Fast;
                    for (&x, found) in data.iter().zip(way.run(&b.finish(), [32, 1, 1], &[], &data)) {
                        let expected = host(x);
                        let error = units * $ty::EPSILON * expected.abs() + 2.0 * $ty::MIN_POSITIVE;
                        let is_near = expected.is_finite() && (found - expected).abs() <= error;
                        let is_same = found == expected || found.is_nan() && expected.is_nan();
                        assert!(is_near || is_same, "{way}: {name:?} of {x:e} is {found:e}, not {expected:e}");
                    }
                };
                for (op, host) in functions {
                    check(in_place(Scalar::$scalar, |b, x| b.math(op, x)), &op, host, 4.0);
                }
                let power = |b: &mut Builder, x| {
                    let exponent = b.constant(0.45 as $ty);
                    b.binary(BinaryOp::Pow, x, exponent)
                };
                check(in_place(Scalar::$scalar, power), &"powf", |x| x.powf(0.45), 64.0);
            }
        }
    )*};
}
fast_math! {
    fast_math_is_close_in_f32: f32 as F32, 1.0;
    fast_math_is_close_in_f64: f64 as F64, 8.0;
}
