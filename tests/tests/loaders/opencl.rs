//! OpenCL's ICD loader, and the drivers that it lists.

use std::path::Path;

use crate::{assert_loader_is_empty, assert_loader_is_refused, assert_unavailable, device_names, with_environment};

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
    assert_loader_is_refused("opencl", "FALX_OPENCL_LIBRARY", "no-such-loader", "cannot be opened");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_that_is_no_loader_is_refused() {
    assert_loader_is_refused("opencl", "FALX_OPENCL_LIBRARY", "libm.so.6", "does not offer OpenCL 1.2");
}

#[test]
#[ignore = "needs an ICD loader: see .ci/checks/opencl.sh"]
fn a_loader_with_no_platform_says_so() {
    with_environment("opencl", &[("OCL_ICD_VENDORS", &vendors("no-vendors", &[]))], |driver| {
        assert_loader_is_empty(&driver, "no platform");
    });
}

#[test]
#[ignore = "needs PoCL and Oclgrind: see .ci/checks/opencl.sh"]
fn broken_drivers_do_not_hide_a_working_one() {
    let oclgrind = std::env::var("OCLGRIND_ICD").unwrap();
    let folder = vendors("mixed-vendors", &["no-such-driver", "libm.so.6", "libpocl.so.2", &oclgrind]);
    with_environment("opencl", &[("OCL_ICD_VENDORS", &folder), ("POCL_DEVICES", "none")], |driver| {
        assert_eq!(device_names(&driver), ["Oclgrind Simulator"]);
        assert_unavailable(&driver.skipped()[0], &["Portable Computing"]);
    });
}
