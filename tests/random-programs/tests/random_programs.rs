//! The quick batch, on the CPU back end.

use std::process::Command;

fn passes(filters: &[&str], disabled_passes: &str) -> bool {
    let mut command = Command::new(env!("CARGO_BIN_EXE_random-programs"));
    command.args(["--brief", "--device", "cpu"]).args(filters).env("FALX_DISABLE_PASSES", disabled_passes);
    command.status().unwrap().success()
}

#[test]
fn programs_agree_with_rustc_and_catch_planted_bugs() {
    assert!(passes(&[], ""));
}

#[test]
fn programs_agree_with_rustc_when_no_pass_runs() {
    assert!(passes(&["programs::from"], "all"));
}
