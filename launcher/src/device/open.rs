//! What a device's queues and buffers share once its driver has been started.

use std::sync::Arc;

use falx_memory::Pool;
use falx_scheduler::DeviceState;

use crate::backend::Context;
use crate::launch::DeviceKernels;
use crate::profile::DeviceTracks;
use crate::{Device, Error, Result, settings};

/// A device in each of the runtime's three layers.
pub(crate) struct OpenDevice {
    pub kernels: DeviceKernels,
    pub pool: Arc<Pool>,
    /// Present if the process is being profiled.
    pub tracks: Option<Arc<DeviceTracks>>,
    pub state: Arc<DeviceState>,
    pub context: Arc<dyn Context>,
}

impl OpenDevice {
    pub fn new(device: &Device, context: Arc<dyn Context>) -> Self {
        let state = DeviceState::new(device.describe(), device.info(), context.clone());
        let pool = Pool::new(state.clone(), device.info(), settings::get().debug_memory);
        Self { kernels: DeviceKernels::default(), pool, tracks: DeviceTracks::new(device), state, context }
    }

    /// Fails if the driver may no longer be called.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.state.check()
    }

    /// Passes a driver's error on to the program, taking note if it says that the device is lost.
    pub fn observe(&self, error: Error) -> Error {
        let error = self.state.observe(error);
        self.check().err().unwrap_or(error)
    }
}
