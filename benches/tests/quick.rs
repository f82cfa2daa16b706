//! Runs falx's side of every benchmark at a tiny size. Each verifies its own results.

use std::process::Command;

use serde_json::Value;

#[test]
fn every_benchmark_computes_the_right_values_on_the_cpu() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_falx-bench"));
    // These two read Linux's accounting, which not every kernel keeps.
    command.args(["--quick", "--all", "--json", "--device", "cpu", "--skip", "soak/idle", "--skip", "soak/memory"]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let row = |name: &str| report["rows"].as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
    assert!(row("rayon/triad")["ratio"].is_f64());
    // With no baseline there is no verdict.
    assert!(row("stream/dot")["met"].is_null() && row("stream/dot")["falx"]["median"].is_f64());
}

#[test]
fn a_filter_that_matches_nothing_is_an_error() {
    let output = Command::new(env!("CARGO_BIN_EXE_falx-bench")).args(["--device", "cpu", "abacus"]).output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("no case matches"));
}
