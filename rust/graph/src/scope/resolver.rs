//! From a binding's target to the resource that it stands for.

use std::sync::Arc;

use compute_nodes_runtime::{Cause, Fault, PortInfo, ResourceId, TextureShape};

use crate::error::WiringError;
use crate::{
    Attachment, EngineObject, Node, NodeId, Refresh, Resource, Scene, Sources, Target, User,
};

/// Turns targets into resources, and notes what that depends on.
pub(crate) struct Resolver<'a> {
    pub scene: &'a dyn Scene,
    pub sources: Sources,
    /// The copies of the engine's textures that the targets so far need.
    pub refreshes: Vec<(ResourceId, TextureShape, Refresh)>,
    pub objects: Vec<Arc<dyn EngineObject>>,
}

impl<'a> Resolver<'a> {
    pub fn new(scene: &'a dyn Scene) -> Self {
        Self {
            scene,
            sources: Sources::default(),
            refreshes: Vec::new(),
            objects: Vec::new(),
        }
    }

    /// The resource of a resource node.
    pub fn resource(&mut self, node: NodeId) -> Result<Resource, Fault> {
        match self.scene.find(node) {
            Some(Node::Resource(resource, revision)) => {
                self.sources.add(&revision);
                Ok(resource)
            }
            _ => Err(Cause::Freed.into()),
        }
    }

    /// What fills this port. A path starts from `owner`.
    pub fn resolve(
        &mut self,
        target: &Target,
        owner: Option<NodeId>,
        port: &PortInfo,
        user: Option<User>,
    ) -> Result<Resource, Fault> {
        let node = match target {
            Target::Resource(resource) => return Ok(resource.clone()),
            Target::List(items) => {
                let items = items
                    .iter()
                    .map(|item| self.resolve(item, owner, port, user));
                return items.collect::<Result<_, _>>().map(Resource::List);
            }
            Target::Path(path) => {
                let node = owner.and_then(|owner| self.scene.at_path(owner, path));
                let can_fill = |node: &NodeId| {
                    matches!(
                        self.scene.find(*node),
                        Some(Node::Resource(..) | Node::Object(_))
                    )
                };
                let missing = || Fault::from(WiringError::NoResourceNode(path.to_string()));
                node.filter(can_fill).ok_or_else(missing)?
            }
            Target::Node(node) => *node,
            // A ComputeTexture's view stands for the ComputeTexture.
            Target::Object(object) => object.id(),
        };
        let object = match (self.scene.find(node), target) {
            (Some(Node::Object(object)), _) => object,
            (None, Target::Object(object)) => object.clone(),
            (Some(Node::Stage(_)), _) => {
                return Err(WiringError::UnwantedStage(self.scene.title(node)).into());
            }
            _ => return self.resource(node),
        };
        self.attach(object, |object, sources| object.attach(port, user, sources))
    }

    pub fn attach(
        &mut self,
        object: Arc<dyn EngineObject>,
        attach: impl FnOnce(Arc<dyn EngineObject>, &mut Sources) -> Result<Attachment, Fault>,
    ) -> Result<Resource, Fault> {
        self.objects.push(object.clone());
        let attachment = attach(object, &mut self.sources)?;
        let refresh = attachment.resource.id().zip(attachment.refresh);
        self.refreshes
            .extend(refresh.map(|(id, (shape, how))| (id, shape, how)));
        Ok(attachment.resource)
    }
}
