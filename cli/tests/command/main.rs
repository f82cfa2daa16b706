//! The `falx` binary, run as a user would.

mod cache;
mod devices;
mod doctor;

use std::process::Command;

/// The command, with `FALX_DEVICE` set to `device`.
fn falx(device: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_falx"));
    command.env("FALX_DEVICE", device);
    command
}
