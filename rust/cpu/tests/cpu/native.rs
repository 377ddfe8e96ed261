//! The library's kernels as plain loops, against their shaders with subgroups and without.

use compute_nodes_cpu::{Binding, Dispatch, Native, Pool, Program};
use compute_nodes_runtime::kernels::{self, Arguments, BuiltIn};
use compute_nodes_runtime::library::TILE;
use compute_nodes_runtime::{BuiltInForm, MAX_PUSH_CONSTANT_BYTES};

use crate::support::{Random, bits, groups, writable};

const COUNTS: [u32; 8] = [0, 1, 127, 129, TILE - 1, TILE, TILE + 1, 9 * TILE + 77];
const CAPACITY: u32 = 10 * TILE;
const TILES: u32 = CAPACITY / TILE;
const FLOAT: u32 = 2;
const COUNT: u32 = 3;

pub fn library_program(kernel: BuiltIn, constants: &[u32], with_subgroups: bool) -> Program {
    let form = BuiltInForm {
        constants: constants.into(),
        ..BuiltInForm::plain(kernel)
    };
    Program::compile(&form.bytecode(with_subgroups).unwrap().module).unwrap()
}

/// Runs a kernel whose ports are indices of `buffers`. All three forms must leave the same words there.
/// The loops run in two pieces, on three threads.
fn run<A: Arguments<usize>>(arguments: A, [width, height]: [u32; 2], buffers: &mut Vec<Vec<u32>>) {
    let (constants, mut push_constants) = (arguments.constants(), [0; MAX_PUSH_CONSTANT_BYTES]);
    arguments.pack(&mut push_constants);
    let after = |work: &dyn Fn(Dispatch)| {
        let mut changed = buffers.clone();
        let all = Vec::from_iter(changed.iter_mut().map(|words| writable(words)));
        let ports = arguments.ports().into_iter();
        let bindings = &Vec::from_iter(ports.map(|port| Binding::Buffer(all[port])));
        work(Dispatch {
            bindings,
            push_constants: &push_constants,
            ..groups([width, height, 1])
        });
        changed
    };
    let native = Native::of(A::KERNEL, &constants).unwrap();
    let plain = after(&|whole| {
        for (first, width) in [(width / 3, width - width / 3), (0, width / 3)] {
            let piece = Dispatch {
                first_group: [first, 0, 0],
                groups: [width, height, 1],
                ..whole
            };
            if width > 0 {
                native.run(&Pool::new(3), &piece, &|| false).unwrap();
            }
        }
    });
    for with_subgroups in [false, true] {
        let program = library_program(A::KERNEL, &constants, with_subgroups);
        let shaded = after(&|whole| program.run(&Pool::new(1), &whole, &|| false).unwrap());
        let differing = (0..plain.len()).find(|n| plain[*n] != shaded[*n]);
        assert_eq!(
            differing,
            None,
            "{:?} {constants:?}, subgroups {with_subgroups}, {} alive",
            A::KERNEL,
            buffers[0][0]
        );
    }
    *buffers = plain;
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
        let is_extreme = matches!(operation, 1 | 2);
        for (count, (stride, components)) in
            COUNTS.into_iter().zip([(1, 1), (4, 3)].into_iter().cycle())
        {
            let mut source = numbers(random, kind, 1 + CAPACITY * stride);
            if is_extreme {
                source[5..8].copy_from_slice(&bits([f32::NAN, -f32::NAN, f32::INFINITY]));
            }
            let buffers = &mut vec![
                vec![count],
                source,
                blank(TILES * components),
                blank(2 + CAPACITY * components),
            ];
            let (counter, source, from, capacity, span) = (0, 1, [1, stride], CAPACITY, 1);
            let reduce = kernels::Reduce {
                counter,
                source,
                target: 2,
                kind,
                operation,
                from,
                to: [0, components],
                capacity,
                span,
            };
            run(reduce, [TILES, components], buffers);
            for flag in (0..2).filter(|_| !is_extreme) {
                let scan = kernels::Scan {
                    counter,
                    carries: 2,
                    source,
                    target: 3,
                    kind,
                    operation,
                    from,
                    to: [2, components],
                    capacity,
                    span,
                    components,
                    inclusive: flag,
                    carries_are_summed: flag,
                };
                run(scan, [TILES, components], buffers);
            }
        }
    }
}

