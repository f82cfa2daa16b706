//! Seeded programs, each with and without a planted fault, against a model that compares every pair of accesses.
//!
//! A program gives each item a few accesses between each two barriers, and one kernel follows any program.

use falx::bytemuck::{Pod, Zeroable};
use falx::prelude::*;

use super::watched;
use crate::compare::noise;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] =
    &[case!(in_groups_with_barriers).alone(), case!(over_a_range).alone(), case!(in_rows).alone()];

/// The accesses of one item between two barriers.
const STEPS: usize = 3;
const BUFFER_LEN: usize = 24;
const LOCAL_LEN: usize = 8;

const IDLE: u32 = 0;
const LOAD: u32 = 1;
const STORE: u32 = 2;
/// From a second line.
const STORE_TOO: u32 = 3;

#[derive(Clone, Copy, Debug, DeviceType, Pod, Zeroable)]
#[repr(C)]
struct Step {
    kind: u32,
    is_local: u32,
    index: u32,
    /// A position among the values.
    value: u32,
}

/// That of a kind of step is so many further on.
const IDLE_LINE: u32 = line!() + 4;
#[device]
fn take<T: Integer>(step: Step, values: &[T], memory: &mut [T], seen: &mut T) {
    match step.kind {
        IDLE => {}
        LOAD => *seen ^= memory[step.index as usize],
        STORE => memory[step.index as usize] = values[step.value as usize],
        _ => memory[step.index as usize] = values[step.value as usize],
    }
}

#[kernel]
fn follow_in_groups<T: Integer, const LEN: usize>(
    item: NdItem<2>,
    program: &[Step],
    values: &[T],
    buffer: &mut [T],
    out: &mut [T],
) {
    let tile = item.local::<[T; LEN]>();
    let mut seen = T::ZERO;
    for interval in 0..program.len() / (out.len() * STEPS) {
        for position in 0..STEPS {
            let step = program[(interval * out.len() + item.linear_id()) * STEPS + position];
            take(step, values, if step.is_local == 1 { &mut tile[..] } else { &mut *buffer }, &mut seen);
        }
        item.barrier();
    }
    out[item.linear_id()] = seen;
}

#[kernel]
fn follow<T: Integer>(item: Item<2>, program: &[Step], values: &[T], buffer: &mut [T], out: &mut [T]) {
    let mut seen = T::ZERO;
    for position in 0..STEPS {
        take(program[item.linear_id() * STEPS + position], values, buffer, &mut seen);
    }
    out[item.linear_id()] = seen;
}

/// The launch that programs are made for.
#[derive(Clone, Copy)]
struct Shape {
    range: [usize; 2],
    /// With none, there is no barrier and no local memory.
    group: Option<[usize; 2]>,
    intervals: usize,
}

/// A step, with who takes it and when.
#[derive(Clone, Copy, Debug)]
struct Access {
    step: Step,
    /// Its position in the program.
    slot: usize,
    interval: usize,
    id: [usize; 2],
    group: usize,
}

impl Shape {
    fn items(self) -> usize {
        self.range[0] * self.range[1]
    }

    fn slots(self) -> usize {
        self.intervals * self.items() * STEPS
    }

    /// Groups favour elements of their own, so that those are reused after barriers and not just read by all.
    fn random_access(self, slot: usize, below: &mut impl FnMut(usize) -> usize) -> Access {
        let item = slot / STEPS % self.items();
        let id = [item / self.range[1], item % self.range[1]];
        let [rows, columns] = self.group.unwrap_or([1, 1]);
        let group = id[0] / rows * (self.range[1] / columns) + id[1] / columns;
        let is_local = self.group.is_some() && below(2) == 0;
        let index = if is_local { below(LOCAL_LEN) } else { (group * 5 + below(7)) % BUFFER_LEN };
        let kind = [LOAD, LOAD, STORE, STORE_TOO][below(4)];
        let step = Step { kind, is_local: is_local.into(), index: index as u32, value: [0, 0, 0, 1, 2][below(5)] };
        Access { step, slot, interval: slot / STEPS / self.items(), id, group }
    }
}

impl Access {
    fn stores(&self) -> bool {
        self.step.kind != LOAD
    }

    fn shares_element(&self, other: &Self) -> bool {
        let [own, theirs] = [self, other].map(|access| (access.step.is_local, access.step.index));
        own == theirs && (self.step.is_local == 0 || self.group == other.group)
    }

    fn is_before(&self, other: &Self) -> bool {
        self.group == other.group && self.interval < other.interval || self.id == other.id && self.slot < other.slot
    }

    fn conflicts(&self, other: &Self) -> bool {
        let is_ordered = self.id == other.id || self.is_before(other) || other.is_before(self);
        self.shares_element(other) && !is_ordered && (self.stores() || other.stores())
    }

