use std::sync::Arc;

use compute_nodes_runtime::data::{TexelFormat, Value};
use compute_nodes_runtime::{Bound, Code, Fault, Native, Resource, Sampling, Signature, Size};
use compute_nodes_shader::PortKind;
use godot::classes::{
    CompositorEffect, DisplayServer, ICompositorEffect, RdShaderFile, RenderData,
    RenderSceneBuffersRd, Time,
};
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::PropertyInfo;
use parking_lot::Mutex;

use crate::context::{report, runtime};
use crate::convert::Optional;
use crate::device;
use crate::drawing::{Presenter, add_presenter};
use crate::sources::reload;
use crate::stage::kernel::Kernel;
use crate::stage::{Clock, KernelStep, Run, Scope, Sources, Stage, StageNode, shader_file};

const COLOR: &str = "color_image";
const DEPTH: &str = "depth_texture";
const SCENE_DATA: &str = "scene_data_block";

/// A post-process made from one compute shader.
///
/// Add it to a [Compositor] and set [member shader]. It runs once for each pixel of each view,
/// and fills in the ports `color_image` (an `rgba16f image2D`),
/// `depth_texture` (a `sampler2D`) and `scene_data_block` (a
/// uniform block), and the parameters
/// `raster_size`, `view` and `time`.
/// ```gdscript
/// var effect := ComputeEffect.new()
/// effect.shader = preload("res://grey.glsl")
/// effect.set_shader_parameter("strength", 0.5)
/// $Camera3D.compositor = Compositor.new()
/// $Camera3D.compositor.compositor_effects = [effect]
/// ```
/// ```text
/// // grey.glsl
/// #[compute]
/// #version 450
/// layout(local_size_x = 8, local_size_y = 8) in;
/// layout(binding = 0, rgba16f) uniform image2D color_image;
/// layout(push_constant) uniform Parameters { float strength; };
///
/// void main() {
///     ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
///     vec4 color = imageLoad(color_image, pixel);
///     imageStore(color_image, pixel, mix(color, color.ggga, strength));
/// }
/// ```
/// [b]Note:[/b] Only the Forward+ renderer lets a compute shader store to the colour buffer.
///
/// [b]Note:[/b] `color_image` changes in place, so a neighbouring pixel may be the old one or the new.
#[derive(GodotClass)]
#[class(tool, base = CompositorEffect)]
pub struct ComputeEffect {
    /// The compute shader; see [member ComputeKernel.shader].
    #[export]
    #[var(set)]
    shader: Option<Gd<RdShaderFile>>,
    stage: StageNode<Kernel>,
    snapshot: Arc<Snapshot>,
    base: Base<CompositorEffect>,
}

/// The plan, made on the main thread and recorded on the render thread.
struct Snapshot {
    kernel: Arc<Kernel>,
    sources: Mutex<Option<Sources>>,
    step: Mutex<Option<KernelStep>>,
    /// The last failure, so that it is logged once and not every frame.
    failure: Mutex<Option<Fault>>,
}

#[godot_api]
impl ICompositorEffect for ComputeEffect {
    fn init(base: Base<CompositorEffect>) -> Self {
        let mut effect = base.to_init_gd();
        effect.set_access_resolved_color(true);
        effect.set_access_resolved_depth(true);
        let stage = StageNode::of(effect.instance_id(), Kernel::new);
        let snapshot = Arc::new(Snapshot {
            kernel: Arc::clone(&stage),
            sources: Mutex::default(),
            step: Mutex::default(),
            failure: Mutex::default(),
        });
        add_presenter(Arc::downgrade(&snapshot) as _);
        Self {
            shader: None,
            stage,
            snapshot,
            base,
        }
    }

    fn render_callback(&mut self, _stage: i32, data: Option<Gd<RenderData>>) {
        if let Some(Err(fault)) = data.map(|data| self.snapshot.render(&data)) {
            self.snapshot.fail(fault);
        }
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        self.stage.get_property(&property)
    }

    fn on_set(&mut self, property: StringName, value: Variant) -> bool {
        self.stage.set_property(&property, &value)
    }

