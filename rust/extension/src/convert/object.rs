//! A Resource as the value of a struct.

use std::sync::Arc;

use compute_nodes_runtime::data::{self, Value};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{describe, to_value};
use crate::shared::SharedResource;

pub struct ResourceObject {
    resource: SharedResource,
    /// It is read before each run, and making a name costs more than reading its property.
    names: Mutex<Vec<(Arc<str>, StringName)>>,
}

impl ResourceObject {
    pub fn value_of(variant: &Variant) -> Option<Value> {
        let resource = variant.try_to::<Gd<Resource>>().ok()?;
        // One that has parameters of its own could come to hold itself, and never be freed.
        if resource.has_method("set_shader_parameter") {
            return None;
        }
        Some(Value::Object(Arc::new(Self {
            resource: SharedResource::new(resource),
            names: Mutex::default(),
        })))
    }

    fn name(&self, name: &str) -> (Arc<str>, StringName) {
        let mut names = self.names.lock();
        let known = names.iter().position(|(known, _)| **known == *name);
        let index = known.unwrap_or_else(|| {
            names.push((name.into(), name.into()));
            names.len() - 1
        });
        names[index].clone()
    }
}

impl std::fmt::Debug for ResourceObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.resource.fmt(f)
    }
}

impl data::Object for ResourceObject {
    fn id(&self) -> i64 {
        self.resource.instance_id_unchecked().to_i64()
    }

    fn describe(&self) -> String {
        describe(&self.resource.to_variant())
    }

    fn property(&self, name: &str) -> Option<(Arc<str>, Value)> {
        let (name, key) = self.name(name);
        let value = self.resource.get(&key);
        let exists = || {
            let found =
                (key.to_variant()).evaluate(&self.resource.to_variant(), VariantOperator::IN);
            found.is_some_and(|found| found.booleanize())
        };
        (!value.is_nil() || exists()).then(|| (name, to_value(&value)))
    }
}
