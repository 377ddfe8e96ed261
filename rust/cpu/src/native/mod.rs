//! The library's kernels that are much quicker as plain loops: those that move words about and
//! hardly compute. Each gives the very words that its shader in `shaders/library` gives, for the
//! same ports, push constants and workgroups, so the runtime need not know which of the two ran.
//! The exception is noise, which agrees within rounding.

mod compacting;
mod isosurface;
mod moving;
mod noise;
mod number;
mod selecting;
mod sorting;
mod summing;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use compute_nodes_runtime::MAX_PUSH_CONSTANT_BYTES;
use compute_nodes_runtime::kernels::{Arguments, BuiltIn};
use compute_nodes_runtime::library::TILE;
use smallvec::SmallVec;

pub(crate) use self::noise::Octave;
use crate::{Binding, Dispatch, InstructionSet, Pool, RunError};

/// The most ports and specialization constants that any of the kernels has.
const PORTS: usize = 9;
const CONSTANTS: usize = 10;

#[derive(Clone, Copy)]
pub struct Native {
    routine: Routine,
    /// How many workgroups along x are worth claiming at once.
    batch: u32,
    constants: [u32; CONSTANTS],
    set: InstructionSet,
}

/// Does the work of some workgroups along x, at one y and z.
type Routine = fn(&Pass, Range<u32>, [u32; 2]);

impl Native {
    /// The stand-in for a built-in kernel with these specialization constants, if it has one.
    pub fn of(kernel: BuiltIn, given: &[u32]) -> Option<Self> {
        let constants = std::array::from_fn(|id| given.get(id).copied().unwrap_or(0));
        let set = InstructionSet::detect();
        let blank = Pass {
            ports: &[Words(&[]); PORTS],
            constants: &constants,
            push_constants: &[0; MAX_PUSH_CONSTANT_BYTES],
            set,
        };
        let (routine, batch): (Routine, _) = match kernel {
            BuiltIn::Compact => (compacting::pack, 4),
            BuiltIn::CompactInPlace => (compacting::finish_in_place, 4),
            BuiltIn::Isosurface => (isosurface::step, 64),
            BuiltIn::Move => (moving::move_elements, 4),
            BuiltIn::Noise => (noise::sample_for(&blank.arguments())?, noise::BATCH),
            BuiltIn::Reduce => (summing::reduce_for(&blank.arguments()), 4),
            BuiltIn::Scan => (summing::scan_for(&blank.arguments()), 4),
            BuiltIn::Select => (selecting::select, 1),
            BuiltIn::SortCount => (sorting::count, 4),
            BuiltIn::SortScatter => (sorting::scatter, 4),
            BuiltIn::SortStarts => (sorting::sum_up, 256),
            _ => return None,
        };
        Some(Self {
            routine,
            batch,
            constants,
            set,
        })
    }

    /// The same on another instruction set, if this processor has that.
    pub fn on(self, set: InstructionSet) -> Option<Self> {
        set.is_present().then_some(Self { set, ..self })
    }

    /// As [`crate::Program::run`]. Every buffer must be writable.
    pub fn run(
        &self,
        pool: &Pool,
        dispatch: &Dispatch,
        stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), RunError> {
        let ports = dispatch.bindings.iter().map(|binding| match binding {
            Binding::Buffer(bytes) => Words(bytes.atomics()),
            _ => Words(&[]),
        });
        let pass = Pass {
            ports: &ports.collect::<SmallVec<[_; PORTS]>>(),
            constants: &self.constants,
            push_constants: dispatch.push_constants,
            set: self.set,
        };
        let ([left, top, front], [width, height, depth]) = (dispatch.first_group, dispatch.groups);
        let across = u64::from(width.div_ceil(self.batch));
        // Components share cache lines, so threads keep apart by taking one component at a time.
        pool.for_each(
            across * u64::from(height) * u64::from(depth),
            stop,
            &|batch| {
                let first = (batch % across) as u32 * self.batch;
                let groups = left + first..left + width.min(first + self.batch);
                let (row, height) = (batch / across, u64::from(height));
                (self.routine)(
                    &pass,
                    groups,
                    [top + (row % height) as u32, front + (row / height) as u32],
                );
            },
        )
    }
}

