//! The bindings and parameter values that a kernel or a pipeline was given. They are kept by
//! name, so they outlast a shader that is changed or broken for a while.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::{Fault, MAX_HISTORY, NameError, Sampling, Shader, Signature};
use godot::builtin::{AnyArray, AnyDictionary};
use godot::prelude::*;
use parking_lot::Mutex;

use super::{Declarations, Declared, Sources, StageBase, Target};
use crate::context::{Shared, runtime};
use crate::convert::to_value;
use crate::drawing::Attachments;
use crate::registry::{self, Dependencies, Revision};

#[derive(Clone)]
pub struct NamedBinding {
    pub port: String,
    /// Absent when only the age or the sampling was set.
    pub target: Option<Target>,
    pub age: usize,
    pub sampling: Sampling,
}

/// A parameter's value. Plans watch it, so a new value needs no new plan.
pub struct Cell {
    version: AtomicU64,
    /// As the runtime takes it, and as it was given.
    value: Mutex<(Value, Shared<Variant>)>,
    /// Whether a plan has baked the value into a shader.
    is_baked: AtomicBool,
    revision: Arc<Revision>,
}

static VERSIONS: AtomicU64 = AtomicU64::new(1);

impl Cell {
    /// Differs for every value that any cell has held.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    #[inline]
    pub fn with_value<R>(&self, action: impl FnOnce(&Value) -> R) -> R {
        action(&self.value.lock().0)
    }

    pub fn variant(&self) -> Variant {
        snapshot(&self.value.lock().1)
    }

    /// Makes a plan depend on the value itself.
    pub fn bake(&self, dependencies: &mut Dependencies) {
        self.is_baked.store(true, Relaxed);
        dependencies.add(&self.revision);
    }

