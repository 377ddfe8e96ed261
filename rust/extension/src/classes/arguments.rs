//! The calls that give a kernel, a pipeline or an effect its bindings and parameters.

use compute_nodes_graph::{Declarations, Given, NamedBinding, checked_age};
use compute_nodes_runtime::Fault;
use godot::prelude::*;

use super::parameter_editor::default_of;
use super::stage_node::StageNode;
use crate::convert::{describe, given_to_variant, is_linear, to_given, to_port_name, to_repeat};
use crate::engine::{Tree, is_reachable, note_user, separate_drawer, to_target};

impl StageNode {
    pub(super) fn declarations(&self) -> Declarations {
        Declarations::of(&Tree, self)
    }

    /// As [`Self::declarations`], but a broken shader is the user's to mend first.
    fn working_declarations(&self) -> Result<Declarations, Fault> {
        self.kernel().and_then(|kernel| kernel.shader).transpose()?;
        Ok(self.declarations())
    }

    pub fn bind_port(&self, port: &Variant, resource: &Variant, age: i64) -> Result<(), Fault> {
        let (declared, port) = (self.working_declarations()?, to_port_name(port)?);
        let target =
            to_target(resource).map_err(|fault| fault.at(format_args!("port \"{port}\"")))?;
        let (age, sampling) = (
            checked_age(age)?,
            self.stored_binding(&declared, &port).sampling,
        );
        self.change_binding(
            &declared,
            NamedBinding {
                port,
                target,
                age,
                sampling,
            },
            true,
        )
    }

    pub(super) fn change_binding(
        &self,
        declared: &Declarations,
        new: NamedBinding,
        is_call: bool,
    ) -> Result<(), Fault> {
        let target = new.target.clone();
        self.bind(&Tree, declared, new, is_call)?;
        if is_reachable(self.node) {
            if is_call && !godot::classes::Engine::singleton().is_editor_hint() {
                target
                    .as_ref()
                    .and_then(|target| separate_drawer(target, self.node));
            }
            target.inspect(|target| note_user(target, self.node));
            self.wire(&Tree);
        }
        Ok(())
    }

    pub fn set_sampler(
        &self,
        port: &Variant,
        filter: &Variant,
        repeat: &Variant,
    ) -> Result<(), Fault> {
        self.change_sampling(
            &self.working_declarations()?,
            &to_port_name(port)?,
            Some(filter),
            Some(repeat),
        )
    }

    /// Null or -1 leaves a setting to the texture.
    pub(super) fn change_sampling(
        &self,
        declared: &Declarations,
        port: &str,
        filter: Option<&Variant>,
        repeat: Option<&Variant>,
    ) -> Result<(), Fault> {
        let constant = |value: &Variant| match value.try_to_relaxed::<i64>() {
            _ if value.is_nil() => Ok(None),
            Ok(constant) => Ok(Some(constant).filter(|constant| *constant != -1)),
            Err(_) => Err(Fault::expected(
                "a constant of ComputeTexture",
                describe(value),
            )),
        };
        let mut binding = self.stored_binding(declared, port);
        if let Some(filter) = filter {
            binding.sampling.linear = constant(filter)?.map(is_linear).transpose()?;
        }
        if let Some(repeat) = repeat {
            binding.sampling.repeat = constant(repeat)?.map(to_repeat).transpose()?;
        }
        self.change_binding(declared, binding, false)
    }

    /// Sets a parameter, or with null unsets it.
    #[inline]
    pub fn set_shader_parameter(&self, name: &StringName, value: &Variant) -> Result<(), Fault> {
        let is_named = |known: &StringName| known.transient_ord() == name.transient_ord();
        let mut given = (!value.is_nil()).then(|| to_given(value));
        if let Some((_, setter)) = self
            .setters
            .lock()
            .iter()
            .find(|(known, _)| is_named(known))
            && let Some(new) = given.take()
        {
            match setter.set(new) {
                Ok(()) => return Ok(()),
                Err(refused) => given = Some(refused),
            }
        }
        self.look_up_and_set(name, given)
    }

    #[cold]
    fn look_up_and_set(&self, name: &StringName, given: Option<Given>) -> Result<(), Fault> {
        let setter = self.set_parameter(
            &Tree,
            self.working_declarations()?,
            &name.to_string(),
            given,
        )?;
        let mut setters = self.setters.lock();
        setters.retain(|(known, _)| known != name);
        setters.extend(setter.map(|setter| (name.clone(), setter)));
        Ok(())
    }

    /// The value that was set here, or else the shader's default.
    pub(super) fn parameter_or_default(
        &self,
        declared: &Declarations,
        name: &str,
    ) -> Result<Variant, Fault> {
        Ok(self
            .parameter(&Tree, declared, name, given_to_variant, default_of)?
            .unwrap_or_default())
    }

    pub fn get_shader_parameter(&self, name: &StringName) -> Variant {
        let value = self.parameter_or_default(&self.declarations(), &name.to_string());
        value
            .inspect_err(|fault| _ = self.outcome(Err(fault.clone())))
            .unwrap_or_default()
    }
}
