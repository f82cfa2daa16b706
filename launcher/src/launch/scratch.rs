//! Memory that belongs to one launch: its heap, and the log of what it prints.

use std::sync::Arc;

use crate::backend::MemoryKind;
use crate::memory::{Request, Use};
use crate::queue::{Command, HostWork, Work};
use crate::{Event, MemInfo, Queue, Result, graph, ir};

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

#[derive(Default)]
pub(super) struct Scratch {
    heap: Option<MemInfo>,
    /// On the device, and where it is copied to on the host.
    log: Option<[MemInfo; 2]>,
}

impl Scratch {
    pub fn allocate(queue: &Queue, wanted: impl Iterator<Item = ir::Source>, sizes: Sizes) -> Result<Self> {
        let allocate = |bytes, kind| {
            let ordered_on = Some(&queue.0.timeline);
            queue.0.open.allocate(Request { ordered_on, ..Request::internal(bytes, kind) })
        };
        let mut scratch = Self::default();
        for source in wanted {
            if source == ir::Source::Heap {
                scratch.heap = Some(allocate(sizes.heap_with_header(), MemoryKind::Device)?);
            } else {
                let bytes = sizes.print.into();
                scratch.log = Some([allocate(bytes, MemoryKind::Device)?, allocate(bytes, MemoryKind::Pinned)?]);
            }
        }
        Ok(scratch)
    }

    /// Submits the zeroing of one block's header, and gives the launch's use of the block.
    pub fn begin(&self, queue: &Queue, source: ir::Source) -> Result<Use> {
        let (memory, header) = if source == ir::Source::Heap {
            (self.heap.as_ref(), ir::Prepared::HEAP_HEADER)
        } else {
            graph::refuse("a kernel that prints")?;
            (self.log.as_ref().map(|[log, _]| log), 4)
        };
        let memory = memory.expect("it was allocated for this kernel");
        queue.0.enqueue(Command::new(Work::Fill(0), [Use::new(&memory.allocation, memory.offset, header, true)]))?;
        Ok(memory.used(true))
    }

    /// Has the log, if any, printed after `launch`. Gives the event that then stands for the launch.
    pub fn end(self, queue: &Queue, prepared: Option<Arc<ir::Prepared>>, launch: Event) -> Result<Event> {
        let (Some([log, copy]), Some(prepared)) = (self.log, prepared) else { return Ok(launch) };
        queue.0.enqueue(Command::new(Work::Copy, [log.used(false), copy.used(true)]))?;
        let (used, launched) = (copy.used(false), launch.clone());
        let print = move || {
            // What was printed before a fault is wanted most of all. After any other failure there is no log.
            if launched.failure().is_none_or(|failure| failure.is_fault()) {
                // SAFETY: the block is on the host, aligned and this long, and the command's hazards keep writers out.
                let words = unsafe { std::slice::from_raw_parts(used.host_bytes().cast(), used.len as usize / 4) };
                let (text, truncated) = prepared.printed(words);
                print!("{text}");
                if truncated {
                    let name = &prepared.kernel.name;
                    eprintln!("falx: kernel `{name}` printed more than its log holds; raise `.print_log(bytes)`");
                }
            }
        };
        let work = Work::Host(HostWork { task: Box::new(print), always: true });
        queue.0.enqueue(Command::new(work, [copy.used(false)]).after(&launch))
    }
}
