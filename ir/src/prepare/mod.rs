//! From source form to device form.

mod checks;
mod dispatch;
mod grid;
mod heap;
mod kept;
mod lockstep;
mod polls;
mod print_log;
mod record;
mod subgroups;
mod vote;

pub use dispatch::Dispatch;
pub(crate) use grid::fix_sizes;
pub use kept::{Frequency, KeptCheck};
pub use print_log::Printed;
pub use record::FaultReport;

use self::dispatch::{Field, Fields};
use self::record::Site;
use crate::{Grid, Kernel, Simd, Subgroups, Tuning, VerifyError, optimize, reduction};

/// What a kernel is specialised for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Shape {
    /// The group size on axes x, y and z. The last dimension of a range lies on x, and unused axes have size 1.
    pub group: [u32; 3],
    /// Whether a launch may take several dispatches, so that [`Dispatch::first_group`] can be other than zero.
    pub split: bool,
    /// Whether a launch has so few groups that starting it costs more than running it may.
    pub few_groups: bool,
    /// Whether the address of every buffer among the arguments is a multiple of 16.
    pub aligned: bool,
    /// As [`TileOptions::regular_views`](crate::TileOptions::regular_views).
    pub regular_views: u64,
    /// Whether every argument has less than 4 GiB, and [`Tuning::narrow_addresses`] is set.
    pub small_buffers: bool,
    /// From [`Target::subgroups`](crate::Target::subgroups).
    pub subgroups: Option<Subgroups>,
    /// From [`Tuning::gathered_checks`].
    pub gathered_checks: u8,
    /// The most registers that an item should use, if the program has set a bound.
    pub max_registers: Option<u32>,
    /// What is known of the range.
    pub range: KnownRange,
    /// Bit `n` says that the `n`th 64-bit word of the parameter block is below 2^31.
    pub small_words: u64,
}

/// What is known of a launch's range when its kernel is compiled. Every size here is below 2^31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum KnownRange {
    /// Nothing.
    Any,
    /// No dimension is larger.
    AtMost(u32),
    /// Its size on axes x, y and z.
    Exactly([u32; 3]),
}

impl KnownRange {
    /// One of a few classes, so that most ranges share a program. In the lowest, a row-major index fits 32 bits.
    #[inline]
    pub fn class_of(range: [u64; 3], dimensions: usize) -> Self {
        let compact = [1 << 30, 1 << 15, 1 << 10][dimensions - 1];
        let holds = |most: &u32| range.iter().all(|&size| size <= u64::from(*most));
        [compact, i32::MAX as u32].into_iter().find(holds).map_or(Self::Any, Self::AtMost)
    }

    /// The range itself, unless it is too large.
    pub fn exactly(range: [u64; 3]) -> Self {
        let small = range.iter().all(|&size| size <= i32::MAX as u64);
        if small { Self::Exactly(range.map(|size| size as u32)) } else { Self::Any }
    }

    /// The greatest size that an axis may have.
    pub(crate) fn most(self, axis: u8) -> Option<u32> {
        match self {
            Self::Any => None,
            Self::AtMost(most) => Some(most),
            Self::Exactly(range) => Some(range[usize::from(axis)]),
        }
    }
}

impl Shape {
    /// Groups of this size, in one dispatch, with nothing else known.
    pub const fn new(group: [u32; 3]) -> Self {
        Self {
            group,
            split: false,
            few_groups: false,
            aligned: false,
            regular_views: 0,
            small_buffers: false,
            subgroups: None,
            gathered_checks: Tuning::GPU.gathered_checks,
            max_registers: None,
            range: KnownRange::Any,
            small_words: 0,
        }
    }

    /// The size of a subgroup, if the items of the group are known to fill subgroups in order, and otherwise 1.
    pub(crate) fn ordered_lanes(&self) -> u32 {
        let is_whole_row = |size| self.group[1..] == [1, 1] && self.group[0].is_multiple_of(size);
        self.subgroups.filter(|it| it.in_order || is_whole_row(it.size)).map_or(1, |it| it.size)
    }
}

