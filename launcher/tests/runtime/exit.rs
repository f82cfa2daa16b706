//! A driver is not torn down while one of falx's threads is in it. Each test runs a scenario in a process of its own.

use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc;
use std::time::Duration;

use futures::FutureExt;

use crate::eventually;
use crate::kernels::mix;
use crate::rigged::Rig;

/// What a scenario prints, once it has exited cleanly.
fn output_of(scenario: &str) -> String {
    let mut test = Command::new(std::env::current_exe().unwrap());
    let output = test.args(["--ignored", "--nocapture", "--exact", &format!("exit::{scenario}")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "a test in this file runs it"]
fn leaving_a_compilation() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    let queue = device.queue()?;
    let x = queue.upload(&[1])?;
    let mut y = queue.upload(&[2])?;
    rig.slow.store(true, SeqCst);
    assert!(mix(0, &x, &mut y).range(1).into_future().now_or_never().is_none());
    eventually(|| !rig.slow.load(SeqCst));
    Ok(())
}

#[test]
fn exit_waits_for_a_slow_compilation() {
    assert!(output_of("leaving_a_compilation").contains("the driver has compiled"));
}

#[test]
#[ignore = "a test in this file runs it"]
fn leaving_a_queue_to_close() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    rig.stalled.store(true, SeqCst);
    // The work outlives every handle, so a worker destroys what it used.
    drop(device.queue()?.zeros::<u32>(1)?);
    rig.slow.store(true, SeqCst);
    rig.stalled.store(false, SeqCst);
    eventually(|| !rig.slow.load(SeqCst));
    Ok(())
}

#[test]
fn exit_waits_for_a_slow_free() {
    assert!(output_of("leaving_a_queue_to_close").contains("the driver has destroyed"));
}

#[test]
#[ignore = "a test in this file runs it"]
fn leaving_a_destructor() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    let (begin, begun) = mpsc::channel();
    rig.stalled.store(true, SeqCst);
    device.queue()?.zeros::<u32>(1)?.meminfo().on_release(move || {
        begin.send(()).unwrap();
        std::thread::sleep(Duration::from_secs(60));
        println!("waited for");
    });
    rig.stalled.store(false, SeqCst);
    begun.recv().unwrap();
    println!("leaving");
    Ok(())
}

#[test]
fn exit_does_not_wait_for_a_destructor_that_is_stuck() {
    let output = output_of("leaving_a_destructor");
    assert!(output.contains("leaving\n") && !output.contains("waited for"), "{output}");
}
