//! `ComputeServer.run`: a dispatch with no nodes.

use std::sync::Arc;

use compute_nodes_runtime::data::{TexelFormat, Value};
use compute_nodes_runtime::{
    Bound, Claim, Fault, Handle, Job, Lane, NameError, Part, PortInfo, Programs, Resource, Shader,
    Size, TextureKind, TextureShape, declared_image, declared_kind, quoted,
};
use compute_nodes_shader::PortKind;
use godot::builtin::AnyDictionary;
use godot::classes::RdShaderFile;
use godot::prelude::*;

use super::job::Decoder;
use super::texture::to_image_list;
use crate::cache::Cache;
use crate::context::{Shared, backend_lane, effective_lane, runtime};
use crate::convert::{
    describe, from_images, images_to_variant, readout_to_variant, to_extent, to_port_name,
    to_value, with_data,
};
use crate::drawing::Attachments;
use crate::stage::{Call, Sources, Target, bind_kernel, shader_file};

static CACHE: Cache<Programs> = Cache::new();

pub fn release_cache() {
    CACHE.release();
    crate::library::release_cache();
}

pub fn expire_cache() {
    crate::library::expire_cache();
    CACHE.expire();
}

/// A port that was given data or a count.
struct Temporary {
    key: Variant,
    port: usize,
    given: Variant,
    handle: Handle,
}

#[derive(Default)]
struct Inputs {
    ports: Vec<Option<Bound>>,
    temporaries: Vec<Temporary>,
    parameters: Vec<(usize, Value)>,
    constants: Vec<(u32, u64)>,
    attachments: Attachments,
}

pub fn run(
    shader: &Variant,
    inputs: &AnyDictionary,
    size: &Variant,
    backend: i64,
) -> Result<(Arc<Job>, Decoder), Fault> {
    let file = shader.try_to::<Gd<RdShaderFile>>().map_err(|_| {
        Fault::invalid(format!(
            "ComputeServer.run: shader must be an RDShaderFile, but got {}",
            describe(shader)
        ))
    })?;
    let label = format!("ComputeServer.run ({})", shader_file::file_name(&file));
    let submitted = submit(&file, inputs, size, backend, &label).map_err(|fault| fault.at(&label));
    runtime().lock().collect_garbage();
    submitted
}

fn is_size(given: &Variant) -> bool {
    matches!(
        given.get_type(),
        VariantType::INT | VariantType::VECTOR2I | VariantType::VECTOR3I
    )
}

/// A buffer, which is filled once it has its port's layout, or a texture with its contents.
fn new_temporary(port: &PortInfo, given: &Variant) -> Result<(Resource, Handle), Fault> {
    let Some(kind) = declared_image(&port.port).and_then(declared_kind) else {
        let buffer = runtime().lock().new_buffer(&port.name);
        return Ok((Resource::Buffer(buffer.id()), buffer));
    };
    let texture = runtime().lock().new_texture(&port.name);
    if is_size(given) {
        let [width, height, depth] = to_extent("size", given)?;
        let size = [
            width,
            height,
            if kind == TextureKind::Flat { 1 } else { depth },
        ];
        let format = port.format().unwrap_or(TexelFormat::RGBA8);
        runtime().lock().reshape_texture(
            texture.id(),
            TextureShape {
                kind,
                size,
                format,
                levels: 1,
            },
        )?;
    } else {
        let (shape, texels) =
            from_images(&to_image_list(given, kind)?, kind, port.format(), false)?;
        runtime()
            .lock()
            .write_texture(texture.id(), shape, &texels)?;
    }
    Ok((Resource::Texture(texture.id()), texture))
}

