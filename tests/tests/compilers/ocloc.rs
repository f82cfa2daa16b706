//! Intel's GPU compiler builds the SPIR-V that the Level Zero back end would give it.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use falx::backend::ir::{Kernel, Op, Scalar, Space};
use falx::{DeviceInfo, DeviceKind, Feature};
use falx_backend_level_zero::Source;

/// Whether a kernel needs one of `features`, so that falx would refuse it before compiling.
fn needs_any(kernel: &Kernel, features: &[Feature]) -> bool {
    let needs = |op: &Op, feature: &Feature| match feature {
        Feature::F64 => op.results().iter().any(|&value| kernel.ty(value) == Scalar::F64),
        Feature::LocalAtomic64 => op.access().is_some_and(|(place, value)| {
            op.is_atomic() && kernel.ty(value).size() == 8 && matches!(kernel[place.root].space, Space::Local(_))
        }),
        _ => unreachable!("no GPU here lacks {feature}"),
    };
    kernel.contains(|op| features.iter().any(|feature| needs(op, feature)))
}

/// Gives what the compiler printed, if it fails.
fn build(folder: &Path, gpu: &str, source: &Source) -> Result<(), String> {
    std::fs::write(folder.join("kernel.spv"), &source.spirv).unwrap();
    let mut ocloc = Command::new("ocloc");
    ocloc.args(["compile", "-spirv_input", "-file", "kernel.spv", "-device", gpu, "-options", &source.flags]);
    let output = ocloc.current_dir(folder).output().expect("ocloc runs");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(()) } else { Err(format!("{}: {printed}", output.status)) }
}

fn builds_every_kernel(gpu: &str, lacks: &[Feature]) {
    let mut device = DeviceInfo::new(gpu, DeviceKind::Gpu);
    device.subgroup_size = Some(16);
    let (folder, mut built, mut failures) = (tempfile::tempdir().unwrap(), HashSet::new(), Vec::new());
    for kernel in falx_tests::kernels().iter().filter(|kernel| !needs_any(kernel, lacks)) {
        let source = Source::new(kernel, &device).unwrap();
        if built.insert(source.spirv.clone())
            && let Err(printed) = build(folder.path(), gpu, &source)
        {
            if let Some(d) = std::env::var_os("KEEP") {
                std::fs::write(Path::new(&d).join(format!("{gpu}-{}-{}.spv", kernel.name, built.len())), &source.spirv)
                    .unwrap();
            }
            failures.push(format!("{}: {printed}", kernel.name));
        }
    }
    println!("{gpu}: {} distinct modules from {} kernels", built.len(), falx_tests::kernels().len());
    assert!(!built.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
#[ignore = "needs ocloc: see .ci/checks/level-zero.sh"]
fn for_an_integrated_gpu() {
    builds_every_kernel("tgllp", &[Feature::F64]);
}

#[test]
#[ignore = "needs ocloc: see .ci/checks/level-zero.sh"]
fn for_an_arc() {
    builds_every_kernel("dg2", &[Feature::F64]);
}

#[test]
#[ignore = "needs ocloc: see .ci/checks/level-zero.sh"]
fn for_a_data_center_max() {
    builds_every_kernel("pvc", &[]);
}
