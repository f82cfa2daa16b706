//! `VK_KHR_shader_bfloat16`, which is newer than ash.

use std::ffi::{CStr, c_void};

use ash::vk;

pub(crate) const NAME: &CStr = c"VK_KHR_shader_bfloat16";

/// `VK_COMPONENT_TYPE_BFLOAT16_KHR`.
pub(crate) const COMPONENT_TYPE: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);

/// `VkPhysicalDeviceShaderBfloat16FeaturesKHR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Features {
    s_type: vk::StructureType,
    pub(crate) p_next: *mut c_void,
    has_type: vk::Bool32,
    dot_product: vk::Bool32,
    cooperative_matrix: vk::Bool32,
}

impl Features {
    pub(crate) fn new(cooperative_matrix: bool) -> Self {
        Self {
            s_type: vk::StructureType::from_raw(1_000_141_000),
            p_next: std::ptr::null_mut(),
            has_type: cooperative_matrix.into(),
            dot_product: vk::FALSE,
            cooperative_matrix: cooperative_matrix.into(),
        }
    }

    pub(crate) fn has_matrices(&self) -> bool {
        self.has_type != vk::FALSE && self.cooperative_matrix != vk::FALSE
    }
}

impl Default for Features {
    fn default() -> Self {
        Self::new(false)
    }
}

// SAFETY: the pointer is null except during a call that has the structure to itself, as with ash's own.
unsafe impl Send for Features {}
// SAFETY: as above.
unsafe impl Sync for Features {}
// SAFETY: it starts with its type and a pointer to the next, and the extension lets it be in both chains.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Features {}
// SAFETY: as above.
unsafe impl vk::ExtendsDeviceCreateInfo for Features {}
