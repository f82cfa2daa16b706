//! The processor, as Cranelift sees it.

use std::sync::LazyLock;

use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable, OptLevel};
use falx_core::{Error, ErrorKind, Result};

/// This processor, with all its extensions.
pub(crate) fn host() -> Result<OwnedTargetIsa> {
    static ISA: LazyLock<Result<OwnedTargetIsa>> =
        LazyLock::new(|| finish(&cranelift_native::builder().map_err(unsupported)?, OptLevel::Speed));
    ISA.clone()
}

/// The same processor, for functions that have been optimised already.
pub(super) fn without_optimiser(isa: &dyn TargetIsa) -> Result<OwnedTargetIsa> {
    finish(&isa::Builder::from_target_isa(isa), OptLevel::None)
}

pub(crate) fn finish(builder: &isa::Builder, level: OptLevel) -> Result<OwnedTargetIsa> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", &*level.to_string()),
        ("enable_verifier", if cfg!(test) { "true" } else { "false" }),
        // Nothing unwinds through a kernel.
        ("unwind_info", "false"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(unsupported)?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(unsupported)
}

/// Whether Cranelift has every vector instruction for it that falx uses.
pub(super) fn has_vectors(isa: &dyn TargetIsa) -> bool {
    let has = |name| isa.isa_flags().iter().any(|flag| flag.name == name && flag.as_bool() == Some(true));
    isa.name() == "aarch64" || has("has_ssse3") && has("has_sse41")
}

fn unsupported(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("Cranelift cannot generate code for this processor: {why}"))
}
