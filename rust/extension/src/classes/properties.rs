//! Bindings and parameters as a script and a saved scene see them.

use compute_nodes_graph::{
    Declarations, NamedBinding, NodeId, Offered, Target, checked_age, is_internal,
    is_internal_parameter, is_unused, offered,
};
use compute_nodes_runtime::{Fault, PortInfo, Sampling};
use compute_nodes_shader::{PortKind, Type};
use godot::classes::Engine;
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyHintInfo, PropertyInfo, PropertyUsageFlags};

use super::inherited::inherited_value;
use super::parameter_editor::{as_color, editor_of, empty_picker};
use super::stage_node::StageNode;
use crate::classes::error::CallError;
use crate::convert::to_given;
use crate::engine::{
    InheritedMultiMesh, SAMPLED_CLASSES, Tree, is_texture, target_to_variant, to_target,
};
use crate::registry;

const BINDING: &str = "binding/";
const AGE: &str = "binding_age/";
const FILTER: &str = "binding_filter/";
const REPEAT: &str = "binding_repeat/";
/// The same binding as `binding/`, for the inspector, whose slots take nodes or resources but not both.
const TEXTURE: &str = "binding_texture/";
const PARAMETER: &str = "shader_parameter/";
/// The same parameter as `shader_parameter/`, for the inspector, which edits a struct as a Dictionary.
const STRUCT_RESOURCE: &str = "parameter_resource/";

impl StageNode {
    /// Says whether the property is one of these.
    pub fn set_property(&self, property: &StringName, value: &Variant) -> bool {
        let property = property.to_string();
        let is_loading = || registry::node(self.node).is_some_and(|node| !node.is_inside_tree());
        let declare = || {
            let mut declared = self.declarations();
            // While a scene loads, a pipeline's stages come after its properties.
            declared.is_partial |= is_loading() && declared.has_stages;
            declared
        };
        let result = if let Some(name) = property
            .strip_prefix(PARAMETER)
            .or(property.strip_prefix(STRUCT_RESOURCE))
        {
            self.set_parameter(
                &Tree,
                declare(),
                name,
                (!value.is_nil()).then(|| to_given(value)),
            )
            .map(drop)
        } else if let Some(port) = property.strip_prefix(FILTER) {
            self.change_sampling(&declare(), port, Some(value), None)
        } else if let Some(port) = property.strip_prefix(REPEAT) {
            self.change_sampling(&declare(), port, None, Some(value))
        } else if let Some(port) = property
            .strip_prefix(BINDING)
            .or(property.strip_prefix(TEXTURE))
        {
            let declared = declare();
            let old = self.stored_binding(&declared, port);
            to_target(value).and_then(|target| {
                self.inherited.lock().extend(
                    target
                        .as_ref()
                        .and_then(|target| InheritedMultiMesh::of(target, self.node)),
                );
                // A saved scene states every age but 0, so that one must stay while it loads.
                let age = match (&old.target, &target) {
                    (None, Some(Target::Node(node))) if old.age == 0 && !is_loading() => {
                        let found_at = self.implied_age(&Tree, &declared, port, *node);
                        found_at.max(usize::from(is_meant_as_previous(port, *node)))
                    }
                    _ => old.age,
                };
                self.change_binding(&declared, NamedBinding { target, age, ..old }, false)
            })
        } else if let Some(port) = property.strip_prefix(AGE) {
            let declared = declare();
            let old = self.stored_binding(&declared, port);
            let age = value
                .try_to()
                .map_err(|_| Fault::from(CallError::NoInt(property.to_string())));
            age.and_then(checked_age)
                .and_then(|age| self.change_binding(&declared, NamedBinding { age, ..old }, false))
        } else {
            return false;
        };
        self.outcome(result);
        true
    }

    fn is_set(&self, parameter: &str) -> bool {
        self.parameter_names().iter().any(|set| set == parameter)
    }

