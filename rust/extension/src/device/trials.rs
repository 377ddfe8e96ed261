//! Tries a device with kernels whose results are known. Each trial makes a device of its own and waits
//! for it, so they are for the compile threads. Only the render thread could record on the main one.

use std::sync::OnceLock;

use compute_nodes_runtime::library::Trial;
use compute_nodes_runtime::{Fault, Lane};
use godot::classes::RenderingDevice;
use godot::classes::rendering_device::UniformType;
use godot::prelude::*;

use super::gpu::uniform;
use super::graphics_api::GraphicsApi;
use super::{background, main_device, programs, runtime};

/// That is reported of Intel's under Direct3D 12 before Godot 4.7 (godotengine/godot#116053). A device
/// that cannot be tried is trusted.
pub fn are_barriers_broken() -> bool {
    static ARE_BROKEN: OnceLock<bool> = OnceLock::new();
    *ARE_BROKEN.get_or_init(|| {
        let Some((device, false)) = run(Trial::of_barriers()) else {
            return false;
        };
        runtime().give_up_barriers(format!(
            "barrier() gives wrong results on {device}, so the library's stages and kernels with barriers run \
            on the CPU. A newer Godot, a newer driver or the Vulkan driver may mend that"
        ));
        true
    })
}

/// A device that cannot be tried goes without, which only costs time.
pub fn has_subgroups(lane: Lane) -> bool {
    static OUTCOME: OnceLock<Option<(String, bool)>> = OnceLock::new();
    if lane == Lane::Cpu || are_barriers_broken() {
        return false;
    }
    let Some((device, true)) = OUTCOME.get_or_init(|| run(Trial::of_subgroups())) else {
        return false;
    };
    // A local device may be another GPU than the main one.
    lane != Lane::Frame || main_device().is_some_and(|rd| rd.get_device_name() == device.as_str())
}

/// The device's name and whether it gave the right result, if it could be tried.
fn run(trial: Result<Trial, Fault>) -> Option<(String, bool)> {
    let (trial, mut rd) = (trial.ok()?, background::create_device()?);
    let outcome = passes(&mut rd, &trial).map(|passed| (rd.get_device_name().to_string(), passed));
    rd.free();
    outcome
}

fn passes(rd: &mut Gd<RenderingDevice>, trial: &Trial) -> Option<bool> {
    let spirv = trial.code.as_it_is();
    GraphicsApi::current().check(rd, &spirv).ok()?;
    let shader = programs::create_shader(rd, spirv, "Compute Nodes trial");
    shader.is_valid().then_some(())?;
    let buffers = Vec::from_iter(trial.buffers.iter().map(|words| {
        let bytes = PackedByteArray::from(bytemuck::cast_slice::<_, u8>(words));
        rd.storage_buffer_create_ex(bytes.len() as u32)
            .data(&bytes)
            .done()
    }));
    let ports = trial.code.interface().ports.iter().zip(&trial.ports);
    let uniforms = ports.map(|(port, buffer)| {
        uniform(
            UniformType::STORAGE_BUFFER,
            port.binding,
            &[buffers[*buffer]],
        )
    });
    let set = rd.uniform_set_create(&uniforms.collect(), shader, 0);
    let pipeline = rd.compute_pipeline_create(shader);
    let passed = (set.is_valid() && pipeline.is_valid()).then(|| {
        let (list, size) = (rd.compute_list_begin(), programs::push_size(&trial.code));
        rd.compute_list_bind_compute_pipeline(list, pipeline);
        rd.compute_list_bind_uniform_set(list, set, 0);
        rd.compute_list_set_push_constant(list, &trial.push_constants[..size].into(), size as u32);
        rd.compute_list_dispatch(list, trial.groups, 1, 1);
        rd.compute_list_end();
        let result = rd.buffer_get_data(buffers[Trial::RESULT]);
        result.as_slice() == bytemuck::cast_slice::<_, u8>(&trial.expected)
    });
    buffers
        .into_iter()
        .chain([shader])
        .for_each(|rid| rd.free_rid(rid));
    passed
}
