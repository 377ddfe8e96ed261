use std::sync::Arc;

use compute_nodes_graph::{NodeId, Resource, Scene};
use compute_nodes_runtime::library::words;
use compute_nodes_runtime::{
    Fault, Job, Native, Part, Populations, Reshape, Shapes, Workspace, unsigned,
};
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::prelude::*;
use godot::register::info::{PropertyInfo, PropertyUsageFlags};

use super::elements::Elements;
use super::initial::InitialData;
use super::job::Decoder;
use super::resource_node::{ResourceNode, buffer_id};
use super::suggestions::suggest_fields;
use super::watch::AutoRead;
use super::{ComputeJob, warnings};
use crate::convert::{readout_to_variant, to_element_type, with_data};
use crate::device::{runtime, wait};
use crate::engine::Tree;
use crate::log::{outcome, report, report_failure};
use crate::registry;

/// An array that compute shaders read and write.
///
/// Its element type comes from the ports that it is bound to, and its contents move between the
/// CPU and the devices only when something needs them there.
/// ```gdscript
/// $Numbers.write(PackedFloat32Array([1, 2, 3]))
/// $Double.bind("data", $Numbers)
/// $Double.dispatch()
/// print(await $Numbers.read().wait_async())
/// ```
/// [b]Note:[/b] Of the contents, only [member initial_data] is saved with the scene.
#[derive(GodotClass)]
#[class(tool, base = Node)]
pub struct ComputeBuffer {
    /// The type of the elements. With [constant ELEMENT_AUTO] it comes from the ports that the
    /// buffer is bound to, and before that from the first array written.
    #[export(enum = (Auto, Float, Int, Uint, Vec2, Vec3, Vec4, Ivec2, Ivec3, Ivec4, Uvec2, Uvec3, Uvec4, Mat2, Mat3, Mat4))]
    #[var(set)]
    element_type: i64,
    /// The number of elements. Changing it keeps the contents, and new elements are zero.
    #[export(range = (0.0, 1000000.0, or_greater, hide_slider))]
    #[var(get, set)]
    count: PhantomVar<i64>,
    /// How many older copies to keep. A kernel that stores to the buffer and also binds it at an
    /// older age rotates the copies first, so it reads the last state and writes the next.
    #[export(range = (0.0, 16.0))]
    #[var(get, set)]
    history: PhantomVar<i64>,
    /// Another buffer, whose [member count] and live count this one then has. Every sort, compaction and
    /// reordering moves the two together, and elements that are appended there start as zeros here.
    #[export]
    #[var(get, set)]
    follows: PhantomVar<Option<Gd<ComputeBuffer>>>,
    /// Another buffer, whose first `uint` says how many elements are alive.
    /// [member count] is then the capacity, and dispatches and [method read] follow the counter.
    /// Of several buffers that share one, only the first that was given it sets the count and can [method append].
    #[export]
    #[var(get, set)]
    counter: PhantomVar<Option<Gd<ComputeBuffer>>>,
    /// Gives the buffer a [member counter] of its own. [member count] is then the capacity. The elements
    /// that have been written are alive, and [method append] or a shader's `APPEND` adds more.
    #[export]
    #[var(get = is_counted, set)]
    counted: PhantomVar<bool>,
    /// Makes the parent pipeline clear the buffer at the start of each run. With a counter, only
    /// the live count is set to 0, and with [member auto_drain] the elements are drained first.
    #[export]
    #[var(get = is_clear_on_run, set)]
    clear_on_run: PhantomVar<bool>,
    /// Drains the buffer after each frame that wrote it, and emits [signal drained].
    #[export]
    #[var(set)]
    auto_drain: bool,
    /// How many elements have not fitted, as far as is known yet: the news takes a few frames.
    #[var(get, no_set)]
    dropped_count: PhantomVar<i64>,
    /// What the buffer starts with, and gets again from [method ComputePipeline.reset_state]: data as
    /// for [method write]. [member count] grows to hold it, and other elements are zero. With a
    /// [member counter] these are the live ones, unless that has initial data of its own.
    #[var(get, set, usage_flags = [DEFAULT, NIL_IS_VARIANT])]
    initial_data: PhantomVar<Variant>,
    /// Emits [signal data_ready] for each frame that wrote the buffer.
    #[export_group(name = "Auto Read", prefix = "auto_read_")]
    #[export]
    #[var(set)]
    auto_read: bool,
    /// The first element that [member auto_read] reads.
    #[export]
    #[var(set)]
    auto_read_first: i64,
    /// How many elements [member auto_read] reads; -1 means up to the end.
    #[export]
    #[var(set)]
    auto_read_count: i64,
    /// The one field that [member auto_read] reads; empty means whole elements.
    #[export]
    #[var(set)]
    auto_read_field: GString,
    /// The counter that is its hidden child, and whether a stage has asked for that and not the scene.
    own_counter: Option<(NodeId, bool)>,
    pub(super) initial: InitialData,
    workspace: Arc<Workspace>,
    resource: ResourceNode,
    base: Base<Node>,
}

