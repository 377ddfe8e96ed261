use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_graph::Resource;
use compute_nodes_runtime::data::{Meaning, Readout, Region, TexelFormat, copy_rows};
use compute_nodes_runtime::{
    Continuation, Fault, Flush, Locked, Native, Part, ReadPlan, ResourceId, Shapes, TextureKind,
    TextureShape, copied, quoted, zeroed,
};
use godot::classes::notify::NodeNotification;
use godot::classes::rendering_device::DataFormat;
use godot::classes::{Image, Texture};
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyHintInfo, PropertyInfo};
use parking_lot::Mutex;

use super::job::Decoder;
use super::resource_node::ResourceNode;
use super::{ComputeJob, warnings};
use crate::classes::error::CallError;
use crate::convert::{
    checked_extent, choice, data_format, from_images, images_to_variant, is_linear,
    readout_to_variant, to_image_list, to_repeat,
};
use crate::device::{self, runtime};
use crate::engine::{Bake, Display, Duplicate, check_displayable, images_of};
use crate::registry::{self, id_of};
use crate::signals::Connection;
use godot::classes::object::ConnectFlags;

const KINDS: [TextureKind; 3] = [TextureKind::Flat, TextureKind::Array, TextureKind::Volume];
const DEFAULT_SIZE: [u32; 2] = [256, 256];

/// An image that compute shaders read, write and sample, and that can be drawn with no read-back.
///
/// ```gdscript
/// $Field.size = Vector3i(512, 512, 1)
/// $Paint.bind("field", $Field)
/// $Paint.dispatch()
/// $Sprite2D.texture = $Field.get_texture()
/// ```
/// [b]Note:[/b] Of the contents, only [member initial_image] is saved with the scene.
#[derive(GodotClass)]
#[class(tool, base = Node)]
pub struct ComputeTexture {
    /// One of the `TYPE_*` constants. Changing it zeroes the contents.
    #[export]
    #[var(rename = type, get = get_type, set = set_type, hint = ENUM, hint_string = "2D,2D Array,3D")]
    kind: PhantomVar<i64>,
    /// Width, height, and the depth or number of layers, which a 2D texture ignores. Changing it
    /// zeroes the contents.
    #[export]
    #[var(get, set)]
    size: PhantomVar<Vector3i>,
    /// An [enum RenderingDevice.DataFormat] that storage images can have. With
    /// [constant FORMAT_AUTO] it is the format that the port declares, and before that the
    /// format of the first image written; see [method get_data_format].
    #[export]
    #[var(set)]
    format: i64,
    /// Gives it mipmaps, which are remade after each write. Writing an [Image] that has its own turns
    /// this on, and keeps those.
    #[export]
    #[var(get = has_mipmaps, set)]
    mipmaps: PhantomVar<bool>,
    /// How many older copies to keep; see [member ComputeBuffer.history].
    #[export(range = (0.0, 16.0))]
    #[var(get, set)]
    history: PhantomVar<i64>,
    /// How shaders sample it: one of the `FILTER_*` constants. Integer formats are
    /// always sampled nearest.
    #[export(enum = (Nearest, Linear))]
    #[var(get, set)]
    filter: PhantomVar<i64>,
    /// What shaders sample past its edges: one of the `REPEAT_*` constants.
    #[export(enum = (Disabled, Enabled, Mirror))]
    #[var(get, set)]
    repeat: PhantomVar<i64>,
    /// The texture that shows this one. To draw with no script, make one here, then copy it and
    /// paste it into a [Sprite2D], a [TextureRect] or a material's parameter.
    #[export]
    #[var(get, set)]
    view: PhantomVar<Option<Gd<Texture>>>,
    /// An [Image] or a texture that this one starts with, and gets again from
    /// [method ComputePipeline.reset_state]. It sets [member size], as [method write] does. A noise
    /// texture is written again when its pixels change.
    #[export]
    #[var(set)]
    initial_image: Option<Gd<godot::classes::Resource>>,
    watched_noise: Option<Connection>,
    /// A hash of the pixels that `initial_image` last had.
    initial_pixels: AtomicU64,
    /// The third side as it was set, which outlasts a time as a 2D texture.
    depth: Mutex<u32>,
    display: Mutex<Option<Arc<Display>>>,
    duplicate: Mutex<Option<Duplicate>>,
    resource: ResourceNode,
    base: Base<Node>,
}