    /// A parameter as its property shows it: one with `@color`, or an unset one with a colour's name, is a Color.
    fn parameter_value(&self, declared: &Declarations, name: &str) -> Option<Variant> {
        let value = self.parameter_or_default(declared, name).ok()?;
        let is_unset = || !self.is_set(name);
        let lowercase = name.to_lowercase();
        let mut words = ["color", "colour", "tint"].into_iter();
        let mut parameters = declared
            .signatures()
            .flat_map(|signature| &signature.parameters);
        let parameter = parameters.find(|parameter| parameter.name == name);
        if let Some(empty) = parameter.and_then(empty_picker).filter(|_| is_unset()) {
            return Some(empty);
        }
        let is_color = match parameter.map(|parameter| &parameter.hints) {
            Some(hints) if hints.is_color || hints.range.is_some() => hints.is_color,
            _ => words.any(|word| lowercase.contains(word)) && is_unset(),
        };
        Some(if is_color { as_color(value) } else { value })
    }

    pub fn get_property(&self, property: &StringName) -> Option<Variant> {
        let property = property.to_string();
        if let Some(name) = property.strip_prefix(PARAMETER) {
            return self.parameter_value(&self.declarations(), name);
        }
        let (group, port) = property.split_at(property.find('/')? + 1);
        let binding = || self.stored_binding(&self.declarations(), port);
        let target = |target: Option<Target>| {
            target
                .map(|target| target_to_variant(&target, self.node))
                .unwrap_or_default()
        };
        Some(match group {
            BINDING => target(binding().target),
            TEXTURE => target(binding().target.filter(is_texture)),
            STRUCT_RESOURCE => {
                let value = self.parameter_value(&self.declarations(), port);
                (value.filter(|value| value.get_type() == VariantType::OBJECT)).unwrap_or_default()
            }
            AGE => (binding().age as i64).to_variant(),
            FILTER => binding().sampling.linear.map_or(-1, i64::from).to_variant(),
            REPEAT => binding()
                .sampling
                .repeat
                .map_or(-1, |repeat| repeat as i64)
                .to_variant(),
            _ => return None,
        })
    }

    /// Reverting unsets, so that a pipeline's value or a name applies again.
    pub fn revert_value(&self, property: &StringName) -> Option<Variant> {
        let unset = self.unset_value(property)?;
        inherited_value(self.node, property).or(Some(unset))
    }

    fn unset_value(&self, property: &StringName) -> Option<Variant> {
        let property = property.to_string();
        if let Some(name) = property.strip_prefix(PARAMETER) {
            return self.is_set(name).then(Variant::nil);
        }
        match &property[..=property.find('/')?] {
            BINDING | TEXTURE => Some(Variant::nil()),
            AGE => Some(0.to_variant()),
            FILTER | REPEAT => Some((-1).to_variant()),
            _ => None,
        }
    }

