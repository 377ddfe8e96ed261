//! Finds the stage or resource behind an object without borrowing the object.

use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, LazyLock};

use compute_nodes_graph::{Node as Entry, NodeId, Resource, Stage};
use compute_nodes_runtime::ResourceId;
use godot::meta::GodotType;
use godot::prelude::*;
use godot::sys::GodotFfi;
use parking_lot::RwLock;

#[derive(Default)]
struct Registry {
    entries: HashMap<NodeId, Entry>,
    buffer_nodes: HashMap<ResourceId, NodeId>,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

/// An object's place in the registry, for as long as the object lives.
pub struct Registration(NodeId);

impl Registration {
    pub fn new(node: NodeId, entry: Entry) -> Self {
        let mut registry = REGISTRY.write();
        if let Entry::Resource(Resource::Buffer(buffer), _) = entry {
            registry.buffer_nodes.insert(buffer, node);
        }
        registry.entries.insert(node, entry);
        Self(node)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut registry = REGISTRY.write();
        let entry = registry.entries.remove(&self.0);
        if let Some(Entry::Resource(Resource::Buffer(buffer), _)) = &entry {
            registry.buffer_nodes.remove(buffer);
        }
        drop(registry);
        match entry {
            Some(Entry::Stage(stage)) => stage.touch(),
            Some(Entry::Resource(_, revision)) => revision.touch(),
            _ => {}
        }
    }
}

pub fn find(node: NodeId) -> Option<Entry> {
    REGISTRY.read().entries.get(&node).cloned()
}

/// Whether the object stands for a stage or a resource.
pub fn is_ours<T: GodotClass>(object: &Gd<T>) -> bool {
    REGISTRY.read().entries.contains_key(&id_of(object))
}

pub fn find_stage(node: NodeId) -> Option<Arc<Stage>> {
    match find(node)? {
        Entry::Stage(stage) => Some(stage),
        _ => None,
    }
}

pub fn find_resource(node: NodeId) -> Option<Resource> {
    match find(node)? {
        Entry::Resource(resource, _) => Some(resource),
        _ => None,
    }
}

/// The ComputeBuffer that owns a buffer.
pub fn node_of(buffer: ResourceId) -> Option<NodeId> {
    REGISTRY.read().buffer_nodes.get(&buffer).copied()
}

/// Every object that stands for a buffer or a texture.
pub fn resources() -> Vec<(NodeId, Resource)> {
    let registry = REGISTRY.read();
    let resources = registry
        .entries
        .iter()
        .filter_map(|(node, entry)| match entry {
            Entry::Resource(resource, _) => Some((*node, resource.clone())),
            _ => None,
        });
    resources.collect()
}

#[inline]
pub fn id_of<T: GodotClass>(object: &Gd<T>) -> NodeId {
    NodeId(object.instance_id_unchecked().to_i64())
}

/// The object, unless it has been freed or is of another class.
pub fn object<T: GodotClass>(id: NodeId) -> Option<Gd<T>> {
    Gd::try_from_instance_id(InstanceId::try_from_i64(id.0)?).ok()
}

/// Any thread may ask, whatever locks it holds.
pub fn exists(id: NodeId) -> bool {
    InstanceId::try_from_i64(id.0).is_some_and(InstanceId::lookup_validity)
}

/// The node at the top of the tree or the branch that this one is in.
pub fn top_of(node: &Gd<Node>) -> Gd<Node> {
    std::iter::successors(node.get_parent(), |node| node.get_parent())
        .last()
        .unwrap_or_else(|| node.clone())
}

/// A node and all under it, internal children included.
pub fn branch_of(root: Gd<Node>) -> impl Iterator<Item = Gd<Node>> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(
            node.get_children_ex()
                .include_internal(true)
                .done()
                .iter_shared(),
        );
        Some(node)
    })
}

pub fn node(id: NodeId) -> Option<Gd<Node>> {
    // A look at a resource that nothing holds yet, as when the editor reads its defaults, would free it.
    let id = InstanceId::try_from_i64(id.0).filter(|id| !id.is_ref_counted())?;
    Gd::try_from_instance_id(id).ok()
}

/// The engine's side of a resource that is being made, on any thread. `Base::to_init_gd` allows
/// only the main one.
///
/// # Safety
/// The handle holds no reference. It must not be used after `init`, nor be moved out and dropped.
pub unsafe fn base_in_init<T: GodotClass>(base: &Base<T>) -> ManuallyDrop<Gd<T>> {
    // SAFETY: the object outlives `init`, and the caller vouches for the rest.
    ManuallyDrop::new(unsafe { Gd::from_ffi(GodotFfi::new_from_sys(base.obj_sys().cast())) })
}
