//! The "new compute shader" action.

use compute_nodes_graph::NodeId;
use godot::classes::editor_file_dialog::FileMode;
use godot::classes::file_access::ModeFlags;
use godot::classes::object::ConnectFlags;
use godot::classes::{
    EditorContextMenuPlugin, EditorInterface, FileAccess, IEditorContextMenuPlugin, ResourceLoader,
};
use godot::prelude::*;

use super::widgets::{icon, on};
use crate::{registry, signals};

const GLSL: &str = include_str!("../../../../shaders/templates/template.comp");
const WGSL: &str = include_str!("../../../../shaders/templates/template.wgsl");

/// Adds the action to the FileSystem dock's Create New menu.
#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorContextMenuPlugin)]
pub struct ComputeShaderMenu {
    base: Base<EditorContextMenuPlugin>,
}

#[godot_api]
impl IEditorContextMenuPlugin for ComputeShaderMenu {
    fn popup_menu(&mut self, _paths: PackedStringArray) {
        let action = signals::callable("New Compute Shader", || ask_for_path(None));
        self.base_mut()
            .add_context_menu_item_ex("Compute Shader...", &action)
            .icon(icon("RDShaderFile").as_ref())
            .done();
    }
}

/// Asks where to write a template, and gives it to `kernel`, if there is one.
pub fn ask_for_path(kernel: Option<NodeId>) {
    let editor = EditorInterface::singleton();
    // Made by name, since its base class differs between the engine's versions.
    let dialog = godot::classes::ClassDb::singleton().instantiate("EditorFileDialog");
    let (Ok(mut dialog), Some(mut base)) = (dialog.try_to::<Gd<Node>>(), editor.get_base_control())
    else {
        return;
    };
    let name = kernel.and_then(registry::node).map(|node| node.get_name());
    let name = name.map_or("compute".into(), |name| name.to_snake_case());
    let filters = [
        "*.comp ; GLSL",
        "*.glsl ; GLSL with Godot's sections",
        "*.wgsl ; WGSL",
    ];
    let filters = PackedStringArray::from(filters.map(GString::from));
    dialog.set("file_mode", &FileMode::SAVE_FILE.to_variant());
    dialog.set("title", &"New Compute Shader".to_variant());
    dialog.set("filters", &filters.to_variant());
    base.add_child(&dialog);
    dialog.set("current_dir", &editor.get_current_directory().to_variant());
    dialog.set("current_file", &format!("{name}.comp").to_variant());
    on(&dialog, "file_selected", move |arguments| {
        create(&arguments[0].to_string(), kernel)
    });
    let free = Callable::from_object_method(&dialog, "queue_free");
    dialog.connect("file_selected", &free.unbind(1));
    dialog.connect("canceled", &free);
    dialog.call("popup_file_dialog", &[]);
}

fn create(path: &str, kernel: Option<NodeId>) {
    let text = match path.rsplit('.').next() {
        Some("wgsl") => WGSL.into(),
        Some("glsl") => format!("#[compute]\n{GLSL}"),
        _ => GLSL.into(),
    };
    let file = FileAccess::open(path, ModeFlags::WRITE);
    if !file.is_some_and(|mut file| file.store_string(&text)) {
        return godot_error!("Cannot write {path}: {:?}.", FileAccess::get_open_error());
    }
    let Some(mut files) = EditorInterface::singleton().get_resource_filesystem() else {
        return;
    };
    let path = GString::from(path);
    if let Some(kernel) = kernel {
        let path = path.clone();
        let assign = Callable::from_fn("assign", move |_| assign(&path, kernel));
        let (mut files, once) = (files.clone().upcast(), ConnectFlags::ONE_SHOT);
        signals::connect_quietly(&mut files, "resources_reimported", &assign, once);
    }
    files.update_file(&path);
    files.reimport_files(&[path].into());
}

fn assign(path: &GString, kernel: NodeId) {
    let history = EditorInterface::singleton().get_editor_undo_redo();
    let shader = ResourceLoader::singleton().load(path);
    if let (Some(mut history), Some(kernel), Some(shader)) =
        (history, registry::node(kernel), shader)
    {
        history.create_action("New Compute Shader");
        history.add_do_property(&kernel, "shader", &shader.to_variant());
        history.add_undo_property(&kernel, "shader", &kernel.get("shader"));
        history.commit_action();
    }
}
