//! A shader's ports and parameters, as `get_interface()` gives them.

use compute_nodes_runtime::{Parameter, PortInfo, Signature};
use compute_nodes_shader::{Member, PortKind, Type};
use godot::prelude::*;

use super::parameter_editor::default_of;

pub fn describe(signature: &Signature, local_size: [u32; 3]) -> VarDictionary {
    let ports = signature
        .ports
        .iter()
        .map(|port| (port.name.to_variant(), describe_port(port).to_variant()));
    let parameters = signature
        .parameters
        .iter()
        .map(|p| (p.name.to_variant(), describe_parameter(p).to_variant()));
    vdict! {
        "local_size" => Vector3i::from_array(local_size.map(|side| side as i32)),
        "ports" => &ports.collect::<VarDictionary>(),
        "parameters" => &parameters.collect::<VarDictionary>(),
    }
}

fn describe_port(info: &PortInfo) -> VarDictionary {
    let mut entry = vdict! {
        "set" => info.port.set,
        "binding" => info.port.binding,
        "kind" => match info.port.kind {
            PortKind::StorageBuffer(_) => "storage_buffer",
            PortKind::UniformBuffer(_) => "uniform_buffer",
            PortKind::StorageImage(_) => "image",
            PortKind::SampledTexture(_) => "sampled_texture",
            PortKind::Texture(_) => "texture",
            PortKind::Sampler => "sampler",
        },
        "writable" => info.is_writable(),
    };
    if let Some(layout) = &info.layout {
        entry.set("type", layout.element.to_string());
        entry.set("stride", layout.stride as i64);
        let members = match &layout.element {
            Type::Struct(fields) => &fields.members[..],
            _ => &[],
        };
        entry.set("members", &describe_members(members));
        entry.set("header", &describe_members(&layout.header.members));
    }
    if let Some(image) = info.image() {
        let dimension = format!("{:?}", image.dimension).replace("Dim", "");
        entry.set(
            "dimension",
            dimension + if image.arrayed { "Array" } else { "" },
        );
        entry.set(
            "format",
            info.format()
                .map_or(String::new(), |format| format.to_string()),
        );
    }
    entry
}

fn describe_members(members: &[Member]) -> VarDictionary {
    let members = members.iter().map(|member| {
        let entry = vdict! { "type" => member.ty.to_string(), "offset" => member.offset };
        (member.name.to_variant(), entry.to_variant())
    });
    members.collect()
}

fn describe_parameter(parameter: &Parameter) -> VarDictionary {
    let (given, mut hints) = (&parameter.hints, VarDictionary::new());
    if !given.tooltip.is_empty() {
        hints.set("tooltip", given.tooltip.as_str());
    }
    if let Some(range) = given.range {
        let numbers = [range.least, range.most].into_iter().chain(range.step);
        hints.set(
            "range",
            &numbers
                .map(|number| number.to_variant())
                .collect::<VarArray>(),
        );
    }
    if !given.default.is_empty() {
        hints.set("default", &default_of(parameter));
    }
    if given.is_color {
        hints.set("color", true);
    }
    if !given.choices.is_empty() {
        let choices = given
            .choices
            .iter()
            .map(|(name, value)| (name.to_variant(), value.to_variant()));
        hints.set("enum", &choices.collect::<VarDictionary>());
    }
    vdict! {
        "type" => if given.is_bool { "bool".into() } else { parameter.ty.to_string() },
        "default" => &default_of(parameter),
        "hints" => &hints,
    }
}
