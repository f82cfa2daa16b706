//! `FALX_PROFILE`, for a back end whose driver says more of a kernel only if it is asked beforehand.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Where the trace goes, if the process is being profiled.
pub fn trace_path() -> Option<&'static Path> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let read = || {
        let value = std::env::var_os("FALX_PROFILE")?;
        match value.to_str().map(str::trim) {
            Some("" | "0" | "false" | "off") => None,
            Some("1" | "true" | "on") => Some("falx-trace.json".into()),
            _ => Some(value.into()),
        }
    };
    PATH.get_or_init(read).as_deref()
}
