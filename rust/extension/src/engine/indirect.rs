//! Tells whether the engine can draw a MultiMesh's mesh indirectly.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use godot::classes::mesh::PrimitiveType;
use godot::classes::{ArrayMesh, Mesh, RenderingServer};
use godot::prelude::*;

use crate::device::IndirectMesh;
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
}

impl MeshSurvey {
    pub fn indirect(&mut self, mesh: Gd<Mesh>) -> Option<IndirectMesh> {
        // This has a PrimitiveMesh catch up with its properties.
        let rid = mesh.get_rid();
        self.known.take_if(|known| known.mesh != mesh.instance_id());
        let known = self.known.get_or_insert_with(|| Known::new(&mesh));
        let array = mesh.clone().try_cast::<ArrayMesh>().ok();
        let sizes = match &array {
            Some(array) => sizes(array),
            None => vec![known.changes.load(Relaxed)],
        };
        if known.answer.as_ref().is_none_or(|(old, _)| *old != sizes) {
            let is_plain = match &array {
                Some(array) => is_plain(array),
                // The other kinds can change with no signal.
                None => mesh.is_class("PrimitiveMesh") && !mesh.is_class("PointMesh"),
            };
            known.answer = Some((sizes, is_plain));
            self.version += 1;
        }
        let surfaces = mesh.get_surface_count() as usize;
        (surfaces > 0 && matches!(known.answer, Some((_, true)))).then_some(IndirectMesh {
            rid,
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

/// The engine would draw a level of detail with the whole mesh's number of indices, and on some
/// devices it cannot draw points indirectly. It tells the levels only with the mesh's data, so this
/// waits for the device.
fn is_plain(mesh: &Gd<ArrayMesh>) -> bool {
    (0..mesh.get_surface_count()).all(|surface| {
        let has_levels = || {
            let data = RenderingServer::singleton().mesh_get_surface(mesh.get_rid(), surface);
            data.contains_key("lods")
        };
        let is_indexed = mesh.surface_get_array_index_len(surface) > 0;
        mesh.surface_get_primitive_type(surface) != PrimitiveType::POINTS
            && !(is_indexed && has_levels())
    })
}
