//! The library stages, on the CPU backend, against the standard library.

use std::sync::Arc;

use compute_nodes_graph::{Kind, Library, Links, Runner, Stage};
use compute_nodes_runtime::data::Data;
use compute_nodes_runtime::library::{
    Algorithm, Compact, Reduce, Reduction, Scan, Sort, THREADS, TILE,
};
use compute_nodes_runtime::{Fault, ResourceId, Workspace};
use proptest::prelude::Rng;
use proptest::test_runner::TestRng;

use crate::seeded;
use crate::tree::Tree;

struct Fixed<F>(F);

impl<A: Algorithm + 'static, F: Fn() -> A + Send + Sync + 'static> Library for Fixed<F> {
    fn algorithm(&self, _: &mut Links) -> Result<Box<dyn Algorithm>, Fault> {
        Ok(Box::new(self.0()))
    }
}

impl Tree {
    fn buffer(&self, data: Data) -> ResourceId {
        self.add_buffer(None, "Buffer", data)
    }

    fn run_once<A: Algorithm + 'static>(&self, algorithm: impl Fn() -> A + Send + Sync + 'static) {
        let stage = Stage::for_one_call(
            "Stage".into(),
            None,
            Kind::Library(Arc::new(Fixed(algorithm))),
            Arc::new(Workspace::temporary()),
        );
        self.run(&Runner::new(stage)).unwrap();
    }
}

/// Around a workgroup, one and two tiles, and the keys whose counts fill a tile.
fn lengths() -> impl Iterator<Item = usize> {
    let edges = [1, THREADS, TILE, 2 * TILE, TILE * TILE / 16];
    edges
        .into_iter()
        .flat_map(|edge| edge as usize - 1..=edge as usize + 1)
}

fn ints(random: &mut TestRng, count: usize) -> Vec<i32> {
    (0..count)
        .map(|_| random.next_u32() as i32 >> (random.next_u32() % 32))
        .collect()
}

fn floats(random: &mut TestRng, count: usize) -> Vec<f32> {
    const SPECIAL: [f32; 6] = [0.0, -0.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, 1.0];
    let float = |_| match random.next_u32() as usize % 20 {
        n @ 0..6 => SPECIAL[n],
        _ => f32::from_bits(random.next_u32()),
    };
    (0..count).map(float).collect()
}

#[test]
fn floats_sort_stably_in_their_total_order() {
    let (tree, random) = (Tree::with_no_device(), &mut seeded(1).new_rng());
    for length in lengths() {
        let (numbers, descending) = (floats(random, length), length % 2 == 0);
        let mut order: Vec<i32> = (0..length as i32).collect();
        let (keys, values) = (
            tree.buffer(Data::Floats(&numbers, 1)),
            tree.buffer(Data::Ints(&order)),
        );
        tree.run_once(move || Sort {
            keys,
            values: Some(values),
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
        assert!(tree.read::<i32>(values) == order, "{length}");
        let sorted = order.iter().map(|index| numbers[*index as usize].to_bits());
        assert!(sorted.eq(tree.read::<u32>(keys)), "{length}");
    }
}

#[test]
fn ints_are_summed_and_their_extremes_found() {
    let (tree, random) = (Tree::with_no_device(), &mut seeded(1).new_rng());
    for length in lengths().chain([(TILE * TILE + 1) as usize]) {
        let numbers = ints(random, length);
        let (input, output) = (
            tree.buffer(Data::Ints(&numbers)),
            tree.buffer(Data::Ints(&[])),
        );
        tree.run_once(move || Scan {
            input,
            output,
            inclusive: true,
        });
        let sums = numbers.iter().scan(0_i32, |sum, number| {
            *sum = sum.wrapping_add(*number);
            Some(*sum)
        });
        let sums: Vec<_> = sums.collect();
        assert!(tree.read::<i32>(output) == sums, "{length}");
        for (operation, expected) in [
            (Reduction::Sum, sums.last().unwrap_or(&0)),
            (Reduction::Min, numbers.iter().min().unwrap_or(&i32::MAX)),
            (Reduction::Max, numbers.iter().max().unwrap_or(&i32::MIN)),
        ] {
            tree.run_once(move || Reduce {
                input,
                field: String::new(),
                operation,
                output,
            });
            assert_eq!(
                tree.read::<i32>(output),
                [*expected],
                "{operation:?} of {length}"
            );
        }
    }
}

#[test]
fn compaction_is_a_filter() {
    let (tree, random) = (Tree::with_no_device(), &mut seeded(1).new_rng());
    for length in lengths() {
        let (numbers, marks) = (ints(random, length), floats(random, length));
        let (data, flags) = (
            tree.buffer(Data::Ints(&numbers)),
            tree.buffer(Data::Floats(&marks, 1)),
        );
        let counter = tree.buffer(Data::Longs(&[u32::MAX.into()]));
        tree.runtime
            .change(|state| state.set_counter(data, Some(counter)))
            .unwrap();
        tree.run_once(move || Compact {
            input: data,
            flags,
            output: data,
        });
        let kept = numbers.iter().zip(marks).filter(|(_, mark)| *mark != 0.0);
        let alive = tree.read::<u32>(counter)[0] as usize;
        assert!(
            kept.map(|(number, _)| number)
                .eq(&tree.read::<i32>(data)[..alive]),
            "{length}"
        );
    }
}
