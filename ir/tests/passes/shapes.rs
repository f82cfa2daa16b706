//! What the passes make of particular kernels.

use falx_ir::{
    BinaryOp, Builder, Builtin, CompareOp, Expr, Grid, Kernel, KnownRange, Message, Op, Options, Place, Prepared,
    Proof, Root, Scalar, Shape, Space, Value, Var, is_cold, prepare,
};

use crate::launch::{Arguments, at, count, for_each, optimised, read, slice};

/// `out[i] = (0..n).map(|k| term(k)).sum()`, over `(x, out, n)`.
fn summing(term: impl FnOnce(&mut Builder, (Root, Value), Value, Value) -> Value) -> Prepared {
    let mut b = Builder::new("sum", Grid::Range(1));
    let x = slice(&mut b, "x", false);
    let out = slice(&mut b, "out", true);
    let n = b.param(Scalar::U64);
    let sum = b.var("sum", Scalar::U32);
    for_each(&mut b, n, |b, k| {
        let term = term(b, x, k, n);
        let old = b.get(sum);
        let new = b.add(old, term);
        b.set(sum, new);
    });
    let i = b.builtin(Builtin::Id(0));
    let place = at(&mut b, out, i);
    let sum = b.get(sum);
    b.store(place, sum);
    optimised(b)
}

/// How many branches each loop holds.
fn branches_in_loops(kernel: &Kernel) -> Vec<usize> {
    let mut branches = Vec::new();
    kernel.walk(|inst| {
        if let Op::Loop(_, body, _) = &inst.op {
            branches.push(body.iter().filter(|inst| matches!(inst.op, Op::If(..))).count());
        }
    });
    branches
}

#[test]
fn an_element_wise_kernel_moves_sixteen_bytes_at_a_time() {
    let mut b = Builder::new("double", Grid::Range(1));
    let data = slice(&mut b, "data", true);
    let i = b.builtin(Builtin::Id(0));
    let old = read(&mut b, data, i);
    let new = b.add(old, old);
    let place = at(&mut b, data, i);
    b.store(place, new);
    insta::assert_snapshot!("before", b.kernel());
    insta::assert_snapshot!("after", optimised(b).kernel);
}

#[test]
fn the_fields_of_an_element_move_together_only_if_they_are_aligned() {
    for (first, in_wide_accesses, expected) in [(0u64, 8, [3, 2, 1, 0, 4, 5]), (1, 4, [0, 4, 3, 2, 1, 5])] {
        let mut b = Builder::new("reverse", Grid::NdRange(1));
        let root = b.argument("data", true);
        let i = b.builtin(Builtin::Group(0));
        let lane = b.builtin(Builtin::IdInGroup(0));
        let start = b.binary_imm(BinaryOp::Mul, i, 4);
        let others = b.compare_imm(CompareOp::Ne, lane, 0);
        b.when(others, |b| b.push(Op::Return));
        let places = [0, 1, 2, 3].map(|field| Place { root, index: b.binary_imm(BinaryOp::Add, start, first + field) });
        let fields = places.map(|place| b.load(Scalar::U32, place));
        places.into_iter().zip(fields.into_iter().rev()).for_each(|(place, field)| b.store(place, field));
        let prepared = optimised(b);
        let mut wide = 0;
        prepared.kernel.walk(|inst| {
            if let Op::LoadWide(values, _) | Op::StoreWide(_, values) = &inst.op {
                wide += values.len();
            }
        });
        let (_, buffers) = Arguments::linear(vec![(0..6).collect()], vec![], 8).launch(&prepared);
        assert_eq!((wide, &buffers[0][..]), (in_wide_accesses, &expected[..]));
    }
}

#[test]
fn a_strided_loop_has_a_version_with_only_its_exit_test() {
    let prepared = summing(|b, x, k, n| {
        let row = b.mul(k, n);
        let column = b.builtin(Builtin::Id(0));
        let index = b.add(row, column);
        read(b, x, index)
    });
    assert_eq!(branches_in_loops(&prepared.kernel), [1, 2]);
}

#[test]
fn a_loop_with_two_ends_has_a_version_with_one_and_still_stops_at_the_nearer() {
    let mut b = Builder::new("zip", Grid::Range(1));
    let out = b.argument("out", true);
    let first = b.param(Scalar::U64);
    let second = b.param(Scalar::U64);
    let other = b.var("other", Scalar::U64);
    let index = b.constant(0u64);
    for_each(&mut b, first, |b, k| {
        let at = b.get(other);
        let over = b.le(second, at);
        b.when(over, |b| b.push(Op::Return));
        let next = b.binary_imm(BinaryOp::Add, at, 1);
        b.set(other, next);
        let k = b.cast(Scalar::U32, k);
        b.store(Place { root: out, index }, k);
    });
    let prepared = optimised(b);
    assert_eq!(branches_in_loops(&prepared.kernel), [1, 2]);
    let last = |ends: [u64; 2]| Arguments::linear(vec![vec![9]], ends.into(), 1).launch(&prepared).1[0][0];
    assert_eq!([[4, 4], [4, 3], [3, 4], [4, 0], [0, 4]].map(last), [3, 2, 2, 9, 9]);
}

