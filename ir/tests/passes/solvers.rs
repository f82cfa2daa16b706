//! What the passes make of the loops and indices that solvers are written with.

use falx_ir::{
    BinaryOp, Builder, Builtin, CompareOp, Expr, Grid, Kernel, KnownRange, LatePasses, Op, Options, Place, Proof,
    Scalar, Shape, Space, Subgroups, Unroll, Value, optimize_late, prepare,
};

use crate::launch::{Arguments, at, check_below, count, for_each, read, slice};

/// Groups of two subgroups, with everything small.
fn shape() -> Shape {
    let mut shape = Shape::new([8, 1, 1]);
    shape.range = KnownRange::AtMost(1 << 10);
    shape.small_words = u64::MAX;
    shape.small_buffers = true;
    shape.subgroups = Some(Subgroups { size: 4, in_order: true });
    shape
}

fn prepared(b: Builder) -> Kernel {
    prepare(&b.finish(), &shape(), &Options::ALL).unwrap().kernel
}

/// How many 64-bit sums, products, quotients and comparisons each loop has, outside its branches.
fn long_operations(kernel: &Kernel) -> Vec<usize> {
    let is_long = |op: &Op| matches!(*op, Op::Let(_, Expr::Binary(_, x, _) | Expr::Compare(_, x, _)) if kernel.ty(x) == Scalar::U64);
    let mut counts = Vec::new();
    kernel.walk(|inst| {
        if let Op::Loop(_, body, _) = &inst.op {
            counts.push(body.iter().filter(|inst| is_long(&inst.op)).count());
        }
    });
    counts
}

#[test]
fn a_binary_search_runs_in_32_bits_and_has_a_second_version_only_if_its_end_may_wrap() {
    for (before_end, versions) in [(0, 1), (1, 2)] {
        let mut b = Builder::new("search", Grid::Range(1));
        let table = slice(&mut b, "table", false);
        let end = b.binary_imm(BinaryOp::Sub, table.1, before_end);
        let low = b.var("low", Scalar::U64);
        let high = b.var_from("high", end);
        b.repeat(|b, label| {
            let [from, to] = [low, high].map(|var| b.get(var));
            let done = b.le(to, from);
            b.break_if(done, label);
            let width = b.sub(to, from);
            let half = b.binary_imm(BinaryOp::Div, width, 2);
            let middle = b.add(from, half);
            let entry = read(b, table, middle);
            let is_before = b.compare_imm(CompareOp::Lt, entry, 7);
            let after = b.binary_imm(BinaryOp::Add, middle, 1);
            b.if_else(is_before, |b| b.set(low, after), |b| b.set(high, middle));
        });
        let long = long_operations(&prepared(b));
        assert_eq!((long[0], long.len()), (0, versions));
    }
}

#[test]
fn a_short_loop_takes_neither_its_array_nor_its_table_from_memory() {
    let mut b = Builder::new("weigh", Grid::Range(1));
    let data = slice(&mut b, "data", true);
    let table = b.table("weights", &[3u32, 1, 4, 1, 5, 9].map(u32::to_le_bytes).concat());
    let own = b.private("own", 24);
    let six = b.constant(6u64);
    for_each(&mut b, six, |b, index| {
        let word = read(b, data, index);
        let weight = b.load(Scalar::U32, Place { root: table, index });
        let product = b.mul(word, weight);
        b.store(Place { root: own, index }, product);
    });
    for_each(&mut b, six, |b, index| {
        let product = b.load(Scalar::U32, Place { root: own, index });
        b.store(Place { root: data.0, index }, product);
    });
    let kernel = prepared(b);
    let is_array = |place: Place| matches!(kernel[place.root].space, Space::Private(_) | Space::Constant(_));
    assert!(!kernel.contains(|op| op.access().is_some_and(|(place, _)| is_array(place))), "{kernel}");
}

