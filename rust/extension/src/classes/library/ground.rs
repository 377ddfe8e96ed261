//! The properties of ComputeFlowField that take a texture or a node: `obstacles` and `costs`.

use std::sync::Arc;

use compute_nodes_graph::{Links, NodeId, Resource, Stage};
use compute_nodes_runtime::{Fault, ResourceId};
use godot::classes::Texture2D;
use godot::prelude::*;

use super::class::Kept;
use crate::convert::describe;
use crate::engine::Region;
use crate::registry::{self, id_of};
use crate::shared::SharedResource;

pub type Obstacles = Ground<true>;
pub type Costs = Ground<false>;

#[derive(Clone, Default)]
pub enum Ground<const TAKES_LEVELS: bool> {
    #[default]
    None,
    Texture(SharedResource),
    /// The node, and the flow field's own.
    Node(NodeId, NodeId),
    Path(String),
}

/// What such a property names. At most one is set.
#[derive(Clone, Copy, Default)]
pub struct Found {
    pub own_texture: Option<ResourceId>,
    pub engine_texture: Option<NodeId>,
    /// A tile layer or a navigation region.
    pub level: Option<NodeId>,
}

impl<const TAKES_LEVELS: bool> Ground<TAKES_LEVELS> {
    const PROPERTY: &str = if TAKES_LEVELS { "obstacles" } else { "costs" };

    fn wrong(given: &Variant) -> Fault {
        let wanted = match TAKES_LEVELS {
            true => "a Texture2D, a ComputeTexture, a TileMapLayer or a navigation region",
            false => "a Texture2D or a ComputeTexture",
        };
        Fault::must_be(Self::PROPERTY, wanted, describe(given))
    }

    fn is_level(node: &Gd<Node>) -> bool {
        TAKES_LEVELS && (node.is_class("TileMapLayer") || Region::of(node).is_some())
    }

    pub fn find(&self, links: &mut Links) -> Result<Found, Fault> {
        let mut found = Found::default();
        let id = match self {
            Self::None => return Ok(found),
            Self::Texture(texture) => id_of(&**texture),
            Self::Node(node, _) => *node,
            Self::Path(path) => links.at_path(Self::PROPERTY, path)?,
        };
        // A ComputeTexture's view stands for the ComputeTexture.
        match (registry::node(id), registry::find(id)) {
            (None, None | Some(compute_nodes_graph::Node::Stage(_)))
                if matches!(self, Self::Texture(_)) =>
            {
                found.engine_texture = Some(id);
            }
            (Some(node), _) if Self::is_level(&node) => found.level = Some(id),
            (Some(node), _) if !node.is_class("ComputeTexture") => {
                return Err(Self::wrong(&node.to_variant()));
            }
            _ => {
                let texture = links.resource(Self::PROPERTY, Some(id))?;
                found.own_texture = Resource::id(&texture);
            }
        }
        Ok(found)
    }
}

impl<const TAKES_LEVELS: bool> Kept<Variant> for Ground<TAKES_LEVELS> {
    fn keep(value: Variant, stage: &Arc<Stage>) -> Result<Self, Fault> {
        if let Ok(texture) = value.try_to::<Gd<Texture2D>>() {
            return Ok(Self::Texture(SharedResource::new(texture)));
        }
        let node = value.try_to::<Gd<Node>>().ok();
        match (
            value.get_type(),
            node.filter(|node| Self::is_level(node) || node.is_class("ComputeTexture")),
        ) {
            (_, Some(node)) => Ok(Self::Node(id_of(&node), stage.node)),
            (VariantType::NODE_PATH, _) if !value.to::<NodePath>().is_empty() => {
                Ok(Self::Path(value.to_string()))
            }
            (VariantType::NIL | VariantType::NODE_PATH, _) => Ok(Self::None),
            _ => Err(Self::wrong(&value)),
        }
    }

    fn show(self) -> Variant {
        match self {
            Self::None => Variant::nil(),
            Self::Texture(texture) => texture.to_variant(),
            // A scene cannot hold a node in a property of no fixed type, but it can hold its path.
            Self::Node(node, own) => {
                let (node, own) = (registry::node(node), registry::node(own));
                match node.clone().zip(own).filter(|(node, own)| {
                    own.get_owner().is_some() && registry::top_of(own) == registry::top_of(node)
                }) {
                    Some((node, own)) => own.get_path_to(&node).to_variant(),
                    None => node.to_variant(),
                }
            }
            Self::Path(path) => NodePath::from(&path).to_variant(),
        }
    }
}
