//! Loads and stores, of the memory that a dispatch is given.

use std::marker::PhantomData;
use std::ops::Range;

use super::kernels::Routine;
use super::{MAX_CHUNKS, Machine};
use crate::bytes::{Element, Elements};
use crate::code::{Register, Step};
use crate::ir::{Access, Memory, Op};
use crate::simd::{Chunk, LANES, SetBits, Simd};
use crate::{Binding, Bytes};

impl<'a> Machine<'a> {
    #[inline(always)]
    fn bytes(&self, memory: Memory, chunk: usize) -> Bytes<'a> {
        let context = self.context;
        match memory {
            Memory::Buffer(slot) => match context.dispatch.bindings.get(slot as usize) {
                Some(&Binding::Buffer(bytes)) => bytes,
                _ => Bytes::read_only(&[]),
            },
            Memory::PushConstants => Bytes::read_only(context.dispatch.push_constants),
            Memory::Constants => {
                Bytes::read_only(bytemuck::cast_slice(&context.program.storage.constants))
            }
            Memory::Shared => {
                let size = context.program.storage.shared_words as usize * 4;
                self.shared
                    .part(usize::from(self.groups[chunk]) * size, size)
            }
            Memory::Private => Bytes::read_only(&[]),
        }
    }

    /// Takes from `chunks` those that see the same memory as the first, and gives that memory.
    #[inline(always)]
    pub(super) fn next_elements<T: Element>(
        &self,
        step: &Step,
        access: Access,
        chunks: &mut SetBits,
    ) -> Option<(Elements<'a, T>, SetBits)> {
        let first = SetBits(chunks.0).next()?;
        let mut taken = chunks.0;
        if access.memory == Memory::Shared {
            let end =
                (usize::from(self.groups[first]) + 1) * self.context.program.layout.local_ids.len();
            taken &= !u64::MAX.checked_shl(end as u32).unwrap_or(0);
        }
        chunks.0 &= !taken;
        let length = self.read(step.args[1], 0)[0];
        Some((
            self.bytes(access.memory, first)
                .elements(access.offset, access.stride, length),
            SetBits(taken),
        ))
    }

    /// Takes from `chunks` the first ones, as long as they are `eligible` and their indices run on
    /// through adjacent elements. Gives them and the first index.
    #[inline(always)]
    fn take_adjacent<S: Simd, T: Element>(
        &self,
        simd: S,
        elements: &Elements<T>,
        index: Register,
        eligible: u64,
        chunks: &mut SetBits,
    ) -> (Range<usize>, usize) {
        let first = chunks.0.trailing_zeros() as usize % MAX_CHUNKS;
        let unbroken = ((chunks.0 & eligible) >> first).trailing_ones() as usize;
        if !index.varies() || unbroken < 2 {
            return (0..0, 0);
        }
        let indices = &self.registers[index.offset() + first..][..unbroken];
        let end = first + elements.adjacent_chunks(simd, indices);
        chunks.0 &= u64::MAX.checked_shl(end as u32).unwrap_or(0);
        (first..end, indices[0][0] as usize)
    }
}

pub struct ArrayLength;

impl Routine for ArrayLength {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        let Some(Op::ArrayLength {
            slot,
            offset,
            stride,
        }) = step.op
        else {
            return;
        };
        let bytes = machine.bytes(Memory::Buffer(slot), 0).length() as u32;
        machine.write(
            step.results[0],
            0,
            Chunk::splat(bytes.saturating_sub(offset) / stride),
        );
    }
}

pub struct LoadUniform<T>(PhantomData<T>);

impl<T: Element> Routine for LoadUniform<T> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Load(access)) = step.op else {
            return;
        };
        let (index, length) = (
            machine.read(step.args[0], 0)[0],
            machine.read(step.args[1], 0)[0],
        );
        let words = machine
            .bytes(access.memory, 0)
            .elements::<T>(access.offset, access.stride, length)
            .get(simd, index);
        for (&result, word) in step.results[..T::WORDS].iter().zip(words) {
            machine.write(result, 0, Chunk::splat(word));
        }
    }
}

/// How many chunks in a row may show no pattern before the rest of a batch is gathered.
const MOST_MISSES: u32 = 3;

pub struct Load<T>(PhantomData<T>);

impl<T: Element> Routine for Load<T> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Load(access)) = step.op else {
            return;
        };
        let mut left = machine.active_chunks();
        let results = step.results.map(Register::offset);
        while let Some((elements, mut chunks)) = machine.next_elements::<T>(step, access, &mut left)
        {
            let (run, start) =
                machine.take_adjacent(simd, &elements, step.args[0], u64::MAX, &mut chunks);
            let registers = &mut *machine.registers;
            for (n, chunk) in run.clone().enumerate() {
                elements.prefetch(start + (n + run.len()) * LANES);
                let Some(columns) = elements.load_adjacent(simd, start + n * LANES) else {
                    break;
                };
                for word in 0..T::WORDS {
                    registers[results[word] + chunk] = columns[word];
                }
            }
            let place = |chunk: usize| step.args[0].offset() + (chunk & step.args[0].spread());
            // Looking for a pattern costs a fifth of a gather, so it stops where there seems to be none.
            let (mut irregular, mut misses) = (chunks.0, 0);
            for chunk in chunks {
                let active = machine.active.lanes(chunk);
                let Some(columns) = elements.load_regular(simd, &registers[place(chunk)], active)
                else {
                    misses += 1;
                    match misses {
                        MOST_MISSES => break,
                        _ => continue,
                    }
                };
                (irregular, misses) = (irregular & !(1 << chunk), 0);
                for word in 0..T::WORDS {
                    registers[results[word] + chunk] = columns[word];
                }
            }
            for chunk in SetBits(irregular) {
                let columns =
                    elements.gather(simd, &registers[place(chunk)], machine.active.lanes(chunk));
                for word in 0..T::WORDS {
                    registers[results[word] + chunk] = columns[word];
                }
            }
        }
    }
}

pub struct Store<T>(PhantomData<T>);

impl<T: Element> Routine for Store<T> {
    const GAINS_FROM_WIDTH: bool = true;

    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Store(access)) = step.op else {
            return;
        };
        let mut left = machine.active_chunks();
        let full = machine.active.full_chunks(simd);
        while let Some((elements, mut chunks)) = machine.next_elements::<T>(step, access, &mut left)
        {
            let (run, start) =
                machine.take_adjacent(simd, &elements, step.args[0], full, &mut chunks);
            for (n, chunk) in run.clone().enumerate() {
                elements.prefetch(start + (n + run.len()) * LANES);
                elements.store_adjacent(
                    simd,
                    start + n * LANES,
                    &stored::<T>(machine, step, chunk),
                );
            }
            for chunk in chunks {
                let (indices, active) = (
                    machine.read(step.args[0], chunk),
                    machine.active.lanes(chunk),
                );
                elements.store(simd, indices, active, &stored::<T>(machine, step, chunk));
            }
        }
    }
}

#[inline(always)]
pub(super) fn stored<T: Element>(machine: &Machine, step: &Step, chunk: usize) -> [Chunk; 4] {
    let mut columns = [Chunk::ZERO; 4];
    for (column, &arg) in columns[..T::WORDS].iter_mut().zip(&step.args[2..]) {
        *column = *machine.read(arg, chunk);
    }
    columns
}