#[test]
fn a_stride_that_wraps_back_into_bounds_still_faults() {
    let prepared = summing(|b, x, k, _| {
        let index = b.binary_imm(BinaryOp::Mul, k, 1u64 << 62);
        read(b, x, index)
    });
    let (fault, _) = Arguments::linear(vec![vec![0; 4], vec![0]], vec![4, 1, 5], 1).launch(&prepared);
    assert_eq!(fault.unwrap().message, "index out of bounds: the len is 4 but the index is 4611686018427387904");
}

#[test]
fn a_gather_in_a_loop_is_checked_without_a_branch_and_still_reports_its_index() {
    let prepared = summing(|b, x, k, _| {
        let column = read(b, x, k);
        let column = b.cast(Scalar::U64, column);
        read(b, x, column)
    });
    // The unrolled loop, the one for its last turns, and the checked one.
    assert_eq!(branches_in_loops(&prepared.kernel), [1, 1, 3]);
    let launch = |x: [u32; 3]| Arguments::linear(vec![x.into(), vec![0]], vec![3, 1, 3], 1).launch(&prepared);
    assert_eq!(launch([2, 2, 1]).1[1], [4]);
    assert_eq!(launch([2, 9, 1]).0.unwrap().message, "index out of bounds: the len is 3 but the index is 9");
}

#[test]
fn a_gather_by_signed_indices_is_checked_without_a_branch_and_refuses_a_negative_one() {
    let prepared = summing(|b, x, k, _| {
        let place = at(b, x, k);
        let column = b.load(Scalar::I32, place);
        let column = b.cast(Scalar::U64, column);
        read(b, x, column)
    });
    assert_eq!(branches_in_loops(&prepared.kernel), [1, 1, 3]);
    let (fault, _) = Arguments::linear(vec![vec![1, u32::MAX], vec![0]], vec![2, 1, 2], 1).launch(&prepared);
    assert_eq!(fault.unwrap().message, "index out of bounds: the len is 2 but the index is 18446744073709551615");
}

#[test]
fn the_path_of_a_fault_is_cold_and_no_other() {
    let kernel = summing(|b, x, k, _| read(b, x, k)).kernel;
    let fault_site = (0..).map(Var).find(|&var| kernel[var].name == "fault_site").unwrap();
    let mut sites = 0;
    kernel.walk(|inst| {
        for block in inst.op.blocks() {
            let notes = block.iter().any(|inst| matches!(inst.op, Op::Set(var, _) if var == fault_site));
            let claims = block.iter().any(|inst| inst.op.is_atomic());
            assert_eq!(is_cold(block), notes || claims, "{kernel}");
            sites += usize::from(notes);
        }
    });
    assert_eq!(sites, 2);
}

/// Each item puts `x[id]` in local memory, and after a barrier `then` gets what the next item put there.
fn passing_on(then: impl FnOnce(&mut Builder, (Root, Value), Value)) -> Prepared {
    let mut b = Builder::new("pass", Grid::NdRange(1));
    let x = slice(&mut b, "x", false);
    let root = b.local("tile", 4 * 8);
    let lane = b.builtin(Builtin::IdInGroup(0));
    let mine = read(&mut b, x, lane);
    b.store(Place { root, index: lane }, mine);
    b.push(Op::Barrier);
    let next = b.binary_imm(BinaryOp::Add, lane, 1);
    let index = b.binary_imm(BinaryOp::Rem, next, 8);
    let theirs = b.load(Scalar::U32, Place { root, index });
    let theirs = b.cast(Scalar::U64, theirs);
    then(&mut b, x, theirs);
    optimised(b)
}

#[test]
fn what_a_faulted_item_never_wrote_neither_keeps_a_loop_going_nor_hides_its_fault() {
    let as_bound = passing_on(|b, _, theirs| for_each(b, theirs, |_, _| {}));
    let as_index = passing_on(|b, x, theirs| _ = read(b, x, theirs));
    for prepared in [as_bound, as_index] {
        let (fault, _) = Arguments::linear(vec![vec![1; 7]], vec![7], 8).launch(&prepared);
        assert_eq!(fault.unwrap().message, "index out of bounds: the len is 7 but the index is 7");
    }
}

