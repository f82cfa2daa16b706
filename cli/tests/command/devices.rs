//! `falx devices`.

use serde_json::Value;

use crate::falx;

#[test]
fn the_selected_device_is_the_default() {
    let output = falx("cpu").arg("devices").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let defaults: Vec<_> = text.lines().filter(|line| line.ends_with("(default)")).collect();
    assert!(output.status.success() && matches!(defaults[..], [line] if line.starts_with("cpu:0")), "{text}");
    assert!(text.contains("up to 1024 items and 256 KiB of local memory, subgroups of 4"), "{text}");
}

#[test]
fn json_holds_the_facts() {
    let output = falx("cpu").args(["devices", "--json"]).output().unwrap();
    let devices: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let cpu = devices.iter().find(|device| device["selector"] == "cpu:0").unwrap();
    assert_eq!((&cpu["default"], &cpu["limits"]["group_items"]), (&true.into(), &1024.into()));
}

#[test]
fn an_unknown_device_is_an_error_after_the_list() {
    let output = falx("abacus").arg("devices").output().unwrap();
    let list = String::from_utf8_lossy(&output.stdout);
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && list.contains("cpu:0"), "{list}");
    assert!(error.contains("FALX_DEVICE") && error.contains("abacus"), "{error}");
}
