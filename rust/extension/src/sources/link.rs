//! Keeps a shader tied to its file. When the script editor opens a shader as text, that text takes
//! over the path, and a scene would then be saved with a copy of the old code in place of the link.

use std::collections::BTreeMap;

use godot::classes::{Engine, RdShaderFile, ResourceLoader};
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

/// The path that each shader had when a kernel or an effect was given it.
static PATHS: Mutex<BTreeMap<InstanceId, String>> = Mutex::new(BTreeMap::new());

pub fn remember(file: &Gd<RdShaderFile>) {
    if !file.is_built_in() {
        let mut paths = PATHS.lock();
        if paths
            .insert(file.instance_id(), file.get_path().to_string())
            .is_none()
            && paths.len().is_power_of_two()
        {
            paths.retain(|file, _| file.lookup_validity());
        }
    }
}

/// Gives a shader its path back, if something that is no shader has taken it.
pub fn restore(file: &Gd<RdShaderFile>) {
    if !is_main_thread() || !file.get_path().is_empty() {
        return;
    }
    let Some(path) = PATHS.lock().get(&file.instance_id()).cloned() else {
        return;
    };
    let holder = ResourceLoader::singleton().get_cached_ref(&path);
    // With no holder, a script has cleared the path, or the editor has closed the text again.
    let is_taken = holder.as_ref().map_or(
        Engine::singleton().is_editor_hint() && ResourceLoader::singleton().exists(&path),
        |holder| !holder.is_class("RDShaderFile"),
    );
    if is_taken {
        file.clone().take_over_path(&path);
        // The text still saves to its file.
        holder
            .into_iter()
            .for_each(|mut holder| holder.set_path_cache(&path));
    }
}

/// A shader without its path would miss its next import too.
pub fn restore_all() {
    let files = Vec::from_iter(PATHS.lock().keys().copied());
    let files = files
        .into_iter()
        .filter_map(|file| Gd::try_from_instance_id(file).ok());
    for file in files {
        restore(&file);
        // It may have been moved.
        remember(&file);
    }
}
