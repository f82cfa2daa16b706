//! The part of CUDA 12's driver API that the back end calls, under the header's names.
//!
//! Bindings of the whole API take twice as long to compile as this crate. Building the tests checks each declaration
//! here against cudarc's, which are generated from the header.

#![allow(non_camel_case_types, non_snake_case)]

use std::ffi::{c_char, c_void};
use std::sync::OnceLock;

#[cfg(test)]
use cudarc::driver::sys as generated;
use libloading::Library;

macro_rules! handles {
    ($($name:ident => $object:ident,)*) => {$(
        pub enum $object {}
        pub type $name = *mut $object;
    )*};
}

/// Enums are integers, since a newer driver may return a value that is not listed.
macro_rules! constants {
    ($($($group:ident)? { $($name:ident = $value:literal,)* })*) => {$(
        $(pub const $name: u32 = $value;)*

        #[cfg(test)]
        const _: () = {
            use generated $(::$group)? as declared;
            $(assert!($name == declared::$name as u32);)*
        };
    )*};
}

macro_rules! structs {
    ($($name:ident { $($field:ident: $ty:ty,)* })*) => {$(
        #[repr(C)]
        pub struct $name {
            $(pub $field: $ty,)*
        }

        #[cfg(test)]
        const _: () = {
            assert!(size_of::<$name>() == size_of::<generated::$name>());
            assert!(align_of::<$name>() == align_of::<generated::$name>());
            $(assert!(std::mem::offset_of!($name, $field) == std::mem::offset_of!(generated::$name, $field));)*
        };
    )*};
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),* $(,)?);)*) => {
        struct Functions {
            $($name: Option<unsafe extern "system" fn($($ty),*) -> CUresult>,)*
        }

        static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

        /// Looks the functions up. One that the driver lacks gives `CUDA_ERROR_NOT_SUPPORTED` when it is called.
        ///
        /// # Safety
        ///
        /// `driver` is NVIDIA's.
        #[allow(clippy::missing_transmute_annotations)]
        pub unsafe fn bind(driver: &'static Library) {
            // SAFETY: each type is the header's, and the library is never closed.
            FUNCTIONS.get_or_init(|| unsafe {
                Functions { $($name: std::mem::transmute(address(driver, stringify!($name))),)* }
            });
        }

        $(
            #[inline]
            #[allow(clippy::too_many_arguments)]
            pub unsafe fn $name($($argument: $ty),*) -> CUresult {
                let Some(Functions { $name: Some(function), .. }) = FUNCTIONS.get() else {
                    return CUDA_ERROR_NOT_SUPPORTED;
                };
                // SAFETY: the caller keeps the function's rules.
                unsafe { function($($argument),*) }
            }

            // This compiles only if the arguments agree in number and size.
            #[cfg(test)]
            #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute, unnecessary_transmutes)]
            // SAFETY: it is never called.
            const _: fn($($ty),*) = |$($argument),*| _ = unsafe { generated::$name($(std::mem::transmute($argument)),*) };
        )*
    };
}

/// Null if the library has no such function.
fn address(library: &Library, name: &str) -> *const c_void {
    // SAFETY: any symbol can be read as its address.
    unsafe { library.get(name) }.map_or(std::ptr::null(), |symbol| *symbol)
}

pub type CUresult = u32;
pub type CUdevice = i32;
pub type CUdeviceptr = u64;

handles! {
    CUcontext => CUctx_st,
    CUevent => CUevent_st,
    CUfunction => CUfunc_st,
    CUgraph => CUgraph_st,
    CUgraphExec => CUgraphExec_st,
    CUgraphNode => CUgraphNode_st,
    CUlinkState => CUlinkState_st,
    CUmodule => CUmod_st,
    CUstream => CUstream_st,
}