#[test]
fn floats_round_alike_whoever_adds_up_the_tiles() {
    let (random, tiles) = (&mut Random(5), 300);
    let count = tiles * TILE;
    let [source, totals] = [count, tiles].map(|count| numbers(random, FLOAT, count));
    let buffers = &mut vec![vec![count], source, totals, blank(count), blank(count)];
    let scan = kernels::Scan {
        counter: 0,
        source: 1,
        carries: 2,
        target: 3,
        kind: FLOAT,
        from: [0, 1],
        to: [0, 1],
        capacity: count,
        span: 1,
        components: 1,
        ..Default::default()
    };
    run(scan, [tiles, 1], buffers);
    run(
        kernels::Scan {
            source: 2,
            target: 2,
            span: TILE,
            ..scan
        },
        [1, 1],
        buffers,
    );
    run(
        kernels::Scan {
            target: 4,
            carries_are_summed: 1,
            ..scan
        },
        [tiles, 1],
        buffers,
    );
    assert!(buffers[3] == buffers[4]);
}

#[test]
fn a_radix_pass_gives_the_shaders_words() {
    let random = &mut Random(2);
    for (kind, has_riders, words, stretches) in
        [(0, false, 0, TILES), (1, true, 0, 3), (FLOAT, true, 3, 4)]
    {
        for (count, (shift, flip)) in COUNTS.into_iter().zip(
            [(0, 0), (24, !0), (8, 0)]
                .into_iter()
                .cycle()
                .skip(kind as usize),
        ) {
            let indices = Vec::from_iter((0..CAPACITY).rev());
            let buffers = &mut vec![
                vec![count],
                numbers(random, kind, 2 * CAPACITY),
                blank(256 * (stretches + 1)),
                blank(3 + CAPACITY),
                indices,
                blank(CAPACITY),
                numbers(random, 0, 1 + 3 * CAPACITY),
                blank(3 * CAPACITY),
            ];
            let (counter, keys, histogram, operation, from, capacity) =
                (0, 1, 2, 0, [1, 2], CAPACITY);
            run(
                kernels::SortCount {
                    counter,
                    keys,
                    histogram,
                    kind,
                    operation,
                    from,
                    capacity,
                    stretches,
                    shift,
                    flip,
                },
                [stretches, 1],
                buffers,
            );
            run(
                kernels::SortStarts {
                    counter,
                    histogram,
                    kind,
                    operation,
                    capacity,
                    stretches,
                },
                [256, 1],
                buffers,
            );
            assert_eq!(
                buffers[2][256 * stretches as usize..].iter().sum::<u32>(),
                count
            );
            let scatter = kernels::SortScatter {
                counter,
                starts: histogram,
                keys,
                sorted_keys: 3,
                riders: 4,
                sorted_riders: 5,
                values: 6,
                sorted_values: 7,
                kind,
                operation,
                has_riders,
                words,
                is_whole: false,
                from,
                to: [3, 1],
                riders_from: [0, 1],
                riders_to: [0, 1],
                values_from: [1, 3],
                values_to: [0, 3],
                capacity,
                stretches,
                shift,
                flip,
                numbers_riders: (shift == 0).into(),
            };
            run(scatter, [stretches, 1], buffers);
            let whole = kernels::SortScatter {
                is_whole: true,
                sorted_keys: keys,
                to: from,
                sorted_values: 6,
                values_to: [1, 3],
                capacity: TILE,
                stretches: 1,
                numbers_riders: 1,
                ..scatter
            };
            run(whole, [1, 1], buffers);
        }
    }
}

#[test]
fn moves_give_the_shaders_words() {
    let random = &mut Random(3);
    for (gathers, words) in [(false, 1), (false, 7), (true, 1), (true, 7)] {
        for count in COUNTS.into_iter().chain([u32::MAX]) {
            let indices = (0..CAPACITY)
                .map(|_| random.below(CAPACITY as usize) as u32)
                .collect();
            let buffers = &mut vec![
                vec![count],
                numbers(random, 0, 1 + CAPACITY * words),
                blank(2 + CAPACITY * words),
                indices,
            ];
            let moved = kernels::Move {
                counter: 0,
                source: 1,
                target: 2,
                indices: 3,
                gathers,
                words,
                from: [1, words],
                to: [2, words],
                capacity: CAPACITY,
            };
            run(moved, [TILES * words, 1], buffers);
        }
    }
}

