//! The part of cudarc's bindings that the back end uses.
//!
//! A program may choose the bindings of any CUDA from 12.0, whatever driver it meets when it runs. So this file takes
//! from cudarc only what all of them have, and declares the little else itself.

#![allow(non_snake_case)]

use cudarc::driver::sys::CUresult;
pub use cudarc::driver::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D,
    CUDA_MEMSET_NODE_PARAMS, CUcontext, CUdevice, CUdevice_P2PAttribute, CUdevice_attribute, CUdeviceptr, CUevent,
    CUevent_flags, CUfunc_cache, CUfunction, CUfunction_attribute, CUgraph, CUgraphExec, CUgraphNode, CUjit_option,
    CUjitInputType, CUlaunchAttribute, CUlaunchAttributeID, CUlaunchAttributeValue, CUlaunchConfig, CUmemorytype,
    CUmodule, CUstream, CUstream_flags, CUstreamCaptureMode, CUtensorMap, CUtensorMapDataType, CUtensorMapFloatOOBfill,
    CUtensorMapInterleave, CUtensorMapL2promotion, CUtensorMapSwizzle,
};

/// How a call ended. It is not cudarc's enum, since a newer driver may return a value that the enum lacks.
pub type Status = u32;

macro_rules! statuses {
    ($($name:ident)*) => {$(
        pub const $name: Status = CUresult::$name as Status;
    )*};
}

statuses! {
    CUDA_SUCCESS CUDA_ERROR_ASSERT CUDA_ERROR_CONTEXT_IS_DESTROYED CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE
    CUDA_ERROR_DEINITIALIZED CUDA_ERROR_ECC_UNCORRECTABLE CUDA_ERROR_EXTERNAL_DEVICE CUDA_ERROR_HARDWARE_STACK_ERROR
    CUDA_ERROR_ILLEGAL_ADDRESS CUDA_ERROR_ILLEGAL_INSTRUCTION CUDA_ERROR_INVALID_ADDRESS_SPACE CUDA_ERROR_INVALID_PC
    CUDA_ERROR_INVALID_VALUE CUDA_ERROR_JIT_COMPILATION_DISABLED CUDA_ERROR_JIT_COMPILER_NOT_FOUND
    CUDA_ERROR_LAUNCH_FAILED CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES CUDA_ERROR_LAUNCH_TIMEOUT
    CUDA_ERROR_MISALIGNED_ADDRESS CUDA_ERROR_MPS_CLIENT_TERMINATED
    CUDA_ERROR_NOT_FOUND CUDA_ERROR_NOT_READY CUDA_ERROR_NOT_SUPPORTED CUDA_ERROR_NVLINK_UNCORRECTABLE
    CUDA_ERROR_NO_DEVICE CUDA_ERROR_OUT_OF_MEMORY CUDA_ERROR_STUB_LIBRARY
}

/// From CUDA 12.8.
pub const CUDA_ERROR_CONTAINED: Status = 226;
/// From CUDA 12.8.
pub const CUDA_ERROR_TENSOR_MEMORY_LEAK: Status = 721;

/// The value that turns on any launch attribute that is a flag: each is an `int` at the start of the union.
pub const ATTRIBUTE_ON: CUlaunchAttributeValue = {
    let mut value = CUlaunchAttributeValue { pad: [0; 64] };
    value.cooperative = 1;
    value
};

/// From CUDA 12.3.
#[repr(C)]
pub struct CUgraphEdgeData {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

impl CUgraphEdgeData {
    /// An edge that lets the second kernel start when the first says so, rather than when it ends.
    pub const PROGRAMMATIC: Self = Self { from_port: 1, to_port: 0, kind: 1, reserved: [0; 5] };
}

/// The driver's functions, to be called through the macros of [`crate::driver`].
pub mod functions {
    use std::ffi::c_char;
    use std::sync::OnceLock;

    use libloading::Library;

    use super::*;

    /// cudarc panics on a function that the driver lacks, so none is imported without joining the list to look for.
    macro_rules! from_cudarc {
        ($($name:ident)*) => {
            pub use cudarc::driver::sys::{$($name),*};

            /// The functions that are called through cudarc. Every driver for CUDA 12 has them.
            pub const REQUIRED: &[&str] = &[$(stringify!($name)),*];
        };
    }

