//! The engine's graphics driver, and what a shader may ask of it. The engine checks none of this, and
//! a driver that gets what it lacks crashes or computes zeros.

use std::collections::BTreeMap;

use compute_nodes_runtime::Fault;
use compute_nodes_shader::{Capability, Demands};
use godot::classes::{Engine, RenderingDevice, RenderingServer};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{textures, vulkan};
use crate::device::error::DeviceError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GraphicsApi {
    Vulkan,
    Direct3D,
    Metal,
}

/// Such as `0x04_06_03`.
pub fn engine_version() -> i64 {
    Engine::singleton().get_version_info().at("hex").to()
}

/// What every driver has.
const ALWAYS: &[Capability] = &[
    Capability::Matrix,
    Capability::Shader,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::ImageQuery,
    Capability::StorageImageExtendedFormats,
];

/// What Direct3D 12 and Metal have too. Neither can be asked, so this follows their translators.
const TRANSLATED: &[Capability] = &[
    Capability::Int8,
    Capability::Int16,
    Capability::Int64,
    Capability::Float16,
    Capability::StorageBuffer8BitAccess,
    Capability::UniformAndStorageBuffer8BitAccess,
    Capability::StoragePushConstant8,
    Capability::StorageBuffer16BitAccess,
    Capability::UniformAndStorageBuffer16BitAccess,
    Capability::StoragePushConstant16,
    Capability::ImageGatherExtended,
    Capability::ImageCubeArray,
    Capability::SampledCubeArray,
    Capability::MinLod,
    Capability::StorageImageReadWithoutFormat,
    Capability::StorageImageWriteWithoutFormat,
    Capability::SampledImageArrayDynamicIndexing,
    Capability::StorageImageArrayDynamicIndexing,
    Capability::ShaderNonUniform,
    Capability::SampledImageArrayNonUniformIndexing,
    Capability::StorageImageArrayNonUniformIndexing,
    Capability::PhysicalStorageBufferAddresses,
    Capability::GroupNonUniform,
    Capability::GroupNonUniformVote,
    Capability::GroupNonUniformArithmetic,
    Capability::GroupNonUniformBallot,
    Capability::GroupNonUniformShuffle,
    Capability::GroupNonUniformShuffleRelative,
    Capability::GroupNonUniformClustered,
    Capability::GroupNonUniformQuad,
    Capability::DotProduct,
    Capability::DotProductInputAll,
    Capability::DotProductInput4x8Bit,
    Capability::DotProductInput4x8BitPacked,
];

impl GraphicsApi {
    pub fn current() -> Self {
        let name = RenderingServer::singleton().get_current_rendering_driver_name();
        match name.to_string().as_str() {
            "d3d12" => Self::Direct3D,
            "metal" => Self::Metal,
            _ => Self::Vulkan,
        }
    }

    /// Asking Vulkan takes many milliseconds, so this is for the compile threads.
    fn has(self, rd: &RenderingDevice, capability: Capability) -> bool {
        /// By the device's name, since a local device may be another GPU than the main one.
        static ASKED: Mutex<BTreeMap<String, Option<Vec<Capability>>>> =
            Mutex::new(BTreeMap::new());
        if ALWAYS.contains(&capability) {
            return true;
        }
        match (self, capability) {
            (Self::Vulkan, _) if cfg!(target_vendor = "apple") => Self::Metal.has(rd, capability),
            // A device that cannot be asked gets the benefit of the doubt.
            (Self::Vulkan, _) => {
                let mut asked = ASKED.lock();
                let all = asked
                    .entry(rd.get_device_name().to_string())
                    .or_insert_with_key(|name| vulkan::capabilities(name));
                all.as_ref().is_none_or(|all| all.contains(&capability))
            }
            (Self::Direct3D, Capability::Float64)
            | (Self::Metal, Capability::VulkanMemoryModel) => true,
            _ => TRANSLATED.contains(&capability),
        }
    }

    pub fn check(self, rd: &Gd<RenderingDevice>, spirv: &[u8]) -> Result<(), Fault> {
        let demands = Demands::of(spirv)?;
        let lacking = demands.capabilities.iter().find(|it| !self.has(rd, **it));
        let error = match (lacking, self) {
            (Some(capability), _) => DeviceError::Lacks(in_words(*capability).to_string()),
            (_, Self::Direct3D) if demands.group_count && engine_version() < 0x04_07_00 => {
                DeviceError::NoGroupCount
            }
            (_, Self::Metal) if demands.array_length => DeviceError::NoLength,
            (_, Self::Metal)
                if demands.image_atomics
                    && engine_version() >= 0x04_05_00
                    && !textures::has_image_atomics(rd) =>
            {
                DeviceError::Lacks("atomics on images".into())
            }
            _ => return Ok(()),
        };
        Err(error.into())
    }
}

fn in_words(capability: Capability) -> String {
    let words = match capability {
        Capability::Float64 => "doubles",
        Capability::Float16 => "16-bit floats",
        Capability::Int8 => "8-bit integers",
        Capability::StorageBuffer8BitAccess
        | Capability::UniformAndStorageBuffer8BitAccess
        | Capability::StoragePushConstant8 => "8-bit integers in a block",
        Capability::Int16 => "16-bit integers",
        Capability::Int64 => "64-bit integers",
        Capability::Int64Atomics => "atomics on 64-bit integers",
        Capability::AtomicFloat32AddEXT | Capability::AtomicFloat32MinMaxEXT => {
            "float atomics on an image or in a matrix"
        }
        Capability::AtomicFloat64AddEXT | Capability::AtomicFloat64MinMaxEXT => {
            "atomics on doubles"
        }
        _ => return format!("the SPIR-V capability {capability:?}"),
    };
    format!("{words} (the SPIR-V capability {capability:?})")
}
