//! What a kernel's ports and parameters get when they are not set, and nodes for ports that get
//! nothing.

use compute_nodes_runtime::{
    Bound, PortInfo, Resource, Shader, TextureKind, declared_image, declared_kind,
};
use godot::classes::EditorInterface;
use godot::prelude::*;

use super::survey::{Report, Survey};
use crate::classes::{ComputeBuffer, ComputeTexture};
use crate::context::runtime;
use crate::drawing::LAYOUT_CONSTANT;
use crate::library::GridPorts;
use crate::registry;
use crate::stage::kernel::Kernel;
use crate::stage::{HasArguments, Scope, Stage, is_clocked};

const DEFAULT_COUNT: usize = 1024;

/// A port that a new node could fill.
#[derive(Clone)]
pub struct Missing {
    kernel: InstanceId,
    port: String,
    /// The pipeline in which the port looks for a node by name.
    pipeline: Option<InstanceId>,
    /// The name that it looks for.
    pub node: String,
    age: usize,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    Buffer { count: usize },
    Texture(TextureKind),
}

pub fn explain(kernel: &Kernel, shader: &Shader, scope: &mut Scope, report: &mut Report) {
    let (signature, arguments) = (&shader.signature, kernel.arguments());
    let ports = signature.ports.iter();
    let found: Vec<_> = ports.map(|port| scope.binding(arguments, port)).collect();
    // A new buffer most likely has an element for each of another's.
    let ids = found
        .iter()
        .flatten()
        .flatten()
        .filter_map(|bound| match bound.resource {
            Resource::Buffer(id) => Some(id),
            _ => None,
        });
    let count = ids.map(|id| runtime().lock().count(id)).max();
    let count = count.filter(|count| *count > 1).unwrap_or(DEFAULT_COUNT);
    let pipeline = scope.nearest_pipeline().map(|p| p.base().node);
    let draws_instances = signature.parameter(LAYOUT_CONSTANT).is_ok();

    for (port, found) in signature.ports.iter().zip(&found) {
        let own = arguments.binding(|name| port.names.iter().any(|n| n == name));
        let note = match found {
            _ if own.as_ref().is_some_and(|own| own.target.is_some()) => continue,
            Ok(Some(_))
                if matches!(
                    GridPorts::find(kernel.base().node, port, scope),
                    Ok(Some(_))
                ) =>
            {
                "Filled by the ComputeGrid".into()
            }
            Ok(Some(bound)) => describe(bound),
            Ok(None) if port.parameter_block.is_some() => "Filled from the parameters".into(),
            Ok(None) if draws_instances && port.name == "instances" => {
                "Needs a MultiMeshInstance2D or 3D".into()
            }
            Ok(None) => {
                let (node, age) = wanted_node(&port.name);
                let note = match pipeline {
                    Some(_) => format!("Found no node named {node}"),
                    None => "Nothing is bound".into(),
                };
                report
                    .missing
                    .extend(kind_for(port, count).map(|kind| Missing {
                        kernel: kernel.base().node,
                        port: port.name.clone(),
                        pipeline,
                        node,
                        age: own.map_or(age, |own| own.age.max(age)),
                        kind,
                    }));
                note
            }
            Err(_) => "Cannot be filled; see the node's warning".into(),
        };
        report.notes.insert(format!("binding/{}", port.name), note);
    }

    let own = arguments.parameters();
    let cells = scope.parameters(arguments, signature);
    for (parameter, cell) in signature.parameters.iter().zip(cells) {
        let note = match cell {
            _ if own.iter().any(|(name, _)| *name == parameter.name) => continue,
            Some(_) => "Set by the pipeline",
            None if pipeline.is_some() && is_clocked(parameter) => "Filled in on each run",
            None => continue,
        };
        let property = format!("shader_parameter/{}", parameter.name);
        report.notes.insert(property, note.into());
    }
    let unknown = own
        .iter()
        .filter(|(name, _)| signature.parameter(name).is_err());
    let unknown = unknown.map(|(name, _)| format!("shader_parameter/{name}"));
    let bindings = arguments.bindings();
    let unbound = bindings.iter().filter(|b| signature.port(&b.port).is_err());
    for property in unknown.chain(unbound.map(|b| format!("binding/{}", b.port))) {
        let note = "No longer in the shader; revert to remove";
        report.notes.insert(property, note.into());
    }
}

