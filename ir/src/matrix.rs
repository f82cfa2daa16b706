//! The operations of matrix units, and of the copies that feed them.
//!
//! Only [`lower_tiles`](crate::lower_tiles) makes these, for a target that [offers](crate::Target::matrices) them. A
//! kernel that has any has groups of one dimension, and each of its local roots starts at a multiple of
//! [`Panels::ALIGNMENT`]. A *subgroup* here is 32 items with consecutive ids, and a *team* is four such subgroups.
//!
//! A *fragment* is a block of 8 lines of 16 bytes that a subgroup holds in one word each: lane `n` has word `n % 4` of
//! line `n / 4`. Sums are held in blocks of 16 × 8, of which lane `n` has columns `2 * (n % 4)` and the next, of row
//! `n / 4` and then of the row 8 below.

use crate::{BinaryOp, Builder, CooperativeOp, Place, Scalar, UnaryOp, Value};

/// The matrix units that a target has. Each kind includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Matrices {
    /// A subgroup multiplies fragments. This is every operation that does not [need teams](MatrixOp::needs_teams).
    Subgroups,
    /// A team multiplies matrices in local memory, while its items go on, and an engine copies boxes of views.
    Teams,
}

/// A format of the factors of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Factors {
    /// The bits of `f16`s, summed in `f32`.
    F16,
    /// The bits of `bf16`s, summed in `f32`.
    Bf16,
    /// `f32`s of which only the first 10 bits of the fraction count, summed in `f32`.
    Tf32,
    /// `i8`s, summed in `i32` with wrapping.
    I8,
}

impl Factors {
    /// The bytes of each factor that one step of a product takes, along its inner dimension.
    pub const STEP_BYTES: u32 = 32;

    /// The size of one in bytes.
    pub const fn size(self) -> u32 {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::Tf32 => 4,
        }
    }

    /// The type of the sums.
    pub const fn sum(self) -> Scalar {
        match self {
            Self::I8 => Scalar::I32,
            Self::F16 | Self::Bf16 | Self::Tf32 => Scalar::F32,
        }
    }

    /// The factor in the low bits of a `u32`, in the type of the sums.
    pub(crate) fn widen(self, b: &mut Builder, word: Value) -> Value {
        match self {
            Self::F16 => {
                let half = b.binary_imm(BinaryOp::And, word, 0xffff);
                b.unary(UnaryOp::FromF16, half)
            }
            Self::Bf16 => {
                let bits = b.binary_imm(BinaryOp::Shl, word, 16);
                b.bitcast(Scalar::F32, bits)
            }
            Self::Tf32 => {
                let bits = b.binary_imm(BinaryOp::And, word, !0x1fff_u32);
                b.bitcast(Scalar::F32, bits)
            }
            Self::I8 => {
                let byte = b.cast(Scalar::I8, word);
                b.cast(Scalar::I32, byte)
            }
        }
    }
}

/// An operation of matrix units, with its operands.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Matrix {
    /// What it does.
    pub op: MatrixOp,
    /// The memory that it names. Each index counts bytes, and is a multiple of 16.
    pub places: Vec<Place>,
    /// Its other operands, each of 32 bits.
    pub args: Vec<Value>,
    /// The values that it defines.
    pub results: Vec<Value>,
}

