//! `FALX_PROFILE`: a trace of what each queue and thread does, and a table of it at exit.
//!
//! A queue's [`Track`] puts a timed mark on each side of every piece of its work, and reads them as the work is
//! retired. The host's own doings are [`HostSpan`]s. Both go straight to the trace's file and into the table's sums, so
//! a long run takes no more memory than a short one.

mod activity;
mod clock;
mod file;
mod host;
mod table;
mod trace;
mod track;

use std::sync::LazyLock;

pub(crate) use activity::{Activity, Launched};
use falx_scheduler::console;
pub(crate) use host::{HostActivity, HostSpan};
use parking_lot::{Mutex, MutexGuard};
pub(crate) use track::{DeviceTracks, Track};

use self::host::ThreadTracks;
use self::table::Table;
use self::trace::Trace;
use crate::process;

static PROFILE: LazyLock<Option<Mutex<Profile>>> = LazyLock::new(|| {
    let trace = Trace::create(falx_core::profile::trace_path()?);
    process::add_last_words(finish);
    Some(Mutex::new(Profile { trace, table: Table::default(), threads: ThreadTracks::default() }))
});

struct Profile {
    trace: Trace,
    table: Table,
    threads: ThreadTracks,
}

/// Whether the process is being profiled. This test is all that a launch pays if it is not.
#[inline]
pub(crate) fn is_on() -> bool {
    PROFILE.is_some()
}

/// The profile, if there is one. No other lock is taken under it. A forked child leaves it to its parent.
fn lock() -> Option<MutexGuard<'static, Profile>> {
    (!process::is_forked()).then(|| PROFILE.as_ref().map(Mutex::lock))?
}

fn finish() {
    let Some(mut profile) = lock() else { return };
    let ending = profile.trace.finish();
    console::warn(format_args!("profile\n{}{ending}", profile.table));
}
