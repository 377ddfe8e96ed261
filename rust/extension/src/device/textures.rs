//! A device's copies of textures, and its samplers.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use compute_nodes_runtime::data::{Region, TexelFormat};
use compute_nodes_runtime::{
    Fault, Pattern, Repeat, Sampler, StorageId, StorageSpec, TextureKind, TextureShape,
};
use godot::classes::rendering_device::{
    DataFormat, SamplerFilter, SamplerRepeatMode, TextureType, TextureUsageBits,
};
use godot::classes::{RdSamplerState, RdTextureFormat, RdTextureView, RenderingDevice};
use godot::prelude::*;

use super::gpu::{Allocation, Gpu, checked};
use super::{Screen, engine_version};
use crate::convert::{data_format, new_packed};
use crate::device::error::DeviceError;

pub const TYPES: [(TextureKind, TextureType); 5] = [
    (TextureKind::Flat, TextureType::TYPE_2D),
    (TextureKind::Array, TextureType::TYPE_2D_ARRAY),
    (TextureKind::Volume, TextureType::TYPE_3D),
    (TextureKind::Cube, TextureType::CUBE),
    (TextureKind::CubeArray, TextureType::CUBE_ARRAY),
];

/// A texture is filled with copies of a strip of about this size.
const FILL_BYTES: usize = 1 << 20;

pub struct Texture {
    pub rid: Rid,
    pub shape: TextureShape,
    /// Absent for a borrowed texture.
    pub owned: Option<Allocation>,
    /// The engine textures that have shown it.
    pub screens: Vec<Arc<Screen>>,
    /// By level.
    stand_ins: HashMap<u32, Allocation>,
    /// What shows it in its place.
    twin: Option<Allocation>,
}

#[derive(Default)]
pub struct Textures {
    pub all: HashMap<StorageId, Texture>,
    samplers: HashMap<Sampler, Rid>,
}

/// Every use that the device allows for the format, so that no user has to ask for one.
fn usage(rd: &Gd<RenderingDevice>, format: TexelFormat) -> TextureUsageBits {
    use TextureUsageBits as Usage;
    let basic = Usage::SAMPLING_BIT
        | Usage::CAN_UPDATE_BIT
        | Usage::CAN_COPY_FROM_BIT
        | Usage::CAN_COPY_TO_BIT;
    let has_atomics =
        rd.texture_is_format_supported_for_usage(data_format(format), Usage::STORAGE_ATOMIC_BIT);
    match can_store(rd, format) {
        true if has_atomics && !format.scalar().is_float() && has_image_atomics(rd) => {
            basic | Usage::STORAGE_BIT | Usage::STORAGE_ATOMIC_BIT
        }
        true => basic | Usage::STORAGE_BIT,
        false => basic,
    }
}

/// Metal has them only from macOS 14, and only in a texture that was made for them. Godot 4.4 cannot
/// be asked, and needs no flag.
pub fn has_image_atomics(rd: &Gd<RenderingDevice>) -> bool {
    // The bindings lack this constant.
    const SUPPORTS_IMAGE_ATOMIC_32_BIT: i64 = 7;
    let mut rd = rd.clone();
    engine_version() >= 0x04_05_00
        && rd
            .call("has_feature", vslice![SUPPORTS_IMAGE_ATOMIC_32_BIT])
            .booleanize()
}

pub fn can_store(rd: &RenderingDevice, format: TexelFormat) -> bool {
    rd.texture_is_format_supported_for_usage(data_format(format), TextureUsageBits::STORAGE_BIT)
}

/// The contents are undefined.
pub fn allocate(gpu: &mut Gpu, shape: &TextureShape, label: &str) -> Result<Allocation, Fault> {
    if !gpu.rd.texture_is_format_supported_for_usage(
        data_format(shape.format),
        TextureUsageBits::SAMPLING_BIT,
    ) {
        return Err(DeviceError::NoFormat(shape.format).into());
    }
    let mut format = describe(shape);
    format.set_usage_bits(usage(&gpu.rd, shape.format));
    create(gpu, &format, shape, label)
}

