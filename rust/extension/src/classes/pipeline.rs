use std::collections::VecDeque;
use std::sync::Arc;

use compute_nodes_runtime::{Fault, Job, unsigned};
use godot::classes::Engine;
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::PropertyInfo;
use parking_lot::Mutex;

use super::job::report_failure;
use crate::context::{Shared, report};
use crate::convert::Optional;
use crate::stage::pipeline::Pipeline;
use crate::stage::{Request, Scope, StageNode, stage_class};
use crate::{device, pump};

stage_class!(
    /// Runs stages in order, once or every frame.
    ///
    /// An unbound port takes the resource of the same name among the pipeline's children:
    /// `boid_data` finds `BoidData`, and `boid_data_previous`
    /// finds it at age 1. Parameters named `delta`, `time`,
    /// `frame` and `iteration` are filled in.
    /// ```gdscript
    /// $Flock.set_shader_parameter("speed", 80.0)
    /// $Flock.run_mode = ComputePipeline.RUN_PROCESS
    /// ```
    pub struct ComputePipeline {
        /// When the pipeline runs by itself: one of the `RUN_*` constants. Such runs
        /// follow the scripts' own processing and obey pause.
        #[export(enum = (Manual, Once, Process, Physics))]
        #[var(set)]
        run_mode: i64,
        /// How many times one run goes through the stages.
        #[export(range = (0.0, 100.0, or_greater))]
        #[var(get, set)]
        iterations: PhantomVar<i64>,
        /// The stages in order; while it is empty, the child stages in tree order. A stage may
        /// appear twice, and in several pipelines.
        #[export]
        #[var(get, set)]
        stages: PhantomVar<Array<Option<Gd<Node>>>>,
        /// Whether [member run_mode] applies in the editor too. There, [constant RUN_ONCE] runs
        /// again after each change to a shader, a parameter, a binding or a size.
        #[export]
        #[var(set)]
        run_in_editor: bool,
        /// An automatic run is skipped while one more than this many frames old is unfinished.
        /// The default is the engine's frame delay plus 2.
        #[export(range = (0.0, 16.0, or_greater))]
        #[var(set)]
        max_frames_in_flight: i64,
        /// Times each stage on the GPU, for [method get_timings].
        #[export]
        #[var(get, set)]
        profile: PhantomVar<bool>,
        automatic: Mutex<Automatic>,
        stage: StageNode<Pipeline>,
        base: Base<Node>,
    }

    impl ComputePipeline {
        /// Only [method run] runs it.
        #[constant]
        const RUN_MANUAL: i32 = 0;
        /// It runs once, in its first frame in the tree.
        #[constant]
        const RUN_ONCE: i32 = 1;
        /// It runs every frame.
        #[constant]
        const RUN_PROCESS: i32 = 2;
        /// It runs every physics tick.
        #[constant]
        const RUN_PHYSICS: i32 = 3;

        /// Emitted when a run of this pipeline, manual or automatic, has succeeded.
        #[signal]
        fn completed();

        /// Binds a resource to the port of that name in every stage that has not bound it itself.
        /// See [method ComputeKernel.bind].
        #[func]
        fn bind(&self, port: Variant, resource: Variant, #[opt(default = 0)] age: i64) -> Error {
            self.stage.outcome(self.stage.bind(&port, &resource, age))
        }

        /// Chooses how the port of that name samples; see [method ComputeKernel.set_sampler].
        #[func]
        fn set_sampler(&self, port: Variant, filter: Variant, #[opt(default = Optional::nil())] repeat: Optional) -> Error {
            self.stage.outcome(self.stage.set_sampler(&port, &filter, &repeat.0))
        }

        /// Sets the parameter of that name in every stage that has not set it itself, or with
        /// `null` unsets it.
        #[func]
        fn set_shader_parameter(&self, name: StringName, value: Variant) -> Error {
            self.stage.outcome(self.stage.set_parameter(&name, &value))
        }

        /// The value set on this pipeline, or else the shader's default.
        #[func]
        fn get_shader_parameter(&self, name: StringName) -> Variant {
            self.stage.get_parameter(&name)
        }

        /// With [member profile], the milliseconds that each stage took on the GPU in the last
        /// finished run, by name. Metal reports zero.
        #[func]
        fn get_timings(&self) -> VarDictionary {
            if self.stage.timings().is_empty() && device::frame::has_backlog() {
                // The first run's job can end before a separate render thread has looked.
                device::frame::record_now();
            }
            self.stage.timings().iter().map(|(name, time)| ((&**name).to_variant(), time.to_variant())).collect()
        }

        #[func]
        fn set_run_mode(&mut self, mode: i64) {
            if !(Self::RUN_MANUAL.into()..=Self::RUN_PHYSICS.into()).contains(&mode) {
                self.stage.outcome(Err(Fault::invalid(format!("run_mode must be one of RUN_*, but got {mode}"))));
                return;
            }
            self.run_mode = mode;
            self.automatic.get_mut().has_run_once = false;
            self.schedule();
        }

        #[func]
        fn set_run_in_editor(&mut self, enabled: bool) {
            self.run_in_editor = enabled;
            self.schedule();
        }

        #[func]
        fn set_max_frames_in_flight(&mut self, frames: i64) {
            let checked = unsigned("max_frames_in_flight", frames).map(|_| self.max_frames_in_flight = frames);
            self.stage.outcome(checked);
        }

        #[func]
        fn get_iterations(&self) -> i64 {
            self.stage.settings().iterations.into()
        }

        #[func]
        fn set_iterations(&self, iterations: i64) {
            let checked = unsigned("iterations", iterations);
            self.stage.outcome(checked.map(|count| self.stage.change(|settings| settings.iterations = count as u32)));
        }

        #[func]
        fn get_stages(&self) -> Array<Option<Gd<Node>>> {
            self.stage.settings().stages.0
        }

        #[func]
        fn set_stages(&self, stages: Array<Option<Gd<Node>>>) {
            if let Err(fault) = self.stage.check_list(&stages.clone().upcast_any_array(), &mut Scope::empty()) {
                report(&fault);
                return;
            }
            self.stage.change(|settings| settings.stages = Shared(stages));
            self.stage.drop_plan();
            self.stage.wire();
        }

        #[func]
        fn get_profile(&self) -> bool {
            self.stage.settings().profile
        }

        #[func]
        fn set_profile(&self, enabled: bool) {
            self.stage.change(|settings| settings.profile = enabled);
        }
    }
);

