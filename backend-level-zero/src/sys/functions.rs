//! The loader's entry points. Each returns a `ze_result_t`.

use std::ffi::{c_char, c_void};

use libloading::Library;

use super::types::*;

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        /// The entry points of a loader, which stays loaded for the life of the process.
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter: $type),*) -> u32,)*
        }

        impl Api {
            /// Looks up every entry point, or gives the name of the first that is missing.
            ///
            /// # Safety
            /// `library` is a Level Zero loader.
            pub unsafe fn new(library: &'static Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the field has the header's signature for this symbol, and the library is never unloaded.
                    $name: *unsafe { library.get(stringify!($name)) }.map_err(|_| stringify!($name))?,
                )*})
            }
        }

        /// Each function's name and the types of its parameters.
        #[cfg(test)]
        pub(super) const SIGNATURES: &[(&str, &[&str])] = &[$((stringify!($name), &[$(stringify!($type)),*])),*];
    };
}

functions! {
    zeInit(flags: u32);
    zeDriverGet(count: *mut u32, drivers: *mut ze_driver_handle_t);
    zeDriverGetApiVersion(driver: ze_driver_handle_t, version: *mut u32);
    zeDriverGetProperties(driver: ze_driver_handle_t, driver_properties: *mut ze_driver_properties_t);
    zeDriverGetExtensionProperties(
        driver: ze_driver_handle_t,
        count: *mut u32,
        extension_properties: *mut ze_driver_extension_properties_t,
    );
    zeDeviceGet(driver: ze_driver_handle_t, count: *mut u32, devices: *mut ze_device_handle_t);
    zeDeviceGetProperties(device: ze_device_handle_t, device_properties: *mut ze_device_properties_t);
    zeDeviceGetComputeProperties(device: ze_device_handle_t, compute_properties: *mut ze_device_compute_properties_t);
    zeDeviceGetModuleProperties(device: ze_device_handle_t, module_properties: *mut ze_device_module_properties_t);
    zeDeviceGetCommandQueueGroupProperties(
        device: ze_device_handle_t,
        count: *mut u32,
        command_queue_group_properties: *mut ze_command_queue_group_properties_t,
    );
    zeDeviceGetMemoryProperties(
        device: ze_device_handle_t,
        count: *mut u32,
        mem_properties: *mut ze_device_memory_properties_t,
    );
    zeDeviceGetMemoryAccessProperties(device: ze_device_handle_t, access: *mut ze_device_memory_access_properties_t);
    zeContextCreate(driver: ze_driver_handle_t, desc: *const ze_context_desc_t, context: *mut ze_context_handle_t);
    zeContextDestroy(context: ze_context_handle_t);
    zeContextMakeMemoryResident(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        ptr: *mut c_void,
        size: usize,
    );
    zeCommandListCreateImmediate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: *const ze_command_queue_desc_t,
        command_list: *mut ze_command_list_handle_t,
    );
    zeCommandListDestroy(command_list: ze_command_list_handle_t);
    zeCommandListAppendWriteGlobalTimestamp(
        command_list: ze_command_list_handle_t,
        dstptr: *mut u64,
        signal_event: ze_event_handle_t,
        num_wait_events: u32,
        wait_events: *mut ze_event_handle_t,
    );
    zeCommandListAppendBarrier(
        command_list: ze_command_list_handle_t,
        signal_event: ze_event_handle_t,
        num_wait_events: u32,
        wait_events: *mut ze_event_handle_t,
    );
    zeCommandListAppendMemoryCopy(
        command_list: ze_command_list_handle_t,
        dstptr: *mut c_void,
        srcptr: *const c_void,
        size: usize,
        signal_event: ze_event_handle_t,
        num_wait_events: u32,
        wait_events: *mut ze_event_handle_t,
    );
    zeCommandListAppendMemoryFill(
        command_list: ze_command_list_handle_t,
        ptr: *mut c_void,
        pattern: *const c_void,
        pattern_size: usize,
        size: usize,
        signal_event: ze_event_handle_t,
        num_wait_events: u32,
        wait_events: *mut ze_event_handle_t,
    );
    zeCommandListAppendLaunchKernel(
        command_list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        launch_func_args: *const ze_group_count_t,
        signal_event: ze_event_handle_t,
        num_wait_events: u32,
        wait_events: *mut ze_event_handle_t,
    );
    zeEventPoolCreate(
        context: ze_context_handle_t,
        desc: *const ze_event_pool_desc_t,
        num_devices: u32,
        devices: *mut ze_device_handle_t,
        event_pool: *mut ze_event_pool_handle_t,
    );
    zeEventPoolDestroy(event_pool: ze_event_pool_handle_t);
    zeEventCreate(event_pool: ze_event_pool_handle_t, desc: *const ze_event_desc_t, event: *mut ze_event_handle_t);
    zeEventDestroy(event: ze_event_handle_t);
    zeEventHostSynchronize(event: ze_event_handle_t, timeout: u64);
    zeEventQueryStatus(event: ze_event_handle_t);
    zeEventHostReset(event: ze_event_handle_t);
    zeMemAllocShared(
        context: ze_context_handle_t,
        device_desc: *const ze_device_mem_alloc_desc_t,
        host_desc: *const ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        ptr: *mut *mut c_void,
    );
    zeMemAllocDevice(
        context: ze_context_handle_t,
        device_desc: *const ze_device_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        device: ze_device_handle_t,
        ptr: *mut *mut c_void,
    );
    zeMemAllocHost(
        context: ze_context_handle_t,
        host_desc: *const ze_host_mem_alloc_desc_t,
        size: usize,
        alignment: usize,
        ptr: *mut *mut c_void,
    );
    zeMemFree(context: ze_context_handle_t, ptr: *mut c_void);
    zeModuleCreate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: *const ze_module_desc_t,
        module: *mut ze_module_handle_t,
        build_log: *mut ze_module_build_log_handle_t,
    );
    zeModuleDestroy(module: ze_module_handle_t);
    zeModuleGetNativeBinary(module: ze_module_handle_t, size: *mut usize, module_native_binary: *mut u8);
    zeModuleBuildLogDestroy(module_build_log: ze_module_build_log_handle_t);
    zeModuleBuildLogGetString(module_build_log: ze_module_build_log_handle_t, size: *mut usize, build_log: *mut c_char);
    zeKernelCreate(module: ze_module_handle_t, desc: *const ze_kernel_desc_t, kernel: *mut ze_kernel_handle_t);
    zeKernelDestroy(kernel: ze_kernel_handle_t);
    zeKernelGetProperties(kernel: ze_kernel_handle_t, kernel_properties: *mut ze_kernel_properties_t);
    zeKernelSetGroupSize(kernel: ze_kernel_handle_t, group_size_x: u32, group_size_y: u32, group_size_z: u32);
    zeKernelSetArgumentValue(kernel: ze_kernel_handle_t, arg_index: u32, arg_size: usize, arg_value: *const c_void);
}
