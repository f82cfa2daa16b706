//! The passes of `legalize` on single operations and jumps: what each removes is gone, and the results are the same.

use std::collections::HashMap;

use falx_ir::Scalar::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use falx_ir::{
    AtomicOp, BinaryOp, Block, Builder, Builtin, CompareOp, Const, Expr, Grid, Kernel, Label, Op, Place, Root, Scalar,
    UnaryOp, Value, Var, legalize,
};
use fastrand::Rng;

use crate::interpret::run_group;

const INTEGERS: [Scalar; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];
const ITEMS: usize = 8;

/// A kernel whose one binding is root 0, and the item's id.
fn start() -> (Builder, Value) {
    let mut b = Builder::new("test", Grid::Groups([ITEMS as u32, 1, 1]));
    b.argument("data", true);
    let id = b.builtin(Builtin::LocalId(0));
    let id = b.cast(U64, id);
    (b, id)
}

fn at(b: &mut Builder, index: u64) -> Place {
    Place { root: Root(0), index: b.constant(index) }
}

fn run(kernel: &Kernel, group_size: usize, data: &[u8]) -> Vec<u8> {
    kernel.verify().unwrap_or_else(|error| panic!("{error}\n{kernel}"));
    let memory = HashMap::from([(Root(0), data.to_vec())]);
    run_group(kernel, group_size as u32, memory).remove(&Root(0)).unwrap()
}

fn after(kernel: &Kernel, pass: impl FnOnce(&mut Kernel)) -> Kernel {
    let mut kernel = kernel.clone();
    pass(&mut kernel);
    kernel
}

fn edges(ty: Scalar) -> Vec<Const> {
    if ty.is_float() {
        let around = |bits| [-1.0, -0.5, 0.0, 1.0].map(|step| 2_f64.powi(bits) + step);
        let some = [0, 7, 8, 15, 16, 31, 32, 63, 64].into_iter().flat_map(around).chain([f64::INFINITY, f64::NAN]);
        some.flat_map(|x| [x, -x]).map(|x| Const::float(ty, x)).collect()
    } else {
        let some = [0, 1, -1, 3, -7, 33, 1 << 32, 0xffff_ffff, 0x1234_5678_9abc_def0].map(|x| Const::int(ty, x));
        some.into_iter().chain([Const::min(ty), Const::max(ty)]).collect()
    }
}

/// Checks `pass` on an expression of two operands, at every pair of edge values for which that is defined.
///
/// `defined` is the target: it says whether an expression, of a type and with these operands, may be left.
fn check(
    pass: fn(&mut Kernel),
    (from, to): (Scalar, Scalar),
    expr: impl Fn(Value, Value) -> Expr,
    defined: impl Fn(Scalar, Expr, &[Const]) -> bool,
) {
    let mut b = Builder::new("test", Grid::Groups([1; 3]));
    let root = b.argument("data", true);
    let index = b.constant(0_u64);
    let [x, y] = [(); 2].map(|()| b.load(from, Place { root, index }));
    let result = b.emit(to, expr(x, y));
    b.store(Place { root, index }, result);
    let kernel = after(&b.finish(), pass);
    kernel.verify().unwrap();

    for pair in edges(from).into_iter().flat_map(|x| edges(from).into_iter().map(move |y| [x, y])) {
        let mut values = HashMap::from([(x, pair[0]), (y, pair[1])]);
        let Some(expected) = expr(x, y).evaluate(to, |value| Some(values[&value])) else { continue };
        let mut stored = None;
        kernel.walk(|inst| match inst.op {
            Op::Let(_, Expr::Load(_)) => {}
            Op::Let(value, Expr::Builtin(_)) => _ = values.insert(value, Const::from(70_001u32)),
            Op::Let(value, Expr::Opaque(same)) => _ = values.insert(value, values[&same]),
            Op::Let(value, expr) => {
                let ty = kernel.ty(value);
                let mut operands = Vec::new();
                expr.operands(|operand| operands.push(values[&operand]));
                assert!(defined(ty, expr, &operands), "`{expr}` is left, with {operands:?}, in\n{kernel}");
                values.insert(value, expr.evaluate(ty, |value| Some(values[&value])).unwrap());
            }
            Op::Store(_, value) => stored = Some(values[&value]),
            _ => unreachable!("these passes add no statements"),
        });
        let got = stored.unwrap();
        let alike = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan();
        assert!(
            got == expected || to.is_float() && alike(got.as_float(), expected.as_float()),
            "{pair:?} gave {got}, not {expected}, in\n{kernel}"
        );
    }
}

