//! The project's shader files.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use godot::classes::file_access::ModeFlags;
use godot::classes::{
    EditorFileSystem, EditorInterface, FileAccess, ProjectSettings, ResourceLoader,
};
use godot::prelude::*;
use parking_lot::Mutex;

/// A file's time of change and its length, if it exists.
pub type Stamp = Option<(SystemTime, u64)>;

pub fn native(path: &str) -> PathBuf {
    let path = ProjectSettings::singleton().globalize_path(path);
    path.to_string().into()
}

pub fn stamp(file: &PathBuf) -> Stamp {
    let metadata = fs::metadata(file).ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

pub fn is_shader(path: &str) -> bool {
    let path = path.to_lowercase();
    [".glsl", ".comp", ".wgsl"]
        .iter()
        .any(|e| path.ends_with(e))
}

pub fn is_include(path: &str) -> bool {
    path.to_lowercase().ends_with(".glslinc")
}

pub fn is_source(path: &str) -> bool {
    is_shader(path) || is_include(path)
}

pub fn file_system() -> Option<Gd<EditorFileSystem>> {
    EditorInterface::singleton().get_resource_filesystem()
}

/// The shaders and includes that the FileSystem dock knows.
pub fn sources() -> Vec<String> {
    let mut folders = Vec::from_iter(file_system().and_then(|files| files.get_filesystem()));
    let mut found = Vec::new();
    while let Some(folder) = folders.pop() {
        let paths =
            (0..folder.get_file_count()).map(|index| folder.get_file_path(index).to_string());
        found.extend(paths.filter(|path| is_source(path)));
        folders.extend((0..folder.get_subdir_count()).filter_map(|i| folder.get_subdir(i)));
    }
    found
}

/// Logs why, if it cannot.
pub fn write(path: &str, contents: impl AsRef<[u8]>) -> Option<()> {
    let is_written = FileAccess::open(path, ModeFlags::WRITE).is_some_and(|mut file| {
        let is_stored = file.store_buffer(&contents.as_ref().into());
        file.close();
        is_stored
    });
    if !is_written {
        godot_error!("Cannot write {path}: {:?}.", FileAccess::get_open_error());
    }
    is_written.then_some(())
}

/// New shaders, each with the scans that it has left and what to do once it has been imported.
static AWAITED: Mutex<Vec<(String, u32, Continuation)>> = Mutex::new(Vec::new());
type Continuation = Box<dyn FnOnce() + Send>;

/// A scan that is asked for while another runs is dropped, so it may take several.
const MAX_SCANS: u32 = 8;

pub fn after_import(path: &str, then: impl FnOnce() + Send + 'static) {
    AWAITED
        .lock()
        .push((path.into(), MAX_SCANS, Box::new(then)));
}

/// Call it often, but not during an import.
pub fn import_new() {
    let Some(mut files) = file_system().filter(|files| !files.is_scanning()) else {
        return;
    };
    let awaited = std::mem::take(&mut *AWAITED.lock());
    for (path, scans, then) in awaited {
        if scans < MAX_SCANS && ResourceLoader::singleton().exists(&path) {
            // A scan that met the file during its import has marked it as broken.
            files.update_file(&path);
            then();
        } else if scans > 0 {
            AWAITED.lock().push((path, scans - 1, then));
            files.scan();
        } else {
            godot_error!("{path} has been written, but the editor does not import it.");
        }
    }
}