#[godot_api]
impl INode for ComputeTexture {
    fn init(base: Base<Node>) -> Self {
        let handle = runtime().change(|state| state.new_texture("ComputeTexture", DEFAULT_SIZE));
        Self {
            kind: PhantomVar::default(),
            size: PhantomVar::default(),
            format: Self::FORMAT_AUTO.into(),
            mipmaps: PhantomVar::default(),
            history: PhantomVar::default(),
            filter: PhantomVar::default(),
            repeat: PhantomVar::default(),
            view: PhantomVar::default(),
            initial_image: None,
            watched_noise: None,
            initial_pixels: AtomicU64::new(0),
            depth: Mutex::new(1),
            display: Mutex::default(),
            duplicate: Mutex::default(),
            resource: ResourceNode::new(&base, handle, Resource::Texture),
            base,
        }
    }

    fn get_configuration_warnings(&self) -> PackedStringArray {
        warnings::of(self.resource.node())
    }

    fn on_notification(&mut self, what: NodeNotification) {
        self.resource.notify(what);
        if what == NodeNotification::ENTER_TREE {
            let redirect = self.duplicate.lock().take().zip(self.get_view());
            // This lets the nodes' setters call back.
            let _released = self.base_mut();
            redirect.map(|(duplicate, view)| duplicate.redirect(&view));
        }
    }

    fn on_validate_property(&self, property: &mut PropertyInfo) {
        let (hint, choices) = match property.property_name.to_string().as_str() {
            "format" => {
                let formats = TexelFormat::all()
                    .map(|format| format!(",{format}:{}", data_format(format).ord()));
                (
                    PropertyHint::ENUM,
                    format!("Auto:-1{}", formats.collect::<String>()),
                )
            }
            "view" => {
                let classes = ["ComputeView2D", "ComputeView2DArray", "ComputeView3D"];
                (
                    PropertyHint::RESOURCE_TYPE,
                    classes[self.get_type() as usize].into(),
                )
            }
            "initial_image" => (
                PropertyHint::RESOURCE_TYPE,
                "Texture2D,Image,TextureLayered,Texture3D".into(),
            ),
            _ => return,
        };
        property.hint_info = PropertyHintInfo {
            hint,
            hint_string: choices.as_str().into(),
        };
    }
}

#[godot_api]
impl ComputeTexture {
    /// For `image2D` and `sampler2D`.
    #[constant]
    const TYPE_2D: i32 = 0;
    /// For `image2DArray` and `sampler2DArray`.
    #[constant]
    const TYPE_2D_ARRAY: i32 = 1;
    /// For `image3D` and `sampler3D`.
    #[constant]
    const TYPE_3D: i32 = 2;
    /// The format comes from ports, or from the first image written.
    #[constant]
    const FORMAT_AUTO: i32 = -1;
    /// A sample is the nearest texel.
    #[constant]
    const FILTER_NEAREST: i32 = 0;
    /// A sample blends the texels around it.
    #[constant]
    const FILTER_LINEAR: i32 = 1;
    /// Past an edge, the edge goes on.
    #[constant]
    const REPEAT_DISABLED: i32 = 0;
    /// The texture tiles.
    #[constant]
    const REPEAT_ENABLED: i32 = 1;
    /// The texture tiles, mirrored each time.
    #[constant]
    const REPEAT_MIRROR: i32 = 2;

    /// The RID from [method get_rid] is out of date, after a resize or a rotation.
    #[signal]
    fn rid_changed();

    /// Replaces the newest contents, and [member size], with an [Image], or an array of them for
    /// layers or slices. They are converted to the texture's format; an integer format gets 0 to
    /// 255 from an 8-bit image, and the rounded values from a float one.
    #[func]
    fn write(&self, images: Variant) -> Error {
        self.resource.wire();
        let kind = self.shape().kind;
        let is_settled = runtime()
            .shape(self.resource.id())
            .is_ok_and(|shape| shape.is_settled());
        let format = is_settled.then(|| self.shape().format);
        let converted =
            to_image_list(&images, kind).and_then(|images| from_images(&images, kind, format));
        self.resource.change(|state, id| {
            converted.and_then(|(shape, texels)| state.write_texture(id, shape, texels))
        })
    }

    /// Replaces the newest contents with every texel of the first level in the texture's own format, x fastest.
    #[func]
    fn write_bytes(&self, bytes: PackedByteArray) -> Error {
        let texels = copied(bytes.as_slice());
        self.resource.change(|state, id| {
            let shape = state.texture_shape(id);
            state.write_texture(id, shape, texels?)
        })
    }

