//! A tree of nodes with no engine.

use std::sync::Arc;
use std::thread::JoinHandle;

use compute_nodes_cpu::{CpuExecutor, LIMITS};
use compute_nodes_graph::{
    Declarations, EngineObject, Given, Host, Kind, NamedBinding, Node, NodeId, Request, Resource,
    Runner, Scene, Stage, StageList, Target,
};
use compute_nodes_runtime::data::{Data, Value};
use compute_nodes_runtime::{
    Bytecode, Executable, Fault, Flush, Handle, Job, Lane, Part, Platform, Program, Reading,
    ResourceId, Runtime, Sampling, Shader, serve,
};
use compute_nodes_shader::{GlslOptions, compile_glsl};
use parking_lot::Mutex;

pub fn shader(source: &str) -> Arc<Shader> {
    let source = format!("#version 450\n{source}");
    Shader::load(&compile_glsl(&source, &GlslOptions::default()).unwrap()).unwrap()
}

struct NoDevice;

impl Platform for NoDevice {
    fn run_frame(&self, _: Flush) {}

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        std::thread::spawn(move || drop(serve(&runtime, lane, || Ok(CpuExecutor::new(|| 3)))))
    }

    fn compile(&self, program: &Program, code: &Bytecode) -> Result<Executable, Fault> {
        compute_nodes_cpu::compile(program, code)
    }
}

/// An empty `stages`, so that a pipeline runs its children.
struct NoList;

impl StageList for NoList {
    fn items(&self) -> Vec<Option<NodeId>> {
        Vec::new()
    }

    fn digest(&self) -> u32 {
        0
    }
}

struct Entry {
    name: String,
    parent: Option<NodeId>,
    node: Node,
}

pub struct Tree {
    pub runtime: Arc<Runtime>,
    /// A node's id is its place here, from 1.
    entries: Mutex<Vec<Entry>>,
    handles: Mutex<Vec<Handle>>,
}

impl Tree {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self {
            runtime,
            entries: Mutex::default(),
            handles: Mutex::default(),
        }
    }

    /// Everything runs on the real CPU backend.
    pub fn with_no_device() -> Self {
        let devices = [Err(String::new()), Err(String::new()), Ok(LIMITS)];
        Self::new(Runtime::new(devices, Box::new(NoDevice)))
    }

    fn add(
        &self,
        parent: Option<&Runner>,
        name: &str,
        make: impl FnOnce(NodeId) -> Node,
    ) -> NodeId {
        let mut entries = self.entries.lock();
        let id = NodeId(entries.len() as i64 + 1);
        parent.inspect(|parent| parent.stage.touch());
        entries.push(Entry {
            name: name.into(),
            parent: parent.map(|parent| parent.stage.node),
            node: make(id),
        });
        id
    }

    pub fn add_stage(&self, parent: Option<&Runner>, name: &str, kind: Kind) -> Runner {
        let node = self.add(parent, name, |id| Node::Stage(Stage::new(id, kind)));
        parent
            .and_then(|parent| parent.stage.pipeline())
            .inspect(|pipeline| pipeline.add_stage(node));
        Runner::new(self.stage(node).unwrap())
    }

    pub fn add_pipeline(&self, parent: Option<&Runner>, name: &str) -> Runner {
        self.add_stage(parent, name, Kind::pipeline(Arc::new(NoList)))
    }

    pub fn add_kernel(&self, parent: Option<&Runner>, name: &str, shader: &Arc<Shader>) -> Runner {
        let kernel = self.add_stage(parent, name, Kind::kernel());
        kernel
            .stage
            .set_shader(Some(Ok(shader.clone())), String::new());
        kernel
    }

    pub fn add_buffer(&self, parent: Option<&Runner>, name: &str, data: Data) -> ResourceId {
        let handle = self.runtime.change(|state| state.new_buffer(name));
        let (id, resource) = (handle.id(), Resource::Buffer(handle.id()));
        self.runtime
            .change(|state| state.set_data(id, &data))
            .unwrap();
        self.handles.lock().push(handle);
        let node = self.add(parent, name, |_| {
            Node::Resource(resource.clone(), Arc::default())
        });
        parent.inspect(|parent| parent.stage.add_resource(node, name, resource));
        id
    }

    pub fn free_buffers(&self) {
        self.handles.lock().clear();
        self.runtime.tidy();
    }

    pub fn set_parameter(&self, stage: &Runner, name: &str, value: i64) {
        let given = Given {
            value: Value::Int(value),
            original: None,
        };
        let declared = Declarations::of(self, &stage.stage);
        stage
            .stage
            .set_parameter(self, declared, name, Some(given))
            .unwrap();
    }

    pub fn run(&self, stage: &Runner) -> Result<Arc<Job>, Fault> {
        stage.submit(self, Request::Run(0.0))
    }

    pub fn finish<T: bytemuck::Pod>(&self, (job, reading): (Arc<Job>, Reading)) -> Vec<T> {
        self.runtime.wait(&job, true).unwrap();
        assert_eq!(job.fault(), None);
        let readout = reading.finish().unwrap();
        let mut values = vec![T::zeroed(); readout.region.size() / size_of::<T>()];
        readout.copy_to(bytemuck::cast_slice_mut(&mut values));
        values
    }

    pub fn read<T: bytemuck::Pod>(&self, buffer: ResourceId) -> Vec<T> {
        let started = self
            .runtime
            .change(|state| state.submit_read(buffer, Part::BYTES));
        self.finish(started.unwrap())
    }

    fn entry<R>(&self, node: NodeId, get: impl FnOnce(&Entry) -> R) -> Option<R> {
        self.entries
            .lock()
            .get((node.0 as usize).checked_sub(1)?)
            .map(get)
    }
}

