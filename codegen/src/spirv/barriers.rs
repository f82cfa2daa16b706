//! Finds the barriers that must order accesses to buffers. The others order only local memory, which is quicker.
//!
//! Two accesses that barriers part are ordered by the first of those. So a barrier needs to cover buffers only if an item
//! may have accessed a writable one since the barrier before.

use std::collections::HashSet;

use falx_ir::{Inst, Kernel, Op, Space};

/// Some of a kernel's barriers, each known by its address.
pub(super) struct BufferBarriers(HashSet<*const Op>);

impl BufferBarriers {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let mut found = Self(HashSet::new());
        found.visit(kernel, &kernel.body, false);
        found
    }

    pub(super) fn contains(&self, barrier: &Op) -> bool {
        self.0.contains(&std::ptr::from_ref(barrier))
    }

    /// `is_pending` says whether an access before the block may still be unordered. Gives whether the block has any.
    fn visit(&mut self, kernel: &Kernel, block: &[Inst], mut is_pending: bool) -> bool {
        let mut is_shared = |op: &Op| {
            op.access().is_some_and(|(place, _)| matches!(kernel[place.root].space, Space::Global(it) if it.writable))
        };
        let mut has_any = false;
        for inst @ Inst { op, .. } in block {
            if *op == Op::Barrier {
                self.0.extend(std::mem::take(&mut is_pending).then_some(std::ptr::from_ref(op)));
            }
            // A turn of a loop follows the accesses of the turn before.
            is_pending |= matches!(op, Op::Loop(..)) && inst.contains(&mut is_shared);
            // A nested barrier may be skipped, so it settles nothing for what follows its block.
            let accesses = op.blocks().fold(is_shared(op), |any, nested| any | self.visit(kernel, nested, is_pending));
            is_pending |= accesses;
            has_any |= accesses;
        }
        has_any
    }
}

#[cfg(test)]
mod tests {
    use falx_ir::{Builder, Grid, Place, Scalar};

    use super::*;

    /// Which barriers are found in some code: `|` is a barrier, `r` a load of an input and `w` a store of an output.
    /// Brackets hold a branch, and parentheses a loop.
    fn found_in(code: &str) -> Vec<bool> {
        fn append(b: &mut Builder, code: &mut std::str::Chars<'_>, [input, output]: [Place; 2]) {
            while let Some(step) = code.next() {
                match step {
                    '|' => b.push(Op::Barrier),
                    'r' => _ = b.load(Scalar::U64, input),
                    'w' => b.store(output, output.index),
                    '[' => {
                        let condition = b.param(Scalar::Bool);
                        b.when(condition, |b| append(b, code, [input, output]));
                    }
                    '(' => b.repeat(|b, _| append(b, code, [input, output])),
                    _ => return,
                }
            }
        }
        let mut b = Builder::new("barriers", Grid::Groups([64, 1, 1]));
        let index = b.constant(0_u64);
        let places = [false, true].map(|writable| Place { root: b.argument("buffer", writable), index });
        append(&mut b, &mut code.chars(), places);
        let kernel = b.finish();
        let barriers = BufferBarriers::of(&kernel);
        let mut found = Vec::new();
        kernel.walk(|inst| found.extend((inst.op == Op::Barrier).then(|| barriers.contains(&inst.op))));
        found
    }

    #[test]
    fn only_the_first_barrier_after_an_access_to_a_writable_buffer_covers_buffers() {
        assert_eq!(found_in("r|w||w"), [false, true, false]);
        assert_eq!(found_in("[w]|(r||)w"), [true, false, false]);
    }

    #[test]
    fn a_barrier_that_may_be_skipped_does_not_stand_in_for_the_next() {
        assert_eq!(found_in("w[|]||"), [true, true, false]);
    }

    #[test]
    fn the_first_barrier_of_a_loop_covers_the_end_of_the_turn_before() {
        assert_eq!(found_in("(||w)"), [true, false]);
    }
}
