//! The values of a FastNoiseLite on a lattice.

use std::sync::LazyLock;

use super::column::{Column, Number, Role};
use super::{Algorithm, Recipe};
use crate::data::MAX_BUFFER_BYTES;
use crate::library::error::LibraryError;
use crate::{Fault, Operation, ResourceId, kernels, volume};

/// Each octave is a loop in every invocation, and those past 24 add nothing that a float holds.
const MAX_OCTAVES: i32 = 64;
const MAX_SAMPLES: u64 = MAX_BUFFER_BYTES as u64 / 4;
/// The samples that a workgroup of `noise.glsl` takes.
pub const NOISE_PATCH: [u32; 3] = [32, 8, 1];
const CELLULAR: u32 = 2;

/// The properties of a FastNoiseLite, with its enums as their numbers, and a period.
#[derive(Clone, Copy, Debug)]
pub struct NoiseSettings {
    pub noise_type: u32,
    pub seed: i32,
    pub frequency: f32,
    pub offset: [f32; 3],
    pub fractal_type: u32,
    pub octaves: i32,
    pub lacunarity: f32,
    pub gain: f32,
    pub weighted_strength: f32,
    pub ping_pong_strength: f32,
    pub distance_function: u32,
    pub jitter: f32,
    pub return_type: u32,
    pub warp_enabled: bool,
    pub warp_type: u32,
    pub warp_amplitude: f32,
    pub warp_frequency: f32,
    pub warp_fractal_type: u32,
    pub warp_octaves: i32,
    pub warp_lacunarity: f32,
    pub warp_gain: f32,
    pub period: [f32; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub size: [u32; 3],
    pub is_3d: bool,
    pub origin: [f32; 3],
    pub step: f64,
}

#[derive(Clone, Debug)]
pub struct Noise {
    pub settings: NoiseSettings,
    pub lattice: Lattice,
    pub output: ResourceId,
}

/// The include's two tables, laid out as `noise.glsl` reads them.
static VECTORS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let table = |declaration: &str| {
        let (_, rest) = kernels::include("noise.glslinc")
            .and_then(|include| include.split_once(declaration))
            .expect("the include has the table");
        let (body, _) = rest.split_once(';').expect("the table ends");
        let numbers = body
            .split(['{', '}', ','])
            .filter_map(|number| number.trim().parse().ok());
        numbers.collect::<Vec<f32>>()
    };
    let spatial = table("NOISE_VECTORS_3D[256] =");
    let padded = spatial.chunks(3).flat_map(|v| [v[0], v[1], v[2], 0.0]);
    table("NOISE_VECTORS_2D[256] =")
        .into_iter()
        .chain(padded)
        .collect()
});

/// As `noise_fractal_scale()`, but a GPU's division may be off by the bit that a warp magnifies.
fn fractal_scale(octaves: i32, gain: f32) -> f32 {
    let amplitudes = std::iter::successors(Some(1.0), |amplitude| Some(amplitude * gain.abs()));
    1.0 / amplitudes.take(octaves.max(1) as usize).sum::<f32>()
}

pub fn check_period(period: [f32; 3]) -> Result<(), Fault> {
    match period.iter().all(|side| side.is_finite() && *side >= 0.0) {
        true => Ok(()),
        false => Err(Fault::must_be(
            "period",
            "finite and not negative",
            format_args!("{period:?}"),
        )),
    }
}

impl NoiseSettings {
    pub(super) fn check(&self) -> Result<(), Fault> {
        let most = MAX_OCTAVES as u32;
        let bounded = [
            ("noise_type", self.noise_type, 5),
            ("fractal_type", self.fractal_type, 3),
            ("fractal_octaves", self.octaves.max(0) as u32, most),
            ("cellular_distance_function", self.distance_function, 3),
            ("cellular_return_type", self.return_type, 6),
            ("domain_warp_type", self.warp_type, 2),
            ("domain_warp_fractal_type", self.warp_fractal_type, 2),
            (
                "domain_warp_fractal_octaves",
                self.warp_octaves.max(0) as u32,
                most,
            ),
        ];
        if let Some((name, value, most)) = bounded.into_iter().find(|(_, value, most)| value > most)
        {
            return Err(Fault::must_be(
                format_args!("the noise's {name}"),
                format_args!("from 0 to {most}"),
                value as i32,
            ));
        }
        check_period(self.period)?;
        let offsets = self.offset.map(|offset| ("offset", offset));
        match self
            .floats()
            .into_iter()
            .chain(offsets)
            .find(|(_, value)| !value.is_finite())
        {
            Some((name, value)) => Err(Fault::must_be(
                format_args!("the noise's {}", name.replace('_', " ")),
                "finite",
                value,
            )),
            None => Ok(()),
        }
    }