    /// Reads the newest contents: an [Image] for a 2D texture, else an array of them. A format
    /// that [Image] lacks comes as floats. An integer that those cannot hold fails the job; see [method read_bytes].
    #[func]
    fn read(&self) -> Gd<ComputeJob> {
        self.resource.wire();
        let shape = self.shape();
        let decode = move |readout: &Readout| images_to_variant(&shape, &readout.bytes);
        ComputeJob::reading(self.resource.start_read(Part::BYTES, decode))
    }

    /// Reads a rectangle of one layer or slice, and moves no other texels. The job's result is an
    /// [Image] as from [method read], with no mipmaps. The rectangle must lie within the texture.
    #[func]
    fn read_region(&self, rect: Rect2i, #[opt(default = 0)] layer: i64) -> Gd<ComputeJob> {
        self.resource.wire();
        let (id, label) = (self.resource.id(), self.resource.label());
        let submitted = runtime().change(|state| {
            let shape = state.texture_shape(id);
            let region = shape.region(rect.position.to_array(), rect.size.to_array(), layer)?;
            let read = state.submit_planned_read(ReadPlan::bytes((id, 0), region, None))?;
            Ok((read, shape.format))
        });
        let submitted = submitted.map_err(|fault: Fault| fault.at(&label));
        ComputeJob::reading(submitted.map(|((job, reading), format)| {
            let shape = TextureShape {
                kind: TextureKind::Flat,
                size: [rect.size.x as u32, rect.size.y as u32, 1],
                format,
                levels: 1,
            };
            let decode = move || {
                let (read, mut texels) = (reading.finish()?, zeroed(shape.bytes())?);
                copy_rows(&mut texels, read.region.tight(), &read.bytes, read.region);
                images_to_variant(&shape, &texels)
            };
            let decode: Decoder = Box::new(move || decode().map_err(|fault| fault.at(label)));
            (job, decode)
        }))
    }

    /// Replaces a rectangle of one layer or slice with an [Image], converted as by [method write], and
    /// moves no other texels. The image's top left corner goes to `at`, and all of it must lie within the texture.
    #[func]
    fn write_region(
        &self,
        image: Option<Gd<Image>>,
        at: Vector2i,
        #[opt(default = 0)] layer: i64,
    ) -> Error {
        self.resource.wire();
        let is_open = runtime().look().takes_any_format(self.resource.id());
        let format = (!is_open).then(|| self.shape().format);
        let converted = to_image_list(&image.to_variant(), TextureKind::Flat)
            .and_then(|images| from_images(&images, TextureKind::Flat, format));
        self.resource.change(|state, id| {
            let (shape, texels) = converted?;
            state.write_region(id, (shape, &texels), (at.to_array(), layer))
        })
    }

    /// Saves the newest contents as a `.png`, an `.exr`, or a texture resource (`.res` or `.tres`). Only a
    /// resource holds mipmaps, layers or slices. The job ends when the file has been written,
    /// and fails if that cannot hold the values. Quitting waits for it.
    #[func]
    fn save(&self, path: GString) -> Gd<ComputeJob> {
        self.resource.wire();
        let (id, label) = (self.resource.id(), self.resource.label());
        let noise = runtime().change(|state| state.noise_in(id));
        let submitted = Bake::new(&path, self.shape(), noise).and_then(|bake| {
            runtime().change(|state| {
                let reads = vec![ReadPlan::new(&**state, id, Part::BYTES)?];
                state.submit_continuation(
                    Continuation {
                        reads,
                        work: bake.into_work(label.clone()),
                    },
                    &[],
                )
            })
        });
        ComputeJob::of(submitted.map_err(|fault| fault.at(label)))
    }

    /// Reads every texel of the first level as a [PackedByteArray] in the texture's own format.
    #[func]
    fn read_bytes(&self) -> Gd<ComputeJob> {
        self.resource.wire();
        let region = Region::range(0, self.shape().level_bytes(0));
        let decode = move |all: &Readout| {
            readout_to_variant(&Readout {
                bytes: all.bytes.clone(),
                region,
                meaning: Meaning::Bytes,
            })
        };
        ComputeJob::reading(self.resource.start_read(Part::BYTES, decode))
    }

    /// Sets every texel, in every older copy too. An integer format takes the components as numbers.
    #[func]
    fn clear(&self, #[opt(default = Color::from_rgba(0.0, 0.0, 0.0, 0.0))] color: Color) -> Error {
        self.resource.change(|state, id| {
            state.fill_texture(id, [color.r, color.g, color.b, color.a].map(f64::from))
        })
    }

