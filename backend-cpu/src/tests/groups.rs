//! Ids, barriers, private memory, atomics, and items that wait for each other.

use falx_core::ErrorKind;
use falx_ir::{AtomicOp, BinaryOp, Builtin, CompareOp, Expr, Op, Place, Scalar};

use super::{at, global_id, id, kernel, open, run};

#[test]
fn every_item_of_a_three_dimensional_grid_runs_once() {
    let size = [2, 3, 4];
    let groups = [5, 1, 7];
    let (mut b, root) = kernel(size);
    let mut index = b.constant(0u64);
    for (builtin, counts) in [(Builtin::GroupId as fn(u8) -> Builtin, groups), (Builtin::LocalId, size)] {
        for axis in (0..3).rev() {
            let outer = b.binary_imm(BinaryOp::Mul, index, counts[axis]);
            let id = id(&mut b, builtin(axis as u8));
            index = b.add(outer, id);
        }
    }
    let subgroup = b.builtin(Builtin::SubgroupId);
    b.atomic(AtomicOp::Add, Place { root, index }, subgroup);
    assert_eq!(run(b, groups, &[], &[1u32; 840]), (0..840).map(|n| 1 + n % 24 / 4).collect::<Vec<_>>());
}

#[test]
fn values_variables_and_private_arrays_survive_barriers_in_a_loop() {
    let (mut b, root) = kernel([8, 1, 1]);
    let shared = b.local("shared", 32);
    let own = b.private("own", 4);
    let index = global_id(&mut b);
    let lane = id(&mut b, Builtin::LocalId(0));
    let first = b.load(Scalar::U32, Place { root, index });
    let kept = at(&mut b, own, 0);
    b.store(kept, first);
    let held = b.var_from("held", first);
    let turn = b.var("turn", Scalar::U8);
    // Each turn passes every item's value to the lane below.
    b.repeat(|b, label| {
        let turns = b.get(turn);
        let enough = b.compare_imm(CompareOp::Eq, turns, 3);
        b.break_if(enough, label);
        let value = b.get(held);
        b.store(Place { root: shared, index: lane }, value);
        let above = b.binary_imm(BinaryOp::Add, lane, 1);
        let above = b.binary_imm(BinaryOp::And, above, 7);
        b.push(Op::Barrier);
        let value = b.load(Scalar::U32, Place { root: shared, index: above });
        b.set(held, value);
        b.push(Op::Barrier);
        let turns = b.binary_imm(BinaryOp::Add, turns, 1);
        b.set(turn, turns);
    });
    let held = b.get(held);
    let kept = b.load(Scalar::U32, kept);
    let held = b.binary_imm(BinaryOp::Mul, held, 1000);
    let sum = b.add(held, kept);
    b.store(Place { root, index }, sum);

    let expected: Vec<u32> = (0..800).map(|n| (n / 8 * 8 + (n + 3) % 8) * 1000 + n).collect();
    assert_eq!(run(b, [100, 1, 1], &[], &(0..800).collect::<Vec<u32>>()), expected);
}

#[test]
fn an_item_may_spin_until_a_later_item_of_its_group_writes() {
    let (mut b, root) = kernel([16, 1, 1]);
    let ticket = b.local("ticket", 8);
    let lane = id(&mut b, Builtin::LocalId(0));
    let ticket = at(&mut b, ticket, 0);
    let last = b.constant(15u64);
    b.store(ticket, last);
    b.push(Op::Barrier);
    // The lanes take turns from the last to the first, and each notes its place in the order.
    b.repeat(|b, label| {
        let now = b.emit(Scalar::U64, Expr::AtomicLoad(ticket));
        let mine = b.eq(now, lane);
        b.break_if(mine, label);
    });
    let counter = at(&mut b, root, 16);
    let one = b.constant(1u32);
    let order = b.atomic(AtomicOp::Add, counter, one);
    let below = b.binary_imm(BinaryOp::Sub, lane, 1);
    b.push(Op::AtomicStore(ticket, below));
    b.push(Op::Barrier);
    b.store(Place { root, index: lane }, order);
    assert_eq!(run(b, [1; 3], &[], &[0u32; 17]), [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 16]);
}

#[test]
fn float_atomics_lose_no_update() {
    let (mut b, root) = kernel([64, 1, 1]);
    let place = at(&mut b, root, 0);
    let half = b.constant(0.5f32);
    b.atomic(AtomicOp::Add, place, half);
    assert_eq!(run(b, [4000, 1, 1], &[], &[1.0f32]), [128_001.0]);
}

#[test]
fn a_private_array_may_be_far_larger_than_a_stack() {
    let (mut b, root) = kernel([2, 1, 1]);
    let large = b.private("large", 64 << 20);
    let index = global_id(&mut b);
    let end = at(&mut b, large, (8 << 20) - 1);
    b.store(end, index);
    b.push(Op::Barrier);
    let kept = b.load(Scalar::U64, end);
    b.store(Place { root, index }, kept);
    assert_eq!(run(b, [2, 1, 1], &[], &[9u64; 4]), [0, 1, 2, 3]);
}

#[test]
fn private_arrays_beyond_the_address_space_are_refused() {
    let (mut b, _) = kernel([1024, 1, 1]);
    b.private("vast", 1 << 60);
    b.push(Op::Barrier);
    assert_eq!(open().compile(&b.finish()).err().unwrap().kind(), ErrorKind::OutOfMemory);
}
