//! What does not depend on the back end, and so runs on `FALX_DEVICE` alone. The conformance matrix has the rest.

use std::fmt::Debug;

use falx::prelude::*;
use falx_algorithms::{self as algorithms, Key, Max, Min, Operator, Sum, function};

/// `ascending` has distinct values, whose sum is the same in any order.
fn check_type<T: Key + Debug + PartialEq>(ascending: [T; 4], total: T) -> falx::Result<()>
where
    Sum: Operator<T>,
    Min: Operator<T>,
    Max: Operator<T>,
{
    let queue = Device::best()?.queue()?;
    let mut values = queue.upload(&[2, 0, 3, 1].map(|at| ascending[at]))?;
    let mut out = queue.allocate(3)?;
    algorithms::min(&values, &mut out.slice_mut(..1))?;
    algorithms::max(&values, &mut out.slice_mut(1..2))?;
    algorithms::sum(&values, &mut out.slice_mut(2..))?;
    assert_eq!(out.to_vec()?, [ascending[0], ascending[3], total]);
    algorithms::sort(&mut values)?;
    assert_eq!(values.to_vec()?, ascending);
    Ok(())
}

#[test]
fn wide_signed_integers_are_reduced_and_sorted() -> falx::Result<()> {
    check_type([isize::MIN, -1, 1 << 40, isize::MAX], (1 << 40) - 2)
}

#[test]
#[cfg(feature = "half")]
fn halves_are_reduced_and_sorted() -> falx::Result<()> {
    use falx::{bf16, f16};
    let ascending = [-8.0, -0.5, 0.0, 3.0];
    assert!(ascending.map(|x| bf16::from_f32(x).rank()).is_sorted_by(|a, b| a < b));
    check_type(ascending.map(f16::from_f32), f16::from_f32(-5.5))
}

#[test]
#[cfg(feature = "num-complex")]
fn complex_numbers_are_summed() -> falx::Result<()> {
    use falx::Complex;
    let queue = Device::best()?.queue()?;
    let mut total = queue.zeros(1)?;
    algorithms::sum(&queue.upload(&[Complex::new(1.0f32, 2.0), Complex::new(0.5, -7.0)])?, &mut total)?;
    assert_eq!(total.to_vec()?, [Complex::new(1.5, -5.0)]);
    Ok(())
}

#[test]
fn a_long_scan_of_floats_keeps_its_small_elements() -> falx::Result<()> {
    // Beside 2^24, an `f32` has no room for a 1.
    const LEN: usize = 100_001;
    let mut values = Device::best()?.queue()?.filled(1.0f32, LEN)?;
    values.slice_mut(..1).fill(16_777_216.0)?;
    algorithms::inclusive_scan_in_place(Sum, &mut values)?;
    let gained = values.slice(LEN - 1..).to_vec()?[0] - 16_777_216.0;
    assert!((95_000.0..=100_100.0).contains(&gained), "{gained}");
    Ok(())
}

#[device]
fn is_odd(x: u8) -> bool {
    x % 2 == 1
}

#[test]
fn a_replay_starts_afresh_on_new_input() -> falx::Result<()> {
    const LEN: usize = 30_000;
    let queue = Device::best()?.queue()?;
    let mut input = queue.allocate::<u8>(LEN)?;
    let mut odd = queue.allocate(2)?;
    let mut results = queue.allocate(2)?;
    let graph = queue.record(|| {
        algorithms::select(function!(is_odd(u8) -> bool), &input, &mut odd, &mut results.slice_mut(..1))?;
        algorithms::sort(&mut odd)?;
        algorithms::arg_max(&odd, &mut results.slice_mut(1..))
    })?;
    for (first, last, expected) in [(9, 3, ([3, 9], [2, 1])), (5, 5, ([5, 5], [2, 0]))] {
        input.write(&[&[first][..], &[0; LEN - 2], &[last]].concat())?;
        graph.submit()?;
        assert_eq!((odd.to_vec()?, results.to_vec()?), (expected.0.to_vec(), expected.1.to_vec()));
    }
    Ok(())
}
