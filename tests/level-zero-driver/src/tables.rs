//! The tables through which the loader finds the entry points.

use falx_backend_level_zero::sys::{Api, ZE_RESULT_SUCCESS};

use crate::commands::*;
use crate::device::*;
use crate::events::*;
use crate::memory::*;
use crate::modules::*;

/// Exports a function for each table of `ze_ddi.h`, which puts entry points in their slots.
macro_rules! tables {
    ($($getter:ident { $($slot:literal => $function:ident,)* })*) => {
        /// The entry points with no loader in between. Building this also checks their signatures.
        pub const API: Api = Api { $($($function,)*)* };

        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $getter(_version: u32, table: *mut *const ()) -> u32 {
                // SAFETY: the loader passes its table, which has at least the slots of API 1.4.
                unsafe { $(table.add($slot).write($function as *const ());)* }
                ZE_RESULT_SUCCESS
            }
        )*
    };
}

tables! {
    zeGetGlobalProcAddrTable {
        0 => zeInit,
    }
    zeGetDriverProcAddrTable {
        0 => zeDriverGet,
        1 => zeDriverGetApiVersion,
        2 => zeDriverGetProperties,
        4 => zeDriverGetExtensionProperties,
    }
    zeGetDeviceProcAddrTable {
        0 => zeDeviceGet,
        2 => zeDeviceGetProperties,
        3 => zeDeviceGetComputeProperties,
        4 => zeDeviceGetModuleProperties,
        5 => zeDeviceGetCommandQueueGroupProperties,
        6 => zeDeviceGetMemoryProperties,
        7 => zeDeviceGetMemoryAccessProperties,
    }
    zeGetContextProcAddrTable {
        0 => zeContextCreate,
        1 => zeContextDestroy,
        4 => zeContextMakeMemoryResident,
    }
    zeGetCommandListProcAddrTable {
        1 => zeCommandListCreateImmediate,
        2 => zeCommandListDestroy,
        5 => zeCommandListAppendWriteGlobalTimestamp,
        6 => zeCommandListAppendBarrier,
        8 => zeCommandListAppendMemoryCopy,
        9 => zeCommandListAppendMemoryFill,
        22 => zeCommandListAppendLaunchKernel,
    }
    zeGetEventPoolProcAddrTable {
        0 => zeEventPoolCreate,
        1 => zeEventPoolDestroy,
    }
    zeGetEventProcAddrTable {
        0 => zeEventCreate,
        1 => zeEventDestroy,
        3 => zeEventHostSynchronize,
        4 => zeEventQueryStatus,
        5 => zeEventHostReset,
    }
    zeGetModuleProcAddrTable {
        0 => zeModuleCreate,
        1 => zeModuleDestroy,
        3 => zeModuleGetNativeBinary,
    }
    zeGetModuleBuildLogProcAddrTable {
        0 => zeModuleBuildLogDestroy,
        1 => zeModuleBuildLogGetString,
    }
    zeGetKernelProcAddrTable {
        0 => zeKernelCreate,
        1 => zeKernelDestroy,
        3 => zeKernelSetGroupSize,
        6 => zeKernelSetArgumentValue,
        10 => zeKernelGetProperties,
    }
    zeGetMemProcAddrTable {
        0 => zeMemAllocShared,
        1 => zeMemAllocDevice,
        2 => zeMemAllocHost,
        3 => zeMemFree,
    }
}