fn describe(bound: &Bound) -> String {
    let name = match bound.resource {
        Resource::Sampler => return "Samples as Binding Filter and Repeat say".into(),
        Resource::Instances(_) => "a MultiMesh".into(),
        ref resource => resource.name(&runtime().lock()).unwrap_or_default(),
    };
    match bound.age {
        0 => format!("Found {name}"),
        age => format!("Found {name}, at age {age}"),
    }
}

/// The node that a port finds by name, and at what age.
fn wanted_node(port: &str) -> (String, usize) {
    let name = GString::from(port).to_pascal_case().to_string();
    match name
        .strip_suffix("Previous")
        .filter(|name| !name.is_empty())
    {
        Some(name) => (name.into(), 1),
        None => (name, 0),
    }
}

fn kind_for(port: &PortInfo, count: usize) -> Option<Kind> {
    use TextureKind::{Array, Flat, Volume};
    match &port.layout {
        Some(layout) => Some(Kind::Buffer {
            count: layout.fixed_count.unwrap_or(count),
        }),
        None => declared_kind(declared_image(&port.port)?)
            .filter(|kind| matches!(kind, Flat | Array | Volume))
            .map(Kind::Texture),
    }
}

fn new_node(kind: Kind, history: usize) -> Gd<Node> {
    let mut node: Gd<Node> = match kind {
        Kind::Buffer { .. } => ComputeBuffer::new_alloc().upcast(),
        Kind::Texture(_) => ComputeTexture::new_alloc().upcast(),
    };
    match kind {
        Kind::Buffer { count } => node.set("count", &(count as i64).to_variant()),
        Kind::Texture(TextureKind::Flat) => {}
        Kind::Texture(kind) => {
            node.set("size", &Vector3i::splat(64).to_variant());
            node.set("type", &(kind as i64).to_variant());
        }
    }
    node.set("history", &(history as i64).to_variant());
    node
}

/// Adds a node for each port of this stage that has none, as one step of the undo history.
pub fn create_missing(stage: InstanceId) -> Option<()> {
    let editor = EditorInterface::singleton();
    let (mut history, root) = (
        editor.get_editor_undo_redo()?,
        editor.get_edited_scene_root()?,
    );
    let survey = Survey::around(stage);
    let missing = &survey.reports.get(&stage)?.missing;
    let place = |port: &Missing| (port.pipeline.unwrap_or(port.kernel), port.node.clone());
    let mut places = Vec::new();
    history
        .create_action_ex("Create Missing Nodes")
        .custom_context(&root)
        .done();
    for first in missing {
        if places.contains(&place(first)) {
            continue;
        }
        places.push(place(first));
        let Some(parent) = registry::node(place(first).0) else {
            continue;
        };
        let ports = || missing.iter().filter(|port| place(port) == place(first));
        let mut node = new_node(first.kind, ports().map(|port| port.age).max().unwrap_or(0));
        let is_taken = parent.has_node(first.node.as_str());
        node.set_name(&format!(
            "{}{}",
            first.node,
            if is_taken { "Data" } else { "" }
        ));
        history.add_do_method(&parent, "add_child", vslice![node, true]);
        let index = places
            .iter()
            .filter(|(id, _)| *id == parent.instance_id())
            .count()
            - 1;
        history.add_do_method(&parent, "move_child", vslice![node, index as i64]);
        history.add_do_property(&node, "owner", &root.to_variant());
        history.add_do_reference(&node);
        for port in ports().filter(|port| is_taken || port.pipeline.is_none()) {
            let Some(kernel) = registry::node(port.kernel) else {
                continue;
            };
            let values = [node.to_variant(), (port.age as i64).to_variant()];
            for (prefix, value) in ["binding", "binding_age"].into_iter().zip(values) {
                let property = format!("{prefix}/{}", port.port);
                history.add_do_property(&kernel, &property, &value);
                history.add_undo_property(&kernel, &property, &kernel.get(&property));
            }
        }
        history.add_undo_method(&parent, "remove_child", vslice![node]);
    }
    history.commit_action();
    Some(())
}
