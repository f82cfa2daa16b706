//! The runtime's rules: memory, events, failures, graphs and executors. They run on `FALX_DEVICE`.

mod arguments;
mod events;
mod executors;
mod exit;
mod failing;
mod failures;
mod graphs;
mod kernels;
mod launch_path;
mod limits;
mod memory;
mod misuse;
mod model;
mod outside;
mod programs;
mod rigged;
mod selection;
mod settings;
mod transfers;

use std::sync::mpsc;

use falx::prelude::*;

/// A device of this test's own, so that its statistics and limits are too.
fn device() -> Device {
    Device::best().unwrap().independent()
}

/// Holds a queue behind a host task until it is dropped.
struct Gate {
    event: Event,
    _open: mpsc::Sender<()>,
}

impl Gate {
    fn on(queue: &Queue) -> Self {
        Self::try_on(queue).unwrap()
    }

    fn try_on(queue: &Queue) -> falx::Result<Self> {
        let (_open, closed) = mpsc::channel();
        Ok(Self { event: queue.host_task(move || closed.recv().unwrap_or_default())?, _open })
    }
}

#[track_caller]
fn kind<T>(result: falx::Result<T>) -> ErrorKind {
    result.err().expect("this should have failed").kind()
}

/// Waits for something that another thread is about to do.
#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}
