//! The list of the checks that a kernel has kept.

use falx_ir::{Builder, Builtin, Grid, Location, Scalar};

use crate::launch::{at, for_each, optimised, read, slice};

#[test]
fn each_kept_check_is_listed_once_by_line_with_how_often_it_is_made() {
    let line = |line| Location { file: "sum.rs", line, column: 5 };
    let mut b = Builder::new("sum", Grid::Range(1));
    let x = slice(&mut b, "x", false);
    let out = slice(&mut b, "out", true);
    let n = b.param(Scalar::U64);
    let i = b.builtin(Builtin::Id(0));
    b.at(line(1));
    let result = at(&mut b, out, i);
    b.at(line(2));
    // The check before it implies this one.
    at(&mut b, out, i);
    for_each(&mut b, n, |b, k| {
        b.at(line(3));
        let value = read(b, x, k);
        b.store(result, value);
    });
    for_each(&mut b, n, |b, k| {
        b.at(line(4));
        let scattered = b.mul(k, k);
        let place = at(b, out, scattered);
        let zero = b.constant(0u32);
        b.store(place, zero);
    });
    let listed: Vec<_> = optimised(b).checks.iter().map(ToString::to_string).collect();
    let message = "\"index out of bounds: the len is {} but the index is {}\"";
    let expected = [(1, "once"), (3, "before its loop"), (4, "in each turn")];
    assert_eq!(listed, expected.map(|(line, frequency)| format!("sum.rs:{line}:5: {frequency}: {message}")));
}

/// The watch for unwritten reads ends a kernel with one.
#[test]
fn a_check_that_has_no_line_is_not_listed() {
    let mut b = Builder::new("clear", Grid::Range(1));
    let out = slice(&mut b, "out", true);
    let i = b.builtin(Builtin::Id(0));
    let place = at(&mut b, out, i);
    let zero = b.constant(0u32);
    b.store(place, zero);
    assert!(optimised(b).checks.is_empty());
}
