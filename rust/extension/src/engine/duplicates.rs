//! A copy of a branch of nodes shares the original's resources. Of those that are written, it needs its own.

use compute_nodes_graph::NodeId;
use godot::classes::Texture;
use godot::prelude::*;

use crate::registry::{self, id_of};

/// A ComputeTexture that has been given another's view, and has made its own instead.
pub struct Duplicate {
    /// The top of the branch that was being made.
    root: NodeId,
    original_view: NodeId,
}

impl Duplicate {
    /// The engine builds the whole branch first, and then copies its properties.
    pub fn of(node: Gd<Node>, original_view: NodeId) -> Option<Self> {
        let root = registry::top_of(&node);
        (!root.is_inside_tree()).then(|| Self {
            root: id_of(&root),
            original_view,
        })
    }

    /// Has the branch's nodes show this view where they show the original's.
    pub fn redirect(self, view: &Gd<Texture>) -> Option<()> {
        let (root, original) = (
            registry::node(self.root)?,
            registry::object::<Texture>(self.original_view)?,
        );
        let mut users = users_of(root, &original.to_variant());
        // With the original in it, the branch is no copy.
        if users
            .iter()
            .all(|(node, _)| !node.is_class("ComputeTexture"))
        {
            users
                .iter_mut()
                .for_each(|(node, name)| node.set(&*name, &view.to_variant()));
        }
        Some(())
    }
}

/// Each property in a branch that holds this object, with its node.
pub(super) fn users_of(root: Gd<Node>, object: &Variant) -> Vec<(Gd<Node>, StringName)> {
    let mut users = Vec::new();
    for node in registry::branch_of(root) {
        for property in node.get_property_list().iter_shared() {
            let name = StringName::from(&property.at("name").to_string());
            if property.at("type") == VariantType::OBJECT.to_variant() && node.get(&name) == *object
            {
                users.push((node.clone(), name));
            }
        }
    }
    users
}
