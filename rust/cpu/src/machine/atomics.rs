//! Atomics. The lanes of a batch take their turns in order.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, fence};

use super::Machine;
use super::images::{Level, take_equal};
use super::kernels::Routine;
use crate::code::Step;
use crate::ir::{Atomic, Memory, Op};
use crate::ops::Alu;
use crate::simd::{Baseline, Chunk, LANES, SetBits, Simd, each_lane};

/// An atomic operation, ready to apply many times.
struct Update {
    atomic: Atomic,
    combine: fn([u32; 3]) -> u32,
}

impl Update {
    fn new(atomic: Atomic) -> Self {
        let alu = if let Atomic::Combine(alu) = atomic {
            alu
        } else {
            Alu::Or
        };
        Self {
            atomic,
            combine: alu.function(),
        }
    }

    /// None if the word stays as it is.
    #[inline(always)]
    fn next(&self, old: u32, value: u32, comparator: u32) -> Option<u32> {
        let new = match self.atomic {
            Atomic::Load => old,
            Atomic::Exchange => value,
            Atomic::CompareExchange if old == comparator => value,
            Atomic::CompareExchange => old,
            Atomic::Combine(Alu::IAdd) => old.wrapping_add(value),
            Atomic::Combine(_) => (self.combine)([old, value, 0]),
        };
        (new != old).then_some(new)
    }

    /// Gives the old word.
    #[inline(always)]
    fn apply(&self, word: &AtomicU32, value: u32, comparator: u32) -> u32 {
        if self.atomic == Atomic::Combine(Alu::IAdd) {
            return word.fetch_add(value, SeqCst);
        }
        let (Ok(old) | Err(old)) =
            word.fetch_update(SeqCst, SeqCst, |old| self.next(old, value, comparator));
        old
    }

    /// For a word that no other thread can reach.
    #[inline(always)]
    fn apply_alone(&self, word: &AtomicU32, value: u32, comparator: u32) -> u32 {
        let old = word.load(Relaxed);
        word.store(self.next(old, value, comparator).unwrap_or(old), Relaxed);
        old
    }
}

pub struct MemoryAtomics;

impl Routine for MemoryAtomics {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, machine: &mut Machine, step: &Step) {
        let Some(Op::Atomic(access, atomic)) = step.op else {
            return;
        };
        let ([index, _, value, comparator, ..], result) = (step.args, step.results[0]);
        let (update, alone) = (Update::new(atomic), access.memory == Memory::Shared);
        let mut left = machine.active_chunks();
        while let Some((elements, chunks)) = machine.next_elements::<u32>(step, access, &mut left) {
            // Threads would fight over a counter's cache line, so a batch adds to it once.
            if atomic == Atomic::Combine(Alu::IAdd)
                && !index.varies()
                && let Some(counter) = elements.atomic(machine.read(index, 0)[0])
            {
                machine.count(step, chunks.0, counter);
                continue;
            }
            for chunk in chunks {
                let mut old = Chunk::ZERO;
                let [indices, values, comparators] =
                    [index, value, comparator].map(|arg| machine.read(arg, chunk));
                for lane in each_lane(machine.active.lanes(chunk)).map(|lane| lane % LANES) {
                    old[lane] = match elements.atomic(indices[lane]) {
                        Some(word) if alone => {
                            update.apply_alone(word, values[lane], comparators[lane])
                        }
                        Some(word) => update.apply(word, values[lane], comparators[lane]),
                        // Memory that is only ever loaded from need not be writable.
                        None => elements.get(Baseline::<false>, indices[lane])[0],
                    };
                }
                machine.write(result, chunk, old);
            }
        }
    }
}

impl Machine<'_> {
    fn count(&mut self, step: &Step, chunks: u64, counter: &AtomicU32) {
        let mut total = 0u32;
        for chunk in SetBits(chunks) {
            let (values, mut before) = (*self.read(step.args[2], chunk), Chunk::ZERO);
            for lane in each_lane(self.active.lanes(chunk)).map(|lane| lane % LANES) {
                before[lane] = total;
                total = total.wrapping_add(values[lane]);
            }
            self.write(step.results[0], chunk, before);
        }
        let old = counter.fetch_add(total, SeqCst);
        for chunk in SetBits(chunks) {
            let olds = self
                .read(step.results[0], chunk)
                .0
                .map(|before| before.wrapping_add(old));
            self.write(step.results[0], chunk, Chunk(olds));
        }
    }
}

pub struct ImageAtomics;

impl Routine for ImageAtomics {
    #[inline(always)]
    unsafe fn run<S: Simd>(simd: S, machine: &mut Machine, step: &Step) {
        let Some(Op::ImageAtomic(atomic)) = step.op else {
            return;
        };
        let update = Update::new(atomic);
        for chunk in machine.active_chunks() {
            let [slots, x, y, z, values, comparators] =
                std::array::from_fn(|n| machine.read(step.args[n], chunk));
            let (mut old, mut left) = (Chunk::ZERO, machine.active.lanes(chunk));
            while let Some((slot, lanes)) = take_equal(simd, slots, &mut left) {
                let level = machine
                    .image(slot)
                    .and_then(|image| Level::of(image, 0, false));
                let Some(level) = level.filter(|level| level.format.texel_bytes() == 4) else {
                    continue;
                };
                let (indices, texels) = (level.indices(simd, [x, y, z]), level.texels::<u32>());
                for lane in each_lane(lanes).map(|lane| lane % LANES) {
                    old[lane] = match texels.atomic(indices[lane]) {
                        Some(word) => update.apply(word, values[lane], comparators[lane]),
                        None => texels.get(Baseline::<false>, indices[lane])[0],
                    };
                }
            }
            machine.write(step.results[0], chunk, old);
        }
    }
}

pub struct Fence;

impl Routine for Fence {
    #[inline(always)]
    unsafe fn run<S: Simd>(_: S, _: &mut Machine, _: &Step) {
        fence(SeqCst);
    }
}
