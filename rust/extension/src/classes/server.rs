use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::data::MAX_BUFFER_BYTES;
use compute_nodes_runtime::{
    Fault, MAX_COMMANDS, MAX_HISTORY, MAX_JOBS, MAX_PUSH_CONSTANT_BYTES, MAX_QUEUED_BYTES,
};
use compute_nodes_shader::source::Language;
use godot::builtin::AnyDictionary;
use godot::classes::{Performance, RdShaderFile};
use godot::prelude::*;

use super::ComputeJob;
use super::one_call::Call;
use crate::convert::{self, Optional};
use crate::device::{self, runtime};
use crate::{log, sources};

const MAX_CPU_THREADS: i64 = 256;

/// Runs a compute shader in one call, and reports on the device.
///
/// ```gdscript
/// var shader = preload("res://double_it.comp")
/// var out = await ComputeServer.run(shader, {data = PackedFloat32Array([1, 2, 3])}).wait_async()
/// print(out.data)  # [2.0, 4.0, 6.0]
/// ```
#[derive(GodotClass)]
#[class(init, singleton)]
pub struct ComputeServer {
    /// How many threads [constant BACKEND_CPU] uses, up to 256; 0 is one for each core.
    #[var(get, set)]
    cpu_threads: PhantomVar<i64>,
    base: Base<Object>,
}

#[godot_api]
impl ComputeServer {
    /// The enclosing pipeline's backend, or else [constant BACKEND_FRAME].
    #[constant]
    const BACKEND_AUTO: i32 = convert::BACKEND_AUTO;
    /// The engine's own device, in step with its frames. Reads arrive two or three frames later.
    #[constant]
    const BACKEND_FRAME: i32 = convert::BACKEND_FRAME;
    /// A second device on a thread of its own, for long jobs that must not lengthen a frame.
    #[constant]
    const BACKEND_BACKGROUND: i32 = convert::BACKEND_BACKGROUND;
    /// The processor's vector units and threads. With no device, every backend means this one.
    #[constant]
    const BACKEND_CPU: i32 = convert::BACKEND_CPU;
    /// Vulkan GLSL, for [method compile].
    #[constant]
    const LANGUAGE_GLSL: i32 = 0;
    /// WGSL, for [method compile]. The entry point may have any name; several become versions.
    #[constant]
    const LANGUAGE_WGSL: i32 = 1;

    /// Emitted for each line that a shader prints with `debugPrintfEXT`, as the Output panel shows it.
    #[signal]
    fn printed(text: GString);

    /// Dispatches [param shader] once, from any thread. The keys of [param inputs] name ports or
    /// parameters. A port takes data, an element count (for a zeroed output) or a resource;
    /// an image port takes an [Image] or a size too.
    /// [param size] is as for [method ComputeKernel.dispatch]. The job's result maps the key of
    /// each writable port that was given data or a count to its data. [param version] picks an
    /// entry of the shader's `#[versions]` section, or a WGSL entry point.
    #[func]
    fn run(
        &self,
        shader: Variant,
        inputs: AnyDictionary,
        #[opt(default = Optional::nil())] size: Optional,
        #[opt(default = i64::from(convert::BACKEND_BACKGROUND))] backend: i64,
        #[opt(default = "")] version: StringName,
    ) -> Gd<ComputeJob> {
        ComputeJob::reading(
            Call {
                shader: &shader,
                inputs: &inputs,
                size: &size.0,
                backend,
                version,
            }
            .submit(),
        )
    }

    /// Compiles a shader from text, on any thread and with no device. [param language] is one of
    /// the `LANGUAGE_*` constants. GLSL needs no `#[compute]` line, and its
    /// includes may nest; a relative path starts from `res://`. A mistake is logged with
    /// its line, and kept in the result's [member RDShaderFile.base_error].
    /// ```gdscript
    /// $Double.shader = ComputeServer.compile("""#version 450
    /// layout(local_size_x = 64) in;
    /// layout(binding = 0) buffer Data { float data[]; };
    /// void main() { data[gl_GlobalInvocationID.x] *= 2.0; }""")
    /// ```
    #[func]
    fn compile(&self, source: GString, #[opt(default = 0)] language: i64) -> Gd<RdShaderFile> {
        let source = source.to_string();
        let file = match i32::try_from(language) {
            Ok(Self::LANGUAGE_GLSL) => sources::compile(&source, Language::Glsl, "source"),
            Ok(Self::LANGUAGE_WGSL) => sources::compile(&source, Language::Wgsl, "source"),
            _ => sources::broken(&format!(
                "language must be one of LANGUAGE_*, but got {language}"
            )),
        };
        let error = file.get_base_error();
        if !error.is_empty() {
            godot_error!("ComputeServer.compile: {error}");
        }
        file
    }

