//! What follows a resource from frame to frame: `data_ready`, `drained`, `rid_changed` and the
//! count of dropped elements.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use compute_nodes_graph::{NodeId, Scene};
use compute_nodes_runtime::{
    Drain, Drained, Fault, Job, Locked, Part, Reading, ResourceId, StorageId,
};
use godot::prelude::*;
use parking_lot::Mutex;

use super::pump;
use crate::convert::readout_to_variant;
use crate::device::runtime;
use crate::engine::Tree;
use crate::log::{report, report_failure, warn};
use crate::registry;

/// While this many reads are on their way, frames go unread; the newest contents still follow.
const MAX_READS: usize = 8;

#[derive(Clone, PartialEq)]
pub struct AutoRead {
    pub first: i64,
    pub count: i64,
    pub field: String,
}

#[derive(Default)]
struct Watch {
    resource: ResourceId,
    auto_read: Option<AutoRead>,
    /// The resource's write count at the last read.
    seen: u64,
    reads: VecDeque<(Arc<Job>, Reading)>,
    is_auto_drained: bool,
    drains: VecDeque<Drain>,
    /// The last refusal, so that it is logged once and not every frame.
    refusal: Option<Fault>,
    /// The storage behind the RID that scripts know.
    lent: Option<StorageId>,
    dropped: Dropped,
}

/// The elements that did not fit.
#[derive(Default)]
struct Dropped {
    total: u64,
    /// How many of them `drained` has told of.
    told: u64,
    has_warned: bool,
    /// The last value of the buffer's tally, and that tally's write count when it was last read.
    tally: u32,
    seen: u64,
}

static WATCHES: Mutex<BTreeMap<NodeId, Watch>> = Mutex::new(BTreeMap::new());

/// A node's entry in the list of watched resources. It must be dropped before the resource.
pub struct Watcher {
    pub node: NodeId,
    pub resource: ResourceId,
}

impl Watcher {
    fn change<R>(&self, change: impl FnOnce(&mut Watch) -> R) -> R {
        change(WATCHES.lock().entry(self.node).or_insert_with(|| Watch {
            resource: self.resource,
            ..Watch::default()
        }))
    }

    /// Starts to follow a buffer that may have been given a counter.
    pub fn follow_overflow(&self) {
        self.change(|_| ());
    }

    pub fn dropped(&self) -> u64 {
        WATCHES
            .lock()
            .get(&self.node)
            .map_or(0, |watch| watch.dropped.total)
    }

    pub fn set_auto_read(&self, auto_read: Option<AutoRead>) {
        let writes = runtime().look().write_count(self.resource);
        self.change(|watch| {
            if watch.auto_read.is_none() || auto_read.is_none() {
                watch.seen = writes;
                watch.reads.clear();
            }
            watch.auto_read = auto_read;
        });
    }

