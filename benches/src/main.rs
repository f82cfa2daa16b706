//! Times falx beside its baselines, in one process and in turns, and verifies what each computed.

mod cases;
mod cuda;
mod harness;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use falx::Device;

use crate::harness::{Bench, Case, Report};

/// Times falx beside the raw drivers, hand-written CUDA C++ and rayon.
///
/// A wrong result or an error fails the run. A missed target does not: it is shown as a miss.
#[derive(Parser)]
#[command(name = "falx-bench")]
struct Options {
    /// Run only the cases whose `backend/family/name` contains one of these.
    filters: Vec<String>,
    /// Leave out the cases whose name contains this.
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// A device to run on, as in FALX_DEVICE. The default is the first hardware device of each back end.
    #[arg(long = "device", value_name = "SELECTOR")]
    devices: Vec<String>,
    /// Also run cases on back ends for which they have no target.
    #[arg(long)]
    all: bool,
    /// Use tiny sizes. This checks the benchmarks, and its figures mean nothing.
    #[arg(long)]
    quick: bool,
    /// Print JSON in place of the table, or write it to a file as well.
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    json: Option<Option<PathBuf>>,
    /// Print the cases that would run.
    #[arg(long)]
    list: bool,
}

impl Options {
    fn devices(&self) -> Result<Vec<Device>> {
        if !self.devices.is_empty() {
            return self.devices.iter().map(|selector| Ok(Device::select(selector)?)).collect();
        }
        let mut devices: Vec<_> = Device::all().into_iter().filter(|device| !device.info().software).collect();
        devices.dedup_by_key(|device| device.backend());
        Ok(devices)
    }

    fn wants(&self, case: &Case, backend: &str) -> bool {
        let name = format!("{backend}/{}", case.name);
        let named = self.filters.iter().any(|filter| name.contains(filter));
        // A long case runs only when a filter gives its family.
        let chosen = match case.name.starts_with("soak/") {
            true => self.quick && self.filters.is_empty() || named && self.filters.iter().any(|it| it.contains("soak")),
            false => named || self.filters.is_empty(),
        };
        let applies = case.backends.contains(&backend) || self.all && case.portable;
        chosen && applies && !self.skip.iter().any(|skip| name.contains(skip))
    }
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    if std::env::var_os("FALX_CHECK").is_none() {
        // SAFETY: this is still the only thread.
        unsafe { std::env::set_var("FALX_CHECK", "release") };
    }
    if cases::ptx::CASES.iter().any(|case| options.wants(case, "cuda")) {
        for (name, value) in cases::ptx::COLD_CACHES {
            // SAFETY: no driver has been loaded, so this is still the only thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let plan = options.devices()?.into_iter().map(|device| {
        let cases: Vec<_> = cases::all().filter(|case| options.wants(case, device.backend())).collect();
        (device, cases)
    });
    let plan: Vec<_> = plan.filter(|(_, cases)| !cases.is_empty()).collect();
    ensure!(!plan.is_empty(), "no case matches on these devices; try --list with no filter, or --all");
    if options.list {
        for (device, cases) in &plan {
            cases.iter().for_each(|case| println!("{}/{}", device.backend(), case.name));
        }
        return Ok(ExitCode::SUCCESS);
    }
    if cfg!(debug_assertions) && !options.quick {
        eprintln!("warning: this build is not optimised, so its figures mean nothing; use --release");
    }

    let table = options.json != Some(None);
    let mut report = Report::new(table);
    for (device, cases) in plan {
        let start = Instant::now();
        report.begin(&device);
        let mut bench = Bench::on(&device, options.quick)?;
        if let Some(cuda) = bench.cuda.filter(|_| cases.iter().any(|case| case.name.starts_with("algorithms/"))) {
            std::thread::spawn(|| cases::algorithms::cub(cuda).is_ok());
        }
        if let Some(cuda) = bench.cuda.filter(|_| cases.iter().any(|case| case.name.starts_with("solvers/"))) {
            std::thread::spawn(|| cases::solvers::maxima(cuda).is_ok());
        }
        for case in cases {
            let outcome = bench.run(case);
            report.add(&device, case.name, outcome);
        }
        report.end(start.elapsed());
    }
    match &options.json {
        Some(Some(path)) => {
            std::fs::write(path, report.json()).with_context(|| format!("writing {}", path.display()))?
        }
        Some(None) => println!("{}", report.json()),
        None => {}
    }
    Ok(if report.failed() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
