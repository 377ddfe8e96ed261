//! A ComputePipeline's settings, and the step that runs its stages.

use std::hash::{DefaultHasher, Hash};
use std::sync::Arc;

use compute_nodes_runtime::{Fault, Job, State};
use godot::builtin::AnyArray;
use godot::classes::Engine;
use godot::prelude::*;
use parking_lot::Mutex;

use super::timings::{Sheet, Timings};
use super::{
    Arguments, Clock, Declarations, HasArguments, Planned, Run, Scope, Sources, Stage, StageBase,
    Step,
};
use crate::context::Shared;
use crate::convert::describe;
use crate::library::GridPorts;
use crate::pump::{self, Listener};
use crate::registry;

#[derive(Clone)]
pub struct Settings {
    /// The very array that scripts see.
    pub stages: Shared<Array<Option<Gd<Node>>>>,
    pub iterations: u32,
    pub profile: bool,
}

pub struct Pipeline {
    base: Arc<StageBase>,
    pub arguments: Arguments,
    /// What its resources were last wired from.
    pub wired: Mutex<Option<Sources>>,
    settings: Mutex<Settings>,
    /// What the next run starts from.
    clock: Mutex<Clock>,
    timings: Arc<Mutex<Timings>>,
}

impl Pipeline {
    pub fn new(base: Arc<StageBase>) -> Self {
        Self {
            arguments: Arguments::new(&base),
            base,
            settings: Mutex::new(Settings {
                stages: Shared(Array::new()),
                iterations: 1,
                profile: false,
            }),
            wired: Mutex::default(),
            clock: Mutex::default(),
            timings: Arc::default(),
        }
    }

    pub fn settings(&self) -> Settings {
        self.settings.lock().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings.lock());
        self.base.revision.touch();
    }

    pub fn clock(&self) -> Clock {
        *self.clock.lock()
    }

    pub fn timings(&self) -> Vec<(Arc<str>, f64)> {
        self.timings.lock().latest().to_vec()
    }

    /// Has `submit` run the pipeline one `delta` on, by default the current frame's.
    pub fn run(
        &self,
        delta: Option<f64>,
        submit: impl FnOnce(Clock) -> Result<Arc<Job>, Fault>,
    ) -> Result<Arc<Job>, Fault> {
        let (last, delta) = (self.clock(), delta.unwrap_or_else(current_delta));
        let clock = Clock {
            delta,
            time: last.time + delta,
            ..last
        };
        let job = submit(clock)?;
        *self.clock.lock() = Clock {
            frame: (clock.frame + 1) & i32::MAX as u32,
            ..clock
        };
        let node = self.base.node;
        pump::listen(
            job.clone(),
            Listener::Call(Box::new(move |job| {
                if let Some(mut node) = registry::node(node).filter(|_| job.fault().is_none()) {
                    node.emit_signal("completed", &[]);
                }
            })),
        );
        Ok(job)
    }

    /// The stages in order: those of `list`, or the children if it is empty.
    pub fn stages_of(&self, list: &AnyArray) -> Result<Vec<Arc<dyn Stage>>, Fault> {
        if list.is_empty() {
            let children = registry::node(self.base.node)
                .map(|node| node.get_children())
                .unwrap_or_default();
            return Ok(children
                .iter_shared()
                .filter_map(|child| registry::find_stage(child.instance_id()))
                .collect());
        }
        // An empty slot, as the inspector adds one, and a freed stage are passed over.
        let listed = list.iter_shared().enumerate().filter_map(|(index, item)| {
            let node = item.try_to::<Gd<Node>>().ok()?;
            Some(registry::find_stage(node.instance_id()).ok_or_else(|| {
                let (name, what) = (registry::name(&node), describe(&item));
                Fault::invalid(format!(
                    "stages[{index}] must be a stage, but {name} is {what}"
                ))
                .at(self.label())
            }))
        });
        listed.collect()
    }

    pub fn list(&self) -> AnyArray {
        self.settings().stages.0.upcast_any_array()
    }

    /// Refuses a list with something that is no stage, or that leads back to this pipeline.
    pub fn check_list(self: &Arc<Self>, list: &AnyArray, scope: &mut Scope) -> Result<(), Fault> {
        scope.within(self, |scope| {
            let mut nested = self
                .stages_of(list)?
                .into_iter()
                .filter_map(Stage::as_pipeline);
            nested.try_for_each(|pipeline| pipeline.check_list(&pipeline.list(), scope))
        })
    }
}

