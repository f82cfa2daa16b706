use falx_ir::{AtomicOp, BinaryOp, Builder, Builtin, CompareOp, Expr, Grid, Location, Op, Place, Scalar, UnaryOp};

use super::*;

fn both(name: &str, kernel: &Kernel) {
    kernel.verify().unwrap();
    for (dialect, extension) in [(Dialect::Cuda, "cu"), (Dialect::OpenCl, "cl")] {
        insta::assert_snapshot!(format!("{name}.{extension}"), emit(kernel, &Options::new(dialect)).unwrap().text);
    }
}

pub(crate) fn saxpy() -> Kernel {
    let mut b = Builder::new("saxpy", Grid::Groups([256, 1, 1]));
    let x = b.argument("x", false);
    let y = b.argument("y", true);
    let a = b.param(Scalar::F32);
    let len = b.param(Scalar::U64);
    let [group, lane] =
        [Builtin::GroupId(0), Builtin::LocalId(0)].map(|id| b.builtin(id)).map(|id| b.cast(Scalar::U64, id));
    let first = b.binary_imm(BinaryOp::Mul, group, 256);
    let index = b.binary(BinaryOp::Add, first, lane);
    let inside = b.compare(CompareOp::Lt, index, len);
    b.when(inside, |b| {
        b.at(Location { file: r"src\main.rs", line: 12, column: 5 });
        let [old, term] = [y, x].map(|root| b.load(Scalar::F32, Place { root, index }));
        let product = b.binary(BinaryOp::Mul, a, term);
        let sum = b.binary(BinaryOp::Add, old, product);
        b.store(Place { root: y, index }, sum);
    });
    b.finish()
}

#[test]
fn a_plain_kernel() {
    both("saxpy", &saxpy());
}

pub(crate) fn semantics() -> Kernel {
    let mut b = Builder::new("größe", Grid::Groups([1, 1, 1]));
    let root = b.argument("short", true);
    let n = b.param(Scalar::I32);
    let x = b.param(Scalar::F32);
    let narrow = b.cast(Scalar::U16, n);
    let least = b.constant(i32::MIN);
    let results = [
        b.binary(BinaryOp::Add, n, least),
        b.binary(BinaryOp::Shl, n, n),
        b.binary(BinaryOp::Mul, narrow, narrow),
        b.unary(UnaryOp::LeadingZeros, narrow),
        b.cast(Scalar::I8, x),
        b.constant(f32::NAN),
    ];
    for (index, result) in results.into_iter().enumerate() {
        let index = b.constant(index as u64 * 4);
        b.store(Place { root, index }, result);
    }
    b.finish()
}

#[test]
fn what_c_leaves_undefined_is_spelled_out() {
    both("semantics", &semantics());
}

pub(crate) fn loops() -> Kernel {
    let mut b = Builder::new("main", Grid::Groups([8, 8, 1]));
    let total = b.argument("kernel", true);
    let tile = b.local("tile", 256);
    let table = b.table("WEIGHTS", &1f32.to_le_bytes());
    let count = b.var("r#loop", Scalar::U32);
    let index = b.constant(0u64);
    b.repeat(|b, outer| {
        b.push(Op::Barrier);
        b.repeat(|b, inner| {
            let turn = b.get(count);
            let next = b.binary_imm(BinaryOp::Add, turn, 1);
            b.set(count, next);
            let seen = b.atomic(AtomicOp::Max, Place { root: tile, index }, next);
            for (limit, jump) in [(1, Op::Break(inner)), (2, Op::Continue(outer)), (3, Op::Break(outer))] {
                let reached = b.compare_imm(CompareOp::Eq, seen, limit);
                b.when(reached, |b| b.push(jump));
            }
        });
        let weight = b.load(Scalar::F32, Place { root: table, index });
        b.atomic(AtomicOp::Add, Place { root: total, index }, weight);
    });
    b.finish()
}

#[test]
fn nested_loops_with_local_memory_and_atomics() {
    both("loops", &loops());
}

#[test]
fn line_information_names_the_rust_file() {
    let options = Options { line_info: true, ..Options::new(Dialect::Cuda) };
    assert!(emit(&saxpy(), &options).unwrap().text.contains("#line 12 \"src/main.rs\"\n        y_["));
}

#[test]
fn a_kernel_that_may_start_early_has_no_restricted_pointer() {
    let mut kernel = saxpy();
    for root in &mut kernel.roots {
        let falx_ir::Space::Global(global) = &mut root.space else { unreachable!() };
        global.restrict = true;
    }
    for chain in [false, true] {
        let source = emit(&kernel, &Options { chain, ..Options::new(Dialect::Cuda) }).unwrap();
        let found = ["griddepcontrol.wait", "__restrict__"].map(|word| source.text.contains(word));
        assert_eq!((source.chained, found), (chain, [chain, !chain]));
    }
}

#[test]
fn nvrtc_is_not_told_the_alignment_of_a_restricted_input() {
    let mut kernel = saxpy();
    for root in &mut kernel.roots {
        let falx_ir::Space::Global(global) = &mut root.space else { unreachable!() };
        global.restrict = true;
        global.aligned = true;
    }
    for chain in [false, true] {
        let text = emit(&kernel, &Options { chain, ..Options::new(Dialect::Cuda) }).unwrap().text;
        assert_eq!(["x_", "y_"].map(|name| text.contains(&format!("assume_aligned({name}"))), [chain, true]);
    }
}

#[test]
fn opencl_refuses_subgroups() {
    let mut b = Builder::new("vote", Grid::Groups([32, 1, 1]));
    let yes = b.constant(true);
    b.emit(Scalar::U64, Expr::Ballot(yes));
    assert_eq!(emit(&b.finish(), &Options::new(Dialect::OpenCl)).unwrap_err(), Unsupported::Subgroups);
}

#[test]
fn opencl_braces_nest_no_deeper_than_clang_allows() {
    fn chain(b: &mut Builder, place: Place, n: falx_ir::Value, arms: u32) {
        let Some(arm) = arms.checked_sub(1) else { return };
        let matches = b.compare_imm(CompareOp::Eq, n, arm);
        let value = b.constant(arm);
        b.if_else(matches, |b| b.store(place, value), |b| chain(b, place, n, arm));
    }
    let mut b = Builder::new("chain", Grid::Groups([1, 1, 1]));
    let place = Place { root: b.argument("out", true), index: b.constant(0u64) };
    let n = b.param(Scalar::U32);
    chain(&mut b, place, n, 300);
    let text = emit(&b.finish(), &Options::new(Dialect::OpenCl)).unwrap().text;
    let depths = text.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '{') - i32::from(c == '}');
        Some(*depth)
    });
    assert_eq!((depths.max(), text.matches("out_[0ul] = ").count()), (Some(128), 300));
}
