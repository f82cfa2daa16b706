//! What the driver poses as, and the calls that tell of it.

use std::ffi::c_char;

use cudarc::driver::sys::CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
use cudarc::driver::sys::{CUdevice, CUdevice_P2PAttribute, CUdevice_attribute, CUuuid};

use crate::modules::RESIDENT_ITEMS;
use crate::order;
use crate::state::{Failure, Outcome, entry_points, give, require};

/// A driver and its GPUs.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The driver's version.
    pub release: Release,
    /// Each GPU's compute capability, such as 90 for Hopper.
    pub gpus: Vec<u32>,
    /// The bytes of memory on each.
    pub memory: usize,
    /// What joins them.
    pub link: Link,
    /// Whether it is Windows' or WSL's driver, at its worst: no work starts until some is queried.
    pub is_wddm: bool,
}

/// One Hopper GPU, on driver 580.
impl Default for Machine {
    fn default() -> Self {
        Self { release: Release::R580, gpus: vec![90], memory: 256 << 20, link: Link::NvLink, is_wddm: false }
    }
}

/// A version of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// For CUDA 12.0.
    R525,
    /// For CUDA 12.4.
    R550,
    /// For CUDA 13.0.
    R580,
}

/// What joins the GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// It has peer access and atomics.
    NvLink,
    /// PCIe behind an IOMMU. Peer access can be enabled, and copies then succeed and move nothing.
    Pcie,
}

impl Release {
    /// The newest CUDA that it supports, in tenths.
    pub(crate) fn cuda(self) -> u32 {
        match self {
            Self::R525 => 120,
            Self::R550 => 124,
            Self::R580 => 130,
        }
    }

    /// The newest PTX that it compiles, in tenths.
    pub(crate) fn ptx(self) -> u32 {
        match self {
            Self::R525 => 80,
            Self::R550 => 84,
            Self::R580 => 90,
        }
    }

    /// For a function that came with that CUDA, and that an older driver does not even export.
    pub(crate) fn require_cuda(self, tenths: u32) -> Outcome {
        require!(self.cuda() >= tenths, "driver {self:?} has no such function");
        Ok(())
    }
}

impl Machine {
    /// The place of a device among the GPUs.
    pub(crate) fn gpu(&self, device: CUdevice) -> Outcome<usize> {
        require!((0..self.gpus.len() as i32).contains(&device), "there is no device {device}");
        Ok(device as usize)
    }

    /// The most shared memory that a kernel can ask for.
    pub(crate) fn shared_bytes(&self, gpu: usize) -> i32 {
        let kibibytes = match self.gpus[gpu] {
            ..70 => 48,
            70 => 96,
            75 => 64,
            80 => 163,
            90 | 100 => 227,
            _ => 99,
        };
        kibibytes << 10
    }

    fn attribute(&self, gpu: usize, attribute: CUdevice_attribute) -> Outcome<i32> {
        use CUdevice_attribute::*;
        let capability = self.gpus[gpu] as i32;
        Ok(match attribute {
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => capability / 10,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => capability % 10,
            CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => 4,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => RESIDENT_ITEMS,
            CU_DEVICE_ATTRIBUTE_WARP_SIZE => 32,
            CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK
            | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X
            | CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => 1024,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => 64,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => i32::MAX,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y | CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => 65_535,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => 48 << 10,
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => self.shared_bytes(gpu),
            CU_DEVICE_ATTRIBUTE_INTEGRATED => 0,
            CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY => 1,
            CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => (capability >= 60).into(),
            CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => (capability >= 60 && !self.is_wddm).into(),
            other => return Err(Failure::Violation(format!("the test driver has yet to learn {other:?}"))),
        })
    }
}

entry_points! {
    fn cuDriverGetVersion(driver, version: *mut u32) {
        let tenths = driver.machine.release.cuda();
        give(version, tenths / 10 * 1000 + tenths % 10 * 10)
    }

    fn cuInit(_driver, flags: u32) {
        require!(flags == 0, "the flags are {flags}");
        order::start_running();
        Ok(())
    }

    fn cuDeviceGetCount(driver, count: *mut i32) {
        give(count, driver.machine.gpus.len() as i32)
    }

    fn cuDeviceGet(driver, device: *mut CUdevice, ordinal: i32) {
        give(device, driver.machine.gpu(ordinal)? as CUdevice)
    }

    fn cuDeviceGetName(driver, name: *mut c_char, room: i32, device: CUdevice) {
        let text = format!("Test GPU {}\0", driver.machine.gpu(device)?);
        name.copy_from_nonoverlapping(text.as_ptr().cast(), text.len().min(room as usize));
        Ok(())
    }

    fn cuDeviceGetUuid_v2(driver, uuid: *mut CUuuid, device: CUdevice) {
        give(uuid, CUuuid { bytes: [driver.machine.gpu(device)? as c_char + 1; 16] })
    }

    fn cuDeviceTotalMem_v2(driver, bytes: *mut usize, device: CUdevice) {
        driver.machine.gpu(device)?;
        give(bytes, driver.machine.memory)
    }

    fn cuDeviceGetAttribute(driver, value: *mut i32, attribute: CUdevice_attribute, device: CUdevice) {
        give(value, driver.machine.attribute(driver.machine.gpu(device)?, attribute)?)
    }

    fn cuDeviceGetP2PAttribute(driver, value: *mut i32, attribute: CUdevice_P2PAttribute, from: CUdevice, to: CUdevice) {
        require!(driver.machine.gpu(from)? != driver.machine.gpu(to)?, "a GPU has no link to itself");
        let is_atomics = attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED;
        give(value, (!is_atomics || driver.machine.link == Link::NvLink).into())
    }
}
