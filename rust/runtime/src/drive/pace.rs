//! How many workgroups of a kernel fit in one submission.
//!
//! Frames share the GPU, Windows resets one that a submission occupies for about two seconds, and
//! Godot's Metal driver delivers stale bytes after one. A kernel's cost changes with its
//! parameters and its data, so what earlier jobs took says nothing: each job starts with a small
//! slice, and sizes the next by the time that the last one took. Only the library's kernels start
//! near where they ended, since on a busy GPU each submission waits for a frame.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::pieces::STRIPES;
use crate::{Dispatch, Lane, Program, ProgramSource, volume};

const FIRST_INVOCATIONS: u64 = 1024;
const MAX_GROWTH: u64 = 32;
/// After two slices, a rest that should take less than this many slices' time goes as one. So a
/// trivial dispatch takes three submissions, whatever its size.
const FINISHING_SLICES: f64 = 2.0;
/// A built-in kernel's first slice is this many times smaller than one that fitted in its last job.
const CAUTION: u64 = 2;
/// A slice may grow to this where a smaller one would leave the device idle and be no quicker.
const MAX_SECONDS: f64 = 0.25;
/// How many small dispatches with new parameters may share a submission, in first slices.
const SMALL_BATCH: u64 = 8;

/// What one task has learnt about one kernel.
pub(super) struct Pace {
    budget: u64,
    slice_seconds: f64,
    /// It rises above `slice_seconds` for a kernel whose single invocations take longer.
    target: f64,
    /// A hash of the parameters that the budget was learnt with.
    arguments: Option<u64>,
    /// The slices of the current dispatch that have been timed.
    slices: u32,
    /// The workgroups that would take one slice's time at the rate of those that the last slice added.
    fitting: f64,
    /// The last slice's workgroups and seconds.
    last: (u64, f64),
    /// The shortest slice, which is about what any piece of a slice costs at the least.
    least_seconds: f64,
    /// The last slice, if it was over the target.
    overrun: Option<(u64, f64)>,
    /// The program that remembers the budget.
    program: Option<Arc<Program>>,
}

/// The workgroups of a dispatch's first slice.
pub(super) fn first_slice(local_size: [u32; 3]) -> u64 {
    FIRST_INVOCATIONS.div_ceil(volume(local_size).max(1))
}

impl Pace {
    pub fn new(slice_seconds: f64, first_slice: u64) -> Self {
        Self {
            budget: first_slice,
            slice_seconds,
            target: slice_seconds,
            arguments: None,
            slices: 0,
            fitting: 0.0,
            last: (0, 0.0),
            least_seconds: f64::MAX,
            overrun: None,
            program: None,
        }
    }

    /// Forgets what may not hold for the task's next dispatch of the kernel, which has `groups`.
    pub fn begin(&mut self, dispatch: &Dispatch, groups: u64, first_slice: u64) {
        self.slices = 0;
        // What a built-in kernel costs does not change from one pass to the next.
        let program = &dispatch.launch.instance.program;
        if !matches!(program.source, ProgramSource::User(_)) {
            if program.lane != Lane::Cpu && self.program.replace(program.clone()).is_none() {
                self.budget = self
                    .budget
                    .max(program.slice_groups.load(Relaxed) / CAUTION);
            }
            return;
        }
        let mut hasher = DefaultHasher::new();
        (
            &dispatch.push_constants,
            &dispatch.blocks,
            &dispatch.launch.port_bytes,
        )
            .hash(&mut hasher);
        if self.arguments.replace(hasher.finish()) != self.arguments {
            let most = if groups <= first_slice {
                first_slice * SMALL_BATCH
            } else {
                first_slice
            };
            self.budget = self.budget.min(most);
        }
    }

    /// The workgroups that fill a submission, when the dispatch has `left`.
    pub fn budget(&self, left: u64) -> u64 {
        match self.slices == 2 && left as f64 <= self.fitting * FINISHING_SLICES {
            true => self.budget.max(left),
            false => self.budget,
        }
    }

