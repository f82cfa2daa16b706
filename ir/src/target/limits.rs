//! The largest kernel that a device runs correctly. Past these, drivers crash or miscompile rather than refuse.

use std::fmt;

use super::kept::KeptScalars;
use crate::{Inst, Kernel, Location, Root, Space, Span};

/// The largest kernel that a device runs correctly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct KernelLimits {
    /// Loops, branches and blocks within each other, once the kernel is [legalised](fn@crate::legalize).
    pub nesting: u32,
    /// Bytes of one item's arrays.
    pub private_memory: u64,
    /// Bytes of the arrays of all the items of a group, and of the scalars that they keep across barriers, for a driver
    /// that has all of those on one thread's stack.
    pub group_private_memory: u64,
    /// Bytes of constant tables.
    pub tables: u64,
}

impl KernelLimits {
    /// No limit but that of falx's own passes, which recurse as deeply as a kernel nests.
    pub const LOOSEST: Self =
        Self { nesting: 2048, private_memory: u64::MAX, group_private_memory: u64::MAX, tables: u64::MAX };

    /// Checks a kernel in device form, as its driver will see it.
    pub fn check(&self, kernel: &Kernel) -> Result<(), LimitError> {
        self.check_nesting(kernel)?;
        let arrays = AccessedMemory::of_arrays(kernel);
        arrays.check(kernel, Resource::PrivateMemory, 1, self.private_memory)?;
        let items = kernel.group().iter().product();
        arrays.check(kernel, Resource::GroupPrivateMemory { items }, items, self.group_private_memory)?;
        if let Some(KeptScalars { bytes, span }) = KeptScalars::of(kernel) {
            let all = AccessedMemory { bytes: bytes.saturating_add(arrays.bytes), span };
            all.check(kernel, Resource::KeptAcrossBarriers { items }, items, self.group_private_memory)?;
        }
        AccessedMemory::of_tables(kernel).check(kernel, Resource::Tables, 1, self.tables)
    }

    /// Checks only the nesting, of a kernel in either form. This does not recurse, so it takes any kernel.
    pub fn check_nesting(&self, kernel: &Kernel) -> Result<(), LimitError> {
        let mut deepest = (0, Span::NONE);
        // Each construct, with its depth and the innermost line of the user's that holds it.
        let mut pending: Vec<(&Inst, u32, Span)> = kernel.body.iter().map(|inst| (inst, 1, Span::NONE)).collect();
        while let Some((inst, depth, outer)) = pending.pop() {
            let span = if inst.span == Span::NONE { outer } else { inst.span };
            for block in inst.op.blocks() {
                if depth >= deepest.0 {
                    deepest = (depth, span);
                }
                pending.extend(block.iter().map(|nested| (nested, depth + 1, span)));
            }
        }
        let (depth, span) = deepest;
        LimitError::if_over(Resource::Nesting, depth.into(), self.nesting.into(), kernel, span)
    }

    /// The most items of this kernel whose arrays fit in one group.
    pub fn group_items(&self, kernel: &Kernel) -> u64 {
        self.group_private_memory.checked_div(AccessedMemory::of_arrays(kernel).bytes).unwrap_or(u64::MAX)
    }
}

/// The memory of one kind that a kernel accesses. A root that it never does is not emitted.
struct AccessedMemory {
    bytes: u64,
    /// Where the largest root is first accessed.
    span: Span,
}

impl AccessedMemory {
    fn of_arrays(kernel: &Kernel) -> Self {
        Self::of(kernel, |space| if let Space::Private(bytes) = space { Some(*bytes) } else { None })
    }

    fn of_tables(kernel: &Kernel) -> Self {
        Self::of(kernel, |space| if let Space::Constant(table) = space { Some(table.len() as u64) } else { None })
    }

    fn of(kernel: &Kernel, size: fn(&Space) -> Option<u64>) -> Self {
        let mut first_accesses = vec![None; kernel.roots.len()];
        kernel.walk(|inst| {
            if let Some((place, _)) = inst.op.access()
                && let first @ (None | Some(Span::NONE)) = &mut first_accesses[place.root.index()]
            {
                *first = Some(inst.span);
            }
        });
        let accessed = |root: Root| size(&kernel[root].space).zip(first_accesses[root.index()]);
        let roots: Vec<_> = kernel.roots().filter_map(|(root, _)| accessed(root)).collect();
        Self {
            bytes: roots.iter().map(|&(bytes, _)| bytes).fold(0, u64::saturating_add),
            span: roots.iter().max_by_key(|(bytes, _)| bytes).map_or(Span::NONE, |&(_, span)| span),
        }
    }

    fn check(&self, kernel: &Kernel, resource: Resource, copies: u32, limit: u64) -> Result<(), LimitError> {
        LimitError::if_over(resource, self.bytes.saturating_mul(copies.into()), limit, kernel, self.span)
    }
}

/// What one of the [`KernelLimits`] bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// [`KernelLimits::nesting`].
    Nesting,
    /// [`KernelLimits::private_memory`].
    PrivateMemory,
    /// [`KernelLimits::group_private_memory`].
    GroupPrivateMemory {
        /// The items in the kernel's group.
        items: u32,
    },
    /// [`KernelLimits::group_private_memory`], where the arrays alone would fit.
    KeptAcrossBarriers {
        /// The items in the kernel's group.
        items: u32,
    },
    /// [`KernelLimits::tables`].
    Tables,
    /// The elements of one tile that a group can hold.
    TileElements,
}

