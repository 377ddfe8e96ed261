//! A program with its ports filled: checked once, then dispatched many times.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compute_nodes_shader::{Interface, PortKind};
use smallvec::SmallVec;

use super::size::Counted;
use super::{Home, PortInfo, Program, Shader, Signature, Size};
use crate::data::Value;
use crate::fault::into_fault;
use crate::{
    Binding, Bytes, Claim, Code, Command, Count, Dispatch, Draft, Fault, Lane, Launch,
    MAX_PUSH_CONSTANT_BYTES, Native, ResourceId, State,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(ResourceId),
    Native(Native),
}

/// What fills a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub resource: Resource,
    pub age: usize,
}

#[derive(Debug, thiserror::Error)]
enum BindError {
    #[error(
        "port \"{port}\" asks for age {age}, but {resource} has a history of {history}; raise its history"
    )]
    TooOld {
        port: String,
        age: usize,
        resource: Arc<str>,
        history: usize,
    },
    #[error(
        "{resource} is bound to both the read-only port \"{reader}\" and the writable port \"{writer}\", so the engine would lose track of the write; give it a history and bind one port at age 1, or use one port"
    )]
    Aliased {
        resource: Arc<str>,
        reader: String,
        writer: String,
    },
    #[error("port \"{port}\" needs {needed} bytes, but {resource} holds {size}")]
    TooSmall {
        port: String,
        needed: usize,
        resource: Arc<str>,
        size: usize,
    },
    #[error(
        "port \"{0}\" holds a raw RID, which belongs to the main device; use BACKEND_FRAME, or borrow_rid() on a ComputeBuffer"
    )]
    NativeElsewhere(String),
    #[error("port \"{0}\" is an image or a sampler, which cannot take a buffer")]
    NotABuffer(String),
}
into_fault!(BindError => InvalidParameter);

impl PortInfo {
    /// Gives a buffer this port's layout.
    pub fn adopt(
        &self,
        state: &mut State,
        resource: &Resource,
        claim: &Claim,
    ) -> Result<(), Fault> {
        match (resource, &self.layout) {
            (Resource::Buffer(id), Some(layout)) => state
                .adopt(*id, layout, claim)
                .map_err(|fault| self.continued(fault)),
            _ => Ok(()),
        }
    }

    fn continued(&self, fault: Fault) -> Fault {
        Fault::new(fault.code, format_args!("port \"{}\" {fault}", self.name))
    }
}

impl Shader {
    /// Checks that a port can take a resource at this age, and changes nothing.
    pub fn check_binding(
        &self,
        state: &mut State,
        port: usize,
        resource: &Resource,
        age: usize,
        claim: &Claim,
    ) -> Result<(), Fault> {
        let info = &self.signature.ports[port];
        let Some(layout) = &info.layout else {
            return Err(BindError::NotABuffer(info.name.clone()).into());
        };
        check_age(state, info, resource, age)?;
        match resource {
            Resource::Buffer(id) => state
                .can_adopt(*id, layout, Some(claim))
                .map_err(|fault| info.continued(fault)),
            Resource::Native(_) => Ok(()),
        }
    }
}

/// Gives the resource's name.
fn check_age(
    state: &State,
    port: &PortInfo,
    resource: &Resource,
    age: usize,
) -> Result<Arc<str>, Fault> {
    let (resource, history) = match resource {
        Resource::Buffer(id) => {
            let ring = state
                .ring(*id)
                .map_err(|fault| fault.at(format_args!("port \"{}\"", port.name)))?;
            (ring.label.clone(), state.history(*id))
        }
        Resource::Native(_) => ("a RID".into(), 0),
    };
    if age > history {
        return Err(BindError::TooOld {
            port: port.name.clone(),
            age,
            resource,
            history,
        }
        .into());
    }
    Ok(resource)
}