    /// Runs each library stage and each kind of port and transfer on the device, and compares them
    /// with the CPU backend. It takes a few seconds, and works in an exported game. The job's result
    /// has `passed`, and `report`: a text for a bug report, with the engine, the driver, the limits
    /// and the timings. Only for the main thread.
    /// ```gdscript
    /// var outcome = await ComputeServer.self_test().wait_async()
    /// print(outcome.report)
    /// ```
    #[func]
    fn self_test(&self) -> Gd<ComputeJob> {
        ComputeJob::reading(super::self_test::start())
    }

    /// Frees the compiled shaders that [method run] keeps for a few seconds after its last call.
    #[func]
    fn release_cached(&self) {
        runtime().programs.release_kept();
    }

    #[func]
    fn get_cpu_threads(&self) -> i64 {
        device::CPU_THREADS.load(Relaxed) as i64
    }

    #[func]
    fn set_cpu_threads(&self, threads: i64) {
        if (0..=MAX_CPU_THREADS).contains(&threads) {
            device::CPU_THREADS.store(threads as usize, Relaxed);
        } else {
            log::report(
                &Fault::must_be(
                    "cpu_threads",
                    format_args!("from 0 to {MAX_CPU_THREADS}"),
                    threads,
                )
                .at("ComputeServer"),
            );
        }
    }

    /// Whether there is a GPU device. There is none with `--headless` or the
    /// Compatibility renderer.
    #[func]
    fn has_device(&self) -> bool {
        runtime().has_device()
    }

    /// The limits that calls are checked against: `max_workgroup_count` and
    /// `max_workgroup_size` ([Vector3i]), `max_workgroup_invocations`,
    /// `max_shared_memory_bytes`, `max_uniform_block_bytes`,
    /// `max_sets`, `max_storage_buffers`, `max_storage_images`, `max_texture_size`, `max_texture_size_3d`,
    /// `max_texture_layers`, `max_push_constant_bytes`, `max_buffer_bytes`,
    /// `max_history`, `max_jobs`, `max_commands` and
    /// `max_queued_bytes`.
    #[func]
    fn get_limits(&self) -> VarDictionary {
        limits()
    }

    /// What the add-on holds and has moved: `live_rids` and `gpu_bytes`
    /// (held for nodes and jobs), `bytes_uploaded` and `bytes_downloaded`
    /// (your data, since the start) and `jobs_in_flight`. The debugger's Monitors tab
    /// shows the same.
    #[func]
    fn get_stats(&self) -> VarDictionary {
        STATS
            .iter()
            .map(|(name, read)| (name.to_variant(), (read() as i64).to_variant()))
            .collect()
    }
}

pub(super) fn limits() -> VarDictionary {
    let mut limits = vdict! {
        "max_push_constant_bytes" => MAX_PUSH_CONSTANT_BYTES as i64,
        "max_buffer_bytes" => MAX_BUFFER_BYTES as i64,
        "max_history" => MAX_HISTORY as i64,
        "max_jobs" => MAX_JOBS as i64,
        "max_commands" => MAX_COMMANDS as i64,
        "max_queued_bytes" => MAX_QUEUED_BYTES as i64,
    };
    if let Ok(device) = runtime().limits(runtime().place(None).lane) {
        let vector = |sides: [u32; 3]| Vector3i::from_array(sides.map(|side| side as i32));
        limits.set("max_workgroup_count", vector(device.max_groups));
        limits.set("max_workgroup_size", vector(device.max_local_size));
        limits.set("max_workgroup_invocations", device.max_invocations);
        limits.set("max_shared_memory_bytes", device.max_shared_bytes as i64);
        limits.set("max_uniform_block_bytes", device.max_uniform_bytes as i64);
        limits.set("max_sets", device.max_sets);
        limits.set("max_storage_buffers", device.max_storage_buffers);
        limits.set("max_storage_images", device.max_storage_images);
        limits.set("max_texture_size", device.max_texture_size);
        limits.set("max_texture_size_3d", device.max_texture_size_3d);
        limits.set("max_texture_layers", device.max_texture_layers);
    }
    limits
}

type Stat = (&'static str, fn() -> u64);

const STATS: [Stat; 5] = [
    ("live_rids", || device::live_rids() as u64),
    ("gpu_bytes", || device::gpu_bytes() as u64),
    ("bytes_uploaded", || {
        runtime().traffic.uploaded.load(Relaxed)
    }),
    ("bytes_downloaded", || {
        runtime().traffic.downloaded.load(Relaxed)
    }),
    ("jobs_in_flight", || {
        runtime().look().jobs_in_flight() as u64
    }),
];

fn monitor(stat: &str) -> String {
    format!("Compute Nodes/{stat}")
}

pub fn add_monitors() {
    for (name, read) in STATS {
        let reader = Callable::from_sync_fn(name, move |_| read() as i64);
        Performance::singleton().add_custom_monitor(&monitor(name), &reader);
    }
}

pub fn remove_monitors() {
    for (name, _) in STATS {
        Performance::singleton().remove_custom_monitor(&monitor(name));
    }
}
