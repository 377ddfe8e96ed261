//! Any Texture as an input: bound as it is where that can be, and copied otherwise.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{
    Code, Fault, Handle, Lane, Native, PortInfo, Resource, TextureKind, TextureShape,
};
use compute_nodes_shader::PortKind;
use godot::classes::image::Format;
use godot::classes::object::ConnectFlags;
use godot::classes::texture_layered::LayeredType;
use godot::classes::{
    Gradient, Image, Noise, RenderingServer, Texture, Texture2D, Texture3D, TextureLayered,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::Attachments;
use crate::context::{Shared, has_device, runtime};
use crate::convert::from_images;
use crate::pump::{self, connect_quietly};
use crate::registry::Revision;
use crate::stage::Sources;

/// Their contents change with no signal.
const VOLATILE: [&str; 7] = [
    "ViewportTexture",
    "CameraTexture",
    "ExternalTexture",
    "AnimatedTexture",
    "Texture2DRD",
    "Texture3DRD",
    "TextureLayeredRD",
];

/// The engine fills these in at the end of the frame that made them.
const GENERATED: [&str; 4] = [
    "GradientTexture1D",
    "GradientTexture2D",
    "NoiseTexture2D",
    "NoiseTexture3D",
];

static KNOWN: LazyLock<Mutex<HashMap<InstanceId, Weak<EngineTexture>>>> =
    LazyLock::new(Mutex::default);

/// A copy for each format that ports have asked for, and whether it is up to date.
type Copies = Mutex<HashMap<Option<TexelFormat>, (Arc<Handle>, bool)>>;

pub struct EngineTexture {
    pub texture: Shared<Gd<Texture>>,
    revision: Arc<Revision>,
    copies: Arc<Copies>,
    first_tick: u64,
    /// Of the texture, and of what it is made from, whose changes it does not pass on.
    watches: Mutex<Vec<Watch>>,
}

/// A connection to a resource's `changed` signal.
struct Watch(Shared<(Gd<Object>, Callable)>);

impl Drop for Watch {
    fn drop(&mut self) {
        let Shared((resource, handler)) = &mut self.0;
        resource.disconnect("changed", handler);
    }
}

impl EngineTexture {
    pub fn of(texture: Gd<Texture>) -> Arc<Self> {
        let (mut known, id) = (KNOWN.lock(), texture.instance_id());
        if let Some(known) = known.get(&id).and_then(Weak::upgrade) {
            return known;
        }
        let new = Arc::new(Self {
            texture: Shared(texture),
            revision: Arc::default(),
            copies: Arc::default(),
            first_tick: pump::ticks(),
            watches: Mutex::default(),
        });
        known.retain(|_, other| other.strong_count() > 0);
        known.insert(id, Arc::downgrade(&new));
        new
    }

    fn watch(&self) {
        let part = |name: &str| self.texture.get(name).try_to().ok();
        let own = Some(self.texture.0.clone().upcast());
        let watches = [own, part("gradient"), part("diffuse_texture")]
            .into_iter()
            .flatten()
            .map(|mut resource| {
                let (revision, copies) = (self.revision.clone(), self.copies.clone());
                let handler = Callable::from_sync_fn("ComputeNodes.texture_changed", move |_| {
                    copies.lock().values_mut().for_each(|copy| copy.1 = false);
                    revision.touch();
                });
                connect_quietly(&mut resource, "changed", &handler, ConnectFlags::default());
                Watch(Shared((resource, handler)))
            });
        *self.watches.lock() = watches.collect();
    }

    fn describe(&self) -> Result<(TextureKind, [u32; 3]), Fault> {
        let texture = self.texture.0.clone();
        let (kind, size) = if let Ok(flat) = texture.clone().try_cast::<Texture2D>() {
            (TextureKind::Flat, [flat.get_width(), flat.get_height(), 1])
        } else if let Ok(volume) = texture.clone().try_cast::<Texture3D>() {
            (
                TextureKind::Volume,
                [volume.get_width(), volume.get_height(), volume.get_depth()],
            )
        } else if let Ok(layered) = texture.try_cast::<TextureLayered>() {
            let kind = match layered.get_layered_type() {
                LayeredType::CUBEMAP => TextureKind::Cube,
                LayeredType::CUBEMAP_ARRAY => TextureKind::CubeArray,
                _ => TextureKind::Array,
            };
            (
                kind,
                [
                    layered.get_width(),
                    layered.get_height(),
                    layered.get_layers(),
                ],
            )
        } else {
            return Err(self.empty());
        };
        Ok((kind, size.map(|side| side.max(0) as u32)))
    }

    fn empty(&self) -> Fault {
        Fault::new(
            Code::InvalidData,
            format!("the {} holds no image", self.texture.get_class()),
        )
    }

    pub fn resolve(
        self: &Arc<Self>,
        port: &PortInfo,
        attachments: &mut Attachments,
        sources: &mut Sources,
    ) -> Result<Resource, Fault> {
        sources.dependencies.add(&self.revision);
        attachments.keep(self.clone());
        self.watch();
        let (kind, size) = self.describe()?;
        let is_image = matches!(port.port.kind, PortKind::StorageImage(_));
        if is_image && port.port.access.stores {
            let rid = self
                .texture
                .get("texture_rd_rid")
                .try_to::<Rid>()
                .ok()
                .filter(Rid::is_valid);
            let message = || {
                format!(
                    "a shader cannot store to a {}; use a ComputeTexture",
                    self.texture.get_class()
                )
            };
            return rid
                .map(|rid| Resource::Native(Native(rid.to_u64())))
                .ok_or_else(|| Fault::invalid(message()));
        }
        // With --headless, a generated texture that is asked for its RID first never gets its image.
        let has_device = has_device();
        let rid = if has_device {
            self.texture.get_rid()
        } else {
            Rid::Invalid
        };
        let in_place = Resource::EngineTexture(Native(rid.to_u64()), kind, size);
        let Some(lane) = attachments
            .lane
            .filter(|_| port.port.kind != PortKind::Sampler)
        else {
            return Ok(in_place);
        };
        let class = self.texture.get_class();
        if class.begins_with("Placeholder") {
            let message = format!(
                "a {class} holds no image; if a dedicated server's export stripped the texture, \
                 set it to Keep in the preset"
            );
            return Err(Fault::new(Code::InvalidData, message));
        }
        if size.contains(&0) {
            return Err(self.empty());
        }
        let is_any = |classes: &[&str]| classes.iter().any(|class| self.texture.is_class(*class));
        // An atlas is only a region of what is behind its RID, and a CanvasTexture's is no image.
        if lane == Lane::Frame && !is_image && !is_any(&["AtlasTexture", "CanvasTexture"]) {
            let settled = self.first_tick + 2;
            if pump::ticks() >= settled || !is_any(&GENERATED) {
                return Ok(in_place);
            }
            sources
                .probes
                .push(Box::new(move || pump::ticks() < settled));
        }
        let is_volatile = is_any(&VOLATILE);
        // The Compatibility renderer reads a cube back as if it were an array, and gives black.
        if !has_device && matches!(kind, TextureKind::Cube | TextureKind::CubeArray) {
            let message = "the engine cannot read a cubemap back without a RenderingDevice; use a Texture2DArray";
            return Err(Fault::new(Code::Unavailable, message));
        }
        let new = || {
            (
                Arc::new(
                    runtime()
                        .lock()
                        .new_texture(&self.texture.get_class().to_string()),
                ),
                false,
            )
        };
        let (copy, is_current) = self
            .copies
            .lock()
            .entry(port.format())
            .or_insert_with(new)
            .clone();
        if is_volatile && has_device && kind == TextureKind::Flat {
            let shape = TextureShape {
                kind,
                size,
                format: port.format().unwrap_or(TexelFormat::RGBA32F),
                levels: 1,
            };
            runtime().lock().reshape_texture(copy.id(), shape)?;
            attachments.copy_first(in_place, copy.id(), shape.format)?;
        } else if is_volatile || !is_current {
            let keep_mipmaps = !is_image && kind != TextureKind::Volume;
            let (shape, texels) = from_images(
                &self.images(size[2] as usize)?,
                kind,
                port.format(),
                keep_mipmaps,
            )?;
            runtime().lock().write_texture(copy.id(), shape, &texels)?;
            self.copies
                .lock()
                .insert(port.format(), (copy.clone(), true));
            if is_volatile {
                sources.probes.push(Box::new(|| false));
            }
        }
        Ok(Resource::Texture(copy.id()))
    }

    /// Its layers or slices. With a device, the engine waits for it to get them.
    fn images(&self, depth: usize) -> Result<Vec<Gd<Image>>, Fault> {
        let texture = self.texture.0.clone();
        let mut images: Vec<_> = if let Ok(flat) = texture.clone().try_cast::<Texture2D>() {
            // A CurveTexture and its kin keep no image, but the renderer has one.
            let rendered = || RenderingServer::singleton().texture_2d_get(flat.get_rid());
            let is_curve = flat.get_class().begins_with("Curve");
            if is_curve {
                rendered()
            } else {
                flat.get_image()
            }
            .into_iter()
            .collect()
        } else if let Ok(layered) = texture.clone().try_cast::<TextureLayered>() {
            (0..depth as i32)
                .filter_map(|layer| layered.get_layer_data(layer))
                .collect()
        } else {
            texture
                .cast::<Texture3D>()
                .get_data()
                .iter_shared()
                .take(depth)
                .collect()
        };
        if images.is_empty() {
            images = ungenerated_noise(&self.texture).ok_or_else(|| self.empty())?;
        }
        Ok(images)
    }
}

/// What a noise texture will hold once the engine gets round to generating it.
fn ungenerated_noise(texture: &Gd<Texture>) -> Option<Vec<Gd<Image>>> {
    let mut noise = texture.get("noise").try_to::<Gd<Noise>>().ok()?;
    let is_on = |name: &str| texture.get(name).booleanize();
    let (method, names): (_, &[&str]) = match (texture.is_class("Texture3D"), is_on("seamless")) {
        (false, false) => ("get_image", &["invert", "in_3d_space"]),
        (false, true) => (
            "get_seamless_image",
            &["invert", "in_3d_space", "seamless_blend_skirt"],
        ),
        (true, false) => ("get_image_3d", &["depth", "invert"]),
        (true, true) => (
            "get_seamless_image_3d",
            &["depth", "invert", "seamless_blend_skirt"],
        ),
    };
    let names = ["width", "height"]
        .iter()
        .chain(names)
        .chain(&["normalize"]);
    let made = noise.call(
        method,
        &names.map(|name| texture.get(*name)).collect::<Vec<_>>(),
    );
    let mut images: Vec<Gd<Image>> = match made.try_to::<Array<Gd<Image>>>() {
        Ok(slices) => slices.iter_shared().collect(),
        Err(_) => vec![made.try_to().ok()?],
    };
    for image in &mut images {
        if let Ok(mut ramp) = texture.get("color_ramp").try_to::<Gd<Gradient>>() {
            let greys = image.get_data();
            image.convert(Format::RGBA8);
            for (index, grey) in (0..).zip(greys.as_slice()) {
                let width = image.get_width();
                image.set_pixel(
                    index % width,
                    index / width,
                    ramp.sample(f32::from(*grey) / 255.0),
                );
            }
        }
        if is_on("as_normal_map") {
            image.call("bump_map_to_normal_map", &[texture.get("bump_strength")]);
        }
        if is_on("generate_mipmaps") {
            image.generate_mipmaps();
        }
    }
    Some(images)
}
