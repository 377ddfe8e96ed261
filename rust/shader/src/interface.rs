//! What a compute shader asks of its caller.

use crate::{Hinted, Hints, Matrix, Member, Scalar, Struct, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    pub local_size: [u32; 3],
    /// Every declared binding, used or not, ordered by set and then binding.
    pub ports: Vec<Port>,
    pub push_constants: Option<PushConstants>,
    /// Ordered by id.
    pub constants: Vec<SpecializationConstant>,
    /// Bytes of `shared` variables, each laid out as in std430.
    pub shared_bytes: u64,
    /// Whether invocations wait for each other, so that none may return early.
    pub uses_barriers: bool,
    pub uses_subgroups: bool,
    pub uses_doubles: bool,
    pub reads_group_count: bool,
    /// Whether a specialization constant that has no value yet may change an array's length.
    pub has_open_lengths: bool,
    pub hints: Vec<Hinted>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Port {
    pub set: u32,
    pub binding: u32,
    /// The variable's name; empty for a nameless block.
    pub name: String,
    pub kind: PortKind,
    /// Descriptors at this binding: 1 unless it is an array of images, samplers or blocks.
    pub count: u32,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// The declaration forbids stores. The engine orders work by this, not by `stores`.
    pub read_only: bool,
    /// The code loads from it, samples it or uses an atomic on it.
    pub loads: bool,
    /// The code stores to it or uses an atomic that modifies it.
    pub stores: bool,
    /// The code stores to it through atomics alone, and never at the invocation's own index.
    pub only_accumulates: bool,
    pub own_element: OwnElement,
    /// Each invocation stores all of the element or the texel at its `gl_GlobalInvocationID`.
    pub replaces_own: bool,
}

/// How surely an invocation loads the element at its `gl_GlobalInvocationID.x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnElement {
    #[default]
    NotRead,
    Read,
    /// Read with no check of the array's length.
    ReadUnguarded,
    /// On every path, unless it is past the end of an array that the shader stores to.
    AlwaysRead,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PortKind {
    StorageBuffer(Block),
    UniformBuffer(Block),
    /// `image2D` and its kin.
    StorageImage(Image),
    /// `sampler2D` and its kin.
    SampledTexture(Image),
    /// `texture2D` and its kin.
    Texture(Image),
    Sampler,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    /// The block's name and every member but the runtime array.
    pub fixed: Struct,
    pub array: Option<RuntimeArray>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RuntimeArray {
    pub name: String,
    pub offset: u32,
    pub element: Type,
    /// At least the element's size, and never zero.
    pub stride: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub dimension: spirv::Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub shadow: bool,
    /// What a texel reads as: `Float`, `Int` or `Uint`.
    pub sampled: Scalar,
    pub format: spirv::ImageFormat,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PushConstants {
    /// The variable's name; empty for a nameless block.
    pub name: String,
    pub block: Struct,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SpecializationConstant {
    pub id: u32,
    /// Never empty: a nameless one is `local_size_x`, `_y` or `_z` if it sets the workgroup
    /// size, else `constant_<id>`.
    pub name: String,
    pub scalar: Scalar,
    /// The default value's bits.
    pub default: u64,
}

/// How naga starts the name of a uniform struct in which it has split matrices into their columns.
const SPLIT: &str = "std140_";

impl Struct {
    /// The matrices of two rows that naga has split, each whole, with the indices of its columns
    /// among the members. A `variable` that is one such matrix gives it its name.
    pub fn split_matrices(&self, variable: &str) -> Vec<(Member, std::ops::Range<usize>)> {
        let members = self.members.iter().enumerate();
        let whole =
            members
                .filter(|_| self.name.starts_with(SPLIT))
                .filter_map(|(first, member)| {
                    let (stem, Type::Vector(scalar, 2)) =
                        (member.name.strip_suffix("col0")?, &member.ty)
                    else {
                        return None;
                    };
                    let following = (0..).zip(&self.members[first..]);
                    let columns = following
                        .take_while(|(n, next)| next.name == format!("{stem}col{n}"))
                        .count();
                    let whole = Member {
                        name: stem.strip_suffix('_').unwrap_or(variable).into(),
                        offset: member.offset,
                        ty: Type::Matrix(Matrix {
                            scalar: *scalar,
                            columns: columns as u32,
                            rows: 2,
                            stride: 2 * scalar.size(),
                            row_major: false,
                        }),
                    };
                    (2..=4)
                        .contains(&columns)
                        .then_some((whole, first..first + columns))
                });
        whole.collect()
    }

    /// The name that its author gave it; empty if it only wraps a WGSL variable.
    pub fn source_name(&self) -> &str {
        match self.name.strip_prefix(SPLIT) {
            Some(name) if name.contains('<') => "",
            name => name.unwrap_or(&self.name),
        }
    }
}

impl Interface {
    /// Whether invocations work together, so that none can be left out.
    pub fn cooperates(&self) -> bool {
        self.uses_barriers || self.uses_subgroups
    }
    pub fn hints_of(&self, block: &str, member: &str) -> Option<&Hints> {
        let mut all = self.hints.iter();
        let found = all.find(|hinted| hinted.block == block && hinted.member == member);
        found.map(|hinted| &hinted.hints)
    }

    /// The type of a block's member, or in the block `""` of a constant or a WGSL variable.
    pub fn type_of(&self, block: &str, member: &str) -> Option<Type> {
        let pushed = self
            .push_constants
            .iter()
            .map(|push| (&push.name, &push.block));
        let bound = self
            .ports
            .iter()
            .filter_map(|port| Some((&port.name, &port.block()?.fixed)));
        let mut blocks = pushed
            .chain(bound)
            .filter(|(_, fields)| fields.source_name() == block);
        let in_block = blocks.find_map(|(variable, fields)| {
            let matrices = fields
                .split_matrices(variable)
                .into_iter()
                .map(|(whole, _)| whole);
            matrices
                .chain(fields.member(member).cloned())
                .find(|found| found.name == member)
        });
        let constant = self
            .constants
            .iter()
            .find(|c| block.is_empty() && c.name == member);
        in_block
            .map(|found| found.ty)
            .or(constant.map(|c| Type::Scalar(c.scalar)))
    }
}

impl Port {
    pub fn block(&self) -> Option<&Block> {
        match &self.kind {
            PortKind::StorageBuffer(block) | PortKind::UniformBuffer(block) => Some(block),
            _ => None,
        }
    }
}
