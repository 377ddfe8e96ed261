//! The contents that a buffer or a texture starts with, and that a reset brings back.

use compute_nodes_graph::NodeId;
use compute_nodes_runtime::data::unpack;
use compute_nodes_runtime::{Fault, ResourceId, Shapes};
use compute_nodes_shader::{Scalar, Type};
use godot::classes::Engine;
use godot::prelude::*;

use super::resource_node::ResourceNode;
use super::{ComputeBuffer, ComputeTexture, warnings};
use crate::convert::{to_variant, with_data};
use crate::device::runtime;
use crate::log::report;
use crate::registry;

/// The inspector makes an empty array as soon as the property is opened.
fn is_nothing(value: &Variant) -> bool {
    value.is_nil() || with_data(value, |data| data.length() == Some(0))
}

/// The inspector's Add Element gives null, which becomes an element of zeros.
fn fill_in_new_items(value: &Variant, buffer: ResourceId) -> Option<()> {
    let mut items = value.try_to::<VarArray>().ok()?;
    let layout = runtime().look().buffer(buffer).layout.clone()?;
    let zeros = unpack(&layout.element, &vec![0; layout.element.size() as usize]);
    for index in 0..items.len() {
        if items.at(index).is_nil() {
            items.set(index, &to_variant(&layout.element, &zeros));
        }
    }
    Some(())
}

#[derive(Default)]
pub struct InitialData {
    pub value: Variant,
    /// Why the buffer does not hold it.
    pub fault: Option<Fault>,
}

impl InitialData {
    fn write(value: &Variant, resource: &ResourceNode) -> Result<(), Fault> {
        resource.wire();
        let written = with_data(value, |data| {
            runtime().change(|state| state.start_with(resource.id(), &data))
        });
        written.map_err(|fault| fault.at("initial_data"))
    }

    pub fn set(&mut self, value: Variant, resource: &ResourceNode) {
        if Engine::singleton().is_editor_hint() {
            fill_in_new_items(&value, resource.id());
        }
        let written = match is_nothing(&value) {
            true => Ok(()),
            false => Self::write(&value, resource),
        };
        // A scene sets it before a port has given the type, and the inspector while it is half typed.
        let is_final = runtime()
            .shape(resource.id())
            .is_ok_and(|shape| shape.is_settled())
            && !Engine::singleton().is_editor_hint();
        match written {
            Err(fault) if is_final => _ = report(&fault.at(resource.label())),
            written => (self.value, self.fault) = (value, written.err()),
        }
        warnings::forget_survey();
    }

    /// Writes it again. In the editor a fault is the node's warning.
    pub fn apply(&mut self, resource: &ResourceNode) {
        if !is_nothing(&self.value) {
            self.fault = Self::write(&self.value, resource).err();
            let logged = self
                .fault
                .clone()
                .filter(|_| !Engine::singleton().is_editor_hint());
            logged.map(|fault| report(&fault.at(resource.label())));
        }
    }

    /// The kind of array that the inspector edits it as.
    pub fn edited_type(&self, id: ResourceId) -> VariantType {
        let layout = runtime().look().buffer(id).layout.clone();
        match layout.as_ref().map(|layout| &layout.element) {
            _ if !self.value.is_nil() => self.value.get_type(),
            Some(Type::Scalar(scalar)) if scalar.is_float() => VariantType::PACKED_FLOAT32_ARRAY,
            Some(Type::Scalar(Scalar::Int)) => VariantType::PACKED_INT32_ARRAY,
            Some(Type::Scalar(_)) => VariantType::PACKED_INT64_ARRAY,
            Some(Type::Vector(Scalar::Float, 2)) => VariantType::PACKED_VECTOR2_ARRAY,
            Some(Type::Vector(Scalar::Float, 3)) => VariantType::PACKED_VECTOR3_ARRAY,
            Some(Type::Vector(Scalar::Float, 4)) => VariantType::PACKED_VECTOR4_ARRAY,
            _ => VariantType::ARRAY,
        }
    }
}

/// Gives a resource node that has been zeroed its initial contents.
pub fn restore(node: NodeId) {
    if let Some(mut buffer) = registry::object::<ComputeBuffer>(node) {
        buffer.bind_mut().apply_initial_data();
    } else if let Some(texture) = registry::object::<ComputeTexture>(node) {
        texture.bind().apply_initial_image(false);
    }
}
