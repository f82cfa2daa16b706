//! The process that runs cases on one device, and the lines in which it reports to the supervisor.

use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use falx::{Device, ErrorKind};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::child::Role;
use super::report::Cell;

/// Drivers and kernels print to standard output too, so a report is marked.
const MARK: &str = "@matrix ";

#[derive(Serialize, Deserialize)]
pub(super) enum Progress {
    Started(String),
    Finished { case: String, cell: Cell, seconds: f64 },
}

impl Progress {
    fn send(&self) {
        println!("{MARK}{}", serde_json::to_string(self).expect("progress is plain data"));
    }

    /// Splits a line of a worker's output into what others printed and the report, if it has one.
    pub(super) fn parse(line: &str) -> (&str, Option<Self>) {
        let parsed = line.split_once(MARK).and_then(|(rest, json)| Some((rest, serde_json::from_str(json).ok()?)));
        parsed.map_or((line, None), |(rest, progress)| (rest, Some(progress)))
    }
}

/// The `main` of a worker.
pub(super) fn main(cases: &[Case], device: &Device, jobs: usize, timeout: Duration) -> ExitCode {
    in_parallel(cases, jobs, |case| {
        Progress::Started(case.name().to_owned()).send();
        let start = Instant::now();
        let cell = case.run(device, Role::Parent { timeout });
        // Every case in flight now fails, whichever is to blame. The supervisor tries each by itself.
        if matches!(cell, Cell::Fail(_)) && cases.len() > 1 && is_lost(device) {
            eprintln!("{} lost {device}: {cell:?}", case.name());
            std::process::exit(1);
        }
        Progress::Finished { case: case.name().to_owned(), cell, seconds: start.elapsed().as_secs_f64() }.send();
    });
    ExitCode::SUCCESS
}

fn is_lost(device: &Device) -> bool {
    let probe = || device.queue()?.zeros::<u32>(1)?.to_vec();
    probe().is_err_and(|error| error.kind() == ErrorKind::DeviceLost)
}

/// Calls `visit` on each of `items`, on up to `jobs` threads.
pub(crate) fn in_parallel<T: Sync>(items: &[T], jobs: usize, visit: impl Fn(&T) + Sync) {
    let rest = Mutex::new(items.iter());
    let next = || rest.lock().expect("taking an item cannot panic").next();
    std::thread::scope(|scope| {
        for _ in 0..jobs.min(items.len()) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&visit));
        }
    });
}
