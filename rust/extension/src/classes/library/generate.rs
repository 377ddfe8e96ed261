//! `ComputeNoise.generate`, and reading what it needs from the engine.

use std::sync::Arc;

use compute_nodes_graph::run_algorithm;
use compute_nodes_runtime::library::{Lattice, Noise, NoiseSettings};
use compute_nodes_runtime::{Fault, Job, Part, Workspace};
use godot::classes::FastNoiseLite;
use godot::prelude::*;

use crate::classes::job::Decoder;
use crate::convert::{describe, enum_number, readout_to_variant, to_extent, to_lane};
use crate::device::runtime;
use crate::engine::Tree;

const LABEL: &str = "ComputeNoise.generate";

pub fn settings_of(noise: &Gd<FastNoiseLite>, period: Vector3) -> NoiseSettings {
    NoiseSettings {
        noise_type: enum_number(noise, "get_noise_type") as u32,
        seed: noise.get_seed(),
        frequency: noise.get_frequency(),
        offset: noise.get_offset().to_array(),
        fractal_type: enum_number(noise, "get_fractal_type") as u32,
        octaves: noise.get_fractal_octaves(),
        lacunarity: noise.get_fractal_lacunarity(),
        gain: noise.get_fractal_gain(),
        weighted_strength: noise.get_fractal_weighted_strength(),
        ping_pong_strength: noise.get_fractal_ping_pong_strength(),
        distance_function: enum_number(noise, "get_cellular_distance_function") as u32,
        jitter: noise.get_cellular_jitter(),
        return_type: enum_number(noise, "get_cellular_return_type") as u32,
        warp_enabled: noise.is_domain_warp_enabled(),
        warp_type: enum_number(noise, "get_domain_warp_type") as u32,
        warp_amplitude: noise.get_domain_warp_amplitude(),
        warp_frequency: noise.get_domain_warp_frequency(),
        warp_fractal_type: enum_number(noise, "get_domain_warp_fractal_type") as u32,
        warp_octaves: noise.get_domain_warp_fractal_octaves(),
        warp_lacunarity: noise.get_domain_warp_fractal_lacunarity(),
        warp_gain: noise.get_domain_warp_fractal_gain(),
        period: period.to_array(),
    }
}

/// A size, and whether it is 3D.
pub fn size_of(size: &Variant) -> Result<([u32; 3], bool), Fault> {
    match size.get_type() {
        kind @ (VariantType::VECTOR2I | VariantType::VECTOR3I) => {
            Ok((to_extent("size", size)?, kind == VariantType::VECTOR3I))
        }
        _ => Err(Fault::must_be(
            "size",
            "a Vector2i or a Vector3i",
            describe(size),
        )),
    }
}

pub fn generate(
    noise: &Variant,
    size: &Variant,
    origin: Vector3,
    step: f64,
    backend: i64,
    period: Vector3,
) -> Result<(Arc<Job>, Decoder), Fault> {
    let at_call = |fault: Fault| fault.at(LABEL);
    let wrong_noise = |_| at_call(Fault::must_be("noise", "a FastNoiseLite", describe(noise)));
    let settings = settings_of(&noise.try_to().map_err(wrong_noise)?, period);
    let ((size, is_3d), lane) = (
        size_of(size).map_err(at_call)?,
        to_lane(backend).map_err(at_call)?,
    );
    let lattice = Lattice {
        size,
        is_3d,
        origin: origin.to_array(),
        step,
    };

    let output = runtime().change(|state| state.new_buffer(LABEL));
    runtime().change(|state| state.mark_temporary(output.id()));
    let noise = Noise {
        settings,
        lattice,
        output: output.id(),
    };
    let submitted = run_algorithm(
        &Tree,
        (LABEL.into(), lane),
        &Arc::new(Workspace::temporary()),
        noise,
        &[(output.id(), Part::ALL)],
    );
    drop(output);
    runtime().change(|state| state.collect_garbage());
    let (job, mut readings) = submitted?;
    let decode = move || {
        readings
            .remove(0)
            .finish()
            .and_then(|samples| readout_to_variant(&samples))
            .map_err(at_call)
    };
    Ok((job, Box::new(decode)))
}
