//! The part of a job that happens on the host once its reads have arrived, such as building a mesh.
//! The job ends after it, and fails with it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Job, Runtime, State, TaskId};
use crate::data::Readout;
use crate::fault::contained;
use crate::{Fault, JobOptions, ReadPlan, Reading};

pub struct Sequel {
    pub reads: Vec<ReadPlan>,
    /// Gets the result of each read, on a helper thread.
    pub work: SequelWork,
}

pub type SequelWork = Box<dyn FnOnce(Vec<Readout>) -> Result<Option<Finale>, Fault> + Send>;

/// Makes the sequel of one run, if that needs one. The state is locked meanwhile.
pub type SequelSource = Arc<dyn Fn(&State) -> Option<Sequel> + Send + Sync>;

/// What is left of a sequel for the thread that owns the nodes which it changes.
pub struct Finale {
    /// Whether the calling thread, which is not the main one, may run it.
    pub is_free: Box<dyn Fn() -> bool + Send>,
    /// Says whether it is done. If not, it is run again later.
    pub run: Box<dyn FnMut() -> Result<bool, Fault> + Send>,
}

impl Finale {
    pub fn once(
        is_free: impl Fn() -> bool + Send + 'static,
        run: impl FnOnce() -> Result<(), Fault> + Send + 'static,
    ) -> Self {
        let mut run = Some(run);
        Self {
            is_free: Box::new(is_free),
            run: Box::new(move || run.take().map_or(Ok(()), |run| run()).map(|()| true)),
        }
    }
}

struct Waiting {
    job: Arc<Job>,
    readings: Vec<Reading>,
    work: SequelWork,
}

/// Each of these holds one part of its job.
#[derive(Default)]
pub(crate) struct Sequels {
    /// By the gate that passes when its reads have arrived.
    waiting: HashMap<TaskId, Waiting>,
    pub(super) finales: Vec<(Arc<Job>, Finale)>,
}

impl Sequels {
    pub(super) fn has_finale(&self, job: &Job) -> bool {
        self.finales.iter().any(|(owner, _)| owner.id == job.id)
    }

    pub(super) fn take_finale(&mut self, job: &Job) -> Option<(Arc<Job>, Finale)> {
        let index = self
            .finales
            .iter()
            .position(|(owner, _)| owner.id == job.id)?;
        Some(self.finales.remove(index))
    }

    pub(super) fn put_back(&mut self, finale: (Arc<Job>, Finale)) {
        self.finales.insert(0, finale);
    }

    fn take_most_urgent(&mut self) -> Option<(Arc<Job>, Finale)> {
        let urgency = |index: &usize| Reverse(self.finales[*index].0.priority());
        let index = (0..self.finales.len()).min_by_key(urgency)?;
        Some(self.finales.remove(index))
    }
}

impl State {
    /// Starts a job that is only a sequel, and that ends no sooner than these reads.
    pub fn submit_sequel(&mut self, sequel: Sequel, after: &[Arc<Job>]) -> Result<Arc<Job>, Fault> {
        let mut encoder = self.begin(JobOptions {
            commands: sequel.reads.len() as u64,
            ..JobOptions::default()
        })?;
        after.iter().for_each(|read| encoder.await_read(read));
        encoder.add_sequel(sequel);
        Ok(encoder.finish(Ok(())))
    }

    pub(crate) fn await_gate(
        &mut self,
        gate: TaskId,
        job: Arc<Job>,
        readings: Vec<Reading>,
        work: SequelWork,
    ) {
        self.jobs[job.id].unfinished += 1;
        self.sequels.waiting.insert(
            gate,
            Waiting {
                job,
                readings,
                work,
            },
        );
    }

    /// Hands the sequel that waits at this gate, if one does, to a helper thread.
    #[inline]
    pub(super) fn start_sequel(&mut self, gate: TaskId) {
        if self.sequels.waiting.is_empty() {
            return;
        }
        let Some((waiting, runtime)) = self
            .sequels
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
            Ok(Some(finale)) => {
                state.has_progressed = true;
                return state.sequels.finales.push((job, finale));
            }
            Ok(None) => {}
            Err(fault) => state.abort(&job, fault),
        }
        state.finish_part(job.id);
    }
}

impl Runtime {
    /// For the main thread. Runs finales, the most urgent first, until `budget` is spent.
    pub fn run_finales(self: &Arc<Self>, budget: Duration) {
        let (started, mut unfinished) = (Instant::now(), Vec::new());
        while started.elapsed() < budget {
            let Some(finale) = self.lock().sequels.take_most_urgent() else {
                break;
            };
            unfinished.extend(self.run_finale(finale));
        }
        self.lock().sequels.finales.extend(unfinished);
    }

    /// Gives it back if it is not done.
    pub(super) fn run_finale(
        self: &Arc<Self>,
        (job, mut finale): (Arc<Job>, Finale),
    ) -> Option<(Arc<Job>, Finale)> {
        let outcome = contained(|| {
            if job.is_done() {
                Ok(true)
            } else {
                (finale.run)()
            }
        });
        if outcome == Ok(false) {
            return Some((job, finale));
        }
        drop(finale);
        let mut state = self.lock();
        if let Err(fault) = outcome {
            state.abort(&job, fault);
        }
        state.finish_part(job.id);
        None
    }
}
