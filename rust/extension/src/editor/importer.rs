//! Imports `.comp` and `.wgsl` files, and completes an exported game.

use compute_nodes_shader::source::{Files, Language};
use godot::builtin::AnyDictionary;
use godot::classes::editor_export_platform::ExportMessageType;
use godot::classes::editor_export_preset::ExportFilter;
use godot::classes::{
    ConfigFile, DirAccess, EditorExportPlatform, EditorExportPlugin, EditorInterface, FileAccess,
    GDExtensionManager, IEditorExportPlugin, IEditorImportPlugin, ResourceSaver,
};
use godot::global::Error;
use godot::prelude::*;

use crate::classes::SELF_TEST_FOLDER;
use crate::device::engine_version;
use crate::sources::{self, ProjectFiles};

const ADDON_FOLDER: &str = "res://addons/compute_nodes";
const EXTENSION: &str = "res://addons/compute_nodes/compute_nodes.gdextension";
pub const INCLUDE_FOLDER: &str = "res://addons/compute_nodes/include";

#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorImportPlugin)]
pub struct ComputeShaderImporter;

#[godot_api]
impl IEditorImportPlugin for ComputeShaderImporter {
    fn get_importer_name(&self) -> GString {
        "compute_nodes.shader".into()
    }

    fn get_visible_name(&self) -> GString {
        "Compute Shader".into()
    }

    fn get_recognized_extensions(&self) -> PackedStringArray {
        ["comp", "wgsl"].map(GString::from).into()
    }

    fn get_save_extension(&self) -> GString {
        "res".into()
    }

    fn get_resource_type(&self) -> GString {
        "RDShaderFile".into()
    }

    fn get_preset_count(&self) -> i32 {
        0
    }

    fn get_preset_name(&self, _preset: i32) -> GString {
        GString::new()
    }

    fn get_import_options(&self, _path: GString, _preset: i32) -> Array<AnyDictionary> {
        Array::new()
    }

    fn get_priority(&self) -> f32 {
        1.0
    }

    fn get_import_order(&self) -> i32 {
        0
    }

    fn can_import_threaded(&self) -> bool {
        false
    }

    // A broken shader imports too, so that scenes keep their reference to it.
    fn import(
        &mut self,
        source_file: GString,
        save_path: GString,
        _options: VarDictionary,
        _platform_variants: Array<GString>,
        _generated_files: Array<GString>,
    ) -> Error {
        let path = source_file.to_string();
        let file = match ProjectFiles.read(&path) {
            Ok(text) => sources::compile(&text, Language::of(&path), &path),
            Err(error) => sources::broken(&error),
        };
        ResourceSaver::singleton()
            .save_ex(&file)
            .path(&format!("{save_path}.res"))
            .done()
    }
}

