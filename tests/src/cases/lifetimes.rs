//! Nothing that a program drops, forgets or cancels frees memory that a device still uses.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, OnceLock};

use falx::prelude::*;
use futures::FutureExt;
use futures::executor::block_on;

use crate::compare::{refused, same};
use crate::relay::relay;
use crate::{Case, Result, Target, case};

pub const CASES: &[Case] = &[
    case!(arguments_outlive_their_handles),
    case!(a_forgotten_event_or_future_frees_nothing),
    case!(an_upload_is_a_copy),
    case!(a_cancelled_future_leaves_the_queue_sound),
    case!(a_first_launch_behind_a_host_task_is_submitted),
    case!(a_short_launch_ends_before_the_one_behind_it),
    case!(two_devices_take_turns_on_one_thread),
    case!(devices_open_and_close_on_several_threads_at_once).alone(),
    case!(a_refused_launch_never_reads_as_zeros),
    case!(a_future_ends_when_its_device_is_lost),
    #[cfg(unix)]
    case!(a_forked_child_is_told_so).alone(),
    #[cfg(unix)]
    case!(a_forked_child_destroys_nothing_of_the_drivers).alone(),
    case!(a_program_may_exit_with_work_in_flight).alone(),
];

#[kernel]
pub(super) fn add(item: Item<1>, x: &[u32], y: &mut [u32]) {
    let [i] = item.id();
    y[i] = y[i].wrapping_add(x[i]);
}

/// An event that ends when the sender is dropped.
pub(super) fn gate(queue: &Queue) -> Result<(Sender<()>, Event)> {
    let (open, gate) = mpsc::channel();
    Ok((open, queue.host_task(move || gate.recv().unwrap_or_default())?))
}

const LEN: usize = 4096;

/// Takes whatever memory has been freed, and overwrites it.
fn trample(device: &Device) -> Result {
    let queue = device.queue()?;
    let _taken = (0..8).map(|_| queue.upload(&[0xDEAD_u32; LEN])).collect::<falx::Result<Vec<_>>>()?;
    Ok(queue.wait()?)
}

fn arguments_outlive_their_handles(on: &Target) -> Result {
    let x = on.queue.upload(&[5; LEN])?;
    let mut y = on.queue.zeros::<u32>(LEN)?;
    let freed = x.meminfo().downgrade();
    let (open, held) = gate(&on.queue)?;
    let event = add(&x, &mut y).range(LEN).after(&held).submit()?;
    drop(x);
    trample(&on.device)?;
    assert!(!event.is_complete() && freed.upgrade().is_some());
    drop(open);
    event.wait()?;
    assert!(freed.upgrade().is_none());
    same("y", &y.to_vec()?, &[5; LEN]);
    Ok(())
}

fn a_forgotten_event_or_future_frees_nothing(on: &Target) -> Result {
    let x = on.queue.upload(&[5; LEN])?;
    let mut middle = on.queue.upload(&[1; LEN])?;
    let mut y = on.queue.zeros::<u32>(LEN)?;
    let (open, _) = gate(&on.queue)?;
    std::mem::forget(add(&x, &mut middle).range(LEN).submit()?);
    // The kernel is compiled by now, so one poll submits it.
    let mut future = Box::pin(add(&middle, &mut y).range(LEN).into_future());
    assert!(future.as_mut().now_or_never().is_none());
    std::mem::forget(future);
    drop((x, middle));
    trample(&on.device)?;
    drop(open);
    same("y", &y.to_vec()?, &[6; LEN]);
    Ok(())
}

fn an_upload_is_a_copy(on: &Target) -> Result {
    for held in [false, true] {
        let open = held.then(|| gate(&on.queue)).transpose()?;
        let mut buffers = Vec::new();
        for len in [1, 1000, 1 << 19] {
            let mut source = vec![7u32; len];
            buffers.push(on.queue.upload(&source)?);
            source.fill(0);
            std::hint::black_box(source);
        }
        drop(open);
        for buffer in buffers {
            same(format_args!("held: {held}"), &buffer.to_vec()?, &vec![7; buffer.len()]);
        }
    }
    Ok(())
}

