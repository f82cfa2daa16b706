//! What a launch must not do, counted instead of timed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;

use crate::kernels::mix;
use crate::rigged::Rig;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[test]
fn a_launch_in_steady_state_allocates_nothing() -> falx::Result<()> {
    let (rig, device) = Rig::new();
    rig.inert.store(true, SeqCst);
    let queue = device.queue()?;
    let x = queue.zeros(64)?;
    let launch = || {
        let before = ALLOCATIONS.get();
        mix(0, &x, &mut queue.allocate(64)?).range(64).submit().map(|_| ALLOCATIONS.get() - before)
    };
    // The worst case for the lists that grow: as much in flight as there can be.
    rig.stalled.store(true, SeqCst);
    (0..500).try_for_each(|_| launch().map(drop))?;
    rig.stalled.store(false, SeqCst);
    queue.wait()?;

    let marks = rig.marks.load(SeqCst);
    let allocations: usize = (0..400).map(|_| launch()).sum::<falx::Result<_>>()?;
    let marks = rig.marks.load(SeqCst) - marks;
    // The back end makes each mark, and a thread's first contended lock makes its parking place.
    assert!(allocations <= marks.min(200) + 4, "{allocations} allocations, {marks} marks");
    Ok(())
}
