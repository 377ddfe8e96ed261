//! Makes the nodes that a stage's unfilled ports look for.

use compute_nodes_graph::{MissingKind, MissingNode, NodeId};
use compute_nodes_runtime::TextureKind;
use godot::classes::EditorInterface;
use godot::prelude::*;

use crate::classes::warnings::survey_around;
use crate::classes::{ComputeBuffer, ComputeTexture};
use crate::registry::{self, id_of};

fn new_node(kind: MissingKind, history: usize) -> Gd<Node> {
    let mut node: Gd<Node> = match kind {
        MissingKind::Buffer { .. } => ComputeBuffer::new_alloc().upcast(),
        MissingKind::Texture(_) => ComputeTexture::new_alloc().upcast(),
    };
    match kind {
        MissingKind::Buffer { count } => node.set("count", &(count as i64).to_variant()),
        MissingKind::Texture(TextureKind::Flat) => {}
        MissingKind::Texture(kind) => {
            node.set("size", &Vector3i::splat(64).to_variant());
            node.set("type", &(kind as i64).to_variant());
        }
    }
    node.set("history", &(history as i64).to_variant());
    node
}

/// Adds a node for each port of this stage that has none, as one step of the undo history.
pub fn create_missing(stage: NodeId) -> Option<()> {
    let editor = EditorInterface::singleton();
    let (mut history, root) = (
        editor.get_editor_undo_redo()?,
        editor.get_edited_scene_root()?,
    );
    let survey = survey_around(stage);
    let missing = &survey.reports.get(&stage)?.missing;
    let place = |port: &MissingNode| (port.pipeline.unwrap_or(port.kernel), port.name.clone());
    let mut places = Vec::new();
    history
        .create_action_ex("Create Missing Nodes")
        .custom_context(&root)
        .done();
    for first in missing {
        if places.contains(&place(first)) {
            continue;
        }
        places.push(place(first));
        let Some(parent) = registry::node(place(first).0) else {
            continue;
        };
        let ports = || missing.iter().filter(|port| place(port) == place(first));
        let mut node = new_node(first.kind, ports().map(|port| port.age).max().unwrap_or(0));
        let is_taken = parent.has_node(first.name.as_str());
        node.set_name(&format!(
            "{}{}",
            first.name,
            if is_taken { "Data" } else { "" }
        ));
        history.add_do_method(&parent, "add_child", vslice![node, true]);
        let index = places
            .iter()
            .filter(|(id, _)| *id == id_of(&parent))
            .count()
            - 1;
        history.add_do_method(&parent, "move_child", vslice![node, index as i64]);
        history.add_do_property(&node, "owner", &root.to_variant());
        history.add_do_reference(&node);
        for port in ports().filter(|port| is_taken || port.pipeline.is_none()) {
            let Some(kernel) = registry::node(port.kernel) else {
                continue;
            };
            let values = [node.to_variant(), (port.age as i64).to_variant()];
            for (prefix, value) in ["binding", "binding_age"].into_iter().zip(values) {
                let property = format!("{prefix}/{}", port.port);
                history.add_do_property(&kernel, &property, &value);
                history.add_undo_property(&kernel, &property, &kernel.get(&property));
            }
        }
        history.add_undo_method(&parent, "remove_child", vslice![node]);
    }
    history.commit_action();
    Some(())
}
