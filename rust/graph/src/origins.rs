//! What a kernel's ports and parameters get when they are not set, and the nodes that its unfilled
//! ports would find.

use std::collections::{BTreeMap, BTreeSet};

use compute_nodes_runtime::library::{GRID_OFFER, INDEX_OFFER};
use compute_nodes_runtime::{PortInfo, ResourceId, Shapes, TextureKind};
use compute_nodes_shader::{Scalar, Type};

use crate::clock::clock_reading;
use crate::describe::{Described, KernelDescription};
use crate::includes::layout_constant;
use crate::port::Origin;
use crate::{Bound, InstanceLayout, NodeId, Offered, Report, Resource, Scene, offered};

const DEFAULT_COUNT: usize = 1024;

/// A port that a new node could fill.
#[derive(Clone)]
pub struct MissingNode {
    pub kernel: NodeId,
    pub port: String,
    /// The pipeline in which the port looks for a node by name.
    pub pipeline: Option<NodeId>,
    /// The name that it looks for.
    pub name: String,
    pub age: usize,
    pub kind: MissingKind,
    /// The resources that have filled the port before.
    pub former: Vec<ResourceId>,
}

#[derive(Clone)]
pub enum MissingKind {
    Buffer {
        count: usize,
    },
    Texture(TextureKind),
    /// A MultiMesh, and a node to draw it.
    Instances(InstanceLayout),
    /// A stage over the buffer that the port `agents` finds. It has a property that names a field.
    Stage {
        class: &'static str,
        agents: String,
        field: (&'static str, String),
        /// The components of that field.
        length: u32,
    },
}

pub(crate) fn explain(
    shapes: &impl Shapes,
    described: &Described,
    kernel: &KernelDescription,
    report: &mut Report,
) {
    let (signature, stage, pipeline) = (
        &kernel.shader.signature,
        &described.stage,
        described.pipeline,
    );
    // A new buffer most likely has an element for each of another's.
    let counts = kernel
        .ports
        .iter()
        .flatten()
        .flatten()
        .filter_map(|bound| match bound.resource {
            Resource::Buffer(id) if bound.origin == Origin::Named => {
                Some(shapes.shape(id).ok()?.count())
            }
            _ => None,
        });
    let count = counts
        .max()
        .filter(|count| *count > 1)
        .unwrap_or(DEFAULT_COUNT);
    let takes_instances = |port: &PortInfo| {
        (port.name == "instances" || port.is_append_buffer())
            && signature.parameter(&layout_constant(port)).is_ok()
    };
    let missing = |port: &PortInfo, name, age, kind| MissingNode {
        kernel: stage.node,
        port: port.name.clone(),
        pipeline,
        name,
        age,
        kind,
        former: (signature.port(&port.name).ok()).map_or(Vec::new(), |index| {
            kernel.settings.claims[index].resources()
        }),
    };

    for (port, found) in signature.ports.iter().zip(&kernel.ports) {
        // The blocks that one stage fills are one port to the user.
        let name = offered(port).map_or(port.name.as_str(), |offered| offered.name);
        let own = stage.binding(|bound| port.is_named(bound) || bound == name);
        let note = match found {
            _ if own.as_ref().is_some_and(|own| own.target.is_some()) => continue,
            Ok(Some(bound)) if bound.origin == Origin::Unused => continue,
            Ok(Some(bound)) => describe(shapes, bound),
            Ok(None) if port.parameter_block.is_some() => "Filled from the parameters".into(),
            // A counter comes with its buffer.
            Ok(None) if port.is_for_append() && !port.is_append_buffer() => continue,
            Ok(None) if takes_instances(port) => {
                report.missing.push(missing(
                    port,
                    wanted_node(&port.name).0,
                    0,
                    MissingKind::Instances(instances_for(kernel, port)),
                ));
                "Needs a MultiMeshInstance2D or 3D".into()
            }
            Err(_) if let Some(offered) = offered(port) => {
                let stage = stage_for(kernel, offered).filter(|_| pipeline.is_some());
                let stage = stage.map(|kind| missing(port, wanted_node(name).0, 0, kind));
                report.missing.extend(stage);
                "Cannot be filled; see the node's warning".into()
            }
            Ok(None) => {
                let (name, age) = wanted_node(&port.name);
                let note = pipeline.map_or("Nothing is bound".into(), |_| {
                    format!("Found no node named {name}")
                });
                let age = own.map_or(age, |own| own.age.max(age));
                report
                    .missing
                    .extend(kind_for(port, count).map(|kind| missing(port, name, age, kind)));
                note
            }
            Err(_) => "Cannot be filled; see the node's warning".into(),
        };
        report.origins.insert(format!("binding/{name}"), note);
    }

    let own = stage.parameter_names();
    for (parameter, cell) in signature.parameters.iter().zip(&kernel.cells) {
        let note = match cell {
            _ if own.contains(&parameter.name) => continue,
            Some(_) => "Set by the pipeline",
            None if pipeline.is_some() && clock_reading(parameter).is_some() => {
                "Filled in on each run"
            }
            None => continue,
        };
        report
            .origins
            .insert(format!("shader_parameter/{}", parameter.name), note.into());
    }
    let unknown = own.iter().filter(|name| signature.parameter(name).is_err());
    let unknown = unknown.map(|name| format!("shader_parameter/{name}"));
    let unbound = stage
        .bindings()
        .into_iter()
        .filter(|binding| crate::offers::find_port(signature, &binding.port).is_err());
    for property in unknown.chain(unbound.map(|binding| format!("binding/{}", binding.port))) {
        report
            .origins
            .insert(property, "No longer in the shader; revert to remove".into());
    }
}

/// Notes which of a pipeline's parameters and bindings its stages set for themselves.
pub(crate) fn explain_overrides(scene: &dyn Scene, pipeline: &Described, report: &mut Report) {
    let mut setters = BTreeMap::<String, BTreeSet<String>>::new();
    for child in pipeline.stages() {
        child.visit(&mut |Described { stage, .. }| {
            let parameters = stage.parameter_names().into_iter();
            let bound = (stage.bindings().into_iter()).filter(|binding| binding.target.is_some());
            let properties = parameters
                .map(|name| format!("shader_parameter/{name}"))
                .chain(bound.map(|binding| format!("binding/{}", binding.port)));
            for property in properties {
                setters
                    .entry(property)
                    .or_default()
                    .insert(scene.name(stage.node));
            }
        });
    }
    for (property, stages) in setters {
        let note = format!("Overridden in {}", Vec::from_iter(stages).join(", "));
        report.origins.insert(property, note);
    }
}

fn describe(shapes: &impl Shapes, bound: &Bound) -> String {
    let name = match (&bound.resource, bound.origin) {
        (_, Origin::Offered(offer)) => return format!("Filled by the {}", offer.class),
        (Resource::Sampler, _) => return "Samples as Binding Filter and Repeat say".into(),
        (Resource::Instances(..), _) => "a MultiMesh".into(),
        (resource, _) => resource.name(shapes).unwrap_or_default(),
    };
    match bound.age {
        0 => format!("Found {name}"),
        age => format!("Found {name}, at age {age}"),
    }
}

/// The node that a port finds by name, and at what age.
fn wanted_node(port: &str) -> (String, usize) {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        letters
            .next()
            .into_iter()
            .flat_map(char::to_uppercase)
            .chain(letters)
            .collect::<String>()
    };
    let name: String = port.split('_').map(capitalized).collect();
    match name
        .strip_suffix("Previous")
        .filter(|name| !name.is_empty())
    {
        Some(name) => (name.into(), 1),
        None => (name, 0),
    }
}

