//! Fills a MultiMesh's own buffer, and tells the engine how many of its instances to draw.

use std::sync::Arc;

use compute_nodes_graph::InstanceLayout;
use compute_nodes_runtime::data::Readout;
use compute_nodes_runtime::{Fault, StorageId};
use godot::classes::rendering_server::MultimeshTransformFormat;
use godot::classes::{RenderingDevice, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{Device, foreign, frame};

/// The size of a surface's draw command, and where the instance count is in it.
const COMMAND_BYTES: usize = 20;
pub(super) const COUNT_OFFSET: usize = 4;

pub enum InstanceData {
    Storage(StorageId),
    /// The first instances. The others are zeros.
    Host(Readout),
}

/// A mesh that can be drawn indirectly.
#[derive(Clone, Copy, PartialEq)]
pub struct IndirectMesh {
    pub rid: Rid,
    pub surfaces: usize,
    /// The engine copies the surfaces' sizes into the commands only when it makes them.
    pub version: u64,
}

/// How many instances the engine draws.
#[derive(Clone, Copy, PartialEq)]
pub enum Drawn {
    /// As `visible_instance_count` would say it.
    First(i32),
    /// As many as a storage on the main device says, or else all.
    Indirectly(IndirectMesh, Option<StorageId>),
}

impl Drawn {
    pub fn mesh(self) -> Option<IndirectMesh> {
        match self {
            Self::First(_) => None,
            Self::Indirectly(mesh, _) => Some(mesh),
        }
    }
}

/// What we last had the engine make, which a script can have it replace at any time.
struct Made {
    buffer: Rid,
    commands: Rid,
    count: usize,
    drawn: Drawn,
}

/// It changes the MultiMesh only on the render thread, in the order of the calls.
pub struct InstanceBuffer {
    multimesh: Rid,
    made: Mutex<Made>,
}

impl InstanceBuffer {
    pub fn new(multimesh: Rid) -> Arc<Self> {
        Arc::new(Self {
            multimesh,
            made: Mutex::new(Made {
                buffer: Rid::Invalid,
                commands: Rid::Invalid,
                count: 0,
                drawn: Drawn::First(-1),
            }),
        })
    }

    /// `layout` is the MultiMesh's at this moment, and that of the data.
    pub fn fill(self: &Arc<Self>, layout: InstanceLayout, data: InstanceData, drawn: Drawn) {
        let this = self.clone();
        frame::with_device(move |device| {
            let target = this.prepare(device, layout, drawn);
            // Nobody waits for this, and the engine has logged what it refuses.
            let _ = copy_in(device, &data, target, layout.count * layout.stride());
        });
    }

    /// For a renderer with no RenderingDevice, where the MultiMesh itself is given the data.
    pub fn draw_first(self: &Arc<Self>, count: i32) {
        let this = self.clone();
        let limit = move || {
            this.made.lock().drawn = Drawn::First(count);
            RenderingServer::singleton().multimesh_set_visible_instances(this.multimesh, count);
        };
        frame::on_render_thread(limit, false);
    }

    /// Gives back the MultiMesh's `own` visible count if a script has resized it since the fill.
    pub fn check_limit(self: &Arc<Self>, own: i32, is_resized: bool) {
        let this = self.clone();
        let check = move || {
            let mut server = RenderingServer::singleton();
            let limit = Drawn::First(server.multimesh_get_visible_instances(this.multimesh));
            if is_resized || this.made.lock().drawn != limit {
                server.multimesh_set_visible_instances(this.multimesh, own);
            }
        };
        frame::on_render_thread(check, false);
    }

    /// Puts the count into the draw commands. Call it for every frame: a new mesh leaves 0 there,
    /// and a `visible_instance_count` of -1 leaves four billion.
    pub fn write_commands(self: &Arc<Self>) {
        let this = self.clone();
        frame::with_device(move |device| {
            let mut made = this.made.lock();
            let Drawn::Indirectly(mesh, shown) = made.drawn else {
                return;
            };
            let server = RenderingServer::singleton();
            let commands = server.multimesh_get_command_buffer_rd_rid(this.multimesh);
            if commands != made.commands {
                let has_same_buffer =
                    server.multimesh_get_buffer_rd_rid(this.multimesh) == made.buffer;
                if !has_same_buffer || server.multimesh_get_mesh(this.multimesh) != mesh.rid {
                    return;
                }
                // A script has changed the mesh and changed it back.
                made.commands = commands;
            }
            for place in (0..mesh.surfaces).map(|surface| surface * COMMAND_BYTES + COUNT_OFFSET) {
                let _ = match shown.and_then(|shown| device.buffers.rid(shown)) {
                    Some(shown) => device.gpu.copy((shown, 0), (made.commands, place), 4),
                    None => {
                        let all = (made.count as u32).to_le_bytes();
                        device.gpu.update(made.commands, place, &all)
                    }
                };
            }
        });
    }

    /// Gives the MultiMesh's buffer.
    ///
    /// With TAA on, a write from the CPU makes the engine double the buffer and draw from either
    /// half, without telling which. A buffer that is not ours may be such a one, so it is made anew.
    fn prepare(&self, device: &mut Device, layout: InstanceLayout, drawn: Drawn) -> Rid {
        let (mut server, mut made) = (RenderingServer::singleton(), self.made.lock());
        let buffer = server.multimesh_get_buffer_rd_rid(self.multimesh);
        let commands = server.multimesh_get_command_buffer_rd_rid(self.multimesh);
        // A MultiMesh that its user draws indirectly keeps its commands.
        if commands.is_valid() && commands != made.commands && buffer != made.buffer {
            made.drawn = Drawn::First(-1);
            return buffer;
        }
        if (buffer, commands, drawn.mesh()) != (made.buffer, made.commands, made.drawn.mesh()) {
            self.allocate(layout, drawn.mesh());
            free_commands(&mut device.gpu.rd, made.commands);
            free_commands(&mut device.gpu.rd, commands);
            made.buffer = server.multimesh_get_buffer_rd_rid(self.multimesh);
            made.commands = server.multimesh_get_command_buffer_rd_rid(self.multimesh);
        }
        (made.count, made.drawn) = (layout.count, drawn);
        let visible = match drawn {
            Drawn::First(count) => count,
            Drawn::Indirectly(..) => -1,
        };
        server.multimesh_set_visible_instances(self.multimesh, visible);
        made.buffer
    }

    pub fn allocate(&self, layout: InstanceLayout, indirect: Option<IndirectMesh>) {
        let format = match layout.is_3d {
            true => MultimeshTransformFormat::TRANSFORM_3D,
            false => MultimeshTransformFormat::TRANSFORM_2D,
        };
        let allocate = |count: usize, is_indirect| {
            RenderingServer::singleton()
                .multimesh_allocate_data_ex(self.multimesh, count as i32, format)
                .color_format(layout.has_colors)
                .custom_data_format(layout.has_custom_data)
                .use_indirect(is_indirect)
                .done()
        };
        let set_mesh = |mesh| RenderingServer::singleton().multimesh_set_mesh(self.multimesh, mesh);
        // The engine ignores a call that repeats the count, and makes commands only for a new mesh.
        allocate(0, false);
        match indirect {
            Some(mesh) => {
                set_mesh(Rid::Invalid);
                allocate(layout.count, true);
                set_mesh(mesh.rid);
            }
            None => allocate(layout.count, false),
        }
    }
}

impl Drop for InstanceBuffer {
    fn drop(&mut self) {
        let commands = self.made.get_mut().commands;
        if commands.is_valid() {
            let free =
                move || super::main_device().map_or((), |mut rd| free_commands(&mut rd, commands));
            frame::on_render_thread(free, false);
        }
    }
}

/// The engine frees a command buffer when the mesh is replaced, and leaks it otherwise.
pub(super) fn free_commands(rd: &mut RenderingDevice, commands: Rid) {
    if commands.is_valid() && foreign::check_buffer(rd, commands).is_ok() {
        rd.free_rid(commands);
    }
}

fn copy_in(
    device: &mut Device,
    data: &InstanceData,
    target: Rid,
    size: usize,
) -> Result<(), Fault> {
    match data {
        InstanceData::Storage(storage) => match device.buffers.rid(*storage) {
            Some(source) => device.gpu.copy((source, 0), (target, 0), size),
            None => Ok(()),
        },
        InstanceData::Host(first) => {
            let bytes = &first.bytes[first.region.span()];
            device.gpu.update(target, 0, bytes)?;
            device.gpu.clear(target, bytes.len()..size)
        }
    }
}
