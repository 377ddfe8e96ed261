//! The part of a job that happens on the host once its reads have arrived, such as building a mesh.
//! The job ends after it, and fails with it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Job, Runtime, Scheduler, TaskId};
use crate::data::Readout;
use crate::fault::contained;
use crate::{Fault, JobOptions, ReadPlan, Reading, State};

pub struct Continuation {
    pub reads: Vec<ReadPlan>,
    /// Gets the result of each read, on a helper thread.
    pub work: ContinuationWork,
}

pub type ContinuationWork = Box<dyn FnOnce(Vec<Readout>) -> Result<Option<MainStep>, Fault> + Send>;

/// Makes the continuation of one run, if that needs one. The state is locked meanwhile.
pub type ContinuationSource = Arc<dyn Fn(&State) -> Option<Continuation> + Send + Sync>;

/// What is left of a continuation for the thread that owns the nodes which it changes.
pub struct MainStep {
    /// Whether the calling thread, which is not the main one, may run it.
    pub is_free: Box<dyn Fn() -> bool + Send>,
    pub run: StepWork,
}

/// Gets its job, and whether a caller is blocked on that. Says whether it is done. If not, it is run
/// again later.
type StepWork = Box<dyn FnMut(&Job, bool) -> Result<bool, Fault> + Send>;

impl MainStep {
    pub fn once(
        is_free: impl Fn() -> bool + Send + 'static,
        run: impl FnOnce() -> Result<(), Fault> + Send + 'static,
    ) -> Self {
        let mut run = Some(run);
        Self {
            is_free: Box::new(is_free),
            run: Box::new(move |_, _| run.take().map_or(Ok(()), |run| run()).map(|()| true)),
        }
    }
}

struct Waiting {
    job: Arc<Job>,
    readings: Vec<Reading>,
    work: ContinuationWork,
}

/// Each of these holds one part of its job.
#[derive(Default)]
pub(crate) struct Continuations {
    /// By the gate that passes when its reads have arrived.
    waiting: HashMap<TaskId, Waiting>,
    pub(super) main_steps: Vec<(Arc<Job>, MainStep)>,
}

impl Continuations {
    pub(super) fn has_main_step(&self, job: &Job) -> bool {
        self.main_steps.iter().any(|(owner, _)| owner.id == job.id)
    }

    pub(super) fn take_main_step(&mut self, job: &Job) -> Option<(Arc<Job>, MainStep)> {
        let index = self
            .main_steps
            .iter()
            .position(|(owner, _)| owner.id == job.id)?;
        Some(self.main_steps.remove(index))
    }

    pub(super) fn put_back(&mut self, main_step: (Arc<Job>, MainStep)) {
        self.main_steps.insert(0, main_step);
    }

    fn take_most_urgent(&mut self) -> Option<(Arc<Job>, MainStep)> {
        let urgency = |index: &usize| Reverse(self.main_steps[*index].0.priority());
        let index = (0..self.main_steps.len()).min_by_key(urgency)?;
        Some(self.main_steps.remove(index))
    }
}

impl State {
    /// Starts a job that is only a continuation, and that ends no sooner than these reads.
    pub fn submit_continuation(
        &mut self,
        continuation: Continuation,
        after: &[Arc<Job>],
    ) -> Result<Arc<Job>, Fault> {
        let mut encoder = self.begin(JobOptions {
            commands: continuation.reads.len() as u64,
            ..JobOptions::default()
        })?;
        after.iter().for_each(|read| encoder.await_read(read));
        encoder.add_continuation(continuation);
        Ok(encoder.finish(Ok(())))
    }
}

impl Scheduler {
    pub(crate) fn await_gate(
        &mut self,
        gate: TaskId,
        job: Arc<Job>,
        readings: Vec<Reading>,
        work: ContinuationWork,
    ) {
        self.jobs[job.id].unfinished += 1;
        self.continuations.waiting.insert(
            gate,
            Waiting {
                job,
                readings,
                work,
            },
        );
    }

    /// Hands the continuation that waits at this gate, if one does, to a helper thread.
    #[inline]
    pub(super) fn start_continuation(&mut self, gate: TaskId) {
        if self.continuations.waiting.is_empty() {
            return;
        }
        let Some((waiting, runtime)) = self
            .continuations
            .waiting
            .remove(&gate)
            .zip(self.runtime.upgrade())
        else {
            return;
        };
        let job = waiting.job.clone();
        let chore = Box::new(move |runtime: &Arc<Runtime>| waiting.serve(runtime));
        if let Err(fault) = runtime.programs.threads.add_chore(&runtime, chore) {
            self.end(job.id, Some(fault));
            self.finish_part(job.id);
        }
    }
}

impl Waiting {
    fn serve(self, runtime: &Arc<Runtime>) {
        let Self {
            job,
            readings,
            work,
        } = self;
        let outcome = contained(|| match job.is_done() {
            true => Ok(None),
            false => work(
                readings
                    .into_iter()
                    .map(Reading::finish)
                    .collect::<Result<_, _>>()?,
            ),
        });
        let mut state = runtime.lock();
        match outcome {
            Ok(Some(main_step)) => {
                state.has_progressed = true;
                return state.continuations.main_steps.push((job, main_step));
            }
            Ok(None) => {}
            Err(fault) => state.abort(&job, fault),
        }
        state.finish_part(job.id);
    }
}

impl Runtime {
    /// For the main thread. Runs main-thread steps, the most urgent first, until `budget` is spent.
    pub fn run_main_steps(self: &Arc<Self>, budget: Duration) {
        let (started, mut unfinished) = (Instant::now(), Vec::new());
        while started.elapsed() < budget {
            let Some(main_step) = self.lock().continuations.take_most_urgent() else {
                break;
            };
            unfinished.extend(self.run_main_step(main_step, false));
        }
        self.lock().continuations.main_steps.extend(unfinished);
    }

    /// Cancels the jobs that wait for the main thread. Their steps may hold objects that cannot
    /// outlive the scene tree.
    pub fn abandon_main_steps(self: &Arc<Self>) {
        let main_steps = std::mem::take(&mut self.lock().continuations.main_steps);
        for (job, main_step) in main_steps {
            self.lock().cancel(&job);
            self.run_main_step((job, main_step), false);
        }
    }

    /// Gives it back if it is not done.
    pub(super) fn run_main_step(
        self: &Arc<Self>,
        (job, mut main_step): (Arc<Job>, MainStep),
        is_awaited: bool,
    ) -> Option<(Arc<Job>, MainStep)> {
        let outcome = contained(|| {
            if job.is_done() {
                Ok(true)
            } else {
                (main_step.run)(&job, is_awaited)
            }
        });
        if outcome == Ok(false) {
            return Some((job, main_step));
        }
        drop(main_step);
        let mut state = self.lock();
        if let Err(fault) = outcome {
            state.abort(&job, fault);
        }
        state.finish_part(job.id);
        None
    }
}
