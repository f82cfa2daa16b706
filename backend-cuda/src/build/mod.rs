//! From a kernel or native code to one image that the driver loads, through the disk cache.

mod artifacts;
mod containers;
mod export;
mod headers;
mod link;
mod pipeline;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

pub use artifacts::Artifacts;
pub(crate) use containers::variables;
pub use export::DeviceFunction;
use falx_codegen::c::{self, Dialect, TranslationUnit};
use falx_codegen::{matrix, ptx};
use falx_core::cache::{DiskCache, Key};
use falx_core::dump::Dump;
use falx_core::native::{Build, Format, Input};
use falx_core::{Error, ErrorKind, Result};
use falx_ir::{FloatMode, Kernel};
use headers::Headers;
use pipeline::Job;

use crate::Compiler;
use crate::primary::Primary;
use crate::toolkit::{Architecture, BuildTarget, Toolkit};

/// The first architecture with programmatic dependent launch.
const HOPPER: u32 = 90;

/// Where the code is to run.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Gpu(&'a Primary),
    /// On whatever the build's options name.
    Elsewhere,
}

/// Compiles a kernel in device form for the architecture that `build` names. This needs no GPU and no driver, but
/// NVRTC unless `FALX_CUDA_COMPILER` asks for PTX.
pub fn compile(kernel: &Kernel, build: &Build) -> Result<Artifacts> {
    let compiler = Compiler::forced(None)?.unwrap_or(Compiler::Nvrtc);
    Ok(self::kernel(kernel, build, Site::Elsewhere, compiler)?.1)
}

/// Compiles and links native code for the architecture that `build` names. This needs no GPU and no driver.
pub fn compile_native(build: &Build) -> Result<Artifacts> {
    native(build, Site::Elsewhere)
}

/// What compiles a Rust kernel for this GPU.
pub(crate) fn compiler(build: &Build, primary: &Primary) -> Result<Compiler> {
    let target = target(build, Site::Gpu(primary))?;
    let forced = Compiler::forced(primary.gpu.compiler)?;
    Ok(forced.unwrap_or_else(|| Compiler::available(Toolkit::get(), target, DiskCache::global())))
}

pub(crate) fn kernel(
    kernel: &Kernel,
    build: &Build,
    site: Site<'_>,
    compiler: Compiler,
) -> Result<(TranslationUnit, Artifacts)> {
    let mut target = target(build, site)?;
    if matrix::is_architecture_specific(kernel) {
        target.architecture.suffix = Some('a');
    }
    let mut build = with_settings(build);
    build.max_registers = crate::registers::bound(&build, kernel);
    let source = emit(kernel, &build, target, compiler)?;
    let (format, extension) = match compiler {
        Compiler::Nvrtc => (Format::Cuda, "cu"),
        Compiler::Ptx => (Format::Ptx, "ptx"),
    };
    let dump = Dump::new(&kernel.name, &source.text).inspect(|dump| dump.write(extension, &source.text));
    // The driver compiles this as it loads it, and keeps a cache of its own. Its linker would hand the machine code out
    // for ours, but that code is relocatable, and takes more registers.
    if compiler == Compiler::Ptx && build.inputs.is_empty() {
        let artifacts = Artifacts { ptx: source.text.clone(), ..Artifacts::default() };
        return Ok((source, artifacts));
    }

    let input = Input::new(format, format!("{}.{extension}", source.entry), source.text.as_bytes());
    let job = Job { toolkit: Toolkit::get(), site, target, build: &build, generated: Some((&input, kernel.floats)) };
    let mut artifacts =
        cached(&job, DiskCache::global()).map_err(|error| error.context(format!("kernel `{}`", kernel.name)))?;
    if compiler == Compiler::Nvrtc {
        artifacts.source.clone_from(&source.text);
    }
    dump.inspect(|dump| artifacts.dump(dump));
    Ok((source, artifacts))
}