#[godot_api]
impl INode for ComputeBuffer {
    fn init(base: Base<Node>) -> Self {
        let handle = runtime().change(|state| state.new_buffer("ComputeBuffer"));
        Self {
            element_type: Self::ELEMENT_AUTO.into(),
            count: PhantomVar::default(),
            history: PhantomVar::default(),
            follows: PhantomVar::default(),
            counter: PhantomVar::default(),
            counted: PhantomVar::default(),
            clear_on_run: PhantomVar::default(),
            auto_drain: false,
            dropped_count: PhantomVar::default(),
            initial_data: PhantomVar::default(),
            initial: InitialData::default(),
            own_counter: None,
            workspace: Arc::default(),
            auto_read: false,
            auto_read_first: 0,
            auto_read_count: -1,
            auto_read_field: GString::new(),
            resource: ResourceNode::new(&base, handle, Resource::Buffer),
            base,
        }
    }

    fn get_configuration_warnings(&self) -> PackedStringArray {
        warnings::of(self.resource.node())
    }

    fn on_notification(&mut self, what: NodeNotification) {
        self.resource.notify(what);
        if what == NodeNotification::READY && self.initial.fault.is_some() {
            self.apply_initial_data();
        }
    }

    fn on_validate_property(&self, property: &mut PropertyInfo) {
        let is_of_leader = ["count", "counter", "counted"]
            .iter()
            .any(|name| property.property_name == *name);
        if is_of_leader && self.get_follows().is_some() {
            property.usage = PropertyUsageFlags::EDITOR | PropertyUsageFlags::READ_ONLY;
        } else if property.property_name == "counted" && matches!(self.own_counter, Some((_, true)))
        {
            // A counter that was made for it is no part of the scene, so no path could find it again.
            property.usage = PropertyUsageFlags::EDITOR;
        } else if property.property_name == "counter" && self.is_counted() {
            property.usage = PropertyUsageFlags::EDITOR | PropertyUsageFlags::READ_ONLY;
        } else if property.property_name == "auto_read_field" {
            suggest_fields(property, Some(self.resource.node()));
        } else if property.property_name == "initial_data" {
            property.variant_type = self.initial.edited_type(self.resource.id());
        }
    }
}

