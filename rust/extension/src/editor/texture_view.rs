//! A texture as a picture.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::{
    Fault, Job, Part, Reading, ResourceId, StorageId, TextureKind, TextureShape,
};
use godot::classes::canvas_item::TextureFilter;
use godot::classes::texture_rect::{ExpandMode, StretchMode};
use godot::classes::{
    Button, Control, EditorFileDialog, EditorInterface, Image, ImageTexture, Label, SpinBox,
    TextureRect, VBoxContainer,
};
use godot::prelude::*;

use super::inspector::View;
use super::widgets::{button, child, chooser, on, paragraph, say, scaled};
use crate::classes::wire_parent_of;
use crate::convert::to_images;
use crate::device::runtime;
use crate::engine::ComputeView2D;
use crate::registry::{self, id_of};

/// A texture that keeps changing is read no faster than this, so that a large one does not stall
/// the editor.
const BYTES_A_SECOND: f64 = (32 << 20) as f64;
const SPRITES: [&str; 4] = ["Sprite2D", "TextureRect", "Sprite3D", "MeshInstance2D"];

pub struct TextureView {
    id: ResourceId,
    root: Gd<Control>,
    picture: Gd<TextureRect>,
    summary: Gd<Label>,
    layer: Gd<SpinBox>,
    show_on: Gd<Button>,
    version: Option<(u64, StorageId, TextureShape)>,
    next_read: Instant,
    loading: Option<(Arc<Job>, Reading, TextureShape)>,
    images: Vec<Gd<Image>>,
    shown_layer: Option<usize>,
}

impl TextureView {
    pub fn new(node: &Gd<Node>, id: ResourceId) -> Self {
        let (root, node) = (VBoxContainer::new_alloc(), id_of(node));
        let mut view = Self {
            id,
            picture: child(&root, "TexturePicture"),
            summary: paragraph(&root, "TextureSummary"),
            layer: chooser(&root, "Layer"),
            show_on: button(&root, "Show on Node...", "Sprite2D", move || {
                choose_sprite(node)
            }),
            root: root.clone().upcast(),
            version: None,
            next_read: Instant::now(),
            loading: None,
            images: Vec::new(),
            shown_layer: None,
        };
        add_bake_button(&root, node);
        view.picture
            .set_custom_minimum_size(Vector2::new(0.0, scaled(160.0)));
        view.picture.set_expand_mode(ExpandMode::IGNORE_SIZE);
        view.picture
            .set_stretch_mode(StretchMode::KEEP_ASPECT_CENTERED);
        view.picture.set_texture_filter(TextureFilter::NEAREST);
        view
    }

    fn load(&mut self) -> Result<(), Fault> {
        let (id, state) = (self.id, runtime().lock());
        let shape = state.texture_shape(id);
        let version = Some((state.write_count(id), state.newest(id), shape));
        drop(state);
        if std::mem::replace(&mut self.version, version) == version {
            return Ok(());
        }
        let is_flat = shape.kind == TextureKind::Flat;
        let sides = shape.size.map(|side| side.to_string())[..3 - usize::from(is_flat)].join(" × ");
        let size = GString::humanize_size(shape.bytes() as i64);
        say(
            &mut self.summary,
            &format!("{sides} {}, {size}", shape.format),
        );
        self.show_on.set_visible(is_flat);
        self.layer.set_visible(!is_flat);
        self.layer
            .set_max(f64::from(shape.size[2].saturating_sub(1)));
        self.next_read =
            Instant::now() + Duration::from_secs_f64(shape.bytes() as f64 / BYTES_A_SECOND);
        let (job, reading) = runtime().lock().submit_read(id, Part::BYTES)?;
        self.loading = Some((job, reading, shape));
        Ok(())
    }

    fn update(&mut self) -> Result<(), Fault> {
        if self.loading.is_none() && Instant::now() >= self.next_read {
            self.load()?;
        }
        if let Some((job, reading, shape)) = self.loading.take_if(|(job, ..)| job.is_done()) {
            job.fault().cloned().map_or(Ok(()), Err)?;
            self.images = to_images(&shape, &reading.finish()?.bytes)?
                .iter_shared()
                .collect();
            self.shown_layer = None;
        }
        let layer = self.layer.get_value() as usize;
        if self.shown_layer.replace(layer) != Some(layer) {
            let image = self.images.get(layer).filter(|image| !image.is_empty());
            self.picture
                .set_texture(image.and_then(ImageTexture::create_from_image).as_ref());
        }
        Ok(())
    }
}

impl View for TextureView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Node>) {
        wire_parent_of(id_of(node));
        if let Err(fault) = self.update() {
            say(&mut self.summary, &format!("Cannot read it: {fault}"));
        }
    }
}

fn add_bake_button(root: &Gd<VBoxContainer>, texture: NodeId) {
    let mut dialog: Gd<EditorFileDialog> = child(root, "BakeDialog");
    // From Godot 4.6 on these belong to a base class, so they are called by name.
    let filters = PackedStringArray::from(
        [
            "*.png; PNG",
            "*.exr; OpenEXR",
            "*.res, *.tres; Texture resource",
        ]
        .map(GString::from),
    );
    dialog.set("filters", &filters.to_variant());
    on(&dialog, "file_selected", move |arguments| {
        _ = bake(texture, arguments[0])
    });
    let dialog = id_of(&dialog);
    button(root, "Bake...", "Bake", move || {
        registry::node(dialog).map(|mut dialog| dialog.call("popup_file_dialog", &[]));
    });
}

fn bake(texture: NodeId, path: &Variant) -> Option<()> {
    let job: Gd<Object> = registry::node(texture)?
        .call("save", std::slice::from_ref(path))
        .try_to()
        .ok()?;
    on(&job, "completed", |_| {
        if let Some(mut files) = EditorInterface::singleton().get_resource_filesystem() {
            files.scan();
        }
    });
    Some(())
}

fn choose_sprite(texture: NodeId) {
    let chosen = Callable::from_sync_fn("show_on", move |arguments| {
        show_on(
            texture,
            arguments.first().and_then(|path| path.try_to().ok()),
        );
    });
    let classes: Array<StringName> = SPRITES.into_iter().map(StringName::from).collect();
    let mut editor = EditorInterface::singleton();
    editor
        .popup_node_selector_ex(&chosen)
        .valid_types(&classes)
        .done();
}

/// Gives a sprite the texture's view, which it makes if there is none.
fn show_on(texture: NodeId, sprite: Option<NodePath>) -> Option<()> {
    let (editor, texture) = (EditorInterface::singleton(), registry::node(texture)?);
    let root = editor.get_edited_scene_root()?;
    let sprite = root.get_node_or_null(&sprite?)?;
    let old = texture.get("view");
    let view = match old.booleanize() {
        true => old.clone(),
        false => {
            // The inspector pastes a mere copy of a resource whose path is not in this scene.
            let mut view = ComputeView2D::new_gd();
            let id = Resource::generate_scene_unique_id();
            view.set_path(&format!("{}::{id}", root.get_scene_file_path()));
            view.to_variant()
        }
    };
    let mut history = editor.get_editor_undo_redo()?;
    history.create_action("Show Texture on Node");
    history.add_do_property(&texture, "view", &view);
    history.add_do_property(&sprite, "texture", &view);
    history.add_undo_property(&sprite, "texture", &sprite.get("texture"));
    history.add_undo_property(&texture, "view", &old);
    history.commit_action();
    Some(())
}
