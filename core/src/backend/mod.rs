//! What a driver implements to run falx kernels.
//!
//! A [`Backend`] lists [`Adapter`]s, and an adapter opens a [`Context`]. That makes [`Memory`], [`Program`]s and
//! in-order [`Stream`]s, whose progress is seen through [`Mark`]s. A back end is thin: falx validates every
//! argument, orders the streams, pools the memory and keeps all of it alive, so a back end does none of that.
//!
//! Each object is handed back only to the context that made it, or to a [peer](Context::has_peer) of that, so a back
//! end may [`downcast`] it to its own type.
//! Objects are made, used and dropped on any thread, and in any order: each keeps alive whatever it needs of its
//! context. Nothing here panics on a driver's error, and falx takes a panic in a queue's stream or marks for an
//! error of that call. Once the device is lost, calls fail with [`DeviceLost`](crate::ErrorKind::DeviceLost), and
//! objects can still be dropped.
//!
//! # How this interface grows
//!
//! A back end that compiles against a later version of falx also works with it:
//! - A trait gains only methods that have a default.
//! - A struct that is `#[non_exhaustive]` gains only fields that a back end may ignore. Make one with its `new`,
//!   and then set the others.
//! - A new [`MemoryKind`] comes with a [`Feature`], and reaches only a device that claims it.
//! - [`Op`], [`Access`] and the enums of the [`ir`] are exhaustive. Match them with no catch-all arm. A new variant
//!   comes only in a breaking version, and rustc then shows each place that must handle it.

pub mod ir;
mod stream;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

pub use stream::{Access, Binding, Dispatch, Graph, Mark, Op, Region, Stream};

pub use crate::native;
use crate::native::{Build, Module};
use crate::{DeviceInfo, Error, ErrorKind, Feature, Result};

/// A family of devices behind one driver interface. Making one loads nothing.
pub trait Backend: Send + Sync + 'static {
    /// The name that selects it: lower case, with hyphens.
    fn name(&self) -> &'static str;

    /// Loads the driver and lists its devices, in a stable order. falx calls this at most once.
    ///
    /// The outer error says why there are none at all. An inner one says why a device is skipped. If the best
    /// device turns out to be the CPU, falx prints the errors that hide a GPU. It takes an inner one to do so and an
    /// outer one not to, unless [`Error::hiding_gpu`] says otherwise.
    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>>;

    /// The native code that its devices load, so that an error can suggest it without loading its driver.
    fn native_formats(&self) -> &'static [ir::Format] {
        &[]
    }

    /// The libraries and tools that it looks for, for `falx doctor`.
    fn diagnose(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// One thing that a back end looked for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was sought, such as `NVRTC`.
    pub subject: String,
    /// Whether it is there and usable.
    pub found: bool,
    /// Its path, its version and the rule that found it; or where it was sought and what to install.
    pub detail: String,
}

impl Finding {
    /// What came of seeking `subject`. Either side of `outcome` is the detail.
    pub fn new(subject: impl Into<String>, outcome: Result<String>) -> Self {
        let found = outcome.is_ok();
        Self { subject: subject.into(), found, detail: outcome.unwrap_or_else(|why| why.to_string()) }
    }
}

/// A device that has been found but not yet opened.
///
/// # Safety
///
/// The contexts that it opens can do all that its facts claim, since falx validates against those alone.
pub unsafe trait Adapter: Send + Sync + 'static {
    /// Its facts.
    fn info(&self) -> &DeviceInfo;

    /// What the compiler should know of it. falx asks once. An adapter that wraps another passes that one's on.
    ///
    /// By default it does all that the IR can say, has no limits of its own, and is tuned and ranked by its kind.
    fn target(&self) -> ir::Target {
        self.info().target(ir::Target::new(ir::Capabilities::all()))
    }

    /// Fails, with the cure, if no kernel could be compiled for it, as when its compiler is not installed.
    ///
    /// `Device::best` passes over such a device. It asks in nearly every process, so this should be quick.
    fn check_compiler(&self) -> Result<()> {
        Ok(())
    }

    /// Opens it. Each call gives a context that shares no memory with the others.
    fn open(&self) -> Result<Arc<dyn Context>>;
}

/// An open device.
///
/// # Safety
///
/// Safe code relies on [`Memory`] being as large as was asked, and on a [`Program`] meaning what its IR means, so
/// that it touches no memory that the IR does not. It also relies on the size that a [`Module`] gives for a global.
pub unsafe trait Context: Any + Send + Sync {
    /// Allocates `bytes`, usable at once on every stream, with any contents.
    ///
    /// `bytes` is a positive multiple of [`ALIGNMENT`] within the device's limit, and the memory's addresses are
    /// aligned to that too. [`MemoryKind::Mapped`] is asked only of a device with [`Feature::MappedMemory`].
    /// When the device is full the error is [`OutOfMemory`](crate::ErrorKind::OutOfMemory), and falx frees what
    /// it can and tries again.
    fn allocate(&self, bytes: u64, kind: MemoryKind) -> Result<Box<dyn Memory>>;

