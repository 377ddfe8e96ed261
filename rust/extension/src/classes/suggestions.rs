//! Drop-downs for the properties that name a port, a version or a buffer's field.

use compute_nodes_graph::{NodeId, Resource};
use compute_nodes_runtime::Shapes;
use compute_nodes_shader::Type;
use godot::classes::Engine;
use godot::classes::RdShaderFile;
use godot::obj::Singleton;
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyHintInfo, PropertyInfo, PropertyUsageFlags};

use super::wire_parent_of;
use crate::device::runtime;
use crate::registry;

/// Any other name can still be typed, as a script may change the shader later.
pub fn suggest(property: &mut PropertyInfo, names: impl IntoIterator<Item = String>) {
    property.hint_info = PropertyHintInfo {
        hint: PropertyHint::ENUM_SUGGESTION,
        hint_string: Vec::from_iter(names).join(",").as_str().into(),
    };
}

/// Offers the fields of a buffer node's elements.
pub fn suggest_fields(property: &mut PropertyInfo, buffer: Option<NodeId>) {
    if Engine::singleton().is_editor_hint() {
        buffer.into_iter().for_each(wire_parent_of);
    }
    let resource = buffer.and_then(registry::find_resource);
    let shape = resource
        .as_ref()
        .and_then(Resource::id)
        .and_then(|id| runtime().shape(id).ok());
    let members = match shape
        .as_ref()
        .and_then(|shape| shape.layout())
        .map(|layout| &layout.element)
    {
        Some(Type::Struct(fields)) => &fields.members[..],
        _ => &[],
    };
    suggest(property, members.iter().map(|member| member.name.clone()));
}

/// Offers a shader's versions for `shader_version`, which is hidden while there is none to choose.
pub fn suggest_versions(
    property: &mut PropertyInfo,
    shader: Option<&Gd<RdShaderFile>>,
    chosen: &StringName,
) {
    if property.property_name != "shader_version" {
        return;
    }
    let versions = shader
        .map(|file| file.get_version_list())
        .unwrap_or_default();
    let names = versions.iter_shared().filter(|name| !name.is_empty());
    let names: Vec<_> = names.map(|name| name.to_string()).collect();
    if names.is_empty() && chosen.is_empty() {
        property.usage = PropertyUsageFlags::STORAGE;
    }
    suggest(property, names);
}
