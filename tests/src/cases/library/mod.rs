//! The less common methods of `std`, and the numerics, each against the host or the crate that defines it.

#![allow(clippy::style, clippy::complexity, for_loops_over_fallibles, reason = "each form is written to be tested")]

/// Declares a case that evaluates each row on the device and on the host, for each of `$inputs`. `$agree` judges a
/// pair of results, which `$result` has made of a row's value.
macro_rules! rows {
    (
        $case:ident($input:pat_param = $inputs:expr => $ty:ty) -> $out:ty, $result:ident, $agree:expr;
        { $($setup:tt)* } $($row:expr;)*
    ) => {
        #[allow(unused, reason = "the rows of one macro serve several types")]
        fn $case(on: &$crate::Target) -> $crate::Result {
            const ROWS: &[&str] = &[$(stringify!($row)),*];

            #[device]
            fn evaluate($input: $ty) -> [$out; ROWS.len()] {
                $($setup)*
                [$($result($row)),*]
            }

            /// It stores in a loop, since a debug build adds a check for races to each store that it sees.
            #[kernel]
            fn $case(item: Item<1>, rows: usize, inputs: &[$ty], results: &mut [$out]) {
                let [i] = item.id();
                results[i * rows..][..rows].copy_from_slice(&evaluate(inputs[i])[..rows]);
            }

            let inputs: Vec<$ty> = Vec::from_iter($inputs);
            let mut results = on.queue.zeros::<$out>(inputs.len() * ROWS.len())?;
            $case(ROWS.len(), &on.queue.upload(&inputs)?, &mut results).range(inputs.len()).run()?;
            let mut wrong = std::collections::BTreeMap::new();
            for (input, got) in inputs.iter().zip(results.to_vec()?.chunks(ROWS.len())) {
                let expected = evaluate(*input);
                for (row, (got, expected)) in ROWS.iter().zip(got.iter().zip(&expected)) {
                    if !$agree(got, expected) {
                        wrong.entry(row).or_insert_with(|| format!("`{row}` is {got:?}, not {expected:?}, of {input:?}"));
                    }
                }
            }
            assert!(wrong.is_empty(), "\n{}", Vec::from_iter(wrong.into_values()).join("\n"));
            Ok(())
        }
    };
}

/// Rows of `i32`s that depend on a `$seed`, a `$table` of 8 of them, and an `$n` from 0 to 7.
macro_rules! exact_rows {
    ($case:ident($seed:ident, $table:ident, $n:ident) $($row:expr;)*) => {
        rows! {
            $case(input = $crate::cases::library::seeded_tables() => [i32; 9]) -> i32, exactly, i32::eq;
            {
                let $seed = input[0];
                let $table = &input[1..];
                let $n = ($seed & 7) as usize;
            }
            $($row;)*
        }
    };
}

pub mod buffers;
pub mod complex;
pub mod iterators;
pub mod numbers;
pub mod numeric;
pub mod random;
pub mod slices;
pub mod small;
pub mod special;
pub mod vectors;

use falx::device;

fn seeded_tables() -> impl Iterator<Item = [i32; 9]> {
    let mut small = crate::compare::noise(11).map(|word| (word % 9) as i32 - 3);
    (-8..24).map(move |seed| std::array::from_fn(|at| if at == 0 { seed } else { small.next().unwrap_or(0) }))
}

#[device]
fn exactly<T>(value: T) -> T {
    value
}

#[device]
fn digest(values: impl Iterator<Item = i32>) -> i32 {
    values.fold(1, |digest: i32, value| digest.wrapping_mul(31).wrapping_add(value))
}

#[device]
fn all(values: &[i32]) -> i32 {
    digest(values.iter().copied())
}

/// Operands from -2 to 2.
fn reals<const N: usize>(count: usize) -> impl Iterator<Item = [f64; N]> {
    let mut reals = crate::compare::noise(12).map(|word| word as i64 as f64 / 2f64.powi(62));
    (0..count).map(move |_| std::array::from_fn(|_| reals.next().unwrap_or(0.0)))
}

/// Whether no two parts differ by more than `tolerance` times the largest of them, or times 1.
fn are_close<T: Into<f64> + Copy>(got: &[T], expected: &[T], tolerance: f64) -> bool {
    let finite = expected.iter().map(|&part| part.into().abs()).filter(|part| part.is_finite());
    let scale = finite.fold(1.0, f64::max);
    let is_close = |a: f64, b: f64| a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= tolerance * scale;
    got.iter().zip(expected).all(|(&got, &expected)| is_close(got.into(), expected.into()))
}
