//! Opens the loader, calls through it, and turns its result codes into errors.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::OnceLock;

use falx_core::library::{Loader, Search};
use falx_core::{Error, ErrorKind, Result};
use libloading::Library;

use crate::sys::*;

pub const SEARCH: Search = Search {
    interface: "Level Zero",
    file: if cfg!(windows) { "ze_loader.dll" } else { "libze_loader.so.1" },
    variable: "FALX_LEVEL_ZERO_LIBRARY",
    cure: "for an Intel GPU, install its compute runtime and the loader (libze1)",
};

/// The loader, which the first call opens.
pub fn loader() -> Result<&'static Loader<Api>> {
    static LOADER: OnceLock<Result<Loader<Api>>> = OnceLock::new();
    let bind = |library| {
        // SAFETY: a library of this name is a loader.
        let api = unsafe { Api::new(library) }.map_err(|missing| format!("has no {missing}"))?;
        let address = api.zeInit as usize;
        Ok((api, address))
    };
    // SAFETY: the loader's initialisers have no preconditions.
    LOADER.get_or_init(|| SEARCH.open(|file| unsafe { Library::new(file) }, bind)).as_ref().map_err(Error::clone)
}

/// Calls a function, and gives an error unless it succeeds. Unsafe.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::check(stringify!($function), ($api.$function)($($argument),*))
    };
}

/// Calls a function, supplies its last argument, and gives what it wrote there. Unsafe.
macro_rules! get {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {{
        let mut value = Default::default();
        $crate::api::call!($api, $function($($argument,)* &raw mut value)).map(|()| value)
    }};
}

/// Calls a function that lists things, supplies its last two arguments, and gives the list. Unsafe.
macro_rules! list {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::api::read_list(|count, items| $crate::api::call!($api, $function($($argument,)* count, items)))
    };
}

pub(crate) use {call, get, list};

#[inline]
pub fn check(function: &str, code: u32) -> Result<()> {
    if code == ZE_RESULT_SUCCESS { Ok(()) } else { Err(error(function, code)) }
}

#[cold]
pub fn error(function: &str, code: u32) -> Error {
    let kind = match code {
        ZE_RESULT_ERROR_DEVICE_LOST | ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => ErrorKind::DeviceLost,
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        | ZE_RESULT_ERROR_UNSUPPORTED_SIZE => ErrorKind::OutOfMemory,
        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
        | ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        | ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => ErrorKind::Compile,
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION | ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => {
            ErrorKind::InvalidLaunch
        }
        ZE_RESULT_ERROR_UNINITIALIZED | ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => ErrorKind::Unavailable,
        _ => ErrorKind::Driver,
    };
    match RESULTS.iter().find(|(_, known)| *known == code) {
        Some((name, _)) => Error::new(kind, format!("{function} failed with {name}")),
        None => Error::new(kind, format!("{function} failed with result {code:#x}")),
    }
}

/// Asks first how many items there are, then for the items.
pub fn read_list<N, T>(read: impl Fn(*mut N, *mut T) -> Result<()>) -> Result<Vec<T>>
where
    N: Copy + Default + TryInto<usize>,
    T: Clone + Default,
{
    let length = |count: N| count.try_into().unwrap_or(0);
    let mut count = N::default();
    read(&raw mut count, null_mut())?;
    let mut items = vec![T::default(); length(count)];
    if !items.is_empty() {
        read(&raw mut count, items.as_mut_ptr())?;
        items.truncate(length(count));
    }
    Ok(items)
}

/// The text up to the first zero.
pub fn text(chars: &[c_char]) -> String {
    let bytes: Vec<u8> = chars.iter().map(|char| char.to_ne_bytes()[0]).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
