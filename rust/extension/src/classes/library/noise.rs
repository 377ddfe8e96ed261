use std::sync::Arc;

use compute_nodes_graph::{Links, Resource, Stage};
use compute_nodes_runtime::Fault;
use compute_nodes_runtime::library::{Algorithm, Finish, Lattice, Noise, NoiseImage, check_period};
use godot::classes::{FastNoiseLite, Gradient};
use godot::prelude::*;

use super::class::{Kept, Link, Recipe, library_class};
use super::generate::{generate, settings_of, size_of};
use crate::classes::ComputeJob;
use crate::convert::BACKEND_BACKGROUND;
use crate::shared::SharedResource;
use crate::signals::Connection;

library_class!(
    /// Fills a buffer or a texture with the values of a [FastNoiseLite].
    ///
    /// Sample `(x, y)` is [method Noise.get_noise_2d] at
    /// `origin + Vector2(x, y) * step`, and likewise in 3D.
    /// ```gdscript
    /// var job = ComputeNoise.generate(noise, Vector2i(65, 65), Vector3(64, 0, 0))
    /// var heights: PackedFloat32Array = await job.wait_async()
    /// ```
    /// A change to [member noise] counts as a change for [member only_when_changed], so in a pipeline
    /// that runs every frame the output follows the resource at no other cost.
    ///
    /// The properties from [member invert] on work as those of [NoiseTexture2D] do. For colours and
/// normals a buffer gets `vec4`s, and a texture with no format of its own RGBA8. Otherwise both get floats.
    pub struct ComputeNoise {
        /// The noise to sample.
        #[export]
        noise: Option<Gd<FastNoiseLite>> as Watched,
        /// A [ComputeBuffer], which gets floats with x running fastest, or a [ComputeTexture]. It is
        /// given the right size.
        #[export]
        output: Option<Gd<Node>> as Link,
        /// How many samples to take: a [Vector2i] for 2D noise, a [Vector3i] for 3D noise. While it is
        /// zero, a texture keeps its own size, and gets 3D noise unless it is a 2D texture.
        #[export]
        size: Variant as Samples = Samples([0, 0, 1], false),
        /// Where the first sample lies. 2D noise uses x and y.
        #[export]
        origin: Vector3,
        /// The distance between samples.
        #[export]
        step: f64 = 1.0,
        /// On each axis that is not zero the noise repeats exactly after this distance, with no
        /// cross-fade. Each octave's frequency is rounded to fit. For a texture that tiles, set it to
        /// [member size] times [member step].
        #[export]
        period: Vector3,
        /// Turns the values upside down.
        #[export_group(name = "Texture")]
        #[export]
        invert: bool,
        /// Stretches the values to run from 0 to 1, so chunks no longer meet. Without it a float texture
        /// gets the values as they are, and other formats get -1 to 1 as 0 to 1.
        #[export]
        normalize: bool,
        /// Makes the texture tile, by blending more noise over its middle. [member period] needs no blending.
        #[export]
        seamless: bool,
        /// The share of the texture that [member seamless] blends.
        #[export(range = (0.0, 1.0, 0.001))]
        seamless_blend_skirt: f32 = 0.1,
        /// Turns the values into colours.
        #[export]
        color_ramp(ramp): Option<Gd<Gradient>> as Watched,
        /// Takes the values as heights, and stores their normals.
        #[export]
        as_normal_map: bool,
        /// How steep [member as_normal_map] makes the slopes.
        #[export(range = (0.0, 32.0, 0.1, or_greater))]
        bump_strength: f32 = 8.0,
    }

    impl ComputeNoise {
        /// Samples [param noise] with no nodes, from any thread. A [Vector2i] [param size] is 2D noise
        /// and a [Vector3i] 3D noise. The job's result is a [PackedFloat32Array], x running fastest.
        ///
        /// The first sample lies at [param origin], and samples are [param step] apart. [param backend] is
        /// one of the `BACKEND_*` constants of [ComputeServer]; the default keeps frames free.
        /// Chunks whose origins are multiples of [param step] agree exactly on the samples that they share.
        /// [param period] is as [member period].
        #[func]
        fn generate(
            noise: Variant,
            size: Variant,
            #[opt(default = Vector3::ZERO)] origin: Vector3,
            #[opt(default = 1.0)] step: f64,
            #[opt(default = i64::from(BACKEND_BACKGROUND))] backend: i64,
            #[opt(default = Vector3::ZERO)] period: Vector3,
        ) -> Gd<ComputeJob> {
            ComputeJob::reading(generate(&noise, &size, origin, step, backend, period))
        }
    }
);

