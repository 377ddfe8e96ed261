//! Textures that effects keep in a viewport's render buffers. The engine frees them with those, as
//! when the viewport is resized, and otherwise they go with their effects. Only for the render thread.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{Fault, Lane};
use godot::classes::RenderSceneBuffersRd;
use godot::classes::rendering_device::{TextureSamples, TextureUsageBits};
use godot::prelude::*;
use parking_lot::Mutex;

use super::main_device;
use super::textures::can_store;
use crate::convert::data_format;
use crate::device::error::DeviceError;
use crate::device::{frame, runtime};

const NAME: &str = "texture";

/// The render buffers, and a texture's name in them.
type Key = (InstanceId, String);

static LEASES: Mutex<BTreeMap<Key, Weak<Lease>>> = Mutex::new(BTreeMap::new());

/// The effects that use a texture share this, and the texture is freed with it.
struct Lease {
    key: Key,
    used: Mutex<Use>,
}

/// The textures that one effect has used.
#[derive(Default)]
pub struct FrameTextures(Mutex<BTreeMap<Key, Arc<Lease>>>);

impl Drop for Lease {
    fn drop(&mut self) {
        let key = self.key.clone();
        let free = move || {
            let is_unused = LEASES
                .lock()
                .extract_if(&key..=&key, |_, lease| lease.strong_count() == 0)
                .count()
                > 0;
            if is_unused
                && let Ok(mut buffers) = Gd::<RenderSceneBuffersRd>::try_from_instance_id(key.0)
            {
                buffers.clear_context(&context(&key.1));
            }
        };
        frame::on_render_thread(free, false);
    }
}

impl FrameTextures {
    pub fn release_all(&self) {
        let leases = std::mem::take(&mut *self.0.lock());
        drop(leases);
    }

    fn lease(&self, buffers: &Gd<RenderSceneBuffersRd>, name: &str) -> Arc<Lease> {
        let (mut own, key) = (self.0.lock(), (buffers.instance_id(), name.to_owned()));
        if !own.contains_key(&key) {
            own.retain(|(buffers, _), _| buffers.lookup_validity());
        }
        let shared = || {
            let mut all = LEASES.lock();
            let lease = all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
                Arc::new(Lease {
                    key: key.clone(),
                    used: Mutex::default(),
                })
            });
            all.insert(key.clone(), Arc::downgrade(&lease));
            lease
        };
        own.entry(key.clone()).or_insert_with(shared).clone()
    }

    /// One view's layer of a texture, which is made anew, and zeroed, unless it has this size and format.
    pub fn get(
        &self,
        buffers: &mut Gd<RenderSceneBuffersRd>,
        name: &str,
        view: u32,
        shape: (TexelFormat, Vector2i),
    ) -> Result<Rid, Fault> {
        self.lease(buffers, name);
        view_texture(buffers, name, view, shape)
    }
}

/// Who sizes a temporary texture.
#[derive(Default)]
struct Use {
    writer: Option<i64>,
    /// The other effects that have used it since. One that comes twice has seen a frame with no write.
    others: Vec<i64>,
}

/// One effect's port for a texture that the viewport's effects share by name.
pub struct Temporary<'a> {
    pub name: &'a str,
    pub effect: i64,
    pub stores: bool,
    /// What it would make the texture.
    pub format: TexelFormat,
    pub size: Vector2i,
}

/// Each has a context of its own, since the engine frees only whole contexts.
fn context(name: &str) -> StringName {
    StringName::from(&format!("compute_nodes_{name}"))
}

fn view_texture(
    buffers: &mut Gd<RenderSceneBuffersRd>,
    name: &str,
    view: u32,
    (format, size): (TexelFormat, Vector2i),
) -> Result<Rid, Fault> {
    let (context, wanted) = (context(name), data_format(format));
    let is_fit = buffers.has_texture(&context, NAME)
        && buffers.get_texture_slice_size(&context, NAME, 0) == size
        && buffers
            .get_texture_format(&context, NAME)
            .is_some_and(|own| own.get_format() == wanted);
    if !is_fit {
        let limit = runtime().limits(Lane::Frame)?.max_texture_size;
        if size.x.max(size.y) as u32 > limit {
            return Err(DeviceError::TooLarge { size, limit }.into());
        }
        let unavailable = || Fault::from(DeviceError::NoStorageFormat(format));
        let mut rd = main_device()
            .filter(|rd| can_store(rd, format))
            .ok_or_else(unavailable)?;
        let usage = TextureUsageBits::SAMPLING_BIT
            | TextureUsageBits::STORAGE_BIT
            | TextureUsageBits::CAN_COPY_TO_BIT;
        let views = buffers.get_view_count();
        buffers.clear_context(&context);
        let texture = buffers.create_texture(
            &context,
            NAME,
            wanted,
            usage.ord() as u32,
            TextureSamples::SAMPLES_1,
            size,
            views,
            1,
            true,
            false,
        );
        rd.texture_clear(texture, Color::TRANSPARENT_BLACK, 0, 1, 0, views);
    }
    Ok(buffers.get_texture_slice(&context, NAME, view, 0, 1, 1))
}

impl Temporary<'_> {
    /// One view's layer, and whether any effect writes it. The first writer sizes it for as long as
    /// it runs. Until there is one, it holds zeros.
    pub fn get(
        &self,
        textures: &FrameTextures,
        buffers: &mut Gd<RenderSceneBuffersRd>,
        view: u32,
    ) -> Result<(Rid, bool), Fault> {
        let (is_owner, is_written) = if view == 0 {
            self.note(&mut textures.lease(buffers, self.name).used.lock())
        } else {
            (false, true)
        };
        let context = context(self.name);
        if is_owner || !buffers.has_texture(&context, NAME) {
            return Ok((
                view_texture(buffers, self.name, view, (self.format, self.size))?,
                is_written,
            ));
        }
        let own = buffers
            .get_texture_format(&context, NAME)
            .map(|own| own.get_format());
        if self.stores && own != Some(data_format(self.format)) {
            return Err(DeviceError::OtherFormat(self.format).into());
        }
        Ok((
            buffers.get_texture_slice(&context, NAME, view, 0, 1, 1),
            is_written,
        ))
    }

    /// Says whether this effect sizes the texture, and whether any does.
    fn note(&self, used: &mut Use) -> (bool, bool) {
        let is_abandoned = used.others.contains(&self.effect);
        let is_gone = |writer| {
            InstanceId::try_from_i64(writer).is_none_or(|writer| !writer.lookup_validity())
        };
        if self.stores
            && (is_abandoned
                || used
                    .writer
                    .is_none_or(|writer| writer == self.effect || is_gone(writer)))
        {
            *used = Use {
                writer: Some(self.effect),
                others: Vec::new(),
            };
            return (true, true);
        }
        used.others.extend((!is_abandoned).then_some(self.effect));
        (false, !is_abandoned)
    }
}