fn emit(kernel: &Kernel, build: &Build, target: BuildTarget, compiler: Compiler) -> Result<TranslationUnit> {
    let capability = target.architecture.capability;
    let line_info = build.line_info || build.debug;
    // Merely holding the instructions doubles what each group costs to start, so a large grid goes without.
    let chain = capability >= HOPPER && kernel.few_groups;
    match compiler {
        Compiler::Nvrtc => {
            let mut options = c::Options::new(Dialect::Cuda);
            options.line_info = line_info;
            options.launch_bounds = build.max_registers.is_none();
            options.chain = chain;
            matrix::equip(&mut options.target, capability);
            c::emit(kernel, &options).map_err(|error| Error::new(ErrorKind::Compile, error.to_string()))
        }
        Compiler::Ptx => {
            let mut options = ptx::Options::new(capability);
            options.line_info = line_info;
            options.max_registers = build.max_registers;
            options.chain = chain;
            Ok(ptx::emit(kernel, &options))
        }
    }
}

pub(crate) fn native(build: &Build, site: Site<'_>) -> Result<Artifacts> {
    let target = target(build, site)?;
    let build = with_settings(build);
    let job = Job { toolkit: Toolkit::get(), site, target, build: &build, generated: None };
    let artifacts = cached(&job, DiskCache::global())?;
    build
        .inputs
        .first()
        .and_then(|first| Dump::new(&first.name, &artifacts.image))
        .inspect(|dump| artifacts.dump(dump));
    Ok(artifacts)
}

/// The one input of `build`, if the driver may be able to load it as it is.
pub(crate) fn finished(build: &Build) -> Result<Option<&[u8]>> {
    let [only] = &build.inputs[..] else { return Ok(None) };
    containers::check(only)?;
    Ok(containers::executable(only))
}

fn target(build: &Build, site: Site<'_>) -> Result<BuildTarget> {
    let invalid = |message| Error::new(ErrorKind::InvalidArgument, message);
    let named = build.architecture.as_deref().map(str::parse::<Architecture>).transpose().map_err(invalid)?;
    match (site, named) {
        (Site::Gpu(primary), None) => Ok(primary.gpu.target),
        (Site::Gpu(primary), Some(architecture)) => Ok(BuildTarget { architecture, ..primary.gpu.target }),
        (Site::Elsewhere, Some(architecture)) => Ok(BuildTarget { architecture, driver: None }),
        (Site::Elsewhere, None) => Err(invalid("with no GPU, name an architecture such as `sm_90`".to_owned())),
    }
}

/// `FALX_DEBUG_INFO` asks for `lines` or `full` information in every kernel, for a profiler or a debugger.
pub(crate) fn with_settings(build: &Build) -> Build {
    static SETTING: OnceLock<String> = OnceLock::new();
    let setting = SETTING.get_or_init(|| {
        let setting = std::env::var("FALX_DEBUG_INFO").unwrap_or_default();
        if !["", "lines", "full"].contains(&setting.as_str()) {
            tracing::warn!("FALX_DEBUG_INFO is `{setting}`, but it must be `lines` or `full`");
        }
        setting
    });
    let mut build = build.clone();
    build.line_info |= setting == "lines";
    build.debug |= setting == "full";
    build
}

fn cached(job: &Job<'_>, cache: &DiskCache) -> Result<Artifacts> {
    job.build.inputs.iter().try_for_each(containers::check)?;
    let before = key(job);
    if let Some(artifacts) = before.and_then(|key| cache.get(&key)).and_then(|bytes| Artifacts::decode(&bytes)) {
        return Ok(artifacts);
    }
    let artifacts = job.run()?;
    // A header that changed meanwhile may have been compiled in either state.
    if let Some(key) = before.filter(|&before| key(job) == Some(before)) {
        cache.put(&key, &artifacts.encode());
    }
    Ok(artifacts)
}

/// `None` if there is no telling which headers the code includes.
fn key(job: &Job<'_>) -> Option<Key> {
    let mut options = job.build.clone();
    options.inputs.clear();
    let floats: Option<FloatMode> = job.generated.map(|(_, floats)| floats);
    let mut key = Key::new("cuda").with(format!("{:?} {floats:?} {options:?}", job.target));
    for input in job.inputs() {
        key = key.with(format!("{:?} {}", input.format, input.name)).with(&input.bytes);
    }
    for input in job.build.inputs.iter().filter(|input| input.format == Format::Cuda) {
        let headers = Some(Headers::of(input, job.build)).filter(|headers| headers.complete)?;
        for header in headers.files {
            key = key.with(header.path.as_os_str().as_encoded_bytes()).with(header.contents);
        }
    }
    Some(job.toolkit.identify(key, !job.build.inputs.is_empty()))
}