#[godot_api]
impl ComputeBuffer {
    /// The type comes from ports, or from the first array written.
    #[constant]
    const ELEMENT_AUTO: i32 = 0;
    /// GLSL's `float`.
    #[constant]
    const ELEMENT_FLOAT: i32 = 1;
    /// GLSL's `int`.
    #[constant]
    const ELEMENT_INT: i32 = 2;
    /// GLSL's `uint`.
    #[constant]
    const ELEMENT_UINT: i32 = 3;
    /// GLSL's `vec2`.
    #[constant]
    const ELEMENT_VEC2: i32 = 4;
    /// GLSL's `vec3`.
    #[constant]
    const ELEMENT_VEC3: i32 = 5;
    /// GLSL's `vec4`.
    #[constant]
    const ELEMENT_VEC4: i32 = 6;
    /// GLSL's `ivec2`.
    #[constant]
    const ELEMENT_IVEC2: i32 = 7;
    /// GLSL's `ivec3`.
    #[constant]
    const ELEMENT_IVEC3: i32 = 8;
    /// GLSL's `ivec4`.
    #[constant]
    const ELEMENT_IVEC4: i32 = 9;
    /// GLSL's `uvec2`.
    #[constant]
    const ELEMENT_UVEC2: i32 = 10;
    /// GLSL's `uvec3`.
    #[constant]
    const ELEMENT_UVEC3: i32 = 11;
    /// GLSL's `uvec4`.
    #[constant]
    const ELEMENT_UVEC4: i32 = 12;
    /// GLSL's `mat2`.
    #[constant]
    const ELEMENT_MAT2: i32 = 13;
    /// GLSL's `mat3`.
    #[constant]
    const ELEMENT_MAT3: i32 = 14;
    /// GLSL's `mat4`.
    #[constant]
    const ELEMENT_MAT4: i32 = 15;

    /// With [member auto_read], follows each frame that wrote the buffer, a few frames later.
    #[signal]
    fn data_ready(data: Variant);

    /// With [member auto_drain], gives what [method drain] would, that of earlier runs first.
    /// [param dropped] is how many have not fitted since the last signal.
    #[signal]
    fn drained(data: Variant, dropped: i64);

    /// Adds elements after the live ones, or with no counter at the end. [param data] is as for
    /// [method write], or one element, or a [Dictionary] with an array for each field. What does
    /// not fit goes to [member dropped_count].
    #[func]
    fn append(&self, data: Variant) -> Error {
        self.elements()
            .append(&data)
            .map_or_else(|fault| report(&fault), |()| Error::OK)
    }

    /// Sets members of each live element whose [param field] is one of the [param keys], in call order and
    /// with no read-back. [param values] has for each member one value, or an array with one for each key.
    /// ```gdscript
    /// $Units.update("id", [7, 9], {group = 2, health = [50.0, 80.0]})
    /// ```
    #[func]
    fn update(&self, field: GString, keys: Variant, values: Variant) -> Error {
        self.elements()
            .update(&field, &keys, &values)
            .map_or_else(|fault| report(&fault), |()| Error::OK)
    }

    /// Reads the live elements and sets the live count to 0. In a buffer that has no counter, or that
    /// [member follows] another, it sets the elements to zero instead, so that sums arrive exactly once.
    #[func]
    fn drain(&self) -> Gd<ComputeJob> {
        ComputeJob::reading(self.elements().drain())
    }

    /// Gives the first live element whose [param field] has this value, or `null` if none has. The
    /// field must be a number or a vector; for a buffer of those, name no field.
    #[func]
    fn find(&self, field: GString, value: Variant) -> Gd<ComputeJob> {
        ComputeJob::reading(self.elements().find(&field, &value))
    }

    /// The RID from [method get_rid] is out of date, after a resize or a rotation.
    #[signal]
    fn rid_changed();

    /// Writes elements from index [param first] on, and grows the buffer if need be. A
    /// [PackedByteArray] is taken as raw elements. Older copies stay as they are.
    #[func]
    fn write(&self, data: Variant, #[opt(default = 0)] first: i64) -> Error {
        with_data(&data, |data| {
            self.resource
                .change(|state, id| state.write(id, &data, first))
        })
    }

    /// Replaces the elements and [member count], in every older copy too. With a [member counter]
    /// they are the live ones, and the capacity does not shrink.
    #[func]
    fn set_data(&self, data: Variant) -> Error {
        with_data(&data, |data| {
            self.resource.change(|state, id| state.set_data(id, &data))
        })
    }

