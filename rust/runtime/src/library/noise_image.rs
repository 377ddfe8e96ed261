//! Noise in a texture or a buffer, with the options of the engine's NoiseTexture2D.

use std::hash::Hash;

use compute_nodes_shader::Scalar;

use super::column::{Column, Number};
use super::scan::Level;
use super::{Algorithm, Lattice, NoiseSettings, Recipe, Reduction};
use crate::data::{Numeric, TexelFormat};
use crate::library::column::Role;
use crate::library::error::LibraryError;
use crate::{
    Fault, Input, NoiseRange, Operation, Reshape, ResourceId, Sampling, TextureKind, TextureShape,
    kernels, volume,
};

const GROUP_SIDE: u32 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Finish {
    pub invert: bool,
    pub normalize: bool,
    pub seamless: bool,
    pub blend_skirt: f32,
    pub as_normal_map: bool,
    pub bump_strength: f32,
}

#[derive(Debug)]
pub struct NoiseImage {
    pub settings: NoiseSettings,
    /// With no samples, it takes the texture's size.
    pub lattice: Lattice,
    pub finish: Finish,
    /// None, or at least two colours at even steps from 0 to 1.
    pub ramp: Vec<[f32; 4]>,
    pub output: ResourceId,
}

impl Finish {
    pub fn check(&self) -> Result<(), Fault> {
        let Self {
            blend_skirt,
            bump_strength,
            ..
        } = self;
        if !(0.0..=1.0).contains(blend_skirt) {
            return Err(Fault::must_be(
                "seamless_blend_skirt",
                "from 0 to 1",
                blend_skirt,
            ));
        }
        if !bump_strength.is_finite() {
            return Err(Fault::must_be("bump_strength", "finite", bump_strength));
        }
        Ok(())
    }

    /// The samples that are needed past the texture on each axis.
    fn skirt(&self, size: [u32; 3]) -> [u32; 3] {
        let [x, y, z] = size.map(|side| ((side as f32 * self.blend_skirt) as u32).max(1));
        match (self.seamless, self.as_normal_map) {
            (true, _) => [x, y, if size[2] > 1 { z } else { 0 }],
            // The last slopes lead into the next chunk.
            (false, true) => [1, 1, 0],
            (false, false) => [0; 3],
        }
    }
}

impl NoiseImage {
    fn is_colored(&self) -> bool {
        self.finish.as_normal_map || !self.ramp.is_empty()
    }

    /// Sizes a buffer for the samples, and gives where they go and the shader's defines.
    fn fit_buffer(&self, recipe: &mut Recipe) -> Result<(Input, [u32; 2], String), Fault> {
        self.lattice.check()?;
        let components = if self.is_colored() { 4 } else { 1 };
        let number = Number {
            components,
            ..Number::FLOAT
        };
        let to = recipe.fit_numbers(
            Role("output", self.output),
            number,
            volume(self.lattice.size) as u32,
        )?;
        recipe.push(Operation::ReviveAll(self.output));
        Ok((
            to.port(),
            to.place(),
            format!("#define COMPONENTS {components}u"),
        ))
    }

    /// Likewise for a texture.
    fn fit_texture(
        &self,
        recipe: &mut Recipe,
        shape: TextureShape,
    ) -> Result<(Input, [u32; 2], String), Fault> {
        shape.hash(&mut recipe.sizes);
        if Some(shape) != recipe.shape(self.output)?.texture() {
            recipe
                .fit(self.output, Reshape::Texture(shape))
                .map_err(|fault| fault.at("output"))?;
        }
        recipe.overwrite(self.output);
        let (image, place) = match shape.kind {
            TextureKind::Flat => ("image2D", "ivec2"),
            TextureKind::Array => ("image2DArray", "ivec3"),
            _ => ("image3D", "ivec3"),
        };
        let defines = format!(
            "#define FORMAT {}\n#define IMAGE {image}\n#define PLACE {place}",
            shape.format
        );
        Ok((
            Input::Texture(self.output, 0, Sampling::default()),
            [0; 2],
            defines,
        ))
    }

