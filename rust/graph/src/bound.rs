//! A kernel with its ports filled: what is checked before it becomes a call.

use std::sync::Arc;

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{
    Bytecode, Fault, Input, KernelCall, Lane, Placement, PortInfo, Preview, ProgramSource, Shapes,
    Slot,
};
use compute_nodes_shader::PortKind;

use crate::describe::KernelDescription;
use crate::error::WiringError;
use crate::port::{Origin, at_port, check_age, check_kind};
use crate::{Bound, Resource};

compute_nodes_runtime::causes! {
    BindError {
        InvalidParameter {
            #[error("{resource} is bound to both the read-only port \"{reader}\" and the writable port \"{writer}\", so the engine would lose track of the write; give it a history and bind one port at age 1, or use one port")]
            Aliased {
                resource: Arc<str>,
                reader: String,
                writer: String,
            },
            #[error("{resource} is both sampled at port \"{sampler}\" and a storage image at port \"{image}\", which one dispatch cannot do; give it a history and sample it at age 1")]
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
            #[error("port \"{0}\" holds a raw RID, which belongs to the main device; use BACKEND_FRAME, or borrow_rid() on a resource node")]
            NativeElsewhere(String),
            #[error("port \"{port}\" stores to {resource}, but the device has no {format} storage images")]
            NoStorageFormat {
                port: String,
                resource: Arc<str>,
                format: TexelFormat,
            },
        }
    }
}

pub(crate) struct BoundKernel<'a> {
    pub code: &'a Arc<Bytecode>,
    /// For each port; `None` is a block that parameters fill.
    pub ports: Vec<Option<&'a Bound>>,
}

/// One descriptor: a port, or one item of a port that is an array.
struct Descriptor<'a> {
    port: &'a PortInfo,
    bound: Option<(&'a Resource, &'a Bound)>,
}

impl<'a> BoundKernel<'a> {
    /// Checks what needs no look at the resources.
    pub fn new(kernel: &'a KernelDescription, lane: Lane) -> Result<Self, Fault> {
        let mut ports = Vec::new();
        for (info, found) in kernel.shader.signature.ports.iter().zip(&kernel.ports) {
            let name = &info.name;
            let bound = found
                .as_ref()
                .map_err(|fault| fault.clone().at(format_args!("port \"{name}\"")))?;
            let items = bound
                .as_ref()
                .map_or(&[][..], |bound| bound.resource.items());
            if items.is_empty() && info.parameter_block.is_none() {
                return Err(WiringError::Unbound {
                    name: name.to_string(),
                    hint: kernel.unbound_hint.to_string(),
                }
                .into());
            }
            let is_native =
                |item: &Resource| matches!(item, Resource::Native(_) | Resource::EngineTexture(..));
            if lane != Lane::Frame
                && info.port.kind != PortKind::Sampler
                && items.iter().any(is_native)
            {
                return Err(BindError::NativeElsewhere(name.clone()).into());
            }
            ports.push(bound.as_ref());
        }
        let code = kernel.code.as_ref().map_err(Fault::clone)?;
        Ok(Self { code, ports })
    }

    /// Each port with what fills it.
    pub fn filled_ports(&self) -> impl Iterator<Item = (&'a PortInfo, Option<&'a Bound>)> {
        self.code
            .signature
            .ports
            .iter()
            .zip(self.ports.iter().copied())
    }

    fn descriptors(&self) -> Vec<Descriptor<'a>> {
        let of_port = |(port, bound): (&'a PortInfo, Option<&'a Bound>)| {
            (0..port.port.count as usize).map(move |index| {
                let item = |bound: &'a Bound| {
                    let items = bound.resource.items();
                    Some((items.get(index).or(items.last())?, bound))
                };
                Descriptor {
                    port,
                    bound: bound.and_then(item),
                }
            })
        };
        self.filled_ports().flat_map(of_port).collect()
    }

    /// What is wrong but allowed: storage images whose format is not the one that is declared.
    pub fn format_warnings(&self, shapes: &impl Shapes) -> Vec<String> {
        let mismatches = self.descriptors().into_iter().filter_map(|Descriptor { port, bound }| {
            let shape = shapes.shape(bound?.0.id()?).ok()?;
            let (name, declared, actual) = (&shape.label, port.format()?, shape.texture()?.format);
            let port = &port.name;
            (declared != actual).then(|| format!("port \"{port}\" declares {declared}, but {name} is {actual}, which some GPUs misread"))
        });
        mismatches.collect()
    }

    /// Checks the resources, which must have adopted their ports' layouts, and gives a call that
    /// has no size yet.
    pub fn call(
        &self,
        preview: &Preview,
        label: &Arc<str>,
        placement: Placement,
    ) -> Result<KernelCall, Fault> {
        let limits = preview.devices.limits(placement.lane)?;
        self.code.check_limits(limits)?;
        let descriptors = self.descriptors();
        for (index, descriptor) in descriptors.iter().enumerate() {
            descriptor.check(preview, limits.storage_formats, &descriptors[..index])?;
        }
        let port_bytes = self.ports.iter().map(|bound| {
            match bound.and_then(|bound| bound.resource.items().first()?.id()) {
                Some(id) => Ok(preview.shape(id)?.used_bytes() as u32),
                None => Ok(0),
            }
        });
        let port_bytes = port_bytes.collect::<Result<_, Fault>>()?;
        let slots = descriptors.iter().map(Descriptor::slot).collect();
        Ok(KernelCall::new(
            ProgramSource::User(self.code.clone()),
            label.clone(),
            placement,
            slots,
            port_bytes,
        ))
    }
}

