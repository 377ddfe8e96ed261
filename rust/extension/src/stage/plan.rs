//! Keeps a stage's plan, and runs it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::{Code, Fault, Job, Lane, Size, State};
use godot::classes::notify::NodeNotification;
use godot::global::Error;
use godot::init::is_main_thread;
use godot::prelude::*;
use parking_lot::Mutex;

use super::pipeline::Pipeline;
use super::{Clock, LastRun, Run, Scope, Sources, Stage, StageBase, Step};
use crate::context::{outcome, runtime};
use crate::registry::{self, Entry, Registration};

/// A step, behind the test of `only_when_changed`.
pub struct Planned {
    pub step: Box<dyn Step>,
    pub lane: Lane,
    pub base: Arc<StageBase>,
    pub only_when_changed: bool,
    pub pipeline: Option<InstanceId>,
}

impl Planned {
    #[inline]
    pub fn record(&mut self, run: &mut Run) -> Result<(), Fault> {
        if !self.only_when_changed {
            return self.step.record(run);
        }
        let mut hasher = DefaultHasher::new();
        self.fingerprint(run.state, &mut hasher);
        let fingerprint = hasher.finish();
        // A run that failed or was cancelled does not count.
        let is_current = |(last, job): &LastRun| *last == fingerprint && job.fault().is_none();
        if !self
            .base
            .last_runs
            .lock()
            .get(&self.pipeline)
            .is_some_and(is_current)
        {
            self.step.record(run)?;
            let mut last_runs = self.base.last_runs.lock();
            last_runs.retain(|pipeline, _| pipeline.is_none_or(|id| id.lookup_validity()));
            last_runs.insert(self.pipeline, (fingerprint, run.draft.job().clone()));
        }
        Ok(())
    }

    pub fn fingerprint(&mut self, state: &mut State, hasher: &mut DefaultHasher) {
        self.base.invalidations.load(Relaxed).hash(hasher);
        self.step.fingerprint(state, hasher);
    }
}

struct Plan {
    root: Planned,
    sources: Sources,
    /// The nearest pipeline around the stage, whose clock it reads when it runs alone.
    enclosing: Option<Arc<Pipeline>>,
    /// The shapes at the last check, and the commands that a run took then.
    prepared: Option<(u64, u64)>,
}

/// How a stage was asked to run.
#[derive(Clone, Copy)]
pub enum Request {
    /// As a stage: it may be disabled or unchanged. A pipeline brings its clock.
    Run(Option<Clock>),
    /// A kernel's `dispatch()`: unconditional, and with its own size unless one is given.
    Dispatch(Option<Size>),
}

/// The part of a stage that its node owns.
pub struct StageNode<S> {
    core: Arc<S>,
    plan: Mutex<Option<Plan>>,
    _registration: Registration,
}

impl<S> Deref for StageNode<S> {
    type Target = Arc<S>;

    fn deref(&self) -> &Arc<S> {
        &self.core
    }
}

