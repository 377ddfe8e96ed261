use std::any::Any;
use std::sync::Arc;

use compute_nodes_graph::{Kind, Loaded, Pipeline};
use compute_nodes_runtime::unsigned;
use godot::classes::Engine;
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::PropertyInfo;

use super::ComputeJob;
use super::automatic::{Automatic, RunMode, Tick};
use super::stage_class::{new_stage, stage_class};
use super::stage_node::StageNode;
use crate::convert::{Optional, choice, within};
use crate::device;
use crate::engine::{NodeList, Tree};
use crate::log::report;

stage_class!(
    /// Runs stages in order, once or every frame.
    ///
    /// An unbound port takes the resource of the same name among the pipeline's children:
    /// `boid_data` finds `BoidData`, and `boid_data_previous`
    /// finds it at age 1. Parameters named `delta`, `time`,
    /// `frame`, `iteration` and `step_fraction` are filled in.
    /// ```gdscript
    /// $Flock.set_shader_parameter("speed", 80.0)
    /// $Flock.run_mode = ComputePipeline.RUN_PROCESS
    /// ```
    pub struct ComputePipeline {
        /// When the pipeline runs by itself: one of the `RUN_*` constants. Such runs
        /// follow the scripts' own processing and obey pause.
        #[export(enum = (Manual, Once, Process, Physics, Fixed))]
        #[var(get, set)]
        run_mode: PhantomVar<i64>,
        /// The steps in a second, with [constant RUN_FIXED].
        #[export(range = (1.0, 240.0, 0.01, or_greater, or_less, suffix = "Hz"))]
        #[var(get, set)]
        step_rate: PhantomVar<f64>,
        /// The most steps in one frame, with [constant RUN_FIXED]. Those past it are skipped, and
        /// counted in [member skipped_runs].
        #[export(range = (1.0, 16.0, or_greater))]
        #[var(get, set)]
        max_steps_per_frame: PhantomVar<i64>,
        /// The parameter `frame` that the next run will see. It is not saved in a scene.
        #[var(get, set)]
        clock_frame: PhantomVar<i64>,
        /// The parameter `time` that the next run will see. It is not saved in a scene.
        #[var(get, set)]
        clock_time: PhantomVar<f64>,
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
        /// The default is the engine's frame delay plus 2. While it has that value, physics ticks
        /// outside the background and frames on the main device are skipped only once they are a
        /// whole second behind, with one warning.
        #[export(range = (0.0, 16.0, or_greater))]
        #[var(get, set)]
        max_frames_in_flight: PhantomVar<i64>,
        /// How many automatic runs have been skipped because earlier ones were unfinished, or
        /// because a frame had more than [member max_steps_per_frame].
        #[var(get, no_set)]
        skipped_runs: PhantomVar<i64>,
        /// Times each stage on the GPU, for [method get_timings].
        #[export]
        #[var(get, set)]
        profile: PhantomVar<bool>,
        automatic: Arc<Automatic>,
    }

    impl ComputePipeline {
        /// Only [method run] runs it.
        #[constant]
        const RUN_MANUAL: i32 = RunMode::Manual as i32;
        /// It runs once, in its first frame in the tree.
        #[constant]
        const RUN_ONCE: i32 = RunMode::Once as i32;
        /// It runs every frame.
        #[constant]
        const RUN_PROCESS: i32 = RunMode::Process as i32;
        /// It runs every physics tick.
        #[constant]
        const RUN_PHYSICS: i32 = RunMode::Physics as i32;

        /// It runs [member step_rate] times a second with a constant `delta`, following
        /// [member Engine.time_scale].
        #[constant]
        const RUN_FIXED: i32 = RunMode::Fixed as i32;

        /// Emitted just before each automatic run, with the `frame` that it will see. Set that
        /// step's input here.
        #[signal]
        fn stepping(frame: i64);

        /// Emitted when a run of this pipeline, manual or automatic, has succeeded.
        #[signal]
        fn completed();

        /// Binds a resource to the port of that name in every stage that has not bound it itself.
        /// See [method ComputeKernel.bind].
        #[func]
        fn bind(&self, port: Variant, resource: Variant, #[opt(default = 0)] age: i64) -> Error {
            self.stage.outcome(self.stage.bind_port(&port, &resource, age))
        }

        /// Chooses how the port of that name samples; see [method ComputeKernel.set_sampler].
        #[func]
        fn set_sampler(&self, port: Variant, filter: Variant, #[opt(default = Optional::nil())] repeat: Optional) -> Error {
            self.stage.outcome(self.stage.set_sampler(&port, &filter, &repeat.0))
        }

        /// Sets the parameter of that name in every stage that has not set it itself, or with
        /// `null` unsets it.
        #[cfg(false)] // Only its help is taken from here; see `hot_calls.rs`.
        #[func]
        fn set_shader_parameter(&self, name: StringName, value: Variant) -> Error {}

        /// The value set on this pipeline, or else the shader's default.
        #[func]
        fn get_shader_parameter(&self, name: StringName) -> Variant {
            self.stage.get_shader_parameter(&name)
        }

        /// Saves all buffers and textures under the pipeline, with their live counts and history,
        /// and the clock, as they are at this call. The job's result is a [ComputeState].
        #[func(gd_self)]
        fn save_state(this: Gd<Self>) -> Gd<ComputeJob> {
            ComputeJob::reading(StageNode::of(&this).start_save())
        }

        /// Does [method reset_state], and then restores a [ComputeState] by node path and field name, on any
/// backend. Stages that had run before the save do not run over it again. A state that is damaged,
/// in a newer format or of another scene changes nothing.
        #[func(gd_self)]
        fn load_state(this: Gd<Self>, state: Variant) -> Error {
            StageNode::of(&this).load(&state).map_or_else(|fault| report(&fault), |()| Error::OK)
        }

        /// Gives all buffers and textures under the pipeline their initial contents, or zeros, and
        /// zeroes the clock. Stages that run only when changed, and [constant RUN_ONCE], run again.
        #[func(gd_self)]
        fn reset_state(this: Gd<Self>) {
            StageNode::of(&this).reset().unwrap_or_else(|fault| _ = report(&fault));
        }

        /// With [member profile], the milliseconds that each stage took on the GPU in the last
        /// finished run, by name. Metal reports zero.
        #[func]
        fn get_timings(&self) -> VarDictionary {
            if self.pipeline().timings().is_empty() && device::frame::has_backlog() {
                // The first run's job can end before a separate render thread has looked.
                device::frame::record_now();
            }
            self.pipeline().timings().iter().map(|(name, time)| ((&**name).to_variant(), time.to_variant())).collect()
        }

        #[func]
        fn get_run_mode(&self) -> i64 {
            self.automatic.schedule.lock().mode as i64
        }

        #[func]
        fn set_run_mode(&mut self, mode: i64) {
            self.stage.outcome(choice("run_mode", "RUN_*", &RunMode::ALL, mode).map(|mode| {
                self.automatic.change(|schedule| {
                    (schedule.mode, schedule.has_run_once) = (mode, false);
schedule.loaded.take_if(|_| mode != RunMode::Once);
                });
            }));
            self.update_processing();
        }

        #[func]
        fn get_step_rate(&self) -> f64 {
            self.automatic.schedule.lock().steps.rate
        }

        #[func]
        fn set_step_rate(&self, rate: f64) {
            let checked = within("step_rate", rate, 1e-3..=1e6);
            self.stage.outcome(checked.map(|rate| self.automatic.change(|schedule| schedule.steps.rate = rate)));
        }

        #[func]
        fn get_max_steps_per_frame(&self) -> i64 {
            self.automatic.schedule.lock().steps.most as i64
        }

        #[func]
        fn set_max_steps_per_frame(&self, steps: i64) {
            let checked = within("max_steps_per_frame", steps, 1..=4096);
            self.stage.outcome(checked.map(|steps| self.automatic.schedule.lock().steps.most = steps as u64));
        }

        #[func]
        fn get_clock_frame(&self) -> i64 {
            self.pipeline().clock.lock().frame.into()
        }

        #[func]
        fn set_clock_frame(&self, frame: i64) {
            let checked = within("clock_frame", frame, 0..=i32::MAX.into());
            self.stage.outcome(checked.map(|frame| self.pipeline().clock.lock().frame = frame as u32));
        }

        #[func]
        fn get_clock_time(&self) -> f64 {
            let has_run = self.pipeline().clock.lock().delta > 0.0;
            let delta = if has_run { self.automatic.next_delta() } else { 0.0 };
            self.pipeline().next_clock(delta).time
        }

        #[func]
        fn set_clock_time(&self, time: f64) {
            self.stage.outcome(within("clock_time", time, -1e15..=1e15).map(|time| {
                let mut clock = self.pipeline().clock.lock();
                (clock.time, clock.is_time_set) = (time, true);
            }));
        }

        #[func]
        fn get_skipped_runs(&self) -> i64 {
            self.automatic.schedule.lock().throttle.skipped() as i64
        }

        #[func]
        fn set_run_in_editor(&mut self, enabled: bool) {
            self.run_in_editor = enabled;
            self.update_processing();
        }

        #[func]
        fn get_max_frames_in_flight(&self) -> i64 {
            self.automatic.schedule.lock().max_frames_in_flight as i64
        }

        #[func]
        fn set_max_frames_in_flight(&self, frames: i64) {
            let checked = unsigned("max_frames_in_flight", frames);
            self.stage.outcome(checked.map(|frames| self.automatic.schedule.lock().max_frames_in_flight = frames as u64));
        }

        #[func]
        fn get_iterations(&self) -> i64 {
            self.pipeline().settings().iterations.into()
        }

        #[func]
        fn set_iterations(&self, iterations: i64) {
            let checked = unsigned("iterations", iterations);
            self.stage.outcome(checked.map(|count| self.stage.change_pipeline(|settings| settings.iterations = count as u32)));
        }

        #[func]
        fn get_stages(&self) -> Array<Option<Gd<Node>>> {
            let list: &dyn Any = &*self.pipeline().settings().stages;
            list.downcast_ref().map(NodeList::array).unwrap_or_default()
        }

        #[func]
        fn set_stages(&self, stages: Array<Option<Gd<Node>>>) {
            let list = NodeList::new(stages);
            if let Err(fault) = self.stage.check_list(&Tree, &*list) {
                report(&fault);
                return;
            }
            self.stage.change_pipeline(|settings| settings.stages = list);
            self.stage.rewire();
        }

        #[func]
        fn get_profile(&self) -> bool {
            self.pipeline().settings().profile
        }

        #[func]
        fn set_profile(&self, enabled: bool) {
            self.stage.change_pipeline(|settings| settings.profile = enabled);
        }
    }
);

