use std::sync::Arc;

use compute_nodes_runtime::library::{Algorithm, Finish, Lattice, Noise, NoiseImage};
use compute_nodes_runtime::{Code, Fault, Resource};
use godot::classes::object::ConnectFlags;
use godot::classes::{FastNoiseLite, Gradient};
use godot::prelude::*;

use super::generate;
use super::stage::{Library, Link, Settings, library_node};
use crate::classes::ComputeJob;
use crate::context::{BACKEND_BACKGROUND, Shared};
use crate::convert::describe;
use crate::pump;
use crate::registry::{self, Entry};
use crate::stage::{Scope, StageBase, StageNode, stage_class};

stage_class!(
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
    /// The properties from [member invert] on apply only to a texture, as those of [NoiseTexture2D]
    /// do. A texture with no format of its own gets 32-bit floats, or for colours and normals RGBA8.
    pub struct ComputeNoise {
        /// The noise to sample.
        #[export]
        #[var(get, set)]
        noise: PhantomVar<Option<Gd<FastNoiseLite>>>,
        /// A [ComputeBuffer], which gets floats with x running fastest, or a [ComputeTexture]. It is
        /// given the right size.
        #[export]
        #[var(get, set)]
        output: PhantomVar<Option<Gd<Node>>>,
        /// How many samples to take: a [Vector2i] for 2D noise, a [Vector3i] for 3D noise. While it is
        /// zero, a texture keeps its own size, and gets 3D noise unless it is a 2D texture.
        #[export]
        #[var(get, set)]
        size: PhantomVar<Variant>,
        /// Where the first sample lies. 2D noise uses x and y.
        #[export]
        #[var(get, set)]
        origin: PhantomVar<Vector3>,
        /// The distance between samples.
        #[export]
        #[var(get, set)]
        step: PhantomVar<f64>,
        /// Turns the values upside down.
        #[export_group(name = "Texture")]
        #[export]
        #[var(get, set)]
        invert: PhantomVar<bool>,
        /// Stretches the values to run from 0 to 1, so chunks no longer meet. Without it a float texture
        /// gets the values as they are, and other formats get -1 to 1 as 0 to 1.
        #[export]
        #[var(get, set)]
        normalize: PhantomVar<bool>,
        /// Makes the texture tile, by blending more noise over its middle.
        #[export]
        #[var(get, set)]
        seamless: PhantomVar<bool>,
        /// The share of the texture that [member seamless] blends.
        #[export(range = (0.0, 1.0, 0.001))]
        #[var(get, set)]
        seamless_blend_skirt: PhantomVar<f32>,
        /// Turns the values into colours.
        #[export]
        #[var(get, set)]
        color_ramp: PhantomVar<Option<Gd<Gradient>>>,
        /// Takes the values as heights, and stores their normals.
        #[export]
        #[var(get, set)]
        as_normal_map: PhantomVar<bool>,
        /// How steep [member as_normal_map] makes the slopes.
        #[export(range = (0.0, 32.0, 0.1, or_greater))]
        #[var(get, set)]
        bump_strength: PhantomVar<f32>,
        stage: StageNode<Library<Properties>>,
        base: Base<Node>,
    }

    impl ComputeNoise {
        /// Samples [param noise] with no nodes, from any thread. A [Vector2i] [param size] is 2D noise
        /// and a [Vector3i] 3D noise. The job's result is a [PackedFloat32Array], x running fastest.
        ///
        /// The first sample lies at [param origin], and samples are [param step] apart. [param backend] is
        /// one of the `BACKEND_*` constants of [ComputeServer]; the default keeps frames free.
        /// Chunks whose origins are multiples of [param step] agree exactly on the samples that they share.
        #[func]
        fn generate(
            noise: Variant,
            size: Variant,
            #[opt(default = Vector3::ZERO)] origin: Vector3,
            #[opt(default = 1.0)] step: f64,
            #[opt(default = i64::from(BACKEND_BACKGROUND))] backend: i64,
        ) -> Gd<ComputeJob> {
            generate::generate(&noise, &size, origin, step, backend)
        }

        #[func]
        fn get_noise(&self) -> Option<Gd<FastNoiseLite>> {
            Some(self.stage.settings().noise?.resource.0.clone())
        }

        #[func]
        fn set_noise(&self, noise: Option<Gd<FastNoiseLite>>) {
            let noise = noise.map(|noise| Watched::new(noise, self.stage.base()));
            self.stage.change(|settings| settings.noise = noise);
        }

        #[func]
        fn get_output(&self) -> Option<Gd<Node>> {
            registry::node(self.stage.settings().output.0?)
        }

        #[func]
        fn set_output(&self, output: Option<Gd<Node>>) {
            let is_resource = |node: &Gd<Node>| matches!(registry::find(node.instance_id()), Some(Entry::Resource(..)));
            self.stage.outcome(match output.as_ref().filter(|node| !is_resource(node)) {
                Some(node) => Err(Fault::invalid(format!(
                    "output must be a ComputeBuffer or a ComputeTexture, but got {}",
                    describe(&node.to_variant())
                ))),
                None => {
                    self.stage.change(|settings| settings.output = Link::to(output));
                    Ok(())
                }
            });
        }

        #[func]
        fn get_size(&self) -> Variant {
            let lattice = self.stage.settings().lattice;
            match (lattice.size.map(|side| side as i32), lattice.is_3d) {
                (size, true) => Vector3i::from_array(size).to_variant(),
                ([x, y, _], false) => Vector2i::new(x, y).to_variant(),
            }
        }

        #[func]
        fn set_size(&self, size: Variant) {
            // The inspector's revert button sets a Variant to null.
            let size = if size.is_nil() { Vector2i::ZERO.to_variant() } else { size };
            self.stage.outcome(generate::size_of(&size).map(|(size, is_3d)| {
                self.stage.try_change(|settings| settings.lattice = Lattice { size, is_3d, ..settings.lattice }, Properties::check);
            }));
        }

        #[func]
        fn get_origin(&self) -> Vector3 {
            Vector3::from_array(self.stage.settings().lattice.origin)
        }

        #[func]
        fn set_origin(&self, origin: Vector3) {
            self.stage.try_change(|settings| settings.lattice.origin = origin.to_array(), Properties::check);
        }

        #[func]
        fn get_step(&self) -> f64 {
            self.stage.settings().lattice.step
        }

        #[func]
        fn set_step(&self, step: f64) {
            self.stage.try_change(|settings| settings.lattice.step = step, Properties::check);
        }

        #[func]
        fn get_invert(&self) -> bool {
            self.stage.settings().finish.invert
        }

        #[func]
        fn set_invert(&self, invert: bool) {
            self.stage.change(|settings| settings.finish.invert = invert);
        }

        #[func]
        fn get_normalize(&self) -> bool {
            self.stage.settings().finish.normalize
        }

        #[func]
        fn set_normalize(&self, normalize: bool) {
            self.stage.change(|settings| settings.finish.normalize = normalize);
        }

        #[func]
        fn get_seamless(&self) -> bool {
            self.stage.settings().finish.seamless
        }

        #[func]
        fn set_seamless(&self, seamless: bool) {
            self.stage.change(|settings| settings.finish.seamless = seamless);
        }

        #[func]
        fn get_as_normal_map(&self) -> bool {
            self.stage.settings().finish.as_normal_map
        }

        #[func]
        fn set_as_normal_map(&self, as_normal_map: bool) {
            self.stage.change(|settings| settings.finish.as_normal_map = as_normal_map);
        }

        #[func]
        fn get_seamless_blend_skirt(&self) -> f32 {
            self.stage.settings().finish.blend_skirt
        }

        #[func]
        fn set_seamless_blend_skirt(&self, seamless_blend_skirt: f32) {
            self.stage.try_change(|settings| settings.finish.blend_skirt = seamless_blend_skirt, Properties::check);
        }

        #[func]
        fn get_bump_strength(&self) -> f32 {
            self.stage.settings().finish.bump_strength
        }

        #[func]
        fn set_bump_strength(&self, bump_strength: f32) {
            self.stage.try_change(|settings| settings.finish.bump_strength = bump_strength, Properties::check);
        }

        #[func]
        fn get_color_ramp(&self) -> Option<Gd<Gradient>> {
            Some(self.stage.settings().color_ramp?.resource.0.clone())
        }

        #[func]
        fn set_color_ramp(&self, ramp: Option<Gd<Gradient>>) {
            let ramp = ramp.map(|ramp| Watched::new(ramp, self.stage.base()));
            self.stage.change(|settings| settings.color_ramp = ramp);
        }
    }
);
library_node!(
    ComputeNoise: noise, output, size, origin, step, invert, normalize, seamless,
    seamless_blend_skirt, color_ramp, as_normal_map, bump_strength
);