struct Pass<'a> {
    ports: &'a [Words<'a>],
    constants: &'a [u32],
    push_constants: &'a [u8],
    set: InstructionSet,
}

impl<'a> Pass<'a> {
    /// What the shader would see, by the names that it gives them.
    #[inline]
    fn arguments<A: Arguments<Words<'a>>>(&self) -> A {
        A::unpack(self.ports, self.constants, self.push_constants)
    }
}

/// The elements of a tile that are under `count`.
fn elements_of(tile: u32, count: u32) -> Range<usize> {
    let start = |tile: u32| tile.saturating_mul(TILE).min(count) as usize;
    start(tile)..start(tile + 1)
}

/// A buffer that threads share. As in a shader, out of range a load is zero and a store is dropped.
#[derive(Clone, Copy)]
struct Words<'a>(&'a [AtomicU32]);

impl<'a> Words<'a> {
    #[inline]
    fn get(self, index: usize) -> u32 {
        self.0.get(index).map_or(0, |word| word.load(Relaxed))
    }

    #[inline]
    fn set(self, index: usize, value: u32) {
        if let Some(word) = self.0.get(index) {
            word.store(value, Relaxed);
        }
    }

    /// Copies from the lowest word up, so the two may overlap if the words move down.
    #[inline]
    fn copy_from(self, to: usize, source: Self, from: usize, words: usize) {
        let [target, source] =
            [(self, to), (source, from)].map(|(all, first)| all.0.get(first..).unwrap_or_default());
        for (to, from) in target.iter().zip(source).take(words) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }

    /// As `live_count()` in `tile.glslinc`, for a counter.
    fn live_count(self, capacity: u32) -> u32 {
        self.get(0).min(capacity)
    }

    /// One word of each of the elements that lie as `[first, stride]` says.
    fn words_at(self, [first, stride]: [u32; 2], word: u32) -> Column<'a> {
        self.column(first + word, stride)
    }

    fn column(self, first: u32, stride: u32) -> Column<'a> {
        Column {
            words: Self(self.0.get(first as usize..).unwrap_or_default()),
            stride: stride as usize,
        }
    }
}

/// One word of each element.
#[derive(Clone, Copy)]
struct Column<'a> {
    words: Words<'a>,
    stride: usize,
}

impl Column<'_> {
    /// Copies the first `words` of an element.
    #[inline]
    fn copy_from(self, place: usize, source: Self, element: usize, words: u32) {
        let [to, from] = [
            place.wrapping_mul(self.stride),
            element.wrapping_mul(source.stride),
        ];
        self.words.copy_from(to, source.words, from, words as usize);
    }

    #[inline]
    fn get(self, element: usize) -> u32 {
        self.words.get(element.wrapping_mul(self.stride))
    }

    #[inline]
    fn set(self, element: usize, value: u32) {
        self.words.set(element.wrapping_mul(self.stride), value);
    }

    /// Copies elements out, to where the compiler can vectorise the work on them.
    #[inline]
    fn read(self, elements: Range<usize>, into: &mut [u32]) {
        match self
            .words
            .0
            .get(elements.clone())
            .filter(|_| self.stride == 1)
        {
            Some(words) => {
                (into.iter_mut().zip(words)).for_each(|(to, word)| *to = word.load(Relaxed))
            }
            None => {
                (into.iter_mut().zip(elements)).for_each(|(to, element)| *to = self.get(element))
            }
        }
    }

    #[inline]
    fn write(self, elements: Range<usize>, values: &[u32]) {
        match self
            .words
            .0
            .get(elements.clone())
            .filter(|_| self.stride == 1)
        {
            Some(words) => {
                (words.iter().zip(values)).for_each(|(word, value)| word.store(*value, Relaxed))
            }
            None => (elements.zip(values)).for_each(|(element, value)| self.set(element, *value)),
        }
    }
}