    #[inline]
    fn set(&self, value: Value, given: Variant) {
        let mut held = self.value.lock();
        let is_new = held.0 != value;
        *held = (value, Shared(given));
        if is_new {
            self.version.store(VERSIONS.fetch_add(1, Relaxed), Relaxed);
            if self.is_baked.load(Relaxed) {
                self.revision.touch();
            }
        }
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

struct NamedParameter {
    name: String,
    cell: Arc<Cell>,
    /// A kernel's shortcut: the name as scripts spell it, and what it was found to mean.
    known: Option<(Shared<StringName>, Arc<Shader>, usize)>,
}

pub struct Arguments {
    pub node: InstanceId,
    revision: Arc<Revision>,
    bindings: Mutex<Vec<NamedBinding>>,
    parameters: Mutex<Vec<NamedParameter>>,
}

impl Declarations {
    /// The shaders that declare a name, each with the index that it has there.
    fn reach(
        &self,
        kind: &'static str,
        name: &str,
        find: impl Fn(&Signature, &str) -> Result<usize, NameError>,
    ) -> Result<Vec<(&Declared, usize)>, Fault> {
        let mut reached = Vec::new();
        for declared in &self.shaders {
            match find(&declared.shader.signature, name) {
                Ok(index) => reached.push((declared, index)),
                Err(NameError::Unknown { .. }) => {}
                Err(error) => return Err(self.at(declared, error.into())),
            }
        }
        if reached.is_empty() && !self.is_partial && !self.shaders.is_empty() {
            let offered = if kind == "port" {
                self.port_names()
            } else {
                self.parameter_names()
            };
            return Err(NameError::new(kind, name, [], offered).into());
        }
        Ok(reached)
    }

    pub fn port_names(&self) -> Vec<&String> {
        distinct(
            self.shaders
                .iter()
                .flat_map(|d| &d.shader.signature.ports)
                .map(|port| &port.name),
        )
    }

    pub fn parameter_names(&self) -> Vec<&String> {
        distinct(
            self.shaders
                .iter()
                .flat_map(|d| &d.shader.signature.parameters)
                .map(|p| &p.name),
        )
    }

    /// Names the stage, unless it is the one that was called.
    fn at(&self, declared: &Declared, fault: Fault) -> Fault {
        match registry::find_stage(declared.stage).filter(|_| declared.stage != self.stages[0]) {
            Some(stage) => fault.at(stage.label()),
            None => fault,
        }
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = std::collections::HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}

pub fn checked_age(age: i64) -> Result<usize, Fault> {
    let checked = usize::try_from(age).ok().filter(|age| *age <= MAX_HISTORY);
    checked.ok_or_else(|| {
        Fault::invalid(format!(
            "age must be from 0 to {MAX_HISTORY}, but got {age}"
        ))
    })
}

impl Arguments {
    pub fn new(base: &StageBase) -> Self {
        Self {
            node: base.node,
            revision: base.revision.clone(),
            bindings: Mutex::default(),
            parameters: Mutex::default(),
        }
    }

    pub fn bindings(&self) -> Vec<NamedBinding> {
        self.bindings.lock().clone()
    }

    /// The latest binding whose name passes the test.
    pub fn binding(&self, is_port: impl Fn(&str) -> bool) -> Option<NamedBinding> {
        self.bindings
            .lock()
            .iter()
            .rfind(|binding| is_port(&binding.port))
            .cloned()
    }

    /// Checks a binding against every port that it reaches, and stores it. In a call, unlike
    /// a property, the resource must have that much history already.
    pub fn bind(
        &self,
        declared: &Declarations,
        mut new: NamedBinding,
        is_call: bool,
    ) -> Result<(), Fault> {
        let reached = declared.reach("port", &new.port, Signature::port)?;
        // A scene sets a binding before what it names is ready, so a property is checked by the run.
        let is_multimesh = |target: &Target| {
            matches!(target, Target::MultiMesh(_))
                || matches!(target, Target::Node(node) if registry::find(*node).is_none())
        };
        if let Some(target) = new
            .target
            .as_ref()
            .filter(|target| !target.is_late() && (is_call || !is_multimesh(target)))
        {
            for &(stage, index) in &reached {
                let port = &stage.shader.signature.ports[index];
                let resource = target.resolve_for(
                    port,
                    None,
                    &mut Attachments::default(),
                    &mut Sources::new(),
                );
                let resource =
                    resource.map_err(|fault| fault.at(format_args!("port \"{}\"", port.name)))?;
                let age = if is_call { new.age } else { 0 };
                let checked = stage.shader.check_binding(
                    &mut runtime().lock(),
                    index,
                    &resource,
                    age,
                    &stage.claims[index],
                );
                checked.map_err(|fault| declared.at(stage, fault))?;
            }
        }
        let mut aliases = vec![new.port.clone()];
        if let [(own, index)] = reached[..]
            && own.stage == self.node
        {
            aliases.clone_from(&own.shader.signature.ports[index].names);
            new.port.clone_from(&aliases[0]);
        }
        let mut bindings = self.bindings.lock();
        bindings.retain(|old| !aliases.contains(&old.port));
        if new.target.is_some() || new.age > 0 || new.sampling != Sampling::default() {
            bindings.push(new);
        }
        self.revision.touch();
        Ok(())
    }

    pub fn parameters(&self) -> Vec<(String, Arc<Cell>)> {
        self.parameters
            .lock()
            .iter()
            .map(|p| (p.name.clone(), p.cell.clone()))
            .collect()
    }

    /// Drops the shortcuts, when what names mean may have changed.
    pub fn forget_meanings(&self) {
        self.parameters
            .lock()
            .iter_mut()
            .for_each(|parameter| parameter.known = None);
    }

    /// Sets a parameter, or with null unsets it. `declare` is called only when the name is new.
    #[inline]
    pub fn set_parameter(
        &self,
        name: &StringName,
        given: &Variant,
        declare: impl FnOnce() -> Result<Declarations, Fault>,
    ) -> Result<(), Fault> {
        let value = to_value(given);
        for parameter in self.parameters.lock().iter().filter(|_| !given.is_nil()) {
            if let Some((known, shader, index)) = &parameter.known
                && known.transient_ord() == name.transient_ord()
            {
                shader.signature.parameters[*index].check(&value)?;
                parameter.cell.set(value, snapshot(given));
                return Ok(());
            }
        }
        self.set_new_parameter(&declare()?, name, value, given)
    }

    fn set_new_parameter(
        &self,
        declared: &Declarations,
        spelt: &StringName,
        value: Value,
        given: &Variant,
    ) -> Result<(), Fault> {
        let mut name = spelt.to_string();
        let is_stored = self
            .parameters
            .lock()
            .iter()
            .any(|parameter| parameter.name == name);
        let reached = match declared.reach("parameter", &name, Signature::parameter) {
            // What the shader no longer has can still be unset.
            Err(_) if given.is_nil() && is_stored => Vec::new(),
            reached => reached?,
        };
        for &(stage, index) in reached.iter().filter(|_| !given.is_nil()) {
            stage.shader.signature.parameters[index]
                .check(&value)
                .map_err(|fault| declared.at(stage, fault))?;
        }
        if let (Value::Other(what), false) = (&value, given.is_nil()) {
            return Err(Fault::invalid(format!(
                "parameter \"{name}\" cannot take {what}"
            )));
        }
        let mut known = None;
        if let [(own, index)] = reached[..]
            && own.stage == self.node
        {
            let signature = &own.shader.signature;
            if let compute_nodes_runtime::Home::Block { port, .. } =
                signature.parameters[index].home
                && !given.is_nil()
                && self
                    .binding(|name| signature.port(name).is_ok_and(|p| p == port))
                    .is_some_and(|b| b.target.is_some())
            {
                let port = &signature.ports[port].name;
                let message = format!(
                    "\"{name}\" is in port \"{port}\", which is bound; write the field to that buffer, or unbind it"
                );
                return Err(Fault::invalid(message));
            }
            name.clone_from(&signature.parameters[index].name);
            known = Some((Shared(spelt.clone()), own.shader.clone(), index));
        }
        let mut parameters = self.parameters.lock();
        match parameters
            .iter()
            .position(|parameter| parameter.name == name)
        {
            None if given.is_nil() => return Ok(()),
            Some(index) if given.is_nil() => drop(parameters.remove(index)),
            Some(index) => {
                parameters[index].cell.set(value, snapshot(given));
                parameters[index].known = known;
                return Ok(());
            }
            None => {
                let cell = Arc::new(Cell {
                    version: AtomicU64::new(VERSIONS.fetch_add(1, Relaxed)),
                    value: Mutex::new((value, Shared(snapshot(given)))),
                    is_baked: AtomicBool::new(false),
                    revision: Arc::default(),
                });
                parameters.push(NamedParameter { name, cell, known });
            }
        }
        self.revision.touch();
        Ok(())
    }

    /// The value that was set here, or else the shader's default.
    pub fn get_parameter(&self, declared: &Declarations, name: &str) -> Result<Variant, Fault> {
        let stored = |name: &str| {
            self.parameters
                .lock()
                .iter()
                .find(|p| p.name == name)
                .map(|p| p.cell.variant())
        };
        if let Some(value) = stored(name) {
            return Ok(value);
        }
        let reached = declared.reach("parameter", name, Signature::parameter)?;
        Ok(reached.first().map_or_else(Variant::nil, |(stage, index)| {
            let parameter = &stage.shader.signature.parameters[*index];
            stored(&parameter.name).unwrap_or_else(|| {
                crate::convert::to_variant(&parameter.ty, &parameter.default_value())
            })
        }))
    }
}
