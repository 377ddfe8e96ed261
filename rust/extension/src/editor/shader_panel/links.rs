//! Leads the Output panel's links to shaders into the shader panel. The engine would hand them to the
//! script editor, which logs an error for anything but a script.

use godot::classes::EditorInterface;
use godot::classes::object::ConnectFlags;
use godot::prelude::*;

use super::{Event, send};
use crate::editor::files::{is_include, is_shader};
use crate::shared::SharedValue;
use crate::signals::Connection;

const SIGNAL: &str = "meta_clicked";

/// The engine's own handler is connected again when this is dropped.
pub struct Links {
    label: Gd<Node>,
    engine_handler: Callable,
    _ours: Connection,
}

impl Links {
    /// Before Godot 4.6 the panel has no links.
    pub fn take_over() -> Option<Self> {
        let first = |parent: Gd<Node>, class: &str| {
            parent
                .find_children_ex("*")
                .type_(class)
                .owned(false)
                .done()
                .get(0)
        };
        let log = first(
            EditorInterface::singleton().get_base_control()?.upcast(),
            "EditorLog",
        )?;
        let mut label = first(log, "RichTextLabel")?;
        let engine_handler: Callable = label
            .get_signal_connection_list(SIGNAL)
            .get(0)?
            .get("callable")?
            .try_to()
            .ok()?;
        label.disconnect(SIGNAL, &engine_handler);
        let forward = SharedValue::new(engine_handler.to_variant());
        let ours = Connection::with_arguments(
            label.clone().upcast(),
            SIGNAL,
            ConnectFlags::default(),
            move |link| match link[0]
                .to_string()
                .rsplit_once(':')
                .filter(|(path, _)| is_shader(path) || is_include(path))
            {
                Some((path, line)) => send(Event::Open(path.into(), line.parse().ok())),
                None => _ = forward.to::<Callable>().call(&[link[0].clone()]),
            },
        );
        Some(Self {
            label,
            engine_handler,
            _ours: ours,
        })
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        if self.label.is_instance_valid() && self.engine_handler.is_valid() {
            self.label
                .call("connect", vslice![SIGNAL, self.engine_handler]);
        }
    }
}
