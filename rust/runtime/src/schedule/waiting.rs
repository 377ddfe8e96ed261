//! The calls that block.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Flush, Job, Lane, Locked, MainStep, Runtime, Scheduler};
use crate::{Fault, JobError};

/// How long the main device may stand still before a thread that cannot drain it stops waiting.
const PATIENCE: Duration = Duration::from_secs(1);
/// A download that comes in parts tells nobody of each, so the main device is looked at this often.
const POLL: Duration = Duration::from_millis(2);

impl Scheduler {
    /// Whether the job cannot end unless the main device makes progress.
    fn needs_frame(&self, job: &Job) -> bool {
        let Some(queued) = self.jobs.get(job.id).filter(|_| !job.is_done()) else {
            return false;
        };
        let recorded = &self.in_flight[Lane::Frame as usize].tasks;
        let mut awaited = self.tasks.with_ancestors(queued.tasks.to_vec());
        awaited.any(|task| self.tasks[task].lane == Lane::Frame)
            || recorded.iter().any(|(owner, _)| *owner == Some(job.id))
    }
}

impl Runtime {
    /// Blocks until the job has ended. Only a thread that `may_drain` the main device can wait
    /// for work on it; any other could deadlock with the thread that can. Such a thread does
    /// wait for a job that only needs a result from that device, for as long as the device moves.
    pub fn wait(self: &Arc<Self>, job: &Job, may_drain: bool) -> Result<(), Fault> {
        while let Some(main_step) = self.wait_for_lanes(job, may_drain)? {
            if may_drain || job.is_done() || (main_step.1.is_free)() {
                if let Some(unfinished) = self.run_main_step(main_step, true) {
                    if may_drain && self.has_device() {
                        self.platform.run_frame(Flush::Drain);
                    }
                    let mut state = self.lock();
                    state.continuations.put_back(unfinished);
                    state.wait_for_progress(POLL);
                }
                continue;
            }
            let mut state = self.lock();
            state.continuations.put_back(main_step);
            state.wait_for_main_thread(job)?;
        }
        Ok(())
    }

    /// Blocks until the job has ended or has a main-thread step to run.
    fn wait_for_lanes(
        self: &Arc<Self>,
        job: &Job,
        may_drain: bool,
    ) -> Result<Option<(Arc<Job>, MainStep)>, Fault> {
        let mut state = self.lock();
        if self.has_device() && state.needs_frame(job) {
            match may_drain {
                true => state.drain_until_done(job),
                false => state.wait_while_frame_moves(job)?,
            }
        }
        while !job.is_done() && !state.continuations.has_main_step(job) {
            // The main thread may hold the main-thread step, and puts it back with no signal.
            state.wait_for_progress(PATIENCE / 10);
        }
        Ok(state.continuations.take_main_step(job))
    }
}

impl Locked<'_> {
    fn drain_until_done(&mut self, job: &Job) {
        let runtime = self.runtime;
        while !job.is_done() && !self.continuations.has_main_step(job) {
            if !self.is_frame_busy() {
                self.wait_for_progress(POLL);
            }
            if !job.is_done() {
                self.unlocked(|| runtime.platform.run_frame(Flush::Drain));
            }
        }
    }

    fn wait_for_main_thread(&mut self, job: &Job) -> Result<(), Fault> {
        let started = Instant::now();
        while self.continuations.has_main_step(job) && !job.is_done() {
            if started.elapsed() >= PATIENCE {
                return Err(JobError::WaitsForMainThread.into());
            }
            self.wait_for_progress(POLL);
        }
        Ok(())
    }

    fn wait_while_frame_moves(&mut self, job: &Job) -> Result<(), Fault> {
        let completed = |state: &Scheduler| state.in_flight[Lane::Frame as usize].completed;
        let mut last_move = (completed(self), Instant::now());
        while self.needs_frame(job) {
            if last_move.0 != completed(self) || !self.is_frame_busy() {
                last_move = (completed(self), Instant::now());
            }
            if self.jobs[job.id].uses_frame || last_move.1.elapsed() >= PATIENCE {
                return Err(JobError::WaitsForFrame.into());
            }
            self.wait_for_progress(PATIENCE / 10);
        }
        Ok(())
    }

    /// Waits for the programs that the handed-over tasks need, and says how much to flush.
    #[cold]
    pub(super) fn prepare_handover(&mut self) -> Flush {
        let tasks = std::mem::take(&mut self.handover).tasks;
        let flush = if tasks.is_empty() {
            Flush::Paced
        } else {
            Flush::All
        };
        if !self.compiling.is_empty() {
            let awaited: Vec<_> = self.tasks.with_ancestors(tasks).collect();
            let gates = self.compiling.values();
            let gates = gates
                .filter(|(gate, program)| program.lane == Lane::Frame && awaited.contains(gate));
            for gate in gates.map(|(gate, _)| *gate).collect::<Vec<_>>() {
                while self.tasks.is_queued(gate) && !self.is_stopped {
                    self.wait_for_progress(PATIENCE);
                }
            }
        }
        flush
    }
}
