//! Has a MeshInstance3D draw a mesh that stays on the main device.

use std::sync::Arc;

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::TextureKind;
use compute_nodes_runtime::library::DeviceMesh;
use godot::classes::{Material, Mesh, MeshInstance3D, RenderingServer};
use godot::init::is_main_thread;
use godot::prelude::*;

use super::MeshTargets;
use super::material::MeshMaterial;
use crate::device::{IndirectSurface, Screen, runtime};
use crate::engine::EVERYWHERE;
use crate::registry::{self, id_of};

pub struct DeviceDrawing {
    pub target: NodeId,
    surface: IndirectSurface,
    /// With the RID of the target's own override when the engine was last given it.
    material: Option<(MeshMaterial, Option<Rid>)>,
    screen: Arc<Screen>,
    /// The texture's number of writes when it was last shown whole.
    shown: Option<u64>,
}

impl DeviceDrawing {
    pub fn new(target: &Gd<MeshInstance3D>) -> Self {
        Self {
            target: id_of(target),
            surface: IndirectSurface::new(),
            material: None,
            screen: Screen::new(TextureKind::Flat, None),
            shown: None,
        }
    }

    /// Brings the picture up to date, and gives a warning about a new material if there is one.
    pub fn present(
        &mut self,
        mut target: Gd<MeshInstance3D>,
        mesh: &DeviceMesh,
        targets: &MeshTargets,
        source: Option<Gd<Material>>,
    ) -> Option<String> {
        if target.get_base() != self.surface.multimesh {
            target.set_mesh(Gd::<Mesh>::null_arg());
            target.set_base(self.surface.multimesh);
        }
        let state = runtime().lock();
        let writes = state.write_count(mesh.texture.id());
        let held = state
            .on_main_device(mesh.texture.id())
            .zip(state.on_main_device(mesh.status.id()));
        drop(state);
        if let Some((texture, status)) = held.filter(|_| self.shown != Some(writes)) {
            // A write that still waits, as for its program, has to be shown again later.
            self.shown = texture.is_recorded.then_some(writes);
            self.screen.show_storage(texture.storage);
            self.surface
                .draw(status.storage, targets.bounds.unwrap_or(EVERYWHERE));
        }
        let (mut warning, overriding) = (None, override_of(&target));
        self.material
            .take_if(|(material, _)| !material.is_for(source.as_ref()));
        let (material, replaced) = self.material.get_or_insert_with(|| {
            let made;
            (made, warning) =
                MeshMaterial::new(source.as_ref(), targets.has_colors, self.screen.rid);
            (made, None)
        });
        source.inspect(|source| material.follow(source));
        if replaced.replace(overriding) != Some(overriding) {
            RenderingServer::singleton()
                .instance_geometry_set_material_override(target.get_instance(), material.rid());
        }
        warning
    }
}

fn override_of(target: &MeshInstance3D) -> Rid {
    target
        .get_material_override()
        .map_or(Rid::Invalid, |material| material.get_rid())
}

impl Drop for DeviceDrawing {
    fn drop(&mut self) {
        let mut server = RenderingServer::singleton();
        if let Some(target) = is_main_thread()
            .then(|| registry::object::<MeshInstance3D>(self.target))
            .flatten()
        {
            server.instance_geometry_set_material_override(
                target.get_instance(),
                override_of(&target),
            );
        }
        self.material = None;
        self.screen.close();
        server.free_rid(self.screen.rid);
    }
}
