//! `falx doctor`.

use serde_json::Value;

use crate::falx;

fn backend<'a>(report: &'a Value, name: &str) -> &'a Value {
    report["backends"].as_array().unwrap().iter().find(|backend| backend["name"] == name).unwrap()
}

#[test]
fn the_doctor_runs_a_kernel_on_each_device() {
    let output = falx("cpu").arg("doctor").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.contains("\n  ok       cpu:0: ") && text.ends_with("ran the kernel. The default is cpu:0.\n"),
        "{text}"
    );
    assert_eq!(output.status.success(), !text.contains("FAILED"));
}

#[test]
fn a_device_that_fails_fails_the_doctor() {
    let output = falx("cpu").env("FALX_DISABLE_PASSES", "nonsense").args(["doctor", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["ok"]), (Some(1), &false.into()));
    assert!(backend(&report, "cpu")["devices"][0]["error"].as_str().unwrap().contains("nonsense"));
}

#[test]
#[cfg(all(feature = "cuda", unix))]
fn a_broken_or_missing_library_is_shown_with_its_place_and_its_rule() {
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("libnvrtc.so.13"), "not a library").unwrap();
    let output = falx("cpu").env("FALX_CUDA_PATH", scratch.path()).args(["doctor", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let findings = backend(&report, "cuda")["findings"].as_array().unwrap();
    let detail = |subject: &str| {
        let finding = findings.iter().find(|finding| finding["subject"] == subject && finding["found"] == false);
        finding.unwrap()["detail"].as_str().unwrap().replace(scratch.path().to_str().unwrap(), "FOLDER")
    };
    assert!(detail("NVRTC").starts_with("FOLDER/libnvrtc.so.13, by FALX_CUDA_PATH: it does not load"));
    assert!(detail("nvJitLink").contains("pip install") && detail("nvJitLink").ends_with("FOLDER (FALX_CUDA_PATH)"));
}
