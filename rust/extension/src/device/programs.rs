//! The engine's shaders and pipelines. The compile threads make them, and each device frees its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use compute_nodes_runtime::{Bytecode, Executable, Fault, Lane, Program, ProgramSource};
use godot::classes::rendering_device::ShaderStage;
use godot::classes::{RdShaderSpirv, RenderingDevice};
use godot::prelude::*;
use parking_lot::Mutex;

use super::gpu::{Gpu, refused};
use super::graphics_api::{GraphicsApi, engine_version};
use super::limits_of;

#[derive(Clone, Copy)]
pub struct Pipeline {
    pub shader: Rid,
    pub pipeline: Rid,
    pub push_size: usize,
    /// A helper is held for no node or job, so the statistics leave it out.
    is_counted: bool,
}

/// What has yet to be freed on each GPU lane, by the shader's RID.
static MADE: [Mutex<BTreeMap<u64, Pipeline>>; 2] = [const { Mutex::new(BTreeMap::new()) }; 2];

pub fn compile(
    rd: &mut Gd<RenderingDevice>,
    program: &Program,
    code: &Bytecode,
) -> Result<Executable, Fault> {
    let is_helper = matches!(program.source, ProgramSource::Helper(_));
    let spirv = if is_helper {
        code.as_it_is()
    } else {
        code.for_gpu(program.has_guard)
    };
    // The run was planned for the main device, and a local one may be another GPU.
    if program.lane != Lane::Frame {
        code.check_limits(&limits_of(rd))?;
    }
    GraphicsApi::current().check(rd, &spirv)?;
    let shader = create_shader(rd, spirv, &program.label);
    if !shader.is_valid() {
        return Err(refused("the shader"));
    }
    let made = Pipeline {
        shader,
        pipeline: rd.compute_pipeline_create(shader),
        push_size: push_size(code),
        is_counted: !is_helper,
    };
    if !made.pipeline.is_valid() {
        // Only the device's own thread may free the shader, which it does when it closes.
        MADE[program.lane as usize].lock().insert(
            shader.to_u64(),
            Pipeline {
                is_counted: false,
                ..made
            },
        );
        return Err(refused("to compile the shader"));
    }
    rd.set_resource_name(made.pipeline, &*program.label);
    if made.is_counted {
        Gpu::count(made.shader, 0);
        Gpu::count(made.pipeline, 0);
    }
    MADE[program.lane as usize]
        .lock()
        .insert(shader.to_u64(), made);
    Ok(Arc::new(made))
}

pub fn create_shader(rd: &mut RenderingDevice, spirv: Vec<u8>, label: &str) -> Rid {
    let mut stages = RdShaderSpirv::new_gd();
    stages.set_stage_bytecode(ShaderStage::COMPUTE, &spirv.into());
    rd.shader_create_from_spirv_ex(&stages).name(label).done()
}

/// Godot 4.7 wants the push constants' exact size; earlier versions want it padded to 16.
pub fn push_size(code: &Bytecode) -> usize {
    let exact = code
        .interface()
        .push_constants
        .as_ref()
        .map_or(0, |push| push.block.size() as usize);
    exact.next_multiple_of(if engine_version() < 0x04_07_00 { 16 } else { 4 })
}

impl Pipeline {
    pub fn of(executable: &Executable) -> Self {
        *executable
            .downcast_ref()
            .expect("it was compiled for a GPU")
    }

    pub fn free(self, gpu: &mut Gpu) {
        if MADE[gpu.lane as usize]
            .lock()
            .remove(&self.shader.to_u64())
            .is_none()
        {
            return;
        }
        // The pipeline goes with its shader.
        gpu.rd.free_rid(self.shader);
        if self.is_counted {
            (0..2).for_each(|_| Gpu::uncount(0));
        }
    }
}

pub fn free_all(gpu: &mut Gpu) {
    let made: Vec<_> = MADE[gpu.lane as usize].lock().values().copied().collect();
    made.into_iter().for_each(|pipeline| pipeline.free(gpu));
}

const _: () = assert!((Lane::Frame as usize) < 2 && (Lane::Background as usize) < 2);
