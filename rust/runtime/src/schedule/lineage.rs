//! Which queued jobs read what which others write, so that a job that ends early takes exactly
//! its readers with it, at the cost of visiting only those.

use std::collections::HashSet;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::SmallVec;

use super::{Job, JobId, Lane, Scheduler};
use crate::{Cause, Code, Fault, JobError, StorageId};

/// A storage's contents as a queued job will leave them. It means nothing once that job is gone.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Version {
    job: JobId,
    output: u32,
}

pub(super) struct Output {
    /// The job's last dispatch that writes it: its lane, and its number there from 1.
    written_by: (Lane, u32),
    readers: SmallVec<[JobId; 2]>,
    /// The later versions that keep some of this one's bytes.
    successors: SmallVec<[Version; 1]>,
}

impl Scheduler {
    fn output(&mut self, version: Version) -> Option<&mut Output> {
        Some(&mut self.jobs.get_mut(version.job)?.outputs[version.output as usize])
    }

    #[inline]
    pub(crate) fn note_read(&mut self, job: JobId, storage: StorageId) {
        let storage = &mut self.storages[storage];
        let (version, reading) = (storage.version, (storage.version, job));
        if std::mem::replace(&mut storage.last_reading, reading) != reading
            && let Some(output) = self.output(version)
        {
            output.readers.push(job);
        }
    }

    /// Notes that the job's latest dispatch on the lane writes the storage.
    #[inline]
    pub(crate) fn note_write(
        &mut self,
        job: JobId,
        lane: Lane,
        storage: StorageId,
        overwrites: bool,
    ) {
        let (queued, version) = (&mut self.jobs[job], &mut self.storages[storage].version);
        let written_by = (lane, queued.lanes[lane as usize].1);
        if version.job == job {
            queued.outputs[version.output as usize].written_by = written_by;
            return;
        }
        let new = Version {
            job,
            output: queued.outputs.len() as u32,
        };
        queued.outputs.push(Output {
            written_by,
            readers: SmallVec::new(),
            successors: SmallVec::new(),
        });
        let old = std::mem::replace(version, new);
        if !overwrites && let Some(output) = self.output(old) {
            output.successors.push(new);
        }
    }

    pub fn cancel(&mut self, job: &Job) {
        self.abort(job, Fault::from(Cause::Cancelled));
    }

    /// Cancels the job, unless that would take with it one that a script has been given.
    pub fn cancel_unless_needed(&mut self, job: &Job) {
        let (mut pending, mut seen) = (vec![job.id], HashSet::new());
        while let Some(id) = pending.pop() {
            let Some(queued) = self
                .jobs
                .get(id)
                .filter(|queued| !queued.job.is_done() && seen.insert(id))
            else {
                continue;
            };
            if queued.job.is_handed_out.load(Relaxed) {
                return;
            }
            for output in &queued.outputs {
                pending.extend(&output.readers);
                pending.extend(output.successors.iter().map(|version| version.job));
            }
        }
        self.cancel(job);
    }

    /// Ends `job` with `fault`, and as skipped the jobs that read what it has not written. Their
    /// shared transfers still run, since the record of where contents are counts on them.
    pub(crate) fn abort(&mut self, job: &Job, fault: Fault) {
        if job.is_done() {
            return;
        }
        let reason = match fault.code {
            Code::Skipped => JobError::InputCancelled,
            _ => JobError::InputFailed(fault.clone()),
        };
        let skipped = Fault::from(reason);
        let mut unwritten = Vec::new();
        self.cut_short(job.id, fault, &mut unwritten);
        while let Some(version) = unwritten.pop() {
            let Some(output) = self.output(version) else {
                continue;
            };
            unwritten.extend(output.successors.drain(..));
            for reader in std::mem::take(&mut output.readers) {
                self.cut_short(reader, skipped.clone(), &mut unwritten);
            }
        }
        self.collect_arrivals();
    }

    fn cut_short(&mut self, id: JobId, fault: Fault, unwritten: &mut Vec<Version>) {
        if !self.jobs.contains_key(id) || !self.end(id, Some(fault)) {
            return;
        }
        let queued = &self.jobs[id];
        queued
            .tasks
            .iter()
            .for_each(|task| self.tasks.dismiss(*task));
        queued
            .transfers
            .iter()
            .for_each(|transfer| transfer.abandon());
        for (output, Output { written_by, .. }) in (0..).zip(&queued.outputs) {
            if queued.job.dispatched(written_by.0) < written_by.1 {
                unwritten.push(Version { job: id, output });
            }
        }
    }
}
