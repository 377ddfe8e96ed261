//! Small pieces of the editor's look. The views are made of the engine's own controls, since a
//! class derived from Control would exist in exported games too.

use godot::classes::control::SizeFlags;
use godot::classes::object::ConnectFlags;
use godot::classes::text_server::AutowrapMode;
use godot::classes::{Button, EditorInterface, Label, Texture2D};
use godot::obj::NewAlloc;
use godot::prelude::*;

use crate::signals;

/// Calls `handler` with a signal's arguments, for as long as `object` lives.
pub fn on<T: Inherits<Object>>(
    object: &Gd<T>,
    signal: &'static str,
    handler: impl Fn(&[&Variant]) + Send + Sync + 'static,
) {
    let handler = Callable::from_sync_fn(signal, handler);
    let mut object = object.clone().upcast();
    signals::connect_quietly(&mut object, signal, &handler, ConnectFlags::default());
}

pub fn icon(name: &str) -> Option<Gd<Texture2D>> {
    let theme = EditorInterface::singleton().get_editor_theme()?;
    theme.get_icon(name, "EditorIcons")
}

pub fn color(name: &str) -> Color {
    let theme = EditorInterface::singleton().get_editor_theme();
    theme.map_or(Color::GRAY, |theme| theme.get_color(name, "Editor"))
}

/// A length in the editor's pixels.
pub fn scaled(length: f32) -> f32 {
    length * EditorInterface::singleton().get_editor_scale()
}

/// Adds a new control of this name to `parent`.
pub fn child<T>(parent: &Gd<impl Inherits<Node>>, name: &str) -> Gd<T>
where
    T: Inherits<Node> + NewAlloc,
{
    let child = T::new_alloc();
    let mut node = child.clone().upcast::<Node>();
    node.set_name(name);
    parent.clone().upcast::<Node>().add_child(&node);
    child
}

pub fn paragraph(parent: &Gd<impl Inherits<Node>>, name: &str) -> Gd<Label> {
    let mut label: Gd<Label> = child(parent, name);
    label.set_autowrap_mode(AutowrapMode::WORD_SMART);
    label
}

/// A paragraph takes no room while it is empty.
pub fn say(paragraph: &mut Gd<Label>, text: &str) {
    paragraph.set_text(text);
    paragraph.set_visible(!text.is_empty());
}

pub fn button(
    parent: &Gd<impl Inherits<Node>>,
    text: &str,
    icon_name: &str,
    action: impl Fn() + Send + Sync + 'static,
) -> Gd<Button> {
    let mut button: Gd<Button> = child(parent, &text.replace([' ', '.'], ""));
    button.set_text(text);
    button.set_button_icon(icon(icon_name).as_ref());
    button.set_theme_type_variation("InspectorActionButton");
    button.set_h_size_flags(SizeFlags::SHRINK_CENTER);
    on(&button, "pressed", move |_| action());
    button
}