/// Checks a pass that must remove a binary operation.
fn check_removes(pass: fn(&mut Kernel), op: BinaryOp, types: &[Scalar]) {
    for &ty in types {
        check(
            pass,
            (ty, ty),
            |x, y| Expr::Binary(op, x, y),
            |_, left, _| !matches!(left, Expr::Binary(it, ..) if it == op),
        );
    }
}

#[test]
fn remainders_high_products_and_float_extremes_are_built_from_other_operations() {
    check_removes(legalize::signed_remainder, BinaryOp::Rem, &[I8, I16, I32, I64]);
    check_removes(legalize::mul_high, BinaryOp::MulHigh, &[U8, U16, U32, U64]);
    check_removes(legalize::float_min_max, BinaryOp::Min, &[F32, F64]);
    check_removes(legalize::float_min_max, BinaryOp::Max, &[F32, F64]);
}

#[test]
fn disguised_arithmetic_gives_the_same_results() {
    use BinaryOp::{Add, Div, Mul, Shl, Sub};
    let passes: [fn(&mut Kernel); 2] = [
        |kernel| legalize::hide_narrow_arithmetic(kernel, legalize::Disguise::Opaque),
        |kernel| legalize::hide_narrow_arithmetic(kernel, legalize::Disguise::Zero),
    ];
    let is_wide = |ty: Scalar, expr, _: &[Const]| ty.size() >= 4 || matches!(expr, Expr::Cast(_));
    for (pass, ty) in passes.into_iter().flat_map(|pass| [I8, U8, I16, U16].map(|ty| (pass, ty))) {
        for op in [Add, Sub, Mul, Div, Shl] {
            check(pass, (ty, ty), |x, y| Expr::Binary(op, x, y), is_wide);
        }
        check(pass, (ty, ty), |x, _| Expr::Unary(UnaryOp::Neg, x), is_wide);
        check(pass, (I64, ty), |x, _| Expr::Cast(x), is_wide);
    }
    check(legalize::hide_long_differences, (U64, U64), |x, y| Expr::Binary(Sub, x, y), |_, _, _| true);
    check(legalize::hide_long_products, (U64, U64), |x, y| Expr::Binary(Mul, x, y), |_, _, _| true);
}

#[test]
fn a_term_is_hidden_only_where_a_conditional_sum_repeats_it() {
    for (is_conditional, is_repeated) in [(true, true), (true, false), (false, true)] {
        let (mut b, id) = start();
        let own = Place { root: Root(0), index: id };
        let x = b.load(U32, own);
        let is_on = b.compare_imm(CompareOp::Lt, id, 5);
        let zero = b.constant(0_u32);
        let [sum, turn] = ["sum", "turn"].map(|name| b.var_from(name, zero));
        b.repeat(|b, label| {
            let [before, number] = [sum, turn].map(|var| b.get(var));
            let is_done = b.compare_imm(CompareOp::Eq, number, 3);
            b.break_if(is_done, label);
            let shifted = if is_repeated { x } else { b.mul(x, number) };
            let term = b.binary_imm(BinaryOp::Shr, shifted, 5);
            let added = b.add(before, term);
            let after = if is_conditional { b.select(is_on, added, before) } else { added };
            b.set(sum, after);
            let next = b.binary_imm(BinaryOp::Add, number, 1);
            b.set(turn, next);
        });
        let total = b.get(sum);
        b.store(own, total);
        let kernel = b.finish();

        let hidden = after(&kernel, legalize::hide_repeated_terms);
        assert_eq!(hidden != kernel, is_conditional && is_repeated, "{hidden}");
        let data = Vec::from_iter(100..100 + 4 * ITEMS as u8);
        assert_eq!(run(&hidden, ITEMS, &data), run(&kernel, ITEMS, &data));
    }
}

