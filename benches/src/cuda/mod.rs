//! The raw CUDA driver, with no more around it than a C programmer would have.

mod cub;
pub mod nvcc;

use std::ffi::{CString, c_void};
use std::fmt;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use bytemuck::Pod;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use cudarc::driver::{DriverError, result};

pub use self::cub::CubCall;
use crate::harness::generate;

/// The primary context of one GPU, which falx shares. It lives as long as the process.
pub struct Cuda {
    device: sys::CUdevice,
    context: sys::CUcontext,
    pub stream: Stream,
    pub multiprocessors: usize,
    /// As nvcc names it.
    pub architecture: String,
    modules: OnceLock<Result<Vec<sys::CUmodule>, String>>,
}

// SAFETY: the driver's handles may be used on any thread.
unsafe impl Sync for Cuda {}

impl Cuda {
    /// The GPU with this UUID, or the first if the UUID is unknown.
    pub fn on(uuid: Option<[u8; 16]>) -> Result<&'static Self> {
        // SAFETY: it only loads the driver's library.
        ensure!(unsafe { sys::is_culib_present() }, "the baselines on an NVIDIA GPU need the CUDA driver");
        result::init()?;
        let devices = (0..result::device::get_count()?).map(result::device::get).collect::<Result<Vec<_>, _>>()?;
        let is_it =
            |&device: &_| result::device::get_uuid(device).is_ok_and(|it| uuid == Some(bytemuck::cast(it.bytes)));
        let device = devices.into_iter().find(|device| uuid.is_none() || is_it(device));
        let device = device.context("CUDA does not list this GPU")?;
        // SAFETY: the device is one that the driver listed.
        let attribute = |attribute| unsafe { result::device::get_attribute(device, attribute) };
        let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        // SAFETY: likewise, and the context is never released.
        let context = unsafe { result::primary_ctx::retain(device)? };
        // SAFETY: the context is alive.
        unsafe { result::ctx::set_current(context)? };
        Ok(Box::leak(Box::new(Self {
            device,
            context,
            stream: Stream::new()?,
            multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
            architecture: format!("sm_{major}{minor}"),
            modules: OnceLock::new(),
        })))
    }

    /// Makes the context current on this thread, which every other call needs.
    pub fn bind(&self) -> Result<()> {
        // SAFETY: the context is never released.
        Ok(unsafe { result::ctx::set_current(self.context) }?)
    }

    /// Has `cuMemAllocAsync` keep freed memory across waits, as a tuned program would.
    pub fn keep_pooled_memory(&self) -> Result<()> {
        let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let mut threshold = u64::MAX;
        // SAFETY: the device is valid, and this attribute is a `u64`.
        unsafe {
            let pool = result::device::get_default_mem_pool(self.device)?;
            Ok(result::mem_pool::set_attribute(pool, attribute, (&raw mut threshold).cast())?)
        }
    }

    /// Finds a hand-written kernel. The first call builds them all.
    pub fn kernel(&self, variant: &Variant) -> Result<Kernel> {
        let modules = self.modules.get_or_init(|| self.load().map_err(|error| format!("{error:#}")));
        let modules = modules.as_ref().map_err(|error| anyhow!("{error}"))?;
        let entry = CString::new(&*variant.entry)?;
        // SAFETY: the modules are never unloaded.
        let function =
            modules.iter().find_map(|&module| unsafe { result::module::get_function(module, entry.clone()).ok() });
        let function = function.with_context(|| format!("no CUDA C++ file has a kernel named {}", variant.entry))?;
        Ok(Kernel { function, grid: variant.grid, block: variant.block })
    }

    fn load(&self) -> Result<Vec<sys::CUmodule>> {
        // SAFETY: each image is a whole cubin.
        let load = |cubin: Vec<u8>| Ok(unsafe { result::module::load_data(cubin.as_ptr().cast()) }?);
        nvcc::cubins(&self.architecture)?.into_iter().map(load).collect()
    }

    pub fn allocate(&self, bytes: usize) -> Result<Memory> {
        // SAFETY: nothing reads the memory as anything but plain data.
        Ok(Memory { address: unsafe { result::malloc_sync(bytes)? }, bytes })
    }

    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Memory> {
        let memory = self.allocate(size_of_val(data))?;
        memory.write(data)?;
        Ok(memory)
    }
}

/// One way to launch a hand-written kernel.
pub struct Variant {
    entry: String,
    grid: [u32; 3],
    block: [u32; 3],
}

