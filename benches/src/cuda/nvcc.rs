//! Builds the hand-written CUDA C++ with nvcc. The sources are in the binary, so it runs anywhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

/// Each file, and whether its Rust twin is `#[kernel(fma)]`.
const FILES: [(&str, bool); 2] =
    [(include_str!("../cases/stream.cu"), false), (include_str!("../cases/kernels.cu"), true)];

pub fn cubins(architecture: &str) -> Result<Vec<Vec<u8>>> {
    let cubin = |&(source, fma): &(&str, bool)| {
        let folder = tempfile::tempdir()?;
        Ok(fs::read(build(folder.path(), source, architecture, &["-cubin", &format!("--fmad={fma}")])?)?)
    };
    FILES.par_iter().map(cubin).collect()
}

/// Compiles `source` in `folder`, and gives the path of the result.
fn build(folder: &Path, source: &str, architecture: &str, options: &[&str]) -> Result<PathBuf> {
    let (input, output) = (folder.join("baseline.cu"), folder.join("baseline.out"));
    fs::write(&input, source)?;
    let toolkits =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let nvcc = toolkits.map(|toolkit| Path::new(&toolkit).join("bin/nvcc")).find(|nvcc| nvcc.exists());
    let mut command = Command::new(nvcc.unwrap_or_else(|| "nvcc".into()));
    command.args(["-O3", "-arch", architecture]).arg(&input).arg("-o").arg(&output).args(options);
    let ran = command.output().context("the CUDA C++ baselines need nvcc; put it on the PATH, or set CUDA_HOME")?;
    ensure!(ran.status.success(), "nvcc failed:\n{}", String::from_utf8_lossy(&ran.stderr));
    Ok(output)
}