    /// What the shaders declare, and whatever else has been set. Only what is set is saved.
    pub fn property_list(&self) -> Vec<PropertyInfo> {
        let declared = self.declarations();
        // Without an end to the class's last group, the inspector would fold all of these into it.
        let mut list = vec![PropertyInfo::new_group("", "")];

        let mut bindings: Vec<_> = declared
            .port_names()
            .into_iter()
            .map(|port| (port.clone(), self.stored_binding(&declared, port)))
            .collect();
        for binding in self.bindings() {
            if !bindings
                .iter()
                .any(|(_, listed)| listed.port == binding.port)
            {
                bindings.push((binding.port.clone(), binding));
            }
        }
        let is_node = registry::node(self.node).is_some();
        for (port, binding) in &bindings {
            let info = declared
                .signatures()
                .flat_map(|signature| &signature.ports)
                .find(|info| info.name == *port);
            let is_bound = binding.target.is_some() || binding.age > 0;
            if is_bound || !info.is_some_and(is_internal) {
                list.extend(binding_properties(port, info, binding, is_node));
            }
        }
        let stages = declared
            .signatures()
            .flat_map(|signature| &signature.ports)
            .filter(|port| !is_unused(port))
            .filter_map(offered);
        for Offered { offer, name, .. } in stages {
            let hint = PropertyHintInfo {
                hint: PropertyHint::NODE_TYPE,
                hint_string: offer.class.into(),
            };
            let (bound, name) = (
                self.binding(|port| port == name)
                    .and_then(|binding| binding.target),
                format!("{BINDING}{name}"),
            );
            let is_stage =
                matches!(&bound, Some(Target::Node(node)) if registry::find_stage(*node).is_some());
            let listed = list
                .iter()
                .position(|listed| listed.property_name == name.as_str());
            let info = property(&name, VariantType::OBJECT, is_stage).with_hint_info(hint);
            match listed {
                Some(index) if is_stage => list[index] = info,
                Some(_) => {}
                None => list.push(info),
            }
        }
        // The inspector makes a section of each run of properties with one prefix.
        let group = |info: &PropertyInfo| {
            let name = info.property_name.to_string();
            [BINDING, TEXTURE, AGE, FILTER, REPEAT]
                .iter()
                .position(|prefix| name.starts_with(prefix))
        };
        list.sort_by_cached_key(group);

        let (set, mut names) = (self.parameter_names(), declared.parameter_names());
        names.extend(
            set.iter()
                .filter(|name| !declared.parameter_names().contains(name)),
        );
        let mut pickers = Vec::new();
        for name in names
            .into_iter()
            .filter(|name| !is_internal_parameter(name))
        {
            let value = self.parameter_value(&declared, name).unwrap_or_default();
            let mut parameters = declared
                .signatures()
                .flat_map(|signature| &signature.parameters);
            let parameter = parameters.find(|parameter| parameter.name == *name);
            let is_set = set.contains(name);
            let (variant_type, hint, choices) = match parameter {
                Some(parameter) if parameter.is_column && !is_set => continue,
                Some(parameter) => editor_of(parameter, &value),
                None => (value.get_type(), PropertyHint::NONE, String::new()),
            };
            if !is_set
                && variant_type == VariantType::DICTIONARY
                && parameter.is_some_and(|parameter| matches!(parameter.ty, Type::Struct(_)))
            {
                let picker = property(
                    &format!("{STRUCT_RESOURCE}{name}"),
                    VariantType::OBJECT,
                    false,
                );
                pickers.push(picker.with_hint_info(PropertyHintInfo {
                    hint: PropertyHint::RESOURCE_TYPE,
                    hint_string: "Resource".into(),
                }));
            }
            let hint_info = PropertyHintInfo {
                hint,
                hint_string: choices.as_str().into(),
            };
            list.push(
                property(&format!("{PARAMETER}{name}"), variant_type, is_set)
                    .with_hint_info(hint_info),
            );
        }
        list.extend(pickers);
        list
    }
}

/// A stage's properties for an owner that can save no node: a port for a texture has one slot, which
/// takes resources, and parameters come first. `hidden` are ports that the owner fills.
pub fn for_resource(list: Vec<PropertyInfo>, hidden: &[&str]) -> Vec<PropertyInfo> {
    let kept = list.into_iter().filter_map(|mut info| {
        let name = info.property_name.to_string();
        let (group, port) = name.split_at(name.find('/').map_or(0, |slash| slash + 1));
        let is_for_nodes = group == AGE || info.hint_info.hint == PropertyHint::NODE_TYPE;
        if group == TEXTURE {
            info.property_name = format!("{BINDING}{port}").as_str().into();
        }
        let is_hidden = group.starts_with("binding") && hidden.contains(&port);
        (!is_for_nodes && !is_hidden).then_some(info)
    });
    let mut kept = Vec::from_iter(kept);
    kept.sort_by_key(|info| info.property_name.begins_with("binding"));
    kept
}

