//! `ComputeServer.run`: a kernel with no node, and resources that last for its one dispatch.

use std::sync::Arc;

use compute_nodes_graph::{
    Declarations, Given, Kind, NamedBinding, Request, Resource, Runner, Size, Stage, Target,
};
use compute_nodes_runtime::data::TexelFormat;
use compute_nodes_runtime::{
    Fault, Handle, Job, NameError, Part, PortInfo, Sampling, Shader, TextureKind, TextureShape,
    Workspace, quoted,
};
use godot::builtin::AnyDictionary;
use godot::classes::RdShaderFile;
use godot::prelude::*;

use super::job::Decoder;
use crate::classes::error::CallError;
use crate::convert::{
    describe, from_images, images_to_variant, readout_to_variant, to_extent, to_image_list,
    to_lane, to_port_name, to_value, with_data,
};
use crate::device::runtime;
use crate::engine::{Tree, to_target};
use crate::shared::SharedValue;
use crate::sources::shader_file;

/// A port that was given data or a count.
struct Temporary<'a> {
    key: Variant,
    port: &'a PortInfo,
    given: Variant,
    handle: Handle,
}

pub struct Call<'a> {
    pub shader: &'a Variant,
    pub inputs: &'a AnyDictionary,
    pub size: &'a Variant,
    pub backend: i64,
    pub version: StringName,
}

impl Call<'_> {
    pub fn submit(&self) -> Result<(Arc<Job>, Decoder), Fault> {
        let file = self.shader.try_to::<Gd<RdShaderFile>>().map_err(|_| {
            let given = describe(self.shader);
            Fault::must_be("shader", "an RDShaderFile", given).at("ComputeServer.run")
        })?;
        let submitted = self.run(
            &file,
            &format!("ComputeServer.run ({})", shader_file::file_name(&file)),
        );
        runtime().change(|state| state.collect_garbage());
        submitted
    }

    fn run(&self, file: &Gd<RdShaderFile>, label: &str) -> Result<(Arc<Job>, Decoder), Fault> {
        let at_call = |fault: Fault| fault.at(label);
        let shader = shader_file::load(file, &self.version, "version").map_err(at_call)?;
        let stage = Stage::for_one_call(
            label.into(),
            to_lane(self.backend).map_err(at_call)?,
            Kind::kernel(),
            Arc::new(Workspace::temporary()),
        );
        let size =
            (!self.size.is_nil()).then(|| to_extent("size", self.size).map(Size::Invocations));
        let size = size.transpose().map_err(at_call)?;
        stage.set_shader(Some(Ok(shader.clone())), String::new());
        let mut outputs = give_inputs(&stage, &shader, self.inputs).map_err(at_call)?;
        let _inputs: Vec<_> = outputs
            .extract_if(.., |temporary| !temporary.port.is_writable())
            .collect();

        let part = |output: &Temporary| {
            if output.port.layout.is_some() {
                Part::ALL
            } else {
                Part::BYTES
            }
        };
        let reads: Vec<_> = outputs
            .iter()
            .map(|output| (output.handle.id(), part(output)))
            .collect();
        let (job, readings) =
            Runner::new(stage).submit_reading(&Tree, Request::Dispatch(size), &reads)?;
        let describe = |output: &Temporary| {
            let texture = output
                .port
                .layout
                .is_none()
                .then(|| runtime().look().texture_shape(output.handle.id()));
            (SharedValue::new(output.key.clone()), texture)
        };
        let (outputs, label): (Vec<_>, _) =
            (outputs.iter().map(describe).collect(), label.to_owned());
        let decode = move || {
            let entries = outputs
                .into_iter()
                .zip(readings)
                .map(|((key, texture), reading)| {
                    let readout = reading.finish()?;
                    let data = texture.map_or_else(
                        || readout_to_variant(&readout),
                        |shape| images_to_variant(&shape, &readout.bytes),
                    );
                    Ok((Variant::clone(&key), data?))
                });
            let result = entries.collect::<Result<VarDictionary, Fault>>();
            Ok(result.map_err(|fault| fault.at(label))?.to_variant())
        };
        Ok((job, Box::new(decode)))
    }
}

fn is_size(given: &Variant) -> bool {
    matches!(
        given.get_type(),
        VariantType::INT | VariantType::VECTOR2I | VariantType::VECTOR3I
    )
}

