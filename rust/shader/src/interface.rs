//! What a compute shader asks of its caller.

use crate::{Scalar, Struct, Type};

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

impl Port {
    pub fn block(&self) -> Option<&Block> {
        match &self.kind {
            PortKind::StorageBuffer(block) | PortKind::UniformBuffer(block) => Some(block),
            _ => None,
        }
    }
}
