//! Makes the nodes that a stage's unfilled ports look for.

use compute_nodes_graph::{InstanceLayout, MissingKind, MissingNode, NodeId, Resource, Survey};
use compute_nodes_runtime::TextureKind;
use godot::classes::multi_mesh::TransformFormat;
use godot::classes::{
    BoxMesh, ClassDb, EditorInterface, EditorUndoRedoManager, MultiMesh, QuadMesh,
    StandardMaterial3D, base_material_3d,
};
use godot::prelude::*;

use super::renames::add_binding;
use crate::classes::warnings::survey_around;
use crate::registry::{self, id_of, is_ours};

/// How far a new grid's agents see: in pixels, and in 3D in metres.
const RADII: [f32; 2] = [40.0, 2.0];

fn instantiate(class: &str, properties: &[(&str, Variant)]) -> Gd<Node> {
    let mut node: Gd<Node> = ClassDb::singleton().instantiate(class).to();
    properties
        .iter()
        .for_each(|(name, value)| node.set(*name, value));
    node
}

fn new_multimesh(layout: &InstanceLayout) -> Gd<MultiMesh> {
    let mut multimesh = MultiMesh::new_gd();
    if layout.is_3d {
        let (mut mesh, mut material) = (BoxMesh::new_gd(), StandardMaterial3D::new_gd());
        material.set_flag(
            base_material_3d::Flags::ALBEDO_FROM_VERTEX_COLOR,
            layout.has_colors,
        );
        mesh.set_size(Vector3::splat(0.2));
        mesh.set_material(&material);
        multimesh.set_transform_format(TransformFormat::TRANSFORM_3D);
        multimesh.set_mesh(&mesh);
    } else {
        let mut mesh = QuadMesh::new_gd();
        mesh.set_size(Vector2::new(10.0, 3.0));
        multimesh.set_mesh(&mesh);
    }
    multimesh.set_use_colors(layout.has_colors);
    multimesh.set_use_custom_data(layout.has_custom_data);
    multimesh
}

/// `find` gives the node that has or will have a name.
fn new_node(
    kind: &MissingKind,
    history: usize,
    find: impl Fn(&str) -> Option<Gd<Node>>,
) -> Gd<Node> {
    let history = ("history", (history as i64).to_variant());
    match kind {
        MissingKind::Buffer { count } => instantiate(
            "ComputeBuffer",
            &[("count", (*count as i64).to_variant()), history],
        ),
        MissingKind::Texture(TextureKind::Flat) => instantiate("ComputeTexture", &[history]),
        MissingKind::Texture(kind) => {
            let (size, kind) = (
                Vector3i::splat(64).to_variant(),
                (*kind as i64).to_variant(),
            );
            instantiate("ComputeTexture", &[("size", size), ("type", kind), history])
        }
        MissingKind::Instances(layout) => {
            let class = if layout.is_3d {
                "MultiMeshInstance3D"
            } else {
                "MultiMeshInstance2D"
            };
            instantiate(class, &[("multimesh", new_multimesh(layout).to_variant())])
        }
        MissingKind::Stage {
            class,
            agents,
            field: (property, field),
            length,
        } => {
            let agents = find(agents).filter(|node| node.is_class("ComputeBuffer"));
            let radius = ("radius", RADII[usize::from(*length > 2)].to_variant());
            let mut properties = vec![
                ("agents", agents.to_variant()),
                (*property, field.to_variant()),
            ];
            properties.extend(Some(radius).filter(|_| *length > 1));
            instantiate(class, &properties)
        }
    }
}

/// A node of the pipeline that these ports have lost, as by a rename outside the Scene dock. No kernel
/// uses it, and either they had it before, or it alone has the history that they need.
fn lost_node(survey: &Survey, pipeline: &Gd<Node>, ports: &[&MissingNode]) -> Option<Gd<Node>> {
    let kernels = survey.reports.iter().filter(|(stage, _)| {
        registry::find_stage(**stage).is_some_and(|stage| stage.kernel().is_some())
    });
    let uses = kernels.flat_map(|(_, report)| &report.uses);
    let used = Vec::from_iter(uses.filter_map(|used| used.resource.as_ref()?.id()));
    let children = pipeline.get_children();
    let unused = children.iter_shared().filter_map(|child| {
        let id = match (registry::find_resource(id_of(&child))?, &ports[0].kind) {
            (Resource::Buffer(id), MissingKind::Buffer { .. })
            | (Resource::Texture(id), MissingKind::Texture(_)) => id,
            _ => return None,
        };
        (!used.contains(&id)).then_some((child, id))
    });
    let mut fitting = unused.filter(|(child, id)| {
        let history: i64 = child.get("history").to();
        (ports.iter())
            .any(|port| port.former.contains(id) || (1..=history).contains(&(port.age as i64)))
    });
    let (only, _) = fitting.next()?;
    fitting.next().is_none().then_some(only)
}

