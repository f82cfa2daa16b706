//! Owners of the driver's counted objects.

use std::ffi::c_void;

use crate::api::{Api, call};

macro_rules! handles {
    ($($name:ident => $release:ident,)*) => {$(
        /// One reference to an object of the driver's.
        pub struct $name {
            pub api: Api,
            raw: *mut c_void,
        }

        impl $name {
            /// # Safety
            /// `raw` is such an object, and the caller gives up a reference to it.
            pub unsafe fn own(api: Api, raw: *mut c_void) -> Self {
                Self { api, raw }
            }

            #[inline]
            pub fn raw(&self) -> *mut c_void {
                self.raw
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this owns the reference. A failure leaves nothing to do.
                let _ = unsafe { call!(self.api, $release(self.raw)) };
            }
        }

        // SAFETY: OpenCL is thread-safe but for setting a kernel's arguments, which is done through `&mut`.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    Context => clReleaseContext,
    Queue => clReleaseCommandQueue,
    Buffer => clReleaseMemObject,
    Program => clReleaseProgram,
    Kernel => clReleaseKernel,
    Event => clReleaseEvent,
}