fn describe(shape: &TextureShape) -> Gd<RdTextureFormat> {
    let mut format = RdTextureFormat::new_gd();
    format.set_texture_type(TYPES[shape.kind as usize].1);
    format.set_format(data_format(shape.format));
    format.set_width(shape.size[0]);
    format.set_height(shape.size[1]);
    format.set_depth(shape.size[2] / shape.layers());
    format.set_array_layers(shape.layers());
    format.set_mipmaps(shape.levels);
    format
}

fn create(
    gpu: &mut Gpu,
    format: &Gd<RdTextureFormat>,
    shape: &TextureShape,
    label: &str,
) -> Result<Allocation, Fault> {
    let rid = gpu.rd.texture_create(format, &RdTextureView::new_gd());
    if !rid.is_valid() {
        return Err(DeviceError::NoMemoryFor(*shape).into());
    }
    gpu.rd.set_resource_name(rid, label);
    let size = shape.bytes();
    Ok(Allocation {
        rid: Gpu::count(rid, size),
        size,
    })
}

impl Textures {
    pub fn create(
        &mut self,
        gpu: &mut Gpu,
        storage: StorageId,
        spec: &StorageSpec,
        shape: TextureShape,
    ) -> Result<(), Fault> {
        let (rid, owned) = gpu.borrow_or(spec, |gpu| allocate(gpu, &shape, &spec.label))?;
        self.all.insert(
            storage,
            Texture {
                rid,
                shape,
                owned,
                screens: Vec::new(),
                stand_ins: HashMap::new(),
                twin: None,
            },
        );
        Ok(())
    }

    pub fn release(&mut self, gpu: &mut Gpu, storage: StorageId) {
        if let Some(texture) = self.all.remove(&storage) {
            texture
                .screens
                .iter()
                .for_each(|screen| screen.forget(storage));
            texture
                .owned
                .into_iter()
                .chain(texture.twin)
                .chain(texture.stand_ins.into_values())
                .for_each(|owned| gpu.free(owned));
        }
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        for storage in self.all.keys().copied().collect::<Vec<_>>() {
            self.release(gpu, storage);
        }
        self.samplers
            .drain()
            .for_each(|(_, sampler)| gpu.rd.free_rid(sampler));
    }

    /// One of the few samplers there are; they live as long as the device.
    pub fn sampler(&mut self, gpu: &mut Gpu, sampler: Sampler) -> Rid {
        *self.samplers.entry(sampler).or_insert_with(|| {
            let filter = if sampler.linear {
                SamplerFilter::LINEAR
            } else {
                SamplerFilter::NEAREST
            };
            let repeat = match sampler.repeat {
                Repeat::Clamp => SamplerRepeatMode::CLAMP_TO_EDGE,
                Repeat::Repeat => SamplerRepeatMode::REPEAT,
                Repeat::Mirror => SamplerRepeatMode::MIRRORED_REPEAT,
            };
            let mut state = RdSamplerState::new_gd();
            state.set_mag_filter(filter);
            state.set_min_filter(filter);
            state.set_mip_filter(filter);
            state.set_repeat_u(repeat);
            state.set_repeat_v(repeat);
            state.set_repeat_w(repeat);
            gpu.rd.sampler_create(&state)
        })
    }
}

impl Texture {
    /// What a dispatch stores a level to. A view of the level would need no copy, but the engine
    /// makes invalid barriers for views.
    pub fn stand_in_for(&mut self, gpu: &mut Gpu, level: u32) -> Result<Rid, Fault> {
        if self.shape.levels == 1 {
            return Ok(self.rid);
        }
        Ok(match self.stand_ins.entry(level) {
            Entry::Occupied(known) => known.get().rid,
            Entry::Vacant(new) => {
                new.insert(allocate(
                    gpu,
                    &self.shape.level(level),
                    "Compute Nodes mipmap",
                )?)
                .rid
            }
        })
    }

