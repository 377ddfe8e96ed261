//! Completes the F1 help that the bindings have made from our comments.

use std::path::PathBuf;
use std::time::SystemTime;

use godot::classes::{EditorInterface, GDExtensionManager, Os};
use godot::prelude::*;

use super::files::{native, stamp};
use crate::device::engine_version;
use crate::engine::is_headless;

/// An editor that has no cache of its help makes one, and leaves out all extensions' descriptions
/// as it does. It takes them in when it next reads that cache.
pub struct FirstStart {
    cache: PathBuf,
    started: SystemTime,
}

static LOADED: std::sync::OnceLock<SystemTime> = std::sync::OnceLock::new();

impl FirstStart {
    pub fn watch() -> Option<Self> {
        // Nobody reads the help there, and an editor that quits while it reads the cache crashes
        // (godotengine/godot#111048).
        let arguments = Os::singleton().get_cmdline_args();
        if is_headless() || (arguments.as_slice().iter()).any(|it| it.begins_with("--export")) {
            return None;
        }
        let folder = EditorInterface::singleton()
            .get_editor_paths()?
            .get_cache_dir();
        let [.., major, minor, _] = engine_version().to_be_bytes();
        Some(Self {
            cache: native(&format!("{folder}/editor_doc_cache-{major}.{minor}.res")),
            started: *LOADED.get()?,
        })
    }

    pub fn has_made_cache(&self) -> bool {
        stamp(&self.cache).is_some_and(|(time, _)| time >= self.started)
    }

    pub fn have_cache_read(self) {
        GDExtensionManager::singleton()
            .call_deferred("emit_signal", vslice!["extensions_reloaded"]);
    }
}

/// `type` cannot name a Rust field, and the bindings file a property's help under its field's name.
pub fn correct() {
    LOADED.get_or_init(SystemTime::now);
    let is_texture = |page: &String| page.contains(r#"<class name="ComputeTexture""#);
    let Some(page) = godot::docs::__gather_xml_docs().find(is_texture) else {
        return;
    };
    let page = page.replace(r#"<member name="kind""#, r#"<member name="type""#);
    // SAFETY: the engine gets valid UTF-8 with its length, on the main thread, and copies it.
    unsafe {
        godot::sys::interface_fn!(editor_help_load_xml_from_utf8_chars_and_len)(
            page.as_ptr().cast(),
            page.len() as i64,
        );
    }
}
