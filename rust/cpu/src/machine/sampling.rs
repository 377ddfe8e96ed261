//! Filtered sampling, as Vulkan defines it.

use super::Machine;
use super::images::{Level, take_equal};
use super::kernels::Routine;
use crate::code::Step;
use crate::ir::{Op, Shape};
use crate::ops::math::to_int;
use crate::simd::{Chunk, LANES, LaneBits, SetBits, Simd, each_lane, lanes};
use crate::{Binding, Filter, Image, Repeat, Sampler};

type Texels = [Chunk; 4];

/// A chunk's request, the same for every mip level.
struct Lookup<'a> {
    shape: Shape,
    gather: Option<u8>,
    sampler: Sampler,
    /// From 0 to 1 across the image or the face.
    point: [Chunk; 3],
    offsets: [&'a Chunk; 3],
    /// The layer; for cubes, six times the cube plus the face.
    layer: Chunk,
}

/// What filtering one level works in; kept so that it is cleared only once.
#[derive(Default)]
struct Work {
    /// For each axis: the texel before the point and the one after, and how far it is between.
    sides: [[Chunk; 2]; 3],
    weights: [Chunk; 3],
    taps: [Texels; 4],
    slices: [Texels; 2],
}

pub struct Sample;

impl Routine for Sample {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Sample { shape, gather }) = step.op else {
            return;
        };
        let bindings = machine.context.dispatch.bindings;
        let mut left = machine.mask_for(step);
        while let Some(([slot, sampler], mask)) =
            machine.take_agreeing([step.args[0], step.args[1]], &mut left)
        {
            let (
                Some(image),
                Some(&(Binding::Sampler(mut sampler) | Binding::SampledTexture(_, mut sampler))),
            ) = (machine.image(slot), bindings.get(sampler as usize))
            else {
                machine.fill_lanes(step, &mask, [0; 4]);
                continue;
            };
            if image.format.is_integer() {
                (sampler.filter, sampler.mip_filter) = (Filter::Nearest, Filter::Nearest);
            }
            let mut work = Work::default();
            let mut result = [Chunk::ZERO; 4];
            for chunk in SetBits(mask.chunks) {
                let [u, v, w] = machine.coordinates(step, 3, chunk);
                let offsets = machine.coordinates(step, 7, chunk);
                let mut lookup = Lookup {
                    shape,
                    gather,
                    sampler,
                    point: [*u, *v, *w],
                    offsets,
                    layer: Chunk::ZERO,
                };
                lookup.find_layer(simd, image, machine.read(step.args[6], chunk));
                let levels = machine.read(step.args[2], chunk);
                lookup.sample(
                    simd,
                    image,
                    levels,
                    mask.lanes(chunk),
                    &mut work,
                    &mut result,
                );
                machine.write_lanes(simd, step, chunk, mask.lanes(chunk), &result);
            }
        }
    }
}