#[test]
fn a_short_loop_does_not_poll_for_faults_even_if_local_memory_ends_it() {
    let prepared = passing_on(|b, _, theirs| {
        let end = b.constant(8u64);
        for_each(b, end, |b, k| {
            let found = b.eq(k, theirs);
            b.when(found, |b| b.push(Op::Return));
        });
    });
    assert!(!prepared.kernel.contains(|op| matches!(op, Op::Let(_, Expr::AtomicLoad(_)))), "{}", prepared.kernel);
}

#[test]
fn a_ballot_that_whole_subgroups_reach_needs_no_vote_on_who_has() {
    for (decides, can_fault) in [(Builtin::SubgroupId, false), (Builtin::SubgroupLane, true)] {
        let mut b = Builder::new("ballot", Grid::NdRange(1));
        let id = b.builtin(decides);
        let is_first = b.compare_imm(CompareOp::Eq, id, 0);
        b.when(is_first, |b| _ = b.emit(Scalar::U64, Expr::Ballot(is_first)));
        let prepared = optimised(b);
        let (fault, bindings) = Arguments::linear(vec![], vec![], 8).launch(&prepared);
        assert_eq!([fault.is_some(), !bindings.is_empty()], [can_fault; 2]);
    }
}

#[test]
fn a_check_that_the_group_size_proves_is_removed() {
    let mut b = Builder::new("tile", Grid::NdRange(1));
    let tile = (b.local("tile", 8 * 8), b.constant(8u64));
    let lane = b.builtin(Builtin::IdInGroup(0));
    let place = at(&mut b, tile, lane);
    b.store(place, lane);
    b.push(Op::Barrier);
    let kernel = optimised(b).kernel;
    assert_eq!((kernel.bindings().count(), count(&kernel, |op| matches!(op, Op::If(..)))), (0, 0));
}

#[test]
fn a_fault_ends_a_barrier_loop_whose_bound_is_absurd() {
    let mut b = Builder::new("absurd", Grid::NdRange(1));
    let x = slice(&mut b, "x", false);
    let n = b.param(Scalar::U64);
    for_each(&mut b, n, |b, _| {
        let i = b.builtin(Builtin::Id(0));
        read(b, x, i);
        b.push(Op::Barrier);
    });
    let (fault, _) = Arguments::linear(vec![vec![0; 7]], vec![7, u64::MAX], 8).launch(&optimised(b));
    assert_eq!(fault.unwrap().id, [7]);
}

#[test]
fn items_that_wait_for_a_faulted_one_give_up() {
    for barrier in [false, true] {
        let mut b = Builder::new("wait", Grid::NdRange(1));
        let flag = slice(&mut b, "flag", true);
        let i = b.builtin(Builtin::Id(0));
        let healthy = b.compare_imm(CompareOp::Ne, i, 3);
        b.check(healthy, Message::text("item 3 is unwell"));
        b.repeat(|b, label| {
            let index = b.constant(0u64);
            let seen = b.emit(Scalar::U32, Expr::AtomicLoad(Place { root: flag.0, index }));
            let raised = b.compare_imm(CompareOp::Ne, seen, 0);
            b.break_if(raised, label);
        });
        if barrier {
            b.push(Op::Barrier);
        }
        let (fault, _) = Arguments::linear(vec![vec![0]], vec![1], 8).launch(&optimised(b));
        assert_eq!(fault.unwrap().message, "item 3 is unwell");
    }
}

#[test]
fn an_index_from_writable_memory_is_opaque_and_nothing_is_restrict_across_a_barrier() {
    let mut b = Builder::new("chase", Grid::NdRange(1));
    let data = slice(&mut b, "data", true);
    let i = b.builtin(Builtin::Id(0));
    let link = read(&mut b, data, i);
    b.push(Op::Barrier);
    let index = b.cast(Scalar::U64, link);
    let place = at(&mut b, data, index);
    b.store(place, link);
    let kernel = optimised(b).kernel;
    assert_eq!(count(&kernel, |op| matches!(op, Op::Let(_, Expr::Opaque(_)))), 1);
    assert!(matches!(kernel[data.0].space, Space::Global(global) if !global.restrict));
}

#[test]
fn a_refused_allocation_leaves_room_for_smaller_ones() {
    let mut b = Builder::new("allocate", Grid::Range(1));
    let out = b.argument("out", true);
    for (index, bytes) in [17, u64::MAX, 209, 208, 1].into_iter().enumerate() {
        let index = b.constant(index as u64);
        let bytes = b.constant(bytes);
        let offset = b.emit(Scalar::U64, Expr::Alloc(bytes));
        let offset = b.cast(Scalar::U32, offset);
        b.store(Place { root: out, index }, offset);
    }
    let (_, buffers) = Arguments::linear(vec![vec![0; 5]], vec![], 1).launch(&optimised(b));
    assert_eq!(buffers[0], [16, u32::MAX, u32::MAX, 48, u32::MAX]);
}

