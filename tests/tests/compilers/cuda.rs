//! NVRTC compiles every kernel of the matrix. `.ci/drivers/cuda.sh` installs it.

use falx_core::native::Build;

/// The kernels whose position is a multiple of `step`, on two threads.
fn compile_for(architecture: &str, step: usize) {
    let mut build = Build::default();
    build.architecture = Some(architecture.to_owned());
    let kernels: Vec<_> = falx_tests::kernels().iter().step_by(step).collect();
    assert!(!kernels.is_empty());
    let failures = |first: usize| {
        let results = kernels.iter().skip(first).step_by(2).map(|kernel| falx_backend_cuda::compile(kernel, &build));
        results.filter_map(Result::err).map(|error| format!("{error}\n")).collect::<String>()
    };
    let all = std::thread::scope(|scope| {
        let odd = scope.spawn(|| failures(1));
        failures(0) + &odd.join().unwrap()
    });
    assert!(all.is_empty(), "{all}");
}

#[test]
#[ignore = "needs NVRTC"]
fn nvrtc_compiles_every_kernel_for_hopper() {
    compile_for("sm_90", 1);
}

/// Only CUDA 12 knows Volta, and Blackwell has an optimiser of its own.
#[test]
#[ignore = "needs NVRTC 12 and 13"]
fn nvrtc_compiles_a_sample_for_older_and_newer_gpus() {
    compile_for("sm_70", 11);
    compile_for("sm_120", 13);
}
