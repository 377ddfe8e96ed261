//! What ComputeBuffer and ComputeTexture share.

use std::sync::Arc;

use compute_nodes_graph::{Node as Entry, NodeId, Resource, Revision, Scene, Stage};
use compute_nodes_runtime::data::Readout;
use compute_nodes_runtime::{Fault, Handle, Job, Locked, Part, ResourceId};
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;

use super::job::Decoder;
use super::watch::Watcher;
use crate::classes::error::CallError;
use crate::convert::describe;
use crate::device::{self, runtime};
use crate::engine::{Tree, is_reachable};
use crate::log::{outcome, report};
use crate::registry::{Registration, find_resource, id_of};

pub struct ResourceNode {
    pub watcher: Watcher,
    resource: Resource,
    revision: Arc<Revision>,
    listing: Option<Listing>,
    is_cleared_on_run: bool,
    _registration: Registration,
    pub handle: Arc<Handle>,
    _release: Release,
}

/// Lets the ports in a pipeline find a child by its name.
struct Listing {
    pipeline: Arc<Stage>,
    node: NodeId,
    name: String,
    resource: ResourceId,
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.pipeline.remove_resource(self.node, &self.name);
        self.pipeline.set_cleared(self.resource, false);
    }
}

/// Dropped after the handle, so that a freed counter stops counting at once, not a tick later.
struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        runtime().change(|state| state.collect_garbage());
    }
}

/// Lets a port that finds a resource by name give it its type.
pub fn wire_parent_of(resource: NodeId) {
    let parent = is_reachable(resource)
        .then(|| Tree.parent(resource))
        .flatten();
    if let Some(pipeline) = parent.and_then(|parent| Tree.stage(parent)) {
        pipeline.wire_if_changed(&Tree);
    }
}

impl ResourceNode {
    pub fn new(base: &Base<Node>, handle: Handle, kind: fn(ResourceId) -> Resource) -> Self {
        let (node, id, revision) = (
            id_of(&base.to_init_gd()),
            handle.id(),
            Arc::<Revision>::default(),
        );
        Self {
            watcher: Watcher { node, resource: id },
            resource: kind(id),
            _registration: Registration::new(node, Entry::Resource(kind(id), revision.clone())),
            revision,
            listing: None,
            is_cleared_on_run: false,
            handle: Arc::new(handle),
            _release: Release,
        }
    }

    pub fn id(&self) -> ResourceId {
        self.handle.id()
    }

    pub fn node(&self) -> NodeId {
        self.watcher.node
    }

    pub fn label(&self) -> String {
        Tree.label(self.node())
    }

    /// Follows the node's name and parent.
    pub fn notify(&mut self, what: NodeNotification) {
        use NodeNotification::{PARENTED, PATH_RENAMED, UNPARENTED};
        if !matches!(what, PARENTED | PATH_RENAMED | UNPARENTED) {
            return;
        }
        let (node, name, title) = (self.node(), Tree.name(self.node()), Tree.title(self.node()));
        runtime().change(|state| state.set_label(self.id(), &title));
        self.revision.touch();
        self.listing = None;
        let parent = Tree.parent(node).filter(|_| what != UNPARENTED);
        self.listing = parent
            .and_then(|parent| Tree.stage(parent))
            .map(|pipeline| {
                pipeline.add_resource(node, &name, self.resource.clone());
                Listing {
                    pipeline,
                    node,
                    name,
                    resource: self.id(),
                }
            });
        self.set_cleared_on_run(self.is_cleared_on_run);
    }

    pub fn is_cleared_on_run(&self) -> bool {
        self.is_cleared_on_run
    }

    pub fn set_cleared_on_run(&mut self, enabled: bool) {
        self.is_cleared_on_run = enabled;
        if let Some(listing) = &self.listing {
            listing.pipeline.set_cleared(self.id(), enabled);
        }
    }

    pub fn wire(&self) {
        if !runtime().look().is_claimed(self.id()) {
            wire_parent_of(self.node());
        }
    }

    pub fn change(
        &self,
        change: impl FnOnce(&mut Locked, ResourceId) -> Result<(), Fault>,
    ) -> Error {
        self.wire();
        let result = runtime().change(|state| change(state, self.id()));
        outcome(result, || self.label())
    }

    pub fn start_read(
        &self,
        part: Part,
        decode: impl FnOnce(&Readout) -> Result<Variant, Fault> + Send + 'static,
    ) -> Result<(Arc<Job>, Decoder), Fault> {
        self.wire();
        let submitted = runtime().change(|state| state.submit_read(self.id(), part));
        let (job, reading) = submitted.map_err(|fault| fault.at(self.label()))?;
        let node = self.node();
        let at_node = move |fault: Fault| fault.at(Tree.label(node));
        Ok((
            job,
            Box::new(move || {
                reading
                    .finish()
                    .and_then(|readout| decode(&readout))
                    .map_err(at_node)
            }),
        ))
    }

    pub fn or_report<T>(&self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| report(&fault.at(self.label()))).ok()
    }

    pub fn rid(&self) -> Rid {
        self.wire();
        let lent = runtime().change(|state| state.lend(self.id()));
        let rid = lent.and_then(|storage| {
            self.watcher.lent(storage);
            device::frame::lend(storage).ok_or_else(|| Fault::from(CallError::NoRidYet))
        });
        self.or_report(rid).unwrap_or(Rid::Invalid)
    }
}

/// The resource behind a ComputeBuffer that a script passed.
pub fn buffer_id(buffer: &Variant) -> Result<ResourceId, Fault> {
    match buffer
        .object_id_unchecked()
        .and_then(|id| find_resource(NodeId(id.to_i64())))
    {
        Some(Resource::Buffer(id)) => Ok(id),
        _ => Err(Fault::expected("a ComputeBuffer", describe(buffer))),
    }
}
