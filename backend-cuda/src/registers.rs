//! Bounds on a kernel's registers, under which more of its groups run at once: the program's, and those worth a try.

use falx_core::native::Build;
use falx_core::{ErrorKind, Result};
use falx_ir::Kernel;

use crate::Compiler;

/// What a multiprocessor has, on every GPU that CUDA 12 supports.
const REGISTERS: u32 = 64 << 10;

/// An item's registers come in multiples of this.
const GRANULE: u32 = 8;

/// With no more than this for each item, a multiprocessor has items enough to hide its waits.
const FEW: u32 = 64;

/// The least and the most that a compiler accepts as a bound.
const LEAST: u32 = 24;
const MOST: u32 = 255;

/// The bound to compile a kernel with, given the build's and the kernel's own.
pub(crate) fn bound(build: &Build, kernel: &Kernel) -> Option<u32> {
    let own = kernel.max_registers.map(|wanted| attainable(wanted, kernel.group().iter().product()));
    own.into_iter().chain(build.max_registers).min()
}

/// The nearest bound to `wanted` that compilers accept, and under which a group of `items` can be launched.
fn attainable(wanted: u32, items: u32) -> u32 {
    // Warps are dealt out among four quarters of a multiprocessor, each with its own registers.
    let for_one_group = REGISTERS / items.next_multiple_of(4 * 32) / GRANULE * GRANULE;
    wanted.min(for_one_group).clamp(LEAST, MOST)
}

/// A lower limit on a kernel's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TighterLimit {
    pub registers: u32,
    /// The most that it may add to an item's stack. A few words can be spilled outside the loops.
    pub spilled_bytes: u32,
}

impl TighterLimit {
    /// For a kernel whose groups of `items` have been compiled to use `used` registers each.
    pub fn worth_trying(compiler: Compiler, items: u32, used: u32) -> Option<Self> {
        let items = items.next_multiple_of(32);
        let for_groups = |groups: u32| REGISTERS / (groups * items) / GRANULE * GRANULE;
        // With groups this large, a few registers too many halve what a multiprocessor runs at once.
        if items > 512 && (for_groups(2) + 1..=for_groups(2) + GRANULE).contains(&used) {
            return Some(Self { registers: for_groups(2), spilled_bytes: 8 });
        }
        let resident = REGISTERS / (used.max(1).next_multiple_of(GRANULE) * items);
        let registers = for_groups(resident + 1);
        // NVRTC already computes a value again rather than keep it for long, so it can spare only a few registers. The
        // driver's compiler does that only under a limit.
        let is_within_reach = compiler == Compiler::Ptx || used <= registers + GRANULE;
        (is_within_reach && used > FEW && registers >= FEW).then_some(Self { registers, spilled_bytes: 16 })
    }
}

/// What a build under a tighter limit gave. A linker refuses the limit if machine code that the kernel calls needs more
/// registers, and that is no failure: the first build stands.
pub(crate) fn unless_refused<T>(built: Result<T>) -> Result<Option<T>> {
    match built {
        Err(error) if error.kind() == ErrorKind::Compile => Ok(None),
        built => built.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limits<const N: usize>(compiler: Compiler, items: u32, used: [u32; N]) -> [Option<u32>; N] {
        used.map(|used| TighterLimit::worth_trying(compiler, items, used).map(|limit| limit.registers))
    }

    #[test]
    fn a_bound_is_one_that_compilers_accept_and_that_leaves_room_for_a_group() {
        assert_eq!([0, 24, 50, 255, u32::MAX].map(|wanted| attainable(wanted, 64)), [24, 24, 50, 255, 255]);
        assert_eq!([256, 288, 512, 1024].map(|items| attainable(255, items)), [255, 168, 128, 64]);
    }

    #[test]
    fn a_large_group_just_over_the_limit_for_two_is_tried_again() {
        for compiler in [Compiler::Nvrtc, Compiler::Ptx] {
            assert_eq!(limits(compiler, 1024, [32, 33, 40, 41]), [None, Some(32), Some(32), None]);
        }
    }

    #[test]
    fn a_kernel_with_many_registers_is_tried_for_one_more_group_but_through_nvrtc_only_if_that_is_near() {
        let used = [0, 64, 79, 116, 130];
        assert_eq!(limits(Compiler::Ptx, 256, used), [None, None, Some(64), Some(80), Some(128)]);
        assert_eq!(limits(Compiler::Nvrtc, 256, used), [None, None, None, None, Some(128)]);
        assert_eq!(limits(Compiler::Nvrtc, 256, [88, 89]), [Some(80), None]);
        assert_eq!(limits(Compiler::Ptx, 512, [70, 128]), [Some(64), Some(64)]);
    }
}