#[derive(Default)]
struct Automatic {
    has_run_once: bool,
    /// In the editor, the stage's fingerprint at the last run.
    previewed: Option<u64>,
    /// The unfinished runs, each with its frame.
    in_flight: VecDeque<(u64, Arc<Job>)>,
    /// The last failure, so that it is logged once and not every frame.
    failure: Option<Fault>,
}

/// The pipelines that run, each with its delta, once the scripts' processing is over.
static DUE: Mutex<Vec<(InstanceId, f64)>> = Mutex::new(Vec::new());

fn run_due() {
    let due = std::mem::take(&mut *DUE.lock());
    for (node, delta) in due {
        let pipeline = Gd::<ComputePipeline>::try_from_instance_id(node).ok();
        if let Some(Err(fault)) = pipeline.map(|pipeline| pipeline.bind().run_automatically(delta))
        {
            report(&fault);
        }
    }
}

#[godot_api]
impl INode for ComputePipeline {
    fn init(base: Base<Node>) -> Self {
        Self {
            backend: PhantomVar::default(),
            enabled: PhantomVar::default(),
            only_when_changed: PhantomVar::default(),
            run_mode: Self::RUN_MANUAL.into(),
            iterations: PhantomVar::default(),
            stages: PhantomVar::default(),
            run_in_editor: false,
            max_frames_in_flight: i64::from(device::frame_delay()) + 2,
            profile: PhantomVar::default(),
            automatic: Mutex::default(),
            stage: StageNode::new(&base, Pipeline::new),
            base,
        }
    }