    /// The shape that the texture gets, and whether the noise is 3D.
    fn shape(&self, recipe: &Recipe) -> Result<(TextureShape, bool), Fault> {
        let output = recipe.shape(self.output)?;
        let name = &output.label;
        let mut shape = output
            .texture()
            .ok_or_else(|| Fault::from(LibraryError::NoTexture))?;
        let mut is_3d = shape.kind != TextureKind::Flat;
        if volume(self.lattice.size) > 0 {
            (shape.size, is_3d) = (self.lattice.size, self.lattice.is_3d);
        }
        if !output.is_settled() {
            shape.format = if self.is_colored() {
                TexelFormat::RGBA8
            } else {
                TexelFormat::plain(1, 32, Numeric::Float)
            };
        }
        let problem = match shape.kind {
            TextureKind::Cube | TextureKind::CubeArray => "must not be a cube texture".into(),
            TextureKind::Flat if shape.size[2] > 1 => format!(
                "is 2D, but size has a depth of {}; change its type",
                shape.size[2]
            ),
            _ if shape.format.scalar() != Scalar::Float => format!(
                "must hold floats or normalised values, but its format is {}",
                shape.format
            ),
            _ if recipe.limits()?.storage_formats & shape.format.bit() == 0 => {
                format!(
                    "is {0}, but the device has no {0} storage images",
                    shape.format
                )
            }
            _ => return Ok((shape, is_3d)),
        };
        Err(LibraryError::UnfitOutput {
            name: name.to_string(),
            problem,
        }
        .into())
    }
}

impl Algorithm for NoiseImage {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        let finish = self.finish;
        self.settings.check()?;
        finish.check()?;
        let is_texture = recipe.shape(self.output)?.texture().is_some();
        let texture = is_texture.then(|| self.shape(recipe)).transpose()?;
        let (sides, is_3d) = texture
            .map_or((self.lattice.size, self.lattice.is_3d), |(shape, is_3d)| {
                (shape.size, is_3d)
            });
        let skirt = finish.skirt(sides);
        let size = std::array::from_fn(|axis| sides[axis].saturating_add(skirt[axis]));
        let lattice = Lattice {
            size,
            is_3d,
            ..self.lattice
        };
        lattice.check()?;
        let (target, to, defines) = match texture {
            Some((shape, _)) => self.fit_texture(recipe, shape)?,
            None => self.fit_buffer(recipe)?,
        };

        let all = recipe.all(volume(size) as u32)?;
        let samples = recipe.scratch("samples", all.capacity, 1)?;
        let range = recipe.scratch("range", 2, 1)?;
        recipe.sample_noise(&self.settings, &lattice, samples)?;
        if finish.normalize {
            for (first, operation) in (0..).zip([Reduction::Min, Reduction::Max]) {
                recipe.reduce(
                    Level::new(samples, Number::FLOAT, operation, all),
                    Column { first, ..range },
                )?;
            }
        }
        let ramp = match self.ramp.is_empty() {
            true => all.counter,
            false => recipe.table("ramp", self.ramp.as_flattened())?,
        };
        let holds_signs = texture.is_none_or(|(shape, _)| shape.format.numeric != Numeric::Unorm);
        let signed = holds_signs && !finish.normalize && !self.is_colored();
        let image = kernels::NoiseImage {
            samples: samples.port(),
            range: range.port(),
            ramp: ramp.into(),
            target,
            seamless: finish.seamless,
            normalized: finish.normalize,
            ramped: !self.ramp.is_empty(),
            normal_map: finish.as_normal_map,
            signed,
            size: sides,
            bump_strength: finish.bump_strength,
            skirt,
            inverted: finish.invert.into(),
            to,
            ramp_steps: self.ramp.len().saturating_sub(1) as u32,
        };
        let [width, height, depth] = sides;
        recipe.add_variant(
            [
                width.div_ceil(GROUP_SIDE),
                height.div_ceil(GROUP_SIDE),
                depth,
            ],
            defines,
            image,
        )?;
        if is_texture && !self.is_colored() {
            let range = if signed {
                NoiseRange::Signed
            } else {
                NoiseRange::ZeroToOne
            };
            recipe.push(Operation::MarkNoise(self.output, range));
        }
        Ok(())
    }
}
