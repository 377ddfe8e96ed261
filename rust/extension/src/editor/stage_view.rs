//! The top of a stage's inspector, and the notes under its ports and parameters.

use std::collections::BTreeSet;
use std::sync::Arc;

use compute_nodes_graph::Survey;
use godot::classes::{Button, Control, Label, VBoxContainer};
use godot::global::HorizontalAlignment;
use godot::prelude::*;

use super::dispatch_preview::{Picture, summary};
use super::inspector::View;
use super::widgets::{button, color, paragraph, say};
use super::{missing_nodes, template};
use crate::classes::warnings::survey_around;
use crate::registry::{self, id_of};

pub struct StageView {
    root: Gd<Control>,
    summary: Gd<Label>,
    picture: Picture,
    warnings: Gd<Label>,
    new_shader: Gd<Button>,
    create: Gd<Button>,
    shown: Arc<Survey>,
    properties: Vec<String>,
}

/// The node's properties, as far as they decide which editors the inspector has.
fn properties(node: &Gd<Node>) -> Vec<String> {
    let describe = |property: VarDictionary| {
        let parts = ["name", "type", "hint"].map(|key| property.get_or_nil(key).to_string());
        parts.join(" ")
    };
    node.get_property_list()
        .iter_shared()
        .map(describe)
        .collect()
}

impl StageView {
    pub fn new(node: &Gd<Node>) -> Self {
        let (root, id) = (VBoxContainer::new_alloc(), id_of(node));
        let mut view = Self {
            summary: paragraph(&root, "DispatchSummary"),
            picture: Picture::new(&root),
            warnings: paragraph(&root, "Warnings"),
            new_shader: button(&root, "New Shader...", "RDShaderFile", move || {
                template::ask_for_path(Some(id))
            }),
            create: button(&root, "Create Missing Nodes", "Add", move || {
                missing_nodes::create_missing(id);
            }),
            root: root.upcast(),
            shown: Arc::default(),
            properties: properties(node),
        };
        view.warnings
            .add_theme_color_override("font_color", color("warning_color"));
        view
    }
}

impl View for StageView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Node>) {
        let survey = survey_around(id_of(node));
        let Some(report) = survey.reports.get(&id_of(node)) else {
            return;
        };
        if Arc::ptr_eq(&survey, &self.shown) {
            return;
        }
        self.shown = survey.clone();
        let stage = registry::find_stage(id_of(node));
        let kernel = stage.as_ref().and_then(|stage| stage.kernel());
        self.new_shader
            .set_visible(kernel.is_some_and(|k| k.shader.is_none()));
        say(
            &mut self.summary,
            &report.coverage.as_ref().map(summary).unwrap_or_default(),
        );
        self.picture.show(report.coverage);
        say(&mut self.warnings, &report.warnings.join("\n"));
        let names: BTreeSet<_> = report.missing.iter().map(|port| &*port.name).collect();
        self.create.set_visible(!names.is_empty());
        self.create
            .set_tooltip_text(&format!("Adds {}.", Vec::from_iter(names).join(", ")));
        // A pipeline's properties are those of its stages, and a port's editor follows its value.
        if self.properties != properties(node) {
            node.clone()
                .call_deferred("notify_property_list_changed", &[]);
        }
    }
}

pub struct Note {
    property: String,
    root: Gd<Control>,
    label: Gd<Label>,
}

impl Note {
    pub fn new(property: String) -> Self {
        let root = VBoxContainer::new_alloc();
        let mut label = paragraph(
            &root,
            &format!("Note_{}", property.replace(['/', '.'], "_")),
        );
        label.set_horizontal_alignment(HorizontalAlignment::RIGHT);
        label.add_theme_color_override("font_color", color("accent_color"));
        Self {
            property,
            root: root.upcast(),
            label,
        }
    }
}

impl View for Note {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Node>) {
        let survey = survey_around(id_of(node));
        let report = survey.reports.get(&id_of(node));
        let note = report.and_then(|report| report.notes.get(&self.property));
        say(&mut self.label, note.map_or("", String::as_str));
        self.root.set_visible(note.is_some());
    }
}
