//! The signals that follow a resource from frame to frame: `data_ready` and `rid_changed`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use compute_nodes_graph::{NodeId, Scene};
use compute_nodes_runtime::{Fault, Job, Part, Reading, ResourceId, StorageId};
use godot::prelude::*;
use parking_lot::Mutex;

use super::pump;
use crate::convert::readout_to_variant;
use crate::device::runtime;
use crate::engine::Tree;
use crate::log::{report, report_failure};
use crate::registry;

/// While this many reads are on their way, frames go unread; the newest contents still follow.
const MAX_READS: usize = 8;

#[derive(Clone, PartialEq)]
pub struct AutoRead {
    pub first: i64,
    pub count: i64,
    pub field: String,
}

struct Watch {
    resource: ResourceId,
    auto_read: Option<AutoRead>,
    /// The resource's write count at the last read.
    seen: u64,
    reads: VecDeque<(Arc<Job>, Reading)>,
    /// The last refusal, so that it is logged once and not every frame.
    refusal: Option<Fault>,
    /// The storage behind the RID that scripts know.
    lent: Option<StorageId>,
}

static WATCHES: Mutex<BTreeMap<NodeId, Watch>> = Mutex::new(BTreeMap::new());

/// A node's entry in the list of watched resources. It must be dropped before the resource.
pub struct Watcher {
    pub node: NodeId,
    pub resource: ResourceId,
}

impl Watcher {
    fn change(&self, change: impl FnOnce(&mut Watch)) {
        let mut watches = WATCHES.lock();
        change(watches.entry(self.node).or_insert_with(|| Watch {
            resource: self.resource,
            auto_read: None,
            seen: 0,
            reads: VecDeque::new(),
            refusal: None,
            lent: None,
        }));
        if watches[&self.node].auto_read.is_none() && watches[&self.node].lent.is_none() {
            watches.remove(&self.node);
        }
    }

    pub fn set_auto_read(&self, auto_read: Option<AutoRead>) {
        let writes = runtime().lock().write_count(self.resource);
        self.change(|watch| {
            if watch.auto_read.is_none() || auto_read.is_none() {
                watch.seen = writes;
                watch.reads.clear();
            }
            watch.auto_read = auto_read;
        });
    }

    pub fn lent(&self, storage: StorageId) {
        self.change(|watch| _ = watch.lent.get_or_insert(storage));
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        WATCHES.lock().remove(&self.node);
    }
}

/// Starts the reads of a frame that is ending, and reports new RIDs before old ones are freed.
pub fn watch_resources() {
    let (mut moved, mut refusals) = (Vec::new(), Vec::new());
    let mut watches = WATCHES.lock();
    if watches.is_empty() {
        return;
    }
    let mut state = runtime().lock();
    for (&node, watch) in watches.iter_mut() {
        let newest = state.newest(watch.resource);
        if watch
            .lent
            .as_mut()
            .is_some_and(|lent| std::mem::replace(lent, newest) != newest)
        {
            moved.push(node);
        }
        let writes = state.write_count(watch.resource);
        let is_due = writes != watch.seen && watch.reads.len() < MAX_READS;
        let Some(AutoRead {
            first,
            count,
            field,
        }) = watch.auto_read.clone().filter(|_| is_due)
        else {
            continue;
        };
        let part = match field.as_str() {
            "" => Part::Elements { first, count },
            name => Part::Field { name, first, count },
        };
        watch.seen = writes;
        match state.submit_read(watch.resource, part) {
            Ok((job, reading)) => {
                pump::after(job.clone(), move |_| deliver(node));
                watch.reads.push_back((job, reading));
                watch.refusal = None;
            }
            Err(fault) if watch.refusal.as_ref() == Some(&fault) => {}
            Err(fault) => refusals.push((node, watch.refusal.insert(fault).clone())),
        }
    }
    drop(watches);
    drop(state);
    for (node, fault) in refusals {
        report(&fault.at("auto_read").at(Tree.label(node)));
    }
    for node in moved {
        emit(node, "rid_changed", &[]);
    }
}

fn emit(node: NodeId, signal: &str, arguments: &[Variant]) {
    if let Some(mut node) = registry::node(node) {
        node.emit_signal(signal, arguments);
    }
}

/// Emits the node's finished reads, in the order in which they were made.
fn deliver(node: NodeId) {
    let next = || {
        WATCHES
            .lock()
            .get_mut(&node)?
            .reads
            .pop_front_if(|(job, _)| job.is_done())
    };
    while let Some((job, reading)) = next() {
        report_failure(&job);
        match job
            .fault()
            .is_none()
            .then(|| readout_to_variant(&reading.finish()?))
        {
            Some(Ok(data)) => emit(node, "data_ready", &[data]),
            Some(Err(fault)) => _ = report(&fault.at(Tree.label(node))),
            None => {}
        }
    }
}