fn a_cancelled_future_leaves_the_queue_sound(on: &Target) -> Result {
    let x = on.queue.upload(&[5; LEN])?;
    let mut y = on.queue.zeros::<u32>(LEN)?;
    add(&x, &mut y).range(LEN).run()?;
    let (open, _) = gate(&on.queue)?;
    assert!(pin!(add(&x, &mut y).range(LEN).into_future()).now_or_never().is_none());
    assert!(pin!(y.download()).now_or_never().is_none());
    // The likely new owner of any memory that the download gave back.
    let bystander = vec![1u32; LEN];
    drop(open);
    same("y", &block_on(y.download())?, &[10; LEN]);
    same("bystander", std::hint::black_box(&bystander), &[1; LEN]);
    Ok(())
}

#[kernel]
fn never_launched_before(item: Item<1>, out: &mut [u32]) {
    out[item.id()[0]] = 1;
}

/// Loading a module can wait for every stream, so none may be waiting for the host.
fn a_first_launch_behind_a_host_task_is_submitted(on: &Target) -> Result {
    let mut out = on.queue.zeros::<u32>(2)?;
    let (open, _) = gate(&on.queue)?;
    let event = never_launched_before(&mut out).range(2).submit()?;
    assert!(!event.is_complete());
    drop(open);
    assert_eq!(out.to_vec()?, [1, 1]);
    Ok(())
}

fn a_short_launch_ends_before_the_one_behind_it(on: &Target) -> Result {
    let x = on.queue.upload(&[5])?;
    let mut y = on.queue.zeros::<u32>(1)?;
    let (open, held) = gate(&on.device.queue()?)?;
    let short = add(&x, &mut y).range(1).submit()?;
    let long = add(&x, &mut y).range(1).after(&held).submit()?;
    short.wait()?;
    assert!(!long.is_complete());
    drop(open);
    assert_eq!(y.to_vec()?, [10]);
    Ok(())
}

fn two_devices_take_turns_on_one_thread(on: &Target) -> Result {
    let queues = [on.queue.clone(), on.device.independent().queue()?];
    let mut totals = [queues[0].zeros::<u32>(3)?, queues[1].zeros::<u32>(3)?];
    for turn in 0..10 {
        let x = queues[turn % 2].upload(&[turn as u32; 3])?;
        add(&x, &mut totals[turn % 2]).range(3).submit()?;
        std::thread::spawn(move || drop(x)).join().unwrap();
    }
    assert_eq!([totals[0].to_vec()?, totals[1].to_vec()?], [[20; 3], [25; 3]]);
    Ok(())
}

