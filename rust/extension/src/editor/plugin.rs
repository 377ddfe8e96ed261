//! The plugin. The engine starts an extension's plugins by itself, with nothing to enable.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use compute_nodes_graph::NodeId;
use godot::classes::editor_context_menu_plugin::ContextMenuSlot;
use godot::classes::{
    ConfigFile, EditorInterface, EditorPlugin, IEditorPlugin, ProjectSettings, ResourceLoader,
};
use godot::prelude::*;

use super::debugger::ComputeDebugger;
use super::files::{self, file_system, is_source};
use super::freshness::{self, Freshness};
use super::graph_panel::GraphPanel;
use super::help::FirstStart;
use super::importer::{ComputeExporter, ComputeShaderImporter};
use super::includes::GlslIncludeLoader;
use super::inspector::{self, ComputeInspector};
use super::moves::Moves;
use super::scene_watch::SceneWatch;
use super::shader_panel::{Event, ShaderPanel, send};
use super::starters::{self, ComputeShaderMenu};
use super::{branches, renames, self_test, transport, widgets};
use crate::classes::warnings;
use crate::registry::{self, id_of};
use crate::signals::{self, Interception};
use crate::sources::link;

const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
const NEW_SHADER: &str = "New Compute Shader...";
const NEW_SIMULATION: &str = "New Simulation";
/// Where the editor's layout keeps the open shaders.
const LAYOUT: [&str; 2] = ["ComputeNodes", "open_shaders"];

static IS_GRAPH_WANTED: AtomicBool = AtomicBool::new(false);

pub fn show_graph() {
    IS_GRAPH_WANTED.store(true, Relaxed);
}

/// The path of a resource that the shader panel can open.
fn source_path(object: Gd<Object>) -> Option<String> {
    let path = object.try_cast::<Resource>().ok()?.get_path().to_string();
    is_source(&path).then_some(path)
}

#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorPlugin)]
struct ComputeNodesPlugin {
    #[init(val = ComputeShaderImporter::new_gd())]
    importer: Gd<ComputeShaderImporter>,
    #[init(val = ComputeExporter::new_gd())]
    exporter: Gd<ComputeExporter>,
    #[init(val = ComputeShaderMenu::new_gd())]
    menu: Gd<ComputeShaderMenu>,
    #[init(val = ComputeInspector::new_gd())]
    inspector: Gd<ComputeInspector>,
    #[init(val = Callable::from_sync_fn("complete_undo", inspector::complete_undo))]
    undo_hook: Callable,
    #[init(val = ComputeDebugger::new_gd())]
    debugger: Gd<ComputeDebugger>,
    #[init(val = GlslIncludeLoader::new_gd())]
    loader: Gd<GlslIncludeLoader>,
    shaders: Option<ShaderPanel>,
    /// When a first scene is opened, the engine lets go of the resource that its inspector still shows.
    inspected: Option<Gd<Object>>,
    graph: Option<GraphPanel>,
    /// The editor goes on with its frames while it imports.
    is_importing: bool,
    /// A project's first scan discovers the add-on, and passes over the files that only it imports.
    has_missed_scan: bool,
    scene: SceneWatch,
    #[init(val = Instant::now())]
    refreshed: Instant,
    freshness: Freshness,
    #[init(val = Instant::now())]
    file_check_due: Instant,
    moves: Moves,
    branches: Option<Interception>,
    first_start: Option<FirstStart>,
    base: Base<EditorPlugin>,
}

#[godot_api]
impl IEditorPlugin for ComputeNodesPlugin {
    fn get_plugin_name(&self) -> GString {
        "Compute Nodes".into()
    }