fn sort_inputs(shader: &Shader, inputs: &AnyDictionary, lane: Lane) -> Result<Inputs, Fault> {
    let signature = &shader.signature;
    let mut sorted = Inputs {
        ports: vec![None; signature.ports.len()],
        attachments: Attachments::new(lane),
        ..Inputs::default()
    };
    for (key, given) in inputs.iter_shared() {
        let name = to_port_name(&key)?;
        let is_resource = matches!(given.get_type(), VariantType::OBJECT | VariantType::RID);
        match (signature.port(&name), signature.parameter(&name)) {
            (port, Ok(index)) if port.is_err() || !is_resource => {
                let value = to_value(&given);
                match signature.parameters[index].as_constant(&value) {
                    Some(constant) => sorted.constants.push(constant?),
                    None => sorted.parameters.push((index, value)),
                }
            }
            (Ok(port), _) => {
                let at_port = |fault: Fault| fault.at(format_args!("port \"{name}\""));
                let info = &signature.ports[port];
                let is_data = match info.layout {
                    Some(_) => !is_resource,
                    None => is_size(&given) || to_image_list(&given, TextureKind::Array).is_ok(),
                };
                let target = (!is_data)
                    .then(|| Target::from_variant(&given))
                    .transpose()
                    .map_err(at_port)?;
                let resource = match target.flatten() {
                    Some(target) => target
                        .resolve_for(info, None, &mut sorted.attachments, &mut Sources::new())
                        .map_err(at_port)?,
                    None => {
                        let (resource, handle) = new_temporary(info, &given).map_err(at_port)?;
                        sorted.temporaries.push(Temporary {
                            key,
                            port,
                            given,
                            handle,
                        });
                        resource
                    }
                };
                if sorted.ports[port].replace(Bound::new(resource)).is_some() {
                    return Err(at_port(Fault::invalid(
                        "it is given twice, under two of its names",
                    )));
                }
            }
            (Err(error @ NameError::Ambiguous { .. }), _)
            | (_, Err(error @ NameError::Ambiguous { .. })) => {
                return Err(error.into());
            }
            _ => {
                let ports = quoted(signature.ports.iter().map(|port| &port.name));
                let parameters =
                    quoted(signature.parameters.iter().map(|parameter| &parameter.name));
                return Err(Fault::invalid(format!(
                    "there is no port or parameter \"{name}\"; the ports are {ports}, and the parameters are {parameters}"
                )));
            }
        }
    }
    sorted.constants.sort_unstable();
    Ok(sorted)
}

fn submit(
    file: &Gd<RdShaderFile>,
    inputs: &AnyDictionary,
    size: &Variant,
    backend: i64,
    label: &str,
) -> Result<(Arc<Job>, Decoder), Fault> {
    let shader = shader_file::load(file, &StringName::default())?;
    let lane = effective_lane(backend_lane(backend)?);
    let size = if size.is_nil() {
        Size::Auto
    } else {
        Size::Invocations(to_extent("size", size)?)
    };
    let Inputs {
        ports,
        temporaries,
        parameters,
        constants,
        attachments,
    } = sort_inputs(&shader, inputs, lane)?;
    let claims: Vec<_> = ports.iter().map(|_| Claim::default()).collect();
    let call = Call {
        shader: shader.clone(),
        label: label.into(),
        lane,
        guard: true,
        ports,
        claims: claims.clone(),
        attachments,
    };

    let mut warnings = Vec::new();
    let mut cache = CACHE.lock();
    let programs = &mut *cache;
    let (mut kernel, mut attachments) = bind_kernel(call, constants, programs, &mut warnings)?;
    drop(cache);
    warnings
        .iter()
        .for_each(|warning| godot_warn!("{warning}."));

    parameters
        .iter()
        .try_for_each(|(index, value)| kernel.set_parameter(*index, value))?;
    let is_buffer = |temporary: &Temporary| shader.signature.ports[temporary.port].layout.is_some();
    for Temporary {
        key, given, handle, ..
    } in temporaries.iter().filter(|temporary| is_buffer(temporary))
    {
        let filled = match given.get_type() {
            VariantType::INT => runtime().lock().set_count(handle.id(), given.to()),
            _ => with_data(given, |data| runtime().lock().write(handle.id(), &data, 0)),
        };
        filled.map_err(|fault| fault.at(format_args!("port \"{key}\"")))?;
    }

    let is_writable = |temporary: &&Temporary| {
        let port = &shader.interface().ports[temporary.port];
        matches!(
            port.kind,
            PortKind::StorageBuffer(_) | PortKind::StorageImage(_)
        ) && !port.access.read_only
    };
    let outputs = temporaries.iter().filter(is_writable);
    let mut state = runtime().lock();
    let plans = outputs.map(|output| {
        let id = output.handle.id();
        let shape = (!is_buffer(output)).then(|| state.texture_shape(id));
        let part = if shape.is_some() {
            Part::Bytes {
                offset: 0,
                size: -1,
            }
        } else {
            Part::ALL
        };
        Ok((
            (Shared(output.key.clone()), shape),
            state.plan_read(id, part)?,
        ))
    });
    let plans: Vec<_> = plans.collect::<Result<_, Fault>>()?;
    kernel.prepare(&state, size)?;
    let mut draft = state.begin(1)?;
    let recorded = attachments.around(&mut state, &mut draft, |state, draft| {
        kernel.dispatch(state, draft, size)
    });
    let readings: Vec<_> = plans
        .into_iter()
        .map(|(key, plan)| (key, state.read(&mut draft, plan)))
        .collect();
    let decode = move || {
        let entries = readings.into_iter().map(|((key, shape), reading)| {
            let readout = reading.finish()?;
            let images = shape.map(|shape| images_to_variant(&shape, &readout.bytes));
            Ok((
                key.0,
                images.unwrap_or_else(|| readout_to_variant(&readout)),
            ))
        });
        entries
            .collect::<Result<VarDictionary, _>>()
            .map(|result| result.to_variant())
    };
    Ok((state.submit(draft, recorded), Box::new(decode)))
}
