//! `reduce.glsl` and `scan.glsl`. Floats are added in the shaders' order, to round as they do.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::{THREADS, TILE};

use super::number::{COUNT, Combiner, FLOAT, INT, MAX, MIN, SUM, UINT};
use super::{Column, Pass, Routine, Words, elements_of};

const ITEMS: usize = (TILE / THREADS) as usize;
const SEGMENT: usize = 16;
const SEGMENTS: usize = THREADS as usize / SEGMENT;

pub fn reduce_for(form: &kernels::Reduce<Words>) -> Routine {
    match (form.kind, form.operation) {
        (FLOAT, SUM) => reduce::<FLOAT, SUM>,
        (FLOAT, MIN) => reduce::<FLOAT, MIN>,
        (FLOAT, MAX) => reduce::<FLOAT, MAX>,
        (FLOAT, _) => reduce::<FLOAT, COUNT>,
        (INT, MIN) => reduce::<INT, MIN>,
        (INT, MAX) => reduce::<INT, MAX>,
        (_, MIN) => reduce::<UINT, MIN>,
        (_, MAX) => reduce::<UINT, MAX>,
        (_, SUM) => reduce::<UINT, SUM>,
        _ => reduce::<UINT, COUNT>,
    }
}

/// A scan only sums or counts.
pub fn scan_for(form: &kernels::Scan<Words>) -> Routine {
    match (form.kind, form.operation) {
        (FLOAT, SUM) => scan::<FLOAT, SUM>,
        (FLOAT, _) => scan::<FLOAT, COUNT>,
        (_, SUM) => scan::<UINT, SUM>,
        _ => scan::<UINT, COUNT>,
    }
}

fn reduce<const KIND: u32, const OPERATION: u32>(
    pass: &Pass,
    tiles: Range<u32>,
    [component, _]: [u32; 2],
) {
    let kernels::Reduce {
        counter,
        source,
        target,
        from,
        to,
        capacity,
        span,
        ..
    } = pass.arguments();
    let count = counter.live_count(capacity).div_ceil(span);
    let (source, target) = (
        source.words_at(from, component),
        target.words_at(to, component),
    );
    let total = Combiner::<KIND, OPERATION>::total;
    let mut staged = [0; TILE as usize];
    for tile in tiles {
        let elements = elements_of(tile, count);
        if tile > 0 && elements.is_empty() {
            return;
        }
        let words = &mut staged[..elements.len()];
        source.read(elements, words);
        let mut partial = [Combiner::<KIND, OPERATION>::IDENTITY; THREADS as usize];
        for stripe in words.chunks(partial.len()) {
            for (sum, word) in partial.iter_mut().zip(stripe) {
                let operand = Combiner::<KIND, OPERATION>::operand(*word);
                *sum = Combiner::<KIND, OPERATION>::combine(*sum, operand);
            }
        }
        let segments: [u32; SEGMENTS] =
            std::array::from_fn(|n| total(&partial[n * SEGMENT..][..SEGMENT]));
        target.set(tile as usize, total(&segments));
    }
}

/// As in `carry.glslinc`.
pub fn carry_of<const KIND: u32, const OPERATION: u32>(
    totals: Column,
    tile: u32,
    are_summed: bool,
) -> u32 {
    let tile = tile as usize;
    if tile == 0 || are_summed {
        return if tile == 0 { 0 } else { totals.get(tile) };
    }
    let combine = Combiner::<KIND, OPERATION>::combine;
    let add = |sum, tiles: Range<usize>| tiles.map(|tile| totals.get(tile)).fold(sum, combine);
    let of_runs = |runs: Range<usize>| {
        runs.map(|run| add(0, run * ITEMS..(run + 1) * ITEMS))
            .fold(0, combine)
    };
    let (run, segment) = (tile / ITEMS, tile / ITEMS / SEGMENT);
    let segments = (0..segment).map(|n| of_runs(n * SEGMENT..(n + 1) * SEGMENT));
    add(
        segments.fold(of_runs(segment * SEGMENT..run), combine),
        run * ITEMS..tile,
    )
}

fn scan<const KIND: u32, const OPERATION: u32>(
    pass: &Pass,
    tiles: Range<u32>,
    [component, _]: [u32; 2],
) {
    let kernels::Scan {
        counter,
        source,
        target,
        carries,
        from,
        to,
        capacity,
        span,
        components,
        inclusive,
        carries_are_summed,
        ..
    } = pass.arguments();
    let count = counter.live_count(capacity).div_ceil(span);
    let (source, target) = (
        source.words_at(from, component),
        target.words_at(to, component),
    );
    let carries = carries.column(component, components);
    let mut staged = [0; TILE as usize];
    for tile in tiles {
        let elements = elements_of(tile, count);
        if elements.is_empty() {
            return;
        }
        source.read(elements.clone(), &mut staged);
        staged[elements.len()..].fill(0);
        let carry = carry_of::<KIND, OPERATION>(carries, tile, carries_are_summed != 0);
        if (KIND, OPERATION) == (FLOAT, SUM) {
            sum_up_floats(carry, &mut staged, inclusive != 0);
        } else {
            staged
                .iter_mut()
                .for_each(|word| *word = Combiner::<KIND, OPERATION>::operand(*word));
            Combiner::<UINT, SUM>::sum_up(carry, &mut staged, inclusive != 0);
        }
        target.write(elements, &staged);
    }
}

fn sum_up_floats(carry: u32, staged: &mut [u32; TILE as usize], inclusive: bool) {
    type Floats = Combiner<FLOAT, SUM>;
    let mut partial: [u32; THREADS as usize] =
        std::array::from_fn(|run| Floats::total(&staged[run * ITEMS..][..ITEMS]));
    let segments: [u32; SEGMENTS] =
        std::array::from_fn(|n| Floats::sum_up(0, &mut partial[n * SEGMENT..][..SEGMENT], false));
    for (run, words) in staged.chunks_exact_mut(ITEMS).enumerate() {
        let before = segments[..run / SEGMENT]
            .iter()
            .copied()
            .fold(partial[run], Floats::combine);
        Floats::sum_up(before, words, inclusive);
    }
    staged
        .iter_mut()
        .for_each(|word| *word = Floats::combine(carry, *word));
}