    /// Rotates the copies by hand: each becomes one age older, and the oldest becomes the newest.
    #[func]
    fn swap(&self) -> Error {
        self.resource.change(|state, id| state.swap(id))
    }

    /// A texture that always shows the newest contents, with no read-back on
    /// [constant ComputeServer.BACKEND_FRAME]. It is the same object for as long as [member type]
    /// stays, and `null` for a format that the engine cannot display.
    #[func]
    fn get_texture(&self) -> Option<Gd<Texture>> {
        self.resource.wire();
        let existing = self.display.lock().clone();
        let display = check_displayable(&self.shape())
            .and_then(|()| existing.map_or_else(|| self.show(None), Ok));
        device::frame::run(Flush::Paced);
        let updated = display.and_then(|display| display.catch_up().map(|()| display.texture.to()));
        self.resource.or_report(updated)
    }

    /// The [enum RenderingDevice.DataFormat] that the texture has now.
    #[func]
    fn get_data_format(&self) -> i32 {
        self.resource.wire();
        data_format(self.shape().format).ord()
    }

    /// The texture on the engine's main device; see [method ComputeBuffer.get_rid].
    #[func]
    fn get_rid(&self) -> Rid {
        self.resource.rid()
    }

    /// Stands for a texture that you own on the main device, and takes its type, size and format.
    /// It is never freed or resized.
    #[func]
    fn borrow_rid(&self, rid: Rid) -> Error {
        let shape = device::shape_of(rid);
        self.resource
            .change(|state, id| state.borrow_texture(id, Native(rid.to_u64()), shape?))
    }

    /// Call this after your own code has written the texture through its RID.
    #[func]
    fn mark_gpu_modified(&self) -> Error {
        self.resource
            .change(|state, id| state.mark_gpu_modified(id))
    }

    #[func]
    fn get_type(&self) -> i64 {
        self.shape().kind as i64
    }

    #[func]
    fn set_type(&self, kind: i64) {
        let [width, height, depth] = self.shape().size;
        let depth = if self.shape().kind == TextureKind::Flat {
            *self.depth.lock()
        } else {
            depth
        };
        let kind = choice("type", "ComputeTexture.TYPE_*", &KINDS, kind);
        if kind != Ok(self.shape().kind)
            && self.reshape(kind.map(|kind| (kind, [width, height, depth])))
        {
            let old = self.display.lock().take();
            drop(old);
            // Another thread could free the node while the main one makes the deferred call.
            if godot::init::is_main_thread() {
                self.to_gd()
                    .call_deferred("notify_property_list_changed", &[]);
            }
        }
    }

    #[func]
    fn get_size(&self) -> Vector3i {
        Vector3i::from_array(self.shape().size.map(|side| side as i32))
    }

    #[func]
    fn set_size(&self, size: Vector3i) {
        self.reshape(
            checked_extent("size", size.to_array().map(i64::from))
                .map(|size| (self.shape().kind, size)),
        );
    }

    #[func]
    fn set_format(&mut self, format: i64) {
        let known = TexelFormat::all().find(|known| i64::from(data_format(*known).ord()) == format);
        let declared = self.resource.change(|state, id| {
            if known.is_none() && format != Self::FORMAT_AUTO.into() {
                let name = i32::try_from(format)
                    .ok()
                    .and_then(DataFormat::try_from_ord)
                    .map_or("", |format| format.as_str());
                let offered = quoted(TexelFormat::all());
                return Err(CallError::NoStorageFormat {
                    format,
                    name: name.to_string(),
                    offered,
                }
                .into());
            }
            state.declare_format(id, known)
        });
        if declared == Error::OK {
            self.format = format;
        }
    }

    #[func]
    fn has_mipmaps(&self) -> bool {
        runtime().change(|state| state.has_mipmaps(self.resource.id()))
    }

    #[func]
    fn set_mipmaps(&self, enabled: bool) {
        self.resource
            .change(|state, id| state.set_mipmaps(id, enabled));
    }

    #[func]
    fn get_history(&self) -> i64 {
        runtime().look().history(self.resource.id()) as i64
    }

    #[func]
    fn set_history(&self, history: i64) {
        self.resource
            .change(|state, id| state.set_history(id, history));
    }

    #[func]
    fn get_filter(&self) -> i64 {
        runtime()
            .change(|state| *state.sampler(self.resource.id()))
            .linear
            .into()
    }

    #[func]
    fn set_filter(&self, filter: i64) {
        self.resource
            .change(|state, id| is_linear(filter).map(|linear| state.sampler(id).linear = linear));
    }

