//! The intermediate representation of kernels.
//!
//! A [`Kernel`] is scalar code with structured control flow and no pointers. In *source form*, which a [`Builder`]
//! makes, it speaks of ranges, checks, printing and a heap. A back end is given *device form*, in which all of those
//! have become parameters and ordinary memory accesses. It has [`legalize()`] fit that to its [`Target`], and emits the
//! result.
//!
//! The enums are exhaustive, so that a new operation fails a back end's build and not a user's launch. Name the
//! variants that cannot reach you instead of ending a match with `_`; `clippy::wildcard_enum_match_arm` checks that.
//! [`Op::effects`] says what an operation reads and writes, whether it is convergent, and which feature it needs.
//! One that needs a feature reaches only the devices that report it.

// The passes between the two forms are left out, so that they can change.
pub use falx_ir::{
    ArrayMap, Factors, Formula, LocalFactor, Matrices, Matrix, MatrixOp, Panels, Size, TeamProduct, Tile, TileOp,
    Window,
};
pub use falx_ir::{
    AtomicOp, BinaryOp, Block, Builder, Builtin, CompareOp, Const, Effects, Expr, External, FloatMode, Flow, Global,
    Grid, Inst, Kernel, Label, Level, Location, MathOp, Message, MessageError, Op, Param, Place, Root, RootInfo,
    Scalar, Scope, Source, Space, Span, Storage, UnaryOp, Unroll, Value, Var, VarInfo, VerifyError, analysis, is_cold,
    legalize,
};
pub use falx_ir::{
    Capabilities, Expansions, Format, KernelLimits, LatePasses, LimitError, Rank, Resource, Subgroups, Target, Tuning,
    Workarounds,
};
pub use falx_ir::{Cooperative, CooperativeOp, Half, Lines, Packed, Sums};
