//! The library's kernels as plain loops, against their shaders.

use compute_nodes_cpu::{Binding, Dispatch, Native, Pool, Program};
use compute_nodes_runtime::kernels::BuiltIn;
use compute_nodes_runtime::library::{THREADS, TILE};
use compute_nodes_shader::{GlslOptions, Include, Module, compile_glsl};

use crate::support::{Random, bits, groups, run_on, writable};

const COUNTS: [u32; 8] = [0, 1, 127, 129, TILE - 1, TILE, TILE + 1, 9 * TILE + 77];
const CAPACITY: u32 = 10 * TILE;
const TILES: u32 = CAPACITY / TILE;
const FLOAT: u32 = 2;

/// One of the shaders in `shaders/library`.
pub fn library_program(name: &str, constants: &[u32]) -> Program {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../shaders/library");
    let read = |name: &str| std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
    let include = |name: &str, _: &str| {
        Ok(Include {
            name: name.into(),
            source: read(name),
        })
    };
    let options = GlslOptions {
        include: Some(&include),
        ..GlslOptions::default()
    };
    let module = Module::parse(&compile_glsl(&read(name), &options).unwrap()).unwrap();
    let values: Vec<_> = (0..)
        .zip(constants.iter().copied().map(u64::from))
        .collect();
    Program::compile(&module.specialize(&values).unwrap()).unwrap()
}

struct Twins(Program, Native);

impl Twins {
    fn new(name: &str, constants: [u32; 3]) -> Self {
        Self(
            library_program(name, &constants),
            Native::of(
                BuiltIn::all()
                    .find(|kernel| kernel.file_name() == name)
                    .unwrap(),
                &constants,
            )
            .unwrap(),
        )
    }

    /// Gives the buffers, on which the two must agree. The loops run in two pieces, on three threads.
    fn run(
        &self,
        [width, height]: [u32; 2],
        parameters: &[u32],
        mut buffers: Vec<Vec<u32>>,
    ) -> Vec<Vec<u32>> {
        let push_constants = bytemuck::cast_slice(parameters);
        let whole = Dispatch {
            push_constants,
            ..groups([width, height, 1])
        };
        let mut expected = buffers.clone();
        run_on(&Pool::new(1), &self.0, whole, &mut expected).unwrap();
        let bindings: Vec<_> = buffers
            .iter_mut()
            .map(|words| Binding::Buffer(writable(words)))
            .collect();
        for (first, width) in [(0, width / 3), (width / 3, width - width / 3)] {
            let piece = Dispatch {
                bindings: &bindings,
                first_group: [first, 0, 0],
                groups: [width, height, 1],
                ..whole
            };
            self.1.run(&Pool::new(3), &piece, &|| false).unwrap();
        }
        assert!(
            buffers == expected,
            "{parameters:?}, {} alive",
            buffers[0][0]
        );
        buffers
    }
}

/// Of all magnitudes and both signs, with zeros and duplicates.
fn numbers(random: &mut Random, kind: u32, count: u32) -> Vec<u32> {
    let float = |random: &mut Random| match random.below(8) {
        0 => [0.0, -0.0, 1.0][random.below(3)],
        _ => random.between(-1.0, 1.0) * random.between(-9.0, 9.0).exp2(),
    };
    match kind {
        FLOAT => bits((0..count).map(|_| float(random))),
        _ => (0..count)
            .map(|_| random.word() >> 31 << 31 | random.word() >> (1 + random.below(31)))
            .collect(),
    }
}

fn blank(words: u32) -> Vec<u32> {
    vec![0xdead; words as usize]
}

#[test]
fn reductions_and_scans_give_the_shaders_words() {
    let random = &mut Random(1);
    for (kind, operation) in (0..3).flat_map(|kind| (0..4).map(move |operation| (kind, operation)))
    {
        let [reduce, scan] =
            ["reduce.glsl", "scan.glsl"].map(|name| Twins::new(name, [kind, operation, 0]));
        let is_extreme = matches!(operation, 1 | 2);
        for (count, (stride, components)) in COUNTS
            .into_iter()
            .flat_map(|count| [(count, (1, 1)), (count, (4, 3))])
        {
            let mut source = numbers(random, kind, 1 + CAPACITY * stride);
            if is_extreme {
                source[5..8].copy_from_slice(&bits([f32::NAN, -f32::NAN, f32::INFINITY]));
            }
            let parameters = [1, stride, 2, components, CAPACITY, 1, components, count % 2];
            let mut buffers = vec![vec![count], source, blank(2 + CAPACITY * components)];
            let totals = reduce.run([TILES, components], &parameters, buffers.clone());
            if !is_extreme {
                buffers.push(totals[2][2..].to_vec());
                scan.run([TILES, components], &parameters, buffers);
            }
        }
    }
}

#[test]
fn a_radix_pass_gives_the_shaders_words() {
    let random = &mut Random(2);
    for (kind, indexed) in [(0, 0), (1, 1), (FLOAT, 1)] {
        let [counter, scatter] = ["sort_count.glsl", "sort_scatter.glsl"]
            .map(|name| Twins::new(name, [kind, 0, indexed]));
        for (count, (shift, flip)) in COUNTS
            .into_iter()
            .flat_map(|count| [(count, (0, 0)), (count, (28, !0))])
        {
            let parameters = [1, 2, 3, 1, CAPACITY, TILES, shift, flip];
            let buffers = vec![
                vec![count],
                numbers(random, kind, 2 * CAPACITY),
                blank(16 * TILES),
            ];
            let mut buffers = counter.run([TILES, 1], &parameters, buffers);
            let total = buffers[2]
                .iter_mut()
                .fold(0, |sum, tally| sum + std::mem::replace(tally, sum));
            assert_eq!(total, count);
            buffers.extend([
                blank(3 + CAPACITY),
                numbers(random, 0, CAPACITY),
                blank(CAPACITY),
            ]);
            scatter.run([TILES, 1], &parameters, buffers);
        }
    }
}

#[test]
fn moves_give_the_shaders_words() {
    let random = &mut Random(3);
    for (mode, words) in (0..4).flat_map(|mode| [(mode, 1), (mode, 7)]) {
        let twins = Twins::new("move.glsl", [mode, words, 0]);
        for count in COUNTS.into_iter().chain([u32::MAX]) {
            let mut rank = 0;
            let indices = (0..CAPACITY).map(|_| {
                rank += random.below(2) as u32;
                if mode == 1 {
                    random.below(CAPACITY as usize) as u32
                } else {
                    rank
                }
            });
            let indices = indices.collect();
            let buffers = vec![
                vec![count],
                numbers(random, 0, 1 + CAPACITY * words),
                blank(2 + CAPACITY * words),
                indices,
            ];
            twins.run(
                [(CAPACITY * words).div_ceil(THREADS), 1],
                &[1, words, 2, words, CAPACITY],
                buffers,
            );
        }
    }
}
