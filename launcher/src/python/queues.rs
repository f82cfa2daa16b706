//! The queue on which falx works for each device and stream that Python names.
//!
//! Each thread has its own, so that it neither waits for another's work nor hears of another's failures.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::thread::{self, ThreadId};

use falx_scheduler::{console, process};
use thread_local::ThreadLocal;

use crate::cuda::dlpack::CUDA;
use crate::{Device, Error, ErrorKind, Queue, Result, cuda};

/// DLPack's other kinds of device that falx can reach.
const CPU: i32 = 1;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

/// By site and stream, each with the thread that last used it.
type Queues = BTreeMap<(Site, Option<usize>), (Queue, ThreadId)>;

/// Those of a thread that ends pass to a new one. They are not dropped with it, since a driver may be gone by then.
static QUEUES: ThreadLocal<RefCell<Queues>> = ThreadLocal::new();

/// Where a tensor is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Site {
    Cpu,
    Cuda { ordinal: i32 },
}

impl Site {
    pub fn of((kind, id): (i32, i32)) -> Result<Self> {
        match kind {
            CPU | PINNED => Ok(Self::Cpu),
            CUDA | MANAGED => Ok(Self::Cuda { ordinal: id }),
            _ => {
                let message = format!("the tensor is on a DLPack device of type {kind}; move it to CUDA or the CPU");
                Err(Error::new(ErrorKind::DeviceMismatch, message))
            }
        }
    }

    /// As DLPack names it.
    pub fn to_dlpack(self) -> (i32, i32) {
        match self {
            Self::Cpu => (CPU, 0),
            Self::Cuda { ordinal } => (CUDA, ordinal),
        }
    }

    fn device(self) -> Result<Device> {
        let Self::Cuda { ordinal } = self else { return Device::select("cpu") };
        let device = Device::select(&format!("cuda:{ordinal}"))?;
        if cuda::ordinal(&device)? != ordinal as usize {
            let message = "falx cannot use one of the GPUs before the tensor's; hide it with CUDA_VISIBLE_DEVICES";
            return Err(Error::new(ErrorKind::DeviceMismatch, message));
        }
        Ok(device)
    }

    /// falx's own queue there.
    pub fn queue(self) -> Result<Queue> {
        self.cached(None, Device::queue)
    }

    /// The queue over a library's stream.
    ///
    /// # Safety
    /// The stream is of this GPU, and stays valid while work that is submitted to it is in flight.
    pub unsafe fn queue_over(self, stream: *mut c_void) -> Result<Queue> {
        self.cached(Some(stream.addr()), |device| match stream.is_null() {
            true => cuda::legacy_queue(device),
            // SAFETY: the caller's promise. A queue with no work leaves its stream alone.
            false => unsafe { cuda::foreign_queue(device, stream, ()) },
        })
    }

    fn cached(self, stream: Option<usize>, make: impl FnOnce(&Device) -> Result<Queue>) -> Result<Queue> {
        process::check()?;
        let own = QUEUES.get_or_default();
        let thread = thread::current().id();
        let key = (self, stream);
        let known = own.borrow().get(&key).cloned();
        let queue = match known {
            Some((queue, user)) if user == thread => return Ok(queue),
            Some((queue, _ended)) => match queue.scheduler().report() {
                Ok(()) => queue,
                // The queue prints any others when it is dropped.
                Err(error) => {
                    console::warn(format_args!("nobody asked about this failure: {error}"));
                    make(queue.device())?
                }
            },
            None => make(&self.device()?)?,
        };
        own.borrow_mut().insert(key, (queue.clone(), thread));
        Ok(queue)
    }
}
