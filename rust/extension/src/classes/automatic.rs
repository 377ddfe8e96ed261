//! The runs that a pipeline starts by itself.

use std::sync::{Arc, Weak};

use compute_nodes_graph::{Throttle, Verdict};
use godot::classes::Engine;
use godot::prelude::*;
use parking_lot::Mutex;

use super::pump;
use super::stage_node::StageNode;
use crate::device::{frame_delay, runtime};
use crate::engine::{Tree, ticks};
use crate::log::{self, LastFault};
use crate::{registry, signals};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunMode {
    #[default]
    Manual,
    Once,
    Process,
    Physics,
}

impl RunMode {
    pub const ALL: [Self; 4] = [Self::Manual, Self::Once, Self::Process, Self::Physics];
}

pub struct Automatic {
    stage: Arc<StageNode>,
    pub schedule: Mutex<Schedule>,
    failure: LastFault,
}

#[derive(Default)]
pub struct Schedule {
    pub mode: RunMode,
    pub max_frames_in_flight: u64,
    pub has_run_once: bool,
    pub throttle: Throttle,
    /// In the editor, the stage's fingerprint at the last run.
    previewed: Option<u64>,
}

/// The pipelines that run, each with its delta, once the scripts' processing is over.
static DUE: Mutex<Vec<(Weak<Automatic>, f64)>> = Mutex::new(Vec::new());

fn run_due() {
    let due = std::mem::take(&mut *DUE.lock());
    for (pipeline, delta) in due {
        pipeline.upgrade().inspect(|pipeline| pipeline.run(delta));
    }
}

fn default_frames_in_flight() -> u64 {
    u64::from(frame_delay()) + 2
}

impl Automatic {
    pub fn new(stage: Arc<StageNode>) -> Arc<Self> {
        let schedule = Schedule {
            max_frames_in_flight: default_frames_in_flight(),
            ..Schedule::default()
        };
        Arc::new(Self {
            stage,
            schedule: Mutex::new(schedule),
            failure: LastFault::default(),
        })
    }

    /// Has the pipeline run after this frame's scripts. Says whether it may ever run again.
    pub fn fall_due(self: &Arc<Self>, delta: f64) -> bool {
        let schedule = self.schedule.lock();
        let (is_over, previewed) = (
            schedule.mode == RunMode::Once && schedule.has_run_once,
            schedule.previewed,
        );
        drop(schedule);
        if is_over && !Engine::singleton().is_editor_hint() {
            return false;
        }
        if !is_over || previewed.is_none() || previewed != self.stage.runner.fingerprint(runtime())
        {
            let mut due = DUE.lock();
            due.push((Arc::downgrade(self), delta));
            if due.len() == 1 {
                signals::callable("ComputeNodes.run_due", run_due).call_deferred(&[]);
            }
        }
        true
    }

    fn run(self: &Arc<Self>, delta: f64) {
        // A script may have changed its mind since the run fell due.
        let (mode, engine) = (self.schedule.lock().mode, Engine::singleton());
        let is_in_tree = registry::node(self.stage.node).is_some_and(|node| node.is_inside_tree());
        if mode == RunMode::Manual
            || !self.stage.options().enabled
            || !is_in_tree
            || !self.keeps_pace()
        {
            return;
        }
        let job = match self.stage.run_after(delta) {
            Ok(job) => job,
            // A scene that is being built is often refused, and its warnings say why.
            Err(_) if engine.is_editor_hint() => return,
            Err(fault) => return self.failure.report(&fault),
        };
        let seconds = match mode == RunMode::Physics || delta <= 0.0 {
            true => f64::from(engine.get_physics_ticks_per_second()).recip(),
            false => delta / engine.get_time_scale(),
        };
        let previewed = engine
            .is_editor_hint()
            .then(|| self.stage.runner.fingerprint(runtime()));
        let mut schedule = self.schedule.lock();
        (schedule.has_run_once, schedule.previewed) = (true, previewed.flatten());
        schedule.throttle.add(ticks(), seconds, job.clone());
        drop(schedule);
        let this = Arc::downgrade(self);
        pump::after(job, move |job| match (this.upgrade(), job.fault()) {
            (None, _) => log::report_failure(job),
            (Some(this), None) => this.failure.clear(),
            (Some(this), Some(_)) => {
                log::take_failure(job).map_or((), |fault| this.failure.report(fault))
            }
        });
    }

    /// Counts the run as skipped if the earlier ones are too far behind.
    fn keeps_pace(&self) -> bool {
        let mut schedule = self.schedule.lock();
        let (frames, is_physics) = (
            schedule.max_frames_in_flight,
            schedule.mode == RunMode::Physics,
        );
        let is_patient = || {
            frames == default_frames_in_flight() && self.stage.runner.keeps_every_step(is_physics)
        };
        let verdict = schedule.throttle.judge(ticks(), frames, is_patient);
        drop(schedule);
        if verdict == Verdict::SkipAndWarn {
            let label = self.stage.label(&Tree);
            log::warn(&format!(
                "{label}: its runs are a second behind, so some are skipped; skipped_runs counts them. Give it less work"
            ));
        }
        verdict == Verdict::Run
    }
}
