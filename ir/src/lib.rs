//! The intermediate representation of falx kernels, and its passes.
//!
//! A [`Kernel`] is scalar code with structured control flow and no pointers. It has two forms:
//!
//! - **Source form** is what the kernel language lowers to, through a [`Builder`]. It speaks of ranges, checks,
//!   printing and a heap. Any [`Tile`]s in it are for [`lower_tiles`] to remove first.
//! - **Device form** is what [`prepare`] makes of that. It has a fixed group size and only hardware ids. Faults,
//!   printing and the heap have become ordinary memory accesses, so a back end knows nothing of them.
//!
//! A back end then has [`legalize()`] fit it to the device's [`Target`], and emits the result.

pub mod analysis;
mod array_map;
mod builder;
mod constant;
mod cooperative;
mod effects;
mod eval;
mod feature;
mod inspect;
mod kernel;
pub mod legalize;
mod matrix;
mod message;
mod op;
mod optimize;
mod packed;
mod prepare;
mod print;
mod races;
mod reduction;
mod rewrite;
mod target;
mod tile;
mod tiles;
mod verify;

pub use array_map::{ArrayMap, Size};
pub use builder::Builder;
pub use constant::{Const, Scalar};
pub use cooperative::{Cooperative, CooperativeOp, Lines, Sums};
pub use effects::{Effects, Flow, Level, Storage};
pub use feature::{Feature, Features};
pub use kernel::{
    External, FloatMode, Global, Grid, Kernel, Label, Location, Param, Root, RootInfo, Simd, Source, Space, Span,
    Value, Var, VarInfo,
};
pub use legalize::pipeline::{Expansions, legalize};
pub use matrix::{Factors, LocalFactor, Matrices, Matrix, MatrixOp, Panels, TeamProduct};
pub use message::{Message, MessageError};
pub use op::{
    AtomicOp, BinaryOp, Block, Builtin, CompareOp, Expr, Inst, MathOp, Op, Place, Scope, UnaryOp, Unroll, is_cold,
};
pub use optimize::{Proof, optimize_late, remove_dead_code, unroll_stencils};
pub use packed::{Half, Packed};
pub use prepare::{
    Dispatch, FaultReport, Frequency, KeptCheck, KnownRange, Options, Prepared, Printed, Shape, prepare,
};
pub use races::{CertainRace, Shadow, ShadowLayout};
pub use reduction::Reduction;
pub use target::{
    Capabilities, Format, KernelLimits, LatePasses, LimitError, Rank, Resource, Subgroups, Target, Tuning, Workarounds,
};
pub use tile::{Formula, Tile, TileOp, Window};
pub use tiles::{TileOptions, lower_tiles, spell_out_tiles};
pub use verify::VerifyError;
