//! Tells whether the engine can draw a MultiMesh's mesh indirectly.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_graph::NodeId;
use godot::classes::mesh::PrimitiveType;
use godot::classes::{ArrayMesh, Mesh, MultiMesh, RenderingServer};
use godot::prelude::*;

use crate::device::IndirectMesh;
use crate::registry;
use crate::shared::SharedResource;
use crate::signals::Connection;

/// Follows one mesh at a time.
#[derive(Default)]
pub struct MeshSurvey {
    known: Option<Known>,
    version: u64,
}

struct Known {
    mesh: InstanceId,
    changes: Arc<AtomicU64>,
    _watch: Connection,
    /// What differs once the surfaces have other sizes, and the answer for that.
    answer: Option<(Vec<u64>, bool)>,
    copy: Option<PlainCopy>,
}

/// The engine would draw a level of detail with the whole mesh's number of indices. So the renderer
/// is given this copy that has none, for as long as it lives.
struct PlainCopy {
    mesh: SharedResource,
    multimesh: NodeId,
}

impl PlainCopy {
    /// The engine tells the levels only with the mesh's data, so this waits for the device.
    fn of(mesh: &Gd<ArrayMesh>, multimesh: NodeId) -> Option<Self> {
        (0..mesh.get_surface_count())
            .find(|surface| mesh.surface_get_array_index_len(*surface) > 0)?;
        let surfaces = mesh.get("_surfaces");
        let each = surfaces.to::<VarArray>();
        let levels = each
            .iter_shared()
            .filter_map(|surface| surface.to::<VarDictionary>().remove("lods"));
        (levels.count() > 0).then(|| {
            let mut copy = ArrayMesh::new_gd();
            copy.set("_blend_shape_names", &mesh.get("_blend_shape_names"));
            copy.set("_surfaces", &surfaces);
            Self {
                mesh: SharedResource::new(copy),
                multimesh,
            }
        })
    }
}

impl Drop for PlainCopy {
    fn drop(&mut self) {
        if let Some(multimesh) = registry::object::<MultiMesh>(self.multimesh)
            && let Some(own) = multimesh.get_mesh()
        {
            RenderingServer::singleton().multimesh_set_mesh(multimesh.get_rid(), own.get_rid());
        }
    }
}

impl MeshSurvey {
    /// For when the MultiMesh is drawn in another way.
    pub fn rest(&mut self) {
        self.known.take_if(|known| known.copy.is_some());
    }

    pub fn indirect(&mut self, mesh: Gd<Mesh>, multimesh: NodeId) -> Option<IndirectMesh> {
        // This has a PrimitiveMesh catch up with its properties.
        let rid = mesh.get_rid();
        self.known.take_if(|known| known.mesh != mesh.instance_id());
        let known = self.known.get_or_insert_with(|| Known::new(&mesh));
        let array = mesh.clone().try_cast::<ArrayMesh>().ok();
        let version_of = |known: &Known| match &array {
            Some(array) if known.copy.is_none() => sizes(array),
            _ => vec![known.changes.load(Relaxed)],
        };
        if known
            .answer
            .as_ref()
            .is_none_or(|(old, _)| *old != version_of(known))
        {
            let is_plain = match &array {
                // Some devices cannot draw points indirectly.
                Some(array) => (0..array.get_surface_count()).all(|surface| {
                    array.surface_get_primitive_type(surface) != PrimitiveType::POINTS
                }),
                // The other kinds can change with no signal.
                None => mesh.is_class("PrimitiveMesh") && !mesh.is_class("PointMesh"),
            };
            known.copy = array
                .as_ref()
                .filter(|_| is_plain)
                .and_then(|array| PlainCopy::of(array, multimesh));
            known.answer = Some((version_of(known), is_plain));
            self.version += 1;
        }
        let surfaces = mesh.get_surface_count() as usize;
        (surfaces > 0 && matches!(known.answer, Some((_, true)))).then_some(IndirectMesh {
            rid: known.copy.as_ref().map_or(rid, |copy| copy.mesh.get_rid()),
            surfaces,
            version: self.version,
        })
    }
}

impl Known {
    fn new(mesh: &Gd<Mesh>) -> Self {
        let changes = Arc::<AtomicU64>::default();
        let counted = changes.clone();
        Self {
            mesh: mesh.instance_id(),
            changes,
            _watch: Connection::on_change(mesh.clone().upcast(), move || {
                _ = counted.fetch_add(1, Relaxed)
            }),
            answer: None,
            copy: None,
        }
    }
}

fn sizes(mesh: &ArrayMesh) -> Vec<u64> {
    let lengths = |surface| {
        [
            mesh.surface_get_array_len(surface),
            mesh.surface_get_array_index_len(surface),
        ]
    };
    (0..mesh.get_surface_count())
        .flat_map(lengths)
        .map(|length| length as u64)
        .collect()
}
