//! A MultiMesh as a port.

use std::sync::Arc;

use compute_nodes_graph::{Attachment, EngineObject, NodeId, Resource, Sources, User};
use compute_nodes_runtime::{Code, Fault, PortInfo};
use godot::classes::MultiMesh;
use godot::prelude::*;

use super::instances::{buffer_of, layout_of};
use crate::registry::{self, id_of};
use crate::shared::SharedResource;

/// A MultiMesh at a port, or a node that draws one. Neither signals a change.
pub struct MultiMeshPort {
    owner: NodeId,
    _kept: Option<SharedResource>,
}

impl MultiMeshPort {
    pub fn of_resource(multimesh: Gd<MultiMesh>) -> Arc<Self> {
        Arc::new(Self {
            owner: id_of(&multimesh),
            _kept: Some(SharedResource::new(multimesh)),
        })
    }

    pub fn of_node(node: &Gd<Node>) -> Option<Arc<Self>> {
        let draws_one =
            node.is_class("MultiMeshInstance2D") || node.is_class("MultiMeshInstance3D");
        draws_one.then(|| {
            Arc::new(Self {
                owner: id_of(node),
                _kept: None,
            })
        })
    }
}

fn multimesh_of(owner: NodeId) -> Option<Gd<MultiMesh>> {
    let owner = registry::object::<Object>(owner)?;
    owner
        .try_cast()
        .or_else(|node| node.get("multimesh").try_to())
        .ok()
}

impl EngineObject for MultiMeshPort {
    fn id(&self) -> NodeId {
        self.owner
    }

    fn is_set_up_late(&self) -> bool {
        true
    }

    fn attach(
        self: Arc<Self>,
        _: &PortInfo,
        _: Option<User>,
        sources: &mut Sources,
    ) -> Result<Attachment, Fault> {
        let (owner, unset) = (self.owner, |message| {
            Fault::new(Code::Unconfigured, message)
        });
        let multimesh = multimesh_of(owner).ok_or_else(|| unset("the node has no MultiMesh"))?;
        let (id, layout) = (id_of(&multimesh), layout_of(&multimesh));
        if layout.count == 0 {
            return Err(unset(
                "the MultiMesh has no instances; set its instance_count",
            ));
        }
        sources.probe(move || {
            multimesh_of(owner).is_some_and(|now| id_of(&now) == id && layout_of(&now) == layout)
        });
        Ok(Resource::Instances(buffer_of(&multimesh)?, layout).into())
    }
}
