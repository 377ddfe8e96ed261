//! What the shader panel asks.

use godot::classes::{Button, ConfirmationDialog, SpinBox};
use godot::prelude::*;

use super::{Event, send};
use crate::editor::widgets::{child, dialog, on_lasting};

#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Close,
    Conflict,
}

fn question_dialog() -> Gd<ConfirmationDialog> {
    dialog("ComputeShaderQuestion", || {
        let mut dialog = ConfirmationDialog::new_alloc();
        let second = dialog.add_button_ex("Discard").action("second").done();
        second.expect("it is new").set_name("Second");
        on_lasting(&dialog, "confirmed", |_| send(Event::Answer(true)));
        on_lasting(&dialog, "custom_action", |_| {
            question_dialog().hide();
            send(Event::Answer(false));
        });
        dialog
    })
}

pub fn ask(question: Question, path: &str) {
    let (text, first, second) = match question {
        Question::Close => (format!("{path} has unsaved changes."), "Save", "Discard"),
        Question::Conflict => (
            format!("Another program has changed {path}, which has unsaved changes here."),
            "Keep Mine",
            "Reload",
        ),
    };
    let mut dialog = question_dialog();
    dialog.set_text(&text);
    dialog.set_ok_button_text(first);
    let button = dialog.find_child_ex("Second").owned(false).done();
    button
        .expect("it was added")
        .cast::<Button>()
        .set_text(second);
    dialog.reset_size();
    dialog.popup_centered();
    // This question comes unasked, perhaps while the user types a space or presses Enter.
    if question == Question::Conflict {
        dialog.get_cancel_button().expect("it has one").grab_focus();
    }
}

fn line_dialog() -> Gd<ConfirmationDialog> {
    dialog("ComputeShaderLine", || {
        let mut dialog = ConfirmationDialog::new_alloc();
        dialog.set_title("Go to Line");
        let mut number: Gd<SpinBox> = child(&dialog, "Line");
        number.set_min(1.0);
        dialog.register_text_enter(&number.get_line_edit().expect("it has one"));
        on_lasting(&dialog, "confirmed", |_| {
            let mut number = line_dialog().get_node_as::<SpinBox>("Line");
            number.apply();
            send(Event::GoToLine(number.get_value() as usize));
        });
        dialog
    })
}

pub fn ask_for_line(current: i32, count: i32) {
    let mut dialog = line_dialog();
    let mut number = dialog.get_node_as::<SpinBox>("Line");
    number.set_max(count.into());
    number.set_value(current.into());
    dialog.reset_size();
    dialog.popup_centered();
    if let Some(mut field) = number.get_line_edit() {
        field.set_text(&current.to_string());
        field.grab_focus();
        field.select_all();
    }
}