    from_cudarc! {
        cuDriverGetVersion cuInit

        cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount cuDeviceGetName cuDeviceGetUuid_v2 cuDeviceTotalMem_v2
        cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxRetain cuCtxGetCurrent cuCtxPopCurrent_v2 cuCtxPushCurrent_v2
        cuThreadExchangeStreamCaptureMode

        cuCtxEnablePeerAccess cuDeviceGetP2PAttribute cuMemcpyPeerAsync

        cuMemAlloc_v2 cuMemFree_v2 cuMemFreeHost cuMemGetInfo_v2 cuMemHostAlloc cuMemcpyAsync cuMemsetD32Async

        cuStreamCreate cuStreamDestroy_v2 cuStreamGetCtx cuStreamQuery cuStreamWaitEvent cuStreamWriteValue32_v2
        cuEventCreate cuEventDestroy_v2 cuEventQuery cuEventRecord

        cuLinkAddData_v2 cuLinkComplete cuLinkCreate_v2 cuLinkDestroy
        cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleLoadDataEx cuModuleUnload

        cuFuncGetAttribute cuFuncSetAttribute cuFuncSetCacheConfig cuLaunchKernelEx
        cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialBlockSize

        cuGraphAddKernelNode_v2 cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphCreate cuGraphDestroy
        cuGraphExecDestroy cuGraphExecKernelNodeSetParams_v2 cuGraphInstantiateWithFlags cuGraphKernelNodeSetAttribute
        cuGraphLaunch
    }

    /// The library that cudarc calls.
    pub static DRIVER: OnceLock<Library> = OnceLock::new();

    /// Declares functions that are looked up in [`DRIVER`]. One that it lacks gives `CUDA_ERROR_NOT_SUPPORTED`.
    macro_rules! by_name {
        ($($name:ident($($argument:ident: $ty:ty),* $(,)?);)*) => {$(
            #[allow(clippy::too_many_arguments, reason = "they are the header's")]
            pub unsafe fn $name($($argument: $ty),*) -> Status {
                static FUNCTION: OnceLock<Option<unsafe extern "system" fn($($ty),*) -> Status>> = OnceLock::new();
                // SAFETY: the type is the header's, and the library is never closed.
                let function = FUNCTION.get_or_init(|| Some(*unsafe { DRIVER.get()?.get(stringify!($name)) }.ok()?));
                // SAFETY: the caller keeps the function's rules.
                function.map_or(CUDA_ERROR_NOT_SUPPORTED, |function| unsafe { function($($argument),*) })
            }
        )*};
    }

    by_name! {
        // cudarc's takes its enum.
        cuGetErrorString(status: Status, text: *mut *const c_char);

        // The bindings of CUDA 13 lack these, and their successors are too new for the oldest drivers.
        cuEventElapsedTime(milliseconds: *mut f32, start: CUevent, end: CUevent);
        cuGraphAddDependencies(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, count: usize);

        // Only the tensors that Python lets go of need this.
        cuCtxSynchronize();

        // Only Hopper needs this.
        cuTensorMapEncodeTiled(
            map: *mut CUtensorMap,
            ty: CUtensorMapDataType,
            axes: u32,
            address: CUdeviceptr,
            lens: *const u64,
            strides: *const u64,
            box_lens: *const u32,
            steps: *const u32,
            interleave: CUtensorMapInterleave,
            swizzle: CUtensorMapSwizzle,
            promotion: CUtensorMapL2promotion,
            padding: CUtensorMapFloatOOBfill,
        );

        // These came with CUDA 12.3 and 12.4.
        cuGraphAddDependencies_v2(
            graph: CUgraph,
            from: *const CUgraphNode,
            to: *const CUgraphNode,
            edges: *const CUgraphEdgeData,
            count: usize,
        );
        cuFuncGetName(name: *mut *const c_char, function: CUfunction);
        cuFuncGetParamInfo(function: CUfunction, index: usize, offset: *mut usize, bytes: *mut usize);
        cuModuleGetFunctionCount(count: *mut u32, module: CUmodule);
        cuModuleEnumerateFunctions(functions: *mut CUfunction, count: u32, module: CUmodule);
    }
}

#[cfg(test)]
mod tests {
    use cudarc::driver::sys as bindings;

    use super::*;

    #[test]
    fn what_is_declared_here_is_as_in_bindings_that_have_it() {
        assert_eq!(CUDA_ERROR_CONTAINED, CUresult::CUDA_ERROR_CONTAINED as Status);
        assert_eq!(CUDA_ERROR_TENSOR_MEMORY_LEAK, CUresult::CUDA_ERROR_TENSOR_MEMORY_LEAK as Status);
        // SAFETY: both are eight plain bytes.
        let edge: bindings::CUgraphEdgeData = unsafe { std::mem::transmute(CUgraphEdgeData::PROGRAMMATIC) };
        let expected = bindings::CUgraphEdgeData {
            from_port: bindings::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
            to_port: bindings::CU_GRAPH_KERNEL_NODE_PORT_DEFAULT as u8,
            type_: bindings::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            reserved: [0; 5],
        };
        assert_eq!(edge, expected);
    }
}