    /// Writes one member of each struct element from an array, or sets a member that stands
    /// before the array in the block. The other members keep their values.
    #[func]
    fn write_field(&self, name: GString, data: Variant, #[opt(default = 0)] first: i64) -> Error {
        with_data(&data, |data| {
            self.resource
                .change(|state, id| state.write_field(id, &name.to_string(), &data, first))
        })
    }

    /// Writes raw bytes, and grows the buffer by whole elements if need be.
    #[func]
    fn write_bytes(&self, bytes: PackedByteArray, #[opt(default = 0)] offset: i64) -> Error {
        self.resource
            .change(|state, id| state.write_bytes(id, bytes.as_slice(), offset))
    }

    /// Reads [param count] elements, or with -1 all from [param first] on, as they are after the
    /// work queued so far. With a [member counter], only live elements are read.
    #[func]
    fn read(
        &self,
        #[opt(default = 0)] first: i64,
        #[opt(default = -1)] count: i64,
    ) -> Gd<ComputeJob> {
        ComputeJob::reading(self.start_read(Part::Elements { first, count }))
    }

    /// Reads one member of each struct element as an array, or the value of a member that stands
    /// before the array in the block.
    #[func]
    fn read_field(
        &self,
        name: GString,
        #[opt(default = 0)] first: i64,
        #[opt(default = -1)] count: i64,
    ) -> Gd<ComputeJob> {
        ComputeJob::reading(self.start_read(Part::Field {
            name: &name.to_string(),
            first,
            count,
        }))
    }

    /// Reads raw bytes as a [PackedByteArray]; a [param size] of -1 means up to the end.
    #[func]
    fn read_bytes(
        &self,
        #[opt(default = 0)] offset: i64,
        #[opt(default = -1)] size: i64,
    ) -> Gd<ComputeJob> {
        ComputeJob::reading(self.start_read(Part::Bytes { offset, size }))
    }

    /// Returns the elements now. This blocks if a device holds newer contents than the CPU, so
    /// prefer [method read] while the game runs.
    #[func]
    fn get_data(&self) -> Variant {
        let data = self.start_read(Part::ALL).and_then(|(job, decode)| {
            wait(&job).map_err(|fault| fault.at(self.resource.label()))?;
            report_failure(&job);
            if job.fault().is_some() {
                Ok(Variant::nil())
            } else {
                decode()
            }
        });
        data.inspect_err(|fault| _ = report(fault))
            .unwrap_or_default()
    }

    /// Sets every byte to zero, in every older copy too. [member count] stays. With a
    /// [member counter], no element is alive then. The buffers that follow it are cleared too.
    #[func]
    fn clear(&self) -> Error {
        self.resource.change(|state, id| state.clear(id))
    }

    /// Takes the count and the newest contents of another ComputeBuffer, with no read-back. With a
    /// [member counter] it takes the live count too, and the capacity does not shrink.
    #[func]
    fn copy_from(&self, other: Variant) -> Error {
        let other = buffer_id(&other).map_err(|fault| fault.at("copy_from"));
        self.resource
            .change(|state, id| state.copy_from(id, other?))
    }

    /// Rotates the copies by hand: each becomes one age older, and the oldest becomes the newest.
    #[func]
    fn swap(&self) -> Error {
        self.resource.change(|state, id| state.swap(id))
    }

    /// The GLSL name of the element type, such as `vec3` or `Boid`; empty
    /// while it is not known.
    #[func]
    fn get_element_name(&self) -> GString {
        self.resource.wire();
        let layout = runtime().look().buffer(self.resource.id()).layout.clone();
        let element = layout.map(|layout| layout.element.to_string());
        element.unwrap_or_default().as_str().into()
    }

