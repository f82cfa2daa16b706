//! The commands that streams and graphs take: what each one touches, and what running it does.

use std::sync::atomic::{AtomicU32, Ordering::Release};

use crate::memory::is_on_a_gpu;
use crate::modules::Function;
use crate::objects::Id;
use crate::order::Access;
use crate::state::{Outcome, require};
use crate::{Driver, Link};

/// Where memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// It is pinned.
    Host,
    /// On the GPU of this number.
    Gpu(usize),
}

/// A command that has run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Ran {
    Launch(Launch),
    /// Unless it `is_direct`, the driver has passed it through the host.
    Copy {
        from: Place,
        to: Place,
        bytes: usize,
        is_direct: bool,
    },
    Fill {
        bytes: usize,
    },
}

/// One launch of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The kernel's entry name.
    pub name: String,
    /// The bytes of each argument.
    pub arguments: Vec<Vec<u8>>,
    /// Whether it was let start while the kernel before it ran.
    pub starts_early: bool,
    /// Whether it was a node of a graph.
    pub is_in_graph: bool,
    /// The NVTX ranges that were open when the driver was given it.
    pub ranges: Vec<String>,
    pub(crate) function: Id,
}

#[derive(Clone)]
pub enum Work {
    Launch(Launch),
    Copy {
        from: usize,
        to: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        word: u32,
        words: usize,
    },
    /// Stores a word that the host may be watching.
    Signal {
        to: usize,
        word: u32,
    },
    /// Records an event.
    Record,
}

impl Work {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Launch(_) => "launch",
            Self::Copy { .. } => "copy",
            Self::Fill { .. } => "fill",
            Self::Signal { .. } => "signal",
            Self::Record => "record",
        }
    }
}

impl Driver {
    /// All that `work` would use in the current context, which must be live and within reach.
    pub(crate) fn accesses(&mut self, work: &Work) -> Outcome<Vec<Access>> {
        match *work {
            Work::Launch(ref launch) => self.launch_accesses(launch),
            // A copy reaches any GPU, if need be through the host.
            Work::Copy { from, to, bytes } => {
                require!(from.abs_diff(to) >= bytes, "the two sides of a copy overlap");
                Ok(vec![self.access(from, bytes, false)?, self.access(to, bytes, true)?])
            }
            Work::Fill { to, words, .. } => self.word_accesses(to, words),
            Work::Signal { to, .. } => self.word_accesses(to, 1),
            Work::Record => Ok(Vec::new()),
        }
    }

    fn word_accesses(&mut self, address: usize, words: usize) -> Outcome<Vec<Access>> {
        require!(address.is_multiple_of(4), "{address:#x} is not aligned for words");
        self.require_reach(address)?;
        Ok(vec![self.access(address, 4 * words, true)?])
    }

    /// A kernel is taken to use the rest of each allocation that an argument points into.
    fn launch_accesses(&mut self, launch: &Launch) -> Outcome<Vec<Access>> {
        let module = self.get::<Function>(launch.function)?.module;
        let mut accesses = vec![Access { object: module, bytes: 0..0, writes: false }];
        for (position, argument) in launch.arguments.iter().enumerate() {
            let Ok(address) = argument[..].try_into().map(usize::from_ne_bytes) else { continue };
            if is_on_a_gpu(address) || self.allocations.find(address, 1).is_ok() {
                self.require_reach(address)?;
                let (start, allocation) = self.allocations.find(address, 0)?;
                let rest = start + allocation.len - address;
                let writes = self.written.iter().any(|&(name, at)| name == launch.name && at == position);
                accesses.push(self.access(address, rest, writes)?);
            }
        }
        Ok(accesses)
    }

    fn access(&mut self, address: usize, len: usize, writes: bool) -> Outcome<Access> {
        let (object, allocation) = self.allocations.find(address, len)?;
        if allocation.place == Place::Host && !allocation.is_portable {
            self.contexts.require_current(allocation.owner, "pinned memory")?;
        }
        Ok(Access { object, bytes: address..address + len, writes })
    }

    fn require_reach(&mut self, address: usize) -> Outcome {
        let gpu = self.contexts.current()?;
        if let Place::Gpu(owner) = self.allocations.find(address, 0)?.1.place {
            require!(
                self.contexts.has_access(gpu, owner),
                "wrong context: GPU {gpu} cannot reach GPU {owner}'s memory"
            );
        }
        Ok(())
    }

    pub(crate) fn run(&mut self, work: Work) {
        match work {
            Work::Launch(launch) => self.log.push(Ran::Launch(launch)),
            Work::Copy { from, to, bytes } => self.copy(from, to, bytes),
            Work::Fill { to, word, words } => {
                // SAFETY: the words are aligned and in a live allocation, which the host leaves alone meanwhile.
                unsafe { std::slice::from_raw_parts_mut(self.allocations.pointer(to).cast(), words) }.fill(word);
                self.log.push(Ran::Fill { bytes: 4 * words });
            }
            Work::Signal { to, word } => {
                // SAFETY: the word is aligned and in a live allocation, and the host loads it atomically.
                unsafe { AtomicU32::from_ptr(self.allocations.pointer(to).cast()) }.store(word, Release);
            }
            Work::Record => {}
        }
    }

    fn copy(&mut self, source: usize, target: usize, bytes: usize) {
        let place = |address| self.allocations.find(address, bytes).map_or(Place::Host, |(_, found)| found.place);
        let [from, to] = [source, target].map(place);
        let (is_direct, is_dropped) = match (from, to) {
            (Place::Gpu(far), Place::Gpu(near)) if far != near => {
                let is_direct = self.contexts.has_access(near, far) || self.contexts.has_access(far, near);
                (is_direct, is_direct && self.machine.link == Link::Pcie)
            }
            _ => (true, false),
        };
        if !is_dropped {
            // SAFETY: both sides are in live allocations and apart, and the host leaves them alone meanwhile.
            unsafe {
                self.allocations.pointer(target).copy_from_nonoverlapping(self.allocations.pointer(source), bytes)
            };
        }
        self.log.push(Ran::Copy { from, to, bytes, is_direct });
    }
}
