//! Fills a MultiMesh's own buffer on the main device.

use std::sync::Arc;

use compute_nodes_graph::InstanceLayout;
use compute_nodes_runtime::{Bytes, StorageId};
use godot::classes::RenderingServer;
use godot::classes::rendering_server::MultimeshTransformFormat;
use godot::prelude::*;
use parking_lot::Mutex;

use super::frame;

pub enum InstanceData {
    Storage(StorageId),
    Host(Bytes),
}

pub struct InstanceBuffer {
    multimesh: Rid,
    /// The buffer that we last had the engine make.
    known: Mutex<Rid>,
}

impl InstanceBuffer {
    pub fn new(multimesh: Rid) -> Arc<Self> {
        Arc::new(Self {
            multimesh,
            known: Mutex::new(Rid::Invalid),
        })
    }

    /// `layout` is the MultiMesh's at this moment, and that of the data.
    pub fn fill(self: &Arc<Self>, layout: InstanceLayout, data: InstanceData) {
        let this = self.clone();
        frame::with_device(move |device| {
            let target = this.plain_buffer(layout);
            // Nobody waits for this, and the engine has logged what it refuses.
            let _ = match data {
                InstanceData::Host(bytes) => device.gpu.update(target, 0, &bytes),
                InstanceData::Storage(storage) => match device.buffers.rid(storage) {
                    Some(source) => {
                        device
                            .gpu
                            .copy((source, 0), (target, 0), layout.count * layout.stride())
                    }
                    None => Ok(()),
                },
            };
        });
    }

    /// With TAA on, a write from the CPU makes the engine double the buffer and draw from either
    /// half, without telling which. A buffer that is not ours may be such a one, so it is made anew.
    fn plain_buffer(&self, layout: InstanceLayout) -> Rid {
        let (mut server, mut known) = (RenderingServer::singleton(), self.known.lock());
        // That would take the command buffer from a MultiMesh that its user draws indirectly.
        if server
            .multimesh_get_command_buffer_rd_rid(self.multimesh)
            .is_valid()
        {
            return server.multimesh_get_buffer_rd_rid(self.multimesh);
        }
        if server.multimesh_get_buffer_rd_rid(self.multimesh) != *known {
            let visible = server.multimesh_get_visible_instances(self.multimesh);
            let format = match layout.is_3d {
                true => MultimeshTransformFormat::TRANSFORM_3D,
                false => MultimeshTransformFormat::TRANSFORM_2D,
            };
            for count in [0, layout.count as i32] {
                let allocate = server.multimesh_allocate_data_ex(self.multimesh, count, format);
                allocate
                    .color_format(layout.has_colors)
                    .custom_data_format(layout.has_custom_data)
                    .done();
            }
            server.multimesh_set_visible_instances(self.multimesh, visible);
            *known = server.multimesh_get_buffer_rd_rid(self.multimesh);
        }
        *known
    }
}
