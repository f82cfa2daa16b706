//! NVTX ranges, by which Nsight and other tools name the launches that they see.
//!
//! NVTX is a C header with no library behind it, so this does its handshake. A tool names its own library in an
//! environment variable. That library asks for tables of slots, and puts its functions in those that it cares for.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Acquire};

use libloading::Library;

const VARIABLE: &str =
    if cfg!(target_pointer_width = "64") { "NVTX_INJECTION64_PATH" } else { "NVTX_INJECTION32_PATH" };

/// How many functions each module has, by its number. Both count from 1.
const FUNCTIONS: [usize; 7] = [0, 15, 8, 14, 6, 15, 6];
const CORE: usize = 1;
const RANGE_PUSH: usize = 9;
const RANGE_POP: usize = 11;

/// The tool's functions, by module and number.
static SLOTS: [[AtomicPtr<c_void>; 16]; 7] = [const { [const { AtomicPtr::new(null_mut()) }; 16] }; 7];

/// For each module, the addresses of its slots between two nulls.
static TABLES: [[Option<&AtomicPtr<c_void>>; 17]; 7] = {
    let mut tables = [[None; 17]; 7];
    let mut module = 1;
    while module < FUNCTIONS.len() {
        let mut function = 1;
        while function <= FUNCTIONS[module] {
            tables[module][function] = Some(&SLOTS[module][function]);
            function += 1;
        }
        module += 1;
    }
    tables
};

#[repr(C)]
struct Callbacks {
    size: usize,
    module_table: unsafe extern "system" fn(c_uint, *mut *const c_void, *mut c_uint) -> c_int,
}

#[repr(C)]
struct VersionInfo {
    size: usize,
    version: u32,
    reserved: u32,
    note_tool_version: extern "system" fn(u32),
}

/// What the tool calls first.
extern "system" fn export_table(id: u32) -> *const c_void {
    extern "system" fn ignore(_version: u32) {}
    static CALLBACKS: Callbacks = Callbacks { size: size_of::<Callbacks>(), module_table };
    static VERSION: VersionInfo =
        VersionInfo { size: size_of::<VersionInfo>(), version: 3, reserved: 0, note_tool_version: ignore };
    match id {
        1 => (&raw const CALLBACKS).cast(),
        3 => (&raw const VERSION).cast(),
        _ => null(),
    }
}

/// Gives a module's table and its length without the last null, and says whether there is such a module.
///
/// # Safety
///
/// Each pointer is null or may be written.
unsafe extern "system" fn module_table(module: c_uint, table: *mut *const c_void, len: *mut c_uint) -> c_int {
    let module = module as usize;
    let Some(functions) = FUNCTIONS.get(module).filter(|_| module > 0) else { return 0 };
    // SAFETY: the caller's promise.
    unsafe {
        if !table.is_null() {
            table.write(TABLES[module].as_ptr().cast());
        }
        if !len.is_null() {
            len.write(*functions as c_uint + 1);
        }
    }
    1
}

/// Loads and starts the tool's library, if there is one, and says whether it has taken to us.
fn is_attached() -> bool {
    type Initialize = unsafe extern "system" fn(extern "system" fn(u32) -> *const c_void) -> c_int;
    static IS_ATTACHED: OnceLock<bool> = OnceLock::new();
    let attach = |path| {
        // SAFETY: whoever has set the variable vouches for the library, as they would to any program with NVTX. The
        // function has this type in NVTX's header, and the library is never closed.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path)?));
            Ok::<_, libloading::Error>(library.get::<Initialize>("InitializeInjectionNvtx2")?(export_table) != 0)
        }
    };
    *IS_ATTACHED.get_or_init(|| {
        // The second is NVTX's own way to ask for no tool.
        let path = std::env::var_os(VARIABLE).filter(|path| !path.is_empty() && path != "./.");
        let warn = |error: &libloading::Error| tracing::warn!("{VARIABLE} names no NVTX tool: {error}");
        path.is_some_and(|path| attach(path).inspect_err(warn).unwrap_or(false))
    })
}

/// The name of a range. There are none unless a tool is attached.
pub(crate) struct Label(CString);

impl Label {
    pub fn new(name: &str) -> Option<Self> {
        is_attached().then(|| Self(CString::new(name.replace('\0', " ")).expect("no zero byte is left")))
    }

    /// Runs `work` inside a range on this thread.
    #[cold]
    pub fn around<T>(&self, work: impl FnOnce() -> T) -> T {
        push(&self.0);
        let result = work();
        pop();
        result
    }
}

fn push(name: &CStr) {
    type Push = unsafe extern "system" fn(*const c_char) -> c_int;
    // SAFETY: the slot is null or holds a function of this type, which copies the name.
    unsafe {
        let push = std::mem::transmute::<*mut c_void, Option<Push>>(SLOTS[CORE][RANGE_PUSH].load(Acquire));
        push.map(|push| push(name.as_ptr()))
    };
}

fn pop() {
    type Pop = unsafe extern "system" fn() -> c_int;
    // SAFETY: the slot is null or holds a function of this type.
    unsafe { std::mem::transmute::<*mut c_void, Option<Pop>>(SLOTS[CORE][RANGE_POP].load(Acquire)).map(|pop| pop()) };
}