pub struct BoundKernel {
    program: Arc<Program>,
    label: Arc<str>,
    lane: Lane,
    guard: bool,
    /// `None` is a block that parameters fill.
    ports: Vec<Option<Bound>>,
    push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    blocks: Option<Bytes>,
    /// The resources that the shader stores to at age 0 and also binds at an older age.
    rotating: SmallVec<[ResourceId; 2]>,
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
        let (interface, signature) = (program.code.interface(), &program.code.signature);
        let mut rotating = SmallVec::new();
        for ((port, info), bound) in interface.ports.iter().zip(&signature.ports).zip(&ports) {
            let name = || info.name.clone();
            match bound.as_ref().map(|bound| (&bound.resource, bound.age)) {
                None if info.parameter_block.is_some() => {}
                None => {
                    let message = format!("nothing is bound to port \"{}\"", info.name);
                    return Err(Fault::new(Code::Unconfigured, message));
                }
                Some(_) if info.layout.is_none() => {
                    return Err(BindError::NotABuffer(name()).into());
                }
                Some((Resource::Native(_), _)) if lane != Lane::Frame => {
                    return Err(BindError::NativeElsewhere(name()).into());
                }
                Some((resource @ Resource::Buffer(id), 0))
                    if port.access.stores && !rotating.contains(id) =>
                {
                    if ports
                        .iter()
                        .flatten()
                        .any(|other| other.resource == *resource && other.age > 0)
                    {
                        rotating.push(*id);
                    }
                }
                Some(_) => {}
            }
        }
        program.use_on(lane);
        Ok(Self {
            blocks: (signature.block_bytes > 0).then(|| Arc::new(vec![0; signature.block_bytes])),
            program,
            label,
            lane,
            guard,
            ports,
            push_constants: [0; MAX_PUSH_CONSTANT_BYTES],
            rotating,
            prepared: None,
        })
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
        (self.program.id, &self.ports).hash(hasher);
    }

    pub(super) fn resource(&self, port: usize) -> Option<&Resource> {
        self.ports[port].as_ref().map(|bound| &bound.resource)
    }

    /// The elements that the port sees.
    pub(super) fn length(&self, state: &State, port: usize) -> u32 {
        let (Some(Resource::Buffer(id)), Some(layout)) =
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

    fn prepare_anew(&self, state: &State, size: Size) -> Result<Prepared, Fault> {
        let limits = state.limits(self.lane)?;
        if self
            .prepared
            .as_ref()
            .is_none_or(|prepared| prepared.shapes != state.shapes)
        {
            self.program.code.check_limits(limits)?;
            self.check_resources(state)?;
        }
        let can_split = self.lane == Lane::Cpu || self.program.code.rewritten().is_ok();
        let resolved = self.resolve_size(state, size, limits, can_split)?;
        let guard = resolved.invocations.filter(|_| self.guard);
        let local_size = self.interface().local_size;
        let is_ragged =
            |size: [u32; 3]| (0..3).any(|axis| !size[axis].is_multiple_of(local_size[axis]));
        let launch = Launch {
            has_surplus: guard.is_some_and(|size| resolved.counted.is_some() || is_ragged(size)),
            program: self.program.clone(),
            label: self.label.clone(),
            groups: resolved.groups,
            guard: guard.unwrap_or([u32::MAX; 3]),
            capacity: resolved.invocations.map_or(0, |size| size[0]),
            lengths: (0..self.ports.len())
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

    fn check_resources(&self, state: &State) -> Result<(), Fault> {
        let (ports, infos) = (&self.interface().ports, &self.signature().ports);
        for (index, bound) in self.ports.iter().enumerate() {
            let Some(bound) = bound else { continue };
            let port = infos[index].name.clone();
            let resource = check_age(state, &infos[index], &bound.resource, bound.age)?;
            if let Resource::Buffer(id) = bound.resource {
                let size = state.byte_size(id);
                let needed = infos[index]
                    .layout
                    .as_ref()
                    .map_or(0, |layout| layout.least_size());
                if size < needed {
                    return Err(BindError::TooSmall {
                        port,
                        needed,
                        resource,
                        size,
                    }
                    .into());
                }
            }
            let is_read_only = |port: usize| {
                ports[port].access.read_only
                    || matches!(ports[port].kind, PortKind::UniformBuffer(_))
            };
            let mut twins =
                (0..ports.len()).filter(|&other| self.ports[other].as_ref() == Some(bound));
            if let Some(writer) = twins.find(|&other| is_read_only(index) && !is_read_only(other)) {
                let (reader, writer) = (port, infos[writer].name.clone());
                return Err(BindError::Aliased {
                    resource,
                    reader,
                    writer,
                }
                .into());
            }
        }
        Ok(())
    }

    /// Queues one dispatch as part of a job.
    pub fn dispatch(
        &mut self,
        state: &mut State,
        draft: &mut Draft,
        size: Size,
    ) -> Result<(), Fault> {
        self.prepare(state, size)?;
        let Some(prepared) = self
            .prepared
            .as_ref()
            .filter(|prepared| !prepared.launch.groups.contains(&0))
        else {
            return Ok(());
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
        for (bound, port) in self.ports.iter().zip(&self.program.code.interface().ports) {
            bindings.push(match bound {
                None => Binding::Parameters,
                Some(Bound {
                    resource: Resource::Native(native),
                    ..
                }) => {
                    state.urgent = true;
                    Binding::Native(*native)
                }
                &Some(Bound {
                    resource: Resource::Buffer(id),
                    age,
                }) => {
                    let storage = state.rings[id].ages[age];
                    state.require(storage, lane);
                    if port.access.stores {
                        state.mark_written(storage, lane);
                    }
                    state.note_use(draft, id, port.access.loads, port.access.stores);
                    Binding::Storage(storage)
                }
            });
        }
        draft.work = draft.work.saturating_add(prepared.launch.work());
        let ticket = state.push(
            lane,
            Command::Dispatch(Dispatch {
                job: draft.job.clone(),
                launch: prepared.launch.clone(),
                bindings,
                count,
                push_constants: self.push_constants,
                blocks: self.blocks.clone(),
                rotated,
            }),
        );
        draft.wait_for(lane, ticket);
        Ok(())
    }
}
