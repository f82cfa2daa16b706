//! The two ends of a process that drivers and threads do not survive: `fork` and `exit`.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

use falx_core::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::threads::{Pool, watcher, workers};
use crate::{DeviceState, failure};

const RUNNING: u8 = 0;
const FORKED: u8 = 1;
const EXITING: u8 = 2;
static STATE: AtomicU8 = AtomicU8::new(RUNNING);

static DEVICES: Mutex<Vec<Weak<DeviceState>>> = Mutex::new(Vec::new());
static LAST_WORDS: Mutex<Vec<fn()>> = Mutex::new(Vec::new());

/// How long `exit` waits for what may never end: work on a device, and a program's destructors.
const GRACE: Duration = Duration::from_secs(2);
/// How long it waits for falx's threads to leave the drivers, which crash if they are torn down in the middle of a call.
/// With no work on any device those calls end by themselves, so this only bounds the wait for a broken driver.
const PATIENCE: Duration = Duration::from_secs(120);

/// Fails if drivers may no longer be called.
#[inline]
pub fn check() -> Result<()> {
    let message = match STATE.load(Relaxed) {
        RUNNING => return Ok(()),
        FORKED => {
            "this process was forked after falx had started, and drivers do not survive a fork; fork first, or exec"
        }
        _ => "the process is exiting, so falx takes no more work",
    };
    Err(Error::new(ErrorKind::InvalidState, message))
}

/// In a forked child any lock may be held by a thread that no longer exists, so destructors leak instead.
#[inline]
pub fn is_forked() -> bool {
    STATE.load(Relaxed) == FORKED
}

/// For the destructor of a handle, so that a forked child never drops what it shares.
#[inline]
pub fn leak_if_forked<T: ?Sized>(shared: &Arc<T>) {
    if is_forked() {
        std::mem::forget(shared.clone());
    }
}

/// Call before a driver is loaded.
pub fn watch_for_fork() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        #[cfg(unix)]
        {
            extern "C" fn in_child() {
                STATE.store(FORKED, Relaxed);
            }
            // SAFETY: the handler only stores to an atomic, which is async-signal-safe.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        }
    });
}

/// Has `exit` let this device's work end before its driver is torn down.
pub(crate) fn drain_at_exit(device: &Arc<DeviceState>) {
    let mut devices = DEVICES.lock();
    devices.retain(|device| device.strong_count() > 0);
    devices.push(Arc::downgrade(device));
    precede_exit_handlers();
}

/// Has `exit` call `speak` once all else is over.
pub fn add_last_words(speak: fn()) {
    LAST_WORDS.lock().push(speak);
}

/// Handlers run last to first, so call this after anything that may have made a driver register its own.
pub fn precede_exit_handlers() {
    // SAFETY: `at_exit` is an ordinary function that lives as long as the process.
    unsafe { libc::atexit(at_exit) };
}

extern "C" fn at_exit() {
    if STATE.load(Relaxed) != RUNNING {
        return;
    }
    let deadline = Instant::now() + GRACE;
    let devices: Vec<_> = DEVICES.lock().iter().filter_map(Weak::upgrade).collect();
    let mut is_idle = true;
    let drain = || devices.iter().for_each(|device| is_idle &= device.drain(deadline));
    // `exit` has destroyed this thread's thread-locals, those of drivers too.
    thread::scope(|scope| drop(thread::Builder::new().name("falx-exit".into()).spawn_scoped(scope, drain)));
    STATE.store(EXITING, Relaxed);
    // On a busy device a driver's call may be waiting for a kernel that never ends.
    let patience = if is_idle { PATIENCE } else { GRACE };
    watcher::stop(patience);
    // A chore may leave a destructor behind it.
    for pool in [Pool::Chores, Pool::Destructors] {
        workers::settle(pool, GRACE, patience);
    }
    failure::print_unreported();
    let last_words = std::mem::take(&mut *LAST_WORDS.lock());
    last_words.into_iter().for_each(|speak| speak());
    std::mem::forget(devices);
}
