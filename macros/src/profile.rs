//! Whether the crate being compiled checks for overflow.
//!
//! Stable Rust has no `cfg!` for that. But a macro runs inside rustc, and so can read rustc's arguments.

use std::sync::LazyLock;

/// Whether rustc makes the host's arithmetic panic on overflow.
pub fn checks_overflow() -> bool {
    static CHECKS: LazyLock<bool> = LazyLock::new(|| {
        let given = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        asks_for_checks(given.flat_map(expand))
    });
    *CHECKS
}

/// `@path` stands for the lines of that file.
fn expand(argument: String) -> Vec<String> {
    match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(listed)) => listed.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    }
}

/// Overflow checks default to debug assertions, and those to whether nothing is optimised. The last of an option wins.
fn asks_for_checks(mut arguments: impl Iterator<Item = String>) -> bool {
    let mut overflow_checks = None;
    let mut debug_assertions = None;
    let mut is_optimised = false;
    while let Some(argument) = arguments.next() {
        let option = match argument.as_str() {
            "-O" => Some("opt-level=3".to_owned()),
            "-C" | "--codegen" => arguments.next(),
            joined => joined.strip_prefix("-C").or(joined.strip_prefix("--codegen=")).map(str::to_owned),
        };
        let Some(option) = option else { continue };
        let (name, value) = option.split_once('=').unwrap_or((&option, "yes"));
        let is_on = matches!(value, "y" | "yes" | "on" | "true");
        match name.replace('_', "-").as_str() {
            "overflow-checks" => overflow_checks = Some(is_on),
            "debug-assertions" => debug_assertions = Some(is_on),
            "opt-level" => is_optimised = value != "0",
            _ => {}
        }
    }
    overflow_checks.or(debug_assertions).unwrap_or(!is_optimised)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_are_read_as_rustc_reads_them() {
        for (line, expected) in [
            ("rustc main.rs", true),
            ("rustc -O main.rs", false),
            ("rustc -C opt-level=s", false),
            ("rustc -O -Copt-level=0", true),
            ("rustc -C opt-level=3 -C debug-assertions=on", true),
            ("rustc -C opt-level=3 -C debug-assertions=on -C overflow-checks=off", false),
            ("rustc -C debug-assertions=off", false),
            ("rustc -O --codegen overflow-checks", true),
            ("rustc -C overflow-checks=on --codegen=overflow_checks=no", false),
        ] {
            assert_eq!(asks_for_checks(line.split(' ').map(str::to_owned)), expected, "{line}");
        }
    }
}
