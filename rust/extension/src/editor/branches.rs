//! Keeps the links between a branch and the rest of its scene through Save Branch as Scene. The engine
//! drops every link that leaves the new scene, and leaves those that enter it on the old nodes.

use std::collections::HashSet;

use compute_nodes_graph::Report;
use godot::builtin::AnyArray;
use godot::classes::EditorInterface;
use godot::classes::undo_redo::MergeMode;
use godot::prelude::*;
use godot::register::info::PropertyUsageFlags;

use super::renames::add_editable;
use super::widgets::editor_part;
use crate::classes::warnings::survey_around;
use crate::engine::{put_instances_back, set_instances_aside};
use crate::registry::{self, id_of, is_ours};
use crate::signals::Interception;

/// A saved property that holds an object, or an array.
struct Link {
    node: Gd<Node>,
    property: StringName,
    value: Variant,
}

pub fn take_over() -> Option<Interception> {
    let children = editor_part("SceneTreeDock")?.get_children();
    let dialog = (children.iter_shared()).find(|child| child.is_class("EditorFileDialog"))?;
    Interception::new(dialog.upcast(), "file_selected", |_, save| {
        let editor = EditorInterface::singleton();
        let selected = editor
            .get_selection()
            .map(|selection| selection.get_selected_nodes());
        let selected = Vec::from_iter(selected.unwrap_or_default().iter_shared());
        let top = (selected.iter()).find(|top| selected.iter().all(|node| contains(top, node)));
        match top.zip(editor.get_edited_scene_root()) {
            Some((branch, root)) => _ = save_branch(&root, branch, save),
            None => save(),
        }
    })
}

fn contains(branch: &Gd<Node>, node: &Gd<Node>) -> bool {
    branch == node || branch.is_ancestor_of(node)
}

fn stored(object: &Gd<Object>) -> Vec<(StringName, Variant)> {
    let is_stored = |property: &VarDictionary| {
        property.at("usage").to::<i64>() as u64 & PropertyUsageFlags::STORAGE.ord() != 0
            && [VariantType::OBJECT, VariantType::ARRAY]
                .map(|ty| ty.to_variant())
                .contains(&property.at("type"))
    };
    let properties = object.get_property_list();
    let names = properties.iter_shared().filter(is_stored);
    let names = names.map(|property| StringName::from(&property.at("name").to_string()));
    names
        .map(|name| (name.clone(), object.get(&name)))
        .collect()
}

fn objects_in<T: GodotClass>(value: &Variant) -> Vec<Gd<T>> {
    let items = value
        .try_to::<AnyArray>()
        .map_or(vec![value.clone()], |array| array.iter_shared().collect());
    items.iter().filter_map(|item| item.try_to().ok()).collect()
}

/// The value with other nodes in place of its own. An array loses those that get none.
fn with_nodes(value: &Variant, replace: impl Fn(Gd<Node>) -> Option<Gd<Node>>) -> Variant {
    if value.get_type() != VariantType::ARRAY {
        return value
            .try_to()
            .map_or(value.clone(), |node| replace(node).to_variant());
    }
    let array = value.call("slice", vslice![0, 0]);
    for node in objects_in(value).into_iter().filter_map(replace) {
        array.call("append", vslice![node]);
    }
    array
}

/// The resources that are saved inside the scene for these links, at any depth.
fn built_in_resources<'a>(links: impl Iterator<Item = &'a Link>) -> HashSet<Gd<Resource>> {
    let mut pending = Vec::from_iter(links.flat_map(|link| objects_in::<Resource>(&link.value)));
    let mut found = HashSet::new();
    while let Some(resource) = pending.pop() {
        if resource.is_built_in() && found.insert(resource.clone()) {
            let properties = stored(&resource.upcast());
            pending.extend(properties.iter().flat_map(|(_, value)| objects_in(value)));
        }
    }
    found
}

