//! A missing or broken installation is a typed error. The loader is opened once, so each case has a process to itself.

use std::process::Command;
use std::time::Duration;

use falx_core::backend::{Adapter, Backend, MemoryKind, Region};
use falx_core::{Error, ErrorKind, Result};

/// Runs `check` on the back end's adapters, in a child process that has `variables` set.
fn with_environment(variables: &[(&str, &str)], check: impl FnOnce(Result<Vec<Result<Box<dyn Adapter>>>>)) {
    const IS_CHILD: &str = "BAD_INPUT_CHILD";
    if std::env::var_os(IS_CHILD).is_some() {
        return check(falx_backend_level_zero::backend().adapters());
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--include-ignored"]);
    let output = child.env(IS_CHILD, "1").envs(variables.iter().copied()).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(!String::from_utf8_lossy(&output.stderr).contains("violation"), "{output:?}");
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

#[track_caller]
fn assert_unavailable(error: Option<&Error>, words: &[&str]) {
    let error = error.expect("it is an error");
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

#[test]
fn a_missing_loader_is_named_with_its_cure() {
    with_environment(&[("FALX_LEVEL_ZERO_LIBRARY", "no-such-loader")], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["no-such-loader", "FALX_LEVEL_ZERO_LIBRARY", "install"]);
        assert!(!falx_backend_level_zero::backend().diagnose()[0].found);
    });
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_library_that_is_no_loader_is_refused() {
    with_environment(&[("FALX_LEVEL_ZERO_LIBRARY", "libm.so.6")], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["libm.so.6", "has no zeInit"]);
    });
}

#[test]
#[ignore = "needs Intel's loader: see .ci/checks/level-zero.sh"]
fn a_loader_with_no_driver_says_so() {
    with_environment(&[("ZE_ENABLE_ALT_DRIVERS", "no-such-driver")], |adapters| {
        assert_unavailable(adapters.as_ref().err(), &["finds no driver", "install"]);
    });
}

#[test]
#[ignore = "needs the test driver: see .ci/checks/level-zero.sh"]
fn broken_drivers_do_not_hide_a_working_one() {
    let drivers = format!("no-such-driver,libm.so.6,{}", std::env::var("ZE_ENABLE_ALT_DRIVERS").unwrap());
    with_environment(&[("ZE_ENABLE_ALT_DRIVERS", &drivers)], |adapters| {
        let adapters = adapters.unwrap();
        let working: Vec<_> = adapters.iter().flatten().map(|adapter| &adapter.info().name).collect();
        assert_eq!(working, ["Level Zero test driver"]);
    });
}

#[test]
#[ignore = "needs the test driver: see .ci/checks/level-zero.sh"]
fn a_lost_device_ends_every_wait_and_its_objects_still_drop() {
    with_environment(&[("TEST_DRIVER_LOSE_DEVICE_AT", "fill")], |adapters| {
        let context = adapters.unwrap().remove(0).unwrap().open().unwrap();
        let (memory, mut stream) = (context.allocate(256, MemoryKind::Device).unwrap(), context.stream().unwrap());
        // SAFETY: the region is in bounds, and outlives the device.
        unsafe { stream.fill(Region { memory: &*memory, offset: 0, len: 256 }, 1) }.unwrap();
        let mark = stream.mark(false).unwrap();
        assert_eq!(mark.wait(Duration::MAX).unwrap_err().kind(), ErrorKind::DeviceLost);
        assert_eq!(mark.is_complete().unwrap_err().kind(), ErrorKind::DeviceLost);
    });
}
