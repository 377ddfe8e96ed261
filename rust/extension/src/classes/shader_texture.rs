//! The textures that a compute shader makes with no node.

use std::sync::Arc;

use compute_nodes_graph::Kind;
use compute_nodes_runtime::{Fault, Lane, TextureKind};
use godot::classes::image::Format as ImageFormat;
use godot::classes::notify::ObjectNotification;
use godot::classes::{IImageTexture, ITexture3D, Image, ImageTexture, RdShaderFile, Texture3D};
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::PropertyInfo;

use super::properties::for_resource;
use super::stage_node::OwnedStage;
use super::suggestions::suggest_versions;
use crate::convert::{Optional, to_backend, to_lane, within};
use crate::device::blank;
use crate::engine::{Format, Generator, is_headless, stored_images, to_target};
use crate::log::report;
use crate::registry::{base_in_init, id_of};
use crate::sources::{hints, link, reload, shader_file};

const MAX_SIDE_2D: i32 = 16384;
const MAX_SIDE_3D: i32 = 2048;

/// What the two classes share.
struct Maker {
    stage: OwnedStage,
    generator: Arc<Generator>,
}

impl Maker {
    fn new(texture: &Gd<impl Inherits<Resource>>, format: Format, rid: Option<Rid>) -> Self {
        let stage = OwnedStage::new(id_of(texture), Kind::kernel());
        stage.change_options(|options| options.lane = Some(Lane::Background));
        let generator = Generator::new(&stage, format, rid);
        Self { stage, generator }
    }

    fn edit(&self, outcome: Result<(), Fault>) -> Error {
        self.generator.note_edit();
        self.stage.outcome(outcome)
    }

    fn check_input(&self, resource: &Variant) -> Result<(), Fault> {
        let target = to_target(resource).ok().flatten();
        target.map_or(Ok(()), |target| self.generator.check_input(target))
    }

    fn set_size(&self, size: [i32; 3], most: i32) -> bool {
        let checked = (size.iter()).try_for_each(|side| within("size", *side, 1..=most).map(drop));
        let change = |format: &mut Format| format.size = size.map(|side| side as u32);
        self.edit(checked.map(|()| self.generator.change_format(change))) == Error::OK
    }

    fn size(&self) -> [i32; 3] {
        self.generator.format().size.map(|side| side as i32)
    }

    fn set_property(&self, property: &StringName, value: &Variant) -> bool {
        if property.begins_with("binding") && self.edit(self.check_input(value)) != Error::OK {
            return true;
        }
        let is_ours = self.stage.set_property(property, value);
        self.generator.note_edit();
        is_ours
    }

    fn property_list(&self) -> Vec<PropertyInfo> {
        let shader = self.stage.kernel().and_then(|kernel| kernel.shader().ok());
        let outputs = shader.iter().flat_map(|shader| stored_images(shader));
        let outputs = Vec::from_iter(outputs.map(|port| &*port.name));
        for_resource(self.stage.property_list(), &outputs)
    }
}