#[test]
fn no_divisor_is_so_large_that_its_reciprocal_is_subnormal() {
    let invertible = |_, expr, operands: &[Const]| {
        !matches!(expr, Expr::Binary(BinaryOp::Div, ..)) || !(1.0 / operands[1].as_float() as f32).is_subnormal()
    };
    check(legalize::full_range_division, (F32, F32), |x, y| Expr::Binary(BinaryOp::Div, x, y), invertible);
}

#[test]
fn no_shift_count_reaches_the_width() {
    let within = |ty: Scalar, expr, operands: &[Const]| match expr {
        Expr::Binary(BinaryOp::Shl | BinaryOp::Shr, ..) => operands[1].bits() < ty.bits().into(),
        _ => true,
    };
    for (ty, op) in INTEGERS.into_iter().flat_map(|ty| [(ty, BinaryOp::Shl), (ty, BinaryOp::Shr)]) {
        check(legalize::masked_shifts, (ty, ty), |x, y| Expr::Binary(op, x, y), within);
    }
}

#[test]
fn no_float_is_cast_out_of_range() {
    let in_range = |ty: Scalar, expr, operands: &[Const]| match (expr, operands) {
        (Expr::Cast(_), [x]) if x.ty().is_float() => {
            let fits = (Const::min(ty).as_int()..=Const::max(ty).as_int()).contains(&(x.as_float() as i128));
            ty.bits() >= 32 && fits && !x.as_float().is_nan()
        }
        _ => true,
    };
    for types in INTEGERS.into_iter().flat_map(|to| [(F32, to), (F64, to)]) {
        check(legalize::saturating_casts, types, |x, _| Expr::Cast(x), in_range);
    }
}

#[test]
fn bits_are_counted_and_reversed_on_words_alone_or_reversed_by_shifts() {
    use UnaryOp::{CountOnes, LeadingZeros, ReverseBits, TrailingZeros};
    for ty in INTEGERS {
        for op in [CountOnes, LeadingZeros, TrailingZeros, ReverseBits] {
            let on_words = |ty, expr, _: &[Const]| ty == U32 || !matches!(expr, Expr::Unary(..));
            check(legalize::word_bit_counts, (ty, ty), |x, _| Expr::Unary(op, x), on_words);
        }
        let by_shifts = |_, expr, _: &[Const]| !matches!(expr, Expr::Unary(..));
        check(legalize::reverse_bits, (ty, ty), |x, _| Expr::Unary(ReverseBits, x), by_shifts);
    }
}

#[test]
fn a_wide_access_becomes_one_for_each_value() {
    let (mut b, _) = start();
    let (values, from, to): (Vec<_>, _, _) = ((0..4).map(|_| b.value(U16)).collect(), at(&mut b, 4), at(&mut b, 0));
    b.push(Op::LoadWide(values.clone(), from));
    b.push(Op::StoreWide(to, values.into_iter().rev().collect()));
    let scalar = after(&b.finish(), legalize::scalar_accesses);
    assert!(!scalar.contains(|op| matches!(op, Op::LoadWide(..) | Op::StoreWide(..))));
    assert_eq!(run(&scalar, 1, b"........aabbccdd"), b"ddccbbaaaabbccdd");
}

#[test]
fn float_atomics_become_integer_ones_and_lose_no_update() {
    let (mut b, id) = start();
    let sum = at(&mut b, 0);
    let last = at(&mut b, 1);
    let addend = b.cast(F32, id);
    // Enough in a row that the interpreter switches items in the middle of some.
    for _ in 0..20 {
        b.atomic(AtomicOp::Add, sum, addend);
    }
    b.push(Op::Barrier);
    let total = b.emit(F32, Expr::AtomicLoad(sum));
    b.push(Op::AtomicStore(last, total));
    b.atomic(AtomicOp::Swap, last, total);
    let kernel = b.finish();

    let float_atomics = |kernel: &Kernel| {
        let mut count = 0;
        kernel.walk(|inst| count += inst.op.access().map_or(0, |(_, value)| usize::from(kernel.ty(value) == F32)));
        count
    };
    for (has_add, left) in [(false, 0), (true, 20)] {
        let legal = after(&kernel, |kernel| legalize::float_atomics(kernel, |_, _| has_add));
        assert_eq!(float_atomics(&legal), left);
        assert_eq!(run(&legal, ITEMS, &[0; 8]), [560_f32.to_le_bytes(); 2].concat());
    }
}

