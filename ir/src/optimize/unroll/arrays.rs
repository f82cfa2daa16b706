//! Gives each element of a private array a variable, if every index into the array is a constant.
//!
//! ```text
//! sums[1] = x   =>   $sums1 = x
//! y = sums[1]        y = $sums1
//! ```
//!
//! **It is right** because only this item reaches the array, and only by these accesses, of which any two are to the very
//! same bytes or to none in common. An array starts with any contents, so a variable's zero will do.

use std::collections::{BTreeSet, HashMap};

use crate::{Expr, Kernel, Space};

/// Says whether it found any such array.
pub(super) fn scalarize_arrays(kernel: &mut Kernel) -> bool {
    let chosen = choose(kernel);
    if !chosen.contains(&true) {
        return false;
    }
    let mut vars = HashMap::new();
    kernel.rewrite(|b, op| {
        let Some((place, value)) = op.access().filter(|(place, _)| chosen[place.root.index()]) else {
            return b.push(op);
        };
        let ty = b.ty(value);
        let name = b.kernel()[place.root].name.clone();
        let var = *vars.entry((place.root, b.as_const(place.index), ty.size())).or_insert_with(|| b.var(name, ty));
        if op.writes() {
            let stored = b.bitcast(b.kernel()[var].ty, value);
            b.set(var, stored);
        } else {
            let stored = b.get(var);
            let loaded = b.bitcast(ty, stored);
            b.alias(value, loaded);
        }
    });
    true
}

/// Whether each root is such an array.
fn choose(kernel: &Kernel) -> Vec<bool> {
    let definitions = kernel.definitions();
    // The first and the end of the bytes of each access, while all are known.
    let mut extents: Vec<_> =
        kernel.roots.iter().map(|root| matches!(root.space, Space::Private(_)).then(BTreeSet::new)).collect();
    kernel.walk(|inst| {
        let Some((place, value)) = inst.op.access() else { return };
        let size = u128::from(kernel.ty(value).size());
        match (&mut extents[place.root.index()], definitions[place.index.index()]) {
            (Some(known), Some(Expr::Const(index))) => {
                let first = u128::from(index.bits()) * size;
                known.insert((first, first + size));
            }
            (known, _) => *known = None,
        }
    });
    let are_apart = |known: &BTreeSet<(u128, u128)>| known.iter().zip(known.iter().skip(1)).all(|(a, b)| a.1 <= b.0);
    extents.iter().map(|known| known.as_ref().is_some_and(|known| !known.is_empty() && are_apart(known))).collect()
}
