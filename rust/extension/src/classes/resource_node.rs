//! What ComputeBuffer and ComputeTexture share.

use std::sync::Arc;

use compute_nodes_runtime::{Code, Fault, Handle, Resource, ResourceId, State};
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;

use super::watch::Watcher;
use crate::context::{outcome, report, runtime};
use crate::registry::{self, Entry, Registration};
use crate::{device, stage};

pub struct ResourceNode {
    pub watcher: Watcher,
    _registration: Registration,
    pub handle: Arc<Handle>,
    _release: Release,
}

/// Dropped after the handle, so that a freed counter stops counting at once, not a tick later.
struct Release;

impl Drop for Release {
    fn drop(&mut self) {
        runtime().lock().collect_garbage();
    }
}

impl ResourceNode {
    pub fn new(base: &Base<Node>, handle: Handle, kind: fn(ResourceId) -> Resource) -> Self {
        let (node, resource) = (base.to_init_gd().instance_id(), handle.id());
        Self {
            watcher: Watcher { node, resource },
            _registration: Registration::new(node, Entry::Resource(kind(resource), Arc::default())),
            handle: Arc::new(handle),
            _release: Release,
        }
    }

    pub fn id(&self) -> ResourceId {
        self.handle.id()
    }

    pub fn node(&self) -> InstanceId {
        self.watcher.node
    }

    pub fn label(&self) -> String {
        registry::label(self.node())
    }

    pub fn notify(&self, what: NodeNotification) {
        let is_moved = matches!(
            what,
            NodeNotification::PATH_RENAMED | NodeNotification::PARENTED
        );
        if let Some(node) = registry::node(self.node()).filter(|_| is_moved) {
            runtime()
                .lock()
                .set_label(self.id(), &registry::name(&node));
            self.touch();
        }
    }

    /// Outdates the plans that use the resource.
    pub fn touch(&self) {
        registry::node(self.node()).inspect(registry::touch_with_parent);
    }

    /// Lets a port that finds this resource by name give it its type first.
    pub fn wire(&self) {
        if !runtime().lock().is_claimed(self.id()) {
            stage::wire_parent_of(self.node());
        }
    }

    pub fn change(
        &self,
        change: impl FnOnce(&mut State, ResourceId) -> Result<(), Fault>,
    ) -> Error {
        self.wire();
        let result = change(&mut runtime().lock(), self.id());
        outcome(result, || self.label())
    }

    pub fn or_report<T>(&self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| report(&fault.at(self.label()))).ok()
    }

    pub fn rid(&self) -> Rid {
        self.wire();
        let lent = runtime().lock().lend(self.id());
        let rid = lent.and_then(|storage| {
            self.watcher.lent(storage);
            let message = "its RID does not exist yet, as the main device waits for another backend; wait for that job first";
            device::frame::rid(storage).ok_or_else(|| Fault::new(Code::Busy, message))
        });
        self.or_report(rid).unwrap_or(Rid::Invalid)
    }
}