fn devices_open_and_close_on_several_threads_at_once(on: &Target) -> Result {
    let use_briefly = |round| {
        let queue = on.device.independent().queue()?;
        let x = queue.upload(&[round])?;
        let mut y = queue.upload(&[5])?;
        add(&x, &mut y).range(1).run()?;
        assert_eq!(y.to_vec()?, [5 + round]);
        Ok::<_, falx::Error>(())
    };
    Ok(std::thread::scope(|scope| {
        let threads = [(); 6].map(|()| scope.spawn(|| (0..3).try_for_each(use_briefly)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })?)
}

fn a_refused_launch_never_reads_as_zeros(on: &Target) -> Result {
    let (device, controls) = relay(&on.device, |_| {});
    let queue = device.queue()?;
    let x = queue.upload(&[5])?;
    let mut y = queue.zeros::<u32>(1)?;
    controls.refusing.store(true, SeqCst);
    refused(add(&x, &mut y).range(1).run(), ErrorKind::Driver, &["refuses"]);
    // This one reaches the driver only after `submit` has returned.
    let (open, _) = gate(&queue)?;
    drop((add(&x, &mut y).range(1).submit()?, open));
    refused(y.to_vec(), ErrorKind::Driver, &["refuses"]);
    controls.refusing.store(false, SeqCst);
    add(&x, &mut y).range(1).run()?;
    assert_eq!(y.to_vec()?, [5]);
    Ok(())
}

fn a_future_ends_when_its_device_is_lost(on: &Target) -> Result {
    let (device, controls) = relay(&on.device, |_| {});
    let queue = device.queue()?;
    let x = queue.upload(&[5])?;
    let mut y = queue.zeros::<u32>(1)?;
    add(&x, &mut y).range(1).run()?;
    controls.stalled.store(true, SeqCst);
    let event = add(&x, &mut y).range(1).submit()?;
    // `join` polls the event first, so it is asleep by the time that the device goes.
    let unplug = async { controls.lost.store(true, SeqCst) };
    refused(block_on(futures::future::join(event.into_future(), unplug)).0, ErrorKind::DeviceLost, &["unplugged"]);
    refused(y.to_vec(), ErrorKind::DeviceLost, &[]);
    Ok(())
}

/// The exit code that `work` gives in a forked child.
#[cfg(unix)]
fn in_a_fork(work: impl FnOnce() -> usize) -> usize {
    // SAFETY: the child takes no lock but the allocator's, which `fork` leaves usable, and leaves by `_exit`.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let code = work() as i32;
        // SAFETY: it has no precondition.
        unsafe { libc::_exit(code) }
    }
    let mut status = 0;
    // SAFETY: `status` can be written.
    assert_eq!(unsafe { libc::waitpid(child, &mut status, 0) }, child);
    assert!(libc::WIFEXITED(status));
    libc::WEXITSTATUS(status) as usize
}

#[cfg(unix)]
fn a_forked_child_is_told_so(on: &Target) -> Result {
    let x = on.queue.upload(&[5])?;
    let mut y = on.queue.zeros::<u32>(1)?;
    let event = add(&x, &mut y).range(1).submit()?;
    // Only the child takes these, and it drops them with their work in flight.
    let mut handles = Some((x, y, event));
    let told = in_a_fork(|| {
        let (x, mut y, _event) = handles.take().unwrap();
        let calls = [add(&x, &mut y).range(1).run().err(), y.to_vec().err(), on.queue.zeros::<u8>(1).err()];
        calls.iter().flatten().filter(|error| error.message().contains("fork")).count()
    });
    let (_, y, _) = handles.unwrap();
    assert_eq!((told, y.to_vec()?), (3, vec![5]));
    Ok(())
}

#[cfg(unix)]
fn a_forked_child_destroys_nothing_of_the_drivers(on: &Target) -> Result {
    type Handle = fn(&Device, &Queue) -> falx::Result<Box<dyn std::any::Any>>;
    let handles: [Handle; 5] = [
        |device, _| Ok(Box::new(device.clone())),
        |_, queue| Ok(Box::new(queue.clone())),
        |_, queue| Ok(Box::new(queue.upload(&[5])?)),
        |_, queue| Ok(Box::new(add(&queue.upload(&[5])?, &mut queue.zeros(1)?).range(1).submit()?)),
        |_, queue| {
            let x = queue.upload(&[5])?;
            let mut y = queue.zeros(1)?;
            Ok(Box::new(queue.record(|| add(&x, &mut y).range(1).submit())?))
        },
    ];
    for (index, handle) in handles.into_iter().enumerate() {
        let (device, controls) = relay(&on.device, |_| {});
        let queue = device.queue()?;
        let last = handle(&device, &queue)?;
        queue.wait()?;
        drop((device, queue));
        // Each of a relay's objects holds its controls.
        let destroyed = in_a_fork(|| {
            let before = std::sync::Arc::strong_count(&controls);
            drop(last);
            before - std::sync::Arc::strong_count(&controls)
        });
        assert_eq!(destroyed, 0, "handle {index}");
    }
    Ok(())
}

fn a_program_may_exit_with_work_in_flight(on: &Target) -> Result {
    static KEPT: OnceLock<(Queue, Mutex<Buffer<u32>>, Event)> = OnceLock::new();
    thread_local!(static LOCAL: RefCell<Option<(Buffer<u32>, Event)>> = const { RefCell::new(None) });
    let mut child = on.child(|| {
        let x = on.queue.upload(&[5; LEN])?;
        let mut y = on.queue.zeros::<u32>(LEN)?;
        for _ in 0..50 {
            add(&x, &mut y).range(LEN).submit()?;
        }
        let last = add(&x, &mut y).range(LEN).submit()?;
        // This one never starts.
        let (open, held) = gate(&on.queue)?;
        std::mem::forget(open);
        add(&x, &mut y).range(LEN).submit()?;
        LOCAL.set(Some((x, last)));
        KEPT.get_or_init(|| (on.queue.clone(), Mutex::new(y), held));
        println!("leaving");
        Ok(())
    })?;
    assert_eq!(child.run().out, "leaving\n");
    Ok(())
}