    // Internal processing, so that a script on this node keeps its own `_process`.
    fn on_notification(&mut self, what: NodeNotification) {
        let delta = match what {
            NodeNotification::INTERNAL_PROCESS => self.base().get_process_delta_time(),
            NodeNotification::INTERNAL_PHYSICS_PROCESS => {
                self.base().get_physics_process_delta_time()
            }
            _ => return self.stage.notify(what),
        };
        if self.run_mode == Self::RUN_ONCE.into() && self.automatic.get_mut().has_run_once {
            if !Engine::singleton().is_editor_hint() {
                return self.base_mut().set_process_internal(false);
            }
            let fingerprint = self.stage.fingerprint();
            if fingerprint.is_some() && fingerprint == self.automatic.get_mut().previewed {
                return;
            }
        }
        let mut due = DUE.lock();
        due.push((self.stage.base().node, delta));
        if due.len() == 1 {
            pump::callable("ComputeNodes.run_due", run_due).call_deferred(&[]);
        }
    }

    fn get_configuration_warnings(&self) -> PackedStringArray {
        self.get_warnings()
    }

    fn on_get(&self, property: StringName) -> Option<Variant> {
        self.stage.get_property(&property)
    }

    fn on_set(&mut self, property: StringName, value: Variant) -> bool {
        self.stage.set_property(&property, &value)
    }

    fn on_get_property_list(&mut self) -> Vec<PropertyInfo> {
        self.stage.property_list()
    }

    fn on_property_get_revert(&self, property: StringName) -> Option<Variant> {
        self.stage.revert_value(&property)
    }
}

impl ComputePipeline {
    fn active_mode(&self) -> i32 {
        match self.run_in_editor || !Engine::singleton().is_editor_hint() {
            true => self.run_mode as i32,
            false => Self::RUN_MANUAL,
        }
    }

    fn schedule(&mut self) {
        let mode = self.active_mode();
        self.base_mut()
            .set_process_internal(matches!(mode, Self::RUN_ONCE | Self::RUN_PROCESS));
        self.base_mut()
            .set_physics_process_internal(mode == Self::RUN_PHYSICS);
    }

    /// Gives a fault only the first time that it happens.
    fn run_automatically(&self, delta: f64) -> Result<(), Fault> {
        // A script may have changed its mind since the run fell due.
        if self.run_mode == Self::RUN_MANUAL.into()
            || !self.stage.base().options().enabled
            || !self.base().is_inside_tree()
        {
            return Ok(());
        }
        let mut automatic = self.automatic.lock();
        automatic.in_flight.retain(|(_, job)| !job.is_done());
        let now = pump::ticks();
        if automatic
            .in_flight
            .front()
            .is_some_and(|(frame, _)| now - frame > self.max_frames_in_flight as u64)
        {
            return Ok(());
        }
        match self.stage.run_after(delta) {
            Ok(job) => {
                automatic.has_run_once = true;
                automatic.failure = None;
                if Engine::singleton().is_editor_hint() {
                    automatic.previewed = self.stage.fingerprint();
                }
                automatic.in_flight.push_back((now, job.clone()));
                pump::listen(job, pump::Listener::Call(Box::new(report_failure)));
                Ok(())
            }
            // A scene that is being built is often refused, and its warnings say why.
            Err(_) if Engine::singleton().is_editor_hint() => Ok(()),
            Err(fault) if automatic.failure.as_ref() == Some(&fault) => Ok(()),
            Err(fault) => Err(automatic.failure.insert(fault).clone()),
        }
    }
}

impl StageNode<Pipeline> {
    fn run_after(&self, delta: f64) -> Result<Arc<Job>, Fault> {
        Pipeline::run(self, Some(delta), |clock| {
            self.submit(Request::Run(Some(clock)))
        })
    }
}