    /// The drains that are on their way still arrive, since their elements are nowhere else.
    pub fn set_auto_drain(&self, enabled: bool) {
        runtime().change(|state| state.set_auto_drain(self.resource, enabled));
        self.change(|watch| watch.is_auto_drained = enabled);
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

impl Watch {
    fn start_auto_read(&mut self, state: &mut Locked, node: NodeId) -> Result<(), Fault> {
        let writes = state.write_count(self.resource);
        let is_due = writes != self.seen && self.reads.len() < MAX_READS;
        let Some(AutoRead {
            first,
            count,
            field,
        }) = self.auto_read.clone().filter(|_| is_due)
        else {
            return Ok(());
        };
        let part = match field.as_str() {
            "" => Part::Elements { first, count },
            name => Part::Field { name, first, count },
        };
        self.seen = writes;
        let (job, reading) = state.submit_read(self.resource, part)?;
        pump::after(job.clone(), move |_| deliver_reads(node));
        self.reads.push_back((job, reading));
        self.refusal = None;
        Ok(())
    }

    /// A drain reads the tally itself.
    fn start_tally_read(&mut self, state: &mut Locked, node: NodeId) -> Result<(), Fault> {
        let tally = state
            .tally_of(self.resource)
            .filter(|_| !self.is_auto_drained);
        let Some(tally) = tally.filter(|tally| state.write_count(*tally) != self.dropped.seen)
        else {
            return Ok(());
        };
        let (job, reading) = state.submit_read(tally, Part::BYTES)?;
        self.dropped.seen = state.write_count(tally);
        pump::after(job, move |job| {
            if let Some(Ok(value)) = job.fault().is_none().then(|| reading.word()) {
                note_tally(node, (tally, value));
            }
        });
        Ok(())
    }
}

/// Starts the reads of a frame that is ending, and reports new RIDs before old ones are freed.
pub fn watch_resources() {
    let (mut moved, mut refusals) = (Vec::new(), Vec::new());
    let mut watches = WATCHES.lock();
    if watches.is_empty() {
        return;
    }
    runtime().change(|state| {
        for (&node, watch) in watches.iter_mut() {
            let newest = state.newest(watch.resource);
            if watch
                .lent
                .as_mut()
                .is_some_and(|lent| std::mem::replace(lent, newest) != newest)
            {
                moved.push(node);
            }
            let read = watch.start_auto_read(state, node);
            let drained = watch
                .is_auto_drained
                .then(|| state.start_auto_drain(watch.resource));
            let outcomes = [
                ("auto_read", read),
                ("auto_drain", drained.unwrap_or(Ok(()))),
                ("dropped_count", watch.start_tally_read(state, node)),
            ];
            let fault = outcomes
                .into_iter()
                .find_map(|(place, outcome)| Some(outcome.err()?.at(place)));
            if let Some(fault) = fault.filter(|fault| watch.refusal.as_ref() != Some(fault)) {
                refusals.push((node, watch.refusal.insert(fault).clone()));
            }
        }
        collect_drains(&mut watches, state);
        drop(watches);
    });
    for (node, fault) in refusals {
        report(&fault.at(Tree.label(node)));
    }
    for node in moved {
        emit(node, "rid_changed", &[]);
    }
}

fn collect_drains(watches: &mut BTreeMap<NodeId, Watch>, state: &mut Locked) {
    for drain in state.take_drains() {
        if let Some((&node, watch)) = watches
            .iter_mut()
            .find(|(_, watch)| watch.resource == drain.buffer)
        {
            pump::after(drain.job.clone(), move |_| deliver_drains(node));
            watch.drains.push_back(drain);
        }
    }
}

/// Drains now what would be drained at the end of the frame, and gives the jobs of all the drains
/// that are on their way. A saved state must not hold events that the script is also told of.
pub fn drain_now() -> Vec<Arc<Job>> {
    let mut watches = WATCHES.lock();
    runtime().change(|state| {
        for watch in watches.values().filter(|watch| watch.is_auto_drained) {
            // The end of the frame meets the same refusal, and logs it.
            let _ = state.start_auto_drain(watch.resource);
        }
        collect_drains(&mut watches, state);
        let jobs = watches
            .values()
            .flat_map(|watch| &watch.drains)
            .map(|drain| drain.job.clone())
            .collect();
        drop(watches);
        jobs
    })
}

fn emit(node: NodeId, signal: &str, arguments: &[Variant]) {
    if let Some(mut node) = registry::node(node) {
        node.emit_signal(signal, arguments);
    }
}

fn with_watch<R>(node: NodeId, action: impl FnOnce(&mut Watch) -> Option<R>) -> Option<R> {
    action(WATCHES.lock().get_mut(&node)?)
}

/// After a load or a reset, drops the signals that are on their way from before it.
pub fn forget_the_past(node: NodeId) {
    let dropped = with_watch(node, |watch| {
        watch.dropped = Dropped {
            has_warned: watch.dropped.has_warned,
            ..Dropped::default()
        };
        Some((
            std::mem::take(&mut watch.reads),
            std::mem::take(&mut watch.drains),
        ))
    });
    drop(dropped);
}

/// Counts elements that a buffer has lost, and warns the first time.
pub fn count_dropped(node: NodeId, count: u64) {
    let is_first = with_watch(node, |Watch { dropped, .. }| {
        dropped.total += count;
        Some(count > 0 && !std::mem::replace(&mut dropped.has_warned, true))
    });
    if is_first == Some(true) {
        warn(&format!(
            "{}: {count} elements were dropped; dropped_count counts these and later ones. Raise its count",
            Tree.label(node)
        ));
    }
}

/// Counts the elements that a drain has found to be lost.
pub fn note_losses(node: NodeId, drained: &Drained) {
    count_dropped(node, drained.excess.into());
    drained.tally.inspect(|tally| note_tally(node, *tally));
}

/// Counts what a buffer's tally has risen by. Reads may be looked at out of order.
fn note_tally(node: NodeId, (id, tally): (ResourceId, u32)) {
    let risen = with_watch(
        node,
        |Watch {
             dropped, resource, ..
         }| {
            // A reset gives the buffer a new tally.
            runtime()
                .look()
                .tally_of(*resource)
                .filter(|own| *own == id)?;
            let risen = u64::try_from(tally.wrapping_sub(dropped.tally) as i32).ok()?;
            dropped.tally = tally;
            Some(risen)
        },
    );
    count_dropped(node, risen.unwrap_or(0));
}

/// Emits the node's finished reads, in the order in which they were made.
fn deliver_reads(node: NodeId) {
    while let Some((job, reading)) = with_watch(node, |watch| {
        watch.reads.pop_front_if(|(job, _)| job.is_done())
    }) {
        report_failure(&job);
        // What an earlier job wrote must still arrive when a later one is cancelled.
        with_watch(node, |watch| {
            job.was_skipped().then(|| watch.seen = u64::MAX)
        });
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

fn deliver_drains(node: NodeId) {
    while let Some(drain) = with_watch(node, |watch| {
        watch.drains.pop_front_if(|drain| drain.job.is_done())
    }) {
        report_failure(&drain.job);
        if drain.job.fault().is_none()
            && let Err(fault) = deliver_drain(node, drain)
        {
            report(&fault.at(Tree.label(node)));
        }
    }
}

fn deliver_drain(node: NodeId, drain: Drain) -> Result<(), Fault> {
    let drained = drain.finish()?;
    note_losses(node, &drained);
    let untold = with_watch(node, |Watch { dropped, .. }| {
        Some(dropped.total - std::mem::replace(&mut dropped.told, dropped.total))
    });
    let untold = untold.unwrap_or(0) as i64;
    if drained.elements.region.size() > 0 || untold > 0 {
        let data = readout_to_variant(&drained.elements)?;
        emit(node, "drained", &[data, untold.to_variant()]);
    }
    Ok(())
}
