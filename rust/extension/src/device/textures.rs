//! A device's copies of textures, and its samplers.

use std::collections::HashMap;
use std::sync::Arc;

use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{
    Code, Fault, Pattern, Repeat, Sampler, StorageId, StorageSpec, TextureKind, TextureShape,
};
use godot::classes::rendering_device::{
    SamplerFilter, SamplerRepeatMode, TextureType, TextureUsageBits,
};
use godot::classes::{RdSamplerState, RdTextureFormat, RdTextureView, RenderingDevice};
use godot::prelude::*;

use super::Screen;
use super::gpu::{Allocation, Gpu, checked};
use crate::convert::{data_format, new_packed, texel_format};

const TYPES: [(TextureKind, TextureType); 5] = [
    (TextureKind::Flat, TextureType::TYPE_2D),
    (TextureKind::Array, TextureType::TYPE_2D_ARRAY),
    (TextureKind::Volume, TextureType::TYPE_3D),
    (TextureKind::Cube, TextureType::CUBE),
    (TextureKind::CubeArray, TextureType::CUBE_ARRAY),
];

pub struct Texture {
    pub rid: Rid,
    pub shape: TextureShape,
    /// Absent for a borrowed texture.
    pub owned: Option<Allocation>,
    /// The engine textures that have shown it.
    pub screens: Vec<Arc<Screen>>,
}

#[derive(Default)]
pub struct Textures {
    pub all: HashMap<StorageId, Texture>,
    samplers: HashMap<Sampler, Rid>,
}

/// Every use that the device allows for the format, so that no user has to ask for one.
fn usage(rd: &RenderingDevice, format: TexelFormat) -> TextureUsageBits {
    use TextureUsageBits as Usage;
    let basic = Usage::SAMPLING_BIT
        | Usage::CAN_UPDATE_BIT
        | Usage::CAN_COPY_FROM_BIT
        | Usage::CAN_COPY_TO_BIT;
    if can_store(rd, format) {
        basic | Usage::STORAGE_BIT
    } else {
        basic
    }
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
        return Err(Fault::new(
            Code::Unavailable,
            format!("the device has no {} textures", shape.format),
        ));
    }
    let mut format = RdTextureFormat::new_gd();
    format.set_texture_type(TYPES[shape.kind as usize].1);
    format.set_format(data_format(shape.format));
    format.set_width(shape.size[0]);
    format.set_height(shape.size[1]);
    format.set_depth(shape.size[2] / shape.layers());
    format.set_array_layers(shape.layers());
    format.set_mipmaps(shape.levels);
    format.set_usage_bits(usage(&gpu.rd, shape.format));
    let rid = gpu.rd.texture_create(&format, &RdTextureView::new_gd());
    if !rid.is_valid() {
        return Err(Fault::new(
            Code::OutOfMemory,
            format!("the device could not make {shape}"),
        ));
    }
    gpu.rd.set_resource_name(rid, label);
    let size = shape.bytes();
    Ok(Allocation {
        rid: Gpu::count(rid, size),
        size,
    })
}

/// Someone else's texture, as the engine describes it.
pub struct Foreign {
    pub kind: Option<TextureKind>,
    pub size: [u32; 3],
    pub format: godot::classes::rendering_device::DataFormat,
    pub usage: TextureUsageBits,
    pub levels: u32,
}

impl Foreign {
    pub fn of(rd: &mut RenderingDevice, rid: Rid) -> Result<Self, Fault> {
        let format = rd
            .texture_is_valid(rid)
            .then(|| rd.texture_get_format(rid))
            .flatten();
        let format = format.ok_or_else(|| {
            Fault::invalid("the RID is no texture of the main device, or has been freed")
        })?;
        Ok(Self {
            kind: TYPES
                .iter()
                .find(|pair| pair.1 == format.get_texture_type())
                .map(|pair| pair.0),
            size: [
                format.get_width(),
                format.get_height(),
                format.get_depth() * format.get_array_layers(),
            ],
            format: format.get_format(),
            usage: format.get_usage_bits(),
            levels: format.get_mipmaps(),
        })
    }

