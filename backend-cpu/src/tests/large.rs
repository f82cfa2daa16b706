//! Kernels that are too long, or have too many barriers to skip, for one function a stage.

use falx_ir::{BinaryOp, Builder, Builtin, CompareOp, Expr, Op, Place, Root, Scalar, Value, Var};

use super::{at, global_id, id, kernel, run};
use crate::compile::function_sizes;

/// `sum = sum * 3 + term`, which depends on the order of the terms.
fn mix(b: &mut Builder, sum: Var, term: Value) {
    let before = b.get(sum);
    let tripled = b.binary_imm(BinaryOp::Mul, before, 3);
    let after = b.add(tripled, term);
    b.set(sum, after);
}

fn mixed(start: u32, terms: impl IntoIterator<Item = u32>) -> u32 {
    terms.into_iter().fold(start, |sum, term| sum.wrapping_mul(3).wrapping_add(term))
}

/// Mixes the numbers below `count` into `sum`, in a straight line.
fn mix_up_to(b: &mut Builder, sum: Var, count: u32) {
    for term in 0..count {
        let term = b.constant(term);
        mix(b, sum, term);
    }
}

fn store_own(b: &mut Builder, root: Root, sum: Var) {
    let index = global_id(b);
    let sum = b.get(sum);
    b.store(Place { root, index }, sum);
}

/// Loads `count` elements from the ninth on, and only then mixes them, the last first.
fn live_values(count: u64) -> Builder {
    let (mut b, root) = kernel([4, 1, 1]);
    let lane = b.builtin(Builtin::LocalId(0));
    let sum = b.var("sum", Scalar::U32);
    let load = |n| {
        let place = at(&mut b, root, 8 + n);
        let loaded = b.load(Scalar::U32, place);
        b.add(loaded, lane)
    };
    let held: Vec<_> = (0..count).map(load).collect();
    held.into_iter().rev().for_each(|value| mix(&mut b, sum, value));
    store_own(&mut b, root, sum);
    b
}

/// Has `count` branches, each of which passes `sum` to the lane below if its bit of the parameter is set.
fn skippable_barriers(count: u32) -> Builder {
    let (mut b, root) = kernel([4, 1, 1]);
    let taken = b.param(Scalar::U64);
    let shared = b.local("shared", 16);
    let lane = id(&mut b, Builtin::LocalId(0));
    let above = b.binary_imm(BinaryOp::Add, lane, 1);
    let above = b.binary_imm(BinaryOp::And, above, 3);
    let first = b.cast(Scalar::U32, lane);
    let sum = b.var_from("sum", first);
    for n in 0..count {
        let bit = b.binary_imm(BinaryOp::And, taken, 1u64 << (n % 64));
        let set = b.compare_imm(CompareOp::Ne, bit, 0);
        b.when(set, |b| {
            let own = b.get(sum);
            b.store(Place { root: shared, index: lane }, own);
            b.push(Op::Barrier);
            let passed = b.load(Scalar::U32, Place { root: shared, index: above });
            b.set(sum, passed);
            b.push(Op::Barrier);
        });
        let term = b.constant(n);
        mix(&mut b, sum, term);
    }
    store_own(&mut b, root, sum);
    b
}

#[test]
fn values_pass_from_part_to_part() {
    let data: Vec<u32> = (0..1508).collect();
    let expected: Vec<_> = (0..8).map(|item| mixed(0, (8..1508).rev().map(|n| n + item % 4))).collect();
    assert_eq!(run(live_values(1500), [2, 1, 1], &[], &data)[..8], expected);
}

#[test]
fn a_group_may_skip_any_number_of_barriers() {
    for taken in [0, u64::MAX, 1 << 63 | 1 << 20 | 1] {
        let passes = (taken.count_ones() as usize) % 4;
        let expected: Vec<_> = (0..4).map(|lane| mixed((lane + passes as u32) % 4, 0..64)).collect();
        assert_eq!(run(skippable_barriers(64), [1; 3], &[taken], &[0u32; 4]), expected);
    }
}

#[test]
fn items_take_their_own_number_of_turns_of_a_loop_that_spans_parts() {
    let (mut b, root) = kernel([2, 2, 1]);
    let item = b.builtin(Builtin::SubgroupLane);
    let left = b.var_from("left", item);
    let sum = b.var("sum", Scalar::U32);
    b.repeat(|b, label| {
        let turns = b.get(left);
        let over = b.compare_imm(CompareOp::Eq, turns, 0);
        b.break_if(over, label);
        mix_up_to(b, sum, 1000);
        let row = b.builtin(Builtin::LocalId(1));
        mix(b, sum, row);
        let turns = b.binary_imm(BinaryOp::Sub, turns, 1);
        b.set(left, turns);
    });
    let index = b.cast(Scalar::U64, item);
    let sum = b.get(sum);
    b.store(Place { root, index }, sum);
    let expected: Vec<_> = (0..4).map(|item| mixed(0, (0..item).flat_map(|_| (0..1000).chain([item / 2])))).collect();
    assert_eq!(run(b, [1; 3], &[], &[9u32; 4]), expected);
}

#[test]
fn an_item_may_give_way_in_a_part() {
    let (mut b, root) = kernel([2, 1, 1]);
    let lane = b.builtin(Builtin::LocalId(0));
    let sum = b.var_from("sum", lane);
    mix_up_to(&mut b, sum, 1000);
    // The first item waits for the second.
    let arrived = at(&mut b, root, 2);
    b.push(Op::AtomicStore(arrived, lane));
    b.repeat(|b, label| {
        let last = b.emit(Scalar::U32, Expr::AtomicLoad(arrived));
        let both = b.compare_imm(CompareOp::Eq, last, 1);
        b.break_if(both, label);
    });
    mix_up_to(&mut b, sum, 1000);
    store_own(&mut b, root, sum);
    let expected = [0, 1].map(|lane| mixed(lane, (0..1000).chain(0..1000)));
    assert_eq!(run(b, [1; 3], &[], &[0u32; 3])[..2], expected);
}

#[test]
fn the_largest_function_does_not_grow_with_the_kernel() {
    let largest = |count| function_sizes(&live_values(count).finish()).into_iter().max().unwrap();
    assert!(largest(20_000) <= largest(2000) + 100);
}

#[test]
fn ten_times_the_skippable_barriers_make_about_ten_times_the_code() {
    let total = |count| function_sizes(&skippable_barriers(count).finish()).into_iter().sum::<usize>();
    assert!(total(500) < 12 * total(50), "{} against {}", total(500), total(50));
}
