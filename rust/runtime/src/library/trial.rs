//! Dispatches of the library's kernels whose results are known, for trying a device with.

use std::sync::Arc;

use super::{THREADS, TILE};
use crate::kernels::{self, Arguments};
use crate::{BuiltInForm, Bytecode, Fault, MAX_PUSH_CONSTANT_BYTES};

/// The buffers of every trial. The rest hold zeros.
const COUNTER: usize = 0;
const NUMBERS: usize = 1;
const RESULT: usize = 2;

/// Making one runs glslang, so it is for the compile threads.
pub struct Trial {
    pub code: Arc<Bytecode>,
    pub buffers: Vec<Vec<u32>>,
    /// The buffer at each of the shader's ports.
    pub ports: Vec<usize>,
    pub push_constants: [u8; MAX_PUSH_CONSTANT_BYTES],
    pub groups: u32,
    pub expected: Vec<u32>,
}

fn scrambled(count: u32) -> Vec<u32> {
    Vec::from_iter((0..count).map(|index| index.wrapping_mul(0x9E37_79B9)))
}

impl Trial {
    /// The buffer that must hold what is expected.
    pub const RESULT: usize = RESULT;

    fn new<A: Arguments<usize>>(
        arguments: A,
        (defines, with_subgroups): (&str, bool),
        (numbers, expected): (Vec<u32>, Vec<u32>),
    ) -> Result<Self, Fault> {
        let form = BuiltInForm {
            kernel: A::KERNEL,
            defines: defines.into(),
            constants: arguments.constants(),
        };
        let (ports, count) = (arguments.ports(), numbers.len());
        let mut buffers = vec![vec![0; count]; ports.iter().max().map_or(0, |last| last + 1)];
        (buffers[COUNTER][0], buffers[NUMBERS]) = (count as u32, numbers);
        let mut push_constants = [0; MAX_PUSH_CONSTANT_BYTES];
        arguments.pack(&mut push_constants);
        Ok(Self {
            code: form.bytecode(with_subgroups)?,
            groups: (count as u32).div_ceil(TILE),
            buffers,
            ports,
            push_constants,
            expected,
        })
    }

    /// A scan of each of some tiles.
    pub fn of_barriers() -> Result<Self, Fault> {
        let numbers = scrambled(16 * TILE);
        let mut sums = numbers.clone();
        for tile in sums.chunks_mut(TILE as usize) {
            (1..tile.len()).for_each(|at| tile[at] = tile[at].wrapping_add(tile[at - 1]));
        }
        let scan = kernels::Scan {
            counter: COUNTER,
            source: NUMBERS,
            target: RESULT,
            carries: RESULT + 1,
            from: [0, 1],
            to: [0, 1],
            capacity: u32::MAX,
            span: 1,
            components: 1,
            inclusive: 1,
            carries_are_summed: 1,
            ..Default::default()
        };
        Self::new(scan, ("", false), (numbers, sums))
    }

    /// A small sort, which goes wrong unless subgroups are full and are numbered as it assumes.
    pub fn of_subgroups() -> Result<Self, Fault> {
        let numbers = scrambled(2 * THREADS);
        let mut sorted = numbers.clone();
        sorted.sort_unstable();
        let unused = RESULT + 1;
        let sort = kernels::SortScatter {
            counter: COUNTER,
            starts: COUNTER,
            keys: NUMBERS,
            sorted_keys: RESULT,
            riders: unused,
            sorted_riders: unused,
            values: unused,
            sorted_values: unused,
            is_whole: true,
            from: [0, 1],
            to: [0, 1],
            capacity: TILE,
            stretches: 1,
            ..Default::default()
        };
        Self::new(sort, ("#define MOST_ITEMS 2u", true), (numbers, sorted))
    }
}