    fn on_get_property_list(&mut self) -> Vec<PropertyInfo> {
        // The members of the engine's block are no parameters either.
        let shader = self.stage.settings().shader().ok();
        let scene_data = shader.as_ref().and_then(|shader| {
            shader.signature.ports[shader.signature.port(SCENE_DATA).ok()?]
                .port
                .block()
        });
        let filled = shader.iter().flat_map(|shader| {
            view_parameters(&shader.signature, Vector2i::ONE, 0)
                .map(|(index, _)| &*shader.signature.parameters[index].name)
        });
        let filled: Vec<_> = filled.chain([COLOR, DEPTH, SCENE_DATA]).collect();
        let is_filled = |name: &str| {
            scene_data.is_some_and(|block| block.fixed.member(name).is_some())
                || filled.contains(&name)
        };
        let mut list = self.stage.property_list();
        list.retain(|info| {
            !info
                .property_name
                .to_string()
                .rsplit('/')
                .next()
                .is_some_and(is_filled)
        });
        list
    }

    fn on_property_get_revert(&self, property: StringName) -> Option<Variant> {
        self.stage.revert_value(&property)
    }
}

#[godot_api]
impl ComputeEffect {
    /// Binds a resource to a port; see [method ComputeKernel.bind].
    #[func]
    fn bind(&self, port: Variant, resource: Variant, #[opt(default = 0)] age: i64) -> Error {
        self.stage.outcome(self.stage.bind(&port, &resource, age))
    }

    /// Chooses how a port samples; see [method ComputeKernel.set_sampler].
    #[func]
    fn set_sampler(
        &self,
        port: Variant,
        filter: Variant,
        #[opt(default = Optional::nil())] repeat: Optional,
    ) -> Error {
        self.stage
            .outcome(self.stage.set_sampler(&port, &filter, &repeat.0))
    }

    /// Sets a parameter; see [method ComputeKernel.set_shader_parameter].
    #[func]
    fn set_shader_parameter(&self, name: StringName, value: Variant) -> Error {
        self.stage.outcome(self.stage.set_parameter(&name, &value))
    }

    /// The value set on this effect, or else the shader's default.
    #[func]
    fn get_shader_parameter(&self, name: StringName) -> Variant {
        self.stage.get_parameter(&name)
    }

    #[func]
    fn _reload_shader(&mut self) {
        if let Some(file) = &self.shader {
            reload::apply(&self.stage, file, &StringName::default());
            self.base_mut().notify_property_list_changed();
        }
    }

    #[func]
    fn set_shader(&mut self, shader: Option<Gd<RdShaderFile>>) {
        let loaded = shader
            .as_ref()
            .map(|file| shader_file::load(file, &StringName::default()));
        self.stage.set_shader(
            loaded,
            shader
                .as_ref()
                .map(shader_file::file_name)
                .unwrap_or_default(),
        );
        reload::follow(
            &self.to_gd().upcast(),
            self.shader.as_ref(),
            shader.as_ref(),
        );
        self.shader = shader;
        self.stage.wire();
        self.base_mut().notify_property_list_changed();
    }
}

impl Presenter for Snapshot {
    fn present(&self) {
        if self
            .sources
            .lock()
            .as_mut()
            .is_some_and(Sources::are_unchanged)
        {
            return;
        }
        let mut scope = Scope::empty();
        scope.has_clock = true;
        // The RIDs come with each view. Depth means nothing between two texels.
        let sampling = Sampling {
            linear: Some(false),
            repeat: None,
        };
        scope.provided = [COLOR, DEPTH, SCENE_DATA]
            .into_iter()
            .zip(1..)
            .map(|(name, stand_in)| {
                let bound = Bound::new(Resource::Native(Native(stand_in)));
                (
                    name,
                    if name == DEPTH {
                        Bound { sampling, ..bound }
                    } else {
                        bound
                    },
                )
            })
            .collect();
        scope.sources.dependencies.add(&self.kernel.base().revision);
        // A server loads the same scenes as its players, and misses nothing by drawing no effect.
        let is_headless = DisplayServer::singleton().get_name() == "headless";
        let is_wanted = self.kernel.settings().shader.is_some() && !is_headless;
        let step = is_wanted.then(|| self.plan(&mut scope));
        scope
            .warnings
            .iter()
            .for_each(|warning| godot_warn!("{warning}."));
        let step = step.and_then(|step| step.map_err(|fault| self.fail(fault)).ok());
        let old = std::mem::replace(&mut *self.step.lock(), step);
        drop(old);
        *self.sources.lock() = Some(scope.sources);
    }
}

/// The parameters that come with a view, by index. One of another type, such as a view matrix
/// named `view`, is the user's.
fn view_parameters(
    signature: &Signature,
    size: Vector2i,
    view: u32,
) -> impl Iterator<Item = (usize, Value)> {
    let size = Value::vector([size.x.into(), size.y.into()], true);
    let values = [("raster_size", size), ("view", Value::Int(view.into()))];
    values.into_iter().filter_map(|(name, value)| {
        let index = signature.parameter(name).ok()?;
        signature.parameters[index].check(&value).ok()?;
        Some((index, value))
    })
}

