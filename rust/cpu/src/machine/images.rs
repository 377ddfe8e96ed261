//! Reading and writing texels by their coordinates.

use super::Machine;
use super::kernels::Routine;
use super::mask::Mask;
use crate::bytes::{Element, Elements};
use crate::code::{Register, Step};
use crate::ir::{Op, Shape};
use crate::simd::{Baseline, Chunk, LANES, LaneBits, SetBits, Simd, each_lane, first_lane, lanes};
use crate::{Binding, Bytes, Format, Image};

/// One mip level of an image.
#[derive(Clone, Copy)]
pub struct Level<'a> {
    bytes: Bytes<'a>,
    pub format: Format,
    pub size: [u32; 3],
}

impl<'a> Level<'a> {
    #[inline(always)]
    pub fn of(image: &Image<'a>, level: u32, is_volume: bool) -> Option<Self> {
        if level >= image.levels {
            return None;
        }
        let bytes = image
            .texels
            .part(image.level_offset(level, is_volume) as usize, usize::MAX);
        Some(Self {
            bytes,
            format: image.format,
            size: image.level_size(level, is_volume),
        })
    }

    #[inline(always)]
    pub fn texels<T: Element>(&self) -> Elements<'a, T> {
        let [width, height, depth] = self.size;
        self.bytes.elements(
            0,
            size_of::<T>() as u32,
            width.wrapping_mul(height).wrapping_mul(depth),
        )
    }

    /// `u32::MAX` where the coordinates lie outside.
    #[inline(always)]
    pub fn indices<S: Simd>(&self, simd: S, [x, y, z]: [&Chunk; 3]) -> Chunk {
        let [width, height, depth] = self.size;
        lanes!(simd, lane => {
            let inside = (x[lane] < width) & (y[lane] < height) & (z[lane] < depth);
            let row = z[lane].wrapping_mul(height).wrapping_add(y[lane]);
            if inside { row.wrapping_mul(width).wrapping_add(x[lane]) } else { u32::MAX }
        })
    }

    /// The sixteen texels from the first lane's on, if they are inside.
    #[inline(always)]
    fn run_from<S: Simd>(&self, simd: S, [x, y, z]: [&Chunk; 3]) -> Option<Run> {
        let ([left, row, layer], [width, height, depth]) = ([x[0], y[0], z[0]], self.size);
        let room = width.checked_sub(left)? as usize / LANES;
        (room > 0 && row < height && layer < depth).then(|| Run {
            coordinates: [
                Chunk::counting_from(simd, left),
                Chunk::splat(row),
                Chunk::splat(layer),
            ],
            start: ((layer * height + row) * width + left) as usize,
            room,
        })
    }

    #[inline(always)]
    pub fn load<S: Simd>(
        &self,
        simd: S,
        indices: &Chunk,
        active: LaneBits,
        texels: &mut [Chunk; 4],
    ) {
        match self.format.texel_bytes() {
            1 => texels[0] = self.texels::<u8>().load(simd, indices, active)[0],
            2 => texels[0] = self.texels::<u16>().load(simd, indices, active)[0],
            4 => texels[0] = self.texels::<u32>().load(simd, indices, active)[0],
            8 => [texels[0], texels[1], _, _] = self.texels::<u64>().load(simd, indices, active),
            _ => *texels = self.texels::<[u32; 4]>().load(simd, indices, active),
        }
        self.format.decode(simd, texels);
    }

    #[inline(always)]
    fn store<S: Simd>(&self, simd: S, indices: &Chunk, active: LaneBits, mut texels: [Chunk; 4]) {
        self.format.encode(simd, &mut texels);
        match self.format.texel_bytes() {
            1 => self.texels::<u8>().store(simd, indices, active, &texels),
            2 => self.texels::<u16>().store(simd, indices, active, &texels),
            4 => self.texels::<u32>().store(simd, indices, active, &texels),
            8 => self.texels::<u64>().store(simd, indices, active, &texels),
            _ => self
                .texels::<[u32; 4]>()
                .store(simd, indices, active, &texels),
        }
    }
}

/// Sixteen texels in a row.
#[derive(Clone, Copy)]
struct Run {
    coordinates: [Chunk; 3],
    /// The index of the first.
    start: usize,
    /// How many such runs the row has from here on.
    room: usize,
}

