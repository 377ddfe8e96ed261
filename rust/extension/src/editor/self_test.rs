//! The menu item that runs the self-test, and the window that shows its report.

use godot::classes::{AcceptDialog, DisplayServer, Engine, TextEdit};
use godot::prelude::*;

use super::widgets::{child, dialog, on, on_lasting};

pub const TITLE: &str = "Test Compute Nodes on This Machine";

fn window() -> Gd<AcceptDialog> {
    dialog("ComputeSelfTest", || {
        let mut window = AcceptDialog::new_alloc();
        window.set_title(TITLE);
        child::<TextEdit>(&window, "Report").set_editable(false);
        let copy = window.add_button("Copy").expect("it is new");
        on_lasting(&copy, "pressed", |_| {
            DisplayServer::singleton().clipboard_set(&report().get_text())
        });
        window
    })
}

fn report() -> Gd<TextEdit> {
    window().get_node_as("Report")
}

pub fn run() {
    report().set_text("Testing. This takes a few seconds.");
    if let Some(mut server) = Engine::singleton().get_singleton("ComputeServer") {
        let job: Gd<RefCounted> = server.call("self_test", &[]).to();
        on(&job, "completed", |arguments| {
            match arguments[0].try_to::<VarDictionary>() {
                Ok(result) => report().set_text(&result.at("report").to_string()),
                Err(_) => report().set_text("The test could not run. See the Output panel."),
            }
        });
    }
    window().popup_centered_ratio_ex().ratio(0.6).done();
}