/// Which optimising passes run. None changes a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Fold constants, share repeated expressions, and remove dead code.
    pub simplify: bool,
    /// As part of that, unroll the loops that index small arrays and tables, and keep those out of memory.
    pub unroll: bool,
    /// Drop every check from a launch of which a [`Proof`](crate::Proof) holds. That is for the launcher to do.
    pub prove: bool,
    /// Replace the bounds checks in a loop with one guard before it.
    pub hoist: bool,
    /// Let one thread do several neighbouring items, with wide loads and stores.
    pub vectorize: bool,
    /// Compute indices in 32 bits where they are proven to fit.
    pub narrow: bool,
    /// Declare bindings `restrict` where that is sound.
    pub restrict: bool,
    /// Let [`legalize`](fn@crate::legalize) run the target's [`LatePasses`](crate::LatePasses).
    pub late: bool,
    /// Run neighbouring items in the lanes of vectors, for a back end that does that itself.
    pub simd: bool,
    /// Keep scalar code where `simd` is expected to be slower.
    pub costs: bool,
}

impl Options {
    /// Every pass.
    pub const ALL: Self = Self {
        simplify: true,
        unroll: true,
        prove: true,
        hoist: true,
        vectorize: true,
        narrow: true,
        restrict: true,
        late: true,
        simd: true,
        costs: true,
    };
    /// No pass.
    pub const NONE: Self = Self {
        simplify: false,
        unroll: false,
        prove: false,
        hoist: false,
        vectorize: false,
        narrow: false,
        restrict: false,
        late: false,
        simd: false,
        costs: false,
    };

    /// Each switch, by name.
    pub fn switches(&mut self) -> impl Iterator<Item = (&'static str, &mut bool)> {
        let Self { simplify, unroll, prove, hoist, vectorize, narrow, restrict, late, simd, costs } = self;
        [
            ("simplify", simplify),
            ("unroll", unroll),
            ("prove", prove),
            ("hoist", hoist),
            ("vectorize", vectorize),
            ("narrow", narrow),
            ("restrict", restrict),
            ("late", late),
            ("simd", simd),
            ("costs", costs),
        ]
        .into_iter()
    }
}

/// A kernel in device form, with what it takes to launch it and to read what it reports.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// What a back end compiles. Its parameters and bindings start with those of the source form.
    pub kernel: Kernel,
    /// The checks that no pass has removed, in the order of their lines.
    pub checks: Vec<KeptCheck>,
    /// The items that one group covers on each axis.
    tile: [u64; 3],
    dimensions: usize,
    /// The parameters that follow the arguments', each with its offset.
    fields: Vec<(Field, u32)>,
    faults: Vec<Site>,
    prints: Vec<Site>,
}

/// Verifies a kernel in source form, optimises it, and turns it into device form.
pub fn prepare(source: &Kernel, shape: &Shape, options: &Options) -> Result<Prepared, VerifyError> {
    source.verify()?;
    let dimensions = grid::dimensions(source)?;
    let mut kernel = Kernel { few_groups: shape.few_groups, late_passes: options.late, ..source.clone() };
    kernel.max_registers = shape.max_registers;
    kernel.simd = match (options.simd, options.costs) {
        (false, _) => Simd::Never,
        (true, true) => Simd::WhereFaster,
        (true, false) => Simd::Always,
    };
    let fields = &mut Fields::default();

    run(&mut kernel, reduction::inline_items);
    run(&mut kernel, |kernel| kernel.fix_subgroups(shape));
    run(&mut kernel, |kernel| grid::fix_sizes(kernel, shape));
    run(&mut kernel, |kernel| subgroups::recognize_ids(kernel, shape));
    run(&mut kernel, |kernel| heap::lower(kernel, fields));
    let prints = run(&mut kernel, |kernel| print_log::lower(kernel, fields));
    optimize::source_form(&mut kernel, shape, options);
    // Before a thread's items may become a loop, which the author has not written.
    let checks = kept::list(&kernel);
    let items = optimize::assign_items(&mut kernel, shape, options);
    let faults = run(&mut kernel, |kernel| checks::lower(kernel, fields, shape, items.current));
    run(&mut kernel, |kernel| grid::lower(kernel, fields, shape, items.per_thread));
    optimize::device_form(&mut kernel, shape, options);
    kernel.verify()?;

    let mut tile = if matches!(source.grid, Grid::Tiles(_)) { [1; 3] } else { shape.group.map(u64::from) };
    tile[0] *= u64::from(items.per_thread);
    Ok(Prepared { kernel, checks, tile, dimensions, fields: fields.offsets(), faults, prints })
}

/// Runs a pass. A debug build verifies the result, so that a mistake is blamed on the pass that made it.
#[track_caller]
pub(crate) fn run<T>(kernel: &mut Kernel, pass: impl FnOnce(&mut Kernel) -> T) -> T {
    let result = pass(kernel);
    debug_assert_eq!(kernel.verify(), Ok(()));
    result
}
