//! The code for matrix units gives the right results once its operations are expanded, and NVIDIA's compilers take it.

use std::process::Command;
use std::sync::OnceLock;

use falx::backend::ir::{Kernel, Matrices, MatrixOp, Op};
use falx_codegen::{matrix, ptx};
use falx_core::native::Build;

fn for_subgroups() -> &'static [Kernel] {
    static KERNELS: OnceLock<Vec<Kernel>> = OnceLock::new();
    KERNELS.get_or_init(|| falx_tests::kernels_for_matrix_units(Matrices::Subgroups))
}

fn for_teams() -> &'static [Kernel] {
    static KERNELS: OnceLock<Vec<Kernel>> = OnceLock::new();
    KERNELS.get_or_init(|| falx_tests::kernels_for_matrix_units(Matrices::Teams))
}

fn any_uses(kernels: &[Kernel], test: fn(MatrixOp) -> bool) -> bool {
    kernels.iter().any(|kernel| kernel.contains(|op| matches!(op, Op::Matrix(matrix) if test(matrix.op))))
}

/// Each kernel that has an operation of the units, with the compute capability that it is for.
fn with_units() -> impl Iterator<Item = (&'static Kernel, u32)> {
    let older = for_subgroups().iter().filter(|kernel| kernel.has_matrices()).map(|kernel| (kernel, 80));
    older.chain(for_teams().iter().filter(|kernel| matrix::is_architecture_specific(kernel)).map(|kernel| (kernel, 90)))
}

#[test]
#[ignore = "is slow, and shares its work with the tests that need NVIDIA's compilers"]
fn the_cases_of_tiles_pass_on_expanded_units() {
    assert!(any_uses(for_subgroups(), |op| matches!(op, MatrixOp::Multiply(_))));
    assert!(any_uses(for_subgroups(), |op| op == MatrixOp::LoadFragments { transposed: true }));
    assert!(!any_uses(for_subgroups(), MatrixOp::needs_teams));
    assert!(any_uses(for_teams(), |op| matches!(op, MatrixOp::StartTeamProduct(product) if product.left.is_none())));
    assert!(any_uses(for_teams(), |op| op == MatrixOp::AwaitTeamProducts(1)));
    assert!(any_uses(for_teams(), |op| op == MatrixOp::Copy));
    assert!(any_uses(for_teams(), |op| matches!(op, MatrixOp::LoadBox(_))));
    assert!(any_uses(for_teams(), |op| matches!(op, MatrixOp::StoreBox(_))));
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_the_code_for_units() {
    for (kernel, capability) in with_units() {
        let mut build = Build::default();
        build.architecture = Some(format!("sm_{capability}"));
        falx_backend_cuda::compile(kernel, &build).unwrap();
    }
}

#[test]
#[ignore = "needs ptxas"]
fn ptxas_assembles_the_code_for_units() {
    let ptxas = std::env::var_os("FALX_TEST_PTXAS").expect("FALX_TEST_PTXAS must name ptxas");
    let folder = tempfile::tempdir().unwrap();
    for (kernel, capability) in with_units() {
        std::fs::write(folder.path().join("kernel.ptx"), ptx::emit(kernel, &ptx::Options::new(capability)).text)
            .unwrap();
        let architecture = if capability == 90 { "sm_90a" } else { "sm_80" };
        let mut command = Command::new(&ptxas);
        let output = command.current_dir(&folder).args(["--gpu-name", architecture, "kernel.ptx"]).output().unwrap();
        assert!(output.status.success(), "{}: {}", kernel.name, String::from_utf8_lossy(&output.stderr));
    }
}
