//! A graph's commands, its own fault table, and the back end's form of them if it has one.

use std::mem;
use std::sync::Arc;

use falx_ir as ir;
use falx_memory::{MemInfoExt, Request, Use, Uses};
use rustc_hash::FxHashMap;

use super::recorder::{Recorder, unrecordable};
use crate::backend::{self, MemoryKind, Op, Region, Stream};
use crate::launch::{self, Bindings, Call, Compiled, Scalars};
use crate::profile::{Activity, Track};
use crate::queue::{Action, CLAIM_BYTES, Command, FaultSlot, RECORD_BYTES};
use crate::{Fault, MemInfo, Queue, Result};

pub(super) struct Step {
    kind: StepKind,
    pub uses: Uses,
}

enum StepKind {
    Launch(Call<'static>, Arc<Compiled>),
    Copy,
    Fill(u32),
}

impl Step {
    /// The step for a command, or none if it does nothing. A command that is refused is left as it was.
    pub fn take_from(Command { body, terms, .. }: &mut Command<'_>) -> Result<Option<Self>> {
        if terms.on_host.is_some() {
            return Err(unrecordable("a host task"));
        }
        // A graph is in order, so an earlier recorded command needs no waiting for.
        if !terms.after.is_empty() {
            return Err(unrecordable("a dependency on an event that is not recorded"));
        }
        let kind = match &body.action {
            Action::Nothing | Action::Barrier => return Ok(None),
            Action::Launch(call) => {
                StepKind::Launch(call.clone().into_owned(), body.kept.kernel.take().expect("a launch has a kernel"))
            }
            Action::Copy => StepKind::Copy,
            Action::Fill(word) => StepKind::Fill(*word),
            Action::Replay => return Err(unrecordable("a replay")),
            Action::Native(_) => return Err(unrecordable("foreign work")),
        };
        Ok(Some(Self { kind, uses: mem::take(&mut body.kept.uses) }))
    }

    fn activity(&self) -> Activity {
        let uses = &self.uses;
        match &self.kind {
            StepKind::Launch(call, kernel) => call.activity(kernel, uses),
            StepKind::Copy => Activity::copy(&uses[0], &uses[1], uses[1].region().len),
            StepKind::Fill(_) => Activity::fill(&uses[0]),
        }
    }

    fn faulting_kernel(&self) -> Option<&Compiled> {
        match &self.kind {
            StepKind::Launch(_, kernel) if kernel.can_fault => Some(kernel),
            _ => None,
        }
    }
}

impl AsMut<[Use]> for Step {
    fn as_mut(&mut self) -> &mut [Use] {
        &mut self.uses
    }
}

pub(crate) struct Recording {
    /// First, so that it is dropped before what it refers to.
    native: Option<Box<dyn backend::Graph>>,
    steps: Vec<Step>,
    /// The records and then the claims of the launches that can fault. Each replay begins by zeroing them.
    faults: Option<(MemInfo, u64)>,
    /// One for each allocation, written if any step writes it.
    pub(super) uses: Vec<Use>,
    /// Handles, so that the pool does not take the blocks for spare between replays.
    _memory: Vec<MemInfo>,
}

impl Recording {
    pub(super) fn new(queue: &Queue, Recorder { mut steps, arena, .. }: Recorder) -> Result<Self> {
        let open = queue.open_device();
        let _memory = arena.finish(&open.pool, queue.scheduler(), &mut steps)?;

        let mut merged = FxHashMap::<_, Use>::default();
        let mut reads_pinned = false;
        for used in steps.iter().flat_map(|step| &step.uses) {
            let first = merged.entry(Arc::as_ptr(used.allocation())).or_insert_with(|| used.clone());
            if used.allocation().kind() == MemoryKind::Pinned {
                reads_pinned |= !used.writes();
                if first.writes() != used.writes() {
                    return Err(unrecordable("pinned memory that is both read and written"));
                }
            }
            first.absorb(used);
        }
        let uses = merged.into_values().collect();

        let slots = steps.iter().filter_map(Step::faulting_kernel).count() as u64;
        let table = || queue.take_memory(Request::internal(slots * (RECORD_BYTES + CLAIM_BYTES), MemoryKind::Device));
        let faults = (slots > 0).then(|| table().map(|table| (table, slots))).transpose()?;
        let mut recording = Self { native: None, steps, faults, uses, _memory };
        if !reads_pinned && !recording.steps.is_empty() {
            // SAFETY: the ops were checked as commands, and the recording holds their objects for longer than this.
            let record =
                |ops: &[Op<'_>], _: &[usize]| queue.scheduler().with_stream(|stream| unsafe { stream.record(ops) });
            recording.native = recording.with_ops(record).map_err(|error| open.observe(error))?;
        }
        Ok(recording)
    }

    pub fn has_native_code(&self) -> bool {
        self.steps.iter().any(|step| matches!(&step.kind, StepKind::Launch(call, _) if call.has_native_code))
    }

    /// How much pinned memory a replay needs for its fault records, if it has any.
    pub(super) fn report_bytes(&self) -> Option<u64> {
        self.faults.as_ref().map(|(_, slots)| slots * RECORD_BYTES)
    }

    fn slot(&self, index: u32) -> Option<FaultSlot<'_>> {
        let (table, slots) = self.faults.as_ref().map(|(table, slots)| (table.region(), slots))?;
        let records = Region { len: slots * RECORD_BYTES, ..table };
        let claims = Region { offset: table.offset + records.len, len: slots * CLAIM_BYTES, ..table };
        Some(FaultSlot { claims, records, index })
    }