    fn races(&self, other: &Self) -> bool {
        self.conflicts(other) && !(self.stores() && other.stores() && self.step.value == other.step.value)
    }

    fn reads_unwritten(&self, program: &[Self]) -> bool {
        let writes_it = |other: &Self| other.stores() && other.shares_element(self) && other.is_before(self);
        self.step.is_local == 1 && !self.stores() && !program.iter().any(writes_it)
    }

    fn is_faulty(&self, program: &[Self]) -> bool {
        self.reads_unwritten(program) || program.iter().any(|other| self.races(other))
    }

    fn line(&self) -> u32 {
        IDLE_LINE + self.step.kind
    }

    fn is_named_in(&self, message: &str) -> bool {
        let verb = if self.stores() { "writes" } else { "reads" };
        message.contains(&format!("work-item {:?} {verb} it at {}:{}:", self.id, file!(), self.line()))
    }
}

/// A program with no fault, and one more access that gives it one.
fn generate(shape: Shape, seed: u64) -> (Vec<Access>, Access) {
    let mut bits = noise(seed);
    let mut below = |end: usize| (bits.next().unwrap_or(0) % end as u64) as usize;
    (0..100).find_map(|_| try_to_generate(shape, seed, &mut below)).expect("some program can be given a fault")
}

/// A program may be too sparse to have anything to race with.
fn try_to_generate(shape: Shape, seed: u64, mut below: impl FnMut(usize) -> usize) -> Option<(Vec<Access>, Access)> {
    // In a sparse program a planted access races with a single other, and in a dense one with many.
    let sparseness = [3, 10, 30][below(3)];
    let mut program = Vec::new();
    let mut free = Vec::new();
    for slot in 0..shape.slots() {
        let access = shape.random_access(slot, &mut below);
        if below(sparseness) < 2 && !access.is_faulty(&program) { program.push(access) } else { free.push(slot) }
    }
    // Most faults that are easy to find are unwritten reads, so most seeds ask for a race.
    let is_wanted = |planted: &Access| match seed % 4 {
        0 => planted.is_faulty(&program),
        _ => program.iter().any(|other| planted.races(other)),
    };
    let mut candidates = (0..10_000).map(|_| shape.random_access(free[below(free.len())], &mut below));
    let planted = candidates.find(is_wanted)?;
    Some((program, planted))
}

/// Whether a fault's message tells the truth about the planted access.
fn is_explained(fault: &falx::Fault, program: &[Access], planted: &Access) -> bool {
    let message = fault.message();
    let name = if planted.step.is_local == 1 { "tile" } else { "buffer" };
    let element = format!("`{name}` at index {}", planted.step.index);
    if !program.iter().any(|other| planted.races(other)) {
        let is_unwritten = message.starts_with(&format!("read of {element}, which nothing has written"));
        return is_unwritten && (fault.id(), fault.line()) == (&planted.id[..], planted.line());
    }
    let named = || program.iter().filter(|access| access.shares_element(planted) && access.is_named_in(message));
    message.starts_with(&format!("data race on {element}:"))
        && named().any(|one| named().any(|other| one.conflicts(other)))
}

/// The kernel has `LEN` elements of local memory, of which programs use the first few.
fn prove<T: Integer + DeviceType, const LEN: usize>(on: &Target, shape: Shape, first_seed: u64) -> Result {
    // The first two differ only in their last bit, and the first and the third only in their first.
    let values = on.queue.upload(&[T::ZERO, T::ONE, T::ONE << (T::BITS - 1)])?;
    let launch = |accesses: &[Access]| {
        let mut program = vec![Step::zeroed(); shape.slots()];
        accesses.iter().for_each(|access| program[access.slot] = access.step);
        let mut buffer = [T::ZERO; BUFFER_LEN];
        let mut out = vec![T::ZERO; shape.items()];
        match shape.group {
            Some(group) => follow_in_groups::<T, LEN>(&program, &values, &mut buffer, &mut out)
                .range(NdRange::new(shape.range, group))
                .run(),
            None => follow(&program, &values, &mut buffer, &mut out).range(shape.range).run(),
        }
    };
    for seed in (first_seed..).take(if on.is_thorough() { 1000 } else { 100 }) {
        let (mut program, planted) = generate(shape, seed);
        launch(&program).unwrap_or_else(|error| panic!("seed {seed} has no fault, yet: {error}"));
        program.push(planted);
        let error = launch(&program).err().unwrap_or_else(|| panic!("seed {seed}: {planted:?} was missed"));
        let is_right = error.fault().is_some_and(|fault| is_explained(fault, &program, &planted));
        assert!(is_right, "seed {seed}: {planted:?} was reported as: {error}");
    }
    Ok(())
}

