//! Bindings and parameters as a script and a saved scene see them.

use compute_nodes_runtime::Fault;
use godot::prelude::*;
use godot::register::info::{PropertyHint, PropertyHintInfo, PropertyInfo, PropertyUsageFlags};

use super::{Arguments, Declarations, NamedBinding, Stage, StageNode, Target, checked_age};
use crate::convert::to_port_name;
use crate::registry;

const BINDING: &str = "binding/";
const AGE: &str = "binding_age/";
const PARAMETER: &str = "shader_parameter/";

/// A stage that takes bindings and parameters.
pub trait HasArguments: Stage + 'static {
    fn arguments(&self) -> &Arguments;

    /// Why names cannot be checked now, if that is the user's to mend first.
    fn check_ready(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// Called when a binding has changed.
    fn rebound(&self, _port: &str) {}
}

impl<S: HasArguments> StageNode<S> {
    fn declarations(&self) -> Declarations {
        Declarations::of(&***self)
    }

    pub fn bind(&self, port: &Variant, resource: &Variant, age: i64) -> Result<(), Fault> {
        self.check_ready()?;
        let port = to_port_name(port)?;
        let target = Target::from_variant(resource)
            .map_err(|fault| fault.at(format_args!("port \"{port}\"")))?;
        let age = checked_age(age)?;
        self.store_binding(
            &self.declarations(),
            NamedBinding { port, target, age },
            true,
        )
    }

    fn store_binding(
        &self,
        declared: &Declarations,
        binding: NamedBinding,
        check_age: bool,
    ) -> Result<(), Fault> {
        let port = binding.port.clone();
        self.arguments().bind(declared, binding, check_age)?;
        self.arguments().forget_meanings();
        self.rebound(&port);
        self.wire();
        Ok(())
    }

    #[inline]
    pub fn set_parameter(&self, name: &StringName, value: &Variant) -> Result<(), Fault> {
        self.arguments().set_parameter(name, value, || {
            self.check_ready().map(|()| self.declarations())
        })
    }

    pub fn get_parameter(&self, name: &StringName) -> Variant {
        let value = self
            .arguments()
            .get_parameter(&self.declarations(), &name.to_string());
        value.unwrap_or_else(|fault| {
            self.outcome(Err(fault));
            Variant::nil()
        })
    }

    /// The binding stored under any name of the port.
    fn stored_binding(&self, declared: &Declarations, port: &str) -> NamedBinding {
        let own = declared
            .shaders
            .iter()
            .find(|shader| shader.stage == self.base().node);
        let signature = own.map(|own| &own.shader.signature);
        let names = signature
            .and_then(|signature| Some(&signature.ports[signature.port(port).ok()?].names));
        let stored = self.arguments().binding(|name| {
            name == port || names.is_some_and(|names| names.iter().any(|n| n == name))
        });
        stored.unwrap_or(NamedBinding {
            port: port.into(),
            target: None,
            age: 0,
        })
    }

    /// Says whether the property is one of these.
    pub fn set_property(&self, property: &StringName, value: &Variant) -> bool {
        let property = property.to_string();
        let declare = || {
            let mut declared = self.declarations();
            // While a scene loads, a pipeline's stages come after its properties.
            let is_loading =
                registry::node(self.base().node).is_some_and(|node| !node.is_inside_tree());
            declared.is_partial |= is_loading && declared.stages.len() > 1;
            declared
        };
        let result = if let Some(name) = property.strip_prefix(PARAMETER) {
            self.arguments()
                .set_parameter(&name.into(), value, || Ok(declare()))
        } else if let Some(port) = property.strip_prefix(BINDING) {
            let declared = declare();
            let old = self.stored_binding(&declared, port);
            Target::from_variant(value).and_then(|target| {
                self.store_binding(&declared, NamedBinding { target, ..old }, false)
            })
        } else if let Some(port) = property.strip_prefix(AGE) {
            let declared = declare();
            let old = self.stored_binding(&declared, port);
            let age = value
                .try_to()
                .map_err(|_| Fault::invalid(format!("{property} takes an int")));
            age.and_then(checked_age)
                .and_then(|age| self.store_binding(&declared, NamedBinding { age, ..old }, false))
        } else {
            return false;
        };
        self.outcome(result);
        true
    }

    pub fn get_property(&self, property: &StringName) -> Option<Variant> {
        let property = property.to_string();
        if let Some(name) = property.strip_prefix(PARAMETER) {
            return self
                .arguments()
                .get_parameter(&self.declarations(), name)
                .ok();
        }
        let binding = |port| self.stored_binding(&self.declarations(), port);
        match property.strip_prefix(BINDING) {
            Some(port) => Some(
                binding(port)
                    .target
                    .map(|target| target.to_variant())
                    .unwrap_or_default(),
            ),
            None => Some((binding(property.strip_prefix(AGE)?).age as i64).to_variant()),
        }
    }

    /// Reverting unsets, so that a pipeline's value or a name applies again.
    pub fn revert_value(&self, property: &StringName) -> Option<Variant> {
        let property = property.to_string();
        if let Some(name) = property.strip_prefix(PARAMETER) {
            return self
                .arguments()
                .parameters()
                .iter()
                .any(|(set, _)| set == name)
                .then(Variant::nil);
        }
        let age = property.starts_with(AGE).then(|| 0.to_variant());
        age.or_else(|| property.starts_with(BINDING).then(Variant::nil))
    }

    /// What the shaders declare, and whatever else has been set. Only what is set is saved.
    pub fn property_list(&self) -> Vec<PropertyInfo> {
        let declared = self.declarations();
        let mut list = Vec::new();

        let mut bindings: Vec<_> = declared
            .port_names()
            .into_iter()
            .map(|port| (port.clone(), self.stored_binding(&declared, port)))
            .collect();
        for binding in self.arguments().bindings() {
            if !bindings
                .iter()
                .any(|(_, listed)| listed.port == binding.port)
            {
                bindings.push((binding.port.clone(), binding));
            }
        }
        for (port, binding) in &bindings {
            let name = format!("{BINDING}{port}");
            list.push(match &binding.target {
                Some(Target::Path(_)) => property(&name, VariantType::NODE_PATH, true),
                Some(Target::Rid(_)) => property(&name, VariantType::RID, false),
                target => property(&name, VariantType::OBJECT, target.is_some()).with_hint_info(
                    PropertyHintInfo {
                        hint: PropertyHint::NODE_TYPE,
                        hint_string: "ComputeBuffer".into(),
                    },
                ),
            });
        }
        for (port, binding) in &bindings {
            let range = format!("0,{}", compute_nodes_runtime::MAX_HISTORY);
            let hint = PropertyHintInfo {
                hint: PropertyHint::RANGE,
                hint_string: range.as_str().into(),
            };
            list.push(
                property(&format!("{AGE}{port}"), VariantType::INT, binding.age > 0)
                    .with_hint_info(hint),
            );
        }

        let set = self.arguments().parameters();
        let mut names = declared.parameter_names();
        names.extend(
            set.iter()
                .map(|(name, _)| name)
                .filter(|name| !declared.parameter_names().contains(name)),
        );
        for name in names {
            let value = self
                .arguments()
                .get_parameter(&declared, name)
                .unwrap_or_default();
            let is_set = set.iter().any(|(set, _)| set == name);
            list.push(property(
                &format!("{PARAMETER}{name}"),
                value.get_type(),
                is_set,
            ));
        }
        list
    }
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
