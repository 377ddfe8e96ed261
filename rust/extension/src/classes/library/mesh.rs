use std::sync::{Arc, OnceLock};

use compute_nodes_graph::{Kind, Library, Links, Request, Runner, Stage};
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{
    Algorithm, HeightGrid, HeightInputs, Mesh, MeshBuffers, MeshReceiver, MeshSource, MeshTaker,
};
use godot::classes::{CollisionShape3D, MeshInstance3D};
use godot::prelude::*;

use super::class::{Link, Recipe, library_class};
use super::heights::Heights;
use super::isosurface::{Surface, clamped, surface_before};
use crate::classes::error::CallError;
use crate::classes::job::Decoder;
use crate::classes::{ComputeBuffer, ComputeJob};
use crate::convert::choice;
use crate::engine::{EVERYWHERE, MeshTargets, SurfaceData, Tree};

library_class!(
    /// Turns buffers or a height field into the mesh of a [MeshInstance3D] and the shape of a [CollisionShape3D].
    ///
    /// With no [member vertices] or [member heights] it takes the outputs of the last [ComputeIsosurface] before it.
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
        ///
        /// From [member heights] it gets a [HeightMapShape3D], with no skirt. The node is then moved and scaled so
        /// that the shape lies on the target's mesh, or with no target so that it starts where the node was.
        #[export]
        collision: Option<Gd<CollisionShape3D>> as Link,
        /// One of the `MODE_*` constants.
        #[export(enum = (ReadBack, OnDevice))]
        mode: i64,
        /// The bounds for culling. With none, they are those of a mesh that is read back, or those of an
        /// isosurface's field or of [member grid_size]. Any other mesh is then never culled.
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
        /// A `vec3` or `vec4` for each vertex, or a struct with one named `color`. A height field takes one
        /// for each sample.
        #[export]
        colors: Option<Gd<ComputeBuffer>> as Link,
        /// A `vec2` for each vertex, or a struct with one named `uv`.
        #[export]
        uvs: Option<Gd<ComputeBuffer>> as Link,
        /// Three ints or uints for each triangle, clockwise as seen from the front. With none, each three
        /// vertices are a triangle.
        #[export]
        indices: Option<Gd<ComputeBuffer>> as Link,
        /// Makes the mesh a grid from the origin along +x and +z, with normals and with UVs from 0 to 1. It is a
        /// [ComputeBuffer] of floats or of structs with one named `height`, x running fastest, or the red
        /// channel of a 2D [ComputeTexture]. A script can also give it any [Texture2D].
        #[export_group(name = "Height Field")]
        #[export]
        heights: Variant as Heights,
        /// How many samples [member heights] has along x and z, with the margin. A texture needs none.
        #[export]
        grid_size: Vector2i,
        /// The distance between samples.
        #[export]
        step: f64 = 1.0,
        /// How many samples at each side serve only for normals. With 1, chunks also agree on those. The first
        /// sample inside the margin is at the origin.
        #[export(range = (0.0, 4.0, or_greater))]
        margin: i64,
        /// How far a wall hangs down from the grid's edge. It hides the cracks between chunks of different steps.
        #[export(range = (0.0, 100.0, 0.01, or_greater))]
        skirt: f64,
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
    fn begin(&self, _: bool) -> Option<MeshTaker> {
        let slot = self.0.clone();
        Some(Box::new(move |mesh| {
            let _ = slot.set(SurfaceData::pack(&mesh)?);
            Ok(None)
        }))
    }
}

impl Library for Reader {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let (source, _) = self.settings.source(links)?;
        Ok(Box::new(Mesh {
            source,
            is_sound: false,
            on_device: None,
            receiver: self.surface.clone(),
        }))
    }
}

impl Settings {
    fn grid(&self) -> Result<HeightGrid, Fault> {
        let [x, z] = self
            .grid_size
            .to_array()
            .map(|side| clamped("grid_size", side.into()));
        Ok(HeightGrid {
            size: [x?, z?],
            margin: clamped("margin", self.margin)?,
            step: self.step,
            skirt: self.skirt as f32,
        })
    }

    /// Also gives the isosurface that the vertices and the indices are from, if they are.
    fn source(&self, links: &mut Links) -> Result<(MeshSource, Option<Surface>), Fault> {
        let inputs = [
            ("vertices", self.vertices),
            ("normals", self.normals),
            ("colors", self.colors),
            ("uvs", self.uvs),
            ("indices", self.indices),
        ];
        let is_surplus = |(name, link): &&(&str, Link)| *name != "colors" && link.0.is_some();
        if let Some((name, _)) =
            (inputs.iter().find(is_surplus)).filter(|_| self.heights.0.is_some())
        {
            return Err(CallError::BesideHeights(name).into());
        }
        let [vertices, normals, colors, uvs, indices] =
            inputs.map(|(name, link)| link.0.map(|_| links.buffer(name, link.0)).transpose());
        let (vertices, mut normals, colors, uvs, mut indices) =
            (vertices?, normals?, colors?, uvs?, indices?);
        if let Some(heights) = &self.heights.0 {
            let inputs = HeightInputs {
                grid: self.grid()?,
                heights: Heights::find(heights, links)?,
                colors,
            };
            return Ok((MeshSource::Heights(inputs), None));
        }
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
        Ok((MeshSource::Buffers(buffers), surface.filter(is_its)))
    }

    fn is_on_device(&self) -> Result<bool, Fault> {
        choice("mode", "ComputeMesh.MODE_*", &[false, true], self.mode)
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let (source, surface) = self.source(links)?;
        let (is_sound, bounds) = match source {
            MeshSource::Heights(HeightInputs { grid, .. }) => {
                let [x, z] = grid.extent();
                let low = Vector3::new(0.0, EVERYWHERE.position.y, 0.0);
                let bounds = Aabb::new(low, Vector3::new(x, EVERYWHERE.size.y, z));
                (true, (grid.size != [0; 2]).then_some(bounds))
            }
            MeshSource::Buffers(_) => (
                surface.is_some(),
                surface.and_then(|surface| surface.bounds),
            ),
        };
        let targets = MeshTargets {
            stage: links.stage().node,
            target: self.target.0,
            collision: self.collision.0,
            bounds: Some(self.aabb)
                .filter(|own| *own != Aabb::default())
                .or(bounds),
            custom_bounds: self.aabb,
            has_colors: self.colors.0.is_some(),
        };
        let (receiver, on_device) = targets.receiver(self.is_on_device()?);
        Ok(Box::new(Mesh {
            source,
            is_sound,
            on_device,
            receiver,
        }))
    }

    fn adjust(&self, property: &mut godot::register::info::PropertyInfo) {
        if property.property_name == "heights" {
            self.heights.describe(property);
        }
    }

    fn check(&self) -> Result<(), Fault> {
        self.is_on_device()?;
        self.grid()?.check()?;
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