#[test]
fn the_host_proves_wrapped_neighbours_and_indices_from_a_table() {
    let mut b = Builder::new("neighbours", Grid::Range(1));
    let ring = slice(&mut b, "ring", false);
    let weights = slice(&mut b, "weights", false);
    let x = b.builtin(Builtin::Id(0));
    let n = b.builtin(Builtin::Range(0));
    let is_first = b.compare_imm(CompareOp::Eq, x, 0);
    let [last, before] = [n, x].map(|value| b.binary_imm(BinaryOp::Sub, value, 1));
    let left = b.select(is_first, last, before);
    read(&mut b, ring, left);
    let table = b.table("kinds", &[2, 0, 5, 1]);
    let index = b.binary_imm(BinaryOp::And, x, 3);
    let kind = b.load(Scalar::U8, Place { root: table, index });
    let kind = b.cast(Scalar::U64, kind);
    read(&mut b, weights, kind);

    let proof = Proof::of(&b.finish(), &shape()).unwrap();
    let holds = |lengths: [u64; 2]| proof.holds([10, 1, 1], &Arguments::linear(vec![], lengths.into(), 10).params());
    assert_eq!([[10, 6], [9, 6], [10, 5]].map(holds), [true, false, false]);
}

#[test]
fn a_loop_that_only_subgroups_disagree_on_takes_one_vote() {
    let mut b = Builder::new("rows", Grid::NdRange(1));
    let out = slice(&mut b, "out", true);
    let id = b.builtin(Builtin::IdInGroup(0));
    check_below(&mut b, id, out.1);
    let rows = b.binary_imm(BinaryOp::Div, id, 4);
    let rows = b.mul(rows, out.1);
    for_each(&mut b, rows, |b, row| {
        let lane = b.builtin(Builtin::SubgroupLane);
        let theirs = b.emit(Scalar::U32, Expr::Shuffle(lane, lane));
        let place = at(b, out, row);
        b.store(place, theirs);
    });
    // The other is the loop's look at whether anyone has faulted, once in many turns.
    assert_eq!(count(&prepared(b), |op| matches!(op, Op::Let(_, Expr::Ballot(_)))), 2);
}

#[test]
fn a_loop_over_a_list_of_indices_asks_to_be_unrolled() {
    let mut b = Builder::new("neighbours", Grid::Range(1));
    let list = slice(&mut b, "list", false);
    let atoms = slice(&mut b, "atoms", false);
    for_each(&mut b, list.1, |b, k| {
        let neighbour = read(b, list, k);
        let neighbour = b.cast(Scalar::U64, neighbour);
        read(b, atoms, neighbour);
    });
    assert!(prepared(b).contains(|op| matches!(op, Op::Loop(_, _, Unroll::By(4)))));
}

#[test]
fn a_loop_along_a_row_loads_it_wide_and_still_steps_down_a_column() {
    let mut b = Builder::new("product", Grid::Range(1));
    let matrix = b.argument("matrix", false);
    let out = b.argument("out", true);
    let n = b.param(Scalar::U64);
    let id = b.builtin(Builtin::Id(0));
    let start = b.mul(id, n);
    let sum = b.var("sum", Scalar::U32);
    for_each(&mut b, n, |b, k| {
        let down = b.mul(k, n);
        let indices = [b.add(start, k), b.add(down, id)];
        let [x, y] = indices.map(|index| b.load(Scalar::U32, Place { root: matrix, index }));
        let product = b.mul(x, y);
        let before = b.get(sum);
        let after = b.add(before, product);
        b.set(sum, after);
    });
    let sum = b.get(sum);
    b.store(Place { root: out, index: id }, sum);
    let mut shape = shape();
    shape.aligned = true;
    let mut kernel = prepare(&b.finish(), &shape, &Options::ALL).unwrap().kernel;
    optimize_late(&mut kernel, LatePasses::all());

    let is_long_product =
        |op: &Op| matches!(*op, Op::Let(it, Expr::Binary(BinaryOp::Mul, ..)) if kernel.ty(it) == Scalar::U64);
    let is_wanted_loop = |op: &Op| {
        let Op::Loop(_, body, _) = op else { return false };
        body.iter().any(|inst| matches!(inst.op, Op::LoadWide(..)))
            && !body.iter().any(|inst| is_long_product(&inst.op))
    };
    assert!(kernel.contains(is_wanted_loop), "{kernel}");
}