/// The links across the branch's border that a node or a view of ours has a part in.
fn crossing_links(root: &Gd<Node>, branch: &Gd<Node>) -> Vec<Link> {
    let nodes =
        registry::branch_of(root.clone()).filter(|node| node == root || node.get_owner().is_some());
    let links = nodes.flat_map(|node| {
        let properties = stored(&node.clone().upcast()).into_iter();
        properties.map(move |(property, value)| Link {
            node: node.clone(),
            property,
            value,
        })
    });
    let (inside, outside): (Vec<_>, Vec<_>) = links.partition(|link| contains(branch, &link.node));
    let written = built_in_resources(inside.iter().filter(|link| is_ours(&link.node)));
    let mut shared = &written & &built_in_resources(outside.iter());
    shared.retain(|resource| {
        resource.is_class("MultiMesh") || resource.get_class().begins_with("ComputeView")
    });
    let crosses = |link: &Link| {
        let is_inside = contains(branch, &link.node);
        let is_across = |other: &Gd<Node>| {
            contains(branch, other) != is_inside && (is_ours(&link.node) || is_ours(other))
        };
        objects_in(&link.value).iter().any(is_across)
            || is_inside
                && objects_in(&link.value)
                    .iter()
                    .any(|resource| shared.contains(resource))
    };
    inside.into_iter().chain(outside).filter(crosses).collect()
}

/// `save` writes the branch to a file, and puts an instance of that in its place.
fn save_branch(root: &Gd<Node>, branch: &Gd<Node>, save: &dyn Fn()) -> Option<()> {
    let (path, mut links) = (root.get_path_to(branch), crossing_links(root, branch));
    let survey = survey_around(id_of(root));
    survey
        .reports
        .values()
        .flat_map(Report::written)
        .for_each(set_instances_aside);
    // The engine logs an error for each link to a node that it cannot save.
    for link in links.iter_mut().filter(|link| contains(branch, &link.node)) {
        let inner = with_nodes(&link.value, |node| contains(branch, &node).then_some(node));
        link.node.set(&link.property, &inner);
    }
    save();
    links
        .iter_mut()
        .for_each(|link| link.node.set(&link.property, &link.value));
    put_instances_back();

    let instance = root
        .get_node_or_null(&path)
        .filter(|new| new != branch && !links.is_empty())?;
    let successor = |node: Gd<Node>| match contains(branch, &node) {
        true => instance.get_node_or_null(&branch.get_path_to(&node)),
        false => Some(node),
    };
    let mut history = EditorInterface::singleton().get_editor_undo_redo()?;
    let step = history
        .get_history_undo_redo(history.get_object_history_id(root))?
        .get_current_action_name();
    history
        .create_action_ex(&step)
        .merge_mode(MergeMode::ALL)
        .custom_context(root)
        .done();
    for Link {
        node,
        property,
        value,
    } in links
    {
        let Some(holder) = successor(node.clone()) else {
            continue;
        };
        // A view belongs to one ComputeTexture at a time. For a property of a node that is outside the
        // scene the engine would log an error, so these go as calls.
        let is_view = node.is_class("ComputeTexture") && property == "view";
        if is_view {
            history.add_do_method(&node, "set", vslice![property, Variant::nil()]);
            // On loading, the instance would get a copy of one that is local to its scene.
            let view: Gd<Resource> = value.to();
            history.add_do_method(&view, "set_local_to_scene", vslice![false]);
            history.add_undo_method(
                &view,
                "set_local_to_scene",
                vslice![view.is_local_to_scene()],
            );
        }
        history.add_do_method(
            &holder,
            "set",
            vslice![property, with_nodes(&value, successor)],
        );
        history.add_undo_method(&holder, "set", vslice![property, holder.get(&property)]);
        if is_view {
            history.add_undo_method(&node, "set", vslice![property, value]);
        }
        add_editable(&mut history, &holder);
    }
    history.commit_action();
    Some(())
}