    /// The storage buffer on the engine's main device. From now on that device always gets the
    /// newest contents. See [signal rid_changed] and [method mark_gpu_modified].
    #[func]
    fn get_rid(&self) -> Rid {
        self.resource.rid()
    }

    /// Stands for a storage buffer of [param byte_size] bytes that you own on the main device.
    /// It is never freed or resized, and every read asks the device.
    #[func]
    fn borrow_rid(&self, rid: Rid, byte_size: i64) -> Error {
        let checked = crate::device::check_loan(rid);
        self.resource.change(|state, id| {
            checked.and_then(|()| state.borrow(id, Native(rid.to_u64()), byte_size))
        })
    }

    /// Call this after your own code has written the buffer through its RID.
    #[func]
    fn mark_gpu_modified(&self) -> Error {
        self.resource
            .change(|state, id| state.mark_gpu_modified(id))
    }

    #[func]
    fn set_element_type(&mut self, element_type: i64) {
        let error = self
            .resource
            .change(|state, id| state.declare_element(id, to_element_type(element_type)?));
        if error == Error::OK {
            self.element_type = element_type;
        }
    }

    #[func]
    fn get_count(&self) -> i64 {
        runtime().look().buffer(self.resource.id()).count as i64
    }

    #[func]
    fn set_count(&self, count: i64) {
        if let Ok(Err(fault)) =
            usize::try_from(count).map(|new| self.elements().cut_live_count(new))
        {
            report(&fault);
            return;
        }
        self.resource.change(|state, id| state.set_count(id, count));
    }

    #[func]
    fn get_history(&self) -> i64 {
        runtime().look().history(self.resource.id()) as i64
    }

    #[func]
    fn set_history(&self, history: i64) {
        self.resource
            .change(|state, id| state.set_history(id, history));
    }

    #[func]
    fn get_follows(&self) -> Option<Gd<ComputeBuffer>> {
        let leader = runtime().look().buffer(self.resource.id()).follows;
        registry::object(registry::node_of(leader?)?)
    }

    #[func]
    fn set_follows(&mut self, leader: Option<Gd<ComputeBuffer>>) {
        let leader = leader.map(|leader| buffer_id(&leader.to_variant()));
        let was_counted = self.is_counted();
        self.resource
            .change(|state, id| state.set_follows(id, leader.transpose()?));
        if was_counted && !self.is_counted() {
            self.keep_own_counter(None, false);
        }
        self.base_mut().notify_property_list_changed();
    }

    #[func]
    fn get_counter(&self) -> Option<Gd<ComputeBuffer>> {
        registry::object(registry::node_of(
            runtime().counter_of(self.resource.id())?,
        )?)
    }

    #[func]
    fn set_counter(&self, counter: Option<Gd<ComputeBuffer>>) {
        let counter = counter
            .map(|counter| buffer_id(&counter.to_variant()))
            .transpose();
        self.resource
            .change(|state, id| state.set_counter(id, counter?));
        self.resource.watcher.follow_overflow();
    }

    #[func]
    fn is_counted(&self) -> bool {
        let counter = runtime()
            .counter_of(self.resource.id())
            .and_then(registry::node_of);
        self.own_counter
            .is_some_and(|(own, _)| Some(own) == counter)
    }

    #[func]
    fn set_counted(&mut self, enabled: bool) {
        match (enabled, self.is_counted()) {
            (true, true) => self.own_counter = self.own_counter.map(|(own, _)| (own, false)),
            (true, false) => {
                let given = self.give_counter(None);
                self.resource.or_report(given);
            }
            (false, true) => self.replace_own_counter(None, false),
            (false, false) => {}
        }
    }

    #[func]
    fn is_clear_on_run(&self) -> bool {
        self.resource.is_cleared_on_run()
    }

    #[func]
    fn set_clear_on_run(&mut self, enabled: bool) {
        self.resource.set_cleared_on_run(enabled);
    }

    #[func]
    fn set_auto_drain(&mut self, enabled: bool) {
        self.auto_drain = enabled;
        self.resource.watcher.set_auto_drain(enabled);
    }

