//! Run, Step and Reset for a stage in the editor. None of it is saved in the scene.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_graph::{NodeId, Scene};
use compute_nodes_runtime::{Fault, Job};
use godot::classes::box_container::AlignmentMode;
use godot::classes::{Button, HBoxContainer, VBoxContainer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::widgets::{button, child, icon};
use crate::classes::warnings::survey_around;
use crate::classes::{StageNode, pump, reset_resource};
use crate::engine::Tree;
use crate::{log, registry};

/// The seconds of a step, unless the pipeline has a rate of its own.
const STEP_SECONDS: f64 = 1.0 / 60.0;
/// An idle editor's frames are long.
const MAX_SECONDS: f64 = 0.1;
/// Runs that may be unfinished. On the main device each takes a few frames.
const MAX_IN_FLIGHT: usize = 4;

/// The stages that run in each frame, with their unfinished runs.
static PLAYING: Mutex<BTreeMap<NodeId, Vec<Arc<Job>>>> = Mutex::new(BTreeMap::new());

pub struct Transport(Gd<Button>);

impl Transport {
    pub fn new(parent: &Gd<VBoxContainer>, stage: NodeId) -> Self {
        let mut row: Gd<HBoxContainer> = child(parent, "Transport");
        row.set_alignment(AlignmentMode::CENTER);
        let mut run = button(&row, "Run", "Play", move || {
            set_running(stage, !is_running(stage))
        });
        run.set_tooltip_text("Runs this stage in every frame, or pauses it.");
        button(&row, "Step", "PlayStart", move || step(stage))
            .set_tooltip_text("Pauses, and runs this stage once.");
        button(&row, "Reset", "Reload", move || reset(stage))
            .set_tooltip_text("Brings back the contents that the scene starts with.");
        Self(run)
    }

    pub fn refresh(&mut self, stage: NodeId) {
        let (text, picture) = if is_running(stage) {
            ("Pause", "Pause")
        } else {
            ("Run", "Play")
        };
        if self.0.get_text() != text {
            self.0.set_text(text);
            self.0.set_button_icon(icon(picture).as_ref());
        }
    }
}

/// The node, if it is a pipeline that Run in Editor keeps running.
fn self_running(stage: NodeId) -> Option<Gd<Node>> {
    // Manual and Once come first among the modes.
    let repeats = |node: &Gd<Node>| {
        node.get("run_mode")
            .try_to()
            .is_ok_and(|mode: i64| mode > 1)
    };
    registry::node(stage).filter(|node| node.get("run_in_editor").booleanize() && repeats(node))
}

fn is_running(stage: NodeId) -> bool {
    PLAYING.lock().contains_key(&stage)
        || self_running(stage).is_some_and(|node| node.is_processing_internal())
}

fn set_running(stage: NodeId, is_running: bool) {
    PLAYING.lock().remove(&stage);
    match (self_running(stage), is_running) {
        (Some(mut node), true) => node.set("run_in_editor", &true.to_variant()),
        (Some(mut node), false) => {
            node.set_process_internal(false);
            node.set_physics_process_internal(false);
        }
        (None, true) => _ = PLAYING.lock().insert(stage, Vec::new()),
        (None, false) => {}
    }
}

/// The stage and the pipelines around it, from the inside.
fn outward(stage: NodeId) -> impl Iterator<Item = NodeId> {
    let nodes = std::iter::successors(Some(stage), |node| Tree.parent(*node));
    nodes.filter(|node| Tree.stage(*node).is_some())
}

fn run(stage: NodeId, seconds: f64) -> Option<Arc<Job>> {
    let stage = StageNode::with_id(stage);
    if stage.pipeline().is_none() {
        stage.invalidate();
    }
    let job = stage
        .run_with(&stage.runner, compute_nodes_graph::Request::Run(seconds))
        .inspect_err(|fault| _ = log::report(fault))
        .ok()?;
    pump::after(job.clone(), log::report_failure);
    Some(job)
}

fn step(stage: NodeId) {
    outward(stage).for_each(|node| set_running(node, false));
    run(stage, STEP_SECONDS);
}

/// Resets the pipeline that the stage is or is in. A stage with none resets what it writes.
fn reset(stage: NodeId) {
    let is_pipeline = |node: &NodeId| {
        Tree.stage(*node)
            .is_some_and(|stage| stage.pipeline().is_some())
    };
    if let Some(mut pipeline) = outward(stage).find(is_pipeline).and_then(registry::node) {
        let paused = Vec::from_iter(outward(stage).filter(|node| !is_running(*node)));
        pipeline.call("reset_state", &[]);
        return paused.into_iter().for_each(|node| set_running(node, false));
    }
    let survey = survey_around(stage);
    let uses = survey
        .reports
        .get(&stage)
        .map_or(&[][..], |report| &report.uses);
    let is_written = |resource| {
        uses.iter()
            .any(|used| used.writes && used.resource.as_ref() == Some(&resource))
    };
    let nodes = registry::resources()
        .into_iter()
        .filter(|(_, resource)| is_written(resource.clone()));
    let reset: Result<(), Fault> = nodes.map(|(node, _)| node).try_for_each(reset_resource);
    StageNode::with_id(stage).outcome(reset);
}

/// Runs the stages that are playing. One that fails, or whose scene is no longer shown, stops.
pub fn play(seconds: f64) {
    let playing = std::mem::take(&mut *PLAYING.lock());
    for (stage, mut jobs) in playing {
        let has_failed = jobs
            .iter()
            .any(|job| job.fault().is_some() && !job.was_skipped());
        if has_failed || !registry::node(stage).is_some_and(|node| node.is_inside_tree()) {
            continue;
        }
        jobs.retain(|job| !job.is_done());
        if jobs.len() < MAX_IN_FLIGHT {
            let Some(job) = run(stage, seconds.min(MAX_SECONDS)) else {
                continue;
            };
            jobs.push(job);
        }
        PLAYING.lock().insert(stage, jobs);
    }
}
