//! One case of the matrix, and how running it on a device becomes a cell.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use falx::{Device, DeviceInfo, ErrorKind, Feature, Queue};

use super::child::Role;
use super::report::Cell;

/// What a case returns. It fails by panicking, as a test does, or by passing an error on with `?`.
pub type Result<T = ()> = std::result::Result<T, Stop>;

/// Why a case ended early.
#[derive(Debug)]
#[non_exhaustive]
pub enum Stop {
    /// A call failed, at this line of the case.
    Error(falx::Error, &'static panic::Location<'static>),
    /// This is a child process, and its part of the case is over.
    ChildDone,
}

impl From<falx::Error> for Stop {
    #[track_caller]
    fn from(error: falx::Error) -> Self {
        Self::Error(error, panic::Location::caller())
    }
}

/// The device that a case runs on.
pub struct Target {
    /// The device. Other cases use it at the same time, unless this one runs [alone](Case::alone).
    pub device: Device,
    /// A queue that only this case uses.
    pub queue: Queue,
    pub(super) case: &'static str,
    pub(super) role: Role,
}

impl Target {
    /// The device's facts.
    pub fn info(&self) -> &DeviceInfo {
        self.device.info()
    }

    /// Whether to use sizes that would keep a host's cores busy for minutes: on a real GPU, or with `FALX_THOROUGH`.
    pub fn is_thorough(&self) -> bool {
        self.info().kind.is_gpu() && !self.info().software || std::env::var_os("FALX_THOROUGH").is_some()
    }
}

/// One behaviour that every device must have. Make it with [`case!`](crate::case).
#[derive(Clone, Copy)]
pub struct Case {
    path: &'static str,
    body: fn(&Target) -> Result,
    needs: &'static [Feature],
    pub(crate) alone: bool,
}

/// The [`Case`] that runs a function `fn(&Target) -> Result`, named after it and its module.
#[macro_export]
macro_rules! case {
    ($body:ident) => {
        $crate::Case::new(concat!(module_path!(), "::", stringify!($body)), $body)
    };
}

impl Case {
    /// A case named by the last two segments of `path`.
    pub const fn new(path: &'static str, body: fn(&Target) -> Result) -> Self {
        Self { path, body, needs: &[], alone: false }
    }

    /// Names the features that the case uses. It still runs on a device without them, where it must end with the
    /// error that names one.
    #[must_use]
    pub const fn needs(self, needs: &'static [Feature]) -> Self {
        Self { needs, ..self }
    }

    /// Gives the case a process of its own, which never runs beside another such. That suits one that counts the
    /// device's memory, takes much of it, or starts [children](Target::child).
    #[must_use]
    pub const fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    /// The name, as `group::behaviour`.
    pub fn name(&self) -> &'static str {
        self.path.rmatch_indices("::").nth(1).map_or(self.path, |(at, _)| &self.path[at + 2..])
    }

    pub(crate) fn run(&self, device: &Device, role: Role) -> Cell {
        let ended = catch(|| {
            let target = Target { device: device.clone(), queue: device.queue()?, case: self.name(), role };
            (self.body)(&target)
        });
        let lacking: Vec<_> = self.needs.iter().copied().filter(|&feature| !device.info().has(feature)).collect();
        match ended {
            Ok(Ok(())) if lacking.is_empty() => Cell::Pass,
            Ok(Ok(())) => Cell::Fail(format!("the device lacks {lacking:?}, yet nothing was refused")),
            Ok(Err(Stop::ChildDone)) => Cell::Pass,
            Ok(Err(Stop::Error(error, at))) => match error.feature() {
                Some(feature) if is_refusal(&error, feature) && lacking.contains(&feature) => {
                    Cell::Lacks(feature.to_string())
                }
                _ => Cell::Fail(format!("{}:{}: {error:?}", at.file(), at.line())),
            },
            Err(message) => Cell::Fail(message),
        }
    }
}

fn is_refusal(error: &falx::Error, feature: Feature) -> bool {
    error.kind() == ErrorKind::Unsupported && error.message().contains(&feature.to_string())
}

/// Runs `body` on the host, and gives the message of its panic in place of printing it.
pub fn catch_panic<T>(body: impl FnOnce() -> T) -> std::result::Result<T, String> {
    catch(body).map_err(|caught| caught.split_once(": ").map_or(&*caught, |(_, message)| message).to_owned())
}

/// The same, with the panic's file and line before the message.
fn catch<T>(body: impl FnOnce() -> T) -> std::result::Result<T, String> {
    thread_local!(static CAUGHT: RefCell<Option<String>> = const { RefCell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map_or(String::new(), |at| format!("{}:{}: ", at.file(), at.line()));
            let message = format!("{place}{}", info.payload_as_str().unwrap_or("a panic"));
            let kept = CAUGHT.try_with(|slot| slot.borrow_mut().as_mut().map(|slot| *slot = message).is_some());
            if kept != Ok(true) {
                print(info);
            }
        }));
    });
    let outer = CAUGHT.replace(Some("a panic on another thread".to_owned()));
    let ended = panic::catch_unwind(AssertUnwindSafe(body));
    let message = CAUGHT.replace(outer);
    ended.map_err(|_| message.unwrap_or_default())
}
