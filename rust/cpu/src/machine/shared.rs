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
use crate::simd::{LANES, SetBits, Simd, first_lane};

impl<'a> Machine<'a> {
    /// An array, in each workgroup's memory.
    #[inline(always)]
    fn shared_arrays<T: Element>(&self, step: &Step, access: Access) -> Parts<'a, T> {
        let size = self.context.program.storage.shared_words as usize * 4;
        let length = self.read(step.args[1], 0)[0];
        self.shared
            .parts(size, access.offset, access.stride, length)
    }

    /// For an index that counts up with the local index: what it is where that is zero.
    #[inline(always)]
    fn index_origin(&self, index: Register) -> u32 {
        let chunk = self.active.chunks.trailing_zeros() as usize % MAX_CHUNKS;
        let lane = first_lane(self.active.lanes(chunk));
        let local_index = self.chunk_in_group(chunk) * LANES + lane;
        self.read(index, chunk)[lane].wrapping_sub(local_index as u32)
    }
}

/// Visits each active chunk, with its workgroup's array and the local index of its first lane.
macro_rules! for_each_chunk {
    ($machine:ident, $arrays:ident, |$chunk:ident, $elements:ident, $local:ident| $then:block) => {
        let width = $machine.context.program.layout.local_ids.len();
        let (mut left, mut group) = ($machine.active.chunks, 0);
        let own = u64::MAX >> (MAX_CHUNKS - width);
        while left != 0
            && let Some($elements) = $arrays.get(group)
        {
            for within in SetBits(left & own) {
                let ($chunk, $local) =
                    (usize::from(group) * width + within, (within * LANES) as u32);
                $then
            }
            (left, group) = (left >> 1 >> (width - 1), group + 1);
        }
    };
}

pub type LoadShared<T> = Load<T, false>;
pub type LoadSharedRun<T> = Load<T, true>;
pub type StoreShared<T> = Store<T, false>;
pub type StoreSharedRun<T> = Store<T, true>;

/// `COUNTS` says that the index is the local index plus something uniform.
pub struct Load<T, const COUNTS: bool>(PhantomData<T>);

impl<T: Element, const COUNTS: bool> Routine for Load<T, COUNTS> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Load(access)) = step.op else {
            return;
        };
        let arrays = machine.shared_arrays::<T>(step, access);
        let (index, results) = (step.args[0], step.results.map(Register::offset));
        let origin = machine.index_origin(index);
        let registers = &mut *machine.registers;
        for_each_chunk!(machine, arrays, |chunk, elements, local| {
            if COUNTS
                && let Some(columns) =
                    elements.load_adjacent(simd, origin.wrapping_add(local) as usize)
            {
                for word in 0..T::WORDS {
                    registers[results[word] + chunk] = columns[word];
                }
                continue;
            }
            let indices = &registers[index.offset() + (chunk & index.spread())];
            let columns = elements.load(simd, indices, machine.active.lanes(chunk));
            for word in 0..T::WORDS {
                registers[results[word] + chunk] = columns[word];
            }
        });
    }
}

pub struct Store<T, const COUNTS: bool>(PhantomData<T>);

impl<T: Element, const COUNTS: bool> Routine for Store<T, COUNTS> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let (Some(Op::Store(access)), machine) = (step.op, &*machine) else {
            return;
        };
        let arrays = machine.shared_arrays::<T>(step, access);
        let origin = machine.index_origin(step.args[0]);
        for_each_chunk!(machine, arrays, |chunk, elements, local| {
            let (start, active) = (
                origin.wrapping_add(local) as usize,
                machine.active.lanes(chunk),
            );
            let columns = stored::<T>(machine, step, chunk);
            if !(COUNTS && elements.merge_adjacent(simd, start, active, &columns)) {
                elements.store(simd, machine.read(step.args[0], chunk), active, &columns);
            }
        });
    }
}
