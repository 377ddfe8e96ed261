//! The survey of a scene, from which its nodes' warnings and the inspector's notes come.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use compute_nodes_graph::{
    Node as Entry, NodeId, Preferences, Report, Resource, Severity, Survey, epoch,
};
use compute_nodes_runtime::{Part, ReadPlan, ResourceId, Shapes, TextureKind};
use godot::prelude::*;
use parking_lot::Mutex;

use super::ComputeBuffer;
use super::targets::preferences;
use crate::device::runtime;
use crate::engine::{Tree, check_displayable, multimesh_behind};
use crate::registry::{self, id_of};

/// The root that was surveyed, and the counts of changes to nodes and to resources.
type Key = (NodeId, u64, u64);
type Told = HashSet<(NodeId, Vec<String>)>;

static LATEST: Mutex<Option<(Key, Arc<Survey>)>> = Mutex::new(None);
/// The warnings that the editor has been given, and may still show.
static TOLD: LazyLock<Mutex<Told>> = LazyLock::new(Mutex::default);

/// For changes that nothing counts, such as one to a MultiMesh.
pub fn forget_survey() {
    LATEST.lock().take();
}

fn lines_of(node: NodeId, lines: fn(&Report) -> Vec<String>) -> PackedStringArray {
    let survey = survey_around(node);
    let lines = survey.reports.get(&node).map(lines).unwrap_or_default();
    lines.iter().map(GString::from).collect()
}

/// A node's configuration warnings.
pub fn of(node: NodeId) -> PackedStringArray {
    let warnings = lines_of(node, Report::warnings);
    if godot::classes::Engine::singleton().is_editor_hint() {
        let lines = warnings.as_slice().iter().map(GString::to_string);
        TOLD.lock().insert((node, lines.collect()));
    }
    warnings
}

/// The nodes for which the editor has been given other warnings than `survey` has.
pub fn take_outdated(survey: &Survey) -> HashSet<NodeId> {
    let mut told = TOLD.lock();
    let outdated = told.extract_if(|(id, warnings)| match survey.reports.get(id) {
        Some(report) => report.warnings() != *warnings,
        None => registry::node(*id).is_none(),
    });
    outdated.map(|(id, _)| id).collect()
}

pub fn advice_for(node: NodeId) -> PackedStringArray {
    lines_of(node, Report::notes)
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
    let key = (id_of(&root), epoch(), runtime().look().shapes());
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
    let outside = outside_edited_scene(root);
    for node in &nodes {
        let Some(entry) = registry::find(id_of(node)) else {
            continue;
        };
        let report = survey.reports.entry(id_of(node)).or_default();
        about_deleted_nodes(report, &outside);
        match entry {
            Entry::Resource(Resource::Buffer(id), _) => about_buffer(report, node, id, wanted),
            Entry::Resource(Resource::Texture(id), _) => about_texture(report, node, id, wanted),
            Entry::Stage(stage) if stage.kernel().is_some() => about_kernel(report),
            _ => {}
        }
    }
    survey
}

/// The editor keeps a deleted node alive for Undo, so a link to it works until the scene is saved without it.
fn about_deleted_nodes(report: &mut Report, deleted: &[(Resource, StringName)]) {
    for (resource, name) in deleted {
        if (report.uses.iter()).any(|used| used.resource.as_ref() == Some(resource)) {
            let message = format!("it uses {name}, which is no longer in the scene");
            report.add(Severity::Caution, message);
        }
    }
}

/// In the editor, the resource nodes that are outside the tree, with their names.
fn outside_edited_scene(root: &Gd<Node>) -> Vec<(Resource, StringName)> {
    let all = root.is_part_of_edited_scene().then(registry::resources);
    let outside = all.into_iter().flatten().filter_map(|(id, resource)| {
        let node = registry::node(id).filter(|node| !node.is_inside_tree())?;
        Some((resource, node.get_name()))
    });
    outside.collect()
}

fn about_kernel(report: &mut Report) {
    let mut multimeshes = report
        .uses
        .iter()
        .filter_map(|used| multimesh_behind(used.resource.as_ref()?.id()?));
    if multimeshes.any(|multimesh| multimesh.get_mesh().is_none()) {
        report.add(
            Severity::Caution,
            "its MultiMesh has no mesh, so nothing is drawn. Give it one, such as a QuadMesh",
        );
    }
}

fn about_buffer(report: &mut Report, node: &Gd<Node>, id: ResourceId, wanted: Preferences) {
    let Ok(shape) = runtime().shape(id) else {
        return;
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
    report.advise_on_limits(
        wanted,
        &[(
            "bytes in one buffer",
            shape.byte_size as u64,
            1 << 27,
            u64::MAX,
        )],
    );
    let unwritten = node
        .clone()
        .cast::<ComputeBuffer>()
        .bind()
        .initial
        .fault
        .clone();
    fault
        .iter()
        .chain(&unwritten)
        .for_each(|fault| report.add(Severity::Caution, fault));
}

fn about_texture(report: &mut Report, node: &Gd<Node>, id: ResourceId, wanted: Preferences) {
    let shape = runtime().look().texture_shape(id);
    let [width, height, depth] = shape.size.map(u64::from);
    let (least, desktop) = match shape.kind {
        TextureKind::Volume => (256, 2048),
        _ => (4096, 16_384),
    };
    let limits = [
        ("texels along a side", width.max(height), least, desktop),
        ("layers or slices", depth, 256, 2048),
    ];
    let fault = check_displayable(&shape)
        .err()
        .filter(|_| node.get("view").booleanize());
    report.advise_on_limits(wanted, &limits);
    fault.inspect(|fault| report.add(Severity::Caution, fault));
}