#[test]
fn a_full_print_log_keeps_whole_lines_and_says_that_it_is_full() {
    let mut b = Builder::new("count", Grid::Range(1));
    let n = b.param(Scalar::U64);
    for_each(&mut b, n, |b, k| b.push(Op::Print(Message::new("{:02} ", vec![k]).unwrap())));
    let prepared = optimised(b);
    let printed = |n| prepared.printed(&Arguments::linear(vec![], vec![n], 1).launch(&prepared).1[0][..16]);
    let five = |truncated| falx_ir::Printed { output: "00 01 02 03 04 ".into(), errors: String::new(), truncated };
    assert_eq!([printed(5), printed(9)], [five(false), five(true)]);
}

#[test]
fn a_malformed_kernel_is_refused_with_the_rule_that_it_breaks() {
    let problem = |build: fn(&mut Builder)| {
        let mut b = Builder::new("wrong", Grid::Range(1));
        build(&mut b);
        prepare(&b.finish(), &Shape::new([1; 3]), &Options::ALL).unwrap_err().problem
    };
    let write_to_input = |b: &mut Builder| {
        let root = b.argument("x", false);
        let index = b.constant(0u64);
        b.store(Place { root, index }, index);
    };
    let mix_types = |b: &mut Builder| {
        let x = b.param(Scalar::U32);
        let y = b.param(Scalar::F32);
        b.add(x, y);
    };
    let stray_break = |b: &mut Builder| {
        let label = b.label();
        b.push(Op::Break(label));
    };
    assert_eq!(problem(write_to_input), "@0 is read-only");
    assert_eq!(problem(mix_types), "`v2: u32 = add v0, v1` is ill-typed or out of place");
    assert_eq!(problem(stray_break), "'l0 does not enclose its break");
}

/// `out[i] = x[i - width]` below the first row of a plane.
fn shift() -> Kernel {
    let mut b = Builder::new("shift", Grid::Range(2));
    let x = slice(&mut b, "x", false);
    let out = slice(&mut b, "out", true);
    let [row, column, width] = [Builtin::Id(0), Builtin::Id(1), Builtin::Range(1)].map(|builtin| b.builtin(builtin));
    let start = b.mul(row, width);
    let first = b.compare_imm(CompareOp::Eq, row, 0);
    let i = b.add(start, column);
    b.when(first, |b| b.push(Op::Return));
    let above = b.sub(i, width);
    let value = read(&mut b, x, above);
    let place = at(&mut b, out, i);
    b.store(place, value);
    b.finish()
}

fn shift_prepared(range: KnownRange, lengths: &[(u32, u64)]) -> Kernel {
    let mut kernel = shift();
    let mut shape = Shape::new([8, 1, 1]);
    shape.range = range;
    shape.small_words = 0b11;
    kernel.fix_parameters(lengths);
    prepare(&kernel, &shape, &Options::ALL).unwrap().kernel
}

#[test]
fn indices_are_checked_in_32_bits_only_where_the_range_proves_that_they_fit() {
    for (side, wide) in [(1 << 15, false), (1 << 16, true)] {
        let kernel = shift_prepared(KnownRange::class_of([side, side, 1], 2), &[]);
        let is_wide =
            |op: &Op| matches!(*op, Op::Let(_, Expr::Compare(CompareOp::Lt, x, _)) if kernel.ty(x).size() == 8);
        assert_eq!(kernel.contains(is_wide), wide, "{kernel}");
    }
}

#[test]
fn exact_sizes_remove_the_checks_that_they_prove_and_no_other() {
    for (lengths, can_fault) in [([20, 30], false), ([19, 30], true), ([20, 29], true)] {
        let kernel = shift_prepared(KnownRange::exactly([10, 3, 1]), &[(0, lengths[0]), (8, lengths[1])]);
        assert_eq!(kernel.bindings().count() > 2, can_fault, "{kernel}");
    }
}

#[test]
fn a_proof_holds_down_to_the_last_element_and_not_where_an_index_wraps() {
    let proof = Proof::of(&shift(), &Shape::new([8, 1, 1])).unwrap();
    let holds = |range, lengths: [u64; 2]| proof.holds(range, lengths.map(u64::to_ne_bytes).as_flattened());
    assert_eq!([[20, 30], [19, 30], [20, 29]].map(|lengths| holds([10, 3, 1], lengths)), [true, false, false]);
    assert!(!holds([1 << 40, 1 << 40, 1], [u64::MAX; 2]));
}