/// Random nests of blocks and loops, which jump anywhere they may. `trace` is a hash of the path so far.
fn nest(b: &mut Builder, rng: &mut Rng, trace: Var, open: &mut Vec<(Label, bool)>) {
    for _ in 0..rng.u32(1..4) {
        let old = b.get(trace);
        let mixed = b.binary_imm(BinaryOp::Mul, old, 0x9e37_79b9_7f4a_7c15_u64);
        let new = b.binary_imm(BinaryOp::Add, mixed, rng.u64(..));
        b.set(trace, new);
        let is_loop = rng.bool();
        match rng.choice(open.iter().copied()) {
            Some((label, repeats)) if open.len() > 4 || rng.bool() => {
                let jump = if repeats && rng.bool() { Op::Continue(label) } else { Op::Break(label) };
                let taken = b.compare_imm(CompareOp::Lt, new, u64::MAX / 3);
                if rng.u32(..8) == 0 { b.push(jump) } else { b.when(taken, |b| b.push(jump)) }
            }
            _ => {
                let zero = b.constant(0_u32);
                let turns = b.var_from("turns", zero);
                let body = |b: &mut Builder, label| {
                    if is_loop {
                        let so_far = b.get(turns);
                        let done = b.compare_imm(CompareOp::Eq, so_far, 3);
                        let next = b.binary_imm(BinaryOp::Add, so_far, 1);
                        b.break_if(done, label);
                        b.set(turns, next);
                    }
                    open.push((label, is_loop));
                    nest(b, rng, trace, open);
                    open.pop();
                };
                if is_loop { b.repeat(body) } else { b.block(body) }
            }
        }
    }
}

fn is_single_level(block: &Block, innermost: Option<Label>) -> bool {
    block.iter().all(|inst| match &inst.op {
        Op::Block(..) => false,
        Op::Loop(label, body, _) => is_single_level(body, Some(*label)),
        Op::Break(label) | Op::Continue(label) => innermost == Some(*label),
        op => op.blocks().all(|arm| is_single_level(arm, innermost)),
    })
}

#[test]
fn single_level_jumps_take_the_same_path() {
    let mut flags = 0;
    for seed in 0..500 {
        let (mut b, index) = start();
        let trace = b.var_from("trace", index);
        nest(&mut b, &mut Rng::with_seed(seed), trace, &mut Vec::new());
        let path = b.get(trace);
        b.store(Place { root: Root(0), index }, path);
        let kernel = b.finish();

        let legal = after(&kernel, legalize::single_level_jumps);
        assert!(is_single_level(&legal.body, None), "seed {seed}:\n{legal}");
        assert_eq!(run(&legal, ITEMS, &[0; 8 * ITEMS]), run(&kernel, ITEMS, &[0; 8 * ITEMS]), "seed {seed}:\n{kernel}");
        flags += legal.vars.len() - kernel.vars.len();
    }
    assert!(flags > 500, "only {flags} jumps crossed a loop");
}

/// Whether a block ends in a jump that a compiler could merge with an earlier one.
fn has_mergeable_jump(block: &Block) -> bool {
    fn may_leave(op: &Op) -> bool {
        matches!(op, Op::Break(_)) || matches!(op, Op::If(..)) && op.blocks().flatten().any(|inst| may_leave(&inst.op))
    }
    let Some((last, before)) = block.split_last() else { return false };
    matches!(last.op, Op::Continue(_) | Op::Return)
        || matches!(last.op, Op::Break(_)) && before.iter().any(|inst| may_leave(&inst.op))
        || block.iter().any(|inst| inst.op.blocks().any(has_mergeable_jump))
}

