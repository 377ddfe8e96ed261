//! Copies of one texture or mip level to another, in any format, at the same size or at half.

use std::sync::Arc;

use compute_nodes_shader::Scalar;

use crate::data::TexelFormat;
use crate::{Fault, Input, KernelCall, Placement, Preview, TextureKind, kernels};

/// That of `copy_texture.glsl`.
const GROUP: [u32; 3] = [8, 8, 1];

pub struct TextureCopy {
    /// With the level that is read.
    pub from: (Input, u32),
    pub to: Input,
    /// These three are the target's.
    pub kind: TextureKind,
    pub format: TexelFormat,
    pub size: [u32; 3],
    /// Whether each texel is the mean of a block of the source.
    pub halves: bool,
}

impl TextureCopy {
    pub fn call(
        &self,
        preview: &Preview,
        place: (&Arc<str>, Placement),
    ) -> Result<KernelCall, Fault> {
        let kind = match self.kind {
            TextureKind::Flat => "FLAT",
            TextureKind::Volume => "VOLUME",
            _ => "LAYERS",
        };
        let numbers = match self.format.scalar() {
            Scalar::Uint => "UINTS",
            Scalar::Int => "INTS",
            _ => "FLOATS",
        };
        let defines = format!(
            "#define FORMAT {}\n#define {kind}\n#define {numbers}",
            self.format
        );
        let copy = kernels::CopyTexture {
            source: self.from.0,
            copy: self.to,
            halves: self.halves,
            size: self.size,
            level: self.from.1 as i32,
        };
        let groups = std::array::from_fn(|axis| self.size[axis].div_ceil(GROUP[axis]));
        KernelCall::built_in(preview, place, copy, defines, groups)
    }
}
