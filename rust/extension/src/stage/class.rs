//! The members that every stage class has. Rust classes cannot inherit from each other.

/// Declares a stage class from its struct and its `impl`, adding the common properties and
/// methods. The struct needs a field `stage: StageNode<_>`.
macro_rules! stage_class {
    // The docs are taken as tokens: as a `meta` they would not reach the F1 help.
    ($(#[$($meta:tt)*])* pub struct $class:ident { $($fields:tt)* } impl $_class:ident { $($members:tt)* }) => {
        $(#[$($meta)*])*
        #[derive(GodotClass)]
        #[class(tool, base = Node)]
        pub struct $class {
            /// Where the stage runs: one of the `BACKEND_*` constants of [ComputeServer].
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
            $($fields)*
        }

        #[godot_api]
        impl $class {
            $($members)*

            /// Runs the stage once. The job's result is `true`.
            #[func]
            fn run(&self) -> Gd<$crate::classes::ComputeJob> {
                $crate::classes::ComputeJob::of(self.stage.run())
            }

            /// The stage's configuration warnings, as the editor shows them: what a run would be
            /// refused for, and advice on speed and on other devices. Nothing runs.
            #[func]
            fn get_warnings(&self) -> PackedStringArray {
                $crate::editor::warnings(self.stage.base().node)
            }

            /// Makes the next run count as changed, for [member only_when_changed].
            #[func]
            fn invalidate(&self) {
                self.stage.base().invalidate();
            }

            #[func]
            fn get_backend(&self) -> i64 {
                self.stage.base().options().backend
            }

            #[func]
            fn set_backend(&self, backend: i64) {
                self.stage.outcome($crate::context::backend_lane(backend).map(|lane| {
                    self.stage.base().change(|options| (options.backend, options.lane) = (backend, lane));
                }));
            }

            #[func]
            fn is_enabled(&self) -> bool {
                self.stage.base().options().enabled
            }

            #[func]
            fn set_enabled(&self, enabled: bool) {
                self.stage.base().change(|options| options.enabled = enabled);
            }

            #[func]
            fn is_only_when_changed(&self) -> bool {
                self.stage.base().options().only_when_changed
            }

            #[func]
            fn set_only_when_changed(&self, enabled: bool) {
                self.stage.base().change(|options| options.only_when_changed = enabled);
            }
        }
    };
}
pub(crate) use stage_class;
