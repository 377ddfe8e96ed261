//! What a dispatch hands to each port.

use compute_nodes_shader::{Port, PortKind};

use crate::simd::Baseline;
use crate::{Bytes, Format, RunError};

#[derive(Clone, Copy, Debug)]
pub enum Binding<'a> {
    Buffer(Bytes<'a>),
    /// For `image2D`, `texture2D` and their kin.
    Image(Image<'a>),
    /// For `sampler2D` and its kin.
    SampledTexture(Image<'a>, Sampler),
    Sampler(Sampler),
}

/// The counter of the buffer at a port.
#[derive(Clone, Copy, Debug)]
pub struct Counter<'a> {
    pub(crate) port: usize,
    bytes: Bytes<'a>,
    at_start: u32,
}

impl<'a> Counter<'a> {
    pub fn new(port: usize, bytes: Bytes<'a>) -> Self {
        let mut counter = Self {
            port,
            bytes,
            at_start: 0,
        };
        counter.at_start = counter.live_count();
        counter
    }

    /// A dispatch may load what was alive as it started, and what it has appended since.
    pub(crate) fn live_count(&self) -> u32 {
        self.bytes
            .elements::<u32>(0, 4, 1)
            .get(Baseline::<false>, 0)[0]
            .max(self.at_start)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Image<'a> {
    /// Tightly packed, x fastest. Each mip level, with all its layers, follows the one before.
    pub texels: Bytes<'a>,
    pub format: Format,
    /// The third is the depth, or the number of layers: six for each cube.
    pub size: [u32; 3],
    /// At least 1.
    pub levels: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sampler {
    pub filter: Filter,
    /// How the two nearest mip levels are combined.
    pub mip_filter: Filter,
    pub repeat: Repeat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    #[default]
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeat {
    #[default]
    Clamp,
    Repeat,
    Mirror,
}

/// Floats address every texel of a side this long exactly.
pub(crate) const MAX_SIDE: u32 = 1 << 22;
const MAX_LEVELS: u32 = MAX_SIDE.ilog2() + 1;

impl Image<'_> {
    /// `is_volume` says whether the third axis shrinks too.
    #[inline(always)]
    pub(crate) fn level_size(&self, level: u32, is_volume: bool) -> [u32; 3] {
        let [width, height, depth] = self.size;
        let shrink = |side: u32| side.checked_shr(level).unwrap_or(0).max(1);
        [
            shrink(width),
            shrink(height),
            if is_volume { shrink(depth) } else { depth },
        ]
    }

    /// The bytes that the levels before `level` take.
    #[inline(always)]
    pub(crate) fn level_offset(&self, level: u32, is_volume: bool) -> u64 {
        let mut offset = 0u64;
        for level in 0..level {
            let [width, height, depth] = self.level_size(level, is_volume).map(u64::from);
            let slice = width * height * u64::from(self.format.texel_bytes());
            offset = offset.saturating_add(slice.saturating_mul(depth));
        }
        offset
    }

    fn check(&self, declared: &compute_nodes_shader::Image) -> Result<(), &'static str> {
        let [width, height, depth] = self.size;
        if !self.size.iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Err("an image whose sides are from 1 to 4194304 texels");
        }
        if !(1..=MAX_LEVELS).contains(&self.levels) {
            return Err("an image of 1 to 23 mip levels");
        }
        if declared.dimension == spirv::Dim::DimCube && (width != height || depth % 6 != 0) {
            return Err("an image with six square layers for each cube");
        }
        let is_volume = declared.dimension == spirv::Dim::Dim3D;
        if self.level_offset(self.levels, is_volume) > self.texels.length() as u64 {
            return Err("an image with as many bytes as its size and format take");
        }
        Ok(())
    }
}

impl Binding<'_> {
    fn check(&self, port: &Port, uses_atomics: bool) -> Result<(), &'static str> {
        use PortKind::*;
        let bytes = match (&port.kind, self) {
            (StorageBuffer(_) | UniformBuffer(_), Self::Buffer(bytes)) => *bytes,
            (StorageImage(declared) | Texture(declared), Self::Image(image))
            | (SampledTexture(declared), Self::SampledTexture(image, _)) => {
                image.check(declared)?;
                image.texels
            }
            (Sampler, Self::Sampler(_)) => return Ok(()),
            (StorageBuffer(_) | UniformBuffer(_), _) => return Err("a buffer"),
            (StorageImage(_) | Texture(_), _) => return Err("an image"),
            (SampledTexture(_), _) => return Err("an image with a sampler"),
            (Sampler, _) => return Err("a sampler"),
        };
        if u32::try_from(bytes.length()).is_err() {
            Err("less than 4 GiB of memory")
        } else if port.access.stores && !bytes.is_writable() {
            Err("writable memory")
        } else if port.access.stores && uses_atomics && !bytes.holds_atomics() {
            Err("memory that starts at a multiple of 4 bytes")
        } else {
            Ok(())
        }
    }
}

pub(crate) fn check_all(
    ports: &[Port],
    bindings: &[Binding],
    uses_atomics: bool,
) -> Result<(), RunError> {
    let expected = ports.iter().map(|port| port.count as usize).sum();
    if bindings.len() != expected {
        return Err(RunError::BindingCount {
            expected,
            given: bindings.len(),
        });
    }
    let mut bindings = bindings.iter();
    for (index, port) in ports.iter().enumerate() {
        for binding in bindings.by_ref().take(port.count as usize) {
            let checked = binding.check(port, uses_atomics);
            checked.map_err(|expected| RunError::Binding {
                port: index,
                expected,
            })?;
        }
    }
    Ok(())
}
