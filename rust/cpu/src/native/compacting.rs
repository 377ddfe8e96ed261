//! `compact.glsl` and `compact_in_place.glsl`. The first workgroup along y does the work of all.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::TILE;

use super::number::{COUNT, Combiner, FLOAT, SUM, UINT};
use super::summing::carry_of;
use super::{Column, Pass, elements_of};

type List = [u32; TILE as usize];

/// The indices of the flagged elements.
fn list_kept<'a>(
    flags: Column,
    kind: u32,
    elements: Range<usize>,
    list: &'a mut List,
) -> &'a [u32] {
    flags.read(elements.clone(), list);
    let mut length = 0;
    // With no branch, since nothing predicts the flags.
    for (at, element) in elements.enumerate() {
        let flag = match kind {
            FLOAT => Combiner::<FLOAT, COUNT>::operand(list[at % list.len()]),
            _ => Combiner::<UINT, COUNT>::operand(list[at % list.len()]),
        };
        list[length % list.len()] = element as u32;
        length += flag as usize;
    }
    &list[..length]
}

fn gather(target: Column, first: usize, source: Column, kept: &[u32]) {
    let places = (first..).zip(kept.iter().map(|element| *element as usize));
    match source.stride {
        0 => {}
        1 => places.for_each(|(place, element)| target.set(place, source.get(element))),
        words => places
            .for_each(|(place, element)| target.copy_from(place, source, element, words as u32)),
    }
}

pub fn pack(pass: &Pass, tiles: Range<u32>, [part, _]: [u32; 2]) {
    let it: kernels::Compact<_> = pass.arguments();
    let moved = [it.moved_0, it.moved_1, it.moved_2, it.moved_3];
    let words = [it.words_0, it.words_1, it.words_2, it.words_3];
    let (count, is_in_place) = (it.counter.live_count(it.capacity), it.is_in_place != 0);
    let (flags, mut list) = (it.flags.words_at(it.flags_from, 0), [0; _]);
    for tile in tiles.filter(|tile| part == 0 && (*tile == 0 || tile * TILE < count)) {
        let elements = elements_of(tile, count);
        let carry = carry_of::<UINT, SUM>(it.carries.column(0, 1), tile, it.carries_are_summed != 0)
            as usize;
        let kept = list_kept(flags, it.kind, elements.clone(), &mut list);
        let is_last = elements.end == count as usize;
        let stays = is_in_place && carry + kept.len() == elements.end;
        if is_last {
            it.summary.set(0, (carry + kept.len()) as u32);
        }
        if is_in_place && carry == elements.start && (is_last || !stays) {
            it.summary.set(1, if stays { count } else { tile * TILE });
        }
        for n in (0..moved.len()).filter(|_| !stays) {
            gather(
                it.packed.column(it.to[n], words[n]),
                carry,
                moved[n].column(it.from[n], words[n]),
                kept,
            );
        }
    }
}

pub fn finish_in_place(pass: &Pass, tiles: Range<u32>, [part, _]: [u32; 2]) {
    let it: kernels::CompactInPlace<_> = pass.arguments();
    let moved = [it.moved_0, it.moved_1, it.moved_2, it.moved_3];
    let words = [it.words_0, it.words_1, it.words_2, it.words_3];
    if part > 0 {
        return;
    }
    let total = if it.is_whole {
        let (elements, mut list) = (elements_of(0, it.counter.live_count(it.capacity)), [0; _]);
        let kept = list_kept(
            it.flags.words_at(it.flags_from, 0),
            it.kind,
            elements,
            &mut list,
        );
        for n in 0..moved.len() {
            let column = moved[n].column(it.to[n], words[n]);
            gather(column, 0, column, kept);
        }
        kept.len() as u32
    } else {
        let total = it.summary.get(0);
        let first = (tiles.start * TILE).max(it.summary.get(1));
        let length = (tiles.end * TILE).min(total).saturating_sub(first);
        for n in 0..moved.len() {
            let [to, from] =
                [it.to[n], it.from[n]].map(|start| (start + first * words[n]) as usize);
            moved[n].copy_from(to, it.packed, from, (length * words[n]) as usize);
        }
        total
    };
    if it.sets_count != 0 && tiles.start == 0 {
        it.counter.set(0, total);
    }
}
