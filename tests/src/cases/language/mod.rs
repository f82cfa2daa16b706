//! A kernel means what the same Rust means. A `#[device]` function is an ordinary function too, so rustc's result
//! on the host is the one expected of the device.

#![allow(clippy::style, clippy::complexity, clippy::mut_range_bound, reason = "each form is written to be tested")]

/// Declares a case that compares a `#[device] fn(seed: i32, table: &[i32]) -> [i32; N]` with itself on the host.
macro_rules! against_rustc {
    ($case:ident: $function:ident -> $len:literal) => {
        fn $case(on: &$crate::Target) -> $crate::Result {
            #[kernel]
            fn $case(item: Item<1>, seeds: &[i32], table: &[i32], out: &mut [[i32; $len]]) {
                let [i] = item.id();
                out[i] = $function(seeds[i], table);
            }
            use $crate::cases::language::{SEEDS, TABLE};
            let mut out = on.queue.zeros::<[i32; $len]>(SEEDS.len())?;
            $case(&on.queue.upload(&SEEDS)?, &on.queue.upload(&TABLE)?, &mut out).range(SEEDS.len()).run()?;
            for (seed, got) in SEEDS.into_iter().zip(out.to_vec()?) {
                $crate::compare::same(format_args!("seed {seed}"), &got, &$function(seed, &TABLE));
            }
            Ok(())
        }
    };
}

pub mod control;
pub mod data;
pub mod halves;
pub mod ladders;
pub mod library;
pub mod names;
pub mod pointers;
pub mod references;
pub mod traits;

const SEEDS: [i32; 14] = [-100, -7, -2, -1, 0, 1, 2, 3, 4, 5, 6, 9, 33, 250];
const TABLE: [i32; 8] = [3, 4, -2, 7, 8, 0, -5, 12];
