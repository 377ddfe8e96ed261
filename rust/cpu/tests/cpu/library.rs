//! The library stages, through the runtime, against the standard library.

use std::sync::Arc;
use std::thread::JoinHandle;

use compute_nodes_cpu::{CpuExecutor, LIMITS};
use compute_nodes_runtime::data::Data;
use compute_nodes_runtime::library::{
    Algorithm, Compact, Operation, Reduce, Scan, Sort, THREADS, TILE, Workspace,
};
use compute_nodes_runtime::{Handle, Lane, Platform, Runtime, serve};

use crate::support::Random;

struct NoDevice;

impl Platform for NoDevice {
    fn run_frame(&self, _: bool) {}

    fn spawn_worker(&self, lane: Lane, runtime: Arc<Runtime>) -> JoinHandle<()> {
        std::thread::spawn(move || drop(serve(&runtime, lane, CpuExecutor::new(|| 3))))
    }
}

struct Stages(Arc<Runtime>, Workspace);

impl Stages {
    fn new() -> Self {
        let devices = [Err(String::new()), Err(String::new()), Ok(LIMITS)];
        Self(
            Runtime::new(devices, Box::new(NoDevice)),
            Workspace::default(),
        )
    }

    fn buffer(&self, data: Data) -> Handle {
        let mut state = self.0.lock();
        let buffer = state.new_buffer("buffer");
        state.set_data(buffer.id(), &data).unwrap();
        buffer
    }

    fn run(&mut self, algorithm: impl Algorithm) {
        let (mut state, place) = (self.0.lock(), (&"stage".into(), Lane::Cpu));
        let mut passes = self
            .1
            .compose(&self.0, &mut state, place, &algorithm)
            .unwrap();
        let mut draft = state.begin(passes.commands()).unwrap();
        passes.record(&mut state, &mut draft).unwrap();
        state.submit(draft, Ok(()));
    }

    fn read<T: bytemuck::Pod>(&self, buffer: &Handle) -> Vec<T> {
        let (job, reading) = self.0.lock().read_whole(buffer.id()).unwrap();
        self.0.wait(&job, false).unwrap();
        let readout = reading.finish().unwrap();
        let mut values = vec![T::zeroed(); readout.region.size() / size_of::<T>()];
        readout.copy_to(bytemuck::cast_slice_mut(&mut values));
        values
    }
}

impl Drop for Stages {
    fn drop(&mut self) {
        self.0.stop();
    }
}

/// Around a workgroup, one and two tiles, and the keys whose counts fill a tile.
fn lengths() -> impl Iterator<Item = usize> {
    let edges = [1, THREADS, TILE, 2 * TILE, TILE * TILE / 16];
    edges
        .into_iter()
        .flat_map(|edge| edge as usize - 1..=edge as usize + 1)
}

fn ints(random: &mut Random, count: usize) -> Vec<i32> {
    (0..count)
        .map(|_| random.word() as i32 >> random.below(32))
        .collect()
}

fn floats(random: &mut Random, count: usize) -> Vec<f32> {
    const SPECIAL: [f32; 6] = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1.0];
    let float = |_| match random.below(20) {
        n @ 0..6 => SPECIAL[n],
        _ => f32::from_bits(random.word()),
    };
    (0..count).map(float).collect()
}

#[test]
fn floats_sort_stably_in_their_total_order() {
    let (mut stages, random) = (Stages::new(), &mut Random(1));
    for length in lengths() {
        let (numbers, descending) = (floats(random, length), length % 2 == 0);
        let mut order: Vec<i32> = (0..length as i32).collect();
        let (keys, values) = (
            stages.buffer(Data::Floats(&numbers, 1)),
            stages.buffer(Data::Ints(&order)),
        );
        stages.run(Sort {
            keys: keys.id(),
            values: Some(values.id()),
            descending,
        });
        order.sort_by(|a, b| {
            let ordering = numbers[*a as usize].total_cmp(&numbers[*b as usize]);
            if descending {
                ordering.reverse()
            } else {
                ordering
            }
        });
        assert!(stages.read::<i32>(&values) == order, "{length}");
        let sorted = order.iter().map(|index| numbers[*index as usize].to_bits());
        assert!(sorted.eq(stages.read::<u32>(&keys)), "{length}");
    }
}

#[test]
fn ints_are_summed_and_their_extremes_found() {
    let (mut stages, random) = (Stages::new(), &mut Random(2));
    for length in lengths().chain([(TILE * TILE + 1) as usize]) {
        let numbers = ints(random, length);
        let (from, to) = (
            stages.buffer(Data::Ints(&numbers)),
            stages.buffer(Data::Ints(&[])),
        );
        let (input, output) = (from.id(), to.id());
        stages.run(Scan {
            input,
            output,
            inclusive: true,
        });
        let sums = numbers.iter().scan(0_i32, |sum, number| {
            *sum = sum.wrapping_add(*number);
            Some(*sum)
        });
        let sums: Vec<_> = sums.collect();
        assert!(stages.read::<i32>(&to) == sums, "{length}");
        for (operation, expected) in [
            (Operation::Sum, sums.last().unwrap_or(&0)),
            (Operation::Min, numbers.iter().min().unwrap_or(&i32::MAX)),
            (Operation::Max, numbers.iter().max().unwrap_or(&i32::MIN)),
        ] {
            stages.run(Reduce {
                input,
                field: String::new(),
                operation,
                output,
            });
            assert_eq!(
                stages.read::<i32>(&to),
                [*expected],
                "{operation:?} of {length}"
            );
        }
    }
}

#[test]
fn compaction_is_a_filter() {
    let (mut stages, random) = (Stages::new(), &mut Random(3));
    for length in lengths() {
        let (numbers, marks) = (ints(random, length), floats(random, length));
        let (data, flags) = (
            stages.buffer(Data::Ints(&numbers)),
            stages.buffer(Data::Floats(&marks, 1)),
        );
        let counter = stages.buffer(Data::Longs(&[u32::MAX.into()]));
        stages
            .0
            .lock()
            .set_counter(data.id(), Some(counter.id()))
            .unwrap();
        stages.run(Compact {
            input: data.id(),
            flags: flags.id(),
            output: data.id(),
        });
        let kept = numbers.iter().zip(marks).filter(|(_, mark)| *mark != 0.0);
        let alive = stages.read::<u32>(&counter)[0] as usize;
        assert!(
            kept.map(|(number, _)| number)
                .eq(&stages.read::<i32>(&data)[..alive]),
            "{length}"
        );
    }
}
