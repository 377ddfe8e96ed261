//! What the add-on adds to the inspector.

use std::cell::RefCell;
use std::collections::HashSet;

use compute_nodes_graph::{Node as Entry, NodeId, Resource};
use godot::classes::{Control, EditorInterface, EditorProperty, IEditorInspectorPlugin};
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyUsageFlags};

use super::resource_view::ResourceView;
use super::stage_view::{Note, StageView};
use super::texture_view::ShaderTextureView;
use super::widgets::descendants;
use crate::engine::Generator;
use crate::registry::{self, id_of};

/// A control that follows a node or a resource.
pub trait View {
    fn control(&self) -> &Gd<Control>;

    /// Shows the node as it is now. With nothing new it must draw nothing, or the editor would
    /// never be idle.
    fn refresh(&mut self, node: &Gd<Object>);
}

/// How the properties of each section start, and whether it is open at first.
const SECTIONS: [(&str, bool); 7] = [
    ("shader_parameter/", true),
    ("parameter_resource/", false),
    ("binding/", true),
    ("binding_texture/", false),
    ("binding_age/", false),
    ("binding_filter/", false),
    ("binding_repeat/", false),
];

type Views = Vec<(NodeId, Box<dyn View>)>;

thread_local! {
    static VIEWS: RefCell<Views> = RefCell::default();
}

pub fn refresh_views() {
    // Taken out, since a refresh can make the inspector build new views.
    let mut views = VIEWS.take();
    views.retain_mut(|(node, view)| {
        let node = registry::object::<Object>(*node).filter(|_| view.control().is_instance_valid());
        node.inspect(|node| {
            if view.control().is_visible_in_tree() || !view.control().is_visible() {
                view.refresh(node);
            }
        })
        .is_some()
    });
    VIEWS.with_borrow_mut(|new| new.append(&mut views));
}

pub fn drop_views() {
    VIEWS.take();
}

fn keep(node: &Gd<impl Inherits<Object>>, mut view: impl View + 'static) -> Gd<Control> {
    view.refresh(&node.clone().upcast());
    let control = view.control().clone();
    VIEWS.with_borrow_mut(|views| views.push((id_of(node), Box::new(view))));
    control
}

fn entry_of(object: Option<Gd<Object>>) -> Option<(Gd<Node>, Entry)> {
    let node = object?.try_cast::<Node>().ok()?;
    registry::find(id_of(&node)).map(|entry| (node, entry))
}

#[derive(GodotClass)]
#[class(tool, internal, init, base = EditorInspectorPlugin)]
pub struct ComputeInspector {
    /// The sections that have been opened once, and are the user's to fold since.
    opened: HashSet<(NodeId, &'static str)>,
    base: Base<godot::classes::EditorInspectorPlugin>,
}

#[godot_api]
impl IEditorInspectorPlugin for ComputeInspector {
    fn can_handle(&self, object: Option<Gd<Object>>) -> bool {
        object.is_some_and(|object| {
            registry::find_stage(id_of(&object)).is_some() || entry_of(Some(object)).is_some()
        })
    }

    fn parse_begin(&mut self, object: Option<Gd<Object>>) {
        let texture = object
            .clone()
            .filter(|object| Generator::of(id_of(object)).is_some());
        if let Some(texture) = texture {
            let control = keep(&texture, ShaderTextureView::new(&texture));
            return self.base_mut().add_custom_control(&control);
        }
        let control = match entry_of(object) {
            Some((node, Entry::Stage(_))) => keep(&node, StageView::new(&node.clone().upcast())),
            Some((node, Entry::Resource(resource, _))) => keep(
                &node,
                ResourceView::new(id_of(&node), matches!(resource, Resource::Texture(_))),
            ),
            _ => return,
        };
        self.base_mut().add_custom_control(&control);
    }

    fn parse_end(&mut self, object: Option<Gd<Object>>) {
        if let Some((node, Entry::Stage(_))) = entry_of(object) {
            self.arrange(&node);
        }
    }

    fn parse_property(
        &mut self,
        object: Option<Gd<Object>>,
        _type: VariantType,
        name: GString,
        _hint: PropertyHint,
        _hint_string: GString,
        _usage: PropertyUsageFlags,
        _wide: bool,
    ) -> bool {
        if let Some(object) = object.filter(|object| registry::find_stage(id_of(object)).is_some())
            && (name.begins_with("binding/") || name.begins_with("shader_parameter/"))
        {
            let note = keep(&object, Note::new(name.to_string()));
            let mut plugin = self.base_mut();
            plugin
                .add_property_editor_ex(&name, &note)
                .add_to_end(true)
                .done();
        }
        false
    }
}

impl ComputeInspector {
    /// Moves a stage's parameters and bindings ahead of its class's groups, and opens them. The engine
    /// lists a class's own properties first.
    fn arrange(&mut self, stage: &Gd<Node>) -> Option<()> {
        let inspector = EditorInterface::singleton().get_inspector()?.upcast();
        let editors = descendants(&inspector, "EditorProperty").map(Gd::cast::<EditorProperty>);
        let editors = Vec::from_iter(
            editors.filter(|editor| editor.get_edited_object() == Some(stage.clone().upcast())),
        );
        let editor_of = |start: &str| {
            let found =
                (editors.iter()).find(|editor| editor.get_edited_property().begins_with(start));
            found.map(|editor| editor.clone().upcast::<Node>())
        };
        let is_section = |node: &Gd<Node>| node.is_class("EditorInspectorSection");
        let section_of = |start| {
            std::iter::successors(editor_of(start), |node| node.get_parent()).find(is_section)
        };
        let mut list = section_of("backend")?.get_parent()?;
        let mut index = list
            .get_children()
            .iter_shared()
            .find(is_section)?
            .get_index();
        if let Some(version) = editor_of("shader_version") {
            version
                .get_parent()?
                .move_child(&version, version.get_index() + 1);
        }
        for (start, should_open) in SECTIONS {
            let Some(mut section) =
                section_of(start).filter(|it| it.get_parent().as_ref() == Some(&list))
            else {
                continue;
            };
            list.move_child(&section, index);
            index += 1;
            if should_open && self.opened.insert((id_of(stage), start)) {
                section.call("unfold", &[]);
            }
        }
        Some(())
    }
}

/// Adds to the inspector's undo step what it cannot know by reading the property.
pub fn complete_undo(arguments: &[&Variant]) {
    let [history, object, property, _] = arguments else {
        return;
    };
    let (Ok(object), property) = (object.try_to::<Gd<Object>>(), property.to_string()) else {
        return;
    };
    if registry::find_stage(id_of(&object)).is_none() {
        return;
    }
    // A parameter that is not set reads as its default, but must not be set to that.
    let is_unset =
        property.starts_with("shader_parameter/") && !object.property_can_revert(&property);
    if is_unset {
        history.call(
            "add_undo_property",
            vslice![object, property, Variant::nil()],
        );
    } else if let Some(port) = property.strip_prefix("binding/") {
        // Assigning the node that a `_previous` port had found sets the age too.
        let age = format!("binding_age/{port}");
        history.call("add_undo_property", vslice![object, age, object.get(&age)]);
    } else if object.is_class("ComputeKernel") && (property == "size" || property == "size_port") {
        let mode = object.get("size_mode");
        history.call("add_undo_property", vslice![object, "size_mode", mode]);
    }
}