/// Gives a new node the links to a deleted one of its name and class.
fn take_over_links(history: &mut EditorUndoRedoManager, root: &Gd<Node>, new: &Gd<Node>) {
    let is_twin = |old: &Gd<Node>| {
        !old.is_inside_tree()
            && old.get_name() == new.get_name()
            && old.get_class() == new.get_class()
    };
    for node in registry::branch_of(root.clone()).filter(is_ours) {
        for property in node.get_property_list().iter_shared() {
            let name = property.get_or_nil("name").to_string();
            if let Some(old) = node.get(&name).try_to().ok().filter(is_twin) {
                history.add_do_property(&node, &name, &new.to_variant());
                history.add_undo_property(&node, &name, &old.to_variant());
            }
        }
    }
}

/// Adds a node for each port of this stage that has none, as one step of the undo history.
pub fn create_missing(stage: NodeId) -> Option<()> {
    let editor = EditorInterface::singleton();
    let (mut history, root) = (
        editor.get_editor_undo_redo()?,
        editor.get_edited_scene_root()?,
    );
    let survey = survey_around(stage);
    let mut missing = Vec::from_iter(&survey.reports.get(&stage)?.missing);
    // A stage needs its buffer.
    missing.sort_by_key(|port| matches!(port.kind, MissingKind::Stage { .. }));
    let place = |port: &MissingNode| (port.pipeline.unwrap_or(port.kernel), port.name.clone());
    let mut made = Vec::<((NodeId, String), Gd<Node>)>::new();
    history
        .create_action_ex("Create Missing Nodes")
        .custom_context(&root)
        .done();
    for first in &missing {
        let (parent_id, name) = place(first);
        let is_made = made.iter().any(|(known, _)| *known == place(first));
        let Some((parent, user)) = registry::node(parent_id)
            .zip(registry::node(first.kernel))
            .filter(|_| !is_made)
        else {
            continue;
        };
        let ports = || missing.iter().filter(|port| place(port) == place(first));
        let bind = |history: &mut EditorUndoRedoManager, port: &MissingNode, node: &Gd<Node>| {
            if let Some(kernel) = registry::node(port.kernel) {
                add_binding(history, &kernel, &port.port, (node, port.age));
            }
        };
        let lost = lost_node(&survey, &parent, &Vec::from_iter(ports().copied()));
        if let Some(lost) = lost.filter(|lost| made.iter().all(|(_, taken)| taken != lost)) {
            ports().for_each(|port| bind(&mut history, port, &lost));
            made.push((place(first), lost));
            continue;
        }
        let find = |name: &str| {
            let new = made
                .iter()
                .find(|(known, _)| known.0 == parent_id && known.1 == name);
            new.map(|(_, node)| node.clone())
                .or_else(|| parent.get_node_or_null(name))
        };
        let mut node = new_node(
            &first.kind,
            ports().map(|port| port.age).max().unwrap_or(0),
            find,
        );
        let is_taken = parent.has_node(name.as_str());
        node.set_name(&format!("{name}{}", if is_taken { "Data" } else { "" }));
        let earlier = made
            .iter()
            .filter(|(known, node)| known.0 == parent_id && node.get_parent().is_none())
            .count() as i32;
        let is_stage = matches!(first.kind, MissingKind::Stage { .. });
        let index = earlier + if is_stage { user.get_index() } else { 0 };
        history.add_do_method(&parent, "add_child", vslice![node, true]);
        history.add_do_method(&parent, "move_child", vslice![node, index]);
        history.add_do_property(&node, "owner", &root.to_variant());
        history.add_do_reference(&node);
        take_over_links(&mut history, &root, &node);
        let is_found_by_name = !is_taken && !matches!(first.kind, MissingKind::Instances(_));
        for port in
            ports().filter(|port| !(is_stage || is_found_by_name && port.pipeline.is_some()))
        {
            bind(&mut history, port, &node);
        }
        history.add_undo_method(&parent, "remove_child", vslice![node]);
        made.push((place(first), node));
    }
    history.commit_action();
    Some(())
}
