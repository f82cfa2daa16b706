//! A native kernel, and how it becomes a launch.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use falx_core::native::Build;

use super::{Module, Signature, signature};
use crate::backend::Program;
use crate::launch::{Code, Compiled, NativeCode, Slice};
use crate::{Arg, Device, Error, ErrorKind, IndexSpace, Launch, NdItem, NdRange, Queue, Result};

/// A kernel of a [`Module`], whose parameters are the tuple `P`. It keeps the module loaded.
pub struct Kernel<P> {
    pub(crate) entry: Arc<Entry>,
    parameters: PhantomData<fn(P)>,
}

pub(crate) struct Entry {
    /// What its module was built from.
    build: Arc<Build>,
    pub compiled: Arc<Compiled>,
    pub queue: Queue,
}

/// Stands for the item in a native kernel's [`Launch`], whose range is fixed.
#[derive(Debug)]
pub enum Native {}

impl<P: Signature> Kernel<P> {
    pub(super) fn new(module: &Module, name: &str, program: Box<dyn Program>) -> Self {
        let compiled = Arc::new(Compiled::native(name, program.into(), module.loaded.clone()));
        let entry = Entry { build: module.loaded.build.clone(), compiled, queue: module.queue.clone() };
        Self { entry: Arc::new(entry), parameters: PhantomData }
    }

    /// A launch over `range`, with a tuple of arguments. They are given as they are to a Rust kernel.
    ///
    /// The last dimension of the range is the kernel's x. A slice arrives as a bare pointer, without its length.
    ///
    /// # Safety
    ///
    /// The signature is the kernel's. Over this range, with these arguments and the options that the launch is then
    /// given, the kernel touches no memory but theirs and its module's, and writes no slice that is not `&mut`.
    #[inline]
    pub unsafe fn launch<'a, const D: usize>(&self, range: NdRange<D>, args: impl Arg<'a, P>) -> Launch<'a, Native> {
        let mut launch = Launch::of(Code::Native(self.entry.clone()));
        let plan = &mut launch.plan;
        args.pack(&mut plan.args);
        signature::drop_lengths(P::PARAMETERS, &mut plan.args);
        plan.geometry = Some(IndexSpace::<NdItem<D>>::extent(range).0);
        if !plan.args.slices.iter().any(|slice| matches!(slice, Slice::Device { .. })) {
            plan.queue = Some(self.entry.queue.clone());
        }
        launch
    }
}

impl NativeCode for Entry {
    fn name(&self) -> &str {
        &self.compiled.name
    }

    fn build(&self) -> &Build {
        &self.build
    }

    #[inline]
    fn load(&self, device: &Device) -> Result<Arc<Compiled>> {
        if device != self.queue.device() {
            let name = self.name();
            let there = self.queue.device().describe();
            let here = device.describe();
            let message = format!("kernel `{name}` is loaded on {there}, but is launched on {here}; load it there too");
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(self.compiled.clone())
    }
}

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self { entry: self.entry.clone(), parameters: PhantomData }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.entry.name()).finish()
    }
}
