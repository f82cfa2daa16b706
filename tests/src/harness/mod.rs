//! The program around the cases: its command line, and the run of every chosen case on every chosen device.

pub(crate) mod case;
pub(crate) mod child;
mod devices;
pub(crate) mod report;
mod supervisor;
pub(crate) mod worker;

use std::error::Error;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use clap::Parser;
use falx::Device;

use self::case::Case;
use self::report::{Column, Report};
use self::supervisor::Supervisor;
use crate::expectations::{self, Expectations};

/// Runs every case of falx's conformance matrix on every device.
///
/// FALX_REQUIRE=cpu,vulkan makes it a failure that one of those back ends has no device, or that a software driver
/// lacks a feature that is not on its list.
#[derive(Parser)]
#[command(name = "matrix")]
struct Options {
    /// Run only cases whose name contains one of these
    filters: Vec<String>,
    /// Leave out cases whose name contains one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    skip: Vec<String>,
    /// Use only these back ends or devices, such as `vulkan` or `opencl:1`
    #[arg(short, long, value_delimiter = ',')]
    device: Vec<String>,
    /// Leave out software drivers
    #[arg(long)]
    hardware: bool,
    /// Name the cases, and run nothing
    #[arg(long)]
    list: bool,
    /// Sum up the cases that pass everywhere by group
    #[arg(short, long)]
    brief: bool,
    /// Also write the tables as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write every result as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Show these JSON reports side by side, and run nothing
    #[arg(long, value_name = "FILE", num_args = 1..)]
    merge: Vec<PathBuf>,
    /// Cases to run at once [default: one for each core]
    #[arg(short, long)]
    jobs: Option<NonZero<usize>>,
    /// Seconds after which a case counts as hung
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    timeout: u64,
    /// Run the cases named in full on this device, in this process, as a debugger needs
    #[arg(long, value_name = "DEVICE")]
    worker: Option<String>,
    #[arg(long, hide = true)]
    child: Option<String>,
}

impl Options {
    fn jobs(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }

    fn chooses(&self, case: &Case) -> bool {
        let any = |parts: &[String]| parts.iter().any(|part| case.name().contains(part));
        (self.filters.is_empty() || any(&self.filters)) && !any(&self.skip) && !is_left_out(case)
    }
}

/// Whether `FALX_SKIP` names a case. It is `--skip` for every run that a script starts, and for the captured kernels.
pub(crate) fn is_left_out(case: &Case) -> bool {
    static PARTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        let list = std::env::var("FALX_SKIP").unwrap_or_default();
        if !list.is_empty() {
            eprintln!("matrix: FALX_SKIP leaves out {list}");
        }
        list.split(',').filter(|part| !part.is_empty()).map(str::to_owned).collect()
    });
    PARTS.iter().any(|part| case.name().contains(part))
}

/// The matrix as a program. It starts itself again for each device, so call [`main`](Self::main) from the
/// program's own `main`, after registering any back end of your own.
pub struct Matrix {
    cases: Vec<Case>,
    drivers: Vec<Expectations>,
}

impl Default for Matrix {
    /// Every case, and what is known of the drivers that falx is tested on.
    fn default() -> Self {
        Self { cases: crate::cases::all().collect(), drivers: expectations::all().collect() }
    }
}

impl Matrix {
    /// The harness alone, with no case.
    pub fn empty() -> Self {
        Self { cases: Vec::new(), drivers: Vec::new() }
    }

    /// Adds cases of your own.
    #[must_use]
    pub fn with_cases(mut self, cases: &[Case]) -> Self {
        self.cases.extend(cases);
        self
    }

    /// Says what a driver may lack, and where it is known to fail.
    #[must_use]
    pub fn expecting(mut self, driver: Expectations) -> Self {
        self.drivers.push(driver);
        self
    }

    /// Does what the command line says. The exit code is 1 if a case fails, and 2 if the run could not be made.
    pub fn main(self) -> ExitCode {
        LazyLock::force(&ENVIRONMENT);
        self.obey(&Options::parse()).unwrap_or_else(|error| {
            eprintln!("matrix: {error}");
            ExitCode::from(2)
        })
    }

