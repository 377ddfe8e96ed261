//! `sort_count.glsl`, `sort_starts.glsl` and `sort_scatter.glsl`.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::{DIGIT_BITS, TILE};

use super::number::ordered;
use super::{Column, Pass, Words, elements_of};

const DIGITS: usize = 1 << DIGIT_BITS;

/// The live keys, shared out as `sort.glslinc` does it.
#[derive(Clone, Copy)]
struct Stretches {
    count: u32,
    tiles_each: u32,
}

impl Stretches {
    fn new(counter: Words, capacity: u32, stretches: u32) -> Self {
        let count = counter.live_count(capacity);
        Self {
            count,
            tiles_each: count.div_ceil(TILE).div_ceil(stretches).max(1),
        }
    }

    fn used(self) -> u32 {
        self.count.div_ceil(self.tiles_each * TILE)
    }

    fn tiles(self, stretch: u32) -> impl Iterator<Item = Range<usize>> {
        (stretch * self.tiles_each..(stretch + 1) * self.tiles_each)
            .map(move |tile| elements_of(tile, self.count))
    }
}

/// The keys of one tile, and the digit of each.
struct Tile {
    keys: [u32; TILE as usize],
    digits: [u32; TILE as usize],
}

impl Tile {
    const EMPTY: Self = Self {
        keys: [0; _],
        digits: [0; _],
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

pub fn count(pass: &Pass, groups: Range<u32>, _: [u32; 2]) {
    let sort: kernels::SortCount<_> = pass.arguments();
    let stretches = Stretches::new(sort.counter, sort.capacity, sort.stretches);
    let (source, mut staged) = (sort.keys.words_at(sort.from, 0), Tile::EMPTY);
    for stretch in groups.start..groups.end.min(stretches.used()) {
        // With several tallies, a run of one digit does not wait on one counter.
        let mut tallies = [[0; DIGITS]; 4];
        for elements in stretches.tiles(stretch) {
            let (_, digits) = staged.read(source, [sort.kind, sort.shift, sort.flip], elements);
            let (fours, rest) = digits.as_chunks::<4>();
            for four in fours {
                for (tally, digit) in tallies.iter_mut().zip(four) {
                    tally[*digit as usize % DIGITS] += 1;
                }
            }
            rest.iter()
                .for_each(|digit| tallies[0][*digit as usize % DIGITS] += 1);
        }
        let histogram = sort.histogram.column(stretch, sort.stretches);
        for digit in 0..DIGITS {
            histogram.set(digit, tallies.iter().map(|tally| tally[digit]).sum());
        }
    }
}

pub fn sum_up(pass: &Pass, digits: Range<u32>, _: [u32; 2]) {
    let sort: kernels::SortStarts<_> = pass.arguments();
    let used = Stretches::new(sort.counter, sort.capacity, sort.stretches).used();
    for digit in digits {
        let counts = sort.histogram.column(digit * sort.stretches, 1);
        let total = (0..used as usize).fold(0, |sum, stretch| {
            let next = counts.get(stretch).wrapping_add(sum);
            counts.set(stretch, sum);
            next
        });
        sort.histogram
            .set(DIGITS * sort.stretches as usize + digit as usize, total);
    }
}

pub fn scatter(pass: &Pass, groups: Range<u32>, _: [u32; 2]) {
    let sort: kernels::SortScatter<_> = pass.arguments();
    let stretches = Stretches::new(sort.counter, sort.capacity, sort.stretches);
    if sort.is_whole {
        return sort_whole(&sort, stretches.count as usize);
    }
    let (source, mut staged) = (sort.keys.words_at(sort.from, 0), Tile::EMPTY);
    let (totals, mut sum) = (sort.starts.column(DIGITS as u32 * sort.stretches, 1), 0_u32);
    let firsts: [u32; DIGITS] = std::array::from_fn(|digit| {
        let next = sum.wrapping_add(totals.get(digit));
        std::mem::replace(&mut sum, next)
    });
    let values = sort.values.words_at(sort.values_from, 0);
    for stretch in groups.start..groups.end.min(stretches.used()) {
        let starts = sort.starts.column(stretch, sort.stretches);
        let mut next: [u32; DIGITS] =
            std::array::from_fn(|digit| firsts[digit].wrapping_add(starts.get(digit)));
        for elements in stretches.tiles(stretch) {
            let (keys, places) =
                staged.read(source, [sort.kind, sort.shift, sort.flip], elements.clone());
            // In a loop of its own, no count waits for the address of the key before it.
            for digit in places.iter_mut() {
                let next = &mut next[*digit as usize % DIGITS];
                *digit = std::mem::replace(next, next.wrapping_add(1));
            }
            put(
                &sort,
                (keys, places),
                elements,
                values,
                sort.shift == u32::BITS - DIGIT_BITS,
            );
        }
    }
}

fn sort_whole(sort: &kernels::SortScatter<Words>, count: usize) {
    let (mut keys, mut places) = (vec![0; count], vec![0; count]);
    sort.keys.words_at(sort.from, 0).read(0..count, &mut keys);
    let mut order = Vec::from_iter(0..count);
    order.sort_by_key(|element| ordered(sort.kind, keys[*element]) ^ sort.flip);
    (0..)
        .zip(order)
        .for_each(|(place, element)| places[element] = place);
    let [first, stride] = sort.values_from;
    let values = Vec::from_iter(
        (0..count * sort.words as usize).map(|word| sort.values.get(first as usize + word).into()),
    );
    put(
        sort,
        (&keys, &places),
        0..count,
        Words(&values).column(0, stride),
        true,
    );
}

/// Writes the keys of some elements to their places, with their riders and, at last, their values.
fn put(
    sort: &kernels::SortScatter<Words>,
    (keys, places): (&[u32], &[u32]),
    elements: Range<usize>,
    values: Column,
    is_last: bool,
) {
    let places = places.iter().map(|place| *place as usize);
    let sorted_keys = sort.sorted_keys.words_at(sort.to, 0);
    places
        .clone()
        .zip(keys)
        .for_each(|(place, key)| sorted_keys.set(place, *key));
    let riders = sort.riders.words_at(sort.riders_from, 0);
    let sorted_riders = sort.sorted_riders.words_at(sort.riders_to, 0);
    let sorted_values = sort.sorted_values.words_at(sort.values_to, 0);
    for (place, element) in places.zip(elements).take_while(|_| sort.has_riders) {
        let rider = if sort.numbers_riders != 0 {
            element as u32
        } else {
            riders.get(element)
        };
        sorted_riders.set(place, rider);
        if is_last && sort.words > 0 {
            sorted_values.copy_from(place, values, rider as usize, sort.words);
        }
    }
}