/// A kernel is past one of the [`KernelLimits`]. It displays with the numbers, the line and the cure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LimitError {
    /// What there is too much of.
    pub resource: Resource,
    /// How much the kernel has.
    pub used: u64,
    /// How much the device allows.
    pub limit: u64,
    /// The deepest construct, the first use of the largest array or table, the first barrier, or the tile.
    pub location: Option<Location>,
}

impl LimitError {
    pub(crate) fn if_over(resource: Resource, used: u64, limit: u64, kernel: &Kernel, span: Span) -> Result<(), Self> {
        let location = (span != Span::NONE).then(|| kernel[span]);
        if used > limit { Err(Self { resource, used, limit, location }) } else { Ok(()) }
    }
}

impl fmt::Display for LimitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, used, limit, location } = *self;
        let at =
            location.map_or(String::new(), |Location { file, line, column }| format!(" at {file}:{line}:{column}"));
        match resource {
            Resource::Nesting => write!(
                f,
                "its loops and branches nest {used} deep{at}, once calls are inlined, but the limit is {limit}; flatten \
                 them, with a `match`, an early `return` or a table"
            ),
            Resource::PrivateMemory => write!(
                f,
                "its arrays take {used} bytes for each item, the largest{at}, but the limit is {limit}; give each item \
                 a part of a buffer instead"
            ),
            Resource::GroupPrivateMemory { items } => write!(
                f,
                "its arrays take {} bytes for each item, the largest{at}, and so {used} for a group of {items}, but the \
                 limit is {limit}; use smaller groups, or give each item a part of a buffer instead",
                used / u64::from(items)
            ),
            Resource::KeptAcrossBarriers { items } => write!(
                f,
                "each item keeps {} bytes of variables across its barriers, the first{at}, and so {used} for a group of \
                 {items}, but the limit is {limit}; use smaller groups",
                used / u64::from(items)
            ),
            Resource::TileElements => {
                write!(f, "the tile{at} takes room for {used} elements, but the limit is {limit}; use a smaller tile")
            }
            Resource::Tables => write!(
                f,
                "its constant tables take {used} bytes, the largest{at}, but the limit is {limit}; pass them in a buffer \
                 instead"
            ),
        }
    }
}

impl std::error::Error for LimitError {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Grid, Place, Scalar};

    fn on_line(b: &mut Builder, line: u32) {
        b.at(Location { file: "main.rs", line, column: 5 });
    }

    fn nested(depth: u32) -> Kernel {
        fn branches(b: &mut Builder, line: u32, last: u32) {
            if line <= last {
                on_line(b, line);
                let taken = b.param(Scalar::U32);
                let taken = b.compare_imm(crate::CompareOp::Eq, taken, 0);
                let inner = b.nested(|b| branches(b, line + 1, last));
                on_line(b, line);
                b.push(crate::Op::If(taken, Vec::new(), inner));
            }
        }
        let mut b = Builder::new("nested", Grid::Groups([1; 3]));
        branches(&mut b, 1, depth);
        b.finish()
    }

    /// Groups of 64 with arrays of 100 and 900 bytes, a table of 40, and more of both that it never accesses.
    fn with_memory() -> Kernel {
        let mut b = Builder::new("memory", Grid::Groups([8, 8, 1]));
        let roots = [b.private("small", 100), b.private("large", 900), b.table("TABLE", &[0; 40])];
        b.private("unused", 1 << 40);
        b.table("UNUSED", &[1; 1000]);
        let index = b.constant(0_u64);
        for (line, root) in (1..).zip(roots) {
            on_line(&mut b, line);
            b.load(Scalar::U32, Place { root, index });
        }
        b.finish()
    }

    fn refusal(limits: KernelLimits, kernel: &Kernel) -> Option<(Resource, u64, u32)> {
        limits.check(kernel).err().map(|error| (error.resource, error.used, error.location.unwrap().line))
    }

    #[test]
    fn nesting_past_the_limit_names_the_deepest_line() {
        let limits = KernelLimits { nesting: 5, ..KernelLimits::LOOSEST };
        assert_eq!(refusal(limits, &nested(5)), None);
        assert_eq!(refusal(limits, &nested(7)), Some((Resource::Nesting, 7, 7)));
    }

    #[test]
    fn memory_past_a_limit_names_the_line_of_the_largest_root() {
        let kernel = &with_memory();
        let exact = KernelLimits { nesting: 0, private_memory: 1000, group_private_memory: 64_000, tables: 40 };
        assert_eq!(refusal(exact, kernel), None);
        let item = KernelLimits { private_memory: 999, ..exact };
        assert_eq!(refusal(item, kernel), Some((Resource::PrivateMemory, 1000, 2)));
        let group = KernelLimits { group_private_memory: 63_999, ..exact };
        assert_eq!(refusal(group, kernel), Some((Resource::GroupPrivateMemory { items: 64 }, 64_000, 2)));
        assert_eq!(group.group_items(kernel), 63);
        assert_eq!(refusal(KernelLimits { tables: 39, ..exact }, kernel), Some((Resource::Tables, 40, 3)));
    }
}
