//! The GPU time of a pipeline's stages.

use std::collections::VecDeque;
use std::sync::Arc;

use compute_nodes_runtime::Stamp;

/// A device has few timestamps, so a run with many iterations is timed in its first ones.
const STAGES_TIMED: usize = 16;
const MAX_PENDING: usize = 8;

/// The stamps around each stage of one run.
pub struct TimedRun {
    pub spans: Vec<(Arc<str>, Stamp, Stamp)>,
    pub timed_iterations: u32,
    iterations: u32,
}

impl TimedRun {
    pub fn new(stages: usize, iterations: u32) -> Self {
        let timed_iterations = ((STAGES_TIMED / stages.max(1)) as u32)
            .max(1)
            .min(iterations);
        Self {
            spans: Vec::new(),
            timed_iterations,
            iterations,
        }
    }

    fn is_filled(&self) -> bool {
        self.spans
            .iter()
            .all(|(_, start, end)| start.is_set() && end.is_set())
    }

    fn totals(&self) -> Option<Vec<(Arc<str>, f64)>> {
        let scale = f64::from(self.iterations) / f64::from(self.timed_iterations);
        let mut totals: Vec<(Arc<str>, f64)> = Vec::new();
        for (name, start, end) in &self.spans {
            let milliseconds = end.milliseconds_since(start)? * scale;
            match totals.iter_mut().find(|(known, _)| known == name) {
                Some((_, total)) => *total += milliseconds,
                None => totals.push((name.clone(), milliseconds)),
            }
        }
        Some(totals)
    }
}

#[derive(Default)]
pub struct Timings {
    pending: VecDeque<TimedRun>,
    latest: Vec<(Arc<str>, f64)>,
}

impl Timings {
    /// Whether another run can be timed.
    pub fn has_room(&mut self) -> bool {
        self.latest();
        self.pending.len() < MAX_PENDING
    }

    pub fn add(&mut self, run: TimedRun) {
        self.pending.push_back(run);
    }

    /// Milliseconds by stage name, of the last run whose stamps have all come in.
    pub fn latest(&mut self) -> &[(Arc<str>, f64)] {
        while let Some(run) = self.pending.pop_front_if(|run| run.is_filled()) {
            if let Some(totals) = run.totals() {
                self.latest = totals;
            }
        }
        &self.latest
    }
}
