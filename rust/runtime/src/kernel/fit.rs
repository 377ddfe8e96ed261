//! What can fill which port.

use std::sync::Arc;

use compute_nodes_shader::{Image, Port, PortKind, Scalar};
use spirv::Dim;

use super::{PortInfo, Shader};
use crate::data::{Layout, TexelFormat};
use crate::fault::into_fault;
use crate::{Claim, Code, Fault, Native, ResourceId, Sampling, State, TextureKind, TextureShape};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(ResourceId),
    /// A buffer with an element of floats for each instance of a MultiMesh. It takes no port's
    /// layout, and a dispatch over it has an invocation for each instance.
    Instances(ResourceId),
    Texture(ResourceId),
    /// A texture that the engine's renderer owns, sampled in place on the main device.
    EngineTexture(Native, TextureKind, [u32; 3]),
    /// A buffer or a texture of the main device.
    Native(Native),
    /// Only a way to sample, for a `sampler` port.
    Sampler,
    /// For an array of images or samplers. The last one fills the rest.
    List(Vec<Resource>),
}

/// What fills a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    pub resource: Resource,
    pub age: usize,
    pub sampling: Sampling,
}

#[derive(Debug, thiserror::Error)]
enum FitError {
    #[error("asks for age {age}, but {resource} has a history of {history}; raise its history")]
    TooOld {
        age: usize,
        resource: Arc<str>,
        history: usize,
    },
    #[error("takes {wanted}, but got {given}")]
    WrongKind { wanted: String, given: String },
    #[error("holds {wanted} values, but {given} holds {holds} ones")]
    WrongNumbers {
        wanted: Scalar,
        given: String,
        holds: Scalar,
    },
    #[error("takes from 1 to {most} textures, but got {given}")]
    WrongCount { most: u32, given: usize },
    #[error(
        "holds {port}, but the MultiMesh has {stride} bytes of floats for each instance; match its transform_format, use_colors and use_custom_data, or include multimesh.glslinc"
    )]
    InstanceStride { port: Arc<Layout>, stride: usize },
}
into_fault!(FitError => InvalidParameter);

impl Bound {
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            age: 0,
            sampling: Sampling::default(),
        }
    }
}

impl Resource {
    /// The runtime's own resource, if it is one.
    #[inline]
    pub fn id(&self) -> Option<ResourceId> {
        match self {
            Self::Buffer(id) | Self::Instances(id) | Self::Texture(id) => Some(*id),
            _ => None,
        }
    }

    /// A list's items, or the resource itself.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub fn name(&self, state: &State) -> Result<Arc<str>, Fault> {
        Ok(match (self.id(), self) {
            (Some(id), _) => state.ring(id)?.label.clone(),
            (_, Self::Native(_)) => "a RID".into(),
            (_, Self::Sampler) => "a sampler".into(),
            _ => "a Texture".into(),
        })
    }
}

/// The image that a port declares, if it declares one.
pub fn declared_image(port: &Port) -> Option<&Image> {
    match &port.kind {
        PortKind::StorageImage(image)
        | PortKind::SampledTexture(image)
        | PortKind::Texture(image) => Some(image),
        _ => None,
    }
}

/// `None` for the kinds that no texture here can be.
pub fn declared_kind(image: &Image) -> Option<TextureKind> {
    match (image.dimension, image.arrayed) {
        _ if image.multisampled || image.shadow => None,
        (Dim::Dim2D, false) => Some(TextureKind::Flat),
        (Dim::Dim2D, true) => Some(TextureKind::Array),
        (Dim::Dim3D, _) => Some(TextureKind::Volume),
        (Dim::DimCube, false) => Some(TextureKind::Cube),
        (Dim::DimCube, true) => Some(TextureKind::CubeArray),
        _ => None,
    }
}

impl PortInfo {
    /// The format that a storage image port declares.
    pub fn format(&self) -> Option<TexelFormat> {
        match &self.port.kind {
            PortKind::StorageImage(image) => TexelFormat::of(image.format),
            _ => None,
        }
    }

    /// Gives a resource this port's layout or format.
    pub fn adopt(
        &self,
        state: &mut State,
        resource: &Resource,
        claim: &Claim,
    ) -> Result<(), Fault> {
        let adopted = match (resource, &self.layout) {
            (Resource::Buffer(id), Some(layout)) => state.adopt(*id, layout, claim),
            _ => self.check(state, resource, claim).and_then(|()| {
                resource
                    .items()
                    .iter()
                    .try_for_each(|item| match (item, self.format()) {
                        (Resource::Texture(id), Some(format)) => {
                            state.adopt_format(*id, format, claim)
                        }
                        _ => Ok(()),
                    })
            }),
        };
        adopted.map_err(|fault| self.continued(fault))
    }

