//! `BACKEND_BACKGROUND`: one local device, which lives and dies on its worker thread.

use std::sync::{Arc, OnceLock};

use compute_nodes_runtime::{BlockingExecutor, Fault, Lane, Runtime};
use godot::classes::{RenderingDevice, RenderingServer};
use godot::prelude::*;

use super::Device;
use crate::device::error::DeviceError;

/// Set once the worker has tried to make the device.
static LOCAL: OnceLock<Option<InstanceId>> = OnceLock::new();

/// Keeps the compile threads from waiting for ever if making the device panics.
struct Attempt;

impl Drop for Attempt {
    fn drop(&mut self) {
        let _ = LOCAL.set(None);
    }
}

/// Waits until the worker, which must have been started, has made the device.
pub fn device() -> Result<Gd<RenderingDevice>, Fault> {
    let made = LOCAL
        .wait()
        .and_then(|id| Gd::try_from_instance_id(id).ok());
    made.ok_or_else(|| Fault::from(DeviceError::NoLocalDevice))
}

pub fn serve(runtime: &Arc<Runtime>) {
    let create = || {
        let _attempt = Attempt;
        let rd = RenderingServer::singleton().create_local_rendering_device();
        let _ = LOCAL.set(rd.map(|rd| rd.instance_id()));
        Ok(Device::new(device()?, Lane::Background))
    };
    if let Some(mut device) = compute_nodes_runtime::serve(runtime, Lane::Background, create) {
        device.free_all();
        device.gpu.rd.clone().free();
    }
}

impl BlockingExecutor for Device {
    const SLICE_SECONDS: f64 = 0.02;

    fn sync(&mut self) {
        Device::sync(self);
    }
}