impl ComputeExporter {
    /// An export of selected scenes or resources takes only what those depend on, and no scene names
    /// an extension.
    fn add_extension_if_left_out(&mut self, features: &PackedStringArray) -> Option<()> {
        let preset = self.base().get_export_preset()?;
        let filter = preset.get_export_filter();
        let is_named = |patterns: GString, path: &str| {
            let (patterns, paths) = (
                patterns.to_string(),
                [path, path.trim_start_matches("res://")],
            );
            let mut patterns = patterns.split(',').map(str::trim);
            patterns.any(|pattern| {
                paths
                    .iter()
                    .any(|path| GString::from(*path).matchn_glob(pattern))
            })
        };
        let is_taken = |path: &str| {
            filter == ExportFilter::EXPORT_SELECTED_RESOURCES && preset.has_export_file(path)
                || is_named(preset.get_include_filter(), path)
        };
        if ![
            ExportFilter::EXPORT_SELECTED_SCENES,
            ExportFilter::EXPORT_SELECTED_RESOURCES,
        ]
        .contains(&filter)
            || is_taken(EXTENSION)
        {
            return None;
        }
        // The engine would then write its own list of extensions over ours.
        let others = GDExtensionManager::singleton().get_loaded_extensions();
        if engine_version() >= 0x04_05_00
            && others
                .as_slice()
                .iter()
                .any(|other| is_taken(&other.to_string()))
        {
            let advice = format!(
                "Add {EXTENSION} to the filters that export non-resource files, or the game will lack the add-on."
            );
            self.base().get_export_platform()?.add_message(
                ExportMessageType::ERROR,
                "Compute Nodes",
                &advice,
            );
            return None;
        }
        if is_named(preset.get_exclude_filter(), EXTENSION) {
            return None;
        }
        let mut settings = ConfigFile::new_gd();
        settings.load(EXTENSION);
        let mut plugin = self.base_mut();
        for key in settings.get_section_keys("libraries").as_slice() {
            let tags = key.split(".");
            if tags.as_slice().iter().all(|tag| features.contains(tag)) {
                let library = format!("{ADDON_FOLDER}/{}", settings.get_value("libraries", key));
                plugin.add_shared_object(&library, &tags, "");
            }
        }
        plugin.add_file(EXTENSION, &FileAccess::get_file_as_bytes(EXTENSION), false);
        let list = EditorInterface::singleton()
            .get_editor_paths()?
            .get_project_settings_dir()
            .get_base_dir();
        plugin.add_file(
            &format!("{list}/extension_list.cfg"),
            &EXTENSION.as_bytes().into(),
            false,
        );
        Some(())
    }
}

/// Keeps what an export would leave out: the includes, which are no resources but which
/// `ComputeServer.compile` reads, the hints of `.glsl` files, and a dedicated server's views.
#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorExportPlugin)]
pub struct ComputeExporter {
    base: Base<EditorExportPlugin>,
}

#[godot_api]
impl IEditorExportPlugin for ComputeExporter {
    fn get_name(&self) -> GString {
        "ComputeNodes".into()
    }

    fn export_begin(&mut self, features: PackedStringArray, _: bool, _: GString, _: u32) {
        self.add_extension_if_left_out(&features);
        // No scene refers to these, so no export would take them by itself.
        for (folder, extension) in [(INCLUDE_FOLDER, ".glslinc"), (SELF_TEST_FOLDER, ".gd")] {
            let names = DirAccess::open(folder)
                .map(|folder| folder.get_files())
                .unwrap_or_default();
            for name in names
                .as_slice()
                .iter()
                .filter(|name| name.ends_with(extension))
            {
                let path = format!("{folder}/{name}");
                self.base_mut()
                    .add_file(&path, &FileAccess::get_file_as_bytes(&path), false);
            }
        }
    }

    fn export_file(&mut self, path: GString, _: GString, _: PackedStringArray) {
        if path.ends_with(".glsl") {
            for (path, note) in sources::hints::files_to_export(&path.to_string()) {
                self.base_mut()
                    .add_file(&path, &note.as_bytes().into(), false);
            }
        }
    }

    fn begin_customize_resources(
        &self,
        _: Option<Gd<EditorExportPlatform>>,
        _: PackedStringArray,
    ) -> bool {
        let preset = self.base().get_export_preset();
        preset.is_some_and(|preset| preset.is_dedicated_server())
    }

    // A server's export swaps each texture for a placeholder, unless a plugin whose name sorts
    // before "DedicatedServer" answers first. A view holds no pixels, and kernels may be bound to it.
    fn customize_resource(&mut self, resource: Gd<Resource>, _: GString) -> Option<Gd<Resource>> {
        let is_view = resource.get_class().begins_with("ComputeView");
        is_view.then_some(resource)
    }

    // The bindings require this one, though it is never called.
    fn customize_scene(&mut self, _: Gd<Node>, _: GString) -> Option<Gd<Node>> {
        None
    }

    fn get_customization_configuration_hash(&self) -> u64 {
        0
    }
}
