//! `ComputeNoise.generate`, and reading what it needs from the engine.

use std::sync::Arc;

use compute_nodes_runtime::library::{Lattice, Noise, NoiseSettings, Workspace};
use compute_nodes_runtime::{Fault, Job, Part, Reading};
use godot::classes::FastNoiseLite;
use godot::prelude::*;

use crate::cache::Cache;
use crate::classes::ComputeJob;
use crate::context::{backend_lane, effective_lane, runtime};
use crate::convert::{describe, readout_to_variant, to_extent};

const LABEL: &str = "ComputeNoise.generate";

static CACHE: Cache<Workspace> = Cache::new();

pub fn release_cache() {
    CACHE.release();
}

pub fn expire_cache() {
    CACHE.expire();
}

pub fn settings_of(noise: &Gd<FastNoiseLite>) -> NoiseSettings {
    NoiseSettings {
        noise_type: noise.get_noise_type().ord() as u32,
        seed: noise.get_seed(),
        frequency: noise.get_frequency(),
        offset: noise.get_offset().to_array(),
        fractal_type: noise.get_fractal_type().ord() as u32,
        octaves: noise.get_fractal_octaves(),
        lacunarity: noise.get_fractal_lacunarity(),
        gain: noise.get_fractal_gain(),
        weighted_strength: noise.get_fractal_weighted_strength(),
        ping_pong_strength: noise.get_fractal_ping_pong_strength(),
        distance_function: noise.get_cellular_distance_function().ord() as u32,
        jitter: noise.get_cellular_jitter(),
        return_type: noise.get_cellular_return_type().ord() as u32,
        warp_enabled: noise.is_domain_warp_enabled(),
        warp_type: noise.get_domain_warp_type().ord() as u32,
        warp_amplitude: noise.get_domain_warp_amplitude(),
        warp_frequency: noise.get_domain_warp_frequency(),
        warp_fractal_type: noise.get_domain_warp_fractal_type().ord() as u32,
        warp_octaves: noise.get_domain_warp_fractal_octaves(),
        warp_lacunarity: noise.get_domain_warp_fractal_lacunarity(),
        warp_gain: noise.get_domain_warp_fractal_gain(),
    }
}

/// A size, and whether it is 3D.
pub fn size_of(size: &Variant) -> Result<([u32; 3], bool), Fault> {
    match size.get_type() {
        kind @ (VariantType::VECTOR2I | VariantType::VECTOR3I) => {
            Ok((to_extent("size", size)?, kind == VariantType::VECTOR3I))
        }
        _ => Err(Fault::invalid(format!(
            "size must be a Vector2i or a Vector3i, but got {}",
            describe(size)
        ))),
    }
}

pub fn generate(
    noise: &Variant,
    size: &Variant,
    origin: Vector3,
    step: f64,
    backend: i64,
) -> Gd<ComputeJob> {
    ComputeJob::reading(match submit(noise, size, origin, step, backend) {
        Ok((job, reading)) => Ok((
            job,
            Box::new(move || Ok(readout_to_variant(&reading.finish()?))),
        )),
        Err(fault) => Err(fault.at(LABEL)),
    })
}

fn submit(
    noise: &Variant,
    size: &Variant,
    origin: Vector3,
    step: f64,
    backend: i64,
) -> Result<(Arc<Job>, Reading), Fault> {
    let noise = noise.try_to::<Gd<FastNoiseLite>>().map_err(|_| {
        Fault::invalid(format!(
            "noise must be a FastNoiseLite, but got {}",
            describe(noise)
        ))
    })?;
    let (size, is_3d) = size_of(size)?;
    let lattice = Lattice {
        size,
        is_3d,
        origin: origin.to_array(),
        step,
    };
    let (settings, lane) = (settings_of(&noise), effective_lane(backend_lane(backend)?));

    let mut cache = CACHE.lock();
    let workspace = &mut *cache;
    let mut state = runtime().lock();
    let output = state.new_buffer(LABEL);
    let algorithm = Noise {
        settings,
        lattice,
        output: output.id(),
    };
    let submitted = workspace
        .compose(runtime(), &mut state, (&LABEL.into(), lane), &algorithm)
        .and_then(|mut passes| {
            let plan = state.plan_read(output.id(), Part::ALL)?;
            let mut draft = state.begin(passes.commands())?;
            let recorded = passes.record(&mut state, &mut draft);
            let reading = state.read(&mut draft, plan);
            Ok((state.submit(draft, recorded), reading))
        });
    // Unlocking the state may call the engine, and so a script that generates more.
    drop((cache, output));
    state.collect_garbage();
    submitted
}
