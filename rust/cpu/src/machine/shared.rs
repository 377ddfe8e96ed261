//! Loads and stores of `shared` memory. Often only a chunk or two of each workgroup are active, so
//! these set up once for the whole batch.

use std::marker::PhantomData;

use super::Machine;
use super::kernels::Routine;
use super::mask::MAX_CHUNKS;
use super::memory::stored;
use crate::bytes::{Element, Parts};
use crate::code::{Register, Step};
use crate::ir::{Access, Op};
use crate::simd::{Chunk, LaneBits, SetBits, Simd, first_lane};

impl<'a> Machine<'a> {
    /// An array, in each workgroup's memory.
    #[inline(always)]
    fn shared_arrays<T: Element>(&self, step: &Step, access: Access) -> Parts<'a, T> {
        let size = self.context.program.storage.shared_words as usize * 4;
        let length = self.read(step.args[1], 0)[0];
        self.shared
            .parts(size, access.offset, access.stride, length)
    }
}

/// The index that lane 0 would have, where indices are known to count up.
#[inline(always)]
fn run_start(indices: &Chunk, active: LaneBits) -> usize {
    let lane = first_lane(active);
    indices[lane].wrapping_sub(lane as u32) as usize
}

pub struct LoadShared<T>(PhantomData<T>);

impl<T: Element> Routine for LoadShared<T> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        load::<S, T, false>(simd, machine, step);
    }
}

/// For an index that counts up from lane to lane.
pub struct LoadSharedRun<T>(PhantomData<T>);

impl<T: Element> Routine for LoadSharedRun<T> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        load::<S, T, true>(simd, machine, step);
    }
}

#[inline(always)]
fn load<S: Simd, T: Element, const COUNTS: bool>(simd: S, machine: &mut Machine, step: &Step) {
    let Some(Op::Load(access)) = step.op else {
        return;
    };
    let arrays = machine.shared_arrays::<T>(step, access);
    let (index, results) = (step.args[0], step.results.map(Register::offset));
    let mut left = machine.active.chunks;
    let registers = &mut *machine.registers;
    if COUNTS {
        for chunk in SetBits(std::mem::take(&mut left)) {
            let start = run_start(
                &registers[index.offset() + chunk],
                machine.active.lanes(chunk),
            );
            if let Some(elements) = arrays.get(machine.groups[chunk % MAX_CHUNKS])
                && let Some(columns) = elements.load_adjacent(simd, start)
            {
                for word in 0..T::WORDS {
                    registers[results[word] + chunk] = columns[word];
                }
            } else {
                left |= 1 << chunk;
            }
        }
    }
    for chunk in SetBits(left) {
        let Some(elements) = arrays.get(machine.groups[chunk % MAX_CHUNKS]) else {
            continue;
        };
        let indices = &registers[index.offset() + (chunk & index.spread())];
        let columns = elements.load(simd, indices, machine.active.lanes(chunk));
        for word in 0..T::WORDS {
            registers[results[word] + chunk] = columns[word];
        }
    }
}

pub struct StoreShared<T>(PhantomData<T>);

impl<T: Element> Routine for StoreShared<T> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        store::<S, T, false>(simd, machine, step);
    }
}

/// For an index that counts up from lane to lane.
pub struct StoreSharedRun<T>(PhantomData<T>);

impl<T: Element> Routine for StoreSharedRun<T> {
    #[inline(always)]
    fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        store::<S, T, true>(simd, machine, step);
    }
}

#[inline(always)]
fn store<S: Simd, T: Element, const COUNTS: bool>(simd: S, machine: &Machine, step: &Step) {
    let Some(Op::Store(access)) = step.op else {
        return;
    };
    let arrays = machine.shared_arrays::<T>(step, access);
    for chunk in machine.active_chunks() {
        let Some(elements) = arrays.get(machine.groups[chunk % MAX_CHUNKS]) else {
            continue;
        };
        let (indices, active) = (
            machine.read(step.args[0], chunk),
            machine.active.lanes(chunk),
        );
        let columns = stored::<T>(machine, step, chunk);
        if !(COUNTS && elements.merge_adjacent(simd, run_start(indices, active), active, &columns))
        {
            elements.store(simd, indices, active, &columns);
        }
    }
}
