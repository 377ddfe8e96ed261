//! What can fill which port.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use compute_nodes_runtime::data::Layout;
use compute_nodes_runtime::library::Offer;
use compute_nodes_runtime::{
    Claim, Code, Fault, Locked, Native, PortInfo, Preview, ResourceId, Sampling, Shapes,
    TextureKind,
};
use compute_nodes_shader::{PortKind, Scalar, Type};

use crate::NodeId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(ResourceId),
    /// A buffer with an element of floats for each instance of a MultiMesh. It takes no port's
    /// layout, and a dispatch over it has an invocation for each instance.
    Instances(ResourceId, InstanceLayout),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceLayout {
    pub count: usize,
    pub is_3d: bool,
    pub has_colors: bool,
    pub has_custom_data: bool,
}

/// What fills a port.
#[derive(Clone, Debug)]
pub struct Bound {
    pub resource: Resource,
    pub age: usize,
    pub sampling: Sampling,
    pub(crate) origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Named,
    /// The resource may be this object of the engine's at one time, and a copy of it at another.
    Object(NodeId),
    /// An earlier stage's buffer, which keeps the layout that that stage gives it.
    Offered(&'static Offer),
    /// Zeros, for a port that the shader does not use.
    Unused,
}

compute_nodes_runtime::causes! {
    FitError {
        InvalidParameter {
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
            #[error("holds {port}, but the MultiMesh has {stride} bytes of floats for each instance; match its transform_format, use_colors and use_custom_data, or include multimesh.glslinc")]
            InstanceStride { port: Arc<Layout>, stride: usize },
        }
    }
}

impl InstanceLayout {
    pub fn transform_rows(&self) -> usize {
        2 + usize::from(self.is_3d)
    }

    /// The vec4s of one instance.
    pub fn rows(&self) -> usize {
        self.transform_rows() + usize::from(self.has_colors) + usize::from(self.has_custom_data)
    }

    pub fn stride(&self) -> usize {
        self.rows() * 16
    }

    /// The value of the layout constant in `multimesh.glslinc`.
    pub(crate) fn bits(&self) -> i64 {
        i64::from(self.is_3d)
            | i64::from(self.has_colors) << 1
            | i64::from(self.has_custom_data) << 2
    }
}

impl Bound {
    pub fn new(resource: Resource) -> Self {
        Self {
            resource,
            age: 0,
            sampling: Sampling::default(),
            origin: Origin::Named,
        }
    }

    /// Hashes what the user would call the binding.
    pub(crate) fn hash_identity(&self, hasher: &mut impl Hasher) {
        (self.age, self.sampling).hash(hasher);
        match self.origin {
            Origin::Object(object) => object.hash(hasher),
            // A MultiMesh that has grown for the kernel is still the same one.
            _ => match &self.resource {
                Resource::Instances(buffer, layout) => (buffer, layout.bits()).hash(hasher),
                resource => resource.hash(hasher),
            },
        }
    }

    /// The resources that take their type from the port.
    pub(crate) fn typed_items(&self) -> &[Resource] {
        match self.origin {
            Origin::Offered(_) | Origin::Unused => &[],
            _ => self.resource.items(),
        }
    }
}

impl Resource {
    /// The runtime's own resource, if it is one.
    pub fn id(&self) -> Option<ResourceId> {
        match self {
            Self::Buffer(id) | Self::Instances(id, _) | Self::Texture(id) => Some(*id),
            _ => None,
        }
    }

    /// A list's items, or the resource itself.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            single => std::slice::from_ref(single),
        }
    }

    pub(crate) fn name(&self, shapes: &impl Shapes) -> Result<Arc<str>, Fault> {
        Ok(match (self.id(), self) {
            (Some(id), _) => shapes.shape(id)?.label.clone(),
            (_, Self::Native(_)) => "a RID".into(),
            (_, Self::Sampler) => "a sampler".into(),
            _ => "a Texture".into(),
        })
    }
}

/// Turns a fault that goes on from a port's name into a sentence.
pub(crate) fn at_port(port: &PortInfo, fault: Fault) -> Fault {
    let subject = format!("port \"{}\"", port.name);
    match fault.code {
        Code::Unconfigured => fault.at(subject),
        _ => fault.of(subject),
    }
}

/// Gives a resource the port's layout or format.
pub(crate) fn adopt(
    state: &mut Locked,
    port: &PortInfo,
    item: &Resource,
    claim: &Claim,
) -> Result<(), Fault> {
    match (item, &port.layout, port.format()) {
        (Resource::Buffer(id), Some(layout), _) => state.adopt(*id, layout, claim),
        (Resource::Texture(id), _, Some(format)) => state.adopt_format(*id, format, claim),
        _ => Ok(()),
    }
}

