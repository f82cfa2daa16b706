//! Reads constant tables at constant indices.
//!
//! ```text
//! w = WEIGHTS[2]   =>   w = 0.25
//! ```
//!
//! **It is right** because nothing writes a table. A load past its end is in code that never runs, and is left alone.

use crate::{Builder, Const, Expr, Kernel, Place, Scalar, Space};

/// Says whether it found any such load.
pub(super) fn fold_tables(kernel: &mut Kernel) -> bool {
    let mut folded = false;
    if kernel.roots.iter().any(|root| matches!(root.space, Space::Constant(_))) {
        kernel.replace_exprs(|b, ty, expr| {
            let Expr::Load(place) = expr else { return None };
            let entry = entry(b, place, ty)?;
            folded = true;
            Some(b.constant(entry))
        });
    }
    folded
}

fn entry(b: &Builder, place: Place, ty: Scalar) -> Option<Const> {
    let Space::Constant(table) = &b.kernel()[place.root].space else { return None };
    let index = b.as_const(place.index)?.bits().try_into().ok()?;
    let bytes = table.chunks_exact(ty.size() as usize).nth(index)?;
    Some(Const::from_le_bytes(ty, bytes))
}