impl<S: Stage + 'static> StageNode<S> {
    pub fn new(base: &Base<Node>, make: impl FnOnce(Arc<StageBase>) -> S) -> Self {
        Self::of(base.to_init_gd().instance_id(), make)
    }

    /// For an owner that may be no node.
    pub fn of(node: InstanceId, make: impl FnOnce(Arc<StageBase>) -> S) -> Self {
        let core = Arc::new(make(StageBase::new(node)));
        Self {
            _registration: Registration::new(node, Entry::Stage(core.clone())),
            core,
            plan: Mutex::new(None),
        }
    }

    pub fn base(&self) -> &StageBase {
        self.core.base()
    }

    pub fn outcome(&self, result: Result<(), Fault>) -> Error {
        outcome(result, || self.core.label())
    }

    /// Follows the node's place in the tree.
    pub fn notify(&self, what: NodeNotification) {
        use NodeNotification as N;
        match what {
            N::ENTER_TREE => {
                self.base().revision.touch();
                self.wire();
            }
            N::PARENTED | N::UNPARENTED | N::PATH_RENAMED | N::CHILD_ORDER_CHANGED => {
                self.drop_plan()
            }
            _ => {}
        }
    }

    /// Lets go of what the plan holds on a device, and outdates the plans that hold this stage.
    pub fn drop_plan(&self) {
        self.base().revision.touch();
        let plan = self.plan.lock().take();
        drop(plan);
    }

    /// What `only_when_changed` would compare, if the plan is still good.
    pub fn fingerprint(&self) -> Option<u64> {
        let mut slot = self.plan.lock();
        let plan = slot.as_mut()?;
        plan.sources.are_unchanged().then(|| {
            let mut hasher = DefaultHasher::new();
            plan.root.fingerprint(&mut runtime().lock(), &mut hasher);
            hasher.finish()
        })
    }

    pub fn wire(&self) {
        if self.check_thread().is_ok() {
            self.core.clone().wire(&mut Scope::around(self.base().node));
        }
    }

    fn check_thread(&self) -> Result<(), Fault> {
        if is_main_thread()
            || !registry::node(self.base().node).is_some_and(|node| node.is_inside_tree())
        {
            return Ok(());
        }
        let message = "a node in the tree can run only on the main thread; use call_deferred() or ComputeServer.run()";
        Err(Fault::new(Code::Unavailable, message).at(self.core.label()))
    }

    pub fn run(&self) -> Result<Arc<Job>, Fault> {
        self.check_thread()?;
        match self.core.clone().as_pipeline() {
            Some(pipeline) => pipeline.run(None, |clock| self.submit(Request::Run(Some(clock)))),
            None => self.submit(Request::Run(None)),
        }
    }

    #[inline]
    pub fn submit(&self, request: Request) -> Result<Arc<Job>, Fault> {
        self.check_thread()?;
        let at_stage = |fault: Fault| fault.at(self.core.label());
        if matches!(request, Request::Run(_)) && !self.base().options().enabled {
            let mut state = runtime().lock();
            let draft = state.begin(0).map_err(at_stage)?;
            return Ok(state.submit(draft, Ok(())));
        }
        let mut slot = self.plan.lock();
        if !slot
            .as_mut()
            .is_some_and(|plan| plan.sources.are_unchanged())
        {
            let mut scope = Scope::around(self.base().node);
            let enclosing = scope.nearest_pipeline();
            let root = scope.plan(self.core.clone());
            let warnings = std::mem::take(&mut scope.warnings);
            *slot = None;
            parking_lot::MutexGuard::unlocked(&mut slot, || {
                warnings
                    .iter()
                    .for_each(|warning| godot_warn!("{warning}."))
            });
            *slot = Some(Plan {
                root: root?,
                sources: scope.sources,
                enclosing,
                prepared: None,
            });
        }
        let plan = slot.as_mut().expect("just planned");
        let clock = match request {
            Request::Run(Some(clock)) => clock,
            _ => plan
                .enclosing
                .as_ref()
                .map(|pipeline| pipeline.clock())
                .unwrap_or_default(),
        };

        let mut state = runtime().lock();
        let commands = match (request, plan.prepared) {
            (Request::Dispatch(_), _) => 1,
            (_, Some((shapes, commands))) if shapes == state.shapes() => commands,
            _ => {
                let commands = plan.root.step.prepare(&mut state)?;
                plan.prepared.insert((state.shapes(), commands)).1
            }
        };
        let mut draft = state.begin(commands).map_err(at_stage)?;
        let mut run = Run {
            state: &mut state,
            draft: &mut draft,
            clock,
            size: None,
        };
        let recorded = match request {
            Request::Run(_) => plan.root.record(&mut run),
            Request::Dispatch(size) => plan.root.step.record(&mut Run { size, ..run }),
        };
        let job = state.submit(draft, recorded.clone());
        // Unlocking the state may call the engine, and so a script that uses this stage.
        drop(slot);
        recorded.map(|()| job)
    }
}

/// Wires the pipeline that a resource is a child of, unless nothing has changed since it was.
pub fn wire_parent_of(resource: InstanceId) {
    let node = registry::node(resource).filter(|node| is_main_thread() || !node.is_inside_tree());
    let parent = node
        .and_then(|node| node.get_parent())
        .map(|parent| parent.instance_id());
    let Some(pipeline) = parent
        .and_then(registry::find_stage)
        .and_then(Stage::as_pipeline)
    else {
        return;
    };
    if !pipeline
        .wired
        .lock()
        .as_mut()
        .is_some_and(Sources::are_unchanged)
    {
        let mut scope = Scope::around(pipeline.base().node);
        pipeline.clone().wire(&mut scope);
        *pipeline.wired.lock() = Some(scope.sources);
    }
}
