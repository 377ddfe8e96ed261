//! What the editor's viewers show of a buffer or a texture. A running game makes the same, and sends
//! it through the debugger.

mod picture;
pub mod remote;
mod table;

use std::sync::Arc;
use std::time::{Duration, Instant};

use compute_nodes_graph::{NodeId, Resource};
use compute_nodes_runtime::data::Readout;
use compute_nodes_runtime::{Continuation, Fault, Job, ReadPlan, StorageId};
use parking_lot::Mutex;

use crate::classes::wire_parent_of;
use crate::device::runtime;
use crate::registry;

/// Contents that keep changing are read no faster than this, so that large ones stall nothing.
const BYTES_A_SECOND: f64 = (32 << 20) as f64;

/// Which part is wanted.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Request {
    /// A page of a buffer, or a layer of a texture, from 0.
    pub page: usize,
    /// The column to sort by. The first is the index.
    pub column: usize,
    pub is_descending: bool,
}

#[derive(Default)]
pub struct Snapshot {
    pub summary: String,
    pub pages: usize,
    /// The members that stand before a buffer's elements.
    pub header: String,
    pub titles: Vec<String>,
    /// Row by row, each with whether it holds a NaN or an infinity.
    pub cells: Vec<(String, bool)>,
    /// A texture's layer as RGBA8, with its width.
    pub picture: Option<(usize, Vec<u8>)>,
}

/// What to read, how many bytes that is, and how to make a snapshot of it on a helper thread.
struct Recipe {
    reads: Vec<ReadPlan>,
    bytes: usize,
    make: Box<dyn FnOnce(Vec<Readout>) -> Snapshot + Send>,
}

/// All that tells one snapshot from another.
type Version = (NodeId, Request, [u64; 3], StorageId);
type Made = Arc<Mutex<Option<Snapshot>>>;

/// Follows a resource node.
#[derive(Default)]
pub struct Reader {
    version: Option<Version>,
    next_read: Option<Instant>,
    pending: Option<(Arc<Job>, Made)>,
}

impl Reader {
    /// Gives a snapshot when there is a new one. It reads only what has changed, and never waits.
    pub fn poll(&mut self, node: NodeId, request: Request) -> Option<Snapshot> {
        let refused = |fault: &Fault| Snapshot {
            summary: format!("Cannot read it: {fault}"),
            ..Snapshot::default()
        };
        let done = self.pending.take_if(|(job, _)| job.is_done());
        let done = done.filter(|_| self.version.is_some_and(|version| version.0 == node));
        let made = done.and_then(|(job, made)| match job.fault() {
            // What it read from was cancelled or reset, which is a change too.
            Some(_) if job.was_skipped() => self.version.take().and(None),
            Some(fault) => Some(refused(fault)),
            None => made.lock().take(),
        });
        let started = self.pending.is_none().then(|| self.start(node, request));
        made.or(started.and_then(Result::err).as_ref().map(refused))
    }

    fn start(&mut self, node: NodeId, request: Request) -> Result<(), Fault> {
        wire_parent_of(node);
        let Some((resource, id)) =
            registry::find_resource(node).and_then(|r| Some((r.clone(), r.id()?)))
        else {
            return Ok(());
        };
        runtime().change(|state| {
            let counter = compute_nodes_runtime::Shapes::counter_of(&**state, id);
            let changes = [
                state.write_count(id),
                counter.map_or(0, |id| state.write_count(id)),
                state.shapes(),
            ];
            let version = Some((node, request, changes, state.newest(id)));
            let is_same_part = self
                .version
                .is_some_and(|old| (old.0, old.1) == (node, request));
            let is_early = self.next_read.is_some_and(|next| Instant::now() < next);
            if self.version == version || is_same_part && is_early {
                return Ok(());
            }
            self.version = version;
            let Recipe { reads, bytes, make } = match resource {
                Resource::Texture(_) => picture::recipe(state, id, request)?,
                _ => table::recipe(state, id, request)?,
            };
            self.next_read =
                Some(Instant::now() + Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND));
            let made = Made::default();
            let result = made.clone();
            let work = Box::new(move |readouts| {
                *result.lock() = Some(make(readouts));
                Ok(None)
            });
            self.pending = Some((
                state.submit_continuation(Continuation { reads, work }, &[])?,
                made,
            ));
            Ok(())
        })
    }
}

/// `1 group`, `2 groups`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn size_text(bytes: usize) -> String {
    godot::builtin::GString::humanize_size(bytes as i64).to_string()
}

/// What a summary says of the elements or texels that are not finite.
fn not_finite_text(count: usize) -> String {
    match count {
        0 => String::new(),
        _ => format!("; {count} with NaN or infinity"),
    }
}
