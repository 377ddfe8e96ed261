//! The runs that a pipeline starts by itself.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use compute_nodes_graph::{FixedSteps, Loaded, Phase, Request, Runner, Scene, Throttle, Verdict};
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
    /// A frame in which the pipeline is paused, though a stage in it may not be.
    Paused(f64),
}

pub struct Automatic {
    stage: Arc<StageNode>,
    /// In a mode with no steps, all the stages.
    whole_runner: Runner,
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
    /// A state from after its one run, which is then only remade.
    pub loaded: Option<Loaded>,
    /// The `step_fraction` of the last frame that was not paused.
    last_fraction: Option<f64>,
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

/// All of them, for those that the engine tells nothing while they are paused.
static ALL: Mutex<Vec<Weak<Automatic>>> = Mutex::new(Vec::new());
static LAST_WOKEN: AtomicU64 = AtomicU64::new(u64::MAX);

/// Steps that are closer than this are at the same time, and go in the order of their pipelines.
const SAME_SECONDS: f64 = 1e-6;

fn add_due(pipeline: &Arc<Automatic>, tick: Tick) {
    let mut due = DUE.lock();
    due.push((Arc::downgrade(pipeline), tick));
    if due.len() == 1 {
        signals::callable("ComputeNodes.run_due", run_due).call_deferred(&[]);
    }
}

/// For a stage that runs every frame and is not paused, though its pipeline may be.
pub fn wake_paused() {
    let frame = Engine::singleton().get_process_frames();
    if LAST_WOKEN.swap(frame, Relaxed) != frame {
        let all = Vec::from_iter(ALL.lock().iter().filter_map(Weak::upgrade));
        let is_paused = |pipeline: &&Arc<Automatic>| {
            !matches!(
                pipeline.schedule.lock().mode,
                RunMode::Manual | RunMode::Once
            ) && Tree.can_process(pipeline.stage.node) == Some(false)
        };
        all.iter()
            .filter(is_paused)
            .for_each(|pipeline| add_due(pipeline, Tick::Paused(current_delta())));
    }
}

/// The fixed steps of all pipelines go in order of time, so that a slow frame changes no result.
fn run_due() {
    let due = std::mem::take(&mut *DUE.lock());
    let mut steps = Vec::new();
    for (index, (pipeline, tick)) in due.iter().enumerate() {
        if let (Some(pipeline), Tick::Frame(delta)) = (pipeline.upgrade(), tick) {
            steps.extend(
                pipeline
                    .fixed_steps(*delta)
                    .into_iter()
                    .map(|time| (time, index)),
            );
        }
    }
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    steps
        .chunk_by_mut(|a, b| b.0 - a.0 < SAME_SECONDS)
        .for_each(|same| same.sort_by_key(|(_, index)| *index));
    let mut ends = vec![0; due.len()];
    (1..)
        .zip(&steps)
        .for_each(|(end, (_, index))| ends[*index] = end);

    let (mut taken, mut started) = (0, 0);
    for (index, end) in ends.into_iter().enumerate() {
        for &(_, stepping) in steps.get(taken..end).unwrap_or_default() {
            // What runs once, such as a spawn, stays ahead of the first step of the pipelines after it.
            for (pipeline, tick) in due.get(started..stepping).unwrap_or_default() {
                pipeline
                    .upgrade()
                    .filter(|pipeline| pipeline.is_due_once())
                    .inspect(|pipeline| pipeline.serve(*tick));
            }
            started = started.max(stepping);
            due[stepping]
                .0
                .upgrade()
                .inspect(|pipeline| pipeline.take_fixed_step());
        }
        taken = taken.max(end);
        let (pipeline, tick) = &due[index];
        pipeline
            .upgrade()
            .filter(|pipeline| index >= started || pipeline.schedule.lock().mode != RunMode::Once)
            .inspect(|pipeline| pipeline.serve(*tick));
        started = started.max(index + 1);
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
        let new = Arc::new(Self {
            whole_runner: Runner::of_phase(stage.runner.stage.clone(), Phase::Unpaused),
            step_runner: Runner::of_phase(stage.runner.stage.clone(), Phase::Step),
            frame_runner: Runner::of_phase(stage.runner.stage.clone(), Phase::Frame),
            stage,
            schedule: Mutex::new(schedule),
            step_failure: Arc::default(),
            frame_failure: Arc::default(),
        });
        let mut all = ALL.lock();
        if all.len() == all.capacity() {
            all.retain(|other| other.strong_count() > 0);
        }
        all.push(Arc::downgrade(&new));
        new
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
        if !is_over || previewed.is_none() || previewed != self.whole_runner.fingerprint(runtime())
        {
            add_due(self, tick);
        }
        true
    }

    fn is_due_once(&self) -> bool {
        self.schedule.lock().mode == RunMode::Once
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
            (RunMode::Fixed, Tick::Frame(delta)) => {
                let fraction = self.schedule.lock().steps.fraction;
                self.run_between(mode, delta, fraction);
            }
            (_, Tick::Paused(delta)) => {
                let fraction = self.schedule.lock().last_fraction;
                self.run_between(mode, delta, fraction.unwrap_or(1.0));
            }
            _ => {}
        }
    }

    /// Lets a frame pass, and gives the time within it of each step to take.
    fn fixed_steps(&self, delta: f64) -> Vec<f64> {
        if self.node_if_running(RunMode::Fixed).is_none() {
            return Vec::new();
        }
        let mut schedule = self.schedule.lock();
        let times = schedule.steps.upcoming();
        let (taken, skipped) = schedule.steps.advance(delta);
        let is_first_skip = schedule.throttle.skip(skipped);
        drop(schedule);
        if is_first_skip {
            log::warn(&format!(
                "{}: a frame was longer than max_steps_per_frame steps, so some are skipped; skipped_runs counts them",
                self.stage.label(&Tree)
            ));
        }
        times.take(taken as usize).collect()
    }

    fn take_fixed_step(&self) {
        let rate = self.schedule.lock().steps.rate;
        self.run(RunMode::Fixed, rate.recip());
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
            &self.whole_runner
        };
        if self.node_if_running(mode).is_none() || !self.keeps_pace(runner) {
            return;
        }
        let loaded = || {
            self.schedule
                .lock()
                .loaded
                .clone()
                .filter(|_| mode == RunMode::Once)
        };
        if loaded().is_none() {
            self.announce(mode);
        }
        // A handler may have loaded a state, or have freed or stopped the pipeline.
        let loaded = loaded();
        let request = loaded.as_ref().map_or(Request::Run(delta), Request::Remake);
        let submitted = self
            .node_if_running(mode)
            .map(|_| self.stage.run_with(runner, request));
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
        (schedule.announced, schedule.loaded) = (None, None);
        schedule.throttle.add(ticks(), seconds, job);
    }

    /// Runs the stages that the steps leave out.
    fn run_between(&self, mode: RunMode, delta: f64, fraction: f64) {
        if self.node_if_running(mode).is_none() || !self.frame_runner.has_work(&Tree) {
            return;
        }
        let mut schedule = self.schedule.lock();
        schedule.last_fraction = Some(fraction);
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

/// Nobody else holds these jobs, so nobody else could stop a kernel that never ends.
impl Drop for Automatic {
    fn drop(&mut self) {
        let Schedule {
            throttle,
            frame_throttle,
            ..
        } = self.schedule.get_mut();
        for job in throttle.jobs().chain(frame_throttle.jobs()) {
            runtime().change(|state| state.cancel_unless_needed(job));
        }
    }
}
