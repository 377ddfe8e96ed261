//! A texture as numbers in a buffer, for the stages that take either.

use compute_nodes_shader::Scalar;

use super::column::{Column, Number, Role};
use super::error::LibraryError;
use super::{Recipe, Reduction};
use crate::{Fault, Input, Sampling, TextureKind, TextureShape, kernels, volume};

/// The workgroup size of `texels.glsl`.
const GROUP: [u32; 3] = [16, 8, 1];

impl Recipe<'_, '_> {
    /// The red channel of a texture that must be of this kind, as floats.
    pub(super) fn red_channel(
        &mut self,
        role: Role,
        (texture, kind): (TextureShape, TextureKind),
    ) -> Result<Column, Fault> {
        if texture.kind != kind || texture.format.scalar() != Scalar::Float {
            let role = role.0;
            return Err(LibraryError::FieldTexture {
                role,
                kind,
                texture,
            }
            .into());
        }
        let (column, _) = self.texels((role, texture), Number::FLOAT, (1, Reduction::Sum))?;
        Ok(column)
    }

    /// The first channels of a texture, and how many elements those are. Each element combines the
    /// texels of `rows` rows.
    pub(super) fn texels(
        &mut self,
        (role, texture): (Role, TextureShape),
        number: Number,
        (rows, operation): (u32, Reduction),
    ) -> Result<(Column, u32), Fault> {
        let (sampler, place) = match texture.kind {
            TextureKind::Flat => ("sampler2D", "ivec2"),
            TextureKind::Array => ("sampler2DArray", "ivec3"),
            TextureKind::Volume => ("sampler3D", "ivec3"),
            _ => return Err(Fault::must_be(role.0, "no cube", texture)),
        };
        let (prefix, words) = match number.scalar {
            Scalar::Uint => ("u", "uvec4"),
            Scalar::Int => ("i", "uvec4"),
            _ => ("", "floatBitsToUint"),
        };
        std::hash::Hash::hash(&texture, &mut self.sizes);
        let [width, height, depth] = texture.size;
        let size = [width, height.div_ceil(rows), depth];
        let count = volume(size) as u32;
        let values = self.scratch("texels", count, number.components)?;
        self.add_variant(
            std::array::from_fn(|axis| size[axis].div_ceil(GROUP[axis])),
            format!(
                "#define SAMPLER {prefix}{sampler}\n#define PLACE {place}\n#define WORDS {words}"
            ),
            kernels::Texels {
                values: values.port(),
                source: Input::Texture(role.1, 0, Sampling::default()),
                kind: number.kind(),
                operation: operation as u32,
                size: texture.size,
                rows,
                components: number.components,
            },
        )?;
        Ok((values, count))
    }
}