impl Run {
    #[inline(always)]
    fn is_named_by<S: Simd>(&self, simd: S, [x, y, z]: [&Chunk; 3]) -> bool {
        let (x, y, z) = (simd.pin(*x), simd.pin(*y), simd.pin(*z));
        let [left, row, layer] = &self.coordinates;
        let gaps = lanes!(simd, lane => (x[lane] ^ left[lane]) | (y[lane] ^ row[lane]) | (z[lane] ^ layer[lane]));
        simd.true_lanes(&lanes!(simd, lane => gaps[lane] != 0)) == 0
    }

    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S) {
        let left = &self.coordinates[0];
        self.coordinates[0] = lanes!(simd, lane => left[lane].wrapping_add(LANES as u32));
        (self.start, self.room) = (self.start + LANES, self.room - 1);
    }
}

/// Takes from `left` the lanes that have the same key as its first.
#[inline(always)]
pub fn take_equal<S: Simd>(simd: S, keys: &Chunk, left: &mut LaneBits) -> Option<(u32, LaneBits)> {
    if *left == 0 {
        return None;
    }
    let key = keys[first_lane(*left)];
    let taken = simd.true_lanes(&lanes!(simd, lane => keys[lane] == key)) & *left;
    *left &= !taken;
    Some((key, taken))
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub(super) fn image(&self, slot: u32) -> Option<&'a Image<'a>> {
        match self.context.dispatch.bindings.get(slot as usize)? {
            Binding::Image(image) | Binding::SampledTexture(image, _) => Some(image),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn coordinates(&self, step: &Step, first: usize, chunk: usize) -> [&Chunk; 3] {
        let args = &step.args[first..first + 3];
        [
            self.read(args[0], chunk),
            self.read(args[1], chunk),
            self.read(args[2], chunk),
        ]
    }

    /// The lanes that a step has to compute.
    #[inline(always)]
    pub(super) fn mask_for(&self, step: &Step) -> Mask {
        if step.results[0].varies() {
            self.active
        } else {
            Mask::FIRST_CHUNK
        }
    }

    /// Takes from `left` the lanes that agree with its first on these registers, and gives what
    /// they hold. Lanes nearly always agree on an image and a level, so one turn serves them all.
    pub(super) fn take_agreeing(
        &self,
        keys: [Register; 2],
        left: &mut Mask,
    ) -> Option<([u32; 2], Mask)> {
        let first = SetBits(left.chunks).next()?;
        let key_of =
            |chunk: usize, lane: usize| keys.map(|key| self.read(key, chunk)[lane % LANES]);
        let key = key_of(first, first_lane(left.lanes(first)));
        let mut taken = std::mem::replace(left, Mask::NONE);
        if keys.iter().any(|key| key.varies()) {
            for chunk in SetBits(taken.chunks) {
                let others =
                    each_lane(taken.lanes(chunk)).filter(|&lane| key_of(chunk, lane) != key);
                left.set_lanes(chunk, others.map(|lane| 1 << lane).sum());
                taken.set_lanes(chunk, taken.lanes(chunk) ^ left.lanes(chunk));
            }
            taken.recount(Baseline::<false>);
            left.recount(Baseline::<false>);
        }
        Some((key, taken))
    }

    /// Writes four results, sparing the active lanes that belong to another turn.
    #[inline(always)]
    pub(super) fn write_lanes<S: Simd>(
        &mut self,
        simd: S,
        step: &Step,
        chunk: usize,
        lanes: LaneBits,
        values: &[Chunk; 4],
    ) {
        let is_whole = lanes == self.lanes_for(step, chunk);
        for (&result, value) in step.results.iter().zip(values) {
            let value = if is_whole {
                simd.pin(*value)
            } else {
                value.or_else(simd, lanes, self.read(result, chunk))
            };
            self.write(result, chunk, value);
        }
    }

    /// Loads the active chunks that name a row of texels, and gives the others.
    #[inline(always)]
    fn load_rows<S: Simd, T: Element>(
        &mut self,
        simd: S,
        step: &Step,
        level: &Level,
        format: Format,
    ) -> u64 {
        let (elements, results, mut others) =
            (level.texels::<T>(), step.results.map(Register::offset), 0);
        let mut left = self.active.chunks;
        while left != 0 {
            let first = left.trailing_zeros() as usize;
            let mut chunk = first;
            // A chunk nearly always goes on where the one before it ended.
            if let Some(mut run) = level.run_from(simd, self.coordinates(step, 2, chunk)) {
                while run.room > 0
                    && left.unbounded_shr(chunk as u32) & 1 == 1
                    && run.is_named_by(simd, self.coordinates(step, 2, chunk))
                    && let Some(mut texels) = elements.load_adjacent(simd, run.start)
                {
                    format.decode(simd, &mut texels);
                    for (result, channel) in results.into_iter().zip(texels) {
                        self.registers[result + chunk] = channel;
                    }
                    run.advance(simd);
                    chunk += 1;
                }
            }
            others |= u64::from(chunk == first) << first;
            left &= u64::MAX.unbounded_shl(chunk.max(first + 1) as u32);
        }
        others
    }

    /// Gives these lanes the same four words.
    pub(super) fn fill_lanes(&mut self, step: &Step, mask: &Mask, words: [u32; 4]) {
        for chunk in SetBits(mask.chunks) {
            self.write_lanes(
                Baseline::<false>,
                step,
                chunk,
                mask.lanes(chunk),
                &words.map(Chunk::splat),
            );
        }
    }
}

pub struct ImageSize;

impl Routine for ImageSize {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        let Some(Op::ImageSize(shape)) = step.op else {
            return;
        };
        let mut left = machine.mask_for(step);
        while let Some(([slot, level], mask)) =
            machine.take_agreeing([step.args[0], step.args[1]], &mut left)
        {
            let sizes = machine.image(slot).map_or([0; 4], |image| {
                let [width, height, depth] = image.level_size(level, shape == Shape::Volume);
                [width, height, depth, image.levels]
            });
            machine.fill_lanes(step, &mask, sizes);
        }
    }
}

pub struct ImageLoad;

impl Routine for ImageLoad {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::ImageLoad(shape)) = step.op else {
            return;
        };
        let mut left = machine.mask_for(step);
        while let Some(([slot, level], mask)) =
            machine.take_agreeing([step.args[0], step.args[1]], &mut left)
        {
            let Some(level) = machine
                .image(slot)
                .and_then(|image| Level::of(image, level, shape == Shape::Volume))
            else {
                machine.fill_lanes(step, &mask, [0; 4]);
                continue;
            };
            let mut chunks = mask.chunks;
            // Most filters read rows of one of these formats.
            if step.results[0].varies() && !step.args[0].varies() && !step.args[1].varies() {
                if level.format == Format::RGBA16F {
                    chunks = machine.load_rows::<S, u64>(simd, step, &level, Format::RGBA16F);
                } else if level.format == Format::RGBA8 {
                    chunks = machine.load_rows::<S, u32>(simd, step, &level, Format::RGBA8);
                } else if level.format.texel_bytes() == 16 {
                    chunks = machine.load_rows::<S, [u32; 4]>(simd, step, &level, Format::RGBA32F);
                }
            }
            let mut texels = [Chunk::ZERO; 4];
            for chunk in SetBits(chunks) {
                let indices = level.indices(simd, machine.coordinates(step, 2, chunk));
                level.load(simd, &indices, mask.lanes(chunk), &mut texels);
                // A format with no alpha reads it as one, but not outside the image.
                texels[3] = lanes!(simd, lane => if indices[lane] == u32::MAX { 0 } else { texels[3][lane] });
                machine.write_lanes(simd, step, chunk, mask.lanes(chunk), &texels);
            }
        }
    }
}

pub struct ImageStore;

impl Routine for ImageStore {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let mut left = machine.active;
        while let Some(([slot, _], mask)) = machine.take_agreeing([step.args[0]; 2], &mut left) {
            let Some(level) = machine
                .image(slot)
                .and_then(|image| Level::of(image, 0, false))
            else {
                continue;
            };
            for chunk in SetBits(mask.chunks) {
                let [red, green, blue] = machine.coordinates(step, 4, chunk);
                let texels = [*red, *green, *blue, *machine.read(step.args[7], chunk)];
                let indices = level.indices(simd, machine.coordinates(step, 1, chunk));
                level.store(simd, &indices, mask.lanes(chunk), texels);
            }
        }
    }
}
