//! What a debug build finds in a kernel. Each case sets `FALX_CHECK` for a child, so it holds in any build and any run.

pub mod overflow;
pub mod races;
pub mod seeded;

use crate::{Result, Target};

/// Runs `body` with every launch watched for races, and fails if one was not.
fn watched(on: &Target, body: impl FnOnce() -> Result) -> Result {
    let said = on.child(body)?.env("FALX_CHECK", "1").run().err;
    assert!(!said.contains("without the check"), "{said}");
    Ok(())
}
