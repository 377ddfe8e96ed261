//! Input that changes from run to run with no new plan.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Bytes, Job, ResourceId, State};

/// A small table, and a key that tells when the work which depends on it must be done again.
#[derive(Default)]
pub struct Feed(Mutex<Fed>);

#[derive(Default)]
struct Fed {
    table: Bytes,
    key: u64,
    /// What the work was last done for, and in which job.
    done: Option<(Inputs, Arc<Job>)>,
}

/// The key, and the shape and the number of writes of the watched resource.
type Inputs = (u64, Option<(ResourceId, u64, u64)>);

impl Feed {
    pub fn set(&self, table: Bytes, key: u64) {
        let mut fed = self.0.lock();
        (fed.table, fed.key) = (table, key);
    }

    /// Adds what it holds now to a fingerprint.
    pub fn hash_table(&self, hasher: &mut impl std::hash::Hasher) {
        let fed = self.0.lock();
        hasher.write(&fed.table);
        hasher.write_u64(fed.key);
    }

    /// Gives the table to its buffer, and says whether this job has to do the work.
    pub(super) fn take(
        &self,
        state: &mut State,
        buffer: ResourceId,
        watched: Option<ResourceId>,
        job: &Arc<Job>,
    ) -> bool {
        let mut fed = self.0.lock();
        if fed.table.len() == state.byte_size(buffer) {
            state.set_table(buffer, &fed.table);
        }
        let inputs = (
            fed.key,
            watched.map(|id| (id, state.resources[id].stamp, state.write_count(id))),
        );
        let is_done = fed
            .done
            .as_ref()
            .is_some_and(|(done, job)| *done == inputs && job.fault().is_none());
        if !is_done {
            fed.done = Some((inputs, job.clone()));
        }
        !is_done
    }
}