    fn enter_tree(&mut self) {
        self.freshness = Freshness::resume();
        (self.branches, self.first_start) = (branches::take_over(), FirstStart::watch());
        renames::follow();
        let editor = self.base().get_parent();
        self.has_missed_scan = editor.is_some_and(|editor| editor.is_node_ready());
        crate::classes::targets::add_project_settings();
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let (menu, inspector) = (self.menu.clone(), self.inspector.clone());
        let (undo_hook, this) = (self.undo_hook.clone(), self.to_gd());
        let (shaders, graph, debugger) =
            (ShaderPanel::new(), GraphPanel::new(), self.debugger.clone());
        let panels = [
            (shaders.root.clone(), "Compute Shader"),
            (graph.root.clone(), "Compute Graph"),
        ];
        (self.shaders, self.graph) = (Some(shaders), Some(graph));
        ResourceLoader::singleton().add_resource_format_loader(&self.loader);
        let mut plugin = self.base_mut();
        for (panel, title) in panels {
            plugin.add_control_to_bottom_panel(&panel, title);
        }
        plugin.add_debugger_plugin(&debugger);
        plugin.add_import_plugin(&importer);
        plugin.add_export_plugin(&exporter);
        plugin.add_inspector_plugin(&inspector);
        plugin.add_undo_redo_inspector_hook_callback(&undo_hook);
        plugin.add_context_menu_plugin(ContextMenuSlot::FILESYSTEM_CREATE, &menu);
        let new_shader = signals::callable(NEW_SHADER, || starters::ask_for_path(None));
        plugin.add_tool_menu_item(NEW_SHADER, &new_shader);
        plugin.add_tool_submenu_item(NEW_SIMULATION, &starters::simulation_menu());
        let test = signals::callable(self_test::TITLE, self_test::run);
        plugin.add_tool_menu_item(self_test::TITLE, &test);

        let files = file_system().map(Gd::upcast::<Object>);
        let history = plugin.get_undo_redo().map(Gd::upcast);
        let settings = Some(ProjectSettings::singleton().upcast());
        let dock = EditorInterface::singleton()
            .get_file_system_dock()
            .map(Gd::upcast);
        let editor_settings = EditorInterface::singleton()
            .get_editor_settings()
            .map(Gd::upcast);
        for (object, signal, method) in [
            (&dock, "files_moved", "after_move"),
            (&editor_settings, "settings_changed", "after_restyling"),
            (&files, "resources_reimporting", "before_import"),
            (&files, "resources_reimported", "after_import"),
            (&files, "filesystem_changed", "after_scan"),
            (&history, "history_changed", "after_edit"),
            (&history, "version_changed", "after_edit"),
            (&settings, "settings_changed", "after_edit"),
        ] {
            let handler = Callable::from_object_method(&this, method);
            if let Some(mut object) = object.clone().filter(|o| !o.is_connected(signal, &handler)) {
                object.connect(signal, &handler);
            }
        }
    }

    fn exit_tree(&mut self) {
        inspector::drop_views();
        widgets::disconnect_lasting();
        self.branches = None;
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let (menu, inspector) = (self.menu.clone(), self.inspector.clone());
        let (undo_hook, debugger) = (self.undo_hook.clone(), self.debugger.clone());
        let panels = [
            self.shaders.take().map(|panel| panel.root),
            self.graph.take().map(|panel| panel.root),
        ];
        ResourceLoader::singleton().remove_resource_format_loader(&self.loader);
        let mut plugin = self.base_mut();
        for panel in panels.into_iter().flatten() {
            plugin.remove_control_from_bottom_panel(&panel);
            panel.free();
        }
        plugin.remove_debugger_plugin(&debugger);
        plugin.remove_tool_menu_item(NEW_SIMULATION);
        plugin.remove_import_plugin(&importer);
        plugin.remove_export_plugin(&exporter);
        plugin.remove_inspector_plugin(&inspector);
        plugin.remove_undo_redo_inspector_hook_callback(&undo_hook);
        plugin.remove_context_menu_plugin(&menu);
        plugin.remove_tool_menu_item(NEW_SHADER);
        plugin.remove_tool_menu_item(self_test::TITLE);
    }

    fn handles(&self, object: Gd<Object>) -> bool {
        source_path(object).is_some()
    }

    fn edit(&mut self, object: Option<Gd<Object>>) {
        if let Some(path) = object.clone().and_then(source_path) {
            self.inspected = object;
            send(Event::Open(path, None));
        }
    }

    // With a scene's path, only that scene is being closed.
    fn get_unsaved_status(&self, scene: GString) -> GString {
        let names = self
            .shaders
            .as_ref()
            .map(ShaderPanel::unsaved_names)
            .unwrap_or_default();
        match scene.is_empty() && !names.is_empty() {
            true => format!(
                "Save changes to these shaders before quitting?\n{}",
                names.join("\n")
            )
            .as_str()
            .into(),
            false => GString::new(),
        }
    }

    fn save_external_data(&mut self) {
        // No scan may start here, as the dock saves just before it moves files.
        if self.shaders.as_mut().is_some_and(ShaderPanel::save_all) {
            self.file_check_due = Instant::now();
        }
    }

    // A game that is about to start must get the shaders as they are now.
    fn build(&mut self) -> bool {
        self.freshness.look_for_changes();
        let stale = self.freshness.stale();
        if let Some(mut files) = file_system().filter(|_| !stale.is_empty() && !self.is_importing) {
            let _reentrant = self.base_mut();
            files.reimport_files(&stale);
        }
        true
    }

    // The engine calls this before it saves a scene.
    fn apply_changes(&mut self) {
        self.scene.update();
    }

    fn get_window_layout(&mut self, layout: Option<Gd<ConfigFile>>) {
        if let Some((mut layout, panel)) = layout.zip(self.shaders.as_ref()) {
            layout.set_value(LAYOUT[0], LAYOUT[1], &panel.open_paths().to_variant());
        }
    }