/// As many as an 8-bit image has values.
const RAMP_COLORS: u16 = 256;

#[derive(Clone)]
struct Properties {
    noise: Option<Arc<Watched<FastNoiseLite>>>,
    output: Link,
    lattice: Lattice,
    finish: Finish,
    color_ramp: Option<Arc<Watched<Gradient>>>,
}

impl Default for Properties {
    fn default() -> Self {
        Self {
            noise: None,
            output: Link::default(),
            lattice: Lattice {
                size: [0, 0, 1],
                is_3d: false,
                origin: [0.0; 3],
                step: 1.0,
            },
            finish: Finish {
                invert: false,
                normalize: false,
                seamless: false,
                blend_skirt: 0.1,
                as_normal_map: false,
                bump_strength: 8.0,
            },
            color_ramp: None,
        }
    }
}

impl Properties {
    fn check(&self) -> Result<(), Fault> {
        self.lattice.check().and(self.finish.check())
    }

    fn ramp(&self) -> Vec<[f32; 4]> {
        let Some(mut gradient) = self.color_ramp.as_ref().map(|ramp| ramp.resource.0.clone())
        else {
            return Vec::new();
        };
        let colors =
            (0..RAMP_COLORS).map(|i| gradient.sample(f32::from(i) / f32::from(RAMP_COLORS - 1)));
        colors.map(|Color { r, g, b, a }| [r, g, b, a]).collect()
    }
}

