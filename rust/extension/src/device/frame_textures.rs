//! Textures that effects keep in a viewport's render buffers. The engine frees them with those, as
//! when the viewport is resized. Only for the render thread.

use std::collections::BTreeMap;

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{Code, Fault};
use godot::classes::RenderSceneBuffersRd;
use godot::classes::rendering_device::{TextureSamples, TextureUsageBits};
use godot::prelude::*;
use parking_lot::Mutex;

use super::main_device;
use super::textures::can_store;
use crate::convert::data_format;

const NAME: &str = "texture";

/// Who sizes each temporary texture, by render buffers and name.
static USES: Mutex<BTreeMap<(InstanceId, String), Use>> = Mutex::new(BTreeMap::new());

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

/// One view's layer of a texture, which is made anew, and zeroed, unless it has this size and format.
pub fn view_texture(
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
        let unavailable = || {
            Fault::new(
                Code::Unavailable,
                format!("the device has no {format} storage images"),
            )
        };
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
        buffers: &mut Gd<RenderSceneBuffersRd>,
        view: u32,
    ) -> Result<(Rid, bool), Fault> {
        let (is_owner, is_written) = if view == 0 {
            self.note(buffers.instance_id())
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
            return Err(Fault::invalid(format!(
                "it is declared as {}, but an earlier effect writes it in another format",
                self.format
            )));
        }
        Ok((
            buffers.get_texture_slice(&context, NAME, view, 0, 1, 1),
            is_written,
        ))
    }

    /// Says whether this effect sizes the texture, and whether any does.
    fn note(&self, buffers: InstanceId) -> (bool, bool) {
        let (mut uses, key) = (USES.lock(), (buffers, self.name.to_owned()));
        if !uses.contains_key(&key) {
            uses.retain(|(buffers, _), _| buffers.lookup_validity());
        }
        let used = uses.entry(key).or_default();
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
