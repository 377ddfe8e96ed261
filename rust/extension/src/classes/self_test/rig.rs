//! A pipeline on one backend, outside the tree, and the jobs whose results a check compares.

use compute_nodes_runtime::Lane;
use compute_nodes_shader::source::Language;
use godot::classes::ClassDb;
use godot::prelude::*;

use crate::convert::{BACKEND_BACKGROUND, BACKEND_CPU, BACKEND_FRAME};
use crate::sources;

pub struct Rig {
    pub lane: Lane,
    pub pipeline: Gd<Node>,
    jobs: Vec<Gd<RefCounted>>,
}

fn new_node(class: &str, name: &str) -> Gd<Node> {
    let mut node: Gd<Node> = ClassDb::singleton().instantiate(class).to();
    node.set_name(name);
    node
}

impl Rig {
    pub fn new(lane: Lane) -> Self {
        let backend = match lane {
            Lane::Frame => BACKEND_FRAME,
            Lane::Background => BACKEND_BACKGROUND,
            Lane::Cpu => BACKEND_CPU,
        };
        let mut pipeline = new_node("ComputePipeline", "SelfTest");
        pipeline.set("backend", &backend.to_variant());
        Self {
            lane,
            pipeline,
            jobs: Vec::new(),
        }
    }

    pub fn add(&mut self, class: &str, name: &str, properties: VarDictionary) -> Gd<Node> {
        let mut node = new_node(class, name);
        self.pipeline.add_child(&node);
        for (property, value) in properties.iter_shared() {
            node.set(&property.to_string(), &value);
        }
        node
    }

    pub fn buffer(&mut self, name: &str, data: impl ToGodot) -> Gd<Node> {
        let mut buffer = self.output(name, 0);
        buffer.call("set_data", &[data.to_variant()]);
        buffer
    }

    pub fn output(&mut self, name: &str, count: i32) -> Gd<Node> {
        self.add("ComputeBuffer", name, vdict! { "count" => count })
    }

    /// Its ports find their nodes by name. `i` is the invocation's index.
    pub fn kernel(&mut self, declarations: &str, body: &str) -> Gd<Node> {
        let size = match declarations.contains("local_size") {
            true => "",
            false => "layout(local_size_x = 64) in;",
        };
        let source = format!(
            "#version 450\n{declarations}\n{size}\nvoid main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"
        );
        let shader = sources::compile(&source, Language::Glsl, "self_test");
        let name = format!("Kernel{}", self.pipeline.get_child_count());
        self.add("ComputeKernel", &name, vdict! { "shader" => &shader })
    }

    pub fn run(&mut self) {
        self.ask(&self.pipeline.clone(), "run", &[]);
    }

    /// Calls a method that returns a job.
    pub fn ask(&mut self, node: &Gd<Node>, method: &str, arguments: &[Variant]) {
        self.jobs.push(node.clone().call(method, arguments).to());
    }

    pub fn run_and_read(&mut self, nodes: &[&Gd<Node>]) {
        self.run();
        nodes.iter().for_each(|node| self.ask(node, "read", &[]));
    }

    pub fn has_jobs(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub fn is_done(&self) -> bool {
        let mut jobs = self.jobs.iter().cloned();
        jobs.all(|mut job| job.call("is_done", &[]).booleanize())
    }

    pub fn wait(&self) {
        for mut job in self.jobs.iter().cloned() {
            job.call("wait", &[]);
        }
    }

    /// Each job's result, or the first error.
    pub fn results(&self) -> Result<VarArray, String> {
        let result = |job: &Gd<RefCounted>| match job.get("error_message").to_string() {
            message if message.is_empty() => Ok(job.get("result")),
            message => Err(message),
        };
        self.jobs.iter().map(result).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.pipeline.clone().free();
    }
}
