//! Keeps a pipeline that runs by itself from piling up work that cannot keep pace.

use std::collections::VecDeque;
use std::sync::Arc;

use compute_nodes_runtime::{Job, Lane};

use crate::Runner;

/// How far behind a pipeline that must drop no step may fall.
const PATIENCE_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Throttle {
    /// The unfinished runs, each with its frame and the real seconds that it stands for.
    in_flight: VecDeque<(u64, f64, Arc<Job>)>,
    skipped: u64,
    has_warned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Run,
    Skip,
    /// The first skip of a pipeline that is meant to have none.
    SkipAndWarn,
}

impl Runner {
    /// Whether the pipeline's steps are game time, which a slow moment must not lose. That holds
    /// for fixed steps and physics ticks anywhere but in the background, and for frames on the main device.
    pub fn keeps_every_step(&self, has_steps: bool) -> bool {
        self.placement()
            .is_some_and(|(placement, is_on_main_device)| match has_steps {
                true => placement.asked != Lane::Background,
                false => is_on_main_device,
            })
    }
}

impl Throttle {
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// Counts runs that were left out for another reason, and says whether to warn of that.
    pub fn skip(&mut self, runs: u64) -> bool {
        self.skipped += runs;
        runs > 0 && !std::mem::replace(&mut self.has_warned, true)
    }

    /// Whether a run is due in frame `now`. It is skipped while one that is more than `max_frames`
    /// old is unfinished; but if the pipeline `is_patient`, only once a second's runs are.
    pub fn judge(
        &mut self,
        now: u64,
        max_frames: u64,
        is_patient: impl FnOnce() -> bool,
    ) -> Verdict {
        self.in_flight.retain(|(.., job)| !job.is_done());
        if self
            .in_flight
            .front()
            .is_none_or(|(frame, ..)| now - frame <= max_frames)
        {
            return Verdict::Run;
        }
        let is_patient = is_patient();
        let behind: f64 = self.in_flight.iter().map(|(_, seconds, _)| seconds).sum();
        if is_patient && behind < PATIENCE_SECONDS {
            return Verdict::Run;
        }
        self.skipped += 1;
        match is_patient && !std::mem::replace(&mut self.has_warned, true) {
            true => Verdict::SkipAndWarn,
            false => Verdict::Skip,
        }
    }

    /// The runs that may not have ended.
    pub fn jobs(&self) -> impl Iterator<Item = &Arc<Job>> {
        self.in_flight.iter().map(|(.., job)| job)
    }

    pub fn add(&mut self, now: u64, seconds: f64, job: Arc<Job>) {
        self.in_flight.push_back((now, seconds, job));
    }
}
