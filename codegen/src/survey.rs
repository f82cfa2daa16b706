//! What more than one emitter asks of a kernel.

use falx_ir::Scalar;
#[cfg(any(feature = "c", feature = "wgsl"))]
use falx_ir::{Builtin, Expr, Kernel, Op};

/// Whether anything that it declares or computes is an `f64`.
#[cfg(any(feature = "c", feature = "wgsl"))]
pub(crate) fn uses_f64(kernel: &Kernel) -> bool {
    let is_f64 = |ty: &Scalar| *ty == Scalar::F64;
    kernel.params.iter().any(|param| is_f64(&param.ty))
        || kernel.vars.iter().any(|var| is_f64(&var.ty))
        || kernel.externals.iter().any(|external| external.params.iter().chain(&external.result).any(is_f64))
        || kernel.contains(|op| op.results().iter().any(|&value| is_f64(&kernel.ty(value))))
}

#[cfg(any(feature = "c", feature = "wgsl"))]
pub(crate) fn uses_subgroup_ids(kernel: &Kernel) -> bool {
    use Builtin::{SubgroupId, SubgroupLane, SubgroupSize};
    kernel.contains(|op| matches!(op, Op::Let(_, Expr::Builtin(SubgroupId | SubgroupLane | SubgroupSize))))
}

/// The bits of each entry of a constant table, read as `ty`. A short last entry is padded with zeros.
pub(crate) fn entries(table: &[u8], ty: Scalar) -> impl Iterator<Item = u64> {
    table.chunks(ty.size() as usize).map(|entry| entry.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}