#[test]
fn a_compaction_in_place_keeps_the_flagged_and_copies_nothing_before_the_first_gap() {
    let random = &mut Random(4);
    for (count, first_gap) in COUNTS
        .into_iter()
        .flat_map(|count| [0, count / 2, count].map(|gap| (count, gap)))
    {
        let flags =
            Vec::from_iter((0..CAPACITY).map(|i| {
                u32::from(i < first_gap || i > first_gap && random.below(3) > 0) * (i + 1)
            }));
        let (agents, is_whole) = (
            numbers(random, 0, 1 + 5 * CAPACITY),
            count <= TILE && first_gap > 0,
        );
        let kept = (0..count as usize).filter(|i| flags[*i] != 0);
        let expected = Vec::from_iter(kept.flat_map(|i| agents[1 + 5 * i..][..5].to_vec()));
        let buffers = &mut vec![
            vec![count],
            flags,
            agents,
            blank(TILES),
            blank(6 * CAPACITY),
            blank(2),
        ];
        let (counter, flags, kind, operation, flags_from, capacity) =
            (0, 1, 0, COUNT, [0, 1], CAPACITY);
        let [moved_0, moved_1, moved_2, moved_3] = [2, 1, 2, 2];
        let [words_0, words_1, words_2, words_3] = [5, 1, 0, 0];
        let (own, packed_places, packed, summary, parts) =
            ([1, 0, 0, 0], [0, 5 * CAPACITY, 0, 0], 4, 5, 3);
        if !is_whole {
            run(
                kernels::Reduce {
                    counter,
                    source: flags,
                    target: 3,
                    kind,
                    operation,
                    from: [0, 1],
                    to: [0, 1],
                    capacity,
                    span: 1,
                },
                [TILES, 1],
                buffers,
            );
            let pack = kernels::Compact {
                counter,
                carries: 3,
                flags,
                moved_0,
                moved_1,
                moved_2,
                moved_3,
                packed,
                summary,
                kind,
                operation,
                words_0,
                words_1,
                words_2,
                words_3,
                from: own,
                to: packed_places,
                flags_from,
                capacity,
                parts,
                carries_are_summed: 0,
                is_in_place: 1,
            };
            run(pack, [TILES, parts], buffers);
            let untouched = (first_gap / TILE * TILE * 5) as usize;
            assert!(buffers[packed][..untouched] == blank(untouched as u32));
        }
        let finish = kernels::CompactInPlace {
            counter,
            flags,
            moved_0,
            moved_1,
            moved_2,
            moved_3,
            packed,
            summary,
            kind,
            operation,
            words_0,
            words_1,
            words_2,
            words_3,
            is_whole,
            from: packed_places,
            to: own,
            flags_from,
            capacity,
            parts,
            sets_count: 1,
        };
        run(
            finish,
            if is_whole { [1, 1] } else { [TILES, parts] },
            buffers,
        );
        assert!(
            buffers[2][1..][..5 * buffers[0][0] as usize] == expected,
            "{count}, {first_gap}"
        );
    }
}

#[test]
fn a_selection_gives_the_nearest_and_of_equals_the_first() {
    let random = &mut Random(6);
    for (count, (most, spread)) in COUNTS.into_iter().flat_map(|count| {
        [(0, 9), (1, 1 << 30), (5, 3), (1024, 1), (1024, 5000)].map(|case| (count, case))
    }) {
        let distance = |random: &mut Random| {
            if random.below(4) == 0 {
                u32::MAX
            } else {
                random.below(spread) as u32
            }
        };
        let distances = Vec::from_iter((0..CAPACITY).map(|_| distance(random)));
        let mut nearest = Vec::from_iter((0..count).filter(|i| distances[*i as usize] != u32::MAX));
        nearest.sort_by_key(|i| distances[*i as usize]);
        let rows = nearest
            .iter()
            .take(most as usize)
            .flat_map(|&i| [i, distances[i as usize], 2 * i + 1, 2 * i + 2]);
        let expected = Vec::from_iter([nearest.len() as u32].into_iter().chain(rows));
        let (agents, groups) = (Vec::from_iter(0..=2 * CAPACITY), 3);
        let buffers = &mut vec![
            vec![count],
            agents,
            vec![0; 1 + 4 * most as usize],
            distances,
            blank(2 * groups * most),
        ];
        let first = kernels::Select {
            counter: 0,
            agents: 1,
            result: 2,
            source: 3,
            candidates: 4,
            has_candidates: false,
            is_last: false,
            column: [1, 2],
            capacity: CAPACITY,
            groups,
            most,
        };
        run(first, [groups, 1], buffers);
        let last = kernels::Select {
            source: 4,
            candidates: 3,
            has_candidates: true,
            is_last: true,
            capacity: groups * most,
            groups: 1,
            ..first
        };
        run(last, [1, 1], buffers);
        assert!(
            buffers[2].starts_with(&expected),
            "{count}, {most}, {spread}"
        );
    }
}
