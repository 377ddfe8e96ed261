//! The ports and parameters of a shader, and the names that reach them.

use std::ops::Range;
use std::sync::Arc;

use compute_nodes_shader::{Image, Interface, Port, PortKind, Struct, Type};
use spirv::Dim;

use crate::data::{Layout, TexelFormat};
use crate::{Location, Parameter, TextureKind, quoted};

crate::causes! {
    NameError {
        InvalidParameter {
            #[error("there is no {kind} \"{name}\"; the {kind}s are {offered}")]
            Unknown {
                kind: &'static str,
                name: String,
                offered: String,
            },
            #[error("{kind} \"{name}\" is ambiguous; say which of {offered}")]
            Ambiguous {
                kind: &'static str,
                name: String,
                offered: String,
            },
        }
    }
}

impl NameError {
    /// `sharing` are those that the name could mean, `all` those on offer.
    pub fn new<'a>(
        kind: &'static str,
        name: &str,
        sharing: impl IntoIterator<Item = &'a String>,
        all: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let (name, mut sharing) = (name.into(), sharing.into_iter().peekable());
        match sharing.peek() {
            Some(_) => Self::Ambiguous {
                kind,
                name,
                offered: quoted(sharing),
            },
            None => Self::Unknown {
                kind,
                name,
                offered: quoted(all),
            },
        }
    }
}

/// The name that reaches a port by where it is.
pub fn location_name(set: i64, binding: i64) -> String {
    format!("set_{set}_binding_{binding}")
}

pub struct PortInfo {
    /// The first of `names`; it reaches no other port.
    pub name: String,
    /// The names that reach only this port, best first.
    pub names: Vec<String>,
    pub port: Port,
    /// Where its descriptors start in `Dispatch::bindings`.
    pub slot: usize,
    pub layout: Option<Arc<Layout>>,
    /// Its bytes in `Dispatch::blocks`, if parameters can fill it.
    pub parameter_block: Option<Range<usize>>,
}

pub struct Signature {
    pub ports: Vec<PortInfo>,
    /// Specialization constants come last, so the others keep their index once those are baked.
    pub parameters: Vec<Parameter>,
    pub block_bytes: usize,
    /// Names that several ports share.
    shared_names: Vec<(String, usize)>,
}

/// A bigger block that a shader only reads is a table, to be filled from a buffer.
const MAX_PARAMETER_BLOCK: u32 = 1 << 20;

/// The instance, block and array name.
fn names_of(port: &Port) -> [&str; 3] {
    let Some(block) = port.block() else {
        return [&port.name, "", ""];
    };
    let array = match (&block.array, &block.fixed.members[..]) {
        (Some(array), _) => &array.name,
        (None, [only]) if matches!(only.ty, Type::Array { .. }) => &only.name,
        _ => "",
    };
    [&port.name, &block.fixed.name, array]
}

impl PortInfo {
    /// Where its descriptors are in `Dispatch::bindings`.
    pub fn slots(&self) -> Range<usize> {
        self.slot..self.slot + self.port.count as usize
    }

    /// Whether `APPEND_BUFFER` has declared it as the elements.
    pub fn is_append_buffer(&self) -> bool {
        self.port
            .block()
            .is_some_and(|block| block.fixed.name.starts_with("AppendBuffer_"))
    }

    /// Whether `APPEND_BUFFER` has declared it, as the elements or as their counter.
    pub fn is_for_append(&self) -> bool {
        let is_counter =
            |block: &compute_nodes_shader::Block| block.fixed.name.starts_with("AppendCounter_");
        self.is_append_buffer() || self.port.block().is_some_and(is_counter)
    }

    /// The image that the port declares, if it declares one.
    pub fn image(&self) -> Option<&Image> {
        match &self.port.kind {
            PortKind::StorageImage(image)
            | PortKind::SampledTexture(image)
            | PortKind::Texture(image) => Some(image),
            _ => None,
        }
    }

