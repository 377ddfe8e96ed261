use std::sync::Arc;

use compute_nodes_graph::{KernelSettings, Kind, Report, Scene, Size, SizeMode, is_internal};
use compute_nodes_runtime::{Code, Fault, unsigned};
use godot::classes::notify::NodeNotification;
use godot::classes::{Engine, RdShaderFile};
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::{PropertyInfo, PropertyUsageFlags};

use super::resource_node::buffer_id;
use super::stage_class::{new_stage, stage_class};
use super::suggestions::{suggest, suggest_versions};
use super::warnings::survey_around;
use super::{ComputeBuffer, ComputeJob, interface};
use crate::convert::{Optional, checked_extent, choice, to_extent};
use crate::engine::{Tree, put_instances_back, set_instances_aside};
use crate::registry::{self, id_of};
use crate::sources::{link, reload, shader_file};

stage_class!(
    /// Runs one compute shader.
    ///
    /// The shader's ports and parameters appear as the properties
    /// `binding/<port>`, `binding_age/<port>` and
    /// `shader_parameter/<name>`.
    /// ```gdscript
    /// $Scale.bind("data", $Numbers)
    /// $Scale.set_shader_parameter("factor", 2.0)
    /// $Scale.dispatch()
    /// ```
    pub struct ComputeKernel {
        /// Which entry of the shader's `#[versions]` section to run.
        #[export]
        #[var(set)]
        shader_version: StringName,
        /// An imported `.glsl`, `.comp` or `.wgsl` file, or a
        /// result of [method ComputeServer.compile]. Saving the file or one of its includes updates
        /// the kernel, in the editor and in a game run from it; code that does not compile leaves
        /// the last good code running.
        #[export]
        #[var(get, set)]
        shader: Option<Gd<RdShaderFile>>,

        /// The invocations for [constant SIZE_INVOCATIONS], or the workgroups for
        /// [constant SIZE_GROUPS]. Setting it leaves [constant SIZE_AUTO].
        #[export_group(name = "Size")]
        #[export]
        #[var(get, set)]
        size: PhantomVar<Vector3i>,
        /// The port whose size [constant SIZE_PORT] takes. Setting it leaves [constant SIZE_AUTO].
        #[export]
        #[var(get, set)]
        size_port: PhantomVar<GString>,
        /// The buffer with three `uint` workgroup counts, for [constant SIZE_INDIRECT].
        #[export]
        #[var(get, set)]
        indirect_buffer: PhantomVar<Option<Gd<ComputeBuffer>>>,
        /// Where those counts start in [member indirect_buffer], in bytes.
        #[export]
        #[var(get, set)]
        indirect_offset: PhantomVar<i64>,
        /// Where the size comes from when none is passed: one of the `SIZE_*` constants.
        #[export(enum = (Auto, Port, Invocations, Groups, Indirect))]
        #[var(get, set)]
        size_mode: PhantomVar<i64>,
        /// Keeps invocations past the size from running. It cannot apply to a shader with
        /// barriers or subgroup operations, nor to a size in workgroups.
        #[export]
        #[var(get, set)]
        bounds_guard: PhantomVar<bool>,
        /// For debugging: runs the kernel on one thread of the CPU, whatever its backend, and fails
        /// the job at the first access out of range, naming the port, the index, the length, the
        /// invocation and the line.
        #[export_group(name = "Debugging")]
        #[export]
        #[var(get, set)]
        check_bounds: PhantomVar<bool>,
        /// As [member check_bounds], for the first NaN or infinity that is stored to a port, and the
        /// first load past a buffer's live count.
        #[export]
        #[var(get, set)]
        check_values: PhantomVar<bool>,
    }

    impl ComputeKernel {
        /// The size on which the runtime arrays and images that the shader stores to agree. Where
        /// that would be a guess, it is an error that lists the choices.
        #[constant]
        const SIZE_AUTO: i32 = SizeMode::Auto as i32;
        /// The size of the resource at [member size_port].
        #[constant]
        const SIZE_PORT: i32 = SizeMode::Port as i32;
        /// [member size] invocations.
        #[constant]
        const SIZE_INVOCATIONS: i32 = SizeMode::Invocations as i32;
        /// [member size] workgroups.
        #[constant]
        const SIZE_GROUPS: i32 = SizeMode::Groups as i32;
        /// The workgroups that [member indirect_buffer] holds when the kernel runs.
        #[constant]
        const SIZE_INDIRECT: i32 = SizeMode::Indirect as i32;

        /// Binds a resource to a port, or with `null` unbinds it. A port is named by its
        /// instance name, its block name, its array's name or `Vector2i(set, binding)`. The ports `grid` and
/// `flow`, which their include files declare, take a [ComputeGrid] and a [ComputeFlowField].
        /// [param age] picks an older copy of a resource that has a history.
        #[func]
        fn bind(&self, port: Variant, resource: Variant, #[opt(default = 0)] age: i64) -> Error {
            self.stage.outcome(self.stage.bind_port(&port, &resource, age))
        }

        /// Chooses how a port samples, with the `FILTER_*` and `REPEAT_*`
        /// constants of [ComputeTexture]. `null` leaves a setting to the
        /// [ComputeTexture]; other textures are then sampled linearly and do not repeat.
        #[func]
        fn set_sampler(&self, port: Variant, filter: Variant, #[opt(default = Optional::nil())] repeat: Optional) -> Error {
            self.stage.outcome(self.stage.set_sampler(&port, &filter, &repeat.0))
        }

        /// Sets a push constant, a specialization constant or a member of an unbound block, or with
        /// `null` unsets it. `block.member` settles an ambiguous name.
        #[cfg(false)] // Only its help is taken from here; see `hot_calls.rs`.
        #[func]
        fn set_shader_parameter(&self, name: StringName, value: Variant) -> Error {}

        /// The value set on this kernel, or else the shader's default.
        #[func]
        fn get_shader_parameter(&self, name: StringName) -> Variant {
            self.stage.get_shader_parameter(&name)
        }

        /// Runs the shader for [param size] invocations (an [int], a [Vector2i] or a [Vector3i]),
        /// rounded up to whole workgroups. With no size, [member size_mode] decides.
        #[cfg(false)] // Only its help is taken from here; see `hot_calls.rs`.
        #[func]
        fn dispatch(&self, #[opt(default = Optional::nil())] size: Optional) -> Gd<ComputeJob> {}

        /// As [method dispatch], but with no job, which makes it much cheaper in a loop. It cannot
        /// be awaited or cancelled, and a failure after it has been queued is only logged.
        #[cfg(false)] // Only its help is taken from here; see `hot_calls.rs`.
        #[func]
        fn queue_dispatch(&self, #[opt(default = Optional::nil())] size: Optional) -> Error {}

        /// Runs the shader for this many workgroups (an [int], a [Vector2i] or a [Vector3i]).
        #[func]
        fn dispatch_groups(&self, groups: Variant) -> Gd<ComputeJob> {
            ComputeJob::of(self.stage.dispatch(to_extent("groups", &groups).map(|groups| Some(Size::Groups(groups)))))
        }

        /// Runs as many workgroups as three `uint`s say, [param offset] bytes into the
        /// ComputeBuffer [param buffer]. Each is clamped to the device's limit.
        #[func]
        fn dispatch_indirect(&self, buffer: Variant, #[opt(default = 0)] offset: i64) -> Gd<ComputeJob> {
            let size = || Ok(Some(Size::Indirect(buffer_id(&buffer)?, unsigned("offset", offset)? as u32)));
            ComputeJob::of(self.stage.dispatch(size()))
        }

        /// What the shader declares: `local_size`, and `ports` and
        /// `parameters`, each a Dictionary by name. A buffer's port has its `members`, an image's its
        /// `format` and `dimension`, and a parameter its `hints`. Empty without a working shader.
        #[func]
        fn get_interface(&self) -> VarDictionary {
            let Ok(shader) = self.settings().shader() else {
                return VarDictionary::new();
            };
            let code = self.stage.specialized(&Tree, &shader);
            let local_size = code.map_or(shader.interface().local_size, |code| code.interface().local_size);
            interface::describe(&shader.signature, local_size)
        }

        #[func]
        fn get_shader(&self) -> Option<Gd<RdShaderFile>> {
            self.shader.clone().inspect(link::restore)
        }

        #[func]
        fn set_shader(&mut self, shader: Option<Gd<RdShaderFile>>) {
            let version = self.shader_version.clone();
            self.load(shader, version, true);
        }

        #[func]
        fn _reload_shader(&mut self) {
            if let Some(file) = &self.shader {
                self.stage.reload(file, &self.shader_version);
                self.base_mut().notify_property_list_changed();
            }
        }

        #[func]
        fn set_shader_version(&mut self, version: StringName) {
            let shader = self.shader.clone();
            self.load(shader, version, false);
        }

        #[func]
        fn get_bounds_guard(&self) -> bool {
            self.settings().bounds_guard
        }

        #[func]
        fn set_bounds_guard(&self, enabled: bool) {
            self.stage.change_kernel(|settings| settings.bounds_guard = enabled);
        }

        #[func]
        fn get_check_bounds(&self) -> bool {
            self.settings().checks.bounds
        }

        #[func]
        fn set_check_bounds(&self, enabled: bool) {
            self.stage.change_kernel(|settings| settings.checks.bounds = enabled);
        }

        #[func]
        fn get_check_values(&self) -> bool {
            self.settings().checks.values
        }

        #[func]
        fn set_check_values(&self, enabled: bool) {
            self.stage.change_kernel(|settings| settings.checks.values = enabled);
        }

        #[func]
        fn get_size(&self) -> Vector3i {
            Vector3i::from_array(self.settings().size.map(|side| side as i32))
        }

        #[func]
        fn set_size(&self, size: Vector3i) {
            self.change(checked_extent("size", size.to_array().map(i64::from)), |settings, size| {
                settings.size = size;
                leave_auto(settings, SizeMode::Invocations);
            });
        }

        #[func]
        fn get_size_port(&self) -> GString {
            self.settings().size_port.as_str().into()
        }

        #[func]
        fn set_size_port(&self, port: GString) {
            let port = port.to_string();
            let shader = self.settings().shader().ok().filter(|_| !port.is_empty());
            let known = shader.map(|shader| shader.signature.port(&port)).transpose();
            self.change(known.map_err(|error| Fault::from(error).at("size_port")), |settings, _| {
                if !port.is_empty() {
                    leave_auto(settings, SizeMode::Port);
                }
                settings.size_port = port;
            });
        }

        #[func]
        fn get_indirect_buffer(&self) -> Option<Gd<ComputeBuffer>> {
            registry::object(self.settings().indirect_buffer?)
        }

        #[func]
        fn set_indirect_buffer(&self, buffer: Option<Gd<ComputeBuffer>>) {
            self.stage.change_kernel(|settings| settings.indirect_buffer = buffer.as_ref().map(id_of));
        }

        #[func]
        fn get_indirect_offset(&self) -> i64 {
            self.settings().indirect_offset.into()
        }

        #[func]
        fn set_indirect_offset(&self, offset: i64) {
            self.change(unsigned("indirect_offset", offset), |settings, offset| settings.indirect_offset = offset as u32);
        }

        #[func]
        fn get_size_mode(&self) -> i64 {
            self.settings().size_mode as i64
        }

        #[func]
        fn set_size_mode(&self, mode: i64) {
            self.change(choice("size_mode", "SIZE_*", &SizeMode::ALL, mode), |settings, mode| settings.size_mode = mode);
        }
    }
);

#[godot_api]
impl INode for ComputeKernel {
    fn init(base: Base<Node>) -> Self {
        new_stage!(base, Kind::kernel(), {
            shader_version: StringName::default(),
            shader: None,
            bounds_guard: PhantomVar::default(),
            check_bounds: PhantomVar::default(),
            check_values: PhantomVar::default(),
            size: PhantomVar::default(),
            size_port: PhantomVar::default(),
            indirect_buffer: PhantomVar::default(),
            indirect_offset: PhantomVar::default(),
            size_mode: PhantomVar::default(),
        })
    }

    fn on_notification(&mut self, what: NodeNotification) {
        match what {
            NodeNotification::ENTER_TREE => {
                reload::follow(&self.to_gd().upcast(), None, self.shader.as_ref())
            }
            NodeNotification::EDITOR_PRE_SAVE => self.set_instances_aside(),
            NodeNotification::EDITOR_POST_SAVE => put_instances_back(),
            _ => {}
        }
        let stage = Arc::clone(&self.stage);
        let _reentrant = (what == NodeNotification::ENTER_TREE).then(|| self.base_mut());
        stage.notify(what);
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

    fn on_validate_property(&self, property: &mut PropertyInfo) {
        // Loading these would take the kernel out of the automatic mode that it was saved in.
        let implies_mode =
            property.property_name == "size" || property.property_name == "size_port";
        if implies_mode && self.settings().size_mode == SizeMode::Auto {
            property.usage = PropertyUsageFlags::EDITOR;
        }
        suggest_versions(property, self.shader.as_ref(), &self.shader_version);
        if property.property_name == "size_port" {
            let shader = self.settings().shader();
            let ports = shader.iter().flat_map(|shader| &shader.signature.ports);
            let sized = ports.filter(|port| !is_internal(port) && port.parameter_block.is_none());
            suggest(property, sized.map(|port| port.name.clone()));
        }
    }
}

impl ComputeKernel {
    fn settings(&self) -> KernelSettings {
        self.stage.kernel().expect("it is a kernel")
    }

    fn set_instances_aside(&mut self) {
        let node = self.stage.node;
        let _reentrant = self.base_mut();
        let survey = survey_around(node);
        survey
            .reports
            .get(&node)
            .into_iter()
            .flat_map(Report::written)
            .for_each(set_instances_aside);
    }

    fn change<T>(&self, checked: Result<T, Fault>, change: impl FnOnce(&mut KernelSettings, T)) {
        self.stage.outcome(
            checked.map(|value| self.stage.change_kernel(|settings| change(settings, value))),
        );
    }

    fn load(&mut self, file: Option<Gd<RdShaderFile>>, version: StringName, is_new_file: bool) {
        let loaded = file
            .as_ref()
            .map(|file| shader_file::load(file, &version, "shader_version"));
        let file_name = file
            .as_ref()
            .map(shader_file::file_name)
            .unwrap_or_default();
        // A new file may get its version next; the first dispatch says if it did not.
        let fault = loaded
            .clone()
            .and_then(|shader| {
                shader
                    .and_then(|shader| self.stage.check_backend(&Tree, &shader))
                    .err()
            })
            .filter(|fault| !(is_new_file && fault.code == Code::Unconfigured));
        if let Some((fault, file)) = fault.clone().zip(file.as_ref()) {
            let label = Tree.label(self.stage.node);
            shader_file::report(
                file,
                &version,
                &fault.at(format_args!("{label} ({file_name})")),
            );
        }
        // A broken shader replaces no working one, but a scene must not lose its reference.
        if fault.is_none()
            || self.settings().shader().is_err()
            || Engine::singleton().is_editor_hint()
        {
            reload::follow(&self.to_gd().upcast(), self.shader.as_ref(), file.as_ref());
            (self.shader, self.shader_version) = (file, version);
            self.stage.set_shader(loaded, file_name);
            self.stage.rewire();
            self.base_mut().notify_property_list_changed();
        }
    }
}

fn leave_auto(settings: &mut KernelSettings, mode: SizeMode) {
    if settings.size_mode == SizeMode::Auto {
        settings.size_mode = mode;
    }
}
