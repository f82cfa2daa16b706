//! A missing or broken installation is a typed error. The loader is opened once, so each case has a process to itself.

use std::path::Path;
use std::process::Command;

use falx_core::backend::{Adapter, Backend};
use falx_core::{Error, ErrorKind, Result};

/// Runs `check` on the back end's adapters, in a child process that has `variables` set.
fn with_environment(variables: &[(&str, &str)], check: impl FnOnce(Result<Vec<Result<Box<dyn Adapter>>>>)) {
    const IS_CHILD: &str = "BAD_INPUT_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return check(falx_backend_opencl::backend().adapters());
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--include-ignored"]);
    let output = child.env(IS_CHILD, "1").envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

#[track_caller]
fn assert_unavailable(error: Option<&Error>, words: &[&str]) {
    let error = error.expect("it is an error");
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

/// A folder of `.icd` files that name these libraries.
fn vendors(name: &str, libraries: &[&str]) -> String {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    for (n, library) in libraries.iter().enumerate() {
        std::fs::write(folder.join(format!("{n}.icd")), library).unwrap();
    }
    folder.into_os_string().into_string().unwrap()
}

#[test]
fn a_missing_loader_is_named_with_its_cure() {
    with_environment(&[("FALX_OPENCL_LIBRARY", "no-such-loader")], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["no-such-loader", "FALX_OPENCL_LIBRARY", "install"]);
        assert!(!falx_backend_opencl::backend().diagnose()[0].found);
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_that_is_no_loader_is_refused() {
    with_environment(&[("FALX_OPENCL_LIBRARY", "libm.so.6")], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["libm.so.6", "OpenCL 1.2"]);
    });
}

#[test]
#[ignore = "needs an ICD loader: see .ci/checks/opencl.sh"]
fn a_loader_with_no_platform_says_so() {
    with_environment(&[("OCL_ICD_VENDORS", &vendors("no-vendors", &[]))], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["no platform", "install"]);
        let [loader, platform] = &falx_backend_opencl::backend().diagnose()[..] else { panic!("two findings") };
        assert!(loader.found && loader.detail.starts_with('/') && !platform.found, "{loader:?}");
    });
}

#[test]
#[ignore = "needs PoCL and Oclgrind: see .ci/checks/opencl.sh"]
fn broken_drivers_do_not_hide_a_working_one() {
    let oclgrind = std::env::var("OCLGRIND_ICD").unwrap();
    let folder = vendors("mixed-vendors", &["no-such-driver", "libm.so.6", "libpocl.so.2", &oclgrind]);
    with_environment(&[("OCL_ICD_VENDORS", &folder), ("POCL_DEVICES", "none")], |adapters| {
        let adapters = adapters.unwrap();
        let working: Vec<_> = adapters.iter().flatten().map(|adapter| &adapter.info().name).collect();
        assert_eq!(working, ["Oclgrind Simulator"]);
        assert_unavailable(adapters.iter().find_map(|adapter| adapter.as_ref().err()), &["Portable Computing"]);
    });
}