impl Settings for Properties {
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault> {
        let noise = self
            .noise
            .as_ref()
            .ok_or_else(|| Fault::new(Code::Unconfigured, "noise is not set"))?;
        let (settings, lattice) = (generate::settings_of(&noise.resource), self.lattice);
        Ok(match self.output.resource("output", scope)? {
            Resource::Texture(output) => Box::new(NoiseImage {
                settings,
                lattice,
                finish: self.finish,
                ramp: self.ramp(),
                output,
            }),
            _ => Box::new(Noise {
                settings,
                lattice,
                output: self.output.buffer("output", scope)?,
            }),
        })
    }
}

/// A resource whose changes outdate a stage's plans.
struct Watched<T: Inherits<Object>> {
    resource: Shared<Gd<T>>,
    handler: Shared<Callable>,
}

impl<T: Inherits<Object>> Watched<T> {
    fn new(resource: Gd<T>, stage: &StageBase) -> Arc<Self> {
        let revision = stage.revision.clone();
        let handler = Callable::from_sync_fn("ComputeNoise.changed", move |_| revision.touch());
        pump::connect_quietly(
            &mut resource.clone().upcast(),
            "changed",
            &handler,
            ConnectFlags::from_ord(0),
        );
        Arc::new(Self {
            resource: Shared(resource),
            handler: Shared(handler),
        })
    }
}

impl<T: Inherits<Object>> Drop for Watched<T> {
    fn drop(&mut self) {
        self.resource
            .0
            .clone()
            .upcast::<Object>()
            .disconnect("changed", &self.handler);
    }
}
