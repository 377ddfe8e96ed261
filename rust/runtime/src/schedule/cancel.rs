//! Ending a job early, together with the queued work that reads what it writes.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Draft, Job, State, Transfer};
use crate::{Code, Fault, ResourceId};

/// A change to a whole resource that belongs to no job.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lineage {
    Replaced(ResourceId),
    Copied { from: ResourceId, to: ResourceId },
}

impl State {
    pub(crate) fn note_lineage(&mut self, change: Lineage) {
        if self.jobs_in_flight == 0 {
            return self.lineage.clear();
        }
        if self.lineage.len() >= 1024 && self.lineage.len().is_power_of_two() {
            let oldest = self.unfinished_jobs().map(|draft| draft.number).min();
            self.lineage.retain(|(after, _)| Some(*after) >= oldest);
        }
        if self.lineage.last() != Some(&(self.last_job, change)) {
            self.lineage.push((self.last_job, change));
        }
    }

    /// Ends `job` with `fault`, and the jobs that depend on it as skipped. Their shared
    /// transfers still run, since the record of where contents are counts on them.
    pub(crate) fn abort(&mut self, job: &Arc<Job>, fault: Fault) {
        if job.is_done() {
            return;
        }
        let reason = match fault.code {
            Code::Skipped => "it reads the output of a cancelled job".into(),
            _ => format!("it reads the output of a job that failed ({fault})"),
        };
        self.end(job, Some(fault));
        for dependent in self.dependents(job) {
            let fault = Fault::new(Code::Skipped, format_args!("skipped, as {reason}"));
            self.end(&dependent, Some(fault));
        }
        for draft in self.unfinished_jobs().filter(|draft| draft.job.is_done()) {
            draft.transfers.iter().for_each(Transfer::abandon);
        }
    }

    fn dependents(&self, job: &Arc<Job>) -> Vec<Arc<Job>> {
        let mut drafts = self.unfinished_jobs();
        let origin = drafts.find(|draft| Arc::ptr_eq(&draft.job, job));
        let Some(origin) = origin.filter(|origin| !origin.writes.is_empty()) else {
            return Vec::new();
        };
        let is_later = |draft: &&Draft| draft.number > origin.number && !draft.job.is_done();
        let mut later: Vec<&Draft> = self.unfinished_jobs().filter(is_later).collect();
        later.sort_by_key(|draft| draft.number);

        let mut spoilt: HashSet<ResourceId> = origin.writes.iter().copied().collect();
        let changes = self
            .lineage
            .iter()
            .filter(|(after, _)| *after >= origin.number);
        let mut changes = changes.peekable();
        let mut dependents = Vec::new();
        for draft in later {
            while let Some((_, change)) = changes.next_if(|(after, _)| *after < draft.number) {
                match *change {
                    Lineage::Copied { from, to } if spoilt.contains(&from) => spoilt.insert(to),
                    Lineage::Copied { to, .. } | Lineage::Replaced(to) => spoilt.remove(&to),
                };
            }
            if draft.reads.iter().any(|resource| spoilt.contains(resource)) {
                spoilt.extend(&draft.writes);
                dependents.push(draft.job.clone());
            }
        }
        dependents
    }

    pub(crate) fn stop(&mut self) {
        self.stopped = true;
        let jobs: Vec<_> = self
            .unfinished_jobs()
            .map(|draft| draft.job.clone())
            .collect();
        for job in jobs {
            let fault = Fault::new(Code::Skipped, "cancelled, as the engine is quitting");
            self.end(&job, Some(fault));
        }
    }
}
