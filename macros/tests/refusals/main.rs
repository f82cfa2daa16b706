//! What device code cannot do is refused when the user's crate compiles, at their line.
//!
//! After a change to a message, `TRYBUILD=overwrite cargo test -p falx-macros` writes the new ones.

#[test]
fn unsupported_code_is_refused_at_its_line() {
    trybuild::TestCases::new().compile_fail("tests/refusals/cases/*.rs");
}