pub fn bind(stage: &Runner, port: &str, buffer: ResourceId, age: usize) {
    stage.stage.store_binding(NamedBinding {
        port: port.into(),
        target: Some(Target::Resource(Resource::Buffer(buffer))),
        age,
        sampling: Sampling::default(),
    });
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.runtime.stop();
    }
}

impl Scene for Tree {
    fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    fn find(&self, node: NodeId) -> Option<Node> {
        self.entry(node, |entry| entry.node.clone())
    }

    fn parent(&self, node: NodeId) -> Option<NodeId> {
        self.entry(node, |entry| entry.parent)?
    }

    fn children(&self, node: NodeId) -> Vec<NodeId> {
        let entries = self.entries.lock();
        let own = (1..)
            .zip(&*entries)
            .filter(|(_, entry)| entry.parent == Some(node));
        own.map(|(id, _)| NodeId(id)).collect()
    }

    fn index(&self, node: NodeId) -> usize {
        node.0 as usize
    }

    fn can_process(&self, _: NodeId) -> Option<bool> {
        None
    }

    fn at_path(&self, from: NodeId, path: &str) -> Option<NodeId> {
        self.children(from)
            .into_iter()
            .find(|child| self.name(*child) == path)
    }

    fn name(&self, node: NodeId) -> String {
        self.entry(node, |entry| entry.name.clone())
            .unwrap_or_default()
    }

    fn class(&self, node: NodeId) -> Option<String> {
        self.entry(node, |_| "Node".into())
    }
}

impl Host for Tree {
    fn warn(&self, message: &str) {
        panic!("unexpected warning: {message}");
    }

    fn add_counter(&self, buffer: ResourceId, alive: usize) -> Result<(), Fault> {
        let counter = self.add_buffer(None, "Counter", Data::Longs(&[alive as i64]));
        self.runtime
            .change(|state| state.set_counter(buffer, Some(counter)))
    }

    fn restart(&self, _: NodeId) {}

    fn keep_until_done(&self, _: &Arc<Job>, _: Vec<Arc<dyn EngineObject>>) {}
}
