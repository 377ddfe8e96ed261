//! The plugin. The engine starts an extension's plugins by itself, with nothing to enable.

use std::time::{Duration, Instant};

use godot::classes::editor_context_menu_plugin::ContextMenuSlot;
use godot::classes::{EditorFileSystem, EditorInterface, EditorPlugin, IEditorPlugin};
use godot::prelude::*;

use super::freshness::{self, Freshness};
use super::importer::{ComputeIncludeExporter, ComputeShaderImporter};
use super::template::{self, ComputeShaderMenu};
use crate::pump;

const FILE_CHECK_INTERVAL: Duration = Duration::from_secs(1);
const NEW_SHADER: &str = "New Compute Shader...";

#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorPlugin)]
struct ComputeNodesPlugin {
    #[init(val = ComputeShaderImporter::new_gd())]
    importer: Gd<ComputeShaderImporter>,
    #[init(val = ComputeIncludeExporter::new_gd())]
    exporter: Gd<ComputeIncludeExporter>,
    #[init(val = ComputeShaderMenu::new_gd())]
    menu: Gd<ComputeShaderMenu>,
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
        let mut plugin = self.to_gd().upcast::<EditorPlugin>();
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let menu = self.menu.clone();
        let _reentrant = self.base_mut();
        plugin.add_import_plugin(&importer);
        plugin.add_export_plugin(&exporter);
        plugin.add_context_menu_plugin(ContextMenuSlot::FILESYSTEM_CREATE, &menu);
        let new_shader = pump::callable(NEW_SHADER, || template::ask_for_path(None));
        plugin.add_tool_menu_item(NEW_SHADER, &new_shader);
        for (signal, method) in [
            ("resources_reimporting", "before_import"),
            ("resources_reimported", "after_import"),
            ("filesystem_changed", "after_scan"),
        ] {
            let handler = Callable::from_object_method(&plugin, method);
            if let Some(mut files) = file_system().filter(|f| !f.is_connected(signal, &handler)) {
                files.connect(signal, &handler);
            }
        }
    }

    fn exit_tree(&mut self) {
        let (importer, exporter) = (self.importer.clone(), self.exporter.clone());
        let menu = self.menu.clone();
        let mut plugin = self.base_mut();
        plugin.remove_import_plugin(&importer);
        plugin.remove_export_plugin(&exporter);
        plugin.remove_context_menu_plugin(&menu);
        plugin.remove_tool_menu_item(NEW_SHADER);
    }

    fn process(&mut self, _delta: f64) {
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
    fn after_scan(&mut self) {
        if let Some(root) = file_system().and_then(|files| files.get_filesystem()) {
            self.freshness.note_files(root);
        }
    }
}
