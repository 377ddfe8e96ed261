//! Makes `.glslinc` files show in the FileSystem dock, and open with a double click.

use godot::classes::IResourceFormatLoader;
use godot::prelude::*;

use super::files::is_include;

/// A loader is no editor class, so a game has this one too. Only the editor's plugin uses it.
#[derive(GodotClass)]
#[class(tool, internal, init, base = ResourceFormatLoader)]
pub struct GlslIncludeLoader;

#[godot_api]
impl IResourceFormatLoader for GlslIncludeLoader {
    fn get_recognized_extensions(&self) -> PackedStringArray {
        ["glslinc".into()].into()
    }

    // The editor reloads a changed file as the class that `load` gave.
    fn recognize_path(&self, path: GString, _: StringName) -> bool {
        is_include(&path.to_string())
    }

    fn handles_type(&self, class: StringName) -> bool {
        class == "TextFile"
    }

    // An export leaves files of this type out, as it does any other text.
    fn get_resource_type(&self, path: GString) -> GString {
        if is_include(&path.to_string()) {
            "TextFile"
        } else {
            ""
        }
        .into()
    }

    // Only its path matters, as the shader panel reads the file itself.
    fn load(&self, _: GString, _: GString, _: bool, _: i32) -> Variant {
        Resource::new_gd().to_variant()
    }
}
