//! Keeps ports on a node that they find by name, when the Scene dock renames it.

use compute_nodes_graph::{KeptBinding, bindings_for_rename};
use godot::classes::{EditorInterface, EditorUndoRedoManager};
use godot::prelude::*;

use super::widgets::{descendants, editor_part, on_lasting};
use crate::engine::Tree;
use crate::registry::{self, id_of};

pub fn follow() {
    let dock = editor_part("SceneTreeDock");
    for tree in dock
        .iter()
        .flat_map(|dock| descendants(dock, "SceneTreeEditor"))
    {
        // The signal comes while the rename's step of the undo history is being made.
        on_lasting(&tree, "node_prerename", |arguments| {
            keep_bindings(&arguments[0].to(), &arguments[1].to_string());
        });
    }
}

fn keep_bindings(node: &Gd<Node>, new_name: &str) -> Option<()> {
    let mut history = EditorInterface::singleton().get_editor_undo_redo()?;
    for KeptBinding { stage, port, age } in bindings_for_rename(&Tree, id_of(node), new_name) {
        add_binding(&mut history, &registry::node(stage)?, &port, (node, age));
    }
    Some(())
}

/// Adds a binding to the step of the undo history that is being made.
pub fn add_binding(
    history: &mut EditorUndoRedoManager,
    stage: &Gd<Node>,
    port: &str,
    (node, age): (&Gd<Node>, usize),
) {
    for (prefix, value) in [
        ("binding", node.to_variant()),
        ("binding_age", (age as i64).to_variant()),
    ] {
        let property = format!("{prefix}/{port}");
        history.add_do_property(stage, &property, &value);
        history.add_undo_property(stage, &property, &stage.get(&property));
    }
    add_editable(history, stage);
}

/// A scene saves a change to a node inside an instance only if that has Editable Children on.
pub fn add_editable(history: &mut EditorUndoRedoManager, node: &Gd<Node>) {
    let mut owners = Vec::from_iter(std::iter::successors(node.get_owner(), |owner| {
        owner.get_owner()
    }));
    let Some(root) = owners.pop() else {
        return;
    };
    for instance in owners
        .iter()
        .filter(|owner| !root.is_editable_instance(*owner))
    {
        history.add_do_method(&root, "set_editable_instance", vslice![*instance, true]);
    }
}
