//! The plugin. The engine starts an extension's plugins by itself, with nothing to enable.

use std::time::{Duration, Instant};

use godot::classes::editor_context_menu_plugin::ContextMenuSlot;
use godot::classes::{
    EditorFileSystem, EditorInterface, EditorPlugin, IEditorPlugin, ProjectSettings,
};
use godot::prelude::*;

use super::freshness::{self, Freshness};
use super::importer::{ComputeExporter, ComputeShaderImporter};
use super::inspector::{self, ComputeInspector};
use super::scene_watch::SceneWatch;
use super::template::{self, ComputeShaderMenu};
use crate::classes::warnings;
use crate::signals;

const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);
const NEW_SHADER: &str = "New Compute Shader...";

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
    scene: SceneWatch,
    #[init(val = Instant::now())]
    refreshed: Instant,
    freshness: Freshness,
    #[init(val = Instant::now())]
    files_checked: Instant,
    base: Base<EditorPlugin>,
}

fn file_system() -> Option<Gd<EditorFileSystem>> {
    EditorInterface::singleton().get_resource_filesystem()
}

#[godot_api]
impl IEditorPlugin for ComputeNodesPlugin {
    fn get_plugin_name(&self) -> GString {
        "Compute Nodes".into()
    }

    fn enter_tree(&mut self) {
        self.freshness = Freshness::resume();
        warnings::add_project_settings();
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let (menu, inspector) = (self.menu.clone(), self.inspector.clone());
        let (undo_hook, this) = (self.undo_hook.clone(), self.to_gd());
        let mut plugin = self.base_mut();
        plugin.add_import_plugin(&importer);
        plugin.add_export_plugin(&exporter);
        plugin.add_inspector_plugin(&inspector);
        plugin.add_undo_redo_inspector_hook_callback(&undo_hook);
        plugin.add_context_menu_plugin(ContextMenuSlot::FILESYSTEM_CREATE, &menu);
        let new_shader = signals::callable(NEW_SHADER, || template::ask_for_path(None));
        plugin.add_tool_menu_item(NEW_SHADER, &new_shader);

        let files = file_system().map(Gd::upcast::<Object>);
        let history = plugin.get_undo_redo().map(Gd::upcast);
        let settings = Some(ProjectSettings::singleton().upcast());
        for (object, signal, method) in [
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
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let (menu, inspector) = (self.menu.clone(), self.inspector.clone());
        let undo_hook = self.undo_hook.clone();
        let mut plugin = self.base_mut();
        plugin.remove_import_plugin(&importer);
        plugin.remove_export_plugin(&exporter);
        plugin.remove_inspector_plugin(&inspector);
        plugin.remove_undo_redo_inspector_hook_callback(&undo_hook);
        plugin.remove_context_menu_plugin(&menu);
        plugin.remove_tool_menu_item(NEW_SHADER);
    }

    fn process(&mut self, _delta: f64) {
        self.scene.redraw_after_work();
        if self.refreshed.elapsed() >= REFRESH_INTERVAL {
            self.refreshed = Instant::now();
            self.scene.update_warnings();
            let _reentrant = self.base_mut();
            inspector::refresh_views();
        }
        if self.files_checked.elapsed() >= FILE_CHECK_INTERVAL {
            self.files_checked = Instant::now();
            if self.freshness.look_for_changes()
                && let Some(mut files) = file_system()
            {
                let _reentrant = self.base_mut();
                files.scan_sources();
            }
        }
    }
}

#[godot_api]
impl ComputeNodesPlugin {
    #[func]
    fn before_import(&mut self, paths: PackedStringArray) {
        self.freshness.note_imports(&paths);
    }

    #[func]
    fn after_import(&self, paths: PackedStringArray) {
        freshness::report_errors(&paths);
    }

    #[func]
    fn after_edit(&self) {
        warnings::forget_survey();
    }

    #[func]
    fn after_scan(&mut self) {
        if let Some(root) = file_system().and_then(|files| files.get_filesystem()) {
            self.freshness.note_files(root);
        }
    }
}
