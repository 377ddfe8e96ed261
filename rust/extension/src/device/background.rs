//! `BACKEND_BACKGROUND`: one local device, which lives and dies on its worker thread.

use std::sync::Arc;

use compute_nodes_runtime::{
    BlockingExecutor, Code, Dispatch, Fault, Lane, Runtime, serve_nothing,
};
use godot::classes::RenderingServer;
use godot::prelude::*;

use super::Device;

pub fn serve(runtime: &Arc<Runtime>) {
    let Some(rd) = RenderingServer::singleton().create_local_rendering_device() else {
        let fault = Fault::new(
            Code::CantCreate,
            "the engine could not create a device for BACKEND_BACKGROUND",
        );
        return serve_nothing(runtime, Lane::Background, fault);
    };
    let mut device =
        compute_nodes_runtime::serve(runtime, Lane::Background, Device::new(rd.clone(), true));
    device.free_all();
    rd.free();
}

impl BlockingExecutor for Device {
    fn sync(&mut self) {
        Device::sync(self);
    }

    fn can_slice(&self, dispatch: &Dispatch) -> bool {
        dispatch.launch.program.code.rewritten().is_ok()
    }
}
