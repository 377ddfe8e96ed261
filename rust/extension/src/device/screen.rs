//! Points an engine texture at our data. The engine's RID stays, so whatever draws it goes on.

use std::sync::Arc;

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{StorageId, TextureKind, TextureShape};
use godot::classes::image::Format;
use godot::classes::rendering_server::TextureLayeredType;
use godot::classes::{Image, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::frame;
use crate::shared::SharedValue;

/// Its contents change only on the render thread, in the order of the calls.
pub struct Screen {
    pub rid: Rid,
    kind: TextureKind,
    showing: Mutex<Showing>,
}

#[derive(PartialEq)]
enum Showing {
    Images,
    Storage(StorageId),
    /// The RID is being freed.
    Closed,
}

fn create(kind: TextureKind, images: &Array<Gd<Image>>) -> Rid {
    let (mut server, first) = (RenderingServer::singleton(), images.at(0));
    match kind {
        TextureKind::Flat => server.texture_2d_create(&first),
        TextureKind::Volume => {
            let (width, height, depth) =
                (first.get_width(), first.get_height(), images.len() as i32);
            server.texture_3d_create(first.get_format(), width, height, depth, false, images)
        }
        _ => server.texture_2d_layered_create(images, TextureLayeredType::LAYERED_2D_ARRAY),
    }
}

/// One transparent texel.
pub fn blank(kind: TextureKind) -> (TextureShape, Array<Gd<Image>>) {
    let shape = TextureShape {
        kind,
        size: [1; 3],
        format: TexelFormat::RGBA8,
        levels: 1,
    };
    (
        shape,
        Image::create_empty(1, 1, false, Format::RGBA8)
            .into_iter()
            .collect(),
    )
}

impl Screen {
    /// Takes over `rid`, or makes a blank texture that the caller frees after [`Self::close`].
    pub fn new(kind: TextureKind, rid: Option<Rid>) -> Arc<Self> {
        let rid = rid.unwrap_or_else(|| create(kind, &blank(kind).1));
        Arc::new(Self {
            rid,
            kind,
            showing: Mutex::new(Showing::Images),
        })
    }

    pub fn close(&self) {
        *self.showing.lock() = Showing::Closed;
    }

    fn replace(&self, new: Showing, make: impl FnOnce() -> Rid) {
        let mut showing = self.showing.lock();
        if *showing != Showing::Closed && (new == Showing::Images || new != *showing) {
            *showing = new;
            // The engine may run queued calls of ours from here.
            drop(showing);
            let replacement = make();
            if replacement.is_valid() {
                RenderingServer::singleton().texture_replace(self.rid, replacement);
            }
        }
    }

    pub fn show_images(self: &Arc<Self>, images: Array<Gd<Image>>) {
        let (screen, images) = (self.clone(), SharedValue::new(images.to_variant()));
        frame::on_render_thread(
            move || screen.replace(Showing::Images, || create(screen.kind, &images.to())),
            false,
        );
    }

    /// Shows a storage of the main device with no copy.
    pub fn show_storage(self: &Arc<Self>, storage: StorageId) {
        let screen = self.clone();
        frame::with_device(move |device| {
            let Some(texture) = device.textures.all.get_mut(&storage) else {
                return;
            };
            texture.screens.retain(|other| !Arc::ptr_eq(other, &screen));
            texture.screens.push(screen.clone());
            screen.replace(Showing::Storage(storage), || {
                RenderingServer::singleton().texture_rd_create(texture.rid)
            });
        });
    }

    /// The engine logs errors on every frame that draws a texture whose data was freed.
    pub(super) fn forget(&self, storage: StorageId) {
        if *self.showing.lock() == Showing::Storage(storage) {
            self.replace(Showing::Images, || create(self.kind, &blank(self.kind).1));
        }
    }
}
