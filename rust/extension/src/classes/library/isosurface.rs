use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use compute_nodes_graph::Links;
use compute_nodes_runtime::library::{
    Algorithm, Isosurface, Lattice, Offer, SURFACE_OFFER, SurfaceSettings,
};
use compute_nodes_runtime::{Fault, Handle, ResourceId, unsigned};
use godot::prelude::*;
use parking_lot::Mutex;

use super::class::{Link, Properties, Recipe, library_class};
use crate::classes::ComputeBuffer;
use crate::device::runtime;
use crate::engine::{Presenter, add_presenter, ticks};

library_class!(
    /// Finds the surface on which a field of samples crosses a level, as triangles.
    ///
    /// Below [member level] is solid. A [ComputeMesh] that comes after it needs no inputs.
    /// ```gdscript
    /// $Surface.field = $Density
    /// $Surface.size = Vector3i(33, 33, 33)
    /// $Surface.run()
    /// $Mesh.run()
    /// ```
    /// Chunks that share their border samples meet with no crack.
    pub struct ComputeIsosurface {
        /// A [ComputeBuffer] of floats, x running fastest, or a 3D [ComputeTexture].
        #[export]
        field: Option<Gd<Node>> as Link,
        /// How many samples the field has on each axis. A texture needs none.
        #[export]
        size: Vector3i,
        /// Samples below this are solid. NaN is not.
        #[export]
        level: f64,
        /// Where the field's first sample lies, even if that is in the margin.
        #[export]
        origin: Vector3,
        /// The distance between samples.
        #[export]
        step: f64 = 1.0,
        /// How many samples at each side serve only for normals. With 1, chunks also agree on those.
        #[export(range = (0.0, 4.0, or_greater))]
        margin: i64,
        /// The most triangles, and vertices, to make room for. A run that needs more fails and says how
        /// many. Room is never made for more than five triangles in each cell.
        #[export]
        max_triangles: i64 = 5_000_000,
        /// Gets a `vec3` for each vertex, and a counter. Each output is optional.
        #[export_group(name = "Outputs")]
        #[export]
        vertices: Option<Gd<ComputeBuffer>> as Link,
        /// Gets a unit `vec3` for each vertex, which points out of the solid.
        #[export]
        normals: Option<Gd<ComputeBuffer>> as Link,
        /// Gets three ints for each triangle, clockwise as seen from outside.
        #[export]
        indices: Option<Gd<ComputeBuffer>> as Link,
    }

    private {
        own: Arc<OwnOutputs> = OwnOutputs::new(),
    }
);

/// How long a stage must rest before its own outputs shrink.
const REST: (u64, Duration) = (10, Duration::from_millis(200));

/// They have room for the worst field. A world has hundreds of chunks that seldom change, so that is
/// given back while the stage rests.
struct OwnOutputs {
    buffers: [[Handle; 2]; 3],
    /// The tick and the time at which it was last about to run, until the outputs have shrunk.
    last_use: Mutex<Option<(u64, Instant)>>,
}

impl OwnOutputs {
    fn new() -> Arc<Self> {
        let buffers = runtime().change(|state| Isosurface::new_outputs(state));
        let own = Arc::new(Self {
            buffers,
            last_use: Mutex::default(),
        });
        add_presenter(Arc::downgrade(&own) as _);
        own
    }

    fn note_use(&self) {
        *self.last_use.lock() = Some((ticks(), Instant::now()));
    }
}

impl Presenter for OwnOutputs {
    fn present(&self) {
        let Some(used) = self
            .last_use
            .lock()
            .filter(|(tick, time)| ticks() - tick > REST.0 && time.elapsed() > REST.1)
        else {
            return;
        };
        let [vertices, normals, indices] = self.buffers.each_ref().map(|[buffer, _]| buffer.id());
        let counted = [
            (vertices, vertices),
            (normals, vertices),
            (indices, indices),
        ];
        let trimmed = counted.into_iter().try_for_each(|(buffer, counted)| {
            runtime().change(|state| state.trim_to_live(buffer, counted))
        });
        self.last_use
            .lock()
            .take_if(|last| trimmed.is_some() && *last == used);
    }
}

/// What an isosurface gives a mesh.
pub struct Surface {
    /// The vertices, the normals and the indices.
    pub buffers: [ResourceId; 3],
    pub bounds: Option<Aabb>,
}

/// That of the last isosurface before a stage.
pub fn surface_before(links: &mut Links) -> Option<Result<Surface, Fault>> {
    let provider: Arc<dyn Any + Send + Sync> = links.provider(&SURFACE_OFFER)?;
    let settings = provider.downcast::<Properties<Settings>>().ok()?.get();
    let extent = (settings.size - Vector3i::ONE).to_vector3() * settings.step as f32;
    let bounds = (settings.size.x > 0).then(|| Aabb::new(settings.origin, extent));
    Some(
        settings
            .outputs(links)
            .map(|buffers| Surface { buffers, bounds }),
    )
}

/// A count that is past 32 bits is past every limit too.
pub fn clamped(name: &'static str, value: i64) -> Result<u32, Fault> {
    unsigned(name, value).map(|value| value.min(u32::MAX as usize) as u32)
}

impl Settings {
    fn surface(&self) -> Result<SurfaceSettings, Fault> {
        let [x, y, z] = self
            .size
            .to_array()
            .map(|side| clamped("size", side.into()));
        Ok(SurfaceSettings {
            lattice: Lattice {
                size: [x?, y?, z?],
                is_3d: true,
                origin: self.origin.to_array(),
                step: self.step,
            },
            level: self.level as f32,
            margin: clamped("margin", self.margin)?,
            max_triangles: clamped("max_triangles", self.max_triangles)?,
        })
    }

    fn outputs(&self, links: &mut Links) -> Result<[ResourceId; 3], Fault> {
        let mut outputs = self.own.buffers.each_ref().map(|[buffer, _]| buffer.id());
        let named = [
            ("vertices", self.vertices),
            ("normals", self.normals),
            ("indices", self.indices),
        ];
        for (output, (name, link)) in outputs
            .iter_mut()
            .zip(named)
            .filter(|(_, (_, link))| link.0.is_some())
        {
            *output = links.buffer(name, link.0)?;
        }
        Ok(outputs)
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let field = self.field.buffer_or_texture("field", links)?;
        let own = self.own.clone();
        links.before_each_run(move || {
            own.note_use();
            Ok(())
        });
        Ok(Box::new(Isosurface {
            settings: self.surface()?,
            field,
            outputs: self.outputs(links)?,
        }))
    }

    fn check(&self) -> Result<(), Fault> {
        self.field.check_resource("field")?;
        self.surface()?.check()
    }

    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        Some((&SURFACE_OFFER, Vec::new()))
    }
}
