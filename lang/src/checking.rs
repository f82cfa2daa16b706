//! The setting `FALX_CHECK`, which both lowering and the launcher follow.

use std::sync::LazyLock;

/// Which of a debug build's checks are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checking {
    /// Each crate's profile decides.
    ByProfile,
    /// `1`: every launch is watched for races.
    EveryLaunch,
    /// `0`: none is.
    NoLaunch,
    /// `release`: none is, and device code has no overflow checks or debug assertions either.
    AsRelease,
}

impl Checking {
    /// What the environment said when this was first called.
    ///
    /// # Errors
    /// Gives the message for a value that means nothing.
    pub fn chosen() -> Result<Self, &'static str> {
        static CHOSEN: LazyLock<Result<Checking, String>> =
            LazyLock::new(|| Checking::parse(&std::env::var_os("FALX_CHECK").unwrap_or_default().to_string_lossy()));
        CHOSEN.as_ref().copied().map_err(String::as_str)
    }

    fn parse(value: &str) -> Result<Self, String> {
        match value.trim().to_lowercase().as_str() {
            "" => Ok(Self::ByProfile),
            "1" | "true" | "on" => Ok(Self::EveryLaunch),
            "0" | "false" | "off" => Ok(Self::NoLaunch),
            "release" => Ok(Self::AsRelease),
            _ => Err(format!("FALX_CHECK is `{value}`, which means nothing; use `1`, `0` or `release`")),
        }
    }
}