    /// Turns a fault that goes on from a port's name into a sentence.
    pub(super) fn continued(&self, fault: Fault) -> Fault {
        let joint = if fault.code == Code::Unconfigured {
            ":"
        } else {
            ""
        };
        Fault::new(
            fault.code,
            format_args!("port \"{}\"{joint} {fault}", self.name),
        )
    }

    fn check(&self, state: &mut State, resource: &Resource, claim: &Claim) -> Result<(), Fault> {
        let (most, given) = (self.port.count, resource.items().len());
        if !(1..=most as usize).contains(&given) {
            return Err(FitError::WrongCount { most, given }.into());
        }
        resource
            .items()
            .iter()
            .try_for_each(|item| match (item, &self.layout, self.format()) {
                (Resource::Buffer(id), Some(layout), _) => {
                    state.can_adopt(*id, layout, Some(claim))
                }
                (Resource::Texture(id), _, Some(wanted)) if state.ring(*id).is_ok() => {
                    let format = state.format_for(*id, wanted, claim);
                    self.check_kind(state, item, Some(format))
                }
                _ => self.check_kind(state, item, None),
            })
    }

    /// Checks all but a buffer's layout. A texture counts as having `format`, if one is given.
    pub(super) fn check_kind(
        &self,
        state: &State,
        item: &Resource,
        format: Option<TexelFormat>,
    ) -> Result<(), Fault> {
        let name = item.name(state)?;
        let image = declared_image(&self.port);
        let (given, texture) = match (item, &self.layout) {
            (Resource::Buffer(_), Some(_)) => return Ok(()),
            (Resource::Instances(id), Some(layout)) => return check_instances(state, *id, layout),
            (Resource::Native(_), _) if self.port.kind != PortKind::Sampler => return Ok(()),
            (Resource::Texture(id), _) => {
                let shape = state.texture_shape(*id);
                let shape = TextureShape {
                    format: format.unwrap_or(shape.format),
                    ..shape
                };
                (
                    format!("{name}, {shape},"),
                    Some((shape.kind, shape.format.scalar())),
                )
            }
            (Resource::EngineTexture(_, kind, _), _) => {
                (format!("a {kind} Texture"), Some((*kind, Scalar::Float)))
            }
            (Resource::Buffer(_), _) => (format!("the buffer {name}"), None),
            (Resource::Instances(_), _) => ("a MultiMesh".into(), None),
            _ => (name.to_string(), None),
        };
        let wanted = match (image, texture) {
            (None, _) if self.layout.is_some() => "a buffer".into(),
            (None, _) if texture.is_some() || *item == Resource::Sampler => return Ok(()),
            (None, _) => "a sampler's settings".into(),
            (Some(image), Some((kind, holds))) if declared_kind(image) == Some(kind) => {
                let wanted = image.sampled;
                return (wanted == holds).then_some(()).ok_or_else(|| {
                    FitError::WrongNumbers {
                        wanted,
                        given,
                        holds,
                    }
                    .into()
                });
            }
            (Some(image), _) => match declared_kind(image) {
                Some(kind) => format!("a {kind} texture"),
                None => "a 1D, shadow or multisampled texture, which only a RID can be".into(),
            },
        };
        Err(FitError::WrongKind {
            wanted,
            given: given.trim_end_matches(',').into(),
        }
        .into())
    }
}

fn check_instances(state: &State, id: ResourceId, port: &Arc<Layout>) -> Result<(), Fault> {
    let stride = state.layout(id).map_or(0, |layout| layout.stride);
    // Plain floats or vectors can be indexed by hand; a struct stands for one instance.
    let fits = match port.element {
        compute_nodes_shader::Type::Scalar(_) | compute_nodes_shader::Type::Vector(..) => {
            stride.is_multiple_of(port.stride)
        }
        _ => port.stride == stride,
    };
    let floats = Layout {
        stride: port.stride,
        ..Layout::floats(port.stride / 4)
    };
    match fits && port.fixed_count.is_none() && port.agrees_with(&floats) {
        true => Ok(()),
        false => Err(FitError::InstanceStride {
            port: port.clone(),
            stride,
        }
        .into()),
    }
}

pub(super) fn check_age(state: &State, resource: &Resource, age: usize) -> Result<(), Fault> {
    let name = resource.name(state)?;
    match resource.id().map_or(0, |id| state.history(id)) {
        history if age > history => Err(FitError::TooOld {
            age,
            resource: name,
            history,
        }
        .into()),
        _ => Ok(()),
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
        let ages = resource
            .items()
            .iter()
            .try_for_each(|item| check_age(state, item, age));
        ages.and_then(|()| info.check(state, resource, claim))
            .map_err(|fault| info.continued(fault))
    }
}
