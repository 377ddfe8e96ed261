//! A job as its caller sees it, and as the scheduler tracks it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::{Lane, Transfer};
use crate::{Fault, ResourceId};

#[derive(Default)]
pub struct Job {
    outcome: OnceLock<Option<Box<Fault>>>,
    /// Workgroups, summed over the job's dispatches.
    work: AtomicU64,
    work_done: AtomicU64,
    is_known: AtomicBool,
}

impl Job {
    pub fn refused(fault: Fault) -> Arc<Self> {
        let job = Self::default();
        job.end(Some(fault));
        Arc::new(job)
    }

    /// Ends the job unless it has ended, and says whether it did.
    pub(crate) fn end(&self, fault: Option<Fault>) -> bool {
        self.outcome.set(fault.map(Box::new)).is_ok()
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.outcome.get().is_some()
    }

    #[inline]
    pub fn fault(&self) -> Option<&Fault> {
        self.outcome.get()?.as_deref()
    }

    /// The job's fault, for the first caller only.
    #[inline]
    pub fn take_news(&self) -> Option<&Fault> {
        self.fault().filter(|_| !self.is_known.swap(true, Relaxed))
    }

    /// From 0 to 1, and 1 only for a job that has succeeded.
    pub fn progress(&self) -> f64 {
        if let Some(None) = self.outcome.get() {
            return 1.0;
        }
        let share = self.work_done.load(Relaxed) as f64 / self.work.load(Relaxed).max(1) as f64;
        share.min(0.999)
    }

    pub(crate) fn advance(&self, work: u64) {
        if !self.is_done() {
            self.work_done.fetch_add(work, Relaxed);
        }
    }
}

/// A job from its first command until all of its lanes have passed it.
pub struct Draft {
    pub(crate) job: Arc<Job>,
    /// Rises with each job.
    pub(crate) number: u64,
    /// For each lane, the last command that the job needs; zero for none.
    pub(crate) tickets: [u64; Lane::COUNT],
    pub(crate) transfers: Vec<Transfer>,
    pub(crate) reads: SmallVec<[ResourceId; 2]>,
    pub(crate) writes: SmallVec<[ResourceId; 2]>,
    /// The resources that others reach on the main device.
    pub(crate) shared: Vec<ResourceId>,
    pub(crate) work: u64,
}

impl Draft {
    pub(crate) fn new(number: u64) -> Self {
        Self {
            job: Arc::default(),
            number,
            tickets: [0; Lane::COUNT],
            transfers: Vec::new(),
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            shared: Vec::new(),
            work: 0,
        }
    }

    pub fn job(&self) -> &Arc<Job> {
        &self.job
    }

    pub(crate) fn wait_for(&mut self, lane: Lane, ticket: u64) {
        let latest = &mut self.tickets[lane as usize];
        *latest = ticket.max(*latest);
    }

    pub(crate) fn wait_for_transfer(&mut self, transfer: &Transfer) {
        let (lane, ticket) = transfer.origin();
        self.wait_for(lane, ticket);
        self.transfers.push(transfer.clone());
    }

    pub(crate) fn publish_work(&self) {
        self.job.work.store(self.work, Relaxed);
    }
}