/// The engine would refuse a port of another kind on every frame, in its own words.
fn check_filled_ports(signature: &Signature) -> Result<(), Fault> {
    use PortKind::{SampledTexture, StorageImage, Texture, UniformBuffer};
    for name in [COLOR, DEPTH, SCENE_DATA] {
        let Ok(port) = signature.port(name) else {
            continue;
        };
        let wanted = match (name, &signature.ports[port].port.kind) {
            (COLOR, StorageImage(_))
            | (COLOR | DEPTH, SampledTexture(_) | Texture(_))
            | (SCENE_DATA, UniformBuffer(_)) => continue,
            (COLOR, _) => "an image2D or a sampler2D",
            (DEPTH, _) => "a sampler2D",
            _ => "a uniform block",
        };
        return Err(Fault::invalid(format!("port \"{name}\" must be {wanted}")));
    }
    Ok(())
}

impl Snapshot {
    fn plan(&self, scope: &mut Scope) -> Result<KernelStep, Fault> {
        if !crate::context::has_device() {
            let message = "this renderer runs no compositor effects; use Forward+";
            return Err(Fault::new(Code::Unavailable, message));
        }
        let (shader, label) = (self.kernel.settings().shader()?, self.kernel.label());
        let signature = &shader.signature;
        check_filled_ports(signature)?;
        let color = signature
            .port(COLOR)
            .ok()
            .map(|port| &signature.ports[port]);
        let format = color.and_then(|port| port.format());
        if let Some(format) = format.filter(|format| *format != TexelFormat::RGBA16F) {
            scope.warnings.push(format!(
                "{label}: port \"{COLOR}\" declares {format}, but the colour buffer is rgba16f, which some GPUs misread"
            ));
        }
        self.kernel.plan_step(scope, &label).map_err(|mut fault| {
            if fault.code == Code::Unconfigured && color.is_none() {
                let message = format!(
                    "{}; the screen's port must be named \"{COLOR}\"",
                    fault.message
                );
                fault = Fault::new(fault.code, message);
            }
            fault
        })
    }

    fn fail(&self, fault: Fault) {
        if self.failure.lock().replace(fault.clone()).as_ref() != Some(&fault) {
            report(&fault.at(self.kernel.label()));
        }
    }

    fn render(&self, data: &Gd<RenderData>) -> Result<(), Fault> {
        let mut step = self.step.lock();
        let buffers = data
            .get_render_scene_buffers()
            .and_then(|buffers| buffers.try_cast::<RenderSceneBuffersRd>().ok());
        let (Some(step), Some(buffers), Some(scene)) =
            (step.as_mut(), buffers, data.get_render_scene_data())
        else {
            return Ok(());
        };
        let pixels = buffers.get_internal_size();
        for view in 0..buffers.get_view_count() {
            let kernel = &mut step.kernel;
            let color = buffers.get_color_layer(view);
            let takes_image = |port: usize| kernel.signature().ports[port].format().is_some();
            if kernel.signature().port(COLOR).is_ok_and(takes_image) && !device::can_store_to(color)
            {
                let message =
                    "this renderer lets no compute shader store to the colour buffer; use Forward+";
                return Err(Fault::new(Code::Unavailable, message));
            }
            for (name, rid) in [
                (COLOR, color),
                (DEPTH, buffers.get_depth_layer(view)),
                (SCENE_DATA, scene.get_uniform_buffer()),
            ] {
                if let Ok(port) = kernel.signature().port(name) {
                    kernel.replace_native(port, Native(rid.to_u64()));
                }
            }
            let values: Vec<_> = view_parameters(kernel.signature(), pixels, view).collect();
            for (index, value) in values {
                kernel.set_parameter(index, &value)?;
            }
            let mut state = runtime().lock();
            let mut draft = state.begin(1)?;
            let clock = Clock {
                time: Time::singleton().get_ticks_usec() as f64 / 1e6,
                ..Clock::default()
            };
            let size = Some(Size::Invocations([
                pixels.x.max(0) as u32,
                pixels.y.max(0) as u32,
                1,
            ]));
            let dispatch = step.gather(&mut Run {
                state: &mut state,
                draft: &mut draft,
                clock,
                size,
            });
            state.submit(draft, Ok(()));
            drop(state);
            dispatch?
                .as_ref()
                .map_or(Ok(()), device::frame::dispatch_now)?;
        }
        self.failure.lock().take();
        Ok(())
    }
}