/// Whether an editor's user means the node's last run, by giving it to this port.
fn is_meant_as_previous(port: &str, node: NodeId) -> bool {
    Engine::singleton().is_editor_hint()
        && port.to_lowercase().ends_with("previous")
        && registry::node(node).is_some_and(|node| node.get("history").booleanize())
}

fn property(name: &str, variant_type: VariantType, is_saved: bool) -> PropertyInfo {
    PropertyInfo {
        variant_type,
        class_name: StringName::default(),
        property_name: name.into(),
        hint_info: PropertyHintInfo::none(),
        usage: if is_saved {
            PropertyUsageFlags::DEFAULT
        } else {
            PropertyUsageFlags::EDITOR
        },
    }
}

/// `info` is absent for a port that no shader declares at present. Only a node can save nodes.
fn binding_properties(
    port: &str,
    info: Option<&PortInfo>,
    binding: &NamedBinding,
    is_node: bool,
) -> Vec<PropertyInfo> {
    let hinted = |prefix: &str, ty, is_saved, hint, choices: &str| {
        let hint_info = PropertyHintInfo {
            hint,
            hint_string: choices.into(),
        };
        property(&format!("{prefix}{port}"), ty, is_saved).with_hint_info(hint_info)
    };
    let object = |prefix, is_saved, hint, classes| {
        hinted(prefix, VariantType::OBJECT, is_saved, hint, classes)
    };
    let plain = |ty, is_saved| hinted(BINDING, ty, is_saved, PropertyHint::NONE, "");
    let takes_texture = info.is_some_and(|info| info.layout.is_none());
    let nodes = if takes_texture {
        "ComputeTexture"
    } else {
        "ComputeBuffer,MultiMeshInstance2D,MultiMeshInstance3D"
    };
    // A property that is hinted as a node drops a resource when it is saved.
    let mut list = vec![match &binding.target {
        Some(Target::Path(_)) => plain(VariantType::NODE_PATH, true),
        Some(Target::Resource(_)) => plain(VariantType::RID, false),
        Some(Target::List(_)) => plain(VariantType::ARRAY, true),
        Some(target) if is_texture(target) => {
            object(BINDING, true, PropertyHint::RESOURCE_TYPE, SAMPLED_CLASSES)
        }
        Some(Target::Object(_)) => object(BINDING, true, PropertyHint::RESOURCE_TYPE, "MultiMesh"),
        None if info.is_some_and(|info| info.port.count > 1) => plain(VariantType::ARRAY, false),
        target => object(
            BINDING,
            target.is_some() && is_node,
            PropertyHint::NODE_TYPE,
            nodes,
        ),
    }];
    if takes_texture && binding.target.is_none() {
        list.push(object(
            TEXTURE,
            false,
            PropertyHint::RESOURCE_TYPE,
            SAMPLED_CLASSES,
        ));
    }
    let number = |prefix, is_saved, hint, choices: &str| {
        hinted(prefix, VariantType::INT, is_saved, hint, choices)
    };
    list.push(number(
        AGE,
        binding.age > 0,
        PropertyHint::RANGE,
        &format!("0,{}", compute_nodes_runtime::MAX_HISTORY),
    ));
    let Sampling { linear, repeat } = binding.sampling;
    let samples = info.is_some_and(|info| {
        matches!(
            info.port.kind,
            PortKind::SampledTexture(_) | PortKind::Sampler
        )
    });
    if samples || linear.is_some() || repeat.is_some() {
        list.push(number(
            FILTER,
            linear.is_some(),
            PropertyHint::ENUM,
            "Default:-1,Nearest:0,Linear:1",
        ));
        list.push(number(
            REPEAT,
            repeat.is_some(),
            PropertyHint::ENUM,
            "Default:-1,Disabled:0,Enabled:1,Mirror:2",
        ));
    }
    list
}