#[test]
fn exits_that_are_kept_flat_take_the_same_path() {
    for seed in 0..200 {
        let (mut b, index) = start();
        let trace = b.var_from("trace", index);
        let rng = &mut Rng::with_seed(seed);
        for step in 0..45 {
            if step % 15 == 0 {
                nest(&mut b, rng, trace, &mut Vec::new());
            }
            let path = b.get(trace);
            b.store(Place { root: Root(0), index }, path);
            let phase = b.binary_imm(BinaryOp::Rem, path, 64);
            let done = b.compare_imm(CompareOp::Eq, phase, step);
            b.when(done, |b| b.push(Op::Return));
        }
        let kernel = after(&b.finish(), legalize::single_level_jumps);

        let flat = after(&kernel, legalize::keep_exits_flat);
        assert!(is_single_level(&flat.body, None) && !has_mergeable_jump(&flat.body), "seed {seed}:\n{flat}");
        assert_eq!(run(&flat, ITEMS, &[0; 8 * ITEMS]), run(&kernel, ITEMS, &[0; 8 * ITEMS]), "seed {seed}:\n{kernel}");
    }
}

fn has_conditional_barrier(block: &Block) -> bool {
    block.iter().any(|inst| match &inst.op {
        Op::Loop(_, body, _) => has_conditional_barrier(body),
        op => op.blocks().flatten().any(|inst| inst.contains(&mut |op| *op == Op::Barrier)),
    })
}

/// In a group of one, which any jump leaves together.
#[test]
fn unconditional_barriers_and_spare_exits_take_the_same_path() {
    let mut conditional = 0;
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (mut b, index) = start();
        let first = b.constant(seed);
        let trace = b.var_from("trace", first);
        nest(&mut b, rng, trace, &mut Vec::new());
        let path = b.get(trace);
        b.store(Place { root: Root(0), index }, path);
        let mut kernel = b.finish();
        kernel.rewrite(|b, op| {
            if rng.u32(..12) == 0 {
                b.push(Op::Barrier);
            }
            b.push(op);
        });
        conditional += usize::from(has_conditional_barrier(&kernel.body));

        let flat = after(&kernel, legalize::unconditional_barriers);
        assert!(!has_conditional_barrier(&flat.body), "seed {seed}:\n{flat}");
        for legal in [flat, after(&kernel, legalize::spare_exits)] {
            assert_eq!(run(&legal, 1, &[0; 8]), run(&kernel, 1, &[0; 8]), "seed {seed}:\n{kernel}");
        }
    }
    assert!(conditional > 100, "only {conditional} kernels could pass a barrier by");
}

#[test]
fn a_loop_of_barriers_whose_bound_is_in_a_buffer_ends_by_a_word_of_local_memory() {
    // Each turn passes every item's value on to its neighbour.
    let rotate = |bound: fn(&mut Builder) -> Value| {
        let (mut b, id) = start();
        let tile = b.local("tile", 8 * ITEMS as u64);
        let turns = bound(&mut b);
        let value = b.var_from("value", id);
        let next = b.binary_imm(BinaryOp::Add, id, 1);
        let next = b.binary_imm(BinaryOp::Rem, next, ITEMS as u64);
        crate::launch::for_each(&mut b, turns, |b, _| {
            let own = b.get(value);
            b.store(Place { root: tile, index: next }, own);
            b.push(Op::Barrier);
            let passed = b.load(U64, Place { root: tile, index: id });
            b.set(value, passed);
            b.push(Op::Barrier);
        });
        let last = b.get(value);
        b.store(Place { root: Root(0), index: id }, last);
        b.finish()
    };
    let mut target = falx_ir::Target::new(falx_ir::Capabilities::all());
    target.workarounds = falx_ir::Workarounds::BROADCAST_LOOP_EXITS;

    let fixed = rotate(|b| b.constant(3_u64));
    assert_eq!(after(&fixed, |kernel| _ = legalize(kernel, &target)), fixed);

    let loaded = rotate(|b| {
        let place = at(b, ITEMS as u64);
        b.load(U64, place)
    });
    let legal = after(&loaded, |kernel| _ = legalize(kernel, &target));
    assert!(!has_conditional_barrier(&legal.body) && legal.local_bytes() == loaded.local_bytes() + 16, "{legal}");
    let bytes = |words: [u64; 9]| words.map(u64::to_le_bytes).concat();
    assert_eq!(run(&legal, ITEMS, &bytes([3; 9])), bytes([5, 6, 7, 0, 1, 2, 3, 4, 3]));
}