fn current_delta() -> f64 {
    let Some(root) = pump::scene_tree().and_then(|tree| tree.get_root()) else {
        return 0.0;
    };
    match Engine::singleton().is_in_physics_frame() {
        true => root.get_physics_process_delta_time(),
        false => root.get_process_delta_time(),
    }
}

impl Stage for Pipeline {
    fn base(&self) -> &Arc<StageBase> {
        &self.base
    }

    fn plan(self: Arc<Self>, scope: &mut Scope) -> Result<Box<dyn Step>, Fault> {
        let (settings, list) = (self.settings(), self.list());
        scope
            .sources
            .lists
            .push((Shared(list.clone()), list.hash_u32()));
        let mut step = PipelineStep {
            stages: Vec::new(),
            iterations: settings.iterations,
            timings: settings.profile.then(|| self.timings.clone()),
        };
        scope.within(&self, |scope| {
            for stage in self.stages_of(&list)? {
                scope.sources.dependencies.add(&stage.base().revision);
                // A disabled grid still holds what it last built.
                if !stage.base().options().enabled || GridPorts::of(&*stage).is_some() {
                    scope.last_grid =
                        GridPorts::last_of(vec![stage.clone()]).or(scope.last_grid.take());
                }
                if stage.base().options().enabled {
                    let name =
                        registry::node(stage.base().node).map(|node| node.get_name().to_string());
                    step.stages
                        .push((scope.plan(stage)?, name.unwrap_or_default().into()));
                }
            }
            Ok(())
        })?;
        Ok(Box::new(step))
    }

    fn wire(self: Arc<Self>, scope: &mut Scope) {
        // A run reports what is wrong with the stages.
        let _ = scope.within(&self, |scope| {
            let list = self.list();
            scope
                .sources
                .lists
                .push((Shared(list.clone()), list.hash_u32()));
            for stage in self.stages_of(&list)? {
                scope.sources.dependencies.add(&stage.base().revision);
                stage.wire(scope);
            }
            Ok(())
        });
    }

    fn declare(&self, found: &mut Declarations) {
        for stage in self.stages_of(&self.list()).unwrap_or_default() {
            if !found.stages.contains(&stage.base().node) {
                found.stages.push(stage.base().node);
                stage.declare(found);
            }
        }
    }

    fn as_pipeline(self: Arc<Self>) -> Option<Arc<Self>> {
        Some(self)
    }
}

impl HasArguments for Pipeline {
    fn arguments(&self) -> &Arguments {
        &self.arguments
    }
}

struct PipelineStep {
    stages: Vec<(Planned, Arc<str>)>,
    iterations: u32,
    timings: Option<Arc<Mutex<Timings>>>,
}

impl Step for PipelineStep {
    fn prepare(&mut self, state: &mut State) -> Result<u64, Fault> {
        let mut commands = 0_u64;
        for (stage, _) in &mut self.stages {
            commands = commands.saturating_add(stage.step.prepare(state)?);
        }
        Ok(commands.max(1).saturating_mul(self.iterations.into()))
    }

    fn record(&mut self, run: &mut Run) -> Result<(), Fault> {
        let outer = run.clock.iteration;
        let timings = self
            .timings
            .as_ref()
            .filter(|timings| timings.lock().has_room());
        let mut sheet = timings.map(|_| Sheet::new(self.stages.len(), self.iterations));
        for iteration in 0..self.iterations {
            // A pipeline that only groups stages shows them the loop that they are really in.
            run.clock.iteration = if self.iterations == 1 {
                outer
            } else {
                iteration
            };
            let mut sheet = sheet
                .as_mut()
                .filter(|sheet| iteration < sheet.timed_iterations);
            for (stage, name) in &mut self.stages {
                let Some(sheet) = &mut sheet else {
                    stage.record(run)?;
                    continue;
                };
                let start = run.state.timestamp(run.draft, stage.lane);
                stage.record(run)?;
                sheet.spans.push((
                    name.clone(),
                    start,
                    run.state.timestamp(run.draft, stage.lane),
                ));
            }
        }
        run.clock.iteration = outer;
        if let Some((timings, sheet)) = timings.zip(sheet) {
            timings.lock().add(sheet);
        }
        Ok(())
    }

    fn fingerprint(&mut self, state: &mut State, hasher: &mut DefaultHasher) {
        self.iterations.hash(hasher);
        self.stages
            .iter_mut()
            .for_each(|(stage, _)| stage.fingerprint(state, hasher));
    }
}
