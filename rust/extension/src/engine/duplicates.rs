//! `Node.duplicate()` leaves the copies of a ComputeTexture's sprites showing the original's view.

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
        let root = std::iter::successors(Some(node), |node| node.get_parent()).last()?;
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
        let (original, mut users) = (original.to_variant(), Vec::new());
        let descendants = root.find_children_ex("*").owned(false).done();
        for node in descendants.iter_shared().chain([root]) {
            for property in node.get_property_list().iter_shared() {
                let name = StringName::from(&property.at("name").to_string());
                if property.at("type") == VariantType::OBJECT.to_variant()
                    && node.get(&name) == original
                {
                    users.push((node.clone(), name));
                }
            }
        }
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
