//! A kernel means what the same Rust means. A `#[device]` function also runs on the host, so rustc is the oracle.
//!
//! These tests are of the front end, and run on one device. The conformance matrix covers every back end.

/// Declares a test that a function of `(seed: i32, table: &[i32])` gives the same on the device as on the host.
macro_rules! agree {
    ($($(#[$attribute:meta])* fn $name:ident($seed:pat, $table:pat) -> $result:ty $body:block)*) => {$(
        #[test]
        fn $name() -> falx::Result<()> {
            #[device]
            $(#[$attribute])*
            fn case($seed: i32, $table: &[i32]) -> $result $body

            #[kernel]
            fn run(item: Item<1>, seeds: &[i32], table: &[i32], out: &mut [$result]) {
                let [i] = item.id();
                out[i] = case(seeds[i], table);
            }

            let expected = $crate::SEEDS.map(|seed| case(seed, &$crate::TABLE));
            let mut out = expected.map(|_| <$result as falx::bytemuck::Zeroable>::zeroed());
            run(&$crate::SEEDS, &$crate::TABLE, &mut out).range(expected.len()).run()?;
            assert_eq!(out, expected);
            Ok(())
        }
    )*};
}

/// Asserts that a kernel with this body is refused at its first launch, with a place in the test's file.
macro_rules! refused {
    ($($name:ident: |$n:ident| $body:expr => $message:literal;)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn run(_: Item<1>, data: &mut [u32]) {
                let $n = data[0];
                data[0] = $body;
            }
            let error = run(&mut [1]).range(1).run().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Compile);
            assert!(error.to_string().contains($message) && error.to_string().contains(file!()), "{error}");
        }
    )*};
}

mod arguments;
mod bounds;
mod callables;
mod captures;
mod cells;
mod conditions;
mod control;
mod conversions;
mod data;
mod failures;
mod hidden;
mod items;
mod macros;
mod names;
mod patterns;
mod recursion;
mod references;
mod strings;
mod traits;
mod wide;

const SEEDS: [i32; 10] = [-7, -1, 0, 1, 2, 3, 4, 5, 9, 100];
const TABLE: [i32; 6] = [3, 4, -2, 7, 8, 0];
