//! The top of the inspector of a texture that a shader makes.

use godot::classes::{Button, Control, Label, VBoxContainer};
use godot::prelude::*;

use super::inspector::View;
use super::stage_view::{edit_shader_button, properties, shader_path};
use super::widgets::{color, paragraph, say};
use crate::engine::Generator;
use crate::registry::id_of;

pub struct ShaderTextureView {
    root: Gd<Control>,
    error: Gd<Label>,
    edit_shader: Gd<Button>,
    properties: Vec<String>,
}

impl ShaderTextureView {
    pub fn new(texture: &Gd<Object>) -> Self {
        let root = VBoxContainer::new_alloc();
        let mut error = paragraph(&root, "Warnings");
        error.add_theme_color_override("font_color", color("error_color"));
        Self {
            error,
            edit_shader: edit_shader_button(&root, id_of(texture)),
            root: root.upcast(),
            properties: properties(texture),
        }
    }
}

impl View for ShaderTextureView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, texture: &Gd<Object>) {
        let fault = Generator::of(id_of(texture)).and_then(|generator| generator.fault());
        say(
            &mut self.error,
            &fault.map(|fault| fault.to_string()).unwrap_or_default(),
        );
        self.edit_shader
            .set_visible(shader_path(id_of(texture)).is_some());
        // A parameter's editor follows its value.
        if self.properties != properties(texture) {
            self.properties = properties(texture);
            texture
                .clone()
                .call_deferred("notify_property_list_changed", &[]);
        }
    }
}
