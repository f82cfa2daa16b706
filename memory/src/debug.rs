//! `FALX_DEBUG_MEMORY`: recognisable patterns in new and freed memory, and a list of leaks at exit.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::LazyLock;
use std::time::Duration;

use falx_core::Result;
use falx_core::backend::{Context, Memory, MemoryKind, Region};
use falx_scheduler::sync::{Mutex, Rank};
use falx_scheduler::{console, process};
use rustc_hash::FxHashMap;

pub(crate) const NEW: u8 = 0xcd;
pub(crate) const FREED: u8 = 0xdd;

/// A description of each live allocation, by the address of its back end's object.
static LIVE: LazyLock<Mutex<FxHashMap<usize, (String, Backtrace)>>> = LazyLock::new(|| {
    process::add_last_words(list_leaks);
    Mutex::new(Rank::LEAF, FxHashMap::default())
});

fn key(memory: &dyn Memory) -> usize {
    std::ptr::from_ref(memory).addr()
}

pub(crate) fn note_live(memory: &dyn Memory, description: String) {
    LIVE.lock().insert(key(memory), (description, Backtrace::capture()));
}

pub(crate) fn note_released(memory: &dyn Memory) {
    LIVE.lock().remove(&key(memory));
}

fn list_leaks() {
    for (description, origin) in LIVE.lock().values() {
        let origin = match origin.status() {
            BacktraceStatus::Captured => format!(", allocated at\n{origin}"),
            _ => " (RUST_BACKTRACE=1 shows where)".to_owned(),
        };
        console::warn(format_args!("leaked {description}{origin}"));
    }
}

/// Sets every byte of an idle block, and waits for that.
pub(crate) fn scribble(context: &dyn Context, memory: &dyn Memory, kind: MemoryKind, len: u64, byte: u8) -> Result<()> {
    if let Some(start) = memory.host_address().filter(|_| kind != MemoryKind::Device) {
        // SAFETY: the block is this long, and nothing else uses it.
        unsafe { start.write_bytes(byte, len as usize) };
        return Ok(());
    }
    let mut stream = context.stream()?;
    // SAFETY: as above, its length is a multiple of 4, and it outlives the wait below.
    unsafe { stream.fill(Region { memory, offset: 0, len }, u32::from_ne_bytes([byte; 4]))? };
    let mark = stream.mark(false)?;
    while !mark.wait(Duration::from_secs(1))? {}
    Ok(())
}
