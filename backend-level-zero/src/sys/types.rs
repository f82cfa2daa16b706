//! Handles and structures.

use std::ffi::{c_char, c_void};

use super::constants::*;

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        // SAFETY: a handle is only a name. Each function says which calls on it may run at once.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    ze_driver_handle_t
    ze_device_handle_t
    ze_context_handle_t
    ze_command_list_handle_t
    ze_event_pool_handle_t
    ze_event_handle_t
    ze_module_handle_t
    ze_module_build_log_handle_t
    ze_kernel_handle_t
}

/// A structure's name and size, and each field's name, type and offset.
#[cfg(test)]
pub(super) type Layout = (&'static str, usize, &'static [(&'static str, &'static str, usize)]);

/// Declares structures whose default is all zeros but for the `stype`.
macro_rules! structures {
    ($($name:ident $(= $stype:ident)? { $($field:ident: $type:ty,)* })*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: every field is an integer, a raw pointer, or made of those.
                    Self { $(stype: $stype,)? ..unsafe { std::mem::zeroed() } }
                }
            }
        )*

        #[cfg(test)]
        pub(super) const LAYOUTS: &[Layout] = &[$((
            stringify!($name),
            size_of::<$name>(),
            &[$((stringify!($field), stringify!($type), std::mem::offset_of!($name, $field))),*],
        )),*];
    };
}

structures! {
    ze_driver_uuid_t {
        id: [u8; 16],
    }

    ze_device_uuid_t {
        id: [u8; 16],
    }

    ze_native_kernel_uuid_t {
        id: [u8; 16],
    }

    ze_kernel_uuid_t {
        kid: [u8; 16],
        mid: [u8; 16],
    }

    ze_group_count_t {
        groupCountX: u32,
        groupCountY: u32,
        groupCountZ: u32,
    }

    ze_module_constants_t {
        numConstants: u32,
        pConstantIds: *const u32,
        pConstantValues: *mut *const c_void,
    }

    ze_driver_extension_properties_t {
        name: [c_char; 256],
        version: u32,
    }

    ze_driver_properties_t = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        uuid: ze_driver_uuid_t,
        driverVersion: u32,
    }

    ze_device_properties_t = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        r#type: u32,
        vendorId: u32,
        deviceId: u32,
        flags: u32,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: ze_device_uuid_t,
        name: [c_char; 256],
    }

    ze_device_compute_properties_t = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; 8],
    }

    ze_device_module_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        spirvVersionSupported: u32,
        flags: u32,
        fp16flags: u32,
        fp32flags: u32,
        fp64flags: u32,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: ze_native_kernel_uuid_t,
    }

    ze_command_queue_group_properties_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }

    ze_device_memory_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [c_char; 256],
    }

    ze_device_memory_access_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        hostAllocCapabilities: u32,
        deviceAllocCapabilities: u32,
        sharedSingleDeviceAllocCapabilities: u32,
        sharedCrossDeviceAllocCapabilities: u32,
        sharedSystemAllocCapabilities: u32,
    }

    ze_context_desc_t = ZE_STRUCTURE_TYPE_CONTEXT_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }

    ze_command_queue_desc_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        stype: u32,
        pNext: *const c_void,
        ordinal: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }

    ze_event_pool_desc_t = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        count: u32,
    }

    ze_event_desc_t = ZE_STRUCTURE_TYPE_EVENT_DESC {
        stype: u32,
        pNext: *const c_void,
        index: u32,
        signal: u32,
        wait: u32,
    }

    ze_device_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        ordinal: u32,
    }

    ze_host_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }

    ze_module_desc_t = ZE_STRUCTURE_TYPE_MODULE_DESC {
        stype: u32,
        pNext: *const c_void,
        format: u32,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const ze_module_constants_t,
    }

    ze_kernel_desc_t = ZE_STRUCTURE_TYPE_KERNEL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        pKernelName: *const c_char,
    }

    ze_kernel_properties_t = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        numKernelArgs: u32,
        requiredGroupSizeX: u32,
        requiredGroupSizeY: u32,
        requiredGroupSizeZ: u32,
        requiredNumSubGroups: u32,
        requiredSubgroupSize: u32,
        maxSubgroupSize: u32,
        maxNumSubgroups: u32,
        localMemSize: u32,
        privateMemSize: u32,
        spillMemSize: u32,
        uuid: ze_kernel_uuid_t,
    }

    ze_relaxed_allocation_limits_exp_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
}
