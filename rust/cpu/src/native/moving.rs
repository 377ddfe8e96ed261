//! `move.glsl`.

use std::ops::Range;

use compute_nodes_runtime::kernels;
use compute_nodes_runtime::library::THREADS;

use super::Pass;

const COPY: u32 = 0;
const GATHER: u32 = 1;
const PACK: u32 = 2;
const TAIL: u32 = 4;
const BLOCK: usize = 256;

/// The shader has an invocation for each word; here an element goes whole with its first word.
pub fn move_elements(pass: &Pass, groups: Range<u32>, _: [u32; 2]) {
    let kernels::Move {
        counter,
        source,
        target,
        indices,
        mode,
        words,
        from,
        to,
        capacity,
    } = pass.arguments();
    let (count, source, target) = (
        counter.live_count(capacity),
        source.words_at(from, 0),
        target.words_at(to, 0),
    );
    let first_of = |group: u32| (group * THREADS).div_ceil(words.max(1)).min(count) as usize;
    let elements = first_of(groups.start)..first_of(groups.end);
    let copy = |element: usize, place: usize| {
        let (from, to) = (
            element.wrapping_mul(source.stride),
            place.wrapping_mul(target.stride),
        );
        for word in 0..words as usize {
            target.words.set(
                to.wrapping_add(word),
                source.words.get(from.wrapping_add(word)),
            );
        }
    };
    let rank = |element: usize| element.checked_sub(1).map_or(0, |last| indices.get(last));
    match mode {
        COPY => elements.for_each(|element| copy(element, element)),
        TAIL => (elements.start.max(indices.get(0) as usize)..elements.end)
            .for_each(|element| copy(element, element)),
        GATHER => elements.for_each(|place| copy(indices.get(place) as usize, place)),
        PACK => {
            for first in elements.clone().step_by(BLOCK) {
                // Listed without a branch, since nothing predicts the flags.
                let (mut kept, mut length, mut before) = ([0; BLOCK], 0, rank(first));
                for element in first..elements.end.min(first + BLOCK) {
                    kept[length % BLOCK] = element;
                    let after = indices.get(element);
                    length += usize::from(std::mem::replace(&mut before, after) != after);
                }
                for (place, element) in (rank(first) as usize..).zip(&kept[..length]) {
                    copy(*element, place);
                }
            }
        }
        _ if groups.start == 0 => target.set(0, rank(count as usize)),
        _ => {}
    }
}
