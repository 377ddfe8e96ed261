//! Brings a ComputeMesh's triangles to its target and to its collision shape.

mod drawing;
mod material;
mod shape;
mod surface;

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use compute_nodes_graph::{NodeId, Scene};
use compute_nodes_runtime::library::{DeviceMesh, MeshReceiver, MeshTaker};
use compute_nodes_runtime::{Fault, MainStep};
use godot::classes::{Material, MeshInstance3D};
use godot::prelude::*;
use parking_lot::Mutex;
pub use surface::SurfaceData;

use self::drawing::DeviceDrawing;
use self::shape::ShapeData;
use super::{Presenter, Tree, is_reachable};
use crate::device::runtime;
use crate::engine::error::ObjectError;
use crate::engine::kept_for;
use crate::shared::SharedResource;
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

/// Helper threads finish in any order, so the runs that are meant for one node are numbered.
#[derive(Default)]
struct Turns {
    given: AtomicU64,
    placed: AtomicU64,
}

/// What a target or a collision shape is given, by any number of stages. It lives as long as that
/// node. No lock of this is held while a node is changed, since a script may hear of that.
struct Output {
    node: NodeId,
    turns: Turns,
    /// Plans hold it, and so does `newest`.
    on_device: Mutex<Weak<DeviceMesh>>,
    /// The newest run, if that is drawn from the device.
    newest: Mutex<Option<(MeshTargets, Arc<DeviceMesh>)>>,
    /// With the last run that it has shown.
    drawing: Mutex<Option<(DeviceDrawing, u64)>>,
    /// A target's `surface_materials`, which it forgets while its mesh has no surface.
    kept_materials: Mutex<[Option<SharedResource>; 2]>,
}

struct Receiver {
    targets: MeshTargets,
    /// For the target and for the collision shape.
    outputs: [Option<Weak<Output>>; 2],
    on_device: Option<Arc<DeviceMesh>>,
}

impl fmt::Debug for Receiver {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.targets.fmt(out)
    }
}

impl MeshTargets {
    /// What gets a stage's triangles, and what the target is drawn from if it `is_on_device`.
    pub fn receiver(self, is_on_device: bool) -> (Arc<dyn MeshReceiver>, Option<Arc<DeviceMesh>>) {
        let new = |node| Output {
            node,
            turns: Turns::default(),
            on_device: Mutex::default(),
            newest: Mutex::default(),
            drawing: Mutex::default(),
            kept_materials: Mutex::default(),
        };
        let outputs = [self.target, self.collision]
            .map(|node| node.map(|node| kept_for(node, || Arc::new(new(node)))));
        let on_device = outputs[0].as_ref().filter(|_| is_on_device).map(|output| {
            let known = output.on_device.lock().upgrade();
            let mesh =
                known.unwrap_or_else(|| Arc::new(runtime().change(|state| DeviceMesh::new(state))));
            *output.on_device.lock() = Arc::downgrade(&mesh);
            mesh
        });
        let outputs = outputs.map(|output| output.as_ref().map(Arc::downgrade));
        (
            Arc::new(Receiver {
                targets: self,
                outputs,
                on_device: on_device.clone(),
            }),
            on_device,
        )
    }
}