/// What a [`Matrix`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    /// An operation of [cooperative matrices](crate::Cooperative), which a target offers apart from the rest.
    Cooperative(CooperativeOp),
    /// Starts a copy of 16 bytes to the first place, which is local, from the second, which is global. If there is an
    /// argument, only that many bytes are read, and the rest are zero.
    Copy,
    /// Makes a batch of the item's copies since the last batch.
    CommitCopies,
    /// Waits for all of the item's batches of copies but the last so many.
    AwaitCopies(u32),
    /// Gives a `u32` as the lane has it whose id differs from this one's in these bits.
    Exchange(u32),
    /// Gives a `u32` as the first lane has it. A compiler then knows that all lanes agree on it.
    Broadcast,
    /// Rounds two `f32`s to a format of 16 bits, and gives a `u32` with the first in its low half.
    Pack(Factors),
    /// Gives four fragments from local memory. Lane `8 * n + m` names line `m` of the `n`th.
    LoadFragments {
        /// Whether each is transposed, as a matrix of 8 × 8 halves.
        transposed: bool,
    },
    /// Takes a block of sums, four fragments of the left factor and two of the right, and gives the sums one step on.
    ///
    /// The left's are its upper and lower rows for the first half of the step, and then for the second. The right's
    /// lines are its columns, for the first half and the second.
    Multiply(Factors),
    /// Lets teams' products and the copy engine see what the item has written to local memory, once a barrier has followed.
    PublishToTeams,
    /// Takes a team's sums, and starts adding a product to them. Subgroup `n` has rows `16 * n` on, in blocks from left
    /// to right. The results may only be assigned, or go into another product, until they have been awaited.
    ///
    /// Each factor in local memory has a place, the left's first. A left factor that is not there is four more arguments
    /// for each step.
    StartTeamProduct(TeamProduct),
    /// Waits for all of the team's products but the last so many, and gives back its arguments.
    AwaitTeamProducts(u32),
    /// Makes a *signal* of 16 bytes of local memory. It is in phase 0, once that has been published.
    ResetSignal,
    /// Has a signal's phase end once so many bytes of boxes have been loaded on it.
    ///
    /// A whole subgroup reaches this together, with the same operands, and does it once. So it is with the copies of boxes.
    ExpectBytes(u32),
    /// Starts to load a box of the [map](crate::ArrayMap) at this position, to the first place and on the signal at the
    /// second. What is outside its matrix loads as zero.
    LoadBox(u32),
    /// Waits until the parity of a signal's phase differs from the argument. The item then sees what had been loaded on it.
    AwaitSignal,
    /// Starts to store a box of the map at this position, from local memory. It leaves out the pieces that are wholly
    /// outside its matrix. Only later kernels are sure to see the others.
    StoreBox(u32),
    /// Waits until the subgroup's stores of boxes have read their local memory.
    AwaitStoredBoxes,
}

/// A product of 64 rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TeamProduct {
    /// The format of its factors.
    pub format: Factors,
    /// A multiple of 16, up to 256.
    pub columns: u32,
    /// Its inner dimension, in steps.
    pub steps: u32,
    /// The left factor, if it is in local memory.
    pub left: Option<LocalFactor>,
    /// The right factor.
    pub right: LocalFactor,
}

/// How a factor lies in local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalFactor {
    /// Its arrangement.
    pub panels: Panels,
    /// Whether its lines run across the inner dimension, and not along it. Only those of halves may.
    pub transposed: bool,
}

impl LocalFactor {
    /// How many bytes after the first step's part of it another step's starts.
    pub const fn step_offset(self, step: u32) -> u32 {
        if self.transposed {
            self.panels.offset(step * Factors::STEP_BYTES / 2, 0)
        } else {
            self.panels.offset(0, step * Factors::STEP_BYTES)
        }
    }
}

/// An arrangement of lines in local memory, in which neither a line nor a column of 16-byte pieces meets a bank twice.
///
/// The lines are cut into panels of one width, which follow each other. Within a panel the pieces of each line are
/// *swizzled*: some bits of the line's number flip those of the piece's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panels {
    /// In bytes: 32, 64 or 128.
    pub width: u32,
    /// A multiple of 8.
    pub lines: u32,
}

impl Panels {
    /// The bytes after which every swizzle repeats.
    pub const ALIGNMENT: u32 = 1024;

    /// Where a byte of a line would be with no swizzle.
    pub const fn offset(self, line: u32, byte: u32) -> u32 {
        (byte / self.width * self.lines + line) * self.width + byte % self.width
    }

    /// The bits of an offset that are flipped by those three places above them.
    pub const fn flipped_bits(self) -> u32 {
        self.width - 16
    }

    /// Where the byte at such an offset really is.
    pub const fn swizzle(self, offset: u32) -> u32 {
        offset ^ (offset >> 3 & self.flipped_bits())
    }
}

impl MatrixOp {
    /// Whether it needs [`Matrices::Teams`].
    pub const fn needs_teams(self) -> bool {
        match self {
            Self::Cooperative(_)
            | Self::Copy
            | Self::CommitCopies
            | Self::AwaitCopies(_)
            | Self::Exchange(_)
            | Self::Broadcast
            | Self::Pack(_)
            | Self::LoadFragments { .. }
            | Self::Multiply(_) => false,
            Self::PublishToTeams
            | Self::StartTeamProduct(_)
            | Self::AwaitTeamProducts(_)
            | Self::ResetSignal
            | Self::ExpectBytes(_)
            | Self::LoadBox(_)
            | Self::AwaitSignal
            | Self::StoreBox(_)
            | Self::AwaitStoredBoxes => true,
        }
    }

    /// The position of the map that it names among the [kernel's](crate::Kernel::array_maps), if it names one.
    pub const fn array_map(self) -> Option<u32> {
        if let Self::LoadBox(map) | Self::StoreBox(map) = self { Some(map) } else { None }
    }
}
