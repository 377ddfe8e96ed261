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
use crate::engine::{EVERYWHERE, lift_range_end};
use crate::registry::{self, id_of};

pub struct DeviceDrawing {
    target: NodeId,
    surface: IndirectSurface,
    /// What stands for the target's material, and for its overlay.
    materials: [Option<MeshMaterial>; 2],
    screen: Arc<Screen>,
    /// The texture's number of writes when it was last shown whole.
    shown: Option<u64>,
}

impl DeviceDrawing {
    pub fn new(target: &Gd<MeshInstance3D>) -> Self {
        Self {
            target: id_of(target),
            surface: IndirectSurface::new(),
            materials: [None, None],
            screen: Screen::new(TextureKind::Flat, None),
            shown: None,
        }
    }

    /// Brings the picture up to date, and gives the warnings about new materials.
    pub fn present(
        &mut self,
        mut target: Gd<MeshInstance3D>,
        mesh: &DeviceMesh,
        targets: &MeshTargets,
        source: Option<Gd<Material>>,
    ) -> Vec<String> {
        if target.get_base() != self.surface.multimesh {
            target.set_mesh(Gd::<Mesh>::null_arg());
            target.set_base(self.surface.multimesh);
        }
        let state = runtime().look();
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
        let mut warnings = Vec::new();
        let sources = [Some(source), target.get_material_overlay().map(Some)];
        for (material, source) in self.materials.iter_mut().zip(sources) {
            let Some(source) = source else {
                *material = None;
                continue;
            };
            material.take_if(|material| !material.is_for(source.as_ref()));
            let material = material.get_or_insert_with(|| {
                MeshMaterial::new(
                    source.as_ref(),
                    targets.has_colors,
                    self.screen.rid,
                    &mut warnings,
                )
            });
            source.inspect(|source| material.follow(source));
        }
        warnings
    }

    /// Assigning a material to the target takes ours away, and nothing tells us of that.
    pub fn before_draw(&self, targets: &MeshTargets) {
        if let Some(target) = registry::object::<MeshInstance3D>(self.target) {
            lift_range_end(&target.clone().upcast(), targets.bounds.is_none());
            let own = self.materials.each_ref();
            install(&target, own.map(|own| own.as_ref().map(MeshMaterial::rid)));
        }
    }
}

fn install(target: &MeshInstance3D, materials: [Option<Rid>; 2]) {
    let [material, overlay] = materials.map(|rid| rid.unwrap_or(Rid::Invalid));
    let mut server = RenderingServer::singleton();
    server.instance_geometry_set_material_override(target.get_instance(), material);
    server.instance_geometry_set_material_overlay(target.get_instance(), overlay);
}

impl Drop for DeviceDrawing {
    fn drop(&mut self) {
        let mut server = RenderingServer::singleton();
        if let Some(target) = is_main_thread()
            .then(|| registry::object::<MeshInstance3D>(self.target))
            .flatten()
        {
            lift_range_end(&target.clone().upcast(), false);
            let its_own = [
                target.get_material_override(),
                target.get_material_overlay(),
            ];
            install(&target, its_own.map(|own| own.map(|own| own.get_rid())));
        }
        self.materials = [None, None];
        self.screen.close();
        server.free_rid(self.screen.rid);
    }
}
