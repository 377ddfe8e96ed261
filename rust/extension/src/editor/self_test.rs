//! The menu item that runs the self-test, and the window that shows its report.

use godot::classes::object::ConnectFlags;
use godot::classes::{AcceptDialog, DisplayServer, EditorInterface, Engine, TextEdit};
use godot::prelude::*;

use crate::signals::connect_quietly;

pub const TITLE: &str = "Test Compute Nodes on This Machine";

pub fn run() {
    let mut text = TextEdit::new_alloc();
    text.set_editable(false);
    text.set_text("Testing. This takes a few seconds.");
    let mut dialog = AcceptDialog::new_alloc();
    dialog.set_title(TITLE);
    dialog.add_child(&text);
    let close = Callable::from_object_method(&dialog, "queue_free");
    dialog.connect("confirmed", &close);
    dialog.connect("canceled", &close);

    let shown = text.clone();
    let copy = move |_: &[&Variant]| DisplayServer::singleton().clipboard_set(&shown.get_text());
    if let Some(button) = dialog.add_button("Copy") {
        let copy = Callable::from_fn("copy", copy);
        connect_quietly(
            &mut button.upcast(),
            "pressed",
            &copy,
            ConnectFlags::default(),
        );
    }
    let mut shown = text.clone();
    let show = move |arguments: &[&Variant]| match arguments[0].try_to::<VarDictionary>() {
        _ if !shown.is_instance_valid() => {}
        Ok(result) => shown.set_text(&result.at("report").to_string()),
        Err(_) => shown.set_text("The test could not run. See the Output panel."),
    };
    if let Some(mut server) = Engine::singleton().get_singleton("ComputeServer") {
        let job: Gd<RefCounted> = server.call("self_test", &[]).to();
        let show = Callable::from_fn("show", show);
        connect_quietly(
            &mut job.upcast(),
            "completed",
            &show,
            ConnectFlags::default(),
        );
    }
    let mut editor = EditorInterface::singleton();
    editor
        .popup_dialog_centered_ratio_ex(&dialog)
        .ratio(0.6)
        .done();
}