impl Descriptor<'_> {
    fn check(
        &self,
        shapes: &impl Shapes,
        storage_formats: u64,
        earlier: &[Self],
    ) -> Result<(), Fault> {
        let Some((item, bound)) = self.bound.filter(|it| it.1.origin != Origin::Unused) else {
            return Ok(());
        };
        let checked =
            check_age(shapes, item, bound.age).and_then(|()| check_kind(shapes, self.port, item));
        checked.map_err(|fault| at_port(self.port, fault))?;
        let (port, resource) = (self.port.name.clone(), item.name(shapes)?);
        if let Some(shape) = item.id().map(|id| shapes.shape(id)).transpose()? {
            let (needed, size) = (
                self.port
                    .layout
                    .as_ref()
                    .map_or(0, |layout| layout.least_size()),
                shape.byte_size,
            );
            if size < needed {
                return Err(BindError::TooSmall {
                    port,
                    needed,
                    resource,
                    size,
                }
                .into());
            }
            let stored = shape
                .texture()
                .filter(|_| matches!(self.port.port.kind, PortKind::StorageImage(_)));
            if let Some(format) = stored
                .map(|shape| shape.format)
                .filter(|format| storage_formats & format.bit() == 0)
            {
                return Err(BindError::NoStorageFormat {
                    port,
                    resource,
                    format,
                }
                .into());
            }
        }
        let is_twin = |other: &&Self| {
            other
                .bound
                .is_some_and(|other| (other.0, other.1.age) == (item, bound.age))
        };
        for twin in earlier.iter().filter(is_twin) {
            check_twins(self.port, twin.port, &resource)?;
            check_twins(twin.port, self.port, &resource)?;
        }
        Ok(())
    }

    fn slot(&self) -> Slot {
        let is_sampler = self.port.port.kind == PortKind::Sampler;
        let input =
            self.bound.map_or(
                Input::Parameters,
                |(item, Bound { age, sampling, .. })| match *item {
                    _ if is_sampler => Input::Sampler(item.id(), *sampling),
                    Resource::Buffer(id) | Resource::Instances(id, _) => Input::Buffer(id, *age),
                    Resource::Texture(id) => Input::Texture(id, *age, *sampling),
                    Resource::EngineTexture(native, ..) => Input::EngineTexture(native, *sampling),
                    Resource::Native(native) if self.port.layout.is_some() => {
                        Input::NativeBuffer(native)
                    }
                    Resource::Native(native) => Input::NativeTexture(native, *sampling),
                    Resource::Sampler | Resource::List(_) => {
                        unreachable!("its kind has been checked")
                    }
                },
            );
        let access = &self.port.port.access;
        Slot {
            input,
            loads: access.loads,
            stores: access.stores,
            overwrites: false,
            samples: matches!(
                self.port.port.kind,
                PortKind::SampledTexture(_) | PortKind::Texture(_)
            ),
        }
    }
}

/// Checks two ports that hold one resource, with the first as the one that reads.
fn check_twins(reader: &PortInfo, writer: &PortInfo, resource: &Arc<str>) -> Result<(), BindError> {
    use PortKind::*;
    let (resource, first, second) = (resource.clone(), reader.name.clone(), writer.name.clone());
    match (&reader.port.kind, &writer.port.kind) {
        (SampledTexture(_) | Texture(_), StorageImage(_)) => Err(BindError::SampledImage {
            resource,
            sampler: first,
            image: second,
        }),
        (Sampler, _) => Ok(()),
        (kind, _)
            if writer.is_writable()
                && (reader.port.access.read_only || matches!(kind, UniformBuffer(_))) =>
        {
            Err(BindError::Aliased {
                resource,
                reader: first,
                writer: second,
            })
        }
        _ => Ok(()),
    }
}
