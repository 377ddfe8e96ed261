//! A program with its ports filled: checked once, then dispatched many times.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compute_nodes_shader::{Interface, PortKind};
use smallvec::SmallVec;

use super::fit::check_age;
use super::size::{Counted, Resolved};
use super::{Bound, Home, Program, Resource, Signature, Size};
use crate::data::{TexelFormat, Value};
use crate::fault::into_fault;
use crate::{
    Binding, Bytes, Code, Command, Count, Dispatch, Draft, Fault, Lane, Launch, Limits,
    MAX_PUSH_CONSTANT_BYTES, Native, ResourceId, Sampler, State,
};

#[derive(Debug, thiserror::Error)]
enum BindError {
    #[error(
        "{resource} is bound to both the read-only port \"{reader}\" and the writable port \"{writer}\", so the engine would lose track of the write; give it a history and bind one port at age 1, or use one port"
    )]
    Aliased {
        resource: Arc<str>,
        reader: String,
        writer: String,
    },
    #[error(
        "{resource} is both sampled at port \"{sampler}\" and a storage image at port \"{image}\", which one dispatch cannot do; give it a history and sample it at age 1"
    )]
    SampledImage {
        resource: Arc<str>,
        sampler: String,
        image: String,
    },
    #[error("port \"{port}\" needs {needed} bytes, but {resource} holds {size}")]
    TooSmall {
        port: String,
        needed: usize,
        resource: Arc<str>,
        size: usize,
    },
    #[error(
        "port \"{0}\" holds a raw RID, which belongs to the main device; use BACKEND_FRAME, or borrow_rid() on a resource node"
    )]
    NativeElsewhere(String),
    #[error("port \"{port}\" stores to {resource}, but the device has no {format} storage images")]
    NoStorageFormat {
        port: String,
        resource: Arc<str>,
        format: TexelFormat,
    },
}
into_fault!(BindError => InvalidParameter);

/// One descriptor: a port, or one item of a port that is an array.
struct Slot {
    port: usize,
    /// `None` is a block that parameters fill.
    bound: Option<Bound>,
    loads: bool,
    stores: bool,
}

pub struct BoundKernel {
    program: Arc<Program>,
    label: Arc<str>,
    lane: Lane,
    guard: bool,
    slots: Vec<Slot>,
    push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    blocks: Option<Bytes>,
    /// The resources that the shader stores to at age 0 and also binds at an older age.
    rotating: SmallVec<[ResourceId; 2]>,
    check_bounds: bool,
    prepared: Option<Prepared>,
}

/// What holds until the size or a resource's shape changes.
struct Prepared {
    shapes: u64,
    size: Size,
    launch: Arc<Launch>,
    counted: Option<Counted>,
}

impl BoundKernel {
    /// `ports` has an entry for each port; its buffers must have adopted the port's layout.
    /// With `guard`, invocations past the size do not run.
    pub fn new(
        program: Arc<Program>,
        label: Arc<str>,
        lane: Lane,
        guard: bool,
        ports: Vec<Option<Bound>>,
    ) -> Result<Self, Fault> {
        let signature = &program.code.signature;
        let mut slots = Vec::new();
        for (port, (info, bound)) in signature.ports.iter().zip(ports).enumerate() {
            let is_sampler = info.port.kind == PortKind::Sampler;
            let bound = bound.or_else(|| is_sampler.then(|| Bound::new(Resource::Sampler)));
            let items = bound
                .as_ref()
                .map_or(&[][..], |bound| bound.resource.items());
            if items.is_empty() && info.parameter_block.is_none() {
                let message = format!("nothing is bound to port \"{}\"", info.name);
                return Err(Fault::new(Code::Unconfigured, message));
            }
            if lane != Lane::Frame
                && items
                    .iter()
                    .any(|item| matches!(item, Resource::Native(_) | Resource::EngineTexture(..)))
            {
                return Err(BindError::NativeElsewhere(info.name.clone()).into());
            }
            slots.extend((0..info.port.count as usize).map(|index| Slot {
                port,
                bound: bound.as_ref().zip(items.get(index).or(items.last())).map(
                    |(bound, item)| Bound {
                        resource: item.clone(),
                        ..*bound
                    },
                ),
                loads: info.port.access.loads,
                stores: info.port.access.stores,
            }));
        }
        let aged = |slot: &Slot| {
            slot.bound
                .as_ref()
                .and_then(|bound| Some((bound.resource.id()?, bound.age)))
        };
        let mut rotating = SmallVec::new();
        for (id, age) in slots.iter().filter(|slot| slot.stores).filter_map(aged) {
            if age == 0
                && !rotating.contains(&id)
                && slots
                    .iter()
                    .filter_map(aged)
                    .any(|other| other.0 == id && other.1 > 0)
            {
                rotating.push(id);
            }
        }
        program.use_on(lane);
        Ok(Self {
            blocks: (signature.block_bytes > 0).then(|| Arc::new(vec![0; signature.block_bytes])),
            program,
            label,
            lane,
            guard,
            slots,
            push_constants: [0; MAX_PUSH_CONSTANT_BYTES],
            rotating,
            check_bounds: false,
            prepared: None,
        })
    }