    /// Lends out all the ops of one replay, and the bounds between which each step's lie among them.
    fn with_ops<T>(&self, visit: impl FnOnce(&[Op<'_>], &[usize]) -> Result<T>) -> Result<T> {
        // An op only borrows, so first make what the launches' ops will point into.
        let mut launches = Vec::<(Bindings<'_>, Vec<([u32; 3], Scalars)>)>::new();
        let mut slots = 0..;
        for step in &self.steps {
            if let StepKind::Launch(call, kernel) = &step.kind {
                let slot = step.faulting_kernel().and_then(|_| self.slot(slots.next()?));
                let mut parts = Vec::new();
                call.for_each_part(kernel, slot, |groups, scalars| {
                    parts.push((groups, scalars.clone()));
                    Ok(())
                })?;
                let mut bindings = Bindings::new();
                launch::bind(kernel, &step.uses, slot, &mut bindings);
                launches.push((bindings, parts));
            }
        }

        let mut ops = Vec::from_iter(self.faults.as_ref().map(|(table, _)| Op::Fill { to: table.region(), word: 0 }));
        let mut launches = launches.iter();
        let mut bounds = vec![ops.len()];
        for Step { kind, uses } in &self.steps {
            match kind {
                StepKind::Copy => ops.push(Op::Copy { from: uses[0].region(), to: uses[1].region() }),
                StepKind::Fill(word) => ops.push(Op::Fill { to: uses[0].region(), word: *word }),
                StepKind::Launch(call, kernel) => {
                    let (bindings, parts) = launches.next().expect("each launch was visited above");
                    let dispatches =
                        parts.iter().map(|(groups, scalars)| call.dispatch(kernel, *groups, scalars, bindings));
                    ops.extend(dispatches.map(Op::Launch));
                }
            }
            bounds.push(ops.len());
        }
        visit(&ops, &bounds)
    }

    /// Issues one replay, and then the copy of its fault records to the last of `uses`.
    ///
    /// # Safety
    ///
    /// `stream` recorded it, and the promises of [`Stream`] hold for it and for `uses`.
    pub unsafe fn replay(&self, stream: &mut dyn Stream, uses: &[Use]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.native {
                Some(graph) if stream.should_replay(&**graph) => stream.replay(&**graph)?,
                _ => self.with_ops(|ops, _| ops.iter().try_for_each(|op| op.issue(stream)))?,
            }
            self.report(stream, uses)
        }
    }

    /// The same for command `number`, with each step issued by itself, as a slice of the queue's `track`.
    ///
    /// # Safety
    ///
    /// As for [`replay`](Self::replay).
    pub unsafe fn replay_on(&self, track: &Track, stream: &mut dyn Stream, uses: &[Use], number: u64) -> Result<()> {
        // SAFETY: the caller's promise.
        let issue = |ops: &[Op<'_>], stream: &mut dyn Stream| ops.iter().try_for_each(|op| unsafe { op.issue(stream) });
        self.with_ops(|ops, bounds| {
            issue(&ops[..bounds[0]], stream)?;
            self.steps.iter().zip(bounds.array_windows()).try_for_each(|(step, &[start, end])| {
                track.time(stream, number, step.activity(), &mut |stream| issue(&ops[start..end], stream))
            })
        })?;
        // SAFETY: likewise.
        unsafe { self.report(stream, uses) }
    }

    /// # Safety
    ///
    /// As for [`replay`](Self::replay).
    unsafe fn report(&self, stream: &mut dyn Stream, uses: &[Use]) -> Result<()> {
        let Some((slot, report)) = self.slot(0).zip(uses.last()) else { return Ok(()) };
        // SAFETY: the caller's promise. The report is as long as the records, and is the only pinned side.
        unsafe { stream.copy(slot.records, report.region()) }
    }

    /// The first fault of a replay that the device has finished, given its uses.
    pub fn fault(&self, uses: &[Use]) -> Option<Fault> {
        let slots = self.faults.as_ref()?.1;
        let report = uses.last()?;
        let start = report.host_bytes().cast::<[u32; ir::Prepared::FAULT_WORDS]>();
        // SAFETY: the report is aligned host memory with a record for each slot, and the device is done with it.
        let records = unsafe { std::slice::from_raw_parts(start, slots as usize) };
        let first = records.iter().position(|record| record[0] != 0)?;
        self.steps.iter().filter_map(Step::faulting_kernel).nth(first)?.fault(&records[first])
    }
}