    fn floats(&self) -> [(&'static str, f32); 10] {
        [
            ("frequency", self.frequency),
            ("lacunarity", self.lacunarity),
            ("gain", self.gain),
            ("weighted_strength", self.weighted_strength),
            ("ping_pong_strength", self.ping_pong_strength),
            ("jitter", self.jitter),
            ("warp_amplitude", self.warp_amplitude),
            ("warp_frequency", self.warp_frequency),
            ("warp_lacunarity", self.warp_lacunarity),
            ("warp_gain", self.warp_gain),
        ]
    }
}

impl Lattice {
    pub fn check(&self) -> Result<(), Fault> {
        let Self {
            size, origin, step, ..
        } = self;
        if volume(*size) > MAX_SAMPLES {
            return Err(LibraryError::TooManySamples(*size, MAX_SAMPLES).into());
        }
        if !origin.iter().all(|x| x.is_finite()) || !(*step as f32).is_finite() {
            return Err(Fault::must_be(
                "origin and step",
                "finite",
                format_args!("{origin:?} and {step}"),
            ));
        }
        Ok(())
    }

    /// Its x values, then its y and z values.
    pub(super) fn coordinates(&self) -> Vec<f32> {
        (0..3).flat_map(|axis| self.along(axis)).collect()
    }

    fn along(&self, axis: usize) -> impl Iterator<Item = f32> {
        let (origin, step) = (f64::from(self.origin[axis]), self.step);
        // A Vector3 rounds a chunk's origin. Where that is all that parts it from a multiple of the
        // step, the multiple is meant, and chunks that share a sample then agree on every bit.
        let steps = (origin / step).round();
        let multiple = steps * step;
        let is_rounded = [step, multiple].iter().any(|x| f64::from(*x as f32) != *x);
        let is_multiple =
            is_rounded && (multiple - origin).abs() <= origin.abs() * f64::from(f32::EPSILON) * 1.5;
        let (origin, first) = if is_multiple {
            (0.0, steps)
        } else {
            (origin, 0.0)
        };
        (0..self.size[axis]).map(move |i| (origin + (first + f64::from(i)) * step) as f32)
    }
}

impl Recipe<'_, '_> {
    pub(super) fn sample_noise(
        &mut self,
        settings: &NoiseSettings,
        lattice: &Lattice,
        to: Column,
    ) -> Result<(), Fault> {
        if volume(lattice.size) == 0 {
            return Ok(());
        }
        // Options that do not apply are zero, so that changing them compiles nothing.
        let if_cellular =
            |option: u32| (option * u32::from(settings.noise_type == CELLULAR)) as i32;
        let if_warped = |option: u32| (option * u32::from(settings.warp_enabled)) as i32;
        let noise = kernels::Noise {
            vectors_3d: self.table("vectors", &VECTORS)?.into(),
            coordinates: self.table("coordinates", &lattice.coordinates())?.into(),
            target: to.port(),
            is_3d: lattice.is_3d,
            noise_type: settings.noise_type as i32,
            fractal_type: settings.fractal_type as i32,
            distance_function: if_cellular(settings.distance_function),
            return_type: if_cellular(settings.return_type),
            warp_enabled: settings.warp_enabled,
            warp_type: if_warped(settings.warp_type),
            warp_fractal_type: if_warped(settings.warp_fractal_type),
            weighted: settings.weighted_strength != 0.0,
            periodic: settings.period != [0.0; 3],
            size: lattice.size,
            seed: settings.seed,
            offset: settings.offset,
            frequency: settings.frequency,
            to: to.place(),
            scales: [
                fractal_scale(settings.octaves, settings.gain),
                fractal_scale(settings.warp_octaves, settings.warp_gain),
            ],
            octaves: settings.octaves,
            lacunarity: settings.lacunarity,
            gain: settings.gain,
            weighted_strength: settings.weighted_strength,
            ping_pong_strength: settings.ping_pong_strength,
            jitter: settings.jitter,
            warp_amplitude: settings.warp_amplitude,
            warp_frequency: settings.warp_frequency,
            warp_octaves: settings.warp_octaves,
            warp_lacunarity: settings.warp_lacunarity,
            warp_gain: settings.warp_gain,
            period: settings.period,
        };
        self.add(
            std::array::from_fn(|axis| lattice.size[axis].div_ceil(NOISE_PATCH[axis])),
            noise,
        )
    }
}

impl Algorithm for Noise {
    fn compose(&self, recipe: &mut Recipe) -> Result<(), Fault> {
        self.settings.check()?;
        self.lattice.check()?;
        let count = volume(self.lattice.size) as u32;
        let to = recipe.fit_numbers(Role("output", self.output), Number::FLOAT, count)?;
        recipe.push(Operation::ReviveAll(self.output));
        recipe.sample_noise(&self.settings, &self.lattice, to)
    }
}
