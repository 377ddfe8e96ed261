//! Loads and stores of an invocation's own arrays, which hold a chunk for each word.

use std::marker::PhantomData;

use super::Machine;
use super::kernels::Routine;
use crate::bytes::Element;
use crate::code::Step;
use crate::ir::{Access, Op};
use crate::simd::{Chunk, LANES, LaneBits, SetBits, Simd, each_lane, first_lane, lanes};

/// One array, in the chunks of `Machine::private`.
struct Array {
    access: Access,
    length: u32,
    /// The words that a step moves, and those of all an invocation's arrays.
    words: usize,
    size: usize,
}

impl Array {
    #[inline(always)]
    fn of(machine: &Machine, step: &Step, access: Access, words: usize) -> Self {
        Self {
            access,
            length: machine.read(step.args[1], 0)[0],
            words,
            size: machine.context.program.storage.private_words as usize,
        }
    }

    /// The first word of an element, if all of it exists.
    #[inline(always)]
    fn word(&self, index: u32) -> Option<usize> {
        let Access { offset, stride, .. } = self.access;
        let word = (u64::from(offset) + u64::from(index) * u64::from(stride)) / 4;
        let exists = index < self.length && word + self.words as u64 <= self.size as u64;
        exists.then_some(word as usize)
    }

    #[inline(always)]
    fn place(&self, chunk: usize, index: u32) -> Option<usize> {
        Some(chunk * self.size + self.word(index)?)
    }

    /// The first word of the element that the whole batch names, if it exists.
    #[inline(always)]
    fn uniform_word(&self, machine: &Machine, step: &Step) -> Option<usize> {
        let index = Some(step.args[0]).filter(|index| !index.varies())?;
        self.word(machine.read(index, 0)[0])
    }
}

/// The index that all active lanes agree on, if they do.
#[inline(always)]
fn common_index<S: Simd>(simd: S, indices: &Chunk, active: LaneBits) -> Option<u32> {
    let first = indices[first_lane(active)];
    (simd.true_lanes(&lanes!(simd, lane => indices[lane] == first)) & active == active)
        .then_some(first)
}

pub struct LoadPrivate;

impl Routine for LoadPrivate {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Load(access)) = step.op else {
            return;
        };
        let results = &step.results[..step.result_count.into()];
        let array = Array::of(machine, step, access, results.len());
        if let Some(first) = array.uniform_word(machine, step) {
            for (word, &result) in (first..).zip(results) {
                for chunk in machine.active_chunks() {
                    machine.write(result, chunk, machine.private[chunk * array.size + word]);
                }
            }
            return;
        }
        for chunk in machine.active_chunks() {
            let (indices, active) = (
                *machine.read(step.args[0], chunk),
                machine.active.lanes(chunk),
            );
            if let Some(index) = common_index(simd, &indices, active) {
                let place = array.place(chunk, index);
                for (word, &result) in results.iter().enumerate() {
                    let value = place.map_or(Chunk::ZERO, |place| machine.private[place + word]);
                    machine.write(result, chunk, value);
                }
                continue;
            }
            let mut columns = [Chunk::ZERO; 4];
            for lane in each_lane(active).map(|lane| lane % LANES) {
                if let Some(place) = array.place(chunk, indices[lane]) {
                    let held = &machine.private[place..place + array.words];
                    for (column, held) in columns.iter_mut().zip(held) {
                        column[lane] = held[lane];
                    }
                }
            }
            machine.write_results(step, chunk, &columns);
        }
    }
}

pub struct StorePrivate<T>(PhantomData<T>);

impl<T: Element> Routine for StorePrivate<T> {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Store(access)) = step.op else {
            return;
        };
        let values = &step.args[2..2 + T::WORDS];
        let array = Array::of(machine, step, access, T::WORDS);
        let mut left = machine.active_chunks();
        if let Some(first) = array.uniform_word(machine, step) {
            let full = machine.active.full_chunks(simd);
            left.0 &= !full;
            for (word, &value) in (first..).zip(values) {
                for chunk in SetBits(full) {
                    machine.private[chunk * array.size + word] = *machine.read(value, chunk);
                }
            }
        }
        for chunk in left {
            let (indices, active) = (
                *machine.read(step.args[0], chunk),
                machine.active.lanes(chunk),
            );
            if let Some(index) = common_index(simd, &indices, active) {
                let Some(place) = array.place(chunk, index) else {
                    continue;
                };
                for (place, &value) in (place..).zip(values) {
                    let value = machine.read(value, chunk);
                    machine.private[place] = value.or_else(simd, active, &machine.private[place]);
                }
                continue;
            }
            for lane in each_lane(active).map(|lane| lane % LANES) {
                let Some(place) = array.place(chunk, indices[lane]) else {
                    continue;
                };
                for (place, &value) in (place..).zip(values) {
                    machine.private[place][lane] = machine.read(value, chunk)[lane];
                }
            }
        }
    }
}