    /// `None` for a port that takes no texture, or a kind that no texture here can be.
    pub fn texture_kind(&self) -> Option<TextureKind> {
        let image = self.image()?;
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

    /// The format that a storage image port declares.
    pub fn format(&self) -> Option<TexelFormat> {
        match &self.port.kind {
            PortKind::StorageImage(image) => TexelFormat::of(image.format),
            _ => None,
        }
    }

    /// Whether the shader's declaration lets it store here, whether or not its code does.
    pub fn is_writable(&self) -> bool {
        matches!(
            self.port.kind,
            PortKind::StorageBuffer(_) | PortKind::StorageImage(_)
        ) && !self.port.access.read_only
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.names.iter().any(|own| own == name)
    }

    /// The elements that the port sees in this many bytes.
    pub fn length(&self, bytes: usize) -> u32 {
        let count = |layout: &Arc<Layout>| layout.fixed_count.unwrap_or(layout.count_in(bytes));
        self.layout.as_ref().map_or(0, count) as u32
    }
}

impl Signature {
    pub fn new(interface: &Interface) -> Self {
        let mut signature = Self {
            ports: Vec::new(),
            parameters: Vec::new(),
            block_bytes: 0,
            shared_names: Vec::new(),
        };
        if let Some(push) = &interface.push_constants {
            signature.add_members(interface, &push.name, &push.block, |offset| {
                Location::PushConstants { offset }
            });
        }
        for (index, port) in interface.ports.iter().enumerate() {
            signature.add_port(interface, index, port);
        }
        for constant in &interface.constants {
            signature.parameters.push(Parameter {
                name: constant.name.clone(),
                member: constant.name.clone(),
                blocks: Vec::new(),
                ty: Type::Scalar(constant.scalar),
                location: Location::Constant {
                    id: constant.id,
                    default: constant.default,
                },
                hints: interface
                    .hints_of("", &constant.name)
                    .cloned()
                    .unwrap_or_default(),
                is_column: false,
                has_open_length: false,
            });
        }
        let members: Vec<String> = signature
            .parameters
            .iter()
            .map(|p| p.member.clone())
            .collect();
        for parameter in &mut signature.parameters {
            let is_ambiguous = members.iter().filter(|m| **m == parameter.member).count() > 1;
            if let (true, Some(block)) = (is_ambiguous, parameter.blocks.first()) {
                parameter.name = format!("{block}.{}", parameter.member);
            }
        }
        signature
    }

    fn add_port(&mut self, interface: &Interface, index: usize, port: &Port) {
        let (all, mut names) = (&interface.ports, Vec::new());
        for (rank, name) in names_of(port)
            .into_iter()
            .enumerate()
            .filter(|(_, n)| !n.is_empty())
        {
            // An instance name beats a block name, which beats an array's.
            let rivals = all
                .iter()
                .filter(|other| names_of(other)[..=rank].contains(&name));
            match rivals.count() {
                1 => names.push(name.to_string()),
                _ => self.shared_names.push((name.into(), index)),
            }
        }
        if port.name.is_empty() {
            // The code of a nameless block speaks of its array.
            names.reverse();
        }
        names.push(location_name(port.set.into(), port.binding.into()));
        let block = port.block().filter(|block| {
            block.array.is_none()
                && !port.access.stores
                && block.fixed.size() <= MAX_PARAMETER_BLOCK
        });
        let parameter_block = block.map(|block| {
            let start = self.block_bytes;
            self.block_bytes += (block.fixed.size() as usize).max(1).next_multiple_of(16);
            let location = |offset| Location::Block {
                port: index,
                offset: start + offset,
            };
            self.add_members(interface, &port.name, &block.fixed, location);
            start..self.block_bytes
        });
        self.ports.push(PortInfo {
            port: port.clone(),
            slot: self.ports.last().map_or(0, |last| last.slots().end),
            name: names[0].clone(),
            names,
            layout: port.block().map(|block| Arc::new(Layout::of(block))),
            parameter_block,
        });
    }

    fn add_members(
        &mut self,
        interface: &Interface,
        instance: &str,
        block: &Struct,
        location: impl Fn(usize) -> Location,
    ) {
        let blocks = [instance, &block.name]
            .into_iter()
            .filter(|name| !name.is_empty());
        let matrices = block.split_matrices(instance);
        let members = block
            .members
            .iter()
            .enumerate()
            .flat_map(|(index, member)| {
                let matrix = matrices
                    .iter()
                    .find(|(_, columns)| columns.contains(&index));
                let whole = matrix.filter(|(_, columns)| columns.start == index);
                let whole = whole.map(|(whole, _)| (whole, false));
                whole.into_iter().chain([(member, matrix.is_some())])
            });
        self.parameters.extend(members.map(|(member, is_column)| {
            Parameter {
                name: member.name.clone(),
                member: member.name.clone(),
                blocks: blocks.clone().map(String::from).collect(),
                ty: member.ty.clone(),
                location: location(member.offset as usize),
                hints: interface
                    .hints_of(block.source_name(), &member.name)
                    .cloned()
                    .unwrap_or_default(),
                is_column,
                has_open_length: interface.has_open_lengths,
            }
        }));
    }

    pub fn port(&self, name: &str) -> Result<usize, NameError> {
        let found = self.ports.iter().position(|port| port.is_named(name));
        found.ok_or_else(|| {
            let sharing = self
                .shared_names
                .iter()
                .filter(|(shared, _)| shared == name);
            let sharing = sharing.map(|(_, index)| &self.ports[*index].name);
            NameError::new(
                "port",
                name,
                sharing,
                self.ports.iter().map(|port| &port.name),
            )
        })
    }

    pub fn parameter(&self, name: &str) -> Result<usize, NameError> {
        let mut parameters = self.parameters.iter();
        let found = parameters.position(|parameter| match name.split_once('.') {
            Some((block, member)) => {
                parameter.member == member && parameter.blocks.iter().any(|b| b == block)
            }
            None => parameter.name == name,
        });
        found.ok_or_else(|| {
            let sharing = self
                .parameters
                .iter()
                .filter(|parameter| parameter.member == name);
            let all = self.parameters.iter().map(|parameter| &parameter.name);
            NameError::new(
                "parameter",
                name,
                sharing.map(|parameter| &parameter.name),
                all,
            )
        })
    }
}
