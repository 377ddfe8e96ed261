//! What a port is bound to, as a script gives it and gets it back.

use compute_nodes_graph::{NodeId, Resource, Target};
use compute_nodes_runtime::{Fault, Native};
use godot::builtin::AnyArray;
use godot::prelude::*;

use super::generated::GeneratedTexture;
use super::multimesh::MultiMeshPort;
use super::texture::EngineTexture;
use crate::convert::describe;
use crate::engine::error::ObjectError;
use crate::registry::{self, id_of};

/// The classes of the engine's that a port takes as a texture.
pub const SAMPLED_CLASSES: &str = "Texture,Curve,Gradient";

fn is_sampled(resource: &Gd<godot::classes::Resource>) -> bool {
    SAMPLED_CLASSES
        .split(',')
        .any(|class| resource.is_class(class))
}

/// `None` for null.
pub fn to_target(resource: &Variant) -> Result<Option<Target>, Fault> {
    match resource.get_type() {
        VariantType::NIL => Ok(None),
        VariantType::NODE_PATH if resource.to::<NodePath>().is_empty() => Ok(None),
        VariantType::ARRAY => {
            let items: Result<_, _> = resource
                .to::<AnyArray>()
                .iter_shared()
                .map(|item| single(&item))
                .collect();
            Ok(Some(Target::List(
                items.map_err(|fault| fault.at("in the Array"))?,
            )))
        }
        _ => single(resource).map(Some),
    }
}

fn single(resource: &Variant) -> Result<Target, Fault> {
    let can_fill = |node: &Gd<Node>| {
        registry::find_resource(id_of(node)).is_some()
            || registry::find_stage(id_of(node)).is_some_and(|stage| stage.offer().is_some())
            || MultiMeshPort::of_node(node).is_some()
    };
    if let Some(node) = resource.try_to::<Gd<Node>>().ok().filter(can_fill) {
        return Ok(Target::Node(id_of(&node)));
    }
    match resource.get_type() {
        VariantType::NODE_PATH => Ok(Target::Path(resource.to_string())),
        VariantType::RID => match resource.to::<Rid>() {
            Rid::Invalid => Err(ObjectError::InvalidRid.into()),
            rid => Ok(Target::Resource(Resource::Native(Native(rid.to_u64())))),
        },
        _ => {
            if let Some(texture) = resource.try_to().ok().filter(is_sampled) {
                return Ok(Target::Object(match GeneratedTexture::of(&texture) {
                    Some(generated) => generated,
                    None => EngineTexture::of(texture),
                }));
            }
            match resource.try_to() {
                Ok(mesh) => Ok(Target::Object(MultiMeshPort::of_resource(mesh))),
                Err(_) => Err(ObjectError::NoResource(describe(resource)).into()),
            }
        }
    }
}

/// `owner` is the node that holds the binding.
pub fn target_to_variant(target: &Target, owner: NodeId) -> Variant {
    match target {
        Target::Node(node) => registry::node(*node).to_variant(),
        Target::Path(path) => NodePath::from(path.as_str()).to_variant(),
        Target::Resource(Resource::Native(native)) => Rid::new(native.0).to_variant(),
        Target::Resource(_) => Variant::nil(),
        Target::Object(object) => registry::object::<Object>(object.id()).to_variant(),
        // A scene can save an array that mixes paths and resources, but not nodes and resources.
        Target::List(items) => {
            let items = items
                .iter()
                .map(|item| as_path(item, owner).unwrap_or_else(|| target_to_variant(item, owner)));
            items.collect::<VarArray>().to_variant()
        }
    }
}

fn as_path(target: &Target, owner: NodeId) -> Option<Variant> {
    let Target::Node(node) = target else {
        return None;
    };
    let (owner, node) = (registry::node(owner)?, registry::node(*node)?);
    (registry::top_of(&owner) == registry::top_of(&node))
        .then(|| owner.get_path_to(&node).to_variant())
}

pub fn is_texture(target: &Target) -> bool {
    matches!(target, Target::Object(object) if registry::object(object.id()).as_ref().is_some_and(is_sampled))
}
