//! Runs a test on the test driver. falx starts its driver once, so each run has a process to itself.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use cudarc::driver::sys::CUresult;
use falx::prelude::*;
use falx_cuda_test_driver::{Driver, Fault, Launch, Machine, Ran};

/// In a child process, the number of its machine.
const MACHINE: &str = "TEST_DRIVER_MACHINE";
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn library_path() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libfalx_cuda_test_driver.so")
}

/// Locks the driver, whose every call waits meanwhile.
pub fn driver() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<&'static Mutex<Driver>> = LazyLock::new(|| {
        // SAFETY: the library is never closed. One run of rustc made it and the crate that this test links, so the
        // two agree on the function's type.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(library_path()).unwrap()));
            library.get::<fn() -> &'static Mutex<Driver>>("falx_test_driver").unwrap()()
        }
    });
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn on_hopper(test: impl Fn() -> falx::Result<()>) {
    on_each([Machine::default()], |_| test());
}

pub fn on_two_gpus(test: impl Fn() -> falx::Result<()>) {
    on_each([two_gpus()], |_| test());
}

pub fn two_gpus() -> Machine {
    Machine { gpus: vec![90, 90], ..Machine::default() }
}

pub fn on_each(machines: impl IntoIterator<Item = Machine>, test: impl Fn(&Machine) -> falx::Result<()>) {
    on_each_with(&[], machines, test);
}

/// Runs `test` once on each machine, with these environment variables.
pub fn on_each_with(
    variables: &[(&str, &str)],
    machines: impl IntoIterator<Item = Machine>,
    test: impl Fn(&Machine) -> falx::Result<()>,
) {
    check_each_with(variables, machines, test, |_| {});
}

/// The same, and then has `check` look at what each run has written to standard error.
pub fn check_each_with(
    variables: &[(&str, &str)],
    machines: impl IntoIterator<Item = Machine>,
    test: impl Fn(&Machine) -> falx::Result<()>,
    check: impl Fn(&str),
) {
    if let Ok(number) = env::var(MACHINE) {
        return run_here(&machines.into_iter().nth(number.parse().unwrap()).unwrap(), test);
    }
    for (number, machine) in machines.into_iter().enumerate() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", "--include-ignored", "--nocapture", thread::current().name().unwrap()]);
        // What the test driver links must stay out of the cache that real programs use.
        child.env("FALX_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/cuda-driver"));
        // The tests count the driver's calls, to which a debug build's checks would add.
        child.env("FALX_CHECK", "release");
        let output = child.envs(variables.iter().copied()).env(MACHINE, number.to_string()).output().unwrap();
        let [report, errors] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(output.status.success() && report.contains("ok. 1 passed"), "on {machine:?}:\n{errors}");
        check(&errors);
    }
}

fn run_here(machine: &Machine, test: impl Fn(&Machine) -> falx::Result<()>) {
    thread::spawn(|| {
        thread::sleep(4 * PATIENCE);
        eprintln!("the test hangs");
        std::process::abort();
    });
    driver().machine = machine.clone();
    driver().written = crate::WRITTEN.into();
    test(machine).unwrap();
    all_closes();
}

/// Waits until every GPU is closed, which is when the driver looks for leaks.
#[track_caller]
pub fn all_closes() {
    eventually("every context is released", || driver().open_contexts() == 0);
    let violations = driver().violations.clone();
    assert!(violations.is_empty(), "{violations:#?}");
}

#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened that {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

/// A queue on a device of its own, which unlike a listed one closes once it is dropped.
pub fn gpu(number: usize) -> falx::Result<Queue> {
    Device::select(&format!("cuda:{number}"))?.independent().queue()
}

/// Submits work while none ends, so that the driver has all of it in flight at once.
pub fn paused<T>(submit: impl FnOnce() -> falx::Result<T>) -> falx::Result<T> {
    driver().is_paused = true;
    let result = submit();
    driver().is_paused = false;
    result
}

/// Has every call of `function` give `error`.
pub fn refuse(function: &'static str, error: CUresult) {
    driver().faults = Some(Box::new(move |called| (called == function).then_some(Fault::Refuse(error))));
}

pub fn calls(function: &str) -> usize {
    driver().calls(function)
}

/// Takes the log of what has run.
pub fn take_log() -> Vec<Ran> {
    std::mem::take(&mut driver().log)
}

pub fn take_launches() -> Vec<Launch> {
    take_log().into_iter().filter_map(|ran| if let Ran::Launch(launch) = ran { Some(launch) } else { None }).collect()
}

/// Each launch's tag, which is its first argument of four bytes.
pub fn tags(launches: &[Launch]) -> Vec<u32> {
    let tag = |launch: &Launch| launch.arguments.iter().find_map(|bytes| bytes[..].try_into().ok());
    launches.iter().map(|launch| u32::from_ne_bytes(tag(launch).unwrap())).collect()
}

/// Holds the queue's later work on the host, until the sender is dropped.
pub fn hold(queue: &Queue) -> falx::Result<std::sync::mpsc::Sender<()>> {
    let (open, gate) = std::sync::mpsc::channel();
    queue.host_task(move || _ = gate.recv())?;
    Ok(open)
}

/// Checks that `event` goes on for far longer than the driver's work would.
#[track_caller]
pub fn assert_pending(event: &Event) {
    assert_eq!(event.wait_timeout(Duration::from_millis(20)).map_err(|error| error.kind()), Err(ErrorKind::Timeout));
}

#[track_caller]
pub fn assert_fails<T>(result: falx::Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().expect("it succeeded");
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
