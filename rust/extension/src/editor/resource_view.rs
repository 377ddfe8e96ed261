//! The top of a buffer's or a texture's inspector.

use compute_nodes_graph::NodeId;
use godot::classes::{Button, Control, EditorFileDialog, EditorInterface, VBoxContainer};
use godot::prelude::*;

use super::inspector::View;
use super::stage_view::Remarks;
use super::viewer::Viewer;
use super::widgets::{button, child, on};
use crate::classes::warnings::survey_around;
use crate::engine::ComputeView2D;
use crate::registry::{self, id_of};
use crate::viewing::Reader;

const SPRITES: [&str; 4] = ["Sprite2D", "TextureRect", "Sprite3D", "MeshInstance2D"];

pub struct ResourceView {
    root: Gd<Control>,
    viewer: Viewer,
    reader: Reader,
    remarks: Remarks,
    /// Only a texture has it.
    show_on: Option<Gd<Button>>,
}

impl ResourceView {
    pub fn new(node: NodeId, is_texture: bool) -> Self {
        let root = VBoxContainer::new_alloc();
        let view = Self {
            viewer: Viewer::new(&root),
            reader: Reader::default(),
            remarks: Remarks::new(&root),
            show_on: is_texture.then(|| {
                button(&root, "Show on Node...", "Sprite2D", move || {
                    choose_sprite(node)
                })
            }),
            root: root.clone().upcast(),
        };
        if is_texture {
            add_bake_button(&root, node);
        }
        view
    }
}

impl View for ResourceView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Object>) {
        if let Some(snapshot) = self.reader.poll(id_of(node), self.viewer.request()) {
            self.viewer.show(&snapshot);
        }
        if let Some(report) = survey_around(id_of(node)).reports.get(&id_of(node)) {
            self.remarks.show(report);
        }
        if let Some(button) = &mut self.show_on {
            // The first type is 2D.
            button.set_visible(!node.get("type").booleanize());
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
