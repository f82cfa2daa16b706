//! The matrix as a crate outside falx uses it. The tests start this same program again, as that crate's matrix.

mod backend;
mod planted;

use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;

const AS_MATRIX: &str = "ABACUS_MATRIX";

fn main() -> ExitCode {
    if std::env::var_os(AS_MATRIX).is_some() {
        falx::Driver::register(backend::Abacus).expect("the name is free");
        return falx_tests::Matrix::default().with_cases(planted::CASES).expecting(planted::EXPECTED).main();
    }
    macro_rules! trials {
        ($($test:ident),* $(,)?) => {
            vec![$(Trial::test(stringify!($test), || { $test(); Ok(()) })),*]
        };
    }
    let trials = trials![
        every_real_device_passes_the_matrix,
        an_outside_back_end_passes_the_matrix,
        each_way_to_fail_gets_its_cell,
        a_hung_case_is_named,
        a_required_run_may_lack_only_what_is_listed,
        a_run_that_would_test_nothing_is_an_error,
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

struct Run {
    code: Option<i32>,
    printed: String,
    /// The first device's part of the JSON report.
    device: Value,
}

fn matrix(arguments: &str, require: &str) -> Run {
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("report.json");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(arguments.split(' ')).arg("--json").arg(&json).env(AS_MATRIX, "1").env("FALX_REQUIRE", require);
    let output = command.output().unwrap();
    let report = std::fs::read(json).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Run { code: output.status.code(), printed, device: report["devices"][0].clone() }
}

impl Run {
    #[track_caller]
    fn has(&self, case: &str, result: &str, detail: &str) {
        let cell = &self.device["cases"][case];
        assert!(cell["result"] == result && cell["detail"].as_str().unwrap_or("").contains(detail), "{case}: {cell}");
    }
}

fn every_real_device_passes_the_matrix() {
    assert!(Command::new(env!("CARGO_BIN_EXE_matrix")).args(["--brief", "--hardware"]).status().unwrap().success());
}

fn an_outside_back_end_passes_the_matrix() {
    // It has the least limits that falx allows, and the algorithms need groups of 256.
    let run = matrix("--device abacus --skip planted:: --skip algorithms,batches:: --brief", "");
    assert_eq!(run.code, Some(0), "{}", run.printed);
    assert_eq!((&run.device["id"], &run.device["software"]), (&"abacus:0".into(), &true.into()));
    run.has("operators::of_f32", "pass", "");
    run.has("operators::of_f64", "lacks", "F64");
}

fn each_way_to_fail_gets_its_cell() {
    let run = matrix("--device abacus planted:: --skip hangs --jobs 3", "");
    assert_eq!(run.code, Some(1));
    run.has("planted::crashes", "fail", "the process ended with");
    run.has("planted::passes", "pass", "");
    run.has("planted::asserts", "fail", "Slide rule");
    run.has("planted::errs", "fail", "OutOfMemory");
    run.has("planted::is_known_to_fail", "known", "a bead sticks");
    run.has("planted::no_longer_fails", "fail", "no longer fails");
    run.has("planted::is_not_refused", "fail", "nothing was refused");
    run.has("planted::is_refused", "lacks", "MappedMemory");
    run.has("planted::is_refused_unannounced", "fail", "MappedMemory");
    run.has("planted::has_a_failing_child", "fail", "Slide rule");
}

fn a_hung_case_is_named() {
    // However slow the machine, the run ends and fails. Only a worker that has started can name its case.
    let run = matrix("--device abacus planted::hangs --timeout 3", "");
    assert_eq!(run.code, Some(1));
    let cases = run.device["cases"].as_object().unwrap();
    run.has(cases.keys().next().unwrap(), "fail", "hung");
}

fn a_required_run_may_lack_only_what_is_listed() {
    let run = matrix("--device abacus planted::is_refused operators::of_f64", "abacus");
    run.has("operators::of_f64", "lacks", "F64");
    run.has("planted::is_refused", "fail", "not on the list");
}

fn a_run_that_would_test_nothing_is_an_error() {
    for (arguments, require, word) in
        [("planted::passes", "cpu,quipu", "quipu"), ("--device quipu", "", "quipu"), ("nonesuch", "", "no case")]
    {
        let run = matrix(arguments, require);
        assert!(run.code == Some(2) && run.printed.contains(word), "{}", run.printed);
    }
}
