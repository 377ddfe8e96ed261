//! Small pieces of the editor's look. The views are made of the engine's own controls, since a
//! class derived from Control would exist in exported games too.

use godot::classes::control::SizeFlags;
use godot::classes::object::ConnectFlags;
use godot::classes::text_server::AutowrapMode;
use godot::classes::{Button, EditorInterface, Label, Texture2D};
use godot::obj::NewAlloc;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::signals::{self, Connection};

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

static LASTING: Mutex<Vec<Connection>> = Mutex::new(Vec::new());

/// As [`on`], for an object that outlives the plugin.
pub fn on_lasting<T: Inherits<Object>>(
    object: &Gd<T>,
    signal: &'static str,
    handler: impl Fn(&[&Variant]) + Send + Sync + 'static,
) {
    let object = object.clone().upcast();
    let connection = Connection::with_arguments(object, signal, ConnectFlags::default(), handler);
    LASTING.lock().push(connection);
}

pub fn disconnect_lasting() {
    LASTING.lock().clear();
}

/// The dialog of this name, which `build` makes the first time. It is never freed: the engine moves its
/// progress dialog into whichever dialog is open, leaves it there, and crashes once that is gone.
pub fn dialog<T: Inherits<Node>>(name: &str, build: impl FnOnce() -> Gd<T>) -> Gd<T> {
    let base = EditorInterface::singleton().get_base_control();
    let mut base = base.expect("the editor is running");
    base.try_get_node_as(name).unwrap_or_else(|| {
        let dialog = build();
        let mut node = dialog.clone().upcast::<Node>();
        node.set_name(name);
        base.add_child(&node);
        dialog
    })
}

/// The engine refuses to open a dialog beside another.
pub fn is_a_dialog_open() -> bool {
    let base = EditorInterface::singleton().get_base_control();
    base.is_some_and(|base| base.get_last_exclusive_window() != base.get_window())
}

pub fn descendants(parent: &Gd<Node>, class: &str) -> impl Iterator<Item = Gd<Node>> + use<> {
    let found = parent
        .find_children_ex("*")
        .type_(class)
        .owned(false)
        .done();
    Vec::from_iter(found.iter_shared()).into_iter()
}

/// The node of one of the editor's classes that its API does not hand out.
pub fn editor_part(class: &str) -> Option<Gd<Node>> {
    descendants(
        &EditorInterface::singleton().get_base_control()?.upcast(),
        class,
    )
    .next()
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