impl Lookup<'_> {
    #[inline(always)]
    fn is_cube(&self) -> bool {
        matches!(self.shape, Shape::Cube | Shape::Cubes)
    }

    #[inline(always)]
    fn find_layer<S: Simd>(&mut self, simd: S, image: &Image, layers: &Chunk) {
        if matches!(self.shape, Shape::Flat | Shape::Volume) {
            return;
        }
        let faces = if self.is_cube() { 6 } else { 1 };
        let last = (image.size[2] / faces) as i32 - 1;
        self.layer = lanes!(simd, lane => to_int(layers.float(lane).round_ties_even()).min(last).max(0) as u32 * faces);
        if self.is_cube() {
            let [x, y, z] = self.point;
            for lane in 0..LANES {
                let (face, [u, v]) = project([x.float(lane), y.float(lane), z.float(lane)]);
                self.layer[lane] += face;
                (self.point[0][lane], self.point[1][lane]) = (u.to_bits(), v.to_bits());
            }
        }
    }

    /// Fills the `active` lanes of `result`.
    #[inline(always)]
    fn sample<S: Simd>(
        &self,
        simd: S,
        image: &Image,
        wanted: &Chunk,
        active: LaneBits,
        work: &mut Work,
        result: &mut Texels,
    ) {
        let (mut first, mut beyond) = (Chunk::ZERO, Chunk::ZERO);
        if image.levels > 1 {
            let last = (image.levels - 1) as f32;
            let wanted = lanes!(simd, lane => wanted.float(lane).max(0.0).min(last));
            if self.sampler.mip_filter == Filter::Nearest {
                first = lanes!(simd, lane => whole((wanted.float(lane) - 0.5).ceil()));
            } else {
                first = lanes!(simd, lane => whole(wanted.float(lane).floor()));
                beyond = lanes!(simd, lane => wanted.float(lane) - wanted.float(lane).floor());
            }
        }
        let between_levels = simd.true_lanes(&lanes!(simd, lane => beyond.float(lane) > 0.0));
        for (further, mut left) in [(0, active), (1, active & between_levels)] {
            while let Some((level, lanes)) = take_equal(simd, &first, &mut left) {
                let Some(level) = Level::of(image, level + further, self.shape == Shape::Volume)
                else {
                    continue;
                };
                let texels = self.sample_level(simd, &level, lanes, work);
                for (result, texels) in result.iter_mut().zip(texels) {
                    *result = match (further, lanes == active) {
                        (0, true) => *texels,
                        (0, false) => texels.or_else(simd, lanes, result),
                        _ => mix(simd, result, texels, &beyond).or_else(simd, lanes, result),
                    };
                }
            }
        }
    }

    #[inline(always)]
    fn sample_level<'w, S: Simd>(
        &self,
        simd: S,
        level: &Level,
        active: LaneBits,
        work: &'w mut Work,
    ) -> &'w Texels {
        let Work {
            sides,
            weights,
            taps,
            slices,
        } = work;
        let linear = self.sampler.filter == Filter::Linear || self.gather.is_some();
        let axes = if self.shape == Shape::Volume { 3 } else { 2 };
        sides[2][0] = self.layer;
        for axis in 0..axes {
            let (size, point, offsets) = (level.size[axis], &self.point[axis], self.offsets[axis]);
            let shift = if linear { 0.5 } else { 0.0 };
            let at = lanes!(simd, lane => point.float(lane) * size as f32 - shift);
            weights[axis] = lanes!(simd, lane => at.float(lane) - at.float(lane).floor());
            let mut texel = lanes!(simd, lane => at.float(lane).floor() + offsets.int(lane) as f32);
            for side in &mut sides[axis][..1 + usize::from(linear)] {
                *side = match (self.is_cube(), linear) {
                    (true, true) => lanes!(simd, lane => to_int(texel.float(lane))),
                    (true, false) => wrap(simd, &texel, size, Repeat::Clamp),
                    (false, _) => wrap(simd, &texel, size, self.sampler.repeat),
                };
                texel = lanes!(simd, lane => texel.float(lane) + 1.0);
            }
        }

        let slice_count = if linear { axes - 1 } else { 1 };
        for (slice, blended) in slices[..slice_count].iter_mut().enumerate() {
            let mut corners = [0; 4];
            for (tap, texels) in taps[..if linear { 4 } else { 1 }].iter_mut().enumerate() {
                let at = [&sides[0][tap % 2], &sides[1][tap / 2], &sides[2][slice]];
                let mut indices = level.indices(simd, at);
                if self.is_cube() {
                    let off_face =
                        simd.true_lanes(&lanes!(simd, lane => indices[lane] == u32::MAX)) & active;
                    corners[tap] = cross_edges(level.size[0], at, off_face, &mut indices);
                }
                level.load(simd, &indices, active, texels);
            }
            if !linear {
                return &taps[0];
            }
            if self.is_cube() && !level.format.is_integer() {
                fill_corners(taps, corners);
            }
            if let Some(channel) = self.gather.map(usize::from) {
                *blended = [2, 3, 1, 0].map(|tap| taps[tap][channel]);
                continue;
            }
            for (channel, blended) in blended.iter_mut().enumerate() {
                let top = mix(simd, &taps[0][channel], &taps[1][channel], &weights[0]);
                let bottom = mix(simd, &taps[2][channel], &taps[3][channel], &weights[0]);
                *blended = mix(simd, &top, &bottom, &weights[1]);
            }
        }
        let [near, far] = slices;
        if slice_count == 2 {
            for (near, far) in near.iter_mut().zip(far) {
                *near = mix(simd, near, far, &weights[2]);
            }
        }
        near
    }
}

