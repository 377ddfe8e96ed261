//! The two kernels that the executors use themselves. A device compiles each on first use.

use std::sync::OnceLock;

use compute_nodes_runtime::Fault;
use compute_nodes_shader::{GlslOptions, Module, compile_glsl};
use godot::classes::rendering_device::UniformType;
use godot::prelude::*;

use super::gpu::{Gpu, Groups, Pipeline, uniform};

#[derive(Clone, Copy)]
pub enum Builtin {
    Count,
    Rows,
}

const SOURCES: [(&str, &str); 2] = [
    (
        "Compute Nodes count",
        include_str!("../../../../shaders/device/count.glsl"),
    ),
    (
        "Compute Nodes rows",
        include_str!("../../../../shaders/device/rows.glsl"),
    ),
];
static MODULES: [OnceLock<Module>; 2] = [const { OnceLock::new() }; 2];

#[derive(Default)]
pub struct Builtins([Option<Pipeline>; 2]);

impl Builtins {
    fn pipeline(&mut self, gpu: &mut Gpu, builtin: Builtin) -> Result<Pipeline, Fault> {
        if let Some(pipeline) = self.0[builtin as usize] {
            return Ok(pipeline);
        }
        let (name, source) = SOURCES[builtin as usize];
        let module = MODULES[builtin as usize].get_or_init(|| {
            let spirv =
                compile_glsl(source, &GlslOptions::default()).expect("a built-in kernel compiles");
            Module::parse(&spirv).expect("a built-in kernel parses")
        });
        let pipeline = gpu.compile(&module.to_bytes(), module.interface(), name)?;
        Ok(*self.0[builtin as usize].insert(pipeline))
    }

    /// The uniform set for a kernel's two buffers.
    pub fn create_set(
        &mut self,
        gpu: &mut Gpu,
        builtin: Builtin,
        buffers: [Rid; 2],
    ) -> Result<Rid, Fault> {
        let pipeline = self.pipeline(gpu, builtin)?;
        let uniforms =
            [0, 1].map(|i| uniform(UniformType::STORAGE_BUFFER, i, &[buffers[i as usize]]));
        gpu.create_set(&uniforms, &pipeline, 0)
    }

    pub fn run(
        &mut self,
        gpu: &mut Gpu,
        builtin: Builtin,
        set: Rid,
        arguments: &[u32],
        groups: u32,
    ) -> Result<(), Fault> {
        let pipeline = self.pipeline(gpu, builtin)?;
        // A release build of the engine crashes on a dead set.
        if !gpu.rd.uniform_set_is_valid(set) {
            return Err(Fault::invalid("a borrowed RID has been freed"));
        }
        gpu.dispatch(
            &pipeline,
            &[(0, set)],
            bytemuck::cast_slice(arguments),
            Groups::Direct([groups, 1, 1]),
        )
    }

    pub fn free_all(&mut self, gpu: &mut Gpu) {
        for pipeline in std::mem::take(&mut self.0).into_iter().flatten() {
            gpu.rd.free_rid(pipeline.shader);
        }
    }
}
