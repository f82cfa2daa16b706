//! Writing to standard output and error without the locks that `std` puts around them.
//!
//! A thread may hold either lock while it waits for falx, so nothing that completes work may need one.

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
#[cfg(unix)]
use std::os::fd::AsFd as AsStream;
#[cfg(windows)]
use std::os::windows::io::AsHandle as AsStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::threads::{self, Pool};

/// How long output waits for an unfinished line of the program's to go first.
const FLUSH_PATIENCE: Duration = Duration::from_millis(100);

/// Writes `text` to standard output.
pub fn print(text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    flush_unfinished_line();
    unlocked(io::stdout())?.write_all(text.as_bytes())
}

/// Writes `text` to standard error.
pub fn eprint(text: &str) {
    if text.is_empty() {
        return;
    }
    // There is nowhere left to say that this has failed.
    drop(unlocked(io::stderr()).and_then(|mut stderr| stderr.write_all(text.as_bytes())));
}

/// Writes a line to standard error, in falx's name.
pub fn warn(message: fmt::Arguments<'_>) {
    eprint(&format!("falx: {message}\n"));
}

/// `std` keeps text back until its line ends. Flushing that takes the lock, so it is left to a thread that may wait.
fn flush_unfinished_line() {
    static IS_FLUSHING: AtomicBool = AtomicBool::new(false);
    if !IS_FLUSHING.swap(true, Relaxed) {
        let flushed = Pool::Tasks.run(|| {
            // If it fails, so will the write that follows.
            drop(io::stdout().flush());
            IS_FLUSHING.store(false, Relaxed);
        });
        threads::block_on(flushed, Some(Instant::now() + FLUSH_PATIENCE));
    }
}

fn unlocked(stream: impl AsStream) -> io::Result<File> {
    #[cfg(unix)]
    let borrowed = stream.as_fd();
    #[cfg(windows)]
    let borrowed = stream.as_handle();
    borrowed.try_clone_to_owned().map(File::from)
}
