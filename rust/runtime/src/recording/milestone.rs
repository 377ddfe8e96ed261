//! Tells whether some part of a job has been done, whatever becomes of the rest.

use std::sync::Arc;

use crate::{Job, Lane};

/// How much a job has been given so far.
#[derive(Clone, Copy)]
pub struct Progress {
    pub(super) dispatches: [u32; Lane::COUNT],
    pub(super) continuations: u32,
}

/// The part of a job between two moments of its encoding.
#[derive(Clone)]
pub struct Milestone {
    pub job: Arc<Job>,
    pub(super) start: Progress,
    pub(super) end: Progress,
}

impl Milestone {
    /// Whether the job has ended without having done it.
    pub fn is_missed(&self) -> bool {
        let falls_short = |lane: Lane| {
            let [start, end] = [self.start, self.end].map(|at| at.dispatches[lane as usize]);
            end > start && self.job.dispatched(lane) < end
        };
        self.job.fault().is_some()
            && (self.end.continuations > self.start.continuations
                || Lane::ALL.into_iter().any(falls_short))
    }
}
