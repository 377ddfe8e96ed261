use std::sync::Arc;

use compute_nodes_graph::Kind;
use compute_nodes_runtime::Fault;
use godot::classes::compositor_effect::EffectCallbackType;
use godot::classes::{CompositorEffect, ICompositorEffect, RdShaderFile, RenderData};
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::PropertyInfo;

use super::effect_pass::EffectPass;
use super::effect_ports::{Filling, SCENE_DATA, view_parameters};
use super::stage_node::OwnedStage;
use crate::convert::Optional;
use crate::registry::{base_in_init, id_of};
use crate::sources::{link, reload, shader_file};

const MAX_SCALE: f64 = 4.0;

/// A post-process made from one compute shader.
///
/// Add it to a [Compositor] and set [member shader]. It runs once for each pixel of each view,
/// and fills in the ports `color_image` (an `rgba16f image2D`),
/// `depth_texture` (a `sampler2D`) and `scene_data_block` (a
/// uniform block), and the parameters
/// `raster_size`, `view` and `time`.
///
/// Unless you bind them, it also fills `screen_texture` (a copy of the colours), `normal_roughness_texture`
/// and `velocity_texture`. An image or sampler named `temp_*` is a texture that a compositor's effects share.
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
/// [b]Note:[/b] `color_image` changes in place, so read a pixel's neighbours from `screen_texture`.
#[derive(GodotClass)]
#[class(tool, base = CompositorEffect)]
pub struct ComputeEffect {
    /// Which entry of the shader's `#[versions]` section, or which WGSL entry point, to run.
    #[export]
    #[var(set)]
    shader_version: StringName,
    /// The compute shader; see [member ComputeKernel.shader].
    #[export]
    #[var(get, set)]
    shader: Option<Gd<RdShaderFile>>,
    /// The share of the view's pixels, along each side, that the shader runs for. It gives
    /// `raster_size`, and the size of the `temp_*` textures that this effect writes.
    #[export(range = (0.01, 4.0, 0.001))]
    #[var(set)]
    resolution_scale: f64,
    pass: Arc<EffectPass>,
    stage: OwnedStage,
    base: Base<CompositorEffect>,
}

#[godot_api]
impl ICompositorEffect for ComputeEffect {
    fn init(base: Base<CompositorEffect>) -> Self {
        // SAFETY: it is only borrowed, and only in this function.
        let mut effect = unsafe { base_in_init(&base) };
        // Godot 4.4's constructor registers a callback that reaches only scripts. This replaces it.
        effect.set_effect_callback_type(EffectCallbackType::POST_TRANSPARENT);
        effect.set_access_resolved_color(true);
        effect.set_access_resolved_depth(true);
        let stage = OwnedStage::new(id_of(&effect), Kind::kernel());
        Self {
            shader_version: StringName::default(),
            shader: None,
            resolution_scale: 1.0,
            pass: EffectPass::new(Arc::clone(&stage)),
            stage,
            base,
        }
    }

    fn render_callback(&mut self, moment: i32, data: Option<Gd<RenderData>>) {
        data.inspect(|data| {
            self.pass
                .render((&self.base(), moment), data, self.resolution_scale)
        });
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        self.stage.get_property(&property)
    }

    fn on_set(&mut self, property: StringName, value: Variant) -> bool {
        self.stage.set_property(&property, &value)
    }

    fn on_get_property_list(&mut self) -> Vec<PropertyInfo> {
        // The members of the engine's block are no parameters either.
        let shader = self.stage.kernel().and_then(|kernel| kernel.shader().ok());
        let scene_data = shader.as_ref().and_then(|shader| {
            shader.signature.ports[shader.signature.port(SCENE_DATA).ok()?]
                .port
                .block()
        });
        let filled = shader.iter().flat_map(|shader| {
            view_parameters(&shader.signature, Vector2i::ONE, 0)
                .map(|(index, _)| &*shader.signature.parameters[index].name)
        });
        let ports = shader.iter().flat_map(|shader| &shader.signature.ports);
        let fixed = ports.filter(|port| Filling::of(port).is_some_and(Filling::is_fixed));
        let filled: Vec<_> = filled.chain(fixed.map(|port| &*port.name)).collect();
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
        self.stage
            .outcome(self.stage.bind_port(&port, &resource, age))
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
        self.stage
            .outcome(self.stage.set_shader_parameter(&name, &value))
    }

    /// The value set on this effect, or else the shader's default.
    #[func]
    fn get_shader_parameter(&self, name: StringName) -> Variant {
        self.stage.get_shader_parameter(&name)
    }

    #[func]
    fn _reload_shader(&mut self) {
        if let Some(file) = &self.shader {
            self.stage.reload(file, &self.shader_version);
            self.base_mut().notify_property_list_changed();
        }
    }

    #[func]
    fn get_shader(&self) -> Option<Gd<RdShaderFile>> {
        self.shader.clone().inspect(link::restore)
    }

    #[func]
    fn set_shader(&mut self, shader: Option<Gd<RdShaderFile>>) {
        reload::follow(
            &self.to_gd().upcast(),
            self.shader.as_ref(),
            shader.as_ref(),
        );
        self.shader = shader;
        self.load();
    }

    #[func]
    fn set_resolution_scale(&mut self, scale: f64) {
        match scale > 0.0 && scale <= MAX_SCALE {
            true => self.resolution_scale = scale,
            false => {
                self.stage.outcome(Err(Fault::must_be(
                    "resolution_scale",
                    format_args!("above 0 and at most {MAX_SCALE}"),
                    scale,
                )));
            }
        }
    }

    #[func]
    fn set_shader_version(&mut self, version: StringName) {
        self.shader_version = version;
        self.load();
    }
}

impl ComputeEffect {
    fn load(&mut self) {
        let file = self.shader.as_ref();
        let loaded =
            file.map(|file| shader_file::load(file, &self.shader_version, "shader_version"));
        self.stage
            .set_shader(loaded, file.map(shader_file::file_name).unwrap_or_default());
        self.stage.rewire();
        self.base_mut().notify_property_list_changed();
    }
}