    fn set_window_layout(&mut self, layout: Option<Gd<ConfigFile>>) {
        let layout = layout.filter(|layout| layout.has_section_key(LAYOUT[0], LAYOUT[1]));
        let paths = layout.and_then(|layout| {
            layout
                .get_value(LAYOUT[0], LAYOUT[1])
                .try_to::<PackedStringArray>()
                .ok()
        });
        for path in paths.unwrap_or_default().as_slice() {
            // A file that has gone since is no error.
            let _ = self
                .shaders
                .as_mut()
                .map(|panel| panel.open(&path.to_string()));
        }
    }

    fn process(&mut self, delta: f64) {
        self.serve_panels();
        self.scene.redraw_after_work();
        if self.refreshed.elapsed() >= REFRESH_INTERVAL {
            self.refreshed = Instant::now();
            link::restore_all();
            self.scene.update();
            self.debugger.bind_mut().refresh();
            let (mut graph, is_importing) = (self.graph.take(), self.is_importing);
            let reentrant = self.base_mut();
            graph.iter_mut().for_each(GraphPanel::refresh);
            inspector::refresh_views();
            if !is_importing {
                files::import_new();
            }
            drop(reentrant);
            self.graph = graph;
        }
        if self.has_missed_scan
            && !self.is_importing
            && let Some(mut files) = file_system().filter(|files| !files.is_scanning())
        {
            self.has_missed_scan = false;
            let _reentrant = self.base_mut();
            files.scan();
        }
        if Instant::now() >= self.file_check_due && !self.is_importing {
            let first_start = self.first_start.take_if(|start| start.has_made_cache());
            first_start
                .into_iter()
                .for_each(FirstStart::have_cache_read);
            self.shaders.iter_mut().for_each(ShaderPanel::look_outside);
            self.import_changes();
        }
        let _reentrant = self.base_mut();
        transport::play(delta);
    }
}

impl ComputeNodesPlugin {
    fn serve_panels(&mut self) {
        let Some(panel) = &mut self.shaders else {
            return;
        };
        let outcome = panel.process(&self.freshness);
        let shaders = outcome.should_show.then(|| panel.root.clone());
        let graph = self
            .graph
            .as_ref()
            .filter(|_| IS_GRAPH_WANTED.swap(false, Relaxed));
        if let Some(shown) = graph.map(|panel| panel.root.clone()).or(shaders) {
            self.base_mut().make_bottom_panel_item_visible(&shown);
        }
        if outcome.has_saved {
            self.import_changes();
        }
    }

    fn import_changes(&mut self) {
        self.file_check_due = Instant::now() + FILE_CHECK_INTERVAL;
        if self.freshness.look_for_changes()
            && let Some(mut files) = file_system()
        {
            let _reentrant = self.base_mut();
            files.scan_sources();
        }
    }
}

#[godot_api]
impl ComputeNodesPlugin {
    #[func]
    fn before_import(&mut self, paths: PackedStringArray) {
        self.is_importing = true;
        self.freshness.note_imports(&paths);
    }

    #[func]
    fn after_import(&mut self, paths: PackedStringArray) {
        self.is_importing = false;
        let _reentrant = self.base_mut();
        freshness::report_errors(&paths);
    }

    #[func]
    fn after_move(&mut self, from: GString, to: GString) {
        // The dock tells of each file by itself.
        if self.moves.0.is_empty() {
            let mut editor = EditorInterface::singleton();
            let inspected = editor
                .get_inspector()
                .and_then(|inspector| inspector.get_edited_object());
            let inspected = inspected.map_or(0, |object| id_of(&object).0);
            let mut plugin = self.base_mut();
            plugin.call_deferred("after_moves", vslice![inspected]);
            // Godot 4.6 now reloads the scenes that use the file, and crashes on the node that was selected.
            editor.inspect_object(Gd::null_arg());
        }
        self.moves.0.insert(from.to_string(), to.to_string());
    }

    #[func]
    fn after_moves(&mut self, inspected: i64) {
        let moves = std::mem::take(&mut self.moves);
        moves.mend_files(files::sources().into_iter().chain(self.freshness.inputs()));
        self.shaders
            .iter_mut()
            .for_each(|panel| panel.follow(&moves));
        self.file_check_due = Instant::now();
        let _reentrant = self.base_mut();
        if let Some(object) = registry::object::<Object>(NodeId(inspected)) {
            EditorInterface::singleton()
                .inspect_object_ex(&object)
                .inspector_only(true)
                .done();
        }
    }

    #[func]
    fn after_restyling(&self) {
        send(Event::SettingsChanged);
    }

    #[func]
    fn after_edit(&self) {
        warnings::forget_survey();
    }

    #[func]
    fn after_scan(&mut self) {
        self.freshness.note_files();
    }
}