constants! {
    CUresult {
        CUDA_SUCCESS = 0,
        CUDA_ERROR_INVALID_VALUE = 1,
        CUDA_ERROR_OUT_OF_MEMORY = 2,
        CUDA_ERROR_DEINITIALIZED = 4,
        CUDA_ERROR_ECC_UNCORRECTABLE = 214,
        CUDA_ERROR_NVLINK_UNCORRECTABLE = 220,
        CUDA_ERROR_CONTAINED = 226,
        CUDA_ERROR_NOT_FOUND = 500,
        CUDA_ERROR_NOT_READY = 600,
        CUDA_ERROR_ILLEGAL_ADDRESS = 700,
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES = 701,
        CUDA_ERROR_LAUNCH_TIMEOUT = 702,
        CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
        CUDA_ERROR_ASSERT = 710,
        CUDA_ERROR_HARDWARE_STACK_ERROR = 714,
        CUDA_ERROR_ILLEGAL_INSTRUCTION = 715,
        CUDA_ERROR_MISALIGNED_ADDRESS = 716,
        CUDA_ERROR_INVALID_ADDRESS_SPACE = 717,
        CUDA_ERROR_INVALID_PC = 718,
        CUDA_ERROR_LAUNCH_FAILED = 719,
        CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
        CUDA_ERROR_NOT_SUPPORTED = 801,
    }
    CUdevice_attribute {
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 1,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = 8,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE = 10,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_INTEGRATED = 18,
        CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY = 19,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH = 95,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    }
    CUevent_flags {
        CU_EVENT_DEFAULT = 0,
        CU_EVENT_DISABLE_TIMING = 2,
    }
    CUfunction_attribute {
        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
        CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES = 2,
        CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
        CU_FUNC_ATTRIBUTE_NUM_REGS = 4,
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
        CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,
    }
    CUfunc_cache {
        CU_FUNC_CACHE_PREFER_NONE = 0,
        CU_FUNC_CACHE_PREFER_SHARED = 1,
        CU_FUNC_CACHE_PREFER_L1 = 2,
        CU_FUNC_CACHE_PREFER_EQUAL = 3,
    }
    CUgraphDependencyType {
        CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC = 1,
    }
    CUjitInputType {
        CU_JIT_INPUT_CUBIN = 0,
        CU_JIT_INPUT_PTX = 1,
        CU_JIT_INPUT_FATBINARY = 2,
        CU_JIT_INPUT_OBJECT = 3,
        CU_JIT_INPUT_LIBRARY = 4,
    }
    CUjit_option {
        CU_JIT_MAX_REGISTERS = 0,
        CU_JIT_ERROR_LOG_BUFFER = 5,
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
        CU_JIT_GENERATE_DEBUG_INFO = 11,
        CU_JIT_GENERATE_LINE_INFO = 13,
    }
    CUlaunchAttributeID {
        CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
        CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
    }
    CUmemorytype {
        CU_MEMORYTYPE_UNIFIED = 4,
    }
    CUstream_flags {
        CU_STREAM_NON_BLOCKING = 1,
    }
    {
        CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC = 1,
        CU_MEMHOSTALLOC_PORTABLE = 1,
        CU_MEMHOSTALLOC_DEVICEMAP = 2,
    }
}

/// A union of 64 bytes, of which the back end uses only the members that are one `int`.
#[repr(C, align(8))]
pub struct CUlaunchAttributeValue([i32; 16]);

