//! The runs that a pipeline starts by itself.

use std::sync::{Arc, Weak};

use compute_nodes_graph::{FixedSteps, Phase, Request, Runner, Throttle, Verdict};
use compute_nodes_runtime::{Fault, Job};
use godot::classes::Engine;
use godot::prelude::*;
use parking_lot::Mutex;

use super::stage_node::{StageNode, current_delta};
use crate::device::{frame_delay, runtime};
use crate::engine::{Tree, scene_tree, ticks};
use crate::log::{self, LastFault};
use crate::{registry, signals};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunMode {
    #[default]
    Manual,
    Once,
    Process,
    Physics,
    Fixed,
}

impl RunMode {
    pub const ALL: [Self; 5] = [
        Self::Manual,
        Self::Once,
        Self::Process,
        Self::Physics,
        Self::Fixed,
    ];

    /// Whether its runs are steps that come apart from the frames.
    fn has_steps(self) -> bool {
        matches!(self, Self::Physics | Self::Fixed)
    }
}

/// A handler that sets the clock every time must not keep the run from ever starting.
const MAX_ANNOUNCEMENTS: usize = 2;

/// What the engine has told a pipeline, with its seconds.
#[derive(Clone, Copy)]
pub enum Tick {
    Frame(f64),
    Physics(f64),
}

pub struct Automatic {
    stage: Arc<StageNode>,
    /// In a mode with steps, the stages of a step and those that run every frame.
    step_runner: Runner,
    frame_runner: Runner,
    pub schedule: Mutex<Schedule>,
    step_failure: Arc<LastFault>,
    frame_failure: Arc<LastFault>,
}

#[derive(Default)]
pub struct Schedule {
    pub mode: RunMode,
    pub steps: FixedSteps,
    pub max_frames_in_flight: u64,
    pub has_run_once: bool,
    pub throttle: Throttle,
    /// For the stages that run every frame. Leaving those out loses nothing.
    frame_throttle: Throttle,
    /// The frame that `stepping` has been emitted for, until it has run.
    announced: Option<u32>,
    /// In the editor, the stage's fingerprint at the last run.
    previewed: Option<u64>,
}

/// The pipelines that run once the scripts' processing is over.
static DUE: Mutex<Vec<(Weak<Automatic>, Tick)>> = Mutex::new(Vec::new());

fn run_due() {
    let due = std::mem::take(&mut *DUE.lock());
    for (pipeline, tick) in due {
        pipeline.upgrade().inspect(|pipeline| pipeline.serve(tick));
    }
}

fn default_frames_in_flight() -> u64 {
    u64::from(frame_delay()) + 2
}

/// Logs why a run was refused or fails, unless the run before it had the same fault.
fn follow(failure: &Arc<LastFault>, submitted: Result<Arc<Job>, Fault>) -> Option<Arc<Job>> {
    // A scene that is being built is often refused, and its warnings say why.
    let is_quiet = || Engine::singleton().is_editor_hint();
    let job = submitted
        .inspect_err(|fault| {
            if !is_quiet() {
                failure.report(fault)
            }
        })
        .ok()?;
    failure.follow(job.clone());
    Some(job)
}

impl Automatic {
    pub fn new(stage: Arc<StageNode>) -> Arc<Self> {
        let schedule = Schedule {
            max_frames_in_flight: default_frames_in_flight(),
            ..Schedule::default()
        };
        Arc::new(Self {
            step_runner: Runner::of_phase(stage.runner.stage.clone(), Phase::Step),
            frame_runner: Runner::of_phase(stage.runner.stage.clone(), Phase::Frame),
            stage,
            schedule: Mutex::new(schedule),
            step_failure: Arc::default(),
            frame_failure: Arc::default(),
        })
    }

    /// Changes the mode or the rate of steps.
    pub fn change(&self, change: impl FnOnce(&mut Schedule)) {
        let mut schedule = self.schedule.lock();
        change(&mut schedule);
        let fixed = (schedule.mode == RunMode::Fixed).then(|| schedule.steps.rate.recip());
        self.stage
            .pipeline()
            .inspect(|pipeline| *pipeline.fixed_delta.lock() = fixed);
    }

    /// The seconds of the next run, as far as they can be told.
    pub fn next_delta(&self) -> f64 {
        let root = scene_tree().and_then(|tree| tree.get_root());
        match root.filter(|_| self.schedule.lock().mode == RunMode::Physics) {
            Some(root) => root.get_physics_process_delta_time(),
            None => current_delta(),
        }
    }