    fn obey(&self, options: &Options) -> Result<ExitCode, Box<dyn Error>> {
        if let Some(device) = options.worker.as_ref().or(options.child.as_ref()) {
            let cases = options.filters.iter().map(|name| self.named(name)).collect::<Result<Vec<_>, _>>()?;
            let device = Device::select(device)?;
            return Ok(match (&options.child, &cases[..]) {
                (Some(_), [case]) => child::main(case, &device, options.timeout()),
                _ => worker::main(&cases, &device, options.jobs(), options.timeout()),
            });
        }
        for (name, _) in self.drivers.iter().flat_map(|driver| driver.failures) {
            self.named(name)?;
        }
        let cases: Vec<_> = self.cases.iter().copied().filter(|case| options.chooses(case)).collect();
        if cases.is_empty() {
            return Err("no case matches; `--list` names them all".into());
        }
        if options.list {
            cases.iter().for_each(|case| println!("{}", case.name()));
            return Ok(ExitCode::SUCCESS);
        }
        let report = if options.merge.is_empty() { self.run(&cases, options)? } else { merge(&options.merge)? };
        print!("{}", report.text(options.brief));
        if let Some(path) = &options.markdown {
            write(path, &report.markdown(options.brief))?;
        }
        if let Some(path) = &options.json {
            write(path, &serde_json::to_string_pretty(&report)?)?;
        }
        Ok(if report.failures() == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    fn named(&self, name: &str) -> Result<Case, String> {
        let found = self.cases.iter().find(|case| case.name() == name);
        found.copied().ok_or_else(|| format!("no case is named `{name}`; `--list` names them all"))
    }

    fn run(&self, cases: &[Case], options: &Options) -> Result<Report, Box<dyn Error>> {
        let required = devices::required();
        let mut devices = devices::find(&options.device, &required)?;
        devices.retain(|device| !(options.hardware && device.info().software));
        if devices.is_empty() {
            return Err("there is no device to run on".into());
        }
        // Drivers compile under locks of their own, so more processes gain more than more threads do.
        let side_by_side = options.jobs().div_ceil(2).min(devices.len());
        let columns = Mutex::new(Vec::new());
        worker::in_parallel(&devices, side_by_side, |device| {
            let supervisor = Supervisor {
                device: &device.to_string(),
                jobs: options.jobs().div_ceil(side_by_side),
                timeout: options.timeout(),
                judge: &|case, cell| expectations::judge(&self.drivers, device, !required.is_empty(), case, cell),
                outcomes: Mutex::default(),
            };
            let column = Column::new(device, supervisor.run(cases));
            columns.lock().expect("pushing cannot panic").push(column);
        });
        let mut columns = columns.into_inner().expect("pushing cannot panic");
        columns.sort_by_key(|column| devices.iter().position(|device| device.to_string() == column.id));
        Ok(Report { devices: columns })
    }
}

fn merge(paths: &[PathBuf]) -> Result<Report, String> {
    let mut merged = Report::default();
    for path in paths {
        let read = || -> Result<Report, Box<dyn Error>> { Ok(serde_json::from_slice(&std::fs::read(path)?)?) };
        merged.devices.extend(read().map_err(|error| format!("cannot read {}: {error}", path.display()))?.devices);
    }
    Ok(merged)
}

fn write(path: &Path, text: &str) -> Result<(), String> {
    std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// As it was at the start. Some OpenCL loaders cut their variables short as they read them.
static ENVIRONMENT: LazyLock<Vec<(OsString, OsString)>> = LazyLock::new(|| std::env::vars_os().collect());

/// `FALX_TEST_RUNNER` is the command that starts it, if it needs one, as a program for another processor does.
fn this_program() -> Command {
    let runner = std::env::var("FALX_TEST_RUNNER").unwrap_or_default();
    let mut words: Vec<OsString> = runner.split_whitespace().map(Into::into).collect();
    words.push(std::env::current_exe().expect("a running program has a path").into());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command.env_clear().envs(ENVIRONMENT.iter().cloned());
    command
}