    /// Over how many places of the dispatch a slice can be spread without growing much longer.
    pub fn places(&self) -> u64 {
        ((self.slice_seconds / self.least_seconds) as u64).clamp(1, STRIPES as u64)
    }

    pub fn aim_at(&mut self, slice_seconds: f64) {
        let is_raised = self.target > self.slice_seconds;
        self.target = if is_raised {
            self.target.max(slice_seconds)
        } else {
            slice_seconds
        };
        self.slice_seconds = slice_seconds;
    }

    /// Learns from a submission that held `groups` of this kernel.
    pub fn observe(&mut self, groups: u64, seconds: f64) {
        self.slices += 1;
        // Most of a trivial slice's time is the submission's own, which a larger one pays only once.
        let (last_groups, last_seconds) = std::mem::replace(&mut self.last, (groups, seconds));
        let more_seconds = (seconds - last_seconds).max(seconds / 3.0).max(1e-6);
        self.fitting =
            groups.saturating_sub(last_groups) as f64 / more_seconds * self.slice_seconds;
        self.least_seconds = self.least_seconds.min(seconds);
        // A slice too small to fill the device takes as long as a bigger one. Shrinking it
        // further would only multiply the job's time.
        let overrun = self.overrun.take();
        if overrun.is_some_and(|(before, took)| {
            (groups < before * 3 / 4 || before == 1) && groups <= before && seconds > took * 0.9
        }) {
            self.target = (seconds * 2.0).min(MAX_SECONDS).max(seconds * 1.25);
        }
        let rate = groups as f64 / seconds.max(1e-6);
        if seconds > self.target {
            self.budget = ((rate * self.target) as u64).max(1);
            self.overrun = Some((groups, seconds));
        } else {
            let grown = ((rate * self.target).ceil() as u64).min(groups.saturating_mul(MAX_GROWTH));
            self.budget = self.budget.max(grown);
        }
        if let Some(program) = &self.program {
            match self.overrun {
                Some(_) => program.slice_groups.store(self.budget, Relaxed),
                None => _ = program.slice_groups.fetch_max(self.budget, Relaxed),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TARGET_SECONDS: f64 = 0.02;

    /// Runs `total` workgroups on a device that takes `seconds(groups)`, and gives each slice's time.
    fn simulate(mut total: u64, seconds: impl Fn(u64) -> f64) -> Vec<f64> {
        let mut pace = Pace::new(TARGET_SECONDS, first_slice([64, 1, 1]));
        let mut slices = Vec::new();
        while total > 0 {
            let groups = pace.budget(total).min(total);
            slices.push(seconds(groups));
            pace.observe(groups, seconds(groups));
            total -= groups;
        }
        slices
    }

    fn sum_and_longest(slices: &[f64]) -> (f64, f64) {
        (
            slices.iter().sum(),
            slices.iter().copied().fold(0.0, f64::max),
        )
    }

    #[test]
    fn slices_settle_near_the_target() {
        let (sum, longest) =
            sum_and_longest(&simulate(1_000_000, |groups| 0.0003 + groups as f64 * 1e-5));
        assert!(longest < TARGET_SECONDS * 1.5, "{longest}");
        assert!(sum < 10.0 * 1.05, "{sum}");
    }

    #[test]
    fn slices_grow_to_fill_a_wide_device_with_slow_invocations() {
        let (sum, longest) = sum_and_longest(&simulate(1_000_000, |groups| {
            groups.div_ceil(4096) as f64 * 0.1
        }));
        assert!(longest <= 0.5, "{longest}");
        assert!(sum < 24.5 * 1.5, "{sum}");
    }

    #[test]
    fn a_trivial_dispatch_takes_three_submissions() {
        for total in [1 << 10, 1 << 14] {
            assert!(simulate(total, |groups| 0.0005 + groups as f64 * 2e-7).len() <= 3);
        }
    }
}
