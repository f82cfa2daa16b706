//! Which of a GPU's tensor cores tiles may use.

use std::sync::OnceLock;

use falx_core::{Error, ErrorKind, Result};
use falx_ir::{Matrices, Target};

const SETTING: &str = "FALX_CUDA_MATRICES";

/// Gives a target the units of a GPU with this compute capability, as far as the setting allows.
pub(crate) fn offer(target: &mut Target, capability: u32) {
    falx_codegen::matrix::equip(target, capability);
    if let Ok(allowed) = setting() {
        target.matrices = target.matrices.min(*allowed);
    }
}

/// Fails if the setting is mistyped. Listing devices cannot, since that would hide the GPU.
pub(crate) fn check_setting() -> Result<()> {
    setting().clone().map(drop)
}

fn setting() -> &'static Result<Option<Matrices>> {
    static ALLOWED: OnceLock<Result<Option<Matrices>>> = OnceLock::new();
    ALLOWED.get_or_init(|| named(&std::env::var_os(SETTING).unwrap_or_default().to_string_lossy()))
}

fn named(name: &str) -> Result<Option<Matrices>> {
    match name.trim().to_ascii_lowercase().as_str() {
        "" | "wgmma" => Ok(Some(Matrices::Teams)),
        "mma" => Ok(Some(Matrices::Subgroups)),
        "off" => Ok(None),
        _ => {
            let message = format!("{SETTING} is `{name}`, but it must be `wgmma`, `mma` or `off`, or be unset");
            Err(Error::new(ErrorKind::InvalidArgument, message))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_names_the_newest_units_to_use_or_is_refused() {
        let allowed = ["", " MMA ", "off"].map(|name| named(name).unwrap());
        assert_eq!(allowed, [Some(Matrices::Teams), Some(Matrices::Subgroups), None]);
        assert!(named("tma").unwrap_err().message().contains("`wgmma`, `mma` or `off`"));
    }
}
