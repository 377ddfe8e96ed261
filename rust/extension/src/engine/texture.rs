//! Any Texture, Curve or Gradient as an input: bound as it is where that can be, and copied otherwise.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};

use compute_nodes_graph::{
    Attachment, EngineObject, NodeId, Refresh, Resource, Revision, Sources, User,
};
use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{Fault, Handle, Lane, Native, PortInfo, TextureKind, TextureShape};
use compute_nodes_shader::PortKind;
use godot::classes::texture_layered::LayeredType;
use godot::classes::{Image, Texture, Texture2D, Texture3D, TextureLayered};
use godot::prelude::*;
use parking_lot::Mutex;

use super::images::{RAMP_WIDTH, RAMPS, own_edition, parts_of, ramp_image};
use super::ticks;
use crate::convert::{enum_name, enum_number, from_images};
use crate::device::runtime;
use crate::engine::error::ObjectError;
use crate::engine::{images_of, watch_texture};
use crate::registry::{self, id_of};
use crate::shared::SharedResource;
use crate::signals::Connection;

/// A script can change them at any moment.
const WRITABLE: [&str; 3] = ["ImageTexture", "ImageTexture3D", "ImageTextureLayered"];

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

static KNOWN: LazyLock<Mutex<HashMap<NodeId, Weak<EngineTexture>>>> = LazyLock::new(Mutex::default);

/// A copy for each format that ports have asked for, and whether it is up to date.
type Copies = Mutex<HashMap<Option<TexelFormat>, (Arc<Handle>, bool)>>;

pub struct EngineTexture {
    texture: SharedResource,
    revision: Arc<Revision>,
    copies: Arc<Copies>,
    changes: Arc<AtomicU64>,
    /// That of its own parts when it was last attached.
    parts_edition: AtomicU64,
    first_tick: u64,
    watches: Mutex<Vec<Connection>>,
}

impl EngineTexture {
    pub fn of(texture: Gd<godot::classes::Resource>) -> Arc<Self> {
        let (mut known, id) = (KNOWN.lock(), id_of(&texture));
        if let Some(known) = known.get(&id).and_then(Weak::upgrade) {
            return known;
        }
        let new = Arc::new(Self {
            texture: SharedResource::new(texture),
            revision: Arc::default(),
            copies: Arc::default(),
            changes: Arc::default(),
            parts_edition: AtomicU64::default(),
            first_tick: ticks(),
            watches: Mutex::default(),
        });
        known.retain(|_, other| other.strong_count() > 0);
        known.insert(id, Arc::downgrade(&new));
        new
    }

    /// The one that stands for this texture, while something holds it.
    pub fn known(texture: NodeId) -> Option<Arc<Self>> {
        KNOWN.lock().get(&texture)?.upgrade()
    }

    fn watch(&self) {
        let (revision, copies) = (self.revision.clone(), self.copies.clone());
        let changes = self.changes.clone();
        let outdate = move || {
            changes.fetch_add(1, Relaxed);
            copies.lock().values_mut().for_each(|copy| copy.1 = false);
            revision.touch();
        };
        *self.watches.lock() = match self.as_texture() {
            Some(texture) => watch_texture(&texture, outdate),
            None => vec![Connection::on_change(
                Gd::clone(&self.texture).upcast(),
                outdate,
            )],
        };
    }

    /// `None` for a Curve or a Gradient.
    fn as_texture(&self) -> Option<Gd<Texture>> {
        Gd::clone(&self.texture).try_cast().ok()
    }

    fn images(&self) -> Result<Vec<Gd<Image>>, Fault> {
        match self.as_texture() {
            Some(texture) => images_of(&texture),
            None => Ok(vec![ramp_image(&self.texture).ok_or_else(|| self.empty())?]),
        }
    }

    fn is_any(&self, classes: &[&str]) -> bool {
        classes.iter().any(|class| self.texture.is_class(*class))
    }

