//! Runs a device's cases in worker processes, so that a crash or a hang in a driver costs one cell, and names it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{ChildStdout, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::case::Case;
use super::report::{Cell, Outcome};
use super::worker::{Progress, in_parallel};

/// The row for a worker that breaks when no case is running: as it starts, or as it exits.
const PROCESS: &str = "process::starts_and_exits_cleanly";

pub(super) struct Supervisor<'a> {
    pub device: &'a str,
    pub jobs: usize,
    pub timeout: Duration,
    /// Applies what is expected of this device to the cell of the named case.
    pub judge: &'a (dyn Fn(&str, Cell) -> Cell + Sync),
    pub outcomes: Mutex<BTreeMap<String, Outcome>>,
}

/// How a worker ended, if not well.
struct Breakdown {
    reason: String,
    in_flight: Vec<&'static str>,
}

impl Supervisor<'_> {
    pub fn run(self, cases: &[Case]) -> BTreeMap<String, Outcome> {
        static ALONE: Mutex<()> = Mutex::new(());
        let names = |alone| cases.iter().filter(|case| case.alone == alone).map(Case::name).collect::<Vec<_>>();
        self.run_together(names(false));
        for name in names(true) {
            let _turn = ALONE.lock();
            self.run_together(vec![name]);
        }
        self.outcomes.into_inner().expect("recording cannot panic")
    }

    fn run_together(&self, mut pending: Vec<&'static str>) {
        while !pending.is_empty() {
            let before = pending.len();
            let Err(Breakdown { reason, in_flight }) = self.watch_worker(&mut pending) else { return };
            match in_flight[..] {
                [] => self.record(PROCESS, Cell::Fail(reason), 0.0),
                [culprit] => self.record(culprit, Cell::Fail(reason), 0.0),
                _ => {
                    eprintln!("{}: {reason}; trying each of {in_flight:?} by itself", self.device);
                    in_parallel(&in_flight, self.jobs, |&suspect| self.run_together(vec![suspect]));
                }
            }
            if pending.len() == before {
                return;
            }
        }
    }

    /// Runs one worker, and takes each case out of `pending` as it starts.
    fn watch_worker(&self, pending: &mut Vec<&'static str>) -> Result<(), Breakdown> {
        let mut command = super::this_program();
        command.args(["--worker", self.device, "--jobs", &self.jobs.to_string()]);
        command.args(["--timeout", &self.timeout.as_secs().to_string()]).args(&*pending);
        let mut worker = command.stdout(Stdio::piped()).spawn().expect("the matrix can start itself");
        let reports = listen(worker.stdout.take().expect("the output is piped"));

        // Oldest first.
        let mut running: Vec<(&'static str, Instant)> = Vec::new();
        let hung = loop {
            let waited = running.first().map_or(Duration::ZERO, |(_, since)| since.elapsed());
            match reports.recv_timeout(self.timeout.saturating_sub(waited)) {
                Ok(Progress::Started(case)) => {
                    let at = pending.iter().position(|&name| name == case).expect("a worker runs what it is given");
                    running.push((pending.remove(at), Instant::now()));
                }
                Ok(Progress::Finished { case, cell, seconds }) => {
                    running.retain(|&(name, _)| name != case);
                    self.record(&case, cell, seconds);
                }
                Err(end) => break end == RecvTimeoutError::Timeout,
            }
        };
        if hung {
            // It fails only if the worker has just ended.
            let _ = worker.kill();
        }
        let status = worker.wait().expect("the worker is our child");
        let reason = match hung {
            true => format!("hung: no result within {} s", self.timeout.as_secs()),
            false if status.success() && running.is_empty() && pending.is_empty() => return Ok(()),
            false => format!("the process ended with {status}"),
        };
        Err(Breakdown { reason, in_flight: running.into_iter().map(|(name, _)| name).collect() })
    }

    fn record(&self, case: &str, cell: Cell, seconds: f64) {
        let cell = (self.judge)(case, cell);
        // At once, so that a run that is cut short has still told what it found.
        if let Cell::Fail(why) = &cell {
            eprintln!("FAILED {case} on {}: {}", self.device, abridged(why));
        }
        let seconds = (seconds * 1000.0).round() / 1000.0;
        self.outcomes.lock().expect("recording cannot panic").insert(case.to_owned(), Outcome { cell, seconds });
    }
}

/// Gives a worker's reports, and passes the rest of its output on.
fn listen(output: ChildStdout) -> Receiver<Progress> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        for line in BufReader::new(output).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            let (printed, progress) = Progress::parse(&line);
            if !printed.is_empty() {
                println!("{printed}");
            }
            if progress.is_some_and(|progress| sender.send(progress).is_err()) {
                return;
            }
        }
    });
    receiver
}

/// The JSON report has the whole message.
fn abridged(message: &str) -> String {
    match message.char_indices().nth(1500) {
        Some((end, _)) => format!("{}…", &message[..end]),
        None => message.to_owned(),
    }
}
