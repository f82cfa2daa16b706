//! Vulkan's result codes as falx's errors.

use ash::vk;
use falx_core::{Error, ErrorKind};

/// The error for a call that returned `code`.
#[cold]
pub(crate) fn failed(call: &str, code: vk::Result) -> Error {
    let (kind, what) = match code {
        vk::Result::ERROR_DEVICE_LOST => {
            (ErrorKind::DeviceLost, "the device was lost, as when a kernel outlasts the driver's time limit")
        }
        vk::Result::ERROR_OUT_OF_DEVICE_MEMORY | vk::Result::ERROR_TOO_MANY_OBJECTS => {
            (ErrorKind::OutOfMemory, "the device is out of memory")
        }
        vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_MEMORY_MAP_FAILED => {
            (ErrorKind::OutOfMemory, "the host is out of memory")
        }
        vk::Result::ERROR_INCOMPATIBLE_DRIVER | vk::Result::ERROR_INITIALIZATION_FAILED => {
            (ErrorKind::Unavailable, "no Vulkan driver could start; install the one for your GPU")
        }
        vk::Result::ERROR_LAYER_NOT_PRESENT => {
            (ErrorKind::Unavailable, "a Vulkan layer that the environment names is not installed")
        }
        _ => (ErrorKind::Driver, "the Vulkan driver refused a call"),
    };
    Error::new(kind, format!("{what} ({call} returned {code:?})"))
}