    #[func]
    fn get_initial_data(&self) -> Variant {
        self.initial.value.clone()
    }

    #[func]
    fn set_initial_data(&mut self, data: Variant) {
        self.initial.set(data, &self.resource);
    }

    #[func]
    fn get_dropped_count(&self) -> i64 {
        self.resource.watcher.dropped() as i64
    }

    #[func]
    fn set_auto_read(&mut self, enabled: bool) {
        self.auto_read = enabled;
        self.watch();
    }

    #[func]
    fn set_auto_read_first(&mut self, first: i64) {
        let checked = unsigned("auto_read_first", first).map(|_| self.auto_read_first = first);
        self.watch();
        outcome(checked, || self.resource.label());
    }

    #[func]
    fn set_auto_read_count(&mut self, count: i64) {
        let checked = unsigned("auto_read_count", if count == -1 { 0 } else { count })
            .map(|_| self.auto_read_count = count);
        self.watch();
        outcome(checked, || self.resource.label());
    }

    #[func]
    fn set_auto_read_field(&mut self, field: GString) {
        self.auto_read_field = field;
        self.watch();
    }
}

impl ComputeBuffer {
    /// Gives it a counter of its own. A stage says how many elements are `alive` until it has run.
    pub(super) fn give_counter(&mut self, alive: Option<usize>) -> Result<(), Fault> {
        runtime().check_follows_none(self.resource.id(), "set the counter")?;
        let mut counter = Self::new_alloc();
        counter.set_name(&format!(
            "{}Counter",
            alive.map_or(String::new(), |_| Tree.title(self.resource.node()))
        ));
        let (id, word) = (self.resource.id(), counter.bind().resource.id());
        // First, as a script that hears of the new node may run the same stage.
        let given = runtime().change(|state| {
            state.fit(word, &Reshape::Retype(Arc::new(words()), 1))?;
            state.set_counter(id, Some(word))?;
            state.set_starts_alive(id, alive > Some(0));
            alive.map_or(Ok(()), |alive| state.set_live_count(id, alive))
        });
        self.replace_own_counter(Some(counter), alive.is_some());
        given
    }

    fn replace_own_counter(&mut self, new: Option<Gd<Self>>, is_for_stage: bool) {
        self.set_counter(new.clone());
        self.keep_own_counter(new, is_for_stage);
    }

    fn keep_own_counter(&mut self, new: Option<Gd<Self>>, is_for_stage: bool) {
        let old = std::mem::replace(
            &mut self.own_counter,
            new.as_ref().map(|new| (registry::id_of(new), is_for_stage)),
        );
        let mut base = self.base_mut();
        if let Some(counter) = new {
            base.add_child_ex(&counter)
                .internal(godot::classes::node::InternalMode::BACK)
                .done();
        }
        old.and_then(|(old, _)| registry::node(old))
            .into_iter()
            .for_each(Gd::free);
        base.notify_property_list_changed();
    }

    pub(super) fn apply_initial_data(&mut self) {
        self.initial.apply(&self.resource);
        self.resource
            .change(|state, id| state.revive_if_starts_alive(id));
        if let Some(mut counter) = self.get_counter() {
            let Self {
                initial, resource, ..
            } = &mut *counter.bind_mut();
            initial.apply(resource);
        }
    }

    fn elements(&self) -> Elements<'_> {
        Elements {
            resource: &self.resource,
            workspace: &self.workspace,
        }
    }

    fn start_read(&self, part: Part) -> Result<(Arc<Job>, Decoder), Fault> {
        self.resource.start_read(part, readout_to_variant)
    }

    fn watch(&self) {
        self.resource
            .watcher
            .set_auto_read(self.auto_read.then(|| AutoRead {
                first: self.auto_read_first,
                count: self.auto_read_count,
                field: self.auto_read_field.to_string(),
            }));
    }
}
