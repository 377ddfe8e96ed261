//! The top of a stage's inspector, and the notes under its ports and parameters.

use std::collections::BTreeSet;
use std::sync::Arc;

use compute_nodes_graph::{Declarations, NodeId, Report, Survey};
use godot::classes::{Button, Control, EditorProperty, Json, Label, RdShaderFile, VBoxContainer};
use godot::global::HorizontalAlignment;
use godot::prelude::*;

use super::dispatch_preview::{Picture, summary};
use super::inspector::View;
use super::plugin::show_graph;
use super::shader_panel::{Event, send};
use super::transport::Transport;
use super::widgets::{button, color, paragraph, say};
use super::{missing_nodes, starters};
use crate::classes::warnings::survey_around;
use crate::engine::Tree;
use crate::registry::{self, id_of};

pub struct StageView {
    root: Gd<Control>,
    summary: Gd<Label>,
    picture: Picture,
    remarks: Remarks,
    transport: Transport,
    new_shader: Gd<Button>,
    edit_shader: Gd<Button>,
    create: Gd<Button>,
    shown: Arc<Survey>,
    properties: Vec<String>,
}

/// The node's properties, as far as they decide which editors the inspector has.
pub fn properties(node: &Gd<Object>) -> Vec<String> {
    let describe = |property: VarDictionary| {
        let parts =
            ["name", "type", "hint", "hint_string"].map(|key| property.get_or_nil(key).to_string());
        parts.join(" ")
    };
    node.get_property_list()
        .iter_shared()
        .map(describe)
        .collect()
}

pub fn shader_path(kernel: NodeId) -> Option<String> {
    let file: Gd<RdShaderFile> = registry::object::<Object>(kernel)?
        .get("shader")
        .try_to()
        .ok()?;
    Some(file.get_path().to_string()).filter(|path| super::files::is_shader(path))
}

pub fn edit_shader_button(parent: &Gd<VBoxContainer>, kernel: NodeId) -> Gd<Button> {
    button(parent, "Edit Shader", "Edit", move || {
        shader_path(kernel)
            .into_iter()
            .for_each(|path| send(Event::Open(path, None)))
    })
}

/// A node's warnings, and under them the advice that is no warning.
pub struct Remarks([Gd<Label>; 2]);

impl Remarks {
    pub fn new(parent: &Gd<VBoxContainer>) -> Self {
        Self(
            [
                ("Warnings", "warning_color"),
                ("Notes", "font_placeholder_color"),
            ]
            .map(|(name, shade)| {
                let mut label = paragraph(parent, name);
                label.add_theme_color_override("font_color", color(shade));
                label.hide();
                label
            }),
        )
    }

    pub fn show(&mut self, report: &Report) {
        for (label, lines) in self.0.iter_mut().zip([report.warnings(), report.notes()]) {
            say(label, &lines.join("\n"));
        }
    }
}

impl StageView {
    pub fn new(node: &Gd<Object>) -> Self {
        let (root, id) = (VBoxContainer::new_alloc(), id_of(node));
        let view = Self {
            transport: Transport::new(&root, id),
            summary: paragraph(&root, "DispatchSummary"),
            picture: Picture::new(&root),
            remarks: Remarks::new(&root),
            edit_shader: edit_shader_button(&root, id),
            new_shader: button(&root, "New Shader...", "RDShaderFile", move || {
                starters::ask_for_path(Some(id))
            }),
            create: button(&root, "Create Missing Nodes", "Add", move || {
                missing_nodes::create_missing(id);
            }),
            root: root.clone().upcast(),
            shown: Arc::default(),
            properties: properties(node),
        };
        if node.is_class("ComputePipeline") {
            button(&root, "Show Graph", "GraphEdit", show_graph);
        }
        view
    }
}

impl View for StageView {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Object>) {
        self.transport.refresh(id_of(node));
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
            &report.tiling.as_ref().map(summary).unwrap_or_default(),
        );
        self.picture.show(report.tiling);
        self.remarks.show(report);
        self.edit_shader
            .set_visible(shader_path(id_of(node)).is_some());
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
    /// The count of changes at which the tooltip was last set.
    explained: Option<u64>,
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
            explained: None,
        }
    }

    /// Gives a parameter's editor, which stands just before the note, the tooltip from the shader.
    fn explain(&mut self, stage: NodeId) -> Option<()> {
        let name = self.property.strip_prefix("shader_parameter/")?;
        let editor = self
            .root
            .get_parent()?
            .get_child(self.root.get_index() - 1)?;
        let (mut editor, epoch) = (
            editor.try_cast::<EditorProperty>().ok()?,
            compute_nodes_graph::epoch(),
        );
        (self.explained.replace(epoch) != Some(epoch)).then_some(())?;
        let declared = Declarations::of(&Tree, &registry::find_stage(stage)?);
        let mut parameters = declared
            .signatures()
            .flat_map(|signature| &signature.parameters);
        let parameter = parameters
            .find(|parameter| parameter.name == name && !parameter.hints.tooltip.is_empty())?;
        let description = parameter.hints.tooltip.replace('[', "[lb]");
        // The one kind of the editor's help whose text can be passed along with its name.
        let help = vdict! { "description" => description, "doc_type" => parameter.ty.to_string() };
        editor.set_tooltip_text(&format!(
            "local_variable||{name}|{}",
            Json::stringify(&help.to_variant())
        ));
        Some(())
    }
}

impl View for Note {
    fn control(&self) -> &Gd<Control> {
        &self.root
    }

    fn refresh(&mut self, node: &Gd<Object>) {
        self.explain(id_of(node));
        let survey = survey_around(id_of(node));
        let report = survey.reports.get(&id_of(node));
        let note = report.and_then(|report| report.origins.get(&self.property));
        say(&mut self.label, note.map_or("", String::as_str));
        self.root.set_visible(note.is_some());
    }
}
