//! A `#[device]` function as CUDA code, for native kernels to call.

use falx_core::native::Parameter;

use crate::native::Signature;
use crate::{Error, ErrorKind, Kernel, Result, ir};

/// Makes an [`Exported`] of a `#[device]` function, given its signature. It needs no GPU.
///
/// The parameters are numbers, `bool`s and slices, and the result is a number or nothing. In C the function has the
/// same name, and each slice is a pointer and then a `size_t`. A panic in it is a trap, which loses the device.
///
/// ```
/// # use falx::prelude::*;
/// #[device]
/// fn weigh(values: &[f32], by: f32) -> f32 {
///     values[0] * by
/// }
///
/// // extern "C" __device__ float weigh(const float* values, size_t len, float by);
/// let weigh = falx::cuda::export!(fn weigh(values: &[f32], by: f32) -> f32)?;
/// assert!(weigh.source().contains("f32 weigh("));
/// # Ok::<(), falx::Error>(())
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __export_device_function {
    (fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> $result:ty) => {{
        #[$crate::kernel(type = __Exported)]
        #[allow(dead_code)]
        fn __exported(_item: $crate::Item<1>, $($parameter: $ty,)* result: &mut [$result]) {
            result[0] = $name($($parameter),*);
        }
        $crate::cuda::Exported::new::<__Exported, ($result,)>(::core::stringify!($name))
    }};
    (fn $name:ident($($parameter:ident: $ty:ty),* $(,)?)) => {{
        #[$crate::kernel(type = __Exported)]
        #[allow(dead_code)]
        fn __exported(_item: $crate::Item<1>, $($parameter: $ty),*) {
            let () = $name($($parameter),*);
        }
        $crate::cuda::Exported::new::<__Exported, ()>(::core::stringify!($name))
    }};
}

/// A `#[device]` function with CUDA's C ABI. [`export!`](super::export) makes one.
#[derive(Clone, Debug)]
pub struct Exported(falx_backend_cuda::DeviceFunction);

impl Exported {
    /// `K` takes the function's parameters, and then a slice for each result in the tuple `R`.
    #[doc(hidden)]
    pub fn new<K: Kernel<Params: Signature>, R: Signature>(name: &str) -> Result<Self> {
        let failed = |error| Error::new(ErrorKind::Compile, format!("`{name}` cannot be exported: {error}"));
        let kernel = K::lower(&[]).map_err(failed)?;
        let all = parameters_of::<K::Params>();
        let parameters = &all[..all.len() - R::PARAMETERS.len()];
        let result: Option<ir::Scalar> = match R::PARAMETERS {
            [] => None,
            [Parameter::Scalar(ty)] => Some(*ty),
            _ => return Err(Error::new(ErrorKind::Compile, format!("`{name}` must return a number, or nothing"))),
        };
        falx_backend_cuda::DeviceFunction::new(&kernel, name.trim_start_matches("r#"), parameters, result).map(Self)
    }

    /// Its CUDA C++, which includes no header.
    pub fn source(&self) -> &str {
        self.0.source()
    }

    /// Relocatable PTX, for an architecture such as `sm_90` and those after it.
    pub fn ptx(&self, architecture: &str) -> Result<String> {
        self.0.ptx(architecture)
    }

    /// LTO-IR, which a linker can inline into its callers.
    pub fn lto_ir(&self, architecture: &str) -> Result<Vec<u8>> {
        self.0.lto_ir(architecture)
    }
}

fn parameters_of<S: Signature>() -> &'static [Parameter] {
    S::PARAMETERS
}