/// `for j in list { if atoms[j] < 7 { out[j] = atoms[j] } }`, with no checks. It may write `list` in place of `out`.
fn neighbour_loop(is_list_writable: bool) -> Builder {
    let mut b = Builder::new("neighbours", Grid::Range(1));
    let (list, len) = slice(&mut b, "list", is_list_writable);
    let atoms = b.argument("atoms", false);
    let out = if is_list_writable { list } else { b.argument("out", true) };
    for_each(&mut b, len, |b, k| {
        let neighbour = b.load(Scalar::U32, Place { root: list, index: k });
        let index = b.cast(Scalar::U64, neighbour);
        let atom = b.load(Scalar::U32, Place { root: atoms, index });
        let is_near = b.compare_imm(CompareOp::Lt, atom, 7);
        b.when(is_near, |b| b.store(Place { root: out, index }, atom));
    });
    b
}

/// The first letter of each root that each loop accesses, in order.
fn accesses_in_loops(kernel: &Kernel) -> Vec<String> {
    let mut loops = Vec::new();
    kernel.walk(|inst| {
        if matches!(inst.op, Op::Loop(..)) {
            let mut letters = String::new();
            inst.walk(&mut |inst| letters.extend(inst.op.access().map(|(place, _)| &kernel[place.root].name[..1])));
            loops.push(letters);
        }
    });
    loops
}

#[test]
fn a_batch_of_turns_loads_its_indices_and_then_its_data_ahead_of_any_branch() {
    let mut kernel = prepared(neighbour_loop(false));
    optimize_late(&mut kernel, LatePasses::LOADS);
    let batch = |turns| ["l", "a", "o"].map(|letter| letter.repeat(turns)).concat();
    assert_eq!(accesses_in_loops(&kernel), [16, 4, 1].map(batch));
}

#[test]
fn no_load_passes_a_store_that_may_change_its_index() {
    let mut kernel = prepared(neighbour_loop(true));
    optimize_late(&mut kernel, LatePasses::LOADS);
    assert_eq!(accesses_in_loops(&kernel), [16, 4, 1].map(|turns| "lal".repeat(turns)));
}

#[test]
fn the_late_passes_still_know_that_a_length_is_small() {
    let kernel = prepared(neighbour_loop(false));
    let definitions = kernel.definitions();
    let is_parameter = |value: Value| matches!(definitions[value.index()], Some(Expr::Param(_)));
    let mut uses = Vec::new();
    kernel.walk(|inst| {
        inst.op.operands(|it| uses.extend((is_parameter(it) && kernel.ty(it) == Scalar::U64).then_some(&inst.op)));
    });
    assert!(matches!(uses[..], [&Op::Let(low, Expr::Cast(_))] if kernel.ty(low) == Scalar::U32), "{kernel}");
}

#[test]
fn an_outer_loop_ends_after_a_turn_if_its_stride_covers_its_range() {
    for (rows, is_single) in [(8, true), (9, false)] {
        let mut b = Builder::new("rows", Grid::NdRange(1));
        let out = slice(&mut b, "out", true);
        let [group, lane] = [Builtin::Group(0), Builtin::IdInGroup(0)].map(|id| b.builtin(id));
        let first = b.binary_imm(BinaryOp::Mul, group, rows);
        let end = b.binary_imm(BinaryOp::Add, first, rows);
        let start = b.add(first, lane);
        let row = b.var_from("row", start);
        b.repeat(|b, label| {
            let index = b.get(row);
            let is_done = b.le(end, index);
            b.break_if(is_done, label);
            for_each(b, out.1, |b, k| b.store(Place { root: out.0, index }, k));
            let next = b.binary_imm(BinaryOp::Add, index, 8);
            b.set(row, next);
        });
        let ends_at_once = |op: &Op| matches!(op, Op::Loop(_, body, _) if body.last().unwrap().op.is_jump());
        assert_eq!(prepared(b).contains(ends_at_once), is_single);
    }
}