    /// Has the first access out of range fail the job, on the CPU's lane.
    pub fn set_check_bounds(&mut self, enabled: bool) {
        (self.check_bounds, self.prepared) = (enabled, None);
    }

    pub fn interface(&self) -> &Interface {
        self.program.code.interface()
    }

    pub fn signature(&self) -> &Signature {
        &self.program.code.signature
    }

    pub fn label(&self) -> &Arc<str> {
        &self.label
    }

    /// Hashes the shader and what is bound to it.
    pub fn hash_identity(&self, hasher: &mut impl Hasher) {
        self.program.id.hash(hasher);
        self.slots.iter().for_each(|slot| slot.bound.hash(hasher));
    }

    pub(super) fn resource(&self, port: usize) -> Option<&Resource> {
        let slot = &self.slots[self.signature().ports[port].slot];
        slot.bound.as_ref().map(|bound| &bound.resource)
    }

    /// What is wrong but allowed: storage images whose format is not the one that is declared.
    pub fn format_warnings(&self, state: &State) -> Vec<String> {
        let mismatches = self.slots.iter().filter_map(|slot| {
            let (info, Resource::Texture(id)) = (&self.signature().ports[slot.port], &slot.bound.as_ref()?.resource) else {
                return None;
            };
            let (name, declared, actual) = (&state.ring(*id).ok()?.label, info.format()?, state.texture_shape(*id).format);
            (declared != actual).then(|| format!(
                "{}: port \"{}\" declares {declared}, but {name} is {actual}, which some GPUs misread",
                self.label, info.name
            ))
        });
        mismatches.collect()
    }

    /// Swaps the RID at a port that was bound to one, with nothing to check again.
    pub fn replace_native(&mut self, port: usize, new: Native) {
        let slot = &mut self.slots[self.program.code.signature.ports[port].slot];
        if let Some(Bound {
            resource: Resource::Native(native),
            ..
        }) = &mut slot.bound
        {
            *native = new;
        }
    }

    /// The elements that the port sees.
    pub(super) fn length(&self, state: &State, port: usize) -> u32 {
        let (Some(Resource::Buffer(id) | Resource::Instances(id)), Some(layout)) =
            (self.resource(port), &self.signature().ports[port].layout)
        else {
            return 0;
        };
        // A borrowed buffer may be larger than the elements in use.
        let used = state
            .layout(*id)
            .and_then(|own| own.size(state.count(*id)).ok());
        let length = layout.count_in(used.unwrap_or_else(|| state.byte_size(*id)));
        layout.fixed_count.unwrap_or(length) as u32
    }

    /// Sets a parameter, by its index in the signature, for the dispatches from now on.
    #[inline]
    pub fn set_parameter(&mut self, index: usize, value: &Value) -> Result<(), Fault> {
        let parameter = &self.program.code.signature.parameters[index];
        match (parameter.home, &mut self.blocks) {
            (Home::PushConstants { offset }, _) => {
                parameter.pack(value, &mut self.push_constants[offset..])
            }
            (Home::Block { offset, .. }, Some(blocks)) => {
                parameter.pack(value, &mut Arc::make_mut(blocks)[offset..])
            }
            _ => Ok(()),
        }
    }

