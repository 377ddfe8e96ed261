//! Bytes on their way between the host and the lanes.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::Lane;
use crate::{Code, Fault};

/// Host memory that queued work can share. A write to shared bytes copies them first.
pub type Bytes = Arc<Vec<u8>>;

/// Zeroed memory, or a fault where the allocator would end the process.
pub fn zeroed(size: usize) -> Result<Vec<u8>, Fault> {
    bytemuck::try_zeroed_vec(size).map_err(|()| out_of_memory(size))
}

pub(crate) fn out_of_memory(size: usize) -> Fault {
    let message = format!("the system could not give {size} bytes of memory");
    Fault::new(Code::OutOfMemory, message)
}

/// Counts of the user's bytes, shared by all threads.
#[derive(Default)]
pub struct Traffic {
    pub uploaded: AtomicU64,
    pub downloaded: AtomicU64,
    pub(crate) queued: AtomicU64,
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

/// The place where a download arrives.
#[derive(Clone)]
pub struct Transfer(Arc<Slot>);

struct Slot {
    outcome: OnceLock<Result<Bytes, Fault>>,
    /// The download's lane and its ticket there.
    origin: (Lane, u64),
    /// Absent for a lane's look at a count, which is not the user's data.
    reserved: Mutex<Option<Reservation>>,
    /// Whether it stands for the host's copy, so that later work counts on it.
    is_shared: AtomicBool,
}

impl Transfer {
    pub(crate) fn new(origin: (Lane, u64), reserved: Option<Reservation>) -> Self {
        Self(Arc::new(Slot {
            outcome: OnceLock::new(),
            origin,
            reserved: Mutex::new(reserved),
            is_shared: AtomicBool::new(false),
        }))
    }

    pub(crate) fn share(&self) {
        self.0.is_shared.store(true, Relaxed);
    }

    /// Calls off a download that only a job which has ended was waiting for.
    pub(crate) fn abandon(&self) {
        if self.is_pending() && !self.0.is_shared.load(Relaxed) {
            self.fill(Err(Fault::new(Code::Skipped, "cancelled")));
        }
    }

    /// Delivers the download. Only the first call counts.
    pub fn fill(&self, outcome: Result<Vec<u8>, Fault>) {
        if let (Some(reserved), Ok(bytes)) = (self.0.reserved.lock().take(), &outcome) {
            reserved
                .traffic
                .downloaded
                .fetch_add(bytes.len() as u64, Relaxed);
        }
        self.0.outcome.get_or_init(|| outcome.map(Arc::new));
    }

    pub fn outcome(&self) -> Option<&Result<Bytes, Fault>> {
        self.0.outcome.get()
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.outcome().is_none()
    }

    pub(crate) fn origin(&self) -> (Lane, u64) {
        self.0.origin
    }
}
