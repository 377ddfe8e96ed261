//! A MultiMesh as a port.

use std::collections::BTreeSet;
use std::sync::Arc;

use compute_nodes_graph::{
    Attachment, EngineObject, NodeId, Resource, Scene, Sources, Target, User,
};
use compute_nodes_runtime::{Fault, PortInfo};
use godot::classes::{Engine, MultiMesh};
use godot::prelude::*;
use parking_lot::Mutex;

use super::instances::{buffer_of, layout_of};
use crate::engine::Tree;
use crate::engine::duplicates::users_of;
use crate::engine::error::ObjectError;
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
        let owner = self.owner;
        let multimesh = multimesh_of(owner).ok_or_else(|| Fault::from(ObjectError::NoMultiMesh))?;
        let (id, layout) = (id_of(&multimesh), layout_of(&multimesh));
        sources.probe(move || {
            multimesh_of(owner).is_some_and(|now| id_of(&now) == id && layout_of(&now) == layout)
        });
        Ok(Resource::Instances(buffer_of(&multimesh, owner), layout).into())
    }
}

/// Each MultiMesh with a stage that has been bound to it.
static USERS: Mutex<BTreeSet<(NodeId, NodeId)>> = Mutex::new(BTreeSet::new());

/// Stands for all the stages that have been freed. What they drew is still in their MultiMesh.
const FREED: NodeId = NodeId(0);

/// The MultiMesh that a stage's binding leads to now.
fn behind(target: &Target, stage: NodeId) -> Option<Gd<MultiMesh>> {
    let is_drawer = |node: &NodeId| {
        registry::node(*node).is_some_and(|node| MultiMeshPort::of_node(&node).is_some())
    };
    match target {
        Target::Object(object) => registry::object(object.id()),
        Target::Node(node) => multimesh_of(Some(*node).filter(is_drawer)?),
        Target::Path(path) => multimesh_of(Tree.at_path(stage, path).filter(is_drawer)?),
        _ => None,
    }
}

pub fn note_user(target: &Target, stage: NodeId) {
    if let Some(multimesh) = behind(target, stage) {
        let mut users = USERS.lock();
        if users.insert((id_of(&multimesh), stage)) && users.len().is_power_of_two() {
            let known = std::mem::take(&mut *users).into_iter();
            users.extend(
                known
                    .filter(|(multimesh, _)| registry::exists(*multimesh))
                    .map(|(multimesh, stage)| {
                        (
                            multimesh,
                            if registry::exists(stage) {
                                stage
                            } else {
                                FREED
                            },
                        )
                    }),
            );
        }
    }
}

/// A binding that a stage was given as a property outside the tree, as instancing and duplicating do.
pub struct InheritedMultiMesh {
    target: Target,
    /// The top of the branch at that moment, and the MultiMesh if it was there by then.
    top: NodeId,
    multimesh: Option<NodeId>,
}

impl InheritedMultiMesh {
    pub fn of(target: &Target, stage: NodeId) -> Option<Self> {
        let node = registry::node(stage)
            .filter(|node| !node.is_inside_tree() && !Engine::singleton().is_editor_hint())?;
        Some(Self {
            target: target.clone(),
            top: id_of(&registry::top_of(&node)),
            multimesh: behind(target, stage).as_ref().map(id_of),
        })
    }

    /// Gives the stage's branch a MultiMesh of its own, if another branch has drawn into the same one.
    pub fn separate(self, stage: &Gd<Node>) -> Option<()> {
        let shared = behind(&self.target, id_of(stage)).filter(|shared| {
            shared.is_built_in() && self.multimesh.is_none_or(|id| id == id_of(shared))
        })?;
        // A scene sets a resource before it gives the node its parent.
        let top = registry::node(self.top)
            .filter(|top| top != stage)
            .or(stage.get_owner())
            .unwrap_or(stage.clone());
        let own = copy_for(&top, &shared)?.to_variant();
        let holders = users_of(top, &shared.to_variant());
        holders
            .iter()
            .find_map(|(node, _)| MultiMeshPort::of_node(node))?;
        holders
            .into_iter()
            .for_each(|(mut node, property)| node.set(&property, &own));
        Some(())
    }
}

/// For a script that binds a node whose MultiMesh has come with the node's scene file.
pub fn separate_drawer(target: &Target, stage: NodeId) -> Option<()> {
    let Target::Node(drawer) = target else {
        return None;
    };
    let shared = behind(target, stage)?;
    let path = shared.get_path().to_string();
    let (scene, _) = path.split_once("::")?;
    let mut ancestors = std::iter::successors(registry::node(*drawer), |node| node.get_parent());
    let top = ancestors.find(|node| node.get_scene_file_path() == scene)?;
    let own = copy_for(&top, &shared)?.to_variant();
    for mut node in registry::branch_of(top) {
        if behind(&Target::Node(id_of(&node)), stage).as_ref() == Some(&shared) {
            node.set("multimesh", &own);
        }
    }
    Some(())
}

/// An empty MultiMesh with the same settings, if a stage outside the branch uses or has used this one.
fn copy_for(top: &Gd<Node>, shared: &Gd<MultiMesh>) -> Option<Gd<MultiMesh>> {
    let [first, last] = [i64::MIN, i64::MAX].map(|stage| (id_of(shared), NodeId(stage)));
    let users = Vec::from_iter(USERS.lock().range(first..=last).map(|user| user.1));
    let is_rival = |id: &NodeId| {
        let Some((node, stage)) = registry::node(*id).zip(registry::find_stage(*id)) else {
            return true;
        };
        let targets = stage
            .bindings()
            .into_iter()
            .filter_map(|binding| binding.target);
        node != *top
            && !top.is_ancestor_of(&node)
            && targets
                .filter_map(|target| behind(&target, *id))
                .any(|own| own == *shared)
    };
    users.into_iter().find(is_rival)?;
    // `duplicate()` would wait for the instances to come back from the device.
    let mut own = MultiMesh::new_gd();
    for property in [
        "transform_format",
        "use_colors",
        "use_custom_data",
        "custom_aabb",
        "instance_count",
        "visible_instance_count",
        "mesh",
    ] {
        own.set(property, &shared.get(property));
    }
    Some(own)
}
