//! Builds the hand-written CUDA C++ with nvcc. The sources are in the binary, so it runs anywhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use rayon::prelude::*;

/// How nvcc may treat floats, to match a plain `#[kernel]`, `#[kernel(fma)]` and `#[kernel(fast_math)]`.
const EXACT: &str = "--fmad=false";
const FUSED: &str = "--fmad=true";
const FAST: &str = "--use_fast_math";

/// Each file is built as its Rust counterpart is.
const FILES: [(&str, &[&str]); 10] = [
    (include_str!("../cases/stream.cu"), &[EXACT]),
    (include_str!("../cases/halves.cu"), &[EXACT]),
    (include_str!("../cases/kernels.cu"), &[FUSED]),
    (include_str!("../cases/solvers/lattice.cu"), &[EXACT]),
    (include_str!("../cases/solvers/lattice.cu"), &[FUSED, "-DTUNED"]),
    (include_str!("../cases/solvers/euler.cu"), &[EXACT]),
    (include_str!("../cases/solvers/fourier.cu"), &[FUSED]),
    (include_str!("../cases/solvers/softmax.cu"), &[FAST]),
    (include_str!("../cases/solvers/matvec.cu"), &[EXACT]),
    (include_str!("../cases/solvers/irregular.cu"), &[FUSED]),
];

pub fn cubins(architecture: &str) -> Result<Vec<Vec<u8>>> {
    let cubin = |&(source, options): &(&str, &[&str])| {
        let folder = tempfile::tempdir()?;
        Ok(fs::read(build(folder.path(), source, architecture, &[&["-cubin"], options].concat())?)?)
    };
    FILES.par_iter().map(cubin).collect()
}

/// Builds and loads a shared library, whose functions run on the host.
pub fn library(source: &str, architecture: &str, links: &[&str]) -> Result<Library> {
    let folder = tempfile::tempdir()?;
    let mut options = vec!["-shared", "-Xcompiler=-fPIC"];
    let search = toolkit().map(|toolkit| format!("-Xlinker=-rpath={}", toolkit.join("lib64").display()));
    options.extend(search.as_deref().into_iter().chain(links.iter().copied()));
    // SAFETY: loading it only registers its kernels with the CUDA runtime.
    Ok(unsafe { Library::new(build(folder.path(), source, architecture, &options)?) }?)
}

fn toolkit() -> Option<PathBuf> {
    let set = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).map(PathBuf::from);
    set.chain(["/usr/local/cuda".into()]).find(|toolkit| toolkit.join("bin/nvcc").exists())
}

/// Compiles `source` in `folder`, and gives the path of the result.
fn build(folder: &Path, source: &str, architecture: &str, options: &[&str]) -> Result<PathBuf> {
    let input = folder.join("baseline.cu");
    let output = folder.join("baseline.out");
    fs::write(&input, source)?;
    let mut command = Command::new(toolkit().map_or_else(|| "nvcc".into(), |toolkit| toolkit.join("bin/nvcc")));
    command.args(["-O3", "-arch", architecture]).arg(&input).arg("-o").arg(&output).args(options);
    let ran = command.output().context("the CUDA C++ baselines need nvcc; put it on the PATH, or set CUDA_HOME")?;
    ensure!(ran.status.success(), "nvcc failed:\n{}", String::from_utf8_lossy(&ran.stderr));
    Ok(output)
}
