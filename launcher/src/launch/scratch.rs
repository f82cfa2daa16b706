//! Memory that belongs to one launch: its heap, the log of what it prints, and its shadow memory.

use std::sync::Arc;

use falx_ir as ir;
use falx_memory::{MemInfoExt, Request, Use, Uses};
use falx_scheduler::{HostWork, console};

use super::Compiled;
use super::races::ShadowMemory;
use crate::backend::MemoryKind;
use crate::graph::recorder;
use crate::queue::{Action, Command};
use crate::{Error, ErrorKind, Event, MemInfo, Queue, Result};

/// The sizes that a launch asks for.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub heap: u64,
    pub print: u32,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { heap: 0, print: 1 << 20 }
    }
}

impl Sizes {
    pub fn heap_with_header(self) -> u64 {
        self.heap.saturating_add(ir::Prepared::HEAP_HEADER)
    }
}

pub(super) struct Scratch {
    heap: Option<MemInfo>,
    /// On the device, where it is copied to on the host, and what can read it.
    log: Option<(MemInfo, MemInfo, Arc<ir::Prepared>)>,
    /// Allocated after all else, since a launch can do without it.
    pub shadow: Option<ShadowMemory>,
}

impl Scratch {
    pub fn allocate(queue: &Queue, kernel: &Compiled, sizes: Sizes) -> Result<Self> {
        let allocate = |bytes, kind| queue.take_memory(Request::scratch(bytes, kind));
        let mut scratch = Self { heap: None, log: None, shadow: None };
        for source in kernel.scratch() {
            if source == ir::Source::Heap {
                scratch.heap = Some(allocate(sizes.heap_with_header(), MemoryKind::Device)?);
            } else if let (ir::Source::PrintLog, Some(prepared)) = (source, kernel.prepared.clone()) {
                recorder::refuse("a kernel that prints")?;
                let bytes = sizes.print.into();
                scratch.log =
                    Some((allocate(bytes, MemoryKind::Device)?, allocate(bytes, MemoryKind::Pinned)?, prepared));
            }
        }
        Ok(scratch)
    }

    /// Submits the zeroing of each block's header, or of all of shadow memory, and adds the blocks to the launch's `uses`.
    pub fn begin(&self, queue: &Queue, kernel: &Compiled, uses: &mut Uses) -> Result<()> {
        for source in kernel.scratch() {
            let (memory, header) = match source {
                ir::Source::Heap => (self.heap.as_ref(), ir::Prepared::HEAP_HEADER),
                ir::Source::Shadow => (self.shadow.as_ref().map(|shadow| &shadow.memory), u64::MAX),
                _ => (self.log.as_ref().map(|(log, ..)| log), 4),
            };
            let memory = memory.expect("it was allocated for this kernel");
            let zeroed = memory.used_part(0, header.min(memory.size() as u64), true);
            queue.enqueue(&mut Command::new(Action::Fill(0), [zeroed]))?;
            uses.push(memory.used(true));
        }
        Ok(())
    }

    /// Has the log, if any, printed after `launch`. Gives the event that then stands for the launch.
    pub fn end(&self, queue: &Queue, launch: Event) -> Result<Event> {
        let Some((log, copy, prepared)) = self.log.clone() else { return Ok(launch) };
        queue.enqueue(&mut Command::new(Action::Copy, [log.used(false), copy.used(true)]))?;
        let used = copy.used(false);
        let launched = launch.submission()?.clone();
        // What was printed before a fault is wanted most of all. After any other failure there is no log.
        let has_log = move || launched.failure().is_none_or(|failure| failure.error().fault().is_some());
        let work = HostWork::internal(move || if has_log() { print(&prepared, &used) } else { Ok(()) });
        let mut command = Command::on_host(work, [copy.used(false)]).after(&launch);
        command.terms.is_epilogue = true;
        queue.enqueue(&mut command)
    }
}

/// Prints the host's copy of a log, for the command that makes this use of it.
fn print(prepared: &ir::Prepared, log: &Use) -> Result<()> {
    let name = &prepared.kernel.name;
    // SAFETY: the block is on the host, and the command's hazards keep writers out.
    let ir::Printed { output, errors, truncated } =
        prepared.printed(bytemuck::cast_slice(unsafe { &*log.host_bytes() }));
    console::eprint(&errors);
    console::print(&output)
        .map_err(|error| Error::new(ErrorKind::HostTask, format!("kernel `{name}` cannot print to stdout: {error}")))?;
    if truncated {
        console::warn(format_args!("kernel `{name}` printed more than its log holds; raise `.print_log(bytes)`"));
    }
    Ok(())
}