impl Variant {
    /// Enough blocks to cover `threads`, both given along x, y and z.
    pub fn new<const D: usize>(entry: impl Into<String>, threads: [usize; D], block: [usize; D]) -> Self {
        let axes =
            |size: &dyn Fn(usize) -> usize| std::array::from_fn(|axis| if axis < D { size(axis) as u32 } else { 1 });
        Self { entry: entry.into(), grid: axes(&|at| threads[at].div_ceil(block[at])), block: axes(&|at| block[at]) }
    }

    /// A kernel of one dimension, at each block size that is worth trying.
    pub fn linear(entry: &str, threads: usize) -> [Self; 5] {
        [64, 128, 256, 512, 1024].map(|block| Self::new(entry, [threads], [block]))
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.block;
        write!(f, "{} in blocks of {x}", self.entry)?;
        if y * z > 1 { write!(f, "x{y}x{z}") } else { Ok(()) }
    }
}

pub struct Kernel {
    function: sys::CUfunction,
    grid: [u32; 3],
    block: [u32; 3],
}

// SAFETY: a function's handle may be used on any thread.
unsafe impl Sync for Kernel {}

pub struct Stream(pub sys::CUstream);

// SAFETY: a stream's handle may be used on any thread.
unsafe impl Sync for Stream {}

impl Stream {
    pub fn new() -> Result<Self> {
        Ok(Self(result::stream::create(result::stream::StreamKind::NonBlocking)?))
    }

    /// `cuLaunchKernel`. An argument narrower than 64 bits is in the low bits of its word.
    ///
    /// # Safety
    ///
    /// The kernel takes these arguments, and stays within their memory, which outlives the launch.
    pub unsafe fn launch(&self, kernel: &Kernel, arguments: &[u64]) -> Result<()> {
        let mut pointers = [std::ptr::null_mut::<c_void>(); 8];
        for (at, argument) in arguments.iter().enumerate() {
            pointers[at] = std::ptr::from_ref(argument).cast_mut().cast();
        }
        let grid = kernel.grid.into();
        let block = kernel.block.into();
        // SAFETY: the caller's promise.
        Ok(unsafe { result::launch_kernel(kernel.function, grid, block, 0, self.0, &mut pointers) }?)
    }

    /// Downloads one value behind the stream's work, and waits for it.
    ///
    /// # Safety
    ///
    /// There is a `T` at `address`.
    pub unsafe fn read<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = [T::zeroed()];
        // SAFETY: the caller's promise; and a copy to pageable memory has ended when it returns.
        unsafe { result::memcpy_dtoh_async(&mut value, address, self.0)? };
        self.wait().map(|()| value[0])
    }

    /// `cuStreamSynchronize`.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { result::stream::synchronize(self.0) }?)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is alive, and this is its last use.
        _ = unsafe { result::stream::destroy(self.0) };
    }
}

/// From `cuMemAlloc`. Its methods return when their work has ended.
pub struct Memory {
    address: sys::CUdeviceptr,
    bytes: usize,
}

impl Memory {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn fill(&self, byte: u8) -> Result<()> {
        // SAFETY: that is the whole allocation.
        finish(unsafe { result::memset_d8_sync(self.address, byte, self.bytes) })
    }

    /// `cuMemcpyHtoD`.
    pub fn write<T: Pod>(&self, data: &[T]) -> Result<()> {
        assert_eq!(size_of_val(data), self.bytes);
        // SAFETY: the sizes are equal.
        finish(unsafe { result::memcpy_htod_sync(self.address, data) })
    }

    /// `cuMemcpyDtoH` into a new `Vec`.
    pub fn to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        // Zeroed by the system, which touches no page.
        self.read_into(bytemuck::zeroed_vec(self.bytes / size_of::<T>()))
    }

    /// The same, but sooner, since all cores touch the pages first. For checking results.
    pub fn download<T: Pod + Send>(&self) -> Result<Vec<T>> {
        self.read_into(generate(self.bytes / size_of::<T>(), |_| T::zeroed()))
    }

    fn read_into<T: Pod>(&self, mut data: Vec<T>) -> Result<Vec<T>> {
        // SAFETY: the `Vec` is no larger than the allocation.
        unsafe { result::memcpy_dtoh_sync(&mut data, self.address)? };
        Ok(data)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: this is its last use, and the driver waits for work in flight.
        _ = unsafe { result::free_sync(self.address) };
    }
}

/// Waits for a call on the default stream, with which the other streams are not ordered.
fn finish(call: Result<(), DriverError>) -> Result<()> {
    Ok(call.and_then(|()| result::ctx::synchronize())?)
}
