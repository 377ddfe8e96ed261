//! What all stages share. A stage is planned once, with its names resolved, and the plan is
//! recorded on every run until something that it was made from changes.

mod arguments;
mod class;
pub mod kernel;
mod kernel_step;
pub mod pipeline;
mod plan;
mod properties;
mod scope;
pub mod shader_file;
mod target;
mod timings;

use std::collections::HashMap;
use std::hash::DefaultHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use arguments::*;
pub(crate) use class::stage_class;
use compute_nodes_runtime::{Claim, Draft, Fault, Job, Lane, Shader, Size, State};
use godot::prelude::*;
pub use kernel_step::{Call, KernelStep, bind_kernel, is_clocked};
use parking_lot::Mutex;
pub use plan::*;
pub use properties::*;
pub use scope::*;
pub use target::Target;

use crate::registry::{self, Revision};

/// A stage's settings, apart from its node, so that planning borrows no node.
pub trait Stage: Send + Sync {
    fn base(&self) -> &Arc<StageBase>;

    /// Whether it runs on the CPU whatever its backend.
    fn needs_cpu(&self) -> bool {
        false
    }

    /// Resolves names, fits buffers to their ports and gives what a run records.
    fn plan(self: Arc<Self>, scope: &mut Scope) -> Result<Box<dyn Step>, Fault>;

    /// Fits to their ports the buffers that can be found, so that scripts can use them before
    /// the first run. What fails here is reported by that run.
    fn wire(self: Arc<Self>, _scope: &mut Scope) {}

    /// The shaders whose ports and parameters a pipeline's values can reach.
    fn declare(&self, _found: &mut Declarations) {}

    fn as_pipeline(self: Arc<Self>) -> Option<Arc<pipeline::Pipeline>> {
        None
    }

    fn as_kernel(&self) -> Option<&kernel::Kernel> {
        None
    }

    /// The stage in a message.
    fn label(&self) -> String {
        registry::label(self.base().node)
    }
}

/// A planned stage. Its faults say where they happened.
pub trait Step: Send {
    /// Sizes outputs and checks all that `record` needs, so that a run is refused whole or not
    /// at all. Gives about how many commands it takes.
    fn prepare(&mut self, state: &mut State) -> Result<u64, Fault>;

    fn record(&mut self, run: &mut Run) -> Result<(), Fault>;

    /// Hashes what counts as a change for `only_when_changed`.
    fn fingerprint(&mut self, state: &mut State, hasher: &mut DefaultHasher);
}

pub struct Run<'a> {
    pub state: &'a mut State,
    pub draft: &'a mut Draft,
    pub clock: Clock,
    /// The size that `dispatch()` and its kin were given.
    pub size: Option<Size>,
}

/// What a pipeline fills in by name.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub delta: f64,
    pub time: f64,
    pub frame: u32,
    pub iteration: u32,
}

/// The shaders under a stage.
pub struct Declarations {
    pub shaders: Vec<Declared>,
    /// Whether a stage's shader is missing or broken, so that names may be missing too.
    pub is_partial: bool,
    /// The stages that were looked at.
    pub stages: Vec<InstanceId>,
}

pub struct Declared {
    pub stage: InstanceId,
    pub shader: Arc<Shader>,
    /// The stage's hold on the buffer at each port.
    pub claims: Vec<Claim>,
}

impl Declarations {
    pub fn of(stage: &dyn Stage) -> Self {
        let mut found = Self {
            shaders: Vec::new(),
            is_partial: false,
            stages: vec![stage.base().node],
        };
        stage.declare(&mut found);
        found
    }
}

#[derive(Clone, Copy)]
pub struct Options {
    pub backend: i64,
    pub lane: Option<Lane>,
    pub enabled: bool,
    pub only_when_changed: bool,
}

type LastRun = (u64, Arc<Job>);

pub struct StageBase {
    pub node: InstanceId,
    pub revision: Arc<Revision>,
    options: Mutex<Options>,
    invalidations: AtomicU64,
    /// Its fingerprint and job when it last ran in each pipeline.
    last_runs: Mutex<HashMap<Option<InstanceId>, LastRun>>,
}

impl StageBase {
    pub fn new(node: InstanceId) -> Arc<Self> {
        Arc::new(Self {
            node,
            revision: Arc::default(),
            options: Mutex::new(Options {
                backend: crate::context::BACKEND_AUTO.into(),
                lane: None,
                enabled: true,
                only_when_changed: false,
            }),
            invalidations: AtomicU64::new(0),
            last_runs: Mutex::default(),
        })
    }

    pub fn options(&self) -> Options {
        *self.options.lock()
    }

    pub fn change(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.options.lock());
        self.revision.touch();
    }

    pub fn invalidate(&self) {
        self.invalidations.fetch_add(1, Relaxed);
    }
}