#[godot_api]
impl INode for ComputePipeline {
    fn init(base: Base<Node>) -> Self {
        new_stage!(base, Kind::pipeline(NodeList::new(Array::new())), |stage| {
            run_mode: PhantomVar::default(),
            step_rate: PhantomVar::default(),
            max_steps_per_frame: PhantomVar::default(),
            clock_frame: PhantomVar::default(),
            clock_time: PhantomVar::default(),
            iterations: PhantomVar::default(),
            stages: PhantomVar::default(),
            run_in_editor: false,
            max_frames_in_flight: PhantomVar::default(),
            skipped_runs: PhantomVar::default(),
            profile: PhantomVar::default(),
            automatic: Automatic::new(stage),
        })
    }

    // Internal processing, so that a script on this node keeps its own `_process`.
    fn on_notification(&mut self, what: NodeNotification) {
        let tick = match what {
            NodeNotification::INTERNAL_PROCESS => Tick::Frame(self.base().get_process_delta_time()),
            NodeNotification::INTERNAL_PHYSICS_PROCESS => {
                Tick::Physics(self.base().get_physics_process_delta_time())
            }
            _ => {
                let stage = Arc::clone(&self.stage);
                let _reentrant = (what == NodeNotification::ENTER_TREE).then(|| self.base_mut());
                return stage.notify(what);
            }
        };
        self.stage.notify(what);
        if !self.automatic.fall_due(tick) && !self.stage.options().every_frame {
            self.base_mut().set_process_internal(false);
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
    fn pipeline(&self) -> &Pipeline {
        self.stage.pipeline().expect("it is a pipeline")
    }

    /// After a reset or a load. What is `loaded` comes from a state in which the pipeline had run.
    pub(super) fn start_again(&mut self, loaded: Option<Loaded>) {
        self.automatic
            .change(|schedule| (schedule.has_run_once, schedule.loaded) = (false, loaded));
        self.update_processing();
    }

    fn update_processing(&mut self) {
        let is_active = self.run_in_editor || !Engine::singleton().is_editor_hint();
        let mode = if is_active {
            self.automatic.schedule.lock().mode
        } else {
            RunMode::Manual
        };
        let needs_frames = mode != RunMode::Manual || self.stage.options().every_frame;
        self.base_mut().set_process_internal(needs_frames);
        self.base_mut()
            .set_physics_process_internal(mode == RunMode::Physics);
    }
}
