//! The choice between the two ways from a Rust kernel to machine code.

use std::sync::OnceLock;

use falx_core::cache::DiskCache;
use falx_core::{Error, ErrorKind, Result};

use crate::toolkit::{BuildTarget, Library, Toolkit};

const SETTING: &str = "FALX_CUDA_COMPILER";

/// How a Rust kernel becomes machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compiler {
    /// It becomes CUDA C++, which NVRTC compiles.
    Nvrtc,
    /// It becomes PTX, which the driver compiles.
    Ptx,
}

impl Compiler {
    /// The one that the program has chosen or, failing that, the setting.
    pub(crate) fn forced(by_program: Option<Self>) -> Result<Option<Self>> {
        static BY_SETTING: OnceLock<Result<Option<Compiler>>> = OnceLock::new();
        let read = || Self::named(&std::env::var_os(SETTING).unwrap_or_default().to_string_lossy());
        if by_program.is_some() { Ok(by_program) } else { BY_SETTING.get_or_init(read).clone() }
    }

    fn named(name: &str) -> Result<Option<Self>> {
        match name.trim().to_ascii_lowercase().as_str() {
            "" => Ok(None),
            "nvrtc" => Ok(Some(Self::Nvrtc)),
            "ptx" => Ok(Some(Self::Ptx)),
            _ => {
                let message = format!("{SETTING} is `{name}`, but it must be `nvrtc` or `ptx`, or be unset");
                Err(Error::new(ErrorKind::InvalidArgument, message))
            }
        }
    }

    /// NVRTC if one fits the GPU and its driver, and otherwise PTX.
    pub(crate) fn available(toolkit: &Toolkit, target: BuildTarget, cache: &DiskCache) -> Self {
        if toolkit.check_compiler(target, cache).is_ok() { Self::Nvrtc } else { Self::Ptx }
    }

    /// Which is used and why, for `falx doctor`.
    pub(crate) fn explain(forced: Result<Option<Self>>, toolkit: &Toolkit, target: BuildTarget) -> Result<String> {
        let nvrtc = || toolkit.compiler(target).map(|(nvrtc, _)| format!("NVRTC {}", nvrtc.version()));
        match forced? {
            Some(Self::Nvrtc) => Ok(format!("{}, by {SETTING}", nvrtc()?)),
            Some(Self::Ptx) => Ok(format!("the driver's own, from PTX, by {SETTING}")),
            None if toolkit.has_nvrtc() => {
                Ok(nvrtc().unwrap_or_else(|misfit| format!("the driver's own, from PTX, since {misfit}")))
            }
            None => Ok("the driver's own, from PTX, since there is no NVRTC".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::toolkit::{Architecture, Version};

    fn gpu(capability: u32) -> BuildTarget {
        BuildTarget { architecture: Architecture::plain(capability), driver: Some(Version { major: 13, minor: 0 }) }
    }

    #[test]
    fn the_setting_names_a_compiler_or_is_refused() {
        let named = ["", " PTX ", "nvrtc"].map(|name| Compiler::named(name).unwrap());
        assert_eq!(named, [None, Some(Compiler::Ptx), Some(Compiler::Nvrtc)]);
        let error = Compiler::named("nvcc").unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidArgument && error.message().contains("`nvrtc` or `ptx`"), "{error}");
    }

    #[test]
    fn with_no_nvrtc_the_driver_compiles_unless_nvrtc_is_insisted_on() {
        let none = Toolkit::search(&|name| (name == "FALX_CUDA_PATH").then(|| "/nowhere".into()));
        assert_eq!(Compiler::available(&none, gpu(90), &DiskCache::new("", 0)), Compiler::Ptx);
        assert!(Compiler::explain(Ok(None), &none, gpu(90)).unwrap().contains("from PTX, since there is no NVRTC"));
        let error = Compiler::explain(Ok(Some(Compiler::Nvrtc)), &none, gpu(90)).unwrap_err();
        assert!(error.message().contains("pip install"), "{error}");
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn nvrtc_is_preferred_only_where_it_fits() {
        let chosen =
            [90, 35].map(|capability| Compiler::available(Toolkit::get(), gpu(capability), &DiskCache::new("", 0)));
        assert_eq!(chosen, [Compiler::Nvrtc, Compiler::Ptx]);
        let why = Compiler::explain(Ok(None), Toolkit::get(), gpu(35)).unwrap();
        assert!(why.contains("from PTX, since no NVRTC can compile") && why.contains("has dropped sm_35"), "{why}");
    }
}
