//! An NVTX tool, as a profiler would attach one. It keeps [the ranges that are open](crate::Driver::ranges).

use std::ffi::{CStr, c_char};

use crate::state::lock;

const CALLBACKS: u32 = 1;
const CORE: u32 = 1;
const RANGE_PUSH: usize = 9;
const RANGE_POP: usize = 11;

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "C" fn(u32, *mut *const *mut *const (), *mut u32) -> i32,
}

/// # Safety
///
/// `export_table` is as `nvtxTypes.h` describes it.
#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(export_table: unsafe extern "C" fn(u32) -> *const Callbacks) -> i32 {
    let mut table = std::ptr::null();
    let mut len = 0;
    // SAFETY: the caller's promise, and the table is long enough.
    unsafe {
        let callbacks = &*export_table(CALLBACKS);
        assert_eq!(callbacks.size, size_of::<Callbacks>());
        assert_eq!(((callbacks.module_table)(CORE, &mut table, &mut len), len), (1, 16));
        table.add(RANGE_PUSH).read().write(push as *const ());
        table.add(RANGE_POP).read().write(pop as *const ());
    }
    1
}

/// # Safety
///
/// `name` is terminated.
unsafe extern "C" fn push(name: *const c_char) -> i32 {
    let ranges = &mut lock().ranges;
    // SAFETY: the caller's promise.
    ranges.push(unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned());
    ranges.len() as i32 - 1
}

extern "C" fn pop() -> i32 {
    let driver = &mut *lock();
    if driver.ranges.pop().is_none() {
        driver.violations.push("nvtxRangePop: no range is open".to_owned());
    }
    driver.ranges.len() as i32
}
