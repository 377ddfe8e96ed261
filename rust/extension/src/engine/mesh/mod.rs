//! Brings a ComputeMesh's triangles to its target and to its collision shape.

mod drawing;
mod material;
mod surface;

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use compute_nodes_graph::{NodeId, Scene};
use compute_nodes_runtime::Finale;
use compute_nodes_runtime::library::{DeviceMesh, MeshReceiver, TrianglesTaker};
use godot::classes::{CollisionShape3D, ConcavePolygonShape3D, Material, MeshInstance3D};
use godot::prelude::*;
use parking_lot::Mutex;
pub use surface::SurfaceData;

use self::drawing::DeviceDrawing;
use super::{Presenter, Tree, add_presenter, is_reachable};
use crate::device::runtime;
use crate::shared::{SharedResource, SharedValue};
use crate::{log, registry};

/// The engine's savers write `null` for a resource with this metadata.
const UNSAVED: &str = "_skip_save_";

#[derive(Clone, Copy, Debug)]
pub struct MeshTargets {
    pub stage: NodeId,
    pub target: Option<NodeId>,
    pub collision: Option<NodeId>,
    /// What a mesh that is drawn from the device stays within.
    pub bounds: Option<Aabb>,
    /// The `custom_aabb` of one that is read back.
    pub custom_bounds: Aabb,
    pub has_colors: bool,
}

/// No lock of this is held while a node is changed, since a script may hear of that and run the stage.
pub struct MeshOutput {
    pub on_device: Arc<DeviceMesh>,
    runs: AtomicU64,
    /// The newest runs whose mesh and whose shape are in place. Helper threads finish in any order.
    placed: [AtomicU64; 2],
    /// Those of the newest run, and whether that is drawn from the device.
    newest: Mutex<Option<(MeshTargets, bool)>>,
    drawing: Mutex<Option<DeviceDrawing>>,
    /// A target's `surface_materials`, which it forgets while its mesh has no surface.
    kept_materials: Mutex<Option<(NodeId, [Option<SharedResource>; 2])>>,
}

struct Receiver {
    output: Weak<MeshOutput>,
    targets: MeshTargets,
}

impl fmt::Debug for Receiver {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.targets.fmt(out)
    }
}

impl MeshReceiver for Receiver {
    fn begin(&self, is_drawn: bool) -> Option<TrianglesTaker> {
        let (output, targets) = (self.output.upgrade()?, self.targets);
        let run = output.runs.fetch_add(1, Relaxed) + 1;
        *output.newest.lock() = Some((targets, is_drawn));
        if is_drawn {
            output.placed[0].fetch_max(run, Relaxed);
            targets.collision?;
        }
        let output = self.output.clone();
        Some(Box::new(move |mesh| {
            let surface = targets
                .target
                .filter(|_| !is_drawn)
                .map(|_| SurfaceData::pack(&mesh))
                .transpose()?;
            let faces = targets
                .collision
                .map(|_| surface::faces(&mesh))
                .transpose()?;
            let nodes = [targets.target, targets.collision];
            let place = move || {
                output
                    .upgrade()
                    .inspect(|output| output.place(run, &targets, surface, faces));
                Ok(())
            };
            Ok(Some(Finale {
                is_free: Box::new(move || nodes.into_iter().flatten().all(is_reachable)),
                run: Box::new(place),
            }))
        }))
    }
}

impl MeshOutput {
    pub fn new() -> Arc<Self> {
        let output = Arc::new(Self {
            on_device: Arc::new(DeviceMesh::new(&mut runtime().lock())),
            runs: AtomicU64::new(0),
            placed: Default::default(),
            newest: Mutex::default(),
            drawing: Mutex::default(),
            kept_materials: Mutex::default(),
        });
        add_presenter(Arc::downgrade(&output) as _);
        output
    }

    pub fn receiver(self: &Arc<Self>, targets: MeshTargets) -> Arc<dyn MeshReceiver> {
        Arc::new(Receiver {
            output: Arc::downgrade(self),
            targets,
        })
    }

