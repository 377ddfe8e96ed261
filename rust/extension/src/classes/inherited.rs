//! What a node's properties are in the scene that it was instanced from.

use compute_nodes_graph::NodeId;
use godot::classes::{Engine, PackedScene};
use godot::prelude::*;

use crate::registry;

/// The value that reverting a property goes back to, if an instanced scene gives it one. The
/// engine does this only for a property with no revert value of its own.
pub fn inherited_value(node: NodeId, property: &StringName) -> Option<Variant> {
    let node = registry::node(node).filter(|_| Engine::singleton().is_editor_hint())?;
    let roots: Vec<_> = std::iter::successors(Some(node.clone()), |n| n.get_owner()).collect();
    // The outermost is the scene that is being edited.
    let value = roots.iter().rev().skip(1).find_map(|root| {
        let file = Some(root.get_scene_file_path()).filter(|file| !file.is_empty())?;
        let state = try_load::<PackedScene>(&file).ok()?.get_state()?;
        let is_node = |index: &i32| {
            root.get_node_or_null(&state.get_node_path(*index)).as_ref() == Some(&node)
        };
        let index = (0..state.get_node_count()).find(is_node)?;
        let mut properties = 0..state.get_node_property_count(index);
        let found = properties.find(|p| state.get_node_property_name(index, *p) == *property)?;
        Some(state.get_node_property_value(index, found))
    })?;
    Some(match value.get_type() {
        VariantType::NODE_PATH => node.get_node_or_null(&value.to::<NodePath>()).to_variant(),
        _ => value,
    })
}
