//! A kernel with its ports filled: checked once, then dispatched many times.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::data::Value;
use crate::kernels::Arguments;
use crate::{
    BuiltInForm, Bytes, Fault, Geometry, Launch, Location, MAX_PUSH_CONSTANT_BYTES, Native,
    Placement, Preview, ProgramSource, ResourceId, Sampling, Shapes,
};

/// What fills one descriptor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// A block that parameters fill.
    Parameters,
    /// A resource, at an age.
    Buffer(ResourceId, usize),
    Texture(ResourceId, usize, Sampling),
    /// One mip level of a texture at an age, to be stored to.
    Level(ResourceId, usize, u32),
    /// Only a way to sample, which may fall back on a texture's own.
    Sampler(Option<ResourceId>, Sampling),
    NativeBuffer(Native),
    NativeTexture(Native, Sampling),
    EngineTexture(Native, Sampling),
}

/// One descriptor: a port, or one item of a port that is an array.
#[derive(Clone, Copy)]
pub struct Slot {
    pub input: Input,
    pub loads: bool,
    pub stores: bool,
    /// Whether the dispatch stores to all of it and loads none of it.
    pub overwrites: bool,
    /// Whether it can reach a texture's mipmaps.
    pub samples: bool,
}

/// The resource that a dispatch's size is read from when it runs.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Counted {
    Live(ResourceId),
    Indirect(ResourceId, u32),
}

pub struct KernelCall {
    pub source: ProgramSource,
    /// The stage and its shader, for GPU captures and messages.
    pub label: Arc<str>,
    pub placement: Placement,
    pub slots: Vec<Slot>,
    /// The resources that the shader stores to at age 0 and also binds at an older age.
    pub rotating: SmallVec<[ResourceId; 2]>,
    /// The rotating resources that the shader is proven to replace, which need not start as a copy.
    pub replaced: SmallVec<[ResourceId; 2]>,
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    pub blocks: Option<Bytes>,
    /// For each port, the bytes that its buffer has in use.
    pub port_bytes: Arc<[u32]>,
    /// See [`Launch::counted_ports`].
    pub counted_ports: Vec<usize>,
    pub(crate) geometry: Geometry,
    pub(crate) counted: Option<Counted>,
    /// Made by [`crate::Workspace::link`].
    pub(crate) launch: Option<Arc<Launch>>,
}

impl From<ResourceId> for Input {
    fn from(buffer: ResourceId) -> Self {
        Self::Buffer(buffer, 0)
    }
}

impl Slot {
    /// A slot that the kernel may load from.
    pub fn of(input: Input, stores: bool) -> Self {
        Self {
            input,
            loads: true,
            stores,
            overwrites: false,
            samples: false,
        }
    }
}

impl Input {
    /// The runtime's own resource, and the age of it that is bound.
    #[inline]
    pub fn resource(&self) -> Option<(ResourceId, usize)> {
        match *self {
            Self::Buffer(id, age) | Self::Texture(id, age, _) | Self::Level(id, age, _) => {
                Some((id, age))
            }
            _ => None,
        }
    }
}

