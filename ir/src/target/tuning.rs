//! The choices that make a kernel faster on one device and slower on another.

/// What runs fastest on a device. Every size of a group here is a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tuning {
    /// The items in a group, for a range that fills the device.
    pub group: u32,
    /// The same for a long range of one dimension and a light kernel, where more neighbours should share a cache.
    pub streaming_group: u32,
    /// The same for a range that gives each compute unit only a few groups.
    pub medium_group: u32,
    /// The same for any smaller range.
    pub small_group: u32,
    /// The longest row of a group of several dimensions, unless the range has too few rows to fill the group.
    pub row: u32,
    /// A kernel of more instructions is likely to need too many registers to fill the device with streaming groups.
    pub light_instructions: u32,
    /// A launch of up to this many groups is compiled with [`few_groups`](crate::Kernel::few_groups) set.
    pub few_groups: u32,
    /// The threads in a group that reduces the items of a range.
    pub reducing_group: u32,
    /// Whether it pays for one thread to do several neighbouring items, with wide loads and stores.
    pub vectorize: bool,
    /// Whether the back end puts neighbouring items in the lanes of vectors by itself. A kernel is then compiled for
    /// the strides that are 1, the threads of a reduction go along rows together, and products of tiles suit vectors.
    pub gangs: bool,
    /// The most checks that are gathered ahead of their accesses. All their indices are then in registers at once.
    pub gathered_checks: u8,
    /// Whether a 64-bit product takes several instructions, so that it pays to compute addresses in 32 bits.
    pub narrow_addresses: bool,
    /// Whether its compiler takes a [bound on registers](crate::Kernel::max_registers).
    pub bounds_registers: bool,
    /// Whether [shadow memory](crate::Shadow) keeps a store and its value in one word. That takes 64-bit atomics.
    pub packed_shadow: bool,
    /// The optimisations that its driver's compiler lacks.
    pub late: LatePasses,
}

bitflags::bitflags! {
    /// The passes that [`legalize`](fn@crate::legalize) may start with. LLVM does all but the last by itself.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct LatePasses: u8 {
        /// Unrolls every small loop: fully if its turns are few and known, and otherwise several turns at a time.
        const UNROLL = 1 << 0;
        /// Divides by a constant with a product and shifts, and 64-bit integers in 32 bits when both fit.
        const DIVISION = 1 << 1;
        /// Moves the constant terms of an index to its outside, and joins the accesses that are then seen to be
        /// neighbours.
        const OFFSETS = 1 << 2;
        /// Computes before a loop what is the same in all its turns.
        const INVARIANTS = 1 << 3;
        /// Steps an affine index from turn to turn.
        const INDUCTION = 1 << 4;
        /// Shares the indices of neighbouring branches, and puts off each until it is needed, to spare registers.
        const SINK = 1 << 5;
        /// Has a loop make the loads of several turns ahead of their work. Without `UNROLL`, only one with a branch.
        const LOADS = 1 << 6;
    }
}

impl Tuning {
    /// Groups of 256 hide latency best. A GPU streams best in rows of 64, and gains from several to a group.
    pub const GPU: Self = Self {
        group: 256,
        streaming_group: 512,
        medium_group: 128,
        small_group: 64,
        row: 64,
        light_instructions: 400,
        few_groups: 0,
        reducing_group: 256,
        vectorize: true,
        gangs: false,
        gathered_checks: 128,
        narrow_addresses: true,
        bounds_registers: false,
        packed_shadow: false,
        late: LatePasses::empty(),
    };

    /// A core runs a group as a loop, which should be long, and a small range should still reach every core.
    pub const CPU: Self = Self {
        reducing_group: 1,
        streaming_group: 256,
        medium_group: 16,
        small_group: 16,
        row: 256,
        gathered_checks: 16,
        narrow_addresses: false,
        ..Self::GPU
    };
}
