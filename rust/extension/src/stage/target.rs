//! What a port is bound to, as the user named it.

use std::sync::Arc;

use compute_nodes_runtime::{Code, Fault, Native, PortInfo, Resource};
use godot::builtin::AnyArray;
use godot::classes::{MultiMesh, Texture};
use godot::prelude::*;

use super::Sources;
use crate::context::Shared;
use crate::convert::describe;
use crate::drawing::{Attachments, EngineTexture};
use crate::registry::{self, Dependencies, Entry};

#[derive(Clone)]
pub enum Target {
    /// A resource node, or a MultiMesh's instance node.
    Node(InstanceId),
    /// From the node that holds the binding.
    Path(String),
    Rid(Rid),
    Texture(Arc<EngineTexture>),
    MultiMesh(Shared<Gd<MultiMesh>>),
    List(Vec<Target>),
}

fn draws_multimesh(node: &Gd<Node>) -> bool {
    node.is_class("MultiMeshInstance2D") || node.is_class("MultiMeshInstance3D")
}

impl Target {
    /// `None` for null.
    pub fn from_variant(resource: &Variant) -> Result<Option<Self>, Fault> {
        match resource.get_type() {
            VariantType::NIL => Ok(None),
            VariantType::NODE_PATH if resource.to::<NodePath>().is_empty() => Ok(None),
            VariantType::ARRAY => {
                let items = resource
                    .to::<AnyArray>()
                    .iter_shared()
                    .map(|item| Self::single(&item))
                    .collect::<Result<_, _>>()
                    .map_err(|fault| fault.at("in the Array"))?;
                Ok(Some(Self::List(items)))
            }
            _ => Self::single(resource).map(Some),
        }
    }

    fn single(resource: &Variant) -> Result<Self, Fault> {
        let is_resource = |node: &Gd<Node>| {
            matches!(
                registry::find(node.instance_id()),
                Some(Entry::Resource(..))
            )
        };
        if let Some(node) = resource
            .try_to::<Gd<Node>>()
            .ok()
            .filter(|node| is_resource(node) || draws_multimesh(node))
        {
            return Ok(Self::Node(node.instance_id()));
        }
        match resource.get_type() {
            VariantType::NODE_PATH => Ok(Self::Path(resource.to_string())),
            VariantType::RID if resource.to::<Rid>().is_valid() => Ok(Self::Rid(resource.to())),
            VariantType::RID => Err(Fault::invalid("the RID is not valid")),
            _ => (resource.try_to::<Gd<Texture>>().map(|texture| Self::Texture(EngineTexture::of(texture))))
                .or_else(|_| resource.try_to().map(|multimesh| Self::MultiMesh(Shared(multimesh))))
                .map_err(|_| Fault::invalid(format!(
                    "a port takes a ComputeBuffer, a ComputeTexture, a Texture, a MultiMesh or a RID, but got {}",
                    describe(resource)
                ))),
        }
    }

    /// `owner` is the node that holds the binding.
    pub fn to_variant(&self, owner: InstanceId) -> Variant {
        match self {
            Self::Node(node) => registry::node(*node).to_variant(),
            Self::Path(path) => NodePath::from(path.as_str()).to_variant(),
            Self::Rid(rid) => rid.to_variant(),
            Self::Texture(texture) => texture.texture.to_variant(),
            Self::MultiMesh(multimesh) => multimesh.0.to_variant(),
            // A scene can save an array that mixes paths and resources, but not nodes and resources.
            Self::List(items) => items
                .iter()
                .map(|item| {
                    item.as_path(owner)
                        .unwrap_or_else(|| item.to_variant(owner))
                })
                .collect::<VarArray>()
                .to_variant(),
        }
    }

    fn as_path(&self, owner: InstanceId) -> Option<Variant> {
        let Self::Node(node) = self else { return None };
        let root = |node: &Gd<Node>| {
            std::iter::successors(Some(node.clone()), |node| node.get_parent()).last()
        };
        let (owner, node) = (registry::node(owner)?, registry::node(*node)?);
        (root(&owner) == root(&node)).then(|| owner.get_path_to(&node).to_variant())
    }

    /// Whether what it names cannot be checked yet, as while a scene loads or is being put together.
    pub fn is_late(&self) -> bool {
        match self {
            Self::Path(_) => true,
            Self::List(items) => items.iter().any(Self::is_late),
            _ => false,
        }
    }

    fn node(&self, owner: Option<InstanceId>) -> Option<InstanceId> {
        match self {
            Self::Node(node) => Some(*node),
            Self::Path(path) => Some(
                registry::node(owner?)?
                    .get_node_or_null(path.as_str())?
                    .instance_id(),
            ),
            // A ComputeTexture's view stands for the ComputeTexture.
            Self::Texture(texture) => Some(texture.texture.instance_id()),
            _ => None,
        }
    }

    /// The resource of a resource node. A path starts from `owner`.
    pub fn resolve(
        &self,
        owner: Option<InstanceId>,
        dependencies: &mut Dependencies,
    ) -> Result<Resource, Fault> {
        match (self.node(owner).and_then(registry::find), self) {
            (Some(Entry::Resource(resource, revision)), _) => {
                dependencies.add(&revision);
                Ok(resource)
            }
            (_, Self::Path(path)) => Err(Fault::new(
                Code::Unconfigured,
                format!("there is no resource node at \"{path}\""),
            )),
            _ => Err(Fault::new(
                Code::Unconfigured,
                "its resource has been freed",
            )),
        }
    }

    /// What fills this port, whatever the target is.
    pub fn resolve_for(
        &self,
        port: &PortInfo,
        owner: Option<InstanceId>,
        attachments: &mut Attachments,
        sources: &mut Sources,
    ) -> Result<Resource, Fault> {
        let node = self.node(owner);
        if let Some(node) = node.and_then(registry::node).filter(draws_multimesh) {
            return attachments.multimesh(node.instance_id(), sources);
        }
        match self {
            Self::Rid(rid) => Ok(Resource::Native(Native(rid.to_u64()))),
            Self::MultiMesh(multimesh) => attachments.multimesh(multimesh.instance_id(), sources),
            Self::Texture(texture) if node.and_then(registry::find).is_none() => {
                texture.resolve(port, attachments, sources)
            }
            Self::List(items) => {
                let items = items
                    .iter()
                    .map(|item| item.resolve_for(port, owner, attachments, sources));
                Ok(Resource::List(items.collect::<Result<_, _>>()?))
            }
            _ => self.resolve(owner, &mut sources.dependencies),
        }
    }
}