    fn describe(&self) -> Result<(TextureKind, [u32; 3]), Fault> {
        let Some(texture) = self.as_texture() else {
            return Ok((TextureKind::Flat, [RAMP_WIDTH as u32, 1, 1]));
        };
        let (kind, size) = if let Ok(flat) = texture.clone().try_cast::<Texture2D>() {
            (TextureKind::Flat, [flat.get_width(), flat.get_height(), 1])
        } else if let Ok(volume) = texture.clone().try_cast::<Texture3D>() {
            (
                TextureKind::Volume,
                [volume.get_width(), volume.get_height(), volume.get_depth()],
            )
        } else if let Ok(layered) = texture.try_cast::<TextureLayered>() {
            let kind = enum_number(&layered, "get_layered_type");
            let kind = match LayeredType::try_from_ord(kind) {
                Some(LayeredType::CUBEMAP) => TextureKind::Cube,
                Some(LayeredType::CUBEMAP_ARRAY) => TextureKind::CubeArray,
                Some(LayeredType::TYPE_2D_ARRAY) => TextureKind::Array,
                _ => {
                    let name = enum_name("TextureLayered", "LayeredType", kind);
                    return Err(ObjectError::UnknownFormat(name.to_string()).into());
                }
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

    /// How often it has changed since a stage first used it.
    pub fn changes(&self) -> u64 {
        self.changes.load(Relaxed) + edition_of(&self.own_parts())
    }

    /// The textures of ours that it is made from, as an atlas can be. No signal tells of their changes in time.
    fn own_parts(&self) -> Vec<NodeId> {
        let parts = parts_of(&Gd::clone(&self.texture).upcast()).into_iter();
        let own = parts.filter(registry::is_ours);
        own.map(|part| id_of(&part)).collect()
    }

    /// Has `sources` follow it, and gives its RID, kind and size.
    fn follow(&self, sources: &mut Sources) -> Result<(Native, TextureKind, [u32; 3]), Fault> {
        sources.add(&self.revision);
        self.watch();
        let parts = self.own_parts();
        let edition = edition_of(&parts);
        if self.parts_edition.swap(edition, Relaxed) != edition {
            (self.copies.lock().values_mut()).for_each(|copy| copy.1 = false);
        }
        if !parts.is_empty() {
            sources.probe(move || edition_of(&parts) == edition);
        }
        let (kind, size) = self.describe()?;
        // With --headless, a generated texture that is asked for its RID first never gets its image.
        let rid = match runtime().has_device() {
            true => self.texture.get_rid(),
            false => Rid::Invalid,
        };
        Ok((Native(rid.to_u64()), kind, size))
    }

    fn check_image(&self, size: [u32; 3]) -> Result<(), Fault> {
        let class = self.texture.get_class();
        if class.begins_with("Placeholder") {
            return Err(ObjectError::Placeholder(class.to_string()).into());
        }
        match size.contains(&0) {
            true => Err(self.empty()),
            false => Ok(()),
        }
    }

    fn empty(&self) -> Fault {
        Fault::from(ObjectError::NoImage(self.texture.get_class().into()))
    }

    /// The texture on the main device behind a Texture2DRD or its kin.
    fn storable(&self) -> Result<Resource, Fault> {
        let rid = self
            .texture
            .get("texture_rd_rid")
            .try_to::<Rid>()
            .ok()
            .filter(Rid::is_valid);
        let class = self.texture.get_class();
        let refusal = || Fault::from(ObjectError::ReadOnly(class.to_string()));
        rid.map(|rid| Resource::Native(Native(rid.to_u64())))
            .ok_or_else(refusal)
    }

    /// Whether a kernel on the main device can sample the texture itself. If it can only later,
    /// `sources` changes then.
    fn can_bind_in_place(&self, user: User, sources: &mut Sources) -> bool {
        // An atlas is only a region of what is behind its RID, and a CanvasTexture's is no image.
        if user.lane != Lane::Frame
            || self.is_any(&["AtlasTexture", "CanvasTexture"])
            || self.is_any(&RAMPS)
        {
            return false;
        }
        let (settled, shader) = (self.first_tick + 2, user.shader.clone());
        let (is_generated, is_writable) = (self.is_any(&GENERATED), self.is_any(&WRITABLE));
        // A dispatch that waits for its program would see what a script writes after the call.
        let is_too_early = move || {
            (is_generated && ticks() < settled)
                || (is_writable && !runtime().programs.has_compiled(&shader, Lane::Frame))
        };
        let can_bind = !is_too_early();
        if !can_bind {
            sources.probe(is_too_early);
        }
        can_bind
    }

    /// A texture of ours that stands in for it, at this port if there is one, and how that gets its contents.
    fn copy(
        self: Arc<Self>,
        port: Option<&PortInfo>,
        (source, kind, size): (Native, TextureKind, [u32; 3]),
        sources: &mut Sources,
    ) -> Result<Attachment, Fault> {
        let has_device = runtime().has_device();
        // The Compatibility renderer reads a cube back as if it were an array, and gives black.
        if !has_device && matches!(kind, TextureKind::Cube | TextureKind::CubeArray) {
            return Err(ObjectError::Cubemap.into());
        }
        let format = port.and_then(PortInfo::format);
        let class = self.texture.get_class().to_string();
        let new = || {
            (
                Arc::new(runtime().change(|state| state.new_texture(&class, [1; 2]))),
                false,
            )
        };
        let (copy, is_current) = self.copies.lock().entry(format).or_insert_with(new).clone();
        let shape = |fallback| TextureShape {
            kind,
            size,
            format: format.unwrap_or(fallback),
            levels: 1,
        };
        let (resource, is_volatile) = (Resource::Texture(copy.id()), self.is_any(&VOLATILE));
        if is_volatile && has_device && kind == TextureKind::Flat {
            return Ok(Attachment {
                resource,
                refresh: Some((shape(TexelFormat::RGBA32F), Refresh::OnDevice(source))),
            });
        }
        if is_volatile {
            sources.probe(|| false);
        }
        let write = move || {
            let (mut shape, texels) = from_images(&self.images()?, kind, format)?;
            if let Ok(volume) = Gd::clone(&self.texture).try_cast::<Texture3D>() {
                shape = shape.with_mipmaps(volume.has_mipmaps());
            }
            runtime().change(|state| state.set_mipmaps(copy.id(), shape.levels > 1))?;
            runtime().change(|state| state.write_texture(copy.id(), shape, texels))?;
            self.copies.lock().insert(format, (copy.clone(), true));
            Ok(())
        };
        let place = port.map_or(class, |port| format!("port \"{}\"", port.name));
        let write = move || write().map_err(|fault: Fault| fault.at(&place));
        let refresh = (is_volatile || !is_current)
            .then(|| (shape(TexelFormat::RGBA8), Refresh::OnHost(Arc::new(write))));
        Ok(Attachment { resource, refresh })
    }
}

fn edition_of(parts: &[NodeId]) -> u64 {
    parts.iter().copied().filter_map(own_edition).sum()
}

impl EngineObject for EngineTexture {
    fn id(&self) -> NodeId {
        id_of(&self.texture)
    }

    fn edition(&self) -> u64 {
        match self.is_any(&RAMPS) {
            true => self.changes(),
            false => 0,
        }
    }

    fn attach(
        self: Arc<Self>,
        port: &PortInfo,
        user: Option<User>,
        sources: &mut Sources,
    ) -> Result<Attachment, Fault> {
        let (native, kind, size) = self.follow(sources)?;
        let is_image = matches!(port.port.kind, PortKind::StorageImage(_));
        if is_image && port.port.access.stores {
            return self.storable().map(Attachment::from);
        }
        let in_place = Resource::EngineTexture(native, kind, size);
        let Some(user) = user.filter(|_| port.port.kind != PortKind::Sampler) else {
            return Ok(in_place.into());
        };
        self.check_image(size)?;
        match !is_image && self.can_bind_in_place(user, sources) {
            true => Ok(in_place.into()),
            false => self.copy(Some(port), (native, kind, size), sources),
        }
    }

    fn contents(self: Arc<Self>, sources: &mut Sources) -> Result<Attachment, Fault> {
        let (native, kind, size) = self.follow(sources)?;
        self.check_image(size)?;
        self.copy(None, (native, kind, size), sources)
    }
}
