//! The code for cooperative matrices gives the right results once its operations are expanded, and is valid SPIR-V.

use std::sync::OnceLock;

use falx::Vendor;
use falx::backend::Backend;
use falx::backend::ir::Factors::{Bf16, F16, I8};
use falx::backend::ir::{Capabilities, Cooperative, CooperativeOp, Kernel, MatrixOp, Op};
use falx_codegen::spirv::{self, ShaderOptions};

use crate::vulkan::validate_each;

/// As NVIDIA's GPUs have.
fn square_units() -> Cooperative {
    Cooperative::choose(32, &[(F16, [16; 3]), (Bf16, [16; 3]), (I8, [16, 16, 32])]).unwrap()
}

fn using(units: Cooperative, local_memory: u64) -> Vec<Kernel> {
    let mut kernels = falx_tests::kernels_for_cooperative_matrices(units, local_memory);
    kernels.retain(Kernel::has_cooperative_matrices);
    kernels
}

fn for_square_units() -> &'static [Kernel] {
    static KERNELS: OnceLock<Vec<Kernel>> = OnceLock::new();
    KERNELS.get_or_init(|| using(square_units(), 48 << 10))
}

fn has(op: &Op, test: impl Fn(CooperativeOp) -> bool) -> bool {
    matches!(op, Op::Matrix(matrix) if matches!(matrix.op, MatrixOp::Cooperative(op) if test(op)))
}

#[test]
#[ignore = "is slow, and shares its work with the test that needs spirv-val"]
fn the_cases_of_tiles_pass_on_expanded_units_of_every_format() {
    for format in [F16, Bf16, I8] {
        let multiplies = |op| matches!(op, CooperativeOp::Multiply { sums, .. } if sums.format == format);
        assert!(for_square_units().iter().any(|kernel| kernel.contains(|op| has(op, multiplies))), "{format:?}");
    }
}

#[test]
#[ignore = "is slow, and shares its work with the test that needs spirv-val"]
fn a_plain_loop_leaves_its_sums_in_the_units() {
    let plain: Vec<_> = for_square_units().iter().filter(|kernel| kernel.name.starts_with("product")).collect();
    assert!(!plain.is_empty());
    for kernel in plain {
        kernel.walk(|inst| {
            let stores = inst.contains(&mut |op| has(op, |op| matches!(op, CooperativeOp::Store { .. })));
            assert!(!(stores && matches!(inst.op, Op::Loop(..))), "{kernel}");
        });
    }
}

#[test]
#[ignore = "is slow"]
fn the_cases_of_tiles_pass_on_oblong_units_with_wide_subgroups_and_little_memory() {
    let units = Cooperative::choose(64, &[(F16, [8, 16, 16]), (Bf16, [8, 16, 8])]).unwrap();
    assert!(!using(units, 16 << 10).is_empty());
}

#[test]
#[ignore = "needs spirv-val"]
fn spirv_val_accepts_the_code_for_units() {
    let mut options = ShaderOptions::default();
    options.target.capabilities |= Capabilities::NARROW_INTEGERS;
    options.target.cooperative = Some(square_units());
    validate_each("vulkan1.2", for_square_units(), |kernel| {
        let words = spirv::shader(kernel, &options).unwrap().words;
        let needed = spirv::reflect(bytemuck::cast_slice(&words)).unwrap().capabilities;
        assert!(needed.contains(&spirv::Capability::CooperativeMatrixKHR), "kernel `{}`", kernel.name);
        words
    });
}

#[test]
#[ignore = "needs a Vulkan driver with cooperative matrices"]
fn a_device_that_lists_products_of_halves_offers_them() {
    let adapter = falx_backend_vulkan::backend().adapters().unwrap().remove(0).unwrap();
    assert!(adapter.target().has_units_for(Some(F16)));
}

#[test]
#[ignore = "needs RADV, told to compile for a GPU that is not there"]
fn radv_compiles_the_code_for_its_units() {
    let adapter = falx_backend_vulkan::backend().adapters().unwrap().remove(0).unwrap();
    assert_eq!(adapter.info().vendor, Vendor::Amd);
    let kernels = using(adapter.target().cooperative.unwrap(), adapter.info().limits.local_memory);
    assert!(!kernels.is_empty());
    let context = adapter.open().unwrap();
    kernels.iter().for_each(|kernel| _ = context.compile(kernel).unwrap());
}
