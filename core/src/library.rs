//! Tells which file a library was loaded from, for a back end's findings.

use std::ffi::c_void;
use std::path::PathBuf;

/// The file of the loaded library that holds a function, with links followed. Only Unix systems tell.
pub fn path_of(function: *const c_void) -> Option<PathBuf> {
    #[cfg(unix)]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: zeros are a valid `Dl_info`. `dladdr` only looks the address up, and gives a name that ends in a zero.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let found = libc::dladdr(function, &raw mut info) != 0 && !info.dli_fname.is_null();
            found.then(|| CStr::from_ptr(info.dli_fname))?
        };
        std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
    }
    #[cfg(not(unix))]
    {
        let _ = function;
        None
    }
}
