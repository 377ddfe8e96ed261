//! Brings a resource's newest contents to where they are shown.

use std::sync::Arc;

use compute_nodes_runtime::data::Readout;
use compute_nodes_runtime::{Fault, Job, Part, Reading, ResourceId, State, StorageId};

use crate::device::runtime;

/// A resource's contents, for showing.
pub enum Arrival<T> {
    OnMainDevice(StorageId, T),
    OnHost(Readout, T),
}

/// Follows a resource's writes. Contents from another backend come by a read of their own, so
/// that the main device's queue never waits for a long job there.
pub struct Follower<T> {
    seen: Option<(u64, StorageId)>,
    reading: Option<(Arc<Job>, Reading, T)>,
}

impl<T> Follower<T> {
    pub fn new() -> Self {
        Self {
            seen: None,
            reading: None,
        }
    }

    /// Has the next poll give the contents even if they are not new.
    pub fn forget(&mut self) {
        self.seen = None;
    }

    /// The resource's number of writes that it has given, if it has nothing on its way.
    pub fn caught_up(&self) -> Option<u64> {
        self.seen
            .filter(|_| self.reading.is_none())
            .map(|(writes, _)| writes)
    }

    /// The read that is on its way.
    pub fn job(&self) -> Option<Arc<Job>> {
        self.reading.as_ref().map(|(job, ..)| job.clone())
    }

    /// The contents if they are new, with what `describe` said of them when they were taken.
    /// `part` is what is read if they are not on the main device.
    pub fn poll(
        &mut self,
        id: ResourceId,
        part: Part,
        describe: impl Fn(&State) -> T,
        can_share: impl FnOnce(&T) -> bool,
    ) -> Result<Option<Arrival<T>>, Fault> {
        let state = runtime().look();
        let version = Some((state.write_count(id), state.newest(id)));
        if self.seen != version {
            let description = describe(&state);
            if let Some(held) = state.on_main_device(id).filter(|_| can_share(&description)) {
                // Its smaller levels would be black.
                if state.awaits_own_program(id) {
                    return Ok(None);
                }
                // A write that still waits, as for its program, has to be shown again later.
                self.seen = version.filter(|_| held.is_recorded);
                self.reading = None;
                return Ok(Some(Arrival::OnMainDevice(held.storage, description)));
            }
        }
        drop(state);
        if self.seen != version && self.reading.is_none() {
            let (description, read) = runtime().change(|state| {
                let description = describe(state);
                let read = state.submit_read(id, part);
                // The read may have had mipmaps remade, which counts as a write.
                self.seen = Some((state.write_count(id), state.newest(id)));
                (description, read)
            });
            let (job, reading) = read?;
            self.reading = Some((job, reading, description));
        }
        match self.reading.take_if(|(job, ..)| job.is_done()) {
            Some((job, reading, description)) if job.fault().is_none() => {
                Ok(Some(Arrival::OnHost(reading.finish()?, description)))
            }
            // What an earlier job wrote must still be shown when a later one is cancelled.
            Some((job, ..)) if job.was_skipped() => {
                self.seen = None;
                Ok(None)
            }
            // The job that failed has said so.
            _ => Ok(None),
        }
    }
}