impl MeshReceiver for Receiver {
    fn begin(&self, is_drawn: bool) -> Option<MeshTaker> {
        let targets = self.targets;
        let [mut target, collision] = self.outputs.each_ref().map(|output| {
            let output = output
                .as_ref()?
                .upgrade()
                .filter(|output| output.is_wanted())?;
            Some((output.turns.given.fetch_add(1, Relaxed) + 1, output))
        });
        if is_drawn {
            if let Some((turn, output)) = target.take() {
                output.turns.placed.fetch_max(turn, Relaxed);
                *output.newest.lock() = self.on_device.clone().map(|mesh| (targets, mesh));
            }
            collision.as_ref()?;
        }
        Some(Box::new(move |mesh| {
            let surface = target
                .as_ref()
                .map(|_| SurfaceData::pack(&mesh))
                .transpose()?;
            let shape = collision
                .as_ref()
                .map(|_| ShapeData::pack(&mesh))
                .transpose()?;
            let place = move || {
                let mesh = target
                    .zip(surface)
                    .map_or(Ok(()), |((turn, output), surface)| {
                        output.in_turn(turn, |node| output.place_mesh(node, &surface, &targets))
                    });
                let shape = collision
                    .zip(shape)
                    .map_or(Ok(()), |((turn, output), shape)| {
                        let target = targets.target.and_then(registry::object);
                        let mut placed = Ok(());
                        let in_turn =
                            output.in_turn(turn, |node| placed = shape.place(node, target));
                        in_turn.and(placed)
                    });
                mesh.and(shape)
            };
            let nodes = [targets.target, targets.collision];
            Ok(Some(MainStep::once(
                move || nodes.into_iter().flatten().all(is_reachable),
                place,
            )))
        }))
    }
}

impl Output {
    /// Does nothing if a later run is in place already.
    fn in_turn<T: GodotClass>(&self, turn: u64, place: impl FnOnce(Gd<T>)) -> Result<(), Fault> {
        let node =
            registry::object(self.node).ok_or_else(|| Fault::from(ObjectError::TargetFreed))?;
        if self.turns.placed.fetch_max(turn, Relaxed) < turn {
            place(node);
        }
        Ok(())
    }

    fn stop_drawing(&self) {
        let drawn = (self.drawing.lock().take(), self.newest.lock().take());
        drop(drawn);
    }

    /// The override for the target's first surface, and that surface's own material.
    fn surface_materials(&self, target: &Gd<MeshInstance3D>) -> [Option<Gd<Material>>; 2] {
        let has_surface = target.get_surface_override_material_count() > 0;
        if let Some(mesh) = target.get_mesh().filter(|_| has_surface) {
            let own = mesh.surface_get_material(0);
            let materials = [
                target.get_surface_override_material(0),
                own.filter(|own| !own.has_meta(UNSAVED)),
            ];
            *self.kept_materials.lock() = materials.map(|one| one.map(SharedResource::new));
        }
        self.kept_materials
            .lock()
            .each_ref()
            .map(|one| one.as_ref().map(SharedResource::to))
    }

    fn place_mesh(
        &self,
        mut target: Gd<MeshInstance3D>,
        surface: &SurfaceData,
        targets: &MeshTargets,
    ) {
        self.stop_drawing();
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

impl Presenter for Output {
    fn present(&self) {
        let newest = self.newest.lock().clone();
        let Some(((targets, mesh), target)) = newest
            .and_then(|newest| Some((newest, registry::object::<MeshInstance3D>(self.node)?)))
        else {
            return;
        };
        let (old, turn) = (self.drawing.lock().take(), self.turns.placed.load(Relaxed));
        // A script has given the target another mesh since the last run.
        if old.as_ref().is_some_and(|(_, shown)| *shown == turn) && target.get_mesh().is_some() {
            return self.stop_drawing();
        }
        let mut drawing = old.map_or_else(|| DeviceDrawing::new(&target), |(drawing, _)| drawing);
        let [overriding, own] = self.surface_materials(&target);
        let material = target.get_material_override().or(overriding).or(own);
        let warnings = drawing.present(target, &mesh, &targets, material);
        *self.drawing.lock() = Some((drawing, turn));
        for warning in warnings {
            log::warn(&format!("{}: {warning}", Tree.label(targets.stage)));
        }
    }

    fn before_draw(&self) {
        let targets = self.newest.lock().as_ref().map(|(targets, _)| *targets);
        if let Some(((drawing, _), targets)) = self.drawing.lock().as_ref().zip(targets) {
            drawing.before_draw(&targets);
        }
    }

    fn is_wanted(&self) -> bool {
        registry::exists(self.node)
    }
}
