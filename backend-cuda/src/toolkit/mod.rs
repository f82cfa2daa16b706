//! NVIDIA's compiler, linker and headers: finding them, and choosing among them.

mod check;
mod choice;
mod library;
mod nvjitlink;
mod nvrtc;
mod report;
mod search;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

pub(crate) use choice::{Architecture, BuildTarget, Fit, headers_command};
use falx_core::cache::Key;
use falx_core::{Error, ErrorKind, Result};
pub(crate) use library::Library;
pub(crate) use library::{Version, text};
pub(crate) use nvjitlink::{Linked, NvJitLink, Object, ObjectKind};
pub(crate) use nvrtc::{Compiled, Nvrtc};
use search::{Component, Environment, Installation, Rule};

/// Everything of CUDA's that the search found. A library is loaded only when it is needed.
pub(crate) struct Toolkit {
    installations: Vec<Installation>,
    compilers: Vec<Candidate<Nvrtc>>,
    linkers: Vec<Candidate<NvJitLink>>,
}

struct Candidate<L> {
    path: PathBuf,
    rule: Rule,
    library: OnceLock<Result<L, String>>,
}

impl<L: Library> Candidate<L> {
    fn all(installations: &[Installation], component: Component) -> Vec<Self> {
        let mut seen = std::collections::HashSet::new();
        let files = installations.iter().flat_map(|at| at.files(component).into_iter().map(|path| (path, at.rule)));
        let distinct = files.filter(|(path, _)| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        distinct.map(|(path, rule)| Self { path, rule, library: OnceLock::new() }).collect()
    }

    fn load(&self) -> Result<&L, String> {
        self.library.get_or_init(|| L::load(&self.path)).as_ref().map_err(|why| format!("it does not load: {why}"))
    }
}

impl Toolkit {
    /// The process's toolkit, which is sought once.
    pub fn get() -> &'static Self {
        static TOOLKIT: OnceLock<Toolkit> = OnceLock::new();
        TOOLKIT.get_or_init(|| Self::search(&|name| std::env::var_os(name)))
    }

    pub fn search(environment: Environment<'_>) -> Self {
        let installations = search::installations(environment);
        let compilers = Candidate::all(&installations, Component::Nvrtc);
        Self { compilers, linkers: Candidate::all(&installations, Component::NvJitLink), installations }
    }

    /// Whether any NVRTC was found, fitting or not.
    pub fn has_nvrtc(&self) -> bool {
        !self.compilers.is_empty()
    }

    /// The first NVRTC that makes machine code for `target`, or else the first whose PTX the driver can finish.
    pub fn compiler(&self, target: BuildTarget) -> Result<(&Nvrtc, Fit)> {
        let mut fallback = None;
        let mut refusals = Vec::new();
        for candidate in &self.compilers {
            let fitted = |nvrtc: &Nvrtc| choice::fit(nvrtc.version(), &nvrtc.architectures, target);
            match candidate.load().and_then(|nvrtc| Ok((nvrtc, fitted(nvrtc)?))) {
                Ok(exact @ (_, Fit::Cubin)) => return Ok(exact),
                Ok(older) => fallback = fallback.or(Some(older)),
                Err(why) => refusals.push(format!("{}: {why}", candidate.path.display())),
            }
        }
        let message = match fallback {
            Some((nvrtc, fit)) => {
                static WARNING: Once = Once::new();
                let version = nvrtc.version();
                let gpu = target.architecture;
                WARNING.call_once(|| tracing::warn!("NVRTC {version} is older than {gpu}, so kernels go through PTX"));
                return Ok((nvrtc, fit));
            }
            None if refusals.is_empty() => {
                format!("NVRTC, CUDA's compiler, was {}", self.not_found(target.newest_toolkit()))
            }
            None => format!("no NVRTC can compile for {}:\n  {}", target.architecture, refusals.join("\n  ")),
        };
        Err(Error::new(ErrorKind::Unavailable, message))
    }

    /// The first nvJitLink that reads what `compiler` writes, and that serves the GPU and its driver.
    pub fn linker(&self, compiler: Option<&Nvrtc>, target: BuildTarget) -> Option<&NvJitLink> {
        let reads = |linker: Version, compiler: Version| linker.major == compiler.major && linker >= compiler;
        self.linkers.iter().filter_map(|candidate| candidate.load().ok()).find(|linker| {
            compiler.is_none_or(|compiler| reads(linker.version(), compiler.version()))
                && linker.version().major <= target.newest_toolkit()
        })
    }

    /// The folders of headers that suit `compiler`. A pip wheel lacks some, which a later folder may supply.
    pub fn headers(&self, compiler: &Nvrtc) -> Vec<PathBuf> {
        self.of_major(compiler.version().major).flat_map(Installation::header_folders).collect()
    }

    /// `cudadevrt`, the library behind launches from a kernel.
    pub fn device_runtime(&self, linker: Option<&NvJitLink>) -> Option<PathBuf> {
        let major = linker.map(|linker| linker.version().major);
        let suitable =
            self.installations.iter().filter(|at| major.is_none() || major == header_version(at).map(|v| v.major));
        suitable.flat_map(|at| at.files(Component::DeviceRuntime)).next()
    }

    /// A program of the toolkit, or else its bare name, for the shell's path.
    pub fn program(&self, name: &str) -> PathBuf {
        self.installations.iter().find_map(|at| at.program(name)).unwrap_or_else(|| name.into())
    }

    /// Adds the toolkit's versions to a cache key. They are known by their files, so that nothing has to be loaded.
    pub fn identify(&self, key: Key, with_headers: bool) -> Key {
        let libraries =
            self.compilers.iter().map(|nvrtc| &nvrtc.path).chain(self.linkers.iter().map(|linker| &linker.path));
        let headers = self.installations.iter().filter(|_| with_headers).flat_map(Installation::header_folders);
        libraries.cloned().chain(headers).fold(key, |key, path| {
            let stamp = path.metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
            key.with(format!("{path:?} {stamp:?}"))
        })
    }

    fn of_major(&self, major: u32) -> impl Iterator<Item = &Installation> {
        self.installations.iter().filter(move |at| header_version(at).is_some_and(|version| version.major == major))
    }

    /// Where a library was sought, and how to get one whose major version is at most `newest`.
    fn not_found(&self, newest: u32) -> String {
        let places: Vec<_> =
            self.installations.iter().map(|at| format!("{} ({})", at.root.display(), at.rule)).collect();
        format!(
            "not found. Run `{}`, or set {} to a CUDA toolkit. It was sought in {}",
            choice::install_command(newest),
            search::SETTING,
            places.join(", ")
        )
    }
}

fn header_version(installation: &Installation) -> Option<Version> {
    installation.header_folders().iter().find_map(|folder| declared_version(&folder.join("cuda_runtime_api.h")))
}

fn declared_version(header: &Path) -> Option<Version> {
    let mut start = Vec::new();
    std::fs::File::open(header).ok()?.take(32 << 10).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let (_, rest) = start.split_once("#define CUDART_VERSION")?;
    rest.split_whitespace().next()?.parse().ok().map(Version::unpack)
}
