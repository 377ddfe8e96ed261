//! The engine's nodes, as planning sees them.

use std::sync::Arc;

use compute_nodes_graph::{
    CAMERAS_PARAMETER, Node as Entry, NodeId, Scene, Stage, StageList, Supplier,
};
use compute_nodes_runtime::Runtime;
use godot::builtin::AnyArray;
use godot::classes::{DisplayServer, Engine};
use godot::init::is_main_thread;
use godot::prelude::*;

use super::Generator;
use super::camera::cameras_of;
use super::multimesh::MultiMeshPort;
use crate::device::runtime;
use crate::registry::{self, id_of};

/// Every node, in the scene tree or not.
pub struct Tree;

impl Scene for Tree {
    #[inline]
    fn runtime(&self) -> &Arc<Runtime> {
        runtime()
    }

    fn find(&self, node: NodeId) -> Option<Entry> {
        // A texture that a shader makes has a stage, but at a port it is a texture.
        let is_texture =
            |entry: &Entry| matches!(entry, Entry::Stage(_)) && Generator::of(node).is_some();
        registry::find(node)
            .filter(|entry| !is_texture(entry))
            .or_else(|| {
                Some(Entry::Object(MultiMeshPort::of_node(&registry::node(
                    node,
                )?)?))
            })
    }

    fn stage(&self, node: NodeId) -> Option<Arc<Stage>> {
        registry::find_stage(node)
    }

    fn parent(&self, node: NodeId) -> Option<NodeId> {
        Some(id_of(&registry::node(node)?.get_parent()?))
    }

    fn children(&self, node: NodeId) -> Vec<NodeId> {
        let children = registry::node(node).map(|node| node.get_children());
        children
            .unwrap_or_default()
            .iter_shared()
            .map(|child| id_of(&child))
            .collect()
    }

    fn index(&self, node: NodeId) -> usize {
        registry::node(node).map_or(0, |node| {
            node.get_index_ex().include_internal(true).done() as usize
        })
    }

    fn can_process(&self, node: NodeId) -> Option<bool> {
        registry::node(node)
            .filter(|node| node.is_inside_tree())
            .map(|node| node.can_process())
    }

    fn at_path(&self, from: NodeId, path: &str) -> Option<NodeId> {
        Some(id_of(&registry::node(from)?.get_node_or_null(path)?))
    }

    fn name(&self, node: NodeId) -> String {
        registry::node(node)
            .map(|node| node.get_name().to_string())
            .unwrap_or_default()
    }

    fn supplier(&self, stage: NodeId, parameter: &str) -> Option<Supplier> {
        (parameter == CAMERAS_PARAMETER).then(|| Box::new(move || cameras_of(stage)) as _)
    }

    fn class(&self, node: NodeId) -> Option<String> {
        Some(registry::object::<Object>(node)?.get_class().to_string())
    }
}

/// The engine lets only the main thread look at a node in the scene tree.
#[inline]
pub fn is_reachable(node: NodeId) -> bool {
    is_main_thread() || !registry::node(node).is_some_and(|node| node.is_inside_tree())
}

pub fn is_headless() -> bool {
    DisplayServer::singleton().get_name() == "headless"
}

pub fn scene_tree() -> Option<Gd<SceneTree>> {
    Engine::singleton().get_main_loop()?.try_cast().ok()
}

/// A pipeline's `stages`: the very array that scripts see.
pub struct NodeList(AnyArray);

// SAFETY: the engine counts the array's references atomically, and we only read it, on a thread
// that is using its pipeline.
unsafe impl Send for NodeList {}
// SAFETY: as for `Send`.
unsafe impl Sync for NodeList {}

impl NodeList {
    pub fn new(nodes: Array<Option<Gd<Node>>>) -> Arc<Self> {
        Arc::new(Self(nodes.upcast_any_array()))
    }

    pub fn array(&self) -> Array<Option<Gd<Node>>> {
        self.0.to_variant().to()
    }
}

impl StageList for NodeList {
    fn items(&self) -> Vec<Option<NodeId>> {
        self.0
            .iter_shared()
            .map(|item| Some(id_of(&item.try_to::<Gd<Node>>().ok()?)))
            .collect()
    }

    fn digest(&self) -> u32 {
        self.0.hash_u32()
    }
}
