//! A stage's settings, apart from its node, so that planning borrows no node.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};
use std::sync::{Arc, OnceLock};

use compute_nodes_runtime::library::{Algorithm, Offer};
use compute_nodes_runtime::{
    Checks, Claim, Fault, Handle, Lane, Milestone, ResourceId, Shader, Workspace,
};
use parking_lot::Mutex;

use crate::arguments::Arguments;
use crate::error::WiringError;
use crate::scope::fold;
use crate::timings::Timings;
use crate::{Bound, Clock, Links, NodeId, Resource, Revision, Scene, Sources, StageList};

pub struct Stage {
    pub node: NodeId,
    pub revision: Arc<Revision>,
    pub kind: Kind,
    pub(crate) arguments: Arguments,
    pub(crate) workspace: Arc<Workspace>,
    /// See [`crate::port::Origin::Unused`].
    pub(crate) zeros: OnceLock<Handle>,
    /// The label of a stage that stands for one call and has no node.
    call_label: Option<String>,
    options: Mutex<Options>,
    priority: AtomicI32,
    pub(crate) invalidations: AtomicU64,
    /// Its fingerprint and its work when it last ran in each pipeline.
    pub(crate) last_runs: Mutex<BTreeMap<Option<NodeId>, LastRun>>,
    /// The resources of a loaded state in which it had run, until its next run.
    pub(crate) restored: Mutex<Option<crate::Loaded>>,
}

/// A run whose results came from a saved state has no work that a cancel could undo.
type LastRun = (u64, Option<Milestone>);

pub enum Kind {
    Kernel(Mutex<KernelSettings>),
    Pipeline(Pipeline),
    Library(Arc<dyn Library>),
}

#[derive(Clone, Copy)]
pub struct Options {
    /// `None` leaves it to the enclosing pipelines.
    pub lane: Option<Lane>,
    pub enabled: bool,
    pub only_when_changed: bool,
    pub every_frame: bool,
}

/// The settings of a library stage.
pub trait Library: std::any::Any + Send + Sync {
    /// Finds the resources. No lock is held, so this may call the engine.
    fn algorithm(&self, links: &mut Links) -> Result<Box<dyn Algorithm>, Fault>;