/// Declares a class from its own fields and members, adding those that both have.
macro_rules! shader_texture {
    ($(#[$($meta:tt)*])* pub struct $class:ident: $base:ident { $($fields:tt)* } impl $_class:ident { $($members:tt)* }) => {
        $(#[$($meta)*])*
        #[derive(GodotClass)]
        #[class(tool, base = $base)]
        pub struct $class {
            /// Which entry of the shader's `#[versions]` section, or which WGSL entry point, to run.
            #[export]
            #[var(set)]
            shader_version: StringName,
            /// The compute shader. It runs once for each texel, and the one image that it stores to
            /// is the texture, in the format that it declares.
            #[export]
            #[var(get, set)]
            shader: Option<Gd<RdShaderFile>>,
            $($fields)*
            /// Where the shader runs: one of the `BACKEND_*` constants of [ComputeServer].
            #[export(enum = (Auto, Frame, Background, CPU))]
            #[var(get, set)]
            backend: PhantomVar<i64>,
            maker: Maker,
            base: Base<$base>,
        }

        #[godot_api]
        impl $class {
            $($members)*

            /// Sets a parameter; see [method ComputeKernel.set_shader_parameter].
            #[func]
            fn set_shader_parameter(&self, name: StringName, value: Variant) -> Error {
                self.maker.edit(self.maker.stage.set_shader_parameter(&name, &value))
            }

            /// The value set on this texture, or else the shader's default.
            #[func]
            fn get_shader_parameter(&self, name: StringName) -> Variant {
                self.maker.stage.get_shader_parameter(&name)
            }

            /// Binds a texture, a [Curve] or a [Gradient] to a port, or with `null` unbinds it; see
            /// [method ComputeKernel.bind]. A texture cannot be made from itself.
            #[func]
            fn bind(&self, port: Variant, resource: Variant) -> Error {
                let checked = self.maker.check_input(&resource);
                self.maker.edit(checked.and_then(|()| self.maker.stage.bind_port(&port, &resource, 0)))
            }

            /// Chooses how a port samples; see [method ComputeKernel.set_sampler].
            #[func]
            fn set_sampler(&self, port: Variant, filter: Variant, #[opt(default = Optional::nil())] repeat: Optional) -> Error {
                self.maker.edit(self.maker.stage.set_sampler(&port, &filter, &repeat.0))
            }

            /// Whether the texture shows what its present settings give. If not, and it has a shader,
            /// [signal Resource.changed] follows, unless it shows an error already.
            #[func]
            fn is_ready(&self) -> bool {
                self.maker.generator.is_ready()
            }

            /// Why the texture shows a magenta checkerboard, or else an empty string.
            #[func]
            fn get_error(&self) -> GString {
                self.maker.generator.fault().map(|fault| GString::from(&fault.to_string())).unwrap_or_default()
            }

            /// Has the texture made again. Only an input that changes with no signal, such as a
            /// [ViewportTexture], calls for this.
            #[func]
            fn invalidate(&self) {
                self.maker.stage.invalidate();
                self.maker.generator.note_edit();
            }

            /// Gives the texture itself. It saves no pixels, so a dedicated server's export has none
            /// to strip.
            #[func]
            fn create_placeholder(&self) -> Gd<Resource> {
                self.to_gd().upcast()
            }

            #[func]
            fn _reload_shader(&mut self) {
                self.shader.iter().for_each(hints::forget);
                self.load();
            }

            #[func]
            fn get_shader(&self) -> Option<Gd<RdShaderFile>> {
                self.shader.clone().inspect(link::restore)
            }

            #[func]
            fn set_shader(&mut self, shader: Option<Gd<RdShaderFile>>) {
                reload::follow(&self.to_gd().upcast(), self.shader.as_ref(), shader.as_ref());
                self.shader = shader;
                self.load();
            }

            #[func]
            fn set_shader_version(&mut self, version: StringName) {
                self.shader_version = version;
                self.load();
            }

            #[func]
            fn get_mipmaps(&self) -> bool {
                self.maker.generator.format().mipmaps
            }

            #[func]
            fn set_mipmaps(&self, enabled: bool) {
                self.maker.generator.change_format(|format| format.mipmaps = enabled);
            }

            #[func]
            fn get_backend(&self) -> i64 {
                to_backend(self.maker.stage.options().lane)
            }

            #[func]
            fn set_backend(&self, backend: i64) {
                self.maker.edit(to_lane(backend).map(|lane| self.maker.stage.change_options(|options| options.lane = lane)));
            }
        }

        impl $class {
            fn new(base: Base<$base>, maker: Maker) -> Self {
                Self {
                    shader_version: StringName::default(),
                    shader: None,
                    size: PhantomVar::default(),
                    mipmaps: PhantomVar::default(),
                    backend: PhantomVar::default(),
                    maker,
                    base,
                }
            }

            /// Unlike a kernel's, broken code replaces what worked.
            fn load(&mut self) {
                let file = self.shader.as_ref();
                let loaded = file.map(|file| shader_file::load(file, &self.shader_version, "shader_version"));
                self.maker.generator.set_shader(loaded, file.map(shader_file::file_name).unwrap_or_default());
                self.base_mut().notify_property_list_changed();
            }
        }
    };
}

shader_texture!(
    /// A 2D texture that a compute shader makes, with no node.
    ///
    /// Like a [NoiseTexture2D] it goes into any material, is made in the background and again on
    /// each change, and then emits [signal Resource.changed]. A scene saves its settings and no pixels.
    /// The shader's parameters and sampler ports appear as the properties `shader_parameter/<name>`
    /// and `binding/<port>`.
    /// ```gdscript
    /// var texture := ComputeShaderTexture2D.new()
    /// texture.shader = preload("res://clouds.comp")
    /// texture.set_shader_parameter("clouds", FastNoiseLite.new())
    /// $Sprite2D.texture = texture
    /// await texture.changed
    /// var image := texture.get_image()
    /// ```
    /// ```text
    /// // clouds.comp
    /// #version 450
    /// #include "res://addons/compute_nodes/include/noise.glslinc"
    /// layout(local_size_x = 8, local_size_y = 8) in;
    /// layout(binding = 0, rgba8) writeonly uniform image2D picture;
    /// layout(binding = 1) uniform Layers { Noise clouds; };
    ///
    /// void main() {
    ///     ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
    ///     imageStore(picture, texel, vec4(vec3(noise_2d(clouds, texel) * 0.5 + 0.5), 1.0));
    /// }
    /// ```
    /// [b]Note:[/b] While it cannot be made it shows a magenta checkerboard; see [method get_error].
    pub struct ComputeShaderTexture2D: ImageTexture {
        /// The width and the height in texels.
        #[export]
        #[var(get = get_texel_size, set = set_texel_size)]
        size: PhantomVar<Vector2i>,
        /// Gives the texture mipmaps.
        #[export]
        #[var(get, set)]
        mipmaps: PhantomVar<bool>,
    }

    impl ComputeShaderTexture2D {
        /// A copy of the picture that is shown. It is `null` until one has been made, and after an error.
        #[func]
        fn get_image(&self) -> Option<Gd<Image>> {
            let image = self.maker.generator.has_picture().then(|| self.base().get_image()).flatten()?;
            // With --headless the engine hands out the image that it keeps.
            Some(if is_headless() { image.duplicate_resource() } else { image })
        }

        #[func]
        fn get_texel_size(&self) -> Vector2i {
            let [width, height, _] = self.maker.size();
            Vector2i::new(width, height)
        }

        #[func]
        fn set_texel_size(&mut self, size: Vector2i) {
            if self.maker.set_size([size.x, size.y, 1], MAX_SIDE_2D) {
                self.base_mut().set_size_override(size);
            }
        }
    }
);

#[godot_api]
impl IImageTexture for ComputeShaderTexture2D {
    fn init(base: Base<ImageTexture>) -> Self {
        const SIDE: u32 = 512;
        // SAFETY: it is only borrowed, and only in this function.
        let mut texture = unsafe { base_in_init(&base) };
        texture.set_image(&blank(TextureKind::Flat).1.at(0));
        texture.set_size_override(Vector2i::splat(SIDE as i32));
        let format = Format {
            kind: TextureKind::Flat,
            size: [SIDE, SIDE, 1],
            mipmaps: true,
        };
        let maker = Maker::new(&texture, format, Some(texture.get_rid()));
        Self::new(base, maker)
    }

    fn on_notification(&mut self, what: ObjectNotification) {
        if what == ObjectNotification::PREDELETE {
            self.maker.generator.view.screen.close();
        }
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        match property == "image" {
            true => Some(Variant::nil()),
            false => self.maker.stage.get_property(&property),
        }
    }

    fn on_set(&mut self, property: StringName, value: Variant) -> bool {
        property == "image" || self.maker.set_property(&property, &value)
    }

    fn on_get_property_list(&mut self) -> Vec<PropertyInfo> {
        self.maker.property_list()
    }

    fn on_validate_property(&self, property: &mut PropertyInfo) {
        suggest_versions(property, self.shader.as_ref(), &self.shader_version);
    }

    fn on_property_get_revert(&self, property: StringName) -> Option<Variant> {
        self.maker.stage.revert_value(&property)
    }

    // ImageTexture answers these itself.
    fn get_width(&self) -> i32 {
        self.maker.size()[0]
    }

    fn get_height(&self) -> i32 {
        self.maker.size()[1]
    }
}

shader_texture!(
    /// A 3D texture that a compute shader makes, with no node.
    ///
    /// It works as a [ComputeShaderTexture2D] does, with a shader that stores to an `image3D`.
    /// ```gdscript
    /// var density := ComputeShaderTexture3D.new()
    /// density.shader = preload("res://fog.comp")
    /// density.size = Vector3i(64, 32, 64)
    /// $FogVolume.material.density_texture = density
    /// ```
    pub struct ComputeShaderTexture3D: Texture3D {
        /// The width, the height and the depth in texels.
        #[export]
        #[var(get = get_texel_size, set = set_texel_size)]
        size: PhantomVar<Vector3i>,
        /// Gives the texture mipmaps.
        #[export]
        #[var(get, set)]
        mipmaps: PhantomVar<bool>,
    }

    impl ComputeShaderTexture3D {
        #[func]
        fn get_texel_size(&self) -> Vector3i {
            Vector3i::from_array(self.maker.size())
        }

        #[func]
        fn set_texel_size(&self, size: Vector3i) {
            self.maker.set_size(size.to_array(), MAX_SIDE_3D);
        }
    }
);

#[godot_api]
impl ITexture3D for ComputeShaderTexture3D {
    fn init(base: Base<Texture3D>) -> Self {
        let format = Format {
            kind: TextureKind::Volume,
            size: [64; 3],
            mipmaps: false,
        };
        // SAFETY: it is only borrowed, and only for this call.
        let maker = Maker::new(&*unsafe { base_in_init(&base) }, format, None);
        Self::new(base, maker)
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        self.maker.stage.get_property(&property)
    }

    fn on_set(&mut self, property: StringName, value: Variant) -> bool {
        self.maker.set_property(&property, &value)
    }

    fn on_get_property_list(&mut self) -> Vec<PropertyInfo> {
        self.maker.property_list()
    }

    fn on_validate_property(&self, property: &mut PropertyInfo) {
        suggest_versions(property, self.shader.as_ref(), &self.shader_version);
    }

    fn on_property_get_revert(&self, property: StringName) -> Option<Variant> {
        self.maker.stage.revert_value(&property)
    }

    fn get_rid(&self) -> Rid {
        self.maker.generator.view.screen.rid
    }

    fn get_format(&self) -> ImageFormat {
        self.maker.generator.view.format()
    }

    fn get_width(&self) -> i32 {
        self.maker.size()[0]
    }

    fn get_height(&self) -> i32 {
        self.maker.size()[1]
    }

    fn get_depth(&self) -> i32 {
        self.maker.size()[2]
    }

    fn has_mipmaps(&self) -> bool {
        self.get_mipmaps()
    }

    fn get_data(&self) -> Array<Gd<Image>> {
        let generator = &self.maker.generator;
        let slices = generator.has_picture().then(|| generator.view.slices());
        (slices.transpose())
            .map_err(|fault| report(&self.maker.stage.at(fault)))
            .unwrap_or_default()
            .unwrap_or_default()
    }
}

impl Drop for ComputeShaderTexture3D {
    fn drop(&mut self) {
        self.maker.generator.view.free();
    }
}
