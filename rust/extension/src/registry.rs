//! Finds the stage or resource behind a node without borrowing the node, and tells plans when
//! something that they were made from has changed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use compute_nodes_runtime::Resource;
use godot::prelude::*;
use parking_lot::RwLock;

use crate::stage::Stage;

static EPOCH: AtomicU64 = AtomicU64::new(1);
static NODES: LazyLock<RwLock<HashMap<InstanceId, Entry>>> = LazyLock::new(RwLock::default);

/// Rises whenever anything that plans rely on changes.
pub fn epoch() -> u64 {
    EPOCH.load(SeqCst)
}

/// When something that plans rely on last changed.
#[derive(Default)]
pub struct Revision(AtomicU64);

impl Revision {
    pub fn touch(&self) {
        // Marked first: whoever sees the new epoch must also see what has changed.
        self.0.store(u64::MAX, SeqCst);
        self.0.store(EPOCH.fetch_add(1, SeqCst) + 1, SeqCst);
    }
}

/// What a plan was made from.
pub struct Dependencies {
    /// The epoch at which none of them had changed yet.
    checked: u64,
    revisions: Vec<Arc<Revision>>,
}

impl Dependencies {
    pub fn new() -> Self {
        Self {
            checked: EPOCH.load(SeqCst),
            revisions: Vec::new(),
        }
    }

    pub fn add(&mut self, revision: &Arc<Revision>) {
        self.revisions.push(revision.clone());
    }

    #[inline]
    pub fn are_unchanged(&mut self) -> bool {
        let epoch = EPOCH.load(SeqCst);
        if epoch != self.checked
            && self
                .revisions
                .iter()
                .any(|r| r.0.load(SeqCst) > self.checked)
        {
            return false;
        }
        self.checked = epoch;
        true
    }
}

#[derive(Clone)]
pub enum Entry {
    Stage(Arc<dyn Stage>),
    Resource(Resource, Arc<Revision>),
}

impl Entry {
    fn touch(&self) {
        match self {
            Self::Stage(stage) => stage.base().revision.touch(),
            Self::Resource(_, revision) => revision.touch(),
        }
    }
}

/// A node's place in the registry, for as long as the node lives.
pub struct Registration(InstanceId);

impl Registration {
    pub fn new(node: InstanceId, entry: Entry) -> Self {
        NODES.write().insert(node, entry);
        Self(node)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let entry = NODES.write().remove(&self.0);
        entry.inspect(Entry::touch);
    }
}

pub fn find(node: InstanceId) -> Option<Entry> {
    NODES.read().get(&node).cloned()
}

pub fn find_stage(node: InstanceId) -> Option<Arc<dyn Stage>> {
    match find(node)? {
        Entry::Stage(stage) => Some(stage),
        Entry::Resource(..) => None,
    }
}

/// Notes that a node has a new name or place, which can change what its parent wires to it.
pub fn touch_with_parent(node: &Gd<Node>) {
    let parent = node.get_parent().map(|parent| parent.instance_id());
    for entry in [Some(node.instance_id()), parent]
        .into_iter()
        .flatten()
        .filter_map(find)
    {
        entry.touch();
    }
}

pub fn node(id: InstanceId) -> Option<Gd<Node>> {
    Gd::try_from_instance_id(id).ok()
}

/// A node's name for messages.
pub fn name(node: &Gd<Node>) -> String {
    match node.get_name().to_string() {
        name if name.is_empty() || name.starts_with('@') => node.get_class().to_string(),
        name => name,
    }
}

/// A node's name after those of the pipelines around it.
pub fn label(id: InstanceId) -> String {
    let Some(node) = node(id) else {
        let object = Gd::<Object>::try_from_instance_id(id);
        return object.map_or("a freed node".into(), |object| {
            object.get_class().to_string()
        });
    };
    let parent = node.get_parent().map(|parent| parent.instance_id());
    match parent.filter(|parent| find_stage(*parent).is_some()) {
        Some(parent) => format!("{}/{}", label(parent), name(&node)),
        None => name(&node),
    }
}
