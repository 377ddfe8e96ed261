//! Textures: their shape, how they take a format from ports, and whole reads and writes.

use std::fmt;
use std::sync::Arc;

use super::claim::Asked;
use super::error::ResourceError;
use super::{Claim, Form, Handle, ResourceId, Shape, Shapes, TextureState};
use crate::data::{TexelFormat, checked_size};
use crate::schedule::Host;
use crate::{
    Code, Devices, Fault, Lane, Limits, Locked, Native, Pattern, State, StorageSpec, check_room,
};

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

/// The values of grey noise.
#[derive(Clone, Copy, PartialEq)]
pub enum NoiseRange {
    ZeroToOne,
    Signed,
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

    /// The bytes of one row of texels, in the largest level.
    pub fn row_bytes(&self) -> usize {
        self.size[0] as usize * self.format.size()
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

    fn check_size(&self, limits: &Limits) -> Result<(), Fault> {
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
            false => Err(ResourceError::TooLarge(*self, limit).into()),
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

impl Shape {
    /// Checks that the texture can take this shape.
    pub(super) fn check_texture(
        &self,
        shape: &TextureShape,
        devices: &Devices,
    ) -> Result<(), Fault> {
        if let Some(own) = self
            .texture()
            .filter(|own| self.is_borrowed() && own != shape)
        {
            return Err(ResourceError::BorrowedShape {
                own: own.to_owned(),
                shape: shape.to_owned(),
            }
            .into());
        }
        if shape.size.contains(&0) {
            let size = shape.size;
            return Err(Fault::must_be(
                "size",
                "at least 1 on each axis",
                format_args!("{size:?}"),
            ));
        }
        if let Some(limits) = Lane::ALL
            .into_iter()
            .find_map(|lane| devices.limits(lane).ok())
        {
            shape.check_size(limits)?;
        }
        checked_size(0, 1, shape.bytes())
            .map_err(|error| Fault::new(Code::InvalidParameter, error).at(shape))?;
        Ok(())
    }

    /// The texture's shape once a port that declares `wanted` has taken it.
    pub fn with_format_for(&self, wanted: TexelFormat, claim: &Claim) -> Option<TextureShape> {
        let Form::Texture(texture) = &self.form else {
            return None;
        };
        let has_changed = claim
            .asked(self.id)
            .is_some_and(|asked| asked != Asked::Format(wanted));
        let follows_port = has_changed && !texture.is_declared && !self.is_borrowed();
        // What only a device holds cannot be converted.
        let is_open = !self.is_settled() && !matches!(self.ages[0], Host::Stale);
        let format = if follows_port || is_open {
            wanted
        } else {
            texture.shape.format
        };
        Some(TextureShape {
            format,
            ..texture.shape
        })
    }
}

impl State {
    /// A zeroed 2D texture, which takes its format from ports or images.
    pub fn new_texture(&mut self, label: &str, [width, height]: [u32; 2]) -> Handle {
        let shape = TextureShape {
            kind: TextureKind::Flat,
            size: [width, height, 1],
            format: TexelFormat::RGBA8,
            levels: 1,
        };
        let spec = StorageSpec {
            size: shape.bytes(),
            label: label.into(),
            borrowed: None,
            texture: Some(shape),
        };
        let texture = TextureState {
            shape,
            sampler: Sampler::default(),
            is_declared: false,
            has_mipmaps: false,
            workspace: Arc::default(),
            noise: None,
        };
        self.new_resource(Form::Texture(texture), spec)
    }

    /// The resource must be a texture.
    pub(crate) fn texture_mut(&mut self, id: ResourceId) -> &mut TextureState {
        match &mut self.resources[id].form {
            Form::Texture(texture) => texture,
            Form::Buffer(_) => unreachable!("it is a texture"),
        }
    }

    pub fn texture_shape(&self, id: ResourceId) -> TextureShape {
        self.storages[self.newest(id)]
            .spec
            .texture
            .expect("it is a texture")
    }

    pub fn sampler(&mut self, id: ResourceId) -> &mut Sampler {
        self.calls += 1;
        &mut self.texture_mut(id).sampler
    }

    pub(crate) fn mark_noise(&mut self, id: ResourceId, range: NoiseRange) {
        self.texture_mut(id).noise = Some(range);
    }

    pub(crate) fn forget_noise(&mut self, id: ResourceId) {
        if let Form::Texture(texture) = &mut self.resources[id].form {
            texture.noise = None;
        }
    }

    /// The noise that a stage has filled the texture with, unless something else has written it since.
    pub fn noise_in(&mut self, id: ResourceId) -> Option<NoiseRange> {
        self.texture_mut(id).noise
    }

    /// Gives a texture another shape, and zeros.
    pub(super) fn renew_texture(&mut self, id: ResourceId, shape: TextureShape) {
        let shape = self.texture_mut(id).leveled(shape);
        self.forget_noise(id);
        self.texture_mut(id).shape = shape;
        self.renew(id, &self.spec(id, shape.bytes()));
    }

    /// Sets every texel of every age.
    pub fn fill_texture(&mut self, id: ResourceId, color: [f64; 4]) -> Result<(), Fault> {
        self.admit(1)?;
        let shape = self.texture_shape(id);
        let mut texel = vec![0; shape.format.size()];
        shape.format.encode(color, &mut texel);
        let pattern = Pattern::of(&texel);
        // No device has it yet, so the texels may well have to be made in main memory.
        if pattern != Pattern::ZERO && !self.storages[self.newest(id)].is_on_any_lane() {
            check_room(shape.bytes())?;
        }
        self.fill(id, pattern);
        self.changed(id);
        Ok(())
    }

    /// Replaces the contents with a texture that someone else owns on the main device.
    pub fn borrow_texture(
        &mut self,
        id: ResourceId,
        native: Native,
        shape: TextureShape,
    ) -> Result<(), Fault> {
        let old = std::mem::replace(&mut self.texture_mut(id).shape, shape);
        self.borrow_storage(id, native, shape.bytes())
            .inspect_err(|_| self.texture_mut(id).shape = old)?;
        self.texture_mut(id).has_mipmaps = false;
        Ok(())
    }
}

impl Locked<'_> {
    /// A new size or kind leaves the texture zeroed. A new format alone converts contents that
    /// the host holds.
    pub fn reshape_texture(&mut self, id: ResourceId, shape: TextureShape) -> Result<(), Fault> {
        let (before, old) = (self.shape(id)?, self.texture_shape(id));
        let shape = self.texture_mut(id).leveled(shape);
        if shape == old {
            return Ok(());
        }
        before.check_texture(&shape, &self.devices)?;
        self.admit(1)?;
        let keeps_texels = TextureShape {
            format: old.format,
            ..shape
        } == old;
        let convert = |age: &Host| match age {
            Host::Ready(texels) => Ok(Host::Ready(Arc::new(
                old.format.convert(texels, shape.format)?,
            ))),
            Host::Filled(pattern) if !age.is_zero() => {
                let texel = old
                    .format
                    .convert(&pattern.bytes()[..old.format.size()], shape.format)?;
                Ok(Host::Filled(Pattern::of(&texel)))
            }
            _ => Ok(Host::Filled(Pattern::ZERO)),
        };
        let ages = before.ages.iter().filter(|_| keeps_texels);
        let kept = self.unlocked(|| ages.map(convert).collect::<Result<Vec<_>, Fault>>())?;
        self.check_alive(id)?;
        self.resources[id].undo = None;
        let was_stale = self.resources[id]
            .ages
            .iter()
            .any(|age| self.storages[*age].has_stale_mipmaps);
        self.renew_texture(id, shape);
        for (storage, contents) in self.resources[id].ages.clone().into_iter().zip(kept) {
            let is_filled = matches!(contents, Host::Filled(_));
            self.replace_contents(storage, contents);
            if !is_filled && was_stale {
                self.outdate_mipmaps(storage);
            }
        }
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
        self.texture_mut(id).is_declared = format.is_some();
        self.reshaped(id);
        Ok(())
    }

    /// Gives a texture the format that a port declares, if it is open to that.
    pub fn adopt_format(
        &mut self,
        id: ResourceId,
        wanted: TexelFormat,
        claim: &Claim,
    ) -> Result<(), Fault> {
        if let Some(shape) = self.shape(id)?.with_format_for(wanted, claim) {
            self.reshape_texture(id, shape)?;
            self.add_claim(id, claim, Asked::Format(wanted));
        }
        Ok(())
    }

    /// Replaces the newest contents, and the shape with them. A shape with levels turns mipmaps on,
    /// and one with none leaves them as they are. Levels that `texels` lacks are made.
    pub fn write_texture(
        &mut self,
        id: ResourceId,
        given: TextureShape,
        mut texels: Vec<u8>,
    ) -> Result<(), Fault> {
        let shape = self.texture_mut(id).leveled(given);
        self.shape(id)?.check_texture(&shape, &self.devices)?;
        self.admit(1)?;
        let (size, is_whole) = (shape.level_bytes(0), texels.len() == shape.bytes());
        if !is_whole && texels.len() != size {
            return Err(ResourceError::TexelBytes {
                shape,
                size,
                given: texels.len(),
            }
            .into());
        }
        if !is_whole {
            let room = self.unlocked(|| {
                texels
                    .try_reserve_exact(shape.bytes() - size)
                    .map(|()| texels.resize(shape.bytes(), 0))
            });
            room.map_err(|_| crate::out_of_memory(shape.bytes()))?;
            self.check_alive(id)?;
        }
        if self.history(id) > 0 {
            if shape.levels > 1 {
                self.set_mipmaps(id, true)?;
            }
            self.reshape_texture(id, shape)?;
        } else if shape != self.texture_shape(id) {
            self.texture_mut(id).has_mipmaps |= shape.levels > 1;
            self.renew_texture(id, shape);
        }
        self.forget_noise(id);
        let storage = self.newest(id);
        self.replace_contents(storage, Host::Ready(Arc::new(texels)));
        if !is_whole {
            self.outdate_mipmaps(storage);
        }
        self.changed(id);
        Ok(())
    }
}
