//! The environment variables that tune the runtime. Each is read once.

use std::sync::OnceLock;

use falx_ir as ir;
use falx_lang::Checking;

use crate::{Error, ErrorKind, Result};

pub(crate) struct Settings {
    /// `FALX_DEVICE`: overrides the choice of the best device.
    pub device: Option<String>,
    /// `FALX_LOG=launch`: prints each launch.
    pub log_launches: bool,
    /// `FALX_DEBUG_MEMORY=1`: scribbles on new and freed memory, and lists leaks.
    pub debug_memory: bool,
    /// `FALX_DISABLE_PASSES`: the optimising passes that are left.
    pub passes: Result<ir::Options>,
    /// `FALX_CHECK`: which launches are checked for races.
    pub checking: Result<Checking, &'static str>,
}

#[inline]
pub(crate) fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| Settings {
        device: variable("FALX_DEVICE"),
        log_launches: variable("FALX_LOG").is_some_and(|topics| words(&topics).any(|topic| topic == "launch")),
        debug_memory: variable("FALX_DEBUG_MEMORY").is_some_and(|value| !["0", "false", "off"].contains(&value.trim())),
        passes: passes_without(&variable("FALX_DISABLE_PASSES").unwrap_or_default()),
        checking: Checking::chosen(),
    })
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.trim().is_empty())
}

fn words(list: &str) -> impl Iterator<Item = String> {
    list.split([',', ' ']).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

fn passes_without(disabled: &str) -> Result<ir::Options> {
    let mut options = ir::Options::ALL;
    for word in words(disabled) {
        if options.switches().filter(|(name, _)| word == *name || word == "all").map(|(_, on)| *on = false).count() == 0
        {
            let known = options.switches().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            let message = format!("FALX_DISABLE_PASSES names `{word}`, which is no pass; use `all` or any of {known}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
    }
    Ok(options)
}
