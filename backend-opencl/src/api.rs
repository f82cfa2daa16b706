//! Opens the ICD loader, and calls through it.

use std::ffi::c_void;
use std::sync::OnceLock;

use falx_core::library::{Loader, Search};
use falx_core::{Error, Result};
use libloading::Library;
use opencl_sys::cl_function_types::*;
use opencl_sys::{CL_SUCCESS, cl_int};
use parking_lot::{Mutex, MutexGuard};

use crate::environment;
use crate::status::Failure;

pub const SEARCH: Search = Search {
    interface: "OpenCL",
    file: cfg_select! {
        windows => "OpenCL.dll",
        target_os = "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
        _ => "libOpenCL.so.1",
    },
    variable: "FALX_OPENCL_LIBRARY",
    cure: "install your device's OpenCL driver and an ICD loader, such as ocl-icd-libopencl1",
};

macro_rules! functions {
    ($($name:ident: $type:ty,)*) => {
        /// The loader's entry points. One that it lacks is `None`, and calling that is an error.
        #[derive(Clone)]
        #[expect(non_snake_case)]
        pub struct Functions {
            $(pub $name: $type,)*
        }

        impl Functions {
            fn new(library: &'static Library) -> Self {
                // SAFETY: each type is the header's for its symbol, and the library is never unloaded.
                Self { $($name: unsafe { library.get::<$type>(stringify!($name)) }.ok().and_then(|symbol| *symbol),)* }
            }
        }
    };
}

functions! {
    clGetPlatformIDs: clGetPlatformIDs_t,
    clGetPlatformInfo: clGetPlatformInfo_t,
    clGetDeviceIDs: clGetDeviceIDs_t,
    clGetDeviceInfo: clGetDeviceInfo_t,
    clCreateContext: clCreateContext_t,
    clReleaseContext: clReleaseContext_t,
    clCreateCommandQueue: clCreateCommandQueue_t,
    clReleaseCommandQueue: clReleaseCommandQueue_t,
    clCreateBuffer: clCreateBuffer_t,
    clCreateSubBuffer: clCreateSubBuffer_t,
    clReleaseMemObject: clReleaseMemObject_t,
    clSVMAlloc: clSVMAlloc_t,
    clSVMFree: clSVMFree_t,
    clCreateProgramWithSource: clCreateProgramWithSource_t,
    clCreateProgramWithBinary: clCreateProgramWithBinary_t,
    clBuildProgram: clBuildProgram_t,
    clGetProgramInfo: clGetProgramInfo_t,
    clGetProgramBuildInfo: clGetProgramBuildInfo_t,
    clReleaseProgram: clReleaseProgram_t,
    clCreateKernel: clCreateKernel_t,
    clSetKernelArg: clSetKernelArg_t,
    clGetKernelInfo: clGetKernelInfo_t,
    clGetKernelArgInfo: clGetKernelArgInfo_t,
    clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
    clReleaseKernel: clReleaseKernel_t,
    clGetEventInfo: clGetEventInfo_t,
    clGetEventProfilingInfo: clGetEventProfilingInfo_t,
    clReleaseEvent: clReleaseEvent_t,
    clFlush: clFlush_t,
    clFinish: clFinish_t,
    clEnqueueReadBuffer: clEnqueueReadBuffer_t,
    clEnqueueWriteBuffer: clEnqueueWriteBuffer_t,
    clEnqueueCopyBuffer: clEnqueueCopyBuffer_t,
    clEnqueueFillBuffer: clEnqueueFillBuffer_t,
    clEnqueueMapBuffer: clEnqueueMapBuffer_t,
    clEnqueueUnmapMemObject: clEnqueueUnmapMemObject_t,
    clEnqueueMigrateMemObjects: clEnqueueMigrateMemObjects_t,
    clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
    clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
    clEnqueueBarrierWithWaitList: clEnqueueBarrierWithWaitList_t,
}

