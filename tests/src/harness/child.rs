//! Parts of a case that run in a child process: for what a program prints, how it exits, and its environment.

use std::ffi::OsStr;
use std::process::{Command, ExitCode};
use std::time::Duration;

use falx::Device;

use super::case::{Case, Result, Stop, Target};
use super::report::Cell;

/// Which side of [`Target::child`] this process is.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Parent { timeout: Duration },
    Child,
}

/// A way to run the child's part of a case, as often as the case likes.
pub struct Child(Command);

/// What a child printed.
#[non_exhaustive]
pub struct Printed {
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl Target {
    /// Sets `body` aside to run in a child process, whose `main` then returns.
    ///
    /// The child starts the case afresh and leaves it through the `?` on this call, so make the call first, and
    /// only once. The case must run [alone](Case::alone).
    pub fn child(&self, body: impl FnOnce() -> Result) -> Result<Child> {
        let Role::Parent { timeout } = self.role else {
            body()?;
            return Err(Stop::ChildDone);
        };
        let mut command = super::this_program();
        command.args(["--child", &self.device.to_string(), self.case]);
        // Less than the parent's, so that no child outlives it.
        command.args(["--timeout", &(timeout.as_secs() * 3 / 4).max(1).to_string()]);
        Ok(Child(command))
    }
}

impl Child {
    /// Sets a variable in the child's environment.
    pub fn env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.0.env(name, value);
        self
    }

    /// Runs the child to its end.
    ///
    /// # Panics
    ///
    /// Unless its part passes and it exits cleanly.
    #[track_caller]
    pub fn run(&mut self) -> Printed {
        let output = self.0.output().expect("the matrix can start itself");
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(output.status.success(), "the child ended with {}\n{out}{err}", output.status);
        Printed { out, err }
    }
}

/// The `main` of a child.
pub(super) fn main(case: &Case, device: &Device, timeout: Duration) -> ExitCode {
    std::thread::spawn(move || {
        std::thread::sleep(timeout);
        eprintln!("the child still runs after {timeout:?}");
        std::process::abort();
    });
    match case.run(device, Role::Child) {
        Cell::Pass => ExitCode::SUCCESS,
        cell => {
            eprintln!("{cell:?}");
            ExitCode::FAILURE
        }
    }
}