/// The MultiMesh that suits what the shader calls in `multimesh.glslinc`. It grows to the kernel's size.
fn instances_for(kernel: &KernelDescription, port: &PortInfo) -> InstanceLayout {
    let calls = |function| kernel.shader.module().calls(function);
    InstanceLayout {
        count: 0,
        is_3d: port.is_append_buffer() || !calls("set_instance_2d"),
        has_colors: port.is_append_buffer() || calls("set_instance_color"),
        has_custom_data: port.is_append_buffer() || calls("set_instance_custom_data"),
    }
}

/// A grid over the first array whose structs have a field named `position`, or an index over the
/// first that has an `id`.
fn stage_for(kernel: &KernelDescription, wanted: Offered) -> Option<MissingKind> {
    let (property, name) = match wanted.offer {
        offer if *offer == GRID_OFFER && wanted.block == 0 => ("position_field", "position"),
        offer if *offer == INDEX_OFFER && wanted.block == 0 => ("id_field", "id"),
        _ => return None,
    };
    let mut own = (kernel.shader.signature.ports.iter())
        .filter(|port| offered(port).is_none() && !port.is_for_append());
    own.find_map(|port| {
        let Type::Struct(fields) = &port.layout.as_ref()?.element else {
            return None;
        };
        let length = match fields.member(name)?.ty {
            Type::Vector(Scalar::Float, length) if name == "position" => length,
            Type::Scalar(Scalar::Int | Scalar::Uint) if name == "id" => 1,
            _ => return None,
        };
        Some(MissingKind::Stage {
            class: wanted.offer.class,
            agents: wanted_node(&port.name).0,
            field: (property, name.into()),
            length,
        })
    })
}

fn kind_for(port: &PortInfo, count: usize) -> Option<MissingKind> {
    use TextureKind::{Array, Flat, Volume};
    match &port.layout {
        Some(layout) => Some(MissingKind::Buffer {
            count: layout.fixed_count.unwrap_or(count),
        }),
        None => port
            .texture_kind()
            .filter(|kind| matches!(kind, Flat | Array | Volume))
            .map(MissingKind::Texture),
    }
}
