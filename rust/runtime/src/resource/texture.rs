//! Textures: their shape, how they take a format from ports, and whole reads and writes.

use std::fmt;
use std::sync::Weak;

use super::{Claim, Handle, ResourceId};
use crate::data::{Rows, TexelFormat, checked_size};
use crate::{Code, Fault, Fetch, Limits, Lineage, State, StorageSpec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TextureKind {
    Flat,
    Array,
    Volume,
    Cube,
    CubeArray,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureShape {
    pub kind: TextureKind,
    /// The third is the depth, or the number of layers: six for each cube.
    pub size: [u32; 3],
    pub format: TexelFormat,
    /// Mip levels. In memory each level, with all its layers, follows the one before.
    pub levels: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Repeat {
    #[default]
    Clamp,
    Repeat,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    pub linear: bool,
    pub repeat: Repeat,
}

/// What a binding says about sampling; the rest is the texture's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub linear: Option<bool>,
    pub repeat: Option<Repeat>,
}

pub(crate) struct TextureState {
    pub shape: TextureShape,
    pub sampler: Sampler,
    /// Whether the user chose the format.
    is_declared: bool,
    /// The ports that the format came from.
    claims: Vec<(Weak<()>, TexelFormat)>,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            linear: true,
            repeat: Repeat::Clamp,
        }
    }
}

impl Sampling {
    pub fn over(self, own: Sampler) -> Sampler {
        Sampler {
            linear: self.linear.unwrap_or(own.linear),
            repeat: self.repeat.unwrap_or(own.repeat),
        }
    }
}

impl TextureShape {
    pub fn level_size(&self, level: u32) -> [u32; 3] {
        let [width, height, depth] = self.size.map(|side| (side >> level).max(1));
        [
            width,
            height,
            if self.kind == TextureKind::Volume {
                depth
            } else {
                self.size[2]
            },
        ]
    }

    pub fn level_bytes(&self, level: u32) -> usize {
        (crate::volume(self.level_size(level)) as usize).saturating_mul(self.format.size())
    }

    pub fn bytes(&self) -> usize {
        (0..self.levels)
            .map(|level| self.level_bytes(level))
            .fold(0, usize::saturating_add)
    }

    /// How many separate images the engine sees; a volume is one.
    pub fn layers(&self) -> u32 {
        if self.kind == TextureKind::Volume {
            1
        } else {
            self.size[2]
        }
    }

    pub(crate) fn check_size(&self, limits: &Limits) -> Result<(), Fault> {
        let limit = match self.kind {
            TextureKind::Volume => [limits.max_texture_size_3d; 3],
            _ => [
                limits.max_texture_size,
                limits.max_texture_size,
                limits.max_texture_layers,
            ],
        };
        match (0..3).all(|axis| self.size[axis] <= limit[axis]) {
            true => Ok(()),
            false => Err(Fault::invalid(format!(
                "{self} is past the device's limit of {limit:?}"
            ))),
        }
    }
}

impl fmt::Display for TextureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flat => "2D",
            Self::Array => "2D array",
            Self::Volume => "3D",
            Self::Cube => "cube",
            Self::CubeArray => "cube array",
        })
    }
}

impl fmt::Display for TextureShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a {} {} texture of {:?}",
            self.kind, self.format, self.size
        )
    }
}

impl TextureState {
    pub fn is_claimed(&self) -> bool {
        self.claims
            .iter()
            .any(|(claim, _)| claim.strong_count() > 0)
    }
}

impl State {
    /// A zeroed texture of one texel, which takes its format from ports or images.
    pub fn new_texture(&mut self, label: &str) -> Handle {
        let shape = TextureShape {
            kind: TextureKind::Flat,
            size: [1; 3],
            format: TexelFormat::RGBA8,
            levels: 1,
        };
        let handle = self.new_resource(StorageSpec {
            size: shape.bytes(),
            label: label.into(),
            borrowed: None,
            texture: Some(shape),
        });
        let texture = TextureState {
            shape,
            sampler: Sampler::default(),
            is_declared: false,
            claims: Vec::new(),
        };
        self.textures.insert(handle.id(), texture);
        handle
    }

    pub fn texture_shape(&self, id: ResourceId) -> TextureShape {
        self.textures[id].shape
    }

    pub fn sampler(&mut self, id: ResourceId) -> &mut Sampler {
        &mut self.textures[id].sampler
    }

    /// Whether the format is still open to the next image written.
    pub fn is_format_open(&self, id: ResourceId) -> bool {
        let texture = &self.textures[id];
        !(texture.is_declared || texture.is_claimed() || self.is_borrowed(id))
    }

    fn check_shape(&self, id: ResourceId, shape: &TextureShape) -> Result<(), Fault> {
        if self.is_borrowed(id) && *shape != self.texture_shape(id) {
            let message = format!(
                "its borrowed RID is {}, and cannot become {shape}",
                self.texture_shape(id)
            );
            return Err(Fault::invalid(message));
        }
        if shape.size.contains(&0) {
            return Err(Fault::invalid(format!(
                "size must be at least 1 on each axis, but got {:?}",
                shape.size
            )));
        }
        if let Some(limits) = crate::Lane::ALL
            .into_iter()
            .find_map(|lane| self.limits(lane).ok())
        {
            shape.check_size(limits)?;
        }
        checked_size(0, 1, shape.bytes()).map_err(|error| Fault::invalid(error).at(shape))?;
        self.admit(1)
    }

