//! The library's kernels that are much quicker as plain loops: those that move words about and
//! hardly compute. Each gives the very words that its shader in `shaders/library` gives, for the
//! same ports, push constants and workgroups, so the runtime need not know which of the two ran.
//! There are two exceptions. Noise agrees within rounding, and the flow field's solver exists only here.

mod flow;
mod isosurface;
mod moving;
mod noise;
mod number;
mod sorting;
mod summing;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use compute_nodes_runtime::library::TILE;

use crate::{Binding, Dispatch, InstructionSet, Pool, RunError};

/// The most that any of the kernels has.
const PORTS: usize = 6;
const PARAMETER_WORDS: usize = 18;

#[derive(Clone, Copy)]
pub struct Native {
    routine: Routine,
    /// How many workgroups along x are worth claiming at once.
    batch: u32,
    constants: [u32; 3],
    set: InstructionSet,
}

/// Does the work of some workgroups along x, at one y and z.
type Routine = fn(&Pass, Range<u32>, [u32; 2]);

impl Native {
    /// The stand-in for a built-in kernel with these specialization constants, if it has one.
    pub fn of(path: &str, given: &[u32]) -> Option<Self> {
        let mut constants = [0, 1, 2].map(|id| given.get(id).copied().unwrap_or(0));
        let (routine, batch): (Routine, _) = match path.trim_start_matches("library/") {
            "flow_solve.glsl" => (flow::solve, 1),
            "isosurface.glsl" => (isosurface::step, 16),
            "move.glsl" => (moving::move_elements, 64),
            "noise.glsl" => {
                let sample;
                (sample, constants) = noise::sample_for(given)?;
                (sample, noise::BATCH)
            }
            "reduce.glsl" => (summing::reduce_for(constants), 4),
            "scan.glsl" => (summing::scan_for(constants), 4),
            "sort_count.glsl" => (sorting::count, 4),
            "sort_scatter.glsl" => (sorting::scatter, 4),
            _ => return None,
        };
        Some(Self {
            routine,
            batch,
            constants,
            set: InstructionSet::detect(),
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
        let mut pass = Pass {
            ports: [Words(&[]); PORTS],
            constants: self.constants,
            set: self.set,
            parameters: [0; PARAMETER_WORDS],
        };
        for (port, binding) in pass.ports.iter_mut().zip(dispatch.bindings) {
            if let Binding::Buffer(bytes) = binding {
                *port = Words(bytes.atomics());
            }
        }
        for (word, bytes) in pass
            .parameters
            .iter_mut()
            .zip(dispatch.push_constants.chunks_exact(4))
        {
            *word = bytemuck::pod_read_unaligned(bytes);
        }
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

/// But for the flow field, the isosurface and noise, every kernel's first port is the counter, and its
/// push constants start with `from`, `to` and `capacity`.
struct Pass<'a> {
    ports: [Words<'a>; PORTS],
    constants: [u32; 3],
    set: InstructionSet,
    parameters: [u32; PARAMETER_WORDS],
}

impl<'a> Pass<'a> {
    fn live_count(&self) -> u32 {
        self.ports[0].get(0).min(self.parameters[4])
    }

    /// The elements that `from` names in a port, from this word of each.
    fn source(&self, port: usize, word: u32) -> Column<'a> {
        self.ports[port].column(self.parameters[0] + word, self.parameters[1])
    }

    /// Likewise for `to`.
    fn target(&self, port: usize, word: u32) -> Column<'a> {
        self.ports[port].column(self.parameters[2] + word, self.parameters[3])
    }

    /// The push constants that follow `capacity`.
    fn own_parameters(&self) -> [u32; 3] {
        [5, 6, 7].map(|word| self.parameters[word])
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
