//! Bytes on their way between the host and the lanes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::TaskId;
use crate::{Bytes, Cause, Fault};

/// What all threads share about transfers, with no need for the runtime's lock.
#[derive(Default)]
pub struct Traffic {
    /// These two count the user's bytes.
    pub uploaded: AtomicU64,
    pub downloaded: AtomicU64,
    pub(crate) queued: AtomicU64,
    /// The gates of the downloads that have arrived since the scheduler last looked.
    pub(super) arrivals: Mutex<Vec<TaskId>>,
}

/// Counts bytes against the queues' limit for as long as it lives.
pub struct Reservation {
    traffic: Arc<Traffic>,
    bytes: u64,
}

impl Reservation {
    pub(crate) fn new(traffic: &Arc<Traffic>, bytes: usize) -> Self {
        traffic.queued.fetch_add(bytes as u64, Relaxed);
        Self {
            traffic: traffic.clone(),
            bytes: bytes as u64,
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.traffic.queued.fetch_sub(self.bytes, Relaxed);
    }
}

/// The place where a download arrives. The default is for a lane's own look at a count, which no
/// task waits for and which is not the user's data.
#[derive(Clone, Default)]
pub struct Transfer(Arc<Slot>);

#[derive(Default)]
struct Slot {
    outcome: OnceLock<Result<Bytes, Fault>>,
    /// The task that passes when the download has arrived.
    gate: TaskId,
    reserved: Mutex<Option<Reservation>>,
    /// Whether it stands for the host's copy, so that later work counts on it.
    is_shared: AtomicBool,
}

impl Transfer {
    pub(crate) fn new(gate: TaskId, reserved: Reservation) -> Self {
        Self(Arc::new(Slot {
            gate,
            reserved: Mutex::new(Some(reserved)),
            ..Slot::default()
        }))
    }

    pub(crate) fn share(&self) {
        self.0.is_shared.store(true, Relaxed);
    }

    /// Calls off a download that only a job which has ended was waiting for.
    pub(crate) fn abandon(&self) {
        if self.is_pending() && !self.0.is_shared.load(Relaxed) {
            self.fill(Err(Cause::Cancelled.into()));
        }
    }

    /// Delivers the download. Only the first call counts. What waits for it goes on at the next
    /// [`crate::Runtime::complete`].
    pub fn fill(&self, outcome: Result<Vec<u8>, Fault>) {
        let size = outcome.as_ref().map_or(0, Vec::len);
        if self.0.outcome.set(outcome.map(Arc::new)).is_ok()
            && let Some(Reservation { traffic, .. }) = &self.0.reserved.lock().take()
        {
            traffic.downloaded.fetch_add(size as u64, Relaxed);
            traffic.arrivals.lock().push(self.0.gate);
        }
    }

    pub fn outcome(&self) -> Option<&Result<Bytes, Fault>> {
        self.0.outcome.get()
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.outcome().is_none()
    }

    pub(crate) fn gate(&self) -> TaskId {
        self.0.gate
    }
}
