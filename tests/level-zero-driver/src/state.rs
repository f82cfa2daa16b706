//! The driver's objects, under one lock, and the way that a call fails.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::sync::LazyLock;

use falx_backend_level_zero::sys::*;
use parking_lot::{Condvar, Mutex};

use crate::commands::List;
use crate::events::{Event, Pool};
use crate::memory::Allocation;
use crate::modules::{Kernel, Module};
use crate::order::Schedule;

/// Starts each line that reports a breach of the specification.
pub const VIOLATION: &str = "Level Zero violation";

pub static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
/// Notified whenever a command ends.
pub static PROGRESS: Condvar = Condvar::new();

thread_local! {
    static LAST_VIOLATION: Cell<Option<String>> = const { Cell::new(None) };
}

/// Takes the description of this thread's latest violation.
pub fn last_violation() -> Option<String> {
    LAST_VIOLATION.take()
}

/// A handle, or the address of an allocation.
pub type Id = usize;

#[derive(Default)]
pub struct State {
    pub contexts: Table<()>,
    pub lists: Table<List>,
    pub pools: Table<Pool>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    pub logs: Table<String>,
    pub kernels: Table<Kernel>,
    pub allocations: BTreeMap<Id, Allocation>,
    pub schedule: Schedule,
    /// What each live object was made from, and so must not outlive.
    parents: HashMap<Id, Id>,
    handles: usize,
}

impl State {
    /// Makes a handle that has never been used, so that a stale one is always noticed.
    pub fn handle(&mut self, parent: Id) -> *mut c_void {
        self.handles += 1;
        let id = 0x1000 + 16 * self.handles;
        self.adopt(id, parent);
        std::ptr::without_provenance_mut(id)
    }

    pub fn adopt(&mut self, id: Id, parent: Id) {
        self.parents.insert(id, parent);
    }

    /// Checks that an object can be destroyed now, and forgets its parent.
    pub fn release(&mut self, id: Id, what: &str) -> Outcome {
        require(self.parents.contains_key(&id), || format!("this is not a live {what}"))?;
        require(!self.schedule.in_use(id), || format!("the {what} is in use by a command in flight"))?;
        let childless = !self.parents.values().any(|&parent| parent == id);
        require(childless, || format!("the {what} still has objects that were made from it"))?;
        self.parents.remove(&id);
        self.schedule.forget(id);
        Ok(())
    }
}

/// The live objects of one type.
pub struct Table<T>(HashMap<Id, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&mut self, handle: *mut c_void) -> Outcome<&mut T> {
        let stale = || Failure::Violation(format!("{handle:?} is not a live {}", std::any::type_name::<T>()));
        self.0.get_mut(&handle.addr()).ok_or_else(stale)
    }

    pub fn insert(&mut self, handle: *mut c_void, object: T) {
        self.0.insert(handle.addr(), object);
    }

    pub fn remove(&mut self, handle: *mut c_void) {
        self.0.remove(&handle.addr());
    }
}

pub enum Failure {
    /// A result that a correct program may get.
    Code(u32),
    /// The caller broke the specification.
    Violation(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

pub fn require(holds: bool, violation: impl FnOnce() -> String) -> Outcome {
    if holds { Ok(()) } else { Err(Failure::Violation(violation())) }
}

/// The result code for an outcome of `function`.
pub fn conclude(function: &str, outcome: Outcome) -> u32 {
    match outcome {
        Ok(()) => ZE_RESULT_SUCCESS,
        Err(Failure::Code(code)) => code,
        Err(Failure::Violation(violation)) => {
            eprintln!("{VIOLATION} in {function}: {violation}");
            LAST_VIOLATION.set(Some(violation));
            ZE_RESULT_ERROR_INVALID_ARGUMENT
        }
    }
}

/// Declares entry points whose bodies give an [`Outcome`], and trust the caller's pointers.
macro_rules! entry_points {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[allow(non_snake_case, unused_unsafe, clippy::redundant_closure_call)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> u32 {
            // SAFETY: the caller keeps the contract of the function of this name in `ze_api.h`.
            $crate::state::conclude(stringify!($name), (|| unsafe { $body })())
        }
    )*};
}
pub(crate) use entry_points;

/// Answers a call that asks first for a count, and then for that many items.
///
/// # Safety
/// `count` is valid, and `items` is null or has room for that many.
pub unsafe fn give_list<N, T>(all: &[T], count: *mut N, items: *mut T) -> Outcome
where
    N: Copy + TryFrom<usize> + TryInto<usize>,
{
    // SAFETY: the caller's promise.
    unsafe {
        let room = count.read().try_into().unwrap_or(0);
        let given = if room == 0 || items.is_null() { all.len() } else { all.len().min(room) };
        if room > 0 && !items.is_null() {
            items.copy_from_nonoverlapping(all.as_ptr(), given);
        }
        count.write(N::try_from(given).map_err(|_| Failure::Code(ZE_RESULT_ERROR_INVALID_SIZE))?);
    }
    Ok(())
}

/// Checks the `stype` with which a structure starts.
///
/// # Safety
/// `structure` is valid, and starts with an `stype`.
pub unsafe fn tagged<T: Copy + Default>(structure: *const T) -> Outcome<T> {
    let expected = T::default();
    // SAFETY: the caller's promise.
    unsafe {
        let [found, expected] = [structure, &raw const expected].map(|start| start.cast::<u32>().read());
        require(found == expected, || format!("a {} has stype {found:#x}", std::any::type_name::<T>()))?;
        Ok(structure.read())
    }
}
