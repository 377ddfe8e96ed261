//! A parameter's value, which must come back as the script gave it.

use std::sync::Arc;

use compute_nodes_graph::Given;
use compute_nodes_runtime::data::Value;
use godot::builtin::{AnyArray, AnyDictionary};
use godot::prelude::*;

use super::to_value;
use crate::shared::SharedValue;

#[inline]
pub fn to_given(variant: &Variant) -> Given {
    let value = to_value(variant);
    let is_plain = matches!(value, Value::Float(_) | Value::Int(_));
    let original = (!is_plain).then(|| Arc::new(SharedValue::new(snapshot(variant))) as _);
    Given { value, original }
}

pub fn given_to_variant(given: Given) -> Variant {
    match (
        given
            .original
            .as_ref()
            .and_then(|original| original.downcast_ref::<SharedValue>()),
        given.value,
    ) {
        (Some(original), _) => snapshot(original),
        (None, Value::Float(float)) => float.to_variant(),
        (None, Value::Int(int)) => int.to_variant(),
        (None, _) => Variant::nil(),
    }
}

/// A copy that a later change to the caller's array or Dictionary does not reach.
fn snapshot(value: &Variant) -> Variant {
    match value.get_type() {
        VariantType::ARRAY => value.to::<AnyArray>().duplicate_deep().to_variant(),
        VariantType::DICTIONARY => value.to::<AnyDictionary>().duplicate_deep().to_variant(),
        packed if packed.ord() > VariantType::ARRAY.ord() => value.call("duplicate", &[]),
        _ => value.clone(),
    }
}
