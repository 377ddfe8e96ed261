//! `sort_count.glsl` and `sort_scatter.glsl`.

use std::ops::Range;

use compute_nodes_runtime::library::TILE;

use super::number::ordered;
use super::{Pass, elements_of};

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

    fn read(&mut self, pass: &Pass, elements: Range<usize>) -> (&[u32], &mut [u32]) {
        let ([kind, ..], [_, shift, flip]) = (pass.constants, pass.own_parameters());
        let keys = &mut self.keys[..elements.len()];
        pass.source(1, 0).read(elements, keys);
        for (digit, key) in self.digits.iter_mut().zip(&*keys) {
            *digit = (ordered(kind, *key) ^ flip).wrapping_shr(shift) % DIGITS as u32;
        }
        (keys, &mut self.digits[..keys.len()])
    }
}

pub fn count(pass: &Pass, tiles: Range<u32>, _: [u32; 2]) {
    let mut staged = Tile::EMPTY;
    for tile in tiles {
        let (_, digits) = staged.read(pass, elements_of(tile, pass.live_count()));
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
        let histogram = pass.ports[2].column(tile, pass.own_parameters()[0]);
        for digit in 0..DIGITS {
            histogram.set(digit, tallies.iter().map(|tally| tally[digit]).sum());
        }
    }
}

pub fn scatter(pass: &Pass, tiles: Range<u32>, _: [u32; 2]) {
    let ([_, _, indexed], [tile_count, shift, _]) = (pass.constants, pass.own_parameters());
    let (sorted_keys, [.., indices, sorted_indices]) = (pass.target(3, 0), pass.ports);
    let mut staged = Tile::EMPTY;
    for tile in tiles {
        let elements = elements_of(tile, pass.live_count());
        let (keys, places) = staged.read(pass, elements.clone());
        let starts = pass.ports[2].column(tile, tile_count);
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
        if indexed != 0 {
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
