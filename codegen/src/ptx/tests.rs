use falx_ir::{BinaryOp, Builder, Builtin, FloatMode, Grid, MathOp, Op, Place, Scalar, Space};

use super::*;
use crate::c::tests::{loops, saxpy, semantics};

fn text(kernel: &Kernel, options: &Options) -> String {
    kernel.verify().unwrap();
    emit(kernel, options).text
}

#[test]
fn a_plain_kernel() {
    insta::assert_snapshot!("saxpy", text(&saxpy(), &Options::new(90)));
}

#[test]
fn narrow_integers_shifts_and_casts_keep_their_meaning() {
    insta::assert_snapshot!("semantics", text(&semantics(), &Options::new(50)));
}

#[test]
fn nested_loops_with_local_memory_and_atomics() {
    insta::assert_snapshot!("loops", text(&loops(), &Options::new(75)));
}

#[test]
fn the_header_suits_the_oldest_driver_that_can_run_the_kernel() {
    let header = |kernel: &Kernel, capability| {
        text(kernel, &Options::new(capability)).lines().take(2).collect::<Vec<_>>().join(" ")
    };
    for (capability, target) in [(50, 50), (86, 86), (88, 87), (90, 90), (120, 90), (999, 90)] {
        assert_eq!(header(&saxpy(), capability), format!(".version 8.0 .target sm_{target}"));
    }
    let mut b = Builder::new("large", Grid::Groups([1, 1, 1]));
    (0..513).for_each(|_| _ = b.param(Scalar::U64));
    assert_eq!(header(&b.finish(), 80), ".version 8.1 .target sm_80");
}

#[test]
fn line_information_names_the_rust_file() {
    let text = text(&saxpy(), &Options { line_info: true, ..Options::new(90) });
    assert!(text.contains(".file 1 \"src/main.rs\"\n") && text.contains(".loc 1 12 5\n"), "{text}");
}

#[test]
fn an_odd_path_keeps_its_folders_and_its_file() {
    let mut kernel = saxpy();
    kernel.locations.iter_mut().for_each(|location| location.file = "my src\\größe\"\n.rs");
    let text = text(&kernel, &Options { line_info: true, ..Options::new(90) });
    assert!(text.contains(".file 1 \"my src/gr__e__.rs\"\n"), "{text}");
}

#[test]
fn a_kernel_that_may_start_early_has_no_invariant_load() {
    let mut kernel = saxpy();
    for root in &mut kernel.roots {
        let Space::Global(global) = &mut root.space else { unreachable!() };
        global.restrict = true;
    }
    for (capability, chain, chained) in [(90, true, true), (90, false, false), (89, true, false)] {
        let source = emit(&kernel, &Options { chain, ..Options::new(capability) });
        let found = ["griddepcontrol.wait", "ld.global.nc"].map(|word| source.text.matches(word).count());
        assert_eq!((source.chained, found), (chained, if chained { [1, 0] } else { [0, 1] }));
    }
}

#[test]
fn floats_are_fused_and_approximated_only_on_request() {
    let mut b = Builder::new("wave", Grid::Groups([1, 1, 1]));
    let place = Place { root: b.argument("out", true), index: b.constant(0u64) };
    let [x, y] = [Scalar::F32; 2].map(|ty| b.param(ty));
    let power = b.math(MathOp::Exp, x);
    let product = b.mul(power, y);
    let sum = b.add(product, x);
    let quotient = b.div(sum, y);
    b.store(place, quotient);
    let mut kernel = b.finish();
    // The library's `exp` is never fused.
    for (floats, expected) in [(FloatMode::Exact, [0, 0]), (FloatMode::Fused, [1, 0]), (FloatMode::Fast, [1, 2])] {
        kernel.floats = floats;
        let text = text(&kernel, &Options::new(90));
        assert_eq!(["fma.", ".approx"].map(|word| text.matches(word).count()), expected, "{text}");
    }
}

#[test]
fn local_memory_past_the_static_limit_is_left_to_the_launch() {
    let with = |bytes| {
        let mut b = Builder::new("tiles", Grid::Groups([8, 1, 1]));
        let lane = b.builtin(Builtin::LocalId(0));
        let index = b.cast(Scalar::U64, lane);
        for root in [b.local("first", 40), b.local("second", bytes)] {
            b.store(Place { root, index }, lane);
            b.push(Op::Barrier);
        }
        emit(&b.finish(), &Options::new(90))
    };
    let [small, large] = [(48 << 10) - 48, 48 << 10].map(with);
    assert_eq!([small.dynamic_local_bytes, large.dynamic_local_bytes], [0, (48 << 10) + 48]);
    assert!(!small.text.contains(".extern") && large.text.contains(".extern .shared") && large.text.contains(", 48;"));
}

#[test]
fn the_late_passes_can_be_switched_off() {
    let mut b = Builder::new("tenth", Grid::Groups([1, 1, 1]));
    let place = Place { root: b.argument("out", true), index: b.constant(0u64) };
    let n = b.param(Scalar::U32);
    let tenth = b.binary_imm(BinaryOp::Div, n, 10);
    b.store(place, tenth);
    let mut kernel = b.finish();
    for late_passes in [true, false] {
        kernel.late_passes = late_passes;
        assert_eq!(text(&kernel, &Options::new(90)).contains("div.u32"), !late_passes);
    }
}