    #[func]
    fn get_repeat(&self) -> i64 {
        runtime()
            .change(|state| *state.sampler(self.resource.id()))
            .repeat as i64
    }

    #[func]
    fn set_repeat(&self, repeat: i64) {
        self.resource
            .change(|state, id| to_repeat(repeat).map(|repeat| state.sampler(id).repeat = repeat));
    }

    #[func]
    fn set_initial_image(&mut self, image: Option<Gd<godot::classes::Resource>>) {
        if image
            .as_ref()
            .is_none_or(|image| self.start_with(image, false))
        {
            let node = self.resource.node();
            let follow = move || {
                _ = registry::object::<Self>(node)
                    .inspect(|this| this.bind().apply_initial_image(true))
            };
            let noise = image
                .clone()
                .filter(|image| image.get_class().begins_with("NoiseTexture"));
            self.watched_noise = noise.map(|noise| {
                Connection::new(noise.upcast(), "changed", ConnectFlags::DEFERRED, follow)
            });
            self.initial_image = image;
        }
    }

    #[func]
    fn get_view(&self) -> Option<Gd<Texture>> {
        self.display
            .lock()
            .as_ref()
            .map(|display| display.texture.to::<Texture>())
    }

    #[func]
    fn set_view(&self, view: Option<Gd<Texture>>) {
        match view {
            None => drop(self.display.lock().take()),
            view if view == self.get_view() => {}
            // A duplicated node is given the original's view, and needs one of its own.
            Some(view) if registry::is_ours(&view) => {
                *self.duplicate.lock() = Duplicate::of(self.to_gd().upcast(), id_of(&view));
                self.resource.or_report(self.show(None));
            }
            view => _ = self.resource.or_report(self.show(view)),
        }
    }
}

impl ComputeTexture {
    pub(super) fn apply_initial_image(&self, only_if_new: bool) {
        self.initial_image
            .as_ref()
            .map(|image| self.start_with(image, only_if_new));
    }

    /// Writes it to every age, and says whether it could.
    fn start_with(&self, image: &Gd<godot::classes::Resource>, only_if_new: bool) -> bool {
        let images = match image
            .clone()
            .try_cast::<Texture>()
            .map(|texture| images_of(&texture))
        {
            Err(image) => image.to_variant(),
            Ok(Ok(images)) => {
                // The engine announces a noise texture's first pixels too, and by then a kernel or a load may have written.
                let mut hasher = DefaultHasher::new();
                images
                    .iter()
                    .for_each(|image| hasher.write(image.get_data().as_slice()));
                if self.initial_pixels.swap(hasher.finish(), Relaxed) == hasher.finish()
                    && only_if_new
                {
                    return true;
                }
                Array::from_iter(images).to_variant()
            }
            // A noise texture may be given its noise next, and a server's export holds no pixels.
            Ok(Err(fault)) => {
                if !image.get_class().begins_with("NoiseTexture") {
                    crate::log::warn(&format!(
                        "{}: initial_image has no pixels to give, as {fault}; use an Image",
                        self.resource.label()
                    ));
                }
                return true;
            }
        };
        (0..=self.get_history()).all(|age| {
            (age == 0 || self.swap() == Error::OK) && self.write(images.clone()) == Error::OK
        })
    }

    fn shape(&self) -> TextureShape {
        runtime().look().texture_shape(self.resource.id())
    }

    fn reshape(&self, new: Result<(TextureKind, [u32; 3]), Fault>) -> bool {
        let reshape = |state: &mut Locked, id: ResourceId| {
            let (kind, [width, height, depth]) = new?;
            let size = [
                width,
                height,
                if kind == TextureKind::Flat { 1 } else { depth },
            ];
            let shape = TextureShape {
                kind,
                size,
                ..state.texture_shape(id)
            };
            state.reshape_texture(id, shape)?;
            *self.depth.lock() = depth.max(1);
            Ok(())
        };
        self.resource.change(reshape) == Error::OK
    }

    fn show(&self, texture: Option<Gd<Texture>>) -> Result<Arc<Display>, Fault> {
        let display = Display::new(self.resource.node(), &self.resource.handle, texture)?;
        let old = self.display.lock().replace(display.clone());
        drop(old);
        Ok(display)
    }
}

impl Drop for ComputeTexture {
    fn drop(&mut self) {
        self.display
            .get_mut()
            .take()
            .into_iter()
            .for_each(Display::outlive_node);
    }
}
