//! Holds the bindings to the official header, by having the C compiler check an assertion about each item.

use std::io::Write;
use std::process::{Command, Stdio};

use super::*;

/// The C spelling of a Rust type in the bindings.
fn c_type(rust: &str) -> String {
    if let Some(pointee) = rust.strip_prefix("*const ") {
        return format!("{} const *", c_type(pointee));
    }
    if let Some(pointee) = rust.strip_prefix("*mut ") {
        return format!("{} *", c_type(pointee));
    }
    if let Some((element, length)) = rust.strip_prefix('[').and_then(|array| array.split_once("; ")) {
        return format!("{}[{length}", c_type(element));
    }
    match rust {
        "u8" => "uint8_t",
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "usize" => "size_t",
        other => other.trim_start_matches("c_"),
    }
    .to_owned()
}

fn has_type(expression: &str, c_type: &str) -> String {
    format!("__builtin_types_compatible_p(__typeof__({expression}), {c_type})")
}

fn has_signature(name: &str, parameters: &[&str]) -> String {
    let parameters: Vec<_> = parameters.iter().map(|parameter| c_type(parameter)).collect();
    has_type(name, &format!("uint32_t({})", parameters.join(", ")))
}

/// Gives the compiler's complaints if any of the conditions is false.
fn check(conditions: &[String]) -> Result<(), String> {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-x", "c", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("a C compiler runs");
    let mut source = compiler.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || {
            writeln!(source, "#include <level_zero/ze_api.h>").unwrap();
            for condition in conditions {
                writeln!(source, "_Static_assert({condition}, {condition:?});").unwrap();
            }
        });
        compiler.wait_with_output().unwrap()
    });
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

#[test]
#[ignore = "needs the Level Zero headers: see .ci/checks/level-zero.sh"]
fn the_bindings_match_the_official_header() {
    let mut conditions = Vec::new();
    for (name, value) in [RESULTS, STRUCTURE_TYPES, ENUMERATORS].concat() {
        conditions.push(format!("{name} == {value}u"));
    }
    let extension = ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME;
    conditions.push(format!("__builtin_strcmp(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, {extension:?}) == 0"));
    for (name, size, fields) in LAYOUTS {
        conditions.push(format!("sizeof({name}) == {size}"));
        for (field, rust, offset) in *fields {
            let field = field.trim_start_matches("r#");
            conditions.push(format!("offsetof({name}, {field}) == {offset}"));
            conditions.push(has_type(&format!("(({name} *)0)->{field}"), &c_type(rust)));
        }
    }
    conditions.extend(SIGNATURES.iter().map(|(name, parameters)| has_signature(name, parameters)));

    check(&conditions).unwrap_or_else(|complaints| panic!("{complaints}"));
}

#[test]
#[ignore = "needs the Level Zero headers: see .ci/checks/level-zero.sh"]
fn a_wrong_binding_is_noticed() {
    for wrong in ["sizeof(ze_group_count_t) == 16".to_owned(), has_signature("zeInit", &["u64"])] {
        assert!(check(&[wrong]).unwrap_err().contains("static assertion failed"));
    }
}
