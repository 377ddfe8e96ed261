//! `ComputeMesh.heights`, which takes a node or one of the engine's textures.

use std::sync::Arc;

use compute_nodes_graph::{Links, Stage, Target};
use compute_nodes_runtime::{Fault, ResourceId};
use godot::classes::Texture2D;
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyInfo, PropertyUsageFlags};

use super::class::{Kept, Link};
use crate::convert::describe;
use crate::engine::to_target;
use crate::registry::{self, id_of};

#[derive(Clone, Default)]
pub struct Heights(pub Option<Target>);

impl Heights {
    pub fn find(target: &Target, links: &mut Links) -> Result<ResourceId, Fault> {
        match target {
            Target::Object(texture) => links.texture("heights", texture.clone()),
            Target::Node(node) => Link(Some(*node)).buffer_or_texture("heights", links),
            _ => unreachable!("only those are kept"),
        }
    }

    /// A scene saves a node as a path and a texture as a resource, by the property's hint.
    pub fn describe(&self, property: &mut PropertyInfo) {
        let (hint, classes) = match self.0 {
            Some(Target::Object(_)) => (PropertyHint::RESOURCE_TYPE, "Texture2D"),
            _ => (PropertyHint::NODE_TYPE, "ComputeBuffer,ComputeTexture"),
        };
        property.variant_type = VariantType::OBJECT;
        property.usage = PropertyUsageFlags::DEFAULT;
        property.hint_info.hint = hint;
        property.hint_info.hint_string = classes.into();
    }
}

impl Kept<Variant> for Heights {
    fn keep(value: Variant, _: &Arc<Stage>) -> Result<Self, Fault> {
        let is_ours = |node: Gd<Node>| registry::find_resource(id_of(&node)).is_some();
        let is_fit = value.try_to().is_ok_and(is_ours) || value.try_to::<Gd<Texture2D>>().is_ok();
        match value.try_to::<Option<Gd<Object>>>() {
            Ok(None) => Ok(Self(None)),
            _ if is_fit => to_target(&value).map(Self),
            _ => {
                let wanted = "a ComputeBuffer, a ComputeTexture or a Texture2D";
                Err(Fault::must_be("heights", wanted, describe(&value)))
            }
        }
    }

    fn show(self) -> Variant {
        match self.0 {
            Some(Target::Node(node)) => registry::node(node).to_variant(),
            Some(Target::Object(texture)) => registry::object::<Object>(texture.id()).to_variant(),
            _ => Variant::nil(),
        }
    }
}
