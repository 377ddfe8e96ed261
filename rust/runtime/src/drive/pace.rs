//! How many workgroups of a kernel fit in one submission.
//!
//! Windows resets a GPU that one submission occupies for about two seconds, and frames share
//! the GPU. A kernel's cost is unknown and changes with its parameters, so slices start small
//! and follow the time that they take.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Weak};

use crate::{Count, Dispatch, Job, volume};

const TARGET_SECONDS: f64 = 0.02;
const FIRST_INVOCATIONS: u64 = 1024;
const MAX_GROWTH: u64 = 8;
/// Cost may differ across a dispatch, so until one has run whole no slice is more than this
/// part of it, unless that is under `SMALL_INVOCATIONS`.
const FIRST_PARTS: u64 = 16;
const SMALL_INVOCATIONS: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Pace {
    budget: u64,
    target: f64,
    /// The job and the arguments that the budget was learnt with.
    job: Weak<Job>,
    arguments: u64,
    has_run_whole: bool,
    /// The last slice, if it was over the target.
    overrun: Option<(u64, f64)>,
}

impl Pace {
    /// Forgets what may not hold for this dispatch.
    pub fn begin(&mut self, dispatch: &Dispatch) {
        let mut hasher = DefaultHasher::new();
        (
            &dispatch.push_constants,
            &dispatch.blocks,
            &dispatch.launch.lengths,
        )
            .hash(&mut hasher);
        let arguments = hasher.finish();
        let is_same_job = self.job.as_ptr() == Arc::as_ptr(&dispatch.job);
        if self.budget == 0 || !(is_same_job || arguments == self.arguments) {
            self.restart(group_size(dispatch));
        }
        (self.job, self.arguments) = (Arc::downgrade(&dispatch.job), arguments);
    }

    fn restart(&mut self, group_size: u64) {
        *self = Self {
            budget: FIRST_INVOCATIONS.div_ceil(group_size),
            target: TARGET_SECONDS,
            ..Self::default()
        };
    }

    /// The workgroups that fill a submission.
    pub fn budget(&self, dispatch: &Dispatch, total: [u32; 3]) -> u64 {
        // The time of a live count's idle workgroups says nothing about the next dispatch.
        if self.has_run_whole && !matches!(dispatch.count, Count::Live(_)) {
            return self.budget;
        }
        let part = volume(total).div_ceil(FIRST_PARTS);
        self.budget
            .min(part.max(SMALL_INVOCATIONS.div_ceil(group_size(dispatch))))
    }

    pub fn finish(&mut self) {
        self.has_run_whole = true;
    }

    /// Learns from a submission that held `groups` of this kernel.
    pub fn observe(&mut self, groups: u64, seconds: f64) {
        // A slice too small to fill the device takes as long as a bigger one. Shrinking it
        // further would only multiply the job's time.
        let overrun = self.overrun.take();
        if overrun.is_some_and(|(before, took)| {
            (groups < before * 3 / 4 || before == 1) && groups <= before && seconds > took * 0.9
        }) {
            self.target = (seconds * 2.0).min(0.5).max(seconds * 1.25);
        }
        let fitting = groups as f64 * self.target / seconds.max(1e-6);
        if seconds > self.target {
            self.budget = (fitting as u64).max(1);
            self.overrun = Some((groups, seconds));
        } else {
            let grown = (fitting.ceil() as u64).min(groups.saturating_mul(MAX_GROWTH));
            self.budget = self.budget.max(grown);
        }
    }
}

fn group_size(dispatch: &Dispatch) -> u64 {
    volume(dispatch.launch.program.code.interface().local_size).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs `total` workgroups on a device that takes `seconds(groups)`, and gives the time of
    /// all slices and of the longest.
    fn simulate(mut total: u64, seconds: impl Fn(u64) -> f64) -> (f64, f64) {
        let mut pace = Pace::default();
        pace.restart(64);
        let (mut sum, mut longest) = (0.0, 0.0_f64);
        while total > 0 {
            let groups = pace.budget.min(total);
            let took = seconds(groups);
            pace.observe(groups, took);
            (total, sum, longest) = (total - groups, sum + took, longest.max(took));
        }
        (sum, longest)
    }

    #[test]
    fn slices_settle_near_the_target() {
        let (sum, longest) = simulate(1_000_000, |groups| 0.0003 + groups as f64 * 1e-5);
        assert!(longest < TARGET_SECONDS * 1.5, "{longest}");
        assert!(sum < 10.0 * 1.05, "{sum}");
    }

    #[test]
    fn slices_grow_to_fill_a_wide_device_with_slow_invocations() {
        let (sum, longest) = simulate(1_000_000, |groups| groups.div_ceil(4096) as f64 * 0.1);
        assert!(longest <= 0.5, "{longest}");
        assert!(sum < 24.5 * 1.5, "{sum}");
    }
}
