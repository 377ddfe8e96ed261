//! The members that every stage class has. Rust classes cannot inherit from each other.

/// Declares a stage class from its struct and its `impl`, adding the common properties and
/// methods, and the fields `stage` and `base`.
macro_rules! stage_class {
    // The docs are taken as tokens: as a `meta` they would not reach the F1 help.
    ($(#[$($meta:tt)*])* pub struct $class:ident { $($fields:tt)* } impl $_class:ident { $($members:tt)* }) => {
        $(#[$($meta)*])*
        #[derive(GodotClass)]
        #[class(tool, base = Node)]
        pub struct $class {
            $($fields)*
            /// Where the stage runs: one of the `BACKEND_*` constants of [ComputeServer].
            #[export_group(name = "Running")]
            #[export(enum = (Auto, Frame, Background, CPU))]
            #[var(get, set)]
            backend: PhantomVar<i64>,
            /// A disabled stage is left out by [method run] and by pipelines.
            #[export]
            #[var(get = is_enabled, set)]
            enabled: PhantomVar<bool>,
            /// Makes [method run] and pipelines skip the stage unless its shader, its explicitly
            /// set parameters, its bindings or its size have changed since it last ran. New
            /// contents of a resource are no change; see [method invalidate].
            #[export]
            #[var(get = is_only_when_changed, set)]
            only_when_changed: PhantomVar<bool>,
            /// In a pipeline that runs in fixed steps or physics ticks, leaves the stage out of the
            /// steps and runs it once after them in each frame. Its parameter `step_fraction` then
            /// says how far the frame lies between the last two steps, for smooth drawing. In any
            /// pipeline that runs by itself, such a stage obeys its own [member Node.process_mode].
            #[export]
            #[var(get = is_every_frame, set)]
            every_frame: PhantomVar<bool>,
            /// Among the work that is ready on [constant ComputeServer.BACKEND_BACKGROUND] or
            /// [constant ComputeServer.BACKEND_CPU], the highest priority goes first. Work that a
            /// run waits for inherits its priority, and nothing overtakes earlier work on the same
            /// resources. A stage in a pipeline's run takes that run's priority.
            #[export]
            #[var(get, set)]
            priority: PhantomVar<i64>,
            stage: $crate::classes::stage_node::OwnedStage,
            base: Base<Node>,
        }

        #[godot_api]
        impl $class {
            $($members)*

            /// Runs the stage once. The job's result is `true`.
            #[func(gd_self)]
            fn run(this: Gd<Self>) -> Gd<$crate::classes::ComputeJob> {
                $crate::classes::ComputeJob::of($crate::classes::stage_node::StageNode::of(&this).run())
            }

            /// Compiles all that a run would need, on another thread, and runs nothing. Await the
            /// job on a loading screen, and the first run starts at once.
            #[func]
            fn warm_up(&self) -> Gd<$crate::classes::ComputeJob> {
                $crate::classes::ComputeJob::of(self.stage.warm_up())
            }

            /// The stage's configuration warnings, as the editor shows them: what a run would be
            /// refused for, and what will go wrong on the project's targets. Nothing runs.
            #[func]
            fn get_warnings(&self) -> PackedStringArray {
                $crate::classes::warnings::of(self.stage.node)
            }

            /// The notes that the inspector shows: advice on speed, and on devices that the project
            /// does not target.
            #[func]
            fn get_notes(&self) -> PackedStringArray {
                $crate::classes::warnings::advice_for(self.stage.node)
            }

            /// Makes the next run count as changed, for [member only_when_changed].
            #[func]
            fn invalidate(&self) {
                self.stage.invalidate();
            }

            #[func]
            fn get_backend(&self) -> i64 {
                $crate::convert::to_backend(self.stage.options().lane)
            }

            #[func]
            fn set_backend(&self, backend: i64) {
                self.stage.outcome($crate::convert::to_lane(backend).map(|lane| {
                    self.stage.change_options(|options| options.lane = lane);
                }));
            }

            #[func]
            fn get_priority(&self) -> i64 {
                self.stage.priority().into()
            }

            #[func]
            fn set_priority(&self, priority: i64) {
                self.stage.outcome($crate::convert::to_priority(priority).map(|priority| self.stage.set_priority(priority)));
            }

            #[func]
            fn is_enabled(&self) -> bool {
                self.stage.options().enabled
            }

            #[func]
            fn set_enabled(&self, enabled: bool) {
                self.stage.change_options(|options| options.enabled = enabled);
            }

            #[func]
            fn is_every_frame(&self) -> bool {
                self.stage.options().every_frame
            }

            #[func]
            fn set_every_frame(&mut self, enabled: bool) {
                self.stage.change_options(|options| options.every_frame = enabled);
                if enabled {
                    self.base_mut().set_process_internal(true);
                }
            }

            #[func]
            fn is_only_when_changed(&self) -> bool {
                self.stage.options().only_when_changed
            }

            #[func]
            fn set_only_when_changed(&self, enabled: bool) {
                self.stage.change_options(|options| options.only_when_changed = enabled);
            }
        }
    };
}

/// The value of a stage class, given its own fields. They may use the stage under the name `$stage`.
macro_rules! new_stage {
    ($base:ident, $kind:expr, $(|$stage:ident|)? { $($fields:tt)* }) => {{
        let stage = $crate::classes::stage_node::OwnedStage::of_node(&$base, $kind);
        $(let $stage = std::sync::Arc::clone(&stage);)?
        Self {
            backend: PhantomVar::default(),
            enabled: PhantomVar::default(),
            only_when_changed: PhantomVar::default(),
            every_frame: PhantomVar::default(),
            priority: PhantomVar::default(),
            $($fields)*
            stage,
            base: $base,
        }
    }};
}
pub(crate) use new_stage;
pub(crate) use stage_class;