    /// Copies in what has been stored to a level's stand-in.
    pub fn take_level(&self, gpu: &mut Gpu, level: u32) -> Result<(), Fault> {
        self.stand_ins.get(&level).map_or(Ok(()), |stand_in| {
            self.copy_level(gpu, level, (stand_in.rid, 0), self.rid)
        })
    }

    /// What the renderer is to show. It decodes an RGBA8 texture's colours only if the format says sRGB,
    /// which a storage image's cannot. So such a texture is copied to a twin.
    pub fn for_display(&mut self, gpu: &mut Gpu) -> Result<Rid, Fault> {
        if self.shape.format != TexelFormat::RGBA8 {
            return Ok(self.rid);
        }
        let twin = match self.twin {
            Some(twin) => twin,
            None => {
                let mut format = describe(&self.shape);
                format.set_format(DataFormat::R8G8B8A8_SRGB);
                format.add_shareable_format(DataFormat::R8G8B8A8_UNORM);
                format.add_shareable_format(DataFormat::R8G8B8A8_SRGB);
                format.set_usage_bits(
                    TextureUsageBits::SAMPLING_BIT
                        | TextureUsageBits::CAN_COPY_FROM_BIT
                        | TextureUsageBits::CAN_COPY_TO_BIT,
                );
                *self
                    .twin
                    .insert(create(gpu, &format, &self.shape, "Compute Nodes display")?)
            }
        };
        self.copy_levels(gpu, twin.rid, self.shape.levels)
            .map(|()| twin.rid)
    }

    pub fn clear(&self, gpu: &mut Gpu, pattern: Pattern) -> Result<(), Fault> {
        let (shape, layers) = (self.shape, self.shape.layers());
        // Direct3D 12 clears only storage images, and takes the colour for four bytes whatever the format.
        if pattern == Pattern::ZERO && self.owned.is_some() && can_store(&gpu.rd, shape.format) {
            let cleared = gpu.rd.texture_clear(
                self.rid,
                Color::TRANSPARENT_BLACK,
                0,
                shape.levels,
                0,
                layers,
            );
            return checked(cleared, "to clear a texture");
        }
        let rows = ((FILL_BYTES / shape.row_bytes()) as u32).clamp(1, shape.size[1]);
        let strip = self.strip([shape.size[0], rows, 1]);
        with_uploaded(
            gpu,
            &strip,
            &pattern.repeated(strip.bytes())?,
            |gpu, strip| {
                (0..shape.levels).try_for_each(|level| {
                    let [width, height, depth] = shape.level_size(level);
                    let starts = (0..depth)
                        .flat_map(|z| (0..height).step_by(rows as usize).map(move |y| (y, z)));
                    starts.into_iter().try_for_each(|(y, z)| {
                        copy(
                            gpu,
                            strip,
                            self.corner(level, [0, y, z]),
                            [width, rows.min(height - y), 1],
                        )
                    })
                })
            },
        )
    }

    /// A small texture that can be copied into this one.
    fn strip(&self, size: [u32; 3]) -> TextureShape {
        let kind = match self.shape.kind {
            TextureKind::Volume => TextureKind::Volume,
            _ => TextureKind::Flat,
        };
        TextureShape {
            kind,
            size,
            ..self.shape.level(0)
        }
    }

    /// Uploads all of the texture, or a part of it.
    pub fn upload(&self, gpu: &mut Gpu, to: Region, texels: &[u8]) -> Result<(), Fault> {
        if texels.len() < self.shape.bytes() {
            return self.upload_part(gpu, to, texels);
        }
        // The engine takes each layer with all its levels; we keep each level with all its layers.
        let layers = self.shape.layers() as usize;
        let mut data = new_packed(texels.len() / layers)?;
        (0..layers).try_for_each(|layer| {
            let (mut source, mut target) = (texels, data.as_mut_slice());
            for level in 0..self.shape.levels {
                let size = self.shape.level_bytes(level) / layers;
                target[..size].copy_from_slice(&source[size * layer..][..size]);
                (source, target) = (&source[size * layers..], &mut target[size..]);
            }
            checked(
                gpu.rd.texture_update(self.rid, layer as u32, &data),
                "an upload",
            )
        })
    }

