//! Keeping a panic in code that is not the runtime's from unwinding through a queue, a worker or the watcher.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use falx_core::{Error, ErrorKind, Result};

/// Runs `code`, and gives the message of its panic if it has one. The panic hook has shown that already.
#[inline]
pub fn catch<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(message)
}

/// Runs `code`, and turns a panic into an error of `kind` that blames `culprit`.
#[inline]
pub fn into_error<T>(kind: ErrorKind, culprit: &str, code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch(code).unwrap_or_else(|message| Err(Error::new(kind, format!("{culprit} panicked: {message}"))))
}

/// Calls a back end, where a panic would leave a command with a number that never completes.
#[inline]
pub fn in_back_end<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    into_error(ErrorKind::Driver, "the back end", call)
}

#[cold]
fn message(payload: Box<dyn Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("(no message)").to_owned();
    // A payload is the program's own value, so dropping it can panic too, and so on without end.
    std::mem::forget(catch_unwind(AssertUnwindSafe(|| drop(payload))));
    text
}
