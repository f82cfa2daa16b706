//! Assertions whose failures say where long results differ.

use std::fmt::{Debug, Display};

use falx::{Error, ErrorKind};

/// Asserts that two slices are equal, and shows only the first few differences.
#[track_caller]
pub fn same<T: PartialEq + Debug>(what: impl Display, got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len(), "{what}: the lengths differ");
    if got != expected {
        let wrong = || (0..got.len()).filter(|&at| got[at] != expected[at]);
        let shown = wrong().take(6).map(|at| format!("[{at}] is {:?}, not {:?}", got[at], expected[at]));
        panic!("{what}: {} of {} differ: {}", wrong().count(), got.len(), shown.collect::<Vec<_>>().join("; "));
    }
}

/// Asserts that a call failed with `kind`, in a message that has each of `words`.
#[track_caller]
pub fn refused<T>(result: falx::Result<T>, kind: ErrorKind, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("the call succeeded, where it should fail with {kind:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.message().contains(word), "`{word}` is missing from: {error}");
    }
    error
}

/// Asserts that a launch faulted with exactly `message`.
#[track_caller]
pub fn faulted<T>(result: falx::Result<T>, message: &str) -> falx::Fault {
    let fault = refused(result, ErrorKind::Fault, &[]).fault().expect("a fault's error holds it").clone();
    assert_eq!(fault.message(), message);
    fault
}

/// Numbers that look random, and are the same on every run.
pub fn noise(mut state: u64) -> impl Iterator<Item = u64> {
    std::iter::repeat_with(move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state ^ state >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9).rotate_left(32)
    })
}