    /// The ports that it fills for the kernels after it, and a buffer for each.
    fn offer(&self) -> Option<(&'static Offer, Vec<ResourceId>)> {
        None
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SizeMode {
    #[default]
    Auto,
    Port,
    Invocations,
    Groups,
    Indirect,
}

impl SizeMode {
    pub const ALL: [Self; 5] = [
        Self::Auto,
        Self::Port,
        Self::Invocations,
        Self::Groups,
        Self::Indirect,
    ];
}

#[derive(Clone)]
pub struct KernelSettings {
    /// Absent while no shader is set.
    pub shader: Option<Result<Arc<Shader>, Fault>>,
    /// Why the file's newest code is not in use, while an older `shader` stands in for it.
    pub reload_fault: Option<Fault>,
    pub file_name: String,
    pub bounds_guard: bool,
    pub checks: Checks,
    pub size_mode: SizeMode,
    pub size: [u32; 3],
    pub size_port: String,
    pub indirect_buffer: Option<NodeId>,
    pub indirect_offset: u32,
    /// What fills ports of these names when nothing else does.
    pub provided: Vec<(String, Bound)>,
    /// Whether `time` and its kin are filled in even outside a pipeline.
    pub has_clock: bool,
    /// One for each of the shader's ports.
    pub(crate) claims: Vec<Claim>,
}

impl Default for KernelSettings {
    fn default() -> Self {
        Self {
            shader: None,
            reload_fault: None,
            file_name: String::new(),
            bounds_guard: true,
            checks: Checks::default(),
            size_mode: SizeMode::Auto,
            size: [1; 3],
            size_port: String::new(),
            indirect_buffer: None,
            indirect_offset: 0,
            provided: Vec::new(),
            has_clock: false,
            claims: Vec::new(),
        }
    }
}

impl KernelSettings {
    pub fn shader(&self) -> Result<Arc<Shader>, Fault> {
        let unset = || Err(WiringError::NoShader.into());
        self.shader.clone().unwrap_or_else(unset)
    }

    /// A port keeps the claim that the port of its name had on `old`.
    fn replace_shader(
        &mut self,
        new: Option<Result<Arc<Shader>, Fault>>,
        old: Option<Arc<Shader>>,
    ) {
        (self.shader, self.reload_fault) = (new, None);
        let kept = |name: &str| {
            let index = old
                .as_ref()?
                .signature
                .ports
                .iter()
                .position(|port| port.name == name)?;
            Some(self.claims[index].clone())
        };
        let shader = self.shader().ok();
        let ports = shader.iter().flat_map(|shader| &shader.signature.ports);
        self.claims = ports
            .map(|port| kept(&port.name).unwrap_or_else(|| Claim::of(&self.file_name)))
            .collect();
    }
}

#[derive(Clone)]
pub struct PipelineSettings {
    pub stages: Arc<dyn StageList>,
    pub iterations: u32,
    pub profile: bool,
}

/// A pipeline's resource child.
#[derive(Clone)]
pub(crate) struct Child {
    node: NodeId,
    pub name: String,
    pub resource: Resource,
}

pub struct Pipeline {
    pub(crate) settings: Mutex<PipelineSettings>,
    /// Its resource children, by name as [`fold`] gives it. They report here as they come and go,
    /// so that wiring one stage does not go through all the children.
    pub(crate) resources: Mutex<HashMap<String, Vec<Child>>>,
    /// The stages that have become its children, and may still be. They too report here.
    child_stages: Mutex<BTreeSet<NodeId>>,
    /// What its resources were last wired from.
    pub(crate) wired: Mutex<Option<Arc<Sources>>>,
    /// What the next run starts from.
    pub clock: Mutex<Clock>,
    /// The seconds of each run, if they are always the same.
    pub fixed_delta: Mutex<Option<f64>>,
    /// The buffers that each run starts by emptying.
    pub(crate) cleared: Mutex<Vec<ResourceId>>,
    pub(crate) timings: Mutex<Timings>,
}

impl Kind {
    pub fn kernel() -> Self {
        Self::Kernel(Mutex::default())
    }

    pub fn pipeline(stages: Arc<dyn StageList>) -> Self {
        let settings = PipelineSettings {
            stages,
            iterations: 1,
            profile: false,
        };
        Self::Pipeline(Pipeline {
            settings: Mutex::new(settings),
            resources: Mutex::default(),
            child_stages: Mutex::default(),
            wired: Mutex::default(),
            clock: Mutex::default(),
            fixed_delta: Mutex::default(),
            cleared: Mutex::default(),
            timings: Mutex::default(),
        })
    }
}

impl Pipeline {
    pub fn add_stage(&self, child: NodeId) {
        self.child_stages.lock().insert(child);
    }
    pub fn settings(&self) -> PipelineSettings {
        self.settings.lock().clone()
    }

    /// What the next run sees, if it comes after `delta` seconds or one fixed step.
    pub fn next_clock(&self, delta: f64) -> Clock {
        let fixed = *self.fixed_delta.lock();
        self.clock
            .lock()
            .after(fixed.unwrap_or(delta), fixed.is_some())
    }

    /// Milliseconds by stage name, of the last run that has been timed.
    pub fn timings(&self) -> Vec<(Arc<str>, f64)> {
        self.timings.lock().latest().to_vec()
    }
}

impl Stage {
    pub fn new(node: NodeId, kind: Kind) -> Arc<Self> {
        Arc::new(Self::plain(node, kind))
    }

    /// A stage with no node, which runs once on this lane.
    pub fn for_one_call(
        label: String,
        lane: Option<Lane>,
        kind: Kind,
        workspace: Arc<Workspace>,
    ) -> Arc<Self> {
        let mut stage = Self::plain(NodeId(0), kind);
        (stage.call_label, stage.workspace) = (Some(label), workspace);
        stage.options.get_mut().lane = lane;
        Arc::new(stage)
    }

    fn plain(node: NodeId, kind: Kind) -> Self {
        let options = Options {
            lane: None,
            enabled: true,
            only_when_changed: false,
            every_frame: false,
        };
        Self {
            node,
            revision: Arc::default(),
            kind,
            arguments: Arguments::default(),
            workspace: Arc::default(),
            zeros: OnceLock::new(),
            call_label: None,
            options: Mutex::new(options),
            priority: AtomicI32::new(0),
            invalidations: AtomicU64::new(0),
            last_runs: Mutex::default(),
            restored: Mutex::default(),
        }
    }

    /// Outdates what was made from the stage. Nothing outlives the stage of one call.
    pub fn touch(&self) {
        if self.call_label.is_none() {
            self.revision.touch();
        }
    }

    /// The stage in a message.
    pub fn label(&self, scene: &dyn Scene) -> String {
        if let Some(label) = &self.call_label {
            return label.clone();
        }
        match (
            scene.label(self.node),
            self.kernel().map(|kernel| kernel.file_name),
        ) {
            (node, Some(file)) if !file.is_empty() => format!("{node} ({file})"),
            (node, _) => node,
        }
    }

    #[inline]
    pub fn options(&self) -> Options {
        *self.options.lock()
    }

    pub fn change_options(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.options.lock());
        self.touch();
    }

    #[inline]
    pub fn priority(&self) -> i32 {
        self.priority.load(Relaxed)
    }

    pub fn set_priority(&self, priority: i32) {
        self.priority.store(priority, Relaxed);
    }

    /// Makes the next run count as changed.
    pub fn invalidate(&self) {
        self.invalidations.fetch_add(1, Relaxed);
        *self.restored.lock() = None;
    }

    /// Rises with each [`Self::invalidate`].
    pub fn invalidations(&self) -> u64 {
        self.invalidations.load(Relaxed)
    }

    pub fn kernel(&self) -> Option<KernelSettings> {
        match &self.kind {
            Kind::Kernel(settings) => Some(settings.lock().clone()),
            _ => None,
        }
    }

    pub fn change_kernel(&self, change: impl FnOnce(&mut KernelSettings)) {
        if let Kind::Kernel(settings) = &self.kind {
            change(&mut settings.lock());
            self.touch();
        }
    }

    /// Takes another shader, and lets go of the buffers' layouts.
    pub fn set_shader(&self, shader: Option<Result<Arc<Shader>, Fault>>, file_name: String) {
        self.workspace.forget_programs();
        self.change_kernel(|settings| {
            settings.file_name = file_name;
            settings.replace_shader(shader, None);
        });
    }

    /// Takes new code from the same file. Ports keep their claims, so that their buffers move
    /// fields over by name. Broken code replaces no working shader.
    pub fn reload_shader(&self, new: Result<Arc<Shader>, Fault>) {
        self.change_kernel(|settings| match (settings.shader(), new) {
            (Ok(_), Err(fault)) => settings.reload_fault = Some(fault),
            (Ok(old), Ok(new)) if Arc::ptr_eq(&old, &new) => settings.reload_fault = None,
            (old, new) => {
                self.workspace.forget_programs();
                settings.replace_shader(Some(new), old.ok());
            }
        });
    }

    #[inline]
    pub fn pipeline(&self) -> Option<&Pipeline> {
        match &self.kind {
            Kind::Pipeline(pipeline) => Some(pipeline),
            _ => None,
        }
    }

    pub fn change_pipeline(&self, change: impl FnOnce(&mut PipelineSettings)) {
        if let Some(pipeline) = self.pipeline() {
            change(&mut pipeline.settings.lock());
            self.touch();
        }
    }

    /// Lets the ports in a pipeline find one of its children by name.
    pub fn add_resource(&self, node: NodeId, name: &str, resource: Resource) {
        if let Some(pipeline) = self.pipeline() {
            let child = Child {
                node,
                name: name.into(),
                resource,
            };
            pipeline
                .resources
                .lock()
                .entry(fold(name))
                .or_default()
                .push(child);
            self.touch();
        }
    }

    /// Says whether a pipeline empties this buffer at the start of each run.
    pub fn set_cleared(&self, buffer: ResourceId, is_cleared: bool) {
        if let Some(pipeline) = self.pipeline() {
            let mut cleared = pipeline.cleared.lock();
            cleared.retain(|other| *other != buffer);
            cleared.extend(is_cleared.then_some(buffer));
            self.touch();
        }
    }

    pub fn remove_resource(&self, node: NodeId, name: &str) {
        if let Some(pipeline) = self.pipeline() {
            let (mut resources, key) = (pipeline.resources.lock(), fold(name));
            let namesakes = resources.entry(key.clone()).or_default();
            namesakes.retain(|child| child.node != node);
            if namesakes.is_empty() {
                resources.remove(&key);
            }
            self.touch();
        }
    }

    /// A pipeline's stages in order: those of `list`, or its children if that is empty.
    pub(crate) fn stages_of(
        &self,
        scene: &dyn Scene,
        list: &dyn StageList,
    ) -> Result<Vec<Arc<Self>>, Fault> {
        let items = list.items();
        if let Some(pipeline) = self.pipeline().filter(|_| items.is_empty()) {
            let mut children = pipeline.child_stages.lock();
            children.retain(|child| scene.parent(*child) == Some(self.node));
            let mut stages =
                Vec::from_iter(children.iter().filter_map(|child| scene.stage(*child)));
            stages.sort_by_cached_key(|stage| scene.index(stage.node));
            return Ok(stages);
        }
        let listed = items
            .into_iter()
            .enumerate()
            .filter_map(|(index, node)| Some((index, node?)));
        let stage = |(index, node)| {
            scene.stage(node).ok_or_else(|| {
                let (name, class) = (scene.title(node), scene.class(node).unwrap_or_default());
                Fault::from(WiringError::NoStage {
                    index,
                    name: name.to_string(),
                    class: class.to_string(),
                })
            })
        };
        listed.map(stage).collect()
    }

    /// A pipeline's stages, which `sources` then depends on; none for another kind of stage.
    pub(crate) fn stages(
        &self,
        scene: &dyn Scene,
        sources: &mut Sources,
    ) -> Result<Vec<Arc<Self>>, Fault> {
        let Some(list) = self.pipeline().map(|pipeline| pipeline.settings().stages) else {
            return Ok(Vec::new());
        };
        let (probed, digest) = (list.clone(), list.digest());
        sources.probe(move || probed.digest() == digest);
        let stages = self.stages_of(scene, &*list)?;
        stages.iter().for_each(|stage| sources.add(&stage.revision));
        Ok(stages)
    }
}
