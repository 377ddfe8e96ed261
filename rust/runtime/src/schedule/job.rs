//! A job as its caller sees it, and as the scheduler tracks it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::lineage::Output;
use super::{Lane, Scheduler, TaskId, TaskKind, Transfer};
use crate::{Fault, JobOptions, MainStep, Presentation};

slotmap::new_key_type! {
    pub struct JobId;
}

#[derive(Default)]
pub struct Job {
    pub(crate) id: JobId,
    outcome: OnceLock<Option<Box<Fault>>>,
    priority: AtomicI32,
    /// Workgroups, summed over the job's dispatches.
    work: AtomicU64,
    work_done: AtomicU64,
    /// How many of its dispatches each lane has run in full.
    dispatched: [AtomicU32; Lane::COUNT],
    is_reported: AtomicBool,
    /// Whether a script has been given the job.
    pub is_handed_out: AtomicBool,
}

impl Job {
    pub(crate) fn new(id: JobId, priority: i32) -> Arc<Self> {
        Arc::new(Self {
            id,
            priority: priority.into(),
            ..Self::default()
        })
    }

    pub fn refused(fault: Fault) -> Arc<Self> {
        let job = Self::default();
        job.end(Some(fault));
        Arc::new(job)
    }

    pub fn succeeded() -> Arc<Self> {
        let job = Self::default();
        job.end(None);
        Arc::new(job)
    }

    /// Ends the job unless it has ended, and says whether it did.
    pub(super) fn end(&self, fault: Option<Fault>) -> bool {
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

    /// Whether it was cancelled, or ended with a job that it reads from.
    pub fn was_skipped(&self) -> bool {
        self.fault()
            .is_some_and(|fault| fault.code == crate::Code::Skipped)
    }

    /// The job's fault, for the first caller only.
    #[inline]
    pub fn take_unreported_fault(&self) -> Option<&Fault> {
        self.fault()
            .filter(|_| !self.is_reported.swap(true, Relaxed))
    }

    pub fn priority(&self) -> i32 {
        self.priority.load(Relaxed)
    }

    /// From 0 to 1, and 1 only for a job that has succeeded.
    pub fn progress(&self) -> f64 {
        if let Some(None) = self.outcome.get() {
            return 1.0;
        }
        let share = self.work_done.load(Relaxed) as f64 / self.work.load(Relaxed).max(1) as f64;
        share.min(0.999)
    }

    /// Only under the runtime's lock.
    #[inline]
    pub(crate) fn add_work(&self, work: u64) {
        self.work
            .store(self.work.load(Relaxed).saturating_add(work), Relaxed);
    }

    pub fn advance(&self, work: u64) {
        if !self.is_done() {
            self.work_done.fetch_add(work, Relaxed);
        }
    }

    /// Only the lane's own thread calls this.
    #[inline]
    pub(crate) fn count_dispatch(&self, lane: Lane) {
        let count = &self.dispatched[lane as usize];
        count.store(count.load(Relaxed) + 1, Relaxed);
    }

    pub(crate) fn dispatched(&self, lane: Lane) -> u32 {
        self.dispatched[lane as usize].load(Relaxed)
    }
}

/// A job from its first task until its last has finished, which may be after it has ended.
pub(crate) struct QueuedJob {
    pub job: Arc<Job>,
    pub tasks: SmallVec<[TaskId; 2]>,
    /// Its tasks that have not finished, and one more while it is being encoded.
    pub unfinished: u32,
    /// Its last task of dispatches on each lane, and how many dispatches it has there.
    pub lanes: [(TaskId, u32); Lane::COUNT],
    /// Whether it runs on the main device or reads from it.
    pub uses_frame: bool,
    /// Whether it belongs to the frame that is being drawn, and to no call.
    pub is_immediate: bool,
    pub transfers: Vec<Transfer>,
    pub(super) outputs: SmallVec<[Output; 1]>,
    /// The shown resources that it writes, each with its number of writes afterwards.
    pub presented: Vec<(Arc<Presentation>, u64)>,
}

impl QueuedJob {
    #[inline]
    pub fn new(job: Arc<Job>, is_immediate: bool) -> Self {
        Self {
            job,
            tasks: SmallVec::new(),
            unfinished: 1,
            lanes: Default::default(),
            uses_frame: false,
            is_immediate,
            transfers: Vec::new(),
            outputs: SmallVec::new(),
            presented: Vec::new(),
        }
    }
}

impl Scheduler {
    #[inline]
    pub(crate) fn new_job(&mut self, options: JobOptions) -> Arc<Job> {
        let priority = options.priority.unwrap_or(0);
        let new = |id| QueuedJob::new(Job::new(id, priority), options.is_immediate);
        let id = self.jobs.insert_with_key(new);
        self.jobs_in_flight += usize::from(!options.is_immediate);
        self.calls += 1;
        self.jobs[id].job.clone()
    }

    /// Ends a job unless it has ended, and says whether it did.
    pub(super) fn end(&mut self, id: JobId, fault: Option<Fault>) -> bool {
        let queued = &self.jobs[id];
        let ends = queued.job.end(fault);
        self.jobs_in_flight -= usize::from(ends && !queued.is_immediate);
        self.has_progressed |= ends;
        ends
    }

    /// Notes that one of a job's tasks has finished, and ends the job with the last.
    #[inline]
    pub(crate) fn finish_part(&mut self, id: JobId) {
        let queued = &mut self.jobs[id];
        if queued.unfinished == 1
            && !queued.job.is_done()
            && let Some(main_step) = Presentation::catch_up(&mut queued.presented)
        {
            self.has_progressed = true;
            return self
                .continuations
                .main_steps
                .push((queued.job.clone(), main_step));
        }
        queued.unfinished -= 1;
        if queued.unfinished == 0 {
            let mut outcomes = queued.transfers.iter().filter_map(Transfer::outcome);
            let fault = outcomes.find_map(|outcome| outcome.as_ref().err()).cloned();
            self.end(id, fault);
            self.jobs.remove(id);
        }
    }

    /// Starts a job that is only this. Its progress is the share of its `work` that [`Job::advance`]
    /// has been told of.
    pub fn submit_main_step(&mut self, main_step: MainStep, work: u64) -> Result<Arc<Job>, Fault> {
        self.admit_job(0)?;
        let job = self.new_job(JobOptions::default());
        job.add_work(work);
        self.continuations.main_steps.push((job.clone(), main_step));
        Ok(job)
    }

    /// What the job waits for inherits the priority too.
    pub fn set_priority(&mut self, job: &Job, priority: i32) {
        job.priority.store(priority, Relaxed);
        if job.is_done() {
            return;
        }
        for task in self
            .jobs
            .get(job.id)
            .iter()
            .flat_map(|queued| &queued.tasks)
        {
            self.tasks.set_priority(*task, priority);
        }
    }

    /// Whether any of the job's tasks has yet to be given to its lane.
    pub fn has_queued_tasks(&self, job: &Job) -> bool {
        let mut tasks = self
            .jobs
            .get(job.id)
            .into_iter()
            .flat_map(|queued| &queued.tasks);
        tasks.any(|task| self.tasks.is_queued(*task) && self.tasks[*task].kind != TaskKind::Gate)
    }
}