    /// The engine uploads only whole layers, so each block goes through a texture of its own size.
    fn upload_part(&self, gpu: &mut Gpu, to: Region, mut texels: &[u8]) -> Result<(), Fault> {
        for block in self.shape.blocks(to) {
            let (strip, corner) = (
                self.strip(block.size),
                self.corner(block.level, block.corner),
            );
            let (piece, rest) = texels.split_at(strip.bytes());
            with_uploaded(gpu, &strip, piece, |gpu, from| {
                copy(gpu, from, corner, block.size)
            })?;
            texels = rest;
        }
        Ok(())
    }

    /// A texel, whose z is its layer or its slice.
    pub fn corner(&self, level: u32, [x, y, z]: [u32; 3]) -> Corner {
        let (layer, z) = if self.shape.kind == TextureKind::Volume {
            (0, z)
        } else {
            (z, 0)
        };
        Corner {
            texture: self.rid,
            level,
            layer,
            texel: [x, y, z],
        }
    }

    pub fn copy_to(&self, gpu: &mut Gpu, other: &Self) -> Result<(), Fault> {
        self.copy_levels(gpu, other.rid, self.shape.levels.min(other.shape.levels))
    }

    fn copy_levels(&self, gpu: &mut Gpu, to: Rid, levels: u32) -> Result<(), Fault> {
        (0..levels).try_for_each(|level| self.copy_level(gpu, level, (self.rid, level), to))
    }

    /// Fills a level of `to`, which has this texture's size, from a level of another texture.
    fn copy_level(
        &self,
        gpu: &mut Gpu,
        level: u32,
        from: (Rid, u32),
        to: Rid,
    ) -> Result<(), Fault> {
        let (layers, [width, height, depth]) = (self.shape.layers(), self.shape.level_size(level));
        (0..layers).try_for_each(|layer| {
            let [from, to] = [from, (to, level)].map(|(texture, level)| Corner {
                texture,
                level,
                layer,
                texel: [0; 3],
            });
            copy(gpu, from, to, [width, height, depth / layers])
        })
    }
}

/// Lends `copy_from` a texture that holds these texels.
fn with_uploaded(
    gpu: &mut Gpu,
    shape: &TextureShape,
    texels: &[u8],
    copy_from: impl FnOnce(&mut Gpu, Corner) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let staged = allocate(gpu, shape, "Compute Nodes upload")?;
    let copied = checked(
        gpu.rd.texture_update(staged.rid, 0, &texels.into()),
        "an upload",
    )
    .and_then(|()| copy_from(gpu, Corner::first_of(staged.rid)));
    gpu.free(staged);
    copied
}

/// Where a box of texels starts.
#[derive(Clone, Copy)]
pub struct Corner {
    texture: Rid,
    level: u32,
    layer: u32,
    texel: [u32; 3],
}

impl Corner {
    pub fn first_of(texture: Rid) -> Self {
        Self {
            texture,
            level: 0,
            layer: 0,
            texel: [0; 3],
        }
    }
}

pub fn copy(gpu: &mut Gpu, from: Corner, to: Corner, size: [u32; 3]) -> Result<(), Fault> {
    let [start, target, size] = [from.texel, to.texel, size]
        .map(|sides| Vector3::from_array(sides.map(|side| side as f32)));
    let error = gpu.rd.texture_copy(
        from.texture,
        to.texture,
        start,
        target,
        size,
        from.level,
        to.level,
        from.layer,
        to.layer,
    );
    checked(error, "a copy")
}
