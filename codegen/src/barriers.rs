//! Finds the barriers that must order buffers, and not only local memory.
//!
//! Such a one waits for every load that is in flight, even from a buffer that nothing writes, and so undoes any loading
//! ahead. But it has nothing to order unless an access to a writable buffer is *pending*: on some path, made since the
//! barrier before.

use std::collections::HashSet;

use falx_ir::{Inst, Kernel, Label, Op, Place, Source, Space};

/// Some of a kernel's barriers, each known by its address.
pub(crate) struct BufferBarriers(HashSet<*const Op>);

impl BufferBarriers {
    pub(crate) fn of(kernel: &Kernel) -> Self {
        let mut paths = Paths { kernel, barriers: HashSet::new(), left: HashSet::new(), repeated: HashSet::new() };
        loop {
            let known = paths.repeated.len();
            paths.follow(&kernel.body, false);
            if paths.repeated.len() == known {
                return Self(paths.barriers);
            }
        }
    }

    pub(crate) fn contains(&self, barrier: &Op) -> bool {
        self.0.contains(&std::ptr::from_ref(barrier))
    }
}

/// Where control has been seen to get with an access pending.
struct Paths<'a> {
    kernel: &'a Kernel,
    barriers: HashSet<*const Op>,
    /// The blocks and loops that it leaves so, and the loops that it starts again so.
    left: HashSet<Label>,
    repeated: HashSet<Label>,
}

impl Paths<'_> {
    /// Whether an access may be pending at a block's end, given whether one may at its start.
    fn follow(&mut self, block: &[Inst], is_pending: bool) -> bool {
        block.iter().fold(is_pending, |is_pending, inst| self.after(&inst.op, is_pending))
    }

    #[expect(clippy::wildcard_enum_match_arm, reason = "the table of effects tells about the rest")]
    fn after(&mut self, op: &Op, is_pending: bool) -> bool {
        match *op {
            Op::Barrier => self.barriers.extend(is_pending.then_some(std::ptr::from_ref(op))),
            Op::Break(label) => self.left.extend(is_pending.then_some(label)),
            Op::Continue(label) => self.repeated.extend(is_pending.then_some(label)),
            Op::Return => {}
            Op::If(_, ref then, ref otherwise) => {
                return self.follow(then, is_pending) | self.follow(otherwise, is_pending);
            }
            Op::Block(label, ref body) => return self.follow(body, is_pending) || self.left.contains(&label),
            Op::Loop(label, ref body, _) => {
                if self.follow(body, is_pending || self.repeated.contains(&label)) {
                    self.repeated.insert(label);
                }
                return self.left.contains(&label);
            }
            _ => {
                let is_shared = op.effects().place().is_some_and(|place| is_shared(self.kernel, place));
                return is_pending || is_shared || op.effects().orders_memory;
            }
        }
        false
    }
}

/// Whether one item may pass data to another through a place in a buffer.
fn is_shared(kernel: &Kernel, place: Place) -> bool {
    let Space::Global(global) = kernel[place.root].space else { return false };
    global.writable && matches!(global.source, Source::Argument | Source::Heap | Source::Shadow)
}

#[cfg(test)]
mod tests {
    use falx_ir::{Builder, Grid, Scalar};

    use super::*;

    /// Which barriers are found in some code: `|` is a barrier, `r` a load of an input and `w` a store of an output.
    /// Brackets hold a branch, parentheses a loop that may end after any turn, and braces one that ends after its first.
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
                    '(' | '{' => b.repeat(|b, label| {
                        append(b, code, [input, output]);
                        if step == '{' {
                            return b.push(Op::Break(label));
                        }
                        let is_done = b.param(Scalar::Bool);
                        b.break_if(is_done, label);
                    }),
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
        assert_eq!(found_in("(||w)|"), [true, false, true]);
    }

    #[test]
    fn a_loop_that_stands_for_a_block_has_no_turn_before() {
        assert_eq!(found_in("{(||)w}|"), [false, false, true]);
    }
}
