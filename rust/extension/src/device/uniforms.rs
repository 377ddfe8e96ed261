//! Turns a dispatch's bindings into uniform sets.

use std::collections::BTreeMap;

use compute_nodes_runtime::{Binding, Fault, Native, PortInfo, Sampler, Signature};
use compute_nodes_shader::PortKind;
use godot::classes::RenderingServer;
use godot::classes::rendering_device::{SamplerFilter, TextureUsageBits, UniformType};
use godot::prelude::*;
use smallvec::SmallVec;

use super::buffers::Buffers;
use super::foreign::Foreign;
use super::gpu::{Gpu, uniform};
use super::programs::Pipeline;
use super::sets::Sets;
use super::textures::Textures;
use crate::device::error::DeviceError;

/// Everything that a binding can name.
pub struct Sources<'a> {
    pub buffers: &'a Buffers,
    pub textures: &'a mut Textures,
    /// The kernel's own buffer for a port.
    pub own: &'a dyn Fn(usize) -> Rid,
    /// The hidden block's set, binding and buffer.
    pub hidden: Option<(u32, u32, Rid)>,
}

/// The bindings with the renderer's textures looked up, as it replaces what is behind them at will.
pub fn with_engine_textures(bindings: &[Binding]) -> SmallVec<[Binding; 4]> {
    let look_up = |binding: &Binding| match *binding {
        Binding::EngineTexture(texture, sampler) => {
            let rid = RenderingServer::singleton().texture_get_rd_texture(Rid::new(texture.0));
            Binding::NativeTexture(Native(rid.to_u64()), sampler)
        }
        other => other,
    };
    bindings.iter().map(look_up).collect()
}

/// Makes a set for every set number, with every declared binding, used or not, as the engine
/// demands. Says whether any resource in them is not ours.
pub fn create_sets(
    gpu: &mut Gpu,
    sources: &mut Sources,
    signature: &Signature,
    bindings: &[Binding],
    pipeline: &Pipeline,
    sets: &mut Sets,
) -> Result<bool, Fault> {
    let mut uniforms = BTreeMap::<u32, Vec<_>>::new();
    let mut is_fragile = false;
    for (index, info) in signature.ports.iter().enumerate() {
        let kind = match info.port.kind {
            PortKind::StorageBuffer(_) => UniformType::STORAGE_BUFFER,
            PortKind::UniformBuffer(_) => UniformType::UNIFORM_BUFFER,
            PortKind::StorageImage(_) => UniformType::IMAGE,
            PortKind::SampledTexture(_) => UniformType::SAMPLER_WITH_TEXTURE,
            PortKind::Texture(_) => UniformType::TEXTURE,
            PortKind::Sampler => UniformType::SAMPLER,
        };
        let mut ids = Vec::new();
        for binding in &bindings[info.slots()] {
            let (rid, is_ours) = match *binding {
                Binding::Storage(storage) if kind == UniformType::STORAGE_BUFFER => (
                    sources.buffers[storage].rid,
                    !sources.buffers[storage].is_borrowed(),
                ),
                Binding::Storage(_) | Binding::Parameters => ((sources.own)(index), true),
                Binding::Texture(storage, _) => {
                    let texture = &sources.textures.all[&storage];
                    (texture.rid, texture.owned.is_some())
                }
                Binding::Level(storage, level) => {
                    let texture = sources
                        .textures
                        .all
                        .get_mut(&storage)
                        .expect("it has been created");
                    (texture.stand_in_for(gpu, level)?, true)
                }
                Binding::Sampler(sampler) => (sources.textures.sampler(gpu, sampler), true),
                Binding::Native(native)
                | Binding::NativeTexture(native, _)
                | Binding::EngineTexture(native, _) => (Rid::new(native.0), false),
            };
            let at_port = |fault: Fault| fault.at(format_args!("port \"{}\"", info.name));
            if let (Binding::Native(_), Some(_)) = (binding, &info.layout) {
                super::foreign::check_buffer(&mut gpu.rd, rid).map_err(at_port)?;
            }
            if let Binding::Texture(_, sampler) | Binding::NativeTexture(_, sampler) = *binding {
                let sampler = check_texture(gpu, info, rid, sampler).map_err(at_port)?;
                if kind == UniformType::SAMPLER_WITH_TEXTURE {
                    ids.push(sources.textures.sampler(gpu, sampler));
                }
            }
            ids.push(rid);
            is_fragile |= !is_ours;
        }
        uniforms
            .entry(info.port.set)
            .or_default()
            .push(uniform(kind, info.port.binding, &ids));
    }
    if let Some((set, binding, buffer)) = sources.hidden {
        uniforms.entry(set).or_default().push(uniform(
            UniformType::UNIFORM_BUFFER,
            binding,
            &[buffer],
        ));
    }
    for (set, uniforms) in uniforms {
        sets.push((set, gpu.create_set(&uniforms, pipeline, set)?));
    }
    Ok(is_fragile)
}

/// Checks what only the render thread can learn about a texture, and gives a sampler that its
/// format allows.
fn check_texture(
    gpu: &mut Gpu,
    info: &PortInfo,
    rid: Rid,
    sampler: Sampler,
) -> Result<Sampler, Fault> {
    let texture = Foreign::of(&mut gpu.rd, rid)?;
    let image = info.image();
    if let Some(wanted) = info
        .texture_kind()
        .filter(|wanted| texture.kind != Some(*wanted))
    {
        return Err(DeviceError::OtherType(wanted.to_string()).into());
    }
    // The formats that newer engines have added are all compressed ones, of floats.
    let name = texture
        .format
        .map_or("a compressed format", |format| format.as_str());
    let is_integer = name.contains("INT") && !name.starts_with('D');
    if image.is_some_and(|image| image.sampled.is_float() == is_integer) {
        return Err(DeviceError::OtherValues(name.to_string()).into());
    }
    let (bit, name) = match info.port.kind {
        PortKind::StorageImage(_) => (TextureUsageBits::STORAGE_BIT, "STORAGE"),
        _ => (TextureUsageBits::SAMPLING_BIT, "SAMPLING"),
    };
    if !texture.usage.is_set(bit) {
        return Err(DeviceError::NoUsage(name).into());
    }
    let can_filter = !is_integer
        && (texture.format).is_none_or(|format| {
            gpu.rd
                .sampler_is_format_supported_for_filter(format, SamplerFilter::LINEAR)
        });
    Ok(Sampler {
        linear: sampler.linear && can_filter,
        ..sampler
    })
}
