//! Leads the Output panel's links to shaders into the shader panel. The engine would hand them to the
//! script editor, which logs an error for anything but a script.

use super::{Event, send};
use crate::editor::files::is_source;
use crate::editor::widgets::{descendants, editor_part};
use crate::signals::Interception;

/// Before Godot 4.6 the panel has no links.
pub fn take_over() -> Option<Interception> {
    let label = descendants(&editor_part("EditorLog")?, "RichTextLabel").next()?;
    Interception::new(label.upcast(), "meta_clicked", |link, pass_on| {
        let link = link[0].to_string();
        match link.rsplit_once(':').filter(|(path, _)| is_source(path)) {
            Some((path, line)) => send(Event::Open(path.into(), line.parse().ok())),
            None => pass_on(),
        }
    })
}
