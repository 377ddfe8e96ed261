//! The actions New Shader and New Simulation, and the starters that they write.

use compute_nodes_graph::NodeId;
use godot::classes::editor_file_dialog::FileMode;
use godot::classes::{
    ClassDb, DirAccess, EditorContextMenuPlugin, EditorInterface, IEditorContextMenuPlugin,
    PopupMenu, ResourceLoader,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::files::{after_import, is_shader, write};
use super::shader_panel::{Event, send};
use super::widgets::{dialog, icon, on, on_lasting};
use crate::registry::{self, id_of};
use crate::signals;

struct Starter {
    title: &'static str,
    file: &'static str,
    shader: &'static str,
    scene: &'static str,
    /// The main screen that shows the scene, and the node with its settings.
    screen: &'static str,
    selected: &'static str,
}

macro_rules! template {
    ($($name:tt)*) => {
        include_str!(concat!("../../../../shaders/templates/", $($name)*))
    };
}

macro_rules! starter {
    ($title:literal, $file:literal, $screen:literal, $selected:literal) => {
        Starter {
            title: $title,
            file: $file,
            shader: template!($file, ".comp"),
            scene: template!($file, ".tscn"),
            screen: $screen,
            selected: $selected,
        }
    };
}

const STARTERS: [Starter; 4] = [
    starter!("Flock", "flock", "2D", "Simulation/Fly"),
    starter!("Noise Texture", "noise_texture", "2D", "Sprite"),
    starter!("Terrain", "terrain", "3D", "Simulation/Shape"),
    starter!("Effect", "effect", "3D", "World"),
];
const OPTION: &str = "Starter";

/// Adds the actions to the FileSystem dock's Create New menu.
#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorContextMenuPlugin)]
pub struct ComputeShaderMenu {
    base: Base<EditorContextMenuPlugin>,
}

#[godot_api]
impl IEditorContextMenuPlugin for ComputeShaderMenu {
    fn popup_menu(&mut self, _paths: PackedStringArray) {
        let action = signals::callable("New Compute Shader", || ask_for_path(None));
        let mut menu = self.base_mut();
        menu.add_context_menu_item_ex("Compute Shader...", &action)
            .icon(icon("RDShaderFile").as_ref())
            .done();
        let action = signals::callable("New Compute Include", || ask(None, "common.glslinc"));
        menu.add_context_menu_item_ex("Compute Shader Include...", &action)
            .icon(icon("ShaderInclude").as_ref())
            .done();
        menu.add_context_submenu_item("Simulation", &simulation_menu());
    }
}

pub fn simulation_menu() -> Gd<PopupMenu> {
    let mut menu = PopupMenu::new_alloc();
    menu.set_name("NewSimulation");
    STARTERS
        .iter()
        .for_each(|starter| menu.add_item(starter.title));
    on(&menu, "index_pressed", |arguments| {
        new_simulation(&STARTERS[arguments[0].to::<u32>() as usize]);
    });
    menu
}

/// Writes a scene and its shader into a new folder, and opens both.
fn new_simulation(starter: &'static Starter) -> Option<()> {
    let file = starter.file;
    let mut folders = (1..).map(|number| match number {
        1 => format!("res://{file}"),
        _ => format!("res://{file}_{number}"),
    });
    let folder = folders.find(|folder| !DirAccess::dir_exists_absolute(folder))?;
    DirAccess::make_dir_absolute(&folder);
    let [shader, scene] = ["comp", "tscn"].map(|extension| format!("{folder}/{file}.{extension}"));
    write(&shader, starter.shader)?;
    write(&scene, starter.scene)?;
    after_import(&shader.clone(), move || _ = open(starter, &scene, shader));
    Some(())
}

fn open(starter: &Starter, scene: &str, shader: String) -> Option<()> {
    let mut editor = EditorInterface::singleton();
    editor.open_scene_from_path(scene);
    // The editor ignores this until the change of scene is over.
    editor.call_deferred("set_main_screen_editor", vslice![starter.screen]);
    super::graph_panel::select(id_of(
        &editor
            .get_edited_scene_root()?
            .get_node_or_null(starter.selected)?,
    ));
    send(Event::Open(shader, None));
    Some(())
}

/// The kernel that the file dialog has been opened for.
static ASKING_KERNEL: Mutex<Option<NodeId>> = Mutex::new(None);

fn file_dialog() -> Gd<Node> {
    dialog("NewComputeShader", || {
        // Made by name, since its base class differs between the engine's versions.
        let mut dialog: Gd<Node> = ClassDb::singleton().instantiate("EditorFileDialog").to();
        let filters = [
            "*.comp ; GLSL",
            "*.glsl ; GLSL with Godot's sections",
            "*.wgsl ; WGSL",
            "*.glslinc ; GLSL include",
        ];
        let filters = PackedStringArray::from(filters.map(GString::from));
        let titles = ["Plain"]
            .into_iter()
            .chain(STARTERS.iter().map(|starter| starter.title));
        let titles = PackedStringArray::from_iter(titles.map(GString::from));
        dialog.set("file_mode", &FileMode::SAVE_FILE.to_variant());
        dialog.set("title", &"New Compute Shader".to_variant());
        dialog.set("filters", &filters.to_variant());
        dialog.call("add_option", vslice![OPTION, titles, 0]);
        on_lasting(&dialog, "file_selected", |arguments| {
            let options: VarDictionary = file_dialog().call("get_selected_options", &[]).to();
            let chosen = options
                .get(OPTION)
                .and_then(|index| index.try_to::<u32>().ok());
            let starter = chosen.and_then(|index| STARTERS.get((index as usize).checked_sub(1)?));
            let kernel = *ASKING_KERNEL.lock();
            new_shader(&arguments[0].to_string(), starter, kernel);
        });
        dialog
    })
}

/// Asks where to write a shader, and gives it to `kernel`, if there is one.
pub fn ask_for_path(kernel: Option<NodeId>) {
    let name = kernel.and_then(registry::node).map(|node| node.get_name());
    let name = name.map_or("compute".into(), |name| name.to_snake_case());
    ask(kernel, &format!("{name}.comp"));
}

fn ask(kernel: Option<NodeId>, file: &str) {
    *ASKING_KERNEL.lock() = kernel;
    let (mut dialog, folder) = (
        file_dialog(),
        EditorInterface::singleton().get_current_directory(),
    );
    dialog.call("set_option_default", vslice![0, 0]);
    dialog.set("current_dir", &folder.to_variant());
    dialog.set("current_file", &file.to_variant());
    dialog.call("popup_file_dialog", &[]);
}

fn new_shader(path: &str, starter: Option<&Starter>, kernel: Option<NodeId>) -> Option<()> {
    let text = match (starter, path.rsplit('.').next()) {
        (Some(starter), Some("comp")) => starter.shader.into(),
        (Some(starter), _) => {
            godot_error!(
                "{path} was not written: the starter {} needs a .comp file.",
                starter.title
            );
            return None;
        }
        (None, Some("glslinc")) => template!("template.glslinc").into(),
        (None, Some("wgsl")) => template!("template.wgsl").into(),
        (None, Some("glsl")) => format!("#[compute]\n{}", template!("template.comp")),
        (None, _) => template!("template.comp").to_owned(),
    };
    write(path, &text)?;
    let owned = path.to_owned();
    after_import(path, move || _ = assign(&owned, kernel));
    Some(())
}

fn assign(path: &str, kernel: Option<NodeId>) -> Option<()> {
    send(Event::Open(path.into(), None));
    let (kernel, shader) = (
        registry::node(kernel?).filter(|_| is_shader(path))?,
        ResourceLoader::singleton().load(path)?,
    );
    let mut history = EditorInterface::singleton().get_editor_undo_redo()?;
    history.create_action("New Compute Shader");
    history.add_do_property(&kernel, "shader", &shader.to_variant());
    history.add_undo_property(&kernel, "shader", &kernel.get("shader"));
    history.commit_action();
    Some(())
}
