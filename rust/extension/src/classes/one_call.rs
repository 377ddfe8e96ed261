//! `ComputeServer.run`: a dispatch with no nodes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::{
    Bound, Claim, Fault, Handle, Job, NameError, Part, Programs, Resource, Shader, Size, quoted,
};
use compute_nodes_shader::PortKind;
use godot::builtin::AnyDictionary;
use godot::classes::RdShaderFile;
use godot::prelude::*;
use parking_lot::Mutex;

use super::job::Decoder;
use crate::context::{Shared, backend_lane, effective_lane, runtime};
use crate::convert::{describe, readout_to_variant, to_extent, to_port_name, to_value, with_data};
use crate::registry::Dependencies;
use crate::stage::{Call, Target, bind_kernel, shader_file};

/// How long compiled shaders outlive the last call, so that a stream of calls compiles once.
const CACHE_TIME: Duration = Duration::from_secs(5);

static CACHE: Mutex<Option<(Programs, Instant)>> = Mutex::new(None);

pub fn release_cache() {
    CACHE.lock().take();
}

pub fn expire_cache() {
    // A worker thread may be busy with it; the frame must not wait.
    if let Some(mut cache) = CACHE.try_lock() {
        cache.take_if(|(_, used)| used.elapsed() > CACHE_TIME);
    }
}

/// A port that was given data or a count.
struct Temporary {
    key: Variant,
    port: usize,
    given: Variant,
    buffer: Handle,
}

#[derive(Default)]
struct Inputs {
    ports: Vec<Option<Bound>>,
    temporaries: Vec<Temporary>,
    parameters: Vec<(usize, Value)>,
    constants: Vec<(u32, u64)>,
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

fn sort_inputs(shader: &Shader, inputs: &AnyDictionary) -> Result<Inputs, Fault> {
    let signature = &shader.signature;
    let mut sorted = Inputs {
        ports: vec![None; signature.ports.len()],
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
                let resource = match is_resource
                    .then(|| Target::from_variant(&given))
                    .transpose()
                    .map_err(at_port)?
                    .flatten()
                {
                    Some(target) => target
                        .resolve(None, &mut Dependencies::new())
                        .map_err(at_port)?,
                    None => {
                        let buffer = runtime().lock().new_buffer(&name);
                        let resource = Resource::Buffer(buffer.id());
                        sorted.temporaries.push(Temporary {
                            key,
                            port,
                            given,
                            buffer,
                        });
                        resource
                    }
                };
                if sorted.ports[port]
                    .replace(Bound { resource, age: 0 })
                    .is_some()
                {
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
    } = sort_inputs(&shader, inputs)?;
    let claims: Vec<_> = ports.iter().map(|_| Claim::default()).collect();
    let call = Call {
        shader: shader.clone(),
        label: label.into(),
        lane,
        guard: true,
        ports,
        claims: claims.clone(),
    };

    let mut warnings = Vec::new();
    let mut cache = CACHE.lock();
    let (programs, used) = cache.get_or_insert_with(|| (Programs::default(), Instant::now()));
    *used = Instant::now();
    let mut kernel = bind_kernel(call, constants, programs, &mut warnings)?;
    drop(cache);
    warnings
        .iter()
        .for_each(|warning| godot_warn!("{warning}."));

    parameters
        .iter()
        .try_for_each(|(index, value)| kernel.set_parameter(*index, value))?;
    for Temporary {
        key, given, buffer, ..
    } in &temporaries
    {
        let filled = match given.get_type() {
            VariantType::INT => runtime().lock().set_count(buffer.id(), given.to()),
            _ => with_data(given, |data| runtime().lock().write(buffer.id(), &data, 0)),
        };
        filled.map_err(|fault| fault.at(format_args!("port \"{key}\"")))?;
    }

    let is_writable = |temporary: &&Temporary| {
        let port = &shader.interface().ports[temporary.port];
        matches!(port.kind, PortKind::StorageBuffer(_)) && !port.access.read_only
    };
    let outputs = temporaries.iter().filter(is_writable);
    let mut state = runtime().lock();
    let plans = outputs.map(|output| {
        Ok((
            Shared(output.key.clone()),
            state.plan_read(output.buffer.id(), Part::ALL)?,
        ))
    });
    let plans: Vec<_> = plans.collect::<Result<_, Fault>>()?;
    kernel.prepare(&state, size)?;
    let mut draft = state.begin(1)?;
    let recorded = kernel.dispatch(&mut state, &mut draft, size);
    let readings: Vec<_> = plans
        .into_iter()
        .map(|(key, plan)| (key, state.read(&mut draft, plan)))
        .collect();
    let decode = move || {
        let entries = readings
            .into_iter()
            .map(|(key, reading)| Ok((key.0, readout_to_variant(&reading.finish()?))));
        entries
            .collect::<Result<VarDictionary, _>>()
            .map(|result| result.to_variant())
    };
    Ok((state.submit(draft, recorded), Box::new(decode)))
}