    /// Checks everything that a dispatch of this size needs.
    #[inline]
    pub fn prepare(&mut self, state: &State, size: Size) -> Result<&Launch, Fault> {
        if self
            .prepared
            .as_ref()
            .is_none_or(|prepared| (prepared.shapes, prepared.size) != (state.shapes, size))
        {
            self.prepared = Some(self.prepare_anew(state, size)?);
        }
        Ok(&self.prepared.as_ref().expect("just prepared").launch)
    }

    /// The workgroups that a size comes to.
    pub fn resolved(&self, state: &State, size: Size) -> Result<Resolved, Fault> {
        let can_split = self.lane == Lane::Cpu || self.program.code.rewritten().is_ok();
        self.resolve_size(state, size, state.limits(self.lane)?, can_split)
    }

    fn prepare_anew(&self, state: &State, size: Size) -> Result<Prepared, Fault> {
        let limits = state.limits(self.lane)?;
        if self
            .prepared
            .as_ref()
            .is_none_or(|prepared| prepared.shapes != state.shapes)
        {
            self.program.code.check_limits(limits)?;
            self.check_resources(state, limits)?;
        }
        let resolved = self.resolved(state, size)?;
        let guard = resolved.invocations.filter(|_| self.guard);
        let local_size = self.interface().local_size;
        let is_ragged =
            |size: [u32; 3]| (0..3).any(|axis| !size[axis].is_multiple_of(local_size[axis]));
        let launch = Launch {
            has_surplus: guard.is_some_and(|size| resolved.counted.is_some() || is_ragged(size)),
            check_bounds: self.check_bounds,
            program: self.program.clone(),
            label: self.label.clone(),
            groups: resolved.groups,
            guard: guard.unwrap_or([u32::MAX; 3]),
            capacity: resolved.invocations.map_or(0, |size| size[0]),
            lengths: (0..self.signature().ports.len())
                .map(|port| self.length(state, port))
                .collect(),
            max_groups: limits.max_groups,
        };
        Ok(Prepared {
            shapes: state.shapes,
            size,
            launch: Arc::new(launch),
            counted: resolved.counted,
        })
    }

    fn check_resources(&self, state: &State, limits: &Limits) -> Result<(), Fault> {
        for (index, slot) in self.slots.iter().enumerate() {
            let Some(bound) = &slot.bound else { continue };
            let info = &self.signature().ports[slot.port];
            check_age(state, &bound.resource, bound.age)
                .and_then(|()| info.check_kind(state, &bound.resource, None))
                .map_err(|fault| info.continued(fault))?;
            let (port, resource) = (info.name.clone(), bound.resource.name(state)?);
            match (&bound.resource, &info.layout) {
                (Resource::Buffer(id), Some(layout))
                    if state.byte_size(*id) < layout.least_size() =>
                {
                    let (needed, size) = (layout.least_size(), state.byte_size(*id));
                    return Err(BindError::TooSmall {
                        port,
                        needed,
                        resource,
                        size,
                    }
                    .into());
                }
                (Resource::Texture(id), _)
                    if matches!(info.port.kind, PortKind::StorageImage(_)) =>
                {
                    let format = state.texture_shape(*id).format;
                    if limits.storage_formats & format.bit() == 0 {
                        return Err(BindError::NoStorageFormat {
                            port,
                            resource,
                            format,
                        }
                        .into());
                    }
                }
                _ => {}
            }
            let is_twin = |other: &&Slot| {
                other.bound.as_ref().is_some_and(|other| {
                    (&other.resource, other.age) == (&bound.resource, bound.age)
                })
            };
            for twin in self.slots[..index].iter().filter(is_twin) {
                self.check_twins(slot.port, twin.port, &resource)?;
                self.check_twins(twin.port, slot.port, &resource)?;
            }
        }
        Ok(())
    }

    /// Checks two ports that hold one resource, with the first as the one that reads.
    fn check_twins(
        &self,
        reader: usize,
        writer: usize,
        resource: &Arc<str>,
    ) -> Result<(), BindError> {
        use PortKind::*;
        let [reader, writer] = [reader, writer].map(|port| &self.signature().ports[port]);
        let resource = resource.clone();
        let is_writable = matches!(writer.port.kind, StorageBuffer(_) | StorageImage(_))
            && !writer.port.access.read_only;
        let names = (reader.name.clone(), writer.name.clone());
        match (&reader.port.kind, &writer.port.kind) {
            (SampledTexture(_) | Texture(_), StorageImage(_)) => Err(BindError::SampledImage {
                resource,
                sampler: names.0,
                image: names.1,
            }),
            (Sampler, _) => Ok(()),
            (kind, _)
                if is_writable
                    && (reader.port.access.read_only || matches!(kind, UniformBuffer(_))) =>
            {
                Err(BindError::Aliased {
                    resource,
                    reader: names.0,
                    writer: names.1,
                })
            }
            _ => Ok(()),
        }
    }

