//! The environment variables. Each is read once, so each test runs the scenario below in a process of its own.

use std::process::Command;

use falx::prelude::*;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::kernels::mix;

#[test]
#[ignore = "the tests in this file run it, with their settings"]
fn scenario() -> falx::Result<()> {
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_span_events(FmtSpan::NEW)
        .with_ansi(false)
        .init();
    let queue = Device::best()?.queue()?;
    let x = queue.upload(&[1, 2, 3])?;
    let mut y = queue.zeros(3)?;
    mix(7, &x, &mut y).range(3).run()?;
    let unfilled = queue.allocate::<u8>(1000)?;
    let pinned = queue.pinned::<u8>(1)?;
    let address = pinned.meminfo().host_address().unwrap();
    let new = unfilled.to_vec()?[999];
    drop(pinned);
    // SAFETY: the pool keeps the block until the next allocation.
    let freed = unsafe { address.read() };
    println!("result {:?}, new {new:#x}, freed {freed:#x}", y.to_vec()?);
    std::mem::forget(unfilled);
    Ok(())
}

#[test]
#[ignore = "a test in this file runs it, to see what it prints"]
fn printing() -> falx::Result<()> {
    #[kernel]
    fn speak(item: Item<1>, ok: bool) {
        let [i] = item.id();
        println!("item {} of {}", i, ok);
        eprintln!("aside {}", if ok { 'é' } else { '!' });
        assert!(ok);
    }
    let launch = speak(true).range(1);
    if Device::best()?.has(Feature::Timestamps) { launch.timed().submit()?.times().map(drop) } else { launch.run() }?;
    println!("then {:?}", speak(false).range(1).run().unwrap_err().kind());
    speak(true).range(100).print_log(64).run()
}

/// All that the scenario prints.
fn run(name: &str, value: impl AsRef<std::ffi::OsStr>) -> String {
    output_of(Command::new(std::env::current_exe().unwrap()).arg("settings::scenario").env(name, value))
}

fn output_of(test: &mut Command) -> String {
    let output = test.args(["--ignored", "--nocapture"]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[track_caller]
fn assert_has(output: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(output.contains(part), "`{part}` is not in:\n{output}"));
}

#[test]
fn an_unknown_device_lists_the_known_ones() {
    assert_has(&run("FALX_DEVICE", "abacus"), &["NoDevice: FALX_DEVICE: `abacus` names no device", "cpu:0 ("]);
    assert_has(&run("FALX_DEVICE", "cpu:7"), &["no device matches `cpu:7`", "cpu:0 ("]);
}

#[test]
fn compiles_launches_and_copies_are_traced() {
    assert_has(&run("FALX_LOG", ""), &["compile{kernel=\"mix\"", "launch{kernel=\"mix\"", "copy{bytes=12"]);
}

#[test]
fn launches_can_be_logged() {
    assert_has(
        &run("FALX_LOG", "launch"),
        &["falx: launch `mix` on", "over [3]", "(7, 3, 3)", "y: &mut [12 bytes at 0]"],
    );
}

#[test]
fn debug_memory_marks_new_and_freed_memory_and_lists_leaks() {
    let output = run("FALX_DEBUG_MEMORY", "1");
    assert_has(&output, &["result [8, 9, 10], new 0xcd, freed 0xdd", "falx: leaked 1000 bytes on"]);
    assert_eq!(output.matches("leaked").count(), 1);
}

#[test]
fn passes_can_be_switched_off() {
    assert_has(&run("FALX_DISABLE_PASSES", "All"), &["result [8, 9, 10]"]);
    assert_has(&run("FALX_DISABLE_PASSES", "hoist,magic"), &["names `magic`, which is no pass", "vectorize"]);
}

#[test]
fn the_ir_can_be_dumped() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("not yet made");
    run("FALX_DUMP", &folder);
    let names: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_has(&format!("{names:?}"), &["mix-", ".source.ir", ".device.ir"]);
}

#[test]
fn a_kernel_has_printed_by_the_time_that_its_event_ends_even_in_a_fault() {
    let output = output_of(Command::new(std::env::current_exe().unwrap()).arg("settings::printing"));
    assert_has(&output, &["item 0 of true\nitem 0 of false\nthen Fault\n", "printed more than its log holds"]);
    let (_, errors) = output.split_once("test result").unwrap();
    assert_has(errors, &["aside é\naside !\n"]);
}
