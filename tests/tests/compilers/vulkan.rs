//! `spirv-val` and AMD's compiler take every kernel of the matrix. `.ci/checks/vulkan.sh` runs these.

use std::process::Command;

use falx::backend::Backend;
use falx::native::Code;
use falx::{Device, ErrorKind, Feature, NdRange, Vendor};
use falx_codegen::spirv::{self, FloatControls, KernelOptions, ShaderOptions};
use falx_core::backend::ir::{Capabilities, Kernel, Workarounds};

use crate::kernels_without;

fn validate(environment: &str, lacking: &[Feature], emit: impl Fn(&Kernel) -> Vec<u32>) {
    validate_each(environment, kernels_without(lacking), emit);
}

pub(crate) fn validate_each<'a>(
    environment: &str,
    kernels: impl IntoIterator<Item = &'a Kernel>,
    emit: impl Fn(&Kernel) -> Vec<u32>,
) {
    let folder = tempfile::tempdir().unwrap();
    for (number, kernel) in kernels.into_iter().enumerate() {
        let path = folder.path().join(format!("{number}-{}.spv", kernel.name.replace(['/', '\\'], "_")));
        std::fs::write(path, bytemuck::cast_slice(&emit(kernel))).unwrap();
    }
    let output = Command::new("spirv-val").args(["--target-env", environment]).arg(folder.path()).output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{complaints}\nThe modules are in {}", folder.keep().display());
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_accepts_every_shader_for_the_least_and_the_most_capable_device() {
    let controls = FloatControls { special_values: true, subnormals: true, round_to_even: true };
    let mut target = ShaderOptions::default().target;
    target.capabilities |= Capabilities::NARROW_INTEGERS | Capabilities::ATOMIC_ADD_F32 | Capabilities::ATOMIC_ADD_F64;
    target.capabilities |= Capabilities::FUSED_MUL_ADD | Capabilities::EXACT_F64_DIVISION;
    target.workarounds = Workarounds::all();
    let most = ShaderOptions {
        target,
        push_constant_bytes: 256,
        maximal_reconvergence: true,
        shader_fma: true,
        f32: controls,
        f64: controls,
    };
    for options in [ShaderOptions::default(), most] {
        validate("vulkan1.2", &[], |kernel| spirv::shader(kernel, &options).unwrap().words);
    }

    // The matrix's minimal run covers the least capable device that has no 64-bit integers.
    let mut in_pairs = most;
    in_pairs.target.long_integers = false;
    validate("vulkan1.2", &[Feature::Atomic64, Feature::LocalAtomic64, Feature::AtomicF64], |kernel| {
        let words = spirv::shader(kernel, &in_pairs).unwrap().words;
        let needed = spirv::reflect(bytemuck::cast_slice(&words)).unwrap().capabilities;
        assert!(!needed.contains(&spirv::Capability::Int64), "kernel `{}`", kernel.name);
        words
    });
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_accepts_every_kernel_of_the_other_flavour() {
    let mut options = KernelOptions { subgroup_size: Some(16), ..Default::default() };
    options.target.capabilities |=
        Capabilities::ATOMIC_ADD_F32 | Capabilities::ATOMIC_ADD_F64 | Capabilities::LOCAL_ATOMIC_ADD;
    validate("spv1.2", &[], |kernel| spirv::kernel(kernel, &options).unwrap());
}

#[test]
#[ignore = "needs RADV, told to compile for a GPU that is not there"]
fn radv_compiles_every_kernel() {
    let adapter = falx_backend_vulkan::backend().adapters().unwrap().remove(0).unwrap();
    assert_eq!(adapter.info().vendor, Vendor::Amd);
    let context = adapter.open().unwrap();
    let errors = falx_tests::kernels().iter().filter_map(|kernel| context.compile(kernel).err());
    // Such a GPU has no memory for a kernel's constant tables, which are uploaded after it has been compiled.
    let errors: Vec<_> = errors.filter(|error| !error.message().contains("No compatible memory type")).collect();
    assert!(errors.is_empty(), "{errors:#?}");
}

#[test]
#[ignore = "needs RADV, and FALX_PROFILE"]
fn radv_tells_the_registers_of_a_profiled_kernel() -> falx::Result<()> {
    #[falx::kernel]
    fn halve(item: falx::Item<1>, values: &mut [f32]) {
        let [i] = item.id();
        values[i] /= 2.0;
    }
    let context = falx_backend_vulkan::backend().adapters()?.remove(0)?.open()?;
    let resources = context.compile(&halve(&mut [0.0]).range(1).ir()?)?.resources(64, None);
    assert!(matches!((resources.registers, resources.spilled_bytes), (Some(1..=64), Some(0))), "{resources:?}");
    Ok(())
}

#[test]
#[ignore = "needs a Vulkan driver and spirv-as"]
fn an_assembled_shader_launches_like_any_kernel() -> falx::Result<()> {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../backend-vulkan/tests/vulkan_device/scale.spvasm");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scale.spv");
    assert!(
        Command::new("spirv-as")
            .args(["--target-env", "vulkan1.0", source, "-o"])
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );

    let queue = Device::select("vulkan")?.queue()?;
    let scale = Code::new().file(&path)?.load(&queue)?.kernel::<(f32, &[f32], &mut [f32])>("main")?;
    let from = queue.upload(&[1.0_f32, 2.0, 3.0, 4.0])?;
    let mut to = queue.zeros::<f32>(4)?;
    // SAFETY: the shader is valid, and each item touches its own element of each buffer.
    let mut run = |group| unsafe { scale.launch(NdRange::new([4], [group]), (2.5, &from, &mut to)) }.run();
    assert_eq!(run(2).unwrap_err().kind(), ErrorKind::InvalidLaunch);
    run(4)?;
    assert_eq!(to.to_vec()?, [2.5, 5.0, 7.5, 10.0]);
    Ok(())
}
