//! The bindings and parameter values that a kernel or a pipeline was given. They are kept by
//! name, so they outlast a shader that is changed or broken for a while.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use compute_nodes_runtime::data::Value;
use compute_nodes_runtime::{
    Claim, Fault, Location, MAX_HISTORY, Parameter, Preview, Sampling, Shader,
};
use compute_nodes_shader::Type;
use parking_lot::Mutex;

use crate::error::WiringError;
use crate::port::check_binding;
use crate::scope::{Resolver, Scope};
use crate::{Declarations, Node, NodeId, Revision, Scene, Sources, Stage, Target};

#[derive(Clone)]
pub struct NamedBinding {
    pub port: String,
    /// Absent when only the age or the sampling was set.
    pub target: Option<Target>,
    pub age: usize,
    pub sampling: Sampling,
}

/// A parameter's value.
#[derive(Clone)]
pub struct Given {
    pub value: Value,
    /// The engine's own form of it, where that cannot be had back from `value`.
    pub original: Option<Arc<dyn Any + Send + Sync>>,
}

/// Holds a parameter's value. Plans watch it, so a new value needs no new plan.
pub(crate) struct Cell {
    version: AtomicU64,
    given: Mutex<Given>,
    /// Whether a description has baked the value into a shader.
    is_baked: AtomicBool,
    revision: Arc<Revision>,
    /// The value as plain data, for each type of struct that it has been read as.
    readings: Mutex<Vec<(Type, Arc<Cell>)>>,
}

fn next_version() -> u64 {
    static VERSIONS: AtomicU64 = AtomicU64::new(1);
    VERSIONS.fetch_add(1, Relaxed)
}

impl Cell {
    pub fn new(given: Given) -> Arc<Self> {
        Arc::new(Self {
            version: next_version().into(),
            given: Mutex::new(given),
            is_baked: AtomicBool::new(false),
            revision: Arc::default(),
            readings: Mutex::default(),
        })
    }

    /// Differs for every value that any cell has held.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    #[inline]
    pub fn with_value<R>(&self, action: impl FnOnce(&Value) -> R) -> R {
        action(&self.given.lock().value)
    }

    /// Makes a description depend on the value itself.
    pub fn bake(&self, sources: &mut Sources) {
        self.is_baked.store(true, Relaxed);
        sources.add(&self.revision);
    }

    /// Makes a description depend on whether the value holds objects.
    pub fn watch_for_objects(&self, sources: &mut Sources) {
        sources.add(&self.revision);
    }

    /// A cell with what the value's objects hold now. For one type it is always the same cell, so
    /// its version tells when they change.
    pub fn read_as(&self, parameter: &Parameter) -> Result<Arc<Self>, Fault> {
        // A copy, as a property's getter may set the parameter.
        let value = parameter.read_objects(&self.with_value(Value::clone))?;
        let given = Given {
            value,
            original: None,
        };
        let mut readings = self.readings.lock();
        if let Some((_, reading)) = readings.iter().find(|(ty, _)| *ty == parameter.ty) {
            reading.set(given);
            return Ok(reading.clone());
        }
        readings.retain(|(_, reading)| Arc::strong_count(reading) > 1);
        let reading = Self::new(given);
        readings.push((parameter.ty.clone(), reading.clone()));
        Ok(reading)
    }

    #[inline]
    pub fn set(&self, given: Given) {
        let mut held = self.given.lock();
        // Dropped with no lock held, as it may free a script's resource.
        let old = std::mem::replace(&mut *held, given);
        if !old.value.is_identical(&held.value) {
            self.version.store(next_version(), Relaxed);
            if self.is_baked.load(Relaxed) || old.value.has_objects() != held.value.has_objects() {
                self.revision.touch();
            }
        }
        drop(held);
    }
}

/// Sets one parameter again, without looking its name up or going through the stages.
pub struct ParameterSetter {
    cell: Arc<Cell>,
    /// One parameter of each type that the name reaches.
    reached: Vec<(Arc<Shader>, usize)>,
    sources: Sources,
}