    /// Wraps device memory that other code owns. Dropping the wrapper frees nothing.
    ///
    /// # Safety
    ///
    /// `address` is the start of `bytes` of this device's memory, which outlive the wrapper.
    unsafe fn adopt(&self, address: u64, bytes: u64) -> Result<Box<dyn Memory>> {
        let _ = (address, bytes);
        Err(Error::unsupported(Feature::ForeignMemory, "this device cannot adopt memory by its address"))
    }

    /// Compiles a kernel in device form, which is within the device's features, its limits and those of its
    /// [`Target`](ir::Target). It has not been [legalised](ir::legalize()).
    ///
    /// This may be slow, and may run on several threads at once. falx keeps the result.
    fn compile(&self, kernel: &ir::Kernel) -> Result<Box<dyn Program>>;

    /// Compiles a kernel with a build's options, and links it with the build's inputs.
    ///
    /// There are inputs only on a device with [`Feature::ExternalFunctions`].
    fn compile_with(&self, kernel: &ir::Kernel, build: &Build) -> Result<Box<dyn Program>> {
        let _ = build;
        self.compile(kernel)
    }

    /// Builds and loads native code, of at least one input.
    ///
    /// This may be slow. The contents of the inputs have not been checked. Their formats are among those of the
    /// device's [`Target`](ir::Target), if that lists any.
    fn load(&self, build: &Build) -> Result<Arc<dyn Module>> {
        let _ = build;
        Err(Error::new(ErrorKind::Unsupported, "this device does not load native code"))
    }

    /// Makes a stream. It should be able to run at the same time as the others.
    fn stream(&self) -> Result<Box<dyn Stream>>;

    /// Bytes of device memory that no process has allocated, if the driver tells.
    fn free_memory(&self) -> Option<u64> {
        None
    }

    /// Whether its streams can [`copy`](Stream::copy) from the memory of `other`, and [`wait`](Stream::wait) for the
    /// marks of that. Between contexts that are not peers, falx copies and waits on the host.
    ///
    /// `other` may be of any back end. falx asks often, so this should be quick. A stream that waits for a peer which
    /// is then lost must go on, or be lost too.
    fn has_peer(&self, other: &dyn Context) -> bool {
        let _ = other;
        false
    }
}

/// Every allocation's size and address is a multiple of this many bytes.
pub const ALIGNMENT: u64 = 256;

/// Where an allocation lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On the device.
    Device,
    /// On the host, and page-locked where the driver can. Every back end has this kind, since all uploads and
    /// downloads pass through it. It is only ever one end of a copy whose other end is not pinned.
    Pinned,
    /// On the host, coherent, and usable in every way that device memory is.
    Mapped,
}

/// One allocation. Dropping it frees it, which may block; falx does so only once no stream uses it.
///
/// # Safety
///
/// Its addresses never change, and cover the whole allocation.
pub unsafe trait Memory: Any + Send + Sync {
    /// Where the host reads and writes it. Pinned and mapped memory must have this.
    ///
    /// Device memory should have it only if the host reaches it as fast as its own, with no flush.
    fn host_address(&self) -> Option<NonNull<u8>>;

    /// Its address as native code on the device sees it, if the driver has such addresses.
    fn device_address(&self) -> Option<u64> {
        None
    }
}

/// A compiled kernel. Dropping it unloads it, which falx does only once no stream uses it.
///
/// Several streams may launch one program at the same time.
pub trait Program: Any + Send + Sync {
    /// The most items that a group of this kernel can have, where its registers allow fewer than the device does.
    fn max_group_items(&self) -> Option<u32> {
        None
    }

    /// What it uses of the device in groups of `group_items`, with the [options](Dispatch::options) of a launch.
    ///
    /// falx asks only when it is profiling, and then after every launch.
    fn resources(&self, group_items: u32, options: Option<&(dyn Any + Send + Sync)>) -> Resources {
        let _ = (group_items, options);
        Resources::default()
    }

    /// The module that holds it and whatever it was linked with, on a device with [`Feature::ExternalFunctions`].
    fn module(&self) -> Option<Arc<dyn Module>> {
        None
    }
}

/// What a kernel uses of its device, as far as the driver tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// The registers of one item.
    pub registers: Option<u32>,
    /// The bytes of one item's values that lie in memory for want of registers.
    pub spilled_bytes: Option<u32>,
    /// The items that a compute unit runs at once, as a percentage of the most that it can.
    pub occupancy: Option<u32>,
}

/// Recovers a back end's own type from a `&dyn Memory`, `Program`, `Mark` or `Graph` that falx handed back.
///
/// # Panics
///
/// If the object is of another type, which means that the caller broke a contract in this module.
#[inline]
#[track_caller]
pub fn downcast<T: Any>(object: &dyn Any) -> &T {
    object.downcast_ref().expect("a back end is given only its own objects")
}
