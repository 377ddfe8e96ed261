//! The part of a stage that its node owns. Calls reach it without borrowing the node, which is
//! slow and would keep a signal's handler from changing the node.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_graph::{
    Kind, Node as Entry, NodeId, ParameterSetter, Request, Runner, Scene, Size, Stage,
};
use compute_nodes_runtime::{Fault, Job};
use godot::classes::notify::NodeNotification;
use godot::classes::{Engine, RdShaderFile};
use godot::global::Error;
use godot::prelude::*;
use parking_lot::Mutex;

use super::pump;
use crate::classes::error::CallError;
use crate::engine::{InheritedMultiMesh, Tree, is_reachable, note_user, scene_tree};
use crate::log::{outcome, report_failure};
use crate::registry::{self, Registration, id_of};
use crate::sources::shader_file;

static NODES: Mutex<BTreeMap<NodeId, Arc<StageNode>>> = Mutex::new(BTreeMap::new());

pub struct StageNode {
    pub runner: Runner,
    /// For each name that a script has set a parameter by, the quick way to set it again.
    pub(super) setters: Mutex<Vec<(StringName, ParameterSetter)>>,
    /// Those that are looked at when it first enters the tree.
    pub(super) inherited: Mutex<Vec<InheritedMultiMesh>>,
}

/// Keeps a stage findable for as long as its object lives.
pub struct OwnedStage {
    node: Arc<StageNode>,
    _registration: Registration,
}

impl OwnedStage {
    pub fn new(owner: NodeId, kind: Kind) -> Self {
        let stage = Stage::new(owner, kind);
        let node = Arc::new(StageNode {
            runner: Runner::new(stage.clone()),
            setters: Mutex::default(),
            inherited: Mutex::default(),
        });
        NODES.lock().insert(owner, node.clone());
        Self {
            node,
            _registration: Registration::new(owner, Entry::Stage(stage)),
        }
    }

    pub fn of_node(base: &Base<Node>, kind: Kind) -> Self {
        Self::new(id_of(&base.to_init_gd()), kind)
    }
}

impl std::ops::Deref for OwnedStage {
    type Target = Arc<StageNode>;

    fn deref(&self) -> &Arc<StageNode> {
        &self.node
    }
}

impl Drop for OwnedStage {
    fn drop(&mut self) {
        NODES.lock().remove(&self.node.node);
        self.node.runner.forget();
    }
}

impl std::ops::Deref for StageNode {
    type Target = Arc<Stage>;

    #[inline]
    fn deref(&self) -> &Arc<Stage> {
        &self.runner.stage
    }
}

impl StageNode {
    pub fn forget_all_plans() {
        let all = Vec::from_iter(NODES.lock().values().cloned());
        all.iter().for_each(|stage| stage.runner.forget());
    }

    /// The object must be one of the stage classes.
    pub fn of<T: GodotClass>(object: &Gd<T>) -> Arc<Self> {
        Self::with_id(id_of(object))
    }

    #[inline]
    pub fn with_id(node: NodeId) -> Arc<Self> {
        NODES.lock()[&node].clone()
    }

    #[inline]
    pub fn outcome(&self, result: Result<(), Fault>) -> Error {
        outcome(result, || self.label(&Tree))
    }

    pub fn at(&self, fault: Fault) -> Fault {
        fault.at(self.label(&Tree))
    }

    /// Follows the node's place in the tree. A node with bindings must not be borrowed as it enters.
    pub fn notify(&self, what: NodeNotification) {
        use NodeNotification as N;
        match what {
            N::ENTER_TREE => {
                self.take_own_multimeshes();
                self.rewire();
            }
            N::PARENTED => {
                let parent = Tree.parent(self.node).and_then(|parent| Tree.stage(parent));
                parent
                    .iter()
                    .filter_map(|parent| parent.pipeline())
                    .for_each(|pipeline| pipeline.add_stage(self.node));
                self.runner.forget();
            }
            N::PAUSED | N::UNPAUSED if self.options().every_frame => self.touch(),
            N::INTERNAL_PROCESS if self.options().every_frame => super::automatic::wake_paused(),
            N::UNPARENTED | N::PATH_RENAMED | N::CHILD_ORDER_CHANGED => self.runner.forget(),
            _ => {}
        }
    }

    fn take_own_multimeshes(&self) {
        let inherited = std::mem::take(&mut *self.inherited.lock());
        if let Some(node) = registry::node(self.node) {
            inherited
                .into_iter()
                .for_each(|binding| _ = binding.separate(&node));
        }
        self.bindings()
            .iter()
            .filter_map(|binding| binding.target.as_ref())
            .for_each(|target| note_user(target, self.node));
    }

    /// Drops the plan, and gives the stage's resources their types.
    pub fn rewire(&self) {
        self.runner.forget();
        if is_reachable(self.node) {
            self.wire(&Tree);
        }
    }

    /// Gives a kernel the code that its file holds now.
    pub fn reload(&self, file: &Gd<RdShaderFile>, version: &StringName) {
        crate::sources::hints::forget(file);
        let loaded = shader_file::load(file, version, "shader_version");
        // The editor has logged it on import, and shows it as a configuration warning.
        if let (Err(fault), false) = (&loaded, Engine::singleton().is_editor_hint()) {
            shader_file::report(file, version, &self.at(fault.clone()));
        }
        self.reload_shader(loaded);
        self.rewire();
    }

    #[inline]
    pub fn check_thread(&self) -> Result<(), Fault> {
        match is_reachable(self.node) {
            true => Ok(()),
            false => Err(self.at(Fault::from(CallError::RunOnThread))),
        }
    }

    pub fn run(&self) -> Result<Arc<Job>, Fault> {
        self.check_thread()?;
        self.run_with(
            &self.runner,
            Request::Run(self.pipeline().map_or(0.0, |_| current_delta())),
        )
    }

    /// Runs the stage through one of its runners.
    pub fn run_with(&self, runner: &Runner, request: Request) -> Result<Arc<Job>, Fault> {
        let (job, node) = (runner.submit(&Tree, request)?, self.node);
        if self.pipeline().is_some() {
            pump::after(job.clone(), move |job| {
                if let Some(mut node) = registry::node(node).filter(|_| job.fault().is_none()) {
                    node.emit_signal("completed", &[]);
                }
            });
        }
        Ok(job)
    }

    #[inline]
    pub fn dispatch(&self, size: Result<Option<Size>, Fault>) -> Result<Arc<Job>, Fault> {
        let size = size.map_err(|fault| self.at(fault))?;
        self.check_thread()?;
        self.runner.submit(&Tree, Request::Dispatch(size))
    }

    #[inline]
    pub fn queue_dispatch(&self, size: Result<Option<Size>, Fault>) -> Result<(), Fault> {
        let size = size.map_err(|fault| self.at(fault))?;
        self.check_thread()?;
        if let Some(job) = self.runner.queue_dispatch(&Tree, size)? {
            pump::after(job, report_failure);
        }
        Ok(())
    }

    pub fn warm_up(&self) -> Result<Arc<Job>, Fault> {
        self.check_thread()?;
        self.runner.warm_up(&Tree)
    }
}

pub fn current_delta() -> f64 {
    let Some(root) = scene_tree().and_then(|tree| tree.get_root()) else {
        return 0.0;
    };
    match Engine::singleton().is_in_physics_frame() {
        true => root.get_physics_process_delta_time(),
        false => root.get_process_delta_time(),
    }
}