/// The ICD loader, which the first call opens.
pub fn loader() -> Result<&'static Loader<Functions>> {
    static LOADER: OnceLock<Result<Loader<Functions>>> = OnceLock::new();
    // SAFETY: an ICD loader's initialisers have no preconditions.
    let open = || SEARCH.open(|file| unsafe { Library::new(file) }, start);
    LOADER.get_or_init(|| environment::preserved(open)).as_ref().map_err(Error::clone)
}

fn start(library: &'static Library) -> Result<(Functions, usize), String> {
    let functions = Functions::new(library);
    let (Some(list), Some(_)) = (functions.clGetPlatformIDs, functions.clEnqueueMarkerWithWaitList) else {
        return Err("does not offer OpenCL 1.2".to_owned());
    };
    // SAFETY: this only counts the platforms. It is what makes the loader open its drivers.
    unsafe { list(0, std::ptr::null_mut(), &mut 0) };
    Ok((functions, list as usize))
}

/// The way to call one driver.
#[derive(Clone, Copy)]
pub struct Api {
    pub functions: &'static Functions,
    /// Whether only one thread at a time may enter it.
    pub serial: bool,
}

impl Api {
    /// Keeps other threads out of the driver, if it needs that.
    #[inline]
    pub fn enter(self) -> Option<MutexGuard<'static, ()>> {
        static TURN: Mutex<()> = Mutex::new(());
        self.serial.then(|| TURN.lock())
    }
}

/// Calls a function, and gives `Ok` of whatever it returns. Unsafe.
macro_rules! invoke {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match ($api.functions.$function, $api.enter()) {
            (Some(function), _turn) => Ok(function($($argument),*)),
            (None, _) => Err($crate::status::Failure::missing(stringify!($function))),
        }
    };
}

/// Calls a function that returns a status. Unsafe.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::invoke!($api, $function($($argument),*))
            .and_then(|code| $crate::api::check(stringify!($function), code))
    };
}

/// Calls a function that returns an object, and supplies its last argument, which takes the status. Unsafe.
macro_rules! create {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut code = 0;
        $crate::api::invoke!($api, $function($($argument,)* &raw mut code))
            .and_then(|object| $crate::api::check(stringify!($function), code).map(|()| object))
    }};
}

/// Calls a `clGet…Info` function for a value of any [`Info`] type, and supplies its last three arguments. Unsafe.
macro_rules! query {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::Info::read(|size, value, actual| {
            $crate::api::call!($api, $function($($argument,)* size, value, actual))
        })
    };
}

pub(crate) use {call, create, invoke, query};

#[inline]
pub fn check(function: &'static str, code: cl_int) -> Result<(), Failure> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Failure { function, code }) }
}

/// A `clGet…Info` call, given the room for the value, the value's address, and the address for its size.
pub trait Getter: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure> {}
impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<(), Failure>> Getter for F {}

/// What a `clGet…Info` function can give.
pub trait Info: Sized {
    fn read(get: impl Getter) -> Result<Self, Failure>;
}

macro_rules! plain_info {
    ($($type:ty),*) => {$(
        impl Info for $type {
            #[inline]
            fn read(get: impl Getter) -> Result<Self, Failure> {
                let mut value = Self::default();
                get(size_of::<Self>(), (&raw mut value).cast(), std::ptr::null_mut()).map(|()| value)
            }
        }
    )*};
}
plain_info!(i32, u32, u64, usize, u8, [u8; 16]);

impl<T: Info + Copy + Default> Info for Vec<T> {
    fn read(get: impl Getter) -> Result<Self, Failure> {
        let mut size = 0;
        get(0, std::ptr::null_mut(), &raw mut size)?;
        let mut values = vec![T::default(); size.div_ceil(size_of::<T>())];
        if size > 0 {
            get(size, values.as_mut_ptr().cast(), std::ptr::null_mut())?;
        }
        Ok(values)
    }
}

impl Info for String {
    fn read(get: impl Getter) -> Result<Self, Failure> {
        let bytes = Vec::<u8>::read(get)?;
        Ok(String::from_utf8_lossy(&bytes).trim_matches(|c: char| c == '\0' || c.is_whitespace()).to_owned())
    }
}
