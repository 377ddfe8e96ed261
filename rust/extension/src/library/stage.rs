//! What the library stages share: settings become an algorithm, and that becomes a step.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compute_nodes_runtime::library::{Algorithm, Passes, Workspace};
use compute_nodes_runtime::{Code, Fault, Lane, Resource, ResourceId, State};
use godot::prelude::*;
use parking_lot::Mutex;

use crate::classes::ComputeBuffer;
use crate::context::runtime;
use crate::stage::{Run, Scope, Stage, StageBase, Step, Target};

/// The properties of one kind of library stage.
pub trait Settings: Clone + Default + Send + Sync + 'static {
    /// Finds the resources. No lock is held, so this may call the engine.
    fn resolve(&self, scope: &mut Scope) -> Result<Box<dyn Algorithm>, Fault>;
}

/// A property that holds a resource node.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Link(pub Option<InstanceId>);

impl Link {
    pub fn to<T: GodotClass>(node: Option<Gd<T>>) -> Self {
        Self(node.map(|node| node.instance_id()))
    }

    pub fn node(self) -> Option<Gd<ComputeBuffer>> {
        Gd::try_from_instance_id(self.0?).ok()
    }

    /// The counter of the buffer.
    pub fn counter(self) -> Self {
        Self(self.node().and_then(|node| node.get("counter").object_id()))
    }

    pub fn set_counter(self, counter: Self) {
        if let Some(mut node) = self.node() {
            node.set("counter", &counter.node().to_variant());
        }
    }

    pub fn resource(self, property: &str, scope: &mut Scope) -> Result<Resource, Fault> {
        let node = self
            .0
            .ok_or_else(|| Fault::new(Code::Unconfigured, format!("{property} is not set")))?;
        let resource = Target::Node(node).resolve(None, &mut scope.sources.dependencies);
        resource.map_err(|fault| fault.at(property))
    }

    pub fn buffer(self, property: &str, scope: &mut Scope) -> Result<ResourceId, Fault> {
        match self.resource(property, scope)? {
            Resource::Buffer(buffer) => Ok(buffer),
            _ => Err(Fault::invalid(format!(
                "{property} must be a ComputeBuffer"
            ))),
        }
    }
}

pub struct Library<S> {
    base: Arc<StageBase>,
    settings: Mutex<S>,
    /// It outlives plans, so that a new setting compiles and allocates nothing.
    workspace: Arc<Mutex<Workspace>>,
}

impl<S: Settings> Library<S> {
    pub fn new(base: Arc<StageBase>) -> Self {
        Self {
            base,
            settings: Mutex::default(),
            workspace: Arc::default(),
        }
    }

    pub fn settings(&self) -> S {
        self.settings.lock().clone()
    }

    pub fn change(&self, change: impl FnOnce(&mut S)) {
        change(&mut self.settings.lock());
        self.base.revision.touch();
    }

    /// Makes the change if `check` passes its result, and else reports why not.
    pub fn try_change(
        &self,
        change: impl FnOnce(&mut S),
        check: impl FnOnce(&S) -> Result<(), Fault>,
    ) {
        let mut changed = self.settings();
        change(&mut changed);
        let result = check(&changed).map(|()| self.change(|settings| *settings = changed));
        crate::context::outcome(result, || self.label());
    }
}

impl<S: Settings> Stage for Library<S> {
    fn base(&self) -> &Arc<StageBase> {
        &self.base
    }

    fn plan(self: Arc<Self>, scope: &mut Scope) -> Result<Box<dyn Step>, Fault> {
        let label: Arc<str> = self.label().into();
        let algorithm = self
            .settings()
            .resolve(scope)
            .map_err(|fault| fault.at(&label))?;
        Ok(Box::new(LibraryStep {
            algorithm,
            identity: None,
            label,
            lane: scope.lane(&*self),
            workspace: self.workspace.clone(),
            passes: None,
        }))
    }
}

struct LibraryStep {
    algorithm: Box<dyn Algorithm>,
    identity: Option<u64>,
    label: Arc<str>,
    lane: Lane,
    workspace: Arc<Mutex<Workspace>>,
    passes: Option<Passes>,
}

impl LibraryStep {
    fn passes(&mut self, state: &mut State) -> Result<&mut Passes, Fault> {
        let passes = match self.passes.take() {
            Some(passes) if passes.are_current(state) => passes,
            _ => {
                let place = (&self.label, self.lane);
                let composed =
                    self.workspace
                        .lock()
                        .compose(runtime(), state, place, &*self.algorithm);
                composed.map_err(|fault| fault.at(&self.label))?
            }
        };
        Ok(self.passes.insert(passes))
    }
}

impl Step for LibraryStep {
    fn prepare(&mut self, state: &mut State) -> Result<u64, Fault> {
        Ok(self.passes(state)?.commands())
    }

    fn record(&mut self, run: &mut Run) -> Result<(), Fault> {
        let recorded = self.passes(run.state)?.record(run.state, run.draft);
        recorded.map_err(|fault| fault.at(&self.label))
    }

    fn fingerprint(&mut self, state: &mut State, hasher: &mut DefaultHasher) {
        let identity = self.identity.get_or_insert_with(|| {
            let mut hasher = DefaultHasher::new();
            format!("{:?}", self.algorithm).hash(&mut hasher);
            hasher.finish()
        });
        identity.hash(hasher);
        self.passes(state)
            .ok()
            .map(|passes| passes.sizes)
            .hash(hasher);
    }
}

/// Implements `INode` for a library class whose listed fields start at their defaults.
macro_rules! library_node {
    ($class:ident: $($field:ident),*) => {
        #[godot_api]
        impl INode for $class {
            fn init(base: Base<Node>) -> Self {
                Self {
                    backend: PhantomVar::default(),
                    enabled: PhantomVar::default(),
                    only_when_changed: PhantomVar::default(),
                    $($field: Default::default(),)*
                    stage: StageNode::new(&base, Library::new),
                    base,
                }
            }

            fn on_notification(&mut self, what: godot::classes::notify::NodeNotification) {
                self.stage.notify(what);
            }

            fn get_configuration_warnings(&self) -> PackedStringArray {
                self.get_warnings()
            }
        }
    };
}
pub(super) use library_node;