    /// Its shape, if it can stand in for a texture of ours.
    pub fn shape(&self) -> Result<TextureShape, Fault> {
        use TextureUsageBits as Usage;
        let needed = Usage::CAN_UPDATE_BIT
            | Usage::CAN_COPY_FROM_BIT
            | Usage::CAN_COPY_TO_BIT
            | Usage::SAMPLING_BIT;
        let kind = self
            .kind
            .filter(|kind| !matches!(kind, TextureKind::Cube | TextureKind::CubeArray));
        match (kind, texel_format(self.format)) {
            (Some(kind), Some(format))
                if self.levels == 1 && self.usage.ord() & needed.ord() == needed.ord() =>
            {
                Ok(TextureShape {
                    kind,
                    size: self.size,
                    format,
                    levels: 1,
                })
            }
            _ => Err(Fault::invalid(
                "a borrowed texture must be 2D, a 2D array or 3D, in a storage format, with no mipmaps and with the \
                usage bits SAMPLING, CAN_UPDATE, CAN_COPY_FROM and CAN_COPY_TO; bind any other RID to the port itself",
            )),
        }
    }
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
            texture.owned.into_iter().for_each(|owned| gpu.free(owned));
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
    pub fn clear(&self, gpu: &mut Gpu, pattern: Pattern) -> Result<(), Fault> {
        let TextureShape { format, levels, .. } = self.shape;
        // The engine clears with floats, which each driver gives an integer format differently.
        if pattern != Pattern::ZERO && !format.scalar().is_float() {
            return self.upload(gpu, 0, &pattern.repeated(self.shape.bytes())?);
        }
        let [r, g, b, a] = format
            .decode(&pattern.bytes()[..format.size()])
            .map(|channel| channel as f32);
        let cleared = gpu.rd.texture_clear(
            self.rid,
            Color { r, g, b, a },
            0,
            levels,
            0,
            self.shape.layers(),
        );
        checked(cleared, "to clear a texture")
    }

    /// Uploads all of the texture, or whole rows of one that has no mipmaps.
    pub fn upload(&self, gpu: &mut Gpu, offset: usize, texels: &[u8]) -> Result<(), Fault> {
        if texels.len() < self.shape.bytes() {
            return self.upload_rows(gpu, offset, texels);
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

    /// The engine uploads only whole layers, so rows go through a texture of their own size.
    fn upload_rows(&self, gpu: &mut Gpu, offset: usize, mut texels: &[u8]) -> Result<(), Fault> {
        let (row_bytes, [width, height, _]) = (self.shape.row_bytes(), self.shape.size);
        let is_volume = self.shape.kind == TextureKind::Volume;
        let mut row = (offset / row_bytes) as u32;
        while !texels.is_empty() {
            let (y, z, rows) = (
                row % height,
                row / height,
                (texels.len() / row_bytes) as u32,
            );
            let slices = if is_volume && y == 0 {
                (rows / height).max(1)
            } else {
                1
            };
            let kind = if is_volume {
                TextureKind::Volume
            } else {
                TextureKind::Flat
            };
            let strip = TextureShape {
                kind,
                size: [width, rows.min(height - y), slices],
                ..self.shape
            };
            let (piece, rest) = texels.split_at(strip.bytes());
            let to = if is_volume {
                (self.rid, 0, [0, y, z])
            } else {
                (self.rid, z, [0, y, 0])
            };
            let staged = allocate(gpu, &strip, "Compute Nodes upload")?;
            let copied = checked(
                gpu.rd.texture_update(staged.rid, 0, &piece.into()),
                "an upload",
            )
            .and_then(|()| copy(gpu, (staged.rid, 0, [0; 3]), to, strip.size));
            gpu.free(staged);
            copied?;
            (row, texels) = (row + strip.size[1] * slices, rest);
        }
        Ok(())
    }

    pub fn copy_to(&self, gpu: &mut Gpu, other: &Self) -> Result<(), Fault> {
        let [width, height, depth] = self.shape.size;
        let size = [width, height, depth / self.shape.layers()];
        (0..self.shape.layers()).try_for_each(|layer| {
            copy(
                gpu,
                (self.rid, layer, [0; 3]),
                (other.rid, layer, [0; 3]),
                size,
            )
        })
    }
}

/// Copies a box, between two textures that are each given with a layer and a corner.
pub fn copy(
    gpu: &mut Gpu,
    from: (Rid, u32, [u32; 3]),
    to: (Rid, u32, [u32; 3]),
    size: [u32; 3],
) -> Result<(), Fault> {
    let vector = |sides: [u32; 3]| Vector3::from_array(sides.map(|side| side as f32));
    checked(
        gpu.rd.texture_copy(
            from.0,
            to.0,
            vector(from.2),
            vector(to.2),
            vector(size),
            0,
            0,
            from.1,
            to.1,
        ),
        "a copy",
    )
}
