//! Imports `.comp` and `.wgsl` files, and ships the add-on's includes with an exported game.

use compute_nodes_shader::source::{Files, Language};
use godot::builtin::AnyDictionary;
use godot::classes::{
    DirAccess, EditorExportPlugin, FileAccess, IEditorExportPlugin, IEditorImportPlugin,
    ResourceSaver,
};
use godot::global::Error;
use godot::prelude::*;

use crate::sources::{self, ProjectFiles};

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
        let language = match path.to_lowercase().ends_with(".wgsl") {
            true => Language::Wgsl,
            false => Language::Glsl,
        };
        let file = match ProjectFiles.read(&path) {
            Ok(text) => sources::compile(&text, language, &path),
            Err(error) => sources::broken(&error),
        };
        ResourceSaver::singleton()
            .save_ex(&file)
            .path(&format!("{save_path}.res"))
            .done()
    }
}

/// The includes are no resources, so an export would leave them out, and `ComputeServer.compile`
/// would miss them.
#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorExportPlugin)]
pub struct ComputeIncludeExporter {
    base: Base<EditorExportPlugin>,
}

#[godot_api]
impl IEditorExportPlugin for ComputeIncludeExporter {
    fn get_name(&self) -> GString {
        "ComputeNodes".into()
    }

    fn export_begin(&mut self, _: PackedStringArray, _: bool, _: GString, _: u32) {
        const FOLDER: &str = "res://addons/compute_nodes/include";
        let names = DirAccess::open(FOLDER).map(|folder| folder.get_files());
        for name in names.unwrap_or_default().as_slice() {
            let path = format!("{FOLDER}/{name}");
            if path.ends_with(".glslinc") {
                let bytes = FileAccess::get_file_as_bytes(&path);
                self.base_mut().add_file(&path, &bytes, false);
            }
        }
    }

    // The bindings require these three, which are called only for a plugin that customizes.
    fn customize_resource(&mut self, _: Gd<Resource>, _: GString) -> Option<Gd<Resource>> {
        None
    }

    fn customize_scene(&mut self, _: Gd<Node>, _: GString) -> Option<Gd<Node>> {
        None
    }

    fn get_customization_configuration_hash(&self) -> u64 {
        0
    }
}
