//! A surface with no vertex data, of which the main device says how many vertices to draw. The
//! engine draws only MultiMeshes indirectly, so it is the mesh of one with a single instance.

use compute_nodes_runtime::StorageId;
use godot::classes::RenderingServer;
use godot::classes::rendering_server::{ArrayFormat, MultimeshTransformFormat, PrimitiveType};
use godot::prelude::*;

use super::instances::{COUNT_OFFSET, free_commands};
use super::{frame, main_device};

pub struct IndirectSurface {
    pub multimesh: Rid,
    mesh: Rid,
}

impl IndirectSurface {
    pub fn new() -> Self {
        let mut server = RenderingServer::singleton();
        let (mesh, multimesh) = (server.mesh_create(), server.multimesh_create());
        let format =
            ArrayFormat::FLAG_USES_EMPTY_VERTEX_ARRAY | ArrayFormat::FLAG_FORMAT_CURRENT_VERSION;
        let surface = vdict! {
            "primitive" => PrimitiveType::TRIANGLES.ord(),
            "format" => format.ord() as i64,
            "vertex_data" => &PackedByteArray::new(),
            "vertex_count" => 3,
            "aabb" => Aabb::new(Vector3::ZERO, Vector3::ONE),
        };
        server.mesh_add_surface(mesh, &surface);
        let transforms = MultimeshTransformFormat::TRANSFORM_3D;
        server
            .multimesh_allocate_data_ex(multimesh, 1, transforms)
            .use_indirect(true)
            .done();
        server.multimesh_set_mesh(multimesh, mesh);
        let identity = [1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0];
        server.multimesh_set_buffer(multimesh, &identity.into());
        Self { multimesh, mesh }
    }

    /// Draws as many vertices as the storage's first word says now. Setting the bounds also has
    /// shadows drawn again, and asks for a redraw in low-processor mode.
    pub fn draw(&self, count: StorageId, bounds: Aabb) {
        let multimesh = self.multimesh;
        RenderingServer::singleton().multimesh_set_custom_aabb(multimesh, bounds);
        frame::with_device(move |device| {
            let commands =
                RenderingServer::singleton().multimesh_get_command_buffer_rd_rid(multimesh);
            if let Some(count) = device.buffers.rid(count) {
                // Nobody waits for this, and the engine has logged what it refuses.
                let _ = device.gpu.copy((count, 0), (commands, 0), 4);
                let _ = device
                    .gpu
                    .update(commands, COUNT_OFFSET, &1_u32.to_le_bytes());
            }
        });
    }
}

impl Drop for IndirectSurface {
    fn drop(&mut self) {
        let (multimesh, mesh) = (self.multimesh, self.mesh);
        let free = move || {
            let mut server = RenderingServer::singleton();
            let commands = server.multimesh_get_command_buffer_rd_rid(multimesh);
            server.free_rid(multimesh);
            server.free_rid(mesh);
            if let Some(mut rd) = main_device() {
                free_commands(&mut rd, commands);
            }
        };
        frame::on_render_thread(free, false);
    }
}