#[test]
fn a_feigned_store_comes_before_any_load_and_changes_nothing() {
    let (mut b, index) = start();
    let tile = b.local("tile", ITEMS as u64);
    let unspecified = b.load(U8, Place { root: tile, index });
    b.store(Place { root: Root(0), index }, unspecified);
    let kernel = b.finish();
    let mut target = falx_ir::Target::new(falx_ir::Capabilities::all());
    target.workarounds = falx_ir::Workarounds::FEIGN_LOCAL_STORES;
    let legal = after(&kernel, |kernel| _ = legalize(kernel, &target));

    let mut writes = Vec::new();
    legal
        .walk(|inst| writes.extend(inst.op.access().filter(|(place, _)| place.root == tile).map(|_| inst.op.writes())));
    assert_eq!(writes, [true, false]);
    assert_eq!(run(&legal, ITEMS, &[0; ITEMS]), run(&kernel, ITEMS, &[0; ITEMS]));
}

#[test]
fn a_jump_out_of_two_loops_goes_by_a_flag() {
    let (mut b, id) = start();
    b.repeat(|b, outer| {
        b.repeat(|b, inner| {
            let first = b.compare_imm(CompareOp::Eq, id, 0);
            b.break_if(first, outer);
            // This block needs no loop, since its break goes where control would fall.
            b.block(|b, plain| b.break_if(first, plain));
            b.push(Op::Break(inner));
        });
    });
    let kernel = b.finish();
    insta::assert_snapshot!(format!("{kernel}\n{}", after(&kernel, legalize::single_level_jumps)));
}

/// Spoils each division and square root of `f32`s by some units, as a GPU may, unless it is zero or not finite.
fn spoil(kernel: &mut Kernel, units: i32) {
    kernel.replace_exprs(|b, ty, expr| {
        let spoilt = ty == F32 && matches!(expr, Expr::Binary(BinaryOp::Div, ..) | Expr::Unary(UnaryOp::Sqrt, _));
        let exact = spoilt.then(|| b.emit(ty, expr))?;
        let bits = b.bitcast(I32, exact);
        let twice = b.add(exact, exact);
        let off = b.binary_imm(BinaryOp::Add, bits, units);
        let special = b.eq(exact, twice);
        let off = b.bitcast(F32, off);
        let is_nan = b.ne(exact, exact);
        let special = b.or(special, is_nan);
        Some(b.select(special, exact, off))
    });
}

#[test]
fn division_and_roots_are_rounded_correctly_from_results_that_are_not() {
    let (mut b, _) = start();
    let places = [at(&mut b, 0), at(&mut b, 1)];
    let [x, y] = places.map(|place| b.load(F32, place));
    let results = [b.div(x, y), b.unary(UnaryOp::Sqrt, x)];
    places.into_iter().zip(results).for_each(|(place, result)| b.store(place, result));
    let rounded = after(&b.finish(), legalize::rounded_division);

    let rng = &mut Rng::with_seed(1);
    let special = [0.0, -0.0, 1.0, -3.0, f32::MAX, f32::MIN_POSITIVE, 1e-45, f32::INFINITY, f32::NAN];
    let mut operand = || match rng.u32(..8) {
        0 => rng.choice(special).unwrap(),
        1 | 2 => f32::from_bits(rng.u32(..)),
        // Next to a power of two, where the spacing changes and quotients come closest to halfway.
        3 | 4 => f32::from_bits((rng.u32(76..179) << 23).wrapping_add_signed(rng.i32(-4..4))),
        _ => f32::from_bits(rng.u32(76 << 23..178 << 23) | rng.u32(..2) << 31),
    };
    for units in -3..=3 {
        let kernel = after(&rounded, |kernel| spoil(kernel, units));
        for _ in 0..1000 {
            let x = operand();
            let y = operand();
            let bytes = run(&kernel, 1, &[x.to_le_bytes(), y.to_le_bytes()].concat());
            for (&got, expected) in bytes.as_chunks().0.iter().zip([x / y, x.sqrt()]) {
                let got = f32::from_le_bytes(got);
                let same = got.to_bits() == expected.to_bits() || got.is_nan() && expected.is_nan();
                assert!(same, "{x:e} and {y:e} gave {got:e}, not {expected:e}, from {units} units off");
            }
        }
    }
}