impl ParameterSetter {
    /// Gives the value back if it is refused or the name may mean something else by now.
    /// [`Stage::set_parameter`] then has the last word.
    #[inline]
    pub fn set(&self, given: Given) -> Result<(), Given> {
        let takes = |(shader, index): &(Arc<Shader>, usize)| {
            shader.signature.parameters[*index]
                .check(&given.value)
                .is_ok()
        };
        if !(self.sources.are_unchanged() && self.reached.iter().all(takes)) {
            return Err(given);
        }
        self.cell.set(given);
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Arguments {
    bindings: Mutex<Vec<NamedBinding>>,
    parameters: Mutex<Vec<(String, Arc<Cell>)>>,
}

pub fn checked_age(age: i64) -> Result<usize, Fault> {
    let checked = usize::try_from(age).ok().filter(|age| *age <= MAX_HISTORY);
    checked.ok_or_else(|| Fault::must_be("age", format_args!("from 0 to {MAX_HISTORY}"), age))
}

impl Stage {
    pub fn bindings(&self) -> Vec<NamedBinding> {
        self.arguments.bindings.lock().clone()
    }

    /// The latest binding whose name passes the test.
    pub fn binding(&self, is_port: impl Fn(&str) -> bool) -> Option<NamedBinding> {
        self.arguments
            .bindings
            .lock()
            .iter()
            .rfind(|binding| is_port(&binding.port))
            .cloned()
    }

    /// The binding that is stored under any name of the port, or else an empty one.
    pub fn stored_binding(&self, declared: &Declarations, port: &str) -> NamedBinding {
        let own = declared
            .own_signature()
            .and_then(|own| Some(&own.ports[own.port(port).ok()?]));
        let stored = self.binding(|name| name == port || own.is_some_and(|own| own.is_named(name)));
        stored.unwrap_or(NamedBinding {
            port: port.into(),
            target: None,
            age: 0,
            sampling: Sampling::default(),
        })
    }

    /// The age at which a port that is not bound finds this node by itself, or else 0.
    pub fn implied_age(
        self: &Arc<Self>,
        scene: &dyn Scene,
        declared: &Declarations,
        port: &str,
        node: NodeId,
    ) -> usize {
        let Some(Node::Resource(resource, _)) = scene.find(node) else {
            return 0;
        };
        let reached = declared.reach_port(scene, port).unwrap_or_default();
        let found = reached.into_iter().find_map(|(kernel, index)| {
            let port = &kernel.shader.signature.ports[index];
            let bound = Scope::around(scene, &kernel.stage)
                .binding(&kernel.stage, port, None)
                .ok()??;
            (bound.resource == resource).then_some(bound.age)
        });
        found.unwrap_or(0)
    }

    /// Checks a binding against every port that it reaches, and stores it. In a
    /// call, unlike a property, the resource must have that much history already.
    pub fn bind(
        &self,
        scene: &dyn Scene,
        declared: &Declarations,
        new: NamedBinding,
        is_call: bool,
    ) -> Result<(), Fault> {
        let reached = declared.reach_port(scene, &new.port)?;
        // A scene sets a binding before the MultiMesh that it names is ready, so the run checks that.
        let is_ready = |target: &Target| match target {
            Target::Node(node) => is_call || matches!(scene.find(*node), Some(Node::Resource(..))),
            Target::Object(object) => is_call || !object.is_set_up_late(),
            target => !target.is_late(),
        };
        if let Some(target) = new.target.as_ref().filter(|target| is_ready(target)) {
            let runtime = scene.runtime();
            for &(stage, index) in &reached {
                let port = &stage.shader.signature.ports[index];
                if let (Some(offered), Target::Node(node)) = (crate::offered(port), target)
                    && let Some(given) = scene.stage(*node)
                {
                    offered.buffer_of(&given)?;
                    continue;
                }
                let resource = Resolver::new(scene).resolve(target, None, port, None);
                let resource =
                    resource.map_err(|fault| fault.at(format_args!("port \"{}\"", port.name)))?;
                let age = if is_call { new.age } else { 0 };
                let mut preview = Preview::new(runtime, runtime.devices());
                let checked = check_binding(
                    &mut preview,
                    port,
                    &resource,
                    age,
                    (
                        &stage.claims[index],
                        stage.shader.interface().has_open_lengths,
                    ),
                );
                checked.map_err(|fault| declared.at(scene, stage, fault))?;
            }
        }
        self.store_binding(new);
        Ok(())
    }

    /// Stores a binding unchecked, in place of any under another name of the same port.
    pub fn store_binding(&self, mut new: NamedBinding) {
        let mut aliases = vec![new.port.clone()];
        self.change_kernel(|settings| {
            if let Ok(shader) = settings.shader()
                && let Ok(index) = shader.signature.port(&new.port)
            {
                aliases.clone_from(&shader.signature.ports[index].names);
                settings.claims[index] = Claim::of(&settings.file_name);
            }
        });
        new.port.clone_from(&aliases[0]);
        let mut bindings = self.arguments.bindings.lock();
        bindings.retain(|old| !aliases.contains(&old.port));
        if new.target.is_some() || new.age > 0 || new.sampling != Sampling::default() {
            bindings.push(new);
        }
        self.touch();
    }

    pub(crate) fn cells(&self) -> Vec<(String, Arc<Cell>)> {
        self.arguments.parameters.lock().clone()
    }

    /// The names of the parameters that have been set here.
    pub fn parameter_names(&self) -> Vec<String> {
        self.cells().into_iter().map(|(name, _)| name).collect()
    }

    /// Sets a parameter, or with `None` unsets it. Gives a quick way to set it again, if the name
    /// reaches any shader.
    pub fn set_parameter(
        &self,
        scene: &dyn Scene,
        declared: Declarations,
        name: &str,
        given: Option<Given>,
    ) -> Result<Option<ParameterSetter>, Fault> {
        let reached = match declared.reach_parameter(scene, name) {
            // What the shader no longer has can still be unset.
            Err(_) if given.is_none() && self.stored_parameter(name).is_some() => Vec::new(),
            reached => reached?,
        };
        let own = declared.own_signature().zip(reached.first());
        let own = own.map(|(signature, (_, index))| (signature, &signature.parameters[*index]));
        let name = own.map_or(name, |(_, parameter)| &parameter.name);
        let Some(given) = given else {
            self.arguments
                .parameters
                .lock()
                .retain(|(stored, _)| stored != name);
            self.touch();
            return Ok(None);
        };
        let mut kinds: Vec<(Arc<Shader>, usize)> = Vec::new();
        for &(stage, index) in &reached {
            let parameter = &stage.shader.signature.parameters[index];
            if !kinds
                .iter()
                .any(|(shader, index)| shader.signature.parameters[*index].ty == parameter.ty)
            {
                parameter
                    .check(&given.value)
                    .map_err(|fault| declared.at(scene, stage, fault))?;
                kinds.push((stage.shader.clone(), index));
            }
        }
        if let Value::Other(what) = &given.value {
            return Err(WiringError::UnfitParameter {
                name: name.to_string(),
                what: what.to_string(),
            }
            .into());
        }
        if let Some((signature, parameter)) = own
            && let Location::Block { port, .. } = parameter.location
            && let port = &signature.ports[port]
            && self
                .binding(|name| port.is_named(name))
                .is_some_and(|bound| bound.target.is_some())
        {
            let port = &port.name;
            return Err(WiringError::ParameterInPort {
                name: name.to_string(),
                port: port.to_string(),
            }
            .into());
        }
        let cell = self.store_parameter(name, given);
        let sources = declared.sources;
        Ok((!kinds.is_empty()).then_some(ParameterSetter {
            cell,
            reached: kinds,
            sources,
        }))
    }

    fn store_parameter(&self, name: &str, given: Given) -> Arc<Cell> {
        let mut parameters = self.arguments.parameters.lock();
        if let Some((_, cell)) = parameters.iter().find(|(stored, _)| stored == name) {
            let cell = cell.clone();
            drop(parameters);
            cell.set(given);
            return cell;
        }
        let cell = Cell::new(given);
        parameters.push((name.into(), cell.clone()));
        self.touch();
        cell
    }

    fn stored_parameter(&self, name: &str) -> Option<Given> {
        let parameters = self.arguments.parameters.lock();
        let found = parameters.iter().find(|(stored, _)| stored == name);
        found.map(|(_, cell)| cell.given.lock().clone())
    }

    /// Gives the value that was set here to `set`, or else the first parameter of that name to `unset`.
    pub fn parameter<R>(
        &self,
        scene: &dyn Scene,
        declared: &Declarations,
        name: &str,
        set: impl FnOnce(Given) -> R,
        unset: impl FnOnce(&Parameter) -> R,
    ) -> Result<Option<R>, Fault> {
        if let Some(given) = self.stored_parameter(name) {
            return Ok(Some(set(given)));
        }
        Ok(declared
            .reach_parameter(scene, name)?
            .first()
            .map(|(stage, index)| {
                let parameter = &stage.shader.signature.parameters[*index];
                self.stored_parameter(&parameter.name)
                    .map_or_else(|| unset(parameter), set)
            }))
    }
}
