//! The survey of a scene, from which its nodes' warnings and the inspector's notes come.

use std::sync::Arc;

use compute_nodes_graph::{
    Node as Entry, NodeId, Preferences, Resource, Survey, epoch, past_guarantees, sentence,
};
use compute_nodes_runtime::{Part, ReadPlan, ResourceId, Shapes, TextureKind};
use godot::classes::ProjectSettings;
use godot::prelude::*;
use parking_lot::Mutex;

use crate::device::runtime;
use crate::engine::{Tree, check_displayable};
use crate::registry::{self, id_of};

const SETTINGS: [&str; 3] = [
    "compute_nodes/warnings/idle_lanes",
    "compute_nodes/warnings/portability",
    "compute_nodes/warnings/cpu_fallback",
];

/// The root that was surveyed, and the counts of changes to nodes and to resources.
type Key = (NodeId, u64, u64);

static LATEST: Mutex<Option<(Key, Arc<Survey>)>> = Mutex::new(None);

pub fn add_project_settings() {
    let mut settings = ProjectSettings::singleton();
    for name in SETTINGS {
        if !settings.has_setting(name) {
            settings.set_setting(name, &true.to_variant());
        }
        settings.set_initial_value(name, &true.to_variant());
        settings.set_as_basic(name, true);
    }
}

fn preferences() -> Preferences {
    let setting = |name: &str| ProjectSettings::singleton().get_setting(name);
    let [idle_lanes, portability, cpu_fallback] =
        SETTINGS.map(|name| setting(name).try_to().unwrap_or(true));
    let is_compatibility =
        setting("rendering/renderer/rendering_method").to_string() == "gl_compatibility";
    Preferences {
        idle_lanes,
        portability,
        cpu_fallback: cpu_fallback && (is_compatibility || !runtime().has_device()),
    }
}

/// For changes that nothing counts, such as one to a MultiMesh.
pub fn forget_survey() {
    LATEST.lock().take();
}

/// A node's configuration warnings.
pub fn of(node: NodeId) -> PackedStringArray {
    let survey = survey_around(node);
    let warnings = survey
        .reports
        .get(&node)
        .into_iter()
        .flat_map(|report| &report.warnings);
    warnings.map(GString::from).collect()
}

/// The survey of the scene that a node is in. It is the same object until something changes.
pub fn survey_around(node: NodeId) -> Arc<Survey> {
    let outward = |node: &Gd<Node>| {
        let is_stage = |parent: &Gd<Node>| registry::find_stage(id_of(parent)).is_some();
        node.get_parent().filter(is_stage).or(node.get_owner())
    };
    let Some(root) = std::iter::successors(registry::node(node), outward).last() else {
        return Arc::default();
    };
    let key = (id_of(&root), epoch(), runtime().lock().shapes());
    let latest = LATEST.lock().clone();
    if let Some((_, survey)) = latest.filter(|(known, _)| *known == key) {
        return survey;
    }
    let survey = Arc::new(survey(&root));
    *LATEST.lock() = Some((key, survey.clone()));
    survey
}

fn survey(root: &Gd<Node>) -> Survey {
    let descendants = root.find_children_ex("*").owned(false).done();
    let nodes: Vec<_> = std::iter::once(root.clone())
        .chain(descendants.iter_shared())
        .collect();
    let stages = nodes
        .iter()
        .filter_map(|node| registry::find_stage(id_of(node)));
    let wanted = preferences();
    let mut survey = Survey::of(&Tree, stages.collect(), wanted);
    for node in &nodes {
        let warnings = match registry::find(id_of(node)) {
            Some(Entry::Resource(Resource::Buffer(id), _)) => about_buffer(node, id, wanted),
            Some(Entry::Resource(Resource::Texture(id), _)) => about_texture(node, id, wanted),
            _ => continue,
        };
        survey.reports.entry(id_of(node)).or_default().warnings = warnings;
    }
    survey
}

fn about_buffer(node: &Gd<Node>, id: ResourceId, wanted: Preferences) -> Vec<String> {
    let Ok(shape) = runtime().shape(id) else {
        return Vec::new();
    };
    let field = node.get("auto_read_field").to_string();
    let [first, count] = ["auto_read_first", "auto_read_count"].map(|name| node.get(name).to());
    let part = match field.as_str() {
        _ if !node.get("auto_read").booleanize() => Part::ALL,
        "" => Part::Elements { first, count },
        name => Part::Field { name, first, count },
    };
    // An empty buffer, or one of no type, is waiting for a script.
    let is_ready = shape.layout().is_some() && shape.count() > 0;
    let fault = ReadPlan::new(runtime(), id, part)
        .err()
        .filter(|_| is_ready);
    let mut warnings = past_guarantees(
        wanted,
        [("bytes in one buffer", shape.byte_size as u64, 1 << 27)],
    );
    warnings.extend(fault.map(|fault| sentence(&fault.message)));
    warnings
}

fn about_texture(node: &Gd<Node>, id: ResourceId, wanted: Preferences) -> Vec<String> {
    let shape = runtime().lock().texture_shape(id);
    let [width, height, depth] = shape.size.map(u64::from);
    let least = if shape.kind == TextureKind::Volume {
        256
    } else {
        4096
    };
    let limits = [
        ("texels along a side", width.max(height), least),
        ("layers or slices", depth, 256),
    ];
    let fault = check_displayable(&shape)
        .err()
        .filter(|_| node.get("view").booleanize());
    let mut warnings = past_guarantees(wanted, limits);
    warnings.extend(fault.map(|fault| sentence(&fault.message)));
    warnings
}
