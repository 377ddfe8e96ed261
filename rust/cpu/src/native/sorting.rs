//! `sort_count.glsl` and `sort_scatter.glsl`.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::TILE;

use super::number::ordered;
use super::{Pass, elements_of};
use crate::native::Column;

const DIGITS: usize = 16;

/// The keys of one tile, and the digit of each.
struct Tile {
    keys: [u32; TILE as usize],
    digits: [u32; TILE as usize],
}

impl Tile {
    const EMPTY: Self = Self {
        keys: [0; TILE as usize],
        digits: [0; TILE as usize],
    };

    fn read(
        &mut self,
        source: Column,
        [kind, shift, flip]: [u32; 3],
        elements: Range<usize>,
    ) -> (&[u32], &mut [u32]) {
        let keys = &mut self.keys[..elements.len()];
        source.read(elements, keys);
        for (digit, key) in self.digits.iter_mut().zip(&*keys) {
            *digit = (ordered(kind, *key) ^ flip).wrapping_shr(shift) % DIGITS as u32;
        }
        (keys, &mut self.digits[..keys.len()])
    }
}

pub fn count(pass: &Pass, tiles: Range<u32>, _: [u32; 2]) {
    let sort: kernels::SortCount<_> = pass.arguments();
    let (source, count) = (
        sort.keys.words_at(sort.from, 0),
        sort.counter.live_count(sort.capacity),
    );
    let mut staged = Tile::EMPTY;
    for tile in tiles {
        let (_, digits) = staged.read(
            source,
            [sort.kind, sort.shift, sort.flip],
            elements_of(tile, count),
        );
        // With several tallies, a run of one digit does not wait on one counter.
        let mut tallies = [[0; DIGITS]; 4];
        let (fours, rest) = digits.as_chunks::<4>();
        for four in fours {
            for (tally, digit) in tallies.iter_mut().zip(four) {
                tally[*digit as usize % DIGITS] += 1;
            }
        }
        rest.iter()
            .for_each(|digit| tallies[0][*digit as usize % DIGITS] += 1);
        let histogram = sort.histogram.column(tile, sort.tiles);
        for digit in 0..DIGITS {
            histogram.set(digit, tallies.iter().map(|tally| tally[digit]).sum());
        }
    }
}

pub fn scatter(pass: &Pass, tiles: Range<u32>, _: [u32; 2]) {
    let sort: kernels::SortScatter<_> = pass.arguments();
    let (source, count) = (
        sort.keys.words_at(sort.from, 0),
        sort.counter.live_count(sort.capacity),
    );
    let sorted_keys = sort.sorted_keys.words_at(sort.to, 0);
    let kernels::SortScatter {
        indices,
        sorted_indices,
        shift,
        ..
    } = sort;
    let mut staged = Tile::EMPTY;
    for tile in tiles {
        let elements = elements_of(tile, count);
        let (keys, places) = staged.read(source, [sort.kind, shift, sort.flip], elements.clone());
        let starts = sort.starts.column(tile, sort.tiles);
        let mut next: [u32; DIGITS] = std::array::from_fn(|digit| starts.get(digit));
        // In a loop of its own, no count waits for the address of the key before it.
        for digit in places.iter_mut() {
            let next = &mut next[*digit as usize % DIGITS];
            *digit = std::mem::replace(next, next.wrapping_add(1));
        }
        let places = places.iter().map(|place| *place as usize);
        for (place, key) in places.clone().zip(keys) {
            sorted_keys.set(place, *key);
        }
        if sort.indexed {
            for (place, element) in places.zip(elements) {
                let index = if shift == 0 {
                    element as u32
                } else {
                    indices.get(element)
                };
                sorted_indices.set(place, index);
            }
        }
    }
}
