//! From source form to device form.

use crate::{Kernel, Location, VerifyError};

/// What a kernel is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// The group size on axes x, y and z. The last dimension of a range lies on x, and unused axes have size 1.
    pub group: [u32; 3],
    /// Whether a launch may take several dispatches, so that [`Dispatch::first_group`] can be other than zero.
    pub split: bool,
    /// Whether the address of every buffer among the arguments is a multiple of 16.
    pub aligned: bool,
    /// Whether every dimension of the range is below 2^31.
    pub small: bool,
}

impl Shape {
    /// Groups of this size, in one dispatch, with nothing else known.
    pub const fn new(group: [u32; 3]) -> Self {
        Self { group, split: false, aligned: false, small: false }
    }
}

/// Which optimising passes run. None changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Fold constants, share repeated expressions, and remove dead code.
    pub simplify: bool,
    /// Replace the bounds checks in a loop with one guard before it.
    pub hoist: bool,
    /// Let one thread do several neighbouring items, with wide loads and stores.
    pub vectorize: bool,
    /// Declare bindings `restrict` where that is sound.
    pub restrict: bool,
}

impl Options {
    /// Every pass.
    pub const ALL: Self = Self { simplify: true, hoist: true, vectorize: true, restrict: true };
    /// No pass.
    pub const NONE: Self = Self { simplify: false, hoist: false, vectorize: false, restrict: false };

    /// Each switch, by name.
    pub fn switches(&mut self) -> impl Iterator<Item = (&'static str, &mut bool)> {
        let Self { simplify, hoist, vectorize, restrict } = self;
        [("simplify", simplify), ("hoist", hoist), ("vectorize", vectorize), ("restrict", restrict)].into_iter()
    }
}

/// What a kernel in device form must be told at each dispatch, beyond its arguments.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// The size of the whole range on axes x, y and z.
    pub range: [u64; 3],
    /// The id, in the whole launch, of this dispatch's first group.
    pub first_group: [u64; 3],
    /// The launch's entry in the fault table.
    pub fault_slot: u32,
    /// The size of the heap, header included.
    pub heap_bytes: u64,
    /// The size of the print log.
    pub print_bytes: u32,
}

/// A fault, as read from its record.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FaultReport {
    /// What Rust would have panicked with.
    pub message: String,
    /// The check that failed.
    pub location: Location,
    /// The item's id in each dimension of the range.
    pub id: Vec<u64>,
}

/// A kernel in device form, with what it takes to launch it and to read what it reports.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// What a back end compiles. Its parameters and bindings start with those of the source form.
    pub kernel: Kernel,
}

impl Prepared {
    /// The `u32`s in one fault record.
    pub const FAULT_WORDS: usize = 24;
    /// The bytes at the start of a heap that are not handed out.
    pub const HEAP_HEADER: u64 = 16;

    /// How many groups cover a range, both on axes x, y and z.
    pub fn groups(&self, range: [u64; 3]) -> [u64; 3] {
        todo!()
    }

    /// Completes a parameter block of [`Kernel::param_bytes`] bytes that starts with the arguments' scalars.
    pub fn write_dispatch(&self, params: &mut [u8], dispatch: &Dispatch) {
        todo!()
    }

    /// The fault in a record, if there is one.
    pub fn fault(&self, record: &[u32; Self::FAULT_WORDS]) -> Option<FaultReport> {
        todo!()
    }

    /// The text in a print log, and whether more was printed than fitted.
    pub fn printed(&self, log: &[u32]) -> (String, bool) {
        todo!()
    }
}

/// Verifies a kernel in source form, optimises it, and turns it into device form.
pub fn prepare(source: &Kernel, shape: &Shape, options: &Options) -> Result<Prepared, VerifyError> {
    todo!()
}
