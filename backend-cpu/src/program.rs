//! A compiled kernel, and how its stages make a work-group run.
//!
//! A kernel is cut wherever an item may have to pause: at each barrier, and at each turn of a loop that may be waiting
//! on an atomic. A *stage* is a function that takes every item of a group from one such cut to its next. Where that
//! is a long way, it calls *parts* for each item. A stage may also have vector code, which goes first, and leaves
//! to the scalar code only the items that it *defers*.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use cranelift_jit::JITModule;
use falx_core::backend::{Dispatch, Program};

use crate::MAX_GROUP_ITEMS;
use crate::stream::Address;
use crate::team::{self, Scratch};

/// What a stage is given, and where it says how its items ended.
#[repr(C)]
pub(crate) struct Frame {
    pub parameters: *const u8,
    pub bindings: *const Address,
    /// The part that has each entry, from entry 1 on.
    pub parts: *const PartFn,
    /// Local memory, then each item's record.
    pub scratch: *mut u8,
    pub group: [u32; 3],
    /// Set to the stage after the barrier that the items reach. No barrier leads to stage 0.
    pub next: u32,
    /// Set to 1 when an item gives way in a loop.
    pub yielded: u32,
    pub deferred_count: u64,
    /// What vector code has left to scalar code. No item is in two entries.
    pub deferred: [MaybeUninit<Deferred>; MAX_GROUP_ITEMS as usize],
}

/// One or more neighbouring items of a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Deferred {
    pub start: u16,
    pub end: u16,
    pub y: u16,
    pub z: u16,
}

/// The code of a stage.
#[derive(Clone, Copy)]
pub(crate) enum Stage {
    Scalar(StageFn),
    /// Vector code, and then that for the items which it defers, if it ever does.
    Vector(StageFn, Option<StageFn>),
}

impl Stage {
    /// # Safety
    ///
    /// As for [`Code::run_group`], and the items have all paused where this stage starts.
    unsafe fn run(self, frame: &mut Frame) {
        let (Self::Scalar(first) | Self::Vector(first, _)) = self;
        // SAFETY: the caller's promise.
        unsafe { first(frame) };
        if let Self::Vector(_, Some(rest)) = self
            && frame.deferred_count > 0
        {
            // SAFETY: likewise; and a deferred gang has changed nothing that it reads.
            unsafe { rest(frame) };
            frame.deferred_count = 0;
        }
    }
}

pub(crate) type StageFn = unsafe extern "C" fn(*mut Frame);

/// Runs one item from an entry. It returns the entry at which the item goes on, or 0 once that has paused or ended.
pub(crate) type PartFn = unsafe extern "C" fn(*mut Frame, entry: u64, x: u64, y: u64, z: u64) -> u64;

/// A module that gives its pages of machine code back when it is dropped, as a [`JITModule`] alone does not.
pub(crate) struct Executable(ManuallyDrop<JITModule>);

impl Executable {
    pub(crate) fn new(module: JITModule) -> Self {
        Self(ManuallyDrop::new(module))
    }
}

impl Deref for Executable {
    type Target = JITModule;

    fn deref(&self) -> &JITModule {
        &self.0
    }
}

impl DerefMut for Executable {
    fn deref_mut(&mut self) -> &mut JITModule {
        &mut self.0
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the module is not used again. Only the `Code` that owns it has its functions, and whoever runs one
        // borrows that.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() };
    }
}

/// Machine code, and the tables that it points to.
pub(crate) struct Code {
    /// The first is the kernel's start.
    pub stages: Vec<Stage>,
    /// The stages that resume a loop. Each runs only the items that gave way there.
    pub resumptions: Vec<StageFn>,
    /// For [`Frame::parts`].
    pub parts: Vec<PartFn>,
    pub scratch_bytes: u64,
    /// The parts of the scratch space that each group finds zero.
    pub zeroed: Vec<Range<u64>>,
    pub _module: Executable,
    pub _tables: Vec<Box<[u64]>>,
}

// SAFETY: nothing uses the module through a shared reference, and its code is immutable.
unsafe impl Sync for Code {}

impl Code {
    /// # Safety
    ///
    /// The frame holds this kernel's parameters and bindings, and scratch space of its own that is large enough.
    unsafe fn run_group(&self, frame: &mut Frame) {
        for part in &self.zeroed {
            // SAFETY: the part lies within the scratch space, which the caller promises is this thread's own.
            unsafe { frame.scratch.add(part.start as usize).write_bytes(0, (part.end - part.start) as usize) };
        }
        let mut stage = 0;
        loop {
            frame.next = 0;
            // SAFETY: the caller's promise; and the items all paused where this stage starts.
            unsafe { self.stages[stage].run(frame) };
            let mut rounds = 0u32;
            while std::mem::take(&mut frame.yielded) != 0 {
                // SAFETY: the caller's promise; and the stage above noted where each item is.
                self.resumptions.iter().for_each(|resume| unsafe { resume(frame) });
                rounds = rounds.wrapping_add(1);
                if rounds.is_multiple_of(256) {
                    // They may be waiting for a group whose thread has no core.
                    std::thread::yield_now();
                }
            }
            match frame.next {
                0 => return,
                next => stage = next as usize,
            }
        }
    }
}

pub(crate) struct CpuProgram(pub Arc<Code>);

impl CpuProgram {
    pub(crate) fn scratch_bytes(&self) -> u64 {
        self.0.scratch_bytes
    }
}

impl Program for CpuProgram {}

/// A dispatch that owns its description.
pub(crate) struct Launch {
    code: Arc<Code>,
    groups: [u32; 3],
    parameters: Box<[u8]>,
    bindings: Box<[Address]>,
}

impl Launch {
    pub(crate) fn new(program: &CpuProgram, dispatch: &Dispatch<'_>) -> Self {
        Self {
            code: Arc::clone(&program.0),
            groups: dispatch.groups,
            parameters: dispatch.parameters.into(),
            bindings: dispatch.bindings.iter().map(|binding| Address::of(binding.region)).collect(),
        }
    }

    /// Runs every group.
    ///
    /// # Safety
    ///
    /// The dispatch was valid and its memory is alive. `scratch` has as many bytes as the program needs.
    pub(crate) unsafe fn run(&self, scratch: *mut u8) {
        let [width, height, depth] = self.groups.map(u64::from);
        let scratch = Scratch { start: scratch, bytes: self.code.scratch_bytes };
        team::spread(width * height * depth, scratch, &|groups, scratch| {
            let parameters = self.parameters.as_ptr();
            let bindings = self.bindings.as_ptr();
            let parts = self.code.parts.as_ptr();
            let first = [groups.start % width, groups.start / width % height, groups.start / width / height];
            let group = first.map(|id| id as u32);
            let deferred = [MaybeUninit::uninit(); MAX_GROUP_ITEMS as usize];
            let mut frame =
                Frame { parameters, bindings, parts, scratch, group, next: 0, yielded: 0, deferred_count: 0, deferred };
            for _ in groups {
                // SAFETY: the caller's promise; and `spread` gives each thread as much scratch space of its own.
                unsafe { self.code.run_group(&mut frame) };
                advance(&mut frame.group, self.groups);
            }
        });
    }
}

/// Steps to the next id, with x varying fastest.
fn advance(id: &mut [u32; 3], counts: [u32; 3]) {
    for (id, count) in id.iter_mut().zip(counts) {
        *id += 1;
        if *id < count {
            return;
        }
        *id = 0;
    }
}