#[inline(always)]
fn mix<S: Simd>(simd: S, from: &Chunk, to: &Chunk, weight: &Chunk) -> Chunk {
    lanes!(simd, lane => S::mul_add(to.float(lane) - from.float(lane), weight.float(lane), from.float(lane)))
}

/// A whole number from 0 to 2^23, as an integer.
#[inline(always)]
fn whole(x: f32) -> u32 {
    (x + 8_388_608.0).to_bits() & 0x7f_ffff
}

/// Brings whole-numbered floats into the image, as integers.
#[inline(always)]
fn wrap<S: Simd>(simd: S, texels: &Chunk, size: u32, repeat: Repeat) -> Chunk {
    let size = size as f32;
    let period = if repeat == Repeat::Mirror {
        2.0 * size
    } else {
        size
    };
    let wrapped = match repeat {
        Repeat::Clamp => simd.pin(*texels),
        Repeat::Repeat | Repeat::Mirror => lanes!(simd, lane => {
            let texel = texels.float(lane) - period * (texels.float(lane) / period).floor();
            if texel < size { texel } else { period - 1.0 - texel }
        }),
    };
    lanes!(simd, lane => {
        let texel = if wrapped.float(lane) > 0.0 { wrapped.float(lane) } else { 0.0 };
        whole(if texel < size - 1.0 { texel } else { size - 1.0 })
    })
}

/// The face that a direction meets, and where on it, from 0 to 1.
#[inline(always)]
fn project([x, y, z]: [f32; 3]) -> (u32, [f32; 2]) {
    let flip = |value: f32, major: f32| if major < 0.0 { -value } else { value };
    let (axis, major, u, v) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2, z, flip(x, z), -y)
    } else if y.abs() >= x.abs() {
        (1, y, x, flip(z, y))
    } else {
        (0, x, flip(-z, x), -y)
    };
    let scale = 0.5 / major.abs();
    (
        2 * axis + u32::from(major < 0.0),
        [u * scale + 0.5, v * scale + 0.5],
    )
}

/// Points the lanes that fell off their face at the texel across the edge. Gives those that fell
/// off a corner, where there is none.
fn cross_edges(
    size: u32,
    [x, y, layer]: [&Chunk; 3],
    off_face: LaneBits,
    indices: &mut Chunk,
) -> LaneBits {
    let mut corners = 0;
    for lane in each_lane(off_face) {
        corners |= LaneBits::from(x[lane] >= size && y[lane] >= size) << lane;
        let [u, v] = [x, y].map(|texel| (2.0 * texel.int(lane) as f32 + 1.0) / size as f32 - 1.0);
        let direction = match layer[lane] % 6 {
            0 => [1.0, -v, -u],
            1 => [-1.0, -v, u],
            2 => [u, 1.0, v],
            3 => [u, -1.0, -v],
            4 => [u, -v, 1.0],
            _ => [-u, -v, -1.0],
        };
        let (face, point) = project(direction);
        let [x, y] = point.map(|along| ((along * size as f32) as u32).min(size - 1));
        indices[lane] = ((layer[lane] / 6 * 6 + face) * size + y) * size + x;
    }
    corners
}

/// Three faces meet at a corner, so the fourth texel is the mean of the other three.
fn fill_corners(taps: &mut [Texels; 4], corners: [LaneBits; 4]) {
    for (tap, lanes) in corners.into_iter().enumerate() {
        for (lane, channel) in
            each_lane(lanes).flat_map(|lane| (0..4).map(move |channel| (lane, channel)))
        {
            let others: f32 = (1..4)
                .map(|other| taps[tap ^ other][channel].float(lane))
                .sum();
            taps[tap][channel][lane] = (others / 3.0).to_bits();
        }
    }
}