/// As many as an 8-bit image has values.
const RAMP_COLORS: u16 = 256;

impl Settings {
    fn lattice(&self) -> Lattice {
        let Samples(size, is_3d) = self.size;
        Lattice {
            size,
            is_3d,
            origin: self.origin.to_array(),
            step: self.step,
        }
    }

    fn finish(&self) -> Finish {
        Finish {
            invert: self.invert,
            normalize: self.normalize,
            seamless: self.seamless,
            blend_skirt: self.seamless_blend_skirt,
            as_normal_map: self.as_normal_map,
            bump_strength: self.bump_strength,
        }
    }

    fn ramp(&self) -> Vec<[f32; 4]> {
        let Some(mut gradient): Option<Gd<Gradient>> = self.color_ramp.clone().show() else {
            return Vec::new();
        };
        let colors =
            (0..RAMP_COLORS).map(|i| gradient.sample(f32::from(i) / f32::from(RAMP_COLORS - 1)));
        colors.map(|Color { r, g, b, a }| [r, g, b, a]).collect()
    }
}

impl Recipe for Settings {
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        let noise: Option<Gd<FastNoiseLite>> = self.noise.clone().show();
        let noise = noise.ok_or_else(|| Fault::unset("noise"))?;
        let (settings, lattice) = (settings_of(&noise, self.period), self.lattice());
        let (finish, ramp) = (self.finish(), self.ramp());
        let is_plain =
            !(finish.invert || finish.normalize || finish.seamless || finish.as_normal_map)
                && ramp.is_empty();
        Ok(match links.resource("output", self.output.0)? {
            Resource::Buffer(output) if is_plain => Box::new(Noise {
                settings,
                lattice,
                output,
            }),
            output => Box::new(NoiseImage {
                settings,
                lattice,
                finish,
                ramp,
                output: output.id().expect("a node's resource is ours"),
            }),
        })
    }

    fn check(&self) -> Result<(), Fault> {
        self.output.check_resource("output")?;
        check_period(self.period.to_array())?;
        self.lattice().check().and(self.finish().check())
    }
}

/// The samples on each axis, and whether the noise is 3D.
#[derive(Clone, Copy)]
struct Samples([u32; 3], bool);

impl Kept<Variant> for Samples {
    fn keep(size: Variant, _: &Arc<Stage>) -> Result<Self, Fault> {
        // The inspector's revert button sets a Variant to null.
        let size = if size.is_nil() {
            Vector2i::ZERO.to_variant()
        } else {
            size
        };
        size_of(&size).map(|(size, is_3d)| Self(size, is_3d))
    }

    fn show(self) -> Variant {
        match (self.0.map(|side| side as i32), self.1) {
            (size, true) => Vector3i::from_array(size).to_variant(),
            ([x, y, _], false) => Vector2i::new(x, y).to_variant(),
        }
    }
}

/// A resource whose changes outdate the stage's plans.
#[derive(Clone, Default)]
struct Watched(Option<Arc<(Connection, SharedResource)>>);

impl<T: Inherits<godot::classes::Resource>> Kept<Option<Gd<T>>> for Watched {
    fn keep(resource: Option<Gd<T>>, stage: &Arc<Stage>) -> Result<Self, Fault> {
        Ok(Self(resource.map(SharedResource::new).map(|resource| {
            let revision = stage.revision.clone();
            Arc::new((
                Connection::on_change(Gd::clone(&resource).upcast(), move || revision.touch()),
                resource,
            ))
        })))
    }

    fn show(self) -> Option<Gd<T>> {
        Some(self.0?.1.to())
    }
}
