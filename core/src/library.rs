//! Tells which file a library was loaded from, for a back end's findings.

use std::path::PathBuf;

/// The file of the loaded library that holds the address of a function, with links followed. Only Unix systems tell.
pub fn path_of(function: usize) -> Option<PathBuf> {
    #[cfg(unix)]
    {
        use std::ffi::{CStr, OsStr};
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: zeros are a valid `Dl_info`. `dladdr` only looks the address up, and gives a name that ends in a zero.
        let name = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let found =
                libc::dladdr(std::ptr::without_provenance(function), &raw mut info) != 0 && !info.dli_fname.is_null();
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
