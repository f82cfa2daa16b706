//! Undoes the damage that the Khronos loader does to the process's environment.
//!
//! It splits its lists of paths where they lie, so a child process would inherit only the first driver.

use std::ffi::{CStr, c_char};

const LISTS: [&CStr; 2] = [c"OCL_ICD_FILENAMES", c"OPENCL_LAYERS"];

unsafe extern "C" {
    fn getenv(name: *const c_char) -> *mut c_char;
}

/// Runs the loader's first call, and then puts back each separator that it overwrote.
pub fn preserved<T>(start_loader: impl FnOnce() -> T) -> T {
    // SAFETY: as for any C code that reads the environment: `set_var` is unsafe so that none runs meanwhile.
    let read = |name: &CStr| unsafe { Some(getenv(name.as_ptr())).filter(|value| !value.is_null()) };
    // SAFETY: a value ends in a zero.
    let before = LISTS.map(|name| read(name).map(|value| (value, unsafe { CStr::from_ptr(value) }.to_owned())));
    let outcome = start_loader();
    for (name, before) in LISTS.into_iter().zip(before) {
        let Some((value, text)) = before.filter(|&(value, _)| read(name) == Some(value)) else { continue };
        for (at, _) in text.as_bytes().iter().enumerate().filter(|&(_, &byte)| byte == b':') {
            // SAFETY: the value is still in its place, and a byte is written only where the loader has just written.
            unsafe {
                if value.add(at).read() == 0 {
                    value.add(at).write(b':' as c_char);
                }
            }
        }
    }
    outcome
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_list_that_is_split_in_place_is_joined_again() {
        const DRIVERS: &str = "first.so:second.so";
        let drivers = || std::env::var("OCL_ICD_FILENAMES").unwrap_or_default();
        if drivers() != DRIVERS {
            let mut child = Command::new(std::env::current_exe().unwrap());
            let output = child.arg("environment::").env("OCL_ICD_FILENAMES", DRIVERS).output().unwrap();
            return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
        }
        preserved(|| {
            // SAFETY: the byte is within the value, and this is the only test in the process.
            unsafe { getenv(LISTS[0].as_ptr()).add("first.so".len()).write(0) };
            assert_eq!(drivers(), "first.so");
        });
        assert_eq!(drivers(), DRIVERS);
    }
}
