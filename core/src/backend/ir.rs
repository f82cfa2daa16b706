//! The intermediate representation of kernels.
//!
//! A [`Kernel`] is scalar code with structured control flow and no pointers. In *source form*, which a [`Builder`]
//! makes, it speaks of ranges, checks, printing and a heap. A back end is given *device form*, in which all of those
//! have become parameters and ordinary memory accesses. It runs the [`legalize`] passes that its target needs, and
//! emits the result.
//!
//! The enums are not exhaustive, but device form is closed: a later operation or type reaches only those back ends that
//! report a feature for it, and is expanded for the others. So a back end may treat an unknown variant as unreachable.

// The passes between the two forms are left out, so that they can change.
pub use falx_ir::{
    AtomicOp, BinaryOp, Block, Builder, Builtin, CompareOp, Const, Expr, External, FloatMode, Global, Grid, Inst,
    Kernel, Label, Location, MathOp, Message, MessageError, Op, Param, Place, Root, RootInfo, Scalar, Scope, Source,
    Space, Span, UnaryOp, Unroll, Value, Var, VarInfo, VerifyError, legalize,
};
