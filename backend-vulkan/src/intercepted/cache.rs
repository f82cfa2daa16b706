//! A driver whose pipeline caches hold something, as a GPU's do. Lavapipe's own are always empty.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, Handle};
use falx_core::backend::ir::{Builder, Grid};
use falx_core::cache::DiskCache;

use crate::program::Pipeline;

/// Stands for a cache's header and for machine code.
const COMPILED: &[u8] = &[0xc0; 100];

#[derive(Default)]
struct Driver {
    real: Option<ash::Device>,
    /// The contents of each cache. Its handle is its position plus one.
    caches: Vec<Vec<u8>>,
    /// For each pipeline so far, whether it was found in its cache.
    hits: Vec<bool>,
}

thread_local! {
    static DRIVER: RefCell<Driver> = RefCell::default();
}

unsafe extern "system" fn create_cache(
    _: vk::Device,
    info: &vk::PipelineCacheCreateInfo<'_>,
    _: *const c_void,
    handle: *mut vk::PipelineCache,
) -> vk::Result {
    // SAFETY: the data is this long, and the handle has room.
    DRIVER.with_borrow_mut(|Driver { caches, .. }| unsafe {
        caches.push(std::slice::from_raw_parts(info.p_initial_data.cast(), info.initial_data_size).to_vec());
        handle.write(vk::PipelineCache::from_raw(caches.len() as u64));
    });
    vk::Result::SUCCESS
}

unsafe extern "system" fn read_cache(
    _: vk::Device,
    cache: vk::PipelineCache,
    size: *mut usize,
    data: *mut u8,
) -> vk::Result {
    let contents = DRIVER.with_borrow(|driver| driver.caches[cache.as_raw() as usize - 1].clone());
    // SAFETY: the caller asks for the size first, and then gives that much room.
    unsafe {
        size.write(contents.len());
        if !data.is_null() {
            data.copy_from(contents.as_ptr(), contents.len());
        }
    }
    vk::Result::SUCCESS
}

extern "system" fn destroy_cache(_: vk::Device, _: vk::PipelineCache, _: *const c_void) {}

unsafe extern "system" fn create_pipelines(
    device: vk::Device,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::ComputePipelineCreateInfo<'_>,
    allocator: *const vk::AllocationCallbacks<'_>,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    DRIVER.with_borrow_mut(|Driver { real, caches, hits }| {
        let contents = (cache.as_raw() as usize).checked_sub(1).map(|position| &mut caches[position]);
        hits.push(contents.is_some_and(|contents| std::mem::replace(contents, COMPILED.to_vec()) == COMPILED));
        let create = real.as_ref().unwrap().fp_v1_0().create_compute_pipelines;
        // SAFETY: these are the caller's arguments, less the cache.
        unsafe { create(device, vk::PipelineCache::null(), count, infos, allocator, pipelines) }
    })
}

/// Opens the device anew, compiles a kernel for groups of `items`, and says whether the driver had it in its cache.
fn hits(disk: &'static DiskCache, items: u32) -> bool {
    let replacements = [
        (c"vkCreatePipelineCache", create_cache as _),
        (c"vkGetPipelineCacheData", read_cache as _),
        (c"vkDestroyPipelineCache", destroy_cache as _),
        (c"vkCreateComputePipelines", create_pipelines as _),
    ];
    // SAFETY: each has the signature of the function that it replaces.
    let (mut device, real) = unsafe { super::open(&replacements) };
    device.disk_cache = disk;
    DRIVER.set(Driver { real: Some(real), ..Driver::default() });
    Pipeline::compile(&Arc::new(device), &Builder::new("empty", Grid::Groups([items, 1, 1])).finish()).unwrap();
    let [hit] = DRIVER.take().hits[..] else { panic!("one pipeline is made") };
    hit
}

#[test]
#[ignore = "needs a Vulkan driver"]
fn the_driver_gets_back_what_it_made_of_the_same_kernel_and_of_no_other() {
    let folder = std::env::temp_dir().join(format!("falx-vulkan-cache-{}", std::process::id()));
    let disk = &*Box::leak(Box::new(DiskCache::new(&folder, 1 << 20)));
    let outcomes = [1, 1, 2, 2, 1].map(|items| hits(disk, items));
    let entries = disk.usage().unwrap().entries;
    let _ = std::fs::remove_dir_all(folder);
    assert_eq!((outcomes, entries), ([false, true, false, true, true], 2));
}