    /// A new size or kind leaves the texture zeroed. A new format alone converts contents that
    /// the host holds.
    pub fn reshape_texture(&mut self, id: ResourceId, shape: TextureShape) -> Result<(), Fault> {
        let old = self.texture_shape(id);
        if shape == old {
            return Ok(());
        }
        self.check_shape(id, &shape)?;
        let is_same_but_format = TextureShape {
            format: old.format,
            ..shape
        } == old;
        let kept = self.rings[id].ages.clone().into_iter().map(|age| {
            let is_on_host = is_same_but_format && self.reading_lane(age).is_none();
            match is_on_host.then(|| self.fetch(self.whole(age), None)) {
                Some(Fetch::Ready(texels, _)) => old.format.convert(&texels, shape.format),
                _ => Vec::new(),
            }
        });
        let kept: Vec<_> = kept.collect();
        self.textures[id].shape = shape;
        self.renew(id, &self.spec(id, shape.bytes()));
        for (age, texels) in kept
            .iter()
            .enumerate()
            .filter(|(_, texels)| !texels.is_empty())
        {
            self.write_rows(
                self.whole(self.rings[id].ages[age]),
                &Rows::bytes(texels, texels.len())?,
            )?;
        }
        self.note_lineage(Lineage::Replaced(id));
        self.changed(id);
        Ok(())
    }

    /// Fixes the format, or with `None` leaves it to ports and images again.
    pub fn declare_format(
        &mut self,
        id: ResourceId,
        format: Option<TexelFormat>,
    ) -> Result<(), Fault> {
        if let Some(format) = format {
            self.reshape_texture(
                id,
                TextureShape {
                    format,
                    ..self.texture_shape(id)
                },
            )?;
        }
        self.textures[id].is_declared = format.is_some();
        Ok(())
    }

    /// The format that the texture has once a port that declares `wanted` has taken it.
    pub(crate) fn format_for(
        &mut self,
        id: ResourceId,
        wanted: TexelFormat,
        claim: &Claim,
    ) -> TexelFormat {
        let texture = &self.textures[id];
        let has_changed = texture
            .claims
            .iter()
            .any(|(other, asked)| claim.is(other) && *asked != wanted);
        let follows_port = has_changed && !texture.is_declared && !self.is_borrowed(id);
        // What only a device holds cannot be converted.
        match follows_port
            || (self.is_format_open(id) && self.reading_lane(self.newest(id)).is_none())
        {
            true => wanted,
            false => self.texture_shape(id).format,
        }
    }

    pub(crate) fn adopt_format(
        &mut self,
        id: ResourceId,
        wanted: TexelFormat,
        claim: &Claim,
    ) -> Result<(), Fault> {
        let format = self.format_for(id, wanted, claim);
        self.reshape_texture(
            id,
            TextureShape {
                format,
                ..self.texture_shape(id)
            },
        )?;
        let claims = &mut self.textures[id].claims;
        claims.retain(|(other, _)| other.strong_count() > 0 && !claim.is(other));
        claims.push((claim.downgrade(), wanted));
        Ok(())
    }

    /// Replaces the newest contents, and the shape with them.
    pub fn write_texture(
        &mut self,
        id: ResourceId,
        shape: TextureShape,
        texels: &[u8],
    ) -> Result<(), Fault> {
        self.check_shape(id, &shape)?;
        if texels.len() != shape.bytes() {
            let message = format!(
                "{shape} takes {} bytes, but got {}",
                shape.bytes(),
                texels.len()
            );
            return Err(Fault::new(Code::InvalidData, message));
        }
        self.reshape_texture(id, shape)?;
        self.write_rows(
            self.whole(self.newest(id)),
            &Rows::bytes(texels, texels.len())?,
        )?;
        self.changed(id);
        Ok(())
    }

    /// Sets every texel of every age.
    pub fn fill_texture(&mut self, id: ResourceId, color: [f64; 4]) -> Result<(), Fault> {
        let shape = self.texture_shape(id);
        let mut texel = vec![0; shape.format.size()];
        shape.format.encode(color, &mut texel);
        self.clear(id)?;
        if texel.iter().any(|byte| *byte != 0) {
            self.write_texture(id, shape, &texel.repeat(shape.bytes() / texel.len()))?;
            self.fill_history(id)?;
        }
        Ok(())
    }

    /// Replaces the contents with a texture that someone else owns on the main device.
    pub fn borrow_texture(
        &mut self,
        id: ResourceId,
        native: crate::Native,
        shape: TextureShape,
    ) -> Result<(), Fault> {
        let old = std::mem::replace(&mut self.textures[id].shape, shape);
        self.borrow_storage(id, native, shape.bytes())
            .inspect_err(|_| self.textures[id].shape = old)
    }
}
