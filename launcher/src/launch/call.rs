//! A launch that has been checked and compiled, and how it becomes dispatches.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Compiled;
use super::args::Scalars;
use crate::backend::{Access, Binding, Dispatch, Stream};
use crate::memory::Use;
use crate::queue::FaultSlot;
use crate::{Result, ir};

/// Launch options of a back end's own type.
pub(crate) type Options = Arc<dyn Any + Send + Sync>;

/// All that a launch needs besides its kernel and its memory.
pub(crate) struct Call {
    pub(super) scalars: Scalars,
    pub(super) range: [u64; 3],
    pub(super) groups: [u64; 3],
    pub(super) group_size: [u32; 3],
    /// The most groups in one dispatch.
    pub(super) max_groups: [u32; 3],
    pub(super) heap_bytes: u64,
    pub(super) print_bytes: u32,
    pub(super) options: Option<Options>,
}

pub(crate) type Bindings<'a> = SmallVec<[Binding<'a>; 8]>;

impl Call {
    /// # Safety
    ///
    /// The promises of [`Stream`] hold for `kernel`, `uses` and `slot`, which are those that this call was made for.
    #[inline]
    pub unsafe fn issue(
        &self,
        stream: &mut dyn Stream,
        kernel: &Compiled,
        uses: &[Use],
        slot: Option<FaultSlot<'_>>,
    ) -> Result<()> {
        let bindings = bindings(kernel, uses, slot);
        self.for_each_part(kernel, slot, |groups, scalars| {
            // SAFETY: the caller's promise, and the parts are within the device's limit.
            unsafe { stream.launch(&self.dispatch(kernel, groups, scalars, &bindings)) }
        })
    }

    /// Visits the group counts and parameters of each dispatch. There are several only for a grid over the limit.
    #[inline]
    pub fn for_each_part(
        &self,
        kernel: &Compiled,
        slot: Option<FaultSlot<'_>>,
        mut visit: impl FnMut([u32; 3], &Scalars) -> Result<()>,
    ) -> Result<()> {
        let Self { range, heap_bytes, print_bytes, .. } = *self;
        let fault_slot = slot.map_or(0, |slot| slot.index);
        let (mut scalars, mut first_group) = (self.scalars.clone(), [0; 3]);
        loop {
            if let Some(prepared) = &kernel.prepared {
                let dispatch = ir::Dispatch { range, first_group, fault_slot, heap_bytes, print_bytes };
                prepared.write_dispatch(scalars.grow(prepared.kernel.param_bytes() as usize), &dispatch);
            }
            let left = |axis: usize| self.groups[axis] - first_group[axis];
            let groups = std::array::from_fn(|axis| left(axis).min(self.max_groups[axis].into()) as u32);
            visit(groups, &scalars)?;
            let Some(axis) = (0..3).find(|&axis| left(axis) > groups[axis].into()) else { return Ok(()) };
            first_group[axis] += u64::from(groups[axis]);
            first_group[..axis].fill(0);
        }
    }

    #[inline]
    pub fn dispatch<'a>(
        &'a self,
        kernel: &'a Compiled,
        groups: [u32; 3],
        scalars: &'a Scalars,
        bindings: &'a [Binding<'a>],
    ) -> Dispatch<'a> {
        let (program, options) = (&*kernel.program, self.options.as_deref());
        Dispatch { program, groups, group_size: self.group_size, parameters: scalars.bytes(), bindings, options }
    }
}

/// A kernel's bindings: its uses in order, with the fault table wherever the kernel wants it.
#[inline]
pub(crate) fn bindings<'a>(kernel: &Compiled, uses: &'a [Use], slot: Option<FaultSlot<'a>>) -> Bindings<'a> {
    let mut bindings: Bindings<'a> = uses.iter().map(Use::binding).collect();
    let first = uses.len() - kernel.scratch().count();
    for (at, source) in (first..).zip(&kernel.added) {
        let region = match source {
            ir::Source::FaultClaims => slot.expect("a kernel that can fault has a slot").claims,
            ir::Source::FaultRecords => slot.expect("a kernel that can fault has a slot").records,
            _ => continue,
        };
        bindings.insert(at, Binding { region, access: Access::Untracked });
    }
    bindings
}
