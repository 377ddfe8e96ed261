use std::sync::{Arc, OnceLock};

use compute_nodes_graph::{Kind, Library, Links, Request, Runner, Stage};
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Mesh, MeshBuffers, MeshReceiver, TrianglesTaker};
use godot::classes::{CollisionShape3D, MeshInstance3D};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use super::isosurface::{Surface, surface_before};
use crate::classes::error::CallError;
use crate::classes::job::Decoder;
use crate::classes::{ComputeBuffer, ComputeJob};
use crate::convert::choice;
use crate::engine::{MeshTargets, SurfaceData, Tree};

library_class!(
    /// Turns buffers into the mesh of a [MeshInstance3D] and the shape of a [CollisionShape3D].
    ///
    /// With no [member vertices] it takes the outputs of the last [ComputeIsosurface] before it.
    /// ```gdscript
    /// $Mesh.vertices = $Cloth
    /// $Mesh.indices = $Triangles
    /// $Mesh.target = $MeshInstance3D
    /// await $Mesh.run().wait_async()
    /// ```
    /// Only live elements count. What it makes is not saved with the scene; [method read] gives a mesh that is.
    pub struct ComputeMesh {
        /// The node that shows the mesh. Its `material_override` is the mesh's material.
        #[export]
        target: Option<Gd<MeshInstance3D>> as Link,
        /// Gets a [ConcavePolygonShape3D] of the triangles. That reads them back in either mode.
        #[export]
        collision: Option<Gd<CollisionShape3D>> as Link,
        /// One of the `MODE_*` constants.
        #[export(enum = (ReadBack, OnDevice))]
        mode: i64,
        /// The bounds for culling. With none, they are those of a mesh that is read back, or those of an
        /// isosurface's field. Any other mesh is then never culled.
        #[export]
        aabb: Aabb,
        /// A `vec3` or `vec4` for each vertex, or a struct with one named `position`.
        #[export_group(name = "Inputs")]
        #[export]
        vertices: Option<Gd<ComputeBuffer>> as Link,
        /// A `vec3` or `vec4` for each vertex, or a struct with one named `normal`. With none, they come
        /// from the triangles.
        #[export]
        normals: Option<Gd<ComputeBuffer>> as Link,
        /// A `vec3` or `vec4` for each vertex, or a struct with one named `color`.
        #[export]
        colors: Option<Gd<ComputeBuffer>> as Link,
        /// A `vec2` for each vertex, or a struct with one named `uv`.
        #[export]
        uvs: Option<Gd<ComputeBuffer>> as Link,
        /// Three ints or uints for each triangle, clockwise as seen from the front. With none, each three
        /// vertices are a triangle.
        #[export]
        indices: Option<Gd<ComputeBuffer>> as Link,
    }


    impl ComputeMesh {
        /// The target gets an [ArrayMesh], which takes any material. It is in place when the run's job ends.
        #[constant]
        const MODE_READ_BACK: i32 = 0;
        /// On [constant ComputeServer.BACKEND_FRAME] the mesh is drawn with no read-back. A shader for it
        /// includes `mesh.gdshaderinc`. On other backends it is read back.
        #[constant]
        const MODE_ON_DEVICE: i32 = 1;

        /// Reads the inputs as they are now. The job's result is an [ArrayMesh], which has no surface if
        /// there are no triangles.
        #[func]
        fn read(&self) -> Gd<ComputeJob> {
            let surface = Arc::<ReadSurface>::default();
            let reader = Reader { settings: self.settings.get(), surface: surface.clone() };
            let runner = Runner::new(Stage::new(self.stage.node, Kind::Library(Arc::new(reader))));
            let decode: Decoder = Box::new(move || Ok(surface.0.get().map(SurfaceData::to_mesh).to_variant()));
            let job = self.stage.check_thread().and_then(|()| runner.submit(&Tree, Request::Run(0.0)));
            ComputeJob::reading(job.map(|job| (job, decode)))
        }
    }
);

struct Reader {
    settings: Settings,
    surface: Arc<ReadSurface>,
}

#[derive(Default)]
struct ReadSurface(Arc<OnceLock<SurfaceData>>);

impl std::fmt::Debug for ReadSurface {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("read")
    }
}

impl MeshReceiver for ReadSurface {
    fn begin(&self, _: bool) -> Option<TrianglesTaker> {
        let slot = self.0.clone();
        Some(Box::new(move |mesh| {
            let _ = slot.set(SurfaceData::pack(&mesh)?);
            Ok(None)
        }))
    }
}

impl Library for Reader {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let (buffers, _) = self.settings.buffers(links)?;
        Ok(Box::new(Mesh {
            buffers,
            is_sound: false,
            on_device: None,
            receiver: self.surface.clone(),
        }))
    }
}

impl Settings {
    /// Also gives the isosurface that the vertices and the indices are from, if they are.
    fn buffers(&self, links: &mut Links) -> Result<(MeshBuffers, Option<Surface>), Fault> {
        let inputs = [
            ("vertices", self.vertices),
            ("normals", self.normals),
            ("colors", self.colors),
            ("uvs", self.uvs),
            ("indices", self.indices),
        ];
        let [vertices, normals, colors, uvs, indices] =
            inputs.map(|(name, link)| link.0.map(|_| links.buffer(name, link.0)).transpose());
        let (vertices, mut normals, colors, uvs, mut indices) =
            (vertices?, normals?, colors?, uvs?, indices?);
        let (vertices, surface) = match (vertices, surface_before(links)) {
            (Some(vertices), surface) => (vertices, surface.and_then(Result::ok)),
            (None, Some(surface)) => {
                let surface = surface?;
                let [vertices, its_normals, its_indices] = surface.buffers;
                normals.get_or_insert(its_normals);
                indices.get_or_insert(its_indices);
                (vertices, Some(surface))
            }
            (None, None) => {
                return Err(CallError::NoVertices.into());
            }
        };
        let buffers = MeshBuffers {
            vertices,
            normals,
            colors,
            uvs,
            indices,
        };
        let is_its = |surface: &Surface| {
            (buffers.vertices, buffers.indices) == (surface.buffers[0], Some(surface.buffers[2]))
        };
        Ok((buffers, surface.filter(is_its)))
    }

    fn is_on_device(&self) -> Result<bool, Fault> {
        choice("mode", "ComputeMesh.MODE_*", &[false, true], self.mode)
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let (buffers, surface) = self.buffers(links)?;
        let targets = MeshTargets {
            stage: links.stage().node,
            target: self.target.0,
            collision: self.collision.0,
            bounds: Some(self.aabb)
                .filter(|own| *own != Aabb::default())
                .or(surface.as_ref().and_then(|surface| surface.bounds)),
            custom_bounds: self.aabb,
            has_colors: buffers.colors.is_some(),
        };
        let (receiver, on_device) = targets.receiver(self.is_on_device()?);
        Ok(Box::new(Mesh {
            buffers,
            is_sound: surface.is_some(),
            on_device,
            receiver,
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        self.is_on_device()?;
        match self.aabb.is_finite() && self.aabb.size.to_array().iter().all(|side| *side >= 0.0) {
            true => Ok(()),
            false => Err(Fault::must_be(
                "aabb",
                "finite and have no negative size",
                self.aabb,
            )),
        }
    }
}