impl KernelCall {
    /// It has no workgroups until it is given a size.
    pub fn new(
        source: ProgramSource,
        label: Arc<str>,
        placement: Placement,
        slots: Vec<Slot>,
        port_bytes: Arc<[u32]>,
    ) -> Self {
        let resources = || slots.iter().filter_map(|slot| slot.input.resource());
        let mut rotating = SmallVec::new();
        let (mut push_constants, mut blocks) = ([0; MAX_PUSH_CONSTANT_BYTES], Vec::new());
        // A kernel of ours that has several ages of a buffer changes each where it is.
        if let ProgramSource::User(code) = &source {
            for slot in slots.iter().filter(|slot| slot.stores) {
                if let Some((id, 0)) = slot.input.resource()
                    && !rotating.contains(&id)
                    && resources().any(|(other, age)| other == id && age > 0)
                {
                    rotating.push(id);
                }
            }
            blocks.resize(code.signature.block_bytes, 0);
            for parameter in &code.signature.parameters {
                match parameter.location {
                    Location::PushConstants { offset } => {
                        parameter.pack_default(&mut push_constants[offset..])
                    }
                    Location::Block { offset, .. } => parameter.pack_default(&mut blocks[offset..]),
                    Location::Constant { .. } => {}
                }
            }
        }
        Self {
            source,
            label,
            placement,
            slots,
            rotating,
            replaced: SmallVec::new(),
            push_constants,
            blocks: (!blocks.is_empty()).then(|| Arc::new(blocks)),
            port_bytes,
            counted_ports: Vec::new(),
            geometry: Geometry::of_groups([0; 3]),
            counted: None,
            launch: None,
        }
    }

    /// A call of a built-in kernel. `defines` are lines for the preprocessor.
    pub fn built_in<A: Arguments<Input>>(
        preview: &Preview,
        (label, placement): (&Arc<str>, Placement),
        arguments: A,
        defines: String,
        groups: [u32; 3],
    ) -> Result<Self, Fault> {
        let form = BuiltInForm {
            kernel: A::KERNEL,
            defines,
            constants: arguments.constants(),
        };
        let inputs = arguments.ports().into_iter().enumerate();
        let slots: Vec<_> = inputs
            .map(|(port, input)| Slot::of(input, A::KERNEL.stores_to(port)))
            .collect();
        let port_bytes = slots.iter().map(|slot| match slot.input {
            Input::Buffer(id, _) => Ok(preview.shape(id)?.used_bytes() as u32),
            _ => Ok(0),
        });
        let port_bytes = port_bytes.collect::<Result<_, Fault>>()?;
        let mut call = Self::new(
            ProgramSource::BuiltIn(form),
            label.clone(),
            placement,
            slots,
            port_bytes,
        );
        arguments.pack(&mut call.push_constants);
        call.geometry = Geometry::of_groups(groups);
        Ok(call)
    }

    /// Fills a port that was added to a user's shader.
    pub fn add_port(&mut self, buffer: Input, bytes: usize, stores: bool) {
        self.slots.push(Slot::of(buffer, stores));
        self.port_bytes = [&self.port_bytes, &[bytes as u32][..]].concat().into();
    }

    /// The resources that it stores to.
    pub fn outputs(&self) -> impl Iterator<Item = ResourceId> {
        let stored = self.slots.iter().filter(|slot| slot.stores);
        stored.filter_map(|slot| Some(slot.input.resource()?.0))
    }

    /// Whether it can fail after it has been queued, by a check or an assertion.
    #[inline]
    pub fn can_fail(&self) -> bool {
        matches!(&self.source, ProgramSource::User(code) if code.log.is_some() || code.specialization.checks.any())
    }

    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// Whether its size is read from a buffer when it runs.
    pub fn is_counted(&self) -> bool {
        self.counted.is_some()
    }

    /// The call must be linked again afterwards.
    pub fn set_size(&mut self, geometry: Geometry, counted: Option<Counted>) {
        (self.geometry, self.counted, self.launch) = (geometry, counted, None);
    }

    /// Sets a parameter of a user's shader, by its index in the signature.
    #[inline]
    pub fn set_parameter(&mut self, index: usize, value: &Value) -> Result<(), Fault> {
        let ProgramSource::User(code) = &self.source else {
            return Ok(());
        };
        let parameter = &code.signature.parameters[index];
        match (parameter.location, &mut self.blocks) {
            (Location::PushConstants { offset }, _) => {
                parameter.pack(value, &mut self.push_constants[offset..])
            }
            (Location::Block { offset, .. }, Some(blocks)) => {
                parameter.pack(value, &mut Arc::make_mut(blocks)[offset..])
            }
            _ => Ok(()),
        }
    }
}