impl CUlaunchAttributeValue {
    pub const ON: Self = Self([1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}

structs! {
    CUlaunchAttribute {
        id: u32,
        value: CUlaunchAttributeValue,
    }
    CUlaunchConfig {
        gridDimX: u32, gridDimY: u32, gridDimZ: u32,
        blockDimX: u32, blockDimY: u32, blockDimZ: u32,
        sharedMemBytes: u32,
        hStream: CUstream,
        attrs: *mut CUlaunchAttribute,
        numAttrs: u32,
    }
    CUDA_KERNEL_NODE_PARAMS {
        func: CUfunction,
        gridDimX: u32, gridDimY: u32, gridDimZ: u32,
        blockDimX: u32, blockDimY: u32, blockDimZ: u32,
        sharedMemBytes: u32,
        kernelParams: *mut *mut c_void,
        extra: *mut *mut c_void,
        kern: *mut c_void,
        ctx: CUcontext,
    }
    CUDA_MEMCPY3D {
        srcXInBytes: usize, srcY: usize, srcZ: usize, srcLOD: usize,
        srcMemoryType: u32, srcHost: *const c_void, srcDevice: CUdeviceptr, srcArray: *mut c_void,
        reserved0: *mut c_void, srcPitch: usize, srcHeight: usize,
        dstXInBytes: usize, dstY: usize, dstZ: usize, dstLOD: usize,
        dstMemoryType: u32, dstHost: *mut c_void, dstDevice: CUdeviceptr, dstArray: *mut c_void,
        reserved1: *mut c_void, dstPitch: usize, dstHeight: usize,
        WidthInBytes: usize, Height: usize, Depth: usize,
    }
    CUDA_MEMSET_NODE_PARAMS {
        dst: CUdeviceptr,
        pitch: usize,
        value: u32,
        elementSize: u32,
        width: usize,
        height: usize,
    }
    CUgraphEdgeData {
        from_port: u8,
        to_port: u8,
        type_: u8,
        reserved: [u8; 5],
    }
}

functions! {
    cuInit(flags: u32);
    cuDriverGetVersion(version: *mut i32);
    cuGetErrorString(status: CUresult, text: *mut *const c_char);

    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut CUdevice, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: CUdevice);
    cuDeviceGetName(name: *mut c_char, len: i32, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);

    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);

    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32);
    cuMemFreeHost(address: *mut c_void);
    cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemsetD32Async(to: CUdeviceptr, word: u32, words: usize, stream: CUstream);

    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuStreamWriteValue32_v2(stream: CUstream, address: CUdeviceptr, value: u32, flags: u32);

    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);

    cuLinkCreate_v2(options: u32, names: *mut u32, values: *mut *mut c_void, link: *mut CUlinkState);
    cuLinkAddData_v2(
        link: CUlinkState, kind: u32, data: *mut c_void, bytes: usize, name: *const c_char,
        options: u32, names: *mut u32, values: *mut *mut c_void,
    );
    cuLinkComplete(link: CUlinkState, cubin: *mut *mut c_void, bytes: *mut usize);
    cuLinkDestroy(link: CUlinkState);

    cuModuleLoadDataEx(
        module: *mut CUmodule, image: *const c_void, options: u32, names: *mut u32, values: *mut *mut c_void,
    );
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleGetFunctionCount(count: *mut u32, module: CUmodule);
    cuModuleEnumerateFunctions(functions: *mut CUfunction, count: u32, module: CUmodule);
    cuModuleGetGlobal_v2(address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char);

    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: CUfunction);
    cuFuncSetAttribute(function: CUfunction, attribute: u32, value: i32);
    cuFuncSetCacheConfig(function: CUfunction, config: u32);
    cuFuncGetName(name: *mut *const c_char, function: CUfunction);
    cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, bytes: *mut usize);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(groups: *mut i32, function: CUfunction, items: i32, shared: usize);
    cuOccupancyMaxPotentialBlockSize(
        groups: *mut i32, items: *mut i32, function: CUfunction,
        shared_for_items: Option<unsafe extern "system" fn(i32) -> usize>, shared: usize, most_items: i32,
    );
    cuLaunchKernelEx(
        config: *const CUlaunchConfig, function: CUfunction, arguments: *mut *mut c_void, extra: *mut *mut c_void,
    );

    cuGraphCreate(graph: *mut CUgraph, flags: u32);
    cuGraphDestroy(graph: CUgraph);
    cuGraphAddKernelNode_v2(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        launch: *const CUDA_KERNEL_NODE_PARAMS,
    );
    cuGraphAddMemcpyNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        copy: *const CUDA_MEMCPY3D, context: CUcontext,
    );
    cuGraphAddMemsetNode(
        node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize,
        fill: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext,
    );
    cuGraphKernelNodeSetAttribute(node: CUgraphNode, attribute: u32, value: *const CUlaunchAttributeValue);
    cuGraphAddDependencies(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, count: usize);
    cuGraphAddDependencies_v2(
        graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edges: *const CUgraphEdgeData, count: usize,
    );
    cuGraphInstantiateWithFlags(executable: *mut CUgraphExec, graph: CUgraph, flags: u64);
    cuGraphExecKernelNodeSetParams_v2(executable: CUgraphExec, node: CUgraphNode, launch: *const CUDA_KERNEL_NODE_PARAMS);
    cuGraphLaunch(executable: CUgraphExec, stream: CUstream);
    cuGraphExecDestroy(executable: CUgraphExec);
}