    /// Queues one dispatch as part of a job.
    pub fn dispatch(
        &mut self,
        state: &mut State,
        draft: &mut Draft,
        size: Size,
    ) -> Result<(), Fault> {
        if let Some(dispatch) = self.gather(state, draft, size)? {
            let ticket = state.push(self.lane, Command::Dispatch(dispatch));
            draft.wait_for(self.lane, ticket);
        }
        Ok(())
    }

    /// Queues what brings the resources to the lane, and gives the dispatch, unless it is empty.
    /// The resources count as written from here on.
    #[inline(always)]
    pub fn gather(
        &mut self,
        state: &mut State,
        draft: &mut Draft,
        size: Size,
    ) -> Result<Option<Dispatch>, Fault> {
        self.prepare(state, size)?;
        let Some(prepared) = self
            .prepared
            .as_ref()
            .filter(|prepared| !prepared.launch.groups.contains(&0))
        else {
            return Ok(None);
        };
        let lane = self.lane;
        // Before rotating: the count belongs to the state that the dispatch reads.
        let mut read_count = |id| {
            let storage = state.newest(id);
            state.require(storage, lane);
            state.note_use(draft, id, true, false);
            storage
        };
        let count = match prepared.counted {
            None => Count::Fixed,
            Some(Counted::Live(counter)) => Count::Live(read_count(counter)),
            Some(Counted::Indirect(buffer, offset)) => Count::Indirect(read_count(buffer), offset),
        };
        let mut rotated = SmallVec::new();
        for &id in &self.rotating {
            let last = state.newest(id);
            state.require(last, lane);
            state.rings[id].ages.rotate_right(1);
            rotated.push((state.whole(last), state.newest(id)));
        }
        let mut bindings = SmallVec::new();
        for slot in &self.slots {
            bindings.push(self.binding(state, draft, slot));
        }
        draft.work = draft.work.saturating_add(prepared.launch.work());
        Ok(Some(Dispatch {
            job: draft.job.clone(),
            launch: prepared.launch.clone(),
            bindings,
            count,
            push_constants: self.push_constants,
            blocks: self.blocks.clone(),
            rotated,
        }))
    }

    #[inline]
    fn binding(&self, state: &mut State, draft: &mut Draft, slot: &Slot) -> Binding {
        let Some(bound) = &slot.bound else {
            return Binding::Parameters;
        };
        let take = |state: &mut State, draft: &mut Draft, id| {
            let storage = state.rings[id].ages[bound.age];
            state.require(storage, self.lane);
            if slot.stores {
                state.mark_written(storage, self.lane);
            }
            state.note_use(draft, id, slot.loads, slot.stores);
            storage
        };
        let info = || &self.signature().ports[slot.port];
        let sampler = |own| bound.sampling.over(own);
        // Someone else's object may be changed or freed as soon as this call returns.
        state.urgent |= matches!(
            bound.resource,
            Resource::Native(_) | Resource::EngineTexture(..)
        );
        match bound.resource {
            Resource::Buffer(id) | Resource::Instances(id) => {
                Binding::Storage(take(state, draft, id))
            }
            Resource::Texture(id) if info().port.kind == PortKind::Sampler => {
                Binding::Sampler(sampler(*state.sampler(id)))
            }
            _ if info().port.kind == PortKind::Sampler => {
                Binding::Sampler(sampler(Sampler::default()))
            }
            Resource::Texture(id) => {
                Binding::Texture(take(state, draft, id), sampler(*state.sampler(id)))
            }
            Resource::EngineTexture(native, ..) => {
                Binding::EngineTexture(native, sampler(Sampler::default()))
            }
            Resource::Native(native) if info().layout.is_some() => Binding::Native(native),
            Resource::Native(native) => Binding::NativeTexture(native, sampler(Sampler::default())),
            Resource::Sampler | Resource::List(_) => unreachable!("checked when prepared"),
        }
    }
}