/// A buffer, which is filled once it has its port's layout, or a texture with its contents.
fn new_temporary(port: &PortInfo, given: &Variant) -> Result<(Resource, Handle), Fault> {
    let Some(kind) = port.texture_kind() else {
        let buffer = runtime().change(|state| state.new_buffer(&port.name));
        return Ok((Resource::Buffer(buffer.id()), buffer));
    };
    let texture = runtime().change(|state| state.new_texture(&port.name, [1; 2]));
    if is_size(given) {
        let [width, height, depth] = to_extent("size", given)?;
        let size = [
            width,
            height,
            if kind == TextureKind::Flat { 1 } else { depth },
        ];
        let format = port.format().unwrap_or(TexelFormat::RGBA8);
        runtime().change(|state| {
            state.reshape_texture(
                texture.id(),
                TextureShape {
                    kind,
                    size,
                    format,
                    levels: 1,
                },
            )
        })?;
    } else {
        let (shape, texels) = from_images(&to_image_list(given, kind)?, kind, port.format())?;
        runtime().change(|state| state.write_texture(texture.id(), shape, texels))?;
    }
    Ok((Resource::Texture(texture.id()), texture))
}

/// Gives the kernel its parameters and bindings, and makes the resources for the ports with data.
fn give_inputs<'a>(
    stage: &Arc<Stage>,
    shader: &'a Shader,
    inputs: &AnyDictionary,
) -> Result<Vec<Temporary<'a>>, Fault> {
    let bind = |port: &PortInfo, target| {
        stage.store_binding(NamedBinding {
            port: port.name.clone(),
            target: Some(target),
            age: 0,
            sampling: Sampling::default(),
        });
    };
    let (mut temporaries, mut others) = (Vec::new(), Vec::new());
    for (key, port, given) in set_parameters(stage, shader, inputs)? {
        let at_port = |fault: Fault| {
            fault.at(format_args!(
                "port \"{}\"",
                to_port_name(&key).unwrap_or_default()
            ))
        };
        let is_data = match port.layout {
            Some(_) => !is_resource(&given),
            None => is_size(&given) || to_image_list(&given, TextureKind::Array).is_ok(),
        };
        match (!is_data)
            .then(|| to_target(&given))
            .transpose()
            .map_err(at_port)?
            .flatten()
        {
            Some(target) => others.push((port, target)),
            None => {
                let (resource, handle) = new_temporary(port, &given).map_err(at_port)?;
                runtime().change(|state| state.mark_temporary(handle.id()));
                bind(port, Target::Resource(resource));
                temporaries.push(Temporary {
                    key,
                    port,
                    given,
                    handle,
                });
            }
        }
    }
    // Before the caller's own resources are bound, which a refused call must leave as they are.
    stage.wire(&Tree);
    others
        .into_iter()
        .for_each(|(port, target)| bind(port, target));
    for Temporary {
        key, given, handle, ..
    } in temporaries
        .iter()
        .filter(|temporary| temporary.port.layout.is_some())
    {
        let filled = match given.get_type() {
            VariantType::INT => runtime().change(|state| state.set_count(handle.id(), given.to())),
            _ => with_data(given, |data| {
                runtime().change(|state| state.write(handle.id(), &data, 0))
            }),
        };
        filled.map_err(|fault| fault.at(format_args!("port \"{key}\"")))?;
    }
    Ok(temporaries)
}

fn is_resource(given: &Variant) -> bool {
    matches!(given.get_type(), VariantType::OBJECT | VariantType::RID)
}

/// Sets the inputs that name a parameter, and gives the others, each with its key and its port.
fn set_parameters<'a>(
    stage: &Arc<Stage>,
    shader: &'a Shader,
    inputs: &AnyDictionary,
) -> Result<Vec<(Variant, &'a PortInfo, Variant)>, Fault> {
    let (signature, mut ports) = (&shader.signature, Vec::<(_, &PortInfo, _)>::new());
    for (key, given) in inputs.iter_shared() {
        let name = to_port_name(&key)?;
        match (signature.port(&name), signature.parameter(&name)) {
            (port, Ok(_))
                if port.is_err() || !is_resource(&given) || to_target(&given).is_err() =>
            {
                let given = Given {
                    value: to_value(&given),
                    original: None,
                };
                stage.set_parameter(&Tree, Declarations::of(&Tree, stage), &name, Some(given))?;
            }
            (Ok(index), _)
                if ports
                    .iter()
                    .any(|(_, port, _)| port.slot == signature.ports[index].slot) =>
            {
                return Err(CallError::GivenTwice(name.to_string()).into());
            }
            (Ok(index), _) => ports.push((key, &signature.ports[index], given)),
            (Err(error @ NameError::Ambiguous { .. }), _)
            | (_, Err(error @ NameError::Ambiguous { .. })) => {
                return Err(error.into());
            }
            _ => {
                let ports = quoted(signature.ports.iter().map(|port| &port.name));
                let parameters =
                    quoted(signature.parameters.iter().map(|parameter| &parameter.name));
                return Err(CallError::UnknownInput {
                    name: name.to_string(),
                    ports,
                    parameters,
                }
                .into());
            }
        }
    }
    Ok(ports)
}
