//! Runs the conformance matrix. It needs no cargo, so it can be copied to a machine with a GPU.

fn main() -> std::process::ExitCode {
    falx_tests::Matrix::default().main()
}