/// As [`adopt`], in a preview, and checks that the port can take the resource then. Says whether
/// adopting it would change anything.
pub(crate) fn preview_adoption(
    preview: &mut Preview,
    port: &PortInfo,
    item: &Resource,
    claim: &Claim,
) -> Result<bool, Fault> {
    let changes = match (item, &port.layout, port.format()) {
        (Resource::Buffer(id), Some(layout), _) => preview.adopt(*id, layout, claim)?,
        (Resource::Texture(id), _, Some(format)) => preview.adopt_format(*id, format, claim)?,
        _ => false,
    };
    check_kind(preview, port, item).map(|()| changes)
}

pub(crate) fn check_count(port: &PortInfo, resource: &Resource) -> Result<(), Fault> {
    let (most, given) = (port.port.count, resource.items().len());
    match (1..=most as usize).contains(&given) {
        true => Ok(()),
        false => Err(FitError::WrongCount { most, given }.into()),
    }
}

/// Checks that a port can take a resource at this age. If a constant may yet change how many
/// textures it takes, that is left to the run.
pub(crate) fn check_binding(
    preview: &mut Preview,
    port: &PortInfo,
    resource: &Resource,
    age: usize,
    (claim, has_open_length): (&Claim, bool),
) -> Result<(), Fault> {
    let mut items = resource.items().iter();
    (items
        .clone()
        .try_for_each(|item| check_age(preview, item, age)))
    .and_then(|()| match has_open_length && port.layout.is_none() {
        true => Ok(()),
        false => check_count(port, resource),
    })
    .and_then(|()| {
        items.try_for_each(|item| preview_adoption(preview, port, item, claim).map(drop))
    })
    .map_err(|fault| at_port(port, fault))
}

/// Checks all but a buffer's layout.
pub(crate) fn check_kind(
    shapes: &impl Shapes,
    port: &PortInfo,
    item: &Resource,
) -> Result<(), Fault> {
    let name = item.name(shapes)?;
    let (given, texture) = match (item, &port.layout) {
        (Resource::Buffer(_), Some(_)) => return Ok(()),
        (Resource::Instances(_, instances), Some(layout)) => {
            return check_instances(instances.stride(), layout);
        }
        (Resource::Native(_), _) if port.port.kind != PortKind::Sampler => return Ok(()),
        (Resource::Texture(id), _) => match shapes.shape(*id)?.texture() {
            Some(shape) => (
                format!("{name}, {shape},"),
                Some((shape.kind, shape.format.scalar())),
            ),
            None => (name.to_string(), None),
        },
        (Resource::EngineTexture(_, kind, _), _) => {
            (format!("a {kind} Texture"), Some((*kind, Scalar::Float)))
        }
        (Resource::Buffer(_), _) => (format!("the buffer {name}"), None),
        (Resource::Instances(..), _) => ("a MultiMesh".into(), None),
        _ => (name.to_string(), None),
    };
    let wanted = match (port.image(), texture) {
        (None, _) if port.layout.is_some() => "a buffer".into(),
        (None, _) if texture.is_some() || *item == Resource::Sampler => return Ok(()),
        (None, _) => "a sampler's settings".into(),
        (Some(image), Some((kind, holds))) if port.texture_kind() == Some(kind) => {
            return match image.sampled {
                wanted if wanted == holds => Ok(()),
                wanted => Err(FitError::WrongNumbers {
                    wanted,
                    given,
                    holds,
                }
                .into()),
            };
        }
        (Some(_), _) => match port.texture_kind() {
            Some(kind) => format!("a {kind} texture"),
            None => "a 1D, shadow or multisampled texture, which only a RID can be".into(),
        },
    };
    let given = given.trim_end_matches(',').into();
    Err(FitError::WrongKind { wanted, given }.into())
}

fn check_instances(stride: usize, port: &Arc<Layout>) -> Result<(), Fault> {
    // Plain floats or vectors can be indexed by hand; a struct stands for one instance.
    let fits = match port.element {
        Type::Scalar(_) | Type::Vector(..) => stride.is_multiple_of(port.stride),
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

pub(crate) fn check_age(shapes: &impl Shapes, item: &Resource, age: usize) -> Result<(), Fault> {
    let history = item
        .id()
        .map_or(Ok(0), |id| shapes.shape(id).map(|shape| shape.history()))?;
    match age > history {
        true => Err(FitError::TooOld {
            age,
            resource: item.name(shapes)?,
            history,
        }
        .into()),
        false => Ok(()),
    }
}