    /// Has the pipeline run after this frame's scripts. Says whether it may ever run again.
    pub fn fall_due(self: &Arc<Self>, tick: Tick) -> bool {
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
            due.push((Arc::downgrade(self), tick));
            if due.len() == 1 {
                signals::callable("ComputeNodes.run_due", run_due).call_deferred(&[]);
            }
        }
        true
    }

    /// The node, unless a script has changed its mind since a run in this mode fell due.
    fn node_if_running(&self, mode: RunMode) -> Option<Gd<Node>> {
        let is_on = self.schedule.lock().mode == mode && self.stage.options().enabled;
        registry::node(self.stage.node).filter(|node| is_on && node.is_inside_tree())
    }

    fn serve(&self, tick: Tick) {
        let mode = self.schedule.lock().mode;
        match (mode, tick) {
            (RunMode::Once | RunMode::Process, Tick::Frame(delta))
            | (RunMode::Physics, Tick::Physics(delta)) => self.run(mode, delta),
            (RunMode::Physics, Tick::Frame(delta)) => {
                let fraction = Engine::singleton().get_physics_interpolation_fraction();
                self.run_between(mode, delta, fraction);
            }
            (RunMode::Fixed, Tick::Frame(delta)) if self.node_if_running(mode).is_some() => {
                self.take_fixed_steps(delta)
            }
            _ => {}
        }
    }

    fn take_fixed_steps(&self, delta: f64) {
        let mut schedule = self.schedule.lock();
        let (taken, skipped) = schedule.steps.advance(delta);
        let (steps, is_first_skip) = (schedule.steps, schedule.throttle.skip(skipped));
        drop(schedule);
        if is_first_skip {
            log::warn(&format!(
                "{}: a frame was longer than max_steps_per_frame steps, so some are skipped; skipped_runs counts them",
                self.stage.label(&Tree)
            ));
        }
        for _ in 0..taken {
            self.run(RunMode::Fixed, steps.rate.recip());
        }
        self.run_between(RunMode::Fixed, delta, steps.fraction);
    }

    /// Emits `stepping` once for the next run, however often that is refused. A handler may set the
    /// clock, as a load does, and then the run that follows is another one.
    fn announce(&self, mode: RunMode) {
        for _ in 0..MAX_ANNOUNCEMENTS {
            let frame = self
                .stage
                .pipeline()
                .map_or(0, |pipeline| pipeline.clock.lock().frame);
            let is_new = self.schedule.lock().announced.replace(frame) != Some(frame);
            match self.node_if_running(mode).filter(|_| is_new) {
                Some(mut node) => _ = node.emit_signal("stepping", &[frame.to_variant()]),
                None => return,
            }
        }
    }

    fn run(&self, mode: RunMode, delta: f64) {
        let runner = if mode.has_steps() {
            &self.step_runner
        } else {
            &self.stage.runner
        };
        if self.node_if_running(mode).is_none() || !self.keeps_pace(runner) {
            return;
        }
        self.announce(mode);
        // A handler may have freed or stopped the pipeline.
        let submitted = self
            .node_if_running(mode)
            .map(|_| self.stage.run_after(runner, delta));
        let Some(job) = submitted.and_then(|submitted| follow(&self.step_failure, submitted))
        else {
            return;
        };
        let engine = Engine::singleton();
        let seconds = match mode == RunMode::Physics || delta <= 0.0 {
            // Waiting for a compile is no sign of too much work, and must lose no step.
            _ if !runner.was_compiled() => 0.0,
            true => f64::from(engine.get_physics_ticks_per_second()).recip(),
            false => delta / engine.get_time_scale(),
        };
        let previewed = engine
            .is_editor_hint()
            .then(|| runner.fingerprint(runtime()));
        let mut schedule = self.schedule.lock();
        (schedule.has_run_once, schedule.previewed) = (true, previewed.flatten());
        schedule.announced = None;
        schedule.throttle.add(ticks(), seconds, job);
    }

    /// Runs the stages that the steps leave out.
    fn run_between(&self, mode: RunMode, delta: f64, fraction: f64) {
        if self.node_if_running(mode).is_none() || !self.frame_runner.has_work(&Tree) {
            return;
        }
        let mut schedule = self.schedule.lock();
        let frames = schedule.max_frames_in_flight;
        let verdict = schedule.frame_throttle.judge(ticks(), frames, || {
            self.frame_runner.keeps_every_step(false)
        });
        drop(schedule);
        let request = Request::Between {
            delta,
            step_fraction: fraction.clamp(0.0, 1.0),
        };
        if verdict == Verdict::Run
            && let Some(job) = follow(
                &self.frame_failure,
                self.frame_runner.submit(&Tree, request),
            )
        {
            self.schedule.lock().frame_throttle.add(ticks(), delta, job);
        }
    }

    /// Counts the run as skipped if the earlier ones are too far behind.
    fn keeps_pace(&self, runner: &Runner) -> bool {
        let mut schedule = self.schedule.lock();
        let (frames, has_steps) = (schedule.max_frames_in_flight, schedule.mode.has_steps());
        let is_patient =
            || frames == default_frames_in_flight() && runner.keeps_every_step(has_steps);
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