fn in_groups_with_barriers(on: &Target) -> Result {
    watched(on, || {
        prove::<u32, LOCAL_LEN>(on, Shape { range: [4, 6], group: Some([2, 3]), intervals: 4 }, 0)?;
        // The CPU has no room for the cells of so many beside them.
        prove::<u8, 14_000>(on, Shape { range: [2, 6], group: Some([2, 3]), intervals: 3 }, 5_000)?;
        // Groups of several subgroups, whose accesses fall at the same instant.
        prove::<u8, LOCAL_LEN>(on, Shape { range: [2, 70], group: Some([1, 70]), intervals: 3 }, 10_000)
    })
}

fn over_a_range(on: &Target) -> Result {
    let shape = Shape { range: [5, 40], group: None, intervals: 1 };
    watched(on, || {
        prove::<u64, LOCAL_LEN>(on, shape, 20_000)?;
        prove::<u32, LOCAL_LEN>(on, shape, 30_000)
    })
}

const ROW: usize = 16;

/// A step that the first `items` of a group all take: on one element, or each on the next after its neighbour's.
#[derive(Clone, Copy, Debug, DeviceType, Pod, Zeroable)]
#[repr(C)]
struct RowStep {
    first: Step,
    items: u32,
    /// What each item adds to its neighbour's index, and to its value. Both are 0 or 1.
    index_stride: u32,
    value_stride: u32,
}

#[device]
fn take_together(step: RowStep, lane: u32, memory: &mut [u32], seen: &mut u32) {
    let index = step.first.index as usize;
    let value = step.first.value + step.value_stride * lane;
    match (step.first.kind, step.index_stride) {
        (LOAD, 0) => *seen ^= memory[index],
        (LOAD, _) => *seen ^= memory[index + lane as usize],
        (_, 0) => memory[index] = value,
        _ => memory[index + lane as usize] = value,
    }
}

/// Its indices are seen to step evenly, so a CPU stamps the accesses of neighbouring items together.
#[kernel]
fn follow_in_rows(item: NdItem<1>, program: &[[RowStep; STEPS]], out: &mut [u32]) {
    let lane = item.local_id()[0] as u32;
    let tile = item.local::<[u32; 3 * ROW]>();
    let mut seen = 0;
    for interval in program {
        for &step in interval {
            if lane < step.items {
                take_together(step, lane, tile, &mut seen);
            }
        }
        item.barrier();
    }
    out[item.linear_id()] = seen;
}

impl RowStep {
    fn random(below: &mut impl FnMut(usize) -> usize) -> Self {
        let mut pick = |choices: &[usize]| choices[below(choices.len())] as u32;
        let kind = [LOAD, STORE, STORE][pick(&[0, 1, 2]) as usize];
        let first = Step { kind, is_local: 1, index: pick(&[0, 0, 1, ROW, 2 * ROW]), value: pick(&[0, 0, 1, 1 << 16]) };
        Self {
            first,
            items: pick(&[0, 0, 1, 6, ROW, ROW]),
            index_stride: pick(&[0, 1, 1]),
            value_stride: pick(&[0, 0, 1]),
        }
    }

    fn accesses(self, slot: usize) -> impl Iterator<Item = Access> {
        (0..self.items).map(move |lane| {
            let index = self.first.index + self.index_stride * lane;
            let step = Step { index, value: self.first.value + self.value_stride * lane, ..self.first };
            Access { step, slot, interval: slot / STEPS, id: [0, lane as usize], group: 0 }
        })
    }
}

fn in_rows(on: &Target) -> Result {
    let mut child = on.child(|| {
        let mut faults = 0;
        for seed in 0..300 {
            let mut bits = noise(seed);
            let mut below = |end: usize| (bits.next().unwrap_or(0) % end as u64) as usize;
            let program = [(); 2].map(|()| [(); STEPS].map(|()| RowStep::random(&mut below)));
            let steps = program.as_flattened().iter().enumerate();
            let accesses: Vec<_> = steps.flat_map(|(slot, step)| step.accesses(slot)).collect();
            let is_faulty = accesses.iter().any(|access| access.is_faulty(&accesses));
            // Later groups must find nothing that an earlier one has left.
            let launch =
                follow_in_rows(&program, &mut [0; 8 * ROW]).range(NdRange::new([8 * ROW], [ROW])).on(&on.queue).run();
            let expected = if is_faulty { Err(ErrorKind::Fault) } else { Ok(()) };
            assert_eq!(launch.map_err(|error| error.kind()), expected, "seed {seed}: {program:?}");
            faults += u32::from(is_faulty);
        }
        assert!((50..250).contains(&faults), "{faults} programs of 300 have a fault");
        Ok(())
    })?;
    // The CPU expects this kernel to be faster in scalar code, which the other cases cover.
    child.env("FALX_CHECK", "1").env("FALX_DISABLE_PASSES", "costs").run();
    Ok(())
}
