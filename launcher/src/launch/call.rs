//! A launch that has been checked and compiled, and how it becomes dispatches.

use std::any::Any;
use std::borrow::Cow;
use std::fmt::Debug;
use std::sync::Arc;

use falx_ir as ir;
use falx_memory::Use;
use smallvec::SmallVec;

use super::Compiled;
use super::args::Scalars;
use super::scratch::Sizes;
use crate::backend::{Access, Binding, Dispatch, Stream};
use crate::profile::{Activity, Launched};
use crate::queue::FaultSlot;
use crate::{Device, Result};

/// Launch options of a back end's own type, which it is handed with each dispatch.
pub(crate) trait BackendOptions: Any + Debug + Send + Sync {
    /// Refuses what the driver would, while the launch can still be refused with nothing changed.
    fn check(&self, kernel: &Compiled, device: &Device, groups: [u64; 3], group_size: [u32; 3]) -> Result<()>;
}

pub(crate) type Options = Arc<dyn BackendOptions>;

/// All that a launch needs besides its kernel and its memory.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    /// The arguments' part of the parameter block, which is copied only if the launch is held or recorded.
    pub(super) scalars: Cow<'a, [u8]>,
    pub(super) range: [u64; 3],
    pub(super) groups: [u64; 3],
    pub(super) group_size: [u32; 3],
    /// The most groups in one dispatch.
    pub(super) max_groups: [u32; 3],
    pub(super) scratch: Sizes,
    pub(super) options: Option<Options>,
    /// Whether the kernel is native, or is linked with native code.
    pub has_native_code: bool,
}

pub(crate) type Bindings<'a> = SmallVec<[Binding<'a>; 8]>;

impl Call<'_> {
    pub fn into_owned(self) -> Call<'static> {
        let Self { scalars, range, groups, group_size, max_groups, scratch, options, has_native_code } = self;
        Call {
            scalars: Cow::Owned(scalars.into_owned()),
            range,
            groups,
            group_size,
            max_groups,
            scratch,
            options,
            has_native_code,
        }
    }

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
        let mut bindings = Bindings::new();
        bind(kernel, uses, slot, &mut bindings);
        self.for_each_part(kernel, slot, |groups, scalars| {
            // SAFETY: the caller's promise, and the parts are within the device's limit.
            unsafe { stream.launch(&self.dispatch(kernel, groups, scalars, &bindings)) }
        })
    }

    /// What a profile notes of it.
    pub fn activity(&self, kernel: &Compiled, uses: &[Use]) -> Activity {
        let arguments = &uses[..uses.len() - kernel.scratch().count()];
        let options = self.options.as_deref().map(|options| options as _);
        Activity::Launch(Launched {
            name: kernel.name.clone(),
            prepared: kernel.prepared.clone(),
            is_watched: kernel.shadow.is_some(),
            range: self.range,
            group: self.group_size,
            bytes: arguments.iter().map(|used| used.region().len).sum(),
            resources: kernel.program.resources(self.group_size.iter().product(), options),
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
        let range = self.range;
        let heap_bytes = self.scratch.heap_with_header();
        let print_bytes = self.scratch.print;
        let fault_slot = slot.map_or(0, |slot| slot.index);
        let mut scalars = Scalars::default();
        let mut first_group = [0; 3];
        let len =
            kernel.prepared.as_ref().map_or(self.scalars.len(), |prepared| prepared.kernel.param_bytes() as usize);
        scalars.grow(len)[..self.scalars.len()].copy_from_slice(&self.scalars);
        loop {
            if let Some(prepared) = &kernel.prepared {
                let dispatch = ir::Dispatch { range, first_group, fault_slot, heap_bytes, print_bytes };
                prepared.write_dispatch(scalars.grow(len), &dispatch);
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
        let mut dispatch = Dispatch::new(&*kernel.program, groups, self.group_size, scalars.bytes(), bindings);
        dispatch.options = self.options.as_deref().map(|options| options as _);
        dispatch
    }
}

/// Lists a kernel's bindings: its uses in order, with the fault table wherever the kernel wants it.
#[inline]
pub(crate) fn bind<'a>(kernel: &Compiled, uses: &'a [Use], slot: Option<FaultSlot<'a>>, bindings: &mut Bindings<'a>) {
    let (arguments, scratch) = uses.split_at(uses.len() - kernel.scratch().count());
    arguments.iter().for_each(|used| bindings.push(used.binding()));
    let mut scratch = scratch.iter();
    for source in &kernel.added {
        bindings.push(match (source, &slot) {
            (ir::Source::FaultClaims, Some(slot)) => Binding::new(slot.claims, Access::Untracked),
            (ir::Source::FaultRecords, Some(slot)) => Binding::new(slot.records, Access::Untracked),
            _ => scratch.next().expect("a launch has its scratch memory and its fault slot").binding(),
        });
    }
}
