//! The hints of `.glsl` files, which the engine's importer drops. They are taken from the source,
//! or in an exported game from a file that the export has put beside it.

use std::collections::BTreeMap;

use compute_nodes_shader::source::{hints_in, with_hints};
use godot::classes::{FileAccess, RdShaderFile};
use godot::prelude::*;
use parking_lot::Mutex;

use super::ProjectFiles;
use crate::log;

/// For each file, the note of each version.
static NOTES: Mutex<BTreeMap<String, Vec<(String, String)>>> = Mutex::new(BTreeMap::new());

fn notes_in(path: &str) -> Vec<(String, String)> {
    let notes = hints_in(path, &ProjectFiles);
    notes
        .inspect_err(|error| log::warn(&format!("The hints of {path} are not used: {error}")))
        .unwrap_or_default()
}

fn exported_path(path: &str, version: &str) -> String {
    format!("{path}.{}.hints", GString::from(version).md5_text())
}

/// The path and the contents of each file that an export needs for this shader.
pub fn files_to_export(path: &str) -> impl Iterator<Item = (String, String)> {
    notes_in(path)
        .into_iter()
        .map(move |(version, note)| (exported_path(path, &version), note))
}

/// Call when a file has been imported again.
pub fn forget(file: &Gd<RdShaderFile>) {
    NOTES.lock().remove(&file.get_path().to_string());
}

/// A version's code with its hints, if it has any.
pub fn add(spirv: &[u8], path: &str, version: &str) -> Option<Vec<u8>> {
    let find = |notes: &Vec<(String, String)>| {
        notes
            .iter()
            .find(|(name, _)| name == version)
            .map(|(_, note)| note.clone())
    };
    let known = NOTES.lock().get(path).and_then(find);
    let note = known.unwrap_or_else(|| {
        let exported = exported_path(path, version);
        let note = match FileAccess::file_exists(&exported) {
            true => FileAccess::get_file_as_string(&exported).to_string(),
            false => find(&notes_in(path)).unwrap_or_default(),
        };
        NOTES
            .lock()
            .entry(path.into())
            .or_default()
            .push((version.into(), note.clone()));
        note
    });
    (!note.is_empty()).then(|| with_hints(spirv.into(), &note))
}
