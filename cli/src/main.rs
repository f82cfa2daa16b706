//! The `falx` command.

mod cache;
mod devices;
mod doctor;

use std::error::Error;
use std::io;
use std::process::ExitCode;

use clap::Parser;

/// What a command ends with, unless it could not do its job at all.
type Outcome = Result<ExitCode, Box<dyn Error>>;

/// Shows what falx finds on this machine.
#[derive(Parser)]
#[command(name = "falx", version)]
enum Command {
    /// List the devices, with their limits and features.
    Devices(devices::Options),
    /// Show each back end's libraries, and run a kernel on every device. Fails if one of those does.
    Doctor(doctor::Options),
    /// Show or clear the disk cache of compiled kernels.
    Cache(cache::Options),
}

fn main() -> ExitCode {
    let out = &mut io::stdout().lock();
    let outcome = match Command::parse() {
        Command::Devices(options) => devices::run(&options, out),
        Command::Doctor(options) => doctor::run(&options, out),
        Command::Cache(options) => cache::run(&options, out),
    };
    outcome.unwrap_or_else(|error| {
        // A reader such as `head` may stop early.
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}