    fn place(
        &self,
        run: u64,
        targets: &MeshTargets,
        surface: Option<SurfaceData>,
        faces: Option<SharedValue>,
    ) {
        let is_newest = |part: usize| self.placed[part].fetch_max(run, Relaxed) < run;
        if let Some((surface, target)) = surface
            .filter(|_| is_newest(0))
            .zip(targets.target.and_then(registry::object))
        {
            self.place_mesh(target, &surface, targets);
        }
        if let Some((faces, collision)) = faces
            .filter(|_| is_newest(1))
            .zip(targets.collision.and_then(registry::object))
        {
            place_shape(collision, &faces.to());
        }
    }

    /// The override for the target's first surface, and that surface's own material.
    fn surface_materials(&self, target: &Gd<MeshInstance3D>) -> [Option<Gd<Material>>; 2] {
        let id = registry::id_of(target);
        let has_surface = target.get_surface_override_material_count() > 0;
        if let Some(mesh) = target.get_mesh().filter(|_| has_surface) {
            let own = mesh.surface_get_material(0);
            let materials = [
                target.get_surface_override_material(0),
                own.filter(|own| !own.has_meta(UNSAVED)),
            ];
            *self.kept_materials.lock() =
                Some((id, materials.map(|one| one.map(SharedResource::new))));
        }
        match &*self.kept_materials.lock() {
            Some((owner, kept)) if *owner == id => kept
                .each_ref()
                .map(|one| one.as_ref().map(SharedResource::to)),
            _ => [None, None],
        }
    }

    fn place_mesh(
        &self,
        mut target: Gd<MeshInstance3D>,
        surface: &SurfaceData,
        targets: &MeshTargets,
    ) {
        let drawing = self.drawing.lock().take();
        drop(drawing);
        let (mut mesh, [overriding, own]) = (surface.to_mesh(), self.surface_materials(&target));
        mesh.set_meta(UNSAVED, &true.to_variant());
        mesh.set_custom_aabb(targets.custom_bounds);
        let ready = || {
            let mut ready = material::ready_material(None, true);
            ready.set_meta(UNSAVED, &true.to_variant());
            ready.upcast()
        };
        let has_surface = mesh.get_surface_count() > 0;
        if has_surface {
            // The engine's default material would hide the colours.
            mesh.surface_set_material(0, own.or_else(|| targets.has_colors.then(ready)).as_ref());
        }
        target.set_mesh(&mesh);
        if has_surface {
            target.set_surface_override_material(0, overriding.as_ref());
        }
    }
}

fn place_shape(mut collision: Gd<CollisionShape3D>, faces: &PackedVector3Array) {
    let old = collision
        .get_shape()
        .and_then(|shape| shape.try_cast::<ConcavePolygonShape3D>().ok());
    let mut shape = ConcavePolygonShape3D::new_gd();
    shape.set_meta(UNSAVED, &true.to_variant());
    if let Some(old) = old {
        shape.set_backface_collision_enabled(old.is_backface_collision_enabled());
        shape.set_margin(old.get_margin());
        shape.set_custom_solver_bias(old.get_custom_solver_bias());
    }
    shape.set_faces(faces);
    collision.set_shape(&shape);
}

impl Presenter for MeshOutput {
    fn present(&self) {
        let Some((targets, is_drawn)) = *self.newest.lock() else {
            return;
        };
        let old = self
            .drawing
            .lock()
            .take()
            .filter(|old| Some(old.target) == targets.target);
        if !is_drawn {
            // It stays until the mesh that replaces it has been read back.
            *self.drawing.lock() = old;
            return;
        }
        let Some(target) = targets.target.and_then(registry::object::<MeshInstance3D>) else {
            return;
        };
        let mut drawing = old.unwrap_or_else(|| DeviceDrawing::new(&target));
        let [overriding, own] = self.surface_materials(&target);
        let material = target.get_material_override().or(overriding).or(own);
        let warnings = drawing.present(target, &self.on_device, &targets, material);
        *self.drawing.lock() = Some(drawing);
        for warning in warnings {
            log::warn(&format!("{}: {warning}", Tree.label(targets.stage)));
        }
    }

    fn before_draw(&self) {
        if let Some(drawing) = &*self.drawing.lock() {
            drawing.install_materials();
        }
    }
}
