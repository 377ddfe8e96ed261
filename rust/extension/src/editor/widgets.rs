//! Small pieces of the editor's look. The views are made of the engine's own controls, since a
//! class derived from Control would exist in exported games too.

use godot::classes::object::ConnectFlags;
use godot::classes::{EditorInterface, Texture2D};
use godot::prelude::*;

use crate::pump;

/// Calls `handler` with a signal's arguments, for as long as `object` lives.
pub fn on<T: Inherits<Object>>(
    object: &Gd<T>,
    signal: &'static str,
    handler: impl Fn(&[&Variant]) + Send + Sync + 'static,
) {
    let handler = Callable::from_sync_fn(signal, handler);
    let mut object = object.clone().upcast();
    pump::connect_quietly(&mut object, signal, &handler, ConnectFlags::default());
}

pub fn icon(name: &str) -> Option<Gd<Texture2D>> {
    let theme = EditorInterface::singleton().get_editor_theme()?;
    theme.get_icon(name, "EditorIcons")
}
