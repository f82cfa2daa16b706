//! The queue on which falx works for each device and stream that Python names.

use std::collections::BTreeMap;
use std::ffi::c_void;

use parking_lot::Mutex;

use crate::cuda::dlpack::CUDA;
use crate::{Device, Error, ErrorKind, Queue, Result, cuda};

/// DLPack's other kinds of device that falx can reach.
const CPU: i32 = 1;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;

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
        static QUEUES: Mutex<BTreeMap<(Site, Option<usize>), Queue>> = Mutex::new(BTreeMap::new());
        crate::process::check()?;
        if let Some(queue) = QUEUES.lock().get(&(self, stream)) {
            return Ok(queue.clone());
        }
        let queue = make(&self.device()?)?;
        Ok(QUEUES.lock().entry((self, stream)).or_insert(queue).clone())
    }
}
