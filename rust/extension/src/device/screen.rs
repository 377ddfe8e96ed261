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
use crate::convert::enum_number;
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

/// A volume's images are the slices of each of its levels.
fn create_texture(shape: &TextureShape, images: &Array<Gd<Image>>) -> Rid {
    let mut server = RenderingServer::singleton();
    match shape.kind {
        TextureKind::Flat => server.texture_2d_create(&images.at(0)),
        TextureKind::Volume => {
            let (format, [width, height, depth]) =
                (enum_number(&images.at(0), "get_format"), shape.size);
            server
                .call(
                    "texture_3d_create",
                    vslice![format, width, height, depth, shape.levels > 1, *images],
                )
                .to()
        }
        _ => server.texture_2d_layered_create(images, TextureLayeredType::LAYERED_2D_ARRAY),
    }
}

fn create_blank(kind: TextureKind) -> Rid {
    let (shape, images) = blank(kind);
    create_texture(&shape, &images)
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
        let rid = rid.unwrap_or_else(|| create_blank(kind));
        Arc::new(Self {
            rid,
            kind,
            showing: Mutex::new(Showing::Images),
        })
    }

    pub fn close(self: &Arc<Self>) {
        let mut showing = self.showing.lock();
        if !matches!(*showing, Showing::Storage(_)) {
            *showing = Showing::Closed;
            return;
        }
        drop(showing);
        // A render thread that is behind may yet free the storage, and then draw this once more.
        let screen = self.clone();
        frame::on_render_thread(move || *screen.showing.lock() = Showing::Closed, false);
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

    pub fn show_images(self: &Arc<Self>, (shape, images): (TextureShape, Array<Gd<Image>>)) {
        let (screen, images) = (self.clone(), SharedValue::new(images.to_variant()));
        frame::on_render_thread(
            move || screen.replace(Showing::Images, || create_texture(&shape, &images.to())),
            false,
        );
    }

    /// Shows what a storage of the main device holds now.
    pub fn show_storage(self: &Arc<Self>, storage: StorageId) {
        let screen = self.clone();
        frame::with_device(move |device| {
            let Some(texture) = device.textures.all.get_mut(&storage) else {
                return;
            };
            texture.screens.retain(|other| !Arc::ptr_eq(other, &screen));
            texture.screens.push(screen.clone());
            // Nobody waits for this, and the engine has logged what it refuses.
            if let Ok(shown) = texture.for_display(&mut device.gpu) {
                screen.replace(Showing::Storage(storage), || {
                    RenderingServer::singleton().texture_rd_create(shown)
                });
            }
        });
    }

    /// The engine logs errors on every frame that draws a texture whose data was freed.
    pub(super) fn forget(&self, storage: StorageId) {
        if *self.showing.lock() == Showing::Storage(storage) {
            self.replace(Showing::Images, || create_blank(self.kind));
        }
    }
}
